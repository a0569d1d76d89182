//! Lists a tree of folders on rayon, following links.
//!
//! This is most of a run that finds nothing new, so folders are read side by side, and a file is looked at through
//! its open folder, which spares the system a search of its whole path.

use std::collections::HashSet;
use std::fs::{self, DirEntry, FileType, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::Notice;
use crate::model::glob::{Glob, GlobStyle};
use crate::model::path;

const SKIPPED_FOLDERS: [&str; 2] = [".git", "node_modules"];

/// A file or a folder, or what a link leads to.
pub struct Entry<'a> {
    pub path: PathBuf,
    pub kind: FileType,
    /// 0 for the root.
    pub depth: usize,
    /// None for the root and for links.
    listed: Option<&'a DirEntry>,
}

impl Entry<'_> {
    pub fn metadata(&self) -> io::Result<Metadata> {
        match self.listed {
            // On Windows a listing lags behind a file that is being written.
            Some(listed) if cfg!(unix) => listed.metadata(),
            _ => fs::metadata(&self.path),
        }
    }
}

pub type Visit<'a, T> = &'a (dyn Fn(&Entry<'_>) -> Option<T> + Sync);

pub struct Walk<'a, T> {
    pub max_depth: usize,
    /// Globs of whole paths.
    pub exclude: &'a [String],
    pub visit: Visit<'a, T>,
}

enum Seen<T> {
    Visited(T),
    Folder(PathBuf),
    /// A link to a folder, and where it leads.
    Link(PathBuf, PathBuf),
    Unreadable(Notice),
}

impl<T: Send> Walk<'_, T> {
    /// What `visit` gave, in an order that does not depend on timing, and what could not be read.
    pub fn run(&self, root: &Path) -> (Vec<T>, Vec<Notice>) {
        let mut visited = Vec::new();
        let mut errors = Vec::new();
        let mut level: Vec<Seen<T>> = self
            .entry(root.to_owned(), None, 0)
            .into_iter()
            .flatten()
            .collect();
        // Folders that link to each other could be reached in more ways than can be counted.
        let mut followed = HashSet::new();
        for depth in 1.. {
            let mut folders = Vec::new();
            for seen in level {
                match seen {
                    Seen::Visited(found) => visited.push(found),
                    Seen::Folder(path) => folders.push(path),
                    Seen::Link(path, target) => {
                        folders.extend(followed.insert(target).then_some(path))
                    }
                    Seen::Unreadable(notice) => errors.push(notice),
                }
            }
            if folders.is_empty() {
                break;
            }
            level = folders
                .par_iter()
                .flat_map_iter(|folder| self.children(folder, depth))
                .collect();
        }
        (visited, errors)
    }

    fn children(&self, folder: &Path, depth: usize) -> Vec<Seen<T>> {
        let listing: Vec<_> =
            fs::read_dir(folder).map_or_else(|cause| vec![Err(cause)], Iterator::collect);
        let see = |listed: &io::Result<DirEntry>| match listed {
            Ok(listed) => self.entry(listed.path(), Some(listed), depth),
            Err(cause) => [unreadable(folder, cause), None],
        };
        listing
            .par_iter()
            .with_min_len(256)
            .flat_map_iter(|listed| see(listed).into_iter().flatten())
            .collect()
    }

    fn entry(
        &self,
        path: PathBuf,
        listed: Option<&DirEntry>,
        depth: usize,
    ) -> [Option<Seen<T>>; 2] {
        if is_excluded(self.exclude, &path) {
            return [None, None];
        }
        let own_kind = listed
            .and_then(|listed| listed.file_type().ok())
            .filter(|kind| !kind.is_symlink());
        let kind = match own_kind
            .map_or_else(|| fs::metadata(&path).map(|target| target.file_type()), Ok)
        {
            Ok(kind) => kind,
            Err(cause) => return [unreadable(&path, &cause), None],
        };
        let is_bulk = || SKIPPED_FOLDERS.iter().any(|name| path.ends_with(name));
        let target = (kind.is_dir() && depth > 0 && own_kind.is_none())
            .then(|| fs::canonicalize(&path).ok())
            .flatten();
        if (kind.is_dir() && depth > 0 && is_bulk())
            || target
                .as_ref()
                .is_some_and(|target| leads_back(&path, target, depth))
        {
            return [None, None];
        }
        let entry = Entry {
            path,
            kind,
            depth,
            listed: own_kind.and(listed),
        };
        let visited = (self.visit)(&entry).map(Seen::Visited);
        let below = (kind.is_dir() && depth < self.max_depth).then(|| match target {
            Some(target) => Seen::Link(entry.path, target),
            None => Seen::Folder(entry.path),
        });
        [visited, below]
    }
}

pub fn is_excluded(globs: &[String], path: &Path) -> bool {
    globs.iter().any(|pattern| {
        let glob = Glob {
            ignores_case: true,
            ..Glob::new(&pattern.replace('\\', "/"), GlobStyle::Pathspec)
        };
        glob.matches(&path::normalize(&path.to_string_lossy()))
    })
}

/// Whether the link leads to one of the `depth` folders through which it was reached.
fn leads_back(link: &Path, target: &Path, depth: usize) -> bool {
    link.ancestors()
        .skip(1)
        .take(depth)
        .any(|folder| fs::canonicalize(folder).is_ok_and(|folder| folder == target))
}

/// Dangling links, and files that vanish meanwhile, hold nothing to read.
fn unreadable<T>(path: &Path, cause: &io::Error) -> Option<Seen<T>> {
    let is_empty = matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
        || (path.is_symlink() && !path.exists());
    (!is_empty).then(|| Seen::Unreadable(Notice::unreadable(path, cause)))
}
