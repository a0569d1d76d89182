//! Cline's sessions, where one call carries a list of commands.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::agents::support::calls::NewCall;
use crate::agents::support::document::Document;
use crate::agents::support::json::{Json, Object};
use crate::agents::support::{files, tools, words};
use crate::agents::{Format, ReadError, Source, Transcript};
use crate::model::{Dialect, Outcome, ShellCommand, TitleRank, ToolUse};

fn info_file(path: &Path) -> PathBuf {
    path.with_file_name(format!("{}.json", files::folder_name(path, 1)))
}

pub fn source(path: &Path) -> Source {
    Source::new(path, Format::Document(read)).with(vec![info_file(path)])
}

fn read(path: &Path, out: &mut Transcript<'_>) -> Result<(), ReadError> {
    let messages = Document::open(path, &["messages"])?;
    let info = files::read_optional(&info_file(path));
    let document = messages.head();
    let info = Json::new(&info).object();
    let parent = if document.get("agent").is("subagent") {
        document.get("origin").get("parentThreadId").string()
    } else {
        None
    };
    out.start(
        &document
            .get("sessionId")
            .string()
            .unwrap_or_else(|| files::stem(path).to_owned()),
        parent.as_deref(),
    );
    out.set_cwd(info.get("cwd").str());
    if parent.is_none() {
        out.title(
            TitleRank::Generated,
            &info.get("metadata").get("title").text(),
        );
    }
    if messages.length.is_none() {
        out.unknown_store();
    }
    let mut command_counts = HashMap::new();
    messages.for_each(|position, message| {
        let message = message.object();
        let id = message
            .get("id")
            .string()
            .unwrap_or_else(|| position.to_string());
        let text = message.get("content").text();
        let blocks = message.get("content").objects();
        let of_kind = |kind| blocks.iter().filter(move |block| block.kind() == kind);
        out.set_time(message.get("ts").time());
        match message.get("role").name() {
            "assistant" if !text.trim().is_empty() || of_kind("tool_use").next().is_some() => {
                out.set_model(message.get("modelInfo").get("id").str());
                out.reply(&id, &text);
                of_kind("tool_use").for_each(|call| {
                    _ = command_counts
                        .insert(call.get("id").name().to_owned(), tool_use(call, &id, out))
                });
            }
            "assistant" => {}
            "user" if parent.is_some() && !text.is_empty() => out.title(TitleRank::Prompt, &text),
            "user" => out.prompt(&id, words::inside(&text, "user_input").unwrap_or_default()),
            _ => out.unknown_record(),
        }
        for result in of_kind("tool_result") {
            tool_result(
                result,
                command_counts
                    .remove(result.get("tool_use_id").name())
                    .unwrap_or_default(),
                out,
            );
        }
        out.hand_over_if_full();
    })
}

/// Records the call, and gives the number of commands in it.
fn tool_use(call: &Object<'_>, reply: &str, out: &mut Transcript<'_>) -> usize {
    let id = call.get("id").name();
    let tool = call.get("name").name();
    let input = call.get("input");
    if tool == "submit_and_exit" {
        out.reply(reply, &input.get("summary").text());
    }
    if tool != "run_commands" {
        out.tool_call(id, tool, input);
        return 0;
    }
    let list = if input.get("args").exists() {
        input
    } else {
        input.object().first("commands command cmd").or(input)
    };
    let commands = if list.raw().starts_with('[') {
        list.items()
    } else {
        vec![list]
    };
    for (position, command) in commands.iter().enumerate() {
        if let Some(command) = command_of(*command, tools::default_dialect(out.cwd())) {
            out.call(NewCall {
                handle: format!("{id}/{position}").into(),
                ..NewCall::new(id, tool, ToolUse::Shell(command))
            });
        } else if command.exists() && command.raw().len() > 2 {
            out.missing_command(tool);
        }
    }
    commands.len()
}

fn command_of(value: Json<'_>, dialect: Dialect) -> Option<ShellCommand> {
    let program = value.get("command");
    let arguments = value.get("args").items();
    if arguments.is_empty() {
        return tools::command_of(program.or(value), dialect);
    }
    tools::of_argv(
        &[program]
            .into_iter()
            .chain(arguments)
            .filter_map(Json::str)
            .collect::<Vec<_>>(),
    )
}

fn tool_result(result: &Object<'_>, commands: usize, out: &mut Transcript<'_>) {
    let id = result.get("tool_use_id").name();
    let content = result.get("content");
    let failure = result.get("is_error").is_true().then(|| {
        if words::contains_any(
            content.raw(),
            &[
                "not executed",
                "requires approval",
                "blocked",
                "User denied",
                "denied by user",
                "disabled by policy",
            ],
        ) {
            Outcome::Blocked
        } else {
            Outcome::Failed
        }
    });
    if failure == Some(Outcome::Blocked) {
        let text = content.text();
        let reason = Json::new(&text).get("error").text();
        out.prompt(
            &format!("{id} feedback"),
            words::inside(&reason, "feedback")
                .or(words::inside(&text, "feedback"))
                .unwrap_or_default(),
        );
    }
    out.result(
        out.awaited(id)
            .ended(failure.unwrap_or(Outcome::Ok))
            .printing(|| content.text()),
    );
    let each = if commands > 0 {
        content.objects()
    } else {
        Vec::new()
    };
    for position in 0..commands {
        let (outcome, output) = match each.get(position) {
            Some(own) if own.get("success").is_true() => (Outcome::Ok, own.get("result").text()),
            Some(own) => (
                if words::contains_any(
                    own.get("error").raw(),
                    &["Command timed out after", "Command was aborted"],
                ) {
                    Outcome::Interrupted
                } else {
                    Outcome::Failed
                },
                format!("{}\n{}", own.get("result").text(), own.get("error").text()).into(),
            ),
            None => (failure.unwrap_or(Outcome::Unknown), content.text()),
        };
        out.result(
            out.awaited(&format!("{id}/{position}"))
                .ended(outcome)
                .printing(|| output),
        );
    }
}
