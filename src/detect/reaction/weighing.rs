//! A reaction, and the weighing that decides whether it is one.

use serde::{Deserialize, Serialize};

use super::signs::{Sign, Signs};

use crate::model::{CallId, MessageId, ReactionKind, Role};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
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
