//! Takes the findings of a fold, and keeps its state for the next.

use std::collections::BTreeMap;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, Result, params};

use super::family::Family;
use super::hits::{HIT_COLUMNS, hit};
use super::{AsJson, Meta, Statements, Store, Writer};
use crate::detect::{Findings, Hit, Position, Proof};
use crate::model::{CallId, MessageId, SessionId};

/// The result of one fold over a family.
pub struct Judged {
    pub family: Family,
    /// Where the fold began. What was found before that stands.
    pub start: Position,
    pub findings: Findings,
    /// Among the messages that it took.
    pub marked: Vec<MessageId>,
    /// A later state to begin from, if one is worth saving.
    pub saved: Option<Vec<u8>>,
}

impl Store {
    /// Opens further connections, with which workers read what is committed. A private copy has none.
    pub fn readers(&self) -> Option<impl Fn() -> Result<Connection> + Sync + use<>> {
        let path = self.db.path().filter(|path| !path.is_empty())?.to_owned();
        Some(move || {
            let db = Connection::open_with_flags(
                &path,
                OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX,
            )?;
            db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
            db.busy_timeout(std::time::Duration::from_secs(10))?;
            Ok(db)
        })
    }
}

pub fn saved_fold(db: &Connection, root: SessionId) -> Result<Option<Vec<u8>>> {
    db.value("SELECT state FROM air_fold WHERE session = ?1", [root])
}

impl Writer<'_> {
    /// The database as this transaction sees it.
    pub fn connection(&self) -> &Connection {
        &self.db
    }

    /// Has every session of this machine judged again, from its start.
    pub fn unjudge_all(&self) -> Result<()> {
        self.db.execute_batch(
            "UPDATE air_session SET link_from = 0 WHERE imported_from = ''; DELETE FROM air_fold",
        )
    }

    /// Notes that rows of the session have changed in a way that no receipt tells of.
    pub(super) fn judge_from_stored_rows(&self, session: SessionId) -> Result<()> {
        self.db
            .run(
                "UPDATE air_session SET link_from = -1 WHERE id = ?1 AND imported_from = ''",
                [session],
            )
            .map(drop)
    }

    /// Notes that every session has been judged since the database was migrated.
    pub fn end_upgrade(&self) -> Result<()> {
        self.db
            .run("DELETE FROM air_meta WHERE name = ?1", [Meta::NeedsJudging])
            .map(drop)
    }

    /// Replaces the effects, hits, losses, marks and reactions of a family, from where its fold began.
    pub fn set_findings(
        &mut self,
        judged: &Judged,
        keeps_contents_of: &dyn Fn(&str) -> bool,
    ) -> Result<()> {
        let Judged {
            family,
            start,
            findings,
            marked,
            saved,
        } = judged;
        for member in &family.members {
            let session = member.session;
            let cursor = start.cursor(session);
            let [first_call, last_call] = CallId::range(session);
            let calls = [
                cursor.call.map_or(first_call, |call| CallId(call.0 + 1)),
                last_call,
            ];
            let messages = [
                MessageId::new(session, cursor.message.map_or(0, |index| index + 1)),
                MessageId::range(session)[1],
            ];
            self.db.run(
                "DELETE FROM air_mark WHERE message BETWEEN ?1 AND ?2",
                messages,
            )?;
            self.db
                .run("DELETE FROM air_effect WHERE call BETWEEN ?1 AND ?2", calls)?;
            self.db.run(
                "UPDATE air_session SET link_from = NULL WHERE id = ?1 AND link_from IS NOT NULL",
                [session],
            )?;
            self.replace_judgements(calls, findings)?;
            if start.is_start() {
                self.db
                    .run("DELETE FROM air_fold WHERE session = ?1", [session])?;
            }
        }
        for call in &findings.reopened {
            self.replace_judgements([*call, *call], findings)?;
        }
        for (call, effects) in &findings.effects {
            self.insert_effects(*call, effects, keeps_contents_of)?;
        }
        for message in marked {
            self.db
                .run("INSERT INTO air_mark (message) VALUES (?1)", [message])?;
        }
        if let Some(state) = saved {
            self.db.run(
                "INSERT OR REPLACE INTO air_fold (session, state) VALUES (?1, ?2)",
                params![family.root(), state],
            )?;
        }
        Ok(())
    }

    fn replace_judgements(
        &mut self,
        calls @ [first, last]: [CallId; 2],
        findings: &Findings,
    ) -> Result<()> {
        let sql = format!(
            "SELECT {HIT_COLUMNS}, call FROM air_hit WHERE call BETWEEN ?1 AND ?2 AND snapshot IS NULL ORDER BY call, position"
        );
        let mut former: BTreeMap<CallId, Vec<Hit>> = BTreeMap::new();
        for (call, hit) in self
            .db
            .rows(&sql, calls, |row| Ok((row.get("call")?, hit(row)?)))?
        {
            former.entry(call).or_default().push(hit);
        }
        for (call, judgement) in findings.judgements.range(first..=last) {
            let known = former.remove(call);
            if known.as_ref() != Some(&judgement.hits) {
                self.set_hits(*call, judgement.message_index, &judgement.hits)?;
            }
            if known.is_none()
                || super::losses::judged_losses_of(&self.db, *call)? != judgement.losses
            {
                self.db.run(
                    "DELETE FROM air_loss WHERE call = ?1 AND snapshot IS NULL",
                    [call],
                )?;
                self.insert_losses(*call, &judgement.losses)?;
            }
        }
        for call in former.into_keys() {
            self.set_hits(call, 0, &[])?;
            self.db.run(
                "DELETE FROM air_loss WHERE call = ?1 AND snapshot IS NULL",
                [call],
            )?;
        }
        self.replace_reactions(calls, findings)
    }

    fn replace_reactions(
        &mut self,
        calls @ [first, last]: [CallId; 2],
        findings: &Findings,
    ) -> Result<()> {
        let sql = "DELETE FROM air_reaction WHERE call BETWEEN ?1 AND ?2 RETURNING call, distance";
        let mut former: BTreeMap<CallId, i64> = self
            .db
            .rows(sql, calls, |row| row.try_into())?
            .into_iter()
            .collect();
        for (call, reaction) in findings.reactions.range(first..=last) {
            let (words_at, undoing_call) = match reaction.proof {
                Proof::Words(byte) => (Some(byte as i64), None),
                Proof::Command(id) => (None, Some(id)),
            };
            self.db.run(
                "INSERT INTO air_reaction (call, message, message_index, distance, role, kind, markers, words_at, undoing_call)
                 VALUES (?1, (SELECT id FROM air_full_message WHERE id = ?2), ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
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
