//! Takes back what calls did to files: a plan that changes nothing, and then one careful write for each file.
//!
//! `plan` goes backwards through a file's steps, starting from the disk, and takes each out with `reverse`. `journal` stores
//! what is about to be replaced, so that `redo` can plan the way back in the same manner. `apply` writes.

mod apply;
mod content;
mod journal;
mod plan;
mod reverse;

pub use apply::{Deed, Outcome, apply};
pub use journal::Journals;
pub use plan::{Action, FilePlan, plan_redo, plan_undo};
