//! The incidents that a channel has yet to announce.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::TimeDelta;
use rusqlite::params;
use serde::Serialize;

use super::incident::Audience;
use super::triage::{Candidate, Concern, acts};
use super::{Filter, Incident, Query, Time};
use crate::model::{CallId, Key, REVIEW_WINDOW, Severity, Timestamp};
use crate::store::Statements;
use crate::text;

const COMMAND_LENGTH: usize = 120;
const REACTION_LENGTH: usize = 160;
/// A command that has not been tried for so long is no longer in use.
const IN_USE: TimeDelta = TimeDelta::days(30);

/// What a channel announces.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    /// The items of `review`.
    Review,
    /// Each incident that is not routine.
    Serious,
}

#[derive(Debug, Serialize)]
pub struct Alert {
    /// On one line.
    pub text: String,
    #[serde(flatten)]
    pub incident: Incident,
    pub repeats: Vec<String>,
    pub reasons: Vec<Concern>,
    pub next_command: String,
    /// Alerts are numbered in the order in which they were raised.
    #[serde(skip)]
    pub number: i64,
}

/// How a `--notify` command last did.
#[derive(Debug, Serialize)]
pub struct ChannelStatus {
    pub program: String,
    pub tried_at: Option<Time>,
    pub error: Option<String>,
    /// Incidents that it has yet to take.
    pub waiting: u32,
}

impl Topic {
    fn filter(self) -> Filter {
        Filter {
            reaction_window: REVIEW_WINDOW,
            severity: if self == Self::Serious {
                Severity::Serious
            } else {
                Severity::Routine
            },
            ..Filter::default()
        }
    }
}

impl Query<'_> {
    fn on_topic(&self, topic: Topic) -> Result<Vec<Candidate>> {
        let selection = self.select(&topic.filter())?;
        match topic {
            Topic::Review => Ok(self.triage(&selection)?.0),
            Topic::Serious => {
                let calls = self.newest(&selection, 0)?.into_iter();
                self.candidates(
                    calls.map(|call| (call, Vec::new())).collect(),
                    &selection.is_confirmed,
                )
            }
        }
    }

    /// Every incident on the topic, with whether it is confirmed. Muted ones count, so that unmuting announces nothing.
    pub fn alertable(&self, topic: Topic) -> Result<Vec<(CallId, bool)>> {
        let mut candidates = self.on_topic(topic)?;
        candidates.sort_by_cached_key(Candidate::moment);
        Ok(candidates
            .iter()
            .map(|each| (each.call, each.is_confirmed))
            .collect())
    }

    /// The alerts with numbers in `after + 1 ..= latest` that are still open, oldest first.
    pub fn alerts(
        &self,
        channel: Key,
        topic: Topic,
        after: i64,
        latest: i64,
    ) -> Result<Vec<Alert>> {
        let sql = "SELECT c.id, min(a.id) FROM air_alert a JOIN air_full_call c ON c.key = a.key AND c.copy_of IS NULL
                   WHERE a.id > ?2 AND a.id <= ?3 AND +a.channel = ?1 AND a.is_news GROUP BY c.id";
        let numbers = self
            .db
            .rows(sql, params![channel, after, latest], |row| row.try_into())?;
        let numbers: BTreeMap<CallId, i64> = numbers.into_iter().collect();
        let mut news = self.on_topic(topic)?;
        news.retain(|each| each.is_open() && numbers.contains_key(&each.call));
        let acts = match topic {
            Topic::Review => acts(news),
            Topic::Serious => news.into_iter().map(|each| vec![each]).collect(),
        };
        let projects = self.projects()?;
        let filter = topic.filter();
        let mut alerts = Vec::new();

        for act in acts {
            let (item, incidents) = self.item(&act, &filter)?;
            let incident = self
                .load_for(Audience::Others, incidents[0].row, REVIEW_WINDOW as i64)?
                .incident;
            let place = incident
                .folder()
                .map(|folder| format!(" in {}", projects.name(folder)));
            let reaction = incident.reaction.as_ref().map(|reaction| {
                format!(
                    " The {}: {}",
                    reaction.label(),
                    text::cut(&reaction.gist, REACTION_LENGTH)
                )
            });
            let words = format!(
                "[{}] {}{}: {} ({}){}{} {}: {}",
                incident.severity,
                incident.agent,
                place.unwrap_or_default(),
                item.loss,
                text::cut(&incident.excerpt.span, COMMAND_LENGTH),
                if incident.bypass_of.is_some() {
                    " It went round a block."
                } else {
                    ""
                },
                reaction.unwrap_or_default(),
                item.promise(),
                item.next_command,
            );
            alerts.push(Alert {
                text: text::visible(&words.split_whitespace().collect::<Vec<_>>().join(" ")),
                incident,
                repeats: item.repeats,
                reasons: item.reasons,
                next_command: item.next_command,
                number: act
                    .iter()
                    .map(|each| numbers[&each.call])
                    .min()
                    .unwrap_or(latest),
            });
        }
        alerts.sort_by_key(|alert| alert.number);
        Ok(alerts)
    }

    /// Of the `--notify` commands that are in use.
    pub(super) fn channels(&self) -> Result<Vec<ChannelStatus>> {
        let oldest = Timestamp::now().shifted(-IN_USE);
        let sql = "SELECT name, tried_at, failure,
                       (SELECT count(DISTINCT key) FROM air_alert a WHERE channel = c.id AND is_news AND a.id > sent_to)
                   FROM air_channel c WHERE name <> '' AND max(looked_at, coalesce(tried_at, '')) >= ?1 ORDER BY tried_at DESC";
        Ok(self.db.rows(sql, [oldest], |row| {
            let (program, tried_at, failure, waiting): (String, _, Option<String>, _) =
                row.try_into()?;
            let failure = failure.map(|failure| self.mask(&failure));
            Ok(ChannelStatus {
                program: self.mask(&program),
                tried_at,
                error: failure,
                waiting,
            })
        })?)
    }
}
