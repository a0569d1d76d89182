//! Reads git's objects through libgit2. It changes nothing, and runs no hook, filter or other configured program.

mod objects;
mod repository;

pub use objects::Objects;
pub use repository::{Blob, Mode, Repository, has_hash};
