//! Gets erased text out of the database's free pages and its log.

use rusqlite::Result;

use super::{Meta, Statements, Store, Writer};

/// The values of `Meta::NeedsCompaction`. The rewrite is not repeated while a reader keeps the log from being emptied.
const FILE_AND_LOG: &str = "1";
const LOG_ONLY: &str = "log";
/// Set by a migration, which leaves free pages but erases nothing.
const FREE_PAGES: &str = "pages";

impl Writer<'_> {
    pub(super) fn ask_for_compaction(&self) -> Result<()> {
        self.set_meta(Meta::NeedsCompaction, FILE_AND_LOG)
    }
}

impl Store {
    pub fn may_hold_erased_text(&self) -> Result<bool> {
        Ok(self
            .meta(Meta::NeedsCompaction)?
            .is_some_and(|value| value != FREE_PAGES))
    }

    /// Rewrites the file and empties the log, if anything was erased. False if another program's reading prevents that.
    pub fn compact(&self) -> Result<bool> {
        let name = Meta::NeedsCompaction;
        match self.meta(name)?.as_deref() {
            None => return Ok(true),
            Some(LOG_ONLY) => {}
            Some(_) => {
                self.db.execute_batch("PRAGMA temp_store = FILE; VACUUM")?;
                self.db.run(
                    "UPDATE air_meta SET value = ?2 WHERE name = ?1",
                    rusqlite::params![name, LOG_ONLY],
                )?;
            }
        }
        let is_blocked: bool = self
            .db
            .query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        if !is_blocked {
            self.db
                .run("DELETE FROM air_meta WHERE name = ?1", [name])?;
        }
        Ok(!is_blocked)
    }
}
