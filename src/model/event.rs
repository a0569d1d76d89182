//! What readers find in transcripts.

use super::{CallKeys, Dialect, Invocation, Key, Outcome, Role, Timestamp, ToolKind};
use crate::ledger::{FileOp, Revealed, Sighting};

/// What was read of one session, in file order.
#[derive(Debug, Default)]
pub struct SessionEvents {
    pub session_id: String,
    pub parent_session_id: Option<String>,
    pub project_dir: Option<String>,
    pub title: Option<(TitleRank, String)>,
    pub events: Vec<Event>,
}

/// A title replaces one of the same or a lower rank, except that the first prompt stays first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TitleRank {
    Prompt = 1,
    Generated = 2,
    Chosen = 3,
}

#[derive(Debug)]
pub enum Event {
    Message(Message),
    Call(Box<Call>),
    Result(Box<LateResult>),
    /// It belongs to the latest message before it, and is erased with that.
    Sighting(Timestamp, Box<Sighting>),
}

/// The result of a call that was handed over earlier.
#[derive(Debug)]
pub struct LateResult {
    /// The call's `public` and `record` keys.
    pub keys: [Key; 2],
    pub result: CallResult,
    /// Of the one file that the call's input named.
    pub revealed: Revealed,
}

#[derive(Debug)]
pub struct Message {
    pub key: Key,
    pub role: Role,
    pub time: Timestamp,
    pub text: String,
    pub model: Option<String>,
    /// For a prompt, the record that it hangs from. A later prompt that hangs from the same one is a rewind.
    pub hangs_from: Option<Key>,
}

#[derive(Debug)]
pub struct Call {
    pub keys: CallKeys,
    pub message: Key,
    pub time: Timestamp,
    pub time_is_estimated: bool,
    pub call_id: Option<String>,
    pub tool: String,
    pub action: ToolUse,
    pub cwd: Option<String>,
    pub git_branch: Option<String>,
    /// The transcript shows that the call was copied from another session.
    pub inherited: bool,
    pub result: CallResult,
    pub line: Option<i64>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ToolUse {
    Shell(ShellCommand),
    Other {
        kind: ToolKind,
        path: Option<String>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ShellCommand {
    pub text: String,
    pub dialect: Dialect,
    pub typed_into: Option<String>,
}

#[derive(Debug, Clone)]
pub struct CallResult {
    pub outcome: Outcome,
    /// Of a shell. It is whole here, as it may show a file, and is cut when it is stored.
    pub output: Option<String>,
    /// What the call's input and its result tell of files. A later result that has any replaces them all.
    pub operations: Vec<FileOp>,
}

impl CallResult {
    pub const NONE: Self = Self {
        outcome: Outcome::Unknown,
        output: None,
        operations: Vec::new(),
    };

    /// Takes what a later result knows, and keeps what it does not.
    pub fn update(&mut self, later: Self) {
        if later.outcome != Outcome::Unknown {
            self.outcome = later.outcome;
        }
        self.output = later.output.or(self.output.take());
        if !later.operations.is_empty() {
            self.operations = later.operations;
        }
    }
}

impl ShellCommand {
    pub fn invocation<'a>(
        &'a self,
        cwd: Option<&'a str>,
        git_branch: Option<&'a str>,
    ) -> Invocation<'a> {
        Invocation {
            command: &self.text,
            dialect: self.dialect,
            typed_into: self.typed_into.as_deref(),
            cwd,
            git_branch,
        }
    }
}

impl Call {
    pub fn shell(&self) -> Option<&ShellCommand> {
        match &self.action {
            ToolUse::Shell(command) => Some(command),
            ToolUse::Other { .. } => None,
        }
    }
}

impl Message {
    pub const MAX_BYTES: usize = 256 << 10;

    /// The text of a message that is read again or in pieces, or none if `known` already has it.
    pub fn merged_text(known: &str, piece: &str) -> Option<String> {
        if known.contains(piece) {
            None
        } else if piece.contains(known) {
            Some(piece.to_owned())
        } else {
            Some(
                crate::text::head_and_tail(&format!("{known}\n{piece}"), Self::MAX_BYTES)
                    .into_owned(),
            )
        }
    }
}

/// Something in a source that could not be read as expected.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    pub kind: ProblemKind,
    pub line: Option<i64>,
    pub detail: String,
}

super::vocabulary! {
    ProblemKind, "problem" {
        Skipped = "skipped",
        UnknownTool = "unknown_tool",
        MissingCommand = "missing_command",
        NoMessages = "no_messages",
        Unsupported = "unsupported",
        Unreadable = "unreadable",
    }
}

super::vocabulary! {
    /// Why a file's content could not be kept.
    ContentLoss, "loss" {
        TooLarge = "too_large",
        Binary = "binary",
        UnparsedPatch = "unparsed_patch",
        MissingBackup = "missing_backup",
    }
}
