//! Joins the snapshots of the hook to their calls.

use std::collections::HashMap;
use std::path::Path;

use rusqlite::{Result, params};

use super::finding::{CallFinder, REACH};
use super::folder;
use crate::model::{Agent, CallId, Key};

use crate::store::{Meta, Statements, Writer, meta};

impl Writer<'_> {
    /// Joins new snapshots to their calls, holds all to `unstored`, and lets old ones go.
    pub fn take_in_snapshots(
        &mut self,
        database: &Path,
        keeps_contents_of: impl Fn(&str) -> bool,
        hides_subagent_sessions: fn(Agent) -> bool,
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
        let mut finder = CallFinder::new(hides_subagent_sessions);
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
            let call = finder.find(&self.db, &snapshot)?.or(former);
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
            let displaced = if former == call { None } else { former };
            for call in displaced.into_iter().chain(call) {
                self.weigh_tree(&folder, call)?;
            }
        }
        for gone in known.keys() {
            self.db
                .run("DELETE FROM air_snapshot WHERE name = ?1", [gone])?;
        }
        self.expire_snapshots(&folder)
    }
}
