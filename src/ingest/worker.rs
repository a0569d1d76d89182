//! A worker reads families of transcripts, sends them to the writer piece by piece, and judges those that are new.
//!
//! Only the writer gives rows their ids, and merges an event into a row that is already there. So it answers each piece with
//! receipts, and a family can be folded only after its last answer. The worker does not wait for that, as the writer may be
//! waiting for the disk. With two families of one piece each:
//!
//! ```text
//! worker:  read A   read B    fold A   fold B
//! writer:           write A   write B  write A's findings   write B's findings
//! ```

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender};

use rusqlite::Connection;

use super::detection::Detector;
use super::family::{OpenFamily, Parcel, Receipts};
use super::plan::Job;
use super::read::{self, Piece};
use crate::agents::ReadError;
use crate::store::{Family, Judged, Packs};

/// A worker waits while the writer is further behind it than this.
const MAX_UNANSWERED_BYTES: usize = 4 << 20;
/// What a family counts for while it waits for the writer, besides its pieces.
const FAMILY_BYTES: usize = 32 << 10;

/// From a worker to the writer.
pub enum Delivery<'a> {
    Piece(&'a Job, Box<Parcel>),
    SourceEnd(&'a Job, Result<(), ReadError>),
    FamilyEnd,
    Judged(Box<Judged>, Packs),
    Failed(anyhow::Error),
}

/// From the writer to a worker, in the order of the deliveries.
pub enum Answer {
    /// The parcel comes back, as memory is reused fastest by the thread that allocated it.
    Written(Box<Parcel>, Receipts),
    /// To `FamilyEnd`: the families that the sessions make up in the database.
    Families(Vec<Family>),
}

/// A worker's two channels to the writer.
pub struct Link<'a> {
    /// Tells the writer whom to answer.
    pub worker: usize,
    pub deliveries: Sender<(usize, Delivery<'a>)>,
    pub answers: Receiver<Answer>,
}

pub struct Worker<'a, 'w> {
    detector: &'w Detector<'w>,
    db: &'w Connection,
    checks_contents: bool,
    link: Link<'a>,
    /// Those that still expect answers. The one that is being read is the last.
    open: VecDeque<OpenFamily<'w>>,
    written: Vec<(OpenFamily<'w>, Vec<Family>)>,
    unanswered_bytes: usize,
    /// False once the writer has stopped.
    is_heard: bool,
}

impl<'a, 'w> Worker<'a, 'w> {
    pub fn new(
        detector: &'w Detector<'w>,
        db: &'w Connection,
        checks_contents: bool,
        link: Link<'a>,
    ) -> Self {
        Self {
            detector,
            db,
            checks_contents,
            link,
            open: VecDeque::new(),
            written: Vec::new(),
            unanswered_bytes: 0,
            is_heard: true,
        }
    }

    pub fn run(mut self, families: impl Iterator<Item = &'a [Job]>, verify: bool) {
        for jobs in families {
            self.open.push_back(OpenFamily::new(
                self.detector,
                self.db,
                self.checks_contents,
                jobs,
            ));
            for job in jobs {
                self.read(job, verify);
                if !self.is_heard {
                    return;
                }
                self.judge_written();
            }
            self.unanswered_bytes += FAMILY_BYTES;
            self.send(Delivery::FamilyEnd);
        }
        self.take_answers(0);
        self.judge_written();
    }

    fn read(&mut self, job: &'a Job, verify: bool) {
        let mut deliver = |piece: Piece| self.deliver(job, piece);
        // A fault in one reader must not cost the other files.
        let result = catch_unwind(AssertUnwindSafe(|| read::read(job, verify, &mut deliver)));
        let result = result.unwrap_or_else(|_| {
            Err(ReadError::Damaged(
                "air failed while reading it, which is a bug in air".into(),
            ))
        });
        self.send(Delivery::SourceEnd(job, result));
        self.take_answers(MAX_UNANSWERED_BYTES);
    }

    /// Says whether the writer still listens.
    fn deliver(&mut self, job: &'a Job, piece: Piece) -> bool {
        let Some(family) = self.open.back_mut() else {
            return false;
        };
        match family.prepare(job, piece) {
            Ok(parcel) => {
                self.unanswered_bytes += parcel.piece.batch.bytes;
                self.send(Delivery::Piece(job, parcel.into()));
            }
            Err(error) => self.send(Delivery::Failed(error)),
        }
        self.take_answers(MAX_UNANSWERED_BYTES);
        self.is_heard
    }

    fn send(&mut self, delivery: Delivery<'a>) {
        self.is_heard &= self
            .link
            .deliveries
            .send((self.link.worker, delivery))
            .is_ok();
    }

    /// Takes the answers that have come, and waits for more until at most `max_bytes` are unanswered.
    fn take_answers(&mut self, max_bytes: usize) {
        loop {
            let answer = if self.unanswered_bytes > max_bytes {
                self.link.answers.recv().ok()
            } else {
                self.link.answers.try_recv().ok()
            };
            match answer {
                Some(Answer::Written(parcel, receipts)) => {
                    self.unanswered_bytes -= parcel.piece.batch.bytes;
                    if let Some(family) = self.open.front_mut() {
                        family.take_in(*parcel, receipts);
                    }
                }
                Some(Answer::Families(stored)) => {
                    self.unanswered_bytes -= FAMILY_BYTES;
                    self.written
                        .extend(self.open.pop_front().map(|family| (family, stored)));
                }
                None => return,
            }
        }
    }

    fn judge_written(&mut self) {
        for (mut family, stored) in std::mem::take(&mut self.written) {
            for one in stored {
                match family.judge(one) {
                    Ok(Some((judged, packs))) => self.send(Delivery::Judged(judged.into(), packs)),
                    Ok(None) => {}
                    Err(error) => self.send(Delivery::Failed(error)),
                }
            }
        }
    }
}
