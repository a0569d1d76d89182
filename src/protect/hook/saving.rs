//! Copies files within a call's limits. Another thread can finish the snapshot at any moment, with what it has so far.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::survey::Candidate;
use crate::snapshot::{Draft, Folder, LeftOut, Omission, SavedFile, Snapshot};

const MAX_COPIES: usize = 10_000;
const MAX_BYTES: u64 = 256 << 20;

pub struct Saving {
    folder: Folder,
    draft: OnceLock<Draft>,
    /// None before the call is known to matter, and once it is finished.
    progress: Mutex<Option<Progress>>,
}

struct Progress {
    snapshot: Snapshot,
    /// The paths that have not had their turn.
    waiting: VecDeque<String>,
    copies: usize,
}

impl Saving {
    pub fn new(folder: Folder) -> Self {
        Self {
            folder,
            draft: OnceLock::new(),
            progress: Mutex::new(None),
        }
    }

    /// `places` are what the call names, in case there is no time to look at them.
    pub fn begin(&self, snapshot: Snapshot, places: VecDeque<String>) {
        *self.progress() = Some(Progress {
            snapshot,
            waiting: places,
            copies: 0,
        });
    }

    /// In the order given.
    pub fn copy(
        &self,
        candidates: Vec<Candidate>,
        left_out: Vec<LeftOut>,
        found_clean_tree: bool,
    ) -> io::Result<()> {
        if let Some(progress) = self.progress().as_mut() {
            progress.waiting = candidates.iter().map(|file| file.path.clone()).collect();
            progress.snapshot.left_out = left_out;
            progress.snapshot.found_clean_tree = found_clean_tree;
        }
        let mut copies = 0;
        let mut room = MAX_BYTES;
        let mut is_disk_full = false;
        for file in candidates {
            let saved = match file.held {
                Some(held) => Ok((held, file.size)),
                None if is_disk_full => Err(Omission::DiskFull),
                None if copies >= MAX_COPIES => Err(Omission::TooMany),
                None if file.size > room => Err(Omission::TooLarge),
                None => self
                    .draft()?
                    .copy(&file.source, file.size, room, copies)
                    .map_err(omission)
                    .inspect(|(_, size)| {
                        copies += 1;
                        room -= size;
                    }),
            };
            let mut guard = self.progress();
            let Some(progress) = guard.as_mut() else {
                break;
            };
            progress.waiting.pop_front();
            progress.copies = copies;
            match saved {
                Ok((held, size)) => progress.snapshot.files.push(SavedFile {
                    path: file.path,
                    size,
                    mode: file.mode,
                    held,
                }),
                Err(reason) => {
                    is_disk_full |= reason == Omission::DiskFull;
                    progress.snapshot.left_out.push(LeftOut {
                        path: file.path,
                        reason,
                    });
                }
            }
        }
        Ok(())
    }

    /// Says whether there was anything worth a snapshot.
    pub fn finish(&self) -> io::Result<bool> {
        let Some(Progress {
            mut snapshot,
            waiting,
            copies,
        }) = self.progress().take()
        else {
            return Ok(false);
        };
        snapshot
            .left_out
            .extend(waiting.into_iter().map(|path| LeftOut {
                path,
                reason: Omission::OutOfTime,
            }));
        let is_missing_something = snapshot
            .left_out
            .iter()
            .any(|left| left.reason != Omission::Regenerable);
        if snapshot.files.is_empty() && !is_missing_something && !snapshot.found_clean_tree {
            return Ok(false);
        }
        let draft = self.draft()?;
        draft.abandon(copies);
        draft.finish(snapshot).map(|()| true)
    }

    fn draft(&self) -> io::Result<&Draft> {
        match self.draft.get() {
            Some(draft) => Ok(draft),
            None => Draft::new(&self.folder).map(|draft| self.draft.get_or_init(|| draft)),
        }
    }

    fn progress(&self) -> MutexGuard<'_, Option<Progress>> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn omission(error: io::Error) -> Omission {
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Omission::DiskFull,
        ErrorKind::FileTooLarge => Omission::TooLarge,
        _ => Omission::Unreadable,
    }
}
