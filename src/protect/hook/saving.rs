//! Copies a call's targets. Another thread can finish the snapshot at any moment, with what it has so far.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::survey::{Candidate, Findings};
use crate::checkpoint::Checkpoint;
use crate::snapshot::{Folder, Held, Keeper, LeftOut, Omission, SavedFile, Snapshot};

/// A copy of a larger file might not be done in time, so a hard link is made first.
const QUICK_BYTES: u64 = 32 << 20;
/// Of the files that were not saved, so many are named.
const MAX_LEFT_OUT: usize = 2000;

pub struct Saving {
    folder: Folder,
    /// None before the call is known to matter, and once it is finished.
    progress: Mutex<Option<Progress>>,
}

struct Progress {
    snapshot: Snapshot,
    /// What the call names, until there has been time to look at it.
    unexamined: Vec<String>,
    /// The files that have not had their turn, each with its hard link if it has one.
    waiting: VecDeque<(Candidate, Option<Held>)>,
    _lock: Option<File>,
}

impl Progress {
    fn note(&mut self, file: Candidate, saved: Result<(Held, u64), Omission>) {
        match saved {
            Ok((held, size)) => {
                let saved = SavedFile {
                    path: file.path,
                    size,
                    mode: file.stat.mode,
                    held,
                    stamp: None,
                    is_ignored: false,
                };
                self.snapshot.files.push(saved);
            }
            Err(reason) => self.snapshot.left_out.push(LeftOut {
                path: file.path,
                reason,
            }),
        }
    }
}

impl Saving {
    pub fn new(folder: Folder) -> Self {
        Self {
            folder,
            progress: Mutex::new(None),
        }
    }

    /// The `lock` is held until the manifest is written.
    pub fn begin(&self, snapshot: Snapshot, named: Vec<String>, lock: Option<File>) {
        *self.progress() = Some(Progress {
            snapshot,
            unexamined: named,
            waiting: VecDeque::new(),
            _lock: lock,
        });
    }

    /// The candidates will be copied in the order given.
    pub fn add(&self, findings: Findings, keeper: &Keeper) {
        let mut bytes = 0;
        let mut waiting = Vec::new();
        for file in findings.candidates {
            bytes += if file.held.is_none() {
                file.stat.size
            } else {
                0
            };
            let is_at_risk =
                file.stat.size > QUICK_BYTES || (bytes > keeper.room() && file.stat.size > 0);
            let link = if is_at_risk {
                link_to(&file, keeper)
            } else {
                None
            };
            waiting.push((file, link));
        }
        if let Some(progress) = self.progress().as_mut() {
            progress.unexamined.clear();
            progress.waiting.extend(waiting);
            progress.snapshot.left_out.extend(findings.left_out);
        }
    }

    pub fn copy_until(&self, deadline: Instant, keeper: &mut Keeper) {
        while Instant::now() < deadline {
            let Some((file, link)) = self
                .progress()
                .as_ref()
                .and_then(|progress| progress.waiting.front().cloned())
            else {
                return;
            };
            let size = file.stat.size;
            let saved = match file.held.clone() {
                Some(held) => Ok((held, size)),
                None if link.is_some() && size > keeper.room() => Err(Omission::TooLarge),
                None => keeper.keep(&file.source, &file.stat),
            };
            let saved = saved.or_else(|reason| link.map(|link| (link, size)).ok_or(reason));
            if let Some(progress) = self.progress().as_mut() {
                progress.waiting.pop_front();
                progress.note(file, saved);
            }
        }
    }

    /// Takes out of the snapshot what the checkpoints have copied.
    pub fn leave_to(&self, checkpoints: &[Checkpoint], found_clean_tree: bool) {
        let is_held = |file: &str| {
            checkpoints
                .iter()
                .any(|checkpoint| checkpoint.has_copy_of(file))
        };
        let is_watched = |place: &str| {
            checkpoints
                .iter()
                .any(|checkpoint| checkpoint.watches(place))
        };
        if let Some(progress) = self.progress().as_mut() {
            progress.waiting.retain(|(file, _)| !is_held(&file.path));
            let snapshot = &mut progress.snapshot;
            snapshot.files.retain(|file| !is_held(&file.path));
            snapshot.left_out.retain(|left| {
                !is_held(&left.path)
                    && (left.reason != Omission::Regenerable || !is_watched(&left.path))
            });
            snapshot.found_clean_tree = found_clean_tree;
        }
    }

    /// Writes the snapshot, if there is anything worth one. Says whether the call mattered.
    pub fn finish(&self) -> io::Result<bool> {
        let Some(mut progress) = self.progress().take() else {
            return Ok(false);
        };
        for (file, link) in std::mem::take(&mut progress.waiting) {
            let held = file
                .held
                .clone()
                .or(link)
                .map(|held| (held, file.stat.size));
            progress.note(file, held.ok_or(Omission::OutOfTime));
        }
        let snapshot = &mut progress.snapshot;
        snapshot.left_out.truncate(MAX_LEFT_OUT);
        snapshot
            .left_out
            .extend(progress.unexamined.drain(..).map(|path| LeftOut {
                path,
                reason: Omission::OutOfTime,
            }));
        let is_missing_something = snapshot
            .left_out
            .iter()
            .any(|left| left.reason != Omission::Regenerable);
        if !snapshot.files.is_empty() || is_missing_something || snapshot.found_clean_tree {
            self.folder.add(snapshot)?;
        }
        Ok(true)
    }

    fn progress(&self) -> MutexGuard<'_, Option<Progress>> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A write in place would change the link's bytes too.
fn link_to(file: &Candidate, keeper: &Keeper) -> Option<Held> {
    if file.is_only_unlinked && file.held.is_none() {
        keeper.link(&file.source, &file.stat)
    } else {
        None
    }
}
