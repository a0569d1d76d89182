//! Reads the hits back, by call and by place.

use rusqlite::{Connection, Result};

use super::hits::{HIT_COLUMNS, hit};
use super::{AsJson, Statements};
use crate::detect::{Hit, Target};
use crate::model::{CallId, Outcome, Timestamp};

/// A hit of a call that counts and ran.
#[derive(Debug)]
pub struct PastHit {
    pub call: CallId,
    pub time: Timestamp,
    pub outcome: Outcome,
    pub hit: Hit,
    /// It is listed without `--all`.
    pub is_listed: bool,
    /// Only of calls whose output names what they took.
    pub output: Option<String>,
}

fn past_hits(
    db: &Connection,
    condition: &str,
    values: impl rusqlite::Params,
) -> Result<Vec<PastHit>> {
    let sql = format!(
        "SELECT h.*, c.ts, c.outcome, NOT h.quiet OR EXISTS (SELECT 1 FROM air_incident WHERE call = c.id AND reaction IS NOT NULL) AS is_listed,
             iif(instr(h.effects, 'untracked') OR instr(h.effects, 'stash'), c.output, NULL) AS output
         FROM (SELECT {HIT_COLUMNS}, call FROM air_hit WHERE {condition}) h CROSS JOIN air_call c ON c.id = h.call
         WHERE c.copy_of IS NULL AND c.outcome <> 'blocked' AND c.source IS NOT NULL"
    );
    db.rows(&sql, values, |row| {
        Ok(PastHit {
            call: row.get("call")?,
            time: row.get("ts")?,
            outcome: row.get("outcome")?,
            hit: hit(row)?,
            is_listed: row.get("is_listed")?,
            output: row.get("output")?,
        })
    })
}

pub fn hits_among(db: &Connection, calls: [CallId; 2]) -> Result<Vec<PastHit>> {
    past_hits(db, "call BETWEEN ?1 AND ?2", calls)
}

/// Where a hit ran, and what it names.
pub struct HitPlace {
    call: CallId,
    position: u32,
    pub folder: Option<String>,
    pub targets: Vec<Target>,
}

/// Of the hits that can have taken files.
pub fn hit_places(db: &Connection) -> Result<Vec<HitPlace>> {
    let sql = "SELECT call, position, folder, targets FROM air_hit
               WHERE category IN ('fs', 'git') AND (NOT quiet OR effects <> '[\"removes lines\"]' OR call IN (SELECT call FROM air_reaction))";
    db.rows(sql, [], |row| {
        let (call, position, folder, AsJson(targets)) = row.try_into()?;
        Ok(HitPlace {
            call,
            position,
            folder,
            targets,
        })
    })
}

pub fn hit_at(db: &Connection, place: &HitPlace) -> Result<Option<PastHit>> {
    Ok(past_hits(
        db,
        "call = ?1 AND position = ?2",
        (place.call, place.position),
    )?
    .pop())
}
