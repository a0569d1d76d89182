//! What one snapshot says.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Stamp;
use crate::model::{Agent, Key, Timestamp, vocabulary};

/// Raised only by a change that an older air would misread. A new key or omission is not one.
pub(super) const VERSION: u32 = 2;

/// Files as they were at one moment. It does not prove that the call which followed ran.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Snapshot {
    /// The folder of all snapshots, and this one's own place in it.
    #[serde(skip)]
    pub(super) home: PathBuf,
    #[serde(skip)]
    pub(super) place: PathBuf,
    pub(super) version: u32,
    pub time: Timestamp,
    pub call: Occasion,
    #[serde(default)]
    pub kind: Kind,
    /// The call only discards uncommitted work, and there was none.
    pub found_clean_tree: bool,
    pub files: Vec<SavedFile>,
    pub left_out: Vec<LeftOut>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// The files that a call was about to take, and that no checkpoint held.
    #[default]
    Targets,
    /// The files of a tree that git lacked at its latest checkpoint. The next checkpoint replaces it.
    Latest(Latest),
    /// The files that differed between two checkpoints of a tree, as they were at each.
    Difference(Difference),
    /// The files that `air undo` or `air redo` replaced, with what it put in their place.
    Undo(Undo),
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Undo {
    pub root: String,
    /// The ids of the turns, and of those of their calls that it takes back whole.
    pub turns: Vec<String>,
    pub calls: Vec<String>,
    /// Of a redo, the names of the undos that it takes back.
    pub redoes: Vec<String>,
    pub changes: Vec<FileChange>,
    /// If not, it was cut short, and each file may be in either state.
    pub is_done: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Latest {
    pub root: String,
    /// Every file was listed, so one that is not known did not exist.
    pub is_complete: bool,
    /// How long it took to list the files.
    pub scan_millis: u64,
    /// The commit of `HEAD` and of each branch.
    pub refs: BTreeMap<String, String>,
    /// For the latest sessions that worked in the tree, by their ids, when the hook first saw each.
    #[serde(default)]
    pub sessions: BTreeMap<String, Timestamp>,
}

impl Latest {
    /// Whether the hook already ran for the session when it made a call at `time`.
    pub fn watches(&self, session_id: &str, time: Timestamp) -> bool {
        // A transcript has the call before the hook is told of it, and the user may be asked in between.
        self.sessions
            .get(session_id)
            .is_some_and(|first| first.utc() - time.utc() < chrono::TimeDelta::minutes(1))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Difference {
    pub root: String,
    /// The time and the occasion of the earlier checkpoint.
    pub since: Timestamp,
    pub since_call: Occasion,
    pub changes: Vec<FileChange>,
    pub moved_refs: Vec<MovedRef>,
}

/// One file's change. Its versions are indexes into the snapshot's `files`, and none if there was no file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FileChange {
    pub before: Option<usize>,
    pub after: Option<usize>,
    /// What `HEAD` had at the earlier checkpoint, if the file differed from that.
    pub committed: Option<usize>,
    /// By the file system's clock. For a removal, it is the latest time at which that can have happened.
    pub time: Timestamp,
    /// The earlier bytes are now in another file, a commit or a stash.
    pub is_kept_elsewhere: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MovedRef {
    pub name: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// Why a snapshot was made.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Occasion {
    #[serde(default)]
    pub trigger: Trigger,
    pub agent: Agent,
    pub session_id: Option<String>,
    /// Set only if the transcript will give the same id.
    pub call_id: Option<String>,
    pub cwd: String,
    /// Of the whole command, or of the first path that a file tool changes.
    pub input: Key,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    /// The agent announced a call.
    #[default]
    Call,
    TurnEnd,
    /// An ingest found that a call had ended, and that no checkpoint had followed it.
    Ingest,
    /// `air undo` or `air redo` was run.
    Undo,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SavedFile {
    /// Absolute, with forward slashes.
    pub path: String,
    pub size: u64,
    /// The permission bits. A link has none, nor has a file on Windows.
    pub mode: Option<u32>,
    pub held: Held,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stamp: Option<Stamp>,
    /// Git ignores it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_ignored: bool,
}

/// Where a file's bytes are. Every `hash` is blake3, in hex.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Held {
    Object {
        hash: String,
    },
    /// In a numbered file beside the manifest, as format 1 kept them.
    Copy {
        number: usize,
        hash: String,
    },
    /// Under a second name for the file itself, which is good while its size and its time of modification, in milliseconds, stay the same.
    HardLink {
        name: String,
        modified: i64,
    },
    /// It was a symbolic link.
    Link {
        target: String,
    },
    /// Git had committed the very same bytes, so they were not copied.
    Git {
        objects: String,
        blob: String,
    },
    /// A checkpoint saw the file, and did not keep it.
    Omitted {
        #[serde(deserialize_with = "any_omission")]
        reason: Omission,
    },
}

/// A file, a folder or a pattern that was not saved.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LeftOut {
    pub path: String,
    #[serde(deserialize_with = "any_omission")]
    pub reason: Omission,
}

fn any_omission<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Omission, D::Error> {
    Ok(String::deserialize(from)?
        .parse()
        .unwrap_or(Omission::Other))
}

vocabulary! {
    Omission, "omission" {
        TooLarge = "too_large",
        TooMany = "too_many",
        OutOfTime = "out_of_time",
        DiskFull = "disk_full",
        Unreadable = "unreadable",
        InUse = "in_use",
        Unresolved = "unresolved",
        Special = "special",
        Unstored = "unstored",
        Regenerable = "regenerable",
        /// One that only a newer air knows.
        Other = "other",
    }
}

impl Omission {
    /// Follows "was not saved, as".
    pub fn clause(self) -> &'static str {
        match self {
            Self::TooLarge => "it did not fit in the space that one call gets",
            Self::TooMany => "there were too many files",
            Self::OutOfTime => "the hook ran out of time",
            Self::DiskFull => "the disk was nearly full",
            Self::Unreadable => "it could not be read",
            Self::InUse => "another program was writing to it",
            Self::Unresolved => "only running the command would tell what it names",
            Self::Special => "it is a pipe, a socket or a device",
            Self::Unstored => "`unstored` keeps its contents out",
            Self::Regenerable => "it is regenerable",
            Self::Other => "a newer air left it out",
        }
    }
}

impl Held {
    /// Whether air has bytes of its own for it, which git lacked.
    pub fn is_copy(&self) -> bool {
        matches!(
            self,
            Self::Object { .. } | Self::Copy { .. } | Self::HardLink { .. }
        )
    }

    pub fn omission(&self) -> Option<Omission> {
        match self {
            Self::Omitted { reason } => Some(*reason),
            _ => None,
        }
    }
}

impl Snapshot {
    pub fn new(time: Timestamp, call: Occasion, kind: Kind) -> Self {
        Self {
            home: PathBuf::new(),
            place: PathBuf::new(),
            version: VERSION,
            time,
            call,
            kind,
            found_clean_tree: false,
            files: Vec::new(),
            left_out: Vec::new(),
        }
    }

    pub fn latest(&self) -> Option<&Latest> {
        match &self.kind {
            Kind::Latest(latest) => Some(latest),
            _ => None,
        }
    }

    pub fn difference(&self) -> Option<&Difference> {
        match &self.kind {
            Kind::Difference(difference) => Some(difference),
            _ => None,
        }
    }

    pub fn undo(&self) -> Option<&Undo> {
        match &self.kind {
            Kind::Undo(undo) => Some(undo),
            _ => None,
        }
    }

    pub fn changes(&self) -> &[FileChange] {
        match &self.kind {
            Kind::Difference(difference) => &difference.changes,
            Kind::Undo(undo) => &undo.changes,
            Kind::Targets | Kind::Latest(_) => &[],
        }
    }

    pub fn is_of_targets(&self) -> bool {
        matches!(self.kind, Kind::Targets)
    }

    /// The top of the tree, if it is a checkpoint's.
    pub fn root(&self) -> Option<&str> {
        self.latest()
            .map(|latest| latest.root.as_str())
            .or(self.difference().map(|difference| difference.root.as_str()))
    }

    /// The file that one of its changes is about, as it was before, or else after.
    pub fn file_of(&self, change: &FileChange) -> Option<&SavedFile> {
        self.files.get(change.before.or(change.after)?)
    }

    /// False if a change names a file that the manifest lacks, which only damage can cause.
    pub(super) fn is_sound(&self) -> bool {
        self.changes()
            .iter()
            .flat_map(|change| [change.before, change.after, change.committed])
            .flatten()
            .all(|index| index < self.files.len())
    }
}
