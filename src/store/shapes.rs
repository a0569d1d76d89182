//! The `detail` of an operation or a sighting: all that is known of it but its path and its bytes.

use serde::{Deserialize, Serialize, Serializer};

use crate::ledger::{
    Blob, Content, ContentId, ContentRef, Extent, Fidelity, FileAction, FileOp, ToolStyle, Witness,
};

/// Stored as a list of its fields, which ends after `before` if the others say nothing: `["read",[668,26,1,null]]`.
#[derive(Deserialize)]
pub(super) struct OperationDetail {
    pub action: FileAction,
    pub before: Shape,
    #[serde(default)]
    pub after: Shape,
    #[serde(default)]
    pub edits: Option<Measures>,
    #[serde(default)]
    pub style: ToolStyle,
}

impl Serialize for OperationDetail {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self {
            action,
            before,
            after,
            edits,
            style,
        } = self;
        if is_default(after) && is_default(edits) && is_default(style) {
            (action, before).serialize(serializer)
        } else {
            (action, before, after, edits, style).serialize(serializer)
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct SightingDetail(pub Witness, pub Shape);

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Shape {
    #[default]
    Unknown,
    Absent,
    Present,
    #[serde(untagged)]
    Seen(Measures),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "MeasuresList", into = "MeasuresList")]
pub(super) struct Measures {
    bytes: u64,
    lines: u32,
    extent: Extent,
    fidelity: Fidelity,
}

/// Measures as they are stored, in a fifth of the room that names would take: bytes, lines, what was hidden, and the window.
///
/// `[668,26,1,[1170,null]]` is 668 bytes in 26 lines, without line ends, from line 1,170 of a file of unknown length.
type MeasuresList = (u64, u32, u8, Option<(Option<u32>, Option<u32>)>);

const HIDES_LINE_ENDS: u8 = 1;
const HIDES_FINAL_NEWLINE: u8 = 2;
const IS_ALTERED: u8 = 4;

impl From<Measures> for MeasuresList {
    fn from(
        Measures {
            bytes,
            lines,
            extent,
            fidelity,
        }: Measures,
    ) -> Self {
        let hidden = u8::from(fidelity.hides_line_ends) * HIDES_LINE_ENDS
            + u8::from(fidelity.hides_final_newline) * HIDES_FINAL_NEWLINE
            + u8::from(fidelity.is_altered) * IS_ALTERED;
        let window = match extent {
            Extent::Whole => None,
            Extent::Window {
                first_line,
                total_lines,
            } => Some((first_line, total_lines)),
        };
        (bytes, lines, hidden, window)
    }
}

impl From<MeasuresList> for Measures {
    fn from((bytes, lines, hidden, window): MeasuresList) -> Self {
        let extent = match window {
            None => Extent::Whole,
            Some((first_line, total_lines)) => Extent::Window {
                first_line,
                total_lines,
            },
        };
        let fidelity = Fidelity {
            hides_line_ends: hidden & HIDES_LINE_ENDS != 0,
            hides_final_newline: hidden & HIDES_FINAL_NEWLINE != 0,
            is_altered: hidden & IS_ALTERED != 0,
        };
        Self {
            bytes,
            lines,
            extent,
            fidelity,
        }
    }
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

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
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
