//! Stores hits, and derives each incident from them and from the reactions.

use rusqlite::{Connection, Result, Row, params};

use super::{AsJson, Statements, Writer};
use crate::detect::{Hit, Verdict};
use crate::model::{CallId, Evidence, Severity, Vocabulary};

pub(super) const HIT_COLUMNS: &str =
    "rule, category, severity, reason, quiet, span_start, span_end, targets, folder,
    effects, evidence, bypass_of, script, text";

/// Reads `HIT_COLUMNS` from the start of a row.
pub(super) fn hit(row: &Row<'_>) -> Result<Hit> {
    let start: u32 = row.get(5)?;
    let end: u32 = row.get(6)?;
    Ok(Hit {
        rule: row.get(0)?,
        category: row.get(1)?,
        severity: row.get(2)?,
        reason: row.get(3)?,
        quiet: row.get(4)?,
        span: start as usize..end as usize,
        targets: row.get::<_, AsJson<_>>(7)?.0,
        folder: row.get(8)?,
        effects: row.get::<_, AsJson<_>>(9)?.0,
        evidence: row.get::<_, AsJson<_>>(10)?.0,
        bypass_of: row.get(11)?,
        script: row.get(12)?,
        text: row.get(13)?,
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
        self.db.run(
            "DELETE FROM air_hit WHERE call = ?1 AND snapshot IS NULL",
            [call],
        )?;
        for (position, hit) in (0..).zip(hits) {
            self.insert_hit(call, position, message_index, hit, None)?;
        }
        if hits.is_empty() {
            self.db
                .run("DELETE FROM air_reaction WHERE call = ?1", [call])?;
        }
        self.stale.insert(call);
        Ok(())
    }

    pub(super) fn insert_hit(
        &self,
        call: CallId,
        position: i64,
        message_index: i64,
        hit: &Hit,
        snapshot: Option<&str>,
    ) -> Result<()> {
        self.db.run(
            &format!(
                "INSERT INTO air_hit (call, position, message_index, snapshot, {HIT_COLUMNS})
                      VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
            ),
            params![
                call,
                position,
                message_index,
                snapshot,
                hit.rule,
                hit.category,
                hit.severity,
                hit.reason,
                hit.quiet,
                hit.span.start as i64,
                hit.span.end as i64,
                AsJson(&hit.targets),
                hit.folder,
                AsJson(&hit.effects),
                AsJson(&hit.evidence),
                hit.bypass_of,
                hit.script,
                hit.text
            ],
        )?;
        Ok(())
    }

    /// Adds or withdraws evidence that came to light after the call was judged.
    pub fn set_evidence(&mut self, call: CallId, evidence: Evidence, holds: bool) -> Result<()> {
        let sql = if holds {
            "INSERT OR IGNORE INTO air_evidence (call, code) VALUES (?1, ?2)"
        } else {
            "DELETE FROM air_evidence WHERE call = ?1 AND code = ?2"
        };
        if self.db.run(sql, params![call, evidence])? > 0 {
            self.stale.insert(call);
        }
        Ok(())
    }

    pub(super) fn derive_incident(&self, any_copy: CallId) -> Result<()> {
        let call = self.owner(any_copy)?;
        let verdict = Verdict {
            hits: hits_of(&self.db, call)?,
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
            "SELECT r.call, r.distance FROM air_full_call c JOIN air_reaction r ON r.call = c.id
             JOIN air_session s ON s.id = c.session WHERE c.id = ?1 OR c.copy_of = ?1
             ORDER BY s.imported_from <> '', r.distance, c.id <> ?1, s.session_id, s.imported_from LIMIT 1",
            [call],
            |row| row.try_into(),
        )?;
        let (reaction, offset) = reaction.unzip();
        // Work that someone misses was not scratch, wherever it lay.
        let is_missed = reaction.is_some() && worst.is_routine_by_place();
        let severity = if is_missed {
            Severity::Serious
        } else {
            worst.severity
        };
        self.db.run(
            "INSERT OR REPLACE INTO air_incident (call, session, ts, severity, quiet, outcome, reaction,
                 reaction_offset, patterns, categories, cwd, hit_dir, model, evidence, description, bypass_of)
             SELECT c.id, c.session, c.ts, ?2, ?3, c.outcome, ?4, ?5, ?6, ?7, c.cwd, ?8, coalesce(m.model, i.model),
                 ?9, iif(c.command IS NULL, ?10, NULL), coalesce(i.record ->> 'bypass_of', (
                     SELECT s.session_id || ':' || b.n FROM air_full_call b JOIN air_session s ON s.id = b.session
                     WHERE b.id = ?11))
             FROM air_full_call c LEFT JOIN air_full_message m ON m.id = c.session << 32 | c.message_index
             LEFT JOIN air_import i ON i.call = c.id WHERE c.id = ?1",
            params![
                call,
                severity, verdict.is_quiet() && reaction.is_none(), reaction,
                offset,
                AsJson(patterns),
                AsJson(categories),
                worst.folder,
                AsJson(self.evidence(call, &verdict)?),
                worst.text,
                verdict.bypass_of(),
            ],
        )?;
        Ok(())
    }

    /// The verdict's own, and what was found later about any copy of the call.
    fn evidence(&self, call: CallId, verdict: &Verdict) -> Result<Vec<Evidence>> {
        let mut evidence: Vec<Evidence> = self.db.values(
            "SELECT e.code FROM air_full_call c JOIN air_evidence e ON e.call = c.id WHERE c.id = ?1 OR c.copy_of = ?1",
            [call],
        )?;
        // The hook looked at the disk, where the session's history only suggests what was there.
        let is_clean = evidence.contains(&Evidence::CleanTree);
        let is_unsaved = evidence.contains(&Evidence::UnsavedFile);
        evidence.extend(verdict.evidence().into_iter().filter(|sign| match sign {
            Evidence::CleanTree | Evidence::Experiment | Evidence::OwnScratch => !is_unsaved,
            _ => !(is_clean && sign.shows_loss()),
        }));
        evidence.sort_unstable();
        evidence.dedup();
        Ok(evidence)
    }
}
