//! Tells whether git has committed a file's very bytes, in a repository that will outlive a removal.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use git2::{ObjectType, Oid, Repository, Tree, TreeWalkMode, TreeWalkResult};

use super::path_of;

/// A larger file is copied faster than git hashes it.
const MAX_HASHED_BYTES: u64 = 16 << 20;

pub enum Standing {
    /// The folder of objects has the very bytes.
    Held {
        objects: String,
        blob: String,
    },
    /// `HEAD` has the file, but cannot be relied on, or was not compared.
    Tracked,
    Unsaved,
}

/// The root of a folder's repository, and the folder's blobs in `HEAD`.
type Listing = (PathBuf, HashMap<OsString, Oid>);

struct Opened {
    repository: Repository,
    objects: String,
    /// Its `.git`, without links in the path.
    real: PathBuf,
}

#[derive(Default)]
pub struct Committed {
    repositories: HashMap<PathBuf, Option<Opened>>,
    folders: HashMap<PathBuf, Option<Listing>>,
}

impl Committed {
    /// The files at or below `place` that `HEAD` has, up to `limit`. No folder on the disk is read.
    pub fn files_within(&mut self, place: &Path, limit: usize) -> Vec<PathBuf> {
        if self.blob_of(place).is_some() {
            return vec![place.to_owned()];
        }
        let mut files = Vec::new();
        if let Some((_, tree)) = place.parent().and_then(|above| self.tree_of(place, above)) {
            let _ = tree.walk(TreeWalkMode::PreOrder, |folder, entry| {
                if entry.kind() == Some(ObjectType::Blob) {
                    files.push(place.join(folder).join(path_of(entry.name_bytes())));
                }
                if files.len() < limit {
                    TreeWalkResult::Ok
                } else {
                    TreeWalkResult::Abort
                }
            });
        }
        files
    }

    /// Of a regular file. The bytes are compared as they are, so a file that git filters counts as unsaved.
    ///
    /// `doomed` are the folders that will be removed, without links in their paths.
    pub fn standing(
        &mut self,
        file: &Path,
        size: u64,
        may_hash: bool,
        doomed: &[PathBuf],
    ) -> Standing {
        match self.blob_of(file) {
            None => Standing::Unsaved,
            Some(_) if !may_hash || size > MAX_HASHED_BYTES => Standing::Tracked,
            Some((opened, blob)) => {
                match Oid::hash_file_ext(ObjectType::Blob, file, blob.object_format()) {
                    Ok(own) if own != blob => Standing::Unsaved,
                    // A partial clone may lack the blob.
                    Ok(_)
                        if !doomed.iter().any(|place| {
                            opened.real.starts_with(place) || place.starts_with(&opened.real)
                        }) && opened
                            .repository
                            .odb()
                            .is_ok_and(|objects| objects.exists(blob)) =>
                    {
                        Standing::Held {
                            objects: opened.objects.clone(),
                            blob: blob.to_string(),
                        }
                    }
                    _ => Standing::Tracked,
                }
            }
        }
    }

    fn blob_of(&mut self, file: &Path) -> Option<(&Opened, Oid)> {
        let folder = file.parent()?;
        if !self.folders.contains_key(folder) {
            let listed = self.list(folder);
            self.folders.insert(folder.to_owned(), listed);
        }
        let (root, blobs) = self.folders[folder].as_ref()?;
        Some((
            self.repositories[root].as_ref()?,
            *blobs.get(file.file_name()?)?,
        ))
    }

    /// The folder as `HEAD` has it, in the repository that `within` lies in, and that repository's root.
    fn tree_of<'p>(&mut self, folder: &Path, within: &'p Path) -> Option<(&'p Path, Tree<'_>)> {
        let root = within.ancestors().find(|root| root.join(".git").exists())?;
        let opened = self
            .repositories
            .entry(root.to_owned())
            .or_insert_with(|| open(root));
        let repository = &opened.as_ref()?.repository;
        let mut tree = repository.head().ok()?.peel_to_tree().ok()?;
        if folder != root {
            tree = repository
                .find_tree(tree.get_path(folder.strip_prefix(root).ok()?).ok()?.id())
                .ok()?;
        }
        Some((root, tree))
    }

    fn list(&mut self, folder: &Path) -> Option<Listing> {
        let (root, tree) = self.tree_of(folder, folder)?;
        let blobs = tree
            .iter()
            .filter(|entry| entry.kind() == Some(ObjectType::Blob));
        let blobs = blobs.map(|entry| (path_of(entry.name_bytes()).into(), entry.id()));
        Some((root.to_owned(), blobs.collect()))
    }
}

fn open(root: &Path) -> Option<Opened> {
    let repository = Repository::open(root).ok()?;
    Some(Opened {
        objects: repository.commondir().join("objects").to_str()?.to_owned(),
        real: fs::canonicalize(repository.commondir()).ok()?,
        repository,
    })
}
