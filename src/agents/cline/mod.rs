//! Cline, Roo Code and Kilo Code: JSON documents that are rewritten whole.

mod sessions;
mod tasks;

use std::path::{Path, PathBuf};

use super::support::files;
use super::{Home, Reader, Root, Source, opencode};
use crate::ledger::Fidelity;
use crate::model::Agent;

pub const READER: Reader = Reader {
    agent: Agent::CLINE,
    version: 3,
    variables: &[
        "CLINE_DATA_DIR",
        "CLINE_DIR",
        "CLINE_SESSION_DATA_DIR",
        "KILO_DB",
    ],
    shell_output: Fidelity::LIKENESS,
    roots,
    by_path: |path| {
        by_name(path).or_else(|| {
            files::name(path)
                .ends_with(".db")
                .then(|| opencode::database_source(path))
        })
    },
    by_content: |path, sample| {
        let is_kilo = files::name(path).starts_with("kilo") && sample.has_table("session");
        let is_session = sample.has("messages sessionId agent");
        by_name(path)
            .or_else(|| is_session.then(|| sessions::source(path)))
            .or_else(|| is_kilo.then(|| opencode::database_source(path)))
    },
};

const EXTENSIONS: [&str; 3] = [
    "saoudrizwan.claude-dev",
    "rooveterinaryinc.roo-cline",
    "kilocode.kilo-code",
];
const EDITORS: [&str; 7] = [
    "Code",
    "Code - Insiders",
    "Code - OSS",
    "VSCodium",
    "Cursor",
    "Windsurf",
    "Antigravity",
];

fn by_name(path: &Path) -> Option<Source> {
    match files::name(path) {
        "api_conversation_history.json" => Some(tasks::source(path)),
        name => name
            .ends_with(".messages.json")
            .then(|| sessions::source(path)),
    }
}

fn roots(home: &Home) -> Vec<Root> {
    let mut data: Vec<PathBuf> = home
        .folders("CLINE_DIR", ".cline")
        .into_iter()
        .map(|folder| folder.join("data"))
        .collect();
    data.extend(home.variable("CLINE_DATA_DIR"));
    let mut folders: Vec<PathBuf> = data
        .iter()
        .flat_map(|data| [data.join("sessions"), data.join("tasks")])
        .collect();
    folders.extend(home.variable("CLINE_SESSION_DATA_DIR"));
    let editors = home
        .application_folders()
        .into_iter()
        .filter(|folder| folder.is_dir())
        .flat_map(|folder| EDITORS.map(|editor| folder.join(editor)));
    for editor in editors
        .chain(home.editor_servers())
        .filter(|editor| editor.is_dir())
    {
        folders.extend(EXTENSIONS.map(|extension| {
            editor
                .join("User/globalStorage")
                .join(extension)
                .join("tasks")
        }));
    }
    let kilo = home
        .folders("XDG_DATA_HOME", ".local/share")
        .into_iter()
        .map(|data| data.join("kilo/kilo.db"))
        .chain(home.variable("KILO_DB"));
    folders
        .into_iter()
        .map(|folder| Root::new(folder, 2))
        .chain(kilo.map(|file| Root::new(file, 0)))
        .collect()
}
