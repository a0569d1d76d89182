//! A file at one moment, as far as air can tell, and why it cannot tell more.

use std::io;
use std::rc::Rc;

use crate::model::{CallId, Timestamp, TranscriptPath, vocabulary};
use crate::snapshot::{Held, Omission, SavedFile, Snapshot};

pub type Bytes = Rc<[u8]>;

vocabulary! {
    /// From the best to the worst.
    State, "state" {
        Exact = "exact",
        Replayed = "replayed",
        Stale = "stale",
        Partial = "partial",
        Unknown = "unknown",
    }
}

vocabulary! {
    Source, "source" { Transcript = "transcript", Backup = "backup", Snapshot = "snapshot", Git = "git" }
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    #[default]
    Plain,
    Executable,
    /// A regular file whose permission bits are known.
    WithMode(u32),
    /// A symbolic link, whose bytes are its target.
    Link,
}

impl Form {
    pub fn of_saved(file: &SavedFile) -> Self {
        match file.held {
            Held::Link { .. } => Self::Link,
            _ => file.mode.map_or(Self::Plain, Self::WithMode),
        }
    }
}

/// A snapshot's files may be large, so they are read only when they are needed.
#[derive(Debug, Clone)]
pub enum Body {
    Held(Bytes),
    /// With the file's index in the snapshot.
    Saved(Rc<Snapshot>, usize),
    /// Only the size, in a list of versions.
    Measured(u64),
}

impl Body {
    pub fn size(&self) -> u64 {
        match self {
            Self::Held(bytes) => bytes.len() as u64,
            Self::Measured(size) => *size,
            Self::Saved(snapshot, index) => snapshot.files[*index].size,
        }
    }

    /// None if it cannot be read, or is too large to hold for a comparison.
    pub fn small_bytes(&self) -> Option<Bytes> {
        const MAX_BYTES: u64 = 32 << 20;
        if self.size() <= MAX_BYTES {
            self.read().ok()
        } else {
            None
        }
    }

    /// A snapshot's file is never held whole. After an error, what was written must be thrown away.
    pub fn write_to(&self, out: &mut dyn io::Write) -> io::Result<()> {
        match self {
            Self::Saved(snapshot, index) => snapshot.write_to(&snapshot.files[*index], out),
            _ => out.write_all(&self.read()?),
        }
    }

    pub fn read(&self) -> io::Result<Bytes> {
        match self {
            Self::Held(bytes) => Ok(bytes.clone()),
            Self::Measured(_) => Err(io::Error::other("only its size was kept")),
            Self::Saved(snapshot, index) => Ok(snapshot.read(&snapshot.files[*index])?.into()),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Version {
    pub state: State,
    pub source: Option<Source>,
    pub as_of: Option<Timestamp>,
    pub body: Option<Body>,
    pub form: Form,
    pub remarks: Vec<Remark>,
}

impl Version {
    pub fn unknown(remarks: Vec<Remark>) -> Self {
        Self {
            state: State::Unknown,
            source: None,
            as_of: None,
            body: None,
            form: Form::Plain,
            remarks,
        }
    }

    pub fn whole_body(&self) -> Option<&Body> {
        if self.is_whole() {
            self.body.as_ref()
        } else {
            None
        }
    }

    pub fn is_whole(&self) -> bool {
        self.state <= State::Stale
    }

    pub(super) fn whole_bytes(&self) -> Option<Bytes> {
        self.whole_body()?.small_bytes()
    }

    pub(super) fn doubt(&mut self, remark: Remark) {
        self.state = self.state.max(State::Stale);
        self.remarks.insert(0, remark);
    }
}

/// One sentence of a version's `reason`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Remark {
    /// A command that could have changed the file, by the name of its program.
    MayHaveChanged(Option<CallId>, String),
    ChangedUnseen(Option<CallId>),
    ChangedOutside,
    Misfit(Option<CallId>),
    ToolsDiffer(Option<CallId>),
    Unconfirmed(Option<CallId>),
    OtherSession,
    Pause,
    ChangesByItself,
    Refused(Option<CallId>),
    Unexpanded(Option<CallId>),
    CommittedOtherwise,
    MayBeGone,
    /// A tool hid its line ends or outer blanks. `true` if there is reason to think them unusual.
    EndsHidden(bool),
    MixedLineEnds(Option<CallId>),
    UnknownStart,
    OnlyCommitted,
    ReplayedOnto(&'static str),
    /// How many lines are known, and of how many.
    SomeLines(usize, Option<u32>),
    NotKept,
    Unreadable(String),
    LeftOut(Omission),
    NeverShown,
    NoRepository,
    OtherVersions,
    MayHaveReplaced(Option<CallId>),
    MovedTo(TranscriptPath),
    NotDestroyed,
    WentBack,
    Emptied,
    SeenLater,
    /// With its hash.
    InDroppedCommit(String),
    EarlierLoss(CallId),
    RemovedAgain(Option<CallId>),
}

impl Remark {
    /// It shows that the copy is not the file, where the others only allow for that.
    pub(super) fn is_contradiction(&self) -> bool {
        matches!(self, Self::Misfit(_))
    }

    pub fn sentence(&self, id_of: impl Fn(CallId) -> String) -> String {
        let name = |call: &Option<CallId>| {
            call.map_or_else(
                || "a call".to_owned(),
                |call| format!("call {}", id_of(call)),
            )
        };
        match self {
            Self::MayHaveChanged(call, program) => format!("`{program}` in {} may have changed it after this copy.", name(call)),
            Self::ChangedUnseen(call) => format!("The transcript does not show how {} changed it.", name(call)),
            Self::ChangedOutside => "The agent noticed that something else had changed it.".into(),
            Self::Misfit(None) => "Lines that the agent saw later do not fit this copy.".into(),
            Self::Misfit(call) => format!("What {} saw of it does not fit this copy.", name(call)),
            Self::ToolsDiffer(call) => format!("Tools apply the patch of {} in different ways. This is how Codex does.", name(call)),
            Self::Unconfirmed(call) => format!("The transcript does not show that {} made its change.", name(call)),
            Self::OtherSession => "This copy is from an earlier session, and the file may have changed in between.".into(),
            Self::ChangesByItself => "It has lately changed with no call to explain it, and may have done so again.".into(),
Self::Pause => "The session then waited a while for the user, who may have changed it by hand.".into(),
            Self::Refused(call) => format!("The edit of {} failed though it fits this copy, so the file may have been another.", name(call)),
            Self::Unexpanded(call) => format!("This is the text of {}, before the shell filled in its variables.", name(call)),
            Self::CommittedOtherwise => "Git has another version of it, from after this copy.".into(),
            Self::MayBeGone => "It may already have been gone by then.".into(),
            Self::EndsHidden(false) => "The agent's tool hid its line ends, which are taken to be plain newlines.".into(),
            Self::EndsHidden(true) => "The agent's tool hid its line ends or the blanks around it, and this project has files with unusual ones.".into(),
            Self::MixedLineEnds(call) => format!("It had mixed line ends, which the edit of {} may have changed.", name(call)),
            Self::UnknownStart => "It may already have differed from git's copy before the recorded changes.".into(),
            Self::OnlyCommitted => "This is git's copy, without any changes that git was not given.".into(),
            Self::ReplayedOnto(base) => format!("The recorded changes were applied to {base}."),
            Self::SomeLines(known, Some(total)) if *known >= *total as usize => "The transcripts show about all of its lines, but some may be cut or outdated.".into(),
Self::SomeLines(known, Some(total)) => format!("The transcripts show {known} of about {total} lines, some perhaps cut or outdated."),
            Self::SomeLines(known, None) => format!("The transcripts show only {}.", crate::text::counted(*known, "line")),
            Self::NotKept => "Its contents were not kept: they were too large, `unstored` or forgotten.".into(),
            Self::Unreadable(cause) => format!("A copy cannot be read: {cause}."),
            Self::LeftOut(omission) => format!("It was not saved before the call, as {}.", omission.clause()),
            Self::NeverShown => "No transcript shows what it held then. Try your editor's local history or a backup; `air protect install` saves such files in future.".into(),
            Self::NoRepository => "No git repository was found at its place.".into(),
            Self::MayHaveReplaced(call) => format!("This is what {} wrote. If that replaced an earlier file, no transcript shows it.", name(call)),
            Self::OtherVersions => "`--versions` lists whole copies from other times.".into(),
            Self::RemovedAgain(call) => format!("Later, {} removed that path again, but nothing shows a file there.", name(call)),
            Self::MovedTo(path) => format!("It was moved to {path}."),
            Self::NotDestroyed => "No recorded call destroyed it, so this is the last that air knows.".into(),
            Self::WentBack => "Afterwards it went back to an earlier version, with no call to explain that.".into(),
            Self::Emptied => "When it was next seen, it was empty.".into(),
            Self::SeenLater => "This is the first copy from afterwards. Nothing on record changed the file in between.".into(),
            Self::InDroppedCommit(hash) => format!("This is from the commit {hash}, which no branch has any more."),
            Self::EarlierLoss(call) => format!("For what an earlier call took, add `--at {}`.", id_of(*call)),
        }
    }
}
