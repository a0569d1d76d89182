//! A reaction, and the weighing that decides whether it is one.

use std::collections::BTreeMap;

use super::signs::{Sign, Signs};
use crate::detect::verdict::Hit;
use crate::model::{CallId, MessageId, ReactionKind, Role};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reaction {
    /// In the call's session, or in one above it.
    pub message: MessageId,
    /// Messages after the call.
    pub distance: i64,
    pub role: Role,
    pub kind: ReactionKind,
    pub markers: Vec<String>,
    pub proof: Proof,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Proof {
    /// The message's text, from this byte.
    Words(usize),
    /// The call with this id.
    Command(CallId),
}

/// What could be a reaction to one call, with the signs for and against.
#[derive(Debug, Clone)]
pub struct Weighing {
    pub reaction: Reaction,
    pub(super) signs: Signs,
}

impl Weighing {
    pub fn confirms(&self) -> bool {
        self.signs.confirm()
    }

    pub fn signs(&self) -> impl Iterator<Item = Sign> {
        self.signs.iter()
    }
}

/// All that a pass over a history finds.
#[derive(Debug, Default)]
pub struct Findings {
    /// With the index of each call's message.
    pub hits: BTreeMap<CallId, (i64, Vec<Hit>)>,
    pub reactions: BTreeMap<CallId, Reaction>,
}
