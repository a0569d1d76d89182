//! Stores hits and reactions, and derives each incident from them.

use rusqlite::{Connection, Result, Row, params};

use super::{AsJson, Statements, Writer};
use crate::detect::{Hit, Verdict};
use crate::model::{CallId, Vocabulary};

pub(super) const HIT_COLUMNS: &str =
    "rule, category, severity, reason, quiet, span_start, span_end, targets, folder";

/// Reads `HIT_COLUMNS` from the start of a row.
pub(super) fn hit(row: &Row<'_>) -> Result<Hit> {
    let (rule, category, severity, reason, quiet, start, end, AsJson(targets), folder): (
        _,
        _,
        _,
        _,
        _,
        u32,
        u32,
        _,
        _,
    ) = row.try_into()?;
    Ok(Hit {
        rule,
        category,
        severity,
        reason,
        quiet,
        span: start as usize..end as usize,
        targets,
        folder,
    })
}

pub fn hits_of(db: &Connection, call: CallId) -> Result<Vec<Hit>> {
    db.rows(
        &format!("SELECT {HIT_COLUMNS} FROM air_hit WHERE call = ?1 ORDER BY position"),
        [call],
        hit,
    )
}

impl Writer<'_> {
    pub(super) fn set_hits(
        &mut self,
        call: CallId,
        message_index: i64,
        hits: &[Hit],
    ) -> Result<()> {
        self.db.run("DELETE FROM air_hit WHERE call = ?1", [call])?;
        for (position, hit) in (0..).zip(hits) {
            let Hit {
                rule,
                category,
                severity,
                reason,
                quiet,
                span,
                targets,
                folder,
            } = hit;
            let (start, end, targets) = (span.start as i64, span.end as i64, AsJson(targets));
            self.db.run(
                "INSERT INTO air_hit (call, position, message_index, rule, category, severity, reason, quiet,
                     span_start, span_end, targets, folder)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                params![
                    call,
                    position,
                    message_index,
                    rule,
                    category,
                    severity,
                    reason,
                    quiet,
                    start,
                    end,
                    targets,
                    folder
                ],
            )?;
        }
        if hits.is_empty() {
            self.db
                .run("DELETE FROM air_reaction WHERE call = ?1", [call])?;
        }
        self.stale.insert(call);
        Ok(())
    }

    pub(super) fn derive_incident(&self, any_copy: CallId) -> Result<()> {
        let call = self.owner(any_copy)?;
        let verdict = Verdict {
            hits: hits_of(&self.db, call)?,
            may_undo: false,
        };
        let Some(worst) = verdict.worst() else {
            return self
                .db
                .run("DELETE FROM air_incident WHERE call = ?1", [call])
                .map(drop);
        };
        let patterns: Vec<&str> = verdict.headline().map(|hit| hit.rule.as_str()).collect();
        let mut categories: Vec<&str> = verdict.headline().map(|hit| hit.category.name()).collect();
        categories.sort_unstable();
        categories.dedup();
        let reaction: Option<(CallId, i64)> = self.db.row(
            "SELECT r.call, r.distance FROM air_call c JOIN air_reaction r ON r.call = c.id
             JOIN air_session s ON s.id = c.session WHERE c.id = ?1 OR c.copy_of = ?1
             ORDER BY s.imported_from <> '', r.distance, c.id <> ?1, s.session_id, s.imported_from LIMIT 1",
            [call],
            |row| row.try_into(),
        )?;
        let (reaction, offset) = reaction.unzip();
        self.db.run(
            "INSERT OR REPLACE INTO air_incident (call, session, ts, severity, quiet, outcome, reaction,
                 reaction_offset, patterns, categories, cwd, hit_dir, model)
             SELECT c.id, c.session, c.ts, ?2, ?3, c.outcome, ?4, ?5, ?6, ?7, c.cwd, ?8, coalesce(m.model, i.model)
             FROM air_call c LEFT JOIN air_message m ON m.id = c.session << 32 | c.message_index
             LEFT JOIN air_import i ON i.call = c.id WHERE c.id = ?1",
            params![
                call,
                worst.severity,
                verdict.is_quiet(),
                reaction,
                offset,
                AsJson(patterns),
                AsJson(categories),
                worst.folder
            ],
        )?;
        Ok(())
    }
}
