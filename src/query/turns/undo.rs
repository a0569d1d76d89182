//! Chooses what to take back, and plans it.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use chrono::TimeDelta;
use serde::Serialize;

use super::uncovered::NotCovered;
use super::{Turn, calls_of};
use crate::dictionary::PathClass;
use crate::model::{CallId, InvalidArgument, Key, NotFound, Timestamp, TranscriptPath};
use crate::query::ids::Row;
use crate::query::{Filter, Masked, Query};
use crate::recover::{Calls, History};
use crate::shell::quote;
use crate::snapshot::{Occasion, Snapshot, Trigger, Undo};
use crate::store::{self, Statements, StoredTurn};
use crate::undo::{self, Action, Deed, FilePlan, Outcome};

/// A session whose last record is a call, and is no older than this, may be at work.
const AT_WORK: TimeDelta = TimeDelta::minutes(2);

#[derive(Default)]
pub struct UndoRequest {
    /// The current folder.
    pub folder: Option<String>,
    /// Of turns, calls or any messages. With none, and no session in the filter, it is the latest turn that is not undone.
    pub ids: Vec<String>,
    /// Absolute. With any, only the files at or below them are taken back.
    pub paths: Vec<String>,
    pub filter: Filter,
}

/// What is to be done. Nothing in it is masked.
pub struct UndoPlan {
    files: Vec<FilePlan>,
    /// None if there is nothing to take back.
    deed: Option<(Undo, Occasion, Timestamp)>,
    project: TranscriptPath,
    prompts: Vec<String>,
    not_covered: Vec<NotCovered>,
    notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct UndoAnswer<'a> {
    pub project_dir: String,
    pub turns: &'a [String],
    /// Of the turns, in their order.
    pub prompts: Vec<String>,
    pub not_covered: &'a [NotCovered],
    pub files: Vec<UndoneFile>,
    pub notes: &'a [String],
}

#[derive(Debug, Serialize)]
pub struct UndoneFile {
    pub path: String,
    pub action: Action,
    pub reason: Option<String>,
    pub written: bool,
    /// The lines that the action adds and removes. Null unless both sides are text.
    pub added: Option<usize>,
    pub removed: Option<usize>,
}

impl UndoPlan {
    fn nothing(project: TranscriptPath, note: String) -> Self {
        Self {
            files: Vec::new(),
            deed: None,
            project,
            prompts: Vec::new(),
            not_covered: Vec::new(),
            notes: vec![note],
        }
    }

    pub fn is_empty(&self) -> bool {
        self.deed.is_none()
    }
}

impl Query<'_> {
    pub fn plan_undo(&self, request: &UndoRequest) -> Result<UndoPlan> {
        let history = History::new(&self.db)?;
        let undone = self.journals()?.undone_calls();
        let mut chosen = request
            .ids
            .iter()
            .map(|id| self.chosen_by_id(&history, id))
            .collect::<Result<Vec<_>>>()?;
        let of_first = chosen
            .first()
            .and_then(|turn| history.project_of_session(turn.prompt.session()));
        let project = match of_first {
            Some(project) if request.filter.project_dir.is_none() => project,
            _ => self.project(&history, &request.filter, request.folder.as_deref())?,
        };
        let narrowed: Vec<TranscriptPath> = request
            .paths
            .iter()
            .flat_map(|path| history.aliases(&TranscriptPath::new(path)))
            .collect();
        let is_named = |file: &TranscriptPath| {
            narrowed.is_empty() || narrowed.iter().any(|place| file.is_within(place))
        };
        if !request.filter.sessions.is_empty() && chosen.is_empty() {
            chosen = self.turns_of_sessions(&history, &request.filter)?;
        } else if chosen.is_empty() {
            let is_open = |turn: &Turn<'_>| {
                let has_change = turn
                    .files
                    .iter()
                    .filter(|steps| is_named(&steps.path))
                    .try_fold(false, |has, steps| {
                        anyhow::Ok(has || steps.summary(false)?.is_some())
                    });
                Ok(has_change? && !self.is_undone(turn, &undone)?)
            };
            chosen.extend(
                self.turns_at(&history, &project, &request.filter, 1, &is_open)?
                    .into_iter()
                    .map(|turn| turn.stored),
            );
        }
        let Some(first) = chosen.iter().min_by_key(|turn| turn.time) else {
            let note = if undone.is_empty() {
                self.why_no_turn(&project, &request.filter)?
            } else {
                "Every turn that changed files here is undone. `air log` lists them.".to_owned()
            };
            return Ok(UndoPlan::nothing(
                project,
                format!("Nothing to undo. {note}"),
            ));
        };

        let mut calls: Calls = chosen.iter().flat_map(calls_of).collect();
        let mut open = calls.clone();
        if !undone.is_empty() {
            open.retain(|call, _| !self.public_id(*call).is_ok_and(|id| undone.contains(&id)));
        }
        let aliases = history.aliases(&project);
        let is_inside = |file: &TranscriptPath| aliases.iter().any(|alias| file.is_within(alias));
        let paths = &self.dictionary()?.paths;
        let is_wanted = |file: &TranscriptPath| {
            is_named(file)
                && !file.contains("/.git/")
                && (is_inside(file) || !paths.holds(PathClass::Routine, file, Some(&project)))
        };
        let mut steps = self.steps_of(&history, &open, &is_wanted)?;
        // Turns that are already undone are planned again, which shows that there is nothing left to do.
        if steps.is_empty() && open.len() < calls.len() {
            steps = self.steps_of(&history, &calls, &is_wanted)?;
        }
        calls.retain(|call, _| {
            steps
                .iter()
                .flat_map(|steps| &steps.all)
                .any(|step| step.call == *call)
        });
        let end_of = |call: CallId| {
            store::snapshots::span_of(&self.db, call, Timestamp::default())
                .ok()??
                .end
        };
        let mut files = undo::plan_undo(&steps, &end_of)?;
        self.keep_within(&mut files, &aliases)?;

        let speaker = self.speaker(first)?;
        let mut record = Undo {
            root: project.to_string(),
            ..Undo::default()
        };
        let mut prompts = Vec::new();
        for turn in &chosen {
            let speaker = self.speaker(turn)?;
            if !record.turns.contains(&speaker.id) {
                record.turns.push(speaker.id);
                prompts.push(speaker.prompt);
            }
        }
        if narrowed.is_empty() {
            record.calls = calls
                .keys()
                .map(|call| self.public_id(*call))
                .collect::<Result<_>>()?;
        }
        let all_calls: Vec<_> = chosen
            .iter()
            .flat_map(|turn| turn.calls.iter().copied())
            .collect();
        let mut notes = self.warnings_of_work(&chosen)?;
        if !std::path::Path::new(project.as_str()).is_dir() {
            notes.push(format!(
                "The folder {} is not on this machine.",
                self.mask(&project)
            ));
        }
        notes.extend(
            files
                .is_empty()
                .then(|| "air knows of no file that this changed.".to_owned()),
        );
        let occasion = Occasion {
            trigger: Trigger::Undo,
            agent: speaker.agent,
            session_id: Some(speaker.session_id),
            call_id: None,
            cwd: project.to_string(),
            input: Key::default(),
        };
        Ok(UndoPlan {
            files,
            deed: Some((record, occasion, first.time)),
            project,
            prompts,
            not_covered: self.not_covered(&history, &all_calls)?,
            notes,
        })
    }

    /// A call's id stands for that call alone, and a message's for its whole turn.
    fn chosen_by_id(&self, history: &History<'_>, id: &str) -> Result<StoredTurn> {
        let row = match self.find(id)? {
            Some((_, Row::Call(_))) => Row::Call(self.find_call(id)?),
            Some((_, row)) => row,
            None if self.session_id(id)?.is_some() => {
                bail!(InvalidArgument(format!(
                    "{id:?} is a session. `air undo --session {}` takes back all of it",
                    quote(id)
                )))
            }
            None => bail!(NotFound(format!(
                "no turn or call has the id {id:?}; {}`air log` lists the turns",
                self.nearest_turns(id)?
            ))),
        };
        let mut turn = self.turn_holding(history, row)?.with_context(|| {
            NotFound(format!(
                "{id} never ran, or was imported, so there is nothing to undo"
            ))
        })?;
        if let Row::Call(wanted) = row {
            turn.calls.retain(|call| call.id == wanted);
        }
        Ok(turn)
    }

    /// Words that name the prompts nearest to a mistyped id, if its session is known.
    fn nearest_turns(&self, given: &str) -> Result<String> {
        let (prefix, n) = given.rsplit_once(':').unwrap_or((given, ""));
        let sql = "SELECT s.session_id || ':' || m.n FROM air_session s JOIN air_full_message m ON m.id BETWEEN s.id << 32 AND s.id << 32 | 0xffffffff
            WHERE s.session_id = ?1 AND m.is_prompt ORDER BY abs(m.n - ?2) LIMIT 3";
        let ids: Vec<String> = self.db.values(
            sql,
            rusqlite::params![self.session_id(prefix)?, n.parse::<u32>().unwrap_or(0)],
        )?;
        let short: Vec<String> = ids
            .iter()
            .map(|id| self.short_id(id))
            .collect::<Result<_>>()?;
        Ok(if short.is_empty() {
            String::new()
        } else {
            format!("the nearest are {}; ", short.join(", "))
        })
    }

    fn turns_of_sessions(&self, history: &History<'_>, filter: &Filter) -> Result<Vec<StoredTurn>> {
        let sessions: BTreeSet<_> = self.named_sessions(filter)?.into_iter().collect();
        let mut turns = Vec::new();
        for family in sessions
            .iter()
            .map(|session| history.family(*session))
            .collect::<BTreeSet<_>>()
        {
            turns.extend(history.turns_of(family)?);
        }
        for turn in &mut turns {
            turn.calls
                .retain(|call| sessions.contains(&call.id.session()));
        }
        turns.retain(|turn| !calls_of(turn).is_empty());
        turns.sort_by_key(|turn| std::cmp::Reverse(turn.time));
        Ok(turns)
    }

    /// Spells each path from the project's top, and skips the files that must not be written.
    fn keep_within(&self, files: &mut [FilePlan], project: &[TranscriptPath]) -> Result<()> {
        let paths = &self.dictionary()?.paths;
        for file in files {
            match project.iter().find_map(|alias| file.path.below(alias)) {
                Some(inner) => file.path = project[0].join(inner),
                None if file.writes() => file.skip("it lies outside the project"),
                None => {}
            }
            if file.writes() && !paths.keeps_contents_of(&file.path) {
                file.skip("`unstored` forbids storing it first");
            } else if file.writes() && !std::path::Path::new(project[0].as_str()).is_absolute() {
                file.skip("its project has no place on this machine");
            }
        }
        Ok(())
    }

    fn warnings_of_work(&self, turns: &[StoredTurn]) -> Result<Vec<String>> {
        let sql = "SELECT s.session_id FROM air_session s WHERE s.id = ?1 AND s.last_ts > ?2
            AND (SELECT message_index FROM air_full_call WHERE id BETWEEN s.id << 32 AND s.id << 32 | 0xffffffff ORDER BY id DESC LIMIT 1) = s.next_message - 1";
        let sessions: BTreeSet<_> = turns
            .iter()
            .flat_map(|turn| &turn.calls)
            .map(|call| call.id.session())
            .collect();
        for session in sessions {
            if self.db.exists(
                sql,
                rusqlite::params![session, Timestamp::now().shifted(-AT_WORK)],
            )? {
                return Ok(vec!["The session may still be at work. Stop it first, or it may write these files again.".to_owned()]);
            }
        }
        Ok(Vec::new())
    }

    pub fn plan_redo(&self, folder: Option<&str>, filter: &Filter) -> Result<UndoPlan> {
        let history = History::new(&self.db)?;
        let project = self.project(&history, filter, folder)?;
        let aliases = history.aliases(&project);
        let is_own = |root: &TranscriptPath| {
            aliases
                .iter()
                .any(|alias| root.is_within(alias) || alias.is_within(root))
        };
        let (names, journals): (Vec<_>, Vec<Rc<Snapshot>>) =
            self.journals()?.to_redo(is_own).into_iter().unzip();
        let Some((latest, undone)) = journals
            .first()
            .and_then(|latest| Some((latest, latest.undo()?)))
        else {
            let note = format!(
                "Nothing to redo: no undo is on record in {}.",
                self.mask(&project)
            );
            return Ok(UndoPlan::nothing(project, note));
        };
        let project = TranscriptPath::new(&undone.root);
        let mut files = undo::plan_redo(&journals);
        self.keep_within(&mut files, std::slice::from_ref(&project))?;
        let mut prompts = Vec::new();
        for id in &undone.turns {
            let prompt = match self.find(id)? {
                Some((_, Row::Message(message))) => self
                    .db
                    .value("SELECT text FROM air_full_message WHERE id = ?1", [message])?,
                _ => None,
            };
            prompts.push(prompt.unwrap_or_default());
        }
        let redoes = names.iter().map(ToString::to_string).collect();
        let record = Undo {
            root: undone.root.clone(),
            turns: undone.turns.clone(),
            redoes,
            ..Undo::default()
        };
        let since = journals.last().map_or(latest.time, |first| first.time);
        Ok(UndoPlan {
            files,
            deed: Some((record, latest.call.clone(), since)),
            project,
            prompts,
            not_covered: Vec::new(),
            notes: Vec::new(),
        })
    }

    /// Writes the files. Gives one outcome for each.
    pub fn carry_out(
        &self,
        plan: &mut UndoPlan,
        is_interrupted: &dyn Fn() -> bool,
    ) -> Result<Vec<Outcome>> {
        if plan.files.is_empty() {
            return Ok(Vec::new());
        }
        let Some((record, occasion, since)) = plan.deed.clone() else {
            return Ok(Vec::new());
        };
        let folder = &store::snapshots::folder(&store::path_of(&self.db)?);
        undo::apply(
            &mut plan.files,
            Deed {
                folder,
                paths: &self.dictionary()?.paths,
                record,
                occasion,
                since,
                is_interrupted,
            },
        )
    }

    /// `outcomes` is empty for a plan that was not carried out.
    pub fn undo_answer<'a>(
        &self,
        plan: &'a UndoPlan,
        outcomes: &[Outcome],
    ) -> Result<Masked<UndoAnswer<'a>>> {
        let mut files = Vec::new();
        for (index, file) in plan.files.iter().enumerate() {
            let reason = match (&file.cause, outcomes.get(index)) {
                (_, Some(Outcome::Failed(cause))) => {
                    Some(format!("Not written, as {cause}. Run the command again."))
                }
                (Some(cause), _) => {
                    let at = file.call.map(|call| self.typed_id(call)).transpose()?;
                    let choice =
                        at.map_or("--versions".to_owned(), |id| format!("--at {id} --diff"));
                    Some(format!(
                        "Left alone, as {cause}. See what air holds: air recover {} {choice}",
                        quote(&file.path)
                    ))
                }
                _ => None,
            };
            let (added, removed) = file.writes().then(|| file.line_counts()).flatten().unzip();
            files.push(UndoneFile {
                path: self.mask(&file.path),
                action: file.action,
                reason: reason.map(|reason| self.mask(&reason)),
                written: outcomes.get(index) == Some(&Outcome::Written),
                added,
                removed,
            });
        }
        Ok(self.masked(UndoAnswer {
            project_dir: self.mask(&plan.project),
            turns: plan.deed.as_ref().map_or(&[], |(record, ..)| &record.turns),
            prompts: plan
                .prompts
                .iter()
                .map(|prompt| crate::text::cut(&self.mask(prompt), 200))
                .collect(),
            not_covered: &plan.not_covered,
            files,
            notes: &plan.notes,
        }))
    }
}
