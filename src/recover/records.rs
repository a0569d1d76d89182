//! The rows and snapshots that recovery reads, each loaded once, when it is first needed.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::rc::Rc;

use anyhow::Result;
use rusqlite::Connection;

use super::places::Places;
use super::snapshots::Snapshots;
use crate::model::{SessionId, Timestamp, TranscriptPath};
use crate::store::{self, StoredEffect, StoredOperation, StoredSession};

/// Subagents start subagents at most this deep.
const MAX_NESTING: usize = 16;

/// Remembers what was loaded, and starts afresh when it holds `LIMIT` values.
pub struct Cache<K, V, const LIMIT: usize = { usize::MAX }>(RefCell<HashMap<K, V>>);

impl<K, V, const LIMIT: usize> Default for Cache<K, V, LIMIT> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: Hash + Eq + Clone, V: Clone, const LIMIT: usize> Cache<K, V, LIMIT> {
    pub fn get(&self, key: &K, load: impl FnOnce() -> Result<V>) -> Result<V> {
        if let Some(known) = self.0.borrow().get(key) {
            return Ok(known.clone());
        }
        let loaded = load()?;
        let mut values = self.0.borrow_mut();
        if values.len() == LIMIT {
            values.clear();
        }
        values.insert(key.clone(), loaded.clone());
        Ok(loaded)
    }
}

/// The effects of commands that may bear on one file, with the paths by which they may name it.
pub struct NearbyEffects {
    pub aliases: Vec<TranscriptPath>,
    /// Each list is in the order of time.
    pub lists: Vec<Rc<[StoredEffect]>>,
}

pub struct Records<'a> {
    pub db: &'a Connection,
    pub sessions: Vec<StoredSession>,
    pub places: Places,
    snapshots: OnceCell<Snapshots>,
    spellings: Cache<TranscriptPath, Rc<[i64]>, 4096>,
    operations: Cache<i64, Rc<[StoredOperation]>, 4096>,
    effects: Cache<(i64, bool), Rc<[StoredEffect]>>,
    wide_roots: Cache<TranscriptPath, Rc<[i64]>>,
    nearby: Cache<TranscriptPath, Rc<NearbyEffects>, 64>,
    waits: Cache<SessionId, Rc<[(Timestamp, Timestamp)]>>,
}

impl<'a> Records<'a> {
    pub fn new(db: &'a Connection) -> Result<Self> {
        let sessions = store::own_sessions(db)?;
        Ok(Self {
            db,
            places: Places::new(&sessions),
            sessions,
            snapshots: OnceCell::new(),
            spellings: Cache::default(),
            operations: Cache::default(),
            effects: Cache::default(),
            wide_roots: Cache::default(),
            nearby: Cache::default(),
            waits: Cache::default(),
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

    /// The paths by which calls and snapshots may name `place`, itself first.
    pub fn aliases(&self, place: &TranscriptPath) -> Result<Vec<TranscriptPath>> {
        self.snapshots()?;
        Ok(self.places.aliases(place))
    }

    /// The rows of `air_path` that spell it.
    pub fn path_rows(&self, place: &TranscriptPath) -> Result<Rc<[i64]>> {
        self.spellings.get(place, || {
            Ok(store::spellings_of(self.db, place)?
                .into_iter()
                .map(|(id, _)| id)
                .collect())
        })
    }

    pub fn operations_at(&self, row: i64) -> Result<Rc<[StoredOperation]>> {
        self.operations
            .get(&row, || Ok(store::operations_at(self.db, row)?.into()))
    }

    pub fn effects_at(&self, row: i64, is_wide: bool) -> Result<Rc<[StoredEffect]>> {
        self.effects.get(&(row, is_wide), || {
            Ok(store::effects_at(self.db, row, is_wide)?.into())
        })
    }

    /// Those at the file's path and at the folders above it, and the wide ones of its neighbourhood.
    pub fn effects_near(&self, file: &TranscriptPath) -> Result<Rc<NearbyEffects>> {
        self.nearby.get(file, || {
            let aliases = self.aliases(file)?;
            let mut wanted = BTreeSet::new();
            for alias in &aliases {
                for place in alias.and_ancestors() {
                    for row in self.path_rows(&place)?.iter() {
                        wanted.extend([(*row, false), (*row, true)]);
                    }
                }
                let neighbourhood = self.places.neighbourhood(&alias.parent());
                let roots = self.wide_roots.get(&neighbourhood, || {
                    Ok(store::effect_roots(self.db, &neighbourhood, true)?.into())
                })?;
                wanted.extend(roots.iter().map(|row| (*row, true)));
            }
            let mut lists = wanted
                .into_iter()
                .map(|(row, is_wide)| self.effects_at(row, is_wide))
                .collect::<Result<Vec<_>>>()?;
            lists.retain(|list| !list.is_empty());
            Ok(NearbyEffects { aliases, lists }.into())
        })
    }

    pub fn waits_of(&self, session: SessionId) -> Result<Rc<[(Timestamp, Timestamp)]>> {
        self.waits
            .get(&session, || Ok(store::waits_of(self.db, session)?.into()))
    }

    pub fn snapshots(&self) -> Result<&Snapshots> {
        if let Some(snapshots) = self.snapshots.get() {
            return Ok(snapshots);
        }
        let snapshots = Snapshots::load(self.db)?;
        let folders: BTreeSet<&str> = snapshots
            .all
            .iter()
            .map(|joined| joined.snapshot.call.cwd.as_str())
            .collect();
        folders
            .into_iter()
            .for_each(|folder| self.places.note_folder(folder));
        Ok(self.snapshots.get_or_init(|| snapshots))
    }
}
