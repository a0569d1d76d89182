//! The database as a file: whose it is, who may read it, and what lies beside it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

/// The `user_version` that the last migration sets.
pub const SCHEMA_VERSION: u32 = 3;
pub(super) const APPLICATION_ID: [u8; 4] = *b"air1";

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("there is no database at {}; `air ingest` creates it", .0.display())]
    Missing(PathBuf),
    #[error("{} is not an air database, and was left unchanged", .0.display())]
    Foreign(PathBuf),
    #[error(
        "{} has schema version {found}, from a newer air; this one knows version {SCHEMA_VERSION}, and left it unchanged",
        path.display()
    )]
    Newer { path: PathBuf, found: u32 },
    #[error("cannot open the database {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("cannot open the database {}: {cause}", path.display())]
    Sqlite {
        path: PathBuf,
        cause: rusqlite::Error,
    },
    #[error("cannot set up the database {}: {cause}", path.display())]
    Migration {
        path: PathBuf,
        cause: refinery::Error,
    },
}

pub(super) fn refuse_newer(path: &Path, found: u32) -> Result<(), OpenError> {
    if found > SCHEMA_VERSION {
        Err(OpenError::Newer {
            path: path.to_owned(),
            found,
        })
    } else {
        Ok(())
    }
}

/// Reads the header without SQLite, which could replay another program's log into the file.
///
/// Closing any handle drops this process's locks on the file, so no connection to it may be open.
pub(super) fn check_header(path: &Path) -> Result<(), OpenError> {
    let failed = |cause| OpenError::Io {
        path: path.to_owned(),
        cause,
    };
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        Err(error) => return Err(failed(error)),
        Ok(metadata) if metadata.is_dir() => {
            return Err(failed(io::ErrorKind::IsADirectory.into()));
        }
        Ok(metadata) if !metadata.is_file() => return Err(OpenError::Foreign(path.to_owned())),
        Ok(_) => {}
    }
    let mut header = Vec::new();
    File::open(path)
        .and_then(|file| file.take(72).read_to_end(&mut header))
        .map_err(failed)?;
    match header.get(60..).map(<[u8]>::as_chunks::<4>) {
        _ if header.is_empty() => Ok(()),
        // That first write is under way, or was cut short.
        _ if header.iter().all(|byte| *byte == 0) && sibling(path, "-journal").exists() => Ok(()),
        Some(([version, _, APPLICATION_ID], _))
            if header.starts_with(crate::text::SQLITE_MAGIC) =>
        {
            refuse_newer(path, u32::from_be_bytes(*version))
        }
        _ => Err(OpenError::Foreign(path.to_owned())),
    }
}

/// SQLite gives the files beside a database the mode that it has, and they keep it when it is made writable again.
pub(super) fn mend_siblings(database: &Path) -> io::Result<()> {
    let permissions = fs::metadata(database)?.permissions();
    for path in ["-wal", "-shm"].map(|suffix| sibling(database, suffix)) {
        if !permissions.readonly()
            && fs::metadata(&path).is_ok_and(|file| file.permissions().readonly())
        {
            fs::set_permissions(path, permissions.clone())?;
        }
    }
    Ok(())
}

/// What to do about a failure of the database at `path`, where SQLite's own words leave that open.
pub fn advice(path: &Path, error: &(dyn std::error::Error + 'static)) -> Option<String> {
    let cause = match error.downcast_ref() {
        Some(OpenError::Sqlite { cause, .. }) => cause,
        Some(OpenError::Migration { cause, .. }) => {
            return advice(path, std::error::Error::source(cause)?);
        }
        _ => error.downcast_ref::<rusqlite::Error>()?,
    };
    let path = path.display();
    match cause.sqlite_error_code()? {
        ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase => Some(format!(
            "{path} is damaged. Keep it, as it may be the only copy of deleted transcripts: move it aside with its -wal \
             file, run `air ingest` to start a new one, and use `.recover` in sqlite3 to salvage the old"
        )),
        ErrorCode::DiskFull | ErrorCode::SystemIoFailure => Some(format!(
            "the disk that holds {path} may be full; what was stored before is intact"
        )),
        ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked => Some(format!(
            "another program has {path} locked, such as a database browser with unsaved changes; close it, and do not \
             delete the -wal file, which holds the latest rows"
        )),
        ErrorCode::ReadOnly => Some(format!(
            "{path}, its folder, and its -wal and -shm files must be writable; do not delete the -wal file, which holds \
             the latest rows"
        )),
        _ => None,
    }
}

/// Opens a file, creating it and its folders for the owner alone.
pub fn create_private(path: &Path) -> io::Result<File> {
    let mut folders = fs::DirBuilder::new();
    let mut options = File::options();
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    if let Some(folder) = path.parent() {
        folders.recursive(true).create(folder)?;
    }
    options
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)
}

/// The file beside the database that has its name and `suffix`. Like SQLite, it follows a link first.
pub fn sibling(database: &Path, suffix: &str) -> PathBuf {
    let mut name = fs::canonicalize(database)
        .unwrap_or_else(|_| database.to_owned())
        .into_os_string();
    name.push(suffix);
    name.into()
}
