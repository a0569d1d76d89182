//! Each file that a session edited, as it was before the first edit.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::agents::Transcript;
use crate::agents::support::json::Json;
use crate::agents::support::{files, words};
use crate::model::{Timestamp, path};

pub struct Originals {
    folder: PathBuf,
    /// The name of each copy that has not been taken in, by its file's path.
    waiting: BTreeMap<String, String>,
}

/// The file that lists a session's copies.
pub fn list_of(session: &Path) -> PathBuf {
    let workspace = session.ancestors().nth(2).unwrap_or(session);
    workspace
        .join("chatEditingSessions")
        .join(files::stem(session))
        .join("state.json")
}

impl Originals {
    pub fn of(session: &Path) -> Self {
        let list = list_of(session);
        let named = |entry: Json<'_>| match entry.items()[..] {
            [uri, name] => Some((
                path::normalize(&words::path_of_url(&uri.text())),
                name.string()?,
            )),
            _ => None,
        };
        let state = files::read_optional(&list);
        Self {
            waiting: Json::new(&state)
                .get("initialFileContents")
                .items()
                .into_iter()
                .filter_map(named)
                .collect(),
            folder: list.with_file_name("contents"),
        }
    }

    /// Takes in the copy of a file that a call at `time` changes, if no call has changed it yet.
    pub fn keep(&mut self, file: &str, time: Timestamp, out: &mut Transcript<'_>) {
        let Some(name) = self.waiting.remove(file) else {
            return;
        };
        let copy = files::read_backup(&self.folder, &name);
        // A file that the session created is listed as empty.
        if !copy
            .as_ref()
            .is_ok_and(|copy| copy.bytes().is_some_and(|blob| blob.bytes().is_empty()))
        {
            out.backup_before(time, file, copy);
        }
    }

    /// The copies whose calls are not in the log, such as a subagent's.
    pub fn keep_rest(mut self, session_start: Timestamp, out: &mut Transcript<'_>) {
        while let Some(file) = self.waiting.keys().next().cloned() {
            self.keep(&file, session_start, out);
            out.hand_over_if_full();
        }
    }
}
