//! What git's commands on a whole tree do to what is known of one file in it.

use anyhow::Result;

use crate::model::Timestamp;

use super::Replay;
use crate::recover::bases::form_of;
use crate::recover::event::{Event, Happening};
use crate::recover::known::{Presence, Stashed};
use crate::recover::version::{Body, Remark, Source};

impl Replay<'_> {
    pub(super) fn play_on_tree(&mut self, event: &Event) -> Result<()> {
        let by_git = |program: &str| Remark::MayHaveChanged(event.at.call, program.to_owned());
        match &event.what {
            Happening::Discarded { .. }
                if self.has_claims() && !self.file.is_untracked(event.at)? =>
            {
                self.restore_from_git(by_git("git"), event);
            }
            Happening::Cleaned
                if self.known.copy.is_some() && self.file.committed(event.at.time).is_none() =>
            {
                self.known.may_be_gone = true
            }
            Happening::Stashed {
                reaches,
                takes_untracked,
            } => {
                if !reaches || (!takes_untracked && self.file.is_untracked(event.at)?) {
                    self.known.stashes.push(None);
                    return Ok(());
                }
                let mut stashed = Stashed {
                    copy: self.known.copy.clone(),
                    presence: self.known.presence,
                };
                if let Some(copy) = &mut stashed.copy
                    && (!event.is_certain || self.known.may_be_gone)
                {
                    copy.doubts.push(Remark::Unconfirmed(event.at.call));
                }
                self.restore_from_git(by_git("git stash"), event);
                self.known.stashes.push(Some(stashed));
            }
            Happening::Unstashed {
                position,
                drops,
                commit,
            } => {
                match self.known.stashes.get(*position).cloned() {
                    Some(None) if event.is_certain => {}
                    Some(Some(stashed))
                        if event.is_certain
                            && stashed
                                .copy
                                .as_ref()
                                .is_some_and(|copy| copy.doubts.is_empty()) =>
                    {
                        self.doubt_stashes(&by_git("git stash"));
                        self.forget(stashed.presence);
                        self.known.copy = stashed.copy;
                    }
                    _ => self.unstash_unknown(commit.as_ref(), event),
                }
                if *drops {
                    self.drop_stash(Some(*position), event.is_certain);
                }
            }
            Happening::StashDropped { position, .. } => {
                self.drop_stash(*position, event.is_certain)
            }
            _ => {}
        }
        Ok(())
    }

    /// Git may have put its own version in the file's place, also where the file had been removed.
    fn restore_from_git(&mut self, remark: Remark, event: &Event) {
        self.may_have_changed(remark);
        if self.known.presence == Presence::Absent && self.file.committed(event.at.time).is_some() {
            self.forget(Presence::Unknown);
        }
    }

    /// If it is not certain which stashes are left, none of them is known any more.
    fn drop_stash(&mut self, position: Option<usize>, is_certain: bool) {
        self.known
            .stashes
            .take(if is_certain { position } else { None });
    }

    /// Applies a stash whose copy of the file the replay does not have. If git printed its hash, git may still have it.
    fn unstash_unknown(&mut self, commit: Option<&String>, event: &Event) {
        let remark = Remark::MayHaveChanged(event.at.call, "git stash".to_owned());
        let repository = self.file.past.repository(self.file.path);
        let found = repository
            .as_ref()
            .zip(commit)
            .and_then(|(repository, commit)| {
                let stash = repository
                    .dropped_stashes(std::slice::from_ref(commit), event.at.time)
                    .pop()?;
                Some((repository, stash))
            });
        let Some((repository, stash)) = found else {
            return self.may_have_changed(remark);
        };
        let Some(blob) = repository.in_stash(&stash, self.file.path) else {
            // Git follows a rename, and so may merge the changes of another path into this one.
            if self.has_changed_since(stash.time, event) {
                self.may_have_changed(remark);
            }
            // The stash may have removed the file.
            self.known.may_be_gone |= repository.stash_removes(&stash, self.file.path);
            return;
        };
        self.doubt_stashes(&remark);
        self.take(Body::Held(blob.bytes.into()), Source::Git, event.at.time);
        self.known.form = form_of(blob.mode);
        // Onto another version of the file, git merges the stash's changes.
        let checked_out = self
            .file
            .committed(event.at.time)
            .map(|committed| committed.blob.bytes);
        let has_changed = self.has_changed_since(stash.time, event);
        if !event.is_certain
            || has_changed
            || repository
                .under_stash(&stash, self.file.path)
                .map(|blob| blob.bytes)
                != checked_out
        {
            self.doubt(remark);
        }
    }

    fn has_changed_since(&self, time: Timestamp, until: &Event) -> bool {
        let mut later = self
            .file
            .before(until.at)
            .iter()
            .rev()
            .take_while(|earlier| earlier.at.time >= time);
        later.any(|event| {
            event.is_mutation()
                && !event.is_about_tree()
                && !matches!(event.what, Happening::ChangedOutside)
        })
    }

    /// A stash that is applied after the file has changed is merged into it, and does not bring back the same bytes.
    pub(super) fn doubt_stashes(&mut self, remark: &Remark) {
        for copy in self
            .known
            .stashes
            .iter_mut()
            .flatten()
            .filter_map(|stashed| stashed.copy.as_mut())
        {
            if copy.doubts.is_empty() {
                copy.doubts.push(remark.clone());
            }
        }
    }
}
