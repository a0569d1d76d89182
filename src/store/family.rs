//! Reads back a session with its subagents, as the fold takes them.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};

use rusqlite::{Connection, Result, params};

use super::history::operations_of;
use super::shapes::SightingDetail;
use super::{AsJson, Statements};
use crate::detect::{
    Archive, Entry, History, PastCall, PastMessage, Place, Position, Row, Timeline, with_texts,
};
use crate::ledger::{Content, ContentId, ContentRef, FileAction, FileOp};
use crate::model::{
    CallId, Key, MessageId, Role, SessionId, ShellCommand, Timestamp, ToolKind, ToolUse,
};

/// A longer chain of parents has a loop.
const MAX_DEPTH: usize = 16;

/// A session with its subagents, and theirs.
pub struct Family {
    /// The first session comes first.
    pub members: Vec<Member>,
    pub parents: HashMap<SessionId, SessionId>,
    /// The folder in which the first session began.
    pub project: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Member {
    pub session: SessionId,
    /// The first message that has changed since the family was judged. Below 0, any row may have.
    pub changed_from: Option<i64>,
}

/// Says whether a message holds a marker of regret.
pub type IsMarked<'a> = &'a dyn Fn(Role, &str) -> bool;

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

impl Family {
    pub fn of(db: &Connection, member: SessionId) -> Result<Self> {
        let root = root_of(db, member)?;
        let sql = "SELECT project_dir, link_from FROM air_session WHERE id = ?1";
        let (project, changed_from) = db
            .row(sql, [root], |row| row.try_into())?
            .unwrap_or_default();
        let mut family = Self {
            members: vec![Member {
                session: root,
                changed_from,
            }],
            parents: HashMap::new(),
            project,
        };
        let mut next = 0;
        while let Some(parent) = family.members.get(next).map(|member| member.session) {
            next += 1;
            let sql = "SELECT c.id, c.link_from FROM air_session s
                JOIN air_session c ON (c.parent_session_id, c.agent, c.imported_from) = (s.session_id, s.agent, '')
                WHERE s.id = ?1 AND c.id <> ?2 ORDER BY c.session_id";
            for (session, changed_from) in db.rows(sql, [parent, root], |row| row.try_into())? {
                family.parents.insert(session, parent);
                family.members.push(Member {
                    session,
                    changed_from,
                });
            }
        }
        Ok(family)
    }

    pub fn root(&self) -> SessionId {
        self.members[0].session
    }

    /// Whether all that has changed comes after the position.
    pub fn is_unchanged_until(&self, position: &Position) -> bool {
        let is_member =
            |session: &SessionId| self.members.iter().any(|member| member.session == *session);
        let is_unchanged = |member: &Member| {
            member.changed_from.is_none_or(|first| {
                first >= 0 && Some(first) > position.cursor(member.session).message
            })
        };
        position.cursors.keys().all(is_member) && self.members.iter().all(is_unchanged)
    }

    /// The rows after `start`. `is_marked` is asked only about the messages that have changed since the family was judged.
    pub fn timeline(
        &self,
        db: &Connection,
        start: Position,
        is_marked: IsMarked<'_>,
    ) -> Result<Timeline> {
        let mut timeline = Timeline::after(start.clone());
        for member in &self.members {
            let cursor = start.cursor(member.session);
            let first_message =
                MessageId::new(member.session, cursor.message.map_or(0, |index| index + 1));
            let [first_call, last_call] = CallId::range(member.session);
            let mut rows = messages(db, member, first_message, is_marked)?;
            rows.extend(calls(
                db,
                [
                    cursor.call.map_or(first_call, |call| CallId(call.0 + 1)),
                    last_call,
                ],
            )?);
            rows.extend(attachments(db, member.session, cursor.apart)?);
            timeline.add_session(member.session, rows);
        }
        Ok(timeline)
    }

    pub fn history(&self, entries: Vec<Entry>) -> History {
        History {
            entries,
            parents: self.parents.clone(),
            project: self.project.clone(),
        }
    }
}

const MESSAGES: &str = "SELECT m.id, m.millis, m.role, m.text, p.hangs_from, k.message IS NOT NULL FROM air_full_message m
    LEFT JOIN air_prompt p ON p.message = m.id LEFT JOIN air_mark k ON k.message = m.id WHERE m.id BETWEEN ?1 AND ?2";

fn messages(
    db: &Connection,
    member: &Member,
    first: MessageId,
    is_marked: IsMarked<'_>,
) -> Result<Vec<Row>> {
    db.rows(
        MESSAGES,
        [first, MessageId::range(member.session)[1]],
        |row| {
            let id: MessageId = row.get(0)?;
            let role = row.get(2)?;
            let text = row.get_ref(3)?.as_str()?;
            let is_changed = member.changed_from.is_some_and(|from| id.index() >= from);
            let is_marked = if is_changed {
                is_marked(role, text)
            } else {
                row.get(5)?
            };
            message_row(row, PastMessage::start_of(text, role, is_marked), is_marked)
        },
    )
}

/// With its whole text, which has not been searched for markers.
pub(super) fn load_message(db: &Connection, id: MessageId) -> Result<Option<Row>> {
    db.row(MESSAGES, [id, id], |row| {
        message_row(row, row.get(3)?, false)
    })
}

fn message_row(row: &rusqlite::Row<'_>, text: String, is_marked: bool) -> Result<Row> {
    let message = PastMessage {
        id: row.get(0)?,
        role: row.get(2)?,
        time: row.get(1)?,
        text,
        is_marked,
        hangs_from: row.get(4)?,
    };
    Ok(Row {
        time: message.time,
        place: Place::InOrder(message.id.index(), None),
        entry: Entry::Message(message),
    })
}

/// Those that can have a hit or teach the session something. Commands stay in the archive.
fn calls(db: &Connection, range: [CallId; 2]) -> Result<Vec<Row>> {
    let mut operations: HashMap<CallId, Vec<_>> = HashMap::new();
    for stored in operations_of(db, range)? {
        // Most calls have one.
        operations
            .entry(stored.call)
            .or_insert_with(|| Vec::with_capacity(1))
            .push(with_texts(stored.operation));
    }
    let sql = "SELECT id, message_index, millis, tool, tool_kind, path, cwd, git_branch, outcome FROM air_full_call WHERE id BETWEEN ?1 AND ?2
        AND (tool_kind IN ('bash', 'mcp') OR EXISTS (SELECT 1 FROM air_operation WHERE call = id))";
    db.rows(sql, range, |row| {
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
        let entry = if kind == ToolKind::Bash {
            Entry::Archived(call)
        } else {
            Entry::Call(call)
        };
        Ok(Row {
            time,
            place: Place::InOrder(message_index, Some(id)),
            entry,
        })
    })
}

/// With its command and its output.
pub(super) fn load_call(db: &Connection, id: CallId) -> Result<Option<Row>> {
    let Some(mut row) = calls(db, [id, id])?.pop() else {
        return Ok(None);
    };
    if let Entry::Archived(mut call) = row.entry {
        complete(db, &mut call)?;
        row.entry = Entry::Call(call);
    }
    Ok(Some(row))
}

fn complete(db: &Connection, call: &mut PastCall) -> Result<()> {
    let sql = "SELECT command, dialect, typed_into, coalesce(output, '') FROM air_full_call WHERE id = ?1 AND command IS NOT NULL";
    if let Some((text, dialect, typed_into, output)) =
        db.row(sql, [call.id], |row| row.try_into())?
    {
        call.action = ToolUse::Shell(ShellCommand {
            text,
            dialect,
            typed_into,
        });
        call.output = output;
    }
    Ok(())
}

/// What the agent was shown apart from any call, but for the first `skipped`.
fn attachments(db: &Connection, session: SessionId, skipped: u32) -> Result<Vec<Row>> {
    let sql = "SELECT s.ts, s.key, p.path, s.content, s.detail FROM air_sighting s JOIN air_path p ON p.id = s.path
        WHERE s.session = ?1 AND NOT instr(s.detail, '\"backup\"') ORDER BY s.ts, s.key LIMIT -1 OFFSET ?2";
    db.rows(sql, params![session, skipped], |row| {
        let (time, key, path, content, AsJson(SightingDetail(_, shape))) = row.try_into()?;
        Ok(shown_row(time, key, path, shape.with(content)))
    })
}

pub(super) fn shown_row(
    time: Timestamp,
    key: Key,
    path: String,
    content: Content<ContentRef>,
) -> Row {
    let read = FileOp {
        before: content,
        ..FileOp::new(path, FileAction::Read)
    };
    Row {
        time,
        place: Place::Apart(time, key),
        entry: Entry::Shown(Box::new(with_texts(read))),
    }
}

/// What a fold fetches from the database as it goes.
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
        if let Err(error) = complete(self.db, call) {
            self.failure.set(Some(error));
        }
    }
}

/// Runs a fold over stored rows. It fails if a command could not be read.
pub fn with_archive<T>(db: &Connection, fold: impl FnOnce(&dyn Archive) -> T) -> Result<T> {
    let texts = Texts {
        db,
        failure: Cell::new(None),
    };
    let found = fold(&texts);
    texts.failure.into_inner().map_or(Ok(found), Err)
}
