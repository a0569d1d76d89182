//! Read-only access to an agent's own SQLite database.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, Row};

use crate::agents::{ReadError, Versions};
use crate::model::Key;

impl From<rusqlite::Error> for ReadError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::Busy,
            // These pass without any change to the file, so it is tried again.
            Some(
                ErrorCode::CannotOpen
                | ErrorCode::ReadOnly
                | ErrorCode::SystemIoFailure
                | ErrorCode::PermissionDenied
                | ErrorCode::DiskFull,
            ) => Self::Io(std::io::Error::other(error)),
            _ => Self::Damaged(error.to_string()),
        }
    }
}

pub fn log_of(path: &Path) -> PathBuf {
    beside(path, "-wal")
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Opens the database in one read transaction, so that all of its tables agree.
pub fn open(path: &Path) -> Result<Connection, ReadError> {
    let mut header = [0; 20];
    let _ = std::io::Read::read(&mut std::fs::File::open(path)?, &mut header)?;
    // Opening a WAL database that has no log would create one in the agent's folder.
    let is_at_rest = header[18] == 2 && !log_of(path).exists();
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
        | OpenFlags::SQLITE_OPEN_URI
        | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut uri = crate::text::sqlite_uri(path, is_at_rest);
    // A log without its index is a copy's or a crash's. Without locks, SQLite builds the index in memory, not in the agent's folder.
    let is_abandoned = cfg!(unix) && log_of(path).exists() && !beside(path, "-shm").exists();
    if is_abandoned {
        uri.push_str("&vfs=unix-none");
    }
    let connection = Connection::open_with_flags(uri, flags)?;
    if is_abandoned {
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
    }
    connection.busy_timeout(Duration::from_millis(500))?;
    connection.execute_batch("PRAGMA trusted_schema = OFF; BEGIN")?;
    Ok(connection)
}

/// The table's columns. None if there is no such table.
pub fn columns(connection: &Connection, table: &str) -> rusqlite::Result<Vec<String>> {
    connection
        .prepare_cached("SELECT name FROM pragma_table_info(?1)")?
        .query_map([table], |row| row.get(0))?
        .collect()
}

/// A column as text, whatever its stored type, and empty if the query has no such column.
pub fn text(row: &Row<'_>, column: &str) -> String {
    match row.get_ref(column) {
        Ok(ValueRef::Text(bytes) | ValueRef::Blob(bytes)) => {
            String::from_utf8_lossy(bytes).into_owned()
        }
        Ok(ValueRef::Integer(number)) => number.to_string(),
        Ok(ValueRef::Real(number)) => number.to_string(),
        Ok(ValueRef::Null) | Err(_) => String::new(),
    }
}

/// For each session, a summary of its rows in `table` that an insert, or an update of `data`, changes.
///
/// A watermark would miss updates, as their times are not in commit order.
pub fn activity(
    connection: &Connection,
    table: &str,
    data: &str,
    updated: &str,
) -> rusqlite::Result<HashMap<String, String>> {
    let columns = columns(connection, table)?;
    if columns.is_empty() {
        return Ok(HashMap::new());
    }
    let updated = if columns.iter().any(|column| column == updated) {
        updated
    } else {
        "0"
    };
    let query = format!(
        "SELECT session_id, count(*) || ' ' || total(octet_length({data})) || ' ' || total({updated} % 1000000007) AS summary
         FROM {table} GROUP BY 1"
    );
    connection
        .prepare(&query)?
        .query_map([], |row| {
            Ok((text(row, "session_id"), text(row, "summary")))
        })?
        .collect()
}

/// Notes the session's version, and says whether it is a new one.
pub fn has_changed(versions: &mut Versions, session: &str, state: &[&str]) -> bool {
    versions.insert(session.to_owned(), Key::of(state)) != Some(Key::of(state))
}
