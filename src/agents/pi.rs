//! Pi: one JSON Lines file a session, with subagents and nested calls inside their results.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::support::file_tools::{FileRequest, FileTool};
use super::support::json::{Json, Object};
use super::support::{files, words};
use super::{Home, LogReader, Reader, Root, Source, Transcript};
use crate::ledger::{Content, End, Fidelity, Revealed, numbered_lines};
use crate::model::{Agent, Outcome, Timestamp, TitleRank};

pub const READER: Reader = Reader {
    agent: Agent::PI,
    version: 3,
    variables: &["PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"],
    shell_output: Fidelity::EXACT,
    roots,
    by_path: |path| {
        files::name(path)
            .ends_with(".jsonl")
            .then(|| Source::new(path, Pi::FORMAT))
    },
    by_content: |path, sample| {
        sample
            .any(|record| record.kind() == "session" && record.get("cwd").exists())
            .then(|| Source::new(path, Pi::FORMAT))
    },
};

const BOOKKEEPING: &[&str] = &[
    "model_change",
    "compaction",
    "thinking_level_change",
    "branch_summary",
    "custom",
    "custom_message",
    "label",
    "usage",
    "context_edit",
];
/// Subagents of subagents are followed this far.
const MAX_DEPTH: usize = 8;

fn roots(home: &Home) -> Vec<Root> {
    let own = home.folders("PI_CODING_AGENT_DIR", ".pi/agent");
    let sessions = own
        .iter()
        .map(|folder| folder.join("sessions"))
        .chain(home.variable("PI_CODING_AGENT_SESSION_DIR"))
        .chain(
            own.iter()
                .filter_map(|folder| {
                    files::folder_in_settings(&folder.join("settings.json"), &["sessionDir"])
                })
                .map(|folder| home.expand(&folder)),
        );
    // Version 0.30 wrote sessions straight into the agent's folder.
    sessions
        .map(|folder| Root::new(folder, 6))
        .chain(own.iter().map(|folder| Root::new(folder.clone(), 1)))
        .collect()
}

#[derive(Serialize, Deserialize)]
struct Pi {
    session: String,
    /// When the session was forked. Older entries are copies.
    forked_at: Option<Timestamp>,
    last_reply: String,
}

impl LogReader for Pi {
    fn new(path: &Path) -> Self {
        Self {
            session: files::stem(path)
                .rsplit('_')
                .next()
                .unwrap_or_default()
                .to_owned(),
            forked_at: None,
            last_reply: String::new(),
        }
    }

    fn record(&mut self, record: &str, out: &mut Transcript<'_>) -> serde_json::Result<()> {
        let entry = Object::parse(record)?;
        let time = entry.get("timestamp").time();
        out.switch_to(&self.session);
        out.set_time(time);
        match entry.kind() {
            "session" => {
                self.session = entry
                    .get("id")
                    .string()
                    .unwrap_or(std::mem::take(&mut self.session));
                let is_fork = entry.first("parentSession branchedFrom").exists();
                self.forked_at = if is_fork { time } else { None };
                out.switch_to(&self.session);
                out.set_cwd(entry.get("cwd").str());
            }
            "session_info" => out.title(TitleRank::Chosen, &entry.get("name").text()),
            "message" => {
                out.inherited = time < self.forked_at;
                // Entry ids are missing from the first format, and added when a file is upgraded.
                let message = entry.get("message").object();
                let id = match (
                    entry.get("timestamp").name(),
                    message.get("timestamp").raw(),
                ) {
                    ("", "") => format!("line {}", out.line.unwrap_or_default()),
                    (entry_time, message_time) => format!("{entry_time} {message_time}"),
                };
                if message.get("role").is("user") {
                    out.prompt_after(
                        entry.get("parentId").name(),
                        &id,
                        words::typed_part(&message.get("content").text()),
                    );
                } else {
                    read_message(&message, &id, &mut self.last_reply, 0, out);
                }
            }
            kind if BOOKKEEPING.contains(&kind) => {}
            _ => out.unknown_record(),
        }
        Ok(())
    }
}

fn read_message(
    message: &Object<'_>,
    id: &str,
    last_reply: &mut String,
    depth: usize,
    out: &mut Transcript<'_>,
) {
    let content = message.get("content");
    match message.get("role").name() {
        // A subagent's task.
        "user" => out.title(TitleRank::Prompt, &content.text()),
        "assistant" => {
            let blocks = content.objects();
            let texts: Vec<_> = blocks
                .iter()
                .filter(|block| block.kind() == "text")
                .map(|block| block.get("text").text())
                .chain(content.str())
                .collect();
            let calls: Vec<_> = blocks
                .iter()
                .filter(|block| block.kind() == "toolCall")
                .collect();
            if !texts.is_empty() || !calls.is_empty() {
                out.set_model(message.get("model").str());
                out.reply(id, &texts.join("\n"));
                id.clone_into(last_reply);
            }
            for call in calls {
                out.tool_call(
                    call.get("id").name(),
                    call.get("name").name(),
                    call.get("arguments"),
                );
            }
        }
        "toolResult" => {
            let call_id = message.get("toolCallId").name();
            let is_error = message.get("isError").is_true();
            let outcome = if is_error {
                error_outcome(&content.text())
            } else {
                Outcome::Ok
            };
            out.result(
                out.awaited(call_id)
                    .ended(outcome)
                    .showing(|request| {
                        Revealed::before(match request.tool {
                            FileTool::Read => read(&content.text(), request),
                            _ => before_edit(&message.get("details").get("diff").text()),
                        })
                    })
                    .printing(|| content.text()),
            );
            nested_calls(message.get("nestedCalls"), last_reply, out);
            if depth < MAX_DEPTH && message.get("toolName").name().contains("agent") {
                subagents(message.get("details").get("results"), call_id, depth, out);
            }
        }
        "system" | "bashExecution" | "custom" | "hookMessage" => {}
        _ => out.unknown_record(),
    }
}

/// A read that stops early, or that cut long lines, ends with a notice. Its words differ between versions.
fn read(text: &str, request: FileRequest) -> Content {
    let first_line = request.offset.unwrap_or(1);
    let is_notice = |line: &str| {
        !line.contains('\n')
            && words::starts_with_any(line, &["[", "... ("])
            && words::contains_any(line, &["Use offset=", "lines were truncated"])
    };
    match text.rsplit_once("\n\n").filter(|(_, last)| is_notice(last)) {
        Some((lines, notice)) if notice.contains("lines were truncated") => Content::lines(
            format!("{lines}\n"),
            first_line,
            End::Unknown,
            Fidelity::LIKENESS,
        ),
        Some((lines, _)) => Content::lines(
            format!("{lines}\n"),
            first_line,
            End::Unknown,
            Fidelity::EXACT,
        ),
        None if text.starts_with("Read image file") => Content::Present,
        None if text.starts_with("[Line ") => Content::Unknown,
        None => Content::lines(text, first_line, End::Reached, Fidelity::EXACT),
    }
}

/// The lines around the first change, from a diff whose lines each have a sign and a number.
fn before_edit(diff: &str) -> Content {
    let old: Vec<String> = diff
        .lines()
        .filter_map(|line| line.strip_prefix([' ', '-']))
        .filter_map(|line| {
            let (number, text) = line.trim_start().split_once(' ')?;
            Some(format!("{}\t{text}", number.parse::<u32>().ok()?))
        })
        .collect();
    numbered_lines(&old.join("\n")).map_or(Content::Unknown, |lines| {
        Content::lines(
            lines.text + "\n",
            lines.first_line,
            End::Unknown,
            Fidelity::LIKENESS,
        )
    })
}

/// Pi has no permissions of its own. An extension blocks a call with any words, and may also reword a failure.
fn error_outcome(text: &str) -> Outcome {
    const REFUSALS: [&str; 8] = [
        "block",
        "denied by",
        "not allowed",
        "not permitted by",
        "refus",
        "reject",
        "forbid",
        "protected",
    ];
    let ending = &text[text.ceil_char_boundary(text.len().saturating_sub(400))..];
    let is_one_line = !text.trim().contains('\n');
    if words::contains_any(
        ending,
        &[
            "Command aborted",
            "Command timed out after",
            "Command was aborted",
            "Command terminated",
        ],
    ) {
        Outcome::Interrupted
    } else if is_one_line
        && !ending.contains("Command exited with code")
        && words::contains_any(&ending.to_lowercase(), &REFUSALS)
    {
        Outcome::Blocked
    } else {
        Outcome::Failed
    }
}

fn nested_calls(nested: Json<'_>, reply: &str, out: &mut Transcript<'_>) {
    let calls = nested.get("calls").objects();
    if !calls.is_empty() {
        out.reply(reply, "");
    }
    for call in calls {
        let id = call.get("id").name();
        let error = call.get("error").text();
        out.tool_call(id, call.get("name").name(), call.get("arguments"));
        let outcome = match call.get("status").name() {
            "ok" => Outcome::Ok,
            "error" => error_outcome(&error),
            _ => Outcome::Unknown,
        };
        out.result(out.awaited(id).ended(outcome).printing(|| error));
    }
}

fn subagents(results: Json<'_>, call_id: &str, depth: usize, out: &mut Transcript<'_>) {
    let parent = out.session_id().to_owned();
    for (index, result) in results.objects().iter().enumerate() {
        let suffix = if index == 0 {
            String::new()
        } else {
            format!("-{index}")
        };
        let mut last_reply = String::new();
        for (position, message) in result.get("messages").objects().iter().enumerate() {
            out.switch_to_subagent(&format!("{parent}/{call_id}{suffix}"), &parent);
            out.set_cwd(None::<&str>);
            out.set_time(message.get("timestamp").time());
            read_message(
                message,
                &position.to_string(),
                &mut last_reply,
                depth + 1,
                out,
            );
        }
    }
    out.switch_to(&parent);
}
