//! Qwen Code: one JSON Lines file a session or subagent.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::support::calls::NewCall;
use super::support::json::Object;
use super::support::{files, words};
use super::{LogReader, Reader, Root, Source, Transcript, gemini};
use crate::ledger::Fidelity;
use crate::model::{Agent, Outcome, TitleRank};

pub const READER: Reader = Reader {
    agent: Agent::QWEN,
    version: 3,
    variables: &["QWEN_HOME", "QWEN_RUNTIME_DIR"],
    shell_output: Fidelity::LIKENESS,
    roots: |home| {
        let own = home.folders("QWEN_HOME", ".qwen");
        let moved = own.iter().filter_map(|folder| {
            files::folder_in_settings(
                &folder.join("settings.json"),
                &["advanced", "runtimeOutputDir"],
            )
        });
        let folders = moved
            .map(|folder| home.expand(&folder))
            .chain(own.clone())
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
    last_reply: String,
}

impl LogReader for Qwen {
    fn new(path: &Path) -> Self {
        Self {
            session: files::stem(path).to_owned(),
            has_subagent_files: false,
            open_reply: None,
            last_reply: String::new(),
        }
    }

    fn record(&mut self, record: &str, out: &mut Transcript<'_>) -> serde_json::Result<()> {
        let record = Object::parse(record)?;
        if let Some(session) = record.get("sessionId").string() {
            self.session = session;
        }
        self.has_subagent_files |= record.get("provenance").exists();
        let subagent = if record.get("isSidechain").is_true() {
            record.get("agentId").string()
        } else {
            None
        };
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
                    let id = if text.trim().is_empty() {
                        open_reply.unwrap_or(id)
                    } else {
                        id
                    };
                    out.set_model(record.get("model").str());
                    out.reply(&id, &text);
                    self.last_reply.clone_from(&id);
                    self.open_reply = Some(id);
                }
                for call in calls.into_iter().map(|call| call.object()) {
                    tool_call(&call, out);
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
                    let id = response.get("id").name();
                    let result = record.get("toolCallResult").object();
                    let outcome = outcome(&result, &text, fields.get("error").exists());
                    out.result(
                        out.awaited(id)
                            .ended(outcome)
                            .showing(|request| {
                                gemini::revealed(request, &text, result.get("resultDisplay"))
                            })
                            .printing(|| gemini::printed(&text).into()),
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
        if event.get("source").is("code_mode") {
            return scripted_call(event, &self.last_reply, out);
        }
        let prompt_id = event.get("prompt_id").name();
        let [_, agent, _] = prompt_id.split('#').collect::<Vec<_>>()[..] else {
            return;
        };
        if self.has_subagent_files || agent.is_empty() || event.get("call_id").exists() {
            return;
        }
        let text = event.get("response_text").text();
        let tool = event.get("function_name").name();
        let is_call = event.get("event.name").is("qwen-code.tool_call");
        if is_call || !text.trim().is_empty() {
            out.switch_to_subagent(&format!("{}/{agent}", self.session), &self.session);
            out.set_cwd(None::<&str>);
            out.reply(prompt_id, &text);
        }
        if is_call {
            out.tool_call("", tool, event.get("function_args"));
            out.close("", event_outcome(event));
        }
    }
}

/// Newer versions pass MCP tools, and some of their own, through `tool_call`.
fn tool_call(call: &Object<'_>, out: &mut Transcript<'_>) {
    let id = call.get("id").name();
    let tool = call.get("name").name();
    let input = call.get("args");
    if tool != "tool_call" {
        return out.tool_call(id, tool, input);
    }
    let inner = out.new_call(id, input.get("name").name(), input.get("arguments"));
    out.call(NewCall {
        outer_tool: Some(tool),
        ..inner
    });
}

/// A call that a script made leaves only an event of telemetry.
fn scripted_call(event: &Object<'_>, reply: &str, out: &mut Transcript<'_>) {
    let id = event.get("call_id").name();
    out.reply(reply, "");
    let call = out.new_call(
        id,
        event.get("function_name").name(),
        event.get("function_args"),
    );
    out.call(NewCall {
        is_nested: true,
        ..call
    });
    out.close(id, event_outcome(event));
}

/// "success" says only that the command ran. These events have no exit code.
fn event_outcome(event: &Object<'_>) -> Outcome {
    match event.get("status").name() {
        "success" => Outcome::Ok,
        _ if event.get("execution_status").is("success") => Outcome::Unknown,
        _ if event.get("decision").is("reject")
            || event.get("error_type").is("execution_denied") =>
        {
            Outcome::Blocked
        }
        "error" => Outcome::Failed,
        _ => Outcome::Unknown,
    }
}

fn outcome(result: &Object<'_>, text: &str, is_error: bool) -> Outcome {
    let opening = crate::text::head(text, 200);
    // A hook that stops the turn afterwards is reported as a denial too.
    if result.get("executionStatus").is("success") && result.get("errorType").is("execution_denied")
    {
        return Outcome::Unknown;
    }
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
