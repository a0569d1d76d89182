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
    pub fn require(&mut self, condition: &str, value: impl ToSql + 'static) {
        let parameter = self.bind(value);
        self.conditions.push(condition.replace('?', &parameter));
    }

    fn choose(&mut self, choice: Inclusion, condition: String) {
        match choice {
            Inclusion::Include => {}
            Inclusion::Only => self.conditions.push(condition),
            Inclusion::Exclude => self.conditions.push(format!("NOT ({condition})")),
        }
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

/// A GLOB pattern for any text that holds `part`. SQLite's own `lower` and LIKE know the case of ASCII only.
fn holding(part: &str) -> String {
    let either_case = |c: char| match c {
        '*' | '?' | '[' => format!("[{c}]"),
        _ if c.is_alphabetic() => format!("[{c}{}{}]", c.to_lowercase(), c.to_uppercase()),
        _ => c.to_string(),
    };
    format!("*{}*", part.chars().map(either_case).collect::<String>())
}

impl Query<'_> {
    /// Only the conditions on who worked where and when, which hold for any call as they do for an incident.
    pub(super) fn select_work(&self, filter: &Filter) -> Result<Selection> {
        let mut selection = Selection {
            conditions: Vec::new(),
            values: Vec::new(),
            is_confirmed: format!("coalesce(i.reaction_offset <= {}, 0)", filter.window()),
            unknown_sessions: Vec::new(),
        };
        selection.choose(filter.noise, in_sessions("s.parent_session_id IS NOT NULL"));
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

        if let Some(folder) = &filter.project_dir {
            let condition = format!(
                "({} OR {} OR {})",
                in_sessions(&is_within("s.project_dir")),
                is_within("i.cwd"),
                is_within("i.hit_dir")
            );
            selection.require(&condition, folder_prefix(folder));
        }
        if !filter.machines.is_empty() {
            let condition =
                in_sessions("lower(s.machine) IN (SELECT lower(trim(value)) FROM json_each(?))");
            selection.require(&condition, AsJson(filter.machines.clone()));
        }
        let mut is_any_model = Vec::new();
        for model in &filter.models {
            is_any_model.push(if self.is_model(model.trim())? {
                format!(
                    "i.model = {} COLLATE NOCASE",
                    selection.bind(model.trim().to_owned())
                )
            } else {
                format!("i.model GLOB {}", selection.bind(holding(model.trim())))
            });
        }
        if !is_any_model.is_empty() {
            selection
                .conditions
                .push(format!("({})", is_any_model.join(" OR ")));
        }
        Ok(selection)
    }

    /// A model's whole name does not also choose the models whose names hold it.
    fn is_model(&self, name: &str) -> Result<bool> {
        let sql = [
            "air_incident",
            "air_call_count",
            "(SELECT name AS model FROM air_model)",
        ]
        .map(|table| format!("SELECT 1 FROM {table} WHERE model = ?1 COLLATE NOCASE"));
        Ok(self.db.exists(&sql.join(" UNION ALL "), [name])?)
    }

    pub(super) fn select(&self, filter: &Filter) -> Result<Selection> {
        let mut selection = self.select_work(filter)?;
        let is_confirmed = selection.is_confirmed.clone();
        if !filter.all {
            selection.conditions.push("NOT i.quiet".to_owned());
        }
        selection.choose(filter.confirmed, is_confirmed.clone());
        if let Some(category) = filter.category {
            selection.require("instr(i.categories, ?)", AsJson(category));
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
        if let Some(part) = &filter.grep {
            let condition = format!(
                "((SELECT command FROM air_full_call WHERE id = i.call) GLOB ?
                     OR EXISTS (SELECT 1 FROM air_hit WHERE call = i.call AND text GLOB ?)
                     OR {is_confirmed} AND (
                         SELECT coalesce(r.preview, m.text) FROM air_reaction r
                         LEFT JOIN air_full_message m ON m.id = r.message WHERE r.call = i.reaction) GLOB ?)"
            );
            selection.require(&condition, holding(part));
        }
        Ok(selection)
    }

    /// The ids as the rules spell them. An imported incident may have a rule that the dictionaries lack.
    pub(super) fn rule_ids(&self, given: &[String]) -> Result<Vec<String>> {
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
