//! Task folders: what the model saw in one file, and what the person saw in another.

use std::collections::BTreeMap;
use std::path::Path;

use crate::agents::support::calls::NewCall;
use crate::agents::support::document::Document;
use crate::agents::support::json::{Json, Object};
use crate::agents::support::{files, tools, words};
use crate::agents::{Format, ReadError, Source, Transcript};
use crate::model::{Outcome, ShellCommand, TitleRank, ToolUse};

/// The handle of a call written as XML. There is one to a reply.
const XML_CALL: &str = "execute_command";
const XML_TOOLS: [&str; 12] = [
    "<execute_command>",
    "<attempt_completion>",
    "<read_file>",
    "<write_to_file>",
    "<replace_in_file>",
    "<apply_diff>",
    "<search_files>",
    "<list_files>",
    "<use_mcp_tool>",
    "<ask_followup_question>",
    "<insert_content>",
    "<task_progress>",
];

/// Besides the shell, those whose calls air keeps.
const XML_KEPT_TOOLS: [&str; 5] = [
    "use_mcp_tool",
    "read_file",
    "write_to_file",
    "replace_in_file",
    "apply_diff",
];

pub fn source(path: &Path) -> Source {
    let companions =
        ["ui_messages.json", "history_item.json"].map(|name| path.with_file_name(name));
    Source::new(path, Format::Document(read))
        .with(companions.into())
        .in_family(files::folder_name(path, 1))
}

fn read(path: &Path, out: &mut Transcript<'_>) -> Result<(), ReadError> {
    let messages = Document::open(path, &[])?;
    let is_subtask = start(path, out);
    if messages.length.is_none() {
        out.unknown_store();
    }
    let mut last_words = String::new();
    messages.for_each(|position, message| {
        let message = message.object();
        out.set_time(message.get("ts").time());
        let id = message
            .get("ts")
            .int()
            .map_or_else(|| position.to_string(), |time| time.to_string());
        let content = message.get("content");
        let blocks = if content.raw().starts_with('[') {
            content.items()
        } else {
            vec![content]
        };
        match message.get("role").name() {
            "assistant" => {
                out.set_model(message.get("modelInfo").get("modelId").str());
                last_words = reply(&id, &blocks, out);
            }
            "user" => user_message(&id, &blocks, is_subtask && position == 0, out),
            _ => out.unknown_record(),
        }
        out.hand_over_if_full();
    })?;
    // The closing words may reach only the file of what the person saw.
    let closing = last_spoken(&path.with_file_name("ui_messages.json"));
    let closing = Json::new(&closing).object();
    if closing.get("say").is("completion_result") && !closing.get("partial").is_true() {
        let text = closing.get("text").text();
        if !last_words.contains(text.trim()) {
            out.set_time(closing.get("ts").time());
            out.reply(closing.get("ts").raw(), &text);
        }
    }
    Ok(())
}

/// The last entry with words of the agent or the person, as JSON. A damaged file has none.
fn last_spoken(shown: &Path) -> String {
    let mut last = String::new();
    let read = Document::open(shown, &[]).and_then(|entries| {
        entries.for_each(|_, entry| {
            if matches!(
                entry.get("say").name(),
                "completion_result" | "text" | "user_feedback"
            ) {
                entry.raw().clone_into(&mut last);
            }
        })
    });
    read.map(|()| last).unwrap_or_default()
}

/// Starts the session with what the editor's history knows of it, and says whether it is a subtask.
fn start(path: &Path, out: &mut Transcript<'_>) -> bool {
    let id = files::folder_name(path, 1);
    let own = files::read_optional(&path.with_file_name("history_item.json"));
    let history = if own.is_empty()
        && let Some(root) = path.ancestors().nth(3)
    {
        files::read_optional(&root.join("state/taskHistory.json"))
    } else {
        String::new()
    };
    let listed = Json::new(&history)
        .items()
        .into_iter()
        .find(|item| item.raw().contains(id) && item.get("id").is(id));
    let item = listed.unwrap_or(Json::new(&own)).object();
    let parent = item.get("parentTaskId").string();
    out.start(id, parent.as_deref());
    out.set_cwd(item.first("cwdOnTaskInitialization workspace").str());
    out.set_model(item.get("modelId").str());
    out.title(TitleRank::Generated, &item.get("task").text());
    parent.is_some()
}

/// Records a reply with its calls, and gives its words.
fn reply(id: &str, blocks: &[Json<'_>], out: &mut Transcript<'_>) -> String {
    let text = blocks
        .iter()
        .map(|block| block.text())
        .collect::<Vec<_>>()
        .join("\n");
    let calls: Vec<Object<'_>> = blocks
        .iter()
        .map(|block| block.object())
        .filter(|block| block.kind() == "tool_use")
        .collect();
    let before_tools = &text[..XML_TOOLS
        .iter()
        .filter_map(|tag| text.find(tag))
        .min()
        .unwrap_or(text.len())];
    let mut said = vec![
        before_tools
            .rsplit("</thinking>")
            .next()
            .unwrap_or_default()
            .trim()
            .into(),
    ];
    said.extend(
        words::inside(&text, "attempt_completion")
            .and_then(|completion| words::inside(completion, "result"))
            .map(Into::into),
    );
    said.extend(
        calls
            .iter()
            .filter(|call| call.get("name").is("attempt_completion"))
            .map(|call| call.get("input").get("result").text()),
    );
    let said = said.join("\n");
    out.reply(id, &said);
    if let Some(command) =
        words::inside(&text, XML_CALL).and_then(|call| words::inside(call, "command"))
    {
        let command = ShellCommand {
            text: command.to_owned(),
            dialect: tools::default_dialect(out.cwd()),
            typed_into: None,
        };
        out.call(NewCall {
            handle: XML_CALL.into(),
            ..NewCall::new("", XML_CALL, ToolUse::Shell(command))
        });
    }
    for tool in XML_KEPT_TOOLS {
        if let Some(call) = words::inside(&text, tool) {
            xml_call(tool, call, out);
        }
    }
    // The `command` of a completion is only a suggestion to the user.
    for call in calls
        .iter()
        .filter(|call| !call.get("name").is("attempt_completion"))
    {
        out.tool_call(
            call.get("id").name(),
            call.get("name").name(),
            call.get("input"),
        );
    }
    said
}

fn xml_call(tool: &str, call: &str, out: &mut Transcript<'_>) {
    let argument = |name: &'static str, ending: &str| {
        Some((name, format!("{}{ending}", words::inside(call, name)?)))
    };
    let arguments: BTreeMap<_, _> = [
        argument("path", ""),
        argument("content", "\n"),
        argument("diff", "\n"),
        argument("server_name", ""),
        argument("tool_name", ""),
        argument("arguments", ""),
    ]
    .into_iter()
    .flatten()
    .collect();
    let new = out.new_call(
        "",
        tool,
        Json::new(&serde_json::to_string(&arguments).unwrap_or_default()),
    );
    out.call(NewCall {
        handle: tool.into(),
        is_nested: true,
        ..new
    });
}

fn user_message(id: &str, blocks: &[Json<'_>], is_from_parent: bool, out: &mut Transcript<'_>) {
    let texts: Vec<_> = blocks
        .iter()
        .map(|block| block.get("content").or(*block).text())
        .collect();
    for (position, (block, text)) in blocks.iter().zip(&texts).enumerate() {
        let mut xml_tools = XML_KEPT_TOOLS.into_iter().chain([XML_CALL]);
        let answered = xml_tools.find(|tool| {
            text.strip_prefix('[')
                .is_some_and(|rest| rest.starts_with(tool))
        });
        if let Some(tool) = answered
            && block.get("tool_use_id").name().is_empty()
        {
            let after_header = text
                .split_once("] Result:")
                .map_or("", |(_, result)| result.trim_start());
            let result = if after_header.is_empty() {
                texts.get(position + 1).map_or("", AsRef::as_ref)
            } else {
                after_header
            };
            out.result(
                out.awaited(tool)
                    .ended(outcome(result))
                    .printing(|| result.into()),
            );
        } else if block.get("tool_use_id").exists() {
            out.result(
                out.awaited(block.get("tool_use_id").name())
                    .ended(outcome(text))
                    .printing(|| text.as_ref().into()),
            );
        }
        let is_output = text.contains("Command executed")
            || text.starts_with("[read_file")
            || text.starts_with("<environment_details>");
        let typed = ["task", "feedback", "answer", "user_message"]
            .iter()
            .find_map(|tag| words::inside(text, tag));
        let refusal = Json::new(text).get("feedback").string();
        let typed = if is_output || is_from_parent {
            None
        } else {
            typed
        };
        if let Some(typed) = refusal.as_deref().or(typed) {
            out.prompt(id, typed);
        }
    }
}

fn outcome(result: &str) -> Outcome {
    let opening = crate::text::head(result.split("Output:").next().unwrap_or_default(), 600);
    if words::contains_any(
        opening,
        &[
            "Command execution blocked",
            "The user denied this operation",
            "\"status\":\"denied\"",
        ],
    ) {
        return Outcome::Blocked;
    }
    if opening.contains("content was successfully saved") {
        return Outcome::Ok;
    }
    words::exit_outcome(opening, "exit code")
        .or_else(|| words::exit_outcome(opening, "Exit code:"))
        .unwrap_or(Outcome::Unknown)
}
