//! Hands the pass over a session its history, as it is stored.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};

use rusqlite::{Connection, Result, params};

use super::history::operations_of;
use super::shapes::SightingDetail;
use super::{AsJson, Statements};
use crate::detect::{Archive, Entry, History, PastCall, PastMessage, with_texts};
use crate::ledger::{ContentId, FileAction, FileOp, Witness};
use crate::model::{CallId, MessageId, Role, SessionId, ShellCommand, Timestamp, ToolUse};
use crate::text;

/// Of a message without a marker: enough to tell what the user asked for, or that the agent follows a plan.
const PROMPT_BYTES: usize = 2048;
const REPLY_BYTES: usize = 512;
/// Markers are looked for only this far.
const MARKED_BYTES: usize = 8 << 10;
/// A longer chain of parents has a loop.
const MAX_DEPTH: usize = 16;

/// A session with its subagents, and theirs.
pub struct Family {
    pub history: History,
    pub sessions: Vec<SessionId>,
    /// The messages that were searched for markers just now, and have one.
    pub new_marks: Vec<MessageId>,
}

fn parent_of(db: &Connection, session: SessionId) -> Result<Option<SessionId>> {
    db.value("SELECT p.id FROM air_session s JOIN air_session p ON (p.session_id, p.agent, p.imported_from) = (s.parent_session_id, s.agent, '')
              WHERE s.id = ?1 AND p.id <> s.id", [session])
}

fn root_of(db: &Connection, session: SessionId) -> Result<SessionId> {
    let mut chain = vec![session];
    while let Some(parent) = parent_of(db, chain[chain.len() - 1])? {
        if chain.len() == MAX_DEPTH {
            return Ok(chain.into_iter().min().unwrap_or(session));
        }
        chain.push(parent);
    }
    Ok(chain[chain.len() - 1])
}

/// The first session of each family that has changed since it was judged.
pub fn unjudged_families(db: &Connection) -> Result<Vec<SessionId>> {
    let changed: Vec<SessionId> =
        db.values("SELECT id FROM air_session WHERE link_from IS NOT NULL", [])?;
    let roots: BTreeSet<SessionId> = changed
        .into_iter()
        .map(|session| root_of(db, session))
        .collect::<Result<_>>()?;
    Ok(roots.into_iter().collect())
}

/// `is_marked` is asked only about the messages that have changed since the family was judged.
pub fn family_of(
    db: &Connection,
    member: SessionId,
    is_marked: &dyn Fn(Role, &str) -> bool,
) -> Result<Family> {
    let mut family = Family {
        history: History::default(),
        sessions: vec![root_of(db, member)?],
        new_marks: Vec::new(),
    };
    family.history.project = db.value(
        "SELECT project_dir FROM air_session WHERE id = ?1",
        [family.sessions[0]],
    )?;
    let mut timeline: Vec<Placed> = Vec::new();
    let mut next = 0;
    while let Some(session) = family.sessions.get(next).copied() {
        next += 1;
        let sql = "SELECT c.id FROM air_session s JOIN air_session c ON (c.parent_session_id, c.agent, c.imported_from) = (s.session_id, s.agent, '')
                   WHERE s.id = ?1 ORDER BY c.session_id";
        for child in db
            .values::<SessionId>(sql, [session])?
            .into_iter()
            .filter(|child| *child != family.sessions[0])
            .collect::<Vec<_>>()
        {
            family.history.parents.insert(child, session);
            family.sessions.push(child);
        }
        let start = timeline.len();
        add_messages(db, session, is_marked, &mut family.new_marks, &mut timeline)?;
        add_calls(db, session, &mut timeline)?;
        timeline[start..].sort_by_key(|(message_index, ..)| *message_index);
        // Within a session its own order holds, whatever the clock says.
        let mut latest = Timestamp::default();
        for (_, time, _) in &mut timeline[start..] {
            latest = latest.max(*time);
            *time = latest;
        }
        timeline.extend(
            attachments(db, session)?
                .into_iter()
                .map(|(time, entry)| (0, time, entry)),
        );
    }
    timeline.sort_by_key(|(_, time, _)| *time);
    family.history.entries = timeline.into_iter().map(|(.., entry)| entry).collect();
    Ok(family)
}

/// The index of an entry's message, and its time. A long session has so many that they are never copied to another list.
type Placed = (i64, Timestamp, Entry);

fn add_messages(
    db: &Connection,
    session: SessionId,
    is_marked: &dyn Fn(Role, &str) -> bool,
    new_marks: &mut Vec<MessageId>,
    timeline: &mut Vec<Placed>,
) -> Result<()> {
    let changed_from: Option<i64> =
        db.value("SELECT link_from FROM air_session WHERE id = ?1", [session])?;
    let marks: BTreeSet<MessageId> = db
        .values(
            "SELECT message FROM air_mark WHERE message BETWEEN ?1 AND ?2",
            MessageId::range(session),
        )?
        .into_iter()
        .collect();
    let sql = "SELECT m.id, m.ts, m.role, m.text, p.hangs_from FROM air_message m LEFT JOIN air_prompt p ON p.message = m.id WHERE m.id BETWEEN ?1 AND ?2";
    db.rows(sql, MessageId::range(session), |row| {
        let (id, role, text): (MessageId, Role, &str) =
            (row.get(0)?, row.get(2)?, row.get_ref(3)?.as_str()?);
        let is_new = changed_from.is_some_and(|from| id.index() >= from);
        let is_marked = if is_new {
            !text.is_empty() && is_marked(role, text)
        } else {
            marks.contains(&id)
        };
        new_marks.extend((is_new && is_marked).then_some(id));
        let kept = match role {
            _ if is_marked => MARKED_BYTES,
            Role::User => PROMPT_BYTES,
            Role::Assistant => REPLY_BYTES,
        };
        let message = PastMessage {
            id,
            role,
            text: text::head(text, kept).to_owned(),
            is_marked,
            hangs_from: row.get(4)?,
        };
        timeline.push((id.index(), row.get(1)?, Entry::Message(message)));
        Ok(())
    })
    .map(drop)
}

/// Those that can have a hit or teach the session something.
fn add_calls(db: &Connection, session: SessionId, timeline: &mut Vec<Placed>) -> Result<()> {
    let mut operations: HashMap<CallId, Vec<_>> = HashMap::new();
    for stored in operations_of(db, CallId::range(session))? {
        operations
            .entry(stored.call)
            // Most calls have one.
            .or_insert_with(|| Vec::with_capacity(1))
            .push(with_texts(stored.operation));
    }
    let sql = "SELECT id, message_index, ts, tool, tool_kind, path, cwd, git_branch, outcome, is_notable
               FROM air_call WHERE id BETWEEN ?1 AND ?2
                   AND (is_notable OR tool_kind = 'mcp' OR EXISTS (SELECT 1 FROM air_operation WHERE call = id))";
    let [first, last] = CallId::range(session);
    db.rows(sql, params![first, last], |row| {
        let (id, message_index, time, tool, kind, path, cwd, git_branch, outcome) =
            row.try_into()?;
        let call = Box::new(PastCall {
            id,
            message_index,
            tool,
            action: ToolUse::Other { kind, path },
            cwd,
            git_branch,
            outcome,
            output: String::new(),
            operations: operations.remove(&id).unwrap_or_default(),
        });
        let entry = if row.get(9)? {
            Entry::Archived(call)
        } else {
            Entry::Call(call)
        };
        timeline.push((message_index, time, entry));
        Ok(())
    })
    .map(drop)
}

fn attachments(db: &Connection, session: SessionId) -> Result<Vec<(Timestamp, Entry)>> {
    let sql = "SELECT s.ts, p.path, s.content, s.detail FROM air_sighting s JOIN air_path p ON p.id = s.path WHERE s.session = ?1 ORDER BY s.ts, s.key";
    let shown = db.rows(sql, [session], |row| {
        let (time, path, content, AsJson::<SightingDetail>(detail)): (Timestamp, String, _, _) =
            row.try_into()?;
        let read = FileOp {
            before: detail.content.with(content),
            ..FileOp::new(path, FileAction::Read)
        };
        Ok((detail.witness != Witness::Backup)
            .then(|| (time, Entry::Shown(Box::new(with_texts(read))))))
    })?;
    Ok(shown.into_iter().flatten().collect())
}

/// What a pass fetches from the database as it goes.
struct Texts<'a> {
    db: &'a Connection,
    failure: Cell<Option<rusqlite::Error>>,
}

impl Archive for Texts<'_> {
    /// A damaged content costs a verdict no more than one that was never kept.
    fn content(&self, id: ContentId) -> Option<String> {
        String::from_utf8(super::contents::content(self.db, id).ok()?).ok()
    }

    fn complete(&self, call: &mut PastCall) {
        let sql = "SELECT command, dialect, typed_into, coalesce(output, '') FROM air_call WHERE id = ?1 AND command IS NOT NULL";
        match self.db.rows(sql, [call.id], |row| row.try_into()) {
            Ok(rows) => {
                for (text, dialect, typed_into, output) in rows {
                    (call.action, call.output) = (
                        ToolUse::Shell(ShellCommand {
                            text,
                            dialect,
                            typed_into,
                        }),
                        output,
                    );
                }
            }
            Err(error) => self.failure.set(Some(error)),
        }
    }
}

/// Runs a pass over a history that `family_of` gave. It fails if a command could not be read.
pub fn with_archive<T>(db: &Connection, pass: impl FnOnce(&dyn Archive) -> T) -> Result<T> {
    let texts = Texts {
        db,
        failure: Cell::new(None),
    };
    let found = pass(&texts);
    texts.failure.into_inner().map_or(Ok(found), Err)
}
