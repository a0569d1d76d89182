//! The IDE's database. Only `cursorDiskKV` is queried: the other table holds sign-in data.

use std::collections::HashSet;
use std::path::Path;

use rusqlite::{Connection, OptionalExtension};

use super::Occurrences;
use crate::agents::support::database::{self, text};
use crate::agents::support::json::{Json, Object};
use crate::agents::support::words;
use crate::agents::{ReadError, Transcript, Versions};
use crate::model::{Outcome, TitleRank};

pub fn read(
    path: &Path,
    versions: &mut Versions,
    out: &mut Transcript<'_>,
) -> Result<(), ReadError> {
    let connection = database::open(path)?;
    if database::columns(&connection, "cursorDiskKV")?.is_empty() {
        return Ok(());
    }
    for (key, state) in keys(&connection, "composerData:")? {
        let chat = &key["composerData:".len()..];
        let (bubbles, mut states): (Vec<String>, Vec<String>) =
            keys(&connection, &format!("bubbleId:{chat}:"))?
                .into_iter()
                .unzip();
        states.push(state);
        if database::has_changed(versions, chat, &[&states.join(" ")]) {
            read_chat(&connection, chat, bubbles, out)?;
        }
    }
    Ok(())
}

/// The keys that start with `prefix`, each with its row number and size: a row that is replaced or updated changes one.
fn keys(connection: &Connection, prefix: &str) -> rusqlite::Result<Vec<(String, String)>> {
    let mut query = connection.prepare_cached(
        "SELECT key, rowid || '/' || coalesce(octet_length(value), 0) FROM cursorDiskKV WHERE key >= ?1 AND key < ?1 || char(1114111) ORDER BY key",
    )?;
    query
        .query_map([prefix], |row| Ok((text(row, "key"), row.get(1)?)))?
        .collect()
}

fn value(connection: &Connection, key: &str) -> rusqlite::Result<String> {
    let mut query = connection.prepare_cached("SELECT value FROM cursorDiskKV WHERE key = ?1")?;
    Ok(query
        .query_row([key], |row| Ok(text(row, "value")))
        .optional()?
        .unwrap_or_default())
}

fn read_chat(
    connection: &Connection,
    id: &str,
    stored: Vec<String>,
    out: &mut Transcript<'_>,
) -> rusqlite::Result<()> {
    let data = value(connection, &format!("composerData:{id}"))?;
    let data = Json::new(&data).object();
    out.start(id, None);
    out.title(TitleRank::Generated, &data.get("name").text());
    out.set_cwd(
        data.get("workspaceIdentifier")
            .get("uri")
            .get("fsPath")
            .str(),
    );
    out.set_model(
        data.get("modelConfig")
            .get("modelName")
            .str()
            .filter(|model| model != "default"),
    );
    out.set_time(data.get("createdAt").time());
    let mut chat = Chat {
        id,
        occurrences: Occurrences::default(),
        has_open_reply: false,
    };
    data.get("conversation")
        .items()
        .into_iter()
        .for_each(|bubble| chat.bubble(&bubble.object(), out));
    for key in bubble_order(connection, id, &data, stored)? {
        chat.bubble(&Json::new(&value(connection, &key)?).object(), out);
    }
    Ok(())
}

/// The listed bubbles, with those that the list lacks put in by their time.
fn bubble_order(
    connection: &Connection,
    id: &str,
    data: &Object<'_>,
    stored: Vec<String>,
) -> rusqlite::Result<Vec<String>> {
    let bubble_keys = |headers: Json<'_>| -> Vec<String> {
        headers
            .objects()
            .iter()
            .map(|header| format!("bubbleId:{id}:{}", header.get("bubbleId").name()))
            .collect()
    };
    let mut order = bubble_keys(data.get("fullConversationHeadersOnly"));
    for (piece, _) in keys(connection, &format!("composerConvHeaders:{id}:"))? {
        order.extend(bubble_keys(Json::new(&value(connection, &piece)?)));
    }
    let mut listed = HashSet::new();
    order.retain(|key| listed.insert(key.clone()));
    let unlisted: Vec<String> = stored
        .into_iter()
        .filter(|key| !listed.contains(key))
        .collect();
    if unlisted.is_empty() {
        return Ok(order);
    }
    let mut timed = Vec::new();
    let mut latest = None;
    for (position, key) in order.iter().chain(&unlisted).enumerate() {
        let time = Json::new(&value(connection, key)?).get("createdAt").time();
        latest = latest.max(time);
        timed.push((
            if position < order.len() {
                latest
            } else {
                time.or(latest)
            },
            key.clone(),
        ));
    }
    timed.sort_by_key(|(time, _)| *time);
    Ok(timed.into_iter().map(|(_, key)| key).collect())
}

struct Chat<'a> {
    id: &'a str,
    occurrences: Occurrences,
    /// The last bubble was the agent's text, which a call goes with.
    has_open_reply: bool,
}

impl Chat<'_> {
    fn bubble(&mut self, bubble: &Object<'_>, out: &mut Transcript<'_>) {
        out.set_time(bubble.get("createdAt").time());
        if out.cwd().is_none() {
            out.set_cwd(
                bubble
                    .get("workspaceUris")
                    .items()
                    .first()
                    .and_then(|uri| uri.str())
                    .map(|uri| words::path_of_url(&uri)),
            );
        }
        let text = bubble.get("text").text();
        let tool = bubble.get("toolFormerData").object();
        if bubble.get("type").int() == Some(1) {
            self.has_open_reply = false;
            return self.occurrences.prompt(&text, out);
        }
        let is_call = tool.get("name").exists();
        if !text.trim().is_empty() || (is_call && !self.has_open_reply) {
            self.occurrences.reply(&text, out);
            self.has_open_reply = true;
        }
        if is_call {
            self.has_open_reply = false;
            self.call(&tool, out);
            out.hand_over_if_full();
        }
    }

    fn call(&mut self, tool: &Object<'_>, out: &mut Transcript<'_>) {
        let id = tool.get("toolCallId").name();
        let parameters = tool.get("params");
        let input = if parameters.raw().contains("command") {
            parameters
        } else {
            tool.get("rawArgs").or(parameters)
        };
        let call = self
            .occurrences
            .call(id, tool.get("name").name(), input, out);
        out.call(call);
        let result = tool.get("result").unwrapped();
        let result = Json::new(&result).object();
        let extra = tool.get("additionalData").object();
        let outcome = match tool.get("status").name() {
            _ if tool.get("userDecision").is("rejected")
                || result.get("rejected").is_true()
                || extra.get("status").is("rejected") =>
            {
                Outcome::Blocked
            }
            "error" => Outcome::Failed,
            "cancelled" => Outcome::Interrupted,
            "completed" => result
                .first("exitCodeV2 exitCode")
                .int()
                .map_or(Outcome::Ok, Outcome::of_exit_code),
            _ => Outcome::Unknown,
        };
        out.result(
            out.awaited(id)
                .ended(outcome)
                .printing(|| result.get("output").text())
                .for_good(),
        );
        if let Some(child) = extra.get("subagentComposerId").string() {
            out.switch_to_subagent(&child, self.id);
            out.switch_to(self.id);
        }
    }
}
