//! Reads the ledger back: by call, by session and by path, with the commands around it.

use std::ops::RangeInclusive;

use rusqlite::{Connection, Result, Row};

use super::shapes::{OperationDetail, SightingDetail};
use super::{AsJson, Statements};
use crate::ledger::{ContentRef, FileOp, Sighting};
use crate::model::{Agent, CallId, MessageId, Outcome, SessionId, ShellCommand, Timestamp, path};

/// An operation, with the facts of its call.
#[derive(Debug, Clone)]
pub struct StoredOperation {
    pub call: CallId,
    /// Among the operations of its call.
    pub position: u32,
    pub time: Timestamp,
    pub outcome: Outcome,
    pub operation: FileOp<ContentRef>,
}

#[derive(Debug, Clone)]
pub struct StoredSighting {
    pub session: SessionId,
    pub time: Timestamp,
    pub sighting: Sighting<ContentRef>,
}

const OPERATIONS: &str = "SELECT o.call, o.position, c.ts, c.outcome, p.path,
        o.content_before, o.content_after, o.content_edits, o.detail
    FROM air_operation o CROSS JOIN air_call c ON c.id = o.call CROSS JOIN air_path p ON p.id = o.path";

/// The ids of the path `?1` and of all below it. `0` is the character after `/`.
pub(super) const PATHS_WITHIN: &str = "SELECT id FROM air_path
    WHERE path = ?1 OR (path > rtrim(?1, '/') || '/' AND path < rtrim(?1, '/') || '0')";

/// The operations of the calls from the first to the last of `calls`, in the order of their session.
pub fn operations_of(db: &Connection, calls: [CallId; 2]) -> Result<Vec<StoredOperation>> {
    let sql = format!(
        "{OPERATIONS} WHERE o.call BETWEEN ?1 AND ?2 ORDER BY c.message_index, o.call, o.position"
    );
    db.rows(&sql, calls, operation)
}

/// What the calls that count did to this very path, moves to it included.
pub fn operations_at(db: &Connection, path: &str) -> Result<Vec<StoredOperation>> {
    let id = "(SELECT id FROM air_path WHERE path = ?1)";
    let sql = format!(
        "{OPERATIONS} WHERE (o.path = {id} OR o.to_path = {id}) AND c.copy_of IS NULL ORDER BY o.call, o.position"
    );
    db.rows(&sql, [path], operation)
}

pub fn sightings_at(db: &Connection, path: &str) -> Result<Vec<StoredSighting>> {
    let sql = "SELECT s.session, s.ts, p.path, s.content, s.detail
               FROM air_path p CROSS JOIN air_sighting s ON s.path = p.id WHERE p.path = ?1 GROUP BY s.key ORDER BY s.ts";
    db.rows(sql, [path], sighting)
}

/// The paths of the ledger at `path` and below it.
pub fn paths_within(db: &Connection, path: &str) -> Result<Vec<String>> {
    db.values(
        &format!("SELECT path FROM air_path WHERE id IN ({PATHS_WITHIN})"),
        [path],
    )
}

/// Those of them that a call in the period changed, or printed a diff of.
pub fn paths_changed(
    db: &Connection,
    path: &str,
    [since, until]: [Timestamp; 2],
) -> Result<Vec<String>> {
    let is_in_period = "(SELECT ts FROM air_call WHERE id = o.call) BETWEEN ?2 AND ?3";
    let sql = format!(
        "SELECT path FROM air_path p WHERE id IN ({PATHS_WITHIN}) AND (
             EXISTS (SELECT 1 FROM air_operation o WHERE o.path = p.id AND (operation <> 'read' OR instr(detail, '\"diff\"')) AND {is_in_period})
             OR EXISTS (SELECT 1 FROM air_operation o WHERE o.to_path = p.id AND {is_in_period}))"
    );
    db.values(&sql, rusqlite::params![path, since, until])
}

/// The paths of the ledger, and the targets of hits, that hold `text`.
pub fn paths_holding(db: &Connection, text: &str) -> Result<Vec<String>> {
    db.values(
        "SELECT path FROM air_path WHERE instr(path, ?1)
         UNION ALL SELECT t.value ->> 'value' FROM air_hit h, json_each(h.targets) t
         WHERE instr(h.targets, ?2) AND t.value ->> 'kind' = 'path'",
        [text, &in_json(text)],
    )
}

fn in_json(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// A session that was read from its transcript.
#[derive(Debug)]
pub struct StoredSession {
    pub id: SessionId,
    pub parent: Option<SessionId>,
    pub agent: Agent,
    pub machine: String,
    pub project: Option<String>,
    pub period: RangeInclusive<Timestamp>,
}

/// In the order of their ids.
pub fn own_sessions(db: &Connection) -> Result<Vec<StoredSession>> {
    let sql = "SELECT id, (SELECT id FROM air_session p WHERE p.session_id = s.parent_session_id), agent, machine, project_dir, first_ts, last_ts
               FROM air_session s WHERE imported_from = '' ORDER BY id";
    db.rows(sql, [], |row| {
        let (id, parent, agent, machine, project, first, last): (
            _,
            _,
            _,
            _,
            Option<String>,
            Option<Timestamp>,
            Option<Timestamp>,
        ) = row.try_into()?;
        let (project, period) = (
            project.as_deref().map(path::normalize),
            first.unwrap_or_default()..=last.unwrap_or_default(),
        );
        Ok(StoredSession {
            id,
            parent,
            agent,
            machine,
            project,
            period,
        })
    })
}

#[derive(Debug)]
pub struct PastCommand {
    pub call: CallId,
    pub time: Timestamp,
    pub outcome: Outcome,
    pub command: ShellCommand,
    pub cwd: Option<String>,
}

/// The shell calls that count, from the first to the last of `calls`, but for those that never ran.
pub fn commands_of(db: &Connection, calls: [CallId; 2]) -> Result<Vec<PastCommand>> {
    let sql = "SELECT id, ts, outcome, command, dialect, typed_into, cwd FROM air_call
               WHERE id BETWEEN ?1 AND ?2 AND command IS NOT NULL AND dialect IS NOT NULL AND +copy_of IS NULL AND outcome <> 'blocked'";
    db.rows(sql, calls, |row| {
        let (call, time, outcome, text, dialect, typed_into, cwd) = row.try_into()?;
        Ok(PastCommand {
            call,
            time,
            outcome,
            command: ShellCommand {
                text,
                dialect,
                typed_into,
            },
            cwd,
        })
    })
}

/// Each wait for the user: the time of the message before a prompt, and that of the prompt.
pub fn waits_of(db: &Connection, session: SessionId) -> Result<Vec<(Timestamp, Timestamp)>> {
    let sql = "SELECT earlier.ts, m.ts FROM air_message m CROSS JOIN air_message earlier ON earlier.id = m.id - 1
               WHERE m.id BETWEEN ?1 AND ?2 AND m.role = 'user'";
    db.rows(sql, MessageId::range(session), |row| row.try_into())
}

pub fn time_and_outcome(db: &Connection, call: CallId) -> Result<Option<(Timestamp, Outcome)>> {
    db.row(
        "SELECT ts, outcome FROM air_call WHERE id = ?1",
        [call],
        |row| row.try_into(),
    )
}

fn operation(row: &Row<'_>) -> Result<StoredOperation> {
    let (
        call,
        position,
        time,
        outcome,
        path,
        before,
        after,
        edits,
        AsJson::<OperationDetail>(detail),
    ) = row.try_into()?;
    let operation = FileOp {
        path,
        action: detail.action,
        before: detail.before.with(before),
        after: detail.after.with(after),
        edits: detail.edits.map(|measures| measures.reference(edits)),
    };
    Ok(StoredOperation {
        call,
        position,
        time,
        outcome,
        operation,
    })
}

fn sighting(row: &Row<'_>) -> Result<StoredSighting> {
    let (session, time, path, content, AsJson::<SightingDetail>(detail)) = row.try_into()?;
    let sighting = Sighting {
        path,
        content: detail.content.with(content),
        witness: detail.witness,
    };
    Ok(StoredSighting {
        session,
        time,
        sighting,
    })
}
