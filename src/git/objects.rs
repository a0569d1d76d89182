//! Trees and blobs, from any folders of objects.

use std::path::PathBuf;

use git2::{ObjectType, Odb, Oid, Repository};

use crate::ledger::MAX_CONTENT_BYTES;

const LINK_MODE: i32 = 0o120000;

pub struct Objects(pub(super) Repository);

impl Objects {
    /// No repository is opened, so none needs its work tree or its settings.
    pub fn in_folders(folders: impl Iterator<Item = PathBuf>) -> Option<Self> {
        let mut folders = folders.peekable();
        folders.peek()?;
        let objects = Odb::new().ok()?;
        for folder in folders {
            objects.add_disk_alternate(folder.to_str()?).ok()?;
        }
        Repository::from_odb(objects).ok().map(Self)
    }

    /// None if it is missing or too large to keep.
    pub fn blob(&self, id: Oid) -> Option<Vec<u8>> {
        let (size, _) = self.0.odb().ok()?.read_header(id).ok()?;
        (size <= MAX_CONTENT_BYTES).then(|| self.blob_of_any_size(id))?
    }

    pub fn blob_of_any_size(&self, id: Oid) -> Option<Vec<u8>> {
        Some(self.0.find_blob(id).ok()?.content().to_vec())
    }

    /// The files of the tree `before` that are different or missing in the tree `after`.
    pub fn replaced(&self, before: &str, after: &str, limit: usize) -> Vec<(String, Oid)> {
        match (before.parse(), after.parse::<Oid>()) {
            (Ok(before), Ok(after)) if self.0.find_tree(after).is_ok() => {
                self.files_not_in(before, Some(after), limit)
            }
            _ => Vec::new(),
        }
    }

    pub(super) fn files_not_in(
        &self,
        tree: Oid,
        other: Option<Oid>,
        limit: usize,
    ) -> Vec<(String, Oid)> {
        let (mut files, mut folders) = (Vec::new(), vec![(String::new(), tree, other)]);
        while let Some((prefix, tree, other)) = folders.pop().filter(|_| files.len() < limit) {
            let Ok(tree) = self.0.find_tree(tree) else {
                continue;
            };
            let other = other.and_then(|other| self.0.find_tree(other).ok());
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
