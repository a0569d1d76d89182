//! What the history knows of turns: their calls, the files that those changed, and the refs that they moved.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;

use super::event::{Event, Happening};
use super::history::History;
use super::past::Past;
use super::scope::MAX_MOVES;
use crate::effects::Change;
use crate::git::Repository;
use crate::ledger::FileAction;
use crate::model::{CallId, SessionId, Timestamp, TranscriptPath, path};
use crate::snapshot::MovedRef;
use crate::store::{self, StoredTurn};

impl History<'_> {
    /// The session itself, or for a subagent the one that started it.
    pub fn family(&self, session: SessionId) -> SessionId {
        self.records.family(session)
    }

    pub fn project_of_session(&self, session: SessionId) -> Option<TranscriptPath> {
        self.project_of(CallId::new(session, 0))
    }

    pub fn first_time_of(&self, session: SessionId) -> Timestamp {
        self.records
            .session(session)
            .map(|session| *session.period.start())
            .unwrap_or_default()
    }

    pub fn last_time_of(&self, session: SessionId) -> Timestamp {
        self.records
            .session(session)
            .map(|session| *session.period.end())
            .unwrap_or_default()
    }

    pub fn turns_of(&self, root: SessionId) -> Result<Vec<StoredTurn>> {
        let subagents = self.records.sessions.iter().filter(|session| {
            session.id != root && session.parent.is_some() && self.family(session.id) == root
        });
        let subagents: Vec<_> = subagents
            .map(|session| (session.id, *session.period.start()))
            .collect();
        Ok(store::turns_of(self.records.db, root, &subagents)?)
    }

    /// The files that the calls may have changed, spelled as their projects are. What an unknown program did, only the hook tells.
    pub fn files_changed_by(
        &self,
        calls: impl Iterator<Item = CallId>,
    ) -> Result<Vec<TranscriptPath>> {
        let db = self.records.db;
        let mut found = BTreeSet::new();
        let mut project = TranscriptPath::default();
        for call in calls {
            project = self.project_of(call).unwrap_or_default();
            let at_home = |text: &str| TranscriptPath::new(text).with_home_of(&project);
            let with_contents = |place: TranscriptPath, time| -> Result<Vec<TranscriptPath>> {
                Ok([
                    self.recorded_at(&place, MAX_MOVES)?,
                    self.in_git(&place, time),
                    vec![place],
                ]
                .concat())
            };
            for stored in store::operations_of(db, [call, call])? {
                let place = at_home(&stored.operation.path);
                match &stored.operation.action {
                    FileAction::Read | FileAction::Diff { .. } => {}
                    FileAction::Move { to } => found.extend([place, at_home(to)]),
                    FileAction::Delete => found.extend(with_contents(place, stored.time)?),
                    _ => drop(found.insert(place)),
                }
            }
            for stored in store::effects_of(db, call)? {
                let on = &stored.effect.on;
                match &stored.effect.change {
                    Change::Unknown => {}
                    Change::Depart(to) if on.scope.is_path() => {
                        let from = at_home(&on.root);
                        for file in with_contents(from.clone(), stored.time)? {
                            found.extend(file.below(&from).map(|rest| at_home(to).join(rest)));
                            found.insert(file);
                        }
                    }
                    Change::Depart(_) => {
                        let files = with_contents(at_home(&on.root), stored.time)?;
                        found.extend(files.into_iter().filter(|file| self.may_cover(on, file)));
                    }
                    _ => found.extend(self.reached_by(&stored, &project)?),
                }
            }
            found.extend(self.records.snapshots()?.paths_of(call));
        }
        let folders: BTreeSet<&str> = found
            .iter()
            .flat_map(|file| path::ancestors(file))
            .collect();
        let mut files = self.file_set();
        for file in &found {
            let place = Path::new(file.as_str());
            let may_be_folder =
                !place.is_file() && (folders.contains(file.as_str()) || place.is_dir());
            let is_shown = |event: &Event| {
                matches!(event.what, Happening::Saved { .. })
                    || event
                        .content()
                        .is_some_and(|content| content.bytes().is_some())
            };
            // What was copied to a name may have gone into a folder of that name, so both paths are on record.
            let is_below_file = place.parent().is_some_and(Path::is_file);
            if (may_be_folder || is_below_file) && !self.events(file)?.iter().any(is_shown) {
                continue;
            }
            let in_project = self
                .aliases(file)
                .into_iter()
                .find(|alias| alias.is_within(&project));
            files.add([in_project.unwrap_or_else(|| file.clone())]);
        }
        Ok(files.into_sorted())
    }

    /// Whether the hook had checkpoints of the session on both sides of the call.
    pub fn was_watched(&self, session_id: &str, time: Timestamp) -> Result<bool> {
        let snapshots = self
            .records
            .snapshots()?
            .all
            .iter()
            .map(|joined| &joined.snapshot);
        let mut checkpoints =
            snapshots.filter_map(|snapshot| Some((snapshot.time, snapshot.latest()?)));
        Ok(checkpoints.any(|(last, latest)| last > time && latest.watches(session_id, time)))
    }

    pub fn repository_at(&self, folder: &str) -> Option<Rc<Repository>> {
        self.records.places.repository(folder)
    }

    /// As the hook saw them.
    pub fn refs_moved_by(&self, call: CallId) -> Result<Vec<MovedRef>> {
        let moved = self.records.snapshots()?.moved_refs();
        Ok(moved
            .filter(|(_, by, _)| *by == Some(call))
            .map(|(.., moved)| moved.clone())
            .collect())
    }

    /// The calls that the hook saw move the branch with this name, or move one away from the commit whose hash starts so.
    pub fn calls_moving(&self, name: &str) -> Result<Vec<CallId>> {
        let is_named = |moved: &MovedRef| {
            moved.name.strip_prefix("refs/heads/") == Some(name)
                || moved
                    .before
                    .as_ref()
                    .is_some_and(|commit| commit.starts_with(name))
        };
        Ok(self
            .records
            .snapshots()?
            .moved_refs()
            .rev()
            .filter(|(.., moved)| is_named(moved))
            .filter_map(|(_, by, _)| by)
            .collect())
    }
}
