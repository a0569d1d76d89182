//! How air's types lie in columns.

use rusqlite::ToSql;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Meta;
use crate::detect::Held;
use crate::ledger::ContentId;
use crate::model::{
    Agent, Asset, CallId, Category, Dialect, Evidence, Key, MessageId, Outcome, ProblemKind,
    ReactionKind, Reason, Role, SessionId, Severity, TranscriptPath,
};
use crate::model::{Timestamp, ToolKind, Vocabulary};

macro_rules! stored_by_name {
    ($($vocabulary:ty),+) => {$(
        impl ToSql for $vocabulary {
            fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
                Ok(self.name().into())
            }
        }

        impl FromSql for $vocabulary {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                value.as_str()?.parse().map_err(FromSqlError::other)
            }
        }
    )+};
}

impl ToSql for Agent {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(self.name().into())
    }
}

impl FromSql for Agent {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Self::named(value.as_str()?).map_err(FromSqlError::other)
    }
}

stored_by_name!(
    crate::model::Author,
    Asset,
    Held,
    Category,
    Dialect,
    Evidence,
    Meta,
    Outcome,
    ProblemKind,
    ReactionKind,
    Reason,
    Role,
    Severity,
    ToolKind
);

macro_rules! stored_as_integer {
    ($($wrapper:ty),+) => {$(
        impl ToSql for $wrapper {
            fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
                self.0.to_sql()
            }
        }

        impl FromSql for $wrapper {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                value.as_i64().map(Self)
            }
        }
    )+};
}

stored_as_integer!(CallId, ContentId, Key, MessageId, SessionId);

impl ToSql for Timestamp {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(String::from(*self).into())
    }
}

/// From a `ts` column, or from a `millis` column, which is faster.
impl FromSql for Timestamp {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let time = match value {
            ValueRef::Integer(millis) => Self::from_millis(millis),
            text => Self::parse(text.as_str()?),
        };
        time.ok_or(FromSqlError::InvalidType)
    }
}

/// A value that is stored as JSON text.
pub struct AsJson<T>(pub T);

impl<T: Serialize> AsJson<T> {
    pub(super) fn text(&self) -> rusqlite::Result<String> {
        serde_json::to_string(&self.0)
            .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
    }
}

impl<T: Serialize> ToSql for AsJson<T> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        self.text().map(Into::into)
    }
}

impl<T: DeserializeOwned> FromSql for AsJson<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?)
            .map(Self)
            .map_err(FromSqlError::other)
    }
}

impl FromSql for TranscriptPath {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str().map(Self::new)
    }
}
