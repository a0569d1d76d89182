//! One thing that a step did, or may have done, to files.

use serde::{Deserialize, Serialize};

use super::git::GitChange;
use super::selector::{Scope, Selector};
use crate::ledger::{Blob, Content, Extent, Fidelity, FileAction, FileOp};
use crate::model::TranscriptPath;

/// `B` holds bytes: a `Blob` on the way into the store, and a reference to one on the way out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileEffect<B = Blob> {
    pub on: Selector,
    pub change: Change,
    pub certainty: Certainty,
    pub route: Route,
    /// What to call the step in a sentence, such as `git pull`.
    pub program: String,
    /// The bytes of a write, or the encoded edits of an edit, if the command spells them out.
    pub payload: Option<B>,
}

/// How sure it is that a step did its work. From the least to the most.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Certainty {
    /// It lies in a branch, a loop or a script, or its program may decide against it.
    #[default]
    Possible,
    /// The command plainly asks for it, but neither the status nor the output shows that it succeeded.
    Unconfirmed,
    Certain,
}

/// By what means a step changes a file.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    /// A redirection, or a program's own output file.
    Output,
    /// `mv` or `cp`.
    Transfer,
    InPlace,
    Patch,
    Removal,
    /// All that is known is what a rule of the dictionaries declares.
    Rule,
    #[default]
    Other,
}

#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// The step printed the file, or a diff of it. What it printed is one of the call's observations.
    Read,
    Write,
    /// A write whose payload is a here-document, before the shell filled in its variables.
    WriteTemplate,
    /// Without a payload, the file changed in a way that the command does not show.
    Edit,
    /// An edit that must leave the file empty, such as `sed -i d`.
    Empty,
    Remove {
        takes_folders: bool,
        /// The path ends in a slash, so that a link's folder is emptied, as by `rm -r link/`.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        through_link: bool,
    },
    /// Something was copied or moved here.
    Arrive(Box<Arrival>),
    /// It was moved away, most likely to this path.
    Depart(TranscriptPath),
    /// A step that air does not understand had these files within its reach.
    #[default]
    Unknown,
    Git(GitChange),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Arrival {
    pub from: Selector,
    pub moves: bool,
    pub replaces: Replaces,
    /// Set if it is not known whether the destination was a folder. The step then has one effect for each reading.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assumes: Option<Assumption>,
}

/// What becomes of a file that is already at the destination.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Replaces {
    Always,
    /// As `cp -b`, which renames it first.
    AfterBackup,
    /// As `cp -n`.
    Never,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assumption {
    /// Whether this reading takes the destination for a folder, which is then the parent of the effect's path.
    pub is_folder: bool,
    /// Going by the names, this reading is the likelier one.
    pub is_likely: bool,
}

impl Arrival {
    /// Where a file that lies at `rest` below the root of `on` came from, if that can be told.
    pub fn source_of(&self, on: &Selector, rest: &str) -> Option<TranscriptPath> {
        match (&self.from.scope, &on.scope) {
            (Scope::Path, Scope::Path) => Some(self.from.root.join(rest)),
            (Scope::Glob(glob), Scope::Glob(_)) if !glob.pattern.contains('/') => {
                Some(self.from.root.join(rest))
            }
            _ => None,
        }
    }

    pub fn is_likely(&self) -> bool {
        self.assumes.is_none_or(|assumption| assumption.is_likely)
    }
}

impl<B> FileEffect<B> {
    pub fn git(&self) -> Option<&GitChange> {
        match &self.change {
            Change::Git(change) => Some(change),
            _ => None,
        }
    }

    /// Whether the command plainly asks for it, on one local path. Such effects are rows of the view `file_operations`.
    pub fn is_plain(&self) -> bool {
        let is_likely = match &self.change {
            Change::Arrive(arrival) => {
                arrival.is_likely() && (arrival.from.scope.is_path() || !arrival.moves)
            }
            _ => true,
        };
        is_likely && self.on.scope.is_path() && self.certainty > Certainty::Possible
    }
}

impl FileEffect {
    /// The effect as an operation like a file tool's, if it is one. A move is that of its arrival.
    pub fn operation(&self) -> Option<FileOp> {
        let path = self.on.text();
        let operation = match &self.change {
            Change::Write => {
                let written = |bytes| Content::Seen {
                    bytes,
                    extent: Extent::Whole,
                    fidelity: Fidelity::EXACT,
                };
                FileOp::write(
                    path,
                    Content::Unknown,
                    self.payload.clone().map_or(Content::Present, written),
                )
            }
            Change::WriteTemplate => FileOp::write(path, Content::Unknown, Content::Present),
            Change::Edit => FileOp {
                edits: self.payload.clone(),
                ..FileOp::new(path, FileAction::Edit)
            },
            Change::Empty => FileOp {
                after: Content::exact(""),
                ..FileOp::new(path, FileAction::Edit)
            },
            Change::Remove { .. } => FileOp::new(path, FileAction::Delete),
            Change::Arrive(arrival) if arrival.moves => {
                FileOp::new(arrival.from.text(), FileAction::Move { to: path })
            }
            Change::Arrive(arrival) => FileOp::new(
                path,
                FileAction::Copy {
                    from: arrival.from.text(),
                },
            ),
            Change::Read | Change::Depart(_) | Change::Unknown | Change::Git(_) => return None,
        };
        Some(operation)
    }
}
