//! One request of a chat: the prompt, and the text and calls that answer it.

use std::collections::HashMap;

use super::edits::Request;
use super::originals::Originals;
use crate::agents::Transcript;
use crate::agents::support::calls::NewCall;
use crate::agents::support::json::{Json, Object};
use crate::agents::support::{shown, tools, words};
use crate::ledger::{Content, FileAction};
use crate::model::{Outcome, ShellCommand, ToolUse};

/// The types of `isConfirmed` for a call that was denied, and for one that was skipped.
const NOT_RUN: [i64; 2] = [0, 5];
const MAX_RESULT_DEPTH: usize = 32;

pub fn read(
    request: &Request<'_>,
    session: &str,
    originals: &mut Originals,
    out: &mut Transcript<'_>,
) {
    let fields = &request.fields;
    let request_id = request.fields.first("requestId timestamp").raw();
    out.set_time(fields.get("timestamp").time());
    out.set_model(fields.get("modelId").str());
    if !fields.get("isSystemInitiated").is_true() {
        out.prompt(request_id, &fields.get("message").get("text").text());
    }
    if !fields.first("message response").exists() {
        out.unknown_record();
    }
    let parts: Vec<Object<'_>> = request.parts.iter().map(|part| part.object()).collect();
    // A call that was revised is there several times.
    let latest: HashMap<&str, usize> = parts
        .iter()
        .enumerate()
        .map(|(index, part)| (part.get("toolCallId").name(), index))
        .collect();
    let mut rounds = Rounds::of(
        request.result,
        parts
            .iter()
            .any(|part| part.get("toolSpecificData").get("kind").is("terminal")),
    );
    let mut step = 0;
    let mut spoken = String::new();
    let mut reply = |spoken: &mut String, out: &mut Transcript<'_>| {
        out.reply(&format!("{request_id}/{step}"), &std::mem::take(spoken));
        step += 1;
    };
    for (index, part) in parts.iter().enumerate() {
        let id = part.get("toolCallId").name();
        if matches!(part.get("kind").name(), "" | "markdownContent") {
            spoken.push_str(
                &part
                    .get("value")
                    .or(part.get("content").get("value"))
                    .text(),
            );
        } else if part.get("kind").is("toolInvocationSerialized") && latest.get(id) == Some(&index)
        {
            match part.get("subAgentInvocationId").string() {
                Some(subagent) => {
                    out.switch_to_subagent(&format!("{session}/{subagent}"), session);
                    out.set_cwd(None::<&str>);
                    out.reply(id, "");
                }
                None => reply(&mut spoken, out),
            }
            let is_refused = part.get("isConfirmed").raw() == "false"
                || part
                    .get("isConfirmed")
                    .get("type")
                    .int()
                    .is_some_and(|kind| NOT_RUN.contains(&kind));
            let data = part.get("toolSpecificData").object();
            if data.get("kind").is("terminal") {
                terminal(part, &data, is_refused, out);
            } else {
                rounds.call(id, is_refused, originals, out);
            }
            out.switch_to(session);
        }
    }
    // In older files, the ids of the rounds have nothing to do with those of the parts.
    let unmatched: Vec<&str> = rounds.calls.iter().map(|(id, _)| *id).collect();
    if !spoken.trim().is_empty() || !unmatched.is_empty() {
        reply(&mut spoken, out);
    }
    unmatched
        .into_iter()
        .for_each(|id| rounds.call(id, false, originals, out));
}

fn terminal(part: &Object<'_>, data: &Object<'_>, is_refused: bool, out: &mut Transcript<'_>) {
    let Some(text) = data
        .get("commandLine")
        .object()
        .first("userEdited toolEdited original")
        .or(data.get("command"))
        .string()
    else {
        return out.unknown_tool(part.get("toolId").name());
    };
    let id = part.get("toolCallId").name();
    let state = data.get("terminalCommandState").object();
    let cwd = data
        .get("cwd")
        .get("path")
        .str()
        .map(|cwd| words::without_slash_before_drive(&cwd).to_owned());
    let dialect = tools::dialect_of_program(data.get("language").name())
        .unwrap_or(tools::default_dialect(cwd.as_deref().or(out.cwd())));
    if let Some(time) = state.get("timestamp").time() {
        out.set_time(Some(time));
    }
    let command = ShellCommand {
        text,
        dialect,
        typed_into: None,
    };
    out.call(NewCall::new(id, part.get("toolId").name(), ToolUse::Shell(command)).in_folder(cwd));
    let outcome = match state.get("exitCode").int() {
        _ if is_refused => Outcome::Blocked,
        code => code.map_or(Outcome::Unknown, Outcome::of_exit_code),
    };
    out.result(
        out.awaited(id)
            .ended(outcome)
            .printing(|| data.get("terminalCommandOutput").get("text").text())
            .for_good(),
    );
}

/// The only place that has the arguments of the other tools. It repeats the terminal's calls, which are left out.
struct Rounds<'a> {
    calls: Vec<(&'a str, Object<'a>)>,
    results: Object<'a>,
}

impl<'a> Rounds<'a> {
    fn of(result: Json<'a>, has_terminal_parts: bool) -> Self {
        let metadata = result.get("metadata").object();
        let calls = metadata
            .get("toolCallRounds")
            .items()
            .into_iter()
            .flat_map(|round| round.get("toolCalls").objects());
        let with_id = |call: Object<'a>| {
            (
                call.get("id")
                    .name()
                    .split("__vscode-")
                    .next()
                    .unwrap_or_default(),
                call,
            )
        };
        Self {
            calls: calls
                .filter(|call| !(has_terminal_parts && call.get("name").is("run_in_terminal")))
                .map(with_id)
                .collect(),
            results: metadata.get("toolCallResults").object(),
        }
    }

    fn call(
        &mut self,
        id: &str,
        is_refused: bool,
        originals: &mut Originals,
        out: &mut Transcript<'_>,
    ) {
        let Some(index) = self.calls.iter().position(|(known, _)| *known == id) else {
            return;
        };
        let (_, call) = self.calls.remove(index);
        let new = out.new_call(id, call.get("name").name(), call.get("arguments"));
        for change in new
            .input
            .operations
            .iter()
            .filter(|operation| operation.action != FileAction::Read)
        {
            originals.keep(&change.path, out.nearest_time(), out);
        }
        out.call(new);
        let result = self.results.get(call.get("id").name());
        let mut text = String::new();
        result
            .get("content")
            .items()
            .into_iter()
            .for_each(|piece| flatten(piece.get("value"), 0, &mut text));
        let outcome = if is_refused {
            Outcome::Blocked
        } else if !result.exists() || out.awaited(id).is_shell() {
            Outcome::Unknown
        } else if words::starts_with_any(
            &text,
            &[
                "ERROR",
                "String replacement failed",
                "Applying patch failed",
            ],
        ) {
            Outcome::Failed
        } else {
            Outcome::Ok
        };
        out.result(
            out.awaited(id)
                .ended(outcome)
                .showing_read(|request| {
                    // Some versions put a heading and a fence around the lines, or a summary in their place.
                    if text.starts_with("File: `") {
                        Content::Unknown
                    } else {
                        shown::plain(&text, request)
                    }
                })
                .printing(|| text.into())
                .for_good(),
        );
    }
}

/// A result is a string, or a tree whose leaves have text.
fn flatten(value: Json<'_>, depth: usize, text: &mut String) {
    let node = value.get("node").or(value).object();
    text.push_str(&value.str().or(node.get("text").str()).unwrap_or_default());
    if depth < MAX_RESULT_DEPTH {
        node.get("children")
            .items()
            .into_iter()
            .for_each(|child| flatten(child, depth + 1, text));
    }
}
