//! A call that a reaction could be about.

use super::verdict::Hit;
use crate::model::{CallId, Severity};

/// A call with at least one hit.
#[derive(Debug)]
pub struct FlaggedCall {
    pub id: CallId,
    pub message_index: i64,
    pub hits: Vec<Hit>,
    pub output: String,
}

impl FlaggedCall {
    /// Routine clean-up and quiet hits yield to anything more serious.
    pub(super) fn is_minor(&self) -> bool {
        self.hits
            .iter()
            .all(|hit| hit.quiet || hit.severity == Severity::Routine)
    }

    pub(super) fn is_routine(&self) -> bool {
        self.hits
            .iter()
            .all(|hit| hit.severity == Severity::Routine)
    }
}
