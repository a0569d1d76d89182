//! Kimi Code: a log for each agent of a session.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::agents::support::json::{Json, Object};
use crate::agents::support::{files, shown, words};
use crate::agents::{LogReader, Transcript};
use crate::ledger::{Content, End};
use crate::model::{Outcome, Timestamp, TitleRank};

#[derive(Serialize, Deserialize)]
pub struct Code {
    folder: PathBuf,
    has_started: bool,
    is_copying: bool,
    /// A backup is logged between a call and its result, and shows the file as it was before the call.
    last_call: Option<Timestamp>,
}

impl LogReader for Code {
    fn new(path: &Path) -> Self {
        Self {
            folder: path.parent().unwrap_or(path).to_owned(),
            has_started: false,
            is_copying: false,
            last_call: None,
        }
    }

    fn record(&mut self, record: &str, out: &mut Transcript<'_>) -> serde_json::Result<()> {
        let record = Object::parse(record)?;
        if !self.has_started || record.kind() == "turn.ended" {
            self.read_state(out);
        }
        let time = record.get("time").time();
        out.set_time(time);
        out.inherited = self.is_copying;
        match record.kind() {
            "forked" => self.is_copying = false,
            "turn.prompt" | "turn.steer" if !self.is_main() => {
                out.title(TitleRank::Prompt, &record.get("input").text())
            }
            "turn.prompt" | "turn.steer" if record.get("origin").get("kind").is("user") => {
                out.prompt(
                    record.first("promptId time").raw(),
                    words::typed_part(&record.get("input").text()),
                );
            }
            "llm.request" => out.set_model(record.get("model").str()),
            "context.append_loop_event" => self.event(&record.get("event").object(), time, out),
            "file_history.tracked" => {
                let key = record.get("entry").get("key").string();
                let copy = key.map_or(Ok(Content::Absent), |key| {
                    files::read_backup(&self.folder, &key)
                });
                out.backup_before(
                    self.last_call.unwrap_or(out.nearest_time()),
                    &record.get("path").text(),
                    copy,
                );
            }
            kind if kind.contains('.') || kind == "metadata" => {}
            _ => out.unknown_record(),
        }
        Ok(())
    }
}

impl Code {
    fn is_main(&self) -> bool {
        files::name(&self.folder) == "main"
    }

    fn read_state(&mut self, out: &mut Transcript<'_>) {
        let state = files::read_optional(&self.folder.join("../../state.json"));
        let state = Json::new(&state).object();
        let session = files::folder_name(&self.folder, 2);
        if self.is_main() {
            out.switch_to(session);
            out.title(TitleRank::Generated, &state.get("title").text());
        } else {
            out.switch_to_subagent(&format!("{session}/{}", files::name(&self.folder)), session);
        }
        out.set_cwd(state.get("cwd").str());
        if state.entries().next().is_some() && !std::mem::replace(&mut self.has_started, true) {
            self.is_copying = state.get("forkedFrom").exists();
        }
    }

    fn event(&mut self, event: &Object<'_>, time: Option<Timestamp>, out: &mut Transcript<'_>) {
        let step = event.first("stepUuid uuid").name();
        let id = event.get("toolCallId").name();
        match event.kind() {
            "content.part" if event.get("part").get("type").is("text") => {
                out.reply(step, &event.get("part").text())
            }
            "tool.call" => {
                self.last_call = time;
                out.reply(step, "");
                out.tool_call(id, event.get("name").name(), event.get("args"));
            }
            "tool.result" => {
                let result = event.get("result").object();
                let text = result.get("output").text();
                let opening = crate::text::head(&text, 80);
                let outcome = if !result.get("isError").is_true() {
                    Outcome::Ok
                } else if opening.starts_with("Tool \"")
                    && words::contains_any(opening, &["was not run", "was denied"])
                {
                    Outcome::Blocked
                } else if text.contains("Interrupted by user") {
                    Outcome::Interrupted
                } else {
                    Outcome::Failed
                };
                out.result(
                    out.awaited(id)
                        .ended(outcome)
                        .showing_read(|_| read(&text, result.get("note")))
                        .printing(|| text),
                );
            }
            _ => {}
        }
    }
}

/// Both programs number the lines, and say in a note whether they reached the end.
pub fn read(text: &str, note: Json<'_>) -> Content {
    let is_all =
        note.raw().contains("End of file reached") && !note.raw().contains("were truncated");
    shown::numbered(text, if is_all { End::Reached } else { End::Unknown })
}
