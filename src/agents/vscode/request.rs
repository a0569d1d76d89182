//! One request of a chat: the prompt, and the text and calls that answer it.

use std::collections::HashMap;

use super::edits::Request;
use super::originals::Originals;
use super::rounds::Rounds;
use crate::agents::Transcript;
use crate::agents::support::calls::NewCall;
use crate::agents::support::json::Object;
use crate::agents::support::{tools, words};
use crate::ledger::{Content, Witness};
use crate::model::{Outcome, ShellCommand, ToolUse};

/// The types of `isConfirmed` for a call that was denied, and for one that was skipped.
const NOT_RUN: [i64; 2] = [0, 5];
/// The values of `eventKind` for an edit that the user undid, and for a change by hand.
const CHANGED_BY_USER: [i64; 2] = [2, 3];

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
    note_users_changes(fields, out);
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
    let mut rounds = Rounds::of(request.result, &parts);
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
            rounds.read_up_to(part, is_refused, originals, out);
            if data.get("kind").is("terminal") {
                terminal(part, &data, is_refused, out);
            }
            out.switch_to(session);
        }
    }
    if !spoken.trim().is_empty() || rounds.has_more() {
        reply(&mut spoken, out);
    }
    rounds.read_rest(originals, out);
}

/// A request lists what the user has done to the agent's edits since the request before it.
fn note_users_changes(fields: &Object<'_>, out: &mut Transcript<'_>) {
    let just_before = out
        .nearest_time()
        .shifted(-chrono::TimeDelta::milliseconds(1));
    for event in fields.get("editedFileEvents").objects() {
        if event
            .get("eventKind")
            .int()
            .is_some_and(|kind| CHANGED_BY_USER.contains(&kind))
            && let Some(file) = event.get("uri").get("path").string()
        {
            out.sighting(
                just_before,
                words::without_slash_before_drive(&file),
                Content::Present,
                Witness::OutsideChange,
            );
        }
    }
}

fn terminal(part: &Object<'_>, data: &Object<'_>, is_refused: bool, out: &mut Transcript<'_>) {
    let Some(text) = data
        .get("commandLine")
        .object()
        .first("userEdited toolEdited original")
        .or(data.get("command"))
        .string()
    else {
        if !is_refused {
            out.missing_command(part.get("toolId").name());
        }
        return;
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
