//! Plans what can come back, and writes it.
//!
//! `history` gathers what is on record of a file as `event`s. `replay` plays them up to a moment, `rebuild` tries the `bases`
//! that git and the disk offer as starting points, and `loss` and `choice` find the moment that is wanted. Those are pure: they
//! see the world only through `Past`. `write` alone changes anything.

mod asides;
mod bases;
mod choice;
mod event;
mod history;
mod known;
mod line_ends;
mod loss;
mod past;
mod patch;
mod pieces;
mod places;
mod rebuild;
mod records;
mod replay;
mod scope;
mod snapshots;
mod timeline;
mod version;
mod write;

pub use choice::{Choice, Wanted, choose, versions};
pub use history::History;
pub use loss::was_in_stash;
pub use patch::patch;
pub use version::{Body, Remark, Source, State, Version};
pub use write::{Placement, Written, write};
