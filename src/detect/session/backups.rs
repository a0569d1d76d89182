//! The backups that a session has made, and whether they cover a hit.

use serde::{Deserialize, Serialize};

use super::known::Tick;
use crate::detect::verdict::Hit;
use crate::dictionary::{BackupScope, Dictionary};
use crate::effects::{BackupCopy, Target};
use crate::model::Asset;
use crate::shell::{Command, Step};

/// After this many messages, what a backup holds may be out of date.
const FRESH_TICKS: Tick = 10;
const MAX_BACKUPS: usize = 32;

#[derive(Serialize, Deserialize)]
struct Made {
    copy: BackupCopy,
    tick: Tick,
    /// Its index among the steps of the present call, until that has succeeded.
    step: Option<usize>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Backups {
    made: Vec<Made>,
    latest: Option<Tick>,
}

impl Backups {
    pub fn follow(&mut self, dictionary: &Dictionary, step: &Step, index: usize, tick: Tick) {
        self.made
            .retain(|made| !made.copy.is_undone_by(dictionary, step));
        if step.is_conditional {
            return;
        }
        for copy in BackupCopy::made_by(dictionary, step) {
            if copy.scope != BackupScope::Refs {
                self.latest = Some(tick);
            }
            self.made.push(Made {
                copy,
                tick,
                step: Some(index),
            });
        }
        self.made
            .drain(..self.made.len().saturating_sub(MAX_BACKUPS));
    }

    pub fn end_call(&mut self, has_succeeded: bool) {
        self.made
            .retain_mut(|made| made.step.take().is_none() || has_succeeded);
    }

    /// A backup of an earlier call lacks what was written after it.
    pub fn note_change(&mut self, path: &str) {
        let is_outdated = |made: &Made| match made.copy.scope {
            BackupScope::Tree => true,
            BackupScope::Paths => made.copy.copies_out(path, path),
            _ => false,
        };
        self.made
            .retain(|made| made.step.is_some() || !is_outdated(made));
    }

    /// Whether something was lately put aside, so that putting it back would be no surprise.
    pub fn any_fresh(&self, now: Tick) -> bool {
        self.latest.is_some_and(|made| now - made <= FRESH_TICKS)
    }

    /// Whether backups that had to succeed before `step` hold all that the hit takes. `runner` is the program that takes it.
    pub fn cover(&self, hit: &Hit, step: &Step, runner: Option<&Command>, now: Tick) -> bool {
        let is_usable = |made: &&Made| {
            made.step.map_or(now - made.tick <= FRESH_TICKS, |index| {
                index >= step.depends_from
            })
        };
        let usable: Vec<&Made> = self.made.iter().filter(is_usable).collect();
        let is_held = |asset: Asset, target: Option<&Target>| {
            usable.iter().any(|made| {
                made.copy
                    .holds(asset, target, hit.folder.as_deref(), runner)
            })
        };
        let is_saved = |asset: Asset| {
            if hit.targets.is_empty() {
                is_held(asset, None)
            } else {
                hit.targets
                    .iter()
                    .all(|target| is_held(asset, Some(target)))
            }
        };
        !usable.is_empty()
            && !hit.effects.is_empty()
            && hit
                .effects
                .iter()
                .all(|effect| effect.asset().is_some_and(is_saved))
    }
}
