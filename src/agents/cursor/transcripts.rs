//! Cursor's transcripts, as JSON Lines or as text. Both can be rewritten, so they are read whole.

use std::collections::BTreeMap;
use std::path::Path;

use chrono::{NaiveDateTime, TimeDelta};

use super::Occurrences;
use crate::agents::support::json::{Json, Object};
use crate::agents::support::{files, words};
use crate::agents::{ReadError, Transcript};
use crate::model::{Key, Outcome, Timestamp, TitleRank};

#[derive(Default)]
struct Turn {
    is_users: bool,
    text: String,
    /// Each call's tool, and its input as JSON.
    calls: Vec<(String, String)>,
    line: i64,
}

pub fn read(path: &Path, out: &mut Transcript<'_>) -> Result<(), ReadError> {
    let parent = (files::folder_name(path, 1) == "subagents").then(|| files::folder_name(path, 2));
    out.start(files::stem(path), parent);
    let mut chat = Chat {
        is_subagent: parent.is_some(),
        ..Chat::default()
    };
    if !files::has_extension(path, "txt") {
        return files::for_each_line(path, 1, out, |record, line, out| {
            let record = Object::parse(record)?;
            match json_turn(&record, line) {
                Some(turn) => chat.turn(&turn, out),
                None if matches!(record.kind(), "turn_ended" | "error") => {}
                None => out.unknown_record(),
            }
            Ok(())
        });
    }
    let text = files::read_text(path)?;
    // The rest of a last line may still be on its way, and so may the end of an open prompt.
    let mut turns = text_turns(&text[..text.rfind('\n').map_or(0, |end| end + 1)]);
    turns.pop_if(|last| {
        last.is_users && last.text.contains("<user_query>") && !last.text.contains("</user_query>")
    });
    turns.iter().for_each(|turn| chat.turn(turn, out));
    Ok(())
}

#[derive(Default)]
struct Chat {
    is_subagent: bool,
    occurrences: Occurrences,
    /// A chat that is moved gets a new id. Its calls are known by all that came before them, once a time makes that unique.
    history: Option<Key>,
}

impl Chat {
    fn turn(&mut self, turn: &Turn, out: &mut Transcript<'_>) {
        let Self {
            is_subagent,
            occurrences,
            history,
        } = self;
        out.line = Some(turn.line);
        let time = if turn.is_users {
            words::inside(&turn.text, "timestamp").and_then(parse_time)
        } else {
            None
        };
        out.set_time(time);
        *history = history
            .or(time.map(|_| Key::default()))
            .map(|before| Key::of(&[&before.hex(), &turn.text]));
        if turn.is_users {
            let typed = words::inside(&turn.text, "user_query")
                .unwrap_or_else(|| words::typed_part(&turn.text));
            if *is_subagent {
                out.title(TitleRank::Prompt, typed)
            } else {
                occurrences.prompt(typed, out)
            }
            return;
        }
        let text = turn.text.replace("[REDACTED]", "");
        if !text.trim().is_empty() || !turn.calls.is_empty() {
            occurrences.reply(&text, out);
        }
        for (tool, input) in &turn.calls {
            *history = history.map(|before| Key::of(&[&before.hex(), input]));
            let mut call = occurrences.call("", tool, Json::new(input), out);
            if let (Some(keys), Some(history)) = (&mut call.keys, *history) {
                (keys.public, keys.record) = (history, history);
            }
            out.call(call);
            out.close("", Outcome::Unknown);
        }
        out.hand_over_if_full();
    }
}

/// Reads `Monday, Sep 21, 2026, 5:32 PM (UTC+8)`.
pub(super) fn parse_time(text: &str) -> Option<Timestamp> {
    let (local, zone) = text.split_once(", ")?.1.split_once(" (UTC")?;
    let local = NaiveDateTime::parse_from_str(local, "%B %d, %Y, %I:%M %p").ok()?;
    let mut fields = zone
        .trim_end_matches(')')
        .trim_start_matches(['+', '-'])
        .split(':')
        .map(|field| i64::from(field.parse::<u8>().unwrap_or(0)));
    let minutes = (fields.next()? * 60 + fields.next().unwrap_or(0))
        * if zone.starts_with('-') { -1 } else { 1 };
    Timestamp::from_millis(
        local
            .checked_sub_signed(TimeDelta::minutes(minutes))?
            .and_utc()
            .timestamp_millis(),
    )
}

fn json_turn(record: &Object<'_>, line: i64) -> Option<Turn> {
    let role = record.get("role").name();
    let content = record.get("message").get("content");
    let calls = content
        .objects()
        .into_iter()
        .filter(|block| block.kind() == "tool_use");
    matches!(role, "user" | "assistant").then(|| Turn {
        is_users: role == "user",
        text: content.text().into_owned(),
        calls: calls
            .map(|call| {
                (
                    call.get("name").name().to_owned(),
                    call.get("input").raw().to_owned(),
                )
            })
            .collect(),
        line,
    })
}

fn text_turns(text: &str) -> Vec<Turn> {
    let mut turns: Vec<Turn> = Vec::new();
    let mut lines = (1..).zip(text.lines()).peekable();
    let is_marker = |line: &str| {
        matches!(line, "user:" | "assistant:")
            || words::starts_with_any(line, &["[Tool call] ", "[Tool result]"])
    };
    while let Some((number, line)) = lines.next() {
        match (line, turns.last_mut()) {
            ("user:" | "assistant:", _) => turns.push(Turn {
                is_users: line == "user:",
                line: number,
                ..Turn::default()
            }),
            (_, Some(turn)) if line.starts_with("[Tool call] ") => {
                let block = std::iter::from_fn(|| lines.next_if(|(_, line)| !is_marker(line)))
                    .map(|(_, line)| line);
                let arguments = text_arguments(block);
                if arguments != "{}" || lines.peek().is_some() {
                    turn.calls
                        .push((line["[Tool call] ".len()..].to_owned(), arguments));
                }
            }
            (_, Some(turn)) if !words::starts_with_any(line, &["[Thinking]", "[Tool result]"]) => {
                turn.text.extend([line, "\n"])
            }
            _ => {}
        }
    }
    turns
}

/// The lines `  name: value` as a JSON object. A value runs on until the next name.
fn text_arguments<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let mut arguments: Vec<(&str, String)> = Vec::new();
    for line in lines {
        let named = line
            .strip_prefix("  ")
            .and_then(|line| line.split_once(": "));
        match (
            named.filter(|(name, _)| {
                name.bytes()
                    .all(|byte| byte.is_ascii_lowercase() || byte == b'_')
            }),
            arguments.last_mut(),
        ) {
            (Some((name, value)), _) => arguments.push((name, value.to_owned())),
            (None, Some((_, value))) => value.extend(["\n", line]),
            (None, None) => {}
        }
    }
    serde_json::to_string(
        &arguments
            .iter()
            .rev()
            .map(|(name, value)| (name, value.trim_end()))
            .collect::<BTreeMap<_, _>>(),
    )
    .unwrap_or_default()
}
