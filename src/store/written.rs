//! What the writer tells of each event that it has written.

use crate::detect::Row;
use crate::ledger::{ContentRef, FileOp};
use crate::model::{CallId, MessageId};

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
    Shown(Row),
    Nothing,
}
