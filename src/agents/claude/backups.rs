//! The copies that Claude Code makes of a file before it edits it. They expire, so they are taken in as they are named.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::agents::Transcript;
use crate::agents::support::files;
use crate::agents::support::json::Json;
use crate::ledger::Content;
use crate::model::{Key, Timestamp, path};

const MAX_CHANGES: usize = 32;

#[derive(Serialize, Deserialize)]
pub struct Backups {
    folder: PathBuf,
    /// The first folder of the session, which relative paths start from.
    project: Option<String>,
    /// Each prompt lists every tracked file again. These are the keys of its path and of its latest backup.
    latest: BTreeMap<i64, Key>,
    /// The latest calls of this turn that change a file, and have not failed.
    changes: VecDeque<Change>,
}

#[derive(Serialize, Deserialize)]
struct Change {
    call: Key,
    file: String,
    time: Timestamp,
}

impl Backups {
    pub fn beside(transcript: &Path) -> Self {
        let own = transcript.ancestors().nth(3).unwrap_or(transcript);
        Self {
            folder: own.join("file-history").join(files::stem(transcript)),
            project: None,
            latest: BTreeMap::new(),
            changes: VecDeque::new(),
        }
    }

    pub fn note_folder(&mut self, cwd: Option<&str>) {
        if self.project.is_none() {
            self.project = cwd.map(str::to_owned);
        }
    }

    pub fn note_change(&mut self, call: &str, file: &str, time: Timestamp) {
        if self.changes.len() >= MAX_CHANGES {
            self.changes.pop_front();
        }
        self.changes.push_back(Change {
            call: Key::of(&[call]),
            file: file.to_owned(),
            time,
        });
    }

    /// The file that a call of this turn changed.
    pub fn changed_by(&self, call: &str) -> Option<&str> {
        let call = Key::of(&[call]);
        let change = self.changes.iter().rfind(|change| change.call == call)?;
        Some(&change.file)
    }

    pub fn note_failure(&mut self, call: &str) {
        let call = Key::of(&[call]);
        self.changes.retain(|change| change.call != call);
    }

    /// The copies that are made at a prompt, or the same list again with one that an edit has just made.
    pub fn keep_all(&mut self, snapshot: Json<'_>, is_for_edit: bool, out: &mut Transcript<'_>) {
        if !is_for_edit {
            self.changes.clear();
        }
        for (file, backup) in snapshot.get("trackedFileBackups").object().entries() {
            self.keep(file, backup, is_for_edit, out);
        }
    }

    pub fn keep(
        &mut self,
        file: Json<'_>,
        backup: Json<'_>,
        is_for_edit: bool,
        out: &mut Transcript<'_>,
    ) {
        let backup = backup.object();
        let version = Key::of(&[
            backup.get("backupTime").raw(),
            backup.get("backupFileName").raw(),
        ]);
        if self.latest.insert(Key::of(&[file.raw()]).0, version) == Some(version) {
            return;
        }
        let (Some(file), Some(time)) = (file.string(), backup.get("backupTime").time()) else {
            return;
        };
        let file = match (backup.get("realParentDir").string(), &self.project) {
            (_, Some(project)) => path::resolve(Some(project), &file),
            (Some(parent), None) => path::resolve(Some(&parent), path::file_name(&file)),
            (None, None) => file,
        };
        if !path::is_absolute(&file) {
            return;
        }
        let name = backup.get("backupFileName").string();
        let copy = name.map_or(Ok(Content::Absent), |name| {
            files::read_backup(&self.folder, &name)
        });
        // An edit's copy is younger than the call, and shows the file as it was before. Its line may precede the call's.
        match self.changes.iter().find(|change| change.file == file) {
            Some(change) if is_for_edit => out.backup_before(change.time.min(time), &file, copy),
            None if is_for_edit => out.backup(out.nearest_time().min(time), &file, copy),
            _ => out.backup(time, &file, copy),
        }
    }
}
