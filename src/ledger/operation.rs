//! What a call did to one file, and what was seen of a file between calls.

use serde::{Deserialize, Serialize};

use super::content::{Blob, Content};
use super::edit::Edit;

/// What the call was asked to do. It happened only if the call's outcome says so.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileOp<B = Blob> {
    /// Normalised, and absolute wherever the call's folder is known.
    pub path: String,
    pub action: FileAction,
    /// The file as the call found it. This is what a read showed.
    pub before: Content<B>,
    /// The file as a write or an edit left it.
    pub after: Content<B>,
    /// As `Edit::encode` gives them.
    pub edits: Option<B>,
    pub style: ToolStyle,
}

/// What is particular to the tool that made an operation.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolStyle {
    #[default]
    Plain,
    /// It applies a patch, which can add a file over one that is there.
    Patch,
    /// It takes the newline after a text that it replaces with nothing.
    CutsLineEnd,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileAction {
    Read,
    /// `git diff` printed the edits that lead from one version of the file to another. The file did not change.
    Diff {
        /// The starts of git's hashes of the two versions, in hex.
        old_blob: Option<String>,
        new_blob: Option<String>,
    },
    Write,
    /// A write of whatever another path held, which may be a folder.
    Copy {
        from: String,
    },
    /// Without `edits` or `after`, the file changed in a way that the transcript does not show.
    Edit,
    /// Of a file or a folder.
    Delete,
    /// Of a file or a folder.
    Move {
        to: String,
    },
}

/// What a tool's result adds to the operation that its input asked for.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Revealed {
    pub before: Content,
    pub after: Content,
}

impl Revealed {
    pub fn before(before: Content) -> Self {
        Self {
            before,
            after: Content::Unknown,
        }
    }

    pub fn add_to(self, operation: &mut FileOp) {
        for (told, known) in [
            (self.before, &mut operation.before),
            (self.after, &mut operation.after),
        ] {
            if told != Content::Unknown {
                *known = told;
            }
        }
    }
}

/// A file's content that an agent recorded apart from any call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sighting<B = Blob> {
    pub path: String,
    pub content: Content<B>,
    pub witness: Witness,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Witness {
    /// The transcript quotes the file, as when the user attaches it.
    Attachment,
    /// The agent noticed that something else had changed the file.
    OutsideChange,
    /// The agent's own copy, kept beside its transcripts.
    Backup,
}

impl<B> FileOp<B> {
    pub fn new(path: impl Into<String>, action: FileAction) -> Self {
        Self {
            path: path.into(),
            action,
            before: Content::Unknown,
            after: Content::Unknown,
            edits: None,
            style: ToolStyle::Plain,
        }
    }

    pub fn blobs(&self) -> impl Iterator<Item = &B> {
        [self.before.bytes(), self.after.bytes(), self.edits.as_ref()]
            .into_iter()
            .flatten()
    }
}

impl FileOp {
    pub fn read(path: impl Into<String>, shown: Content) -> Self {
        Self {
            before: shown,
            ..Self::new(path, FileAction::Read)
        }
    }

    pub fn write(path: impl Into<String>, before: Content, after: Content) -> Self {
        Self {
            before,
            after,
            ..Self::new(path, FileAction::Write)
        }
    }

    pub fn edit(path: impl Into<String>, edits: &[Edit]) -> Self {
        Self {
            edits: Some(Edit::encode(edits)),
            ..Self::new(path, FileAction::Edit)
        }
    }
}

impl FileAction {
    /// Its `operation` in the view `file_operations`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Read | Self::Diff { .. } => "read",
            Self::Write | Self::Copy { .. } => "write",
            Self::Edit => "edit",
            Self::Delete => "delete",
            Self::Move { .. } => "move",
        }
    }
}
