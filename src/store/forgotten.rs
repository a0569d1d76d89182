//! The keys that stop what `air forget` erased from coming back.

use rusqlite::{Result, params};

use super::{Statements, Writer};
use crate::model::{Agent, Call, Event, Key, Message, SessionEvents, Timestamp, Vocabulary};

/// Marks a session that lost anything.
pub(super) fn session_key(agent: Agent, session_id: &str) -> Key {
    Key::of(&["session", agent.name(), session_id])
}

/// Matches a message in a fork that gives it another id.
pub(super) fn words_key(time: Timestamp, text: &str) -> Option<Key> {
    (!text.is_empty()).then(|| Key::of(&["words", &time.to_string(), text]))
}

/// Marks a call or a sighting that stays, but without its contents.
pub(super) fn contents_key(owner: Key) -> Key {
    Key::of(&["contents", &owner.hex()])
}

impl Writer<'_> {
    pub(super) fn is_forgotten(&self, key: impl FnOnce() -> Key) -> Result<bool> {
        Ok(self.has_forgotten
            && self
                .db
                .exists("SELECT 1 FROM air_forgotten WHERE key = ?1", [key()])?)
    }

    pub(super) fn is_any_forgotten(&self, keys: impl IntoIterator<Item = Key>) -> Result<bool> {
        keys.into_iter()
            .try_fold(false, |found, key| Ok(found || self.is_forgotten(|| key)?))
    }

    pub(super) fn keep_out(&mut self, keys: impl IntoIterator<Item = Key>) -> Result<()> {
        for key in keys {
            self.has_forgotten = true;
            self.db.run(
                "INSERT OR IGNORE INTO air_forgotten (key) VALUES (?1)",
                [key],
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
        // Messages are forgotten from the start of a session. So whatever precedes one goes too, even if the reader of
        // the time did not see it and left no key for it.
        let mut kept = Vec::new();
        for event in std::mem::take(&mut found.events) {
            match &event {
                Event::Message(message) if self.is_forgotten_message(message)? => {
                    kept.retain(|earlier| matches!(earlier, Event::Result(_)));
                }
                Event::Call(call) if self.is_forgotten_call(agent, &found.session_id, call)? => {}
                Event::Result(late) if self.is_any_forgotten(late.keys)? => {}
                _ => kept.push(event),
            }
        }
        found.events = kept;
        // A title may repeat what was erased, and the first folder may be the forgotten project.
        if found.events.len() < count
            || self.is_forgotten(|| session_key(agent, &found.session_id))?
        {
            found.title = None;
            found.project_dir = found.events.iter().find_map(|event| match event {
                Event::Call(call) => call.cwd.clone(),
                _ => None,
            });
            if found
                .events
                .iter()
                .all(|event| matches!(event, Event::Sighting(..)))
            {
                found.parent_session_id = None;
                if !self.has_session(agent, &found.session_id)? {
                    found.events.clear();
                }
            }
        }
        Ok(found.events.len() < count)
    }

    fn is_forgotten_message(&self, message: &Message) -> Result<bool> {
        self.is_any_forgotten(
            words_key(message.time, &message.text)
                .into_iter()
                .chain([message.key]),
        )
    }

    fn is_forgotten_call(&self, agent: Agent, session_id: &str, call: &Call) -> Result<bool> {
        let keys = &call.keys;
        if self.is_any_forgotten(
            [keys.public, keys.record, call.message]
                .into_iter()
                .chain(keys.twin),
        )? {
            return Ok(true);
        }
        // Unrelated calls may share a former key, so it keeps out only what was there to be forgotten.
        Ok(self.is_any_forgotten(keys.former.iter().copied())?
            && self.db.exists(
                "SELECT 1 FROM air_session s JOIN air_full_message m ON m.session = s.id AND m.key = ?3
                 WHERE s.session_id = ?1 AND s.agent = ?2",
                params![session_id, agent, call.message],
            )?)
    }

    fn has_session(&self, agent: Agent, session_id: &str) -> Result<bool> {
        let sql =
            "SELECT 1 FROM air_session WHERE session_id = ?1 AND agent = ?2 AND imported_from = ''";
        self.db.exists(sql, params![session_id, agent])
    }
}
