//! What a session has provably created, and may remove again at no loss.

use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use crate::effects::{Created, Selector, Target, TargetKind};
use crate::model::{Asset, TranscriptPath, path};

/// Of each kind. What is forgotten is no longer taken for scratch.
const MAX_REMEMBERED: usize = 512;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Scratch {
    /// Files and folders.
    paths: BTreeSet<String>,
    /// Patterns such as `src/**/*.bak`, for the copies that `sed -i.bak` left of files that it was not given by name.
    patterns: BTreeSet<String>,
    branches: BTreeSet<String>,
    tables: BTreeSet<String>,
    /// What was copied into scratch, and where to. Once the original is gone, the copy is all there is.
    copies: VecDeque<(TranscriptPath, TranscriptPath)>,
}

fn path_and_above(place: &str) -> impl Iterator<Item = &str> {
    std::iter::once(place).chain(path::ancestors(place))
}

fn extension(file: &str) -> Option<&str> {
    Some(path::file_name(file).rsplit_once('.')?.1)
}

impl Scratch {
    pub fn add(&mut self, (asset, Target { kind, value }): Created) {
        let (set, value) = match (asset, kind) {
            (Asset::Commits, _) => (&mut self.branches, value),
            (_, TargetKind::Name) => (&mut self.tables, value.to_lowercase()),
            (_, TargetKind::Path) => (&mut self.paths, value),
            (_, TargetKind::Glob) => (&mut self.patterns, value),
            _ => return,
        };
        if set.len() == MAX_REMEMBERED {
            set.pop_first();
        }
        set.insert(value);
    }

    /// Work was moved or written there.
    pub fn fill(&mut self, place: &str) {
        for folder in path_and_above(place) {
            self.paths.remove(folder);
        }
    }

    pub fn note_copy(&mut self, from: &TranscriptPath, to: &TranscriptPath) {
        if self.holds_path(to) && !self.holds_path(from) {
            self.copies.truncate(MAX_REMEMBERED - 1);
            self.copies.push_front((from.clone(), to.clone()));
        }
    }

    pub fn note_removal(&mut self, on: &Selector) {
        let is_original =
            |from: &TranscriptPath| on.covers(from, &()).is_possible() || on.root.is_within(from);
        let (orphans, others): (VecDeque<_>, _) = std::mem::take(&mut self.copies)
            .into_iter()
            .partition(|(from, _)| is_original(from));
        self.copies = others;
        for (_, copy) in orphans {
            self.fill(&copy);
        }
    }

    pub fn commit_in(&mut self, folder: Option<&str>) {
        self.branches.clear();
        if let Some(folder) = folder {
            self.fill(folder);
        }
    }

    pub fn holds_path(&self, place: &str) -> bool {
        let matches = |pattern: &String| {
            Target {
                kind: TargetKind::Glob,
                value: pattern.clone(),
            }
            .holds(place)
        };
        path_and_above(place).any(|folder| self.paths.contains(folder))
            || self.patterns.iter().any(matches)
    }

    /// Also true of a pattern such as `*.bak`, if the session made such files there.
    pub fn holds(&self, target: &Target) -> bool {
        let is_like = |own: &String| {
            extension(own).is_some()
                && extension(own) == extension(&target.value)
                && target.holds(own)
        };
        self.holds_path(&target.value)
            || (target.kind == TargetKind::Glob && self.paths.iter().any(is_like))
    }

    pub fn holds_name(&self, name: &str, asset: Asset) -> bool {
        match asset {
            Asset::Commits => self.branches.contains(name),
            Asset::Rows | Asset::Resource => self.tables.contains(&name.to_lowercase()),
            _ => false,
        }
    }
}
