//! Opens the database: refuses what is not air's, and migrates what is.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::{Lock, Store};
use crate::text::sqlite_uri;

refinery::embed_migrations!("migrations/sqlite");

/// The `user_version` that the last migration sets.
pub const SCHEMA_VERSION: u32 = 1;
const APPLICATION_ID: [u8; 4] = *b"air1";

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

impl Store {
    /// Waits for the lock, and opens or creates the database. `work` tells others what it is held for.
    pub fn open(path: &Path, mut lock: Lock, work: &str) -> Result<Self, OpenError> {
        let io_failed = |cause| OpenError::Io {
            path: path.to_owned(),
            cause,
        };
        let failed = |cause| OpenError::Sqlite {
            path: path.to_owned(),
            cause,
        };
        lock.wait(work).map_err(io_failed)?;
        create_private(path).map_err(io_failed)?;
        let mut db = connect(path, false).map_err(failed)?;
        let version = version(&db).map_err(failed)?;
        refuse_newer(path, version)?;
        // The very first write, before WAL, makes the file's own header say whose it is.
        if version < SCHEMA_VERSION {
            let id = u32::from_be_bytes(APPLICATION_ID);
            db.execute_batch(&format!(
                "PRAGMA page_size = 8192; PRAGMA application_id = {id}"
            ))
            .map_err(failed)?;
            migrations::runner()
                .set_grouped(true)
                .set_migration_table_name("air_migrations")
                .run(&mut db)
                .map_err(|cause| OpenError::Migration {
                    path: path.to_owned(),
                    cause,
                })?;
        }
        db.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -16000;
             PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 16777216",
        )
        .map_err(failed)?;
        Ok(Self { db, lock })
    }
}

pub fn open_for_reading(path: &Path) -> Result<Connection, OpenError> {
    check_header(path)?;
    if !path.exists() {
        return Err(OpenError::Missing(path.to_owned()));
    }
    let open = |immutable| {
        let db = connect(path, immutable)?;
        db.execute_batch("PRAGMA query_only = ON; BEGIN")?;
        version(&db).map(|version| (db, version))
    };
    let opened = open(false).or_else(|error| match error.sqlite_error_code() {
        // In a read-only folder SQLite cannot make its shared memory. Without a log it needs none.
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly) if !sibling(path, "-wal").exists() => {
            open(true)
        }
        _ => Err(error),
    });
    let (db, version) = opened.map_err(|cause| OpenError::Sqlite {
        path: path.to_owned(),
        cause,
    })?;
    refuse_newer(path, version)?;
    if version == 0 {
        Err(OpenError::Missing(path.to_owned()))
    } else {
        Ok(db)
    }
}

fn connect(path: &Path, immutable: bool) -> rusqlite::Result<Connection> {
    // Readers ask for write access too, as only then does the last one tidy the log away.
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE
        | OpenFlags::SQLITE_OPEN_URI
        | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let db = Connection::open_with_flags(sqlite_uri(path, immutable), flags)?;
    db.busy_timeout(Duration::from_secs(10))?;
    db.set_prepared_statement_cache_capacity(64);
    // Otherwise SQLite plans many statements again for each new value that is bound.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    db.execute_batch("PRAGMA temp_store = MEMORY; PRAGMA trusted_schema = OFF")?;
    Ok(db)
}

fn version(db: &Connection) -> rusqlite::Result<u32> {
    db.pragma_query_value(None, "user_version", |row| row.get(0))
}

fn refuse_newer(path: &Path, found: u32) -> Result<(), OpenError> {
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
        Some(([version, _, APPLICATION_ID], _)) if header.starts_with(b"SQLite format 3\0") => {
            refuse_newer(path, u32::from_be_bytes(*version))
        }
        _ => Err(OpenError::Foreign(path.to_owned())),
    }
}

/// Opens a file, creating it and its folders for the owner alone.
pub fn create_private(path: &Path) -> io::Result<File> {
    let (mut folders, mut options) = (fs::DirBuilder::new(), File::options());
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
