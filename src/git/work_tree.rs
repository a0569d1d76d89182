//! How a work tree differs from what is committed.

use std::path::{Path, PathBuf};

use git2::{Delta, Error, IndexEntryFlag, Repository, Status, StatusOptions};

use super::path_of;

/// The paths that it gives are from its root.
pub struct WorkTree {
    repository: Repository,
    pub root: PathBuf,
}

/// What is listed besides changes to tracked files.
#[derive(Default)]
pub struct Listing {
    pub untracked: bool,
    /// The files of an untracked folder, in place of the folder.
    pub enters_folders: bool,
    pub ignored: bool,
}

pub struct Uncommitted {
    pub path: PathBuf,
    pub is_folder: bool,
    pub is_untracked: bool,
    pub is_ignored: bool,
}

impl WorkTree {
    /// The folder need not exist.
    pub fn around(folder: &Path) -> Result<Self, Error> {
        let repository = Repository::discover(
            folder
                .ancestors()
                .find(|folder| folder.is_dir())
                .unwrap_or(folder),
        )?;
        let root = repository
            .workdir()
            .ok_or_else(|| Error::from_str("the repository is bare"))?
            .to_owned();
        Ok(Self { repository, root })
    }

    /// At or below the `places`. With none, or with an empty one, everywhere.
    pub fn uncommitted(
        &self,
        places: &[String],
        listing: &Listing,
    ) -> Result<Vec<Uncommitted>, Error> {
        let mut options = StatusOptions::new();
        options
            .exclude_submodules(true)
            .include_untracked(listing.untracked)
            .recurse_untracked_dirs(listing.enters_folders)
            .include_ignored(listing.ignored);
        if !places.iter().any(String::is_empty) {
            for place in places {
                options.pathspec(place.as_str())?;
            }
        }
        let statuses = self.repository.statuses(Some(&mut options))?;
        let found = statuses.iter().filter_map(|entry| {
            let delta = entry.index_to_workdir().or_else(|| entry.head_to_index())?;
            let name = delta.new_file().path_bytes()?;
            Some(Uncommitted {
                path: path_of(name.strip_suffix(b"/").unwrap_or(name)),
                is_folder: name.ends_with(b"/"),
                is_untracked: entry.status().contains(Status::WT_NEW),
                is_ignored: entry.status().contains(Status::IGNORED),
            })
        });
        Ok(found.collect())
    }

    /// Git's status passes over these files, but a discard does not.
    pub fn assumed_unchanged(&self) -> Result<Vec<PathBuf>, Error> {
        let index = self.repository.index()?;
        let assumed = index
            .iter()
            .filter(|entry| entry.flags & IndexEntryFlag::VALID.bits() != 0);
        Ok(assumed.map(|entry| path_of(&entry.path)).collect())
    }

    /// The files that a commit has and `HEAD` lacks, as they replace untracked ones, and whether it has all of `HEAD`'s history.
    pub fn going_to(&self, revision: &str) -> Result<(Vec<PathBuf>, bool), Error> {
        let repository = &self.repository;
        let goal = repository.revparse_single(revision)?.peel_to_commit()?;
        let head = repository.head()?.peel_to_commit()?;
        if goal.id() == head.id() {
            return Ok((Vec::new(), true));
        }
        let changes =
            repository.diff_tree_to_tree(Some(&head.tree()?), Some(&goal.tree()?), None)?;
        let added = changes
            .deltas()
            .filter(|delta| delta.status() == Delta::Added)
            .filter_map(|delta| delta.new_file().path_bytes().map(path_of));
        Ok((
            added.collect(),
            repository.graph_descendant_of(goal.id(), head.id())?,
        ))
    }
}
