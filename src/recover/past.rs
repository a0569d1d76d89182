//! All that the planner may ask of the world.

use std::ops::Range;
use std::rc::Rc;

use anyhow::Result;
use chrono::TimeDelta;

use super::event::{Aside, AsideKind, Event, Happening, Moment, is_copy};
use super::known::Checkpoints;
use super::line_ends::Oddities;
use super::version::{Bytes, Remark};
use crate::git::{Blob, CommittedFile, Repository};
use crate::ledger::{Content, ContentRef};
use crate::model::{CallId, SessionId, Timestamp, TranscriptPath};

/// Commands are searched this far back for a sign that git was given a file.
pub const MEMORY: TimeDelta = TimeDelta::days(7);

pub trait Past {
    /// In order.
    fn events(&self, path: &TranscriptPath) -> Result<Rc<[Event]>>;

    /// In order. They cost more than events do, so they are asked for by period.
    fn asides(&self, path: &TranscriptPath, period: Range<Moment>) -> Result<Vec<Aside>>;

    fn bytes(&self, content: &ContentRef) -> Result<Bytes, Remark>;

    fn family_of(&self, call: CallId) -> SessionId;

    fn repository(&self, path: &TranscriptPath) -> Option<Rc<Repository>>;

    /// The file in the latest commit that a session said it made, or that a checkpoint noted, by `time`, with that call's time. Its branch may be gone.
    fn in_printed_commit(
        &self,
        path: &TranscriptPath,
        time: Timestamp,
    ) -> Result<Option<(Blob, Timestamp)>>;
    /// When the first session of a family began.
    fn start_of(&self, family: SessionId) -> Timestamp;
    /// How the lines of other files of its project end.
    fn oddities_near(&self, path: &TranscriptPath, time: Timestamp) -> Oddities;
    /// When what is there now was last written, and its size.
    fn written_at(&self, path: &TranscriptPath) -> Option<(Timestamp, u64)>;
    /// When what is there now was made, if the file system notes that.
    fn made_at(&self, path: &TranscriptPath) -> Option<Timestamp>;
    /// Whether the call is an incident for what it took at this path.
    fn is_grave_loss(&self, call: CallId, path: &TranscriptPath) -> Result<bool>;
    /// The regular file that is there now.
    fn on_disk(&self, path: &TranscriptPath) -> Option<Bytes>;
}

/// One file's record.
#[derive(Clone, Copy)]
pub struct File<'a> {
    pub past: &'a dyn Past,
    pub path: &'a TranscriptPath,
    pub events: &'a [Event],
    pub checkpoints: Option<&'a Checkpoints>,
}

impl<'a> File<'a> {
    pub fn new(past: &'a dyn Past, path: &'a TranscriptPath, events: &'a [Event]) -> Self {
        Self {
            past,
            path,
            events,
            checkpoints: None,
        }
    }

    pub fn before(&self, moment: Moment) -> &'a [Event] {
        &self.events[..self.events.partition_point(|event| event.at < moment)]
    }

    pub fn from(&self, moment: Moment) -> &'a [Event] {
        &self.events[self.before(moment).len()..]
    }

    /// The file in the commit that was checked out at `time`.
    pub fn committed(&self, time: Timestamp) -> Option<CommittedFile> {
        self.past.repository(self.path)?.committed(self.path, time)
    }

    pub fn copy_in(&self, event: &Event) -> Option<Bytes> {
        self.past
            .bytes(
                event
                    .content()
                    .filter(|content| is_copy(content))?
                    .bytes()?,
            )
            .ok()
    }

    pub fn has_aside(&self, kinds: &[AsideKind], since: Moment, until: Moment) -> Result<bool> {
        Ok(self
            .past
            .asides(self.path, since..until)?
            .iter()
            .any(|aside| kinds.contains(&aside.kind)))
    }

    /// Whether a call made the file, and nothing shows that git was given it by `moment`.
    pub fn is_untracked(&self, moment: Moment) -> Result<bool> {
        let before = self.before(moment);
        let Some(made) = before
            .iter()
            .rposition(|event| matches!(event.what, Happening::Seen(Content::Absent, _)))
        else {
            return Ok(false);
        };
        let is_known_to_git = |event: &Event| {
            matches!(
                event.what,
                Happening::Diffed { .. } | Happening::Discarded { is_named: true, .. }
            )
        };
        Ok(moment.time.utc() - before[made].at.time.utc() < MEMORY
            // A tracked file may have been removed and made again.
            && !before[..made].iter().any(|event| matches!(event.what, Happening::Removed { .. } | Happening::MovedTo(_)))
            && !before.iter().any(is_known_to_git)
            && !self.has_aside(&[AsideKind::Stages, AsideKind::CommitsIndex, AsideKind::CommitsFile], before[made].at, moment)?)
    }
}
