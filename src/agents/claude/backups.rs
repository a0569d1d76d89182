//! The copies that Claude Code makes of a file before it edits it. They expire, so they are taken in as they are named.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::agents::Transcript;
use crate::agents::support::files;
use crate::agents::support::json::Json;
use crate::ledger::{Content, Witness};
use crate::model::{Key, path};

#[derive(Serialize, Deserialize)]
pub struct Backups {
    folder: PathBuf,
    /// The first folder of the session, which relative paths start from.
    project: Option<String>,
    /// Each prompt lists every tracked file again. These are the keys of its path and of its latest backup.
    latest: BTreeMap<i64, Key>,
}

impl Backups {
    pub fn beside(transcript: &Path) -> Self {
        let own = transcript.ancestors().nth(3).unwrap_or(transcript);
        Self {
            folder: own.join("file-history").join(files::stem(transcript)),
            project: None,
            latest: BTreeMap::new(),
        }
    }

    pub fn note_folder(&mut self, cwd: Option<&str>) {
        if self.project.is_none() {
            self.project = cwd.map(str::to_owned);
        }
    }

    pub fn keep(&mut self, file: Json<'_>, backup: Json<'_>, out: &mut Transcript<'_>) {
        let version = Key::of(&[backup.raw()]);
        if self.latest.insert(Key::of(&[file.raw()]).0, version) == Some(version) {
            return;
        }
        let backup = backup.object();
        let (Some(file), Some(time)) = (file.string(), backup.get("backupTime").time()) else {
            return;
        };
        let file = match (backup.get("realParentDir").string(), &self.project) {
            (_, Some(project)) => path::resolve(Some(project), &file),
            (Some(parent), None) => path::resolve(Some(&parent), path::file_name(&file)),
            (None, None) => file,
        };
        let content = backup
            .get("backupFileName")
            .string()
            .map_or(Content::Absent, |name| {
                files::read_backup(&self.folder, &name)
            });
        if path::is_absolute(&file) {
            out.sighting(Some(time), &file, content, Witness::Backup);
        }
    }
}
