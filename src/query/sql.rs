//! The user's own SQL, which can only read.

use anyhow::{Result, anyhow, bail};
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Error, ErrorCode};
use serde::Serialize;

use super::Query;
use crate::model::InvalidArgument;

const READING_PRAGMAS: [&str; 6] = [
    "table_info",
    "table_xinfo",
    "table_list",
    "index_list",
    "index_info",
    "index_xinfo",
];
const VIEWS: [&str; 5] = [
    "sessions",
    "messages",
    "tool_calls",
    "file_operations",
    "incidents",
];
const READ_ONLY: &str =
    "`air sql` only reads: it refuses writes, ATTACH, VACUUM and pragmas that change anything";

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Cell {
    Null,
    Integer(i64),
    Real(f64),
    Text(String),
}

fn authorize(context: AuthContext<'_>) -> Authorization {
    match context.action {
        AuthAction::Select
        | AuthAction::Read { .. }
        | AuthAction::Function { .. }
        | AuthAction::Recursive => Authorization::Allow,
        AuthAction::Pragma {
            pragma_name,
            pragma_value,
        } if READING_PRAGMAS
            .iter()
            .any(|name| pragma_name.eq_ignore_ascii_case(name))
            || (pragma_value.is_none()
                && ["user_version", "integrity_check", "quick_check"].contains(&pragma_name)) =>
        {
            Authorization::Allow
        }
        _ => Authorization::Deny,
    }
}

fn explain(error: Error) -> anyhow::Error {
    match error {
        Error::MultipleStatement => {
            InvalidArgument("`air sql` runs one statement at a time".into()).into()
        }
        Error::InvalidParameterCount(..) => {
            InvalidArgument("`air sql` has no values for parameters".into()).into()
        }
        Error::SqlInputError { error, .. } | Error::SqliteFailure(error, _)
            if error.code == ErrorCode::AuthorizationForStatementDenied =>
        {
            anyhow!(READ_ONLY)
        }
        Error::SqlInputError { msg, .. } | Error::SqliteFailure(_, Some(msg))
            if msg.ends_with("because it is a view") =>
        {
            anyhow!(READ_ONLY)
        }
        Error::SqlInputError { msg, .. } | Error::SqliteFailure(_, Some(msg)) => {
            anyhow!("SQL error: {msg}")
        }
        other => other.into(),
    }
}

/// Adds the names that the query could have meant.
fn with_names(db: &Connection, sql: &str, error: anyhow::Error) -> anyhow::Error {
    let message = error.to_string();
    let sql = sql.to_lowercase();
    let columns = |view: &&str| {
        let statement = db.prepare(&format!("SELECT * FROM {view}")).ok()?;
        Some(format!(
            "{view} has: {}",
            statement.column_names().collect::<Vec<_>>().join(", ")
        ))
    };
    let names: Vec<String> = if message.contains("no such column") {
        VIEWS
            .iter()
            .filter(|view| sql.contains(**view))
            .filter_map(columns)
            .collect()
    } else if message.contains("no such table") {
        vec![format!("the views are: {}", VIEWS.join(", "))]
    } else {
        Vec::new()
    };
    if names.is_empty() {
        error
    } else {
        anyhow!("{message}; {}", names.join("; "))
    }
}

impl Query<'_> {
    /// Hands `consume` the column names and the rows, whose text is masked.
    pub fn sql<T>(
        mut self,
        sql: &str,
        consume: impl FnOnce(&[String], &mut dyn Iterator<Item = Result<Vec<Cell>>>) -> Result<T>,
    ) -> Result<T> {
        self.db.authorizer(Some(authorize))?;
        let mut statement = self
            .db
            .prepare(sql)
            .map_err(|error| with_names(&self.db, sql, explain(error)))?;
        if !statement.readonly() {
            bail!(READ_ONLY);
        }
        let columns: Vec<String> = statement.column_names().map(str::to_owned).collect();
        if columns.is_empty() {
            bail!(InvalidArgument("the query is empty".into()));
        }
        let cell = |value: ValueRef<'_>| match value {
            ValueRef::Null => Cell::Null,
            ValueRef::Integer(number) => Cell::Integer(number),
            ValueRef::Real(number) => Cell::Real(number),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
                Cell::Text(self.redactor.mask(&String::from_utf8_lossy(bytes)))
            }
        };
        let rows = statement.query_map([], |row| {
            (0..columns.len())
                .map(|index| row.get_ref(index).map(cell))
                .collect()
        });
        consume(
            &columns,
            &mut rows.map_err(explain)?.map(|row| row.map_err(explain)),
        )
    }
}
