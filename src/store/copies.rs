//! Finds a call's row by its keys, and decides which of its copies counts.

use rusqlite::{Result, params};

use super::{Statements, Writer};
use crate::model::{CallId, CallKeys, Key, Outcome, SessionId};

impl Writer<'_> {
    pub(super) fn owner_of(&self, key: Key) -> Result<Option<CallId>> {
        self.db.value(
            "SELECT id FROM air_full_call WHERE key = ?1 AND copy_of IS NULL",
            [key],
        )
    }

    /// The copy that counts.
    pub(super) fn owner(&self, any_copy: CallId) -> Result<CallId> {
        Ok(self
            .db
            .value(
                "SELECT copy_of FROM air_full_call WHERE id = ?1",
                [any_copy],
            )?
            .unwrap_or(any_copy))
    }

    /// The session's own copy of the call with this public key.
    pub(super) fn call_in(&self, session: SessionId, key: Key) -> Result<Option<CallId>> {
        let [first, last] = CallId::range(session);
        match self.owner_of(key)? {
            Some(owner) if owner.session() != session => self.db.value(
                "SELECT id FROM air_full_call WHERE copy_of = ?1 AND id BETWEEN ?2 AND ?3",
                [owner, first, last],
            ),
            owner => Ok(owner),
        }
    }

    /// The session's own copy of a call, whichever reader stored it.
    pub(super) fn known_call(
        &self,
        session: SessionId,
        [public, record]: [Key; 2],
    ) -> Result<Option<CallId>> {
        if let Some(known) = self.call_in(session, public)? {
            return Ok(Some(known));
        }
        // The index holds only the last two bytes of each key.
        let sql = "SELECT id FROM air_full_call WHERE session = ?1 AND record_key & 0x7fff = ?2 & 0x7fff AND record_key = ?2";
        match self.db.value(sql, params![session, record])? {
            None if record != public => self.call_in(session, record),
            known => Ok(known),
        }
    }

    /// The row that holds the call under any key but its present public one, which the insert finds by itself.
    pub(super) fn row_under_other_key(
        &mut self,
        session: SessionId,
        keys: &CallKeys,
    ) -> Result<Option<CallId>> {
        if let Some(twin) = keys.twin {
            let sql = "SELECT id FROM air_full_call WHERE session = ?1 AND session_key = ?2";
            if let Some(known) = self.db.value(sql, params![session, twin])? {
                return Ok(Some(known));
            }
        }
        if !self.had_calls {
            return Ok(None);
        }
        if let Some(known) = self.known_call(session, [keys.public, keys.record])? {
            return Ok(Some(known));
        }
        for former in &keys.former {
            let Some(row) = self.call_in(session, *former)? else {
                continue;
            };
            self.release_merged_row(row, keys)?;
            // Of the calls that a former recipe merged, the first keeps the row.
            if self.db.exists(
                "SELECT 1 FROM air_full_call WHERE id = ?1 AND record_key IS NULL",
                [row],
            )? {
                self.part_from_unrelated_owner(row, keys.public)?;
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    /// A row whose record key is also by a former recipe may hold a later call's command and result, so it is emptied for its first.
    fn release_merged_row(&self, row: CallId, keys: &CallKeys) -> Result<()> {
        let record = self
            .db
            .value("SELECT record_key FROM air_full_call WHERE id = ?1", [row])?;
        if record.is_some_and(|record| keys.former.contains(&record)) {
            let sql = "UPDATE air_call SET record_key = NULL, command = substr(command, 1, 0), output = NULL WHERE id = ?1";
            self.db.run(sql, [row])?;
            self.db
                .run("DELETE FROM air_operation WHERE call = ?1", [row])?;
        }
        Ok(())
    }

    /// A former recipe may have taken the call for a copy of another that was made at a different time.
    fn part_from_unrelated_owner(&mut self, call: CallId, public: Key) -> Result<()> {
        let former_owner = self.owner(call)?;
        let sql = "SELECT 1 FROM air_full_call a, air_full_call b WHERE a.id = ?1 AND b.id = ?2 AND a.ts <> b.ts";
        if self.db.exists(sql, [call, former_owner])? {
            let sql = "UPDATE air_call SET key = ?2, copy_of = ?3 WHERE id = ?1";
            self.db
                .run(sql, params![call, public, self.owner_of(public)?])?;
            self.stale.insert(former_owner);
            self.challenge_owner(call)?;
        }
        Ok(())
    }

    /// The public key for a call that is new to its session: that of its copies, even if an earlier reader stored them.
    pub(super) fn key_among_copies(&self, keys: &CallKeys) -> Result<Key> {
        let was_stored_as_record =
            self.had_calls && keys.record != keys.public && self.owner_of(keys.record)?.is_some();
        Ok(if was_stored_as_record {
            keys.record
        } else {
            keys.public
        })
    }

    /// Lets a copy that is new, or that knows more than before, take the owner's place if it ranks higher.
    pub(super) fn challenge_owner(&mut self, copy: CallId) -> Result<()> {
        let owner = self.owner(copy)?;
        self.rank(owner, copy, "c.id = ?2")
    }

    /// Ranks all copies again, as the owner itself may now rank lower.
    pub(super) fn choose_owner(&mut self, any_copy: CallId) -> Result<()> {
        let owner = self.owner(any_copy)?;
        self.rank(owner, owner, "c.copy_of = ?2")
    }

    /// The order is total, so that the owner does not depend on the order of reading.
    fn rank(&mut self, owner: CallId, rival: CallId, is_rival: &str) -> Result<()> {
        let sql = format!(
            "SELECT c.id, c.outcome FROM air_full_call c JOIN air_session s ON s.id = c.session WHERE c.id = ?1 OR {is_rival}
             ORDER BY s.imported_from <> '', c.inherited, c.ts_estimated, c.ts, s.session_id, s.imported_from"
        );
        let ranked: Vec<(CallId, Outcome)> =
            self.db.rows(&sql, [owner, rival], |row| row.try_into())?;
        let Some(&(best, _)) = ranked.first() else {
            return Ok(());
        };
        if best != owner {
            self.db.run(
                "UPDATE air_call SET copy_of = ?2 WHERE id = ?1 OR copy_of = ?1",
                [owner, best],
            )?;
            self.db
                .run("UPDATE air_call SET copy_of = NULL WHERE id = ?1", [best])?;
            self.db
                .run("DELETE FROM air_incident WHERE call = ?1", [owner])?;
        }
        // A session that was resumed in another file may have its result only there.
        let informed = ranked
            .iter()
            .find(|(_, outcome)| *outcome != Outcome::Unknown);
        if let Some((copy, _)) = informed.filter(|(copy, _)| *copy != best) {
            let changed = self.db.run(
                "UPDATE air_call AS own SET outcome = copy.outcome, output = coalesce(copy.output, own.output)
                 FROM air_call copy WHERE own.id = ?1 AND copy.id = ?2
                 AND (own.outcome, own.output) IS NOT (copy.outcome, coalesce(copy.output, own.output))",
                [best, *copy],
            )?;
            if changed > 0 {
                self.judge_from_stored_rows(best.session())?;
            }
        }
        self.stale.insert(best);
        Ok(())
    }
}
