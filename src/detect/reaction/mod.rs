//! Finds the statements of loss in a session, and then the call that each is about.

mod candidate;
mod linker;
mod repairs;
mod sentences;
pub(super) mod statement;
mod subject;
mod tie;
pub(super) mod undo;
mod weighing;

pub(super) use linker::{Linker, LinkerState};
pub use statement::is_marked;
pub(super) use subject::Subject;
pub use weighing::{Proof, Reaction, Sign, Weighing};
