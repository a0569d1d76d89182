//! OpenCode's tool parts, each of which holds a call and its result.

use crate::agents::Transcript;
use crate::agents::support::calls::NewCall;
use crate::agents::support::file_tools::{FileRequest, FileTool};
use crate::agents::support::json::{Json, Object};
use crate::agents::support::{shown, tools, words};
use crate::ledger::{Content, End, Fidelity, FileAction, FileOp, Revealed};
use crate::model::{CallKeys, Key, Outcome, Timestamp, ToolKind, ToolUse, path};

pub fn tool_call(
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
    let metadata = state.get("metadata").object();
    out.set_time(
        state
            .get("time")
            .get("start")
            .or(part.get("time").get("created"))
            .time()
            .or(message_time),
    );
    let mut call = classified(id, part.first("tool name").name(), state.get("input"), out);
    add_deleted_contents(&mut call.input.operations, metadata.get("files"));
    // Forks and upgrades keep the message's time, the call's id and its command.
    let keys = |id: &str, call: &NewCall<'_>| {
        let key = |command: &str| {
            Some(Key::of(&[
                "opencode",
                id,
                &message_time?.to_string(),
                &position.to_string(),
                command,
            ]))
        };
        Some(CallKeys {
            public: key(call.command().unwrap_or_default())?,
            former: call
                .input
                .former_command
                .as_deref()
                .and_then(key)
                .into_iter()
                .collect(),
            ..CallKeys::only(key("")?)
        })
    };
    out.call(NewCall {
        keys: keys(id, &call),
        ..call
    });
    finish(id, &state, &metadata, out);
    for (index, inner) in metadata.get("toolCalls").objects().iter().enumerate() {
        let id = format!("{id}/{index}");
        let tool = inner.get("tool").name().replace('.', "_");
        let call = classified(&id, &tool, inner.get("input"), out);
        out.call(NewCall {
            keys: keys(&id, &call),
            is_nested: true,
            ..call
        });
        out.close(
            &id,
            match inner.get("status").name() {
                "completed" => Outcome::Ok,
                "error" => Outcome::Failed,
                _ => Outcome::Unknown,
            },
        );
    }
}

/// OpenCode names an MCP tool `<server>_<tool>`.
fn classified<'a>(
    id: &'a str,
    tool: &'a str,
    input: Json<'_>,
    out: &mut Transcript<'_>,
) -> NewCall<'a> {
    let call = out.new_call(id, tool, input);
    match call.input.action {
        ToolUse::Other {
            kind: ToolKind::Other,
            ..
        } if tool.contains('_') => NewCall::new(
            id,
            tool,
            tools::classify(&format!("mcp_{tool}"), input, out.cwd()),
        ),
        _ => call,
    }
}

fn add_deleted_contents(operations: &mut [FileOp], files: Json<'_>) {
    for deleted in operations
        .iter_mut()
        .filter(|operation| operation.action == FileAction::Delete)
    {
        let is_it =
            |file: &Object<'_>| path::normalize(&file.get("filePath").text()) == deleted.path;
        if let Some(file) = files.objects().into_iter().find(is_it) {
            deleted.before = match shown::whole(file.get("before"), Fidelity::EXACT) {
                Content::Unknown => shown::before_whole_diff(&file.get("patch").text()),
                before => before,
            };
        }
    }
}

fn finish(id: &str, state: &Object<'_>, metadata: &Object<'_>, out: &mut Transcript<'_>) {
    let error = state.get("error");
    let error_text = error.get("message").or(error).text();
    let is_shell = out.awaited(id).is_shell();
    let output = if is_shell {
        state.first("output content").text()
    } else {
        Default::default()
    };
    let outcome = match (state.get("status").name(), metadata.get("exit").int()) {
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
                || (is_shell && metadata.entries().next().is_none()) =>
        {
            Outcome::Blocked
        }
        ("error", _) => Outcome::Failed,
        _ => Outcome::Unknown,
    };
    if let Some((_, feedback)) = error_text.split_once("with the following feedback:") {
        out.prompt(&format!("{id} feedback"), feedback);
    }
    out.result(
        out.awaited(id)
            .ended(outcome)
            .showing(|request| revealed(request, state, metadata))
            .printing(|| {
                if output.is_empty() {
                    error_text
                } else {
                    output
                }
            })
            .for_good(),
    );
}

fn revealed(request: FileRequest, state: &Object<'_>, metadata: &Object<'_>) -> Revealed {
    let exists = metadata.get("exists");
    let versions = metadata.get("filediff").object();
    Revealed::before(match request.tool {
        FileTool::Read => read(&state.first("output content").text()),
        FileTool::Change if exists.is_true() => Content::Present,
        FileTool::Change if exists.exists() => Content::Absent,
        FileTool::Change if versions.get("before").exists() => {
            return shown::versions(
                versions.get("before"),
                versions.get("after"),
                Fidelity::EXACT,
            );
        }
        FileTool::Change => shown::before_first_hunk(&metadata.get("diff").text()),
        _ => Content::Unknown,
    })
}

fn read(output: &str) -> Content {
    let Some((_, lines)) = output.split_once("<content>") else {
        return if output.ends_with(" read successfully") {
            Content::Present
        } else {
            Content::Unknown
        };
    };
    if lines
        .trim_start()
        .starts_with("(End of file - total 0 lines)")
    {
        return Content::exact("");
    }
    let notice = lines.rsplit_once("\n\n(").map_or("", |(_, notice)| notice);
    let total = notice.strip_prefix("Showing lines").and_then(|range| {
        words::number_after(range.split('.').next()?, " of ")?
            .try_into()
            .ok()
    });
    let end = if notice.starts_with("End of file") {
        End::Reached
    } else {
        total.map_or(End::Unknown, End::AtLine)
    };
    shown::numbered(lines.strip_prefix('\n').unwrap_or(lines), end)
}
