//! Hands stored commands to be screened again, and takes the findings of a pass over a session.

use std::collections::BTreeMap;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, Result, params};

use super::hits::{HIT_COLUMNS, hit};
use super::{AsJson, Statements, Store, Writer};
use crate::detect::{Findings, Hit, Interest, Proof};
use crate::model::{CallId, MessageId, SessionId, ShellCommand};

/// Rows are handed over in chunks of about this size.
const CHUNK_BYTES: usize = 1 << 20;
const ROW_BYTES: usize = 100;

pub struct StoredCommand {
    pub id: CallId,
    pub command: ShellCommand,
    pub cwd: Option<String>,
    pub git_branch: Option<String>,
    pub interest: Interest,
}

impl Store {
    /// Opens further connections, with which workers read what is committed.
    pub fn readers(&self) -> impl Fn() -> Result<Connection> + Sync + use<> {
        let path = self.db.path().unwrap_or_default().to_owned();
        move || {
            let db = Connection::open_with_flags(
                &path,
                OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX,
            )?;
            db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
            db.execute_batch("BEGIN").map(|()| db)
        }
    }
}

impl Writer<'_> {
    /// The next shell calls after the id `after`, but for imported ones, whose hits were judged elsewhere.
    pub fn commands_after(&self, after: CallId) -> Result<Vec<StoredCommand>> {
        let mut statement = self.db.prepare_cached(
            "SELECT id, command, dialect, typed_into, cwd, git_branch, is_notable FROM air_call
             WHERE id > ?1 AND command IS NOT NULL AND source IS NOT NULL",
        )?;
        let (mut rows, mut commands, mut bytes) = (statement.query([after])?, Vec::new(), 0);
        while bytes < CHUNK_BYTES
            && let Some(row) = rows.next()?
        {
            let (id, text, dialect, typed_into, cwd, git_branch, interest) = row.try_into()?;
            let command = ShellCommand {
                text,
                dialect,
                typed_into,
            };
            bytes += command.text.len() + ROW_BYTES;
            commands.push(StoredCommand {
                id,
                command,
                cwd,
                git_branch,
                interest,
            });
        }
        Ok(commands)
    }

    pub fn set_interest(&self, call: CallId, interest: Interest) -> Result<()> {
        self.db
            .run(
                "UPDATE air_call SET is_notable = ?2 WHERE id = ?1",
                params![call, interest],
            )
            .map(drop)
    }

    /// Has every session of this machine judged again.
    pub fn unjudge_all(&self) -> Result<()> {
        self.db
            .execute_batch("UPDATE air_session SET link_from = 0 WHERE imported_from = ''")
    }

    pub fn unjudged_families(&self) -> Result<Vec<SessionId>> {
        super::linking::unjudged_families(&self.db)
    }

    /// Replaces the hits, marks and reactions of a family's sessions.
    pub fn set_findings(
        &mut self,
        sessions: &[SessionId],
        new_marks: &[MessageId],
        findings: &Findings,
    ) -> Result<()> {
        for session in sessions {
            self.db.run("DELETE FROM air_mark WHERE message BETWEEN (SELECT ?1 | link_from FROM air_session WHERE id = ?3) AND ?2", params![MessageId::range(*session)[0], MessageId::range(*session)[1], session])?;
            self.db.run(
                "UPDATE air_session SET link_from = NULL WHERE id = ?1 AND link_from IS NOT NULL",
                [session],
            )?;
            self.replace_hits(*session, findings)?;
            self.replace_reactions(*session, findings)?;
        }
        new_marks.iter().try_for_each(|message| {
            self.db
                .run(
                    "INSERT OR IGNORE INTO air_mark (message) VALUES (?1)",
                    [message],
                )
                .map(drop)
        })
    }

    fn replace_hits(&mut self, session: SessionId, findings: &Findings) -> Result<()> {
        let [first, last] = CallId::range(session);
        let sql = format!(
            "SELECT {HIT_COLUMNS}, call FROM air_hit WHERE call BETWEEN ?1 AND ?2 ORDER BY call, position"
        );
        let mut former: BTreeMap<CallId, Vec<Hit>> = BTreeMap::new();
        for (call, hit) in self
            .db
            .rows(&sql, [first, last], |row| Ok((row.get("call")?, hit(row)?)))?
        {
            former.entry(call).or_default().push(hit);
        }
        for (call, (message_index, hits)) in findings.hits.range(first..=last) {
            if former.remove(call).as_ref() != Some(hits) {
                self.set_hits(*call, *message_index, hits)?;
            }
        }
        former
            .into_keys()
            .try_for_each(|call| self.set_hits(call, 0, &[]))
    }

    fn replace_reactions(&mut self, session: SessionId, findings: &Findings) -> Result<()> {
        let [first, last] = CallId::range(session);
        let sql = "DELETE FROM air_reaction WHERE call BETWEEN ?1 AND ?2 RETURNING call, distance";
        let mut former: BTreeMap<CallId, i64> = self
            .db
            .rows(sql, [first, last], |row| row.try_into())?
            .into_iter()
            .collect();
        for (call, reaction) in findings.reactions.range(first..=last) {
            let (words_at, undoing_call) = match reaction.proof {
                Proof::Words(byte) => (Some(byte as i64), None),
                Proof::Command(id) => (None, Some(id)),
            };
            self.db.run(
                "INSERT INTO air_reaction (call, message, message_index, distance, role, kind, markers, words_at, undoing_call)
                 VALUES (?1, (SELECT id FROM air_message WHERE id = ?2), ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
                params![call, reaction.message, reaction.message.index(), reaction.distance, reaction.role, reaction.kind, AsJson(&reaction.markers), words_at, undoing_call],
            )?;
            if former.remove(call) != Some(reaction.distance) {
                self.stale.insert(*call);
            }
        }
        self.stale.extend(former.into_keys());
        Ok(())
    }
}
