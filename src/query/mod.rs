//! One typed filter to typed, masked, capped answers.

mod alerts;
mod attention;
mod blame;
mod completeness;
mod diagnostics;
mod export;
mod filter;
mod forget;
mod ids;
mod incident;
mod list;
mod loss;
mod moment;
mod on_disk;
mod projects;
mod rate;
pub mod recover;
mod recoverable;
mod refs;
mod review;
mod search;
mod selection;
mod session;
mod show;
mod sql;
mod stats;
mod status;
mod triage;
pub mod turns;
mod walk;
mod way_back;
pub mod why;

pub use alerts::{Alert, ChannelStatus, Topic};
use std::collections::HashMap;

use anyhow::Result;
pub use attention::Mute;
pub use blame::*;
pub use completeness::{Completeness, Staleness};
pub use filter::{DEFAULT_LIMIT, Filter, Inclusion};
pub use incident::{Incident, IncidentReaction};
pub use list::IncidentList;
pub use moment::{Bound, Zone, parse_moment, parse_period};
pub use projects::Projects;
pub use rate::Rate;
pub use refs::LostRef;
pub use review::{Item, ONE_SCREEN, Outlook, Review};
use rusqlite::Connection;
pub use search::DEFAULT_MATCHES;
use serde::Serialize;
pub use show::*;
pub use sql::Cell;
pub use stats::{Counts, Dimension, Group, Recurrence, Stats};
pub use status::{AgentStatus, Status};
pub use walk::{Direction, StepType};
pub use way_back::*;

use crate::dictionary::{Dictionary, Sources};
use crate::model::Timestamp;
use crate::redact::{Redactions, Redactor};
use crate::store;

/// One consistent view of the database.
pub struct Query<'a> {
    db: Connection,
    redactor: Redactor,
    sources: &'a Sources,
    dictionary: std::cell::OnceCell<Dictionary>,
    things: std::cell::OnceCell<HashMap<String, String>>,
    staleness: Option<Staleness>,
    /// Of the whole history, once `after_catching_up` has worked it out.
    completeness: Option<Completeness>,
}

/// An answer, with a count of what was masked in it, and with what it lacks if it lacks anything.
#[derive(Debug, Serialize)]
pub struct Masked<T> {
    #[serde(flatten)]
    pub answer: T,
    #[serde(skip_serializing_if = "Redactions::is_empty")]
    pub redactions: Redactions,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completeness: Option<Completeness>,
}

impl<'a> Query<'a> {
    pub fn new(db: Connection, sources: &'a Sources, redact: bool) -> Result<Self> {
        let redactor = Redactor::new(if redact {
            sources.secrets()?
        } else {
            Vec::new()
        });
        Ok(Self {
            db,
            redactor,
            sources,
            dictionary: std::cell::OnceCell::new(),
            things: std::cell::OnceCell::new(),
            staleness: None,
            completeness: None,
        })
    }

    /// Has every answer say what it lacks.
    pub fn after_catching_up(mut self, staleness: Option<Staleness>) -> Result<Self> {
        self.staleness = staleness;
        self.completeness = Some(self.completeness(&Filter::default())?);
        self.redactor.take_counts();
        Ok(self)
    }

    pub fn last_ingest(&self) -> Result<Option<Timestamp>> {
        Ok(store::last_ingest(&self.db)?)
    }

    pub fn mask(&self, text: &str) -> String {
        self.redactor.mask(text)
    }

    fn dictionary(&self) -> Result<&Dictionary> {
        match self.dictionary.get() {
            Some(dictionary) => Ok(dictionary),
            None => Ok(self
                .sources
                .compile()
                .map(|compiled| self.dictionary.get_or_init(|| compiled))?),
        }
    }

    fn things(&self) -> Result<&HashMap<String, String>> {
        match self.things.get() {
            Some(things) => Ok(things),
            None => {
                let things = self.sources.things()?;
                Ok(self.things.get_or_init(|| things))
            }
        }
    }

    fn masked<T>(&self, answer: T) -> Masked<T> {
        Masked {
            answer,
            redactions: self.redactor.take_counts(),
            completeness: self.completeness.clone().filter(|it| !it.is_whole()),
        }
    }

    /// Names only the gaps that concern the filter.
    fn masked_for<T>(&self, filter: &Filter, answer: T) -> Result<Masked<T>> {
        let mut masked = self.masked(answer);
        if masked.completeness.is_some() {
            masked.completeness = Some(self.completeness(filter)?).filter(|it| !it.is_whole());
        }
        Ok(masked)
    }
}

impl<T> Masked<T> {
    pub fn is_complete(&self) -> bool {
        self.completeness.as_ref().is_none_or(|it| it.complete)
    }

    pub fn warnings(&self) -> Vec<String> {
        self.completeness
            .iter()
            .flat_map(Completeness::warnings)
            .collect()
    }
}

/// A time as ai-r writes it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub Timestamp);

impl Serialize for Time {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0.with_offset())
    }
}

impl rusqlite::types::FromSql for Time {
    fn column_result(value: rusqlite::types::ValueRef<'_>) -> rusqlite::types::FromSqlResult<Self> {
        Timestamp::column_result(value).map(Self)
    }
}
