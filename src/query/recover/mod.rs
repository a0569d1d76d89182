//! What can come back, masked.

mod items;

use std::collections::BTreeSet;

use anyhow::{Result, bail};
pub use items::{Item, Progress};
use items::{items_at, items_of};
use serde::Serialize;

use super::LostRef;
use super::ids::Row;
use super::recoverable::Recoverable;
use super::{Bound, Masked, Query, Time, Zone, parse_moment};
use crate::dictionary::PathClass;
use crate::model::{
    CallId, InvalidArgument, MessageId, NotFound, Outcome, Timestamp, TranscriptPath, path,
    vocabulary,
};
use crate::recover::OnDisk;
use crate::recover::{self, History, Source, State, Wanted};
use crate::shell::quote;
use crate::store::{self, Statements};
use crate::text::counted;
use std::path::Path;

/// Where the commands that air suggests put the files.
const SUGGESTED_FOLDER: &str = "recovered";
const PROMPT_LENGTH: usize = 200;

#[derive(Debug, Default, Clone)]
pub struct Request {
    /// Files, folders, bare names and ids of incidents.
    pub targets: Vec<String>,
    /// Where relative paths start. Without it they are bare names.
    pub folder: Option<String>,
    /// A time, or the id of a call or a message.
    pub at: Option<String>,
    /// Whether a time without an offset is local, and not UTC.
    pub is_local_time: bool,
}

/// The files that a request stands for.
pub struct Gathered {
    pub items: Vec<Item>,
    pub refs: Vec<LostRef>,
    pub notes: Vec<String>,
    /// A bare name that fits several places.
    pub ambiguous: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Plan {
    pub files: Vec<PlannedFile>,
    /// The branches, tags and commits that were taken. Only git can bring those back.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refs: Vec<LostRef>,
    /// What carries it out. Null if nothing can come back, or it was carried out.
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct PlannedFile {
    pub path: String,
    pub state: State,
    pub source: Option<Source>,
    pub as_of: Option<Time>,
    pub destroyed_by: Option<String>,
    pub bytes: Option<u64>,
    /// How what is at `path` compared with this version when the plan was made.
    pub on_disk: OnDisk,
    pub written_to: Option<String>,
    /// Null unless air was asked to write, and had something to write.
    pub write_status: Option<WriteStatus>,
    /// Where `--force` kept the file that it replaced.
    pub kept_as: Option<String>,
    pub reason: Option<String>,
    /// In a list of versions, the value of `--at` that chooses this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<At>,
    #[serde(flatten)]
    pub origin: Option<Origin>,
}

/// In a list of versions, how one came about.
#[derive(Debug, Serialize)]
pub struct Origin {
    /// Of the turn that made it. Null if no call did.
    pub prompt: Option<String>,
    /// The lines by which it differs from the version before it. Null unless both are whole texts.
    pub added: Option<usize>,
    pub removed: Option<usize>,
}

vocabulary! {
    WriteStatus, "write status" {
        Written = "written",
        Replaced = "replaced",
        AlreadyThere = "already_there",
        /// Another file is there, and was left alone.
        Differs = "differs",
        /// It was refused, or could not be written.
        Failed = "failed",
    }
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum At {
    Call(String),
    Time(Timestamp),
}

/// Each version is a file of the plan, the oldest first.
pub type Versions = Plan;

enum Target {
    Call(CallId, Timestamp, Outcome),
    /// `is_typed`: the user gave this very path, and not only its end.
    Places {
        places: Vec<TranscriptPath>,
        is_typed: bool,
    },
}

impl Query<'_> {
    /// Writes nothing, and gives no contents.
    pub fn recover(&self, request: &Request) -> Result<Masked<Plan>> {
        let plan = self.plan(&self.gather(request, &|_, _| {})?, request)?;
        Ok(self.masked(plan))
    }

    pub fn versions(&self, request: &Request) -> Result<Masked<Versions>> {
        let history = History::new(&self.db)?;
        let mut files = Vec::new();
        let gathered = self.gather_from(&history, request, &|_, _| {})?;
        for item in &gathered.items {
            for listed in recover::versions(&history, &item.path)? {
                let choice = listed.choice;
                let at = match choice.wanted {
                    Wanted::Before(call, _) | Wanted::TakenBy(call, _) => {
                        Some(At::Call(self.public_id(call)?))
                    }
                    Wanted::At(time) => Some(At::Time(time)),
                    Wanted::Lost => None,
                };
                let (added, removed) = listed.line_counts.unzip();
                let prompt = listed
                    .made_by
                    .map(|call| self.prompt_of(call))
                    .transpose()?
                    .flatten();
                files.push(PlannedFile {
                    at,
                    on_disk: listed.on_disk,
                    origin: Some(Origin {
                        prompt,
                        added,
                        removed,
                    }),
                    ..self.describe(&Item::new(&history, item.path.clone(), choice, None))?
                });
            }
        }
        Ok(self.masked(Plan {
            files,
            refs: gathered.refs,
            command: None,
            notes: gathered.notes,
        }))
    }

    fn prompt_of(&self, call: CallId) -> Result<Option<String>> {
        let turn: Option<String> = self
            .db
            .value("SELECT turn_id FROM air_turn WHERE call = ?1", [call])?
            .flatten();
        let Some((_, Row::Message(message))) = self.find(&turn.unwrap_or_default())? else {
            return Ok(None);
        };
        let text: Option<String> = self.db.value(
            "SELECT text FROM air_full_message WHERE id = ?1 AND is_prompt",
            [message],
        )?;
        Ok(text.map(|text| crate::text::cut(&self.mask(&text), PROMPT_LENGTH)))
    }

    /// Plans what the incident took, and counts it. None if nothing of it can come back.
    pub(super) fn planned_for(&self, call: CallId) -> Result<Option<Recoverable>> {
        let Some((time, _)) = store::time_and_outcome(&self.db, call)?
            .filter(|(_, outcome)| *outcome != Outcome::Blocked)
        else {
            return Ok(None);
        };
        let history = History::new(&self.db)?;
        let mut items = items_of(
            &history,
            call,
            time,
            Wanted::TakenBy(call, time),
            &|_, _| {},
        )?;
        // A log that the same call wrote over is no answer to the loss of a database.
        let at_stake = history.paths_at_stake(call)?;
        items.retain(|item| {
            at_stake.is_empty() || at_stake.iter().any(|place| item.path.is_within(place))
        });
        Ok(Recoverable::planned(
            items.iter().map(|item| item.version.state),
            &self.short_id(&self.public_id(call)?)?,
        ))
    }

    pub fn gather(&self, request: &Request, progress: Progress<'_>) -> Result<Gathered> {
        self.gather_from(&History::new(&self.db)?, request, progress)
    }

    fn gather_from(
        &self,
        history: &History<'_>,
        request: &Request,
        progress: Progress<'_>,
    ) -> Result<Gathered> {
        if request.targets.is_empty() {
            bail!(InvalidArgument(
                "name a file, a folder or an incident's id".into()
            ));
        }
        let at = request
            .at
            .as_deref()
            .map(|at| self.wanted_at(at, request.is_local_time))
            .transpose()?;
        let mut gathered = Gathered {
            items: Vec::new(),
            refs: Vec::new(),
            notes: Vec::new(),
            ambiguous: None,
        };
        for given in &request.targets {
            let shown = self.mask(given);
            let known = gathered.items.len();
            match self.target(history, given, request.folder.as_deref())? {
                Target::Call(_, _, Outcome::Blocked) if at.is_none() => gathered.notes.push(
                    format!("{shown} was blocked and never ran, so nothing was lost."),
                ),
                Target::Call(call, time, _) => {
                    gathered.items.extend(items_of(
                        history,
                        call,
                        time,
                        at.unwrap_or(Wanted::TakenBy(call, time)),
                        progress,
                    )?);
                    let refs = self.refs_lost_by(history, call)?;
                    let is_nothing = gathered.items.len() == known && refs.is_empty();
                    gathered.refs.extend(refs);
                    if is_nothing {
                        gathered.notes.push(format!("air knows of no file that {shown} took anything from. `air show {}` has other ways back.", quote(&shown)));
                    }
                }
                Target::Places { places, is_typed } => {
                    if places.len() > 1 {
                        gathered.notes.push(format!(
                            "{shown} fits {}. Give more of its path to choose one.",
                            counted(places.len(), "place")
                        ));
                        gathered.ambiguous = Some(shown.clone());
                    }
                    for place in &places {
                        gathered.items.extend(items_at(
                            history,
                            place,
                            is_typed,
                            at.unwrap_or(Wanted::Lost),
                            progress,
                        )?);
                    }
                    let new = &gathered.items[known..];
                    let place = &places[0];
                    let refs = self.refs_named(history, given, request.folder.as_deref())?;
                    if !refs.is_empty() {
                        gathered.refs.extend(refs);
                    } else if new.is_empty()
                        && let Some(at) = &request.at
                    {
                        bail!(NotFound(format!(
                            "air knows of no {shown} at {}; `--versions` lists what it knows",
                            self.mask(at)
                        )));
                    } else if new.is_empty() {
                        bail!(NotFound(format!(
                            "air knows nothing of {}{}{}",
                            self.mask(place),
                            self.suggestion(history, place, "; the nearest are ")?,
                            self.empty_ledger()?
                                .map(|hint| format!(". {hint}"))
                                .unwrap_or_default()
                        )));
                    } else if new.iter().all(|item| item.version.state == State::Unknown)
                        && history.files_at(place)?.is_empty()
                    {
                        gathered.notes.extend(
                            Some(self.suggestion(
                                history,
                                place,
                                "The nearest paths that air knows are ",
                            )?)
                            .filter(|note| !note.is_empty()),
                        );
                    }
                }
            }
        }
        let is_saved = |item: &Item| item.version.source == Some(Source::Snapshot);
        if gathered.items.len() > 1
            && !gathered.items.iter().any(is_saved)
            && gathered.ambiguous.is_none()
        {
            gathered
                .notes
                .push("A file that no transcript or commit shows is not listed.".to_owned());
        }
        if gathered
            .items
            .iter()
            .all(|item| item.version.body.is_none())
            && gathered.refs.is_empty()
        {
            gathered
                .notes
                .extend(self.empty_ledger()?.map(str::to_owned));
        }
        let mut seen = BTreeSet::new();
        gathered.items.retain(|item| seen.insert(item.path.clone()));
        Ok(gathered)
    }

    fn empty_ledger(&self) -> Result<Option<&'static str>> {
        let is_empty = self.db.exists(
            "SELECT 1 FROM air_full_call WHERE NOT EXISTS (SELECT 1 FROM air_operation) AND NOT EXISTS (SELECT 1 FROM air_effect)",
            [],
        )?;
        Ok(is_empty.then_some("This database holds no file operations. Imports carry none, and after an upgrade `air ingest` fills them in."))
    }

    fn suggestion(&self, history: &History<'_>, place: &str, lead: &str) -> Result<String> {
        let nearest = history.nearest(place)?;
        Ok(if nearest.is_empty() {
            String::new()
        } else {
            format!("{lead}{}", self.mask(&nearest.join(", ")))
        })
    }

    fn wanted_at(&self, given: &str, is_local_time: bool) -> Result<Wanted> {
        let cause = match parse_moment(
            given,
            Bound::End,
            if is_local_time {
                Zone::Local
            } else {
                Zone::Utc
            },
        ) {
            Ok(time) => return Ok(Wanted::At(time)),
            Err(cause) => cause,
        };
        match self.find(given)? {
            None => bail!(InvalidArgument(format!(
                "{given:?} is neither an id nor a time: {cause}"
            ))),
            Some((_, Row::Message(message))) => return self.wanted_at_message(message),
            Some((_, Row::Call(_))) => {}
        }
        let call = self.find_call(given)?;
        Ok(Wanted::Before(
            call,
            store::time_and_outcome(&self.db, call)?
                .map(|(time, _)| time)
                .unwrap_or_default(),
        ))
    }

    /// A message and the calls that follow it may have the same time.
    fn wanted_at_message(&self, message: MessageId) -> Result<Wanted> {
        let (time, n): (Timestamp, i64) = self.db.query_row(
            "SELECT ts, n FROM air_full_message WHERE id = ?1",
            [message],
            |row| row.try_into(),
        )?;
        Ok(Wanted::Before(CallId::new(message.session(), n), time))
    }

    fn target(&self, history: &History<'_>, given: &str, folder: Option<&str>) -> Result<Target> {
        let call = |call| {
            Ok(store::time_and_outcome(&self.db, call)?
                .map(|(time, outcome)| Target::Call(call, time, outcome))
                .ok_or(rusqlite::Error::QueryReturnedNoRows)?)
        };
        if given.trim().is_empty() {
            bail!(InvalidArgument("a target is blank".into()));
        }
        if let Some((id, Row::Message(_))) = self.find(given)? {
            let id = quote(&self.short_id(&id)?);
            bail!(InvalidArgument(format!(
                "{given} is a message. `air undo {id}` takes back its turn, and `air recover PATH --at {id}` gives a file as it was then"
            )));
        }
        if self.find(given)?.is_some() {
            return call(self.find_call(given)?);
        }
        let places = history.places_for_name(given, folder)?;
        if !places.is_empty() {
            return Ok(Target::Places {
                places,
                is_typed: false,
            });
        }
        let place = TranscriptPath::resolve(folder, given);
        let has_number = given
            .rsplit_once(':')
            .is_some_and(|(_, n)| n.parse::<u32>().is_ok());
        let may_be_id = !path::is_absolute(given)
            && (has_number
                || (given.len() >= super::ids::MIN_SHORT_ID && self.session_id(given)?.is_some()));
        if may_be_id && history.files_at(&place)?.is_empty() {
            return call(self.find_call(given)?);
        }
        Ok(Target::Places {
            places: vec![place],
            is_typed: true,
        })
    }

    pub(super) fn public_id(&self, call: CallId) -> Result<String> {
        let sql = "SELECT s.session_id || ':' || c.n FROM air_full_call c JOIN air_session s ON s.id = c.session WHERE c.id = ?1";
        Ok(self.db.value(sql, [call])?.unwrap_or_default())
    }

    fn describe(&self, item: &Item) -> Result<PlannedFile> {
        let version = &item.version;
        let id_of = |call| {
            self.public_id(call)
                .and_then(|id| self.short_id(&id))
                .unwrap_or_default()
        };
        let sentences: Vec<String> = version
            .remarks
            .iter()
            .map(|remark| remark.sentence(id_of))
            .collect();
        Ok(PlannedFile {
            path: self.mask(&item.path),
            state: version.state,
            source: version.source,
            as_of: version.as_of.map(Time),
            destroyed_by: item
                .destroyed_by
                .map(|call| self.public_id(call))
                .transpose()?,
            bytes: version.body.as_ref().map(|body| body.size()),
            on_disk: recover::compare(
                Path::new(item.path.as_str()),
                version.whole_body().map(|body| (body, version.form)),
            ),
            written_to: None,
            write_status: None,
            kept_as: None,
            reason: (!sentences.is_empty()).then(|| self.mask(&sentences.join(" "))),
            at: None,
            origin: None,
        })
    }

    /// Its files are in the order of the items.
    pub fn plan(&self, gathered: &Gathered, request: &Request) -> Result<Plan> {
        let at = request.at.iter().flat_map(|at| ["--at", at]);
        let targets = request.targets.iter().map(|target| {
            if target.starts_with('-') {
                format!("./{target}")
            } else {
                target.clone()
            }
        });
        let words: Vec<String> = targets
            .chain(at.map(str::to_owned))
            .map(|word| quote(&self.mask(&word)))
            .collect();
        let files: Vec<PlannedFile> = gathered
            .items
            .iter()
            .map(|item| self.describe(item))
            .collect::<Result<_>>()?;
        let has_any = files.iter().any(|file| file.bytes.is_some());
        Ok(Plan {
            files,
            refs: gathered.refs.clone(),
            command: has_any
                .then(|| format!("air recover {} --to {SUGGESTED_FOLDER}", words.join(" "))),
            notes: gathered.notes.clone(),
        })
    }

    pub fn masked_plan(&self, plan: Plan) -> Masked<Plan> {
        self.masked(plan)
    }

    /// Whether the dictionaries take the file for a key or an env file.
    pub fn is_secret_file(&self, file: &str) -> Result<bool> {
        Ok(self
            .dictionary()?
            .paths
            .holds(PathClass::Secret, file, None))
    }
}
