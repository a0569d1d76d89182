//! What must be remembered to go on with a file in a later run. It never holds a file's contents.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::file_tools::FileRequest;
use crate::model::{Key, Timestamp};

const MAX_OPEN_CALLS: usize = 512;
/// A provider that reuses ids does so within a few calls, and each of these is saved with its source.
const MAX_RECENT_IDS: usize = 32;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Memory {
    pub(super) session: String,
    pub(super) cwd: Option<String>,
    pub(super) git_branch: Option<String>,
    pub(super) model: Option<String>,
    pub(super) last_time: Option<Timestamp>,
    pub(super) open_calls: VecDeque<OpenCall>,
    /// The one that was used last is at the back.
    #[serde(default)]
    pub(super) recent_ids: VecDeque<FirstUse>,
    #[serde(default)]
    pub(super) without_command: Vec<CallWithoutCommand>,
    pub(super) has_messages: bool,
    pub(super) unknown_records: u32,
}

/// The first call that had an id.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct FirstUse {
    /// Of the session, the id and the tool.
    pub id: Key,
    /// Of the call's message and input. A record that is written again has the same.
    pub call: Key,
    pub public: Key,
}

/// A shell call in which no command was found. Its outcome will tell whether it was malformed, or air has missed something.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct CallWithoutCommand {
    pub key: Key,
    pub session: String,
    pub reply: Key,
    pub tool: String,
    pub line: Option<i64>,
}

/// A call that still waits for its outcome.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct OpenCall {
    pub handle: String,
    pub session: String,
    /// The message that made it.
    #[serde(default)]
    pub reply: Key,
    pub key: Key,
    pub record: Key,
    pub is_shell: bool,
    pub file: Option<FileRequest>,
}

impl Memory {
    /// Notes a use of an id, and gives the first one, which may be the same.
    pub(super) fn first_use(&mut self, this: FirstUse) -> FirstUse {
        let known = self.recent_ids.iter().position(|used| used.id == this.id);
        let first = known
            .and_then(|index| self.recent_ids.remove(index))
            .unwrap_or(this);
        if self.recent_ids.len() >= MAX_RECENT_IDS {
            self.recent_ids.pop_front();
        }
        self.recent_ids.push_back(first);
        first
    }

    pub(super) fn open(&mut self, mut call: OpenCall) {
        if self.open_calls.len() >= MAX_OPEN_CALLS {
            self.open_calls.pop_front();
        }
        if self.open_calls.iter().any(|open| open.key == call.key) {
            return;
        }
        // If calls of one reply wait under one handle, a result could show the file of any of them. So none is taken from it.
        for open in &mut self.open_calls {
            if open.reply == call.reply && open.handle == call.handle {
                open.file = None;
                call.file = None;
            }
        }
        self.open_calls.push_back(call);
    }

    /// Of the calls that share a weak id, a result answers the latest reply's, and those in the order in which they were made.
    pub(super) fn waiting(&self, handle: &str) -> Option<usize> {
        let latest = self.open_calls.iter().rfind(|open| open.handle == handle)?;
        self.open_calls
            .iter()
            .position(|open| open.reply == latest.reply && open.handle == handle)
    }
}
