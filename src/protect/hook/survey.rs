//! Finds on the disk the files that a call puts at stake, and puts the most valuable first.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::context::HookContext;
use super::payload::{as_text, escaped};
use super::stakes::Stakes;
use super::{discard, wildcards};
use crate::dictionary::PathClass;
use crate::effects::{
    Arrival, Change, FileEffect, GitChange, HeadMove, Ignored, Route, Scope, Selector, Source,
};
use crate::git::{self, Committed, Standing};
use crate::model::TranscriptPath;
use crate::model::glob::{Glob, GlobStyle};
use crate::snapshot::{Held, LeftOut, Omission, Snapshot};
use crate::text::is_sqlite;

/// From the start of the hook. The time after these is for copying.
const WALK_TIME: Duration = Duration::from_millis(800);
const HASH_TIME: Duration = Duration::from_millis(1200);
/// More than can be saved, so that there is a choice.
const MAX_FILES_SEEN: usize = 40_000;
/// How far below a project's folder its databases are looked for.
const DATABASE_DEPTH: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Unsaved,
    Tracked,
    /// A part of a repository, of which there is often another clone.
    History,
}

pub struct Candidate {
    pub source: PathBuf,
    pub path: String,
    pub size: u64,
    pub mode: Option<u32>,
    /// Set if it needs no copy.
    pub held: Option<Held>,
    rank: Rank,
}

pub struct Findings {
    pub candidates: Vec<Candidate>,
    pub left_out: Vec<LeftOut>,
    /// No discard found anything to take.
    pub tree_is_clean: bool,
}

pub struct Survey<'a> {
    context: &'a HookContext<'a>,
    started: Instant,
    files: BTreeMap<PathBuf, Candidate>,
    left_out: BTreeMap<String, Omission>,
    /// Those to walk. A repository's own wait until the others are done.
    folders: [VecDeque<PathBuf>; 2],
    seen_folders: HashSet<PathBuf>,
    /// The folders that the call removes, without links in their paths.
    doomed: Vec<PathBuf>,
    committed: Committed,
    tree_is_clean: bool,
}

impl<'a> Survey<'a> {
    pub fn of(stakes: &Stakes, context: &'a HookContext<'a>, started: Instant) -> Findings {
        let mut survey = Self {
            context,
            started,
            files: BTreeMap::new(),
            left_out: BTreeMap::new(),
            folders: Default::default(),
            seen_folders: HashSet::new(),
            doomed: Vec::new(),
            committed: Committed::default(),
            tree_is_clean: true,
        };
        // One listing by git serves all the paths of a command.
        let is_same_command = |one: &(FileEffect, TranscriptPath),
                               next: &(FileEffect, TranscriptPath)| {
            one.0.git().is_some() && (&one.0.change, &one.1) == (&next.0.change, &next.1)
        };
        for group in stakes.effects.chunk_by(is_same_command) {
            let (effect, folder) = &group[0];
            match effect.git() {
                Some(change) => survey.discard_or_leave_out(
                    folder,
                    &group
                        .iter()
                        .map(|(effect, _)| effect.on.clone())
                        .collect::<Vec<_>>(),
                    change,
                ),
                None => survey.effect(effect, folder),
            }
        }
        for output in &stakes.outputs {
            survey.pass_over(Path::new(&context.expand(output)));
        }
        for place in stakes.databases.iter().map(|place| context.expand(place)) {
            if context.paths.holds(PathClass::Database, &place, None)
                || is_sqlite(Path::new(&place))
            {
                survey.overwrite(Path::new(&place));
            }
        }
        if let Some(folder) = &stakes.databases_in {
            survey.databases_in(&context.expand(folder));
        }
        while let Some(folder) = survey.folders.iter_mut().find_map(VecDeque::pop_front) {
            survey.walk(&folder);
        }
        survey.ranked()
    }

    fn effect(&mut self, effect: &FileEffect, folder: &TranscriptPath) {
        if let Scope::Unknown(written) = &effect.on.scope {
            if !matches!(
                effect.change,
                Change::Write | Change::WriteTemplate | Change::Arrive(_)
            ) || effect.route == Route::Rule
            {
                self.leave_out(written.clone(), Omission::Unresolved);
                // Another program lists the files, most likely from this folder.
                if written.ends_with("$(…)") {
                    self.unsaved_in(folder);
                }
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
            _ if effect.on.is_wide() => self.remove(Path::new(&self.context.expand(folder)), true),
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
            self.doomed.extend(fs::canonicalize(place));
        }
        self.take(place);
    }

    fn leave_out(&mut self, place: String, reason: Omission) {
        self.left_out.entry(place).or_insert(reason);
    }

    /// Why nothing more can be looked at, if so.
    fn limit(&self) -> Option<Omission> {
        if self.files.len() + self.left_out.len() >= MAX_FILES_SEEN {
            Some(Omission::TooMany)
        } else {
            (self.started.elapsed() > WALK_TIME).then_some(Omission::OutOfTime)
        }
    }

    /// With `is_lost`, the place is one that the call destroys, and not one that it only reads.
    fn matches(&mut self, on: &Selector, is_lost: bool) -> Vec<PathBuf> {
        let context = self.context;
        let text = context.expand(&on.text());
        if !Path::new(&text).is_absolute() {
            self.left_out
                .extend(is_lost.then_some((text, Omission::Unresolved)));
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
            let folder = as_text(folder);
            limit = limit.or(self.limit());
            limit.is_none() && !context.is_regenerable(&folder) && !context.is_off_limits(&folder)
        });
        self.left_out.extend(limit.map(|reason| (text, reason)));
        found
    }

    fn behind_link(&mut self, link: &Path) {
        let is_followed = link.is_symlink()
            && link.is_dir()
            && self.context.paths.keeps_contents_of(&as_text(link));
        if let Some(real) = is_followed.then(|| fs::canonicalize(link).ok()).flatten() {
            self.take(&real);
            self.doomed.push(real);
        }
    }

    /// Writing to a link replaces what it leads to.
    fn overwrite(&mut self, file: &Path) {
        let text = as_text(file);
        match fs::metadata(file) {
            Ok(_) if self.context.is_off_limits(&text) => {}
            Ok(metadata) if !metadata.is_file() => {}
            Ok(_) if !self.context.paths.keeps_contents_of(&text) => {
                self.leave_out(text, Omission::Unstored)
            }
            Ok(_) if file.is_symlink() => fs::canonicalize(file)
                .iter()
                .for_each(|real| self.take(real)),
            _ => self.take(file),
        }
    }

    fn transfer(&mut self, arrival: &Arrival, on: &Selector) {
        let root = PathBuf::from(self.context.expand(&on.root));
        let mut sources = if matches!(arrival.from.scope, Scope::Path | Scope::Glob(_)) {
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
            } else if destination != *source {
                // `mv` replaces a link, and `cp` writes through it.
                if destination.is_symlink() {
                    self.take(&destination);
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
            place.exists() && !context.is_regenerable(&as_text(place.components().as_path()))
        };
        for entry in walkdir::WalkDir::new(source)
            .into_iter()
            .filter_entry(is_in_the_way)
            .flatten()
        {
            if let Some(reason) = self.limit() {
                return self.leave_out(as_text(destination), reason);
            }
            self.overwrite(&counterpart(&entry));
        }
    }

    /// Outside a repository nothing tells the unsaved files from the rest, and none is taken.
    fn unsaved_in(&mut self, folder: &TranscriptPath) {
        let changes = GitChange::Discard {
            source: Source::Head,
            head: HeadMove::Stays,
        };
        let untracked = GitChange::Clean {
            folders: true,
            ignored: Ignored::Spared,
        };
        for change in [changes, untracked] {
            let _ = self.discard(folder, &[Selector::path(folder.clone())], &change);
        }
    }

    fn discard_or_leave_out(
        &mut self,
        folder: &TranscriptPath,
        on: &[Selector],
        change: &GitChange,
    ) {
        let is_unresolved = folder.contains('$');
        if is_unresolved || self.discard(folder, on, change).is_err() {
            self.tree_is_clean = false;
            self.leave_out(
                self.context.expand(folder),
                if is_unresolved {
                    Omission::Unresolved
                } else {
                    Omission::Unreadable
                },
            );
        }
    }

    fn discard(
        &mut self,
        folder: &TranscriptPath,
        on: &[Selector],
        change: &GitChange,
    ) -> Result<(), git::Error> {
        let expand = |place: &TranscriptPath| TranscriptPath::new(&self.context.expand(place));
        let on: Vec<Selector> = on
            .iter()
            .map(|on| Selector {
                root: expand(&on.root),
                scope: on.scope.clone(),
            })
            .collect();
        let doomed = discard::doomed(&expand(folder), &on, change)?;
        self.tree_is_clean &=
            doomed.tracked.is_empty() && doomed.untracked.is_empty() && !doomed.leaves_commits;
        for file in &doomed.tracked {
            self.examine(file, as_text(file), file.symlink_metadata());
        }
        // Git lists each file of a `node_modules` that it does not ignore.
        let mut regenerable = None;
        for place in &doomed.untracked {
            if regenerable.is_some_and(|folder| place.starts_with(folder)) {
                continue;
            }
            let is_regenerable = |place: &&Path| self.context.is_regenerable(&as_text(place));
            regenerable = place.ancestors().take_while(is_regenerable).last();
            match regenerable {
                Some(folder) => self.leave_out(as_text(folder), Omission::Regenerable),
                None => self.take(place),
            }
        }
        Ok(())
    }

    fn databases_in(&mut self, folder: &str) {
        let context = self.context;
        let entries = walkdir::WalkDir::new(folder)
            .max_depth(DATABASE_DEPTH)
            .into_iter();
        for entry in entries
            .filter_entry(|entry| {
                entry.file_name() != ".git" && !context.is_regenerable(&as_text(entry.path()))
            })
            .flatten()
        {
            if let Some(reason) = self.limit() {
                return self.leave_out(folder.to_owned(), reason);
            }
            if context
                .paths
                .holds(PathClass::Database, &as_text(entry.path()), None)
                && is_sqlite(entry.path())
            {
                self.take(entry.path());
            }
        }
    }

    /// A file, a link or a folder, unless it is regenerable.
    fn take(&mut self, place: &Path) {
        let text = as_text(place);
        let metadata = place.symlink_metadata();
        if metadata.is_ok() && self.context.is_regenerable(&text) {
            return self.pass_over(place);
        }
        let is_file = metadata.as_ref().is_ok_and(Metadata::is_file);
        for log in Snapshot::logs_of(&text)
            .filter(|_| is_file)
            .map(PathBuf::from)
        {
            self.examine(&log, as_text(&log), log.symlink_metadata());
        }
        self.examine(place, text, metadata);
    }

    /// What git has committed is work whatever it is called, as in `src/cache`. The rest is not looked at.
    fn pass_over(&mut self, place: &Path) {
        let room = MAX_FILES_SEEN.saturating_sub(self.files.len());
        let committed = self.committed.files_within(place, room);
        if committed != [place] {
            self.leave_out(as_text(place), Omission::Regenerable);
        }
        for file in committed {
            self.examine(&file, as_text(&file), file.symlink_metadata());
        }
    }

    fn examine(&mut self, place: &Path, text: String, metadata: io::Result<Metadata>) {
        let metadata = match metadata {
            _ if self.context.is_off_limits(&text) => return,
            Ok(metadata) => metadata,
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                return self.leave_out(text, Omission::Unreadable);
            }
            Err(_) => return,
        };
        let held = match metadata.file_type() {
            _ if !self.context.paths.keeps_contents_of(&text) => {
                return self.leave_out(text, Omission::Unstored);
            }
            kind if kind.is_dir() => {
                if self.seen_folders.insert(place.to_owned()) {
                    self.folders[usize::from(is_history(place))].push_back(place.to_owned());
                }
                return;
            }
            kind if kind.is_file() => None,
            kind if kind.is_symlink() => match fs::read_link(place) {
                Ok(target) => Some(Held::Link {
                    target: escaped(&target),
                }),
                Err(_) => return self.leave_out(text, Omission::Unreadable),
            },
            _ => return self.leave_out(text, Omission::Special),
        };
        let candidate = Candidate {
            source: place.to_owned(),
            path: text,
            size: metadata.len(),
            mode: mode(&metadata).filter(|_| held.is_none()),
            held,
            rank: if is_history(place) {
                Rank::History
            } else {
                Rank::Unsaved
            },
        };
        self.files.insert(place.to_owned(), candidate);
    }

    fn walk(&mut self, folder: &Path) {
        let entries = self.limit().map_or_else(
            || fs::read_dir(folder).map_err(|_| Omission::Unreadable),
            Err,
        );
        let walked = entries.and_then(|entries| {
            entries.flatten().try_for_each(|entry| {
                self.limit().map_or(Ok(()), Err)?;
                let place = entry.path();
                match as_text(&place) {
                    text if self.context.is_regenerable(&text) => self.pass_over(&place),
                    text => self.examine(&place, text, entry.metadata()),
                }
                Ok(())
            })
        });
        if let Err(reason) = walked {
            self.leave_out(as_text(folder), reason);
        }
    }

    fn ranked(mut self) -> Findings {
        let mut candidates: Vec<Candidate> = self.files.into_values().collect();
        for file in candidates
            .iter_mut()
            .filter(|file| file.held.is_none() && file.rank == Rank::Unsaved)
        {
            let may_hash = self.started.elapsed() < HASH_TIME;
            match self
                .committed
                .standing(&file.source, file.size, may_hash, &self.doomed)
            {
                Standing::Held { objects, blob } => file.held = Some(Held::Git { objects, blob }),
                Standing::Tracked => file.rank = Rank::Tracked,
                Standing::Unsaved => {}
            }
        }
        candidates.sort_by_key(|file| (file.held.is_none(), file.rank, file.size));
        // The log follows its database at once, so that little can be written between the two copies.
        let positions: BTreeMap<String, usize> = candidates
            .iter()
            .enumerate()
            .map(|(at, file)| (file.path.clone(), at))
            .collect();
        candidates.sort_by_cached_key(|file| {
            let database = file
                .path
                .rsplit_once('-')
                .map(|(database, _)| database)
                .filter(|database| Snapshot::logs_of(database).any(|log| log == file.path));
            let own = positions[&file.path];
            database
                .and_then(|database| positions.get(database))
                .map_or((own, false), |at| (*at, true))
        });
        Findings {
            candidates,
            left_out: self
                .left_out
                .into_iter()
                .map(|(path, reason)| LeftOut { path, reason })
                .collect(),
            tree_is_clean: self.tree_is_clean,
        }
    }
}

fn is_history(place: &Path) -> bool {
    place.iter().any(|name| name == ".git")
}

#[cfg(unix)]
fn mode(metadata: &Metadata) -> Option<u32> {
    Some(std::os::unix::fs::PermissionsExt::mode(&metadata.permissions()) & 0o777)
}

#[cfg(not(unix))]
fn mode(_: &Metadata) -> Option<u32> {
    None
}
