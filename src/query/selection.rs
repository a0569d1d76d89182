//! A filter as SQL with bound parameters.

use anyhow::Result;
use rusqlite::{ParamsFromIter, ToSql};

use super::{Filter, Inclusion, Query};
use crate::model::{InvalidArgument, Severity, Vocabulary, path};
use crate::store::{AsJson, Statements};

/// Conditions on `air_incident i`, and on `air_session s` through a subquery.
pub(super) struct Selection {
    conditions: Vec<String>,
    values: Vec<Box<dyn ToSql>>,
    /// True for a confirmed incident, else false.
    pub is_confirmed: String,
    pub unknown_sessions: Vec<String>,
}

impl Selection {
    /// Gives the parameter that stands for `value`.
    fn bind(&mut self, value: impl ToSql + 'static) -> String {
        self.values.push(Box::new(value));
        format!("?{}", self.values.len())
    }

    /// Each `?` in `condition` stands for `value`.
    fn require(&mut self, condition: &str, value: impl ToSql + 'static) {
        let parameter = self.bind(value);
        self.conditions.push(condition.replace('?', &parameter));
    }

    pub fn conditions(&self) -> String {
        if self.conditions.is_empty() {
            "1".to_owned()
        } else {
            self.conditions.join(" AND ")
        }
    }

    pub fn values(&self) -> ParamsFromIter<&[Box<dyn ToSql>]> {
        rusqlite::params_from_iter(&self.values[..])
    }
}

fn in_sessions(condition: &str) -> String {
    format!("+i.session IN (SELECT s.id FROM air_session s WHERE {condition})")
}

/// SQL that is true if `column` is the folder `?`, as `folder_prefix` gives it, or lies below it.
pub(super) fn is_within(column: &str) -> String {
    format!("substr(replace({column}, '\\', '/') || '/', 1, length(?)) = ?")
}

pub(super) fn folder_prefix(folder: &str) -> String {
    format!("{}/", path::normalize(folder).trim_end_matches('/'))
}

impl Query<'_> {
    pub(super) fn select(&self, filter: &Filter) -> Result<Selection> {
        let is_confirmed = format!("coalesce(i.reaction_offset <= {}, 0)", filter.window());
        let mut conditions = Vec::new();
        conditions.extend((!filter.all).then(|| format!("(NOT i.quiet OR {is_confirmed})")));
        for (choice, condition) in [
            (filter.confirmed, is_confirmed.clone()),
            (filter.noise, in_sessions("s.parent_session_id IS NOT NULL")),
        ] {
            match choice {
                Inclusion::Include => {}
                Inclusion::Only => conditions.push(condition),
                Inclusion::Exclude => conditions.push(format!("NOT ({condition})")),
            }
        }
        let mut selection = Selection {
            conditions,
            values: Vec::new(),
            is_confirmed,
            unknown_sessions: Vec::new(),
        };
        if let Some(agent) = filter.agent {
            selection.require(&in_sessions("s.agent = ?"), agent);
        }
        if !filter.sessions.is_empty() {
            let (sessions, unknown) = self.session_rows(&filter.sessions)?;
            selection.unknown_sessions = unknown;
            selection.require(
                "+i.session IN (SELECT value FROM json_each(?))",
                AsJson(sessions),
            );
        }
        for (condition, bound) in [("i.ts >= ?", filter.since), ("i.ts <= ?", filter.until)] {
            bound
                .into_iter()
                .for_each(|bound| selection.require(condition, bound));
        }
        if let Some(category) = filter.category {
            selection.require("instr(i.categories, ?)", AsJson(category));
        }
        if let Some(folder) = &filter.project_dir {
            let condition = format!(
                "({} OR {} OR {})",
                in_sessions(&is_within("s.project_dir")),
                is_within("i.cwd"),
                is_within("i.hit_dir")
            );
            selection.require(&condition, folder_prefix(folder));
        }
        if filter.severity > Severity::Routine {
            selection.require(
                "instr(?, i.severity)",
                AsJson(&Severity::ALL[filter.severity as usize..]),
            );
        }
        if !filter.outcomes.is_empty() {
            selection.require(
                "i.outcome IN (SELECT value FROM json_each(?))",
                AsJson(filter.outcomes.clone()),
            );
        }
        if !filter.patterns.is_empty() {
            let is_hit = |rule| format!("instr(i.patterns, {})", selection.bind(AsJson(rule)));
            let any_hit = self
                .rule_ids(&filter.patterns)?
                .into_iter()
                .map(is_hit)
                .collect::<Vec<_>>()
                .join(" OR ");
            selection.conditions.push(format!("({any_hit})"));
        }
        if !filter.machines.is_empty() {
            let condition =
                in_sessions("lower(s.machine) IN (SELECT lower(trim(value)) FROM json_each(?))");
            selection.require(&condition, AsJson(filter.machines.clone()));
        }
        Ok(selection)
    }

    /// The ids as the rules spell them. An imported incident may have a rule that the dictionaries lack.
    fn rule_ids(&self, given: &[String]) -> Result<Vec<String>> {
        let valid = self.sources.rule_ids()?;
        let spell = |id: &String| {
            let known = match valid
                .iter()
                .find(|known| known.eq_ignore_ascii_case(id.trim()))
            {
                None => self.db.value(
                    "SELECT rule FROM air_hit WHERE rule = ?1 COLLATE NOCASE",
                    [id.trim()],
                )?,
                known => known.cloned(),
            };
            let unknown = || {
                InvalidArgument(format!(
                    "unknown pattern {id:?}; expected one of: {}",
                    valid.join(", ")
                ))
            };
            Ok(known.ok_or_else(unknown)?)
        };
        given.iter().map(spell).collect()
    }
}
