//! Writes the effects of shell calls, and reads them back by call and by place.

use rusqlite::{Connection, Result, Row, params};
use serde::{Deserialize, Serialize};

use super::interned::EFFECT_DETAILS;
use super::paths::KEY_WITHIN;
use super::shapes::{Measures, is_default};
use super::{AsJson, Statements, Writer};
use crate::effects::{Certainty, Change, FileEffect, Route, Scope, Selector};
use crate::ledger::ContentRef;
use crate::model::{CallId, Timestamp, TranscriptPath};

/// All that is known of an effect but its root and its bytes.
#[derive(Serialize, Deserialize)]
struct EffectDetail {
    #[serde(default, skip_serializing_if = "Scope::is_path")]
    scope: Scope,
    #[serde(default, skip_serializing_if = "is_default")]
    change: Change,
    #[serde(default, skip_serializing_if = "is_default")]
    certainty: Certainty,
    #[serde(default, skip_serializing_if = "is_default")]
    route: Route,
    program: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    payload: Option<Measures>,
}

/// An effect, with the facts of its call.
#[derive(Debug, Clone)]
pub struct StoredEffect {
    pub call: CallId,
    /// Among the effects of its call.
    pub position: u32,
    pub time: Timestamp,

    pub effect: FileEffect<ContentRef>,
}

impl Writer<'_> {
    pub(super) fn insert_effects(
        &mut self,
        call: CallId,
        effects: &[FileEffect],
        keeps_contents_of: &dyn Fn(&str) -> bool,
    ) -> Result<()> {
        for (position, effect) in (0..).zip(effects) {
            let root = self.path_row(&effect.on.root)?.id;
            let content = match &effect.payload {
                Some(bytes)
                    if effect.on.scope.is_path()
                        && keeps_contents_of(&effect.on.root)
                        && !self.were_contents_dropped(call)? =>
                {
                    self.contents.keep(&self.db, bytes)?
                }
                _ => None,
            };
            let operation = if effect.is_plain() {
                effect.operation()
            } else {
                None
            };
            let moved_from = match &effect.change {
                Change::Arrive(arrival) if arrival.moves && operation.is_some() => {
                    Some(self.path_row(&arrival.from.root)?.id)
                }
                _ => None,
            };
            let bytes_after = match (&effect.change, &effect.payload) {
                (Change::Write, Some(bytes)) => Some(bytes.bytes().len() as i64),
                (Change::Remove { .. } | Change::Empty, _) => Some(0),
                _ => None,
            };
            let detail = EffectDetail {
                scope: effect.on.scope.clone(),
                change: effect.change.clone(),
                certainty: effect.certainty,
                route: effect.route,
                program: effect.program.clone(),
                payload: effect.payload.as_ref().map(Measures::of),
            };
            let detail =
                self.interner
                    .id(&self.db, &EFFECT_DETAILS, [Some(&AsJson(detail).text()?)])?;
            self.db.run(
                "INSERT INTO air_effect (call, position, root, is_wide, operation, moved_from, bytes_after, content, detail)
                 VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
                params![call, position, root, effect.on.is_wide(), operation.map(|operation| operation.action.name()), moved_from, bytes_after, content, detail],
            )?;
        }
        Ok(())
    }
}

const EFFECTS: &str = "SELECT e.call, e.position, c.millis, p.path, e.content, d.detail
    FROM air_effect e CROSS JOIN air_full_call c ON c.id = e.call CROSS JOIN air_path p ON p.id = e.root
    CROSS JOIN air_effect_detail d ON d.id = e.detail";

pub fn effects_of(db: &Connection, call: CallId) -> Result<Vec<StoredEffect>> {
    db.rows(
        &format!("{EFFECTS} WHERE e.call = ?1 ORDER BY e.position"),
        [call],
        effect,
    )
}

/// The effects of the calls from the first id to the last that count and ran.
pub fn effects_among(db: &Connection, calls: [CallId; 2]) -> Result<Vec<StoredEffect>> {
    let sql = format!(
        "{EFFECTS} WHERE e.call BETWEEN ?1 AND ?2 AND c.copy_of IS NULL AND c.outcome <> 'blocked'"
    );
    db.rows(&sql, calls, effect)
}

/// The wide or the other effects at one row of `air_path`, of the calls that count and ran. In the order of time.
pub fn effects_at(db: &Connection, root: i64, is_wide: bool) -> Result<Vec<StoredEffect>> {
    let sql = format!(
        "{EFFECTS} WHERE e.root = ?1 AND e.is_wide = ?2 AND c.copy_of IS NULL AND c.outcome <> 'blocked'"
    );
    let mut found = db.rows(&sql, params![root, is_wide], effect)?;
    found.sort_by_key(|stored| (stored.time, stored.call, stored.position));
    Ok(found)
}

/// The rows of `air_path` at `folder` or below it that are the root of any effect, or with `only_wide`, of a wide one.
pub fn effect_roots(db: &Connection, folder: &TranscriptPath, only_wide: bool) -> Result<Vec<i64>> {
    let sql = format!(
        "SELECT id, path FROM air_path p WHERE {KEY_WITHIN} AND EXISTS (SELECT 1 FROM air_effect WHERE root = p.id AND is_wide >= ?2)"
    );
    let roots: Vec<(i64, TranscriptPath)> =
        db.rows(&sql, params![folder.key(), only_wide], |row| row.try_into())?;
    Ok(roots
        .into_iter()
        .filter(|(_, root)| root.is_within(folder))
        .map(|(id, _)| id)
        .collect())
}

fn effect(row: &Row<'_>) -> Result<StoredEffect> {
    let (call, position, time, root, content, AsJson::<EffectDetail>(detail)) = row.try_into()?;
    let effect = FileEffect {
        on: Selector {
            root,
            scope: detail.scope,
        },
        change: detail.change,
        certainty: detail.certainty,
        route: detail.route,
        program: detail.program,
        payload: detail.payload.map(|measures| measures.reference(content)),
    };
    Ok(StoredEffect {
        call,
        position,
        time,
        effect,
    })
}
