//! What a project's repository held of a file: in a commit, the index, the reflog or a dropped stash.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use git2::{AttrCheckFlags, Commit, Index, ObjectType, Oid, Tree, TreeWalkMode, TreeWalkResult};
use sha2::{Digest, Sha256};

use super::filters::Conversions;
use super::tree_attributes::TreeAttributes;
use crate::model::{Timestamp, path};

/// A search through history ends after this many commits.
const MAX_COMMITS: usize = 500;
const MAX_BLOB_BYTES: usize = 256 << 20;
/// Git notes a call's work within this many seconds of the call, the wait for approval included.
const CALL_SECONDS: i64 = 600;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Plain,
    Executable,
    Link,
}

pub struct Blob {
    pub bytes: Vec<u8>,
    pub mode: Mode,
}

pub struct CommittedFile {
    pub blob: Blob,
    /// Since when `HEAD` had this version. None if the repository's times do not reach back to the time asked for.
    pub since: Option<Timestamp>,
}

#[derive(Clone)]
pub struct Stash {
    commit: Oid,
    pub time: Timestamp,
}

/// One place of `HEAD`, and when it got there.
struct Head {
    commit: Oid,
    seconds: i64,
    is_reset: bool,
}

/// A commit that `HEAD` has been at, and that no branch leads to.
pub(super) struct DroppedCommit {
    pub id: Oid,
    /// Where it parts from `HEAD`.
    pub base: Option<Oid>,
    /// When `HEAD` left it.
    pub time: Timestamp,
}

/// All paths are absolute, as transcripts give them. A blob that a filter made of a file is never given as that file.
pub struct Repository {
    pub(super) git: git2::Repository,
    /// The work tree, by the path through which it was found.
    pub root: String,
    /// The newest first.
    heads: OnceCell<Vec<Head>>,
    index: OnceCell<Option<Index>>,
    loose_stashes: OnceCell<Vec<Stash>>,
    pub(super) dropped: OnceCell<Vec<DroppedCommit>>,
    /// The entry of each folder in each commit, as the files of a folder are asked for one by one.
    folders: RefCell<HashMap<(Oid, String), Option<Oid>>>,
    attributes: TreeAttributes,
    lfs_store: OnceCell<PathBuf>,
}

/// Whether git's hash of a file with these bytes starts with `prefix`. A short hash does not tell its kind, so both are tried.
pub fn has_hash(bytes: &[u8], prefix: &str) -> bool {
    if Oid::hash_object(ObjectType::Blob, bytes)
        .is_ok_and(|hash| hash.to_string().starts_with(prefix))
    {
        return true;
    }
    // libgit2's own SHA-256 takes several times as long, and most calls come this far.
    let hash = Sha256::new_with_prefix(format!("blob {}\0", bytes.len()))
        .chain_update(bytes)
        .finalize();
    Oid::from_bytes(&hash).is_ok_and(|hash| hash.to_string().starts_with(prefix))
}

pub(super) fn time_of(seconds: i64) -> Option<Timestamp> {
    Timestamp::from_millis(seconds.checked_mul(1000)?)
}

impl Repository {
    /// The repository whose work tree is this very folder.
    pub fn at(root: &str) -> Option<Self> {
        Path::new(root).join(".git").symlink_metadata().ok()?;
        Some(Self {
            git: git2::Repository::open(root).ok()?,
            root: root.to_owned(),
            heads: OnceCell::new(),
            index: OnceCell::new(),
            loose_stashes: OnceCell::new(),
            dropped: OnceCell::new(),
            folders: RefCell::default(),
            attributes: TreeAttributes::default(),
            lfs_store: OnceCell::new(),
        })
    }

    /// The version of `file` whose blob has a hash that starts with `prefix`.
    pub fn blob(&self, file: &str, prefix: &str) -> Option<Vec<u8>> {
        let id = self
            .git
            .find_object_by_prefix(prefix, Some(ObjectType::Blob))
            .ok()?
            .id();
        Some(self.read(file, (id, 0), &[])?.bytes)
    }

    /// The file at `inner`, a path from the root, in the commit whose hash starts with `prefix`. No branch need lead to that.
    pub fn in_commit(&self, prefix: &str, inner: &str) -> Option<Blob> {
        let commit = self.git.find_commit_by_prefix(prefix).ok()?.id();
        let file = format!("{}/{inner}", self.root);
        self.read(&file, self.entry(commit, &file)?, &[commit])
    }

    /// The file that an entry stands for. `commits` are those that were made together with the entry.
    pub(super) fn read(&self, file: &str, (id, mode): (Oid, i32), commits: &[Oid]) -> Option<Blob> {
        let (size, _) = self.git.odb().ok()?.read_header(id).ok()?;
        if size > MAX_BLOB_BYTES {
            return None;
        }
        let mode = match mode {
            0o100755 => Mode::Executable,
            0o120000 => Mode::Link,
            _ => Mode::Plain,
        };
        let mut bytes = self.git.find_blob(id).ok()?.content().to_vec();
        if mode != Mode::Link {
            let lfs_stores = std::slice::from_ref(self.lfs_store());
            bytes = self
                .conversions(file, commits)
                .file_of(bytes, lfs_stores, MAX_BLOB_BYTES)?;
        }
        Some(Blob { bytes, mode })
    }

    /// Git went by the attributes on the disk when it made the blob. Nothing records those, so today's and the commits' all count.
    fn conversions(&self, file: &str, commits: &[Oid]) -> Conversions {
        let Some(inner) = path::below(file, &self.root) else {
            return Conversions::UNKNOWN;
        };
        let today = Conversions::of(&self.git, inner, AttrCheckFlags::FILE_THEN_INDEX);
        commits
            .iter()
            .filter_map(|commit| self.folder(*commit, ""))
            .map(|tree| self.attributes.conversions(&self.git, &tree, inner))
            .fold(today, Conversions::union)
    }

    fn lfs_store(&self) -> &PathBuf {
        self.lfs_store.get_or_init(|| {
            let configured = self
                .git
                .config()
                .and_then(|config| config.get_path("lfs.storage"));
            self.git
                .commondir()
                .join(configured.unwrap_or_else(|_| "lfs".into()))
        })
    }

    /// The reflog, and behind its start the first parents of its oldest commit.
    fn heads(&self) -> &[Head] {
        self.heads.get_or_init(|| {
            let log = self.git.reflog("HEAD").ok();
            let logged = log
                .iter()
                .flat_map(|log| log.iter())
                .filter(|entry| !entry.id_new().is_zero());
            let mut heads: Vec<Head> = logged
                .map(|entry| Head {
                    commit: entry.id_new(),
                    seconds: entry.committer().when().seconds(),
                    is_reset: entry
                        .message_bytes()
                        .is_some_and(|message| message.starts_with(b"reset:")),
                })
                .collect();
            let oldest = heads
                .last()
                .map(|head| head.commit)
                .or_else(|| self.git.refname_to_id("HEAD").ok());
            let oldest = oldest.and_then(|id| self.git.find_commit(id).ok());
            let ancestors =
                std::iter::successors(oldest, |commit| commit.parent(0).ok()).take(MAX_COMMITS);
            heads.extend(ancestors.map(|commit| Head {
                commit: commit.id(),
                seconds: commit.time().seconds(),
                is_reset: false,
            }));
            heads
        })
    }

    /// The places of `HEAD` from `time` back, or all of them if none is that old.
    fn heads_until(&self, time: Timestamp) -> (&[Head], bool) {
        let heads = self.heads();
        match heads
            .iter()
            .position(|head| head.seconds <= time.utc().timestamp())
        {
            // A reset in the same second is more likely the call's own than an earlier one.
            Some(at) if heads[at].is_reset && heads[at].seconds == time.utc().timestamp() => {
                (&heads[at + 1..], true)
            }
            Some(at) => (&heads[at..], true),
            None => (heads, false),
        }
    }

    fn folder(&self, commit: Oid, folder: &str) -> Option<Tree<'_>> {
        let find = || {
            let tree = self.git.find_commit(commit).ok()?.tree().ok()?;
            Some(if folder.is_empty() {
                tree.id()
            } else {
                tree.get_path(Path::new(folder)).ok()?.id()
            })
        };
        let id = *self
            .folders
            .borrow_mut()
            .entry((commit, folder.to_owned()))
            .or_insert_with(find);
        self.git.find_tree(id?).ok()
    }

    pub(super) fn entry(&self, commit: Oid, file: &str) -> Option<(Oid, i32)> {
        let inner = path::below(file, &self.root)?;
        let (folder, name) = inner.rsplit_once('/').unwrap_or(("", inner));
        let tree = self.folder(commit, folder)?;
        let entry = tree
            .get_name_bytes(name.as_bytes())
            .filter(|entry| entry.kind() == Some(ObjectType::Blob))?;
        Some((entry.id(), entry.filemode()))
    }

    /// The places of `HEAD` that may have been the one at `time`: a commit in the same second may have come after it.
    fn candidates(&self, time: Timestamp) -> (&[Head], usize, bool) {
        let (heads, is_dated) = self.heads_until(time);
        let unsure = heads
            .iter()
            .take_while(|head| !is_dated || head.seconds == time.utc().timestamp())
            .count();
        (heads, (unsure + 1).min(MAX_COMMITS), is_dated)
    }

    /// The file in the commit that was checked out at `time`.
    pub fn committed(&self, file: &str, time: Timestamp) -> Option<CommittedFile> {
        let (heads, count, is_dated) = self.candidates(time);
        let (at, entry) = heads
            .iter()
            .take(count)
            .enumerate()
            .find_map(|(at, head)| Some((at, self.entry(head.commit, file)?)))?;
        let same = heads[at..]
            .iter()
            .take(MAX_COMMITS)
            .take_while(|head| self.entry(head.commit, file) == Some(entry));
        Some(CommittedFile {
            blob: self.read(file, entry, &[heads[at].commit])?,
            since: if is_dated {
                same.last().and_then(|head| time_of(head.seconds))
            } else {
                None
            },
        })
    }

    /// Whether the commit that was checked out at `time` has the file, even in a form that cannot be read.
    pub fn tracks(&self, file: &str, time: Timestamp) -> bool {
        let (heads, count, _) = self.candidates(time);
        heads
            .iter()
            .take(count)
            .any(|head| self.entry(head.commit, file).is_some())
    }

    /// The commits before and after the first reset that a call at `time` can have made.
    pub(super) fn reset_at(&self, time: Timestamp) -> Option<(Oid, Oid)> {
        let is_own = |head: &Head| {
            head.is_reset && (0..CALL_SECONDS).contains(&(head.seconds - time.utc().timestamp()))
        };
        let pair = self.heads().windows(2).rfind(|pair| is_own(&pair[0]))?;
        Some((pair[1].commit, pair[0].commit))
    }

    /// The version that a discard at `time` put in the file's place. It is empty if a reset removed the file.
    pub fn after_discard(&self, file: &str, time: Timestamp) -> Option<Blob> {
        match self.reset_at(time) {
            Some((before, after)) => match self.entry(after, file) {
                Some(entry) => self.read(file, entry, &[after]),
                None => self.entry(before, file).map(|_| Blob {
                    bytes: Vec::new(),
                    mode: Mode::Plain,
                }),
            },
            None => Some(self.committed(file, time)?.blob),
        }
    }

    /// The files of the commits that a reset at `time` left behind.
    pub fn left_by_reset(&self, time: Timestamp) -> Vec<String> {
        self.reset_at(time)
            .map(|(before, after)| self.changed(before, Some(after)))
            .unwrap_or_default()
    }

    /// The file in the index now, and when it was last written before it was staged.
    pub fn staged(&self, file: &str) -> Option<(Blob, Timestamp)> {
        let inner = path::below(file, &self.root).filter(|inner| {
            !inner.is_empty() && !inner.contains(['\0', ':']) && !inner.starts_with("..")
        })?;
        let entry = self
            .index
            .get_or_init(|| self.git.index().ok())
            .as_ref()?
            .get_path(Path::new(inner), 0)?;
        let millis = i64::from(entry.mtime.seconds()) * 1000
            + i64::from(entry.mtime.nanoseconds() / 1_000_000);
        Some((
            self.read(file, (entry.id, entry.mode as i32), &[])?,
            Timestamp::from_millis(millis)?,
        ))
    }

    /// The files below `folder` that were committed at `time`, or are staged now and were written before it.
    pub fn files_within(&self, folder: &str, time: Timestamp) -> Vec<String> {
        let Some(inner) = path::below(folder, &self.root) else {
            return Vec::new();
        };
        let (heads, count, _) = self.candidates(time);
        let mut files = Vec::new();
        if let Some(tree) = heads
            .iter()
            .take(count)
            .find_map(|head| self.folder(head.commit, inner))
        {
            let _ = tree.walk(TreeWalkMode::PreOrder, |below, entry| {
                if entry.kind() == Some(ObjectType::Blob) {
                    files.push(format!(
                        "{folder}/{below}{}",
                        String::from_utf8_lossy(entry.name_bytes())
                    ));
                }
                TreeWalkResult::Ok
            });
        }
        let staged = self
            .index
            .get_or_init(|| self.git.index().ok())
            .iter()
            .flat_map(|index| index.iter());
        let staged =
            staged.filter(|entry| i64::from(entry.mtime.seconds()) <= time.utc().timestamp());
        files.extend(
            staged
                .map(|entry| format!("{}/{}", self.root, String::from_utf8_lossy(&entry.path)))
                .filter(|file| path::below(file, folder).is_some()),
        );
        files
    }

    /// The files of `commit` that are different or missing in `other`.
    fn changed(&self, commit: Oid, other: Option<Oid>) -> Vec<String> {
        let other = other.and_then(|other| self.folder(other, ""));
        let diff = self
            .git
            .diff_tree_to_tree(other.as_ref(), self.folder(commit, "").as_ref(), None)
            .ok();
        let files = diff
            .iter()
            .flat_map(|diff| diff.deltas())
            .filter(|delta| delta.new_file().exists());
        files
            .filter_map(|delta| {
                Some(format!(
                    "{}/{}",
                    self.root,
                    String::from_utf8_lossy(delta.new_file().path_bytes()?)
                ))
            })
            .collect()
    }

    /// The stashes with these hashes, or if there is none, those made before `time` that are on no list. The newest first.
    pub fn dropped_stashes(&self, hashes: &[String], time: Timestamp) -> Vec<Stash> {
        if !hashes.is_empty() {
            return hashes
                .iter()
                .filter_map(|hash| as_stash(&self.git.find_commit_by_prefix(hash).ok()?))
                .collect();
        }
        let all = self.loose_stashes.get_or_init(|| self.find_loose_stashes());
        all.iter()
            .filter(|stash| stash.time <= time)
            .cloned()
            .collect()
    }

    /// Git packs no unreachable object before it collects garbage, so the packs are not searched.
    fn find_loose_stashes(&self) -> Vec<Stash> {
        let listed: Vec<Oid> = self
            .git
            .reflog("refs/stash")
            .iter()
            .flat_map(|log| log.iter())
            .map(|entry| entry.id_new())
            .collect();
        let children = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
        let Ok(objects) = self.git.odb() else {
            return Vec::new();
        };
        let mut stashes = Vec::new();
        for folder in children(&self.git.commondir().join("objects"))
            .filter(|folder| folder.file_name().len() == 2)
        {
            let ids = children(&folder.path()).filter_map(|file| {
                let hash = format!(
                    "{}{}",
                    folder.file_name().display(),
                    file.file_name().display()
                );
                Oid::from_str_ext(&hash, self.git.object_format()).ok()
            });
            let commits = ids.filter(|id| {
                !listed.contains(id)
                    && objects
                        .read_header(*id)
                        .is_ok_and(|(_, kind)| kind == ObjectType::Commit)
            });
            stashes.extend(commits.filter_map(|id| as_stash(&self.git.find_commit(id).ok()?)));
        }
        stashes.sort_by_key(|stash| std::cmp::Reverse((stash.time, stash.commit)));
        stashes
    }

    /// A stash's first parent is what was checked out, and its third holds the untracked files.
    fn parents(&self, stash: &Stash) -> [Option<Oid>; 2] {
        let commit = self.git.find_commit(stash.commit).ok();
        [0, 2].map(|number| commit.as_ref()?.parent_id(number).ok())
    }

    pub fn stashed_files(&self, stash: &Stash) -> Vec<String> {
        let [base, untracked] = self.parents(stash);
        [
            self.changed(stash.commit, base),
            untracked
                .map(|commit| self.changed(commit, None))
                .unwrap_or_default(),
        ]
        .concat()
    }

    /// The file in the commit on which the stash was made.
    pub fn under_stash(&self, stash: &Stash, file: &str) -> Option<Blob> {
        let base = self.parents(stash)[0]?;
        self.read(file, self.entry(base, file)?, &[base])
    }

    pub fn stash_removes(&self, stash: &Stash, file: &str) -> bool {
        self.parents(stash)[0].is_some_and(|base| self.entry(base, file).is_some())
            && self.entry(stash.commit, file).is_none()
    }

    /// Whether `HEAD` had the file at some time after `since`, and no longer had it at `until`.
    pub fn was_removed(&self, file: &str, since: Timestamp, until: Timestamp) -> bool {
        let (heads, count, is_dated) = self.candidates(until);
        let has_file = |head: &Head| self.entry(head.commit, file).is_some();
        let in_period = heads
            .iter()
            .take(MAX_COMMITS)
            .take_while(|head| head.seconds > since.utc().timestamp())
            .count();
        is_dated
            && in_period > 0
            && !heads.iter().take(count).any(has_file)
            && heads.iter().take(in_period + 1).any(has_file)
    }

    /// None unless the stash holds a change to the file.
    pub fn in_stash(&self, stash: &Stash, file: &str) -> Option<Blob> {
        let [base, untracked] = self.parents(stash);
        let changed = self
            .entry(stash.commit, file)
            .filter(|entry| base.and_then(|base| self.entry(base, file)) != Some(*entry));
        let entry = changed.or_else(|| self.entry(untracked?, file))?;
        let commits: Vec<Oid> = [stash.commit].into_iter().chain(untracked).collect();
        self.read(file, entry, &commits)
    }
}

fn as_stash(commit: &Commit<'_>) -> Option<Stash> {
    let has_index = commit
        .parent(1)
        .is_ok_and(|index| index.message_bytes().starts_with(b"index on "));
    has_index.then_some(Stash {
        commit: commit.id(),
        time: time_of(commit.time().seconds())?,
    })
}
