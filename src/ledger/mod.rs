//! What happened to files: operations, the contents that they show, and the text formats that carry them.
//!
//! Everything here is pure. Readers and the shell make operations, the store keeps them, and detection and recovery use them.

mod apply;
mod changes;
mod content;
mod diff;
mod edit;
mod misfit;
mod numbered;
mod operation;
mod patch;
#[cfg(test)]
mod tests;
mod unnumbered;

pub use apply::{apply, apply_cutting_line_ends, has_crlf, with_crlf};
pub use changes::LineChanges;
pub use content::{
    Blob, Content, ContentHash, ContentId, ContentRef, End, Extent, Fidelity, MAX_CONTENT_BYTES,
    is_lfs_pointer,
};
pub use diff::{parse_diff, parse_hunks};
pub use edit::Edit;
pub use misfit::Misfit;
pub use numbered::{NumberedLines, numbered_lines};
pub use operation::{FileAction, FileOp, Revealed, Sighting, ToolStyle, Witness};
pub use patch::patch_operations;
