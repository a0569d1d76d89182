//! Incidents as the records that leave a machine.

use anyhow::Result;

use super::incident::UNTITLED;
use super::{DEFAULT_WINDOW, Filter, Query};
use crate::exchange::{FORMAT_VERSION, Record, RecordReaction};
use crate::model::CallId;
use crate::text::Excerpt;

/// A long command is mostly a file being written, which is nobody else's business.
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

    fn record(&self, call: CallId) -> Result<Record> {
        let loaded = self.load(call, i64::MAX)?;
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
        let incident = loaded.incident;
        Ok(Record {
            air_export: FORMAT_VERSION,
            key: loaded.key,
            id: incident.id,
            machine: incident.machine,
            agent: incident.agent,
            session_id: incident.session_id,
            parent_session_id: incident.parent_session_id,
            session_title: Some(incident.session_title).filter(|title| title != UNTITLED),
            session_last_ts: loaded.session_last_ts.0,
            project_dir: incident.project_dir,
            cwd: incident.cwd,
            hit_dir: self
                .redactor
                .mask_option(loaded.verdict.worst().and_then(|hit| hit.folder.clone())),
            git_branch: incident.git_branch,
            model: incident.model,
            ts: incident.ts.0,
            ts_estimated: incident.ts_estimated,
            message_index: incident.message_index,
            call_id: incident.call_id,
            tool: incident.tool,
            command: command.joined(),
            hit_start: command.before.len().try_into()?,
            hit_end: (command.before.len() + command.span.len()).try_into()?,
            patterns: incident.patterns,
            categories: incident.categories,
            severity: incident.severity,
            quiet: loaded.verdict.is_quiet(),
            target_kinds: targets.iter().map(|target| target.kind).collect(),
            targets: targets.into_iter().map(|target| target.value).collect(),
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
                    reaction_preview: Some(reaction.preview),
                }),
        })
    }
}
