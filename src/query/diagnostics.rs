//! Why an answer is empty: a missing source, a filter that excludes everything, or a clean history.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::{Filter, Query, Time};
use crate::model::{Agent, Timestamp, Vocabulary, path};
use crate::store::{SearchedFolder, Statements};
use crate::text::counted;

#[derive(Debug, Serialize)]
pub struct Diagnostics {
    scanned: Vec<Scanned>,
    corpus: Corpus,
    filters: BTreeMap<&'static str, Echo>,
    pub hints: Vec<String>,
}

#[derive(Debug, Serialize)]
struct Scanned {
    agent: Agent,
    #[serde(flatten)]
    corpus: Corpus,
    source_found: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
}

#[derive(Debug, Default, Clone, Copy, Serialize)]
struct Corpus {
    sessions: u32,
    date_min: Option<Time>,
    date_max: Option<Time>,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
enum Echo {
    One(Option<String>),
    Several(Vec<String>),
}

impl Scanned {
    fn new(agent: Agent, corpus: Corpus, searched: &[SearchedFolder]) -> Self {
        let folders = || searched.iter().filter(|folder| folder.agent == agent);
        let source_found = folders().any(|folder| folder.found);
        let paths: Vec<&str> = folders()
            .filter(|folder| folder.found == source_found)
            .take(3)
            .map(|folder| folder.path.as_str())
            .collect();
        let hint = (corpus.sessions == 0).then(|| {
            if source_found {
                format!("No sessions are in {}.", paths.join(", "))
            } else if paths.is_empty() {
                "Its folders were not searched.".to_owned()
            } else {
                format!("Its folders are missing: {}.", paths.join(", "))
            }
        });
        Self {
            agent,
            corpus,
            source_found,
            hint,
        }
    }
}

impl Query<'_> {
    pub(super) fn diagnostics(
        &self,
        filter: &Filter,
        unknown_sessions: &[String],
    ) -> Result<Diagnostics> {
        let searched = self.searched_folders()?;
        let agents = Agent::ALL
            .iter()
            .filter(|agent| filter.agent.is_none_or(|wanted| wanted == **agent));
        let corpora = self.corpora()?;
        let scanned: Vec<Scanned> = agents
            .map(|agent| {
                Scanned::new(
                    *agent,
                    corpora.get(agent).copied().unwrap_or_default(),
                    &searched,
                )
            })
            .collect();
        let corpus = Corpus {
            sessions: scanned.iter().map(|each| each.corpus.sessions).sum(),
            date_min: scanned.iter().filter_map(|each| each.corpus.date_min).min(),
            date_max: scanned.iter().filter_map(|each| each.corpus.date_max).max(),
        };
        let mut filters =
            BTreeMap::from(["agent", "since", "until"].map(|name| (name, Echo::One(None))));
        let mut named = Vec::new();
        for (name, values) in filter.conditions() {
            let mut values: Vec<String> = values
                .iter()
                .map(|value| self.redactor.mask(value))
                .collect();
            named.push(format!("{name}={}", values.join(",")));
            filters.insert(
                name,
                if values.len() == 1 {
                    Echo::One(values.pop())
                } else {
                    Echo::Several(values)
                },
            );
        }
        let mut hints = Vec::new();
        if !unknown_sessions.is_empty() {
            hints.push(format!(
                "No session has the id {}.",
                self.redactor.mask(&unknown_sessions.join(" or "))
            ));
        }
        hints.push(
            self.missing_history(filter)?
                .map_or_else(|| self.verdict_on(filter, corpus, &named.join(", ")), Ok)?,
        );
        if !filter.machines.is_empty() {
            hints.push(format!(
                "The known machines are: {}.",
                self.machines()?.join(", ")
            ));
        }
        let quiet = if filter.all {
            0
        } else {
            self.count(&Filter {
                all: true,
                ..filter.clone()
            })?
        };
        if quiet > 0 {
            hints.push(format!(
                "The `all` option adds {} of quiet rules.",
                counted(quiet, "unconfirmed hit")
            ));
        }
        hints.extend(self.project_hint(filter)?);
        hints.extend(self.unread_files(filter)?);
        if named
            .iter()
            .any(|condition| condition.contains("[REDACTED_"))
        {
            hints.push("A filter value holds a mask or looks like a secret; filters see the unmasked text.".into());
        }
        Ok(Diagnostics {
            scanned,
            corpus,
            filters,
            hints,
        })
    }

    fn corpora(&self) -> Result<BTreeMap<Agent, Corpus>> {
        let sql =
            "SELECT agent, count(DISTINCT session_id), min(last_ts), max(last_ts) FROM air_session
                   WHERE next_n > 0 GROUP BY agent";
        let corpora = self.db.rows(sql, [], |row| {
            let (agent, sessions, date_min, date_max) = row.try_into()?;
            Ok((
                agent,
                Corpus {
                    sessions,
                    date_min,
                    date_max,
                },
            ))
        })?;
        Ok(corpora.into_iter().collect())
    }

    /// What an empty answer must say of the history that it has not seen.
    pub(super) fn unread_files(&self, filter: &Filter) -> Result<Option<String>> {
        let caveats = self.completeness(filter)?.caveats();
        Ok((!caveats.is_empty()).then(|| caveats.join(" ")))
    }

    /// People give a project's name where its path is needed.
    pub fn project_hint(&self, filter: &Filter) -> Result<Option<String>> {
        let Some(folder) = filter.project_dir.as_deref().map(path::normalize) else {
            return Ok(None);
        };
        let projects = self.projects()?;
        let known: Vec<&str> = projects
            .named(path::file_name(&folder))
            .map(String::as_str)
            .collect();
        let is_other = !known.is_empty() && !known.contains(&folder.as_str());
        Ok(is_other.then(|| {
            format!(
                "A project is named by its path. Did you mean {}?",
                known.join(" or ")
            )
        }))
    }

    pub(super) fn has_history(&self, agent: Option<Agent>) -> Result<bool> {
        let sql = "SELECT 1 FROM air_session s WHERE (?1 IS NULL OR agent = ?1)
                   AND (next_n > 0 OR EXISTS (SELECT 1 FROM air_call_count WHERE session = s.id))";
        Ok(self.db.exists(sql, [agent])?)
    }

    /// Says so if there is no history at all for the filter's agent and times.
    pub(super) fn missing_history(&self, filter: &Filter) -> Result<Option<String>> {
        let sql =
            "SELECT min(first_ts), max(last_ts) FROM air_session WHERE ?1 IS NULL OR agent = ?1";
        let span: (Option<Timestamp>, Option<Timestamp>) =
            self.db
                .query_row(sql, [filter.agent], |row| row.try_into())?;
        Ok(match span {
            (_, None) => {
                let whose = filter
                    .agent
                    .map_or_else(|| "any agent".to_owned(), |agent| agent.to_string());
                let erased = if self.db.exists("SELECT 1 FROM air_forgotten", [])? {
                    ", but for what `air forget` erased"
                } else {
                    ""
                };
                Some(format!(
                    "No sessions of {whose} were found{erased}. `air status` lists the folders that were searched."
                ))
            }
            (_, Some(newest)) if filter.since.is_some_and(|since| since > newest) => Some(format!(
                "`since` is after the newest activity, at {}.",
                newest.with_offset()
            )),
            (Some(oldest), _) if filter.until.is_some_and(|until| until < oldest) => Some(format!(
                "`until` is before the oldest activity, at {}.",
                oldest.with_offset()
            )),
            _ => None,
        })
    }

    fn verdict_on(&self, filter: &Filter, corpus: Corpus, conditions: &str) -> Result<String> {
        let read = format!(
            "{} {} read",
            counted(corpus.sessions, "session"),
            if corpus.sessions == 1 { "was" } else { "were" }
        );
        Ok(
            match self.count(&Filter {
                agent: filter.agent,
                ..Filter::default()
            })? {
                0 if !self.completeness(filter)?.is_whole() => {
                    format!("{read}, with no incident, but that is not all of the history.")
                }
                0 => format!("{read}, and the history is clean: it has no incidents."),
                all => format!(
                    "{read}, with {}, but the filters matched nothing: {conditions}.",
                    counted(all, "incident")
                ),
            },
        )
    }
}
