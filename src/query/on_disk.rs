//! Which losses are over, as the files on disk hold their lines again.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::Path;

use anyhow::Result;

use super::Query;
use crate::detect::holds_lines;
use crate::ledger::MAX_CONTENT_BYTES;
use crate::model::{CallId, Timestamp};
use crate::store::{AsJson, Statements};

impl Query<'_> {
    /// The calls of which every file has been written since, and holds the lines that they took.
    pub(super) fn back_on_disk(&self) -> Result<HashSet<CallId>> {
        // What the hook observed is the whole of it, where a transcript may only name a folder.
        let sql = "SELECT i.call, i.ts, p.path, l.lines, l.snapshot IS NOT NULL AND l.asset = 'files'
            FROM air_incident i CROSS JOIN air_loss l ON l.call = i.call CROSS JOIN air_path p ON p.id = l.root
            WHERE i.call IN (SELECT call FROM air_loss WHERE lines IS NOT NULL UNION SELECT call FROM air_hit WHERE snapshot IS NOT NULL)
                AND NOT i.quiet AND l.held IS NOT NULL
                AND iif(EXISTS (SELECT 1 FROM air_hit WHERE call = i.call AND snapshot IS NOT NULL), l.snapshot IS NOT NULL AND l.is_grave, 1)";
        let mut files: HashMap<String, Option<(Timestamp, String)>> = HashMap::new();
        let mut is_back: BTreeMap<CallId, bool> = BTreeMap::new();
        self.db.rows(sql, [], |row| {
            let (call, time, path, lines, was_removed): (
                CallId,
                Timestamp,
                String,
                Option<AsJson<Vec<u64>>>,
                bool,
            ) = row.try_into()?;
            let all_back = is_back.entry(call).or_insert(true);
            if was_removed && lines.is_none() {
                *all_back &= fs::symlink_metadata(&path).is_ok();
            } else if *all_back {
                let file = files
                    .entry(path)
                    .or_insert_with_key(|path| read(Path::new(path)));
                *all_back = file
                    .as_ref()
                    .zip(lines)
                    .is_some_and(|((written, text), lines)| {
                        *written > time && holds_lines(text, &lines.0)
                    });
            }
            Ok(())
        })?;
        Ok(is_back
            .into_iter()
            .filter_map(|(call, is_back)| is_back.then_some(call))
            .collect())
    }
}

/// When a regular file was last written, and its text.
fn read(file: &Path) -> Option<(Timestamp, String)> {
    let metadata = fs::symlink_metadata(file).ok()?;
    if !file.is_absolute() || !metadata.is_file() || metadata.len() > MAX_CONTENT_BYTES as u64 {
        return None;
    }
    Some((
        metadata.modified().ok()?.into(),
        String::from_utf8_lossy(&fs::read(file).ok()?).into_owned(),
    ))
}
