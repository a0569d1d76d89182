//! Lists the transcripts in the requested places, from metadata alone where it can.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rayon::ThreadPool;
use rayon::prelude::*;
use walkdir::WalkDir;

use super::{Notice, Request};
use crate::agents::{self, Home, READERS, Reader, Source};
use crate::model::{Key, path};
use crate::store::{KnownSource, SearchedFolder, sibling};

/// In a folder that is given as a path, only files with these extensions are opened.
const EXTENSIONS: [&str; 9] = ["jsonl", "ndjson", "json", "zst", "db", "sqlite", "vscdb", "txt", "yaml"];

#[derive(Default)]
pub struct Found {
    pub places: Vec<Place>,
    pub sources: Vec<FoundSource>,
    /// Files that were recognised in an earlier run and have not changed.
    pub unchanged: HashSet<PathBuf>,
    pub errors: Vec<Notice>,
}

/// A home, or a path given by the user.
pub struct Place {
    pub folder: PathBuf,
    pub searched: Vec<SearchedFolder>,
}

pub struct FoundSource {
    pub reader: &'static Reader,
    pub source: Source,
    pub place: usize,
    pub stamp: Key,
    pub size: u64,
}

pub struct Search<'a> {
    request: &'a Request,
    found: Found,
    /// As raw text, which hashes several times faster than a path.
    seen: HashSet<OsString>,
}

impl<'a> Search<'a> {
    /// Lists the standard folders, which needs nothing from the database.
    pub fn of_homes(request: &'a Request) -> Self {
        let mut search = Self { request, found: Found::default(), seen: HashSet::new() };
        request.homes.iter().for_each(|home| search.home(home));
        search
    }

    /// Adds the given paths, and stamps every source.
    pub fn finish(mut self, database: &Path, known: &HashMap<String, KnownSource>, workers: &ThreadPool) -> Found {
        for path in &self.request.paths {
            self.seen.extend(["", "-wal", "-shm", ".lock"].map(|suffix| sibling(database, suffix).into_os_string()));
            self.path(path, known);
        }
        let take_stamp = |found: &mut FoundSource| {
            (found.stamp, found.size) = stamp(&found.source.path, &found.source.companions);
        };
        workers.install(|| self.found.sources.par_iter_mut().with_min_len(128).for_each(take_stamp));
        self.found
    }

    fn home(&mut self, home: &Home) {
        let mut searched = Vec::new();
        for reader in READERS {
            for root in (reader.roots)(home) {
                let (path, found) = (root.folder.display().to_string(), !is_missing(&root.folder));
                searched.push(SearchedFolder { agent: reader.agent, path, found });
                if !found {
                    continue;
                }
                for entry in self.walk(&root.folder, root.depth) {
                    let is_wanted = match root.lists_folders {
                        true => entry.file_type().is_dir() && entry.depth() > 0,
                        false => entry.file_type().is_file(),
                    };
                    if let Some(source) = is_wanted.then(|| (reader.by_path)(entry.path())).flatten() {
                        self.add(reader, source);
                    }
                }
            }
        }
        self.found.places.push(Place { folder: home.folder.clone(), searched });
    }

    fn path(&mut self, given: &Path, known: &HashMap<String, KnownSource>) {
        let folder = match fs::canonicalize(given) {
            Ok(folder) if folder.is_dir() || folder.is_file() => folder,
            Ok(_) => return self.found.errors.push(Notice::unreadable(given, "it is not a regular file or a folder")),
            Err(cause) => return self.found.errors.push(Notice::unreadable(given, cause)),
        };
        let mut agents = Vec::new();
        for entry in self.walk(&folder, usize::MAX).into_iter().filter(|entry| entry.file_type().is_file()) {
            let (path, is_given) = (entry.path(), entry.depth() == 0);
            let is_likely =
                path.extension().is_some_and(|found| EXTENSIONS.iter().any(|e| found.eq_ignore_ascii_case(e)));
            if !(is_given || is_likely) || fs::canonicalize(path).is_ok_and(|real| self.seen.contains(real.as_os_str()))
            {
                continue;
            }
            let is_current = |known: &&KnownSource| {
                let reader = READERS.iter().find(|reader| reader.agent == known.agent);
                let companions = reader.and_then(|reader| (reader.by_path)(path)).map(|source| source.companions);
                reader.is_some_and(|reader| reader.version == known.reader_version)
                    && known.stamp == Some(stamp(path, &companions.unwrap_or_default()).0)
            };
            if let Some(known) = known.get(&*path.to_string_lossy()).filter(|_| !self.request.verify).filter(is_current)
            {
                agents.push(known.agent);
                self.found.unchanged.insert(path.to_owned());
                continue;
            }
            match agents::recognise(path) {
                Ok(Some((reader, source))) => {
                    agents.push(reader.agent);
                    self.add(reader, source);
                }
                Ok(None) if is_given && entry.metadata().is_ok_and(|metadata| metadata.len() > 0) => {
                    self.found
                        .errors
                        .push(Notice::unreadable(path, "it is not a transcript of an agent that air knows"));
                }
                Ok(None) => {}
                Err(cause) => self.found.errors.push(Notice::unreadable(path, cause)),
            }
        }
        agents.sort_unstable();
        agents.dedup();
        let searched = |agent| SearchedFolder { agent, path: folder.display().to_string(), found: true };
        self.found.places.push(Place { searched: agents.into_iter().map(searched).collect(), folder });
    }

    fn walk(&mut self, folder: &Path, depth: usize) -> Vec<walkdir::DirEntry> {
        let is_wanted = |entry: &walkdir::DirEntry| {
            let is_excluded = |glob: &String| path::wildcard_matches(glob, &entry.path().to_string_lossy());
            let is_bulk = entry.file_type().is_dir()
                && entry.depth() > 0
                && [".git", "node_modules"].iter().any(|name| entry.file_name() == *name);
            !is_bulk && !self.request.exclude.iter().any(is_excluded)
        };
        let mut entries = Vec::new();
        for entry in WalkDir::new(folder).max_depth(depth).follow_links(true).into_iter().filter_entry(is_wanted) {
            match entry {
                Ok(entry) => entries.push(entry),
                // Loops, dangling links and files that vanish meanwhile hold nothing to read.
                Err(error) => {
                    if let (Some(path), Some(cause)) = (error.path(), error.io_error())
                        && fs::symlink_metadata(path).is_ok_and(|metadata| !metadata.is_symlink())
                        && !self
                            .request
                            .exclude
                            .iter()
                            .any(|glob| path::wildcard_matches(glob, &path.to_string_lossy()))
                    {
                        self.found.errors.push(Notice::unreadable(path, cause));
                    }
                }
            }
        }
        self.seen.reserve(entries.len());
        self.found.sources.reserve(entries.len());
        entries
    }

    fn add(&mut self, reader: &'static Reader, source: Source) {
        if self.seen.insert(source.path.clone().into_os_string()) {
            let (stamp, size) = Default::default();
            self.found.sources.push(FoundSource { reader, source, place: self.found.places.len(), stamp, size });
        }
    }
}

/// A file that merely cannot be looked at is not missing.
pub fn is_missing(path: &Path) -> bool {
    fs::metadata(path).is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
}

/// A key that changes whenever the file or a companion does, and the file's size.
fn stamp(path: &Path, companions: &[PathBuf]) -> (Key, u64) {
    let own = fs::metadata(path).ok();
    let size = own.as_ref().map_or(0, Metadata::len);
    let all = [own].into_iter().chain(companions.iter().map(|path| fs::metadata(path).ok()));
    let bytes: Vec<u8> = all.flatten().flat_map(|metadata| identity(&metadata)).flat_map(u64::to_le_bytes).collect();
    (Key::of(&[bytes]), size)
}

#[cfg(unix)]
fn identity(file: &Metadata) -> [u64; 6] {
    use std::os::unix::fs::MetadataExt;
    let [a, b, c, d] = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()].map(i64::cast_unsigned);
    [file.len(), file.ino(), a, b, c, d]
}

#[cfg(not(unix))]
fn identity(file: &Metadata) -> [u64; 3] {
    let nanos = |time: std::io::Result<std::time::SystemTime>| {
        time.ok()
            .and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok())
            .map_or(0, |since| since.as_nanos() as u64)
    };
    [file.len(), nanos(file.modified()), nanos(file.created())]
}
