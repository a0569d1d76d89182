//! Codex: one rollout a thread, bare, in envelopes or paginated.

mod calls;
mod changes;
mod outcome;

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::support::document::Document;
use super::support::json::{Json, Nested, Object, record};
use super::support::{files, words};
use super::{Format, LogReader, ReadError, Reader, Root, Source, Transcript};
use crate::ledger::Fidelity;
use crate::model::{Agent, Key, TitleRank};

pub const READER: Reader = Reader {
    agent: Agent::CODEX,
    version: 3,
    variables: &["CODEX_HOME"],
    shell_output: Fidelity::EXACT,
    roots: |home| {
        let roots = |folder: std::path::PathBuf| {
            [
                Root::new(folder.join("sessions"), 6),
                Root::new(folder.join("archived_sessions"), 6),
                Root::new(folder.join("session_index.jsonl"), 0),
            ]
        };
        home.folders("CODEX_HOME", ".codex")
            .into_iter()
            .chain([home
                .folder
                .join("Library/Developer/Xcode/CodingAssistant/codex")])
            .flat_map(roots)
            .collect()
    },
    by_path: |path| match files::name(path) {
        "session_index.jsonl" => Some(Source::new(path, Titles::FORMAT)),
        name if name.ends_with(".jsonl.zst") => {
            (!path.with_extension("").exists()).then(|| rollout(path))
        }
        name if name.ends_with(".json") && name.starts_with("rollout-") => {
            Some(Source::new(path, Format::Document(read_document)))
        }
        name => name.ends_with(".jsonl").then(|| rollout(path)),
    },
    by_content: |path, sample| {
        if sample.has("session items") {
            Some(Source::new(path, Format::Document(read_document)))
        } else if sample.has("id thread_name") {
            Some(Source::new(path, Titles::FORMAT))
        } else {
            (sample.has("type payload") || sample.has("record_type")).then(|| rollout(path))
        }
    },
};

/// The thread id in `rollout-<time>-<thread>[_<rollout>].jsonl`.
fn thread_of(path: &Path) -> &str {
    let name = files::stem(path).split('_').next().unwrap_or_default();
    name.strip_prefix("rollout-")
        .and_then(|rest| rest.get("2026-01-01T00-00-00-".len()..))
        .unwrap_or(files::stem(path))
}

fn rollout(path: &Path) -> Source {
    Source::new(path, Rollout::FORMAT).in_family(thread_of(path))
}

record! { "snake_case",
    struct Line {
        r#type: Json<'a>,
        timestamp: Json<'a>,
        ordinal: Json<'a>,
        metadata: Json<'a>,
        record_type: Json<'a>,
        payload: Nested<Payload<'a>>,
    }
    struct Payload {
        r#type: Json<'a>,
        role: Json<'a>,
        content: Json<'a>,
        name: Json<'a>,
        namespace: Json<'a>,
        call_id: Json<'a>,
        arguments: Json<'a>,
        input: Json<'a>,
        action: Json<'a>,
        output: Json<'a>,
        item: Json<'a>,
        exit_code: Json<'a>,
        status: Json<'a>,
        aggregated_output: Json<'a>, changes: Json<'a>, success: Json<'a>,
        cwd: Json<'a>,
        model: Json<'a>,
        internal_chat_message_metadata_passthrough: Json<'a>,
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Rollout {
    thread: String,
    has_header: bool,
    is_subagent: bool,
    /// Lines before this ordinal are a copy of the parent's history.
    own_history_start: i64,
    /// The reply that is still making calls. A result or a prompt ends it.
    open_reply: Option<String>,
    /// The reply that a command belongs to if only its end is recorded.
    last_reply: String,
    /// Tells apart messages of the same words, where lines have no time.
    untimed_messages: u64,
    calls: calls::Calls,
}

impl LogReader for Rollout {
    fn new(path: &Path) -> Self {
        Self {
            thread: thread_of(path).to_owned(),
            ..Self::default()
        }
    }

    fn record(&mut self, record: &str, out: &mut Transcript<'_>) -> serde_json::Result<()> {
        if is_for_display(record) {
            return Ok(());
        }
        let line: Line<'_> = serde_json::from_str(record)?;
        let kind = line.r#type.name();
        let is_envelope = [
            "response_item",
            "event_msg",
            "turn_context",
            "session_meta",
            "compacted",
            "world_state",
        ]
        .contains(&kind);
        let bare: Payload<'_> = if is_envelope {
            Payload::default()
        } else {
            serde_json::from_str(record)?
        };
        out.switch_to(&self.thread);
        out.set_time(line.timestamp.time());
        match kind {
            "session_meta" => self.header(&Json::new(record).get("payload").object(), out),
            "" if !line.record_type.exists() => self.header(&Json::new(record).object(), out),
            _ if line
                .ordinal
                .int()
                .is_some_and(|ordinal| ordinal < self.own_history_start) => {}
            "turn_context" => {
                out.set_cwd(line.payload.cwd.str());
                out.set_model(line.payload.model.str());
            }
            "event_msg" => self.event(&line.payload, out),
            _ if line.metadata.exists() && line.metadata.get("compaction_output").is_true() => {}
            "response_item" => self.item(&line.payload, line.timestamp.name(), out),
            "" | "compacted" | "world_state" | "token_usage_record" => {}
            _ => self.item(&bare, line.timestamp.name(), out),
        }
        Ok(())
    }
}

impl Rollout {
    fn header(&mut self, header: &Object<'_>, out: &mut Transcript<'_>) {
        let Some(id) = header.get("id").string() else {
            return out.unknown_record();
        };
        if std::mem::replace(&mut self.has_header, true) {
            return;
        }
        let parent = header
            .get("source")
            .get("subagent")
            .get("thread_spawn")
            .get("parent_thread_id")
            .or(header.get("parent_thread_id"))
            .string();
        self.is_subagent = parent.is_some();
        self.own_history_start = header
            .get("subagent_history_start_ordinal")
            .int()
            .unwrap_or_default();
        self.thread = id;
        out.start(&self.thread, parent.as_deref());
        out.set_time(header.get("timestamp").time());
        out.set_cwd(header.get("cwd").str());
        out.set_branch(header.get("git").get("branch").str());
    }

    fn event(&mut self, event: &Payload<'_>, out: &mut Transcript<'_>) {
        match event.r#type.name() {
            "exec_command_end" => {
                let outcome = outcome::of_status(event.status.name(), event.exit_code.int());
                out.result(
                    out.awaited(event.call_id.name())
                        .ended(outcome)
                        .printing(|| event.aggregated_output.text()),
                );
            }
            "patch_apply_end" => {
                let outcome = changes::outcome(event.status.name(), event.success.is_true());
                self.calls.patched(
                    event.call_id.name(),
                    outcome,
                    event.changes,
                    &self.last_reply,
                    out,
                );
            }
            "item_completed" => self
                .calls
                .completed(&event.item.object(), &self.last_reply, out),
            _ => {}
        }
    }

    fn item(&mut self, item: &Payload<'_>, time: &str, out: &mut Transcript<'_>) {
        let call_id = item.call_id.name();
        match item.r#type.name() {
            "message" if item.role.is("assistant") => {
                let text = item.content.text();
                if !text.trim().is_empty() {
                    let id = self.message_id(time, &text);
                    self.reply(id, &text, out);
                }
            }
            "message" if item.role.is("user") => self.user_message(item, time, out),
            kind @ ("function_call" | "custom_tool_call" | "local_shell_call") => {
                let id = self
                    .open_reply
                    .take()
                    .unwrap_or_else(|| self.message_id(time, call_id));
                self.reply(id, "", out);
                let name = item.name.name();
                match (kind, name) {
                    ("local_shell_call", _) => out.tool_call(call_id, kind, item.action),
                    ("custom_tool_call", "exec") => {
                        self.calls.script(call_id, &item.input.text(), out)
                    }
                    _ if item.namespace.name().starts_with("mcp") => {
                        let name =
                            format!("{}__{name}", item.namespace.name().trim_end_matches('_'));
                        self.calls.direct(call_id, &name, item.arguments, out);
                    }
                    _ => self
                        .calls
                        .direct(call_id, name, item.arguments.or(item.input), out),
                }
            }
            "function_call_output" | "custom_tool_call_output" | "local_shell_call_output" => {
                self.open_reply = None;
                self.calls.output(call_id, item.output, out);
            }
            "message" | "reasoning" | "agent_message" | "web_search_call" | "ghost_snapshot" => {}
            _ => out.unknown_record(),
        }
    }

    fn user_message(&mut self, item: &Payload<'_>, time: &str, out: &mut Transcript<'_>) {
        self.open_reply = None;
        let kinds = item
            .internal_chat_message_metadata_passthrough
            .get("content_item_kinds");
        let blocks = item.content.items();
        let blocks = if blocks.is_empty() {
            vec![item.content]
        } else {
            blocks
        };
        let texts: Vec<_> = blocks.into_iter().map(Json::text).collect();
        if out.cwd().is_none() {
            out.set_cwd(
                texts
                    .iter()
                    .filter(|text| text.starts_with("<environment_context>"))
                    .find_map(|text| words::inside(text, "cwd")),
            );
        }
        let typed = texts
            .iter()
            .map(|text| words::typed_part(text))
            .filter(|text| !text.starts_with("# AGENTS.md instructions"));
        // The IDE extension puts the open files before the request.
        let typed: Vec<&str> = typed
            .map(|text| {
                text.rsplit("## My request for Codex:")
                    .next()
                    .unwrap_or(text)
            })
            .collect();
        let typed = typed.join("\n");
        if self.is_subagent {
            out.title(TitleRank::Generated, &typed);
        } else if !kinds.exists() || kinds.raw().contains("\"user.") {
            out.prompt(&self.message_id(time, &typed), &typed);
        }
    }

    /// Messages have no ids. Their time and words survive a migration of the file.
    fn message_id(&mut self, time: &str, words: &str) -> String {
        self.untimed_messages += u64::from(time.is_empty());
        Key::of(&[time, words, &self.untimed_messages.to_string()]).hex()
    }

    fn reply(&mut self, id: String, words: &str, out: &mut Transcript<'_>) {
        out.reply(&id, words);
        self.last_reply.clone_from(&id);
        self.open_reply = Some(id);
    }
}

/// Counts of tokens, and reasoning, are many of the lines and need no parsing.
///
/// Quotes inside a string are escaped, so these are keys. A record that follows a torn one would bring a second payload.
fn is_for_display(record: &str) -> bool {
    const PAYLOAD: &str = "\"payload\":{\"type\":\"";
    const KINDS: [&str; 4] = [
        "token_count\"",
        "reasoning\"",
        "agent_reasoning\"",
        "agent_message\"",
    ];
    let payload = crate::text::head(record, 160)
        .find(PAYLOAD)
        .map(|at| &record[at + PAYLOAD.len()..]);
    payload.is_some_and(|rest| {
        words::starts_with_any(rest, &KINDS) && rest.ends_with('}') && !rest.contains("\"payload\"")
    })
}

/// The first releases wrote one document, whose items are those of a bare rollout.
fn read_document(path: &Path, out: &mut Transcript<'_>) -> Result<(), ReadError> {
    let document = Document::open(path, &["items"])?;
    let mut rollout = Rollout::new(path);
    out.switch_to(&rollout.thread);
    rollout.header(&document.head().get("session").object(), out);
    document.for_each(|_, item| {
        if let Err(error) = rollout.record(item.raw(), out) {
            out.skipped(
                None,
                format!("an item is not a record: {:?}", error.classify()),
            );
        }
        out.hand_over_if_full();
    })
}

/// `session_index.jsonl`, where threads get their names.
#[derive(Serialize, Deserialize)]
struct Titles;

impl LogReader for Titles {
    fn new(_: &Path) -> Self {
        Self
    }

    fn record(&mut self, record: &str, out: &mut Transcript<'_>) -> serde_json::Result<()> {
        let entry = Object::parse(record)?;
        out.switch_to(entry.get("id").name());
        out.title(TitleRank::Chosen, &entry.get("thread_name").text());
        Ok(())
    }
}
