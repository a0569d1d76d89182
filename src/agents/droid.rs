//! Factory Droid: one JSON Lines file a session or subagent, whose first line is rewritten with its title.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::support::json::Object;
use super::support::{files, shown, words};
use super::{LogReader, Reader, Root, Source, Transcript};
use crate::ledger::Fidelity;
use crate::model::{Agent, Outcome, TitleRank};

pub const READER: Reader = Reader {
    agent: Agent::DROID,
    version: 2,
    variables: &["FACTORY_HOME_OVERRIDE"],
    shell_output: Fidelity::LIKENESS,
    roots: |home| {
        let homes = home
            .variable("FACTORY_HOME_OVERRIDE")
            .into_iter()
            .chain([home.folder.clone()]);
        homes
            .map(|folder| Root::new(folder.join(".factory/sessions"), 4))
            .collect()
    },
    by_path: |path| {
        files::name(path)
            .ends_with(".jsonl")
            .then(|| Source::new(path, Droid::FORMAT))
    },
    by_content: |path, sample| {
        sample
            .any(|record| record.kind() == "session_start")
            .then(|| Source::new(path, Droid::FORMAT))
    },
};

const BLOCKING_HOOK_STATUS: i64 = 2;

#[derive(Serialize, Deserialize)]
struct Droid {
    session: String,
    parent: Option<String>,
    /// The messages of a fork are copies, up to this one.
    copied_until: Option<String>,
    /// The call that a hook has just refused. Its result has only the hook's own words.
    refused_call: String,
}

impl LogReader for Droid {
    fn new(path: &Path) -> Self {
        Self {
            session: files::stem(path).to_owned(),
            parent: None,
            copied_until: None,
            refused_call: String::new(),
        }
    }

    fn record(&mut self, record: &str, out: &mut Transcript<'_>) -> serde_json::Result<()> {
        let record = Object::parse(record)?;
        match record.kind() {
            "session_start" => {
                self.session = record
                    .get("id")
                    .string()
                    .unwrap_or(std::mem::take(&mut self.session));
                self.parent = record.get("callingSessionId").string();
                self.copied_until = record.get("forkedAtMessageId").string();
                out.start(&self.session, self.parent.as_deref());
                out.set_cwd(record.get("cwd").str());
                out.title(TitleRank::Generated, &record.get("title").text());
            }
            "message" => {
                out.switch_to(&self.session);
                out.set_time(record.get("timestamp").time());
                let id = record
                    .get("id")
                    .string()
                    .unwrap_or_else(|| format!("line {}", out.line.unwrap_or_default()));
                out.inherited = self.copied_until.is_some();
                self.copied_until.take_if(|last| *last == id);
                self.message(&id, &record.get("message").object(), out);
            }
            "agent_turn_outcome" | "compaction_state" | "todo_state" | "session_end" => {}
            _ => out.unknown_record(),
        }
        Ok(())
    }
}

impl Droid {
    fn message(&mut self, id: &str, message: &Object<'_>, out: &mut Transcript<'_>) {
        let text = message.get("content").text();
        let blocks = message.get("content").objects();
        let of_kind = |kind| blocks.iter().filter(move |block| block.kind() == kind);
        if message
            .get("hookResults")
            .objects()
            .iter()
            .any(|hook| hook.get("exitCode").int() == Some(BLOCKING_HOOK_STATUS))
            && message.get("hookEventName").is("PreToolUse")
        {
            message
                .get("hookToolCallId")
                .name()
                .clone_into(&mut self.refused_call);
        }
        match message.get("role").name() {
            "assistant"
                if text.contains("Exec ended early") && !message.get("modelId").exists() => {}
            "assistant" if text.trim().is_empty() && of_kind("tool_use").next().is_none() => {}
            "assistant" => {
                out.set_model(message.get("modelId").str());
                out.reply(id, &text);
                of_kind("tool_use").for_each(|call| {
                    out.tool_call(
                        call.get("id").name(),
                        call.get("name").name(),
                        call.get("input"),
                    )
                });
            }
            "user" => {
                of_kind("tool_result").for_each(|result| self.result(result, out));
                let is_injected =
                    matches!(message.get("visibility").name(), "llm_only" | "user_only")
                        || words::starts_with_any(id, &["context-", "task-completion:"]);
                if !is_injected && self.parent.is_none() {
                    out.prompt(id, words::typed_part(&text));
                }
            }
            _ => out.unknown_record(),
        }
    }

    fn result(&self, result: &Object<'_>, out: &mut Transcript<'_>) {
        let id = result.get("tool_use_id").name();
        let text = result.get("content").text();
        let opening = crate::text::head(&text, 100);
        let outcome = if !result.get("is_error").is_true() {
            if out.awaited(id).is_shell() {
                // A job in the background has not exited.
                words::exit_outcome(&text, "[Process exited with code").unwrap_or(Outcome::Unknown)
            } else {
                Outcome::Ok
            }
        } else if id == self.refused_call
            || words::contains_any(
                opening,
                &["Tool execution cancelled by user", "Exec ended early"],
            )
        {
            Outcome::Blocked
        } else if opening.contains("Tool execution was interrupted") {
            Outcome::Interrupted
        } else {
            Outcome::Failed
        };
        out.result(
            out.awaited(id)
                .ended(outcome)
                .showing_read(|request| shown::plain(&text, request, Fidelity::WITHOUT_CRLF))
                .printing(|| text),
        );
    }
}
