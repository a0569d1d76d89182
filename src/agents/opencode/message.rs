//! The sessions and messages that all of OpenCode's stores hold.

use crate::agents::Transcript;
use crate::agents::support::json::{Json, Object};
use crate::agents::support::transcript::NewCall;
use crate::agents::support::words;
use crate::model::{Key, Outcome, Timestamp, TitleRank, ToolUse};

const SHELL_ESCAPE: &str = "The following tool was executed by the user";

pub struct Session {
    pub id: String,
    pub parent: String,
    pub directory: String,
    pub title: String,
    pub created: Option<Timestamp>,
}

/// Reads the messages of one session, in order.
pub struct Conversation {
    is_subagent: bool,
    created: Option<Timestamp>,
    /// The next reply is a command that the user typed, stored as if the agent ran it.
    follows_shell_escape: bool,
}

impl Conversation {
    pub fn start(session: &Session, out: &mut Transcript<'_>) -> Self {
        out.start(&session.id, Some(&session.parent));
        out.set_cwd(Some(&session.directory));
        if !session.title.starts_with("New session - ") {
            out.title(TitleRank::Generated, &session.title);
        }
        Self {
            is_subagent: !session.parent.is_empty(),
            created: session.created,
            follows_shell_escape: false,
        }
    }

    pub fn message(
        &mut self,
        id: &str,
        role: &str,
        data: &Object<'_>,
        parts: &[Object<'_>],
        out: &mut Transcript<'_>,
    ) {
        let time = data.get("time").get("created").time();
        out.set_time(time);
        // A fork copies messages with their times.
        out.inherited = time.is_some() && time < self.created;
        let texts = |synthetic: bool| {
            let parts = parts.iter().filter(|part| {
                part.kind() == "text" && part.get("synthetic").is_true() == synthetic
            });
            parts
                .filter_map(|part| part.get("text").str())
                .chain(data.get("text").str())
                .collect::<Vec<_>>()
                .join("\n")
        };
        let was_typed = std::mem::take(&mut self.follows_shell_escape);
        match role {
            "user" | "synthetic" if texts(true).starts_with(SHELL_ESCAPE) => {
                self.follows_shell_escape = true
            }
            "user" if self.is_subagent => out.title(TitleRank::Prompt, &texts(false)),
            "user" => out.prompt(id, without_run_quotes(&texts(false))),
            "assistant" if was_typed || data.get("summary").is_true() => {}
            "assistant" => {
                out.set_cwd(data.get("path").get("cwd").str());
                out.set_model(data.get("modelID").or(data.get("model").get("id")).str());
                reply(id, time, parts, out);
            }
            "synthetic" | "system" | "shell" | "compaction" | "idle" | "skill" => {}
            _ if role.ends_with("-switched") => {}
            _ => out.unknown_record(),
        }
        out.hand_over_if_full();
    }
}

/// Older versions put several model steps in one message. Text after a call starts another reply.
fn reply(id: &str, time: Option<Timestamp>, parts: &[Object<'_>], out: &mut Transcript<'_>) {
    let (mut step, mut has_called) = (0, false);
    for (position, part) in parts.iter().enumerate() {
        let text = part.get("text").text();
        let is_text =
            part.kind() == "text" && !text.trim().is_empty() && !part.get("synthetic").is_true();
        if is_text || part.kind() == "tool" {
            step += usize::from(is_text && std::mem::take(&mut has_called));
            out.set_time(time);
            out.reply(
                &if step == 0 {
                    id.to_owned()
                } else {
                    format!("{id}/{step}")
                },
                if is_text { &text } else { "" },
            );
        }
        if part.kind() == "tool" {
            has_called = true;
            let earlier_calls = parts[..position]
                .iter()
                .filter(|part| part.kind() == "tool")
                .count();
            tool_call(part, time, earlier_calls, out);
        }
    }
}

fn tool_call(
    part: &Object<'_>,
    message_time: Option<Timestamp>,
    position: usize,
    out: &mut Transcript<'_>,
) {
    let state = part.get("state").object();
    let status = state.get("status").name();
    // The input is not all there yet.
    if status == "streaming" || (status == "pending" && !state.get("input").raw().contains(':')) {
        return;
    }
    let id = part.first("callID id").name();
    out.set_time(
        state
            .get("time")
            .get("start")
            .or(part.get("time").get("created"))
            .time()
            .or(message_time),
    );
    let call = out.new_call(id, part.first("tool name").name(), state.get("input"));
    // Forks and upgrades keep the message's time, the call's id and its command.
    let key = message_time.map(|time| {
        let command = if let ToolUse::Shell(command) = &call.action {
            command.text.as_str()
        } else {
            ""
        };
        Key::of(&[
            "opencode",
            id,
            &time.to_string(),
            &position.to_string(),
            command,
        ])
    });
    out.call(NewCall { key, ..call });
    let error = state.get("error");
    let error_text = error.get("message").or(error).text();
    let is_shell = out.awaits_shell(id) == Some(true);
    let output = if is_shell {
        state.first("output content").text()
    } else {
        Default::default()
    };
    let metadata = if is_shell || status == "error" {
        state.get("metadata")
    } else {
        Json::default()
    };
    let outcome = match (status, metadata.get("exit").int()) {
        ("completed", Some(code)) => Outcome::of_exit_code(code),
        ("completed", None)
            if words::contains_any(
                &output,
                &["User aborted the command", "after exceeding timeout"],
            ) =>
        {
            Outcome::Interrupted
        }
        ("completed", None) => Outcome::Ok,
        ("error", _)
            if error.get("type").is("aborted") || error_text.contains("Tool execution aborted") =>
        {
            Outcome::Interrupted
        }
        // A shell tool that ran at all has metadata, so any other error came from a rule or a plugin.
        ("error", _)
            if error.get("type").is("permission.rejected")
                || error_text.starts_with("The user ")
                || (is_shell && !metadata.raw().contains(':')) =>
        {
            Outcome::Blocked
        }
        ("error", _) => Outcome::Failed,
        _ => Outcome::Unknown,
    };
    if let Some((_, feedback)) = error_text.split_once("with the following feedback:") {
        out.prompt(&format!("{id} feedback"), feedback);
    }
    out.result(id, outcome, || {
        if output.is_empty() {
            error_text
        } else {
            output
        }
    });
    out.close(id, Outcome::Unknown);
}

/// `opencode run` puts quotes around its argument, which would make the whole prompt a quotation.
fn without_run_quotes(prompt: &str) -> &str {
    let inner = prompt
        .trim()
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    inner
        .filter(|inner| !inner.replace("\\\"", "").contains('"'))
        .unwrap_or(prompt)
}
