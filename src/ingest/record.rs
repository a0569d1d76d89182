//! Runs the workers, and writes what they send. Rows, hits and checkpoints commit together.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::detection::Detector;
use super::family::{Parcel, Receipts};
use super::plan::{Job, Plan};
use super::worker::{Answer, Delivery, Link, Worker};
use super::{Notice, Observer, Summary};
use crate::agents::{Format, ReadError};

use crate::model::{CallResult, Problem, ProblemKind, SessionId, ShellCommand};
use crate::store::{Family, Judged, Origin, Packs, Store, Writer};

const MIN_TRANSACTION: Duration = Duration::from_millis(500);
/// Each commit rewrites most of the index of calls, so a transaction lasts this share of the run so far.
const TRANSACTION_SHARE: f64 = 0.1;
const MAX_WARNINGS: usize = 1000;

pub fn read_and_record(
    store: &Store,
    detector: &Detector<'_>,
    plan: &Plan,
    observer: &dyn Observer,
    summary: &mut Summary,
) -> Result<()> {
    let (sender, receiver) = channel();
    let next = &AtomicUsize::new(0);
    let workers = detector.workers()?;
    let connect = store
        .readers()
        .context("a private copy cannot be read into")?;
    let checks_contents = store.had_calls();
    let connections: Vec<_> = (0..workers.current_num_threads().min(plan.families.len()))
        .map(|_| connect())
        .collect::<Result<_, _>>()?;
    workers.in_place_scope_fifo(|scope| {
        scope.spawn_fifo(|_| detector.prepare());
        let mut peers = Vec::new();
        for (worker, db) in connections.into_iter().enumerate() {
            let (answer, answers) = channel();
            peers.push(Peer {
                answer,
                sessions: Vec::new(),
            });
            let link = Link {
                worker,
                deliveries: sender.clone(),
                answers,
            };
            let families =
                std::iter::from_fn(move || plan.families.get(next.fetch_add(1, Ordering::Relaxed)));
            scope.spawn_fifo(move |_| {
                Worker::new(detector, &db, checks_contents, link)
                    .run(families.map(Vec::as_slice), plan.verify)
            });
        }
        drop(sender);
        let recorder = Recorder {
            plan,
            detector,
            summary,
            open: HashMap::new(),
            sources: HashMap::new(),
            shared: HashSet::new(),
            bytes_done: 0,
        };
        recorder.run(store, receiver, peers, observer)
    })
}

/// The writer's side of one worker.
struct Peer {
    answer: Sender<Answer>,
    /// Those of its present family whose rows it holds.
    sessions: Vec<SessionId>,
}

struct Recorder<'a> {
    plan: &'a Plan,
    detector: &'a Detector<'a>,
    summary: &'a mut Summary,
    /// The sources that are being read, by their job's address.
    open: HashMap<*const Job, OpenSource>,
    /// For each session that was written, the family of sources that it first came from.
    sources: HashMap<SessionId, &'a str>,
    /// The sessions that came from two families, so that no worker holds all of their rows.
    shared: HashSet<SessionId>,
    bytes_done: u64,
}

struct OpenSource {
    id: i64,
    /// These were reported in an earlier run.
    former_problems: Vec<Problem>,
    bytes: u64,
}

impl<'a> Recorder<'a> {
    fn run(
        mut self,
        store: &Store,
        deliveries: Receiver<(usize, Delivery<'a>)>,
        mut peers: Vec<Peer>,
        observer: &dyn Observer,
    ) -> Result<()> {
        let bytes_in_all = self
            .plan
            .families
            .iter()
            .flatten()
            .map(|job| job.found.size)
            .sum();
        let mut deliveries = deliveries
            .into_iter()
            .take_while(|_| !observer.should_stop())
            .peekable();
        let started = Instant::now();
        while deliveries.peek().is_some() {
            let mut writer = store.begin()?;
            let commit_at = Instant::now()
                + started
                    .elapsed()
                    .mul_f64(TRANSACTION_SHARE)
                    .max(MIN_TRANSACTION);
            for (worker, delivery) in deliveries.by_ref() {
                let peer = &mut peers[worker];
                match delivery {
                    Delivery::Piece(job, mut parcel) => {
                        let receipts = self.piece(&mut writer, job, &mut parcel)?;
                        if parcel.wants_rows {
                            peer.sessions.extend(
                                receipts
                                    .sessions
                                    .iter()
                                    .flatten()
                                    .map(|receipt| receipt.session),
                            );
                        }
                        let _ = peer.answer.send(Answer::Written(parcel, receipts));
                    }
                    Delivery::FamilyEnd => {
                        let families = families_of(&writer, &std::mem::take(&mut peer.sessions))?;
                        let _ = peer.answer.send(Answer::Families(families));
                    }
                    Delivery::Judged(judged, packs) => self.judged(&mut writer, &judged, packs)?,
                    Delivery::Failed(error) => return Err(error),
                    Delivery::SourceEnd(job, result) => self.end(&writer, job, result)?,
                }
                observer.progress(self.bytes_done, bytes_in_all);
                if Instant::now() >= commit_at {
                    break;
                }
            }
            let added = writer.commit()?;
            self.summary.new_messages += added.messages;
            self.summary.new_calls += added.calls;
        }
        Ok(())
    }

    /// Takes a worker's findings, unless the family has changed in a way that the worker cannot have seen.
    fn judged(
        &self,
        writer: &mut Writer<'_>,
        judged: &Judged,
        packs: Packs,
    ) -> rusqlite::Result<()> {
        let now = Family::of(writer.connection(), judged.family.root())?;
        let is_as_held = now.parents == judged.family.parents
            && now.members.iter().all(|member| {
                member.changed_from.is_none_or(|first| first >= 0)
                    && !self.shared.contains(&member.session)
            });
        if now.root() == judged.family.root() && is_as_held {
            self.detector.record_findings(writer, judged, packs)?;
        }
        Ok(())
    }

    /// Takes the source out of `open`, starting it if it is not there.
    fn take(
        &mut self,
        writer: &Writer<'_>,
        job: &Job,
        from_start: bool,
    ) -> rusqlite::Result<OpenSource> {
        if let Some(open) = self.open.remove(&std::ptr::from_ref(job)) {
            return Ok(open);
        }
        let (id, former_problems) =
            writer.start_source(&job.new_source(), from_start || job.checkpoint.is_none())?;
        Ok(OpenSource {
            id,
            former_problems,
            bytes: 0,
        })
    }

    fn piece(
        &mut self,
        writer: &mut Writer<'_>,
        job: &'a Job,
        parcel: &mut Parcel,
    ) -> rusqlite::Result<Receipts> {
        let piece = &mut parcel.piece;
        writer.use_packs(std::mem::take(&mut parcel.packs));
        let mut source = self.take(writer, job, piece.from_start)?;
        let detector = self.detector;
        let observe = |mut command: ShellCommand, cwd: Option<&str>, result: &mut CallResult| {
            // A broken dictionary stops the ingest on a worker. Until then, nothing unscreened is stored.
            if detector
                .screen(&mut command, cwd, result, job.found.reader.shell_output)
                .is_err()
            {
                result.output = None;
            }
        };
        let origin = Origin {
            agent: job.found.reader.agent,
            home: &self.plan.homes[job.found.home_index],
            source: source.id,
            keeps_contents_of: &|path| detector.keeps_contents_of(path),
            observe: &observe,
        };
        let mut receipts = Vec::new();
        let mut holds_forgotten = false;
        for session in &mut piece.batch.sessions {
            holds_forgotten |= writer.drop_forgotten(origin.agent, session)?;
            if !session.events.is_empty() {
                writer.reveal_source(source.id, &job.new_source())?;
            }
            receipts.push(writer.write(&origin, session, parcel.wants_rows)?);
        }
        for receipt in receipts.iter().flatten() {
            let family = job.found.source.family.as_str();
            if *self.sources.entry(receipt.session).or_insert(family) != family {
                self.shared.insert(receipt.session);
            }
        }
        let (packs, contents) = writer.return_packs();
        parcel.packs = packs;
        for (key, reason) in piece.batch.lost_contents.drain(..) {
            writer.note_lost_content(origin.agent, key, reason)?;
        }
        for problem in piece.batch.problems.drain(..) {
            self.warn(writer, job, &source, problem)?;
        }
        // A log's reader remembers its last folder and commands, which must not come back that way.
        let would_recall = holds_forgotten && matches!(job.found.source.format, Format::Log(_));
        if let Some(checkpoint) = &piece.checkpoint
            && !would_recall
        {
            writer.save_checkpoint(source.id, checkpoint)?;
        }
        let counted = piece.bytes.min(job.found.size - source.bytes);
        source.bytes += counted;
        self.bytes_done += counted;
        self.summary.bytes_read += piece.bytes;
        self.open.insert(job, source);
        Ok(Receipts {
            sessions: receipts,
            contents,
        })
    }

    fn end(
        &mut self,
        writer: &Writer<'_>,
        job: &Job,
        result: Result<(), ReadError>,
    ) -> rusqlite::Result<()> {
        let mut source = self.take(writer, job, false)?;
        self.bytes_done += job.found.size - source.bytes;
        self.summary.files_read += u64::from(result.is_ok() || source.bytes > 0);
        let Err(error) = result else {
            return writer.finish_source(source.id, job.found.stamp);
        };
        let problem = Problem {
            kind: ProblemKind::Unreadable,
            line: None,
            detail: error.to_string(),
        };
        let (is_failure, will_recur) = match &error {
            // It was moved or deleted since it was found, as the next run will see.
            ReadError::Io(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(()),
            ReadError::Io(cause) => (true, cause.kind() == io::ErrorKind::InvalidData),
            ReadError::Damaged(_) => (true, true),
            ReadError::Incomplete(_) => (false, true),
            ReadError::Busy => (false, false),
        };
        if will_recur {
            writer.finish_source(source.id, job.found.stamp)?;
        } else {
            // It is named at each run until it has been read.
            source.former_problems.clear();
        }
        if is_failure {
            self.summary
                .errors
                .push(Notice::unreadable(&job.found.source.path, &error));
            writer.problem(source.id, &problem).map(drop)
        } else {
            self.warn(writer, job, &source, problem)
        }
    }

    fn warn(
        &mut self,
        writer: &Writer<'_>,
        job: &Job,
        source: &OpenSource,
        problem: Problem,
    ) -> rusqlite::Result<()> {
        let was_reported = source.former_problems.iter().any(|former| {
            (former.kind, &former.detail) == (problem.kind, &problem.detail)
                && (former.line.is_none() || former.line == problem.line)
        });
        if writer.problem(source.id, &problem)? && !was_reported {
            let Problem { kind, line, detail } = problem;
            self.summary.lines_skipped += u64::from(kind == ProblemKind::Skipped);
            if kind != ProblemKind::Skipped || self.summary.warnings.len() < MAX_WARNINGS {
                self.summary.warnings.push(Notice {
                    kind,
                    path: job.found.source.path.display().to_string(),
                    line,
                    detail,
                });
            }
        }
        Ok(())
    }
}

/// The families that the sessions belong to, each once.
fn families_of(writer: &Writer<'_>, sessions: &[SessionId]) -> rusqlite::Result<Vec<Family>> {
    let mut families: BTreeMap<SessionId, Family> = BTreeMap::new();
    let mut seen = HashSet::new();
    for session in sessions {
        if !seen.contains(session) {
            let family = Family::of(writer.connection(), *session)?;
            seen.extend(family.members.iter().map(|member| member.session));
            families.insert(family.root(), family);
        }
    }
    Ok(families.into_values().collect())
}
