//! Hands stored rows to the search for reactions, and takes its results.

use std::collections::BTreeMap;

use rusqlite::{Result, params};

use super::hits::{HIT_COLUMNS, hit};
use super::{AsJson, Statements, Writer};
use crate::detect::{Evidence, FlaggedCall, Reaction, Turn, TurnCall};
use crate::model::{CallId, MessageId, Role, SessionId};

/// A session whose messages from `from` on have not been searched for reactions.
#[derive(Clone, Copy)]
pub struct Unlinked {
    session: SessionId,
    from: i64,
}

impl Unlinked {
    /// The ids of the messages that wait.
    pub fn messages(self) -> [MessageId; 2] {
        [
            MessageId::new(self.session, self.from),
            MessageId::range(self.session)[1],
        ]
    }
}

impl Writer<'_> {
    /// Has every session that holds a hit searched for reactions again.
    pub fn unlink_all(&self) -> Result<()> {
        self.db.execute_batch(
            "DELETE FROM air_mark;
             UPDATE air_session SET link_from = 0 WHERE imported_from = '' AND id IN (SELECT call >> 32 FROM air_hit)",
        )
    }

    pub fn unlinked(&self, limit: u32) -> Result<Vec<Unlinked>> {
        self.db.rows(
            "SELECT id, max(link_from, coalesce(
                 (SELECT min(message_index) + 1 FROM air_hit WHERE call BETWEEN id << 32 AND id << 32 | 0xffffffff),
                 next_message))
             FROM air_session WHERE link_from IS NOT NULL LIMIT ?1",
            [limit],
            |row| Ok(Unlinked { session: row.get(0)?, from: row.get(1)? }),
        )
    }

    /// Visits the id, role and text of each waiting message that has words, after dropping their marks.
    pub fn unmarked_messages<E: From<rusqlite::Error>>(
        &self,
        unlinked: Unlinked,
        mut visit: impl FnMut(MessageId, Role, String) -> Result<(), E>,
    ) -> Result<(), E> {
        self.db.run(
            "DELETE FROM air_mark WHERE message BETWEEN ?1 AND ?2",
            unlinked.messages(),
        )?;
        let sql =
            "SELECT id, role, text FROM air_message WHERE id BETWEEN ?1 AND ?2 AND text <> ''";
        let mut statement = self.db.prepare_cached(sql)?;
        statement
            .query_and_then(unlinked.messages(), |row| {
                visit(row.get(0)?, row.get(1)?, row.get(2)?)
            })?
            .collect()
    }

    pub fn mark(&self, message: MessageId) -> Result<()> {
        self.db
            .run(
                "INSERT OR IGNORE INTO air_mark (message) VALUES (?1)",
                [message],
            )
            .map(drop)
    }

    /// Whether the waiting messages can change any reaction.
    pub fn may_react(&self, unlinked: Unlinked) -> Result<bool> {
        let ([first_waiting, last], [first, _]) =
            (unlinked.messages(), CallId::range(unlinked.session));
        self.db.exists(
            "SELECT 1 FROM air_mark WHERE message BETWEEN ?1 AND ?2
             UNION ALL SELECT 1 FROM air_call WHERE is_notable AND session = ?4 AND message_index >= ?5
             UNION ALL SELECT 1 FROM air_reaction WHERE call BETWEEN ?3 AND ?2 AND message_index >= ?5",
            params![first_waiting, last, first, unlinked.session, unlinked.from],
        )
    }

    pub fn flagged_calls(&self, unlinked: Unlinked) -> Result<Vec<FlaggedCall>> {
        let sql = format!(
            "SELECT {HIT_COLUMNS}, call, message_index,
                 CASE category WHEN 'git' THEN (SELECT output FROM air_call WHERE id = call) END AS output
             FROM air_hit WHERE call BETWEEN ?1 AND ?2 ORDER BY call, position"
        );
        let mut flagged_calls: Vec<FlaggedCall> = Vec::new();
        self.db.rows(&sql, CallId::range(unlinked.session), |row| {
            let (id, message_index) = (row.get("call")?, row.get("message_index")?);
            let known = flagged_calls.pop_if(|last| last.id == id);
            let mut flagged = known.unwrap_or(FlaggedCall {
                id,
                message_index,
                hits: Vec::new(),
                output: String::new(),
            });
            flagged.hits.push(hit(row)?);
            if let Some(output) = row.get("output")? {
                flagged.output = output;
            }
            flagged_calls.push(flagged);
            Ok(())
        })?;
        flagged_calls.sort_by_key(|flagged| flagged.message_index);
        Ok(flagged_calls)
    }

    pub fn turns(&self, unlinked: Unlinked) -> Result<Vec<Turn>> {
        let [first, last] = MessageId::range(unlinked.session);
        let mut turns = self.db.rows(
            "SELECT message_index, role, text FROM air_message WHERE id IN (
                 SELECT message FROM air_mark WHERE message BETWEEN ?1 AND ?2
                 UNION SELECT ?1 | message_index FROM air_call WHERE is_notable AND session = ?3) ORDER BY id",
            params![first, last, unlinked.session],
            |row| {
                let (message_index, role, text) = row.try_into()?;
                Ok(Turn { message_index, role, text, last_prompt: None, abandoned: Vec::new(), calls: Vec::new() })
            },
        )?;
        let rewinds = self.db.rows(
            "SELECT * FROM (SELECT min(message) OVER (PARTITION BY hangs_from) - ?1 AS start, message - ?1 AS resumed
                 FROM air_prompt WHERE message BETWEEN ?1 AND ?2) WHERE start < resumed",
            [first, last],
            |row| Ok(row.get(0)?..row.get(1)?),
        )?;
        let (mut searched_to, mut last_prompt) = (0, None);
        for turn in &mut turns {
            turn.abandoned = rewinds
                .iter()
                .filter(|rewind| rewind.end <= turn.message_index)
                .cloned()
                .collect();
            let sql = "SELECT message_index FROM air_message WHERE id >= ?1 AND id < ?2 AND role = 'user' ORDER BY id DESC";
            last_prompt = self
                .db
                .value(
                    sql,
                    [searched_to, turn.message_index]
                        .map(|index| MessageId::new(unlinked.session, index)),
                )?
                .or(last_prompt);
            (searched_to, turn.last_prompt) = (turn.message_index, last_prompt);
            turn.calls = self.db.rows(
                "SELECT id, command, dialect, cwd FROM air_call WHERE is_notable AND session = ?1 AND message_index = ?2",
                params![unlinked.session, turn.message_index],
                |row| Ok(TurnCall { id: row.get(0)?, command: row.get(1)?, dialect: row.get(2)?, cwd: row.get(3)? }),
            )?;
        }
        Ok(turns)
    }

    /// Replaces all reactions of the session.
    pub fn set_reactions(
        &mut self,
        unlinked: Unlinked,
        reactions: &BTreeMap<CallId, Reaction>,
    ) -> Result<()> {
        let sql = "DELETE FROM air_reaction WHERE call BETWEEN ?1 AND ?2 RETURNING call, distance";
        let former: BTreeMap<CallId, i64> = self
            .db
            .rows(sql, CallId::range(unlinked.session), |row| row.try_into())?
            .into_iter()
            .collect();
        self.stale
            .extend(former.keys().filter(|call| !reactions.contains_key(call)));
        for (
            call,
            Reaction {
                message_index,
                role,
                kind,
                markers,
                evidence,
            },
        ) in reactions
        {
            let (words_at, undoing_call) = match *evidence {
                Evidence::Words(byte) => (Some(byte as i64), None),
                Evidence::Command(id) => (None, Some(id)),
            };
            let distance = self.db.value(
                "INSERT INTO air_reaction (call, message, message_index, distance, role, kind, markers, words_at, undoing_call)
                 SELECT id, (SELECT id FROM air_message WHERE id = ?8), ?2, ?2 - message_index, ?3, ?4, ?5, ?6, ?7
                 FROM air_call WHERE id = ?1 RETURNING distance",
                params![call, message_index, role, kind, AsJson(markers), words_at, undoing_call, MessageId::new(unlinked.session, *message_index)],
            )?;
            if former.get(call) != distance.as_ref() {
                self.stale.insert(*call);
            }
        }
        Ok(())
    }

    pub fn set_linked(&self, unlinked: Unlinked) -> Result<()> {
        self.db
            .run(
                "UPDATE air_session SET link_from = NULL WHERE id = ?1",
                [unlinked.session],
            )
            .map(drop)
    }
}
