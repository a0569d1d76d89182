//! The record of each undo and redo. It is a snapshot, so that it expires and is forgotten as the hook's are.

use std::collections::HashSet;
use std::rc::Rc;

use crate::model::{Timestamp, TranscriptPath};
use crate::snapshot::{Folder, Name, Snapshot, Undo};

/// All that are kept, oldest first.
pub struct Journals(Vec<(Name, Rc<Snapshot>)>);

impl Journals {
    pub fn load(folder: &Folder) -> Self {
        let journals = folder
            .undo_names()
            .into_iter()
            .filter_map(|name| folder.load(&name).map(|journal| (name, journal.into())));
        Self(journals.collect())
    }

    /// The undos that no redo has taken back.
    fn in_force(&self) -> Vec<(&Name, &Rc<Snapshot>, &Undo)> {
        let all = || {
            self.0
                .iter()
                .filter_map(|(name, journal)| Some((name, journal, journal.undo()?)))
        };
        let redone: HashSet<&String> = all()
            .filter(|(.., undo)| undo.is_done)
            .flat_map(|(.., undo)| &undo.redoes)
            .collect();
        all()
            .filter(|(name, _, undo)| undo.redoes.is_empty() && !redone.contains(&name.to_string()))
            .collect()
    }

    /// The ids of the calls that have been taken back.
    pub fn undone_calls(&self) -> HashSet<String> {
        let done = self
            .in_force()
            .into_iter()
            .filter(|(.., undo)| undo.is_done);
        done.flat_map(|(.., undo)| undo.calls.iter().cloned())
            .collect()
    }

    /// The project's latest undo, newest first with the attempts at it that were cut short.
    pub fn to_redo(
        &self,
        is_in_project: impl Fn(&TranscriptPath) -> bool,
    ) -> Vec<(Name, Rc<Snapshot>)> {
        let mut own = self.in_force();
        own.retain(|(.., undo)| is_in_project(&TranscriptPath::new(&undo.root)));
        let Some(latest) = own.pop() else {
            return Vec::new();
        };
        let attempts = own
            .into_iter()
            .rev()
            .take_while(|(.., undo)| !undo.is_done && undo.turns == latest.2.turns);
        [latest]
            .into_iter()
            .chain(attempts)
            .map(|(name, journal, _)| (name.clone(), journal.clone()))
            .collect()
    }

    /// Journals are ordered by their times, so a new one must come last even if the clock has been set back.
    pub(super) fn next_time(&self) -> Timestamp {
        let after_last = self
            .0
            .last()
            .and_then(|(name, _)| name.time.shifted(chrono::TimeDelta::milliseconds(1)));
        Timestamp::now().max(after_last.unwrap_or_default())
    }
}
