//! What must be remembered to go on with a file in a later run. It never holds a file's contents.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::file_tools::FileRequest;
use crate::model::{Key, Timestamp};

const MAX_OPEN_CALLS: usize = 512;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Memory {
    pub(super) session: String,
    pub(super) cwd: Option<String>,
    pub(super) git_branch: Option<String>,
    pub(super) model: Option<String>,
    pub(super) last_time: Option<Timestamp>,
    pub(super) open_calls: VecDeque<OpenCall>,
    pub(super) has_messages: bool,
    pub(super) unknown_records: u32,
}

/// A call that still waits for its outcome.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct OpenCall {
    pub handle: String,
    pub session: String,
    pub key: Key,
    pub record: Key,
    pub is_shell: bool,
    pub file: Option<FileRequest>,
}

impl Memory {
    pub(super) fn open(&mut self, call: OpenCall) {
        if self.open_calls.len() >= MAX_OPEN_CALLS {
            self.open_calls.pop_front();
        }
        if !self.open_calls.iter().any(|open| open.key == call.key) {
            self.open_calls.push_back(call);
        }
    }

    /// Of the calls that share a weak id, a result answers the latest.
    pub(super) fn waiting(&self, handle: &str) -> Option<usize> {
        self.open_calls
            .iter()
            .rposition(|open| open.handle == handle)
    }
}
