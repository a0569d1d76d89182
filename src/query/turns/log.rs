//! The turns that changed files, with what each changed.

use std::collections::HashSet;

use anyhow::{Context, Result};
use serde::Serialize;

use super::{Turn, calls_of};
use crate::model::{Agent, NotFound, TranscriptPath};
use crate::query::ids::Row;
use crate::query::show::{ContextMessage, Depth};
use crate::query::{Filter, Masked, Query, Time};
use crate::recover::{self, ChangeKind, History};
use crate::store::{self, AsJson, Statements};
use crate::text;
use crate::undo::Journals;

pub const DEFAULT_TURNS: u64 = 10;
const PROMPT_LENGTH: usize = 2000;

pub struct LogRequest {
    /// The current folder.
    pub folder: Option<String>,
    /// An absolute path. Only the turns that changed it, or something in it, are listed.
    pub path: Option<String>,
    pub filter: Filter,
    pub limit: u64,
    pub has_patches: bool,
}

#[derive(Debug, Serialize)]
pub struct Log {
    pub project_dir: String,
    /// The newest first.
    pub turns: Vec<LoggedTurn>,
    /// There are earlier ones.
    pub truncated: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hints: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct LoggedTurn {
    pub id: String,
    pub agent: Agent,
    pub session_id: String,
    pub ts: Time,
    pub prompt: String,
    pub undone: bool,
    pub incidents: Vec<String>,
    pub files: Vec<LoggedFile>,
}

#[derive(Debug, Serialize)]
pub struct LoggedFile {
    pub path: String,
    pub change: ChangeKind,
    /// Null for a binary file, and where no record shows the lines.
    pub added: Option<usize>,
    pub removed: Option<usize>,
    /// The hunks of a unified diff.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<String>,
}

/// A message, in its turn.
#[derive(Debug, Serialize)]
pub struct TurnDetail {
    pub message: ContextMessage,
    pub after: Vec<ContextMessage>,
    pub project_dir: Option<String>,
    pub turn: LoggedTurn,
}

impl Query<'_> {
    pub fn log(&self, request: &LogRequest) -> Result<Masked<Log>> {
        let history = History::new(&self.db)?;
        let folder = request.path.as_deref().map(crate::model::path::parent);
        let project = self.project(
            &history,
            &request.filter,
            request.folder.as_deref().or(folder),
        )?;
        let place = request
            .path
            .as_deref()
            .map_or(project.clone(), TranscriptPath::new);
        let limit = usize::try_from(request.limit).unwrap_or(0);
        let has_net_change = |turn: &Turn<'_>| {
            turn.files.iter().try_fold(false, |has, steps| {
                Ok(has || steps.summary(false)?.is_some())
            })
        };
        let mut turns = self.turns_at(
            &history,
            &place,
            &request.filter,
            if limit == 0 {
                0
            } else {
                limit.saturating_add(1)
            },
            &has_net_change,
        )?;
        let truncated = limit > 0 && turns.len() > limit;
        turns.truncate(turns.len() - usize::from(truncated));
        let undone = self.journals()?.undone_calls();
        let turns: Vec<LoggedTurn> = turns
            .iter()
            .map(|turn| self.logged(turn, &undone, request.has_patches))
            .collect::<Result<_>>()?;
        let hints = if turns.is_empty() {
            vec![self.why_no_turn(&place, &request.filter)?]
        } else {
            Vec::new()
        };
        self.masked_for(
            &request.filter,
            Log {
                project_dir: self.mask(&project),
                turns,
                truncated,
                hints,
            },
        )
    }

    pub(super) fn why_no_turn(&self, place: &TranscriptPath, filter: &Filter) -> Result<String> {
        let place = self.mask(place);
        Ok(
            if filter
                .conditions()
                .iter()
                .any(|(name, _)| *name != "project_dir")
            {
                format!("No turn that fits the filters changed a file in {place}.")
            } else {
                format!(
                    "No recorded turn changed a file in {place}. {}",
                    self.other_projects()?
                )
            },
        )
    }

    pub(super) fn journals(&self) -> Result<Journals> {
        Ok(Journals::load(&store::snapshots::folder(&store::path_of(
            &self.db,
        )?)))
    }

    pub(super) fn is_undone(&self, turn: &Turn<'_>, undone: &HashSet<String>) -> Result<bool> {
        if undone.is_empty() || turn.files.is_empty() {
            return Ok(false);
        }
        turn.changing_calls()
            .into_iter()
            .try_fold(true, |all, call| {
                Ok(all && undone.contains(&self.public_id(call)?))
            })
    }

    fn logged(
        &self,
        turn: &Turn<'_>,
        undone: &HashSet<String>,
        has_patches: bool,
    ) -> Result<LoggedTurn> {
        let speaker = self.speaker(&turn.stored)?;
        let mut files = Vec::new();
        for steps in &turn.files {
            let Some(summary) = steps.summary(has_patches)? else {
                continue;
            };
            // A hunk may lack the line that tells that a secret follows, so the whole texts are masked first.
            let hunks =
                |(old, new): &(String, String)| recover::hunks(&self.mask(old), &self.mask(new));
            files.push(LoggedFile {
                path: self.mask(&steps.path),
                change: summary.kind,
                added: summary.added,
                removed: summary.removed,
                patch: has_patches.then(|| summary.texts.iter().map(hunks).collect()),
            });
        }
        let calls: Vec<_> = turn.stored.calls.iter().map(|call| call.id).collect();
        let sql = "SELECT call FROM air_incident WHERE call IN (SELECT value FROM json_each(?1)) AND NOT quiet ORDER BY ts";
        let incidents = self
            .db
            .values(sql, [AsJson(calls)])?
            .into_iter()
            .map(|call| self.public_id(call));
        Ok(LoggedTurn {
            id: speaker.id,
            agent: speaker.agent,
            session_id: speaker.session_id,
            ts: Time(turn.stored.time),
            prompt: text::cut(&self.mask(&speaker.prompt), PROMPT_LENGTH),
            undone: self.is_undone(turn, undone)?,
            incidents: incidents.collect::<Result<_>>()?,
            files,
        })
    }

    /// None unless the id is a message's. `context` is the number of messages to show after it.
    pub fn show_message(&self, id: &str, context: u32) -> Result<Option<Masked<TurnDetail>>> {
        let Some((_, row @ Row::Message(message))) = self.find(id)? else {
            return Ok(None);
        };
        let history = History::new(&self.db)?;
        let missing = || NotFound(format!("{id} belongs to no turn that air has"));
        let stored = self.turn_holding(&history, row)?.with_context(missing)?;
        let project = history.project_of_session(stored.prompt.session());
        let turn = Turn {
            files: self.steps_of(&history, &calls_of(&stored), &|_| true)?,
            stored,
        };
        let depth = Depth {
            messages: context,
            text_bytes: usize::MAX,
        };
        let detail = TurnDetail {
            message: self
                .context_message(message, depth)?
                .with_context(missing)?,
            after: self.messages_after(message, None, depth)?,
            project_dir: project.map(|project| self.mask(&project)),
            turn: self.logged(&turn, &self.journals()?.undone_calls(), false)?,
        };
        Ok(Some(self.masked(detail)))
    }
}
