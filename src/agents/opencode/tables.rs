//! OpenCode's database. Only the transcript tables are queried: others hold access tokens.

use std::collections::HashMap;
use std::path::Path;

use rusqlite::Connection;

use super::message::{Conversation, Session};
use crate::agents::support::database::{self, text};
use crate::agents::support::json::Object;
use crate::agents::{ReadError, Transcript, Versions};
use crate::model::Timestamp;

/// One generation of tables.
struct Tables {
    sessions: &'static str,
    messages: &'static str,
    message_order: &'static str,
    parts: &'static str,
    part_order: &'static str,
}

const GENERATIONS: [Tables; 2] = [
    Tables {
        sessions: "session",
        messages: "message",
        message_order: "time_created, id",
        parts: "part",
        part_order: "id",
    },
    Tables {
        sessions: "session_v2",
        messages: "session_message",
        message_order: "seq",
        parts: "session_part",
        part_order: "ordinal",
    },
];

pub fn read(
    path: &Path,
    versions: &mut Versions,
    out: &mut Transcript<'_>,
) -> Result<(), ReadError> {
    let connection = database::open(path)?;
    let mut is_known = false;
    for tables in &GENERATIONS {
        if database::columns(&connection, tables.sessions)?.is_empty() {
            continue;
        }
        is_known = true;
        let has_parts = !database::columns(&connection, tables.parts)?.is_empty();
        let activity = [tables.messages, tables.parts]
            .map(|table| database::activity(&connection, table, "data", "time_updated"));
        let [messages, parts] = activity;
        let activity = [messages?, parts?];
        let mut sessions =
            connection.prepare(&format!("SELECT * FROM {} ORDER BY id", tables.sessions))?;
        let mut rows = sessions.query([])?;
        while let Some(row) = rows.next()? {
            let session = Session {
                id: text(row, "id"),
                parent: text(row, "parent_id"),
                directory: text(row, "directory"),
                title: text(row, "title"),
                created: Timestamp::parse(&text(row, "time_created")),
                snapshots: path
                    .with_file_name("snapshot")
                    .join(crate::model::path::file_name(&text(row, "project_id"))),
            };
            let [messages, parts] = activity
                .each_ref()
                .map(|activity| activity.get(&session.id).map_or("", String::as_str));
            let state = [messages, parts, &session.title, &text(row, "time_updated")];
            if database::has_changed(
                versions,
                &format!("{} {}", tables.sessions, session.id),
                &state,
            ) {
                read_session(&connection, tables, has_parts, &session, out)?;
            }
        }
    }
    if !is_known {
        out.unknown_store();
    }
    Ok(())
}

fn read_session(
    connection: &Connection,
    tables: &Tables,
    has_parts: bool,
    session: &Session,
    out: &mut Transcript<'_>,
) -> rusqlite::Result<()> {
    let mut conversation = Conversation::start(session, out);
    // Only the row numbers are held, as the parts of one session can be hundreds of megabytes.
    let mut part_rows: HashMap<String, Vec<i64>> = HashMap::new();
    if has_parts {
        let query = format!(
            "SELECT rowid, message_id FROM {} WHERE session_id = ?1 ORDER BY {}",
            tables.parts, tables.part_order
        );
        for part in connection
            .prepare_cached(&query)?
            .query_map([&session.id], |row| {
                Ok((text(row, "message_id"), row.get(0)?))
            })?
        {
            let (message, row) = part?;
            part_rows.entry(message).or_default().push(row);
        }
    }
    let part_query = format!("SELECT data FROM {} WHERE rowid = ?1", tables.parts);
    let read_part = |row: i64| {
        connection
            .prepare_cached(&part_query)?
            .query_row([row], |row| Ok(text(row, "data")))
    };
    let mut messages = connection.prepare_cached(&format!(
        "SELECT * FROM {} WHERE session_id = ?1 ORDER BY {}",
        tables.messages, tables.message_order
    ))?;
    let mut rows = messages.query([&session.id])?;
    while let Some(row) = rows.next()? {
        let id = text(row, "id");
        let data = text(row, "data");
        let role = text(row, "type");
        let part_texts = part_rows
            .remove(&id)
            .into_iter()
            .flatten()
            .map(read_part)
            .collect::<Result<Vec<_>, _>>()?;
        let mut parse = |json| {
            Object::parse(json)
                .inspect_err(|_| {
                    out.skipped(None, format!("message {id} has a row that is not JSON"))
                })
                .ok()
        };
        let Some(data) = parse(&data) else { continue };
        let mut parts = data.get("content").objects();
        parts.extend(part_texts.iter().filter_map(|part| parse(part)));
        conversation.message(
            &id,
            data.get("role").str().as_deref().unwrap_or(&role),
            &data,
            &parts,
            out,
        );
    }
    Ok(())
}
