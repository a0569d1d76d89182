//! Copilot Chat in VS Code: a document for each session, or a log of edits to that document.

mod document;
mod request;

use std::path::Path;

use super::support::json::Json;
use super::support::{files, words};
use super::{Format, Home, ReadError, Reader, Root, Source, Transcript};
use crate::ledger::{Fidelity, Witness};
use crate::model::{Agent, Timestamp, TitleRank};
use document::Document;

pub const READER: Reader = Reader {
    agent: Agent::VSCODE,
    version: 1,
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
    let mut roots = Vec::new();
    for user in editors
        .map(|editor| editor.join("User"))
        .filter(|user| user.is_dir())
    {
        // Only these folders are listed. A workspace's other files hold secrets.
        let workspaces = files::children(&user.join("workspaceStorage"))
            .into_iter()
            .map(|workspace| workspace.join("chatSessions"));
        roots.extend(
            workspaces
                .filter(|chats| chats.is_dir())
                .map(|chats| Root::new(chats, 1)),
        );
        roots.push(Root::new(
            user.join("globalStorage/emptyWindowChatSessions"),
            1,
        ));
    }
    roots
}

fn source(path: &Path) -> Source {
    Source::new(path, Format::Document(read))
}

fn read(path: &Path, out: &mut Transcript<'_>) -> Result<(), ReadError> {
    let mut document = Document::default();
    if files::name(path).ends_with(".json") {
        document.replace(&Json::new(&files::read_json(path)?).object());
    } else {
        files::for_each_line(path, out, |line, _| document.edit(line))?;
    }
    let Some(session) = document.session_id.as_deref() else {
        out.unknown_store();
        return Ok(());
    };
    let workspace = path.ancestors().nth(2).unwrap_or(path);
    out.start(session, None);
    out.set_cwd(
        Json::new(&files::read_optional(&workspace.join("workspace.json")))
            .get("folder")
            .str()
            .map(|uri| words::path_of_url(&uri)),
    );
    out.title(TitleRank::Generated, &document.title);
    out.set_time(document.created);
    for request in &document.requests {
        request::read(request, session, out);
        out.hand_over_if_full();
    }
    originals(
        &workspace
            .join("chatEditingSessions")
            .join(files::stem(path)),
        document.created,
        out,
    );
    Ok(())
}

/// Each file that the session edited, as it was before the first edit.
fn originals(folder: &Path, created: Option<Timestamp>, out: &mut Transcript<'_>) {
    let state = files::read_optional(&folder.join("state.json"));
    for entry in Json::new(&state).get("initialFileContents").items() {
        if let [uri, name] = entry.items()[..] {
            let content = files::read_backup(&folder.join("contents"), &name.text());
            // A file that the session created is listed as empty.
            if content.bytes().is_none_or(|blob| !blob.bytes().is_empty()) {
                out.sighting(
                    created,
                    &words::path_of_url(&uri.text()),
                    content,
                    Witness::Backup,
                );
            }
        }
    }
}
