//! Ties the regret in a session to the calls that caused it.

mod candidate;
mod linker;
pub(super) mod marks;
mod returns;
mod signs;
mod subject;
pub(super) mod undo;
mod weighing;
mod words;

pub(super) use linker::{Linker, LinkerState};
pub use marks::is_marked;
pub use signs::Sign;
pub(super) use subject::{Pointing, Subject};

pub use weighing::{Proof, Reaction, Weighing};
