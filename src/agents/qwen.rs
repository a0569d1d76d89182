//! Qwen Code: one JSON Lines file a session or subagent.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::support::json::Object;
use super::support::{files, words};
use super::{LogReader, Reader, Root, Source, Transcript, gemini};
use crate::model::{Agent, Outcome, TitleRank};

pub const READER: Reader = Reader {
    agent: Agent::Qwen,
    version: 1,
    roots: |home| {
        let folders = home
            .folders("QWEN_HOME", ".qwen")
            .into_iter()
            .chain(home.variable("QWEN_RUNTIME_DIR"));
        folders
            .flat_map(|folder| {
                [
                    Root::new(folder.join("projects"), 4),
                    Root::new(folder.join("tmp"), 3),
                ]
            })
            .collect()
    },
    by_path: |path| match files::name(path) {
        name if name.starts_with("session-") && name.ends_with(".json") => {
            Some(Source::new(path, gemini::DOCUMENT))
        }
        name => name
            .ends_with(".jsonl")
            .then(|| Source::new(path, Qwen::FORMAT)),
    },
    by_content: |path, sample| {
        sample
            .any(|record| {
                record.get("uuid").exists() && record.get("message").get("parts").exists()
            })
            .then(|| Source::new(path, Qwen::FORMAT))
    },
};

#[derive(Serialize, Deserialize)]
struct Qwen {
    session: String,
    /// Later versions mark who typed a prompt, and give each subagent a file.
    has_subagent_files: bool,
    /// A subagent's text and its calls are separate records of one reply.
    open_reply: Option<String>,
}

impl LogReader for Qwen {
    fn new(path: &Path) -> Self {
        Self {
            session: files::stem(path).to_owned(),
            has_subagent_files: false,
            open_reply: None,
        }
    }

    fn record(&mut self, record: &str, out: &mut Transcript<'_>) -> serde_json::Result<()> {
        let record = Object::parse(record)?;
        if let Some(session) = record.get("sessionId").string() {
            self.session = session;
        }
        self.has_subagent_files |= record.get("provenance").exists();
        let subagent = record
            .get("agentId")
            .string()
            .filter(|_| record.get("isSidechain").is_true());
        match &subagent {
            Some(subagent) => out.switch_to_subagent(&format!("agent-{subagent}"), &self.session),
            None => out.switch_to(&self.session),
        }
        out.inherited = record.get("forkedFrom").exists();
        out.set_cwd(record.get("cwd").str());
        out.set_branch(record.get("gitBranch").str());
        out.set_time(record.get("timestamp").time());
        let id = record
            .get("uuid")
            .string()
            .unwrap_or_else(|| format!("line {}", out.line.unwrap_or_default()));
        let parts = record.get("message").get("parts");
        let open_reply = self.open_reply.take();
        match record.kind() {
            "user" if subagent.is_some() => out.title(TitleRank::Prompt, &gemini::spoken(parts)),
            "user" if matches!(record.get("provenance").name(), "" | "real_user") => out
                .prompt_after(
                    record.get("parentUuid").name(),
                    &id,
                    words::typed_part(&gemini::spoken(parts)),
                ),
            "user" => {}
            "assistant" => {
                let text = gemini::spoken(parts);
                let calls: Vec<_> = parts
                    .items()
                    .into_iter()
                    .map(|part| part.get("functionCall"))
                    .filter(|call| call.exists())
                    .collect();
                if !text.trim().is_empty() || !calls.is_empty() {
                    let id = open_reply.filter(|_| text.trim().is_empty()).unwrap_or(id);
                    out.set_model(record.get("model").str());
                    out.reply(&id, &text);
                    self.open_reply = Some(id);
                }
                for call in calls.into_iter().map(|call| call.object()) {
                    out.tool_call(
                        call.get("id").name(),
                        call.get("name").name(),
                        call.get("args"),
                    );
                }
            }
            "tool_result" => {
                for response in parts
                    .items()
                    .into_iter()
                    .map(|part| part.get("functionResponse").object())
                {
                    let fields = response.get("response").object();
                    let text = fields.first("output error").text();
                    out.result(
                        response.get("id").name(),
                        outcome(
                            &record.get("toolCallResult").object(),
                            &text,
                            fields.get("error").exists(),
                        ),
                        || text,
                    );
                }
            }
            "system" => {
                let payload = record.get("systemPayload").object();
                out.title(
                    TitleRank::Chosen,
                    &payload
                        .get("customTitle")
                        .or(record.get("customTitle"))
                        .text(),
                );
                self.telemetry(&payload.get("uiEvent").object(), out);
            }
            _ => out.unknown_record(),
        }
        Ok(())
    }
}

impl Qwen {
    /// Older versions record a subagent only as telemetry, under `<session>#<agent>#<round>`.
    fn telemetry(&self, event: &Object<'_>, out: &mut Transcript<'_>) {
        let prompt_id = event.get("prompt_id").name();
        let [_, agent, _] = prompt_id.split('#').collect::<Vec<_>>()[..] else {
            return;
        };
        if self.has_subagent_files || agent.is_empty() || event.get("call_id").exists() {
            return;
        }
        let (text, tool) = (
            event.get("response_text").text(),
            event.get("function_name").name(),
        );
        let is_call = event.get("event.name").is("qwen-code.tool_call");
        if is_call || !text.trim().is_empty() {
            out.switch_to_subagent(&format!("{}/{agent}", self.session), &self.session);
            out.set_cwd(None::<&str>);
            out.reply(prompt_id, &text);
        }
        if is_call {
            out.tool_call("", tool, event.get("function_args"));
            // "success" says only that the command ran. These events have no exit code.
            out.close(
                "",
                match event.get("status").name() {
                    "success" => Outcome::Ok,
                    _ if event.get("decision").is("reject")
                        || event.get("error_type").is("execution_denied") =>
                    {
                        Outcome::Blocked
                    }
                    "error" => Outcome::Failed,
                    _ => Outcome::Unknown,
                },
            );
        }
    }
}

fn outcome(result: &Object<'_>, text: &str, is_error: bool) -> Outcome {
    let opening = crate::text::head(text, 200);
    let never_ran = result.get("executionStatus").is("not_started")
        || result.get("errorType").is("execution_denied")
        || (is_error
            && words::contains_any(
                opening,
                &["User did not allow tool call", "permission was declined"],
            ));
    match words::exit_outcome(text, "\nExit Code:") {
        _ if never_ran => Outcome::Blocked,
        Some(outcome) => outcome,
        None if result.get("status").is("cancelled")
            || words::starts_with_any(opening, &["Command was cancelled", "Command timed out"]) =>
        {
            Outcome::Interrupted
        }
        None if is_error || result.get("status").is("error") => Outcome::Failed,
        None if opening.starts_with("Background") || opening.starts_with("Command:") => {
            Outcome::Unknown
        }
        None => Outcome::Ok,
    }
}
