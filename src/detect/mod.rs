//! Pure functions: a session's history to the hits of its calls, and to the reactions that followed them.

mod command;
mod describe;
mod examples;
mod foresight;
mod git_output;
mod history;
mod pass;
mod plain_text;
mod prints;
mod reaction;
mod scene;
mod screen;
mod session;
mod targets;
#[cfg(test)]
mod tests;
mod verdict;

pub use command::folders;
pub use examples::check_examples;
pub use foresight::foresee;
pub use git_output::{LostCommit, RefKind, cleaned_paths, lost_commits, prefer_cleaned};
pub use history::{Archive, Entry, History, PastCall, PastMessage, with_texts};
pub use pass::{explain, judge, judge_history};
pub use reaction::{Findings, Proof, Sign, Weighing, is_marked};
pub use scene::Scene;
pub use screen::{Interest, screen, shell_operations};
pub use targets::{Target, TargetKind};
pub use verdict::{Hit, Reason, Verdict};

/// Raised when the code judges differently, so that stored history is judged again.
pub const VERSION: u32 = 4;
