//! What a person has acknowledged or muted, and what each channel of alerts has been told.

use chrono::TimeDelta;
use rusqlite::{Connection, Result, params};

use super::{AsJson, Meta, Statements, Writer, meta};
use crate::model::{CallId, Key, Timestamp};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// What a new channel or a new air finds in transcripts is old history if it is older than this.
const RECENT: TimeDelta = TimeDelta::days(1);

/// Where a mute holds. An empty text stands for everywhere, or for every rule.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MuteScope {
    /// With a slash at its end.
    pub folder: String,
    pub pattern: String,
}

/// What a new channel is told of the calls that are not stored yet.
#[derive(Debug, Clone, Copy)]
pub enum Backlog {
    All,
    Recent,
}

pub struct ChannelState {
    /// History has changed since it last looked.
    pub is_behind: bool,
    /// The last alert that was delivered.
    pub sent_to: i64,
    /// The last alert that is news.
    pub latest: i64,
}

impl Writer<'_> {
    /// A second acknowledgement keeps the first one's note, unless it brings its own.
    pub fn acknowledge(&self, calls: &[CallId], note: Option<&str>) -> Result<()> {
        let sql = "INSERT INTO air_ack (key, ts, note, had_reaction, next_ids)
             SELECT c.key, ?2, ?3, i.reaction IS NOT NULL, (
                 SELECT json_group_array(id << 32 | next_message) FROM air_session WHERE session_id IN (
                     WITH RECURSIVE family(session_id) AS (
                         SELECT s.session_id FROM air_full_call copy JOIN air_session s ON s.id = copy.session
                         WHERE copy.id = c.id OR copy.copy_of = c.id
                         UNION SELECT s.parent_session_id FROM air_session s JOIN family USING (session_id))
                     SELECT session_id FROM family))
             FROM air_full_call c JOIN air_incident i ON i.call = c.id WHERE c.id IN (SELECT value FROM json_each(?1))
             ON CONFLICT DO UPDATE SET (ts, note, had_reaction, next_ids)
                 = (excluded.ts, coalesce(excluded.note, note), excluded.had_reaction, excluded.next_ids)";
        let values = params![AsJson(calls), Timestamp::now(), note];
        self.db.run(sql, values).map(drop)
    }

    pub fn unacknowledge(&self, calls: &[CallId]) -> Result<()> {
        let sql = "DELETE FROM air_ack
                   WHERE key IN (SELECT key FROM air_full_call WHERE id IN (SELECT value FROM json_each(?1)))";
        self.db.run(sql, [AsJson(calls)]).map(drop)
    }

    pub fn mute(&self, scope: &MuteScope, note: Option<&str>) -> Result<()> {
        let sql = "INSERT INTO air_mute (folder, pattern, ts, note) VALUES (?, ?, ?, ?)
                   ON CONFLICT DO UPDATE SET note = coalesce(excluded.note, note)";
        let values = params![scope.folder, scope.pattern, Timestamp::now(), note];
        self.db.run(sql, values).map(drop)
    }

    /// False if there was no such mute.
    pub fn unmute(&self, scope: &MuteScope) -> Result<bool> {
        let sql = "DELETE FROM air_mute WHERE folder = ?1 AND pattern = ?2";
        Ok(self.db.run(sql, [&scope.folder, &scope.pattern])? > 0)
    }

    /// All that is stored now is old history to the channel. One that exists stays as it is.
    pub fn open_channel(&self, channel: Key, name: &str, backlog: Backlog) -> Result<()> {
        let version = match backlog {
            Backlog::All => VERSION,
            Backlog::Recent => "",
        };
        let sql = "INSERT OR IGNORE INTO air_channel (id, name, looked_at, version, dictionaries, last_ingest, is_behind)
                   VALUES (?, ?, ?, ?, '', '', 1)";
        let values = params![channel, name, Timestamp::now(), version];
        if self.db.run(sql, values)? > 0 {
            self.mark_sessions(channel)?;
        }
        Ok(())
    }

    /// Adds an alert for each of these incidents, with whether it is confirmed, that the channel does not know so.
    ///
    /// If air or its dictionaries have changed, old calls may have become incidents. Then only a new call or reaction is news.
    pub fn raise_alerts(&self, channel: Key, incidents: &[(CallId, bool)]) -> Result<()> {
        let (dictionaries, last_ingest) = history_stamps(&self.db)?;
        let sql =
            "SELECT version = ?2, dictionaries = ?3, looked_at FROM air_channel WHERE id = ?1";
        let (is_same_air, is_same_dictionaries, looked_at): (bool, bool, Timestamp) = self
            .db
            .query_row(sql, params![channel, VERSION, dictionaries], |row| {
                row.try_into()
            })?;
        let earliest = if is_same_air {
            String::new()
        } else {
            looked_at
                .shifted(-RECENT)
                .map(String::from)
                .unwrap_or_default()
        };
        let is_new = |row: &str| {
            format!(
                "({row}.ts >= ?5 AND {row}.n >= coalesce(
                     (SELECT next_n FROM air_channel_mark WHERE session = {row}.session AND channel = ?1), 0))"
            )
        };
        let sql = format!(
            "INSERT INTO air_alert (channel, key, confirmed, is_news)
             SELECT ?1, c.key, ?3, coalesce(?4 OR {} OR ?3 AND {}, 0)
             FROM air_incident i JOIN air_full_call c ON c.id = i.call
             LEFT JOIN air_reaction r ON r.call = i.reaction LEFT JOIN air_full_message m ON m.id = r.message
             WHERE i.call = ?2
                 AND NOT EXISTS (SELECT 1 FROM air_alert WHERE channel = ?1 AND key = c.key AND confirmed >= ?3)",
            is_new("c"),
            is_new("m"),
        );
        let is_same_judge = is_same_air && is_same_dictionaries;
        for (call, is_confirmed) in incidents {
            let values = params![channel, call, is_confirmed, is_same_judge, earliest];
            self.db.run(&sql, values)?;
        }
        self.db.run(
            "UPDATE air_channel SET (looked_at, version, dictionaries, last_ingest, is_behind) = (?2, ?3, ?4, ?5, 0)
             WHERE id = ?1",
            params![channel, Timestamp::now(), VERSION, dictionaries, last_ingest],
        )?;
        self.mark_sessions(channel)
    }

    fn mark_sessions(&self, channel: Key) -> Result<()> {
        let sql = "INSERT INTO air_channel_mark (session, channel, next_n) SELECT id, ?1, next_n FROM air_session WHERE 1
                   ON CONFLICT DO UPDATE SET next_n = excluded.next_n WHERE next_n <> excluded.next_n";
        self.db.run(sql, [channel]).map(drop)
    }

    /// Records a try, which delivered the alerts up to `sent_to`.
    pub fn note_delivery(&self, channel: Key, sent_to: i64, failure: Option<&str>) -> Result<()> {
        let sql = "UPDATE air_channel SET (sent_to, tried_at, failure) = (max(sent_to, ?2), ?3, ?4) WHERE id = ?1";
        let values = params![channel, sent_to, Timestamp::now(), failure];
        self.db.run(sql, values).map(drop)
    }
}

/// The dictionaries that history was judged with, and the last ingest that changed it.
fn history_stamps(db: &Connection) -> Result<(String, String)> {
    let stamp = |name| meta::<String>(db, name).map(Option::unwrap_or_default);
    Ok((stamp(Meta::Dictionaries)?, stamp(Meta::LastIngest)?))
}

/// None if the channel was never opened.
pub fn channel_state(db: &Connection, channel: Key) -> Result<Option<ChannelState>> {
    let (dictionaries, last_ingest) = history_stamps(db)?;
    db.row(
        "SELECT is_behind OR (version, dictionaries, last_ingest) <> (?2, ?3, ?4), sent_to,
             coalesce((SELECT id FROM air_alert WHERE +channel = ?1 AND is_news ORDER BY id DESC), 0)
         FROM air_channel WHERE id = ?1",
        params![channel, VERSION, dictionaries, last_ingest],
        |row| {
            let (is_behind, sent_to, latest) = row.try_into()?;
            Ok(ChannelState { is_behind, sent_to, latest })
        },
    )
}
