//! Remembers what each server has been sent.

use rusqlite::{Connection, Result};

use super::{Statements, Writer};
use crate::model::Key;

/// Of the row that the server was last sent under the key.
pub fn pushed_digest(db: &Connection, server: Key, key: Key) -> Result<Option<Key>> {
    db.value(
        "SELECT digest FROM air_pushed WHERE server = ?1 AND key = ?2",
        [server, key],
    )
}

/// Whether a server's row was forgotten here, and came from here. A rebuilt database knows its rows only by their machine.
pub fn is_forgotten_and_own(db: &Connection, server: Key, key: Key, machine: &str) -> Result<bool> {
    db.exists(
        "SELECT 1 FROM air_forgotten WHERE key = ?2 AND (
             EXISTS (SELECT 1 FROM air_pushed WHERE server = ?1 AND key = ?2) OR ?3 IN (SELECT machine FROM air_home))",
        rusqlite::params![server, key, machine],
    )
}

impl Writer<'_> {
    pub fn set_pushed(&self, server: Key, key: Key, digest: Key) -> Result<()> {
        self.db
            .run(
                "INSERT OR REPLACE INTO air_pushed (server, key, digest) VALUES (?1, ?2, ?3)",
                [server, key, digest],
            )
            .map(drop)
    }
}
