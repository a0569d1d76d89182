//! Judges each call by what its session, with its parent and subagents, has seen and done before.

mod backups;
mod bypass;
mod changes;
mod command;
mod evidence;
mod files;
mod git_state;
mod judge;
mod known;
mod losses;
mod resources;
mod saved_diff;
mod scratch;
mod state;
mod tool;

pub(super) use judge::Judged;
pub(super) use state::{Session, SessionState};
