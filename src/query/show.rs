//! One incident whole, with the conversation around it.

use anyhow::Result;
use serde::Serialize;

use super::incident::{IncidentReaction, Loaded};
use super::recoverable::Recoverable;
use super::way_back::{self, Advice, Scene};
use super::why::Weighed;
use super::{Filter, Incident, Masked, Query, Time};
use crate::effects::{GitChange, Target};
use crate::model::{Asset, CallId, Dialect, MessageId, Outcome, REVIEW_WINDOW, Role, Severity};
use crate::recover::History;

use crate::store::{Statements, effects_among};
use crate::text::{self, Excerpt};

/// Counted in calls and messages.
const NEAR_CALLS: i64 = 20;

/// How much of the context to load.
#[derive(Debug, Clone, Copy)]
pub struct Depth {
    pub messages: u32,
    /// For each message, command and output.
    pub text_bytes: usize,
}

#[derive(Debug, Serialize)]
pub struct Detail {
    /// Here its `command` is whole.
    #[serde(flatten)]
    pub incident: Incident,
    pub hits: Vec<ExplainedHit>,
    /// The last thing that the user said before the call.
    pub prompt: Option<ContextMessage>,
    /// What the agent said as it made the call.
    pub intent: Option<String>,
    pub output: Option<String>,
    /// The messages that follow, and the reaction even if it comes later.
    pub after: Vec<ContextMessage>,
    /// Null for an imported incident.
    pub source: Option<SourcePlace>,
    /// Null if air holds nothing of what the call took.
    pub recoverable: Option<Recoverable>,
    /// It starts with a sentence on `recoverable`, if there is one.
    pub way_back: Vec<Advice>,
    pub resume_command: Option<String>,
    /// The signs for and against each possible reaction, if they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<Vec<Weighed>>,
    /// One that came too late to confirm it within the usual window.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub late_reaction: Option<IncidentReaction>,
}

#[derive(Debug, Serialize)]
pub struct ExplainedHit {
    pub pattern: String,
    pub severity: Severity,
    pub severity_reason: &'static str,
    pub quiet: bool,
    /// Null if the dictionaries no longer have the rule.
    pub loses: Option<String>,
    pub targets: Vec<Target>,
}

#[derive(Debug, Serialize)]
pub struct ContextMessage {
    pub id: String,
    pub message_index: u32,
    pub ts: Time,
    pub role: Role,
    pub text: String,
    pub calls: Vec<ContextCall>,
    pub is_reaction: bool,
}

#[derive(Debug, Serialize)]
pub struct ContextCall {
    pub tool: String,
    pub command: Option<String>,
    pub path: Option<String>,
    pub outcome: Outcome,
}

#[derive(Debug, Serialize)]
pub struct SourcePlace {
    pub file: String,
    pub line: Option<i64>,
    pub gone: bool,
}

impl Query<'_> {
    pub fn show(&self, id: &str, messages: u32) -> Result<Masked<Detail>> {
        Ok(self.masked(self.whole_detail(self.find_call(id)?, messages)?))
    }

    pub fn show_why(&self, id: &str, messages: u32) -> Result<Masked<Detail>> {
        let call = self.find_call(id)?;
        let detail = Detail {
            why: Some(self.why(call)?),
            ..self.whole_detail(call, messages)?
        };
        Ok(self.masked(detail))
    }

    fn whole_detail(&self, call: CallId, messages: u32) -> Result<Detail> {
        let loaded = self.load(call, Filter::default().window())?;
        let wide = Filter {
            reaction_window: REVIEW_WINDOW,
            ..Filter::default()
        };
        let late_reaction = if loaded.incident.confirmed {
            None
        } else {
            self.load(call, wide.window())?.incident.reaction
        };
        let recoverable = self.planned_for(call)?;
        let detail = self.detail(
            call,
            loaded,
            recoverable,
            Depth {
                messages,
                text_bytes: usize::MAX,
            },
        )?;
        Ok(Detail {
            late_reaction,
            ..detail
        })
    }

    /// Every match with its context, oldest first.
    pub fn details(
        &self,
        filter: &Filter,
        depth: Depth,
    ) -> Result<impl Iterator<Item = Result<Detail>>> {
        let calls = self.newest(&self.select(filter)?, 0)?;
        let window = filter.window();

        Ok(calls.into_iter().map(move |call| {
            let loaded = self.load(call, window)?;
            // Most incidents are routine, and nobody wants those files back.
            let is_missed =
                loaded.incident.severity > Severity::Routine || loaded.incident.confirmed;
            let recoverable = is_missed
                .then(|| self.recoverable_in(call))
                .transpose()?
                .flatten();
            self.detail(call, loaded, recoverable, depth)
        }))
    }

    fn detail(
        &self,
        call: CallId,
        loaded: Loaded,
        recoverable: Option<Recoverable>,
        depth: Depth,
    ) -> Result<Detail> {
        let dictionary = self.dictionary()?;
        let hits = self.masked_hits(&loaded);
        let (output, dialect, file, line, gone): (
            Option<String>,
            Option<Dialect>,
            Option<String>,
            _,
            Option<bool>,
        ) = self
            .db
            .prepare_cached(
                "SELECT c.output, c.dialect, f.path, c.line, f.gone FROM air_full_call c
                     LEFT JOIN air_source f ON f.id = c.source WHERE c.id = ?1",
            )?
            .query_row([call], |row| row.try_into())?;
        let source = file.map(|file| {
            let gone = gone == Some(true) || !std::path::Path::new(&file).exists();
            SourcePlace {
                file: self.redactor.mask(&file),
                line,
                gone,
            }
        });
        let mut output = output;
        self.redactor
            .mask_pieces(&loaded.raw_command, output.iter_mut());
        let Loaded {
            mut incident,
            masked_command,
            raw_command,
            span,
            ..
        } = loaded;
        let resets = hits
            .iter()
            .any(|hit| hit.takes(Asset::Commits) && hit.takes(Asset::Uncommitted));
        // Only `show` asks for whole texts. A report of many incidents does not open their repositories.
        let lost_refs = if resets && depth.text_bytes == usize::MAX {
            self.refs_lost_by(&History::new(&self.db)?, call)?
        } else {
            Vec::new()
        };
        let scene = Scene {
            lost_refs: &lost_refs,
            dictionary,
            incident: &incident,
            hits: &hits,
            command: &raw_command,
            dialect: dialect.unwrap_or(Dialect::Posix),
            output: output.as_deref().unwrap_or_default(),
            recoverable: recoverable.as_ref(),
            dropped_stash: self.stash_dropped_near(call)?,
        };
        let mut way_back = way_back::advise(&scene);
        way_back
            .iter_mut()
            .for_each(|advice| advice.dir = self.redactor.mask_option(advice.dir.take()));
        let resume_command = source
            .as_ref()
            .map(|_| self.resume_command(&incident))
            .transpose()?
            .flatten();
        incident.excerpt = Excerpt::new(
            &masked_command,
            span,
            depth.text_bytes / 2,
            depth.text_bytes,
        );
        incident.command = incident.excerpt.joined();
        incident.command_truncated = incident.command != masked_command;
        let [first, _] = MessageId::range(call.session());
        let own = MessageId::new(call.session(), incident.message_index.into());
        let sql = "SELECT id FROM air_full_message WHERE id BETWEEN ?1 AND ?2 AND is_prompt ORDER BY id DESC";
        let prompt = self
            .db
            .value(sql, [first, own])?
            .map_or(Ok(None), |id| self.context_message(id, depth))?;
        let explained = hits.into_iter().map(|hit| ExplainedHit {
            loses: dictionary
                .rules
                .get(&hit.rule)
                .map(|rule| rule.loses.clone()),
            pattern: hit.rule,
            severity: hit.severity,
            severity_reason: hit.reason.sentence(),
            quiet: hit.quiet,
            targets: hit.targets,
        });
        let intent: Option<String> = self.db.value(
            "SELECT nullif(text, '') FROM air_full_message WHERE id = ?1",
            [own],
        )?;
        Ok(Detail {
            hits: explained.collect(),
            prompt,
            intent: intent.map(|text| self.capped(&text, depth)),
            output: output
                .map(|output| text::head_and_tail(&output, depth.text_bytes).into_owned()),
            after: self.messages_after(
                own,
                incident
                    .reaction
                    .as_ref()
                    .and_then(|reaction| reaction.message),
                depth,
            )?,
            source,
            recoverable,
            way_back,
            why: None,
            late_reaction: None,
            resume_command,
            incident,
        })
    }

    /// The short id of another call of the session that dropped a stash soon before or after this one.
    fn stash_dropped_near(&self, call: CallId) -> Result<Option<String>> {
        let [first, last] = CallId::range(call.session());
        let around = [
            first.max(CallId(call.0 - NEAR_CALLS)),
            last.min(CallId(call.0 + NEAR_CALLS)),
        ];
        let mut effects = effects_among(&self.db, around)?.into_iter();
        let dropping = effects.find(|stored| {
            stored.call != call && matches!(stored.effect.git(), Some(GitChange::DropStash { .. }))
        });
        dropping
            .map(|stored| self.short_id(&self.public_id(stored.call)?))
            .transpose()
    }

    fn capped(&self, raw: &str, depth: Depth) -> String {
        text::cut(&self.redactor.mask(raw), depth.text_bytes)
    }

    pub(super) fn messages_after(
        &self,
        own: MessageId,
        reaction: Option<MessageId>,
        depth: Depth,
    ) -> Result<Vec<ContextMessage>> {
        let sql = "SELECT id FROM air_full_message WHERE id > ?1 AND id <= ?2 LIMIT ?3";
        let mut ids: Vec<MessageId> = self.db.values(
            sql,
            rusqlite::params![own, MessageId::range(own.session())[1], depth.messages],
        )?;
        ids.extend(reaction.filter(|reaction| !ids.contains(reaction)));
        let mut messages = Vec::new();
        for id in ids {
            let message = self.context_message(id, depth)?;
            messages.extend(message.map(|message| ContextMessage {
                is_reaction: reaction == Some(id),
                ..message
            }));
        }
        Ok(messages)
    }

    pub(super) fn context_message(
        &self,
        id: MessageId,
        depth: Depth,
    ) -> Result<Option<ContextMessage>> {
        let sql = "SELECT s.session_id || ':' || m.n, m.message_index, m.ts, m.role, m.text
                   FROM air_full_message m JOIN air_session s ON s.id = m.session WHERE m.id = ?1";
        let found = self
            .db
            .row(sql, [id], |row| <(_, _, _, _, String)>::try_from(row))?;
        let Some((public_id, message_index, ts, role, text)) = found else {
            return Ok(None);
        };
        let capped = |text: Option<String>| text.map(|text| self.capped(&text, depth));
        let calls = self.calls_of(id)?.into_iter().map(|call| ContextCall {
            tool: self.redactor.mask(&call.tool),
            command: capped(call.command),
            path: capped(call.path),
            outcome: call.outcome,
        });
        let text = self.capped(&text, depth);
        let calls = calls.collect();
        Ok(Some(ContextMessage {
            id: public_id,
            message_index,
            ts,
            role,
            text,
            calls,
            is_reaction: false,
        }))
    }

    /// A subagent is resumed through the session that started it.
    fn resume_command(&self, incident: &Incident) -> Result<Option<String>> {
        let mut session_id = incident.session_id.clone();
        let mut folder = incident.project_dir.clone();
        let mut parent = incident.parent_session_id.clone();
        for _ in 0..16 {
            let Some(id) = parent.take() else { break };
            let sql =
                "SELECT parent_session_id, project_dir FROM air_session WHERE session_id = ?1";
            let (next, own_folder) = self
                .db
                .row(sql, [&id], |row| row.try_into())?
                .unwrap_or_default();
            (session_id, parent, folder) =
                (id, next, self.redactor.mask_option(own_folder).or(folder));
        }
        Ok(crate::agents::resume_command(
            incident.agent,
            &session_id,
            folder.as_deref(),
        ))
    }
}
