//! Messages that a person types while Claude Code works.
//!
//! Older versions record them only as operations on a queue. Newer ones also write a record, which then counts instead.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::agents::Transcript;
use crate::agents::support::json::Json;
use crate::agents::support::words;
use crate::model::{Key, Message, Timestamp};

const MAX_WAITING: usize = 64;

#[derive(Default, Serialize, Deserialize)]
pub struct Queue {
    waiting: VecDeque<Queued>,
    /// The agent has taken these, and has not yet replied.
    taken: Vec<Queued>,
}

#[derive(Serialize, Deserialize)]
struct Queued {
    content: Key,
    /// Empty if no person typed it, or a record of its own has it.
    words: String,
    time: Option<Timestamp>,
}

impl Queue {
    pub fn apply(&mut self, operation: &str, content: Json<'_>, time: Json<'_>) {
        let text = content.text();
        match operation {
            "enqueue" => {
                self.waiting.truncate(MAX_WAITING);
                let words = crate::text::head(words::typed_part(&text), Message::MAX_BYTES);
                // A background task of an older version reports in JSON.
                let words = if words.starts_with("{\"") { "" } else { words };
                self.waiting.push_back(Queued {
                    content: key_of(&text),
                    words: words.to_owned(),
                    time: time.time(),
                });
            }
            "remove" => {
                let named = self
                    .waiting
                    .iter()
                    .position(|queued| queued.content == key_of(&text));
                self.taken.extend(self.waiting.remove(named.unwrap_or(0)));
            }
            "dequeue" => _ = self.waiting.pop_front(),
            "popAll" => self.waiting.clear(),
            _ => {}
        }
    }

    pub fn note_recorded(&mut self, text: &str) {
        let mut untold = self
            .taken
            .iter_mut()
            .chain(&mut self.waiting)
            .filter(|queued| !queued.words.is_empty());
        if let Some(queued) = untold.find(|queued| queued.content == key_of(text)) {
            queued.words.clear();
        }
    }

    /// Called before a reply, by when any record of the messages has been written.
    pub fn deliver(&mut self, out: &mut Transcript<'_>) {
        for Queued {
            content,
            words,
            time,
        } in self.taken.drain(..)
        {
            out.set_time(time);
            out.prompt(
                &format!("queued {} {}", time.unwrap_or_default(), content.hex()),
                &words,
            );
        }
    }
}

fn key_of(text: &str) -> Key {
    Key::of(&[text.trim()])
}
