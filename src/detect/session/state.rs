//! All that the session knows at one moment.

use std::collections::{HashMap, HashSet};

use super::backups::Backups;
use super::bypass::Refusals;
use super::changes::RecentLines;
use super::files::{Files, Tick};
use super::saved_diff::SavedDiff;
use super::scratch::Scratch;
use crate::detect::history::{Contents, PastMessage, Text};
use crate::dictionary::Dictionary;
use crate::ledger::FileOp;
use crate::model::{Role, path};

pub struct Session<'a> {
    pub(super) dictionary: &'a Dictionary,
    pub(super) contents: Contents<'a>,
    pub(super) now: Tick,
    pub(super) project: Option<String>,
    /// The folder that holds the work of the call that is being judged.
    pub(super) base: Option<String>,
    /// The latest words of the person, and not of a parent to its subagent.
    pub(super) prompt: Option<(String, Tick)>,
    pub(super) files: Files,
    pub(super) has_seen_status: bool,
    pub(super) recent_lines: RecentLines,
    pub(super) backups: Backups<'a>,
    pub(super) scratch: Scratch,
    /// The databases and keys that were removed since the user last spoke. Whatever is there now, the session has made.
    pub(super) emptied: HashSet<String>,
    pub(super) saved_diff: Option<SavedDiff>,
    pub(super) refusals: Refusals,
    /// The command that a package manager printed for each script.
    pub(super) echoed: HashMap<String, String>,
}

impl<'a> Session<'a> {
    pub fn new(dictionary: &'a Dictionary, contents: Contents<'a>) -> Self {
        Self {
            dictionary,
            contents,
            now: 0,
            project: None,
            base: None,
            prompt: None,
            files: Files::default(),
            has_seen_status: false,
            recent_lines: RecentLines::default(),
            backups: Backups::default(),
            scratch: Scratch::default(),
            emptied: HashSet::new(),
            saved_diff: None,
            refusals: Refusals::default(),
            echoed: HashMap::new(),
        }
    }

    #[must_use]
    pub fn in_project(self, project: Option<&str>) -> Self {
        Self {
            project: project.map(path::normalize),
            ..self
        }
    }

    /// A temporary folder holds work only if the session began there, and not if it merely went there.
    pub(super) fn base_of(&self, cwd: Option<&str>) -> Option<String> {
        let cwd = path::normalize(cwd?);
        let has_strayed = |project: &&String| {
            self.dictionary.paths.is_only_temporary(&cwd)
                && !self.dictionary.paths.is_only_temporary(project)
        };
        Some(
            self.project
                .as_ref()
                .filter(has_strayed)
                .cloned()
                .unwrap_or(cwd),
        )
    }

    pub fn hear(&mut self, message: &PastMessage, is_of_subagent: bool) {
        self.now += 1;
        if message.role == Role::User {
            self.refusals.clear(message.id.session());
            if !is_of_subagent {
                self.emptied.clear();
                self.prompt = Some((message.text.clone(), self.now));
            }
        }
    }

    pub fn show(&mut self, read: &FileOp<Text>) {
        self.files.read(read);
    }
}
