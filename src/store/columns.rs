//! How air's types lie in columns.

use rusqlite::ToSql;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::detect::Reason;
use crate::model::{
    Agent, Category, Dialect, Key, Outcome, ProblemKind, ReactionKind, Role, Severity,
};
use crate::model::{Timestamp, ToolKind, Vocabulary};

/// The id of a session's message or call. A session's rows lie together, in order.
pub(super) fn row_id(session: i64, number: i64) -> i64 {
    session << 32 | number
}

/// The first and the last id that a session's messages or calls can have.
pub fn session_range(session: i64) -> [i64; 2] {
    [row_id(session, 0), row_id(session, u32::MAX.into())]
}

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

stored_by_name!(
    Agent,
    Category,
    Dialect,
    Outcome,
    ProblemKind,
    ReactionKind,
    Reason,
    Role,
    Severity,
    ToolKind
);

impl ToSql for Key {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        self.0.to_sql()
    }
}

impl FromSql for Key {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_i64().map(Self)
    }
}

impl ToSql for Timestamp {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(String::from(*self).into())
    }
}

impl FromSql for Timestamp {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Self::parse(value.as_str()?).ok_or(FromSqlError::InvalidType)
    }
}

/// A value that is stored as JSON text.
pub struct AsJson<T>(pub T);

impl<T: Serialize> ToSql for AsJson<T> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        serde_json::to_string(&self.0)
            .map(Into::into)
            .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
    }
}

impl<T: DeserializeOwned> FromSql for AsJson<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?)
            .map(Self)
            .map_err(FromSqlError::other)
    }
}
