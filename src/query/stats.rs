//! Counts and rates of incidents, and the accidents that recur.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::projects::Projects;
use super::rate::Rate;
use super::{Filter, Masked, Query, Time};
use crate::model::vocabulary;
use crate::store::Statements;

const MAX_RECURRENCES: usize = 10;
const PROJECT: &str = "coalesce(own.project_dir, i.cwd)";
const FROM: &str = "air_incident i JOIN air_session own ON own.id = i.session";
/// The calls that were read here, and the counts that came with imports, in the columns of `air_incident`.
const CALLS: [&str; 2] = [
    "SELECT session, ts, cwd, NULL AS hit_dir, 1 AS calls,
         (SELECT model FROM air_full_message WHERE id = c.session << 32 | c.message_index) AS model
     FROM air_full_call c WHERE +copy_of IS NULL AND +session NOT IN (SELECT id FROM air_session WHERE imported_from <> '')",
    "SELECT session, ts, NULL AS cwd, NULL AS hit_dir, calls, model FROM air_imported_calls",
];
/// An imported incident enters a rate only if the calls of its hour were counted, which version 0.1 never did.
/// Two machines may have exported one session, which then has two rows.
const HAS_CALLS: &str = "(own.imported_from = '' OR EXISTS (
    SELECT 1 FROM air_session o JOIN air_call_count n ON n.session = o.id
    WHERE o.session_id = own.session_id AND o.agent = own.agent AND substr(n.hour, 1, 13) = substr(i.ts, 1, 13)))";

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
    #[serde(flatten)]
    pub rate: Rate,
    pub groups: Vec<Group<Rate>>,
    pub recurring: Vec<Recurrence>,
}

#[derive(Debug, Serialize)]
pub struct Group<R> {
    /// For a week, its Monday in local time. Null where the transcript does not say.
    pub key: Option<String>,
    /// For a project, its short name. Else the key.
    pub name: Option<String>,
    #[serde(flatten)]
    pub counts: Counts,
    #[serde(flatten)]
    pub rate: R,
}

#[derive(Debug, Default, Clone, Copy, Serialize)]
pub struct Counts {
    pub count: u32,
    pub confirmed: u32,
    pub critical: u32,
    pub serious: u32,
    /// Null if there is no incident.
    pub last_ts: Option<Time>,
    /// Those that are not routine, of the sessions whose calls are counted.
    #[serde(skip)]
    rated: u32,
}

/// One rule, firing more than once in one project on something that is not routine.
#[derive(Debug, Serialize)]
pub struct Recurrence {
    pub project_dir: String,
    pub project: String,
    pub pattern: String,
    pub count: u32,
    pub confirmed: u32,
    pub sessions: u32,
    pub last_ts: Time,
}

impl Dimension {
    fn key(self) -> &'static str {
        match self {
            Self::Rule => "rule.value",
            Self::Project => PROJECT,
            Self::Agent => "own.agent",
            Self::Model => "i.model",
            Self::Machine => "own.machine",
            Self::Week => "date(i.ts, 'localtime', 'weekday 0', '-6 days')",
        }
    }
}

impl Counts {
    fn add(&mut self, more: Self) {
        self.count += more.count;
        self.confirmed += more.confirmed;
        self.critical += more.critical;
        self.serious += more.serious;
        self.rated += more.rated;
        self.last_ts = self.last_ts.max(more.last_ts);
    }
}

type ByKey<T> = BTreeMap<Option<String>, T>;

/// Weeks in their order, and the others with the most incidents first.
fn sorted<R>(
    by: Dimension,
    projects: &Projects,
    rows: impl IntoIterator<Item = (Option<String>, Counts, R)>,
) -> Vec<Group<R>> {
    let group = |(key, counts, rate): (Option<String>, _, _)| Group {
        name: key.clone().map(|key| {
            if by == Dimension::Project {
                projects.name(&key)
            } else {
                key
            }
        }),
        key,
        counts,
        rate,
    };
    let mut groups: Vec<Group<R>> = rows.into_iter().map(group).collect();
    if by != Dimension::Week {
        groups.sort_by_key(|group| Reverse(group.counts.count));
    }
    groups
}

/// Agents spell one model in several ways, such as `anthropic/claude-sonnet-4.5` and `claude-sonnet-4-5`. Each model keeps the
/// spelling that has the most calls.
fn merge_spellings(counts: &mut ByKey<Counts>, calls: &mut ByKey<u64>) {
    let mut spellings: Vec<String> = counts.keys().flatten().cloned().collect();
    spellings.sort_by_key(|name| Reverse(calls.get(&Some(name.clone())).copied()));
    let mut kept: BTreeMap<String, String> = BTreeMap::new();
    for name in spellings {
        let plain = name
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .to_lowercase()
            .replace(['.', ' ', '_'], "-");
        let usual = Some(kept.entry(plain).or_insert_with(|| name.clone()).clone());
        let other = Some(name);
        if other != usual {
            let more = counts.remove(&other).unwrap_or_default();
            counts.entry(usual.clone()).or_default().add(more);
            let more = calls.remove(&other).unwrap_or(0);
            *calls.entry(usual).or_default() += more;
        }
    }
}

impl Query<'_> {
    pub fn stats(&self, filter: &Filter, by: Dimension) -> Result<Masked<Stats>> {
        let projects = self.projects()?;
        let groups = self.rates(filter, by, &projects)?;
        let calls = match (by, groups.first()) {
            (Dimension::Rule, Some(any)) => any.rate.calls,
            (Dimension::Rule, None) => self.all_calls(filter)?,
            _ => groups.iter().map(|group| group.rate.calls).sum(),
        };
        let all = self.all_counts(filter)?;
        let stats = Stats {
            by,
            count: all.count,
            rate: Rate::new(all.rated.into(), calls),
            groups,
            recurring: self.recurring(filter, &projects)?,
        };
        self.masked_for(filter, stats)
    }

    pub fn totals(&self, filter: &Filter) -> Result<(Counts, Rate)> {
        let all = self.all_counts(filter)?;
        Ok((all, Rate::new(all.rated.into(), self.all_calls(filter)?)))
    }

    /// The groups that have an incident. It does not read the calls, which are many.
    pub fn groups(
        &self,
        filter: &Filter,
        by: Dimension,
        projects: &Projects,
    ) -> Result<Vec<Group<()>>> {
        let counts = self.counts_by(filter, by, projects)?;
        Ok(sorted(
            by,
            projects,
            counts.into_iter().map(|(key, counts)| (key, counts, ())),
        ))
    }

    /// The groups that have an incident or a call. A rule's calls are all the calls.
    pub fn rates(
        &self,
        filter: &Filter,
        by: Dimension,
        projects: &Projects,
    ) -> Result<Vec<Group<Rate>>> {
        let mut counts = self.counts_by(filter, by, projects)?;
        let mut calls: ByKey<u64> = BTreeMap::new();
        if by == Dimension::Rule {
            let all = self.all_calls(filter)?;
            calls.extend(counts.keys().map(|rule| (rule.clone(), all)));
        } else {
            for (key, count) in self.calls(filter, by.key())? {
                let key = self.shown_key(key, by, projects);
                counts.entry(key.clone()).or_default();
                *calls.entry(key).or_default() += count;
            }
        }
        if by == Dimension::Model {
            merge_spellings(&mut counts, &mut calls);
        }
        let rows = counts.into_iter().map(|(key, counts)| {
            let rate = Rate::new(counts.rated.into(), calls.get(&key).copied().unwrap_or(0));
            (key, counts, rate)
        });
        Ok(sorted(by, projects, rows))
    }

    fn shown_key(&self, key: Option<String>, by: Dimension, projects: &Projects) -> Option<String> {
        let key = self.mask(&key?);
        Some(if by == Dimension::Project {
            projects.folder(&key)
        } else {
            key
        })
    }

    fn counts_by(
        &self,
        filter: &Filter,
        by: Dimension,
        projects: &Projects,
    ) -> Result<ByKey<Counts>> {
        let rules = if by == Dimension::Rule {
            ", json_each(i.patterns) rule"
        } else {
            ""
        };
        let mut groups: ByKey<Counts> = BTreeMap::new();
        for (key, counts) in self.counts(filter, by.key(), rules)? {
            groups
                .entry(self.shown_key(key, by, projects))
                .or_default()
                .add(counts);
        }
        Ok(groups)
    }

    fn all_counts(&self, filter: &Filter) -> Result<Counts> {
        Ok(self.counts(filter, "NULL", "")?.pop().unwrap_or_default().1)
    }

    fn counts(
        &self,
        filter: &Filter,
        key: &str,
        joined: &str,
    ) -> Result<Vec<(Option<String>, Counts)>> {
        let selection = self.select(filter)?;
        let sql = format!(
            "SELECT {key}, count(*), sum({}), sum(i.severity = 'critical'), sum(i.severity = 'serious'), max(i.ts),
                 sum(i.severity <> 'routine' AND {HAS_CALLS})
             FROM {FROM}{joined} WHERE {} GROUP BY 1",
            selection.is_confirmed,
            selection.conditions()
        );
        Ok(self.db.rows(&sql, selection.values(), |row| {
            let (key, count, confirmed, critical, serious, last_ts, rated) = row.try_into()?;
            Ok((
                key,
                Counts {
                    count,
                    confirmed,
                    critical,
                    serious,
                    last_ts,
                    rated,
                },
            ))
        })?)
    }

    fn all_calls(&self, filter: &Filter) -> Result<u64> {
        Ok(self
            .calls(filter, "NULL")?
            .iter()
            .map(|(_, count)| count)
            .sum())
    }

    /// A key may come twice.
    fn calls(&self, filter: &Filter, key: &str) -> Result<Vec<(Option<String>, u64)>> {
        let selection = self.select_work(filter)?;
        let mut counts = Vec::new();
        for calls in CALLS {
            let sql = format!(
                "SELECT {key}, total(i.calls) FROM ({calls}) i CROSS JOIN air_session own ON own.id = i.session
                 WHERE {} GROUP BY 1",
                selection.conditions()
            );
            counts.extend(self.db.rows(&sql, selection.values(), |row| {
                Ok((row.get(0)?, row.get::<_, f64>(1)? as u64))
            })?);
        }
        Ok(counts)
    }

    pub fn recurring(&self, filter: &Filter, projects: &Projects) -> Result<Vec<Recurrence>> {
        let selection = self.select(filter)?;
        let is_confirmed = &selection.is_confirmed;
        let conditions = selection.conditions();
        let sql = format!(
            "SELECT {PROJECT}, rule.value, count(*), sum({is_confirmed}), count(DISTINCT i.session), max(i.ts)
             FROM {FROM}, json_each(i.patterns) rule
             WHERE {conditions} AND (i.severity <> 'routine' OR {is_confirmed}) AND {PROJECT} IS NOT NULL GROUP BY 1, 2"
        );
        let mut found: BTreeMap<(String, String), Recurrence> = BTreeMap::new();
        self.db.rows(&sql, selection.values(), |row| {
            let (folder, pattern, count, confirmed, sessions, last_ts): (
                String,
                String,
                u32,
                u32,
                u32,
                Time,
            ) = row.try_into()?;
            let project_dir = projects.folder(&self.mask(&folder));
            let again = found
                .entry((pattern.clone(), project_dir.clone()))
                .or_insert_with(|| Recurrence {
                    project: projects.name(&project_dir),
                    project_dir,
                    pattern,
                    count: 0,
                    confirmed: 0,
                    sessions: 0,
                    last_ts,
                });
            again.count += count;
            again.confirmed += confirmed;
            again.sessions += sessions;
            again.last_ts = again.last_ts.max(last_ts);
            Ok(())
        })?;
        let mut recurring: Vec<Recurrence> = found
            .into_values()
            .filter(|again| again.count > 1)
            .collect();
        recurring.sort_by_key(|again| Reverse((again.count, again.last_ts)));
        recurring.truncate(MAX_RECURRENCES);
        Ok(recurring)
    }
}
