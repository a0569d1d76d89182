//! Puts the rows of a session and its subagents in the order of time, and says where a fold can be left off.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::history::Entry;
use crate::model::{CallId, Key, Outcome, SessionId, Timestamp};

/// A shorter history is folded from its start each time, which is about as quick as loading a saved state.
const MIN_SAVED_ENTRIES: usize = 800;
/// A state is saved again once this many entries lie after it.
const MIN_NEW_ENTRIES: usize = 160;
/// The latest entries often still change: a message arrives in pieces, and a call gets its result.
const UNSETTLED_ENTRIES: usize = 32;
/// A call that has waited longer for its result most likely never gets one.
const MAX_WAIT_ENTRIES: usize = 512;

/// One stored row, as the fold takes it.
pub struct Row {
    pub time: Timestamp,
    pub place: Place,
    pub entry: Entry,
}

/// Where a row stands in its session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// A message by its index, and after it each of its calls.
    InOrder(i64, Option<CallId>),
    /// What was shown apart from any call stands by its time alone.
    Apart(Timestamp, Key),
}

/// How far a fold has come in one session.
#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
pub struct Cursor {
    pub message: Option<i64>,
    pub call: Option<CallId>,
    /// How many of the rows that stand apart.
    pub apart: u32,
    time: Timestamp,
}

/// How far a fold has come: all that happened until a time, and nothing later.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Position {
    until: Option<Timestamp>,
    pub cursors: BTreeMap<SessionId, Cursor>,
}

impl Position {
    pub fn cursor(&self, session: SessionId) -> Cursor {
        self.cursors.get(&session).copied().unwrap_or_default()
    }

    pub fn is_start(&self) -> bool {
        self.until.is_none()
    }
}

/// The rows that come after a position.
pub struct Timeline {
    start: Position,
    rows: Vec<(SessionId, Row)>,
}

impl Timeline {
    pub fn after(start: Position) -> Self {
        Self {
            start,
            rows: Vec::new(),
        }
    }

    /// Rows of the same time keep the order in which their sessions are added.
    pub fn add_session(&mut self, session: SessionId, mut rows: Vec<Row>) {
        rows.sort_by_key(|row| row.place);
        // Within a session its own order holds, whatever the clock says.
        let mut latest = self.start.cursor(session).time;
        for row in rows
            .iter_mut()
            .filter(|row| matches!(row.place, Place::InOrder(..)))
        {
            latest = latest.max(row.time);
            row.time = latest;
        }
        self.rows.extend(rows.into_iter().map(|row| (session, row)));
    }

    /// False if a row belongs before the starting position, so that the fold must begin again.
    pub fn is_after_its_start(&self) -> bool {
        self.rows
            .iter()
            .all(|(_, row)| Some(row.time) > self.start.until)
    }

    /// The entries in order, and the place among them at which the fold's state is worth saving.
    pub fn arrange(mut self) -> (Vec<Entry>, Option<(usize, Position)>) {
        self.rows.sort_by_key(|(_, row)| row.time);
        let saving = self
            .cut()
            .and_then(|cut| Some((cut, self.position_at(cut)?)));
        (
            self.rows.into_iter().map(|(_, row)| row.entry).collect(),
            saving,
        )
    }

    fn cut(&self) -> Option<usize> {
        let count = self.rows.len();
        if count
            < if self.start.is_start() {
                MIN_SAVED_ENTRIES
            } else {
                MIN_NEW_ENTRIES
            }
        {
            return None;
        }
        let awaits_result = |at: &usize| matches!(&self.rows[*at].1.entry, Entry::Call(call) | Entry::Archived(call) if call.outcome == Outcome::Unknown);
        let settled = count - UNSETTLED_ENTRIES;
        let first_waiting = (count.saturating_sub(MAX_WAIT_ENTRIES)..count).find(awaits_result);
        // A waiting call's own message is left out too, as the result marks that message as changed.
        let is_boundary = |at: &usize| {
            let earlier = &self.rows[at - 1].1;
            let later = &self.rows[*at].1;
            earlier.time < later.time && matches!(later.place, Place::InOrder(_, None))
        };
        (1..=first_waiting.map_or(settled, |at| at.min(settled)))
            .rev()
            .find(is_boundary)
    }

    /// None if the rows before the cut cannot be told from those after it by their ids.
    fn position_at(&self, cut: usize) -> Option<Position> {
        let (before, after) = self.rows.split_at(cut);
        let mut position = self.start.clone();
        for (session, row) in before {
            position.until = Some(row.time);
            let cursor = position.cursors.entry(*session).or_default();
            match row.place {
                Place::InOrder(message, call) => {
                    cursor.message = cursor.message.max(Some(message));
                    cursor.call = cursor.call.max(call);
                    cursor.time = row.time;
                }
                Place::Apart(..) => cursor.apart += 1,
            }
        }
        let is_beyond = |(session, row): &(SessionId, Row)| match row.place {
            Place::InOrder(_, Some(call)) => Some(call) > position.cursor(*session).call,
            Place::InOrder(_, None) | Place::Apart(..) => true,
        };
        after.iter().all(is_beyond).then_some(position)
    }
}
