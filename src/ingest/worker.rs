//! What a worker does with one family of transcripts: it reads, interprets and compresses them, and judges them if they are new.
//!
//! Only the writer gives rows their ids, and merges an event into a row that is already there. So it answers each piece with a
//! receipt, and the worker folds the rows of those receipts once the family has been read.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel};

use anyhow::Result;
use rusqlite::Connection;

use super::detection::Detector;
use super::judging::pack_payloads;
use super::plan::Job;
use super::read::{self, Piece};
use crate::agents::ReadError;
use crate::detect::{self, Archive, Entry, PastMessage, Place, Position, Row, Timeline};
use crate::ledger::{ContentHash, ContentId, FileOp};
use crate::model::{Event, SessionId, ToolUse};
use crate::store::{self, Family, Judged, Packer, Packs, Prepared, Receipt};

/// The rows of a larger family are not held, and it is folded from the database.
const MAX_HELD_BYTES: usize = 10 << 20;
const ROW_BYTES: usize = 400;

/// From a worker to the writer.
pub enum Delivery<'a> {
    Piece {
        job: &'a Job,
        piece: Box<Piece>,
        prepared: Prepared,
        packs: Packs,
        answer: Option<Sender<Answer>>,
    },
    End(&'a Job, Result<(), ReadError>),
    /// Asks for the families that these sessions make up in the database.
    AskFamilies(Vec<SessionId>, Sender<Answer>),
    Judged(Box<Judged>, Packs),
    Failed(anyhow::Error),
}

/// From the writer to a worker.
pub enum Answer {
    Written(Vec<Receipt>, Vec<(ContentHash, ContentId)>),
    Families(Vec<Family>),
}

pub struct Worker<'a, 'w> {
    detector: &'w Detector<'w>,
    db: &'w Connection,
    writer: &'w SyncSender<Delivery<'a>>,
    packer: Packer<'w>,
    /// None once the family has turned out to be known, or too large.
    held: Option<HeldRows>,
    answers: (Sender<Answer>, Receiver<Answer>),
}

#[derive(Default)]
struct HeldRows {
    sessions: HashMap<SessionId, BTreeMap<Place, Row>>,
    contents: HashMap<ContentId, ContentHash>,
    bytes: usize,
}

impl<'a, 'w> Worker<'a, 'w> {
    pub fn new(
        detector: &'w Detector<'w>,
        db: &'w Connection,
        checks_contents: bool,
        writer: &'w SyncSender<Delivery<'a>>,
    ) -> Self {
        Self {
            detector,
            db,
            writer,
            packer: Packer::new(db, checks_contents),
            held: Some(HeldRows::default()),
            answers: channel(),
        }
    }

    pub fn run(mut self, jobs: &'a [Job], verify: bool, is_over: &AtomicBool) {
        if jobs.iter().any(|job| job.checkpoint.is_some()) {
            self.held = None;
        }
        for job in jobs.iter().take_while(|_| !is_over.load(Ordering::Relaxed)) {
            let mut deliver = |piece: Piece| self.deliver(job, piece);
            // A fault in one reader must not cost the other files.
            let result = catch_unwind(AssertUnwindSafe(|| read::read(job, verify, &mut deliver)));
            let result = result.unwrap_or_else(|_| {
                Err(ReadError::Damaged(
                    "air failed while reading it, which is a bug in air".into(),
                ))
            });
            let _ = self.writer.send(Delivery::End(job, result));
        }
        let writer = self.writer;
        if let Err(error) = self.judge() {
            let _ = writer.send(Delivery::Failed(error));
        }
    }

    /// Says whether the writer still listens.
    fn deliver(&mut self, job: &'a Job, mut piece: Piece) -> bool {
        while let Ok(answer) = self.answers.1.try_recv() {
            self.take_in(answer);
        }
        let delivery = match self.prepare(job, &mut piece) {
            Ok(prepared) => {
                let answer = self.held.is_some().then(|| self.answers.0.clone());
                Delivery::Piece {
                    job,
                    piece: piece.into(),
                    prepared,
                    packs: self.packer.take(),
                    answer,
                }
            }
            Err(error) => Delivery::Failed(error),
        };
        self.writer.send(delivery).is_ok()
    }

    /// Takes from each command's whole output what it shows of files, and compresses every content.
    fn prepare(&mut self, job: &Job, piece: &mut Piece) -> Result<Prepared> {
        let mut prepared = Prepared::default();
        for event in piece
            .batch
            .sessions
            .iter_mut()
            .flat_map(|session| &mut session.events)
        {
            match event {
                Event::Call(call) => {
                    if let ToolUse::Shell(command) = &mut call.action {
                        let invocation =
                            command.invocation(call.cwd.as_deref(), call.git_branch.as_deref());
                        let look = detect::first_look(
                            self.detector.dictionary()?,
                            &invocation,
                            &call.result,
                            job.found.reader.shell_output,
                        );
                        prepared
                            .output_kept
                            .insert(call.keys.public, look.output_kept);
                        if call.result.operations.is_empty() {
                            call.result.operations = look.observations;
                            prepared
                                .only_looking
                                .extend(look.only_looks.then_some(call.keys.public));
                        }
                        self.detector.withhold(
                            command,
                            call.cwd.as_deref(),
                            &mut call.result.output,
                        );
                    }
                    self.pack(&call.result.operations)?;
                }
                Event::Result(late) => {
                    self.pack(&late.result.operations)?;
                    for blob in [&late.revealed.before, &late.revealed.after]
                        .into_iter()
                        .filter_map(|content| content.bytes())
                    {
                        self.packer.add_alone(blob)?;
                    }
                }
                Event::Sighting(_, sighting) => {
                    self.packer.add_version(&sighting.path, &sighting.content)?
                }
                Event::Message(_) => {}
            }
        }
        Ok(prepared)
    }

    fn pack(&mut self, operations: &[FileOp]) -> rusqlite::Result<()> {
        for operation in operations {
            self.packer
                .add_version(&operation.path, &operation.before)?;
            self.packer.add_version(&operation.path, &operation.after)?;
            if let Some(edits) = &operation.edits {
                self.packer.add_alone(edits)?;
            }
        }
        Ok(())
    }

    fn take_in(&mut self, answer: Answer) {
        let (Answer::Written(receipts, contents), Some(held)) = (answer, &mut self.held) else {
            return;
        };
        held.contents
            .extend(contents.into_iter().map(|(hash, id)| (id, hash)));
        for receipt in receipts {
            if !receipt.is_new && !held.sessions.contains_key(&receipt.session) {
                self.held = None;
                return;
            }
            let rows = held.sessions.entry(receipt.session).or_default();
            for mut row in receipt.rows {
                held.bytes += ROW_BYTES
                    + match &mut row.entry {
                        Entry::Message(message) => {
                            message.is_marked =
                                self.detector.is_marked(message.role, &message.text);
                            message.text = PastMessage::start_of(
                                &message.text,
                                message.role,
                                message.is_marked,
                            );
                            message.text.len()
                        }
                        Entry::Call(call) => {
                            call.output.len()
                                + call.invocation().map_or(0, |shell| shell.command.len())
                        }
                        Entry::Archived(_) | Entry::Shown(_) => 0,
                    };
                rows.insert(row.place, row);
            }
        }
        if held.bytes > MAX_HELD_BYTES {
            self.held = None;
        }
    }

    /// Folds each family of which the worker holds every row. The others are left for later.
    fn judge(mut self) -> Result<()> {
        let (sender, receiver) = std::mem::replace(&mut self.answers, channel());
        // The receipts end when the writer has dealt with the last piece.
        drop(sender);
        receiver.iter().for_each(|answer| self.take_in(answer));
        let Some(mut held) = self.held.take() else {
            return Ok(());
        };
        let (sender, receiver) = channel();
        let _ = self.writer.send(Delivery::AskFamilies(
            held.sessions.keys().copied().collect(),
            sender,
        ));
        let Ok(Answer::Families(families)) = receiver.recv() else {
            return Ok(());
        };
        for family in families {
            if !family
                .members
                .iter()
                .all(|member| held.sessions.contains_key(&member.session))
            {
                continue;
            }
            let mut timeline = Timeline::after(Position::default());
            for member in &family.members {
                let rows = held.sessions.remove(&member.session).unwrap_or_default();
                timeline.add_session(member.session, rows.into_values().collect());
            }
            let archive = RecentContents {
                packer: &self.packer,
                db: self.db,
                hashes: &held.contents,
                has_missed: Cell::new(false),
            };
            let judged = self.detector.fold(family, timeline, None, &archive)?;
            if !archive.has_missed.get() {
                let packs = pack_payloads(&judged, &mut self.packer)?;
                let _ = self.writer.send(Delivery::Judged(judged.into(), packs));
            }
        }
        Ok(())
    }
}

/// The contents that a worker still holds, and behind them those that the writer has committed.
struct RecentContents<'r> {
    packer: &'r Packer<'r>,
    db: &'r Connection,
    hashes: &'r HashMap<ContentId, ContentHash>,
    /// A content was in neither place, so the fold does not count.
    has_missed: Cell<bool>,
}

impl Archive for RecentContents<'_> {
    fn content(&self, id: ContentId) -> Option<String> {
        let held = self.hashes.get(&id).and_then(|hash| self.packer.held(hash));
        let bytes = held
            .map(|blob| blob.bytes().to_vec())
            .or_else(|| store::content(self.db, id).ok());
        if bytes.is_none() {
            self.has_missed.set(true);
        }
        String::from_utf8(bytes?).ok()
    }
}
