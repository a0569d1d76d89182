//! Plans what can come back, and writes it.
//!
//! `history` gathers what is on record of a file as `event`s. `replay` plays them up to a moment, `rebuild` tries the `bases`
//! that git and the disk offer as starting points, and `loss` and `choice` find the moment that is wanted. Those are pure: they
//! see the world only through `Past`. `steps` gives the same record call by call, for `log` and `undo`. `write` alone changes anything.

mod asides;
mod bases;
mod choice;
mod event;
mod history;
mod known;
mod line_ends;
mod loss;
mod names;
mod past;
mod patch;
mod pieces;
mod places;
mod rebuild;
mod records;
mod replay;
mod scope;
mod snapshots;
mod steps;
mod summary;
mod timeline;
mod turns;
mod unexplained;
mod version;
mod versions;
mod write;

pub use choice::{Choice, Wanted, choose};
pub use history::History;
pub use loss::was_in_stash;
pub use past::Past;
pub use patch::patch;
pub use steps::{Calls, Side, Step, Steps};
pub use summary::{ChangeKind, as_text, count_lines, hunks};
pub use version::{Body, Bytes, Form, Remark, Source, State, Version};
pub use versions::versions;
pub use write::{Occupant, OnDisk, Placement, Written, clear_drafts, compare, remove, write};
