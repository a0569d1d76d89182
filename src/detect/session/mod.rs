//! Judges each call by what its session, with its parent and subagents, has seen and done before.

mod backups;
mod bypass;
mod changes;
mod evidence;
mod files;
mod judge;
mod learn;
mod saved_diff;
mod scratch;
mod state;

pub(super) use judge::Judged;
pub(super) use learn::{lists_files, teaches};
pub(super) use state::Session;
