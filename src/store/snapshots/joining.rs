//! Joins the snapshots of the hook to their calls.

use std::collections::HashMap;
use std::path::Path;

use chrono::TimeDelta;
use rusqlite::{Result, params};

use super::folder;
use crate::model::{Agent, CallId, Key, Timestamp};
use crate::snapshot::Snapshot;
use crate::store::{Meta, Statements, Writer, meta};

/// A call without an id is looked for this far from its snapshot. Some agents note its time only after the user has approved it.
const REACH: TimeDelta = TimeDelta::hours(1);
/// The calls of the session `s`.
const CALLS: &str =
    "air_session s CROSS JOIN air_call c ON c.id BETWEEN s.id << 32 AND s.id << 32 | 0xffffffff";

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
        self.expire_snapshots(&folder)
    }

    /// By its id where the agent gave one, and else the nearest in time with the same input, in the session or its subagents.
    fn find_call(&self, snapshot: &Snapshot) -> Result<Option<CallId>> {
        let (call, time) = (&snapshot.call, snapshot.time.utc());
        let since = snapshot.time.shifted(-REACH);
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
}
