//! Reads the ledger back: by call, by session, and by path.

use rusqlite::{Connection, Result, Row};

use super::shapes::{OperationDetail, SightingDetail};
use super::{AsJson, Statements};
use crate::ledger::{ContentRef, FileOp, Sighting};
use crate::model::{CallId, Outcome, SessionId, Timestamp};

/// An operation, with the facts of its call.
#[derive(Debug, Clone)]
pub struct StoredOperation {
    pub call: CallId,
    pub message_index: i64,
    pub time: Timestamp,
    pub outcome: Outcome,
    pub operation: FileOp<ContentRef>,
}

#[derive(Debug, Clone)]
pub struct StoredSighting {
    pub session: SessionId,
    pub time: Timestamp,
    pub sighting: Sighting<ContentRef>,
}

const OPERATIONS: &str = "SELECT o.call, c.message_index, c.ts, c.outcome, p.path,
        o.content_before, o.content_after, o.content_edits, o.detail
    FROM air_operation o CROSS JOIN air_call c ON c.id = o.call CROSS JOIN air_path p ON p.id = o.path";
const SIGHTINGS: &str = "SELECT s.session, s.ts, p.path, s.content, s.detail
    FROM air_sighting s CROSS JOIN air_path p ON p.id = s.path";
/// The ids of the path `?1` and of all below it. `0` is the character after `/`.
pub(super) const PATHS_WITHIN: &str = "SELECT id FROM air_path
    WHERE path = ?1 OR (path > rtrim(?1, '/') || '/' AND path < rtrim(?1, '/') || '0')";

/// The operations of the calls from the first to the last of `calls`, in the order of their session.
pub fn operations_of(db: &Connection, calls: [CallId; 2]) -> Result<Vec<StoredOperation>> {
    let sql = format!(
        "{OPERATIONS} WHERE o.call BETWEEN ?1 AND ?2 ORDER BY c.message_index, o.call, o.position"
    );
    db.rows(&sql, calls, operation)
}

/// What the calls that count did to a file or within a folder, moves into it included, in the order of time.
pub fn operations_within(db: &Connection, path: &str) -> Result<Vec<StoredOperation>> {
    let sql = format!(
        "{OPERATIONS} WHERE (o.path IN ({PATHS_WITHIN}) OR o.to_path IN ({PATHS_WITHIN})) AND c.copy_of IS NULL
         ORDER BY c.ts, o.call, o.position"
    );
    db.rows(&sql, [path], operation)
}

/// In the order of time.
pub fn sightings_within(db: &Connection, path: &str) -> Result<Vec<StoredSighting>> {
    let sql =
        format!("{SIGHTINGS} WHERE s.path IN ({PATHS_WITHIN}) ORDER BY s.ts, s.session, s.key");
    db.rows(&sql, [path], sighting)
}

fn operation(row: &Row<'_>) -> Result<StoredOperation> {
    let (
        call,
        message_index,
        time,
        outcome,
        path,
        before,
        after,
        edits,
        AsJson::<OperationDetail>(detail),
    ) = row.try_into()?;
    let operation = FileOp {
        path,
        action: detail.action,
        before: detail.before.with(before),
        after: detail.after.with(after),
        edits: detail.edits.map(|measures| measures.reference(edits)),
    };
    Ok(StoredOperation {
        call,
        message_index,
        time,
        outcome,
        operation,
    })
}

fn sighting(row: &Row<'_>) -> Result<StoredSighting> {
    let (session, time, path, content, AsJson::<SightingDetail>(detail)) = row.try_into()?;
    let sighting = Sighting {
        path,
        content: detail.content.with(content),
        witness: detail.witness,
    };
    Ok(StoredSighting {
        session,
        time,
        sighting,
    })
}
