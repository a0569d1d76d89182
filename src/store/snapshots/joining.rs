//! Joins the snapshots of the hook to their calls.

use std::collections::HashMap;

use rusqlite::{Result, params};

use super::Calls;
use super::finding::{CallFinder, REACH};
use crate::model::{Agent, CallId, Evidence, Key, Timestamp};
use crate::snapshot::{Folder, Name, Trigger};
use crate::store::{Meta, Statements, Writer, meta};

#[derive(Clone, Copy, PartialEq, Eq)]
struct Joined {
    calls: Calls,
    /// The dictionaries whose `unstored` it has been held to.
    dictionaries: Key,
    is_settled: bool,
}

impl Writer<'_> {
    /// Joins new snapshots to their calls, and holds all to `unstored`. Gives those that are still to be weighed, oldest first.
    pub fn join_snapshots(
        &mut self,
        folder: &Folder,
        keeps_contents_of: impl Fn(&str) -> bool,
        hides_subagent_sessions: fn(Agent) -> bool,
    ) -> Result<Vec<(Name, Calls)>> {
        let has_news = self.db.total_changes() > 0;
        let dictionaries = Key::of(meta::<String>(&self.db, Meta::Dictionaries)?.as_slice());
        let rows = self.db.rows(
            "SELECT name, call, since_call, dictionaries, is_settled FROM air_snapshot",
            [],
            |row| {
                let (name, own, since, dictionaries, is_settled) = row.try_into()?;
                Ok((
                    name,
                    Joined {
                        calls: Calls { own, since },
                        dictionaries,
                        is_settled,
                    },
                ))
            },
        )?;
        let mut known: HashMap<String, Joined> = rows.into_iter().collect();
        let names = folder.names();
        let mut finder = CallFinder::new(hides_subagent_sessions);
        let newest = names.last().map(|name| name.time.utc()).unwrap_or_default();
        let mut unsettled = Vec::new();
        for name in names {
            let former = known.remove(&name.to_string());
            let is_screened = former.is_some_and(|former| former.dictionaries == dictionaries);
            let is_settled = former.is_some_and(|former| former.is_settled);
            let former_calls = former.map(|former| former.calls).unwrap_or_default();
            // A call that arrives later may suit a snapshot better than the one that it was joined to.
            let is_open = !is_settled || newest - name.time.utc() < REACH;
            if is_screened && !(has_news && is_open) {
                continue;
            }
            let Some(mut snapshot) = folder.load(&name) else {
                continue;
            };
            let is_screened = is_screened
                || folder
                    .drop_unless(&mut snapshot, &keeps_contents_of)
                    .is_ok();
            let mut calls = Calls {
                own: finder
                    .find(&self.db, &snapshot.call, snapshot.time)?
                    .or(former_calls.own),
                since: None,
            };
            if let Some(difference) = snapshot.difference() {
                calls.since = finder
                    .find(&self.db, &difference.since_call, difference.since)?
                    .or(former_calls.since);
            }
            let joined = Joined {
                calls,
                dictionaries: if is_screened {
                    dictionaries
                } else {
                    Key::default()
                },
                is_settled: (is_settled && calls == former_calls)
                    || name.is_of_undo()
                    || (name.is_latest() && snapshot.call.trigger != Trigger::Call),
            };
            if former != Some(joined) {
                self.db.run(
                    "INSERT OR REPLACE INTO air_snapshot (name, call, since_call, dictionaries, is_settled) VALUES (?1, ?2, ?3, ?4, ?5)",
                    params![name.to_string(), calls.own, calls.since, joined.dictionaries, joined.is_settled],
                )?;
            }
            if snapshot.is_of_targets() && calls != former_calls {
                for call in former_calls.own.into_iter().chain(calls.own) {
                    self.weigh_clean_tree(folder, call)?;
                }
            }
            if !joined.is_settled && !name.is_latest() {
                unsettled.push((name, calls));
            }
        }
        for gone in known.keys() {
            self.db
                .run("DELETE FROM air_snapshot WHERE name = ?1", [gone])?;
        }
        Ok(unsettled)
    }

    /// Notes that nothing which arrives later will change what the snapshot shows.
    pub fn settle_snapshot(&self, name: &Name) -> Result<()> {
        self.db
            .run(
                "UPDATE air_snapshot SET is_settled = 1 WHERE name = ?1",
                [name.to_string()],
            )
            .map(drop)
    }

    /// Whether the latest checkpoint with this name may have been followed by a call that has ended since the last ingest.
    pub fn may_need_closing(&self, name: &Name) -> Result<bool> {
        let is_settled: Option<bool> = self.db.value(
            "SELECT is_settled FROM air_snapshot WHERE name = ?1",
            [name.to_string()],
        )?;
        Ok(is_settled.is_none_or(|is_settled| !is_settled && self.db.total_changes() > 0))
    }

    /// Whether the user spoke in the call's session, after the call and before `until`.
    pub fn has_prompt_since(&self, call: CallId, until: Timestamp) -> Result<bool> {
        self.db.exists(
            "SELECT 1 FROM air_full_call c CROSS JOIN air_full_message m
             ON m.id BETWEEN (c.session << 32 | c.message_index) + 1 AND (c.session << 32 | c.message_index) + 200
             WHERE c.id = ?1 AND m.is_prompt AND m.ts <= ?2",
            params![call, until],
        )
    }

    fn weigh_clean_tree(&mut self, folder: &Folder, call: CallId) -> Result<()> {
        let snapshots = super::of_call(&self.db, folder, call)?;
        let is_clean =
            !snapshots.is_empty() && snapshots.iter().all(|snapshot| snapshot.found_clean_tree);
        self.set_evidence(call, Evidence::CleanTree, is_clean)
    }
}
