//! The work that a git discard would take. libgit2 writes nothing here, and runs no hook, filter or monitor of the repository.

use std::path::{Path, PathBuf};

use git2::{Delta, IndexEntryFlag, Repository, Status, StatusOptions};
use globset::GlobMatcher;

use super::claim::{Discard, Work};
use super::payload::as_text;
use super::wildcards;
use crate::model::path;

/// A revision comes before the paths.
const MAX_WORDS: usize = 3;

#[derive(Default)]
pub struct Doomed {
    /// Git tracks these, so they are work whatever their names.
    pub tracked: Vec<PathBuf>,
    /// Files and folders.
    pub untracked: Vec<PathBuf>,
    pub leaves_commits: bool,
}

/// From the root of the repository.
struct Pathspec {
    text: String,
    pattern: Option<GlobMatcher>,
}

impl Pathspec {
    /// None if it stands for everything, or may.
    fn new(given: &str, root: &str) -> Option<Self> {
        // `:/` and the like.
        let text = path::below(given, root).filter(|text| {
            !text.is_empty() && !text.split('/').any(|name| name.starts_with(':'))
        })?;
        let pattern = wildcards::has_wildcard(text)
            .then(|| wildcards::matcher(text, wildcards::Style::default()))
            .flatten();
        Some(Self {
            text: text.to_owned(),
            pattern,
        })
    }

    /// The part before any wildcard, by which git can skip the rest of the tree.
    fn start(&self) -> String {
        self.text
            .split('/')
            .take_while(|name| !wildcards::has_wildcard(name))
            .collect::<Vec<_>>()
            .join("/")
    }

    fn covers(&self, file: &str) -> bool {
        path::below(file, &self.text).is_some()
            || self.pattern.as_ref().is_some_and(|pattern| {
                Path::new(file)
                    .ancestors()
                    .any(|place| pattern.is_match(place))
            })
    }
}

/// `expand` gives a path its home folder.
pub fn doomed(discard: &Discard, expand: impl Fn(&str) -> String) -> Result<Doomed, git2::Error> {
    let folder = PathBuf::from(expand(&discard.folder));
    let repository = Repository::discover(
        folder
            .ancestors()
            .find(|folder| folder.is_dir())
            .unwrap_or(&folder),
    )?;
    let root = repository
        .workdir()
        .ok_or_else(|| git2::Error::from_str("the repository is bare"))?;
    let pathspecs = discard
        .pathspecs
        .iter()
        .map(|given| Pathspec::new(&expand(given), &as_text(root)));
    let pathspecs = pathspecs.collect::<Option<Vec<_>>>().unwrap_or_default();
    let is_named =
        |file: &str| pathspecs.is_empty() || pathspecs.iter().any(|pathspec| pathspec.covers(file));

    let mut options = StatusOptions::new();
    options
        .exclude_submodules(true)
        .include_untracked(false)
        .include_ignored(false);
    let starts: Vec<String> = pathspecs.iter().map(Pathspec::start).collect();
    if !starts.iter().any(String::is_empty) {
        for start in starts {
            options.pathspec(start)?;
        }
    }
    if let Work::Untracked {
        folders, ignored, ..
    } = discard.takes
    {
        options
            .include_untracked(true)
            .recurse_untracked_dirs(folders)
            .include_ignored(ignored);
    }
    let mut doomed = Doomed::default();
    for entry in repository.statuses(Some(&mut options))?.iter() {
        let delta = entry.index_to_workdir().or_else(|| entry.head_to_index());
        let Some(file) = delta.and_then(|delta| delta.new_file().path()) else {
            continue;
        };
        let (name, status) = (file.to_string_lossy(), entry.status());
        let place = root.join(file.components().as_path());
        match discard.takes {
            _ if !is_named(name.trim_end_matches('/')) => {}
            Work::Changes { .. } => doomed.tracked.push(place),
            Work::Untracked { folders: false, .. } if name.ends_with('/') => {}
            Work::Untracked { only_ignored, .. }
                if status.contains(Status::IGNORED)
                    || (status.contains(Status::WT_NEW) && !only_ignored) =>
            {
                doomed.untracked.push(place)
            }
            Work::Untracked { .. } => {}
        }
    }
    if let Work::Changes { words, moves_head } = &discard.takes {
        let mut unlisted = assumed_unchanged(&repository)?;
        for word in words.iter().take(MAX_WORDS) {
            let (arrivals, is_ahead) = going_to(&repository, word).unwrap_or_default();
            doomed.leaves_commits |= *moves_head && !is_ahead;
            unlisted.extend(arrivals);
        }
        let unlisted = unlisted
            .iter()
            .filter(|file| is_named(file))
            .map(|file| root.join(file));
        doomed
            .tracked
            .extend(unlisted.filter(|file| file.symlink_metadata().is_ok()));
    }
    Ok(doomed)
}

/// Git's status passes over these files, but a discard does not.
fn assumed_unchanged(repository: &Repository) -> Result<Vec<String>, git2::Error> {
    let index = repository.index()?;
    let assumed = index
        .iter()
        .filter(|entry| entry.flags & IndexEntryFlag::VALID.bits() != 0);
    Ok(assumed
        .map(|entry| String::from_utf8_lossy(&entry.path).into_owned())
        .collect())
}

/// The files that a commit has and `HEAD` lacks, as they replace untracked ones, and whether it has all of `HEAD`'s history.
fn going_to(repository: &Repository, revision: &str) -> Result<(Vec<String>, bool), git2::Error> {
    let (goal, head) = (
        repository.revparse_single(revision)?.peel_to_commit()?,
        repository.head()?.peel_to_commit()?,
    );
    if goal.id() == head.id() {
        return Ok((Vec::new(), true));
    }
    let changes = repository.diff_tree_to_tree(Some(&head.tree()?), Some(&goal.tree()?), None)?;
    let added = changes
        .deltas()
        .filter(|delta| delta.status() == Delta::Added)
        .filter_map(|delta| delta.new_file().path().map(as_text));
    Ok((
        added.collect(),
        repository.graph_descendant_of(goal.id(), head.id())?,
    ))
}
