//! Remembers what each server has been sent.

use rusqlite::{Connection, Result};

use super::{Statements, Writer};
use crate::model::Key;

pub fn is_pushed(db: &Connection, server: Key, key: Key, digest: Key) -> Result<bool> {
    db.exists(
        "SELECT 1 FROM air_pushed WHERE server = ?1 AND key = ?2 AND digest = ?3",
        [server, key, digest],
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
