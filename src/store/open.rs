//! Opens the database: refuses what is not air's, and migrates what is.

use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::file::{
    APPLICATION_ID, OpenError, SCHEMA_VERSION, check_header, create_private, refuse_newer, sibling,
};
use super::{Lock, Store};
use crate::text::sqlite_uri;

refinery::embed_migrations!("migrations/sqlite");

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
