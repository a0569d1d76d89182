//! Kimi's Python CLI: one log a session, with its subagents' records inside.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};

use super::code::read;
use crate::agents::support::json::{Json, Object};
use crate::agents::support::{files, words};
use crate::agents::{LogReader, Transcript};
use crate::model::{Outcome, Timestamp, TitleRank};

#[derive(Serialize, Deserialize)]
pub struct Python {
    folder: PathBuf,
    /// In this run. An earlier one may have caught the other files half-written.
    #[serde(skip)]
    has_started: bool,
    /// A fork names no parent, and only its title shows it.
    is_fork: bool,
    /// For the session and each subagent, the time at which its latest step began.
    steps: BTreeMap<String, String>,
    /// For the session and each subagent, the call whose arguments are still arriving.
    #[serde(skip)]
    unfinished: BTreeMap<String, StreamedCall>,
}

/// Any other event ends the record of a call that is being streamed. The rest of its arguments follows in `ToolCallPart` records.
struct StreamedCall {
    id: String,
    tool: String,
    arguments: String,
    time: Option<Timestamp>,
}

impl LogReader for Python {
    fn new(path: &Path) -> Self {
        Self {
            folder: path.parent().unwrap_or(path).to_owned(),
            has_started: false,
            is_fork: false,
            steps: BTreeMap::new(),
            unfinished: BTreeMap::new(),
        }
    }

    fn record(&mut self, record: &str, out: &mut Transcript<'_>) -> serde_json::Result<()> {
        let record = Object::parse(record)?;
        let session = files::name(&self.folder).to_owned();
        let message = record.get("message").object();
        out.switch_to(&session);
        if !self.has_started || message.kind() == "TurnEnd" {
            self.read_state(out);
        }
        out.inherited = self.is_fork;
        out.set_time(record.get("timestamp").time());
        let time = record.get("timestamp").raw();
        let payload = message.get("payload").object();
        match message.kind() {
            "" if record.kind() != "metadata" => out.unknown_record(),
            kind @ ("TurnBegin" | "SteerInput") => {
                if kind == "TurnBegin" {
                    // A call that was cut short by the end of its turn never ran.
                    self.unfinished.clear();
                }
                out.prompt(time, words::typed_part(&payload.get("user_input").text()));
            }
            "SubagentEvent" => {
                let agent = payload
                    .first("agent_id parent_tool_call_id task_tool_call_id")
                    .name();
                out.switch_to_subagent(&format!("{session}/{agent}"), &session);
                out.set_cwd(None::<&str>);
                let event = payload.get("event").object();
                self.event(event.kind(), &event.get("payload").object(), time, out);
            }
            kind => self.event(kind, &payload, time, out),
        }
        out.is_within_call = !self.unfinished.is_empty();
        Ok(())
    }
}

impl Python {
    fn read_state(&mut self, out: &mut Transcript<'_>) {
        let state = files::read_optional(&self.folder.join("state.json"));
        let title = Json::new(&state).get("custom_title").text();
        self.is_fork = title.starts_with("Fork: ");
        out.title(TitleRank::Generated, &title);
        if !std::mem::replace(&mut self.has_started, true) {
            // The session's folder lies in one that is named after the MD5 of its project's path.
            let settings = files::read_optional(&self.folder.join("../../../kimi.json"));
            let name_of = |project: &String| -> String {
                Md5::digest(project)
                    .iter()
                    .map(|byte| format!("{byte:02x}"))
                    .collect()
            };
            let mut projects = Json::new(&settings)
                .get("work_dirs")
                .items()
                .into_iter()
                .filter_map(|entry| entry.get("path").string());
            out.set_cwd(
                projects.find(|project| name_of(project) == files::folder_name(&self.folder, 1)),
            );
        }
    }

    fn finish_call(&mut self, out: &mut Transcript<'_>) {
        let Some(call) = self.unfinished.remove(out.session_id()) else {
            return;
        };
        out.set_time(call.time);
        out.reply(
            self.steps.get(out.session_id()).map_or("", String::as_str),
            "",
        );
        out.tool_call(&call.id, &call.tool, Json::new(&call.arguments));
    }

    fn add_arguments(&mut self, part: &str, out: &mut Transcript<'_>) {
        let Some(call) = self.unfinished.get_mut(out.session_id()) else {
            return;
        };
        call.arguments.push_str(part);
        if call.arguments.trim_end().ends_with('}') && Object::parse(&call.arguments).is_ok() {
            self.finish_call(out);
        }
    }

    fn event(&mut self, kind: &str, payload: &Object<'_>, time: &str, out: &mut Transcript<'_>) {
        let step = self.steps.entry(out.session_id().to_owned()).or_default();
        match kind {
            "TurnBegin" => out.title(TitleRank::Prompt, &payload.get("user_input").text()),
            "StepBegin" => time.clone_into(step),
            "ContentPart" if payload.get("text").exists() => {
                out.reply(step, &payload.get("text").text())
            }
            "ToolCall" => {
                self.finish_call(out);
                let function = payload.get("function").object();
                let call = StreamedCall {
                    id: payload.get("id").name().to_owned(),
                    tool: function.get("name").name().to_owned(),
                    arguments: String::new(),
                    time: Json::new(time).time(),
                };
                self.unfinished.insert(out.session_id().to_owned(), call);
                let start = function.get("arguments");
                if start.exists() {
                    self.add_arguments(&start.unwrapped(), out);
                }
            }
            "ToolCallPart" => self.add_arguments(&payload.get("arguments_part").text(), out),
            "ToolResult" => {
                let id = payload.get("tool_call_id").name();
                if self
                    .unfinished
                    .get(out.session_id())
                    .is_some_and(|call| call.id == id)
                {
                    self.finish_call(out);
                }
                let result = payload.get("return_value").object();
                let text = result.get("output").text();
                let outcome = if !result.get("is_error").is_true() {
                    Outcome::Ok
                } else if result
                    .get("message")
                    .name()
                    .starts_with("The tool call is rejected")
                {
                    Outcome::Blocked
                } else {
                    Outcome::Failed
                };
                out.result(
                    out.awaited(id)
                        .ended(outcome)
                        .showing_read(|_| read(&text, result.get("message")))
                        .printing(|| text),
                );
            }
            _ => {}
        }
    }
}
