//! GitHub Copilot CLI: one log of events a session, with its subagents' among them.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::support::json::Object;
use super::support::{files, shown, words};
use super::{Format, LogReader, ReadError, Reader, Root, Source, Transcript};
use crate::ledger::Fidelity;
use crate::model::{Agent, Outcome, TitleRank};

pub const READER: Reader = Reader {
    agent: Agent::COPILOT,
    version: 3,
    variables: &["COPILOT_HOME"],
    shell_output: Fidelity::LIKENESS,
    roots: |home| {
        home.folders("COPILOT_HOME", ".copilot")
            .into_iter()
            .map(|folder| Root::new(folder.join("session-state"), 2))
            .collect()
    },
    by_path: |path| match files::name(path) {
        "workspace.yaml" => Some(workspace(path)),
        "events.jsonl" => Some(events(path)),
        name => {
            let is_older_layout =
                name.ends_with(".jsonl") && files::folder_name(path, 1) == "session-state";
            (is_older_layout && !path.with_extension("").join("events.jsonl").exists())
                .then(|| events(path))
        }
    },
    by_content: |path, sample| {
        if files::name(path) == "workspace.yaml" && path.with_file_name("events.jsonl").exists() {
            return Some(workspace(path));
        }
        sample
            .any(|event| {
                matches!(
                    event.kind(),
                    "session.start" | "user.message" | "assistant.message"
                )
            })
            .then(|| events(path))
    },
};

fn session_of(path: &Path) -> &str {
    if files::stem(path) == "events" {
        files::folder_name(path, 1)
    } else {
        files::stem(path)
    }
}

fn events(path: &Path) -> Source {
    Source::new(path, Copilot::FORMAT).in_family(session_of(path))
}

fn workspace(path: &Path) -> Source {
    Source::new(path, Format::Document(read_workspace)).in_family(files::folder_name(path, 1))
}

fn read_workspace(path: &Path, out: &mut Transcript<'_>) -> Result<(), ReadError> {
    #[derive(Deserialize)]
    struct Workspace {
        id: Option<String>,
        cwd: Option<String>,
        name: Option<String>,
        summary: Option<String>,
    }
    let text = files::read_text(path)?;
    let workspace: Workspace = serde_saphyr::from_str(&text)
        .map_err(|_| ReadError::Incomplete("it is not whole YAML".into()))?;
    out.switch_to(
        workspace
            .id
            .as_deref()
            .unwrap_or(files::folder_name(path, 1)),
    );
    out.set_cwd(workspace.cwd);
    // A title of several lines is the first prompt, which stands in anyway.
    let title = workspace
        .name
        .or(workspace.summary)
        .filter(|title| !title.contains('\n'));
    out.title(TitleRank::Generated, &title.unwrap_or_default());
    Ok(())
}

#[derive(Serialize, Deserialize)]
struct Copilot {
    session: String,
}

impl LogReader for Copilot {
    fn new(path: &Path) -> Self {
        Self {
            session: session_of(path).to_owned(),
        }
    }

    fn record(&mut self, record: &str, out: &mut Transcript<'_>) -> serde_json::Result<()> {
        let event = Object::parse(record)?;
        let data = event.get("data").object();
        if let ("session.start", Some(session)) = (event.kind(), data.get("sessionId").string()) {
            self.session = session;
        }
        let subagent = event.get("agentId").string().or_else(|| {
            Some(format!(
                "{}/{}",
                self.session,
                data.get("parentToolCallId").string()?
            ))
        });
        match &subagent {
            Some(subagent) => out.switch_to_subagent(subagent, &self.session),
            None => out.switch_to(&self.session),
        }
        out.set_time(event.get("timestamp").time());
        let id = event
            .get("id")
            .string()
            .unwrap_or_else(|| format!("line {}", out.line.unwrap_or_default()));
        let call_id = data.get("toolCallId").name();
        match event.kind() {
            "session.start"
            | "session.resume"
            | "session.context_changed"
            | "session.model_change" => {
                let context = data.get("context").or(event.get("data")).object();
                out.set_cwd(context.get("cwd").str());
                out.set_branch(context.get("branch").str());
                out.set_model(data.first("selectedModel newModel").str());
            }
            "user.message" if subagent.is_some() => {
                out.title(TitleRank::Prompt, &data.get("content").text())
            }
            "user.message" => {
                if !words::starts_with_any(data.get("source").name(), &["agent-", "skill-"])
                    && !data.get("isAutopilotContinuation").is_true()
                {
                    out.prompt(&id, words::typed_part(&data.get("content").text()));
                }
            }
            "assistant.message" => reply(&id, &data, out),
            "permission.completed" => {
                if words::starts_with_any(
                    data.get("result").get("kind").name(),
                    &["cancelled", "denied"],
                ) {
                    out.close(call_id, Outcome::Blocked);
                }
            }
            "tool.execution_complete" if out.awaited(call_id).is_shell() => {
                let text = data
                    .get("result")
                    .get("content")
                    .or(data.get("error").get("message"))
                    .text();
                out.result(
                    out.awaited(call_id)
                        .ended(shell_outcome(&data, &text))
                        .printing(|| text),
                );
            }
            "tool.execution_complete" => {
                out.result(
                    out.awaited(call_id)
                        .ended(failure(&data).unwrap_or(Outcome::Ok))
                        .showing_read(|request| {
                            shown::numbered_split_lines(
                                &data.get("result").get("content").text(),
                                |lines| request.end_after(lines),
                            )
                        })
                        .printing(|| data.get("error").get("message").text()),
                );
            }
            kind if kind.contains('.') || kind == "abort" => {}
            _ => out.unknown_record(),
        }
        Ok(())
    }
}

fn reply(id: &str, data: &Object<'_>, out: &mut Transcript<'_>) {
    let text = data.get("content").text();
    let requests = data.get("toolRequests").objects();
    if text.trim().is_empty() && requests.is_empty() {
        return;
    }
    out.set_cwd(None::<&str>);
    out.set_model(data.get("model").str());
    out.reply(id, &text);
    for request in requests
        .iter()
        .filter(|request| !request.get("isUserRequested").is_true())
    {
        out.tool_call(
            request.get("toolCallId").name(),
            request.get("name").name(),
            request.first("arguments args"),
        );
    }
}

fn failure(data: &Object<'_>) -> Option<Outcome> {
    let is_refusal = || matches!(data.get("error").get("code").name(), "denied" | "rejected");
    (!data.get("success").is_true()).then(|| {
        if is_refusal() {
            Outcome::Blocked
        } else {
            Outcome::Failed
        }
    })
}

fn shell_outcome(data: &Object<'_>, text: &str) -> Outcome {
    let reported = || {
        data.get("shellExecution")
            .get("exitCode")
            .int()
            .map(Outcome::of_exit_code)
    };
    failure(data)
        .or_else(reported)
        .or_else(|| words::exit_outcome(text, "with exit code"))
        .unwrap_or(Outcome::Unknown)
}
