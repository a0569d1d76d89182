//! Writes sessions and their messages. Writing the same events again changes nothing.

use std::collections::HashMap;

use rusqlite::{Result, params};

use super::columns::{row_id, session_range};
use super::forget::{session_key, words_key};
use super::{HomeRow, Statements, Writer};
use crate::detect::Verdict;
use crate::model::{Agent, Event, Key, Message, Role, SessionEvents, Timestamp, TitleRank};
use crate::text;

/// Far more than is shown, so that a secret at the end of the shown part is whole and gets masked.
const TITLE_BYTES: usize = 2048;

/// Where events were read.
pub struct Origin<'a> {
    pub agent: Agent,
    pub home: &'a HomeRow,
    pub source: i64,
}

/// The verdicts that found something, by the key of their call.
pub type Verdicts = HashMap<Key, Verdict>;

/// A session's row, while events are added to it.
#[derive(Default)]
pub(super) struct Session {
    pub id: i64,
    pub next_n: i64,
    pub next_message: i64,
    title: Option<String>,
    title_rank: i64,
    times: Option<(Timestamp, Timestamp)>,
    /// The first message that is new, or whose text or calls changed.
    changed_from: Option<i64>,
    /// The key and the index of the message that was written last.
    latest: Option<(Key, i64)>,
}

impl Session {
    pub fn note_time(&mut self, time: Timestamp) {
        self.times = Some(self.times.map_or((time, time), |(first, last)| {
            (first.min(time), last.max(time))
        }));
    }

    pub fn note_change(&mut self, message_index: i64) {
        self.changed_from = Some(
            self.changed_from
                .map_or(message_index, |known| known.min(message_index)),
        );
    }

    fn offer_title(&mut self, rank: TitleRank, title: &str) {
        if self.title_rank == 0 || (rank != TitleRank::Prompt && rank as i64 >= self.title_rank) {
            (self.title_rank, self.title) = (
                rank as i64,
                Some(text::head_and_tail(title, TITLE_BYTES).into_owned()),
            );
        }
    }
}

impl Writer<'_> {
    /// `found` must have been through `drop_forgotten`.
    pub fn write(
        &mut self,
        origin: &Origin<'_>,
        found: SessionEvents,
        verdicts: &Verdicts,
    ) -> Result<()> {
        if found.events.is_empty() && found.title.is_none() && found.project_dir.is_none() {
            return self.set_parent(origin, &found);
        }
        let mut session = self.session(origin, &found.session_id)?;
        if let Some((rank, title)) = &found.title {
            session.offer_title(*rank, title);
        }
        for event in found.events {
            match event {
                Event::Message(message) => self.write_message(&mut session, &message)?,
                Event::Call(call) => self.write_call(
                    &mut session,
                    origin.source,
                    &call,
                    verdicts.get(&call.keys.public),
                )?,
                Event::Result(late) => {
                    self.write_result(&mut session, late.keys[0], late.result)?
                }
                Event::Sighting(..) => {}
            }
        }
        // Only what follows a hit can be a reaction.
        let has_hits = session.changed_from.is_some()
            && self.db.exists(
                "SELECT 1 FROM air_hit WHERE call BETWEEN ?1 AND ?2",
                session_range(session.id),
            )?;
        let (first, last) = session.times.unzip();
        self.db.run(
            "UPDATE air_session SET parent_session_id = coalesce(parent_session_id, ?2),
                 project_dir = coalesce(project_dir, ?3), title = ?4, title_rank = ?5, next_n = ?6, next_message = ?7,
                 first_ts = coalesce(min(first_ts, ?8), first_ts, ?8), last_ts = coalesce(max(last_ts, ?9), last_ts, ?9),
                 link_from = coalesce(min(link_from, ?10), link_from, ?10)
             WHERE id = ?1",
            params![
                session.id,
                found.parent_session_id,
                found.project_dir,
                session.title,
                session.title_rank,
                session.next_n,
                session.next_message,
                first,
                last,
                session.changed_from.filter(|_| has_hits),
            ],
        )?;
        Ok(())
    }

    /// A subagent's parent can be known before any of its messages is.
    fn set_parent(&self, origin: &Origin<'_>, found: &SessionEvents) -> Result<()> {
        if let Some(parent) = &found.parent_session_id {
            let sql = "UPDATE air_session SET parent_session_id = coalesce(parent_session_id, ?2) WHERE id = ?1";
            self.db.run(
                sql,
                params![self.session(origin, &found.session_id)?.id, parent],
            )?;
        }
        Ok(())
    }

    /// Takes out what `air forget` erased, and says whether there was any.
    pub fn drop_forgotten(&self, agent: Agent, found: &mut SessionEvents) -> Result<bool> {
        if !self.has_forgotten {
            return Ok(false);
        }
        let count = found.events.len();
        for event in std::mem::take(&mut found.events) {
            let keys = match &event {
                Event::Message(message) => {
                    [Some(message.key), words_key(message.time, &message.text)]
                }
                Event::Call(call) => [Some(call.keys.public), call.keys.twin],
                Event::Result(late) => late.keys.map(Some),
                Event::Sighting(..) => [None, None],
            };
            let mut is_forgotten = false;
            for key in keys.into_iter().flatten() {
                is_forgotten |= self.is_forgotten(|| key)?;
            }
            if !is_forgotten {
                found.events.push(event);
            }
        }
        // A title may repeat what was erased, and the first folder may be the forgotten project.
        if found.events.len() < count
            || self.is_forgotten(|| session_key(agent, &found.session_id))?
        {
            found.title = None;
            found.project_dir = found.events.iter().find_map(|event| match event {
                Event::Call(call) => call.cwd.clone(),
                _ => None,
            });
            found.parent_session_id.take_if(|_| found.events.is_empty());
        }
        Ok(found.events.len() < count)
    }

    fn session(&self, origin: &Origin<'_>, session_id: &str) -> Result<Session> {
        let known = self.db.row(
            "SELECT id, next_n, next_message, title, title_rank FROM air_session
             WHERE session_id = ?1 AND agent = ?2 AND imported_from = ''",
            params![session_id, origin.agent],
            |row| {
                let (id, next_n, next_message, title, title_rank) = row.try_into()?;
                Ok(Session {
                    id,
                    next_n,
                    next_message,
                    title,
                    title_rank,
                    ..Session::default()
                })
            },
        )?;
        if let Some(known) = known {
            return Ok(known);
        }
        self.db.run(
            "INSERT INTO air_session (agent, session_id, imported_from, home, machine) VALUES (?1, ?2, '', ?3, ?4)",
            params![origin.agent, session_id, origin.home.id, origin.home.machine],
        )?;
        Ok(Session {
            id: self.db.last_insert_rowid(),
            ..Session::default()
        })
    }

    fn write_message(&mut self, session: &mut Session, message: &Message) -> Result<()> {
        let Message {
            key,
            role,
            time,
            text,
            model,
            hangs_from,
        } = message;
        let index = session.next_message;
        let inserted = self.db.run(
            "INSERT OR IGNORE INTO air_message VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
            params![
                row_id(session.id, index),
                session.id,
                index,
                session.next_n,
                key,
                time,
                role,
                model,
                text
            ],
        )?;
        if inserted == 0 {
            return self.extend_message(session, message);
        }
        if let Some(parent) = hangs_from {
            self.db.run(
                "INSERT INTO air_prompt VALUES (?1, ?2)",
                params![row_id(session.id, index), parent],
            )?;
        }
        if *role == Role::User {
            session.offer_title(TitleRank::Prompt, text);
        }
        session.latest = Some((*key, index));
        session.note_time(*time);
        session.note_change(index);
        session.next_message += 1;
        session.next_n += 1;
        self.added.messages += 1;
        Ok(())
    }

    fn extend_message(&self, session: &mut Session, message: &Message) -> Result<()> {
        let known: Option<(i64, i64, String, Option<String>)> = self.db.row(
            "SELECT id, message_index, text, model FROM air_message WHERE session = ?1 AND key = ?2",
            params![session.id, message.key],
            |row| row.try_into(),
        )?;
        let Some((id, index, text, model)) = known else {
            return Ok(());
        };
        session.latest = Some((message.key, index));
        if let Some(merged) = Message::merged_text(&text, &message.text) {
            self.db.run(
                "UPDATE air_message SET text = ?2 WHERE id = ?1",
                params![id, merged],
            )?;
            session.note_change(index);
        }
        if model.is_none() && message.model.is_some() {
            self.db.run(
                "UPDATE air_message SET model = ?2 WHERE id = ?1",
                params![id, message.model],
            )?;
            self.db.run(
                "UPDATE air_incident SET model = ?4 WHERE call BETWEEN ?1 AND ?2
                     AND (SELECT message_index FROM air_call WHERE id = call) = ?3",
                params![
                    session_range(session.id)[0],
                    session_range(session.id)[1],
                    index,
                    message.model
                ],
            )?;
        }
        Ok(())
    }

    /// The index of a call's message. If that was forgotten, the latest stands in for it.
    pub(super) fn message_index(&self, session: &Session, key: Key) -> Result<i64> {
        if let Some((_, index)) = session.latest.filter(|(latest, _)| *latest == key) {
            return Ok(index);
        }
        let sql = "SELECT message_index FROM air_message WHERE session = ?1 AND key = ?2";
        Ok(self
            .db
            .value(sql, params![session.id, key])?
            .unwrap_or((session.next_message - 1).max(0)))
    }
}
