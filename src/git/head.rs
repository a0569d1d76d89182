//! What a repository has committed, as far as a checkpoint needs to know. Git's own status is not asked for: it passes over
//! files that a discard still takes, and libgit2 cannot give it for every kind of index.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use git2::{Index, ObjectType, Oid, Repository, Tree, TreeWalkMode, TreeWalkResult};

use super::objects::parse_id;

const MAX_BRANCHES: usize = 1000;

/// All paths are from the root of the work tree, with forward slashes.
pub struct Head {
    repository: Repository,
    /// The folder of its objects.
    pub objects: String,
    /// None before the first commit.
    pub commit: Option<String>,
}

/// Git's own record of the size and the time that each file had when it last read it.
pub struct Staged {
    index: Index,
    written: SystemTime,
}

impl Head {
    /// None if the folder is not the root of a work tree that can be read.
    pub fn of(root: &Path) -> Option<Self> {
        root.join(".git").symlink_metadata().ok()?;
        let repository = Repository::open(root).ok()?;
        Some(Self {
            objects: repository.commondir().join("objects").to_str()?.to_owned(),
            commit: repository
                .refname_to_id("HEAD")
                .ok()
                .map(|commit| commit.to_string()),
            repository,
        })
    }

    /// The ignore rules that belong to this clone alone.
    pub fn exclude_file(&self) -> PathBuf {
        self.repository.commondir().join("info/exclude")
    }

    /// The commits of `HEAD`, the branches and the newest stash.
    pub fn refs(&self) -> BTreeMap<String, String> {
        let mut refs = BTreeMap::from_iter(
            self.commit
                .clone()
                .map(|commit| ("HEAD".to_owned(), commit)),
        );
        for branch in self
            .repository
            .references_glob("refs/heads/*")
            .into_iter()
            .flatten()
            .flatten()
            .take(MAX_BRANCHES)
        {
            let name = String::from_utf8_lossy(branch.name_bytes()).into_owned();
            refs.extend(branch.target().map(|commit| (name, commit.to_string())));
        }
        let stash = self.repository.refname_to_id("refs/stash").ok();
        refs.extend(stash.map(|commit| ("refs/stash".to_owned(), commit.to_string())));
        refs
    }

    fn tree(&self, commit: &str) -> Option<Tree<'_>> {
        self.repository
            .find_commit(parse_id(commit)?)
            .ok()?
            .tree()
            .ok()
    }

    /// Every file of `HEAD`, with its blob.
    pub fn files(&self) -> HashMap<String, String> {
        let mut files = HashMap::new();
        if let Some(tree) = self.commit.as_deref().and_then(|commit| self.tree(commit)) {
            let _ = tree.walk(TreeWalkMode::PreOrder, |folder, entry| {
                if entry.kind() == Some(ObjectType::Blob) {
                    files.insert(
                        format!("{folder}{}", String::from_utf8_lossy(entry.name_bytes())),
                        entry.id().to_string(),
                    );
                }
                TreeWalkResult::Ok
            });
        }
        files
    }

    pub fn blob_in(&self, commit: &str, file: &str) -> Option<String> {
        let entry = self.tree(commit)?.get_path(Path::new(file)).ok()?;
        (entry.kind() == Some(ObjectType::Blob)).then(|| entry.id().to_string())
    }

    /// Whether the commit has this blob as the file. A stash keeps its untracked files in a third parent.
    pub fn holds(&self, commit: &str, file: &str, blob: &str) -> bool {
        let third_parent = || {
            Some(
                self.repository
                    .find_commit(parse_id(commit)?)
                    .ok()?
                    .parent_id(2)
                    .ok()?
                    .to_string(),
            )
        };
        self.blob_in(commit, file)
            .or_else(|| self.blob_in(&third_parent()?, file))
            .as_deref()
            == Some(blob)
    }

    /// The files that `HEAD` has otherwise than `commit`. None if that commit is gone.
    pub fn changed_since(&self, commit: &str) -> Option<Vec<String>> {
        let (old, new) = (self.tree(commit)?, self.tree(self.commit.as_ref()?)?);
        let diff = self
            .repository
            .diff_tree_to_tree(Some(&old), Some(&new), None)
            .ok()?;
        let names = diff
            .deltas()
            .filter_map(|delta| delta.new_file().path_bytes());
        Some(
            names
                .map(|name| String::from_utf8_lossy(name).into_owned())
                .collect(),
        )
    }

    /// None if the blob is missing, as it may be in a partial clone.
    pub fn size_of(&self, blob: &str) -> Option<u64> {
        Some(
            self.repository
                .odb()
                .ok()?
                .read_header(parse_id(blob)?)
                .ok()?
                .0 as u64,
        )
    }

    /// The name that these bytes would have in this repository. No filter is applied.
    pub fn hash(&self, bytes: &[u8]) -> Option<String> {
        Some(
            Oid::hash_object_ext(ObjectType::Blob, bytes, self.repository.object_format())
                .ok()?
                .to_string(),
        )
    }

    /// False only if neither `HEAD` nor the index has the file.
    pub fn may_track(&self, file: &str) -> bool {
        let is_staged =
            |index: Index| (0..=3).any(|stage| index.get_path(Path::new(file), stage).is_some());
        self.commit
            .as_ref()
            .is_some_and(|commit| self.blob_in(commit, file).is_some())
            || self.repository.index().map_or(true, is_staged)
    }

    /// None for a kind of index that libgit2 cannot read.
    pub fn staged(&self) -> Option<Staged> {
        let written = fs::metadata(self.repository.path().join("index"))
            .ok()?
            .modified()
            .ok()?;
        Some(Staged {
            index: self.repository.index().ok()?,
            written,
        })
    }
}

impl Staged {
    /// The file's blob, if git read the file when it had this very size and these times.
    pub fn blob_of(
        &self,
        file: &str,
        size: u64,
        modified: SystemTime,
        changed: SystemTime,
    ) -> Option<String> {
        let entry = self.index.get_path(Path::new(file), 0)?;
        let time_of = |time: git2::IndexTime| {
            SystemTime::UNIX_EPOCH.checked_add(Duration::new(
                time.seconds().try_into().ok()?,
                time.nanoseconds().min(999_999_999),
            ))
        };
        let is_same = u64::from(entry.file_size) == size
            && time_of(entry.mtime) == Some(modified)
            && (cfg!(windows) || time_of(entry.ctime) == Some(changed));
        // A file that was written in the same tick as the index may have changed after git read it.
        (is_same && modified < self.written).then(|| entry.id.to_string())
    }
}
