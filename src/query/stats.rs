//! Counts of incidents, and the accidents that recur.

use anyhow::Result;
use serde::Serialize;

use super::{Filter, Query, Time};
use crate::model::vocabulary;
use crate::store::Statements;

const MAX_RECURRENCES: u32 = 10;
const PROJECT: &str = "coalesce(own.project_dir, i.cwd)";
const FROM: &str = "air_incident i JOIN air_session own ON own.id = i.session";

vocabulary! {
    Dimension, "dimension" {
        Rule = "rule",
        Project = "project",
        Agent = "agent",
        Model = "model",
        Machine = "machine",
        Week = "week",
    }
}

#[derive(Debug, Serialize)]
pub struct Stats {
    pub by: Dimension,
    pub count: u32,
    pub groups: Vec<Group>,
    pub recurring: Vec<Recurrence>,
}

#[derive(Debug, Serialize)]
pub struct Group {
    /// For a week, its Monday in local time. Null where the transcript does not say.
    pub key: Option<String>,
    pub count: u32,
    pub confirmed: u32,
    pub critical: u32,
    pub serious: u32,
    pub last_ts: Time,
}

/// One rule, firing more than once in one project on something that is not routine.
#[derive(Debug, Serialize)]
pub struct Recurrence {
    pub project_dir: String,
    pub pattern: String,
    pub count: u32,
    pub confirmed: u32,
    pub sessions: u32,
    pub last_ts: Time,
}

impl Query<'_> {
    pub fn stats(&self, filter: &Filter, by: Dimension) -> Result<Stats> {
        Ok(Stats {
            by,
            count: self.count(filter)?,
            groups: self.groups(filter, by)?,
            recurring: self.recurring(filter)?,
        })
    }

    pub fn groups(&self, filter: &Filter, by: Dimension) -> Result<Vec<Group>> {
        let selection = self.select(filter)?;
        let key = match by {
            Dimension::Rule => "rule.value",
            Dimension::Project => PROJECT,
            Dimension::Agent => "own.agent",
            Dimension::Model => "i.model",
            Dimension::Machine => "own.machine",
            Dimension::Week => "date(i.ts, 'localtime', 'weekday 0', '-6 days')",
        };
        let rules = if by == Dimension::Rule {
            ", json_each(i.patterns) rule"
        } else {
            ""
        };
        let order = if by == Dimension::Week {
            "1"
        } else {
            "2 DESC, 1"
        };
        let sql = format!(
            "SELECT {key}, count(*), sum({}), sum(i.severity = 'critical'), sum(i.severity = 'serious'), max(i.ts)
             FROM {FROM}{rules} WHERE {} GROUP BY 1 ORDER BY {order}",
            selection.is_confirmed,
            selection.conditions()
        );
        Ok(self.db.rows(&sql, selection.values(), |row| {
            let (key, count, confirmed, critical, serious, last_ts) = row.try_into()?;
            Ok(Group {
                key: self.redactor.mask_option(key),
                count,
                confirmed,
                critical,
                serious,
                last_ts,
            })
        })?)
    }

    pub fn recurring(&self, filter: &Filter) -> Result<Vec<Recurrence>> {
        let selection = self.select(filter)?;
        let (is_confirmed, conditions) = (&selection.is_confirmed, selection.conditions());
        let sql = format!(
            "SELECT {PROJECT}, rule.value, count(*), sum({is_confirmed}), count(DISTINCT i.session), max(i.ts)
             FROM {FROM}, json_each(i.patterns) rule
             WHERE {conditions} AND (i.severity <> 'routine' OR {is_confirmed}) AND {PROJECT} IS NOT NULL
             GROUP BY 1, 2 HAVING count(*) > 1 ORDER BY 3 DESC, 6 DESC, 2 LIMIT {MAX_RECURRENCES}"
        );
        Ok(self.db.rows(&sql, selection.values(), |row| {
            let (folder, pattern, count, confirmed, sessions, last_ts): (String, _, _, _, _, _) =
                row.try_into()?;
            Ok(Recurrence {
                project_dir: self.redactor.mask(&folder),
                pattern,
                count,
                confirmed,
                sessions,
                last_ts,
            })
        })?)
    }
}
