//! Crush: a database in each project, and one list of the projects.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, Row};

use super::support::database::{self, text};
use super::support::file_tools::{FileRequest, FileTool};
use super::support::json::{Json, Object};
use super::support::{files, shown, words};
use super::{Format, Home, ReadError, Reader, Root, Source, Transcript, Versions};
use crate::ledger::{Content, End, Fidelity, Revealed};
use crate::model::{Agent, Outcome, Timestamp, TitleRank, path};

pub const READER: Reader = Reader {
    agent: Agent::CRUSH,
    version: 2,
    variables: &["CRUSH_GLOBAL_DATA"],
    shell_output: Fidelity::LIKENESS,
    roots: |home| {
        let databases = projects(home).into_iter().map(|(_, database)| database);
        lists(home)
            .chain(databases)
            .map(|file| Root::new(file, 0))
            .collect()
    },
    by_path: |path| {
        Some(match files::name(path) {
            // It holds no history, but a broken one hides all of it, and must be named.
            LIST => Source::new(
                path,
                Format::Document(|path, _| files::read_json(path).map(drop)),
            ),
            _ => Source::database(path, read),
        })
    },
    by_content: |path, sample| {
        (sample.has_column("messages", "parts") && sample.has_table("files"))
            .then(|| Source::database(path, read))
    },
};

const LIST: &str = "projects.json";

fn lists(home: &Home) -> impl Iterator<Item = PathBuf> {
    let usual = home
        .data_folders()
        .into_iter()
        .map(|data| data.join("crush"));
    usual
        .chain(home.variable("CRUSH_GLOBAL_DATA"))
        .map(|folder| folder.join(LIST))
}

/// Each project's folder as Crush knew it, and where its database is now.
fn projects(home: &Home) -> Vec<(String, PathBuf)> {
    let mut found = Vec::new();
    for list in lists(home).map(|file| files::read_optional(&file)) {
        for project in Json::new(&list).get("projects").objects() {
            let data = path::normalize(&project.get("data_dir").text());
            // The paths are absolute, and this home may be a copy of the one that they lead into.
            let copied = path::home_of(&data)
                .and_then(|original| path::below(&data, original))
                .map(|rest| home.folder.join(rest));
            let folder = copied
                .filter(|copied| copied.is_dir() || !home.is_own)
                .unwrap_or(data.into());
            if folder.is_absolute() && (home.is_own || folder.starts_with(&home.folder)) {
                found.push((
                    project.get("path").text().into_owned(),
                    folder.join("crush.db"),
                ));
            }
        }
    }
    found
}

/// Sessions do not name their folder.
fn project_of(database: &Path) -> Option<String> {
    let mut listed = database
        .ancestors()
        .skip(2)
        .flat_map(|home| projects(&Home::other(home.to_owned())));
    let own = listed
        .find(|(_, listed)| listed == database)
        .map(|(project, _)| project);
    own.or_else(|| Some(database.parent()?.parent()?.to_str()?.to_owned()))
}

fn read(path: &Path, versions: &mut Versions, out: &mut Transcript<'_>) -> Result<(), ReadError> {
    let connection = database::open(path)?;
    let project = project_of(path);
    let activity = database::activity(&connection, "messages", "parts", "updated_at")?;
    let mut sessions = connection.prepare("SELECT * FROM sessions ORDER BY rowid")?;
    let mut messages =
        connection.prepare("SELECT * FROM messages WHERE session_id = ?1 ORDER BY rowid")?;
    let mut sessions = sessions.query([])?;
    while let Some(session) = sessions.next()? {
        let id = text(session, "id");
        let parent = text(session, "parent_session_id");
        let title = text(session, "title");
        if !database::has_changed(
            versions,
            &id,
            &[activity.get(&id).map_or("", String::as_str), &title],
        ) {
            continue;
        }
        out.start(&id, Some(&parent));
        out.set_cwd(project.as_ref());
        out.title(TitleRank::Generated, &title);
        let mut rows = messages.query([&id])?;
        while let Some(row) = rows.next()? {
            if text(row, "is_summary_message") != "1" {
                message(row, parent.is_empty(), out);
            }
            out.hand_over_if_full();
        }
        originals(&connection, &id, out)?;
    }
    Ok(())
}

/// Version 0 of a file is what the session found. Times are whole seconds, so it is dated just before the change.
fn originals(
    connection: &Connection,
    session: &str,
    out: &mut Transcript<'_>,
) -> rusqlite::Result<()> {
    let sql = "SELECT path, content, min(created_at, coalesce((
                   SELECT max(created_at) FROM messages m WHERE m.session_id = ?1 AND role = 'assistant' AND m.created_at <= files.created_at
               ), created_at)) AS time
               FROM files WHERE session_id = ?1 AND version = 0 AND content <> ''";
    let mut query = connection.prepare_cached(sql)?;
    let mut rows = query.query([session])?;
    while let Some(row) = rows.next()? {
        let time = Timestamp::parse(&text(row, "time")).unwrap_or(out.nearest_time());
        out.backup_before(
            time,
            &text(row, "path"),
            Ok(Content::exact(text(row, "content"))),
        );
        out.hand_over_if_full();
    }
    Ok(())
}

fn message(row: &Row<'_>, is_typed: bool, out: &mut Transcript<'_>) {
    let id = text(row, "id");
    let parts = text(row, "parts");
    let parts = Json::new(&parts).objects();
    let of_kind = |kind| {
        parts
            .iter()
            .filter(move |part| part.kind() == kind)
            .map(|part| part.get("data").object())
    };
    let spoken = of_kind("text")
        .map(|data| data.get("text").text())
        .collect::<Vec<_>>()
        .join("\n");
    let calls: Vec<_> = of_kind("tool_call")
        .filter(|call| call.get("finished").raw() != "false" && !call.get("input").is(""))
        .collect();
    out.set_time(Timestamp::parse(&text(row, "created_at")));
    match text(row, "role").as_str() {
        "user" if is_typed => out.prompt(&id, words::typed_part(&spoken)),
        "assistant" if !spoken.trim().is_empty() || !calls.is_empty() => {
            out.set_model(Some(text(row, "model")));
            out.reply(&id, &spoken);
            for call in calls {
                out.tool_call(
                    call.get("id").name(),
                    call.get("name").name(),
                    call.get("input"),
                );
            }
        }
        "tool" => of_kind("tool_result").for_each(|data| result(&data, out)),
        "user" | "assistant" | "system" => {}
        _ => out.unknown_record(),
    }
}

fn result(data: &Object<'_>, out: &mut Transcript<'_>) {
    let id = data.get("tool_call_id").name();
    let content = data.get("content").text();
    let metadata = data.get("metadata").unwrapped();
    let metadata = Json::new(&metadata).object();
    let output = metadata.get("output").str().unwrap_or(content.clone());
    let opening = crate::text::head(&content, 100).to_lowercase();
    let last_line = output.trim_end().rsplit('\n').next().unwrap_or_default();
    let outcome = if data.get("is_error").is_true() {
        if words::contains_any(&opening, &["user denied permission", "blocked by hook"]) {
            Outcome::Blocked
        } else {
            Outcome::Failed
        }
    } else if !out.awaited(id).is_shell() {
        Outcome::Ok
    } else if last_line.contains("Command was aborted before completion") {
        Outcome::Interrupted
    } else if metadata.get("background").is_true() {
        Outcome::Unknown
    } else {
        words::exit_outcome(last_line, "Exit code").unwrap_or(Outcome::Ok)
    };
    out.result(
        out.awaited(id)
            .ended(outcome)
            .showing(|request| revealed(request, &content, &metadata))
            .printing(|| output),
    );
}

fn revealed(request: FileRequest, content: &str, metadata: &Object<'_>) -> Revealed {
    if request.tool != FileTool::Read {
        return shown::versions(
            metadata.get("old_content"),
            metadata.get("new_content"),
            Fidelity::WITHOUT_CRLF,
        );
    }
    let Some(lines) = metadata.get("content").str() else {
        return Revealed::default();
    };
    let end = if content.contains("(File has more lines") {
        End::Unknown
    } else {
        request.end_after(&lines)
    };
    Revealed::before(Content::lines(
        format!("{lines}\n"),
        request.offset.unwrap_or(0).saturating_add(1),
        end,
        Fidelity::LINES,
    ))
}
