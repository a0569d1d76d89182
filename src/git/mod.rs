//! Reads git's objects through libgit2. It changes nothing, and runs no hook, filter or other configured program.

mod objects;

pub use objects::Objects;
