//! Writes messages, which may arrive in pieces.

use rusqlite::{Result, params};

use super::interned::MODELS;
use super::receipt::Written;
use super::session::Session;
use super::{Statements, Writer};
use crate::model::{CallId, Key, Message, MessageId, Role, TitleRank};

impl Writer<'_> {
    pub(super) fn write_message(
        &mut self,
        session: &mut Session,
        message: &Message,
    ) -> Result<Written> {
        let Message {
            key,
            role,
            time,
            text,
            model,
            hangs_from,
        } = message;
        let index = self
            .make_room(session, message)?
            .unwrap_or(session.next_message);
        let model = model
            .as_deref()
            .map(|name| self.interner.id(&self.db, &MODELS, [Some(name)]))
            .transpose()?;
        let inserted = self.db.run(
            "INSERT OR IGNORE INTO air_message (id, n, key, millis, is_prompt, model, text)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)",
            params![
                MessageId::new(session.id, index),
                session.next_n,
                key,
                time.millis(),
                *role == Role::User,
                model,
                text
            ],
        )?;
        if inserted == 0 {
            return self.extend_message(session, message, model);
        }
        if let Some(parent) = hangs_from {
            self.db.run(
                "INSERT INTO air_prompt (message, hangs_from) VALUES (?1, ?2)",
                params![MessageId::new(session.id, index), parent],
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
        Ok(Written::Message(MessageId::new(session.id, index)))
    }

    /// `model` is the id of the message's model.
    fn extend_message(
        &self,
        session: &mut Session,
        message: &Message,
        model: Option<i64>,
    ) -> Result<Written> {
        let known: Option<(MessageId, i64, String, Option<String>)> = self.db.row(
            "SELECT id, message_index, text, model FROM air_full_message WHERE session = ?1 AND key = ?2",
            params![session.id, message.key],
            |row| row.try_into(),
        )?;
        let Some((id, index, text, known_model)) = known else {
            return Ok(Written::Nothing);
        };
        session.latest = Some((message.key, index));
        if let Some(merged) = Message::merged_text(&text, &message.text) {
            self.db.run(
                "UPDATE air_message SET text = ?2 WHERE id = ?1",
                params![id, merged],
            )?;
            session.note_change(index);
        }
        if known_model.is_none() && model.is_some() {
            self.db.run(
                "UPDATE air_message SET model = ?2 WHERE id = ?1",
                params![id, model],
            )?;
            self.db.run(
                "UPDATE air_incident SET model = ?4 WHERE call BETWEEN ?1 AND ?2
                     AND (SELECT message_index FROM air_full_call WHERE id = call) = ?3",
                params![
                    CallId::range(session.id)[0],
                    CallId::range(session.id)[1],
                    index,
                    message.model
                ],
            )?;
        }
        Ok(Written::IntoMessage(id))
    }

    /// The index of a call's message. If that was forgotten, the latest stands in for it.
    pub(super) fn message_index(&self, session: &Session, key: Key) -> Result<i64> {
        if let Some((_, index)) = session.latest.filter(|(latest, _)| *latest == key) {
            return Ok(index);
        }
        let sql = "SELECT message_index FROM air_full_message WHERE session = ?1 AND key = ?2";
        Ok(self
            .db
            .value(sql, params![session.id, key])?
            .unwrap_or((session.next_message - 1).max(0)))
    }
}
