//! Writes what happened to files.

use rusqlite::{Result, params};

use super::family::shown_row;
use super::forgotten::{contents_key, session_key};
use super::receipt::Written;
use super::session::{Origin, Session};
use super::shapes::{Measures, OperationDetail, Shape, SightingDetail};
use super::{AsJson, Statements, Writer};
use crate::ledger::{
    Content, ContentId, ContentRef, FileAction, FileOp, Revealed, Sighting, Witness,
};
use crate::model::{CallId, Key, Timestamp};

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
        let (_, changes) = self.write_operations(origin, call, operations)?;
        let sql = "DELETE FROM air_operation WHERE call = ?1 AND position >= ?2";
        Ok(changes + self.db.run(sql, params![call, operations.len() as i64])? > 0)
    }

    /// Gives the operations as they are stored, and the number of rows that changed.
    pub(super) fn write_operations(
        &mut self,
        origin: &Origin<'_>,
        call: CallId,
        operations: &[FileOp],
    ) -> Result<(Vec<FileOp<ContentRef>>, usize)> {
        let were_dropped = !operations.is_empty() && self.were_contents_dropped(call)?;
        let mut stored = Vec::with_capacity(operations.len());
        let mut changes = 0;
        for (position, operation) in (0..).zip(operations) {
            let keeps_contents = !were_dropped && (origin.keeps_contents_of)(&operation.path);
            let (detail, contents) = self.keep_operation(operation, keeps_contents)?;
            changes += self.write_operation(call, position, operation, &detail, contents)?;
            stored.push(detail.operation(operation.path.clone(), contents));
        }
        Ok((stored, changes))
    }

    pub(super) fn were_contents_dropped(&self, call: CallId) -> Result<bool> {
        if !self.has_forgotten {
            return Ok(false);
        }
        let key = self
            .db
            .value("SELECT key FROM air_full_call WHERE id = ?1", [call])?;
        self.is_forgotten(|| contents_key(key.unwrap_or_default()))
    }

    /// Adds what a late result shows to the call's first operation, and says whether there was any.
    pub(super) fn reveal(
        &mut self,
        origin: &Origin<'_>,
        call: CallId,
        revealed: &Revealed,
    ) -> Result<bool> {
        if *revealed == Revealed::default() {
            return Ok(false);
        }
        let sql = "SELECT p.path, o.detail, o.content_before, o.content_after FROM air_operation o JOIN air_path p ON p.id = o.path WHERE o.call = ?1 AND o.position = 0";
        let stored: Option<(String, AsJson<OperationDetail>, _, _)> =
            self.db.row(sql, [call], |row| row.try_into())?;
        let Some((name, AsJson(mut detail), mut before, mut after)) = stored else {
            return Ok(false);
        };
        let keeps_contents =
            !self.were_contents_dropped(call)? && (origin.keeps_contents_of)(&name);
        for (told, shape, kept) in [
            (&revealed.before, &mut detail.before, &mut before),
            (&revealed.after, &mut detail.after, &mut after),
        ] {
            if *told != Content::Unknown {
                *shape = Shape::of(told);
                *kept = self.keep_version(&name, told, keeps_contents)?;
            }
        }
        self.db.run(
   "UPDATE air_operation SET (bytes_before, bytes_after, content_before, content_after, detail) = (?2, ?3, ?4, ?5, ?6) WHERE call = ?1 AND position = 0",
   params![call, detail.before.file_bytes(), bytes_after(&detail), before, after, AsJson(&detail)],
 )?;
        Ok(true)
    }

    fn keep_operation(
        &mut self,
        operation: &FileOp,
        keeps_contents: bool,
    ) -> Result<(OperationDetail, [Option<ContentId>; 3])> {
        let before = self.keep_version(&operation.path, &operation.before, keeps_contents)?;
        let after = self.keep_version(&operation.path, &operation.after, keeps_contents)?;
        let edits = match &operation.edits {
            Some(edits) if keeps_contents => self.contents.keep(&self.db, edits)?,
            _ => None,
        };
        let detail = OperationDetail {
            action: operation.action.clone(),
            before: Shape::of(&operation.before),
            after: Shape::of(&operation.after),
            edits: operation.edits.as_ref().map(Measures::of),
            style: operation.style,
        };
        Ok((detail, [before, after, edits]))
    }

    fn write_operation(
        &mut self,
        call: CallId,
        position: i64,
        operation: &FileOp,
        detail: &OperationDetail,
        [before, after, edits]: [Option<ContentId>; 3],
    ) -> Result<usize> {
        let path = self.path_row(&operation.path)?;
        let to_path = match &operation.action {
            FileAction::Move { to } => Some(self.path_row(to)?.id),
            _ => None,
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
                bytes_after(detail),
before, after, edits,
AsJson(detail),
            ],
        )
    }

    pub(super) fn write_sighting(
        &mut self,
        origin: &Origin<'_>,
        session: &Session,
        time: Timestamp,
        sighting: &Sighting,
    ) -> Result<Written> {
        let detail = AsJson(SightingDetail(
            sighting.witness,
            Shape::of(&sighting.content),
        ));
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
            return Ok(Written::Nothing);
        }
        let path = self.path_row(&sighting.path)?;
        let keeps_contents = (origin.keeps_contents_of)(&sighting.path)
            && !self.is_forgotten(|| contents_key(key))?;
        let content = self.keep_version(&sighting.path, &sighting.content, keeps_contents)?;
        let inserted = self.db.run(
    "INSERT OR IGNORE INTO air_sighting (session, key, ts, path, content, detail) VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
    params![session.id, key, time, path.id, content, detail],
)?;
        if inserted == 0 || sighting.witness == Witness::Backup {
            return Ok(Written::Nothing);
        }
        let row = shown_row(
            time,
            key,
            sighting.path.clone(),
            Shape::of(&sighting.content).with(content),
        );
        Ok(Written::Row(row.into()))
    }

    fn keep_version(
        &mut self,
        path: &str,
        content: &Content,
        keeps_contents: bool,
    ) -> Result<Option<ContentId>> {
        let (Some(blob), true) = (content.bytes(), keeps_contents) else {
            return Ok(None);
        };
        let kept = self.contents.keep(&self.db, blob)?;
        // A window is a poor base for the next version, and serves only where there is no other.
        if let Some(id) = kept
            && (content.whole().is_some() || self.path_row(path)?.latest.is_none())
        {
            self.set_latest(path, id)?;
        }
        Ok(kept)
    }
}
