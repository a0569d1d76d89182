//! The recipes for the keys of messages and calls.
//!
//! Released keys live in exports, on servers and among what was forgotten, so no recipe here may change.
//! A better one is added, and the key by the old one is given as a `former` key.

use crate::model::{Agent, Key, Role, Timestamp, Vocabulary};

/// Ids such as `call_0` and `REDACTED` identify nothing.
fn is_long(id: &str) -> bool {
    id.len() >= 16 && !id.contains("REDACTED")
}

/// Some providers number the calls of each conversation from zero, as in `functions.bash:0`.
fn is_counted(id: &str) -> bool {
    let name = id.trim_end_matches(|c: char| c.is_ascii_digit());
    (1..=6).contains(&(id.len() - name.len()))
        && name.ends_with([':', '_', '-', '.'])
        && !name.contains(|c: char| c.is_ascii_digit())
}

/// A key that is unique to one session.
pub fn local(agent: Agent, session: &str, parts: &[&str]) -> Key {
    Key::of(&[&[agent.name(), session], parts].concat())
}

pub fn of_message(agent: Agent, session: &str, role: Role, id: &str) -> Key {
    if is_long(id) {
        Key::of(&[agent.name(), role.name(), id])
    } else {
        local(agent, session, &[role.name(), id])
    }
}

/// All that goes into a call's key, but for its content.
pub struct CallRecipe<'a> {
    pub agent: Agent,
    pub session: &'a str,
    pub id: &'a str,
    pub handle: &'a str,
    pub time: Option<Timestamp>,
    pub message: Key,
    pub position: usize,
}

impl CallRecipe<'_> {
    /// `content` is the command, or else the tool's name.
    pub fn key(&self, content: &str) -> Key {
        if is_long(self.id) && !is_counted(self.id) {
            return self.by_id(content);
        }
        let position = self.position.to_string();
        match self.time {
            Some(time) => Key::of(&[
                self.agent.name(),
                self.handle,
                content,
                &time.to_string(),
                &position,
            ]),
            None => local(
                self.agent,
                self.session,
                &[self.handle, content, &self.message.hex(), &position],
            ),
        }
    }

    /// Version 0.1 trusted every long id.
    pub fn former_key(&self, content: &str) -> Option<Key> {
        (is_long(self.id) && is_counted(self.id)).then(|| self.by_id(content))
    }

    fn by_id(&self, content: &str) -> Key {
        Key::of(&[self.agent.name(), self.handle, content])
    }
}
