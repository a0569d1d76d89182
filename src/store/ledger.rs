//! Writes what happened to files.

use rusqlite::{Result, params};

use super::forgotten::{contents_key, session_key};
use super::session::{Origin, Session};
use super::shapes::{Measures, OperationDetail, Shape, SightingDetail};
use super::{AsJson, Statements, Writer};
use crate::ledger::{Blob, Content, ContentId, FileAction, FileOp, Revealed, Sighting};
use crate::model::{CallId, Key, Timestamp};

/// A path's row, while contents are added to it.
struct PathRow {
    id: i64,
    latest: Option<ContentId>,
    keeps_contents: bool,
}

fn bytes_after(detail: &OperationDetail) -> Option<i64> {
    match detail.action {
        FileAction::Read => detail.before.file_bytes(),
        FileAction::Delete => Some(0),
        _ => detail.after.file_bytes(),
    }
}

impl Writer<'_> {
    /// Replaces the call's operations, and says whether that changed anything.
    pub(super) fn set_operations(
        &mut self,
        origin: &Origin<'_>,
        call: CallId,
        operations: &[FileOp],
    ) -> Result<bool> {
        let were_dropped = self.were_contents_dropped(call)?;
        let mut changes = 0;
        for (position, operation) in (0..).zip(operations) {
            let mut path = self.path_row(&operation.path)?;
            path.keeps_contents = !were_dropped && (origin.keeps_contents_of)(&operation.path);
            changes += self.write_operation(call, position, operation, &mut path)?;
        }
        let sql = "DELETE FROM air_operation WHERE call = ?1 AND position >= ?2";
        Ok(changes + self.db.run(sql, params![call, operations.len() as i64])? > 0)
    }

    fn were_contents_dropped(&self, call: CallId) -> Result<bool> {
        if !self.has_forgotten {
            return Ok(false);
        }
        let key = self
            .db
            .value("SELECT key FROM air_call WHERE id = ?1", [call])?;
        self.is_forgotten(|| contents_key(key.unwrap_or_default()))
    }

    /// Adds what a late result shows to the call's first operation, and says whether there was any.
    pub(super) fn reveal(
        &mut self,
        origin: &Origin<'_>,
        call: CallId,
        revealed: &Revealed,
    ) -> Result<bool> {
        let sql = "SELECT p.path, o.detail, o.content_before, o.content_after FROM air_operation o JOIN air_path p ON p.id = o.path WHERE o.call = ?1 AND o.position = 0";
        let stored: Option<(String, AsJson<OperationDetail>, _, _)> =
            self.db.row(sql, [call], |row| row.try_into())?;
        let Some((name, AsJson(mut detail), mut before, mut after)) =
            stored.filter(|_| *revealed != Revealed::default())
        else {
            return Ok(false);
        };
        let mut path = self.path_row(&name)?;
        path.keeps_contents =
            !self.were_contents_dropped(call)? && (origin.keeps_contents_of)(&name);
        for (told, shape, kept) in [
            (&revealed.before, &mut detail.before, &mut before),
            (&revealed.after, &mut detail.after, &mut after),
        ] {
            if *told != Content::Unknown {
                (*shape, *kept) = (Shape::of(told), self.keep_version(&mut path, told)?);
            }
        }
        self.db.run(
   "UPDATE air_operation SET (bytes_before, bytes_after, content_before, content_after, detail) = (?2, ?3, ?4, ?5, ?6) WHERE call = ?1 AND position = 0",
   params![call, detail.before.file_bytes(), bytes_after(&detail), before, after, AsJson(&detail)],
 )?;
        Ok(true)
    }

    fn write_operation(
        &mut self,
        call: CallId,
        position: i64,
        operation: &FileOp,
        path: &mut PathRow,
    ) -> Result<usize> {
        let to_path = match &operation.action {
            FileAction::Move { to } => Some(self.path_row(to)?.id),
            _ => None,
        };
        let before = self.keep_version(path, &operation.before)?;
        let after = self.keep_version(path, &operation.after)?;
        // Detection reads many edits, so each stands alone.
        let edits = match operation.edits.as_ref().filter(|_| path.keeps_contents) {
            Some(edits) => self.contents.keep(&self.db, edits, None)?,
            None => None,
        };
        let detail = OperationDetail {
            action: operation.action.clone(),
            before: Shape::of(&operation.before),
            after: Shape::of(&operation.after),
            edits: operation.edits.as_ref().map(Measures::of),
        };

        self.db.run(
            "INSERT INTO air_operation (call, position, operation, path, to_path, bytes_before, bytes_after,
                 content_before, content_after, content_edits, detail)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
             ON CONFLICT DO UPDATE SET (operation, path, to_path, bytes_before, bytes_after,
                 content_before, content_after, content_edits, detail) = (?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
             WHERE (path, content_before, content_after, content_edits, detail) IS NOT (?4, ?8, ?9, ?10, ?11)",
            params![
                call,
                position,
                operation.action.name(),
                path.id,
                to_path,
                detail.before.file_bytes(),
                bytes_after(&detail), before, after, edits,
                AsJson(&detail),
            ],
        )
    }

    pub(super) fn write_sighting(
        &mut self,
        origin: &Origin<'_>,
        session: &Session,
        time: Timestamp,
        sighting: &Sighting,
    ) -> Result<()> {
        let detail = AsJson(SightingDetail {
            witness: sighting.witness,
            content: Shape::of(&sighting.content),
        });
        let hash = sighting.content.bytes().map_or(&[][..], |blob| blob.hash());
        let key = Key::of(&[
            b"sighting",
            sighting.path.as_bytes(),
            time.to_string().as_bytes(),
            hash,
        ]);
        // What is forgotten of a session is its start, and a release that kept no sightings left no keys for them.
        let lies_in_forgotten_part = self
            .is_forgotten(|| session_key(origin.agent, &session.public_id))?
            && session.first_time.is_none_or(|first| time < first);
        if lies_in_forgotten_part || self.is_forgotten(|| key)? {
            return Ok(());
        }
        let mut path = self.path_row(&sighting.path)?;
        path.keeps_contents = (origin.keeps_contents_of)(&sighting.path)
            && !self.is_forgotten(|| contents_key(key))?;
        let content = self.keep_version(&mut path, &sighting.content)?;
        self.db.run(
            "INSERT OR IGNORE INTO air_sighting (session, key, ts, path, content, detail) VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
            params![session.id, key, time, path.id, content, detail],
        )?;
        Ok(())
    }

    fn path_row(&self, path: &str) -> Result<PathRow> {
        let known = self.db.row(
            "SELECT id, latest FROM air_path WHERE path = ?1",
            [path],
            |row| row.try_into(),
        )?;
        let (id, latest) = match known {
            Some(known) => known,
            None => {
                self.db
                    .run("INSERT INTO air_path (path) VALUES (?1)", [path])?;
                (self.db.last_insert_rowid(), None)
            }
        };
        Ok(PathRow {
            id,
            latest,
            keeps_contents: false,
        })
    }

    fn keep_version(&mut self, path: &mut PathRow, content: &Content) -> Result<Option<ContentId>> {
        let Some(blob): Option<&Blob> = content.bytes().filter(|_| path.keeps_contents) else {
            return Ok(None);
        };
        let kept = self.contents.keep(&self.db, blob, path.latest)?;
        // A window is a poor base for the next version, and serves only where there is no other.
        let is_better_base = content.whole().is_some() || path.latest.is_none();
        if let Some(id) = kept.filter(|_| is_better_base && kept != path.latest) {
            self.db.run(
                "UPDATE air_path SET latest = ?2 WHERE id = ?1",
                params![path.id, id],
            )?;
            self.contents.remember(id, blob.bytes().to_vec());
            path.latest = kept;
        }
        Ok(kept)
    }
}
