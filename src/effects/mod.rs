//! What a call did. This is the only module that reads a program's arguments.
//!
//! [`interpret`] turns a command and its output into steps, each with the rules that it matches and its [`FileEffect`]s.
//! Detection, the hook, `blame`, `recover` and the advice all read that one result. Doubt is a part of it: a step that may
//! not have run has a lower [`Certainty`], and a program that air does not know has the effect [`Change::Unknown`].

mod backup;
mod call;
mod certainty;
mod contents;
mod creation;
mod databases;
mod effect;
mod files;
mod git;
mod git_steps;
mod in_place;
mod interpret;
mod layout;
mod listing;
mod meaning;
mod plain_text;
mod printed;
mod programs;
mod read_only;
mod reader;
mod rules;
mod selector;
mod stacks;
mod stash;
mod surroundings;
mod target;
#[cfg(test)]
mod tests;
mod transfer;

pub use backup::BackupCopy;
pub use call::{Call, CallOutput};
pub use contents::{Files, offset_without_spans, without_spans};
pub use creation::{Created, created_by};
pub use databases::{database_files, runs_framework};
pub use effect::{Arrival, Certainty, Change, FileEffect, Replaces, Route};
pub use git::{
    Commits, Git, GitChange, HeadMove, Ignored, LostCommit, Prints, RefKind, Source, cleaned_paths,
    lost_commits, made_commits, unsaved_files,
};
pub use interpret::{folders, interpret};
pub use layout::Layout;
pub use listing::{is_listing, listed_paths};
pub use meaning::{Interpretation, Meaning};
pub use printed::observations;
pub use read_only::only_reads;
pub use rules::{MAX_TARGETS, RuleMatch};
pub use selector::{Coverage, Repositories, Scope, Selector};
pub use stacks::{reports_new_volume, stack_of};
pub use stash::StashStack;
pub use surroundings::{PathKind, Surroundings, echoed_scripts, first_missing_folder};
pub use target::{Target, TargetKind, cap};
