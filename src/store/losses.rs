//! Writes what calls took, and reads it back by call and by place.

use rusqlite::{Connection, Result, Row, params};

use super::hits::hits_of;
use super::paths::{KEY_WITHIN, spellings_of};
use super::{AsJson, Statements, Writer};
use crate::detect::{Hit, Loss};
use crate::effects::{Scope, Selector};
use crate::model::{CallId, Effect, TranscriptPath};

const LOSSES: &str = "SELECT l.call, p.path, l.scope, l.asset, l.is_named, l.is_grave, l.held, l.lines FROM air_loss l CROSS JOIN air_path p ON p.id = l.root";

impl Writer<'_> {
    pub(super) fn insert_losses(&mut self, call: CallId, losses: &[Loss]) -> Result<()> {
        self.insert_losses_from(call, 0, losses, None)
    }

    pub(super) fn insert_losses_from(
        &mut self,
        call: CallId,
        first_position: i64,
        losses: &[Loss],
        snapshot: Option<&str>,
    ) -> Result<()> {
        for (position, loss) in (first_position..).zip(losses) {
            let root = self.path_row(&loss.on.root)?.id;
            let scope = (!loss.on.scope.is_path()).then_some(AsJson(&loss.on.scope));
            self.db.run(
                "INSERT INTO air_loss (call, position, root, is_wide, scope, asset, is_named, is_grave, held, lines, snapshot)
                 VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)",
                params![call, position, root, loss.on.is_wide(), scope, loss.asset, loss.is_named, loss.is_grave, loss.held, (!loss.lines.is_empty()).then_some(AsJson(&loss.lines)), snapshot],
            )?;
        }
        Ok(())
    }

    /// Stores the hits of a call that was judged on another machine. Its losses follow from their targets.
    pub(super) fn set_imported_hits(
        &mut self,
        call: CallId,
        message_index: i64,
        hits: &[Hit],
    ) -> Result<()> {
        self.set_hits(call, message_index, hits)?;
        self.db
            .run("DELETE FROM air_loss WHERE call = ?1", [call])?;
        self.insert_losses(
            call,
            &hits.iter().flat_map(Loss::of_targets).collect::<Vec<_>>(),
        )
    }

    /// Gives each imported hit the effects that its rule declares here, and derives its losses again.
    pub fn derive_imported_losses(
        &mut self,
        effects_of: impl Fn(&str) -> Option<Vec<Effect>>,
    ) -> Result<()> {
        let sql =
            "SELECT c.id, c.message_index FROM air_import i JOIN air_full_call c ON c.id = i.call";
        for (call, message_index) in self
            .db
            .rows(sql, [], |row| <(CallId, i64)>::try_from(row))?
        {
            let mut hits = hits_of(&self.db, call)?;
            for hit in &mut hits {
                if let Some(effects) = effects_of(&hit.rule) {
                    hit.effects = effects;
                }
            }
            self.set_imported_hits(call, message_index, &hits)?;
        }
        Ok(())
    }
}

pub fn losses_of(db: &Connection, call: CallId) -> Result<Vec<Loss>> {
    db.rows(
        &format!("{LOSSES} WHERE l.call = ?1 ORDER BY l.position"),
        [call],
        |row| Ok(loss(row)?.1),
    )
}

/// Those that follow from its transcript.
pub(super) fn judged_losses_of(db: &Connection, call: CallId) -> Result<Vec<Loss>> {
    db.rows(
        &format!("{LOSSES} WHERE l.call = ?1 AND l.snapshot IS NULL ORDER BY l.position"),
        [call],
        |row| Ok(loss(row)?.1),
    )
}

/// At least the losses that can bear on `place`: those at it, above it and below it, but for the wide ones.
pub fn losses_near(db: &Connection, place: &TranscriptPath) -> Result<Vec<(CallId, Loss)>> {
    let sql = format!(
        "{LOSSES} WHERE l.root IN (SELECT id FROM air_path WHERE {KEY_WITHIN}) AND NOT l.is_wide"
    );
    let mut found = db.rows(&sql, [place.key()], loss)?;
    for folder in place.and_ancestors().skip(1) {
        for (root, _) in spellings_of(db, &folder)? {
            found.extend(db.rows(
                &format!("{LOSSES} WHERE l.root = ?1 AND NOT l.is_wide"),
                [root],
                loss,
            )?);
        }
    }
    Ok(found)
}

/// The losses that may reach beyond their root.
pub fn wide_losses(db: &Connection) -> Result<Vec<(CallId, Loss)>> {
    db.rows(&format!("{LOSSES} WHERE l.is_wide"), [], loss)
}

/// Whether the call is an incident for the lines that it took, and is listed without `--all`.
pub fn is_listed_for_lines(db: &Connection, call: CallId) -> Result<bool> {
    db.exists(
        "SELECT 1 FROM air_hit WHERE call = ?1 AND (instr(effects, 'lines') OR snapshot IS NOT NULL) AND (NOT quiet OR EXISTS (SELECT 1 FROM air_incident WHERE call = ?1 AND reaction IS NOT NULL))",
        [call],
    )
}

fn loss(row: &Row<'_>) -> Result<(CallId, Loss)> {
    let (call, root, scope, asset, is_named, is_grave, held, lines): (
        _,
        _,
        Option<AsJson<Scope>>,
        _,
        _,
        _,
        _,
        Option<AsJson<_>>,
    ) = row.try_into()?;
    let on = Selector {
        root,
        scope: scope.map(|scope| scope.0).unwrap_or_default(),
    };
    Ok((
        call,
        Loss {
            on,
            asset,
            is_named,
            held,
            is_grave,
            lines: lines.map(|lines| lines.0).unwrap_or_default(),
        },
    ))
}

pub fn is_imported(db: &Connection, call: CallId) -> Result<bool> {
    db.exists("SELECT 1 FROM air_import WHERE call = ?1", [call])
}
