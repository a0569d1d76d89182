//! The rows and snapshots that recovery reads, each loaded once, when it is first needed.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::rc::Rc;

use anyhow::Result;
use rusqlite::Connection;

use super::commands::Parsed;
use super::places::{Places, glob_root, is_within, parent, respelled, spellings};
use crate::detect::{Target, TargetKind, prefer_cleaned};
use crate::model::{Asset, CallId, Outcome, SessionId, Timestamp};
use crate::snapshot::Snapshot;
use crate::store::{self, HitPlace, PastCommand, PastHit, StoredOperation, StoredSession};

/// Subagents start subagents at most this deep.
const MAX_NESTING: usize = 16;

pub struct Cache<K, V>(RefCell<HashMap<K, V>>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    pub fn get(&self, key: impl Into<K>, load: impl FnOnce() -> Result<V>) -> Result<V> {
        let key = key.into();
        if let Some(known) = self.0.borrow().get(&key) {
            return Ok(known.clone());
        }
        let loaded = load()?;
        self.0.borrow_mut().insert(key, loaded.clone());
        Ok(loaded)
    }
}

/// A snapshot, with its call if an ingest has found that.
pub struct Taken {
    pub snapshot: Rc<Snapshot>,
    pub call: Option<CallId>,
    pub time: Timestamp,
    pub was_blocked: bool,
}

/// A hit, with its paths spelled as the ledger's are.
pub struct Taking {
    pub past: PastHit,
    pub targets: Vec<Target>,
    /// This many of the first targets are paths that the call said it removed.
    pub reported: usize,
}

#[derive(Default)]
pub struct Snapshots {
    pub all: Vec<Taken>,
    /// For each path, the snapshots that have it and its index in each.
    pub files: BTreeMap<String, Vec<(usize, usize)>>,
}

pub struct Records<'a> {
    pub db: &'a Connection,
    pub sessions: Vec<StoredSession>,
    pub places: Places,
    snapshots: OnceCell<Snapshots>,
    operations: Cache<String, Rc<[StoredOperation]>>,
    hit_places: Cache<(), Rc<[HitPlace]>>,
    hits: Cache<String, Rc<[Rc<Taking>]>>,
    hits_by_folder: Cache<String, Rc<[Rc<Taking>]>>,
    waits: Cache<SessionId, Rc<[(Timestamp, Timestamp)]>>,
    commands: Cache<SessionId, Rc<[PastCommand]>>,
    parsed: Cache<CallId, Rc<Parsed>>,
}

impl<'a> Records<'a> {
    pub fn new(db: &'a Connection) -> Result<Self> {
        let sessions = store::own_sessions(db)?;
        Ok(Self {
            db,
            places: Places::new(&sessions),
            sessions,
            snapshots: OnceCell::new(),
            operations: Cache::default(),
            hit_places: Cache::default(),
            hits: Cache::default(),
            hits_by_folder: Cache::default(),
            waits: Cache::default(),
            commands: Cache::default(),
            parsed: Cache::default(),
        })
    }

    pub fn session(&self, id: SessionId) -> Option<&StoredSession> {
        self.sessions.get(
            self.sessions
                .binary_search_by_key(&id, |session| session.id)
                .ok()?,
        )
    }

    pub fn family(&self, session: SessionId) -> SessionId {
        let line = std::iter::successors(Some(session), |id| self.session(*id)?.parent);
        line.take(MAX_NESTING).last().unwrap_or(session)
    }

    pub fn operations_at(&self, path: &str) -> Result<Rc<[StoredOperation]>> {
        self.operations
            .get(path, || Ok(store::operations_at(self.db, path)?.into()))
    }

    /// At least the hits that can have taken something in `folder`.
    pub fn hits_near(&self, folder: &str) -> Result<Rc<[Rc<Taking>]>> {
        let neighbourhood = self.places.neighbourhood(folder);
        self.hits.get(neighbourhood.as_str(), || {
            let places = self
                .hit_places
                .get((), || Ok(store::hit_places(self.db)?.into()))?;
            let (spellings, mut hits) = (spellings(&neighbourhood), Vec::new());
            for place in places
                .iter()
                .filter(|place| spellings.iter().any(|folder| is_near(place, folder)))
            {
                hits.extend(store::hit_at(self.db, place)?);
            }
            hits.sort_by(|a, b| (a.call, &a.hit.rule).cmp(&(b.call, &b.hit.rule)));
            Ok(hits
                .into_iter()
                .map(|past| self.taking(past).into())
                .collect())
        })
    }

    /// At least those of them that can have taken a file that lies directly in `folder`.
    pub fn hits_over(&self, folder: &str) -> Result<Rc<[Rc<Taking>]>> {
        self.hits_by_folder.get(folder, || {
            let (file, trees) = (format!("{folder}/_"), Cache::<String, bool>::default());
            let in_tree = |tree: &str| {
                trees
                    .get(tree, || Ok(self.places.tree_covers(tree, &file)))
                    .unwrap_or(true)
            };
            let may_cover = |target: &Target| match target.kind {
                TargetKind::Tree => in_tree(&target.value) || is_within(folder, &target.value),
                TargetKind::Glob => is_within(folder, glob_root(&target.value)),
                _ => is_within(folder, &target.value) || parent(&target.value) == folder,
            };
            let matters = |taking: &&Rc<Taking>| {
                taking.targets.iter().any(may_cover) || taking.past.hit.takes(Asset::Stash)
            };
            Ok(self
                .hits_near(folder)?
                .iter()
                .filter(matters)
                .cloned()
                .collect())
        })
    }

    pub fn hits_of(&self, call: CallId) -> Result<Vec<Taking>> {
        Ok(store::hits_among(self.db, [call, call])?
            .into_iter()
            .map(|past| self.taking(past))
            .collect())
    }

    fn taking(&self, mut past: PastHit) -> Taking {
        let near = self
            .session(past.call.session())
            .and_then(|session| session.project.as_deref())
            .unwrap_or_default();
        past.hit.folder = past.hit.folder.map(|folder| respelled(&folder, near));
        let respell = |target: &Target| Target {
            value: respelled(&target.value, near),
            ..*target
        };
        let mut targets = past.hit.targets.iter().map(respell).collect();
        let output = past.output.as_deref().unwrap_or_default();
        let reported = prefer_cleaned(&mut targets, output, past.hit.folder.as_deref());
        Taking {
            past,
            targets,
            reported,
        }
    }

    pub fn waits_of(&self, session: SessionId) -> Result<Rc<[(Timestamp, Timestamp)]>> {
        self.waits
            .get(session, || Ok(store::waits_of(self.db, session)?.into()))
    }

    /// In the order of time.
    pub fn commands_of(&self, session: SessionId) -> Result<Rc<[PastCommand]>> {
        self.commands.get(session, || {
            let mut commands = store::commands_of(self.db, CallId::range(session))?;
            commands.sort_by_key(|command| command.time);
            Ok(commands.into())
        })
    }

    pub fn command(&self, call: CallId) -> Result<Option<PastCommand>> {
        Ok(store::commands_of(self.db, [call, call])?.pop())
    }

    pub fn parsed(&self, past: &PastCommand) -> Result<Rc<Parsed>> {
        self.parsed.get(past.call, || {
            let hits = store::hits_of(self.db, past.call)?;
            let rewrites = hits.iter().filter(|hit| {
                hit.takes(Asset::Lines)
                    && hit
                        .targets
                        .iter()
                        .any(|target| target.kind == TargetKind::Tree)
            });
            let rewrites: Vec<usize> = rewrites.map(|hit| hit.span.start).collect();
            Ok(Parsed::new(
                &past.command.invocation(past.cwd.as_deref(), None),
                &rewrites,
            )
            .into())
        })
    }

    pub fn snapshots(&self) -> Result<&Snapshots> {
        if let Some(snapshots) = self.snapshots.get() {
            return Ok(snapshots);
        }
        let folder = store::snapshots::folder(self.db.path().unwrap_or_default().as_ref());
        let mut snapshots = Snapshots::default();
        for (number, (snapshot, call)) in store::snapshots::matching(self.db, &folder, |_| true)?
            .into_iter()
            .enumerate()
        {
            for (index, file) in snapshot.files.iter().enumerate() {
                snapshots
                    .files
                    .entry(file.path.clone())
                    .or_default()
                    .push((number, index));
            }
            let facts = call
                .map(|call| store::time_and_outcome(self.db, call))
                .transpose()?
                .flatten();
            let (time, outcome) = facts.unwrap_or((snapshot.time, Outcome::Unknown));
            snapshots.all.push(Taken {
                snapshot: snapshot.into(),
                call,
                time,
                was_blocked: outcome == Outcome::Blocked,
            });
        }
        Ok(self.snapshots.get_or_init(|| snapshots))
    }
}

/// Whether the hit ran in `folder`, or names it, something in it or a folder above it.
fn is_near(place: &HitPlace, folder: &str) -> bool {
    let bears_on = |target: &Target| {
        let root = match target.kind {
            TargetKind::Glob => glob_root(&target.value),
            _ => &target.value,
        };
        // Which home a `~` means is known only from the hit's session.
        target.value.starts_with('~') || is_within(&target.value, folder) || is_within(folder, root)
    };
    place
        .folder
        .as_ref()
        .is_some_and(|own| own.starts_with(folder))
        || place.targets.iter().any(bears_on)
}
