//! Gathers events by session, until there are enough to hand over.

use foldhash::HashMap;

use crate::model::{ContentLoss, Event, Key, Problem, SessionEvents};

/// Each turn from one worker's rows to another's leaves some pages half empty, so smaller batches make a larger database.
const BATCH_BYTES: usize = 2 << 20;
/// What an event costs besides its text.
const EVENT_BYTES: usize = 300;

#[derive(Debug, Default)]
pub struct Batch {
    pub sessions: Vec<SessionEvents>,
    pub problems: Vec<Problem>,
    /// Each has a key that is the same whenever it is found again.
    pub lost_contents: Vec<(Key, ContentLoss)>,
    /// About how much memory it takes.
    pub bytes: usize,
}

#[derive(Default)]
pub(super) struct OpenBatch {
    pub batch: Batch,
    /// Where each message and call is among the events of its session, which is given by its index.
    places: HashMap<(usize, Key), usize>,
}

impl OpenBatch {
    pub fn is_full(&self) -> bool {
        self.batch.bytes >= BATCH_BYTES
    }

    pub fn count(&mut self, text_bytes: usize) {
        self.batch.bytes += text_bytes + EVENT_BYTES;
    }

    fn index_of(&mut self, session_id: &str) -> usize {
        let sessions = &mut self.batch.sessions;
        sessions
            .iter()
            .rposition(|session| session.session_id == session_id)
            .unwrap_or_else(|| {
                sessions.push(SessionEvents {
                    session_id: session_id.to_owned(),
                    ..SessionEvents::default()
                });
                sessions.len() - 1
            })
    }

    pub fn session(&mut self, session_id: &str) -> &mut SessionEvents {
        let index = self.index_of(session_id);
        &mut self.batch.sessions[index]
    }

    pub fn event(&mut self, session_id: &str, key: Key) -> Option<&mut Event> {
        let session = self.index_of(session_id);
        self.batch.sessions[session]
            .events
            .get_mut(*self.places.get(&(session, key))?)
    }

    /// An event with a key can be found again.
    pub fn push(&mut self, session_id: &str, key: Option<Key>, event: Event) {
        let session = self.index_of(session_id);
        let events = &mut self.batch.sessions[session].events;
        self.places
            .extend(key.map(|key| ((session, key), events.len())));
        events.push(event);
    }
}
