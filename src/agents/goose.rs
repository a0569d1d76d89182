//! Goose: one database, and before that a JSON Lines file a session.

use std::path::Path;

use super::support::calls::NewCall;
use super::support::database::{self, text};
use super::support::json::{Json, Object};
use super::support::{files, words};
use super::{Format, Home, ReadError, Reader, Root, Source, Transcript, Versions};
use crate::ledger::Fidelity;
use crate::model::{Agent, Dialect, Key, Outcome, Timestamp, TitleRank, ToolUse, path};
use crate::shell::script::{self, Comments};
use crate::text::lists;

pub const READER: Reader = Reader {
    agent: Agent::GOOSE,
    version: 2,
    variables: &["GOOSE_PATH_ROOT"],
    shell_output: Fidelity::LIKENESS,
    roots,
    by_path: |path| match files::name(path) {
        "sessions.db" => Some(database_source(path)),
        name => name.ends_with(".jsonl").then(|| log_source(path)),
    },
    by_content: |path, sample| {
        sample
            .has_column("messages", "content_json")
            .then(|| database_source(path))
            .or_else(|| sample.has("role created content").then(|| log_source(path)))
    },
};

const SCRIPT_TOOLS: &str = "execute execute_code execute_typescript";
const SCRIPT_ARGUMENTS: [&str; 8] = [
    "command",
    "path",
    "content",
    "before",
    "after",
    "file_text",
    "old_str",
    "new_str",
];

fn roots(home: &Home) -> Vec<Root> {
    let unix = home
        .folders("XDG_DATA_HOME", ".local/share")
        .into_iter()
        .map(|data| data.join("goose"));
    let windows = home
        .folders("APPDATA", "AppData/Roaming")
        .into_iter()
        .map(|data| data.join("Block/goose/data"));
    let moved = home
        .variable("GOOSE_PATH_ROOT")
        .map(|root| root.join("data"));
    unix.chain(windows)
        .chain(moved)
        .map(|data| Root::new(data.join("sessions"), 1))
        .collect()
}

// One family, as the files stay after the database has imported them.
fn database_source(path: &Path) -> Source {
    Source::database(path, read_database).in_family("goose")
}

fn log_source(path: &Path) -> Source {
    Source::new(path, Format::Document(read_log)).in_family("goose")
}

fn read_database(
    path: &Path,
    versions: &mut Versions,
    out: &mut Transcript<'_>,
) -> Result<(), ReadError> {
    let connection = database::open(path)?;
    let activity = database::activity(&connection, "messages", "content_json", "id")?;
    let mut sessions = connection.prepare("SELECT * FROM sessions ORDER BY id")?;
    let mut messages =
        connection.prepare("SELECT * FROM messages WHERE session_id = ?1 ORDER BY id")?;
    let mut sessions = sessions.query([])?;
    while let Some(session) = sessions.next()? {
        let id = text(session, "id");
        let name = text(session, "name");
        if !database::has_changed(
            versions,
            &id,
            &[activity.get(&id).map_or("", String::as_str), &name],
        ) {
            continue;
        }
        out.start(&id, Some(&text(session, "parent_session_id")));
        out.set_cwd(Some(text(session, "working_dir")));
        out.set_model(
            Json::new(&text(session, "model_config_json"))
                .get("model_name")
                .str(),
        );
        out.title(
            TitleRank::Generated,
            &if name.is_empty() {
                text(session, "description")
            } else {
                name
            },
        );
        let is_subagent = text(session, "session_type") == "sub_agent";
        let mut rows = messages.query([&id])?;
        while let Some(row) = rows.next()? {
            let is_injected = Json::new(&text(row, "metadata_json"))
                .get("userVisible")
                .raw()
                == "false";
            let time = Timestamp::parse(&text(row, "created_timestamp"));
            message(
                &text(row, "role"),
                time,
                Json::new(&text(row, "content_json")),
                !is_subagent && !is_injected,
                out,
            );
            out.hand_over_if_full();
        }
    }
    Ok(())
}

/// These files were rewritten whole.
fn read_log(path: &Path, out: &mut Transcript<'_>) -> Result<(), ReadError> {
    out.start(files::stem(path), None);
    files::for_each_line(path, 1, out, |record, line, out| {
        let record = Object::parse(record)?;
        out.line = Some(line);
        if record.get("working_dir").exists() {
            out.set_cwd(record.get("working_dir").str());
            out.title(TitleRank::Generated, &record.get("description").text());
        } else {
            message(
                record.get("role").name(),
                record.get("created").time(),
                record.get("content"),
                true,
                out,
            );
        }
        out.hand_over_if_full();
        Ok(())
    })
}

fn message(
    role: &str,
    time: Option<Timestamp>,
    content: Json<'_>,
    is_typed: bool,
    out: &mut Transcript<'_>,
) {
    let parts = content.objects();
    let of_kind = |kind| parts.iter().filter(move |part| part.kind() == kind);
    let spoken = of_kind("text")
        .map(|part| part.get("text").text())
        .collect::<Vec<_>>()
        .join("\n");
    let first_call = of_kind("toolRequest")
        .next()
        .map(|request| request.get("id").name());
    // Compaction gives the rows new ids, so a message is known by what it holds.
    let id = out
        .local_key(&[
            &time.unwrap_or_default().to_string(),
            &Key::of(&[&spoken, first_call.unwrap_or_default()]).hex(),
        ])
        .hex();
    out.set_time(time);
    match role {
        "user" => {
            of_kind("toolResponse").for_each(|response| result(response, out));
            if is_typed {
                out.prompt(&id, words::typed_part(&spoken));
            }
        }
        "assistant" if spoken.trim().is_empty() && first_call.is_none() => {}
        "assistant" => {
            out.reply(&id, &spoken);
            of_kind("toolRequest").for_each(|request| call(request, out));
        }
        _ => out.unknown_record(),
    }
}

fn call(request: &Object<'_>, out: &mut Transcript<'_>) {
    let value = request.get("toolCall").get("value").object();
    let id = request.get("id").name();
    let tool = value.get("name").name();
    add_call(out.new_call(id, tool, value.get("arguments")), out);
    if lists(
        SCRIPT_TOOLS,
        tool.strip_prefix("code_execution__").unwrap_or(tool),
    ) {
        scripted_calls(id, &value.get("arguments").get("code").text(), out);
    }
}

fn add_call(mut call: NewCall<'_>, out: &mut Transcript<'_>) {
    if let (ToolUse::Shell(command), true) = (
        &mut call.input.action,
        out.cwd().is_some_and(path::has_drive),
    ) {
        command.dialect = crate::shell::dialect_of(&command.text).unwrap_or(Dialect::Cmd);
    }
    out.call(call);
}

/// In code mode a script makes the calls, as in `Developer.shell({ command: "ls" })`. Nothing records which of them ran.
fn scripted_calls(id: &str, source: &str, out: &mut Transcript<'_>) {
    let calls = script::calls(source, Comments::Slashes);
    let tools = calls.iter().filter_map(|call| {
        let name = call.callee.to_ascii_lowercase();
        let tool = match name.strip_prefix("developer.").unwrap_or(&name) {
            "shell" => "shell",
            "write" => "write",
            "edit" => "edit",
            "texteditor" | "text_editor" => "developer__text_editor",
            _ => return None,
        };
        Some((tool, call))
    });
    for (position, (tool, call)) in tools.enumerate() {
        let literals = SCRIPT_ARGUMENTS
            .iter()
            .filter_map(|key| Some((*key, call.literal(key)?)));
        let input = literals.collect::<serde_json::Value>().to_string();
        let new = out.new_call(id, tool, Json::new(&input));
        add_call(
            NewCall {
                handle: format!("{id}/{position}").into(),
                is_nested: true,
                ..new
            },
            out,
        );
    }
}

fn result(response: &Object<'_>, out: &mut Transcript<'_>) {
    let id = response.get("id").name();
    let result = response.get("toolResult").object();
    let value = result.get("value");
    let text = value
        .get("content")
        .or(value)
        .or(result.get("error"))
        .text();
    let opening = crate::text::head(&text, 300);
    let exit_code = value.get("structuredContent").get("exit_code").int();
    let outcome = if opening.starts_with("The user has declined to run this tool")
        || opening.contains("skipped in goose chat mode")
    {
        Outcome::Blocked
    } else if opening.contains("Tool call was interrupted") {
        Outcome::Interrupted
    } else if value.get("isError").is_true() || result.get("status").is("error") {
        Outcome::Failed
    } else if out.awaited(id).is_shell() {
        exit_code.map_or(Outcome::Unknown, Outcome::of_exit_code)
    } else {
        Outcome::Ok
    };
    out.result(out.awaited(id).ended(outcome).printing(|| text).for_good());
    let of_scripted = if outcome == Outcome::Blocked {
        outcome
    } else {
        Outcome::Unknown
    };
    for position in 0.. {
        let handle = format!("{id}/{position}");
        if !out.awaited(&handle).exists() {
            break;
        }
        out.close(&handle, of_scripted);
    }
}
