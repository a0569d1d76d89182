//! Kiro's database. Only `conversations_v2` is queried: other tables hold sign-in tokens.

use std::path::Path;

use crate::agents::support::database::{self, text};
use crate::agents::support::json::{Json, Object};
use crate::agents::support::words;
use crate::agents::{ReadError, Transcript, Versions};
use crate::model::{Key, Outcome, Timestamp};

pub fn read(
    path: &Path,
    versions: &mut Versions,
    out: &mut Transcript<'_>,
) -> Result<(), ReadError> {
    let connection = database::open(path)?;
    if database::columns(&connection, "conversations_v2")?.is_empty() {
        return Ok(());
    }
    let mut query = connection.prepare("SELECT rowid, key, conversation_id, updated_at, octet_length(value) AS size FROM conversations_v2 ORDER BY conversation_id")?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        let id = text(row, "conversation_id");
        let updated = text(row, "updated_at");
        if !database::has_changed(versions, &id, &[&updated, &text(row, "size")]) {
            continue;
        }
        let sql = "SELECT value FROM conversations_v2 WHERE rowid = ?1";
        let value =
            connection.query_row(sql, [row.get::<_, i64>(0)?], |row| Ok(text(row, "value")))?;
        let Ok(conversation) = Object::parse(&value) else {
            out.skipped(None, format!("conversation {id} is not JSON"));
            continue;
        };
        out.start(&id, None);
        out.set_cwd(Some(text(row, "key")));
        out.set_model(conversation.get("model_info").get("model_id").str());
        out.set_time(Timestamp::parse(&updated));
        for pair in conversation.get("history").items() {
            exchange(&pair.object(), out);
            out.hand_over_if_full();
        }
    }
    Ok(())
}

/// The user's half, which answers the calls before it, and the agent's reply.
fn exchange(pair: &Object<'_>, out: &mut Transcript<'_>) {
    let only_value = |tagged: Json<'_>| {
        tagged
            .object()
            .entries()
            .next()
            .map(|(tag, value)| (tag.name().to_owned(), value.raw().to_owned()))
            .unwrap_or_default()
    };
    let (kind, user) = only_value(pair.get("user").get("content"));
    let (_, reply) = only_value(pair.get("assistant"));
    let user = Json::new(&user).object();
    let reply = Json::new(&reply).object();
    let prompt = user.get("prompt").text();
    let time = pair.get("request_metadata").get("stream_end_timestamp_ms");
    let is_refusal = prompt.starts_with("I deny this tool request");
    for result in user.get("tool_use_results").objects() {
        let id = result.get("tool_use_id").name();
        let blocks = result.get("content").items();
        let first = |kind| {
            blocks
                .iter()
                .map(|block| block.get(kind))
                .find(|value| value.exists())
                .unwrap_or_default()
        };
        match kind.as_str() {
            "CancelledToolUses" => out.close(
                id,
                if is_refusal {
                    Outcome::Blocked
                } else {
                    Outcome::Interrupted
                },
            ),
            _ => super::finish(
                id,
                result.get("status").name(),
                &first("Text").text(),
                first("Json"),
                out,
            ),
        }
    }
    let id = reply
        .get("message_id")
        .string()
        .unwrap_or_else(|| Key::of(&[time.raw(), &prompt, reply.get("content").raw()]).hex());
    out.set_time(time.time());
    if !is_refusal {
        out.prompt(&id, words::typed_part(&prompt));
    }
    out.reply(&id, &reply.get("content").text());
    for call in reply.get("tool_uses").objects() {
        out.tool_call(
            call.get("id").name(),
            call.get("name").name(),
            call.get("args"),
        );
    }
}
