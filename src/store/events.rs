//! Writes what a reader found of one session. Writing the same events again changes nothing.

use rusqlite::{Result, params};

use super::family::{load_call, load_message};
use super::session::{Origin, Prepared};
use super::written::Written;
use super::{Statements, Writer};
use crate::detect::{Entry, PastCall, PastMessage, Place, Row, with_texts};
use crate::ledger::{ContentRef, FileOp};
use crate::model::{
    Call, CallId, Event, Message, MessageId, SessionEvents, SessionId, ToolKind, ToolUse,
};

/// The rows that a write added or changed, as they now stand. With these, a worker judges a new session without reading it back.
pub struct Receipt {
    pub session: SessionId,
    /// The session was not in the database before.
    pub is_new: bool,
    /// Their messages are whole, and not yet searched for markers.
    pub rows: Vec<Row>,
}

impl Writer<'_> {
    /// `found` must have been through `drop_forgotten`. The receipt has rows only if they are wanted.
    pub fn write(
        &mut self,
        origin: &Origin<'_>,
        mut found: SessionEvents,
        prepared: &Prepared,
        wants_rows: bool,
    ) -> Result<Option<Receipt>> {
        if found.events.is_empty() && found.title.is_none() && found.project_dir.is_none() {
            return self.set_parent(origin, &found);
        }
        let mut session = self.session(origin, &found.session_id)?;
        if let Some((rank, title)) = &found.title {
            session.offer_title(*rank, title);
        }
        let mut rows = Vec::new();
        for event in std::mem::take(&mut found.events) {
            let written = match &event {
                Event::Message(message) => self.write_message(&mut session, message)?,
                Event::Call(call) => {
                    let kept = prepared
                        .output_kept
                        .get(&call.keys.public)
                        .copied()
                        .unwrap_or_default();
                    self.write_call(origin, &mut session, call, kept)?
                }
                Event::Result(late) => self.write_result(origin, &mut session, late)?,
                Event::Sighting(time, sighting) => {
                    session.note_change(session.next_message);
                    self.write_sighting(origin, &session, *time, sighting)?
                }
            };
            if wants_rows {
                rows.extend(self.row_of(written, event, prepared)?);
            }
        }
        self.save_session(&session, &found)?;
        Ok(Some(Receipt {
            session: session.id,
            is_new: session.is_new,
            rows,
        }))
    }

    fn row_of(&self, written: Written, event: Event, prepared: &Prepared) -> Result<Option<Row>> {
        Ok(match (written, event) {
            (Written::Message(id), Event::Message(message)) => Some(message_row(id, message)),
            (
                Written::Call {
                    id,
                    message_index,
                    operations,
                },
                Event::Call(call),
            ) => call_row(id, message_index, *call, operations, prepared),
            (Written::IntoMessage(id), _) => load_message(&self.db, id)?,
            (Written::IntoCall(id), _) => load_call(&self.db, id)?,
            (Written::Shown(row), _) => Some(row),
            _ => None,
        })
    }

    /// A subagent's parent can be known before any of its messages is.
    fn set_parent(&self, origin: &Origin<'_>, found: &SessionEvents) -> Result<Option<Receipt>> {
        let Some(parent) = &found.parent_session_id else {
            return Ok(None);
        };
        let session = self.session(origin, &found.session_id)?;
        let sql = "UPDATE air_session SET parent_session_id = ?2, link_from = coalesce(link_from, next_message) WHERE id = ?1 AND parent_session_id IS NULL";
        self.db.run(sql, params![session.id, parent])?;
        Ok(Some(Receipt {
            session: session.id,
            is_new: session.is_new,
            rows: Vec::new(),
        }))
    }
}

fn message_row(id: MessageId, message: Message) -> Row {
    let Message {
        role,
        time,
        text,
        hangs_from,
        ..
    } = message;
    let entry = Entry::Message(PastMessage {
        id,
        role,
        time,
        text,
        is_marked: false,
        hangs_from,
    });
    Row {
        time,
        place: Place::InOrder(id.index(), None),
        entry,
    }
}

/// None for a call that can neither have a hit nor teach the session anything.
fn call_row(
    id: CallId,
    message_index: i64,
    call: Call,
    operations: Vec<FileOp<ContentRef>>,
    prepared: &Prepared,
) -> Option<Row> {
    let key = call.keys.public;
    let (action, output) = match call.action {
        ToolUse::Shell(_) if prepared.only_looking.contains(&key) => (
            ToolUse::Other {
                kind: ToolKind::Bash,
                path: None,
            },
            String::new(),
        ),
        ToolUse::Shell(command) => {
            let kept = prepared.output_kept.get(&key).copied().unwrap_or_default();
            (
                ToolUse::Shell(command),
                super::calls::kept_output(call.result.output.as_deref(), kept)
                    .unwrap_or_default()
                    .into_owned(),
            )
        }
        ToolUse::Other { kind, .. } if kind != ToolKind::Mcp && operations.is_empty() => {
            return None;
        }
        other @ ToolUse::Other { .. } => (other, String::new()),
    };
    let past = PastCall {
        id,
        message_index,
        tool: call.tool,
        action,
        cwd: call.cwd,
        git_branch: call.git_branch,
        outcome: call.result.outcome,
        output,
        operations: operations.into_iter().map(with_texts).collect(),
    };
    Some(Row {
        time: call.time,
        place: Place::InOrder(message_index, Some(id)),
        entry: Entry::Call(past.into()),
    })
}
