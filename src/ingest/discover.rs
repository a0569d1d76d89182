//! Lists the transcripts in the requested places, from metadata alone where it can.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::walk::{Visit, Walk, is_excluded};
use super::{Notice, Request};
use crate::agents::{self, Home, READERS, Reader, Root, Source};
use crate::model::{Agent, Key};
use crate::store::{Gap, KnownSource, SearchedFolder, sibling};

/// In a folder that is given as a path, only files with these extensions are opened.
const EXTENSIONS: [&str; 10] = [
    "jsonl", "ndjson", "json", "zst", "db", "sqlite", "sqlite3", "vscdb", "txt", "yaml",
];

#[derive(Default)]
pub struct Found {
    pub homes: Vec<SearchedHome>,
    pub sources: Vec<FoundSource>,
    /// Files that were recognised in an earlier run and have not changed.
    pub unchanged: HashSet<PathBuf>,
    /// Given paths that are no place to read from.
    pub errors: Vec<Notice>,
}

/// A home, or a path given by the user.
pub struct SearchedHome {
    pub folder: PathBuf,
    pub searched: Vec<SearchedFolder>,
    pub gaps: Vec<Gap>,
}

pub struct FoundSource {
    pub reader: &'static Reader,
    pub source: Source,
    pub home_index: usize,
    pub stamp: Key,
    pub size: u64,
}

impl FoundSource {
    /// `own` is the metadata of the source's path.
    fn new(
        reader: &'static Reader,
        source: Source,
        home_index: usize,
        own: Option<Metadata>,
    ) -> Self {
        let size = own.as_ref().map_or(0, Metadata::len);
        Self {
            reader,
            stamp: stamp(own, &source.companions),
            source,
            home_index,
            size,
        }
    }
}

pub struct Search<'a> {
    request: &'a Request,
    found: Found,
    /// As raw text, which hashes several times faster than a path.
    seen: HashSet<OsString>,
    /// Of the home that is being searched.
    gaps: Vec<Gap>,
}

impl<'a> Search<'a> {
    /// Lists the standard folders, which needs nothing from the database.
    pub fn of_homes(request: &'a Request) -> Self {
        let mut search = Self {
            request,
            found: Found::default(),
            seen: HashSet::new(),
            gaps: Vec::new(),
        };
        request.homes.iter().for_each(|home| search.home(home));
        search
    }

    /// Adds the given paths.
    pub fn finish(mut self, database: &Path, known: &HashMap<String, KnownSource>) -> Found {
        for path in &self.request.paths {
            self.seen.extend(
                ["", "-wal", "-shm", ".lock"]
                    .map(|suffix| sibling(database, suffix).into_os_string()),
            );
            self.path(path, known);
        }
        self.found
    }

    fn home(&mut self, home: &Home) {
        let mut searched = Vec::new();
        for &reader in READERS {
            for root in (reader.roots)(home) {
                let found = !is_missing(&root.folder);
                searched.push(SearchedFolder {
                    agent: reader.agent,
                    path: root.folder.display().to_string(),
                    found,
                });
                if found {
                    self.root(reader, &root);
                }
            }
        }
        for (name, place) in agents::unread_agents(home) {
            if !is_excluded(&self.request.exclude, &place) {
                self.gaps.push(Gap::NoReader {
                    name: name.to_owned(),
                    path: place.display().to_string(),
                });
            }
        }
        self.end_home(home.folder.clone(), searched);
    }

    fn root(&mut self, reader: &'static Reader, root: &Root) {
        let agent = Some(reader.agent);
        let home_index = self.found.homes.len();
        let folders = match root.each {
            None => vec![root.folder.clone()],
            Some((levels, inner)) => self.walk(agent, &root.folder, levels, &|entry| {
                let folder =
                    (entry.depth == levels && entry.kind.is_dir()).then(|| entry.path.join(inner));
                folder.filter(|folder| !is_missing(folder))
            }),
        };
        for folder in folders {
            let sources = self.walk(agent, &folder, root.depth, &|entry| {
                let is_wanted = if root.lists_folders {
                    entry.kind.is_dir() && entry.depth > 0
                } else {
                    entry.kind.is_file()
                };
                let source = is_wanted.then(|| (reader.by_path)(&entry.path))??;
                let is_entry = source.path.as_os_str() == entry.path.as_os_str();
                let own = if is_entry {
                    entry.metadata()
                } else {
                    fs::metadata(&source.path)
                };
                Some(FoundSource::new(reader, source, home_index, own.ok()))
            });
            self.seen.reserve(sources.len());
            self.found.sources.reserve(sources.len());
            sources.into_iter().for_each(|source| self.add(source));
        }
    }

    fn end_home(&mut self, folder: PathBuf, searched: Vec<SearchedFolder>) {
        let gaps = std::mem::take(&mut self.gaps);
        self.found.homes.push(SearchedHome {
            folder,
            searched,
            gaps,
        });
    }

    fn note_unreadable(&mut self, agent: Option<Agent>, notice: Notice) {
        self.gaps.push(Gap::Unreadable {
            agent,
            path: notice.path,
            detail: notice.detail,
        });
    }

    fn path(&mut self, given: &Path, known: &HashMap<String, KnownSource>) {
        let folder = match fs::canonicalize(given) {
            Ok(folder) if folder.is_dir() || folder.is_file() => folder,
            Ok(_) => {
                return self.found.errors.push(Notice::unreadable(
                    given,
                    "it is not a regular file or a folder",
                ));
            }
            Err(cause) => return self.found.errors.push(Notice::unreadable(given, cause)),
        };
        let mut agents = Vec::new();
        let candidates = self.walk(None, &folder, usize::MAX, &|entry| {
            let extension = entry.path.extension().unwrap_or_default();
            let is_likely = EXTENSIONS
                .iter()
                .any(|likely| extension.eq_ignore_ascii_case(likely));
            (entry.kind.is_file() && (entry.depth == 0 || is_likely))
                .then(|| (entry.path.clone(), entry.metadata().ok()))
        });
        for (path, own) in candidates {
            let path = path.as_path();
            if fs::canonicalize(path).is_ok_and(|real| self.seen.contains(real.as_os_str())) {
                continue;
            }
            let is_current = |known: &&KnownSource| {
                let reader = READERS.iter().find(|reader| reader.agent == known.agent);
                let companions = reader
                    .and_then(|reader| (reader.by_path)(path))
                    .map(|source| source.companions);
                reader.is_some_and(|reader| reader.version == known.reader_version)
                    && known.stamp == Some(stamp(own.clone(), &companions.unwrap_or_default()))
            };
            if !self.request.verify
                && let Some(known) = known.get(&*path.to_string_lossy()).filter(is_current)
            {
                agents.push(known.agent);
                self.found.unchanged.insert(path.to_owned());
                continue;
            }
            match agents::recognise(path) {
                Ok(Some((reader, source))) => {
                    agents.push(reader.agent);
                    let own = fs::metadata(&source.path).ok();
                    self.add(FoundSource::new(
                        reader,
                        source,
                        self.found.homes.len(),
                        own,
                    ));
                }
                Ok(None) if path == folder && own.is_some_and(|file| file.len() > 0) => {
                    self.found
                        .errors
                        .push(Notice::unreadable(path, agents::why_unknown(path)));
                }
                Ok(None) => {}
                Err(cause) => self.note_unreadable(None, Notice::unreadable(path, cause)),
            }
        }
        agents.sort_unstable();
        agents.dedup();
        let searched = |agent| SearchedFolder {
            agent,
            path: folder.display().to_string(),
            found: true,
        };
        let searched = agents.into_iter().map(searched).collect();
        self.end_home(folder, searched);
    }

    fn walk<T: Send>(
        &mut self,
        agent: Option<Agent>,
        root: &Path,
        max_depth: usize,
        visit: Visit<'_, T>,
    ) -> Vec<T> {
        let (visited, errors) = Walk {
            max_depth,
            exclude: &self.request.exclude,
            visit,
        }
        .run(root);
        errors
            .into_iter()
            .for_each(|error| self.note_unreadable(agent, error));
        visited
    }

    fn add(&mut self, found: FoundSource) {
        if self.seen.insert(found.source.path.clone().into_os_string()) {
            self.found.sources.push(found);
        }
    }
}

/// A file that merely cannot be looked at is not missing.
pub fn is_missing(path: &Path) -> bool {
    fs::metadata(path)
        .is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
}

/// A key that changes whenever the file or a companion does.
fn stamp(own: Option<Metadata>, companions: &[PathBuf]) -> Key {
    let mut bytes = Vec::with_capacity(64);
    for file in own
        .into_iter()
        .chain(companions.iter().filter_map(|path| fs::metadata(path).ok()))
    {
        bytes.extend_from_slice(identity(&file).map(u64::to_le_bytes).as_flattened());
    }
    Key::of(&[bytes])
}

#[cfg(unix)]
fn identity(file: &Metadata) -> [u64; 6] {
    use std::os::unix::fs::MetadataExt;
    let [a, b, c, d] = [
        file.mtime(),
        file.mtime_nsec(),
        file.ctime(),
        file.ctime_nsec(),
    ]
    .map(i64::cast_unsigned);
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
