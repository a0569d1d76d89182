//! How much of what a call took can come back.
//!
//! `show` counts the files of a plan. Lists of incidents count the stored losses, which is much quicker, and gives a lower
//! bound: git and other sessions may hold more.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::Query;
use crate::detect::{Held, Loss};
use crate::effects::Scope;
use crate::model::{Asset, CallId, Outcome, TranscriptPath};
use crate::recover::State;
use crate::shell::quote;
use crate::store;
use crate::text::counted;

#[derive(Debug, Serialize)]
pub struct Recoverable {
    /// Files that come back byte for byte.
    pub whole: usize,
    /// Files of which there is a whole copy that may be out of date.
    pub stale: usize,
    pub partial: usize,
    pub unknown: usize,
    /// False if the counts come from the call's own session, so that `air recover` may find more.
    pub is_planned: bool,
    pub command: String,
}

impl Recoverable {
    /// None if nothing of any file is held.
    fn of(files: impl Iterator<Item = Held>, is_planned: bool, target: &str) -> Option<Self> {
        let mut counts = Self {
            whole: 0,
            stale: 0,
            partial: 0,
            unknown: 0,
            is_planned,
            command: format!("air recover {}", quote(target)),
        };
        for held in files {
            *match held {
                Held::Whole => &mut counts.whole,
                Held::Stale => &mut counts.stale,
                Held::Part => &mut counts.partial,
                Held::Nothing => &mut counts.unknown,
            } += 1;
        }
        (counts.whole + counts.stale + counts.partial > 0).then_some(counts)
    }

    pub(super) fn planned(states: impl Iterator<Item = State>, target: &str) -> Option<Self> {
        let held = |state| match state {
            State::Exact | State::Replayed => Held::Whole,
            State::Stale => Held::Stale,
            State::Partial => Held::Part,
            State::Unknown => Held::Nothing,
        };
        Self::of(states.map(held), true, target)
    }

    /// Without a full stop.
    pub fn sentence(&self) -> String {
        let mut others = Vec::new();
        match (self.stale, self.whole) {
            (0, _) => {}
            (count, 0) => others.push(format!(
                "a copy of {} that may be out of date",
                counted(count, "file")
            )),
            (count, _) => others.push(format!("a copy of {count} more that may be out of date")),
        }
        match (self.partial, self.whole + self.stale) {
            (0, _) => {}
            (count, 0) => others.push(format!("parts of {}", counted(count, "file"))),
            (count, _) => others.push(format!("parts of {count} more")),
        }
        let others = others.join(" and ");
        let lead = if self.is_planned || self.unknown + self.stale + self.partial == 0 {
            ""
        } else {
            "At least "
        };
        let sentence = match (self.whole, others.is_empty()) {
            (0, _) => format!("air holds {others}"),
            (whole, true) => format!("{lead}{} can come back", counted(whole, "file")),
            (whole, false) => format!(
                "{lead}{} can come back, and air holds {others}",
                counted(whole, "file")
            ),
        };
        match self.unknown {
            1.. if self.is_planned => format!("{sentence} ({} cannot)", self.unknown),
            _ => sentence,
        }
    }
}

impl Query<'_> {
    /// None if no transcript or snapshot is known to hold anything of what the incident took.
    pub(super) fn recoverable_in(&self, call: CallId) -> Result<Option<Recoverable>> {
        let mut losses = store::losses_of(&self.db, call)?;
        // A log that the same call wrote over is no answer to the loss of a database.
        if losses.iter().any(|loss| loss.is_grave) {
            losses.retain(|loss| loss.is_grave);
        }
        let files = self.held_files(call, &losses)?;
        Ok(Recoverable::of(
            files.into_values().map(|(_, held)| held),
            false,
            &self.short_id(&self.public_id(call)?)?,
        ))
    }

    /// Of the files at `place`, each as the latest of these calls took it. `calls` are the newest first.
    pub(super) fn recoverable_at(
        &self,
        place: &TranscriptPath,
        calls: &[CallId],
    ) -> Result<Option<Recoverable>> {
        const MAX_CALLS: usize = 32;
        let mut latest: BTreeMap<String, Held> = BTreeMap::new();
        for call in calls.iter().take(MAX_CALLS) {
            let losses = store::losses_of(&self.db, *call)?;
            for (identity, (file, held)) in self.held_files(*call, &losses)? {
                if file.is_within(place) {
                    let known = latest.entry(identity).or_insert(held);
                    // If nothing is held of the latest version, an earlier one is at least a copy.
                    if *known == Held::Nothing {
                        *known = held.max(Held::Stale);
                    }
                }
            }
        }
        Ok(Recoverable::of(
            latest.into_values(),
            false,
            &self.mask(place),
        ))
    }

    /// The files of a call's losses, by their identity, with what its session, the hook and earlier sessions hold of each.
    fn held_files(
        &self,
        call: CallId,
        losses: &[Loss],
    ) -> Result<BTreeMap<String, (TranscriptPath, Held)>> {
        let mut files = BTreeMap::new();
        let Some((time, outcome)) = store::time_and_outcome(&self.db, call)? else {
            return Ok(files);
        };
        if outcome == Outcome::Blocked || store::is_imported(&self.db, call)? {
            return Ok(files);
        }
        let mut offer = |file: &TranscriptPath, held: Held| {
            let (_, best) = files.entry(file.key()).or_insert((file.clone(), held));
            *best = held.min(*best);
        };
        let mut folders = Vec::new();
        for loss in losses {
            if let Some(held) = loss.held {
                offer(&loss.on.root, held);
            }
            let is_unshown = loss.held.is_none_or(|held| held > Held::Stale);
            let is_whole_file = loss.held.is_some() || loss.asset == Some(Asset::Files);
            if is_unshown && is_whole_file && matches!(loss.on.scope, Scope::Path | Scope::Glob(_))
            {
                for file in store::paths_copied(&self.db, &loss.on.root, time)?
                    .iter()
                    .filter(|file| loss.on.covers(file, &()).is_possible())
                {
                    offer(file, Held::Stale);
                    folders.extend((!file.is(&loss.on.root)).then(|| loss.on.root.key()));
                }
            }
        }
        let folder = store::snapshots::folder(&store::path_of(&self.db)?);
        for snapshot in store::snapshots::of_call(&self.db, &folder, call)? {
            for file in snapshot
                .files
                .iter()
                .map(|file| TranscriptPath::new(&file.path))
            {
                if let Some(loss) = losses
                    .iter()
                    .find(|loss| loss.on.is_wide() || file.is_within(&loss.on.root))
                {
                    offer(&file, Held::Whole);
                    folders.extend((!file.is(&loss.on.root)).then(|| loss.on.root.key()));
                }
            }
        }
        // A path that counted as one unknown file has turned out to be a folder.
        folders.extend(
            files
                .values()
                .flat_map(|(file, _)| file.and_ancestors().skip(1))
                .map(|folder| folder.key()),
        );
        for folder in folders {
            if files
                .get(&folder)
                .is_some_and(|(_, held)| *held != Held::Whole)
            {
                files.remove(&folder);
            }
        }
        Ok(files)
    }
}
