//! What a worker holds of one family of transcripts, from its first piece until it has been judged.

use std::cell::Cell;
use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use rusqlite::Connection;

use super::detection::Detector;
use super::judging::pack_payloads;
use super::plan::Job;
use super::read::Piece;
use crate::detect::{Archive, Entry, PastMessage, Place, Position, Row, Timeline};
use crate::ledger::{ContentHash, ContentId, FileOp};
use crate::model::{Event, Key, SessionId, ToolUse};
use crate::store::{self, Family, Judged, Packer, Packs, Receipt};

/// The rows of a larger family are not held, and it is folded from the database.
const MAX_HELD_BYTES: usize = 10 << 20;
const ROW_BYTES: usize = 400;

/// A piece that is ready to be written.
pub struct Parcel {
    pub piece: Piece,
    /// The keys of the commands that only look at files.
    pub only_looking: HashSet<Key>,
    pub packs: Packs,
    /// The worker will fold the rows itself, and so needs them in the receipts.
    pub wants_rows: bool,
}

/// What the writer made of a parcel.
pub struct Receipts {
    /// One for each session of the piece, if anything was written for it.
    pub sessions: Vec<Option<Receipt>>,
    pub contents: Vec<(ContentHash, ContentId)>,
}

pub struct OpenFamily<'w> {
    detector: &'w Detector<'w>,
    db: &'w Connection,
    packer: Packer<'w>,
    /// None once the family has turned out to be known, or too large.
    held: Option<HeldRows>,
}

#[derive(Default)]
struct HeldRows {
    sessions: HashMap<SessionId, BTreeMap<Place, Row>>,
    contents: HashMap<ContentId, ContentHash>,
    bytes: usize,
}

impl<'w> OpenFamily<'w> {
    pub fn new(
        detector: &'w Detector<'w>,
        db: &'w Connection,
        checks_contents: bool,
        jobs: &[Job],
    ) -> Self {
        let is_new = jobs.iter().all(|job| job.checkpoint.is_none());
        Self {
            detector,
            db,
            packer: Packer::new(db, checks_contents),
            held: is_new.then(HeldRows::default),
        }
    }

    /// Takes from each command's whole output what it shows of files, and compresses every content.
    pub fn prepare(&mut self, job: &Job, mut piece: Piece) -> Result<Parcel> {
        // One read transaction for the piece spares each lookup of a content its locks.
        let _reading = self.db.unchecked_transaction()?;
        let mut only_looking = HashSet::default();
        for event in piece
            .batch
            .sessions
            .iter_mut()
            .flat_map(|session| &mut session.events)
        {
            match event {
                Event::Call(call) => {
                    if let ToolUse::Shell(command) = &mut call.action
                        && self.detector.screen(
                            command,
                            call.cwd.as_deref(),
                            &mut call.result,
                            job.found.reader.shell_output,
                        )?
                    {
                        only_looking.insert(call.keys.public);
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
        Ok(Parcel {
            piece,
            only_looking,
            packs: self.packer.take(),
            wants_rows: self.held.is_some(),
        })
    }

    fn pack(&mut self, operations: &[FileOp]) -> rusqlite::Result<()> {
        for operation in operations {
            self.packer
                .add_version(&operation.path, &operation.before)?;
            self.packer.add_version(&operation.path, &operation.after)?;
            if let Some(edits) = &operation.edits {
                self.packer
                    .add_edits(&operation.path, &operation.before, edits)?;
            }
        }
        Ok(())
    }

    /// Keeps the rows that a parcel has become.
    pub fn take_in(&mut self, parcel: Parcel, receipts: Receipts) {
        let Some(held) = &mut self.held else {
            return;
        };
        held.contents
            .extend(receipts.contents.into_iter().map(|(hash, id)| (id, hash)));
        for (found, receipt) in parcel
            .piece
            .batch
            .sessions
            .into_iter()
            .zip(receipts.sessions)
        {
            let Some(receipt) = receipt else {
                continue;
            };
            if !receipt.is_new && !held.sessions.contains_key(&receipt.session) {
                self.held = None;
                return;
            }
            let rows = held.sessions.entry(receipt.session).or_default();
            for mut row in receipt.rows(found.events, &parcel.only_looking) {
                let text_bytes = match &mut row.entry {
                    Entry::Message(message) => {
                        message.is_marked = self.detector.is_marked(message.role, &message.text);
                        message.text =
                            PastMessage::start_of(&message.text, message.role, message.is_marked);
                        message.text.len()
                    }
                    Entry::Call(call) => {
                        call.output.len() + call.invocation().map_or(0, |shell| shell.command.len())
                    }
                    Entry::Archived(_) | Entry::Shown(_) => 0,
                };
                held.bytes += ROW_BYTES + text_bytes;
                rows.insert(row.place, row);
            }
        }
        if held.bytes > MAX_HELD_BYTES {
            self.held = None;
        }
    }

    /// Folds a family of the database, if all of its rows are held. Any other is left for later.
    pub fn judge(&mut self, family: Family) -> Result<Option<(Judged, Packs)>> {
        let Some(held) = &mut self.held else {
            return Ok(None);
        };
        if !family
            .members
            .iter()
            .all(|member| held.sessions.contains_key(&member.session))
        {
            return Ok(None);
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
        if archive.has_missed.get() {
            return Ok(None);
        }
        let packs = pack_payloads(&judged, &mut self.packer)?;
        Ok(Some((judged, packs)))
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
