//! What happened to one file, from every kind of record, in one order.

use std::rc::Rc;

use super::version::Source;
use crate::ledger::{Content, ContentRef, Extent};
use crate::model::{Asset, CallId, SessionId, Timestamp};
use crate::snapshot::{Omission, Snapshot};

/// What was seen apart from any call sorts before the calls of the same time.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub time: Timestamp,
    pub call: Option<CallId>,
    /// Where its step starts in the command.
    pub offset: usize,
    pub position: usize,
}

impl Moment {
    pub fn at(time: Timestamp) -> Self {
        Self {
            time,
            ..Self::default()
        }
    }

    pub fn start_of(time: Timestamp, call: CallId) -> Self {
        Self {
            call: Some(call),
            ..Self::at(time)
        }
    }

    /// After all that happened at `time`.
    pub fn end_of(time: Timestamp) -> Self {
        Self::start_of(time, CallId(i64::MAX))
    }

    pub fn next(self) -> Self {
        Self {
            position: self.position + 1,
            ..self
        }
    }
}

#[derive(Debug, Clone)]
pub struct Event {
    pub at: Moment,
    /// The session, or for a subagent the one that started it.
    pub family: Option<SessionId>,
    /// If not, its call failed, was stopped or has no result, so it may not have happened.
    pub is_certain: bool,
    pub what: Happening,
}

#[derive(Debug, Clone)]
pub enum Happening {
    Seen(Content<ContentRef>, Source),
    /// `git diff` printed how the file differed from git's copy.
    Diffed {
        old_blob: Option<String>,
        new_blob: Option<String>,
        hunks: Option<ContentRef>,
    },
    /// The hook copied it, as the file with this index, before a call that may not have run.
    Saved {
        snapshot: Rc<Snapshot>,
        index: usize,
        was_blocked: bool,
    },
    LeftOut(Omission),
    /// `template` is the here-document from which the shell made the bytes.
    Written {
        after: Content<ContentRef>,
        template: Option<Rc<str>>,
    },
    /// Moved or copied here, by itself or with its folder.
    Arrived {
        from: String,
        is_named: bool,
    },
    Edited {
        edits: Option<ContentRef>,
        after: Content<ContentRef>,
        /// The call is an incident for the lines that it took.
        is_loss: bool,
        /// The tool takes the newline after a text that it replaces with nothing, as Claude Code's does.
        cuts_line_end: bool,
    },
    /// A tool failed to make these edits.
    Refused(ContentRef),
    ChangedOutside,
    Removed,
    MovedTo(String),
    /// Git threw away what was `Uncommitted` or `Untracked`, in this very file or in a tree around it.
    Discarded {
        asset: Asset,
        is_named: bool,
    },
    /// With the commits that the output names.
    StashDropped(Rc<[String]>),
}

impl Event {
    /// Whether it settles the whole file, so that nothing before it matters.
    pub fn is_anchor(&self) -> bool {
        match &self.what {
            Happening::Saved { .. } => true,
            Happening::Seen(content, _) => is_copy(content),
            Happening::Written { after, .. } | Happening::Edited { after, .. } => {
                self.is_certain && is_copy(after)
            }
            Happening::Removed
            | Happening::MovedTo(_)
            | Happening::Arrived { is_named: true, .. } => self.is_certain,
            _ => false,
        }
    }

    /// Whether it gives the file new contents.
    pub fn is_change(&self) -> bool {
        use Happening::*;
        matches!(
            self.what,
            Written { .. } | Arrived { .. } | Edited { .. } | ChangedOutside
        )
    }

    /// Whether the file may be another afterwards, or gone.
    pub fn is_mutation(&self) -> bool {
        use Happening::*;
        self.is_change() || matches!(self.what, Removed | MovedTo(_) | Discarded { .. })
    }

    pub fn content(&self) -> Option<&Content<ContentRef>> {
        match &self.what {
            Happening::Seen(content, _)
            | Happening::Written { after: content, .. }
            | Happening::Edited { after: content, .. } => Some(content),
            _ => None,
        }
    }
}

/// Whether all of the file was shown, unaltered, and is kept.
pub fn is_copy(content: &Content<ContentRef>) -> bool {
    matches!(content, Content::Seen { bytes, extent: Extent::Whole, fidelity } if !fidelity.is_altered && bytes.id.is_some())
}

/// What a command may have done to a file, without the ledger showing it.
#[derive(Debug, Clone)]
pub struct Aside {
    pub at: Moment,
    pub kind: AsideKind,
    /// Such as `git pull`.
    pub program: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AsideKind {
    MayChange,
    /// Git put another version in the place of tracked files.
    Switches,
    Stashes,
    Unstashes,
    Stages,
    Commits,
    /// The session waited for the user long enough for an edit by hand.
    Pause,
    /// So many sessions followed that their commands were not searched.
    Unsearched,
}
