//! What happened to one file, from every kind of record, in one order.

use std::rc::Rc;

use super::version::{Body, Remark, Source};
use crate::effects::{self, HeadMove, Replaces};
use crate::ledger::{Content, ContentRef, Extent, Fidelity};
use crate::model::{CallId, SessionId, Timestamp, TranscriptPath};
use crate::snapshot::Snapshot;

/// What was seen apart from any call sorts before the calls of the same time.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub time: Timestamp,
    pub call: Option<CallId>,
    /// Among the things that the call did.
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

    /// Just before the operation or the effect with this position in its call. A snapshot comes before them all.
    pub fn before_step(time: Timestamp, call: CallId, position: u32) -> Self {
        Self {
            position: 2 + 2 * position as usize,
            ..Self::start_of(time, call)
        }
    }

    /// After every step of the call that starts at this moment.
    pub fn after_steps(self) -> Self {
        Self {
            position: usize::MAX / 2,
            ..self
        }
    }

    pub fn just_before(self) -> Self {
        Self::at(
            self.time
                .shifted(-chrono::TimeDelta::milliseconds(1))
                .unwrap_or_default(),
        )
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
    /// If not, its step may have failed or not run, or may have been about other files.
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
    /// The hook copied it, as the file with this index. It `is_at_stake` if a call, which may not have run, was about to take it.
    Saved {
        snapshot: Rc<Snapshot>,
        index: usize,
        is_at_stake: bool,
    },
    /// The hook saw it, and has no copy that can be read.
    NotSaved {
        cause: Remark,
        is_at_stake: bool,
    },
    Observed(Rc<Observed>),
    /// The hook saw a change that a command's effects tell of too. The command may have done more than they say.
    Witnessed(Rc<Observed>),
    /// `template` is the here-document from which the shell made the bytes.
    Written {
        after: Content<ContentRef>,
        template: Option<ContentRef>,
    },
    /// Moved or copied here, by itself or with its folder.
    Arrived {
        from: TranscriptPath,
        is_named: bool,
        replaces: Replaces,
        /// False if the destination may have been a folder, or may not, so that the file may have landed elsewhere.
        is_placed: bool,
        /// Its program may well have left the old file alone, as `cp -u` does.
        is_optional: bool,
    },
    Edited {
        edits: Option<ContentRef>,
        after: Content<ContentRef>,
        /// The call is an incident for the lines that it took.
        is_loss: bool,
        /// The tool takes the newline after a text that it replaces with nothing, as Claude Code's does.
        cuts_line_end: bool,
        /// A command or a patch made the edit, and so may have added lines that end otherwise than the rest, or a last newline.
        may_change_ends: bool,
    },
    /// A tool failed to make these edits.
    Refused(ContentRef),
    ChangedOutside,
    /// By itself, or with a folder or a pattern.
    Removed {
        is_named: bool,
    },
    MovedTo(TranscriptPath),
    /// Git threw away the uncommitted changes of this very file, or of a tree around it.
    Discarded {
        source: effects::Source,
        head: HeadMove,
        is_named: bool,
    },
    /// Git removed the untracked files around it.
    Cleaned,
    /// A stash was made in its repository. It `reaches` the file unless it was of other paths.
    Stashed {
        reaches: bool,
        takes_untracked: bool,
    },
    /// `commit` is the stash's hash, if git printed it.
    Unstashed {
        position: usize,
        drops: bool,
        commit: Option<String>,
    },
    /// Without a position, all stashes were. With the commits that the output names.
    StashDropped {
        position: Option<usize>,
        commits: Rc<[String]>,
    },
}

/// A change that lies between two checkpoints.
#[derive(Debug, Default)]
pub struct Observed {
    pub since: Moment,
    pub until: Moment,
    pub is_removal: bool,
    pub is_by_agent: bool,
    /// The earlier bytes went to another file, or git has them.
    pub is_kept_elsewhere: bool,
    /// Git only went from one commit to another.
    pub is_checkout: bool,
    /// Git ignores the file.
    pub is_ignored: bool,
    /// Its call alone made it.
    pub is_sure: bool,
    /// What `HEAD` had before, if the file differed from that.
    pub committed: Option<Body>,
    /// None if it was removed, or if only the disk has it.
    pub after: Option<Body>,
}

impl Event {
    /// Whether it settles every byte of the file, so that nothing before it matters.
    pub fn is_anchor(&self) -> bool {
        match &self.what {
            Happening::Saved { .. } => true,
            Happening::Seen(content, _) => is_true_copy(content),
            Happening::Written { after, .. } | Happening::Edited { after, .. } => {
                self.is_certain && is_true_copy(after)
            }
            Happening::Removed { .. }
            | Happening::MovedTo(_)
            | Happening::Arrived {
                is_named: true,
                is_placed: true,
                replaces: Replaces::Always,
                ..
            } => self.is_certain,
            _ => false,
        }
    }

    /// Whether it is a command of git's that acts on a whole tree, and so says nothing of this file being there.
    pub fn is_about_tree(&self) -> bool {
        use Happening::*;
        matches!(
            self.what,
            Discarded {
                is_named: false,
                ..
            } | Cleaned
                | Stashed { .. }
                | Unstashed { .. }
                | StashDropped { .. }
        )
    }

    /// Whether it gives the file new contents.
    pub fn is_change(&self) -> bool {
        use Happening::*;
        match &self.what {
            Happening::Observed(seen) => !seen.is_removal,
            what => matches!(
                what,
                Written { .. } | Arrived { .. } | Edited { .. } | ChangedOutside
            ),
        }
    }

    /// Whether the file may be another afterwards, or gone.
    pub fn is_mutation(&self) -> bool {
        use Happening::*;
        self.is_change()
            || matches!(
                self.what,
                Removed { .. } | MovedTo(_) | Discarded { .. } | Cleaned | Happening::Observed(_)
            )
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

/// The same, with its line ends and blanks as they were.
pub fn is_true_copy(content: &Content<ContentRef>) -> bool {
    is_copy(content)
        && matches!(
            content,
            Content::Seen {
                fidelity: Fidelity::EXACT,
                ..
            }
        )
}

/// What a command may have done to a file, or to git's copies of it, without any bytes being known.
#[derive(Debug, Clone)]
pub struct Aside {
    pub at: Moment,
    pub kind: AsideKind,
    pub is_certain: bool,
    /// Such as `git pull`.
    pub program: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AsideKind {
    MayChange,
    /// Git put another commit's version in the place of tracked files.
    Switches,
    /// `HEAD` moved, and the files stayed.
    MovesHead,
    Stages,
    Unstages,
    /// A commit took what was staged.
    CommitsIndex,
    /// A commit took the file as it was on disk.
    CommitsFile,
    /// The session waited for the user long enough for an edit by hand.
    Pause,
    /// Not every session of the period was searched.
    Unsearched,
}
