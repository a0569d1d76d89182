//! The lock that keeps writers apart. The system releases it, however its process ends.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::path::Path;

use super::open::{OpenError, check_header, create_private, sibling};

pub struct Lock {
    file: File,
    is_held: bool,
}

impl Lock {
    /// Takes the lock if it is free. Else the caller may `wait` for it.
    pub fn try_take(database: &Path) -> Result<Self, OpenError> {
        check_header(database)?;
        let failed = |cause| OpenError::Io { path: database.to_owned(), cause };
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
    pub fn holders_work(&mut self) -> String {
        let mut work = String::new();
        // Windows does not let a locked file be read, and then nothing is known.
        let _ = self.file.read_to_string(&mut work);
        work
    }

    pub(super) fn wait(&mut self, work: &str) -> io::Result<()> {
        if !self.is_held {
            self.file.lock()?;
            self.is_held = true;
        }
        // On a full disk the note is lost, and others merely wait instead of leaving.
        let _ = self.file.set_len(0).and_then(|()| io::Seek::rewind(&mut self.file));
        let _ = self.file.write_all(work.as_bytes());
        Ok(())
    }
}

/// Whether a writer is at work.
pub fn is_locked(database: &Path) -> bool {
    File::open(sibling(database, ".lock"))
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
