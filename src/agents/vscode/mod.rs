//! Copilot Chat in VS Code: a document for each session, or a log of edits to that document.

mod edits;
mod originals;
mod request;
mod rounds;

use std::path::{Path, PathBuf};

use super::support::document::Document;
use super::support::json::Json;
use super::support::{files, words};
use super::{Format, Home, ReadError, Reader, Root, Source, Transcript};
use crate::ledger::Fidelity;
use crate::model::{Agent, Key, TitleRank};
use edits::{Edits, Request};
use originals::Originals;

pub const READER: Reader = Reader {
    agent: Agent::VSCODE,
    version: 2,
    variables: &["VSCODE_PORTABLE"],
    shell_output: Fidelity::LIKENESS,
    roots,
    by_path: |path| {
        let is_current = || !path.with_extension("jsonl").exists();
        (files::name(path).ends_with(".jsonl")
            || (files::name(path).ends_with(".json") && is_current()))
        .then(|| source(path))
    },
    by_content: |path, sample| {
        (sample.has("sessionId requests")
            || sample.has("responderUsername requests")
            || sample.any(|line| {
                line.get("kind").int() == Some(0) && line.get("v").get("requests").exists()
            }))
        .then(|| source(path))
    },
};

const EDITORS: [&str; 3] = ["Code", "Code - Insiders", "VSCodium"];

fn roots(home: &Home) -> Vec<Root> {
    let installed = home
        .application_folders()
        .into_iter()
        .flat_map(|folder| EDITORS.map(|editor| folder.join(editor)));
    let editors = installed.chain(home.editor_servers()).chain(
        home.variable("VSCODE_PORTABLE")
            .map(|folder| folder.join("user-data")),
    );
    // The first stands for all in `air status` where none is installed.
    let present = editors
        .enumerate()
        .filter(|(index, editor)| *index == 0 || editor.is_dir());
    let roots = |(_, editor): (usize, PathBuf)| {
        [
            // A workspace's other files hold secrets.
            Root::new(editor.join("User/workspaceStorage"), 1).in_each(1, "chatSessions"),
            Root::new(editor.join("User/globalStorage/emptyWindowChatSessions"), 1),
        ]
    };
    present.flat_map(roots).collect()
}

fn source(path: &Path) -> Source {
    Source::new(path, Format::Document(read)).with(vec![originals::list_of(path)])
}

/// An exported chat has no id of its own. That of its first request is the same in each later export.
fn id_of_export(export: &Document) -> Result<String, ReadError> {
    let mut id = String::new();
    export.for_each(|position, request| {
        if position == 0 {
            id = Key::of(&[request.object().first("requestId timestamp message").raw()]).hex();
        }
    })?;
    Ok(format!("export-{id}"))
}

fn read(path: &Path, out: &mut Transcript<'_>) -> Result<(), ReadError> {
    let is_log = !files::has_extension(path, "json");
    let snapshot = if is_log {
        Document::first_record(path, &["v", "requests"])?
    } else {
        Document::open(path, &["requests"])?
    };
    let head = snapshot.head();
    let session = match head.get("sessionId").string() {
        None if head.get("responderUsername").exists() => Some(id_of_export(&snapshot)?),
        own => own,
    };
    let (Some(session), Some(requests)) = (session, snapshot.length) else {
        out.unknown_store();
        return Ok(());
    };
    let mut edits = Edits::after_snapshot(requests);
    if is_log {
        files::for_each_line(path, 2, out, |line, _, _| edits.add(line))?;
    }
    let workspace = files::read_optional(
        &path
            .ancestors()
            .nth(2)
            .unwrap_or(path)
            .join("workspace.json"),
    );
    out.start(&session, None);
    out.set_cwd(
        Json::new(&workspace)
            .get("folder")
            .str()
            .map(|uri| words::path_of_url(&uri)),
    );
    out.title(
        TitleRank::Generated,
        edits
            .title
            .as_deref()
            .unwrap_or(&head.get("customTitle").text()),
    );
    out.set_time(head.get("creationDate").time());
    let created = out.nearest_time();
    let mut originals = Originals::of(path);
    let mut read_request = |request: Request<'_>, out: &mut Transcript<'_>| {
        request::read(&request, &session, &mut originals, out);
        out.hand_over_if_full();
    };
    snapshot
        .for_each(|position, request| read_request(edits.applied_to(position, request), out))?;
    if let Some(mut edits) = edits.again() {
        files::for_each_line(path, 2, out, |line, _, out| {
            edits.add(line)?;
            edits.take_finished(|request| read_request(request, out));
            Ok(())
        })?;
    }
    originals.keep_rest(created, out);
    Ok(())
}
