//! Sends records to PostgreSQL. No other part of air uses the network.

mod address;
mod certificate;
mod connection;
mod passfile;
mod schema;
mod settings;
mod tls;

use std::collections::BTreeMap;

pub use address::Address;
use anyhow::{Context, Result};
use connection::Connection;

use crate::exchange::{CallCount, Record};
use crate::model::{Key, vocabulary};

pub const BATCH_SIZE: usize = 500;

/// The classes of errors that one row can cause: bad data, a constraint, a size limit, and a trigger's objection.
const FAULTS_OF_A_ROW: [&str; 4] = ["22", "23", "54", "P0"];

vocabulary! {
    Table, "table" { Incidents = "incidents", CallCounts = "call_counts" }
}

pub struct Server {
    connection: Connection,
    name: String,
    id: Key,
}

/// A record or a count, as it is sent.
pub struct Row {
    pub key: Key,
    /// Changes when the server must hear of it again.
    pub digest: Key,
    /// What to call it if the server refuses it.
    pub name: String,
    json: String,
}

impl Server {
    pub fn connect(address: &Address) -> Result<Self> {
        let mut connection = address
            .connect()
            .with_context(|| format!("cannot connect to {address}"))?;
        let id = connection
            .ask(schema::prepare)
            .with_context(|| format!("cannot set up air's tables on {address}"))?;
        Ok(Self {
            connection,
            name: address.to_string(),
            id,
        })
    }

    pub fn id(&self) -> Key {
        self.id
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Sends every row that the server takes, and gives the place of each other one with the server's reason.
    pub fn upsert(&mut self, table: Table, rows: &[Row]) -> Result<BTreeMap<usize, String>> {
        let mut refused = BTreeMap::new();
        let mut batches = Vec::from_iter(Some(0..rows.len()).filter(|all| !all.is_empty()));
        while let Some(batch) = batches.pop() {
            let Err(error) = self.upsert_whole(table, &rows[batch.clone()]) else {
                continue;
            };
            let of_a_row = error
                .downcast_ref()
                .and_then(postgres::Error::as_db_error)
                .filter(|fault| {
                    FAULTS_OF_A_ROW
                        .iter()
                        .any(|class| fault.code().code().starts_with(class))
                });
            let middle = batch.start.midpoint(batch.end);
            match of_a_row {
                Some(fault) if batch.len() == 1 => {
                    _ = refused.insert(batch.start, fault.message().to_owned())
                }
                Some(_) => batches.extend([middle..batch.end, batch.start..middle]),
                None => return Err(error.context(format!("cannot push to {}", self.name))),
            }
        }
        Ok(refused)
    }

    /// One statement, so that the rows arrive all or not at all.
    fn upsert_whole(&mut self, table: Table, rows: &[Row]) -> Result<u64> {
        let lines: Vec<String> = rows.iter().map(|row| without_nul(&row.json)).collect();
        let sql = match table {
            Table::Incidents => schema::upsert_incidents(),
            Table::CallCounts => schema::UPSERT_COUNTS.to_owned(),
        };
        self.connection
            .ask(move |client| Ok(client.execute(&sql, &[&format!("[{}]", lines.join(","))])?))
    }

    /// How many of the keys have no row.
    pub fn missing(&mut self, table: Table, keys: &[Key]) -> Result<u64> {
        let sql = format!(
            "SELECT count(*) FROM unnest($1::text[]) sent WHERE NOT EXISTS (SELECT FROM {table} WHERE key = sent)"
        );
        let keys = hex(keys);
        let count = self
            .connection
            .ask(move |client| Ok(client.query_one(&sql, &[&keys])?.try_get::<_, i64>(0)?));
        Ok(count
            .with_context(|| format!("cannot read {}", self.name))?
            .try_into()?)
    }

    /// The key and the machine of every row.
    pub fn holdings(&mut self, table: Table) -> Result<Vec<(Key, String)>> {
        let sql = format!("SELECT key, machine FROM {table}");
        let rows = self
            .connection
            .ask(move |client| Ok(client.query(&sql, &[])?));
        let holding = |row: &postgres::Row| {
            Some((Key::from_hex(row.try_get(0).ok()?)?, row.try_get(1).ok()?))
        };
        Ok(rows
            .with_context(|| format!("cannot read {}", self.name))?
            .iter()
            .filter_map(holding)
            .collect())
    }

    pub fn erase(&mut self, table: Table, keys: &[Key]) -> Result<u64> {
        let sql = format!("DELETE FROM {table} WHERE key = ANY($1)");
        let keys = hex(keys);
        let erased = self
            .connection
            .ask(move |client| Ok(client.execute(&sql, &[&keys])?));
        erased.with_context(|| {
            format!(
                "cannot erase rows on {}, which takes the right to DELETE",
                self.name
            )
        })
    }
}

impl From<Record> for Row {
    fn from(record: Record) -> Self {
        Self {
            key: record.key,
            digest: record.digest(),
            json: record.to_line(),
            name: format!("incident {}", record.id),
        }
    }
}

impl From<CallCount> for Row {
    fn from(count: CallCount) -> Self {
        let json = count.to_line();
        let name = format!(
            "the count of calls of session {} at {}",
            count.session_id, count.hour
        );
        Self {
            key: count.key,
            digest: Key::of(&[&json]),
            name,
            json,
        }
    }
}

fn hex(keys: &[Key]) -> Vec<String> {
    keys.iter().map(|key| key.hex()).collect()
}

/// PostgreSQL's text cannot hold NUL. `?` has the same length, so the hit's offsets stay true.
fn without_nul(json: &str) -> String {
    json.split("\\\\")
        .map(|piece| piece.replace("\\u0000", "?"))
        .collect::<Vec<_>>()
        .join("\\\\")
}
