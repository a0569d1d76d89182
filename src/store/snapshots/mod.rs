//! What the database knows of the hook's snapshots.

mod evidence;
mod expiry;
mod finding;
mod forgetting;
mod joining;

use std::path::Path;

use rusqlite::{Connection, Result};

use super::{Statements, sibling};
use crate::model::CallId;
use crate::snapshot::{Folder, Name, Snapshot};

pub fn folder(database: &Path) -> Folder {
    Folder::at(sibling(database, "-snapshots"))
}

/// What was saved before the call, or before any copy of it. Oldest first.
pub fn of_call(db: &Connection, folder: &Folder, call: CallId) -> Result<Vec<Snapshot>> {
    let names: Vec<String> = db.values(
        "SELECT name FROM air_snapshot WHERE call = ?1 OR call IN (SELECT id FROM air_call WHERE copy_of = ?1) ORDER BY name",
        [call],
    )?;
    Ok(names
        .iter()
        .filter_map(|name| folder.load(&Name::parse(name)?))
        .collect())
}

/// The snapshots for which `wanted` holds, oldest first, each with the call that counts if an ingest has found it.
pub fn matching(
    db: &Connection,
    folder: &Folder,
    wanted: impl Fn(&Snapshot) -> bool,
) -> Result<Vec<(Snapshot, Option<CallId>)>> {
    let names = folder.names();
    let found = names
        .iter()
        .filter_map(|name| Some((name, folder.load(name).filter(&wanted)?)));
    found
        .map(|(name, snapshot)| Ok((snapshot, call_of(db, name)?)))
        .collect()
}

fn call_of(db: &Connection, name: &Name) -> Result<Option<CallId>> {
    let sql = "SELECT coalesce(c.copy_of, c.id) FROM air_snapshot p JOIN air_call c ON c.id = p.call WHERE p.name = ?1";
    db.value(sql, [name.to_string()])
}
