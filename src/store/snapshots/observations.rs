//! The changes that the hook observed, each under the call that made it, and the hits that follow from them.

use std::collections::HashMap;

use rusqlite::{Connection, Result, params};

use crate::detect::{Hit, Loss};
use crate::model::{Author, CallId, Evidence, Key, Timestamp, TranscriptPath};
use crate::snapshot::Name;
use crate::store::{Statements, Writer};

pub struct Observation<'a> {
    /// Of the change or the file in its snapshot.
    pub position: usize,
    pub call: CallId,
    pub path: &'a str,
    /// The transcript tells of it too.
    pub is_told: bool,
    /// If not, a person may have had a hand in it.
    pub is_sure: bool,
    /// None if there was no file.
    pub bytes_before: Option<u64>,
    pub bytes_after: Option<u64>,
    /// Stands for the bytes that it left, which are the work of `author`.
    pub after_key: Option<Key>,
    pub author: Author,
}

/// Who made the version of the file for which `key` stands, going by what happened before `call`.
pub fn author_of(
    db: &Connection,
    file: &TranscriptPath,
    key: Key,
    call: CallId,
    time: Timestamp,
) -> Result<Author> {
    // Each spelling of the path is asked apart, as only then does the index give the latest versions without a sort of all.
    let mut versions: Vec<(String, Option<Key>, Author)> = Vec::new();
    for spelling in db.values::<i64>("SELECT id FROM air_path WHERE key = ?1", [file.key()])? {
        let sql = "SELECT o.snapshot, o.after_key, o.author FROM air_observation o CROSS JOIN air_full_call c ON c.id = o.call
         WHERE o.path = ?1 AND c.ts <= ?2 AND o.call <> ?3 ORDER BY o.snapshot DESC LIMIT 64";
        versions.extend(db.rows(sql, params![spelling, time, call], |row| row.try_into())?);
    }
    if !versions.is_empty() {
        let same = versions.into_iter().filter(|(_, own, _)| *own == Some(key));
        let latest = same.max_by(|(one, ..), (other, ..)| one.cmp(other));
        return Ok(latest.map_or(Author::Person, |(.., author)| author));
    }
    // The hook has not seen the file being made, so only the transcript can tell.
    let was_changed = db.exists(
        "WITH spelling AS (SELECT id FROM air_path WHERE key = ?2)
         SELECT 1 FROM (
             SELECT call FROM air_operation WHERE (path IN spelling OR to_path IN spelling) AND operation <> 'read'
             UNION ALL SELECT call FROM air_effect WHERE root IN spelling AND operation IN ('write', 'edit')
         ) o CROSS JOIN air_full_call c ON c.id = o.call CROSS JOIN air_session s ON s.id = c.session CROSS JOIN air_session own ON own.id = ?1
         WHERE (c.ts, c.id) < (?3, ?4) AND coalesce(s.parent_session_id, s.session_id) = coalesce(own.parent_session_id, own.session_id)",
        params![call.session(), file.key(), time, call],
    )?;
    Ok(if was_changed {
        Author::Agent
    } else {
        Author::Person
    })
}

/// The call that made an observed change.
#[derive(Debug, Clone, Copy)]
pub struct Culprit {
    pub call: CallId,
    pub time: Timestamp,
    /// If not, a person may have had a hand in the change.
    pub is_sure: bool,
}

/// By a snapshot's name and a position in it.
pub fn culprits(db: &Connection) -> Result<HashMap<(String, usize), Culprit>> {
    let sql = "SELECT o.snapshot, o.position, o.call, c.ts, o.is_sure
        FROM air_snapshot p CROSS JOIN air_observation o ON o.snapshot = p.name CROSS JOIN air_full_call c ON c.id = o.call";
    let rows = db.rows(sql, [], |row| {
        let (snapshot, position, call, time, is_sure): (_, u32, _, _, _) = row.try_into()?;
        Ok((
            (snapshot, position as usize),
            Culprit {
                call,
                time,
                is_sure,
            },
        ))
    })?;
    Ok(rows.into_iter().collect())
}

impl Writer<'_> {
    /// Withdraws all that followed from a snapshot, before it is weighed again.
    pub fn withdraw_observations(&mut self, snapshot: &Name) -> Result<()> {
        let name = snapshot.to_string();
        self.db
            .run("DELETE FROM air_observation WHERE snapshot = ?1", [&name])?;
        self.db
            .run("DELETE FROM air_loss WHERE snapshot = ?1", [&name])?;
        let calls: Vec<CallId> = self.db.values(
            "DELETE FROM air_hit WHERE snapshot = ?1 RETURNING call",
            [&name],
        )?;
        for call in calls {
            self.weigh_observed_hits(call)?;
        }
        Ok(())
    }

    pub fn add_observation(
        &mut self,
        snapshot: &Name,
        observation: &Observation<'_>,
    ) -> Result<()> {
        let Observation {
            position,
            call,
            path,
            is_told,
            is_sure,
            bytes_before,
            bytes_after,
            after_key,
            author,
        } = *observation;
        let operation = match (bytes_before, bytes_after) {
            (None, _) => "write",
            (_, None) => "delete",
            _ => "edit",
        };
        let path = self.path_row(path)?.id;
        let [before, after] =
            [bytes_before, bytes_after].map(|bytes| bytes.unwrap_or(0).cast_signed());
        self.db.run(
            "INSERT INTO air_observation (snapshot, position, call, path, operation, is_told, bytes_before, bytes_after, after_key, author, is_sure)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6 OR EXISTS (SELECT 1 FROM air_observation WHERE +path = ?4 AND call = ?3),
                     ?7, ?8, ?9, ?10, ?11)",
            params![snapshot.to_string(), position as i64, call, path, operation, is_told, before, after, after_key, author, is_sure ],
        )?;
        Ok(())
    }

    /// These stay when the call's session is judged again, as no transcript shows them.
    pub fn add_observed_hit(
        &mut self,
        snapshot: &Name,
        call: CallId,
        hit: &Hit,
        losses: &[Loss],
    ) -> Result<()> {
        // They come after the rows that the fold writes.
        const FIRST_POSITION: i64 = 1 << 32;
        let name = snapshot.to_string();
        let next = |table: &str| -> Result<i64> {
            let sql = format!(
                "SELECT position + 1 FROM {table} WHERE call = ?1 AND position >= ?2 ORDER BY position DESC LIMIT 1"
            );
            Ok(self
                .db
                .value(&sql, params![call, FIRST_POSITION])?
                .unwrap_or(FIRST_POSITION))
        };
        let hit_position = next("air_hit")?;
        let loss_position = next("air_loss")?;
        let message_index = self.db.value(
            "SELECT message_index FROM air_full_call WHERE id = ?1",
            [call],
        )?;
        self.insert_hit(
            call,
            hit_position,
            message_index.unwrap_or(0),
            hit,
            Some(&name),
        )?;
        self.insert_losses_from(call, loss_position, losses, Some(&name))?;
        self.weigh_observed_hits(call)
    }

    /// What the hook saw outweighs what the transcript suggests, such as that the call only undid an experiment.
    fn weigh_observed_hits(&mut self, call: CallId) -> Result<()> {
        let sql = "SELECT 1 FROM air_hit WHERE call = ?1 AND snapshot IS NOT NULL AND instr(evidence, ?2)";
        let took_work = self.db.exists(sql, params![call, Evidence::UnsavedFile])?;
        self.stale.insert(call);
        self.set_evidence(call, Evidence::UnsavedFile, took_work)
    }

    /// The length of the call's command, or else the name of its tool, and its folder.
    pub fn command_or_tool(&self, call: CallId) -> Result<(Option<u32>, String, Option<String>)> {
        let sql =
            "SELECT length(CAST(command AS BLOB)), tool, cwd FROM air_full_call WHERE id = ?1";
        Ok(self
            .db
            .row(sql, [call], |row| row.try_into())?
            .unwrap_or_default())
    }
}
