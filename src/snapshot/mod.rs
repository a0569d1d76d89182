//! The folder in which the hook keeps its copies.
//!
//! Bytes lie in `objects`, once each, named by their hash. A snapshot is a manifest that says which path held which bytes. Every
//! file is written under another name and then renamed, so a reader sees all of it or none, whenever a hook is killed.

mod bytes;
mod expiry;
mod folder;
mod keeper;
mod manifest;
mod notes;
mod private;
mod sqlite;
mod stat;

pub use expiry::{KEPT_BYTES, KEPT_DAYS};
pub use folder::{Folder, Name};
pub use keeper::Keeper;
pub use manifest::{
    Difference, FileChange, Held, Kind, Latest, LeftOut, MovedRef, Occasion, Omission, SavedFile,
    Snapshot, Trigger, Undo,
};
pub use private::{lock_until, replace_file};
pub use sqlite::{SQLITE_LOGS, database_of_log, needs_merging, with_log};
pub use stat::{Stamp, Stat, escaped, path_text};
