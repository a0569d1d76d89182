//! What the writer tells of the events that it has written. With this, a worker judges a new session without reading it back.

use foldhash::HashSet;

use crate::detect::{Entry, PastCall, PastMessage, Place, Row, with_texts};
use crate::ledger::{ContentRef, FileOp};
use crate::model::{Call, CallId, Event, Key, Message, MessageId, SessionId, ToolKind, ToolUse};

pub struct Receipt {
    pub session: SessionId,
    /// The session was not in the database before.
    pub is_new: bool,
    /// One for each event.
    pub(super) written: Vec<Written>,
}

/// What became of one event.
pub(super) enum Written {
    Message(MessageId),
    Call {
        id: CallId,
        message_index: i64,
        operations: Vec<FileOp<ContentRef>>,
    },
    /// The event was merged into a row that was already there.
    IntoMessage(MessageId),
    IntoCall(CallId),
    /// A row that cannot be told from its event alone.
    Row(Box<Row>),
    Nothing,
}

impl Receipt {
    /// The rows that the events added or changed. Their messages are whole, and not yet searched for markers.
    ///
    /// The commands with keys in `only_looking` have told all in their operations, so their rows leave them out.
    pub fn rows(
        self,
        events: Vec<Event>,
        only_looking: &HashSet<Key>,
    ) -> impl Iterator<Item = Row> {
        let row_of = |pair| match pair {
            (Written::Message(id), Event::Message(message)) => Some(message_row(id, message)),
            (
                Written::Call {
                    id,
                    message_index,
                    operations,
                },
                Event::Call(call),
            ) => call_row(id, message_index, *call, operations, only_looking),
            (Written::Row(row), _) => Some(*row),
            _ => None,
        };
        self.written.into_iter().zip(events).filter_map(row_of)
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
    only_looking: &HashSet<Key>,
) -> Option<Row> {
    let key = call.keys.public;
    let (action, output) = match call.action {
        ToolUse::Shell(_) if only_looking.contains(&key) => (
            ToolUse::Other {
                kind: ToolKind::Bash,
                path: None,
            },
            String::new(),
        ),
        ToolUse::Shell(command) => (
            ToolUse::Shell(command),
            call.result.output.unwrap_or_default(),
        ),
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
