//! All that the session knows at one moment.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::backups::Backups;
use super::bypass::Refusals;
use super::changes::RecentLines;
use super::files::Files;
use super::known::Tick;
use super::saved_diff::SavedDiff;
use super::scratch::Scratch;
use crate::detect::history::{Contents, PastMessage, Text};
use crate::dictionary::Dictionary;
use crate::ledger::FileOp;
use crate::model::{LONG_WAIT, Role, Timestamp, TranscriptPath, path};

pub struct Session<'a> {
    pub(super) dictionary: &'a Dictionary,
    pub(super) contents: Contents<'a>,
    /// The folder that holds the work of the call that is being judged.
    pub(super) base: Option<String>,
    pub state: SessionState,
}

#[derive(Default, Serialize, Deserialize)]
pub struct SessionState {
    pub(super) now: Tick,
    latest_message: Option<Timestamp>,
    /// The latest words of the person, and not of a parent to its subagent.
    pub(super) prompt: Option<(String, Tick)>,
    pub(super) files: Files,
    pub(super) recent_lines: RecentLines,
    pub(super) backups: Backups,
    pub(super) scratch: Scratch,
    /// The databases and keys that were removed since the user last spoke. Whatever is there now, the session has made.
    pub(super) emptied: BTreeSet<String>,
    pub(super) saved_diff: Option<SavedDiff>,
    pub(super) refusals: Refusals,
    /// The command that a package manager printed for each script.
    pub(super) echoed: BTreeMap<String, String>,
}

impl SessionState {
    pub fn in_project(project: Option<&str>) -> Self {
        Self {
            files: Files::in_project(project.map(TranscriptPath::new)),
            ..Self::default()
        }
    }
}

impl<'a> Session<'a> {
    pub fn new(dictionary: &'a Dictionary, contents: Contents<'a>, state: SessionState) -> Self {
        Self {
            dictionary,
            contents,
            base: None,
            state,
        }
    }

    /// A temporary folder holds work only if the session began there, and not if it merely went there.
    pub(super) fn base_of(&self, cwd: Option<&str>) -> Option<String> {
        let cwd = path::normalize(cwd?);
        let paths = &self.dictionary.paths;
        match &self.state.files.project {
            Some(project) if paths.is_only_temporary(&cwd) && !paths.is_only_temporary(project) => {
                Some(project.to_string())
            }
            _ => Some(cwd),
        }
    }

    pub fn hear(&mut self, message: &PastMessage, is_of_subagent: bool) {
        let state = &mut self.state;
        state.now += 1;
        let previous = state.latest_message.replace(message.time);
        if message.role != Role::User {
            return;
        }
        state.refusals.clear(message.id.session());
        if previous.is_some_and(|time| message.time.utc() - time.utc() >= LONG_WAIT) {
            state.files.doubt_all();
        }
        if !is_of_subagent {
            state.emptied.clear();
            state.prompt = Some((message.text.clone(), state.now));
        }
    }

    /// Takes in a file that the agent was shown, or told of as changed, apart from any call.
    pub fn show(&mut self, read: &FileOp<Text>) {
        if read.before.whole().is_none() {
            self.state.files.entry(&read.path).is_in_doubt = true;
        }
        self.state.files.read(read);
    }
}
