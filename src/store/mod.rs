//! The connection, the migrations, and every write.

pub mod attention;
mod calls;
mod columns;
mod compact;
mod contents;
mod copies;
mod effects;
mod events;
mod family;
mod file;
mod forget;
mod forgotten;
mod history;
mod hits;
mod import;
mod interned;
mod judging;
mod late;
mod ledger;
mod lock;
mod losses;
mod messages;
mod open;
mod packing;
mod paths;

mod pushed;
mod receipt;
mod search;
mod session;
mod shapes;
pub mod snapshots;
mod sources;
mod turns;
mod unstored;

use std::collections::BTreeSet;

use foldhash::HashMap;

pub use columns::AsJson;
pub use contents::*;
pub use effects::*;
pub use family::*;
pub use file::*;
pub use forget::*;
pub use history::*;
pub use hits::hits_of;
pub use import::*;
pub use judging::{Judged, saved_fold};
pub use lock::*;
pub use losses::*;
pub use open::*;
pub use packing::Packer;
pub use paths::*;
pub use receipt::Receipt;

pub use pushed::*;
use rusqlite::{Connection, OptionalExtension, Params, Result, types::FromSql};
pub use search::contents_matching;
pub use session::Origin;
pub use sources::*;
pub use turns::*;
pub use unstored::{Transfer, transfers};

use crate::model::{CallId, Timestamp, Vocabulary, vocabulary};

/// The database, open for writing. Only one exists at a time, as it holds the lock.
pub struct Store {
    db: Connection,
    /// None for a private copy.
    lock: Option<Lock>,
    had_calls: bool,
}

/// One transaction. Dropped without `commit`, it changes nothing.
pub struct Writer<'a> {
    db: rusqlite::Transaction<'a>,
    has_forgotten: bool,
    /// When the store was opened. If not, no call can lie under a key that an earlier reader gave it.
    had_calls: bool,
    contents: contents::ContentWriter,
    paths: HashMap<String, paths::PathRow>,
    interner: interned::Interner,
    /// Calls whose incident must be derived again before the commit.
    stale: BTreeSet<CallId>,
    added: Added,
}

#[derive(Debug, Default, Clone, Copy)]
pub struct Added {
    pub messages: u64,
    pub calls: u64,
}

vocabulary! {
    Meta, "setting" {
        LastIngest = "last_ingest",
        /// What the stored hits were judged with.
        Dictionaries = "dictionaries",
        /// Erased text may still lie in free pages or in the log, or a migration has left many free pages.
        NeedsCompaction = "needs_compaction",
        /// The database was migrated, and not every session has been judged again since.
        NeedsJudging = "needs_judging",
        /// In a private copy, the path of the database that it was made from.
        Original = "original",
    }
}

impl Store {
    pub fn begin(&self) -> Result<Writer<'_>> {
        let db = rusqlite::Transaction::new_unchecked(
            &self.db,
            rusqlite::TransactionBehavior::Immediate,
        )?;
        let has_forgotten = db.exists("SELECT 1 FROM air_forgotten", [])?;
        Ok(Writer {
            db,
            has_forgotten,
            had_calls: self.had_calls,
            contents: contents::ContentWriter::default(),
            paths: HashMap::default(),
            interner: interned::Interner::default(),
            stale: BTreeSet::new(),
            added: Added::default(),
        })
    }

    /// Whether it held any call when it was opened.
    pub fn had_calls(&self) -> bool {
        self.had_calls
    }

    pub fn meta(&self, name: Meta) -> Result<Option<String>> {
        meta(&self.db, name)
    }

    /// An ingest that changed nothing leaves the database's file alone, so that it costs no sync and no new backup.
    pub fn finish_ingest(&self, writer: Writer<'_>) -> Result<()> {
        if self.db.total_changes() == 0
            && let Some(lock) = &self.lock
        {
            lock.write_notes(Some(Timestamp::now()), "");
        } else {
            writer.set_meta(Meta::LastIngest, &Timestamp::now().to_string())?;
        }
        writer.commit().map(drop)
    }
}

/// Whether the database lacks rows that only judging its sessions again can give.
pub fn needs_judging(db: &Connection) -> Result<bool> {
    Ok(meta::<String>(db, Meta::NeedsJudging)?.is_some())
}

/// Where the database lies, which is also where its snapshots do.
pub fn path_of(db: &Connection) -> Result<std::path::PathBuf> {
    let original: Option<String> = meta(db, Meta::Original)?;
    Ok(original.as_deref().or(db.path()).unwrap_or_default().into())
}

pub fn last_ingest(db: &Connection) -> Result<Option<Timestamp>> {
    let idle = db
        .path()
        .and_then(|path| lock::last_idle_ingest(path.as_ref()));
    Ok(meta(db, Meta::LastIngest)?.max(idle))
}

fn meta<T: FromSql>(db: &Connection, name: Meta) -> Result<Option<T>> {
    db.value("SELECT value FROM air_meta WHERE name = ?1", [name.name()])
}

impl Writer<'_> {
    pub fn commit(mut self) -> Result<Added> {
        for call in std::mem::take(&mut self.stale) {
            self.derive_incident(call)?;
        }
        self.db.commit()?;
        Ok(self.added)
    }

    pub fn set_meta(&self, name: Meta, value: &str) -> Result<()> {
        self.db
            .run(
                "INSERT OR REPLACE INTO air_meta (name, value) VALUES (?1, ?2)",
                [name.name(), value],
            )
            .map(drop)
    }
}

/// Short forms for statements, which are prepared once.
pub trait Statements {
    /// Gives the number of rows changed.
    fn run(&self, sql: &str, params: impl Params) -> Result<usize>;

    fn exists(&self, sql: &str, params: impl Params) -> Result<bool>;

    fn row<T>(&self, sql: &str, params: impl Params, read: impl Reads<T>) -> Result<Option<T>>;

    fn rows<T>(&self, sql: &str, params: impl Params, read: impl Reads<T>) -> Result<Vec<T>>;

    /// The first column of the first row, unless there is none or it is null.
    fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.row(sql, params, |row| row.get(0))?.flatten())
    }

    fn values<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.rows(sql, params, |row| row.get(0))
    }
}

pub trait Reads<T>: FnMut(&rusqlite::Row<'_>) -> Result<T> {}

impl<T, F: FnMut(&rusqlite::Row<'_>) -> Result<T>> Reads<T> for F {}

impl Statements for Connection {
    fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.prepare_cached(sql)?.execute(params)
    }

    fn exists(&self, sql: &str, params: impl Params) -> Result<bool> {
        self.prepare_cached(sql)?.exists(params)
    }

    fn row<T>(&self, sql: &str, params: impl Params, read: impl Reads<T>) -> Result<Option<T>> {
        self.prepare_cached(sql)?.query_row(params, read).optional()
    }

    fn rows<T>(&self, sql: &str, params: impl Params, read: impl Reads<T>) -> Result<Vec<T>> {
        self.prepare_cached(sql)?.query_map(params, read)?.collect()
    }
}
