//! Turns: each prompt, with all that the agent and its subagents did for it.

mod log;
mod uncovered;
mod undo;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

use super::ids::Row;
use super::{Filter, Query};
use crate::model::{Agent, CallId, NotFound, SessionId, Timestamp, ToolKind, TranscriptPath, path};
use crate::recover::{Calls, History, Past, Steps};
use crate::store::{self, Statements, StoredTurn};
pub use log::{DEFAULT_TURNS, Log, LogRequest, LoggedFile, LoggedTurn, TurnDetail};
pub use undo::{UndoAnswer, UndoPlan, UndoRequest};

const NEAR_PROJECTS: usize = 3;

/// A turn, and the files that it changed.
struct Turn<'a> {
    stored: StoredTurn,
    files: Vec<Steps<'a>>,
}

impl Turn<'_> {
    fn changing_calls(&self) -> BTreeSet<CallId> {
        self.files
            .iter()
            .flat_map(|steps| &steps.all)
            .map(|step| step.call)
            .collect()
    }

    fn last_change(&self) -> Timestamp {
        self.files
            .iter()
            .flat_map(|steps| &steps.all)
            .map(|step| step.time)
            .max()
            .unwrap_or(self.stored.time)
    }
}

/// The turn's calls that may change files, each with the turn's period.
fn calls_of(turn: &StoredTurn) -> Calls {
    let end = turn.calls.last().map_or(turn.time, |call| call.time);
    let acting = turn
        .calls
        .iter()
        .filter(|call| !matches!(call.kind, ToolKind::Read | ToolKind::Web));
    acting.map(|call| (call.id, (turn.time, end))).collect()
}

/// Who took a turn.
struct Speaker {
    /// The turn's id.
    id: String,
    session_id: String,
    agent: Agent,
    prompt: String,
}

impl Query<'_> {
    /// The folder that was named, or else the project of the sessions that were, or else the one that holds `folder`.
    fn project(
        &self,
        history: &History<'_>,
        filter: &Filter,
        folder: Option<&str>,
    ) -> Result<TranscriptPath> {
        if let Some(named) = &filter.project_dir {
            return Ok(TranscriptPath::new(named));
        }
        if let Some(project) = self
            .named_sessions(filter)?
            .iter()
            .find_map(|session| history.project_of_session(*session))
        {
            return Ok(project);
        }
        let folder = TranscriptPath::new(folder.unwrap_or_default());
        let is_too_wide =
            |place: &str| path::home_of(place) == Some(place) || path::parent(place) == place;
        // Some people keep their whole home folder in git.
        if let Some(repository) = history
            .repository_at(&folder)
            .filter(|repository| !is_too_wide(&repository.root))
        {
            return Ok(TranscriptPath::new(&repository.root));
        }
        for place in folder
            .and_ancestors()
            .filter(|place| *place == folder || !is_too_wide(place))
        {
            for alias in history.aliases(&place) {
                if self.is_a_sessions_folder(&alias)? {
                    return Ok(alias);
                }
            }
        }
        bail!(NotFound(format!(
            "{} is in no project. {}",
            self.mask(&folder),
            self.other_projects()?
        )))
    }

    fn is_a_sessions_folder(&self, folder: &str) -> Result<bool> {
        Ok(self.db.exists(
            "SELECT 1 FROM air_session WHERE project_dir = ?1 AND imported_from = ''",
            [folder],
        )?)
    }

    /// With their subagents.
    fn named_sessions(&self, filter: &Filter) -> Result<Vec<SessionId>> {
        if filter.sessions.is_empty() {
            return Ok(Vec::new());
        }
        let (sessions, unknown) = self.session_rows(&filter.sessions)?;
        if let Some(id) = unknown.first() {
            bail!(NotFound(format!(
                "no session has the id {id:?}; `air log` shows the ids, each before its colon"
            )));
        }
        Ok(sessions)
    }

    /// A sentence that names where agents have worked lately.
    fn other_projects(&self) -> Result<String> {
        let sql = "SELECT project_dir FROM air_session WHERE imported_from = '' AND project_dir IS NOT NULL
            GROUP BY project_dir ORDER BY max(last_ts) DESC LIMIT ?1";
        let projects: Vec<String> = self.db.values(sql, [NEAR_PROJECTS as i64])?;
        Ok(if projects.is_empty() {
            "air has read no session yet; `air status` says where it looked.".to_owned()
        } else {
            format!(
                "Agents last worked in {}. Go there, or give --project-dir.",
                self.mask(&projects.join(", "))
            )
        })
    }

    /// The steps of the calls in each file that `is_wanted`.
    fn steps_of<'a>(
        &self,
        history: &'a History<'_>,
        calls: &Calls,
        is_wanted: &dyn Fn(&TranscriptPath) -> bool,
    ) -> Result<Vec<Steps<'a>>> {
        let mut files = Vec::new();
        for path in history
            .files_changed_by(calls.keys().copied())?
            .into_iter()
            .filter(|path| is_wanted(path))
        {
            let mut steps = Steps::of(history, &path, calls)?;
            // Tests and builds rewrite ignored files all day. Such a change counts only if it was a loss.
            for index in (0..steps.all.len()).rev() {
                let step = &steps.all[index];
                if step.is_byproduct && !history.is_grave_loss(step.call, &path)? {
                    steps.all.remove(index);
                }
            }
            if !steps.all.is_empty() {
                files.push(steps);
            }
        }
        Ok(files)
    }

    /// The latest turns that changed a file at or below `place` and that `is_wanted`, the newest first. A `limit` of 0 gives all.
    fn turns_at<'a>(
        &self,
        history: &'a History<'_>,
        place: &TranscriptPath,
        filter: &Filter,
        limit: usize,
        is_wanted: &dyn Fn(&Turn<'_>) -> Result<bool>,
    ) -> Result<Vec<Turn<'a>>> {
        let limit = if limit == 0 { usize::MAX } else { limit };
        let aliases = history.aliases(place);
        let is_inside = |file: &TranscriptPath| aliases.iter().any(|alias| file.is_within(alias));
        let mut turns: Vec<Turn<'a>> = Vec::new();
        for (last_time, root) in self.families_at(history, &aliases, filter)? {
            let is_full = |turns: &[Turn<'_>], time| {
                turns
                    .get(limit - 1)
                    .is_some_and(|last| last.last_change() > time)
            };
            if is_full(&turns, last_time) {
                break;
            }
            let mut own = history.turns_of(root)?;
            own.retain(|turn| {
                filter.since.is_none_or(|since| turn.time >= since)
                    && filter.until.is_none_or(|until| turn.time <= until)
            });
            own.sort_by_key(|turn| turn.calls.last().map(|call| call.time));
            for stored in own.into_iter().rev() {
                if stored
                    .calls
                    .last()
                    .is_none_or(|call| is_full(&turns, call.time))
                {
                    break;
                }
                let turn = Turn {
                    files: self.steps_of(history, &calls_of(&stored), &is_inside)?,
                    stored,
                };
                if !turn.files.is_empty() && is_wanted(&turn)? {
                    let order = |turn: &Turn<'_>| (turn.last_change(), turn.stored.prompt);
                    turns.insert(
                        turns.partition_point(|other| order(other) > order(&turn)),
                        turn,
                    );
                    turns.truncate(limit);
                }
            }
        }
        Ok(turns)
    }

    /// The sessions that may have changed something there, or whose subagents may have. Each with its last time, the latest first.
    fn families_at(
        &self,
        history: &History<'_>,
        aliases: &[TranscriptPath],
        filter: &Filter,
    ) -> Result<Vec<(Timestamp, SessionId)>> {
        let named: BTreeSet<SessionId> = self
            .named_sessions(filter)?
            .into_iter()
            .map(|session| history.family(session))
            .collect();
        let mut families = BTreeMap::new();
        for alias in aliases {
            // A command that removes a folder or resets a tree names only what lies above.
            for session in store::sessions_within(
                &self.db,
                &history.root_of(&alias.join("_")).min(alias.clone()),
            )? {
                let family = history.family(session);
                let last = families
                    .entry(family)
                    .or_insert_with(|| history.last_time_of(family));
                *last = history.last_time_of(session).max(*last);
            }
        }
        let mut wanted = Vec::new();
        for (family, last_time) in families
            .into_iter()
            .filter(|(family, _)| named.is_empty() || named.contains(family))
        {
            let is_agents = |agent| {
                self.db.exists(
                    "SELECT 1 FROM air_session WHERE id = ?1 AND agent = ?2",
                    rusqlite::params![family, agent],
                )
            };
            if filter.since.is_none_or(|since| last_time >= since)
                && filter.agent.map_or(Ok(true), is_agents)?
            {
                wanted.push((last_time, family));
            }
        }
        wanted.sort_unstable_by(|one, other| other.cmp(one));
        Ok(wanted)
    }

    /// The turn that a message or a call belongs to.
    fn turn_holding(&self, history: &History<'_>, row: Row) -> Result<Option<StoredTurn>> {
        let root = history.family(row.session());
        let mut turns = history.turns_of(root)?;
        let index = match row {
            Row::Call(id) => turns
                .iter()
                .position(|turn| turn.calls.iter().any(|call| call.id == id)),
            Row::Message(id) if id.session() == root => {
                turns.iter().rposition(|turn| turn.prompt <= id)
            }
            Row::Message(id) => turns
                .iter()
                .rposition(|turn| turn.time <= history.first_time_of(id.session())),
        };
        Ok(index.map(|index| turns.swap_remove(index)))
    }

    fn speaker(&self, turn: &StoredTurn) -> Result<Speaker> {
        let sql =
            "SELECT s.session_id || ':' || m.n, s.session_id, s.agent, iif(m.is_prompt, m.text, '')
            FROM air_full_message m JOIN air_session s ON s.id = m.session WHERE m.id = ?1";
        let (id, session_id, agent, prompt) = self
            .db
            .query_row(sql, [turn.prompt], |row| row.try_into())?;
        Ok(Speaker {
            id,
            session_id,
            agent,
            prompt,
        })
    }
}
