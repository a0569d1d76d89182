//! What a replay knows of a file so far, and the points from which it can go on.

use std::cell::RefCell;

use super::event::Moment;
use super::pieces::Pieces;
use super::version::{Body, Bytes, Form, Remark, Source};
use crate::effects::StashStack;
use crate::ledger::Fidelity;
use crate::model::{SessionId, Timestamp};

const MAX_CHECKPOINTS: usize = 32;

/// A copy from outside the ledger, taken to be the file at `at`.
#[derive(Clone, PartialEq)]
pub struct Base {
    pub at: Moment,
    pub bytes: Bytes,
    pub form: Form,
    pub source: Source,
    /// Such as "git's copy".
    pub name: &'static str,
    /// Set if the file may have been another at `at`.
    pub doubt: Option<Remark>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    #[default]
    Unknown,
    Absent,
    Present,
}

#[derive(Clone)]
pub struct Copy {
    pub body: Body,
    pub source: Source,
    pub as_of: Timestamp,
    pub doubts: Vec<Remark>,
    /// What no copy has told of its line ends and outer blanks.
    pub hidden: Fidelity,
    /// Those are likely to be unusual.
    pub is_odd: bool,
    /// The name of the base that it was made from, and whether changes were applied to that.
    pub base: Option<(&'static str, bool)>,
}

/// The file as it went into a stash.
#[derive(Clone)]
pub struct Stashed {
    pub copy: Option<Copy>,
    pub presence: Presence,
}

#[derive(Default, Clone)]
pub struct Known {
    pub copy: Option<Copy>,
    /// Kept only while there is no copy without doubts.
    pub pieces: Pieces,
    pub presence: Presence,
    pub form: Form,
    /// A step may have removed it.
    pub may_be_gone: bool,
    /// It was removed, and a later step may have made it again.
    pub may_be_back: bool,
    /// What it was when each stash that the replay has seen was made. None if the stash left it alone.
    pub stashes: StashStack<Option<Stashed>>,
    /// Why there is no copy.
    pub losses: Vec<Remark>,
    /// The latest event that showed or changed the file.
    pub last: Option<(Timestamp, Option<SessionId>)>,
}

/// A replay that began with the event `start`, and has played all before the event `next`.
pub struct Checkpoint {
    pub start: usize,
    pub base: Option<Base>,
    pub next: usize,
    pub known: Known,
}

/// With these, asking for one moment after another plays each event once.
#[derive(Default)]
pub struct Checkpoints(RefCell<Vec<Checkpoint>>);

impl Checkpoints {
    /// The replay with this beginning, unless it has gone past the event `end`.
    pub fn take(&self, start: usize, base: Option<&Base>, end: usize) -> Option<Checkpoint> {
        let mut all = self.0.borrow_mut();
        let index = all
            .iter()
            .rposition(|one| one.start == start && one.next <= end && one.base.as_ref() == base)?;
        Some(all.remove(index))
    }

    pub fn keep(&self, checkpoint: Checkpoint) {
        let mut all = self.0.borrow_mut();
        if all.len() == MAX_CHECKPOINTS {
            all.remove(0);
        }
        all.push(checkpoint);
    }
}
