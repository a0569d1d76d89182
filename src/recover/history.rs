//! The past as this machine has it: the database, the snapshots, the repositories and the disk.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use chrono::TimeDelta;
use rusqlite::Connection;

use super::commands::{Reach, may_write};
use super::event::{Aside, AsideKind, Event, Moment};
use super::past::Past;
use super::places::{glob_covers, is_within, parent, respelled};
use super::records::{Cache, Records};
use super::timeline;
use super::version::{Bytes, Remark};
use crate::git::Repository;
use crate::ledger::{ContentId, ContentRef, MAX_CONTENT_BYTES};
use crate::model::{CallId, Outcome, SessionId, Timestamp, path};
use crate::store::{self, PastCommand};
use crate::text::lists;

/// The commands of this many sessions are searched for one period.
const MAX_SESSIONS: usize = 40;
const PAUSE: TimeDelta = TimeDelta::minutes(5);
const CACHED_CONTENTS: usize = 64;

pub struct History<'a> {
    pub(super) records: Records<'a>,
    /// If set, only what happened on this machine counts.
    viewpoint: RefCell<Option<String>>,
    /// Doubts are not looked for.
    is_hasty: Cell<bool>,
    events: Cache<(String, Option<String>), Rc<[Event]>>,
    /// For each file, the indexes of the sessions that may have touched it.
    witnesses: Cache<String, Rc<[usize]>>,
    contents: RefCell<HashMap<ContentId, Bytes>>,
}

impl<'a> History<'a> {
    pub fn new(db: &'a Connection) -> Result<Self> {
        Ok(Self {
            records: Records::new(db)?,
            viewpoint: RefCell::default(),
            is_hasty: Cell::default(),
            events: Cache::default(),
            witnesses: Cache::default(),
            contents: RefCell::default(),
        })
    }

    /// Several machines may have the same path. From now on, it means the one where `call` ran, or else where it was last used.
    pub fn look_from(&self, call: Option<CallId>) {
        self.viewpoint.replace(
            call.and_then(|call| Some(self.records.session(call.session())?.machine.clone())),
        );
    }

    /// Runs `count` without the search through commands, which tells an exact copy from a stale one and is most of the work.
    pub fn counting<T>(&self, count: impl FnOnce() -> T) -> T {
        self.is_hasty.set(true);
        let counted = count();
        self.is_hasty.set(false);
        counted
    }

    fn witnesses(&self, file: &str) -> Result<Rc<[usize]>> {
        self.witnesses.get(file, || {
            let mut families: Vec<SessionId> = self
                .events(file)?
                .iter()
                .filter_map(|event| event.family)
                .collect();
            families.sort_unstable();
            let neighbourhood = self.records.places.neighbourhood(parent(file));
            let is_witness = |session: &store::StoredSession| {
                session.project.as_deref().is_some_and(|project| {
                    is_within(file, project) || is_within(project, &neighbourhood)
                }) || families
                    .binary_search(
                        &session
                            .parent
                            .map_or(session.id, |parent| self.records.family(parent)),
                    )
                    .is_ok()
            };
            Ok(self
                .records
                .sessions
                .iter()
                .enumerate()
                .filter(|(_, session)| is_witness(session))
                .map(|(index, _)| index)
                .collect())
        })
    }

    /// The last whole text of a script that was seen by `time`.
    fn script(&self, script: &str, time: Timestamp) -> Option<String> {
        let operations = self.records.operations_at(script).ok()?;
        let copies = operations
            .iter()
            .filter(|stored| stored.time <= time)
            .filter_map(|stored| {
                Some((
                    stored.time,
                    stored
                        .operation
                        .after
                        .whole()
                        .or(stored.operation.before.whole())?,
                ))
            });
        let bytes = self.bytes(copies.max_by_key(|(time, _)| *time)?.1).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub(super) fn reaches(&self, reach: &Reach, past: &PastCommand, file: &str) -> bool {
        let (name, places) = (path::file_name(file), &self.records.places);
        match reach {
            Reach::Path(place) => is_within(file, &respelled(place, file)),
            Reach::File(place) => respelled(place, file) == file,
            Reach::Glob(glob) => glob_covers(&respelled(glob, file), file),
            Reach::Tree(folder) => places.tree_covers(&respelled(folder, file), file),
            Reach::Sources(folder, extensions) => {
                name.rsplit_once('.')
                    .is_some_and(|(_, own)| lists(extensions, own))
                    && places.tree_covers(&respelled(folder, file), file)
            }
            Reach::Names(names) => lists(names, name),
            Reach::Script(script) => self
                .script(script, past.time)
                .is_some_and(|text| text.contains(name) && may_write(&text)),
            Reach::Mentioned => past.command.text.contains(name) && may_write(&past.command.text),
        }
    }
}

impl Past for History<'_> {
    fn events(&self, path: &str) -> Result<Rc<[Event]>> {
        let machine = self.viewpoint.borrow().clone();
        self.events.get((path.to_owned(), machine.clone()), || {
            Ok(timeline::events(&self.records, path, machine.as_deref())?.into())
        })
    }

    fn asides(&self, path: &str, period: Range<Moment>) -> Result<Vec<Aside>> {
        let (witnesses, mut asides) = (self.witnesses(path)?, Vec::new());
        let sessions = witnesses.iter().map(|index| &self.records.sessions[*index]);
        let mut sessions = sessions.filter(|session| {
            *session.period.start() <= period.end.time && *session.period.end() >= period.start.time
        });
        for session in sessions.by_ref().take(MAX_SESSIONS) {
            let is_pause = |(since, until): &&(Timestamp, Timestamp)| {
                until.utc() - since.utc() >= PAUSE && period.contains(&Moment::at(*until))
            };
            let pause = self
                .records
                .waits_of(session.id)?
                .iter()
                .find(is_pause)
                .map(|(_, until)| Moment::at(*until));
            asides.extend(pause.map(|at| Aside {
                at,
                kind: AsideKind::Pause,
                program: String::new(),
            }));
            let commands = self.records.commands_of(session.id)?;
            let later = &commands[commands.partition_point(|past| past.time < period.start.time)..];
            for past in later.iter().take_while(|past| past.time <= period.end.time) {
                // Without doubts, all that matters of a longer period is what git was given.
                if self.is_hasty.get()
                    && period.start.time < period.end.time
                    && !["commit", "stash", "add"]
                        .iter()
                        .any(|verb| past.command.text.contains(verb))
                {
                    continue;
                }
                for touch in &self.records.parsed(past)?.touches {
                    let at = Moment {
                        time: past.time,
                        call: Some(past.call),
                        offset: touch.offset,
                        position: 0,
                    };
                    if period.contains(&at) && self.reaches(&touch.reach, past, path) {
                        // A stash that may not have come back is still the place to look.
                        let kind = match touch.kind {
                            AsideKind::Unstashes if past.outcome != Outcome::Ok => {
                                AsideKind::Switches
                            }
                            kind => kind,
                        };
                        asides.push(Aside {
                            at,
                            kind,
                            program: touch.program.clone(),
                        });
                    }
                }
            }
        }
        asides.extend(sessions.next().map(|_| Aside {
            at: period.start,
            kind: AsideKind::Unsearched,
            program: String::new(),
        }));
        asides.sort_by_key(|aside| aside.at);
        Ok(asides)
    }

    fn seeks_doubts(&self) -> bool {
        !self.is_hasty.get()
    }

    fn bytes(&self, content: &ContentRef) -> Result<Bytes, Remark> {
        let (id, mut cache) = (
            content.id.ok_or(Remark::NotKept)?,
            self.contents.borrow_mut(),
        );
        if let Some(known) = cache.get(&id) {
            return Ok(known.clone());
        }
        let bytes: Bytes = store::content(self.records.db, id)
            .map_err(|cause| Remark::Unreadable(cause.to_string()))?
            .into();
        if cache.len() >= CACHED_CONTENTS {
            cache.clear();
        }
        cache.insert(id, bytes.clone());
        Ok(bytes)
    }

    fn family_of(&self, call: CallId) -> SessionId {
        self.records.family(call.session())
    }

    fn repository(&self, path: &str) -> Option<Rc<Repository>> {
        self.records.places.repository(parent(path))
    }

    fn is_untouched(&self, path: &str, size: u64, time: Timestamp) -> bool {
        let found = fs::symlink_metadata(path)
            .ok()
            .filter(|found| found.len() == size);
        found
            .and_then(|found| found.modified().ok())
            .is_some_and(|modified| Timestamp::from(modified) < time)
    }

    fn on_disk(&self, path: &str) -> Option<Bytes> {
        let metadata = fs::symlink_metadata(path)
            .ok()
            .filter(|_| Path::new(path).is_absolute())?;
        (metadata.is_file() && metadata.len() <= MAX_CONTENT_BYTES as u64)
            .then(|| fs::read(path).ok())?
            .map(Into::into)
    }
}
