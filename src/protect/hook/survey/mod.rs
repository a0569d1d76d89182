//! Finds on the disk the files that a call puts at stake, and puts the most valuable first.
//!
//! A checkpoint holds most of them. This reaches the rest: ignored folders, large files, a repository's own files, and
//! whatever lies outside the tree.

mod files;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::context::HookContext;
use super::stakes::Stakes;
use super::wildcards;
use crate::checkpoint::Checkpoint;
use crate::dictionary::PathClass;
use crate::effects::{Arrival, Change, FileEffect, GitChange, Ignored, Route, Scope, Selector};
use crate::model::TranscriptPath;
use crate::model::glob::{Glob, GlobStyle};
use crate::snapshot::{Omission, path_text};
use crate::text::is_sqlite;
use files::Files;
pub use files::{Candidate, Findings};

pub struct Survey<'a> {
    context: &'a HookContext<'a>,
    stakes: &'a Stakes,
    files: Files<'a>,
}

impl<'a> Survey<'a> {
    pub fn new(context: &'a HookContext<'a>, stakes: &'a Stakes) -> Self {
        Self {
            context,
            stakes,
            files: Files::new(context, stakes.only_unlinks()),
        }
    }

    /// What the call's own words lead to.
    pub fn named_targets(&mut self, deadline: Instant) -> Findings {
        let context = self.context;
        self.files.deadline = deadline;
        for (effect, folder) in self
            .stakes
            .effects
            .iter()
            .filter(|(effect, _)| effect.git().is_none())
        {
            self.effect(effect, folder);
        }
        for folder in &self.stakes.rewritten_histories {
            if let Some(tree) =
                crate::checkpoint::Tree::repository_of(&context.expand(folder), context.places)
            {
                self.files.doom(&tree.path().join(".git"));
                self.files.take_committed(tree.path());
            }
        }
        for output in &self.stakes.outputs {
            self.files.pass_over(Path::new(&context.expand(output)));
        }
        for place in self
            .stakes
            .databases
            .iter()
            .map(|place| context.expand(place))
        {
            if context.paths.holds(PathClass::Database, &place, None)
                || is_sqlite(Path::new(&place))
            {
                self.overwrite(Path::new(&place));
            }
        }
        self.files.findings()
    }

    /// What the call takes among the things that the checkpoints passed over.
    pub fn unwatched_targets(&mut self, checkpoints: &[Checkpoint], deadline: Instant) -> Findings {
        self.files.deadline = deadline;
        for (effect, _) in &self.stakes.effects {
            let Some(GitChange::Clean { ignored, .. }) = effect.git() else {
                continue;
            };
            let on = Selector {
                root: TranscriptPath::new(&self.context.expand(&effect.on.root)),
                scope: effect.on.scope.clone(),
            };
            let is_named = |place: &&PathBuf| {
                on.is_wide()
                    || on
                        .covers(&TranscriptPath::new(&path_text(place)), &())
                        .is_possible()
            };
            for checkpoint in checkpoints {
                let ignored = if *ignored == Ignored::Spared {
                    &[][..]
                } else {
                    &checkpoint.ignored
                };
                let unkept = checkpoint.unkept_files();
                let repositories = checkpoint
                    .nested
                    .iter()
                    .filter(|root| root.join(".git").is_dir());
                for place in ignored
                    .iter()
                    .chain(&unkept)
                    .chain(repositories)
                    .filter(is_named)
                {
                    self.remove(place, true);
                }
            }
        }
        if self.stakes.takes_projects_rows {
            for place in checkpoints.iter().flat_map(|checkpoint| {
                checkpoint
                    .ignored
                    .iter()
                    .cloned()
                    .chain(checkpoint.unkept_files())
            }) {
                self.databases_in(&place);
            }
        }
        self.files.findings()
    }

    pub fn dooms_a_repository(&self) -> bool {
        self.files.dooms_a_repository
    }

    /// Whether the call removes or prunes this folder of git's objects.
    pub fn is_doomed(&self, objects: &Path) -> bool {
        self.files.is_doomed(objects)
    }

    fn effect(&mut self, effect: &FileEffect, folder: &TranscriptPath) {
        if let Scope::Unknown(written) = &effect.on.scope {
            let only_writes = matches!(
                effect.change,
                Change::Write | Change::WriteTemplate | Change::Arrive(_)
            );
            if !only_writes || effect.route == Route::Rule {
                self.files.leave_out(written.clone(), Omission::Unresolved);
            }
            return;
        }
        match &effect.change {
            Change::Remove {
                takes_folders,
                through_link,
            } => {
                for found in self.matches(&effect.on, true) {
                    self.remove(&found, *takes_folders);
                    if *through_link {
                        self.behind_link(&found);
                    }
                }
            }
            Change::Arrive(arrival) => self.transfer(arrival, &effect.on),
            _ if effect.on.is_wide() => self.files.take(Path::new(&self.context.expand(folder))),
            _ => {
                for found in self.matches(&effect.on, true) {
                    self.overwrite(&found);
                }
            }
        }
    }

    fn remove(&mut self, place: &Path, takes_folders: bool) {
        if place
            .symlink_metadata()
            .is_ok_and(|metadata| metadata.is_dir())
        {
            if !takes_folders {
                return;
            }
            self.files.doom(place);
        }
        self.files.take(place);
    }

    /// With `is_lost`, the place is one that the call destroys, and not one that it only reads.
    fn matches(&mut self, on: &Selector, is_lost: bool) -> Vec<PathBuf> {
        let context = self.context;
        let text = context.expand(&on.text());
        if !Path::new(&text).is_absolute() {
            if is_lost {
                self.files.leave_out(text, Omission::Unresolved);
            }
            return Vec::new();
        }
        // Brackets that were taken for a part of a name may be a class after all.
        let as_class = match text.find('[') {
            Some(at) if on.scope.is_path() && fs::symlink_metadata(&text).is_err() => {
                let start = text[..at].rfind('/').unwrap_or(0);
                let glob = Glob::new(text[start..].trim_start_matches('/'), GlobStyle::Shell);
                Some(Selector {
                    root: TranscriptPath::new(&text[..=start]),
                    scope: Scope::Glob(glob),
                })
            }
            _ => None,
        };
        let on = as_class.as_ref().unwrap_or(on);
        let Scope::Glob(glob) = &on.scope else {
            return vec![text.into()];
        };
        if is_lost && context.is_regenerable(&text) {
            return Vec::new();
        }
        let mut limit = None;
        let found = wildcards::expand(Path::new(&context.expand(&on.root)), glob, |folder| {
            let folder = path_text(folder);
            limit = limit.or(self.files.limit());
            limit.is_none()
                && !context.is_regenerable(&folder)
                && !context.places.is_off_limits(&folder)
        });
        if let Some(reason) = limit {
            self.files.leave_out(text, reason);
        }
        found
    }

    fn behind_link(&mut self, link: &Path) {
        if link.is_symlink()
            && link.is_dir()
            && self.context.paths.keeps_contents_of(&path_text(link))
            && let Ok(real) = fs::canonicalize(link)
        {
            self.remove(&real, true);
        }
    }

    /// Writing to a link replaces what it leads to.
    fn overwrite(&mut self, file: &Path) {
        let text = path_text(file);
        match fs::metadata(file) {
            Ok(_) if self.context.places.is_off_limits(&text) => {}
            Ok(metadata) if !metadata.is_file() => {}
            Ok(_) if !self.context.paths.keeps_contents_of(&text) => {
                self.files.leave_out(text, Omission::Unstored)
            }
            Ok(_) if file.is_symlink() => fs::canonicalize(file)
                .iter()
                .for_each(|real| self.files.take(real)),
            _ => self.files.take(file),
        }
    }

    fn transfer(&mut self, arrival: &Arrival, on: &Selector) {
        let root = PathBuf::from(self.context.expand(&on.root));
        let is_known = matches!(arrival.from.scope, Scope::Path | Scope::Glob(_));
        let mut sources = if is_known {
            self.matches(&arrival.from, false)
        } else {
            Vec::new()
        };
        // The source may be unknown, or made by an earlier step.
        if sources.is_empty() && on.scope.is_path() {
            sources.push(PathBuf::new());
        }
        for source in &sources {
            let destination = if on.scope.is_path() {
                root.clone()
            } else {
                root.join(source.file_name().unwrap_or_default())
            };
            if source.is_dir() {
                self.merge(source, &destination);
                // On macOS, `cp -R new/ site` copies what is in `new`.
                if !arrival.moves
                    && destination.file_name() == source.file_name()
                    && let Some(above) = destination.parent()
                {
                    self.merge(source, above);
                }
            } else if destination != *source {
                // `mv` replaces a link, and `cp` writes through it.
                if destination.is_symlink() {
                    self.files.take(&destination);
                }
                self.overwrite(&destination);
            }
        }
    }

    fn merge(&mut self, source: &Path, destination: &Path) {
        let context = self.context;
        let counterpart = |entry: &walkdir::DirEntry| {
            destination.join(entry.path().strip_prefix(source).unwrap_or(entry.path()))
        };
        let is_in_the_way = |entry: &walkdir::DirEntry| {
            let place = counterpart(entry);
            place.exists() && !context.is_regenerable(&path_text(place.components().as_path()))
        };
        for entry in walkdir::WalkDir::new(source)
            .into_iter()
            .filter_entry(is_in_the_way)
            .flatten()
        {
            if let Some(reason) = self.files.limit() {
                return self.files.leave_out(path_text(destination), reason);
            }
            self.overwrite(&counterpart(&entry));
        }
    }

    /// A framework may keep its database in an ignored folder, such as `storage`.
    fn databases_in(&mut self, place: &Path) {
        let context = self.context;
        let entries = walkdir::WalkDir::new(place).max_depth(2).into_iter();
        for entry in entries
            .filter_entry(|entry| !context.is_regenerable(&path_text(entry.path())))
            .flatten()
        {
            if let Some(reason) = self.files.limit() {
                return self.files.leave_out(path_text(place), reason);
            }
            if context
                .paths
                .holds(PathClass::Database, &path_text(entry.path()), None)
                && is_sqlite(entry.path())
            {
                self.files.take(entry.path());
            }
        }
    }
}
