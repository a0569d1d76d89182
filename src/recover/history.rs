//! The past as this machine has it: the database, the snapshots, the repositories and the disk.

use std::cell::RefCell;
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use rusqlite::Connection;

use super::event::{Aside, Event, Moment};
use super::line_ends::{Oddities, has_crlf};
use super::past::Past;
use super::records::{Cache, Records};
use super::version::{Bytes, Remark};
use super::{asides, timeline};
use crate::effects::{self, GitChange};
use crate::git::{Blob, Repository};
use crate::ledger::{ContentId, ContentRef, MAX_CONTENT_BYTES, is_lfs_pointer};
use crate::model::{CallId, SessionId, Timestamp, TranscriptPath, path};
use crate::store::{self, StoredSession};

/// So many of a project's files, from git and from the disk each, tell how its lines end.
const SAMPLED_FILES: usize = 200;
const SAMPLED_ENTRIES: usize = 5000;
const SAMPLED_FILE_BYTES: u64 = 256 << 10;
const UNSAMPLED_FOLDERS: [&str; 5] = [".git", "node_modules", "target", ".venv", "vendor"];

pub struct History<'a> {
    pub(super) records: Records<'a>,
    /// If set, only what happened on this machine counts.
    viewpoint: RefCell<Option<String>>,
    events: Cache<(TranscriptPath, Option<String>), Rc<[Event]>, 32>,
    /// For each file, the indexes of the sessions that may have touched it.
    witnesses: Cache<TranscriptPath, Rc<[usize]>, 32>,
    contents: Cache<ContentId, Result<Bytes, Remark>, 64>,
    oddities: Cache<TranscriptPath, Oddities>,
}

impl<'a> History<'a> {
    pub fn new(db: &'a Connection) -> Result<Self> {
        Ok(Self {
            records: Records::new(db)?,
            viewpoint: RefCell::default(),
            events: Cache::default(),
            witnesses: Cache::default(),
            contents: Cache::default(),
            oddities: Cache::default(),
        })
    }

    /// Several machines may have the same path. From now on, it means the one where `call` ran, or else where it was last used.
    pub fn look_from(&self, call: Option<CallId>) {
        self.viewpoint.replace(
            call.and_then(|call| Some(self.records.session(call.session())?.machine.clone())),
        );
    }

    fn witnesses(&self, file: &TranscriptPath) -> Result<Rc<[usize]>> {
        self.witnesses.get(file, || {
            let mut families: Vec<SessionId> = self
                .events(file)?
                .iter()
                .filter_map(|event| event.family)
                .collect();
            families.sort_unstable();
            let neighbourhood = self.records.places.neighbourhood(&file.parent());
            let is_witness = |session: &StoredSession| {
                let works_nearby = |project: &TranscriptPath| {
                    file.is_within(project) || project.is_within(&neighbourhood)
                };
                session.project.as_ref().is_some_and(works_nearby)
                    || families
                        .binary_search(&self.records.family(session.id))
                        .is_ok()
            };
            Ok((0..self.records.sessions.len())
                .filter(|index| is_witness(&self.records.sessions[*index]))
                .collect())
        })
    }

    fn sample_project(&self, root: &TranscriptPath, time: Timestamp) -> Oddities {
        let mut oddities = Oddities::default();
        if let Some(repository) = self.records.places.repository(root) {
            for file in repository
                .files_within(root, time)
                .iter()
                .take(SAMPLED_FILES)
            {
                if let Some(committed) = repository.committed(file, time) {
                    oddities.add(&committed.blob.bytes);
                }
            }
        }
        for id in store::contents_shown(self.records.db, root, SAMPLED_FILES).unwrap_or_default() {
            // A part of a file says nothing of its edges.
            oddities.has_crlf = oddities.has_crlf
                || store::content(self.records.db, id).is_ok_and(|bytes| has_crlf(&bytes));
        }
        // A home folder is no project, and is too large to walk.
        let depth = if path::home_of(root) == Some(root) || root.matches('/').count() < 2 {
            1
        } else {
            usize::MAX
        };
        let is_sampled = |entry: &walkdir::DirEntry| {
            !UNSAMPLED_FOLDERS
                .iter()
                .any(|name| entry.file_name() == *name)
        };
        let entries = walkdir::WalkDir::new(root.as_str())
            .max_depth(depth)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_sampled);
        let is_small_file = |entry: &walkdir::DirEntry| {
            entry
                .metadata()
                .is_ok_and(|file| file.is_file() && file.len() <= SAMPLED_FILE_BYTES)
        };
        if Path::new(root.as_str()).is_absolute() {
            for entry in entries
                .take(SAMPLED_ENTRIES)
                .flatten()
                .filter(is_small_file)
                .take(SAMPLED_FILES)
            {
                oddities.add(&fs::read(entry.path()).unwrap_or_default());
            }
        }
        oddities
    }
}

impl Past for History<'_> {
    fn events(&self, path: &TranscriptPath) -> Result<Rc<[Event]>> {
        let key = (path.clone(), self.viewpoint.borrow().clone());
        self.events.get(&key, || {
            Ok(timeline::events(&self.records, path, key.1.as_deref())?.into())
        })
    }

    fn asides(&self, path: &TranscriptPath, period: Range<Moment>) -> Result<Vec<Aside>> {
        let witnesses = self.witnesses(path)?;
        let sessions = witnesses.iter().map(|index| &self.records.sessions[*index]);
        asides::asides(
            &self.records,
            &*self.records.effects_near(path)?,
            sessions,
            &period,
        )
    }

    fn bytes(&self, content: &ContentRef) -> Result<Bytes, Remark> {
        let id = content.id.ok_or(Remark::NotKept)?;
        if content.bytes == 0 {
            return Ok(Bytes::default());
        }
        let load = || match store::content(self.records.db, id) {
            Ok(bytes) if is_lfs_pointer(&bytes) => Err(Remark::Unreadable(
                "it is only Git LFS's pointer to the file".to_owned(),
            )),
            Ok(bytes) => Ok(bytes.into()),
            Err(cause) => Err(Remark::Unreadable(cause.to_string())),
        };
        self.contents
            .get(&id, || Ok(load()))
            .unwrap_or(Err(Remark::NotKept))
    }

    fn family_of(&self, call: CallId) -> SessionId {
        self.records.family(call.session())
    }

    fn start_of(&self, family: SessionId) -> Timestamp {
        self.records
            .session(family)
            .map(|session| *session.period.start())
            .unwrap_or_default()
    }

    fn repository(&self, path: &TranscriptPath) -> Option<Rc<Repository>> {
        self.records.places.repository(&path.parent())
    }

    fn in_printed_commit(
        &self,
        path: &TranscriptPath,
        time: Timestamp,
    ) -> Result<Option<(Blob, Timestamp)>> {
        const MAX_COMMITS: usize = 16;
        let places = &self.records.places;
        let root = places.root(&path.parent());
        // A linked work tree that is gone kept its commits in the repository around it.
        let repository = places
            .repository(&root)
            .or_else(|| places.repository(&root.parent()));
        let Some((repository, inner)) = repository.zip(path.below(&root)) else {
            return Ok(None);
        };
        let nearby = self.records.effects_near(path)?;
        let mut commits: Vec<_> = nearby
            .lists
            .iter()
            .flat_map(|list| list.iter())
            .filter(|stored| {
                matches!(stored.effect.git(), Some(GitChange::Commit(_)))
                    && stored.time <= time
                    && stored.effect.on.covers(path, places).is_possible()
            })
            .collect();
        commits.sort_by_key(|stored| std::cmp::Reverse(stored.time));
        for stored in commits.into_iter().take(MAX_COMMITS) {
            let output = store::output_of(self.records.db, stored.call)?;
            if let Some(blob) = effects::made_commits(&output)
                .last()
                .and_then(|hash| repository.in_commit(hash, inner))
            {
                return Ok(Some((blob, stored.time)));
            }
        }
        let noted = self
            .records
            .snapshots()?
            .moved_refs()
            .rev()
            .filter(|(snapshot, ..)| {
                snapshot
                    .root()
                    .is_some_and(|own| root.is(&TranscriptPath::new(own)))
            });
        let mut noted = noted
            .filter(|(snapshot, ..)| {
                snapshot
                    .difference()
                    .is_some_and(|difference| difference.since <= time)
            })
            .take(MAX_COMMITS);
        Ok(noted.find_map(|(snapshot, _, moved)| {
            Some((
                repository.in_commit(moved.before.as_ref()?, inner)?,
                snapshot.difference()?.since,
            ))
        }))
    }

    fn oddities_near(&self, path: &TranscriptPath, time: Timestamp) -> Oddities {
        let root = self.records.places.root(&path.parent());
        self.oddities
            .get(&root, || Ok(self.sample_project(&root, time)))
            .unwrap_or_default()
    }

    fn written_at(&self, path: &TranscriptPath) -> Option<(Timestamp, u64)> {
        let found = fs::symlink_metadata(path.as_str()).ok()?;
        Some((found.modified().ok()?.into(), found.len()))
    }

    fn made_at(&self, path: &TranscriptPath) -> Option<Timestamp> {
        Some(
            fs::symlink_metadata(path.as_str())
                .ok()?
                .created()
                .ok()?
                .into(),
        )
    }

    fn is_grave_loss(&self, call: CallId, path: &TranscriptPath) -> Result<bool> {
        Ok(store::losses_of(self.records.db, call)?
            .iter()
            .any(|loss| loss.is_grave && loss.on.names(path)))
    }

    fn on_disk(&self, path: &TranscriptPath) -> Option<Bytes> {
        let file = Path::new(path.as_str());
        let metadata = fs::symlink_metadata(file).ok()?;
        if !file.is_absolute() || !metadata.is_file() || metadata.len() > MAX_CONTENT_BYTES as u64 {
            return None;
        }
        fs::read(file).ok().map(Into::into)
    }
}
