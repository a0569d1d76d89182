//! One typed filter to typed, masked, capped answers.

mod blame;
mod diagnostics;
mod export;
mod filter;
mod forget;
mod ids;
mod incident;
mod list;
mod moment;
pub mod recover;
mod selection;
mod session;
mod show;
mod sql;
mod stats;
mod status;
mod walk;
mod way_back;
pub mod why;

use anyhow::Result;
pub use blame::*;
pub use filter::{DEFAULT_LIMIT, DEFAULT_WINDOW, Filter, Inclusion};
pub use incident::{Incident, IncidentReaction};
pub use list::IncidentList;
pub use moment::{Bound, Zone, parse_moment, parse_period};
use rusqlite::Connection;
use serde::Serialize;
pub use show::*;
pub use sql::Cell;
pub use stats::{Dimension, Group, Recurrence, Stats};
pub use status::{AgentStatus, Status};
pub use walk::{Direction, StepType};
pub use way_back::*;

use crate::dictionary::{Dictionary, Sources};
use crate::model::{Key, Timestamp};
use crate::redact::{Redactions, Redactor};
use crate::store;

/// One consistent view of the database.
pub struct Query<'a> {
    db: Connection,
    redactor: Redactor,
    sources: &'a Sources,
    dictionary: std::cell::OnceCell<Dictionary>,
}

/// An answer, with a count of what was masked in it.
#[derive(Debug, Serialize)]
pub struct Masked<T> {
    #[serde(flatten)]
    pub answer: T,
    #[serde(skip_serializing_if = "Redactions::is_empty")]
    pub redactions: Redactions,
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
        })
    }

    pub fn last_ingest(&self) -> Result<Option<Timestamp>> {
        Ok(store::last_ingest(&self.db)?)
    }

    pub fn is_pushed(&self, server: Key, key: Key, digest: Key) -> Result<bool> {
        Ok(store::is_pushed(&self.db, server, key, digest)?)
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

    fn masked<T>(&self, answer: T) -> Masked<T> {
        Masked {
            answer,
            redactions: self.redactor.take_counts(),
        }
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
