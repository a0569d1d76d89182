//! Runs the pass over each session that has changed, on the workers, and writes what it finds.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::sync_channel;

use anyhow::Result;

use super::detection::Detector;
use crate::detect::{self, Findings};
use crate::model::{MessageId, SessionId};
use crate::store::{self, Store, Writer};

const FAMILIES_PER_TRANSACTION: usize = 1024;
const QUEUED_FAMILIES: usize = 16;

/// A family's sessions, its newly marked messages, and what was found in it.
type Judged = rusqlite::Result<(Vec<SessionId>, Vec<MessageId>, Findings)>;

impl Detector<'_> {
    /// Judges every session that waits for it. The last transaction is left open.
    pub fn link<'s>(&self, store: &'s Store, mut writer: Writer<'s>) -> Result<Writer<'s>> {
        for families in writer.unjudged_families()?.chunks(FAMILIES_PER_TRANSACTION) {
            // The workers see only what is committed.
            writer.commit()?;
            writer = store.begin()?;
            self.judge_families(store, &mut writer, families)?;
        }
        Ok(writer)
    }

    fn judge_families(
        &self,
        store: &Store,
        writer: &mut Writer<'_>,
        families: &[SessionId],
    ) -> Result<()> {
        let (dictionary, regret, workers) = (self.dictionary()?, self.regret()?, self.workers()?);
        let (next, connect) = (AtomicUsize::new(0), store.readers());
        let judge = |db: &rusqlite::Connection, root: SessionId| -> Judged {
            let family = store::family_of(db, root, &|role, text| {
                detect::is_marked(regret, role, text)
            })?;
            let findings = store::with_archive(db, |archive| {
                detect::judge_history(dictionary, regret, &family.history, archive)
            })?;
            Ok((family.sessions, family.new_marks, findings))
        };
        let (sender, receiver) = sync_channel::<Judged>(QUEUED_FAMILIES);
        workers.in_place_scope(|scope| {
            for _ in 0..workers.current_num_threads().min(families.len()) {
                let (sender, db, next, judge) = (sender.clone(), connect()?, &next, &judge);
                scope.spawn(move |_| {
                    while let Some(root) = families.get(next.fetch_add(1, Ordering::Relaxed))
                        && sender.send(judge(&db, *root)).is_ok()
                    {}
                });
            }
            drop(sender);
            for judged in receiver {
                let (sessions, new_marks, findings) = judged?;
                writer.set_findings(&sessions, &new_marks, &findings)?;
            }
            Ok(())
        })
    }
}
