//! Takes a checkpoint of a tree: keeps the files that git lacks, and records what has changed since the last one.
//!
//! `walk` lists the files with their sizes and times. `scan` reads those that are not as the last checkpoint knew them, and
//! `difference` writes down what that showed. So a checkpoint of a tree in which nothing has changed reads no file, and adds nothing.

mod difference;
mod known;
mod scan;
mod tree;
mod walk;

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

use crate::dictionary::PathClasses;
use crate::git::Head;
use crate::model::{Timestamp, path};
use crate::snapshot::{self, Folder, Keeper, Kind, Latest, Occasion, Snapshot};
use known::Known;
pub use tree::{Places, Tree};

/// What one checkpoint is taken with.
pub struct Request<'a> {
    pub folder: &'a Folder,
    pub paths: &'a PathClasses,
    pub places: &'a Places,
    pub occasion: &'a Occasion,
    /// When the hook began. Nothing was looked at before this.
    pub time: Timestamp,
    /// What is not listed by the first, or not copied by the second, is left out.
    pub listing_deadline: Instant,
    pub deadline: Instant,
    /// If not, a tree that is slow to scan is passed over when its last checkpoint is recent.
    pub is_urgent: bool,
}

/// What a checkpoint found.
pub struct Checkpoint {
    /// Its `files` are those that git lacks.
    pub latest: Snapshot,

    /// The folders and the large files that git ignores.
    pub ignored: Vec<PathBuf>,
    /// The roots of the submodules and other repositories inside it.
    pub nested: Vec<PathBuf>,
    /// Git could be read, and every file was looked at.
    pub is_certain: bool,
    head: Option<Head>,
}

impl Checkpoint {
    pub fn has_copy_of(&self, file: &str) -> bool {
        let files = &self.latest.files;
        files
            .binary_search_by(|own| own.path.as_str().cmp(file))
            .is_ok_and(|index| files[index].held.omission().is_none())
    }

    /// Whether the place lies in the tree, and not in a part that was passed over.
    pub fn watches(&self, place: &str) -> bool {
        self.inner(place).is_some()
            && !self
                .ignored
                .iter()
                .chain(&self.nested)
                .any(|passed| Path::new(place).starts_with(passed))
    }

    /// The files that it saw and could not keep.
    pub fn unkept_files(&self) -> Vec<PathBuf> {
        let unkept = self
            .latest
            .files
            .iter()
            .filter(|file| file.held.omission().is_some());
        unkept.map(|file| PathBuf::from(&file.path)).collect()
    }

    /// False only if git surely does not track the file.
    pub fn may_be_tracked(&self, file: &str) -> bool {
        self.head
            .as_ref()
            .zip(self.inner(file))
            .is_none_or(|(head, inner)| head.may_track(inner))
    }

    fn inner<'a>(&self, place: &'a str) -> Option<&'a str> {
        path::below(place, self.latest.root()?)
    }
}

const SLOW_SCAN_MILLIS: u64 = 150;
const SLOW_SCAN_INTERVAL: chrono::TimeDelta = chrono::TimeDelta::minutes(1);

/// None if the tree was passed over, or another hook has just taken a checkpoint of it.
pub fn take(
    tree: &Tree,
    request: &Request<'_>,
    keeper: &mut Keeper,
) -> io::Result<Option<Checkpoint>> {
    let folder = request.folder;
    let Some(_lock) = snapshot::lock_until(
        &folder.tree_file(&tree.root, "lock"),
        File::try_lock,
        request.listing_deadline,
    )?
    else {
        return Err(io::Error::other("other hooks kept the tree busy"));
    };
    let previous = folder
        .latest_of(&tree.root)
        .and_then(|name| folder.load(&name));
    if let Some(previous) = &previous {
        let age = request.time.utc() - previous.time.utc();
        let is_slow = previous
            .latest()
            .is_some_and(|latest| latest.scan_millis > SLOW_SCAN_MILLIS);
        // A checkpoint from the future is one from before the clock was set back.
        let is_simultaneous = age < chrono::TimeDelta::zero() && previous.time <= Timestamp::now();
        if is_simultaneous || (is_slow && !request.is_urgent && age.abs() < SLOW_SCAN_INTERVAL) {
            return Ok(None);
        }
    }
    let head = Head::of(tree.path());
    let known = Known::load(folder, tree, previous.as_ref(), head.as_ref());
    let started = Instant::now();
    let listing = walk::list(tree, request, head.as_ref(), &known);
    let scan_millis = started.elapsed().as_millis() as u64;
    let ignored = listing.ignored.clone();
    let nested = listing.nested.clone();
    let scanned = scan::scan(tree, request, head.as_ref(), known, listing, keeper);

    let facts = Latest {
        root: tree.root.clone(),
        is_complete: scanned.is_complete,
        scan_millis,
        refs: head.as_ref().map(Head::refs).unwrap_or_default(),
        sessions: watched_sessions(previous.as_ref(), request),
    };
    let mut latest = Snapshot::new(request.time, request.occasion.clone(), Kind::Latest(facts));
    latest.files = scanned.known.unsaved_files();
    latest.left_out = scanned.left_out;
    // In this order, a kill between any two writes at worst has the next checkpoint record a change again.
    if let Some(previous) = &previous
        && let Some(difference) = difference::between(
            previous,
            &latest,
            scanned.changes,
            head.as_ref(),
            request.paths,
        )
    {
        folder.add(&difference)?;
    }
    folder.add(&latest)?;
    scanned.known.save_cache(folder, tree);
    Ok(Some(Checkpoint {
        latest,

        ignored,
        nested,
        is_certain: scanned.is_complete && head.is_some(),
        head,
    }))
}

/// Those of the last checkpoint, and the one that this is taken for.
fn watched_sessions(
    previous: Option<&Snapshot>,
    request: &Request<'_>,
) -> BTreeMap<String, Timestamp> {
    const MAX_SESSIONS: usize = 32;
    let mut sessions = previous
        .and_then(Snapshot::latest)
        .map(|latest| latest.sessions.clone())
        .unwrap_or_default();
    if let Some(id) = &request.occasion.session_id {
        sessions.entry(id.clone()).or_insert(request.time);
    }
    if sessions.len() > MAX_SESSIONS {
        let oldest = sessions.values().min().copied();
        sessions.retain(|_, first| Some(*first) != oldest);
    }
    sessions
}
