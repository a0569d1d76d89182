//! Finds what changed, parses and judges it on rayon, and feeds one writer.

mod detection;
mod discover;
mod family;
mod fingerprint;
mod judging;
mod observing;
mod other_names;
mod plan;
mod read;
mod record;
mod screening;
mod unstored;
mod walk;
mod worker;

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use serde::Serialize;

use crate::agents::Home;
use crate::dictionary::Sources;
use crate::model::{Key, ProblemKind};
use crate::store::{Gap, Lock, Store};
use detection::Detector;
use discover::Search;

/// What to read.
#[derive(Debug, Default)]
pub struct Request {
    pub homes: Vec<Home>,
    /// Files and folders whose agents are told by content.
    pub paths: Vec<PathBuf>,
    pub exclude: Vec<String>,
    pub machine: Option<String>,
    pub verify: bool,
}

/// What to do when another process is writing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IfBusy {
    Leave,
    /// Leave only if it is doing this very work.
    Wait,
}

/// Follows an ingest. Its methods are called on the thread that started it.
pub trait Observer {
    fn waiting(&self) {}

    fn progress(&self, _bytes_done: u64, _bytes_in_all: u64) {}

    /// Asked between batches. What was read so far is kept.
    fn should_stop(&self) -> bool {
        false
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Summary {
    /// Another process was writing, so nothing was done.
    pub already_running: bool,
    pub files_found: u64,
    pub files_read: u64,
    pub bytes_read: u64,
    pub new_messages: u64,
    pub new_calls: u64,
    pub lines_skipped: u64,
    /// The dictionaries had changed, so stored history was judged again.
    pub redetected: bool,
    pub seconds: f64,
    pub warnings: Vec<Notice>,
    /// Sources that could not be read.
    pub errors: Vec<Notice>,
    /// Agents that have been used here, and that air has no reader for.
    pub unread_agents: Vec<UnreadAgent>,
}

#[derive(Debug, Serialize)]
pub struct UnreadAgent {
    pub name: String,
    pub path: String,
}

#[derive(Debug, Serialize)]
pub struct Notice {
    pub kind: ProblemKind,
    pub path: String,
    pub line: Option<i64>,
    pub detail: String,
}

impl Notice {
    fn unreadable(path: &Path, cause: impl ToString) -> Self {
        Self {
            kind: ProblemKind::Unreadable,
            path: path.display().to_string(),
            line: None,
            detail: cause.to_string(),
        }
    }
}

pub fn ingest(
    database: &Path,
    dictionaries: &Sources,
    request: &Request,
    if_busy: IfBusy,
    observer: &dyn Observer,
) -> Result<Summary> {
    let started = Instant::now();
    let detector = Detector::new(dictionaries);
    let work = Key::of(&[format!("{request:?}"), detector.version()]).hex();
    let lock = Lock::try_take(database)?;
    if !lock.is_held() {
        if if_busy == IfBusy::Leave || lock.holders_work() == work {
            return Ok(Summary {
                already_running: true,
                ..Summary::default()
            });
        }
        observer.waiting();
    }
    let store = Store::open(database, lock, &work)?;
    let mut summary = Summary::default();
    run(&store, database, &detector, request, observer, &mut summary).map_err(|error| {
        if error.is::<rusqlite::Error>() {
            error.context(format!("cannot update the database {}", database.display()))
        } else {
            error
        }
    })?;
    summary.seconds = started.elapsed().as_secs_f64();
    Ok(summary)
}

fn run(
    store: &Store,
    database: &Path,
    detector: &Detector<'_>,
    request: &Request,
    observer: &dyn Observer,
    summary: &mut Summary,
) -> Result<()> {
    summary.redetected = detector.judge_again_if_changed(store)?;
    // What cannot be compacted now is tried again by the next run, and must not cost this one its reading.
    let _ = store.compact();
    let workers = detector.workers()?;
    let mut search = None;
    // Listing folders and loading what is known are most of a run that finds nothing new.
    let known = workers.in_place_scope(|scope| {
        scope.spawn(|_| search = Some(Search::of_homes(request)));
        store.sources()
    })?;
    let mut found = search
        .map(|search| workers.install(|| search.finish(database, &known)))
        .unwrap_or_default();
    summary.files_found = (found.sources.len() + found.unchanged.len()) as u64;
    summary.errors = std::mem::take(&mut found.errors);
    for gap in found.homes.iter().flat_map(|home| &home.gaps).cloned() {
        match gap {
            Gap::Unreadable { path, detail, .. } => summary
                .errors
                .push(Notice::unreadable(Path::new(&path), detail)),
            Gap::NoReader { name, path } => summary.unread_agents.push(UnreadAgent { name, path }),
        }
    }
    let mut writer = store.begin()?;
    if request.verify {
        writer.prepare_to_mend_contents()?;
    }
    let plan = plan::plan(&writer, request, found, known)?;
    let has_work = !plan.families.is_empty();
    if has_work {
        detector.learn_other_names(&writer)?;
        writer.commit()?;
        record::read_and_record(store, detector, &plan, observer, summary)?;
        writer = store.begin()?;
    }
    writer = detector.judge_waiting(store, writer)?;
    if (has_work || summary.redetected) && detector.learn_other_names(&writer)? {
        detector.erase_unstored(&mut writer)?;
        writer = detector.judge_waiting(store, writer)?;
    }
    observing::take_in(&mut writer, database, detector)?;
    if observer.should_stop() {
        writer.commit()?;
    } else {
        store.finish_ingest(writer)?;
    }
    let _ = store.compact();
    Ok(())
}

/// Judges the stored sessions again after a migration, and reads no transcript.
pub fn judge_stored(store: &Store, dictionaries: &Sources) -> Result<()> {
    let detector = Detector::new(dictionaries);
    detector.judge_again_if_changed(store)?;
    detector.judge_waiting(store, store.begin()?)?.commit()?;
    Ok(())
}

/// More workers than this only wait for the one writer, and hold memory while they do.
fn workers() -> Result<rayon::ThreadPool> {
    let count = std::thread::available_parallelism()
        .map_or(2, usize::from)
        .min(6);
    rayon::ThreadPoolBuilder::new()
        .num_threads(count)
        .stack_size(8 << 20)
        .build()
        .context("cannot start threads")
}
