//! Changes to a part of a file.

use serde::{Deserialize, Serialize};

use super::content::Blob;

/// The edits of one operation apply in order.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    /// Literal text, anywhere in a line. Unless `all`, `old` occurs once.
    Replace {
        old: String,
        new: String,
        all: bool,
    },
    /// Whole lines with their context, from a diff or a patch. Each ends as it does in the file.
    Hunk {
        /// Where `old` starts in the file as it was before the operation, counted from 1, if the format tells.
        line: Option<u32>,
        old: String,
        new: String,
    },
    /// The anchor of an `@@` line, with its indent. The next hunk is sought from the line that has this text.
    Seek {
        text: String,
    },
    /// A hunk at the end of the file.
    LastLines {
        old: String,
        new: String,
    },
    /// Whole lines, put before this line, counted from 1.
    Insert {
        line: u32,
        text: String,
    },
    Append {
        text: String,
    },
}

impl Edit {
    /// The text that it expects, and the text that it leaves.
    pub fn sides(&self) -> (&str, &str) {
        match self {
            Self::Replace { old, new, .. }
            | Self::Hunk { old, new, .. }
            | Self::LastLines { old, new } => (old, new),
            Self::Insert { text, .. } | Self::Append { text } => ("", text),
            Self::Seek { .. } => ("", ""),
        }
    }

    pub(super) fn is_hunk(&self) -> bool {
        matches!(
            self,
            Self::Hunk { .. } | Self::Seek { .. } | Self::LastLines { .. }
        )
    }

    /// Edits quote the file, so they are kept, and erased, like any other content.
    pub fn encode(edits: &[Self]) -> Blob {
        Blob::new(serde_json::to_vec(edits).unwrap_or_default())
    }

    pub fn decode(bytes: &[u8]) -> serde_json::Result<Vec<Self>> {
        serde_json::from_slice(bytes)
    }
}
