//! Which files a folder or a call stands for.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::history::History;
use super::past::MEMORY;
use super::places::Places;
use crate::effects::{Change, GitChange, HeadMove, Scope, Selector};
use crate::ledger::FileAction;
use crate::model::{Asset, CallId, Timestamp, TranscriptPath, path};
use crate::snapshot::SQLITE_LOGS;
use crate::store::{self, StoredEffect};

/// A folder is followed back through this many moves.
pub(super) const MAX_MOVES: usize = 3;

/// Paths that may be files, each once however it is spelled. The first spelling stands.
pub(super) struct FileSet<'a> {
    places: &'a Places,
    by_identity: BTreeMap<String, TranscriptPath>,
}

impl FileSet<'_> {
    pub fn add(&mut self, files: impl IntoIterator<Item = TranscriptPath>) {
        for file in files {
            self.by_identity
                .entry(self.places.real(&file).identity())
                .or_insert(file);
        }
    }

    pub fn into_sorted(self) -> Vec<TranscriptPath> {
        let mut files: Vec<TranscriptPath> = self.by_identity.into_values().collect();
        files.sort_unstable();
        files
    }
}

fn paths(texts: impl IntoIterator<Item = String>) -> Vec<TranscriptPath> {
    texts
        .into_iter()
        .map(|text| TranscriptPath::new(&text))
        .collect()
}

impl History<'_> {
    pub(super) fn file_set(&self) -> FileSet<'_> {
        FileSet {
            places: &self.records.places,
            by_identity: BTreeMap::new(),
        }
    }

    /// The top of the project that holds `file`, or else its folder.
    pub fn root_of(&self, file: &TranscriptPath) -> TranscriptPath {
        self.records.places.root(&file.parent())
    }

    /// The paths by which calls may have named `place`, itself first.
    pub fn aliases(&self, place: &TranscriptPath) -> Vec<TranscriptPath> {
        self.records.places.aliases(place)
    }

    pub fn may_cover(&self, on: &Selector, place: &TranscriptPath) -> bool {
        on.covers(place, &self.records.places).is_possible()
    }

    /// Whether git had the file at `time`. None if its repository is not here, or does not reach back so far.
    pub fn was_tracked(&self, file: &TranscriptPath, time: Timestamp) -> Result<Option<bool>> {
        let Some(repository) = self.records.places.repository(&file.parent()) else {
            return Ok(None);
        };
        if let Some(committed) = repository.committed(file, time) {
            return Ok(committed.since.map(|_| true));
        }
        let is_staging = |stored: &StoredEffect| {
            matches!(
                stored.effect.git(),
                Some(GitChange::Stage { untracked: true })
            ) && stored.time <= time
                && self.may_cover(&stored.effect.on, file)
        };
        let was_staged = self
            .records
            .effects_near(file)?
            .lists
            .iter()
            .flat_map(|list| list.iter())
            .any(is_staging);
        let is_unsure = was_staged
            || repository.staged(file).is_some()
            || !repository.files_within(file, time).is_empty();
        Ok((!is_unsure).then_some(false))
    }

    /// The time of the call, if it removed the whole of this folder.
    pub fn time_of_removal(
        &self,
        call: CallId,
        folder: &TranscriptPath,
    ) -> Result<Option<Timestamp>> {
        let removes_it = |stored: &StoredEffect| {
            matches!(
                stored.effect.change,
                Change::Remove {
                    takes_folders: true,
                    ..
                }
            ) && stored.effect.is_plain()
                && self.may_cover(&stored.effect.on, folder)
        };
        Ok(store::effects_of(self.records.db, call)?
            .into_iter()
            .find(removes_it)
            .map(|stored| stored.time))
    }

    /// The folder of the project in which the call was made.
    pub fn project_of(&self, call: CallId) -> Option<TranscriptPath> {
        let project = self.records.session(call.session())?.project.as_ref()?;
        let root = self.records.places.root(project);
        // Some people keep their whole home folder in git.
        Some(if path::home_of(&root) == Some(&root) {
            project.clone()
        } else {
            root
        })
    }

    /// The paths that anything on record names at `place` or below it. Some may be folders.
    pub fn files_at(&self, place: &TranscriptPath) -> Result<Vec<TranscriptPath>> {
        let mut files = self.file_set();
        files.add(self.recorded_at(place, MAX_MOVES)?);
        // Format 1 saved a database's logs as files of their own.
        let snapshots = self.records.snapshots()?;
        if snapshots.mentions(place) {
            let logs = SQLITE_LOGS
                .iter()
                .map(|suffix| TranscriptPath::new(&format!("{place}{suffix}")));
            files.add(logs.filter(|log| snapshots.mentions(log)));
        }
        // Nothing lies below a file, and the search for that asks git about every loss in the project.
        if files.by_identity.len() == 1
            && store::paths_copied(self.records.db, place, Timestamp::now())?.contains(place)
        {
            return Ok(files.into_sorted());
        }
        let mut lists = self.records.effects_near(place)?.lists.clone();
        for row in store::effect_roots(self.records.db, place, false)? {
            lists.push(self.records.effects_at(row, false)?);
        }
        for stored in lists.iter().flat_map(|list| list.iter()) {
            files.add(
                self.taken_from_git(stored, place)
                    .into_iter()
                    .filter(|file| file.is_within(place)),
            );
        }
        let removed = files
            .by_identity
            .values()
            .cloned()
            .chain(place.and_ancestors())
            .collect::<Vec<_>>();
        for folder in removed {
            for row in self.records.path_rows(&folder)?.iter() {
                for stored in self
                    .records
                    .operations_at(*row)?
                    .iter()
                    .filter(|stored| stored.operation.action == FileAction::Delete)
                {
                    files.add(self.in_git(
                        if folder.is_within(place) {
                            &folder
                        } else {
                            place
                        },
                        stored.time,
                    ));
                }
            }
        }
        Ok(files.into_sorted())
    }

    pub(super) fn in_git(&self, folder: &TranscriptPath, time: Timestamp) -> Vec<TranscriptPath> {
        self.records
            .places
            .repository(folder)
            .map(|repository| paths(repository.files_within(folder, time)))
            .unwrap_or_default()
    }

    /// The files that git shows an effect to have taken. Those outside `near` may be left out.
    fn taken_from_git(&self, stored: &StoredEffect, near: &TranscriptPath) -> Vec<TranscriptPath> {
        let on = &stored.effect.on;
        let root = on.root.with_home_of(near);
        let repository = || self.records.places.repository(&root);
        match &stored.effect.change {
            Change::Git(GitChange::DropStash { commits, .. }) => {
                repository().map_or(Vec::new(), |repository| {
                    paths(
                        repository
                            .dropped_stashes(commits, stored.time)
                            .iter()
                            .flat_map(|stash| repository.stashed_files(stash)),
                    )
                })
            }
            Change::Git(GitChange::Discard {
                head: HeadMove::Resets,
                ..
            }) => repository().map_or(Vec::new(), |repository| {
                paths(repository.left_by_reset(stored.time))
            }),
            Change::Remove { .. } if !matches!(on.scope, Scope::Unknown(_)) => {
                let mut files = self.in_git(
                    if near.is_within(&root) { near } else { &root },
                    stored.time,
                );
                files.retain(|file| self.may_cover(on, file));
                files
            }
            _ => Vec::new(),
        }
    }

    /// The paths that calls and snapshots name at `place` or below it, and those that were moved or copied there.
    pub(super) fn recorded_at(
        &self,
        place: &TranscriptPath,
        moves: usize,
    ) -> Result<Vec<TranscriptPath>> {
        let snapshots = self.records.snapshots()?;
        let left_out = paths(snapshots.left_out().map(str::to_owned));
        let mut files = BTreeSet::new();
        for alias in self.records.aliases(place)? {
            let stored = store::paths_within(self.records.db, &alias)?;
            let all = stored.iter().chain(snapshots.paths()).chain(&left_out);
            files.extend(all.filter_map(|file| Some(place.join(file.below(&alias)?))));
        }
        if moves > 0 {
            for (from, to) in self.origins(place, &files)? {
                let brought = self.recorded_at(&from.root.with_home_of(place), moves - 1)?;
                let brought = brought.iter().filter(|file| self.may_cover(&from, file));
                files.extend(
                    brought
                        .filter_map(|file| Some(to.join(file.below(&from.root)?)))
                        .filter(|file| file.is_within(place)),
                );
            }
        }
        Ok(files.into_iter().collect())
    }

    /// What was moved or copied to `place`, to a folder above it or to one of its `files`, each with where it went.
    fn origins(
        &self,
        place: &TranscriptPath,
        files: &BTreeSet<TranscriptPath>,
    ) -> Result<Vec<(Selector, TranscriptPath)>> {
        let mut origins = Vec::new();
        let folders: BTreeSet<TranscriptPath> = files
            .iter()
            .flat_map(|file| [file.clone(), file.parent()])
            .chain(place.and_ancestors())
            .collect();
        for folder in folders {
            let mut sources = Vec::new();
            for row in self.records.path_rows(&folder)?.iter() {
                for stored in self.records.operations_at(*row)?.iter() {
                    match &stored.operation.action {
                        FileAction::Move { to } if TranscriptPath::new(to).is(&folder) => sources
                            .push(Selector::path(TranscriptPath::new(&stored.operation.path))),
                        FileAction::Copy { from } => {
                            sources.push(Selector::path(TranscriptPath::new(from)))
                        }
                        _ => {}
                    }
                }
                for stored in self.records.effects_at(*row, false)?.iter() {
                    if let Change::Arrive(arrival) = &stored.effect.change
                        && arrival.is_likely()
                        && arrival.source_of(&stored.effect.on, "").is_some()
                    {
                        sources.push(arrival.from.clone());
                    }
                }
            }
            for from in sources {
                let origin = match place.below(&folder) {
                    Some(rest) if from.scope.is_path() => {
                        (Selector::path(from.root.join(rest)), place.clone())
                    }
                    _ => (from, folder.clone()),
                };
                if !origins.contains(&origin) {
                    origins.push(origin);
                }
            }
        }
        Ok(origins)
    }

    /// The paths that the call may have taken something from, spelled as its project is. Some may be folders.
    pub fn files_of(&self, call: CallId, time: Timestamp) -> Result<Vec<TranscriptPath>> {
        let db = self.records.db;
        let project = self.project_of(call).unwrap_or_default();
        let mut found = Vec::new();
        for stored in store::operations_of(db, [call, call])? {
            let place = TranscriptPath::new(&stored.operation.path).with_home_of(&project);
            match stored.operation.action {
                FileAction::Read | FileAction::Diff { .. } => {}
                FileAction::Move { to } => {
                    found.push(TranscriptPath::new(&to).with_home_of(&project))
                }
                FileAction::Delete => found.extend(
                    [
                        vec![place.clone()],
                        self.recorded_at(&place, MAX_MOVES)?,
                        self.in_git(&place, time),
                    ]
                    .concat(),
                ),
                _ => found.push(place),
            }
        }
        for stored in store::effects_of(db, call)? {
            found.extend(self.reached_by(&stored, &project)?);
        }
        // The tools of MCP servers have neither operations nor effects.
        let losses = store::losses_of(db, call)?
            .into_iter()
            .filter(|loss| loss.held.is_some());
        found.extend(losses.map(|loss| loss.on.root.with_home_of(&project)));
        found.extend(self.records.snapshots()?.paths_of(call));
        let mut files = self.file_set();
        for file in found {
            let in_project = self
                .aliases(&file)
                .into_iter()
                .find(|alias| alias.is_within(&project));
            files.add([in_project.unwrap_or(file)]);
        }
        Ok(files.into_sorted())
    }

    /// The paths on record or in git that one effect may have taken something from.
    pub(super) fn reached_by(
        &self,
        stored: &StoredEffect,
        project: &TranscriptPath,
    ) -> Result<Vec<TranscriptPath>> {
        let effect = &stored.effect;
        let root = effect.on.root.with_home_of(project);
        let folder = if effect.on.is_wide() {
            self.records.places.root(&root)
        } else {
            root.clone()
        };
        let changed_lately = || -> Result<Vec<TranscriptPath>> {
            Ok(store::paths_changed(
                self.records.db,
                &folder,
                [
                    stored.time.shifted(-MEMORY).unwrap_or_default(),
                    stored.time,
                ],
            )?)
        };
        let mut files = match &effect.change {
            Change::Read | Change::Depart(_) => return Ok(Vec::new()),
            Change::Remove { .. } if effect.on.is_blank() => return Ok(Vec::new()),
            Change::Remove { .. } | Change::Git(GitChange::Clean { .. }) => {
                self.recorded_at(&folder, MAX_MOVES)?
            }
            Change::Git(GitChange::Discard { .. } | GitChange::DropStash { .. }) => [
                changed_lately()?,
                self.unstashed_lately(&folder, stored.time)?,
            ]
            .concat(),
            Change::Git(_) => return Ok(Vec::new()),
            Change::Arrive(_) => self.recorded_at(&folder, MAX_MOVES)?,
            _ if effect.on.is_wide() => changed_lately()?,
            _ => [
                self.recorded_at(&folder, 0)?,
                self.in_git(&folder, stored.time),
            ]
            .concat(),
        };
        files.retain(|file| self.may_cover(&effect.on, file));
        files.extend(self.taken_from_git(stored, &root));
        let is_likely = !matches!(&effect.change, Change::Arrive(arrival) if !arrival.is_likely() && arrival.assumes.is_some_and(|assumption| assumption.is_folder));
        let is_folder_now = effect.git().is_some()
            && (std::path::Path::new(root.as_str()).is_dir() || root.is(project));
        if effect.on.scope.is_path()
            && effect.change != Change::Unknown
            && is_likely
            && !is_folder_now
        {
            files.push(root);
        }
        Ok(files)
    }

    /// The files of the stashes that were popped in the work tree at `folder` in the days before `time`.
    fn unstashed_lately(
        &self,
        folder: &TranscriptPath,
        time: Timestamp,
    ) -> Result<Vec<TranscriptPath>> {
        let Some(repository) = self.records.places.repository(folder) else {
            return Ok(Vec::new());
        };
        let mut commits = Vec::new();
        for stored in self
            .records
            .effects_near(&folder.join("_"))?
            .lists
            .iter()
            .flat_map(|list| list.iter())
        {
            if let Some(GitChange::Unstash {
                commit: Some(commit),
                ..
            }) = stored.effect.git()
                && stored.time <= time
                && time.utc() - stored.time.utc() < MEMORY
            {
                commits.push(commit.clone());
            }
        }
        if commits.is_empty() {
            return Ok(Vec::new());
        }
        Ok(paths(
            repository
                .dropped_stashes(&commits, time)
                .iter()
                .flat_map(|stash| repository.stashed_files(stash)),
        ))
    }

    /// The paths for which the call is an incident. Empty unless its serious hits name all that they take.
    pub fn paths_at_stake(&self, call: CallId) -> Result<Vec<TranscriptPath>> {
        let project = self.project_of(call).unwrap_or_default();
        let mut grave = store::losses_of(self.records.db, call)?;
        grave.retain(|loss| loss.is_grave && loss.is_named);
        if grave
            .iter()
            .any(|loss| loss.asset != Some(Asset::Files) || !loss.on.scope.is_path())
        {
            return Ok(Vec::new());
        }
        Ok(grave
            .iter()
            .map(|loss| loss.on.root.with_home_of(&project))
            .collect())
    }
}
