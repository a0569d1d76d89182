//! Reads git's objects through libgit2. It changes nothing, and runs no hook, filter or other configured program.

mod committed;
mod filters;
mod head;
mod objects;
mod refs;
mod repository;
mod tree_attributes;

use std::path::PathBuf;

pub use committed::{Committed, Standing};
pub use head::{Head, Staged};
pub use objects::Objects;
pub use repository::{Blob, CommittedFile, Mode, Repository, Stash, has_hash};

/// Git's names are bytes, as a Unix file system's are.
fn path_of(name: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(name).into();
    #[cfg(not(unix))]
    String::from_utf8_lossy(name).into_owned().into()
}
