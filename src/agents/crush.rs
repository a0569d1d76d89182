//! Crush: a database in each project, and one list of the projects.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use rusqlite::{Connection, Row};

use super::support::database::{self, text};
use super::support::file_tools::{FileRequest, FileTool};
use super::support::json::{Json, Object};
use super::support::{files, shown, words};
use super::{Format, Home, ReadError, Reader, Root, Source, Transcript, Versions};
use crate::ledger::{Content, End, Extent, Fidelity, FileAction, Revealed};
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
/// A read cuts a longer line here, and adds three dots.
const MAX_LINE_BYTES: usize = 2000;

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
        let mut originals = Originals::of(&connection, &id)?;
        let mut rows = messages.query([&id])?;
        while let Some(row) = rows.next()? {
            if text(row, "is_summary_message") != "1" {
                message(row, parent.is_empty(), &mut originals, out);
            }
            out.hand_over_if_full();
        }
        originals.keep_rest(out);
    }
    Ok(())
}

/// Version 0 of a file is what the session's first change of it found. Its time is in whole seconds, and is too coarse to place it.
struct Originals<'a> {
    connection: &'a Connection,
    /// The row of each copy that no change has taken yet, and its time, by its file's path.
    waiting: BTreeMap<String, (i64, Option<Timestamp>)>,
    /// The file of each change that waits for its result, by the call's id.
    changing: HashMap<String, String>,
}

impl<'a> Originals<'a> {
    fn of(connection: &'a Connection, session: &str) -> rusqlite::Result<Self> {
        let mut query = connection.prepare_cached("SELECT rowid, path, created_at FROM files WHERE session_id = ?1 AND version = 0 AND content <> ''")?;
        let rows = query.query_map([session], |row| {
            Ok((
                path::normalize(&text(row, "path")),
                (row.get(0)?, Timestamp::parse(&text(row, "created_at"))),
            ))
        })?;
        Ok(Self {
            connection,
            waiting: rows.collect::<Result<_, _>>()?,
            changing: HashMap::new(),
        })
    }

    fn content(&self, row: i64, fidelity: Fidelity) -> Content {
        let found =
            self.connection
                .query_row("SELECT content FROM files WHERE rowid = ?1", [row], |row| {
                    Ok(text(row, "content"))
                });
        found.map_or(Content::Unknown, |text| {
            Content::shown(text, Extent::Whole, fidelity)
        })
    }

    /// The file before the call with this id, which has succeeded, if that was its first change.
    fn take(&mut self, call: &str) -> Option<Content> {
        let (row, _) = self.waiting.remove(&self.changing.remove(call)?)?;
        Some(self.content(row, Fidelity::WITHOUT_CRLF))
    }

    /// A copy that belongs to no known call may be older than its time says, so it counts only as a likeness.
    fn keep_rest(self, out: &mut Transcript<'_>) {
        for (file, (row, time)) in &self.waiting {
            out.backup_before(
                time.unwrap_or(out.nearest_time()),
                file,
                Ok(self.content(*row, Fidelity::LIKENESS)),
            );
            out.hand_over_if_full();
        }
    }
}

fn message(row: &Row<'_>, is_typed: bool, originals: &mut Originals<'_>, out: &mut Transcript<'_>) {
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
                let new = out.new_call(
                    call.get("id").name(),
                    call.get("name").name(),
                    call.get("input"),
                );
                if let [change] = new.input.operations.as_slice()
                    && change.action != FileAction::Read
                {
                    originals
                        .changing
                        .insert(new.id.to_owned(), change.path.clone());
                }
                out.call(new);
            }
        }
        "tool" => of_kind("tool_result").for_each(|data| result(&data, originals, out)),
        "user" | "assistant" | "system" => {}
        _ => out.unknown_record(),
    }
}

fn result(data: &Object<'_>, originals: &mut Originals<'_>, out: &mut Transcript<'_>) {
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
            .showing(|request| {
                if request.tool == FileTool::Read {
                    return Revealed::before(viewed(request, &content, &metadata));
                }
                let mut shown = shown::versions(
                    metadata.get("old_content"),
                    metadata.get("new_content"),
                    Fidelity::WITHOUT_CRLF,
                );
                if let Some(original) = originals.take(id)
                    && shown.before == Content::Unknown
                {
                    shown.before = original;
                }
                shown
            })
            .printing(|| output),
    );
}

fn viewed(request: FileRequest, content: &str, metadata: &Object<'_>) -> Content {
    let Some(text) = metadata.get("content").string() else {
        return Content::Unknown;
    };
    let end = if content.contains("(File has more lines") {
        End::Unknown
    } else {
        request.end_after(&text)
    };
    // A cut inside a character drops up to three more bytes.
    let is_cut = text
        .lines()
        .any(|line| line.len() >= MAX_LINE_BYTES && line.ends_with("..."));
    // Crush shows the file's last newline from version 0.68 on, and hides it before.
    let lines = if text.ends_with('\n') {
        text
    } else {
        text + "\n"
    };
    Content::lines(
        lines,
        request.offset.unwrap_or(0).saturating_add(1),
        end,
        if is_cut {
            Fidelity::LIKENESS
        } else {
            Fidelity::LINES
        },
    )
}
