//! What `air ack` and `air mute` would change, and the mutes that hold.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use serde::Serialize;

use super::selection::folder_prefix;
use super::triage::acts;
use super::{Filter, Query, Time};
use crate::model::{CallId, NotFound, REVIEW_WINDOW, SessionId};
use crate::store::attention::MuteScope;
use crate::store::{AsJson, Statements};

/// An incident that was chosen for acknowledging.
pub struct Chosen {
    pub call: CallId,
    pub id: String,
    pub is_acknowledged: bool,
}

#[derive(Debug, Serialize)]
pub struct Mute {
    pub project_dir: Option<String>,
    pub pattern: Option<String>,
    pub ts: Time,
    pub note: Option<String>,
    /// The incidents that it matches now.
    pub count: u32,
}

impl Query<'_> {
    /// These incidents, and the others of their items in `review`.
    pub fn incidents_named(&self, ids: &[String]) -> Result<Vec<Chosen>> {
        let mut named: BTreeMap<SessionId, BTreeSet<CallId>> = BTreeMap::new();
        for id in ids {
            let call = self.find_call(id)?;
            if !self
                .db
                .exists("SELECT 1 FROM air_incident WHERE call = ?1", [call])?
            {
                bail!(NotFound(format!("{id} is a call, but not an incident")));
            }
            named.entry(call.session()).or_default().insert(call);
        }
        let mut selection = self.select(&Filter {
            reaction_window: REVIEW_WINDOW,
            ..Filter::default()
        })?;
        let sessions: Vec<SessionId> = named.keys().copied().collect();
        selection.require(
            "i.session IN (SELECT value FROM json_each(?))",
            AsJson(sessions),
        );
        let mut calls: BTreeSet<CallId> = named.into_values().flatten().collect();
        for act in acts(self.triage(&selection)?.0) {
            if act.iter().any(|each| calls.contains(&each.call)) {
                calls.extend(act.iter().map(|each| each.call));
            }
        }
        self.chosen(calls)
    }

    pub fn incidents_matching(&self, filter: &Filter) -> Result<Vec<Chosen>> {
        self.chosen(self.newest(&self.select(filter)?, 0)?)
    }

    fn chosen(&self, calls: impl IntoIterator<Item = CallId>) -> Result<Vec<Chosen>> {
        let mut statement = self.db.prepare(
            "SELECT session_id || ':' || (?1 & 0xffffffff), EXISTS (SELECT 1 FROM air_acknowledged WHERE call = ?1)
             FROM air_session WHERE id = ?1 >> 32",
        )?;
        let chosen = calls.into_iter().map(|call| {
            let (id, is_acknowledged) = statement.query_row([call], |row| row.try_into())?;
            Ok(Chosen {
                call,
                id,
                is_acknowledged,
            })
        });
        chosen.collect()
    }

    /// One for each pattern, or one for every rule if there is none.
    pub fn mute_scopes(&self, folder: Option<&str>, patterns: &[String]) -> Result<Vec<MuteScope>> {
        let folder = folder.map(folder_prefix).unwrap_or_default();
        let mut rules = Vec::new();
        for pattern in patterns {
            // A rule that has left the dictionaries can still be unmuted.
            let sql = "SELECT pattern FROM air_mute WHERE pattern = ?1 COLLATE NOCASE";
            match self.db.value(sql, [pattern])? {
                Some(muted) => rules.push(muted),
                None => rules.extend(self.rule_ids(std::slice::from_ref(pattern))?),
            }
        }
        if rules.is_empty() {
            rules.push(String::new());
        }
        Ok(rules
            .into_iter()
            .map(|pattern| MuteScope {
                folder: folder.clone(),
                pattern,
            })
            .collect())
    }

    /// All of them, oldest first, or those of `only`.
    pub fn mutes(&self, only: Option<&[MuteScope]>) -> Result<Vec<Mute>> {
        let sql = format!(
            "SELECT folder, pattern, ts, note, (
                 SELECT count(*) FROM air_mute_match x JOIN air_incident i ON i.call = x.call
                 WHERE x.mute = m.id AND (NOT i.quiet OR i.reaction_offset <= {REVIEW_WINDOW}))
             FROM air_mute m ORDER BY id"
        );
        let mutes = self.db.rows(&sql, [], |row| {
            let (folder, pattern, ts, note, count): (_, _, _, Option<String>, _) =
                row.try_into()?;
            let scope = MuteScope { folder, pattern };
            let is_wanted = only.is_none_or(|only| only.contains(&scope));
            let set = |text: String| Some(text).filter(|text| !text.is_empty());
            Ok(is_wanted.then(|| Mute {
                project_dir: set(scope.folder)
                    .map(|folder| self.mask(&crate::model::path::normalize(&folder))),
                pattern: set(scope.pattern),
                ts,
                note: note.map(|note| self.mask(&note)),
                count,
            }))
        })?;
        Ok(mutes.into_iter().flatten().collect())
    }
}
