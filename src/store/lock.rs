//! The lock that keeps writers apart. The system releases it, however its process ends.
//!
//! Its file has two lines: when an ingest last found nothing new, and what the holder is doing.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use super::file::{OpenError, check_header, create_private, sibling};
use crate::model::Timestamp;

pub struct Lock {
    file: File,
    is_held: bool,
}

impl Lock {
    /// Takes the lock if it is free. Else the caller may `wait` for it.
    pub fn try_take(database: &Path) -> Result<Self, OpenError> {
        check_header(database)?;
        let failed = |cause| OpenError::Io {
            path: database.to_owned(),
            cause,
        };
        let file = create_private(&sibling(database, ".lock")).map_err(failed)?;
        let is_held = match file.try_lock() {
            Ok(()) => true,
            // Only a query's glance holds it shared, and that is over at once.
            Err(TryLockError::WouldBlock) if file.try_lock_shared().is_ok() => {
                file.unlock().and_then(|()| file.lock()).map_err(failed)?;
                true
            }
            Err(TryLockError::WouldBlock) => false,
            Err(TryLockError::Error(cause)) => return Err(failed(cause)),
        };
        Ok(Self { file, is_held })
    }

    pub fn is_held(&self) -> bool {
        self.is_held
    }

    /// What the process that holds the lock says it is doing.
    pub fn holders_work(&self) -> String {
        read_notes(&self.file).1
    }

    pub(super) fn wait(&mut self, work: &str) -> io::Result<()> {
        if !self.is_held {
            self.file.lock()?;
            self.is_held = true;
        }
        self.write_notes(read_notes(&self.file).0, work);
        Ok(())
    }

    /// On a full disk the notes are lost, and others merely wait instead of leaving.
    pub(super) fn write_notes(&self, idle_ingest: Option<Timestamp>, work: &str) {
        let mut file = &self.file;
        let notes = format!(
            "{}\n{work}",
            idle_ingest.map(String::from).unwrap_or_default()
        );
        let _ = file
            .rewind()
            .and_then(|()| file.write_all(notes.as_bytes()))
            .and_then(|()| file.set_len(notes.len() as u64));
    }
}

/// Windows does not let a locked file be read, and then nothing is known.
fn read_notes(mut file: &File) -> (Option<Timestamp>, String) {
    let mut notes = String::new();
    let _ = file.rewind().and_then(|()| file.read_to_string(&mut notes));
    let (time, work) = notes.split_once('\n').unwrap_or_default();
    (Timestamp::parse(time), work.to_owned())
}

pub(super) fn last_idle_ingest(database: &Path) -> Option<Timestamp> {
    read_notes(&File::open(sibling(database, ".lock")).ok()?).0
}

/// Whether a writer is at work.
pub fn is_locked(database: &Path) -> bool {
    File::open(sibling(database, ".lock"))
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
