//! What a checkpoint knows of each file.
//!
//! The files that git lacks are listed in the tree's latest snapshot. The committed ones, which are many and seldom change, lie
//! in a cache that only saves time.

use std::collections::HashMap;
use std::fs;

use serde::{Deserialize, Serialize};

use super::Tree;
use crate::git::Head;
use crate::model::{Timestamp, path};
use crate::snapshot::{self, Folder, Held, SavedFile, Snapshot, Stamp};

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Bytes {
    /// They are this blob of `HEAD`.
    Committed(String),
    Unsaved(Held),
}

#[derive(Clone)]
pub(super) struct Entry {
    pub bytes: Bytes,
    pub size: u64,
    pub mode: Option<u32>,
    /// None if the file must be read again.
    pub stamp: Option<Stamp>,
    pub is_ignored: bool,
}

#[derive(Serialize, Deserialize)]
struct Cache<'a> {
    commit: Option<&'a str>,
    #[serde(borrow)]
    files: Vec<CachedFile<'a>>,
}

#[derive(Serialize, Deserialize)]
struct CachedFile<'a> {
    path: &'a str,
    blob: &'a str,
    size: u64,
    mode: Option<u32>,
    stamp: Option<Stamp>,
}

pub(super) struct Known {
    root: String,
    objects: String,
    /// The commit against which the files were compared.
    pub commit: Option<String>,
    /// By the path from the root.
    pub files: HashMap<String, Entry, foldhash::fast::FixedState>,
    /// When the files were last looked at. None before the first checkpoint.
    pub time: Option<Timestamp>,
    /// A file that is not among `files` did not exist then.
    pub is_complete: bool,
    pub is_cache_outdated: bool,
}

impl Known {
    pub fn load(
        folder: &Folder,
        tree: &Tree,
        previous: Option<&Snapshot>,
        head: Option<&Head>,
    ) -> Self {
        let mut known = Self {
            root: tree.root.clone(),
            objects: head.map_or_else(
                || tree.absolute(".git/objects"),
                |head| head.objects.clone(),
            ),
            commit: None,
            files: HashMap::default(),
            time: previous.map(|previous| previous.time),
            is_complete: false,
            is_cache_outdated: true,
        };
        let Some(previous) = previous else {
            return known;
        };
        let bytes = fs::read(folder.tree_file(&tree.root, "cache")).unwrap_or_default();
        if let Ok(cache) = postcard::from_bytes::<Cache<'_>>(&bytes) {
            known.commit = cache.commit.map(str::to_owned);
            known.is_complete = previous.latest().is_some_and(|latest| latest.is_complete);
            known.is_cache_outdated = false;
            known
                .files
                .reserve(cache.files.len() + previous.files.len());
            for CachedFile {
                path,
                blob,
                size,
                mode,
                stamp,
            } in cache.files
            {
                let entry = Entry {
                    bytes: Bytes::Committed(blob.to_owned()),
                    size,
                    mode,
                    stamp,
                    is_ignored: false,
                };
                known.files.insert(path.to_owned(), entry);
            }
        }
        for file in &previous.files {
            // Its copy may have made room for others.
            let is_there = !file.held.is_copy() || previous.has_copy(file);
            let entry = Entry {
                bytes: Bytes::Unsaved(file.held.clone()),
                size: file.size,
                mode: file.mode,
                stamp: if is_there { file.stamp } else { None },
                is_ignored: file.is_ignored,
            };
            known
                .files
                .extend(path::below(&file.path, &tree.root).map(|inner| (inner.to_owned(), entry)));
        }
        known
    }

    /// A cache that cannot be written is removed, as an old one would tell of changes that are long past.
    pub fn save_cache(&self, folder: &Folder, tree: &Tree) {
        if !self.is_cache_outdated {
            return;
        }
        let files = self
            .files
            .iter()
            .filter_map(|(path, entry)| match &entry.bytes {
                Bytes::Committed(blob) => Some(CachedFile {
                    path,
                    blob,
                    size: entry.size,
                    mode: entry.mode,
                    stamp: entry.stamp,
                }),
                Bytes::Unsaved(_) => None,
            });
        let place = folder.tree_file(&tree.root, "cache");
        let bytes = postcard::to_stdvec(&Cache {
            commit: self.commit.as_deref(),
            files: files.collect(),
        });
        if !bytes.is_ok_and(|bytes| snapshot::replace_file(&place, &bytes).is_ok()) {
            let _ = fs::remove_file(place);
        }
    }

    pub fn is_committed(&self, inner: &str) -> bool {
        self.files
            .get(inner)
            .is_some_and(|entry| matches!(entry.bytes, Bytes::Committed(_)))
    }

    pub fn saved_file(&self, inner: &str, entry: &Entry) -> SavedFile {
        SavedFile {
            path: format!("{}/{inner}", self.root),
            size: entry.size,
            mode: entry.mode,
            held: match &entry.bytes {
                Bytes::Committed(blob) => Held::Git {
                    objects: self.objects.clone(),
                    blob: blob.clone(),
                },
                Bytes::Unsaved(held) => held.clone(),
            },
            stamp: entry.stamp,
            is_ignored: entry.is_ignored,
        }
    }

    pub fn unsaved_files(&self) -> Vec<SavedFile> {
        let unsaved = self
            .files
            .iter()
            .filter(|(_, entry)| matches!(entry.bytes, Bytes::Unsaved(_)));
        let mut files: Vec<SavedFile> = unsaved
            .map(|(inner, entry)| self.saved_file(inner, entry))
            .collect();
        files.sort_unstable_by(|one, other| one.path.cmp(&other.path));
        files
    }
}
