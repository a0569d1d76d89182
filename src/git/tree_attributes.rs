//! Reads the `.gitattributes` files of a tree, which the work tree may have changed or lost since.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

use git2::{AttrCheckFlags, Error, Index, IndexEntry, IndexTime, Odb, Oid, Repository, Tree};

use super::filters::Conversions;

/// The path and the blob of each `.gitattributes` file that applies to a folder.
type Sources = Vec<(String, Oid)>;

/// libgit2's bindings read attributes only from a work tree or an index. So each set of `.gitattributes` files is put in the index
/// of a repository that exists only in memory.
#[derive(Default)]
pub(super) struct TreeAttributes {
    readers: RefCell<HashMap<Sources, Option<Repository>>>,
}

impl TreeAttributes {
    /// `tree` is the top one, and `file` is relative to it.
    pub fn conversions(&self, git: &Repository, tree: &Tree<'_>, file: &str) -> Conversions {
        let sources = sources_for(tree, file);
        if sources.is_empty() {
            return Conversions::default();
        }
        let mut readers = self.readers.borrow_mut();
        let reader = readers
            .entry(sources)
            .or_insert_with_key(|sources| with_index_of(sources, git.odb().ok()?).ok());
        match reader {
            Some(reader) => Conversions::of(reader, file, AttrCheckFlags::INDEX_ONLY),
            None => Conversions::UNKNOWN,
        }
    }
}

fn sources_for(tree: &Tree<'_>, file: &str) -> Sources {
    let inner_folders = file.match_indices('/').map(|(slash, _)| &file[..=slash]);
    std::iter::once("")
        .chain(inner_folders)
        .filter_map(|folder| {
            let path = format!("{folder}.gitattributes");
            let blob = tree.get_path(Path::new(&path)).ok()?.id();
            Some((path, blob))
        })
        .collect()
}

fn with_index_of(sources: &Sources, objects: Odb<'_>) -> Result<Repository, Error> {
    let repository = Repository::from_odb(objects)?;
    let mut index = Index::new_ext(repository.object_format())?;
    for (path, blob) in sources {
        index.add(&IndexEntry {
            ctime: IndexTime::new(0, 0),
            mtime: IndexTime::new(0, 0),
            dev: 0,
            ino: 0,
            mode: 0o100644,
            uid: 0,
            gid: 0,
            file_size: 0,
            id: *blob,
            flags: 0,
            flags_extended: 0,
            path: path.clone().into_bytes(),
        })?;
    }
    repository.set_index(&mut index)?;
    Ok(repository)
}
