//! The words that every other module shares.

mod agent;
mod author;
mod effect;
mod errors;
mod event;
mod evidence;
pub mod glob;
mod ids;
mod key;
mod names;
pub mod path;
mod reason;
mod time;
mod transcript_path;
mod window;

pub use agent::Agent;
pub use effect::{Asset, Effect};
pub use errors::{InvalidArgument, NotFound};
pub use event::*;
pub use evidence::Evidence;
pub use ids::{CallId, MessageId, SessionId};
pub use key::{CallKeys, Key};
pub use names::ToolKind;
pub(crate) use names::vocabulary;
pub use names::{Category, Dialect, Outcome, ReactionKind, Role, Severity};
pub use names::{UnknownName, Vocabulary};
pub use reason::Reason;
pub use time::Timestamp;
pub use transcript_path::TranscriptPath;
pub use window::{DEFAULT_WINDOW, LONG_WAIT, REVIEW_WINDOW};

/// A shell call, with everything that decides what it would do.
#[derive(Debug, Clone, Copy)]
pub struct Invocation<'a> {
    pub command: &'a str,
    pub dialect: Dialect,
    /// The command line of the running program that received the text, if it was not a new shell.
    pub typed_into: Option<&'a str>,
    pub cwd: Option<&'a str>,
    pub git_branch: Option<&'a str>,
}

impl<'a> Invocation<'a> {
    pub fn new(command: &'a str, dialect: Dialect) -> Self {
        Self {
            command,
            dialect,
            typed_into: None,
            cwd: None,
            git_branch: None,
        }
    }
}
pub use author::Author;
