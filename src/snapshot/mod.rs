//! The folder in which the hook keeps its copies.
//!
//! Each snapshot is a folder with a manifest and numbered copies. It is written under another name and then renamed, so hooks
//! need no lock, and a reader sees all of a snapshot or none.

mod draft;
mod folder;
mod manifest;

pub use draft::Draft;
pub use folder::{Folder, KEPT_BYTES, KEPT_DAYS, Name};
pub use manifest::{Held, LeftOut, Occasion, Omission, SavedFile, Snapshot};
