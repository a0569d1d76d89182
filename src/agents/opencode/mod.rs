//! OpenCode: JSON files, then two generations of tables in one database.

mod files;
mod message;
mod snapshots;
mod tables;
mod tool;

use std::path::Path;

use super::support::files::{children, folder_name, name};
use super::{Home, Reader, Root, Source};
use crate::ledger::Fidelity;
use crate::model::Agent;

pub const READER: Reader = Reader {
    agent: Agent::OPENCODE,
    version: 3,
    variables: &["OPENCODE_DB"],
    shell_output: Fidelity::EXACT,
    roots,
    by_path: |path| match name(path) {
        file if file.starts_with("ses")
            && file.ends_with(".json")
            && folder_name(path, 2) == "session" =>
        {
            Some(files::source(path))
        }
        file if file.ends_with("-wal") || file.ends_with("-shm") || file.ends_with(".json") => None,
        _ => Some(database_source(path)),
    },
    by_content: |path, sample| {
        if sample.has_table("session_v2")
            || (sample.has_table("session") && sample.has_table("part"))
        {
            return (!name(path).starts_with("kilo")).then(|| database_source(path));
        }
        (sample.has("id title time") && folder_name(path, 2) == "session")
            .then(|| files::source(path))
    },
};

fn roots(home: &Home) -> Vec<Root> {
    let mut folders: Vec<_> = home
        .folders("XDG_DATA_HOME", ".local/share")
        .into_iter()
        .map(|data| data.join("opencode"))
        .collect();
    let snaps = children(&home.folder.join("snap"))
        .into_iter()
        .map(|snap| snap.join("current/.local/share/opencode"));
    folders.extend(snaps.filter(|folder| folder.is_dir()));
    let mut roots: Vec<Root> = home
        .variable("OPENCODE_DB")
        .map(|file| Root::new(folders[0].join(file), 0))
        .into_iter()
        .collect();
    for folder in folders {
        let channels = children(&folder)
            .into_iter()
            .filter(|file| name(file).starts_with("opencode-") && name(file).ends_with(".db"));
        roots.extend(
            channels
                .chain([folder.join("opencode.db")])
                .map(|file| Root::new(file, 0)),
        );
        roots.push(Root::new(folder.join("storage/session"), 2));
        let early = children(&folder.join("project"))
            .into_iter()
            .map(|project| project.join("storage/session/info"));
        roots.extend(
            early
                .filter(|info| info.is_dir())
                .map(|info| Root::new(info, 1)),
        );
    }
    roots
}

/// Every store of OpenCode is one family, as an upgrade copies sessions from each to the next.
pub(super) fn database_source(path: &Path) -> Source {
    Source::database(path, tables::read).in_family("opencode")
}
