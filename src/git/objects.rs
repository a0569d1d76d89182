//! Trees and blobs, from any folders of objects.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use git2::{ObjectFormat, ObjectType, Odb, Oid, Repository, Tree};

use super::tree_attributes::TreeAttributes;
use crate::ledger::MAX_CONTENT_BYTES;

const LINK_MODE: i32 = 0o120000;

/// A folder of objects does not say which kind of hash names them, so it is opened for the kind that is asked for.
pub struct Objects {
    folders: Vec<PathBuf>,
    sha1: OnceCell<Option<Repository>>,
    sha256: OnceCell<Option<Repository>>,
    attributes: TreeAttributes,
}

/// A whole hash, whose length tells its kind.
pub(super) fn parse_id(hash: &str) -> Option<Oid> {
    let format = match hash.len() {
        40 => ObjectFormat::Sha1,
        64 => ObjectFormat::Sha256,
        _ => return None,
    };
    Oid::from_str_ext(hash, format).ok()
}

impl Objects {
    /// No repository is opened, so none needs its work tree or its settings.
    pub fn in_folders(folders: impl Iterator<Item = PathBuf>) -> Option<Self> {
        let folders: Vec<PathBuf> = folders.collect();
        if folders.is_empty() {
            return None;
        }
        Some(Self {
            folders,
            sha1: OnceCell::new(),
            sha256: OnceCell::new(),
            attributes: TreeAttributes::default(),
        })
    }

    fn store_for(&self, id: Oid) -> Option<&Repository> {
        let store = match id.object_format() {
            ObjectFormat::Sha256 => &self.sha256,
            _ => &self.sha1,
        };
        let open = || {
            let objects = Odb::new_ext(id.object_format()).ok()?;
            for folder in &self.folders {
                objects.add_disk_alternate(folder.to_str()?).ok()?;
            }
            Repository::from_odb(objects).ok()
        };
        store.get_or_init(open).as_ref()
    }

    fn tree(&self, id: Oid) -> Option<Tree<'_>> {
        self.store_for(id)?.find_tree(id).ok()
    }

    /// The file that `tree` holds as `blob`, at the path `file`. None if a filter made the blob and the file cannot be had.
    ///
    /// Git LFS may have stored the file beside these objects, or in the repository at `work_tree`.
    pub fn file(&self, tree: &str, file: &str, blob: Oid, work_tree: &Path) -> Option<Vec<u8>> {
        let tree = self.tree(parse_id(tree)?)?;
        let conversions = self
            .attributes
            .conversions(self.store_for(blob)?, &tree, file);
        let beside_objects = self
            .folders
            .iter()
            .map(|objects| objects.with_file_name("lfs"));
        let lfs_stores: Vec<PathBuf> = beside_objects.chain([work_tree.join(".git/lfs")]).collect();
        conversions.file_of(self.blob(blob)?, &lfs_stores, MAX_CONTENT_BYTES)
    }

    /// None if it is missing or too large to keep.
    fn blob(&self, id: Oid) -> Option<Vec<u8>> {
        let store = self.store_for(id)?;
        let (size, _) = store.odb().ok()?.read_header(id).ok()?;
        if size > MAX_CONTENT_BYTES {
            return None;
        }
        Some(store.find_blob(id).ok()?.content().to_vec())
    }

    pub fn size_of(&self, blob: &str) -> Option<u64> {
        let id = parse_id(blob)?;
        Some(self.store_for(id)?.odb().ok()?.read_header(id).ok()?.0 as u64)
    }

    /// The bytes as git stores them.
    pub fn blob_of_any_size(&self, hash: &str) -> Option<Vec<u8>> {
        let id = parse_id(hash)?;
        Some(self.store_for(id)?.find_blob(id).ok()?.content().to_vec())
    }

    pub fn files(&self, tree: &str, limit: usize) -> Vec<(String, Oid)> {
        match parse_id(tree) {
            Some(tree) => self.files_not_in(tree, None, limit),
            None => Vec::new(),
        }
    }

    /// The files of the tree `before` that are different or missing in the tree `after`.
    pub fn replaced(&self, before: &str, after: &str, limit: usize) -> Vec<(String, Oid)> {
        match (parse_id(before), parse_id(after)) {
            (Some(before), Some(after)) if self.tree(after).is_some() => {
                self.files_not_in(before, Some(after), limit)
            }
            _ => Vec::new(),
        }
    }

    fn files_not_in(&self, tree: Oid, other: Option<Oid>, limit: usize) -> Vec<(String, Oid)> {
        let mut files = Vec::new();
        let mut folders = vec![(String::new(), tree, other)];
        while files.len() < limit
            && let Some((prefix, tree, other)) = folders.pop()
        {
            let Some(tree) = self.tree(tree) else {
                continue;
            };
            let other = other.and_then(|other| self.tree(other));
            for entry in &tree {
                let counterpart = other
                    .as_ref()
                    .and_then(|other| Some(other.get_name_bytes(entry.name_bytes())?.id()));
                let path = format!("{prefix}{}", String::from_utf8_lossy(entry.name_bytes()));
                match entry.kind() {
                    _ if counterpart == Some(entry.id()) => {}
                    Some(ObjectType::Tree) => folders.push((path + "/", entry.id(), counterpart)),
                    Some(ObjectType::Blob) if entry.filemode() != LINK_MODE => {
                        files.push((path, entry.id()))
                    }
                    _ => {}
                }
            }
        }
        files.truncate(limit);
        files
    }
}

#[cfg(test)]
mod tests {
    use git2::RepositoryInitOptions;

    use super::*;

    #[test]
    fn a_file_that_its_trees_attributes_filter_is_not_given() {
        let folder = tempfile::tempdir().unwrap();
        let git = Repository::init_bare(folder.path()).unwrap();
        let blob = git.blob(b"one\n").unwrap();
        let attributes = git
            .blob(b"[attr]book filter=strip\n*.ipynb book\n")
            .unwrap();
        let mut tree = git.treebuilder(None).unwrap();
        tree.insert(".gitattributes", attributes, 0o100644).unwrap();
        let tree = tree.write().unwrap().to_string();

        let objects = Objects::in_folders([folder.path().join("objects")].into_iter()).unwrap();
        let file = |path| objects.file(&tree, path, blob, folder.path());
        assert_eq!(file("a.txt").unwrap(), b"one\n");
        assert_eq!(file("a.ipynb"), None);
        assert_eq!(file("deep/down/a.ipynb"), None);
    }

    #[test]
    fn objects_are_found_by_either_kind_of_hash() {
        for format in [ObjectFormat::Sha1, ObjectFormat::Sha256] {
            let folder = tempfile::tempdir().unwrap();
            let mut options = RepositoryInitOptions::new();
            options.bare(true).object_format(format);
            let git = Repository::init_opts(folder.path(), &options).unwrap();
            let blob = git.blob(b"one\n").unwrap();
            let mut tree = git.treebuilder(None).unwrap();
            tree.insert("a.txt", blob, 0o100644).unwrap();
            let tree = tree.write().unwrap().to_string();

            let objects = Objects::in_folders([folder.path().join("objects")].into_iter()).unwrap();
            assert_eq!(objects.files(&tree, 9), [("a.txt".to_owned(), blob)]);
            assert_eq!(
                objects.blob_of_any_size(&blob.to_string()).unwrap(),
                b"one\n"
            );
        }
    }
}
