//! Which files a folder, a call or a bare name stands for.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::history::History;
use super::past::MEMORY;
use super::places::{ancestors, glob_covers, glob_root, is_within, parent, respelled, spellings};
use super::records::Taking;
use super::timeline::stashes_named_by;
use crate::detect::TargetKind;
use crate::ledger::FileAction;
use crate::model::{Asset, CallId, Severity, Timestamp, path};
use crate::snapshot::Snapshot;
use crate::store::{self, StoredOperation};

/// A folder is followed back through this many moves.
const MAX_MOVES: usize = 3;
const MAX_SUGGESTIONS: usize = 5;
const MIN_LIKENESS: f64 = 0.6;

type Files = BTreeSet<String>;

/// Leaves out the paths that others lie below, as they are folders.
fn without_folders(files: Files) -> Vec<String> {
    let folders: BTreeSet<&str> = files.iter().flat_map(|file| ancestors(file)).collect();
    files
        .iter()
        .filter(|file| !folders.contains(file.as_str()))
        .cloned()
        .collect()
}

impl History<'_> {
    /// The top of the project that holds `file`, or else its folder.
    pub fn root_of(&self, file: &str) -> String {
        self.records.places.root(parent(file))
    }

    /// Whether a call in `folder` that acts on its whole working tree reaches `file`.
    pub fn tree_covers(&self, folder: &str, file: &str) -> bool {
        self.records
            .places
            .tree_covers(&respelled(folder, file), file)
    }

    /// The folder of the project in which the call was made.
    pub fn project_of(&self, call: CallId) -> Option<String> {
        let project = self.records.session(call.session())?.project.as_deref()?;
        let root = self.records.places.root(project);
        // Some people keep their whole home folder in git.
        Some(if path::home_of(&root) == Some(&root) {
            project.to_owned()
        } else {
            root
        })
    }

    /// The files that anything on record names at `place` or below it.
    pub fn files_at(&self, place: &str) -> Result<Vec<String>> {
        let mut files = self.recorded_at(place, MAX_MOVES)?;
        let snapshots = self.records.snapshots()?;
        if snapshots.files.contains_key(place) {
            files.extend(Snapshot::logs_of(place).filter(|log| snapshots.files.contains_key(log)));
        }
        let has_contents = |stored: &StoredOperation| stored.operation.blobs().next().is_some();
        // Nothing lies below a file, and the search for that asks git about every loss in the project.
        if files.len() == 1 && self.records.operations_at(place)?.iter().any(has_contents) {
            return Ok(without_folders(files));
        }
        for folder in files
            .iter()
            .cloned()
            .chain([place.to_owned()])
            .collect::<Vec<_>>()
        {
            let above = ancestors(&folder).filter(|_| folder == place);
            for removed in [folder.as_str()].into_iter().chain(above) {
                let operations = self.records.operations_at(removed)?;
                for stored in operations
                    .iter()
                    .filter(|stored| stored.operation.action == FileAction::Delete)
                {
                    files.extend(self.in_git(&folder, stored.time));
                }
            }
        }
        for past in self.records.hits_near(place)?.iter() {
            files.extend(
                self.named_by(past)
                    .into_iter()
                    .filter(|file| is_within(file, place)),
            );
        }
        Ok(without_folders(files))
    }

    fn git_has(&self, file: &str) -> bool {
        self.records
            .places
            .repository(parent(file))
            .is_some_and(|repository| repository.committed(file, Timestamp::now()).is_some())
    }

    fn in_git(&self, folder: &str, time: Timestamp) -> Vec<String> {
        self.records
            .places
            .repository(folder)
            .map(|repository| repository.files_within(folder, time))
            .unwrap_or_default()
    }

    fn recorded_at(&self, place: &str, moves: usize) -> Result<Files> {
        let mut files = Files::new();
        for spelling in spellings(place) {
            files.extend(
                store::paths_within(self.records.db, &spelling)?
                    .iter()
                    .map(|file| respelled(file, place)),
            );
        }
        let (snapshots, mut origins) = (self.records.snapshots()?, BTreeSet::new());
        for folder in files
            .iter()
            .map(String::as_str)
            .chain(ancestors(place))
            .filter(|_| moves > 0)
        {
            for stored in self.records.operations_at(folder)?.iter() {
                let from = match &stored.operation.action {
                    FileAction::Move { to } if to == folder => &stored.operation.path,
                    FileAction::Copy { from } => from,
                    _ => continue,
                };
                origins.insert(match place.strip_prefix(folder) {
                    Some(rest) => (format!("{from}{rest}"), place.to_owned()),
                    None => (from.clone(), folder.to_owned()),
                });
            }
        }
        for (from, to) in origins {
            files.extend(
                self.recorded_at(&from, moves - 1)?
                    .iter()
                    .filter_map(|file| Some(format!("{to}{}", file.strip_prefix(&from)?))),
            );
        }
        let saved = snapshots
            .files
            .range(place.to_owned()..)
            .map(|(file, _)| file)
            .take_while(|file| file.starts_with(place));
        let left_out = snapshots
            .all
            .iter()
            .flat_map(|taken| &taken.snapshot.left_out)
            .map(|left| &left.path);
        files.extend(
            saved
                .chain(left_out)
                .filter(|file| is_within(file, place))
                .cloned(),
        );
        Ok(files)
    }

    /// The files that a hit names, or that git shows it to have taken.
    fn named_by(&self, Taking { past, targets, .. }: &Taking) -> Vec<String> {
        let (hit, mut files) = (&past.hit, Vec::new());
        if let Some(repository) = hit
            .folder
            .as_deref()
            .and_then(|folder| self.records.places.repository(folder))
        {
            if hit.takes(Asset::Stash) {
                files.extend(
                    repository
                        .dropped_stashes(&stashes_named_by(past), past.time)
                        .iter()
                        .flat_map(|stash| repository.stashed_files(stash)),
                );
            }
            if hit.takes(Asset::Uncommitted) && hit.takes(Asset::Commits) {
                files.extend(repository.left_by_reset(past.time));
            }
        }
        let takes_files = [
            Asset::Files,
            Asset::Lines,
            Asset::Uncommitted,
            Asset::Untracked,
        ]
        .into_iter()
        .any(|asset| hit.takes(asset));
        for target in targets.iter().filter(|_| takes_files) {
            match target.kind {
                TargetKind::Path
                    if hit.takes(Asset::Files)
                        || !std::path::Path::new(&target.value).is_dir()
                            && hit.folder.as_ref() != Some(&target.value) =>
                {
                    files.push(target.value.clone())
                }
                TargetKind::Glob if hit.takes(Asset::Files) => {
                    files.extend(
                        self.in_git(glob_root(&target.value), past.time)
                            .into_iter()
                            .filter(|file| glob_covers(&target.value, file)),
                    );
                }
                _ => {}
            }
        }
        files
    }

    /// The files that the call may have taken something from.
    pub fn files_of(&self, call: CallId, time: Timestamp) -> Result<Vec<String>> {
        let (db, places) = (self.records.db, &self.records.places);
        let (project, mut files, mut folders) = (
            self.project_of(call).unwrap_or_default(),
            Files::new(),
            Files::new(),
        );
        for stored in store::operations_of(db, [call, call])? {
            match stored.operation.action {
                FileAction::Read | FileAction::Diff { .. } => false,
                FileAction::Delete => folders.insert(respelled(&stored.operation.path, &project)),
                FileAction::Move { to } => files.insert(respelled(&to, &project)),
                _ => files.insert(respelled(&stored.operation.path, &project)),
            };
        }
        for taking in self.records.hits_of(call)? {
            files.extend(self.named_by(&taking));
            let hit = &taking.past.hit;
            if let Some(folder) = hit.folder.as_deref().filter(|_| hit.takes(Asset::Stash)) {
                files.extend(self.changed_lately(&places.root(folder), time)?);
            }
            let is_discard = hit.takes(Asset::Uncommitted) || hit.takes(Asset::Lines);
            for target in taking.targets {
                match target.kind {
                    TargetKind::Tree if hit.takes(Asset::Lines) => {
                        files.extend(self.rewritten_by(
                            call,
                            self.changed_lately(&places.root(&target.value), time)?,
                        )?)
                    }
                    TargetKind::Tree if is_discard => {
                        files.extend(self.changed_lately(&places.root(&target.value), time)?)
                    }
                    TargetKind::Path if is_discard => {
                        files.extend(self.changed_lately(&target.value, time)?)
                    }
                    _ if !(is_discard
                        || hit.takes(Asset::Files)
                        || hit.takes(Asset::Untracked)) => {}
                    TargetKind::Path if hit.takes(Asset::Files) => folders.extend([target.value]),
                    TargetKind::Path | TargetKind::Tree => {
                        files.extend(self.recorded_at(&target.value, MAX_MOVES)?)
                    }
                    TargetKind::Glob => files.extend(
                        self.recorded_at(glob_root(&target.value), MAX_MOVES)?
                            .into_iter()
                            .filter(|file| glob_covers(&target.value, file)),
                    ),
                    TargetKind::Remote | TargetKind::Unresolved | TargetKind::Name => {}
                }
            }
        }
        for folder in folders {
            files.extend(self.recorded_at(&folder, MAX_MOVES)?);
            files.extend(self.in_git(&folder, time));
            files.insert(folder);
        }
        for taken in self
            .records
            .snapshots()?
            .all
            .iter()
            .filter(|taken| taken.call == Some(call))
        {
            files.extend(taken.snapshot.files.iter().map(|file| file.path.clone()));
            files.extend(taken.snapshot.left_out.iter().map(|left| left.path.clone()));
        }
        Ok(without_folders(files))
    }

    /// The paths for which the call is an incident. Empty unless its serious hits name all that they take.
    pub fn paths_at_stake(&self, call: CallId) -> Result<Vec<String>> {
        let hits = self.records.hits_of(call)?;
        let is_grave =
            |taking: &Taking| taking.past.is_listed && taking.past.hit.severity > Severity::Routine;
        let mut paths = Vec::new();
        for taking in hits.iter().filter(|taking| is_grave(taking)) {
            if !taking.past.hit.takes(Asset::Files)
                || taking
                    .targets
                    .iter()
                    .any(|target| target.kind != TargetKind::Path)
            {
                return Ok(Vec::new());
            }
            paths.extend(taking.targets.iter().map(|target| target.value.clone()));
        }
        Ok(paths)
    }

    /// Those of `files` that the formatters of a call were given.
    fn rewritten_by(&self, call: CallId, mut files: Vec<String>) -> Result<Vec<String>> {
        if let Some(past) = self.records.command(call)? {
            let parsed = self.records.parsed(&past)?;
            files.retain(|file| {
                parsed
                    .touches
                    .iter()
                    .any(|touch| self.reaches(&touch.reach, &past, file))
            });
        }
        Ok(files)
    }

    /// The files within `folder` that calls changed, or showed a diff of, in the days before `time`.
    fn changed_lately(&self, folder: &str, time: Timestamp) -> Result<Vec<String>> {
        let since = time.shifted(-MEMORY).unwrap_or_default();
        Ok(store::paths_changed(
            self.records.db,
            folder,
            [since, time],
        )?)
    }

    /// The places that `given` may stand for, unless it is a path from `folder` that leads to something known.
    pub fn places_for_name(&self, given: &str, folder: Option<&str>) -> Result<Vec<String>> {
        let (place, ending) = (path::resolve(folder, given), path::normalize(given));
        let is_path = path::is_absolute(&ending)
            || given.starts_with("./")
            || ending.starts_with("..")
            || ending == ".";
        if is_path
            || (folder.is_some() && (self.git_has(&place) || !self.files_at(&place)?.is_empty()))
        {
            return Ok(Vec::new());
        }
        let mut places = self.places_ending(&ending)?;
        if let Some(folder) =
            folder.filter(|folder| places.iter().any(|place| is_within(place, folder)))
        {
            places.retain(|place| is_within(place, folder));
        }
        Ok(places)
    }

    /// The known files and folders whose paths end with `ending`, a name or a few.
    fn places_ending(&self, ending: &str) -> Result<Vec<String>> {
        let ending = format!("/{ending}");
        let mut paths = store::paths_holding(self.records.db, &ending)?;
        paths.extend(
            self.records
                .snapshots()?
                .files
                .keys()
                .filter(|file| file.contains(&ending))
                .cloned(),
        );
        let places = paths.iter().filter_map(|file| {
            [file.as_str()]
                .into_iter()
                .chain(ancestors(file))
                .find(|place| place.ends_with(&ending))
        });
        let mut places: Files = places.map(str::to_owned).collect();
        // One file may have been written in several ways.
        for place in places.clone() {
            if places.contains(&place) {
                spellings(&place)
                    .iter()
                    .skip(1)
                    .for_each(|other| _ = places.remove(other));
            }
        }
        Ok(places.into_iter().collect())
    }

    /// The known paths that are most like `place`.
    pub fn nearest(&self, place: &str) -> Result<Vec<String>> {
        let name = path::file_name(place).to_lowercase();
        let mut paths = store::paths_holding(self.records.db, "/")?;
        paths.extend(self.records.snapshots()?.files.keys().cloned());
        let mut alike: BTreeMap<&str, f64> = BTreeMap::new();
        for known in paths
            .iter()
            .flat_map(|file| [file, parent(file)])
            .filter(|known| *known != place)
        {
            let own = path::file_name(known);
            if own.len().abs_diff(name.len()) * 2 <= name.len() && !alike.contains_key(known) {
                let likeness = strsim::normalized_damerau_levenshtein(&own.to_lowercase(), &name);
                alike.extend(
                    (likeness >= MIN_LIKENESS)
                        .then(|| (known, likeness + strsim::jaro_winkler(known, place) / 10.0)),
                );
            }
        }
        let mut alike: Vec<_> = alike.into_iter().collect();
        alike.sort_by(|a, b| b.1.total_cmp(&a.1));
        Ok(alike
            .into_iter()
            .take(MAX_SUGGESTIONS)
            .map(|(known, _)| known.to_owned())
            .collect())
    }
}
