//! What the database knows of the hook's snapshots.

mod calls;
mod expiry;
mod finding;
mod forgetting;
mod joining;
mod observations;

use std::collections::HashMap;
use std::path::Path;

use rusqlite::{Connection, Result};

use super::{Statements, sibling};
use crate::model::CallId;
use crate::snapshot::{Folder, Name, Snapshot};
pub use calls::{CallSpan, calls_between, span_of};
pub use finding::CallFinder;
pub use observations::{Culprit, Observation, author_of, culprits};

pub fn folder(database: &Path) -> Folder {
    Folder::at(sibling(database, "-snapshots"))
}

/// The calls that followed a snapshot, if an ingest has found them.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Calls {
    pub own: Option<CallId>,
    /// Of a difference, the call that followed its earlier checkpoint.
    pub since: Option<CallId>,
}

/// The targets that were saved before the call, or before any copy of it. Oldest first.
pub fn of_call(db: &Connection, folder: &Folder, call: CallId) -> Result<Vec<Snapshot>> {
    let names: Vec<String> = db.values(
        "SELECT name FROM air_snapshot WHERE call = ?1 OR call IN (SELECT id FROM air_full_call WHERE copy_of = ?1) ORDER BY name",
        [call],
    )?;
    Ok(names
        .iter()
        .filter_map(|name| folder.load(&Name::parse(name)?))
        .filter(Snapshot::is_of_targets)
        .collect())
}

/// By each snapshot's name, the calls that count.
pub fn calls_of_all(db: &Connection) -> Result<HashMap<String, Calls>> {
    let owner = |column: &str| {
        format!("(SELECT coalesce(copy_of, id) FROM air_full_call WHERE id = p.{column})")
    };
    let sql = format!(
        "SELECT name, {}, {} FROM air_snapshot p",
        owner("call"),
        owner("since_call")
    );
    let rows = db.rows(&sql, [], |row| {
        Ok((
            row.get(0)?,
            Calls {
                own: row.get(1)?,
                since: row.get(2)?,
            },
        ))
    })?;
    Ok(rows.into_iter().collect())
}
