//! Reads the files that are not as the last checkpoint knew them, and notes each change.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use chrono::TimeDelta;

use super::known::{Bytes, Entry, Known};
use super::walk::{Found, Listing};
use super::{Request, Tree};
use crate::git::{Head, Staged};
use crate::model::{Timestamp, path};
use crate::snapshot::{self, Held, Keeper, LeftOut, Omission, SavedFile, Stat};

/// Of the files that git lacks. These bound what a tree can take of the store, and the size of its latest snapshot.
const MAX_UNSAVED_FILES: usize = 10_000;
const MAX_UNSAVED_BYTES: u64 = 512 << 20;
const MAX_FILE_BYTES: u64 = 64 << 20;
/// With more files to look at, it is quicker to read all of `HEAD` and git's index than to ask about each.
const MANY: usize = 64;

pub(super) struct Change {
    pub before: Option<SavedFile>,
    pub after: Option<SavedFile>,
    pub time: Timestamp,
}

pub(super) struct Scanned {
    pub known: Known,
    pub changes: Vec<Change>,
    pub left_out: Vec<LeftOut>,
    pub is_complete: bool,
}

struct Scan<'a> {
    tree: &'a Tree,
    request: &'a Request<'a>,
    head: Option<&'a Head>,
    keeper: &'a mut Keeper,
    known: Known,
    /// All of `HEAD`, if that has been read.
    committed: Option<HashMap<String, String>>,
    staged: OnceCell<Option<Staged>>,
    unsaved_files: usize,
    unsaved_bytes: u64,
    changes: Vec<Change>,
    left_out: BTreeMap<String, Omission>,
}

pub(super) fn scan(
    tree: &Tree,
    request: &Request<'_>,
    head: Option<&Head>,
    known: Known,
    listing: Listing,
    keeper: &mut Keeper,
) -> Scanned {
    let mut scan = Scan {
        tree,
        request,
        head,
        keeper,
        known,
        committed: None,
        staged: OnceCell::new(),
        unsaved_files: 0,
        unsaved_bytes: 0,
        changes: Vec::new(),
        left_out: listing
            .left_out
            .into_iter()
            .map(|left| (left.path, left.reason))
            .collect(),
    };
    let mut files = listing.files;
    let recommitted = scan.follow_head();
    let unlisted = scan.find_unlisted(&files, &recommitted);
    files.extend(unlisted);
    files.retain(|file| recommitted.contains(&file.inner) || !scan.is_as_known(file));
    if files.len() > MANY && scan.committed.is_none() {
        scan.committed = head.map(Head::files);
    }
    let pending: HashSet<&str> = files.iter().map(|file| file.inner.as_str()).collect();
    for (inner, entry) in &scan.known.files {
        if matches!(entry.bytes, Bytes::Unsaved(_)) && !pending.contains(inner.as_str()) {
            scan.unsaved_files += 1;
            scan.unsaved_bytes += if matches!(entry.bytes, Bytes::Unsaved(Held::Object { .. })) {
                entry.size
            } else {
                0
            };
        }
    }
    // What git has clean costs no reading, so it comes first and leaves all the time to the rest.
    files.retain(|file| !scan.take_from_index(file));
    files.sort_by_cached_key(|file| {
        (
            !scan.known.files.contains_key(&file.inner),
            file.can_wait,
            file.stat.size,
        )
    });
    for file in &files {
        scan.read(file);
    }
    Scanned {
        is_complete: scan
            .left_out
            .values()
            .all(|reason| *reason == Omission::Unreadable),
        left_out: scan
            .left_out
            .into_iter()
            .take(MANY)
            .map(|(path, reason)| LeftOut { path, reason })
            .collect(),
        known: scan.known,
        changes: scan.changes,
    }
}

impl Scan<'_> {
    fn is_late(&self) -> bool {
        Instant::now() >= self.request.deadline
    }

    /// The files of which `HEAD` has another version than it had at the last checkpoint.
    fn follow_head(&mut self) -> HashSet<String> {
        let commit = self.head.and_then(|head| head.commit.clone());
        let former = std::mem::replace(&mut self.known.commit, commit.clone());
        if former == commit {
            return HashSet::new();
        }
        self.known.is_cache_outdated = true;
        if let Some(changed) = self
            .head
            .zip(former)
            .and_then(|(head, former)| head.changed_since(&former))
        {
            return changed.into_iter().collect();
        }
        let committed = self.head.map(Head::files).unwrap_or_default();
        let all = committed
            .keys()
            .chain(self.known.files.keys())
            .cloned()
            .collect();
        self.committed = Some(committed);
        all
    }

    fn blob_in_head(&self, inner: &str) -> Option<String> {
        match &self.committed {
            Some(all) => all.get(inner).cloned(),
            None => self.head?.blob_in(self.known.commit.as_ref()?, inner),
        }
    }

    /// Looks up the known and the committed files that the walk did not come to. Each is gone, or lies in a folder that is ignored.
    fn find_unlisted(&mut self, listed: &[Found], recommitted: &HashSet<String>) -> Vec<Found> {
        let listed: HashSet<&str, foldhash::fast::FixedState> =
            listed.iter().map(|file| file.inner.as_str()).collect();
        let wanted = self
            .known
            .files
            .keys()
            .chain(recommitted)
            .filter(|inner| !listed.contains(inner.as_str()));
        let wanted: HashSet<String> = wanted.cloned().collect();
        let was_listed_whole = self.left_out.is_empty();
        let mut found = Vec::new();
        for inner in wanted {
            if self.is_late() {
                self.left_out
                    .insert(self.tree.root.clone(), Omission::OutOfTime);
                break;
            }
            let place = self.tree.path().join(&inner);
            match fs::symlink_metadata(&place) {
                Ok(metadata) if metadata.is_file() || metadata.is_symlink() => {
                    let is_watched = !was_listed_whole
                        || self.known.is_committed(&inner)
                        || self.blob_in_head(&inner).is_some();
                    if is_watched {
                        let stat = snapshot::with_log(&place, Stat::of(&metadata));
                        found.push(Found {
                            inner,
                            odd_path: None,
                            stat,
                            is_ignored: false,
                            can_wait: false,
                        });
                    } else {
                        self.known.files.remove(&inner);
                    }
                }
                Err(error)
                    if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
                _ => self.note_removal(&inner, &place),
            }
        }
        found
    }

    fn note_removal(&mut self, inner: &str, place: &Path) {
        let Some(entry) = self.known.files.remove(inner) else {
            return;
        };
        self.known.is_cache_outdated |= matches!(entry.bytes, Bytes::Committed(_));
        let folder = place.ancestors().find_map(|folder| Stat::at(folder).ok());
        self.changes.push(Change {
            before: Some(self.known.saved_file(inner, &entry)),
            after: None,
            time: folder.map_or(self.request.time, |folder| folder.changed_at()),
        });
    }

    /// Whether the file has changed since just before the last checkpoint. A second change within one tick of the file
    /// system's clock leaves its times as they were, so such a file is read again.
    fn is_recent(&self, stat: &Stat) -> bool {
        let has_whole_seconds = stat
            .changed
            .duration_since(SystemTime::UNIX_EPOCH)
            .is_ok_and(|time| time.subsec_nanos() == 0);
        let tick = TimeDelta::milliseconds(if has_whole_seconds { 2000 } else { 20 });
        self.known
            .time
            .is_none_or(|last| stat.changed_at().utc() + tick >= last.utc())
    }

    fn is_as_known(&self, file: &Found) -> bool {
        self.known.files.get(&file.inner).is_some_and(|entry| {
            let is_settled = match &entry.bytes {
                Bytes::Unsaved(Held::Omitted { reason }) => {
                    *reason == Omission::TooLarge && entry.size > MAX_FILE_BYTES
                }
                _ => true,
            };
            is_settled
                && entry.stamp == Some(file.stat.stamp)
                && entry.is_ignored == file.is_ignored
                && !self.is_recent(&file.stat)
        })
    }

    /// Says whether git's index shows the file to be as `HEAD` has it.
    fn take_from_index(&mut self, file: &Found) -> bool {
        let Stat {
            size,
            modified,
            changed,
            is_link,
            ..
        } = file.stat;
        let was_unsaved = self
            .known
            .files
            .get(&file.inner)
            .is_some_and(|entry| matches!(entry.bytes, Bytes::Unsaved(Held::Object { .. })));
        if was_unsaved || is_link || (self.committed.is_none() && size <= MAX_FILE_BYTES) {
            return false;
        }
        let Some(blob) = self.blob_in_head(&file.inner) else {
            return false;
        };
        let staged = self.staged.get_or_init(|| self.head?.staged());
        let is_clean = staged
            .as_ref()
            .and_then(|staged| staged.blob_of(&file.inner, size, modified, changed))
            .as_ref()
            == Some(&blob);
        if is_clean {
            self.record(file, Bytes::Committed(blob), size);
        }
        is_clean
    }

    fn source(&self, file: &Found) -> PathBuf {
        file.odd_path
            .clone()
            .unwrap_or_else(|| self.tree.path().join(&file.inner))
    }

    fn read(&mut self, file: &Found) {
        let is_known = self.known.files.contains_key(&file.inner);
        let blob = self.blob_in_head(&file.inner);
        if !is_known
            && (self.is_late() || (blob.is_none() && self.unsaved_files >= MAX_UNSAVED_FILES))
        {
            let reason = if self.is_late() {
                Omission::OutOfTime
            } else {
                Omission::TooMany
            };
            let top = file.inner.split('/').next().unwrap_or_default();
            self.left_out
                .entry(self.tree.absolute(top))
                .or_insert(reason);
            return;
        }
        let omitted = |reason| (Bytes::Unsaved(Held::Omitted { reason }), file.stat.size);
        let (bytes, size) = self.keep(file, blob).unwrap_or_else(omitted);
        if matches!(bytes, Bytes::Unsaved(_)) {
            self.unsaved_files += 1;
            self.unsaved_bytes += if matches!(bytes, Bytes::Unsaved(Held::Object { .. })) {
                size
            } else {
                0
            };
        }
        self.record(file, bytes, size);
    }

    /// `blob` is what `HEAD` has at the file's path.
    fn keep(&mut self, file: &Found, blob: Option<String>) -> Result<(Bytes, u64), Omission> {
        let source = self.source(file);
        let size = file.stat.size;
        if self.is_late() {
            return Err(Omission::OutOfTime);
        }
        if size > MAX_FILE_BYTES {
            return Err(Omission::TooLarge);
        }
        let target = file
            .stat
            .is_link
            .then(|| fs::read_link(&source))
            .transpose()
            .map_err(|_| Omission::Unreadable)?;
        if let Some((head, blob)) = self.head.zip(blob)
            && head.size_of(&blob) == Some(size)
            && !snapshot::needs_merging(&source)
        {
            let bytes = match &target {
                Some(target) => target.as_os_str().as_encoded_bytes().to_vec(),
                None => fs::read(&source).map_err(|_| Omission::Unreadable)?,
            };
            if head.hash(&bytes).as_ref() == Some(&blob) {
                return Ok((Bytes::Committed(blob), size));
            }
        }
        if !self
            .request
            .paths
            .keeps_contents_of(&self.tree.absolute(&file.inner))
        {
            return Err(Omission::Unstored);
        }
        if let Some(target) = target {
            return Ok((
                Bytes::Unsaved(Held::Link {
                    target: snapshot::escaped(&target),
                }),
                size,
            ));
        }
        if self.unsaved_bytes + size > MAX_UNSAVED_BYTES {
            return Err(Omission::TooLarge);
        }
        let (held, size) = self.keeper.keep(&source, &file.stat)?;
        Ok((Bytes::Unsaved(held), size))
    }

    fn record(&mut self, file: &Found, bytes: Bytes, size: u64) {
        let entry = Entry {
            bytes,
            size,
            mode: file.stat.mode,
            stamp: Some(file.stat.stamp),
            is_ignored: file.is_ignored,
        };
        let former = self.known.files.insert(file.inner.clone(), entry.clone());
        let is_committed = |entry: &Entry| matches!(entry.bytes, Bytes::Committed(_));
        let is_as_cached = former
            .as_ref()
            .is_some_and(|former| (&former.bytes, former.stamp) == (&entry.bytes, entry.stamp));
        self.known.is_cache_outdated |=
            !is_as_cached && (is_committed(&entry) || former.as_ref().is_some_and(is_committed));
        let is_change = match &former {
            Some(former) => !self.has_same_bytes(former, &entry, file),
            // An old file that was not known has been ignored until now, or has come with its folder.
            None => {
                self.known.is_complete
                    && (self.is_recent(&file.stat) || self.was_moved(&entry, file))
            }
        };
        if is_change {
            self.changes.push(Change {
                before: former.map(|former| self.known.saved_file(&file.inner, &former)),
                after: Some(self.known.saved_file(&file.inner, &entry)),
                time: if self.is_recent(&file.stat) {
                    file.stat.changed_at()
                } else {
                    self.time_of_move(file)
                },
            });
        }
    }

    /// Moving a folder leaves the stamps of its files as they were.
    fn was_moved(&self, entry: &Entry, file: &Found) -> bool {
        let is_origin = |gone: &SavedFile| {
            gone.stamp == entry.stamp && path::file_name(&gone.path) == path::file_name(&file.inner)
        };
        self.changes
            .iter()
            .take_while(|change| change.after.is_none())
            .filter_map(|change| change.before.as_ref())
            .any(is_origin)
    }

    fn time_of_move(&self, file: &Found) -> Timestamp {
        let folders = path::ancestors(&file.inner)
            .filter_map(|folder| Stat::at(&self.tree.path().join(folder)).ok());
        folders
            .map(|folder| folder.changed_at())
            .max()
            .unwrap_or(file.stat.changed_at())
    }

    fn has_same_bytes(&self, former: &Entry, entry: &Entry, file: &Found) -> bool {
        let bytes = || match fs::read_link(self.source(file)) {
            Ok(target) => target.into_os_string().into_encoded_bytes(),
            Err(_) => fs::read(self.source(file)).unwrap_or_default(),
        };
        match (&former.bytes, &entry.bytes) {
            (Bytes::Unsaved(Held::Omitted { .. }), _)
            | (_, Bytes::Unsaved(Held::Omitted { .. })) => {
                former.stamp == entry.stamp
                    || (former.size == entry.size
                        && self.known.time > Some(file.stat.modified.into()))
            }
            _ if former.size != entry.size => false,
            // Either git has committed the file since, or it has given the commit up.
            (Bytes::Unsaved(Held::Object { hash }), Bytes::Committed(_)) => {
                blake3::hash(&bytes()).to_hex().as_str() == hash
            }
            (Bytes::Unsaved(Held::Link { target }), Bytes::Committed(_)) => {
                target.as_bytes() == bytes()
            }
            (Bytes::Committed(blob), Bytes::Unsaved(_)) => {
                (former.stamp == entry.stamp && !self.is_recent(&file.stat))
                    || crate::git::has_hash(&bytes(), blob)
            }
            (former, now) => former == now,
        }
    }
}
