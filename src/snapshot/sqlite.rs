//! Copies a SQLite database that a program may be writing to.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags};

use super::Stat;
use crate::text;

/// SQLite keeps a part of a database in the files with these suffixes, and applies them to whichever database it finds beside them.
pub const SQLITE_LOGS: [&str; 3] = ["-wal", "-shm", "-journal"];
const WAIT: Duration = Duration::from_millis(200);

/// The name of the database, if `file` is named like one of its logs.
pub fn database_of_log(file: &str) -> Option<&str> {
    SQLITE_LOGS
        .iter()
        .find_map(|suffix| file.strip_suffix(suffix))
}

fn log_of(database: &Path, suffix: &str) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn filled_log(database: &Path, suffix: &str) -> Option<Stat> {
    Stat::at(&log_of(database, suffix))
        .ok()
        .filter(|log| log.size > 0)
}

/// A database's stat, which also changes when its write-ahead log does.
pub fn with_log(database: &Path, stat: Stat) -> Stat {
    filled_log(database, "-wal").map_or(stat, |log| stat.with_log(&log))
}

/// Whether a part of the database lies in its write-ahead log, so that its own bytes are not all of it.
pub fn needs_merging(database: &Path) -> bool {
    filled_log(database, "-wal").is_some()
}

/// Writes the database with its log, as one file.
pub(super) fn merge(database: &Path, to: &Path) -> io::Result<()> {
    let copy = || {
        let source = open(database)?;
        let mut target = Connection::open(to)?;
        target.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
        Backup::new(&source, &mut target)?.step(-1)
    };
    match copy() {
        Ok(StepResult::Done) => Ok(()),
        _ => Err(io::ErrorKind::ResourceBusy.into()),
    }
}

/// Keeps writers out until the connection is dropped, so that the file can be copied byte for byte.
///
/// A process loses its locks on a file when it closes any handle to it, so the copy must be made through one handle.
pub(super) fn hold_still(database: &Path) -> io::Result<Option<Connection>> {
    const WAL_MODE: u8 = 2;
    let mut header = [0; 19];
    // Opening a database in WAL mode would leave new files beside it. Its writers go to the log first.
    if File::open(database)?.read_exact(&mut header).is_err() || header[18] == WAL_MODE {
        return Ok(None);
    }
    let lock = || {
        let connection = open(database)?;
        connection.execute_batch("BEGIN")?;
        connection.query_row("PRAGMA schema_version", [], |_| Ok(()))?;
        Ok(connection)
    };
    match lock() {
        Ok(connection) => Ok(Some(connection)),
        Err(rusqlite::Error::SqliteFailure(error, _))
            if error.code == rusqlite::ErrorCode::DatabaseBusy =>
        {
            Err(io::ErrorKind::ResourceBusy.into())
        }
        // A journal that SQLite could not roll back holds the pages that the file lacks.
        Err(_) if filled_log(database, "-journal").is_some() => {
            Err(io::ErrorKind::ResourceBusy.into())
        }
        // It is damaged, or only starts like a database.
        Err(_) => Ok(None),
    }
}

fn open(database: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
        | OpenFlags::SQLITE_OPEN_URI
        | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(text::sqlite_uri(database, false), flags)?;
    connection.busy_timeout(WAIT)?;
    Ok(connection)
}
