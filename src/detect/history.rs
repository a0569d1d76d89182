//! What a session and its subagents said and did, in the order of time.

use serde::{Deserialize, Serialize};

use std::collections::HashMap;

use crate::ledger::{Blob, Content, ContentId, ContentRef, FileOp};
use crate::model::{
    CallId, Invocation, Key, MessageId, Outcome, Role, SessionId, ShellCommand, Timestamp, ToolUse,
};

#[derive(Default)]
pub struct History {
    pub entries: Vec<Entry>,
    pub parents: HashMap<SessionId, SessionId>,
    /// The folder in which the first session began.
    pub project: Option<String>,
}

pub enum Entry {
    Message(PastMessage),
    Call(Box<PastCall>),
    /// A shell call whose command and output are still in the archive, so that a long session takes little memory.
    Archived(Box<PastCall>),
    /// A file that was shown to the agent apart from any call, as the read that it amounts to.
    Shown(Box<FileOp<Text>>),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PastMessage {
    pub id: MessageId,
    pub role: Role,
    pub time: Timestamp,
    /// Only its start, unless it is marked.
    pub text: String,
    /// It holds a marker of regret.
    pub is_marked: bool,
    pub hangs_from: Option<Key>,
}

impl PastMessage {
    /// Keeps as much of the text as the fold reads.
    pub fn start_of(text: &str, role: Role, is_marked: bool) -> String {
        // Without a marker, enough to tell what the user asked for, or that the agent follows a plan.
        let bytes = match role {
            _ if is_marked => 8 << 10,
            Role::User => 2048,
            Role::Assistant => 512,
        };
        crate::text::head(text, bytes).to_owned()
    }
}

#[derive(Clone)]
pub struct PastCall {
    pub id: CallId,
    pub message_index: i64,
    pub tool: String,
    pub action: ToolUse,
    pub cwd: Option<String>,
    pub git_branch: Option<String>,
    pub outcome: Outcome,
    pub output: String,
    pub operations: Vec<FileOp<Text>>,
}

impl PastCall {
    /// A command with no session around it.
    pub fn of(call: &Invocation<'_>) -> Self {
        Self {
            id: CallId::default(),
            message_index: 0,
            tool: String::new(),
            action: ToolUse::Shell(ShellCommand {
                text: call.command.to_owned(),
                dialect: call.dialect,
                typed_into: call.typed_into.map(str::to_owned),
            }),
            cwd: call.cwd.map(str::to_owned),
            git_branch: call.git_branch.map(str::to_owned),
            outcome: Outcome::Unknown,
            output: String::new(),
            operations: Vec::new(),
        }
    }

    pub fn invocation(&self) -> Option<Invocation<'_>> {
        match &self.action {
            ToolUse::Shell(command) => {
                Some(command.invocation(self.cwd.as_deref(), self.git_branch.as_deref()))
            }
            ToolUse::Other { .. } => None,
        }
    }
}

/// The long texts of a history, which are fetched one at a time.
pub trait Archive {
    /// None if it is not text.
    fn content(&self, _id: ContentId) -> Option<String> {
        None
    }

    /// Gives an archived call its command and its output.
    fn complete(&self, _call: &mut PastCall) {}
}

impl Archive for () {}

pub type Contents<'a> = &'a dyn Archive;

/// A content that is fetched only if a verdict depends on it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Text {
    pub lines: u32,
    source: TextSource,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum TextSource {
    Stored(Option<ContentId>),
    Inline(String),
}

impl Text {
    /// False if the bytes were too many to keep, or have been erased.
    pub(super) fn is_kept(&self) -> bool {
        !matches!(self.source, TextSource::Stored(None))
    }

    pub(super) fn get(&self, contents: Contents<'_>) -> Option<String> {
        match &self.source {
            TextSource::Stored(id) => contents.content((*id)?),
            TextSource::Inline(text) => Some(text.clone()),
        }
    }
}

impl From<ContentRef> for Text {
    fn from(stored: ContentRef) -> Self {
        Self {
            lines: stored.lines,
            source: TextSource::Stored(stored.id),
        }
    }
}

impl From<Blob> for Text {
    fn from(blob: Blob) -> Self {
        Self {
            lines: blob.lines(),
            source: TextSource::Inline(String::from_utf8_lossy(blob.bytes()).into()),
        }
    }
}

pub fn with_texts<B: Into<Text>>(operation: FileOp<B>) -> FileOp<Text> {
    let convert = |content: Content<B>| match content {
        Content::Unknown => Content::Unknown,
        Content::Absent => Content::Absent,
        Content::Present => Content::Present,
        Content::Seen {
            bytes,
            extent,
            fidelity,
        } => Content::Seen {
            bytes: bytes.into(),
            extent,
            fidelity,
        },
    };
    FileOp {
        path: operation.path,
        action: operation.action,
        before: convert(operation.before),
        after: convert(operation.after),
        edits: operation.edits.map(Into::into),
        style: operation.style,
    }
}
