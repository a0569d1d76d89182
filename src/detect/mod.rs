//! Pure functions: a command to its hits, a message to its marks, and both to reactions.

mod command;
mod describe;
mod examples;
mod flagged;
mod marks;
mod plain_text;
mod reaction;
mod subject;
mod targets;
#[cfg(test)]
mod tests;
mod undo;
mod verdict;

pub use command::{folders, judge};
pub use describe::regretted_change;
pub use examples::check_examples;
pub use flagged::FlaggedCall;
pub use marks::is_marked;
pub use reaction::{Evidence, Reaction, Turn, TurnCall, link};
pub use targets::{Target, TargetKind};
pub use undo::{LostCommit, RefKind, cleaned_paths, lost_commits};
pub use verdict::{Hit, Reason, Verdict};

/// Raised when the code judges differently, so that stored history is judged again.
pub const VERSION: u32 = 2;
