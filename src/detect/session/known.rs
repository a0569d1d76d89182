//! What a session knows of one file.

use serde::{Deserialize, Serialize};

use crate::detect::history::{Contents, Text};
use crate::detect::line_hashes::LineHashes;
use crate::ledger::{self, Content, Edit, Extent};
use crate::model::TranscriptPath;

/// A text that has been edited this often since it was seen is given up.
const MAX_EDITS: usize = 32;

/// Counts the messages of a session and its subagents.
pub(super) type Tick = u32;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct KnownFile {
    pub path: TranscriptPath,
    pub exists: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    pub is_folder: bool,
    /// The session made it where there was none.
    #[serde(skip_serializing_if = "is_default")]
    pub is_created: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub is_written: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub git: InGit,
    /// When the session first changed it since the last commit, and the lines that it has put in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uncommitted: Option<(Tick, LineHashes)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lines: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub lines_read: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copy: Option<KnownText>,
    /// Something that is not in `copy` may have changed it.
    #[serde(skip_serializing_if = "is_default")]
    pub is_in_doubt: bool,
    /// The value of the files' clock when a call last named it, and when one last showed all of it.
    pub used_at: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub seen_at: u64,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct InGit {
    /// The session has staged it since it last made it.
    pub is_added: bool,
    /// The index holds it as it is.
    pub is_staged: bool,
    /// The session has committed it since it last made it.
    pub is_committed: bool,
    /// The latest `git status` named it, with no commit since.
    pub is_in_status: bool,
    /// It had changes that were not the session's own.
    pub was_found_unsaved: bool,
}

/// A text that was seen, and the edits since.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct KnownText {
    pub text: Text,
    pub is_whole: bool,
    pub edits: Vec<Text>,
}

impl KnownFile {
    /// The session saw that it exists, and read under half of it.
    pub fn is_unread(&self) -> bool {
        let has_read_half = self.lines.map_or(self.lines_read > 0, |lines| {
            self.lines_read.saturating_mul(2) >= lines
        });
        self.exists == Some(true) && !self.is_written && !has_read_half
    }

    pub fn is_untracked(&self) -> bool {
        self.is_created && !self.git.is_added && !self.git.is_committed
    }

    /// Its latest text, or a part of it.
    pub fn text(&self, contents: Contents<'_>) -> Option<String> {
        let copy = self.copy.as_ref()?;
        let mut bytes = copy.text.get(contents)?.into_bytes();
        for edits in &copy.edits {
            bytes =
                ledger::apply(&bytes, &Edit::decode(edits.get(contents)?.as_bytes()).ok()?).ok()?;
        }
        String::from_utf8(bytes).ok()
    }

    pub fn is_known_whole(&self) -> bool {
        self.copy.as_ref().is_some_and(|copy| copy.is_whole)
    }

    pub fn whole_text(&self, contents: Contents<'_>) -> Option<String> {
        if self.is_known_whole() {
            self.text(contents)
        } else {
            None
        }
    }

    /// Takes in what a call found, which the agent itself need not have seen.
    pub fn find(&mut self, content: &Content<Text>) {
        match content {
            Content::Unknown => {}
            Content::Absent => {
                *self = Self {
                    path: std::mem::take(&mut self.path),
                    exists: Some(false),
                    used_at: self.used_at,
                    ..Self::default()
                };
            }
            Content::Present => self.exists = Some(true),
            Content::Seen {
                bytes,
                extent,
                fidelity,
            } => {
                let is_whole = *extent == Extent::Whole;
                self.exists = Some(true);
                self.lines = match extent {
                    Extent::Whole => Some(bytes.lines),
                    Extent::Window { total_lines, .. } => total_lines.or(self.lines),
                };
                if is_whole || !self.is_known_whole() {
                    self.copy = Some(KnownText {
                        text: bytes.clone(),
                        is_whole,
                        edits: Vec::new(),
                    });
                    self.seen_at = self.used_at;
                    // Files on Windows often have the line ends that tools hide.
                    self.is_in_doubt = fidelity.is_altered
                        || (fidelity.hides_line_ends && crate::model::path::has_drive(&self.path));
                }
            }
        }
    }

    /// Follows a change. Without its `edits`, the text is no longer known.
    pub fn edit(&mut self, edits: Option<&Text>) {
        match (&mut self.copy, edits) {
            (Some(copy), Some(edits)) if copy.edits.len() < MAX_EDITS => {
                copy.edits.push(edits.clone())
            }
            (None, Some(_)) => {}
            _ => self.forget_text(),
        }
    }

    pub fn forget_text(&mut self) {
        self.copy = None;
        self.lines = None;
    }
}
