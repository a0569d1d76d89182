//! The sessions and messages that all of OpenCode's stores hold.

use std::path::PathBuf;

use super::snapshots::Snapshots;
use super::tool::tool_call;
use crate::agents::Transcript;
use crate::agents::support::json::{Json, Object};
use crate::agents::support::shown;
use crate::ledger::{Content, Fidelity, Witness};
use crate::model::{Timestamp, TitleRank, path};

const SHELL_ESCAPE: &str = "The following tool was executed by the user";

pub struct Session {
    pub id: String,
    pub parent: String,
    pub directory: String,
    pub title: String,
    pub created: Option<Timestamp>,
    /// The folder of its project's snapshots.
    pub snapshots: PathBuf,
}

/// Reads the messages of one session, in order.
pub struct Conversation {
    is_subagent: bool,
    created: Option<Timestamp>,
    /// The next reply is a command that the user typed, stored as if the agent ran it.
    follows_shell_escape: bool,
    snapshots: Snapshots,
    /// The latest prompt's diffs and time. Their paths start from a folder that only the reply names.
    turn: Option<(String, Option<Timestamp>)>,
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
            snapshots: Snapshots::new(&session.snapshots),
            turn: None,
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
            "user" => {
                out.prompt(id, without_run_quotes(&texts(false)));
                self.turn = Some((data.get("summary").get("diffs").raw().to_owned(), time));
            }
            "assistant" if was_typed || data.get("summary").is_true() => {}
            "assistant" => {
                out.set_cwd(data.get("path").get("cwd").str());
                out.set_model(data.get("modelID").or(data.get("model").get("id")).str());
                let root = data
                    .get("path")
                    .get("root")
                    .string()
                    .filter(|root| root != "/")
                    .or(out.cwd().map(str::to_owned))
                    .unwrap_or_default();
                if let Some((diffs, asked)) = self.turn.take() {
                    out.set_time(asked);
                    changed_in_turn(Json::new(&diffs), &root, out);
                }
                reply(id, time, parts, out);
                self.snapshots.keep_replaced(
                    &data.get("snapshot").object(),
                    parts,
                    time,
                    &root,
                    out,
                );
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
    let mut step = 0;
    let mut has_called = false;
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

/// A prompt is later given the diffs of its turn, each with the whole file as it was.
fn changed_in_turn(diffs: Json<'_>, root: &str, out: &mut Transcript<'_>) {
    for diff in diffs.objects() {
        let before = match shown::whole(diff.get("before"), Fidelity::EXACT) {
            _ if diff.get("status").is("added") => continue,
            Content::Unknown => shown::before_whole_diff(&diff.get("patch").text()),
            before => before,
        };
        if before.bytes().is_some_and(|blob| !blob.bytes().is_empty()) {
            out.sighting(
                None,
                &path::resolve(Some(root), &diff.get("file").text()),
                before,
                Witness::Attachment,
            );
        }
    }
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
