//! Reads the ledger back: by call, by session and by path.

use std::ops::RangeInclusive;

use rusqlite::{Connection, Result, Row};

use super::shapes::{OperationDetail, SightingDetail};
use super::{AsJson, Statements};
use crate::ledger::{ContentRef, FileOp, Sighting};
use crate::model::{CallId, MessageId, Outcome, SessionId, Timestamp, TranscriptPath};

/// An operation, with the facts of its call.
#[derive(Debug, Clone)]
pub struct StoredOperation {
    pub call: CallId,
    /// Among the operations of its call.
    pub position: u32,
    pub time: Timestamp,
    pub outcome: Outcome,
    /// Its call is a shell's, and not a file tool's.
    pub is_of_command: bool,
    pub operation: FileOp<ContentRef>,
}

#[derive(Debug, Clone)]
pub struct StoredSighting {
    pub session: SessionId,
    pub time: Timestamp,
    pub sighting: Sighting<ContentRef>,
}

const OPERATIONS: &str = "SELECT o.call, o.position, c.millis, c.outcome, p.path,
        o.content_before, o.content_after, o.content_edits, o.detail, c.dialect IS NOT NULL
    FROM air_operation o CROSS JOIN air_full_call c ON c.id = o.call CROSS JOIN air_path p ON p.id = o.path";

/// The operations of the calls from the first to the last of `calls`, in the order of their session.
pub fn operations_of(db: &Connection, calls: [CallId; 2]) -> Result<Vec<StoredOperation>> {
    let sql = format!(
        "{OPERATIONS} WHERE o.call BETWEEN ?1 AND ?2 ORDER BY c.message_index, o.call, o.position"
    );
    db.rows(&sql, calls, operation)
}

/// What the calls that count did at one row of `air_path`, moves to it included.
pub fn operations_at(db: &Connection, path: i64) -> Result<Vec<StoredOperation>> {
    let sql = format!(
        "{OPERATIONS} WHERE (o.path = ?1 OR o.to_path = ?1) AND c.copy_of IS NULL ORDER BY o.call, o.position"
    );
    db.rows(&sql, [path], operation)
}

pub fn sightings_at(db: &Connection, path: i64) -> Result<Vec<StoredSighting>> {
    let sql = "SELECT s.session, s.ts, p.path, s.content, s.detail
        FROM air_path p CROSS JOIN air_sighting s ON s.path = p.id WHERE p.id = ?1 GROUP BY s.key ORDER BY s.ts";
    db.rows(sql, [path], sighting)
}

/// A session that was read from its transcript.
#[derive(Debug)]
pub struct StoredSession {
    pub id: SessionId,
    pub parent: Option<SessionId>,
    pub machine: String,
    pub project: Option<TranscriptPath>,
    pub period: RangeInclusive<Timestamp>,
    /// If not, an ingest was stopped before it had derived the effects of the latest calls.
    pub is_judged: bool,
}

/// In the order of their ids.
pub fn own_sessions(db: &Connection) -> Result<Vec<StoredSession>> {
    let sql = "SELECT id, (SELECT id FROM air_session p WHERE p.session_id = s.parent_session_id), machine, project_dir, first_ts, last_ts,
        link_from IS NULL FROM air_session s WHERE imported_from = '' ORDER BY id";
    db.rows(sql, [], |row| {
        let (id, parent, machine, project, first, last, is_judged): (
            _,
            _,
            _,
            _,
            Option<Timestamp>,
            Option<Timestamp>,
            _,
        ) = row.try_into()?;
        let period = first.unwrap_or_default()..=last.unwrap_or_default();
        Ok(StoredSession {
            id,
            parent,
            machine,
            project,
            period,
            is_judged,
        })
    })
}

/// Each wait for the user: the time of the message before a prompt, and that of the prompt.
pub fn waits_of(db: &Connection, session: SessionId) -> Result<Vec<(Timestamp, Timestamp)>> {
    let sql = "SELECT earlier.ts, m.ts FROM air_full_message m CROSS JOIN air_full_message earlier ON earlier.id = m.id - 1
               WHERE m.id BETWEEN ?1 AND ?2 AND m.is_prompt";
    db.rows(sql, MessageId::range(session), |row| row.try_into())
}

pub fn output_of(db: &Connection, call: CallId) -> Result<String> {
    Ok(db
        .value(
            "SELECT coalesce(output, '') FROM air_full_call WHERE id = ?1",
            [call],
        )?
        .unwrap_or_default())
}

pub fn time_and_outcome(db: &Connection, call: CallId) -> Result<Option<(Timestamp, Outcome)>> {
    db.row(
        "SELECT ts, outcome FROM air_full_call WHERE id = ?1",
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
        is_of_command,
    ) = row.try_into()?;
    let operation = detail.operation(path, [before, after, edits]);
    Ok(StoredOperation {
        call,
        position,
        time,
        outcome,
        is_of_command,
        operation,
    })
}

fn sighting(row: &Row<'_>) -> Result<StoredSighting> {
    let (session, time, path, content, AsJson(SightingDetail(witness, shape))) = row.try_into()?;
    let sighting = Sighting {
        path,
        content: shape.with(content),
        witness,
    };
    Ok(StoredSighting {
        session,
        time,
        sighting,
    })
}
