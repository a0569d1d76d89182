//! Erases history, or only its file contents, for good.

use rusqlite::{Result, params};
use serde::Serialize;

use super::forgotten::{contents_key, session_key, words_key};

use super::import::HOUR_OF_CALL;
use super::{AsJson, Statements, Writer};
use crate::exchange::CallCount;
use crate::model::{CallId, DEFAULT_WINDOW, Key, SessionId, Timestamp};

/// What to erase.
pub struct Forget {
    /// None stands for all.
    pub sessions: Option<Vec<SessionId>>,
    /// With `sessions`, also what other sessions did in this folder.
    pub folder: Option<ForgottenFolder>,
    /// Of all that, only what is older.
    pub before: Option<Timestamp>,
    /// The rows stay, and only their file contents go.
    pub contents_only: bool,
}

pub struct ForgottenFolder {
    pub path: String,
    /// The calls that ran there.
    pub calls: Vec<CallId>,
}

#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct Erased {
    /// Sessions that lose anything, forks that hold copies among them.
    pub sessions: i64,
    pub messages: i64,
    pub calls: i64,
    pub incidents: i64,
    /// Stored versions of files, and edits.
    pub contents: usize,
    /// The hook's, which lie beside the database.
    pub snapshots: usize,
    /// Incidents and counts of calls, among all that, which a server was sent.
    #[serde(skip)]
    pub pushed: i64,
}

/// The ids of the path `?1` and of all below it, as they are spelled. `0` is the character after `/`.
const PATHS_WITHIN: &str = "SELECT id FROM air_path
    WHERE path = ?1 OR (path > rtrim(?1, '/') || '/' AND path < rtrim(?1, '/') || '0')";
const IS_CHOSEN: &str = "(?2 IS NULL OR session IN (SELECT value FROM json_each(?2)))";
const IS_OLD: &str = "(?3 IS NULL OR ts < ?3)";

impl Writer<'_> {
    /// Erases the rows and all their copies. Nothing is lost until the commit.
    pub fn forget(&mut self, what: &Forget) -> Result<Erased> {
        self.db.execute_batch(
            "PRAGMA secure_delete = ON;
             CREATE TEMP TABLE doomed_key (key INTEGER PRIMARY KEY);
             CREATE TEMP TABLE doomed_message (id INTEGER PRIMARY KEY);
             CREATE TEMP TABLE doomed_call (id INTEGER PRIMARY KEY);
             CREATE TEMP TABLE touched (id INTEGER PRIMARY KEY)",
        )?;
        self.doom_calls_and_sightings(what)?;
        let mut erased = if what.contents_only {
            self.drop_doomed_contents()?
        } else {
            self.doom_messages(what)?;
            self.doom_counts(what)?;
            self.erase_mutes(what)?;
            self.erase_doomed()?
        };
        self.db.execute_batch("DROP TABLE doomed_key; DROP TABLE doomed_message; DROP TABLE doomed_call; DROP TABLE touched")?;
        if erased != Erased::default() {
            // A saved fold quotes transcripts.
            self.db.execute_batch("DELETE FROM air_fold")?;
            erased.contents = self.erase_unused()?;
            self.ask_for_compaction()?;
        }
        Ok(erased)
    }

    fn doom_calls_and_sightings(&self, what: &Forget) -> Result<()> {
        let folder = what.folder.as_ref();
        let path = folder.map(|folder| &folder.path);
        let sessions = what.sessions.as_ref().map(AsJson);
        self.db.execute(
            &format!(
                "INSERT OR IGNORE INTO doomed_key SELECT key FROM air_full_call WHERE {IS_OLD} AND ({IS_CHOSEN}
                     OR id IN (SELECT value FROM json_each(?4))
                     OR id IN (SELECT call FROM air_operation WHERE path IN ({PATHS_WITHIN}) OR to_path IN ({PATHS_WITHIN}))
                     OR id IN (SELECT call FROM air_effect WHERE root IN ({PATHS_WITHIN}))
                     OR id IN (SELECT call FROM air_observation WHERE path IN ({PATHS_WITHIN})))
                 UNION SELECT key FROM air_sighting WHERE {IS_OLD} AND ({IS_CHOSEN} OR path IN ({PATHS_WITHIN}))"
            ),
            params![path, sessions, what.before, folder.map(|folder| AsJson(&folder.calls))],
        )?;
        self.db.execute_batch(
            "INSERT INTO doomed_call SELECT id FROM air_full_call WHERE key IN doomed_key",
        )
    }

    /// The imported counts of calls, and the hours of this machine's sessions that lose every call.
    fn doom_counts(&self, what: &Forget) -> Result<()> {
        self.db.execute(
            &format!(
                "INSERT OR IGNORE INTO doomed_key SELECT key FROM (SELECT key, session, hour AS ts FROM air_call_count)
                 WHERE {IS_CHOSEN} AND {IS_OLD}"
            ),
            params![None::<&str>, what.sessions.as_ref().map(AsJson), what.before],
        )?;
        let sql = format!(
            "SELECT s.agent, s.session_id, {HOUR_OF_CALL}, m.model FROM air_full_call c JOIN air_session s ON s.id = c.session
             LEFT JOIN air_full_message m ON m.id = c.session << 32 | c.message_index
             WHERE s.imported_from = '' AND s.id IN (SELECT id >> 32 FROM doomed_call)
             GROUP BY s.id, 3, 4 HAVING min(c.id IN doomed_call)"
        );
        self.db.rows(&sql, [], |row| {
            let (agent, session_id, hour, model): (_, String, _, Option<String>) =
                row.try_into()?;
            let key = CallCount::key_of(agent, &session_id, hour, model.as_deref());
            self.db
                .run("INSERT OR IGNORE INTO doomed_key (key) VALUES (?1)", [key])
        })?;
        Ok(())
    }

    /// A mute names its folder, and its note may tell of a call that it hides.
    fn erase_mutes(&self, what: &Forget) -> Result<()> {
        let mut changed = self.db.execute(
            "UPDATE air_mute SET note = NULL WHERE note IS NOT NULL AND id IN (SELECT mute FROM air_mute_match WHERE call IN doomed_call)",
            [],
        )?;
        if let (Some(folder), None) = (&what.folder, what.before) {
            let prefix = format!("{}/", folder.path.trim_end_matches('/'));
            changed += self.db.execute(
                "DELETE FROM air_mute WHERE substr(folder, 1, length(?1)) = ?1",
                [prefix],
            )?;
        } else if what.sessions.is_none() {
            changed += self.db.execute(
                "UPDATE air_mute SET note = NULL WHERE note IS NOT NULL AND ts < ?1",
                [what.before],
            )?;
        }
        if changed > 0 {
            self.ask_for_compaction()?;
        }
        Ok(())
    }

    /// A fork's copy of a message may have another key, but has the same words at the same time.
    fn doom_messages(&mut self, what: &Forget) -> Result<()> {
        let keys_of = |row: &rusqlite::Row<'_>| -> Result<Vec<Key>> {
            let words = words_key(row.get("ts")?, row.get_ref("text")?.as_str()?);
            Ok(words.into_iter().chain([row.get("key")?]).collect())
        };
        let sql =
            format!("SELECT key, ts, text FROM air_full_message WHERE {IS_CHOSEN} AND {IS_OLD}");
        let chosen = self.db.rows(
            &sql,
            params![
                None::<&str>,
                what.sessions.as_ref().map(AsJson),
                what.before
            ],
            keys_of,
        )?;
        self.keep_out(chosen.into_iter().flatten())?;
        self.db.rows(
            "SELECT id, key, ts, text FROM air_full_message",
            [],
            |row| {
                if self.is_any_forgotten(keys_of(row)?)? {
                    self.db.run(
                        "INSERT INTO doomed_message (id) VALUES (?1)",
                        [row.get::<_, i64>("id")?],
                    )?;
                }
                Ok(())
            },
        )?;
        Ok(())
    }

    fn drop_doomed_contents(&mut self) -> Result<Erased> {
        let sessions = self.db.value(
            "SELECT count(*) FROM (
                 SELECT call >> 32 FROM air_operation
                 WHERE call IN doomed_call AND coalesce(content_before, content_after, content_edits) IS NOT NULL
                 UNION SELECT call >> 32 FROM air_effect WHERE call IN doomed_call AND content IS NOT NULL
                 UNION SELECT session FROM air_sighting WHERE key IN doomed_key AND content IS NOT NULL)",
            [],
        )?;
        self.keep_out(
            self.db
                .values("SELECT key FROM doomed_key", [])?
                .into_iter()
                .map(contents_key),
        )?;
        self.drop_contents(
            "call IN doomed_call",
            "key IN doomed_key",
            "call IN doomed_call",
        )?;
        Ok(Erased {
            sessions: sessions.unwrap_or(0),
            ..Erased::default()
        })
    }

    /// The arguments are conditions on the three tables. A loss of a file whose contents go promises nothing any more.
    pub(super) fn drop_contents(
        &self,
        operations: &str,
        sightings: &str,
        effects: &str,
    ) -> Result<()> {
        self.db.execute_batch(&format!(
            "UPDATE air_loss SET held = 'nothing' WHERE held IS NOT NULL
                 AND root IN (SELECT path FROM air_operation WHERE {operations} UNION SELECT root FROM air_effect WHERE {effects});
             UPDATE air_effect SET content = NULL WHERE {effects};
             UPDATE air_operation SET (content_before, content_after, content_edits) = (NULL, NULL, NULL) WHERE {operations};
             UPDATE air_sighting SET content = NULL WHERE {sightings}"
        ))
    }

    fn erase_doomed(&mut self) -> Result<Erased> {
        self.db.execute_batch(
            "INSERT INTO touched SELECT id >> 32 FROM doomed_call UNION SELECT id >> 32 FROM doomed_message
                 UNION SELECT session FROM air_sighting WHERE key IN doomed_key
                 UNION SELECT session FROM air_call_count WHERE key IN doomed_key",
        )?;
        let (sessions, messages, calls, incidents, pushed) = self.db.query_row(
            "SELECT (SELECT count(*) FROM touched), (SELECT count(*) FROM doomed_message),
                 (SELECT count(*) FROM air_full_call WHERE id IN doomed_call AND copy_of IS NULL
                     AND session NOT IN (SELECT session FROM air_imported_calls WHERE key IN doomed_key))
                     + (SELECT coalesce(sum(calls), 0) FROM air_imported_calls WHERE key IN doomed_key),
                 (SELECT count(*) FROM air_incident WHERE call IN doomed_call AND (NOT quiet OR reaction_offset <= ?1)),
                 (SELECT count(DISTINCT key) FROM air_pushed WHERE key IN doomed_key)",
            [DEFAULT_WINDOW as i64],
            |row| row.try_into(),
        )?;
        if sessions == 0 {
            return Ok(Erased::default());
        }
        let touched: Vec<(_, String)> = self.db.rows(
            "SELECT agent, session_id FROM air_session WHERE id IN touched",
            [],
            |row| row.try_into(),
        )?;
        self.keep_out(touched.iter().map(|(agent, id)| session_key(*agent, id)))?;
        self.keep_out(self.db.values(
            "SELECT key FROM doomed_key UNION SELECT key FROM air_full_message WHERE id IN doomed_message
             UNION SELECT record_key FROM air_full_call WHERE id IN doomed_call AND record_key IS NOT NULL
             UNION SELECT session_key FROM air_full_call WHERE id IN doomed_call AND session_key IS NOT NULL",
            [],
        )?)?;
        let losing_their_reaction = "SELECT call FROM air_reaction WHERE undoing_call IN doomed_call OR message IN doomed_message";
        self.stale
            .extend(self.db.values::<CallId>(losing_their_reaction, [])?);
        let sources = self.db.values(
            "SELECT DISTINCT source FROM air_full_call WHERE id IN doomed_call AND source IS NOT NULL",
            [],
        )?;
        // A title may repeat an erased prompt, a reader's saved state may hold pieces of one, and a failed alert may echo one.
        self.db.execute_batch(
            "DELETE FROM air_call WHERE id IN doomed_call;
             DELETE FROM air_message WHERE id IN doomed_message;
             DELETE FROM air_sighting WHERE key IN doomed_key;
             DELETE FROM air_call_count WHERE key IN doomed_key;
             DELETE FROM air_ack WHERE key IN doomed_key;
             DELETE FROM air_alert WHERE key IN doomed_key;
             UPDATE air_channel SET failure = 'the reason was erased by `air forget`' WHERE failure IS NOT NULL;
             DELETE FROM air_checkpoint;
             UPDATE air_import SET record = json_set(record, '$.session_title', NULL) WHERE call >> 32 IN touched;
             UPDATE air_session SET title = NULL, title_rank = 0, first_ts = coalesce(
                 (SELECT min(ts) FROM air_full_message WHERE id BETWEEN air_session.id << 32 AND air_session.id << 32 | 0xffffffff),
                 (SELECT min(ts) FROM air_full_call WHERE id BETWEEN air_session.id << 32 AND air_session.id << 32 | 0xffffffff))
             WHERE id IN touched",
        )?;
        let emptied = self.db.values(
            "DELETE FROM air_session WHERE id IN touched AND first_ts IS NULL AND id NOT IN (SELECT session FROM air_call_count)
             RETURNING session_id",
            [],
        )?;
        self.hide_sources(&sources, &emptied)?;
        Ok(Erased {
            sessions,
            messages,
            calls,
            incidents,
            pushed,
            ..Erased::default()
        })
    }

    /// Erases the contents, paths and interned texts that nothing refers to any more, and gives the number of contents.
    pub(super) fn erase_unused(&mut self) -> Result<usize> {
        let sql = "DELETE FROM air_path WHERE id IN (SELECT id FROM air_path EXCEPT SELECT path FROM air_path_use)";
        self.db.execute(sql, [])?;
        self.paths.clear();
        self.interner.erase_unused(&self.db)?;
        self.contents.erase_unused(&self.db)
    }
}
