//! Zed's own agent: one row a thread, rewritten whole and often compressed. Its messages have no times.

use std::path::Path;

use rusqlite::Row;

use super::support::database::{self, text};
use super::support::document::Document;
use super::support::file_tools::FileTool;
use super::support::json::{Json, Object};
use super::support::{shown, words};
use super::{Home, ReadError, Reader, Root, Source, Transcript, Versions};
use crate::ledger::{Fidelity, FileAction, Revealed};
use crate::model::{Agent, Key, Outcome, Timestamp, TitleRank, path};

pub const READER: Reader = Reader {
    agent: Agent::ZED,
    version: 2,
    variables: &[],
    shell_output: Fidelity::LIKENESS,
    roots,
    by_path: |path| Some(Source::database(path, read)),
    by_content: |path, sample| {
        (sample.has_table("threads") && path.ends_with("threads.db"))
            .then(|| Source::database(path, read))
    },
};

fn roots(home: &Home) -> Vec<Root> {
    let mut folders: Vec<_> = home
        .folders("XDG_DATA_HOME", ".local/share")
        .iter()
        .map(|data| data.join("zed"))
        .collect();
    folders.extend(
        home.folders("LOCALAPPDATA", "AppData/Local")
            .iter()
            .map(|data| data.join("Zed")),
    );
    folders.extend(
        [
            "Library/Application Support/Zed",
            ".var/app/dev.zed.Zed/data/zed",
        ]
        .map(|folder| home.folder.join(folder)),
    );
    folders
        .into_iter()
        .map(|folder| Root::new(folder.join("threads/threads.db"), 0))
        .collect()
}

fn read(path: &Path, versions: &mut Versions, out: &mut Transcript<'_>) -> Result<(), ReadError> {
    let connection = database::open(path)?;
    let mut query = connection
        .prepare("SELECT id, updated_at, octet_length(data) AS size FROM threads ORDER BY id")?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        let id = text(row, "id");
        if database::has_changed(
            versions,
            &id,
            &[&text(row, "updated_at"), &text(row, "size")],
        ) {
            connection.query_row("SELECT * FROM threads WHERE id = ?1", [&id], |row| {
                if read_thread(path, &id, row, out).is_err() {
                    out.skipped(None, format!("thread {id} cannot be decoded"));
                }
                Ok(())
            })?;
        }
    }
    Ok(())
}

fn read_thread(
    path: &Path,
    id: &str,
    row: &Row<'_>,
    out: &mut Transcript<'_>,
) -> Result<(), ReadError> {
    let bytes = row.get_ref("data")?.as_bytes().unwrap_or_default();
    let document = Document::stored(path, bytes, &["messages"])?;
    let data = document.head();
    let parent = data
        .get("subagent_context")
        .get("parent_thread_id")
        .string()
        .unwrap_or_else(|| text(row, "parent_id"));
    let mut folders: Vec<String> = text(row, "folder_paths")
        .lines()
        .map(str::to_owned)
        .collect();
    folders.extend(
        data.get("initial_project_snapshot")
            .get("worktree_snapshots")
            .items()
            .into_iter()
            .filter_map(|tree| tree.get("worktree_path").string()),
    );
    out.start(id, Some(&parent));
    out.set_cwd(folders.first());
    out.set_model(data.get("model").get("model").str());
    out.title(TitleRank::Generated, &data.first("title summary").text());
    out.set_time(Timestamp::parse(&text(row, "updated_at")));
    out.set_time(None);
    let mut thread = Thread {
        folders,
        is_subagent: !parent.is_empty(),
        last_prompt: Key::default(),
    };
    if document.length.is_none() {
        out.skipped(None, format!("thread {id} has no list of messages"));
    }
    document.for_each(|position, message| {
        thread.message(position, &message.object(), out);
        out.hand_over_if_full();
    })
}

struct Thread {
    folders: Vec<String>,
    is_subagent: bool,
    /// Editing a prompt replaces all that followed it, so a position alone does not tell messages apart.
    last_prompt: Key,
}

impl Thread {
    fn message(&mut self, position: usize, message: &Object<'_>, out: &mut Transcript<'_>) {
        let body = message.first("User Agent").object();
        let blocks = body.get("content").or(message.get("segments")).objects();
        let spoken = blocks
            .iter()
            .filter(|block| matches!(block.kind(), "" | "text"))
            .filter_map(|block| block.first("Text text").str());
        let spoken = spoken.collect::<Vec<_>>().join("\n");
        let is_users = message.get("User").exists() || message.get("role").is("user");
        if is_users && !spoken.is_empty() {
            self.last_prompt = Key::of(&[&spoken]);
        }
        let id = out
            .local_key(&[&position.to_string(), &self.last_prompt.hex()])
            .hex();
        let calls: Vec<_> = blocks
            .iter()
            .map(|block| block.get("ToolUse"))
            .filter(|call| call.exists())
            .chain(message.get("tool_uses").items())
            .collect();
        if is_users && self.is_subagent {
            out.title(TitleRank::Prompt, &spoken);
        } else if is_users {
            out.prompt(&id, &spoken);
        } else if !spoken.trim().is_empty() || !calls.is_empty() {
            out.reply(&id, &spoken);
            calls
                .into_iter()
                .for_each(|call| self.call(&call.object(), out));
        }
        let results = body.get("tool_results").object();
        for found in results
            .entries()
            .map(|(_, result)| result)
            .chain(message.get("tool_results").items())
        {
            result(&found.object(), out);
        }
    }

    fn call(&self, call: &Object<'_>, out: &mut Transcript<'_>) {
        if call.get("is_input_complete").raw() == "false" {
            return;
        }
        let input = call.get("input");
        let input = if input.get("type").exists() {
            input.get("value").or(input)
        } else {
            input
        };
        let folder = input
            .get("cd")
            .string()
            .map(|folder| self.real_path(&path::resolve(out.cwd(), &folder)));
        let mut new = out
            .new_call(call.get("id").name(), call.get("name").name(), input)
            .in_folder(folder);
        for operation in &mut new.input.operations {
            operation.path = self.real_path(&operation.path);
            if let FileAction::Move { to: other } | FileAction::Copy { from: other } =
                &mut operation.action
            {
                *other = self.real_path(other);
            }
        }
        out.call(new);
    }

    /// A relative path starts with the name of a project's folder. `resolved` has it under the first of them.
    fn real_path(&self, resolved: &str) -> String {
        let first = self.folders.first().map(|first| path::normalize(first));
        let relative = first.and_then(|first| path::below(resolved, &first));
        let within = |folder: &String| {
            Some(path::resolve(
                Some(folder),
                path::below(relative?, path::file_name(folder))?,
            ))
        };
        self.folders
            .iter()
            .find_map(within)
            .unwrap_or_else(|| resolved.to_owned())
    }
}

fn result(result: &Object<'_>, out: &mut Transcript<'_>) {
    let id = result.get("tool_use_id").name();
    let content = result.get("content");
    let text = content.items().first().copied().unwrap_or(content);
    let text = text.get("Text").or(text).text();
    let first_line = text.split("```").next().unwrap_or_default();
    let is_error = result.get("is_error").is_true();
    let outcome = if first_line.starts_with("Permission to run tool denied")
        || (is_error && words::starts_with_any(first_line, &["Blocked by", "Command blocked by"]))
    {
        Outcome::Blocked
    } else if !out.awaited(id).is_shell() {
        if is_error {
            Outcome::Failed
        } else {
            Outcome::Ok
        }
    } else if first_line.contains("failed with exit code") {
        Outcome::Failed
    } else if words::contains_any(
        first_line,
        &[
            "\" timed out",
            "Command terminated unexpectedly",
            "The user stopped this command",
            "failed or was interrupted",
        ],
    ) {
        Outcome::Interrupted
    } else if words::starts_with_any(
        &text,
        &[
            "Command executed successfully.",
            "```",
            "Command output too long",
        ],
    ) {
        Outcome::Ok
    } else {
        Outcome::Unknown
    };
    let output: Json<'_> = result.get("output");
    out.result(
        out.awaited(id)
            .ended(outcome)
            .showing(|request| match request.tool {
                // A large file comes as an outline of its symbols.
                FileTool::Read
                    if crate::text::head(&text, 200)
                        .to_lowercase()
                        .contains("outline") =>
                {
                    Revealed::default()
                }
                FileTool::Read => {
                    Revealed::before(shown::plain(&text, request, Fidelity::WITHOUT_CRLF))
                }
                _ => shown::versions(
                    output.get("old_text"),
                    output.get("new_text"),
                    Fidelity::WITHOUT_CRLF,
                ),
            })
            .printing(|| text)
            .for_good(),
    );
}
