//! The `detail` of an operation or a sighting: all that is known of it but its path and its bytes.

use serde::{Deserialize, Serialize};

use crate::ledger::{
    Blob, Content, ContentId, ContentRef, Extent, Fidelity, FileAction, FileOp, ToolStyle, Witness,
};

#[derive(Serialize, Deserialize)]
pub(super) struct OperationDetail {
    pub action: FileAction,
    #[serde(default, skip_serializing_if = "is_default")]
    pub before: Shape,
    #[serde(default, skip_serializing_if = "is_default")]
    pub after: Shape,
    #[serde(default, skip_serializing_if = "is_default")]
    pub edits: Option<Measures>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub style: ToolStyle,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SightingDetail {
    pub witness: Witness,
    pub content: Shape,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Shape {
    #[default]
    Unknown,
    Absent,
    Present,
    Seen(Measures),
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Measures {
    bytes: u64,
    lines: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    extent: Extent,
    #[serde(default, skip_serializing_if = "is_default")]
    fidelity: Fidelity,
}

impl OperationDetail {
    /// The contents are those before and after the operation, and its edits.
    pub fn operation(
        self,
        path: String,
        [before, after, edits]: [Option<ContentId>; 3],
    ) -> FileOp<ContentRef> {
        FileOp {
            path,
            action: self.action,
            before: self.before.with(before),
            after: self.after.with(after),
            edits: self.edits.map(|measures| measures.reference(edits)),
            style: self.style,
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Measures {
    pub fn of(blob: &Blob) -> Self {
        Self {
            bytes: blob.bytes().len() as u64,
            lines: blob.lines(),
            extent: Extent::Whole,
            fidelity: Fidelity::default(),
        }
    }

    pub fn reference(&self, id: Option<ContentId>) -> ContentRef {
        ContentRef {
            id,
            bytes: self.bytes,
            lines: self.lines,
        }
    }
}

impl Shape {
    pub fn of(content: &Content) -> Self {
        match content {
            Content::Unknown => Self::Unknown,
            Content::Absent => Self::Absent,
            Content::Present => Self::Present,
            Content::Seen {
                bytes,
                extent,
                fidelity,
            } => Self::Seen(Measures {
                extent: *extent,
                fidelity: *fidelity,
                ..Measures::of(bytes)
            }),
        }
    }

    pub fn with(&self, id: Option<ContentId>) -> Content<ContentRef> {
        match self {
            Self::Unknown => Content::Unknown,
            Self::Absent => Content::Absent,
            Self::Present => Content::Present,
            Self::Seen(measures) => Content::Seen {
                bytes: measures.reference(id),
                extent: measures.extent,
                fidelity: measures.fidelity,
            },
        }
    }

    /// The size of the whole file, if it is known.
    pub fn file_bytes(&self) -> Option<i64> {
        match self {
            Self::Absent => Some(0),
            Self::Seen(seen) if seen.extent == Extent::Whole && !seen.fidelity.is_altered => {
                seen.bytes.try_into().ok()
            }
            _ => None,
        }
    }
}
