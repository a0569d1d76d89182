//! Runs the workers, and writes what they send. Rows, hits and checkpoints commit together.

use std::collections::HashMap;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::detection::Detector;
use super::plan::{Job, Plan};
use super::read::{self, Piece};
use super::{Notice, Observer, Summary};
use crate::agents::{Format, ReadError};
use crate::model::{Problem, ProblemKind};
use crate::store::{Origin, Store, Verdicts, Writer};

/// Each holds about a megabyte, which bounds the memory between workers and writer.
const QUEUED_PIECES: usize = 8;
const MIN_TRANSACTION: Duration = Duration::from_millis(500);
/// Each commit rewrites most of the index of calls, so a transaction lasts this share of the run so far.
const TRANSACTION_SHARE: f64 = 0.1;
const MAX_WARNINGS: usize = 1000;

enum Delivery<'a> {
    Piece(&'a Job, Piece, Verdicts),
    End(&'a Job, Result<(), ReadError>),
}

pub fn read_and_record(
    store: &Store,
    detector: &Detector<'_>,
    plan: &Plan,
    observer: &dyn Observer,
    summary: &mut Summary,
) -> Result<()> {
    let (sender, receiver) = sync_channel(QUEUED_PIECES);
    let is_over = &AtomicBool::new(false);
    detector.workers()?.in_place_scope_fifo(|scope| {
        scope.spawn_fifo(|_| detector.prepare());
        for family in &plan.families {
            let sender = sender.clone();
            scope.spawn_fifo(move |_| {
                for job in family
                    .iter()
                    .take_while(|_| !is_over.load(Ordering::Relaxed))
                {
                    work(job, plan.verify, detector, &sender);
                }
            });
        }
        drop(sender);
        let result = Recorder {
            plan,
            detector,
            summary,
            open: HashMap::new(),
            bytes_done: 0,
        }
        .run(store, receiver, observer);
        is_over.store(true, Ordering::Relaxed);
        result
    })
}

fn work<'a>(
    job: &'a Job,
    verify: bool,
    detector: &Detector<'_>,
    sender: &SyncSender<Delivery<'a>>,
) {
    let mut deliver = |mut piece: Piece| {
        let verdicts = detector.screen(job.found.reader, &mut piece.batch);
        sender.send(Delivery::Piece(job, piece, verdicts)).is_ok()
    };
    // A fault in one reader must not cost the other files.
    let result = catch_unwind(AssertUnwindSafe(|| read::read(job, verify, &mut deliver)))
        .unwrap_or_else(|_| {
            Err(ReadError::Damaged(
                "air failed while reading it, which is a bug in air".into(),
            ))
        });
    let _ = sender.send(Delivery::End(job, result));
}

struct Recorder<'a> {
    plan: &'a Plan,
    detector: &'a Detector<'a>,
    summary: &'a mut Summary,
    /// The sources that are being read, by their job's address.
    open: HashMap<*const Job, OpenSource>,
    bytes_done: u64,
}

struct OpenSource {
    id: i64,
    /// These were reported in an earlier run.
    former_problems: Vec<Problem>,
    bytes: u64,
}

impl Recorder<'_> {
    fn run(
        mut self,
        store: &Store,
        deliveries: Receiver<Delivery<'_>>,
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
            for delivery in deliveries.by_ref() {
                match delivery {
                    Delivery::Piece(job, piece, verdicts) => {
                        self.piece(&mut writer, job, piece, &verdicts)?
                    }
                    Delivery::End(job, result) => self.end(&writer, job, result)?,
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
        job: &Job,
        piece: Piece,
        verdicts: &Verdicts,
    ) -> rusqlite::Result<()> {
        let mut source = self.take(writer, job, piece.from_start)?;
        let origin = Origin {
            agent: job.found.reader.agent,
            home: &self.plan.homes[job.found.home_index],
            source: source.id,
            keeps_contents_of: &|path| self.detector.keeps_contents_of(path),
        };
        let mut holds_forgotten = false;
        for mut session in piece.batch.sessions {
            holds_forgotten |= writer.drop_forgotten(origin.agent, &mut session)?;
            if !session.events.is_empty() {
                writer.reveal_source(source.id, &job.new_source())?;
            }
            writer.write(&origin, &session, verdicts)?;
        }
        for (key, reason) in piece.batch.lost_contents {
            writer.note_lost_content(origin.agent, key, reason)?;
        }
        for problem in piece.batch.problems {
            self.warn(writer, job, &source, problem)?;
        }
        // A log's reader remembers its last folder and commands, which must not come back that way.
        let would_recall = holds_forgotten && matches!(job.found.source.format, Format::Log(_));
        if let Some(checkpoint) = piece.checkpoint.as_ref().filter(|_| !would_recall) {
            writer.save_checkpoint(source.id, checkpoint)?;
        }
        let counted = piece.bytes.min(job.found.size - source.bytes);
        source.bytes += counted;
        self.bytes_done += counted;
        self.summary.bytes_read += piece.bytes;
        self.open.insert(job, source);
        Ok(())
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
