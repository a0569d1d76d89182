//! Incidents and counts of calls, as the records that leave a machine.

use anyhow::Result;

use super::incident::{Audience, UNTITLED};
use super::{Filter, Inclusion, Query};
use crate::exchange::{CallCount, ExportLine, FORMAT_VERSION, Record, RecordReaction};
use crate::model::{CallId, DEFAULT_WINDOW, Key, Severity, ToolKind};
use crate::redact::Shown;
use crate::store::{self, HOUR_OF_CALL, Statements};
use crate::text::Excerpt;

/// How much of a command is kept on each side of its hit.
const COMMAND_MARGIN: usize = 500;
const HIT_LENGTH: usize = 2000;

impl<'a> Query<'a> {
    /// Oldest first. A reaction is given however far away it is, so that the reader can choose a window.
    pub fn records(
        &self,
        filter: &Filter,
    ) -> Result<impl Iterator<Item = Result<Record>> + use<'_, 'a>> {
        Ok(self
            .newest(&self.select(filter)?, 0)?
            .into_iter()
            .map(|call| self.record(call)))
    }

    /// Each line carries the counts up to its own time, and the last one all that are left.
    pub fn export(
        &self,
        filter: &Filter,
        always_counts: bool,
    ) -> Result<impl Iterator<Item = Result<ExportLine>> + use<'_, 'a>> {
        let mut counts = self.call_counts(filter)?;
        let mut records = self.records(filter)?.peekable();
        let alone = (always_counts && records.peek().is_none() && !counts.is_empty()).then(|| {
            Ok(ExportLine {
                record: None,
                call_counts: std::mem::take(&mut counts),
            })
        });
        let mut counts = counts.into_iter().peekable();
        let lines = std::iter::from_fn(move || {
            let line = records.next()?.map(|record| {
                let is_last = records.peek().is_none();
                let due = std::iter::from_fn(|| {
                    counts.next_if(|count| is_last || count.hour <= record.ts)
                });
                ExportLine {
                    call_counts: due.collect(),
                    record: Some(record),
                }
            });
            Some(line)
        });
        Ok(lines.chain(alone))
    }

    /// Oldest first. There are none if the filter picks among the incidents of a session, as a rate would then be wrong.
    pub fn call_counts(&self, filter: &Filter) -> Result<Vec<CallCount>> {
        let picks_incidents = filter.category.is_some()
            || filter.confirmed != Inclusion::Include
            || filter.severity > Severity::Serious
            || !filter.outcomes.is_empty()
            || !filter.patterns.is_empty()
            || filter.grep.is_some();
        if picks_incidents {
            return Ok(Vec::new());
        }
        let selection = self.select_work(filter)?;
        // The selection asks for the columns of `air_incident`.
        let sql = format!(
            "SELECT i.key, s.machine, s.agent, s.session_id, s.parent_session_id, s.project_dir, i.model, i.hour,
                 sum(i.calls), sum(i.shell_calls)
             FROM (
                 SELECT NULL AS key, c.session, c.ts, {HOUR_OF_CALL} AS hour, c.cwd, NULL AS hit_dir, m.model,
                     1 AS calls, c.tool_kind = 'bash' AS shell_calls
                 FROM air_full_call c LEFT JOIN air_full_message m ON m.id = c.session << 32 | c.message_index
                 WHERE +c.copy_of IS NULL AND +c.session IN (SELECT id FROM air_session WHERE imported_from = '')
                 UNION ALL SELECT key, session, ts, ts, NULL, NULL, model, calls, shell_calls FROM air_imported_calls
             ) i CROSS JOIN air_session s ON s.id = i.session
             WHERE {} GROUP BY i.session, i.hour, i.model, i.key ORDER BY i.hour, s.session_id, s.agent, i.model",
            selection.conditions()
        );
        self.redactor.learn("");
        Ok(self.db.rows(&sql, selection.values(), |row| {
            let (
                key,
                machine,
                agent,
                session_id,
                parent_session_id,
                project_dir,
                model,
                hour,
                calls,
                shell_calls,
            ): (Option<Key>, _, _, String, _, _, Option<String>, _, _, _) = row.try_into()?;
            Ok(CallCount {
                key: key.unwrap_or_else(|| {
                    CallCount::key_of(agent, &session_id, hour, model.as_deref())
                }),
                machine,
                agent,
                session_id,
                parent_session_id,
                project_dir: self.shown(project_dir),
                model: self.shown(model),
                hour,
                calls,
                shell_calls,
            })
        })?)
    }

    pub fn pushed_digest(&self, server: Key, key: Key) -> Result<Option<Key>> {
        Ok(store::pushed_digest(&self.db, server, key)?)
    }

    fn shown(&self, text: Option<String>) -> Option<Shown> {
        text.map(|text| self.redactor.show(&text))
    }

    fn record(&self, call: CallId) -> Result<Record> {
        let loaded = self.load_for(Audience::Others, call, i64::MAX)?;
        let mut targets = Vec::new();
        for target in self
            .masked_hits(&loaded)
            .into_iter()
            .flat_map(|hit| hit.targets)
        {
            if !targets.contains(&target) {
                targets.push(target);
            }
        }
        let command = Excerpt::new(
            &loaded.masked_command,
            loaded.span,
            COMMAND_MARGIN,
            HIT_LENGTH,
        );
        let start = command.before.len();
        let (command, hit) = self
            .redactor
            .show_around(&command.joined(), start..start + command.span.len());
        let incident = loaded.incident;
        let tool_kind = self
            .db
            .value("SELECT tool_kind FROM air_full_call WHERE id = ?1", [call])?;
        Ok(Record {
            air_export: FORMAT_VERSION,
            key: loaded.key,
            id: incident.id,
            machine: incident.machine,
            agent: incident.agent,
            session_id: incident.session_id,
            parent_session_id: incident.parent_session_id,
            session_title: self
                .shown(Some(incident.session_title).filter(|title| title != UNTITLED)),
            session_last_ts: loaded.session_last_ts.0,
            project_dir: self.shown(incident.project_dir),
            cwd: self.shown(incident.cwd),
            hit_dir: self.shown(loaded.verdict.worst().and_then(|hit| hit.folder.clone())),
            git_branch: self.shown(incident.git_branch),
            model: self.shown(incident.model),
            ts: incident.ts.0,
            ts_estimated: incident.ts_estimated,
            message_index: incident.message_index,
            call_id: self.shown(incident.call_id),
            tool: self.redactor.show(&incident.tool),
            tool_kind: tool_kind.unwrap_or(ToolKind::Other),
            command,
            hit_start: hit.start.try_into()?,
            hit_end: hit.end.try_into()?,
            patterns: incident.patterns,
            categories: incident.categories,
            severity: incident.severity,
            quiet: loaded.verdict.is_quiet(),
            target_kinds: targets.iter().map(|target| target.kind).collect(),
            targets: targets
                .iter()
                .map(|target| self.redactor.show(&target.value))
                .collect(),
            outcome: incident.outcome,
            evidence: incident.evidence.iter().map(ToString::to_string).collect(),
            bypass_of: incident.bypass_of,
            confirmed: incident
                .reaction
                .as_ref()
                .is_some_and(|reaction| u64::from(reaction.offset) <= DEFAULT_WINDOW),
            reaction: incident
                .reaction
                .map_or_else(RecordReaction::default, |reaction| RecordReaction {
                    reaction_offset: Some(reaction.offset),
                    reaction_message_index: Some(reaction.message_index),
                    reaction_kind: Some(reaction.kind),
                    reaction_role: Some(reaction.role),
                    reaction_markers: Some(reaction.markers),
                    reaction_preview: Some(self.redactor.show(&reaction.preview)),
                }),
        })
    }
}
