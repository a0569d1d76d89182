//! Selects the snapshots that go with what is forgotten.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use rusqlite::{Result, params};

use super::{calls_of_all, folder};
use crate::model::{Agent, path};
use crate::snapshot::{Folder, Name};
use crate::store::{AsJson, Forget, Statements, Writer};

/// The snapshots that `air forget` is asked for.
pub struct Doomed {
    folder: Folder,
    names: Vec<Name>,
}

impl Doomed {
    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn erase(&self) -> io::Result<()> {
        self.names
            .iter()
            .try_for_each(|name| self.folder.erase(name))?;
        // This also takes what a hook had copied when it was killed, which no snapshot names.
        self.folder.sweep()
    }
}

impl Writer<'_> {
    /// To be asked before the rows are erased.
    pub fn snapshots_to_forget(&self, database: &Path, what: &Forget) -> Result<Doomed> {
        let folder = folder(database);
        let sessions = what.sessions.as_ref().map(AsJson);
        let is_chosen = "IN (SELECT value FROM json_each(?1))";
        let named: Vec<(Agent, String)> = self.db.rows(
            &format!("SELECT agent, session_id FROM air_session WHERE id {is_chosen}"),
            [&sessions],
            |row| row.try_into(),
        )?;
        let joined = calls_of_all(&self.db)?;
        let is_doomed = |name: &Name| -> Result<bool> {
            let calls = joined.get(&name.to_string()).copied().unwrap_or_default();
            let call = calls.since.or(calls.own);
            let time = self
                .db
                .value("SELECT ts FROM air_full_call WHERE id = ?1", [call])?
                .map_or(name.time, |time| name.time.min(time));
            if what.before.is_some_and(|before| time >= before) {
                return Ok(false);
            }
            let sql = format!(
                "SELECT 1 FROM air_full_call WHERE (id IN (?2, ?3) OR copy_of IN (?2, ?3)) AND session {is_chosen}"
            );
            if what.sessions.is_none()
                || self
                    .db
                    .exists(&sql, params![sessions, calls.own, calls.since])?
            {
                return Ok(true);
            }
            let is_inside = |file: &str| {
                what.folder
                    .as_ref()
                    .is_some_and(|place| path::below(file, &place.path).is_some())
            };
            if what
                .folder
                .as_ref()
                .zip(call)
                .is_some_and(|(place, call)| place.calls.contains(&call))
            {
                return Ok(true);
            }
            let Some(snapshot) = folder.load(name) else {
                return Ok(folder.may_mention(name, |text| {
                    is_inside(text) || named.iter().any(|(_, id)| id == text)
                }));
            };
            let own = &snapshot.call;
            let earlier = snapshot
                .difference()
                .map(|difference| &difference.since_call);
            let is_named = [own].into_iter().chain(earlier).any(|occasion| {
                named.iter().any(|(agent, id)| {
                    *agent == occasion.agent && Some(id) == occasion.session_id.as_ref()
                })
            });
            let turns = snapshot
                .undo()
                .into_iter()
                .flat_map(|undo| undo.turns.iter().chain(&undo.calls));
            let mut sessions = turns.filter_map(|id| Some(id.rsplit_once(':')?.0));
            let is_undone = sessions.any(|session| named.iter().any(|(_, id)| id == session));
            let saved = snapshot.files.iter().map(|file| &file.path);
            let mut paths = saved
                .chain(snapshot.left_out.iter().map(|left| &left.path))
                .chain([&own.cwd]);
            Ok(is_named || is_undone || paths.any(|file| is_inside(file)))
        };
        let mut names = Vec::new();
        for name in folder.names() {
            if is_doomed(&name)? {
                names.push(name);
            }
        }
        // A tree's latest checkpoint may hold the same files, under the name of whichever session came last.
        if what.before.is_none() {
            let roots: BTreeSet<String> = names
                .iter()
                .filter_map(|name| Some(folder.load(name)?.root()?.to_owned()))
                .collect();
            names.extend(roots.iter().filter_map(|root| folder.latest_of(root)));
            names.sort_unstable();
            names.dedup();
        }
        Ok(Doomed { folder, names })
    }
}
