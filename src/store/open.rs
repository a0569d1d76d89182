//! Opens the database: refuses what is not air's, and migrates what is.

use std::fs;
use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::file::{
    APPLICATION_ID, OpenError, SCHEMA_VERSION, check_header, create_private, mend_siblings,
    refuse_newer, sibling,
};
use super::paths::derive_path_keys;
use super::{Lock, Statements, Store};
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
        mend_siblings(path).map_err(io_failed)?;
        let mut db = connect(path, false).map_err(failed)?;
        let version = version(&db).map_err(failed)?;
        refuse_newer(path, version)?;
        // The very first write, before WAL, makes the file's own header say whose it is.
        if version == 0 {
            let id = u32::from_be_bytes(APPLICATION_ID);
            db.execute_batch(&format!(
                "PRAGMA page_size = 16384; PRAGMA application_id = {id}"
            ))
            .map_err(failed)?;
        }
        if version < SCHEMA_VERSION {
            migrate(&mut db, path)?;
        }
        db.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -16000; PRAGMA foreign_keys = ON;
             PRAGMA wal_autocheckpoint = 1000; PRAGMA journal_size_limit = 16777216",
        )
        .map_err(failed)?;

        derive_path_keys(&db).map_err(failed)?;
        let had_calls = db
            .exists("SELECT 1 FROM air_full_call", [])
            .map_err(failed)?;
        Ok(Self {
            db,
            lock: Some(lock),
            had_calls,
        })
    }

    /// A copy that only this process sees, for a database that must be judged again and cannot be written.
    pub fn private_copy(original: Connection, path: &Path) -> Result<Self, OpenError> {
        let is_copy = original.path().is_none_or(str::is_empty);
        let db = if is_copy {
            original
        } else {
            copy_of(&original, path)?
        };
        db.execute_batch("ROLLBACK; PRAGMA query_only = OFF; PRAGMA foreign_keys = ON")
            .map_err(|cause| OpenError::Sqlite {
                path: path.to_owned(),
                cause,
            })?;
        Ok(Self {
            db,
            lock: None,
            had_calls: true,
        })
    }

    /// Ends the writing to a private copy.
    pub fn into_reading(self) -> rusqlite::Result<Connection> {
        self.db.execute_batch("PRAGMA query_only = ON; BEGIN")?;
        Ok(self.db)
    }
}

/// One consistent view, in the present schema whichever the file has.
pub fn open_for_reading(path: &Path) -> Result<Connection, OpenError> {
    let failed = |cause| OpenError::Sqlite {
        path: path.to_owned(),
        cause,
    };
    check_header(path)?;
    if !path.exists() {
        return Err(OpenError::Missing(path.to_owned()));
    }
    let (db, version) = begin_reading(path).map_err(failed)?;
    refuse_newer(path, version)?;
    match version {
        0 => Err(OpenError::Missing(path.to_owned())),
        SCHEMA_VERSION => Ok(db),
        _ => {
            drop(db);
            let is_migrated = migrate_in_place(path);
            let (db, _) = begin_reading(path).map_err(failed)?;
            if is_migrated {
                Ok(db)
            } else {
                copy_of(&db, path)
            }
        }
    }
}

fn begin_reading(path: &Path) -> rusqlite::Result<(Connection, u32)> {
    let begin = |immutable, pragmas: &str| {
        let db = connect(path, immutable)?;
        db.execute_batch(&format!("{pragmas} PRAGMA query_only = ON; BEGIN"))?;
        version(&db).map(|version| (db, version))
    };
    begin(false, "").or_else(|error| {
        use ErrorCode::{CannotOpen, DiskFull, ReadOnly, SystemIoFailure};
        // In a read-only folder or on a full disk SQLite cannot make its shared memory. Without a log it needs none,
        // and with one it can use private memory while it has the file to itself.
        if !matches!(
            error.sqlite_error_code(),
            Some(CannotOpen | ReadOnly | SystemIoFailure | DiskFull)
        ) {
            Err(error)
        } else if fs::metadata(sibling(path, "-wal")).is_ok_and(|log| log.len() > 0) {
            begin(false, "PRAGMA locking_mode = EXCLUSIVE;").map_err(|_| error)
        } else {
            begin(true, "")
        }
    })
}

/// False if the file may not be changed, or another process is writing to it.
fn migrate_in_place(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| !file.permissions().readonly())
        && Lock::try_take(path)
            .is_ok_and(|lock| lock.is_held() && Store::open(path, lock, "").is_ok())
}

/// A private copy in the present schema.
fn copy_of(original: &Connection, path: &Path) -> Result<Connection, OpenError> {
    // SQLite keeps a database with no name in a private file, and deletes that when it is closed. A full disk has no room for it.
    migrated_copy(original, path, "").or_else(|_| migrated_copy(original, path, ":memory:"))
}

fn migrated_copy(original: &Connection, path: &Path, name: &str) -> Result<Connection, OpenError> {
    let failed = |cause| OpenError::Sqlite {
        path: path.to_owned(),
        cause,
    };
    let mut copy = Connection::open(name).map_err(failed)?;
    let backup = rusqlite::backup::Backup::new(original, &mut copy);
    backup
        .and_then(|backup| backup.run_to_completion(i32::MAX, Duration::ZERO, None))
        .map_err(failed)?;
    migrate(&mut copy, path)?;
    derive_path_keys(&copy).map_err(failed)?;
    copy.execute(
        "INSERT OR REPLACE INTO air_meta (name, value) VALUES (?1, ?2)",
        (super::Meta::Original, path.to_string_lossy()),
    )
    .map_err(failed)?;
    copy.execute_batch("PRAGMA trusted_schema = OFF; PRAGMA query_only = ON; BEGIN")
        .map_err(failed)?;
    Ok(copy)
}

fn migrate(db: &mut Connection, path: &Path) -> Result<(), OpenError> {
    // A migration that makes a table anew must not take along the rows that refer to it.
    db.execute_batch("PRAGMA foreign_keys = OFF")
        .map_err(|cause| OpenError::Sqlite {
            path: path.to_owned(),
            cause,
        })?;
    let mut runner = migrations::runner().set_grouped(true);
    let migrated = runner.set_migration_table_name("air_migrations").run(db);
    migrated.map(drop).map_err(|cause| OpenError::Migration {
        path: path.to_owned(),
        cause,
    })
}

fn connect(path: &Path, immutable: bool) -> rusqlite::Result<Connection> {
    // Readers ask for write access too, as only then does the last one tidy the log away.
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE
        | OpenFlags::SQLITE_OPEN_URI
        | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let db = Connection::open_with_flags(sqlite_uri(path, immutable), flags)?;
    db.busy_timeout(Duration::from_secs(10))?;
    db.set_prepared_statement_cache_capacity(128);
    // Otherwise SQLite plans many statements again for each new value that is bound.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    db.execute_batch("PRAGMA temp_store = MEMORY; PRAGMA trusted_schema = OFF")?;
    Ok(db)
}

fn version(db: &Connection) -> rusqlite::Result<u32> {
    db.pragma_query_value(None, "user_version", |row| row.get(0))
}
