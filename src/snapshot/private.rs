//! Files that only their owner can read, and that appear whole or not at all.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

/// The start of the name of a file that is still being written.
pub(super) const DRAFT: &str = ".draft-";

pub(super) fn create_folder(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// Opens the file for writing, and creates it and its folder if need be.
pub(super) fn open(file: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    create_folder(file.parent().unwrap_or(file))?;
    options.write(true).create(true).truncate(false).open(file)
}

pub(super) fn draft_in(folder: &Path) -> io::Result<NamedTempFile> {
    let create = || tempfile::Builder::new().prefix(DRAFT).tempfile_in(folder);
    create().or_else(|_| create_folder(folder).and_then(|()| create()))
}

pub fn replace_file(file: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut draft = draft_in(file.parent().unwrap_or(file))?;
    draft.write_all(bytes)?;
    draft.persist(file)?;
    Ok(())
}

pub(super) fn remove(place: &Path) -> io::Result<()> {
    let removed = if place.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        fs::remove_dir_all(place)
    } else {
        fs::remove_file(place)
    };
    match removed {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

pub(super) fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// Takes a lock with `attempt`. The lock lasts until the file is closed. None if another process still holds it at the deadline.
pub fn lock_until(
    place: &Path,
    attempt: fn(&File) -> Result<(), TryLockError>,
    deadline: Instant,
) -> io::Result<Option<File>> {
    let file = open(place)?;
    // Where the file system has no locks, going on without one keeps more than giving up does.
    while let Err(TryLockError::WouldBlock) = attempt(&file) {
        if Instant::now() >= deadline {
            return Ok(None);
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(Some(file))
}
