//! What happened to files: operations, the contents that they show, and the text formats that carry them.
//!
//! Everything here is pure. Readers and the shell make operations, the store keeps them, and detection and recovery use them.

mod content;
mod edit;
mod operation;

pub use content::{Blob, Content, ContentHash, Extent, Fidelity, MAX_CONTENT_BYTES};
pub use edit::Edit;
pub use operation::{FileAction, FileOp, Sighting, Witness};
