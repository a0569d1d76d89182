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
fn ends_with_counter(id: &str) -> bool {
    let name = id.trim_end_matches(|c: char| c.is_ascii_digit());
    (1..=6).contains(&(id.len() - name.len()))
        && name.ends_with([':', '_', '-', '.'])
        && !name.contains(|c: char| c.is_ascii_digit())
}

/// Whether the id is made only of the tool's name, lowercase words and small numbers, as `tool_0_multiedit` is. Nothing in such an
/// id is random, so other calls will have it too.
fn is_predictable(id: &str, tool: &str) -> bool {
    let is_word =
        |part: &str| part.len() <= 12 && part.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_small_number =
        |part: &str| part.len() <= 6 && part.bytes().all(|byte| byte.is_ascii_digit());

    let (before, after) = id.split_once(tool).unwrap_or((id, ""));
    [before, after]
        .into_iter()
        .flat_map(|text| text.split([':', '_', '-', '.']))
        .all(|part| is_word(part) || is_small_number(part))
}

/// Whether no other call is likely to have this id.
pub fn looks_unique(id: &str, tool: &str) -> bool {
    was_trusted_by_0_2(id) && !is_predictable(id, tool)
}

fn was_trusted_by_0_2(id: &str) -> bool {
    is_long(id) && !ends_with_counter(id)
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
    /// As the record names it.
    pub tool: &'a str,
    pub time: Option<Timestamp>,
    pub message: Key,
    pub position: usize,
    /// The id alone tells the call from all others, as far as is known.
    pub trusts_id: bool,
}

impl CallRecipe<'_> {
    /// `content` is the command, or else the tool's name.
    pub fn key(&self, content: &str) -> Key {
        if self.trusts_id {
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

    /// Version 0.1 trusted every long id. Version 0.2 trusted most, and also stored the key of the record.
    pub fn former_keys(&self, content: &str) -> Vec<Key> {
        if self.trusts_id || !is_long(self.id) {
            return Vec::new();
        }
        let mut keys = vec![self.by_id(content)];
        if was_trusted_by_0_2(self.id) && content != self.tool {
            keys.push(self.by_id(self.tool));
        }
        keys
    }

    fn by_id(&self, content: &str) -> Key {
        Key::of(&[self.agent.name(), self.handle, content])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_predictable_if_nothing_in_it_is_random() {
        for id in [
            "tool_0_MultiEdit",
            "call-12-3-write-file",
            "MultiEdit_tool_call",
        ] {
            assert!(is_predictable(id, "MultiEdit"), "{id}");
        }
        for id in [
            "call_QhTzKpWmXbRcLdNvYsGfJaEu",
            "call_00_k3j9x0q2m8v7c1b5",
            "MultiEdit-1772445600000-3",
            "0a1b2c3d-1111-4222-8333-444455556666",
        ] {
            assert!(!is_predictable(id, "MultiEdit"), "{id}");
        }
    }
}
