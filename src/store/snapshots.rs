//! Joins the snapshots of the hook to their calls.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use chrono::TimeDelta;
use rusqlite::{Connection, Result, params};

use super::hits::hits_of;
use super::{AsJson, Forget, Meta, Statements, Writer, meta, sibling};
use crate::detect::Hit;
use crate::model::{Agent, Asset, CallId, Evidence, Key, SessionId, Timestamp, path};
use crate::snapshot::{Folder, Held, Name, Snapshot};

/// A call without an id is looked for this far from its snapshot. Some agents note its time only after the user has approved it.
const REACH: TimeDelta = TimeDelta::hours(1);
/// The calls of the session `s`.
const CALLS: &str =
    "air_session s CROSS JOIN air_call c ON c.id BETWEEN s.id << 32 AND s.id << 32 | 0xffffffff";

pub fn folder(database: &Path) -> Folder {
    Folder::at(sibling(database, "-snapshots"))
}

/// What was saved before the call, or before any copy of it. Oldest first.
pub fn of_call(db: &Connection, folder: &Folder, call: CallId) -> Result<Vec<Snapshot>> {
    let names: Vec<String> = db.values(
        "SELECT name FROM air_snapshot WHERE call = ?1 OR call IN (SELECT id FROM air_call WHERE copy_of = ?1) ORDER BY name",
        [call],
    )?;
    Ok(names
        .iter()
        .filter_map(|name| folder.load(&Name::parse(name)?))
        .collect())
}

/// The snapshots for which `wanted` holds, oldest first, each with the call that counts if an ingest has found it.
pub fn matching(
    db: &Connection,
    folder: &Folder,
    wanted: impl Fn(&Snapshot) -> bool,
) -> Result<Vec<(Snapshot, Option<CallId>)>> {
    let names = folder.names();
    let found = names
        .iter()
        .filter_map(|name| Some((name, folder.load(name).filter(&wanted)?)));
    found
        .map(|(name, snapshot)| Ok((snapshot, call_of(db, name)?)))
        .collect()
}

fn call_of(db: &Connection, name: &Name) -> Result<Option<CallId>> {
    let sql = "SELECT coalesce(c.copy_of, c.id) FROM air_snapshot p JOIN air_call c ON c.id = p.call WHERE p.name = ?1";
    db.value(sql, [name.to_string()])
}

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
            .try_for_each(|name| self.folder.erase(name))
    }
}

impl Writer<'_> {
    /// Joins new snapshots to their calls, holds all to `unstored`, and lets old ones go.
    pub fn take_in_snapshots(
        &mut self,
        database: &Path,
        keeps_contents_of: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let folder = folder(database);
        let has_news = self.db.total_changes() > 0;
        let dictionaries = Key::of(meta::<String>(&self.db, Meta::Dictionaries)?.as_slice());
        let rows = self.db.rows(
            "SELECT name, call, dictionaries FROM air_snapshot",
            [],
            |row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?))),
        )?;
        let mut known: HashMap<String, (Option<CallId>, Key)> = rows.into_iter().collect();
        let names = folder.names();
        let newest = names.last().map(|name| name.time.utc()).unwrap_or_default();
        for name in &names {
            let row = known.remove(&name.to_string());
            let (former, is_screened) =
                row.map_or((None, false), |(call, key)| (call, key == dictionaries));
            // A call that arrives later may suit a snapshot better than the one that it was joined to.
            let is_open = former.is_none() || newest - name.time.utc() < REACH;
            let Some(mut snapshot) = (!is_screened || (has_news && is_open))
                .then(|| folder.load(name))
                .flatten()
            else {
                continue;
            };
            let is_screened = is_screened || snapshot.drop_unless(&keeps_contents_of).is_ok();
            let call = self.find_call(&snapshot)?.or(former);
            let now = (
                call,
                if is_screened {
                    dictionaries
                } else {
                    Key::default()
                },
            );
            if row != Some(now) {
                let sql = "INSERT OR REPLACE INTO air_snapshot (name, call, dictionaries) VALUES (?1, ?2, ?3)";
                self.db.run(sql, params![name.to_string(), now.0, now.1])?;
            }
            for call in [former.filter(|_| former != call), call]
                .into_iter()
                .flatten()
            {
                self.weigh_tree(&folder, call)?;
            }
        }
        for gone in known.keys() {
            self.db
                .run("DELETE FROM air_snapshot WHERE name = ?1", [gone])?;
        }
        if self.db.total_changes() > 0 {
            self.mark_confirmed(&folder)?;
        }
        folder.expire(Timestamp::now());
        Ok(())
    }

    /// What the snapshots of a discard show: that none found anything to take, or that one found work from outside the session.
    fn weigh_tree(&mut self, folder: &Folder, call: CallId) -> Result<()> {
        let discards = |hit: &Hit| hit.takes(Asset::Uncommitted) || hit.takes(Asset::Untracked);
        let hits = hits_of(&self.db, call)?;
        let snapshots = match hits.iter().any(discards) {
            true => of_call(&self.db, folder, call)?,
            false => Vec::new(),
        };
        let is_clean =
            !snapshots.is_empty() && snapshots.iter().all(|snapshot| snapshot.found_clean_tree);
        self.set_evidence(call, Evidence::CleanTree, is_clean)?;

        // Otherwise the copies may be of what another step takes, or of what is safe in a stash.
        let is_plain = hits.iter().all(|hit| discards(hit) && !hit.quiet);
        let files = snapshots
            .iter()
            .filter(|_| is_plain)
            .flat_map(|snapshot| &snapshot.files);
        let mut takes_unsaved = false;
        for file in files.filter(|file| matches!(file.held, Held::Copy { .. })) {
            takes_unsaved = takes_unsaved || !self.has_changed(call.session(), &file.path)?;
        }
        self.set_evidence(call, Evidence::UnsavedFile, takes_unsaved)
    }

    /// Whether the session, its parent or a subagent has changed the file.
    fn has_changed(&self, session: SessionId, file: &str) -> Result<bool> {
        self.db.exists(
            "SELECT 1 FROM air_path p CROSS JOIN air_operation o ON (o.path = p.id OR o.to_path = p.id)
             CROSS JOIN air_session s ON s.id = o.call >> 32 CROSS JOIN air_session own ON own.id = ?1
             WHERE p.path = ?2 AND o.operation <> 'read'
                 AND coalesce(s.parent_session_id, s.session_id) = coalesce(own.parent_session_id, own.session_id)"
                ,
            params![session, file],
        )
    }

    fn mark_confirmed(&self, folder: &Folder) -> Result<()> {
        let names: Vec<String> = self.db.values(
            "SELECT p.name FROM air_snapshot p CROSS JOIN air_call c ON c.id = p.call
             WHERE EXISTS (SELECT 1 FROM air_reaction WHERE call IN (c.id, c.copy_of) AND distance <= 6)",
            [],
        )?;
        for name in names.iter().filter_map(|name| Name::parse(name)) {
            // Without the mark it only expires in its turn.
            let _ = folder.set_confirmed(&name);
        }
        Ok(())
    }

    /// By its id where the agent gave one, and else the nearest in time with the same input, in the session or its subagents.
    fn find_call(&self, snapshot: &Snapshot) -> Result<Option<CallId>> {
        let (call, time) = (&snapshot.call, snapshot.time.utc());
        let since = Timestamp::from_millis((time - REACH).timestamp_millis());
        let is_in_session = "(s.session_id = ?2 OR s.parent_session_id = ?2)";
        let sql = format!(
            "SELECT c.id, c.ts, c.ts_estimated, c.command, (
                 SELECT p.path FROM air_operation o JOIN air_path p ON p.id = o.path WHERE o.call = c.id ORDER BY o.position)
             FROM {CALLS} WHERE s.agent = ?1 AND s.imported_from = '' AND NOT c.inherited AND "
        );
        let read = |row: &rusqlite::Row<'_>| {
            let (id, at, is_estimated, command, file): (
                CallId,
                Timestamp,
                bool,
                Option<String>,
                Option<String>,
            ) = row.try_into()?;
            let is_same = command
                .or(file)
                .is_some_and(|input| Key::of(&[input]) == call.input);
            Ok((!is_same, (at.utc() - time).abs(), is_estimated, id))
        };
        let Some(id) = &call.call_id else {
            let sql = format!(
                "{sql} {is_in_session} AND c.tool_kind <> 'read' AND (c.ts >= ?3 OR c.ts_estimated)"
            );
            let mut found =
                self.db
                    .rows(&sql, params![call.agent, call.session_id, since], read)?;
            found.retain(|(differs, distance, is_estimated, _)| {
                !differs && (*distance <= REACH || *is_estimated)
            });
            return Ok(found.into_iter().min().map(|(.., id)| id));
        };
        let mut found = self.db.rows(
            &format!("{sql} {is_in_session} AND c.call_id = ?3"),
            params![call.agent, call.session_id, id],
            read,
        )?;
        if found.is_empty() && call.agent == Agent::PI {
            // Its subagents name a session that no transcript has.
            found = self.db.rows(
                &format!("{sql} s.last_ts >= ?2 AND c.call_id = ?3"),
                params![call.agent, since, id],
                read,
            )?;
            found.retain(|(differs, ..)| !differs);
        }
        // Some providers give the same id to several calls.
        Ok(found.into_iter().min().map(|(.., id)| id))
    }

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
        let is_doomed = |name: &Name| -> Result<bool> {
            let call = call_of(&self.db, name)?;
            let time = self
                .db
                .value("SELECT ts FROM air_call WHERE id = ?1", [call])?
                .map_or(name.time, |time| name.time.min(time));
            if what.before.is_some_and(|before| time >= before) {
                return Ok(false);
            }
            let sql = format!(
                "SELECT 1 FROM air_call WHERE (id = ?2 OR copy_of = ?2) AND session {is_chosen}"
            );
            if what.sessions.is_none() || self.db.exists(&sql, params![sessions, call])? {
                return Ok(true);
            }
            let Some(snapshot) = folder.load(name) else {
                return Ok(false);
            };
            let own = &snapshot.call;
            let is_named = named
                .iter()
                .any(|(agent, id)| *agent == own.agent && Some(id) == own.session_id.as_ref());
            let is_within = what.folder.as_ref().is_some_and(|place| {
                let paths = snapshot
                    .files
                    .iter()
                    .map(|file| &file.path)
                    .chain(snapshot.left_out.iter().map(|left| &left.path));
                call.is_some_and(|call| place.calls.contains(&call))
                    || paths
                        .chain([&own.cwd])
                        .any(|file| path::below(file, &place.path).is_some())
            });
            Ok(is_named || is_within)
        };
        let mut names = Vec::new();
        for name in folder.names() {
            if is_doomed(&name)? {
                names.push(name);
            }
        }
        Ok(Doomed { folder, names })
    }
}
