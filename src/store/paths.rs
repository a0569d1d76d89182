//! The paths that rows refer to, and how they are found whatever their spelling.

use rusqlite::{Connection, Result, params};

use super::{Statements, Writer};
use crate::ledger::ContentId;
use crate::model::{Timestamp, TranscriptPath};

/// A transaction remembers this many rows of `air_path`.
const CACHED_PATHS: usize = 8192;

/// Holds for a row of `air_path` that may be the one whose key is `?1`, or lie below it. `0` is the character after `/`.
pub(super) const KEY_WITHIN: &str =
    "(key = ?1 OR (key > rtrim(?1, '/') || '/' AND key < rtrim(?1, '/') || '0')
    OR key >= iif(?1 IN ('/', '/home', '/users', 'c:', 'c:/users'), '~', NULL))";
/// Holds for a row `p` of `air_path` that a call or a sighting names by itself, and not as the root of a pattern.
const IS_NAMED: &str = "(EXISTS (SELECT 1 FROM air_operation WHERE path = p.id) OR EXISTS (SELECT 1 FROM air_operation WHERE to_path = p.id)
    OR EXISTS (SELECT 1 FROM air_sighting WHERE path = p.id)
    OR EXISTS (SELECT 1 FROM air_effect e CROSS JOIN air_effect_detail d ON d.id = e.detail
        WHERE root = p.id AND NOT is_wide AND d.detail ->> 'scope' IS NULL AND d.detail ->> 'route' IS NOT NULL)
    OR EXISTS (SELECT 1 FROM air_loss WHERE root = p.id AND held IS NOT NULL))";

#[derive(Clone, Copy)]
pub(super) struct PathRow {
    pub id: i64,
    /// The content that the file's next version leans on.
    pub latest: Option<ContentId>,
}

impl Writer<'_> {
    pub(super) fn path_row(&mut self, path: &str) -> Result<PathRow> {
        if let Some(known) = self.paths.get(path) {
            return Ok(*known);
        }
        let key = TranscriptPath::new(path).key();
        let sql = "SELECT id, latest FROM air_path WHERE path = ?1 AND key = ?2";
        let row = match self.db.row(sql, [path, &key], |row| row.try_into())? {
            Some((id, latest)) => PathRow { id, latest },
            None => {
                self.db.run(
                    "INSERT INTO air_path (path, key) VALUES (?1, ?2)",
                    [path, &key],
                )?;
                PathRow {
                    id: self.db.last_insert_rowid(),
                    latest: None,
                }
            }
        };
        if self.paths.len() == CACHED_PATHS {
            self.paths.clear();
        }
        self.paths.insert(path.to_owned(), row);
        Ok(row)
    }

    pub(super) fn set_latest(&mut self, path: &str, content: ContentId) -> Result<()> {
        let row = self.path_row(path)?;
        if row.latest != Some(content) {
            self.db.run(
                "UPDATE air_path SET latest = ?2 WHERE id = ?1",
                params![row.id, content],
            )?;
            self.paths.insert(
                path.to_owned(),
                PathRow {
                    latest: Some(content),
                    ..row
                },
            );
        }
        Ok(())
    }
}

/// Gives a key to each path that has none, as after a migration.
pub(super) fn derive_path_keys(db: &Connection) -> Result<()> {
    let sql = "SELECT id, path FROM air_path WHERE key = '' ";
    let paths: Vec<(i64, TranscriptPath)> = db.rows(sql, [], |row| row.try_into())?;
    if paths.is_empty() {
        return Ok(());
    }
    let transaction = db.unchecked_transaction()?;
    for (id, path) in paths {
        transaction.run(
            "UPDATE air_path SET key = ?2 WHERE id = ?1",
            params![id, path.key()],
        )?;
    }
    transaction.commit()
}

/// The rows that spell this very path.
pub fn spellings_of(db: &Connection, path: &TranscriptPath) -> Result<Vec<(i64, TranscriptPath)>> {
    let mut rows: Vec<(i64, TranscriptPath)> = db.rows(
        "SELECT id, path FROM air_path WHERE key = ?1",
        [path.key()],
        |row| row.try_into(),
    )?;
    rows.retain(|(_, spelling)| spelling.is(path));
    Ok(rows)
}

/// The paths at `place` or below it for which `condition` holds of their row `p`, spelled from `place`.
fn paths_where(
    db: &Connection,
    place: &TranscriptPath,
    condition: &str,
    times: &[Timestamp],
) -> Result<Vec<TranscriptPath>> {
    let key = place.key();
    let mut values: Vec<&dyn rusqlite::ToSql> = vec![&key];
    values.extend(times.iter().map(|time| time as &dyn rusqlite::ToSql));
    // Without the `+`, SQLite scans every path to spare itself the sort.
    let sql =
        format!("SELECT path FROM air_path p WHERE {KEY_WITHIN} AND {condition} ORDER BY +id");
    let found: Vec<TranscriptPath> = db.values(&sql, values.as_slice())?;
    Ok(found
        .iter()
        .filter_map(|path| Some(place.join(path.below(place)?)))
        .collect())
}

/// The paths that calls name at `place` and below it.
pub fn paths_within(db: &Connection, place: &TranscriptPath) -> Result<Vec<TranscriptPath>> {
    paths_where(db, place, IS_NAMED, &[])
}

/// Those of them that a call in the period changed, or printed a diff of.
pub fn paths_changed(
    db: &Connection,
    place: &TranscriptPath,
    period: [Timestamp; 2],
) -> Result<Vec<TranscriptPath>> {
    let is_in_period = "(SELECT ts FROM air_full_call WHERE id = o.call) BETWEEN ?2 AND ?3";
    let condition = format!(
        "(EXISTS (SELECT 1 FROM air_operation o WHERE o.path = p.id AND (operation <> 'read' OR instr(detail, '\"diff\"')) AND {is_in_period})
          OR EXISTS (SELECT 1 FROM air_operation o WHERE o.to_path = p.id AND {is_in_period})
          OR EXISTS (SELECT 1 FROM air_effect o WHERE o.root = p.id AND operation IS NOT NULL AND {is_in_period}))"
    );
    paths_where(db, place, &condition, &period)
}

/// Those of them of which a whole copy from before `time` is kept.
pub fn paths_copied(
    db: &Connection,
    place: &TranscriptPath,
    time: Timestamp,
) -> Result<Vec<TranscriptPath>> {
    let is_earlier = "(SELECT ts FROM air_full_call WHERE id = o.call) < ?2";
    let condition = format!(
        "(EXISTS (SELECT 1 FROM air_operation o WHERE o.path = p.id AND {is_earlier}
              AND ((content_before IS NOT NULL AND bytes_before IS NOT NULL) OR (content_after IS NOT NULL AND bytes_after IS NOT NULL)))
          OR EXISTS (SELECT 1 FROM air_effect o WHERE o.root = p.id AND operation = 'write' AND content IS NOT NULL AND {is_earlier})
          OR EXISTS (SELECT 1 FROM air_sighting WHERE path = p.id AND content IS NOT NULL AND ts <= ?2))"
    );
    paths_where(db, place, &condition, &[time])
}

/// Some of the contents that calls have shown of the files in `folder`.
pub fn contents_shown(
    db: &Connection,
    folder: &TranscriptPath,
    limit: usize,
) -> Result<Vec<ContentId>> {
    let sql = format!("SELECT DISTINCT o.content_before FROM air_path p CROSS JOIN air_operation o ON o.path = p.id
         WHERE {KEY_WITHIN} AND o.content_before IS NOT NULL LIMIT {limit}");
    db.values(&sql, [folder.key()])
}

/// The paths that calls name, and that hold `text`.
pub fn paths_holding(db: &Connection, text: &str) -> Result<Vec<TranscriptPath>> {
    db.values(
        &format!("SELECT path FROM air_path p WHERE instr(path, ?1) AND {IS_NAMED}"),
        [text],
    )
}
