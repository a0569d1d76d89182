//! Folds a family of sessions, from a saved state where it can, and hands the findings to the writer.
//!
//! A new family is folded by the worker that read it, from the rows that it still holds. Any other is folded here from the
//! stored rows. Both go through [`Detector::fold`], so both give the same findings.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::sync_channel;

use anyhow::Result;
use rusqlite::Connection;

use super::detection::Detector;
use crate::detect::{self, Archive, Entry, Fold, FoldState, Position, Timeline};
use crate::model::{Role, SessionId};
use crate::store::{self, Family, Judged, Packer, Packs, Store, Writer};

const FAMILIES_PER_TRANSACTION: usize = 1024;
const QUEUED_FAMILIES: usize = 4;
/// Fewer families are not worth a commit and further connections.
const MIN_PARALLEL_FAMILIES: usize = 2;
const ZSTD_LEVEL: i32 = 1;

impl Detector<'_> {
    pub(super) fn is_marked(&self, role: Role, text: &str) -> bool {
        !text.is_empty()
            && self
                .regret()
                .is_ok_and(|regret| detect::is_marked(regret, role, text))
    }

    /// Folds the timeline, which comes after the saved position and state if there are any.
    pub(super) fn fold(
        &self,
        family: Family,
        timeline: Timeline,
        saved: Option<(Position, FoldState)>,
        archive: &dyn Archive,
    ) -> Result<Judged> {
        let (start, state) = saved.unzip();
        let (entries, saving) = timeline.arrange();
        let history = family.history(entries);
        let mut fold = Fold::new(self.dictionary()?, self.regret()?, &history, archive, state);
        let mut marked = Vec::new();
        let mut saved = None;
        for (index, entry) in history.entries.iter().enumerate() {
            if let Some((cut, position)) = &saving
                && *cut == index
            {
                saved = Some(encode(&family, position, &fold)?);
            }
            if let Entry::Message(message) = entry
                && message.is_marked
            {
                marked.push(message.id);
            }
            fold.add(entry);
        }
        Ok(Judged {
            findings: fold.finish(),
            family,
            start: start.unwrap_or_default(),
            marked,
            saved,
        })
    }

    fn fold_stored(
        &self,
        db: &Connection,
        root: SessionId,
        checks_contents: bool,
    ) -> Result<(Judged, Packs)> {
        let family = Family::of(db, root)?;
        let is_marked = |role, text: &str| self.is_marked(role, text);
        let mut resumed = None;
        if let Some((position, state)) =
            store::saved_fold(db, root)?.and_then(|bytes| decode(&family, &bytes))
        {
            let timeline = family.timeline(db, position.clone(), &is_marked)?;
            resumed = timeline
                .is_after_its_start()
                .then_some((timeline, Some((position, state))));
        }
        let (timeline, saved) = match resumed {
            Some(resumed) => resumed,
            None => (family.timeline(db, Position::default(), &is_marked)?, None),
        };
        let judged =
            store::with_archive(db, |archive| self.fold(family, timeline, saved, archive))??;
        let packs = pack_payloads(&judged, &mut Packer::new(db, checks_contents))?;
        Ok((judged, packs))
    }

    pub(super) fn record_findings(
        &self,
        writer: &mut Writer<'_>,
        judged: &Judged,
        packs: Packs,
    ) -> rusqlite::Result<()> {
        writer.use_packs(packs);
        writer.set_findings(judged, &|path| self.keeps_contents_of(path))
    }

    /// Judges every session that waits for it. The last transaction is left open.
    pub fn judge_waiting<'s>(
        &self,
        store: &'s Store,
        mut writer: Writer<'s>,
    ) -> Result<Writer<'s>> {
        for families in
            store::unjudged_families(writer.connection())?.chunks(FAMILIES_PER_TRANSACTION)
        {
            match store.readers() {
                Some(connect) if families.len() >= MIN_PARALLEL_FAMILIES => {
                    // The workers see only what is committed.
                    writer.commit()?;
                    writer = store.begin()?;
                    self.judge_on_workers(&connect, store.had_calls(), &mut writer, families)?;
                }
                _ => {
                    for root in families {
                        let (judged, packs) =
                            self.fold_stored(writer.connection(), *root, store.had_calls())?;
                        self.record_findings(&mut writer, &judged, packs)?;
                    }
                }
            }
        }
        writer.end_upgrade()?;
        Ok(writer)
    }

    fn judge_on_workers(
        &self,
        connect: &dyn Fn() -> rusqlite::Result<Connection>,
        checks_contents: bool,
        writer: &mut Writer<'_>,
        families: &[SessionId],
    ) -> Result<()> {
        let workers = self.workers()?;
        let next = &AtomicUsize::new(0);
        let (sender, receiver) = sync_channel(QUEUED_FAMILIES);
        workers.in_place_scope(|scope| {
            for _ in 0..workers.current_num_threads().min(families.len()) {
                let sender = sender.clone();
                let db = connect()?;
                db.execute_batch("BEGIN")?;
                scope.spawn(move |_| {
                    while let Some(root) = families.get(next.fetch_add(1, Ordering::Relaxed))
                        && sender
                            .send(self.fold_stored(&db, *root, checks_contents))
                            .is_ok()
                    {}
                });
            }
            drop(sender);
            for folded in receiver {
                let (judged, packs) = folded?;
                self.record_findings(writer, &judged, packs)?;
            }
            Ok(())
        })
    }
}

/// Compresses the bytes that commands spell out.
pub(super) fn pack_payloads(judged: &Judged, packer: &mut Packer<'_>) -> rusqlite::Result<Packs> {
    let effects = judged
        .findings
        .effects
        .iter()
        .flat_map(|(_, effects)| effects);
    for payload in effects.filter_map(|effect| effect.payload.as_ref()) {
        packer.add_alone(payload)?;
    }
    Ok(packer.take())
}

/// Two lines of JSON, compressed: where the fold stands, and its state.
fn encode(family: &Family, position: &Position, fold: &Fold<'_>) -> Result<Vec<u8>> {
    let mut text = serde_json::to_vec(&(&family.project, position))?;
    text.push(b'\n');
    text.extend(fold.save()?);
    Ok(zstd::encode_all(text.as_slice(), ZSTD_LEVEL)?)
}

/// None if the state cannot be read, or something before it has changed. The family is then folded from its start.
fn decode(family: &Family, bytes: &[u8]) -> Option<(Position, FoldState)> {
    let text = zstd::decode_all(bytes).ok()?;
    let (heading, state) = text.split_at(memchr::memchr(b'\n', &text)?);
    let (project, position): (Option<String>, Position) = serde_json::from_slice(heading).ok()?;
    if project != family.project || !family.is_unchanged_until(&position) {
        return None;
    }
    Some((position, serde_json::from_slice(state).ok()?))
}
