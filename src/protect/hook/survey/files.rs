//! Gathers the files at and below a call's targets, and ranks them.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::super::context::HookContext;
use crate::git::{Committed, Standing};
use crate::snapshot::{self, Held, LeftOut, Omission, Stat, path_text};
use crate::text::is_sqlite;

/// More than can be saved, so that there is a choice.
const MAX_FILES_SEEN: usize = 40_000;
/// After the deadline for finding files, so long is spent on asking whether git has them.
const HASH_TIME: Duration = Duration::from_millis(200);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Unsaved,
    Tracked,
    /// A part of a repository, of which there is often another clone.
    History,
}

#[derive(Clone)]
pub struct Candidate {
    pub source: PathBuf,
    pub path: String,
    pub stat: Stat,
    /// Set if it needs no copy.
    pub held: Option<Held>,
    /// The call takes its name away, and does not write to it.
    pub is_only_unlinked: bool,
    rank: Rank,
}

pub struct Findings {
    pub candidates: Vec<Candidate>,
    pub left_out: Vec<LeftOut>,
}

pub(super) struct Files<'a> {
    context: &'a HookContext<'a>,
    only_unlinks: bool,
    pub deadline: Instant,
    found: BTreeMap<PathBuf, Candidate>,
    left_out: BTreeMap<String, Omission>,
    /// Those to walk. A repository's own wait until the others are done.
    folders: [VecDeque<PathBuf>; 2],
    seen: HashSet<PathBuf>,
    /// The folders that the call removes, without links in their paths.
    doomed: Vec<PathBuf>,
    pub dooms_a_repository: bool,
    committed: Committed,
}

impl<'a> Files<'a> {
    pub fn new(context: &'a HookContext<'a>, only_unlinks: bool) -> Self {
        Self {
            context,
            only_unlinks,
            deadline: Instant::now(),
            found: BTreeMap::new(),
            left_out: BTreeMap::new(),
            folders: Default::default(),
            seen: HashSet::new(),
            doomed: Vec::new(),
            dooms_a_repository: false,
            committed: Committed::default(),
        }
    }

    pub fn doom(&mut self, folder: &Path) {
        self.dooms_a_repository |= is_history(folder) || folder.join(".git").is_dir();
        self.doomed.extend(fs::canonicalize(folder));
    }

    pub fn is_doomed(&self, place: &Path) -> bool {
        fs::canonicalize(place)
            .is_ok_and(|real| self.doomed.iter().any(|doomed| real.starts_with(doomed)))
    }

    pub fn leave_out(&mut self, place: String, reason: Omission) {
        self.left_out.entry(place).or_insert(reason);
    }

    /// Why nothing more can be looked at, if so.
    pub fn limit(&self) -> Option<Omission> {
        if self.found.len() + self.left_out.len() >= MAX_FILES_SEEN {
            Some(Omission::TooMany)
        } else {
            (Instant::now() > self.deadline).then_some(Omission::OutOfTime)
        }
    }

    /// A file, a link or a folder, unless it is regenerable.
    pub fn take(&mut self, place: &Path) {
        let text = path_text(place);
        let metadata = place.symlink_metadata();
        if metadata.is_ok() && self.context.is_regenerable(&text) {
            return self.pass_over(place);
        }
        self.examine(place, text, metadata);
    }

    /// What git has committed is work whatever it is called, as in `src/cache`. The rest is not looked at.
    pub fn pass_over(&mut self, place: &Path) {
        let committed = self
            .committed
            .files_within(place, MAX_FILES_SEEN.saturating_sub(self.found.len()));
        if committed != [place] {
            self.leave_out(path_text(place), Omission::Regenerable);
        }
        for file in committed {
            self.examine(&file, path_text(&file), file.symlink_metadata());
        }
    }

    /// All files of `HEAD` in the work tree at `root`.
    pub fn take_committed(&mut self, root: &Path) {
        for entry in fs::read_dir(root).into_iter().flatten().flatten() {
            for file in self.committed.files_within(
                &entry.path(),
                MAX_FILES_SEEN.saturating_sub(self.found.len()),
            ) {
                self.examine(&file, path_text(&file), file.symlink_metadata());
            }
        }
    }

    fn examine(&mut self, place: &Path, text: String, metadata: io::Result<Metadata>) {
        let metadata = match metadata {
            _ if self.context.places.is_off_limits(&text) => return,
            Ok(metadata) => metadata,
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                return self.leave_out(text, Omission::Unreadable);
            }
            Err(_) => return,
        };
        if !self.seen.insert(place.to_owned()) {
            return;
        }
        // A database is copied with what its logs hold.
        if let Some(database) = snapshot::database_of_log(&text)
            .map(Path::new)
            .filter(|database| is_sqlite(database))
        {
            return self.take(database);
        }
        let held = match metadata.file_type() {
            _ if !self.context.paths.keeps_contents_of(&text) => {
                return self.leave_out(text, Omission::Unstored);
            }
            kind if kind.is_dir() => {
                self.dooms_a_repository |= place.ends_with(".git") && self.is_doomed(place);
                return self.folders[usize::from(is_history(place))].push_back(place.to_owned());
            }
            kind if kind.is_file() => None,
            kind if kind.is_symlink() => match fs::read_link(place) {
                Ok(target) => Some(Held::Link {
                    target: snapshot::escaped(&target),
                }),
                Err(_) => return self.leave_out(text, Omission::Unreadable),
            },
            _ => return self.leave_out(text, Omission::Special),
        };
        let candidate = Candidate {
            source: place.to_owned(),
            path: text,
            stat: Stat::of(&metadata),
            held,
            is_only_unlinked: self.only_unlinks,
            rank: if is_history(place) {
                Rank::History
            } else {
                Rank::Unsaved
            },
        };
        self.found.insert(place.to_owned(), candidate);
    }

    fn walk(&mut self, folder: &Path) -> Result<(), Omission> {
        self.limit().map_or(Ok(()), Err)?;
        for entry in fs::read_dir(folder)
            .map_err(|_| Omission::Unreadable)?
            .flatten()
        {
            self.limit().map_or(Ok(()), Err)?;
            let place = entry.path();
            match path_text(&place) {
                text if self.context.is_regenerable(&text) => self.pass_over(&place),
                text => self.examine(&place, text, entry.metadata()),
            }
        }
        Ok(())
    }

    /// What has been found since the last time, with the folders walked.
    pub fn findings(&mut self) -> Findings {
        while let Some(folder) = self.folders.iter_mut().find_map(VecDeque::pop_front) {
            if let Err(reason) = self.walk(&folder) {
                self.leave_out(path_text(&folder), reason);
            }
        }
        let mut candidates: Vec<Candidate> =
            std::mem::take(&mut self.found).into_values().collect();
        for file in candidates
            .iter_mut()
            .filter(|file| file.held.is_none() && file.rank == Rank::Unsaved)
        {
            let may_hash = Instant::now() < self.deadline + HASH_TIME;
            match self
                .committed
                .standing(&file.source, file.stat.size, may_hash, &self.doomed)
            {
                Standing::Held { objects, blob } if !snapshot::needs_merging(&file.source) => {
                    file.held = Some(Held::Git { objects, blob })
                }
                Standing::Tracked => file.rank = Rank::Tracked,
                Standing::Held { .. } | Standing::Unsaved => {}
            }
        }
        candidates.sort_by_key(|file| (file.held.is_none(), file.rank, file.stat.size));
        let left_out = std::mem::take(&mut self.left_out)
            .into_iter()
            .map(|(path, reason)| LeftOut { path, reason });
        Findings {
            candidates,
            left_out: left_out.collect(),
        }
    }
}

fn is_history(place: &Path) -> bool {
    place.iter().any(|name| name == ".git")
}
