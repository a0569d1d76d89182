//! The main query: ai-r's `incidents` response.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::diagnostics::Diagnostics;
use super::selection::Selection;
use super::{Filter, Incident, Masked, Query};
use crate::model::CallId;
use crate::store::{AsJson, Statements};

#[derive(Debug, Serialize)]
pub struct IncidentList {
    /// The newest, oldest first.
    pub incidents: Vec<Incident>,
    pub count: u64,
    pub confirmed_count: u64,
    pub by_pattern: BTreeMap<String, u64>,
    pub truncated: bool,
    pub reaction_window: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diagnostics: Option<Diagnostics>,
}

impl Query<'_> {
    /// The counts cover every match. A `limit` of 0 lists them all.
    pub fn incidents(&self, filter: &Filter, limit: u64) -> Result<Masked<IncidentList>> {
        let selection = self.select(filter)?;
        let mut count = 0;
        let mut confirmed_count = 0;
        let mut by_pattern = BTreeMap::new();
        let sql = format!(
            "SELECT i.patterns, count(*), sum({}) FROM air_incident i WHERE {} GROUP BY 1",
            selection.is_confirmed,
            selection.conditions()
        );
        self.db.rows(&sql, selection.values(), |row| {
            let (AsJson::<Vec<String>>(patterns), all, confirmed): (_, u32, u32) =
                row.try_into()?;
            count += u64::from(all);
            confirmed_count += u64::from(confirmed);
            patterns
                .into_iter()
                .for_each(|pattern| *by_pattern.entry(pattern).or_default() += u64::from(all));
            Ok(())
        })?;
        let calls = if count == 0 {
            Vec::new()
        } else {
            self.newest(&selection, limit)?
        };
        let incidents = calls
            .into_iter()
            .map(|call| Ok(self.load(call, filter.window())?.incident));
        let incidents: Vec<Incident> = incidents.collect::<Result<_>>()?;
        let mut list = self.masked_for(
            filter,
            IncidentList {
                truncated: count > incidents.len() as u64,
                incidents,
                count,
                confirmed_count,
                by_pattern,
                reaction_window: filter.reaction_window,
                diagnostics: None,
            },
        )?;
        if count == 0 {
            list.answer.diagnostics = Some(self.diagnostics(filter, &selection.unknown_sessions)?);
        }
        Ok(list)
    }

    /// The rows of the newest matches, oldest first.
    pub(super) fn newest(&self, selection: &Selection, limit: u64) -> Result<Vec<CallId>> {
        let limit = i64::try_from(limit)
            .ok()
            .filter(|limit| *limit > 0)
            .unwrap_or(-1);
        let sql = format!(
            "SELECT i.call FROM air_incident i CROSS JOIN air_session own ON own.id = i.session WHERE {}
             ORDER BY i.ts DESC, own.session_id DESC, i.call & 0xffffffff DESC LIMIT {limit}",
            selection.conditions()
        );
        let mut calls = self.db.values(&sql, selection.values())?;
        calls.reverse();
        Ok(calls)
    }

    pub fn count(&self, filter: &Filter) -> Result<u32> {
        let selection = self.select(filter)?;
        let sql = format!(
            "SELECT count(*) FROM air_incident i WHERE {}",
            selection.conditions()
        );
        Ok(self.db.value(&sql, selection.values())?.unwrap_or(0))
    }
}
