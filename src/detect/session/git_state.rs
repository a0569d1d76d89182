//! What git's commands do to the session's knowledge of its files.

use super::files::Files;
use super::known::{KnownFile, Tick};
use crate::effects::{Commits, GitChange, HeadMove, Selector, Source};
use crate::model::TranscriptPath;

const MAX_WORK_TREES: usize = 64;
const MAX_LISTED: usize = 500;

/// Whether a discard or a clean takes the file's uncommitted changes.
pub(super) fn is_taken_by(change: &GitChange, file: &KnownFile) -> bool {
    match change {
        GitChange::Discard {
            source: Source::Index,
            ..
        } => !file.is_untracked() && !file.git.is_staged,
        GitChange::Discard { .. } => !file.is_untracked(),
        GitChange::Clean { .. } => file.is_untracked(),
        _ => false,
    }
}

fn is_changed(file: &KnownFile) -> bool {
    file.uncommitted.is_some() || file.git.is_in_status || file.git.was_found_unsaved
}

/// Git has put its own version back.
fn restore(file: &mut KnownFile) {
    file.uncommitted = None;
    file.git.is_in_status = false;
    file.git.was_found_unsaved = false;
    file.forget_text();
}

impl Files {
    pub fn follow_git(&mut self, on: &Selector, change: &GitChange) {
        match change {
            GitChange::Stage { untracked } => {
                self.has_staged = true;
                self.update(
                    on,
                    |file| is_changed(file) && (*untracked || !file.is_untracked()),
                    |file| {
                        file.git.is_added = true;
                        file.git.is_staged = true;
                    },
                );
            }
            GitChange::Unstage => self.update(
                on,
                |file| file.git.is_added,
                |file| {
                    file.git.is_added = false;
                    file.git.is_staged = false;
                },
            ),
            GitChange::Commit(commits) => self.commit(on, commits),
            GitChange::Stash { only, untracked } => self.stash(on, only, *untracked),
            GitChange::Unstash {
                position, drops, ..
            } => self.unstash(on, *position, *drops),
            GitChange::DropStash { position, .. } => drop(self.stashes.take(*position)),
            GitChange::Discard { source, head } => {
                self.update(
                    on,
                    |file| is_changed(file) && is_taken_by(change, file),
                    restore,
                );
                // A file that seemed unchanged may not have been.
                if *source != Source::Index || *head != HeadMove::Stays || on.scope.is_path() {
                    self.doubt(on);
                }
            }
            GitChange::Clean { .. } => drop(self.take(on, KnownFile::is_untracked)),
            GitChange::Switch => self.doubt(on),
            GitChange::MoveHead => {}
            GitChange::Create => {
                if self.work_trees.len() < MAX_WORK_TREES && on.scope.is_path() {
                    self.work_trees.push(on.root.clone());
                }
            }
        }
    }

    fn commit(&mut self, repository: &Selector, commits: &Commits) {
        // If the session staged nothing itself, someone else has, and what they chose is not known.
        let takes_all = !std::mem::take(&mut self.has_staged);
        let is_committed = |file: &KnownFile| match commits {
            Commits::Staged => takes_all || file.git.is_staged,
            Commits::Tracked => !file.is_untracked(),
            Commits::Only(_) => true,
        };
        let places = match commits {
            Commits::Only(paths) => paths.as_slice(),
            Commits::Staged | Commits::Tracked => std::slice::from_ref(repository),
        };
        for on in places {
            self.update(
                on,
                |file| is_changed(file) && is_committed(file),
                |file| {
                    file.uncommitted = None;
                    file.git.is_committed = true;
                    file.git.is_staged = false;
                    file.git.is_in_status = false;
                    file.git.was_found_unsaved = false;
                },
            );
        }
    }

    fn stash(&mut self, repository: &Selector, only: &[Selector], takes_untracked: bool) {
        let places = if only.is_empty() {
            std::slice::from_ref(repository)
        } else {
            only
        };
        let mut stashed = Vec::new();
        for on in places {
            let is_stashed =
                |file: &KnownFile| is_changed(file) && (takes_untracked || !file.is_untracked());
            for file in self.covered(on, is_stashed) {
                stashed.push(KnownFile {
                    is_in_doubt: self.is_in_doubt(file),
                    seen_at: u64::MAX,
                    ..file.clone()
                });
            }
            self.update(on, is_stashed, restore);
        }
        self.stashes.push(stashed);
    }

    fn unstash(&mut self, repository: &Selector, position: usize, drops: bool) {
        let Some(stashed) = self.stashes.get(position).cloned() else {
            return self.doubt(repository);
        };
        for file in stashed {
            let path = file.path.clone();
            self.put(file);
            let known = self.entry(&path);
            known.seen_at = known.used_at;
            self.clean_at = None;
        }
        if drops {
            self.stashes.take(Some(position));
        } else if let Some(applied) = self.stashes.iter_mut().rev().nth(position) {
            // Its changes are in the files again, so dropping it loses nothing.
            applied.clear();
        }
    }

    /// Takes in the files that git listed as changed. `are_foreign` if the session has not made those changes.
    pub fn note_status(
        &mut self,
        repository: &Selector,
        unsaved: &[TranscriptPath],
        are_foreign: bool,
    ) {
        self.update(
            repository,
            |file| file.git.is_in_status,
            |file| file.git.is_in_status = false,
        );
        for path in unsaved.iter().take(MAX_LISTED) {
            let known = self.entry(path);
            known.git.is_in_status = true;
            known.git.was_found_unsaved |= are_foreign && known.uncommitted.is_none();
        }
    }

    /// Whether `git status` found nothing to commit within the last `ticks` messages.
    pub fn was_clean_within(&self, ticks: Tick, now: Tick) -> bool {
        self.clean_at.is_some_and(|seen| now - seen <= ticks)
    }
}
