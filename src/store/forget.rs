//! Erases history for good, and keeps the keys that stop it from coming back.

use rusqlite::{Result, params};
use serde::Serialize;

use super::{AsJson, Meta, Statements, Store, Writer};
use crate::model::{Agent, Key, Timestamp, Vocabulary};

/// What to erase: the rows that meet both conditions.
pub struct Forget {
    /// Row ids of sessions. None stands for all.
    pub sessions: Option<Vec<i64>>,
    /// With `sessions`, also calls that other sessions made in this folder, which ends in a slash.
    pub calls_in: Option<String>,
    pub before: Option<Timestamp>,
}

#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct Erased {
    /// Sessions that lose anything, forks that hold copies among them.
    pub sessions: i64,
    pub messages: i64,
    pub calls: i64,
    pub incidents: i64,
}

pub(super) fn session_key(agent: Agent, session_id: &str) -> Key {
    Key::of(&["session", agent.name(), session_id])
}

/// Matches a message in a fork that gives it another id.
pub(super) fn words_key(time: Timestamp, text: &str) -> Option<Key> {
    (!text.is_empty()).then(|| Key::of(&["words", &time.to_string(), text]))
}

impl Writer<'_> {
    /// Erases the rows and all their copies. Nothing is lost until the commit.
    pub fn forget(&mut self, what: &Forget) -> Result<Erased> {
        self.db.execute_batch(
            "PRAGMA secure_delete = ON;
             CREATE TEMP TABLE doomed_message (id INTEGER PRIMARY KEY);
             CREATE TEMP TABLE doomed_call (id INTEGER PRIMARY KEY);
             CREATE TEMP TABLE touched (id INTEGER PRIMARY KEY)",
        )?;
        let sessions = what.sessions.as_ref().map(AsJson);
        let is_chosen = "(?1 IS NULL OR session IN (SELECT value FROM json_each(?1)))";
        let is_old = "(?2 IS NULL OR ts < ?2)";
        self.db.execute(
            &format!(
                "INSERT OR IGNORE INTO air_forgotten SELECT key FROM air_call WHERE {is_old}
                     AND ({is_chosen} OR substr(replace(cwd, '\\', '/') || '/', 1, length(?3)) = ?3
                         OR id IN (SELECT call FROM air_hit WHERE substr(folder || '/', 1, length(?3)) = ?3))"
            ),
            params![sessions, what.before, what.calls_in],
        )?;
        let sql = format!("SELECT key, ts, text FROM air_message WHERE {is_chosen} AND {is_old}");
        self.db.rows(&sql, params![sessions, what.before], |row| {
            self.keep_out(Some(row.get(0)?))?;
            self.keep_out(words_key(row.get(1)?, row.get_ref(2)?.as_str()?))
        })?;
        self.has_forgotten = true;
        self.doom_copies()?;
        let erased = self.db.query_row(
            "SELECT (SELECT count(*) FROM touched), (SELECT count(*) FROM doomed_message),
                 (SELECT count(*) FROM air_call WHERE id IN doomed_call AND copy_of IS NULL),
                 (SELECT count(*) FROM air_incident WHERE call IN doomed_call AND (NOT quiet OR reaction_offset <= 6))",
            [],
            |row| {
                Ok(Erased { sessions: row.get(0)?, messages: row.get(1)?, calls: row.get(2)?, incidents: row.get(3)? })
            },
        )?;
        if erased != Erased::default() {
            self.erase_doomed()?;
        }
        self.db.execute_batch(
            "DROP TABLE doomed_message; DROP TABLE doomed_call; DROP TABLE touched",
        )?;
        Ok(erased)
    }

    fn keep_out(&self, key: Option<Key>) -> Result<()> {
        key.map_or(Ok(0), |key| {
            self.db
                .run("INSERT OR IGNORE INTO air_forgotten VALUES (?1)", [key])
        })
        .map(drop)
    }

    fn doom_copies(&self) -> Result<()> {
        self.db
            .rows("SELECT id, key, ts, text FROM air_message", [], |row| {
                let (key, words) = (
                    row.get(1)?,
                    words_key(row.get(2)?, row.get_ref(3)?.as_str()?),
                );
                if self.is_forgotten(|| key)?
                    || words.map_or(Ok(false), |words| self.is_forgotten(|| words))?
                {
                    self.keep_out(Some(key))?;
                    self.db.run(
                        "INSERT INTO doomed_message VALUES (?1)",
                        [row.get::<_, i64>(0)?],
                    )?;
                }
                Ok(())
            })?;
        self.db.execute_batch(
            "INSERT INTO doomed_call SELECT id FROM air_call WHERE key IN air_forgotten;
             INSERT OR IGNORE INTO air_forgotten
                 SELECT session_key FROM air_call WHERE id IN doomed_call AND session_key IS NOT NULL;
             INSERT INTO touched SELECT id >> 32 FROM doomed_call UNION SELECT id >> 32 FROM doomed_message",
        )
    }

    fn erase_doomed(&mut self) -> Result<()> {
        self.db.rows(
            "SELECT agent, session_id FROM air_session WHERE id IN touched",
            [],
            |row| self.keep_out(Some(session_key(row.get(0)?, row.get_ref(1)?.as_str()?))),
        )?;
        let orphaned = self.db.values::<i64>(
            "DELETE FROM air_reaction WHERE call IN doomed_call OR undoing_call IN doomed_call
                 OR (call >> 32 << 32 | message_index) IN doomed_message RETURNING call",
            [],
        )?;
        self.stale.extend(orphaned);
        // A title may repeat an erased prompt, and a reader's saved state may hold pieces of one.
        self.db.execute_batch(
            "DELETE FROM air_incident WHERE call IN doomed_call;
             DELETE FROM air_hit WHERE call IN doomed_call;
             DELETE FROM air_import WHERE call IN doomed_call;
             DELETE FROM air_call WHERE id IN doomed_call;
             DELETE FROM air_mark WHERE message IN doomed_message;
             DELETE FROM air_prompt WHERE message IN doomed_message;
             DELETE FROM air_message WHERE id IN doomed_message;
             DELETE FROM air_checkpoint;
             UPDATE air_import SET record = json_set(record, '$.session_title', NULL) WHERE call >> 32 IN touched;
             UPDATE air_session SET title = NULL, title_rank = 0, first_ts = coalesce(
                 (SELECT min(ts) FROM air_message WHERE id BETWEEN air_session.id << 32 AND air_session.id << 32 | 0xffffffff),
                 (SELECT min(ts) FROM air_call WHERE id BETWEEN air_session.id << 32 AND air_session.id << 32 | 0xffffffff))
             WHERE id IN touched;
             DELETE FROM air_session WHERE id IN touched AND first_ts IS NULL",
        )?;
        self.set_meta(Meta::NeedsCompaction, "1")
    }
}

impl Store {
    /// Rewrites the file without its free pages and empties the log. False if another program's reading prevents that.
    pub fn compact(&self) -> Result<bool> {
        if self.meta(Meta::NeedsCompaction)?.is_none() {
            return Ok(true);
        }
        self.db.execute_batch("PRAGMA temp_store = FILE; VACUUM")?;
        let is_blocked: bool = self
            .db
            .query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        if !is_blocked {
            self.db.run(
                "DELETE FROM air_meta WHERE name = ?1",
                [Meta::NeedsCompaction.name()],
            )?;
        }
        Ok(!is_blocked)
    }
}
