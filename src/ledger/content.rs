//! What is known of one file at one moment.

use std::sync::Arc;

use memchr::memmem;
use serde::{Deserialize, Serialize};

/// A larger content is measured, but not kept.
pub const MAX_CONTENT_BYTES: usize = 8 << 20;

/// `B` holds the bytes: a `Blob` on the way into the store, and a reference to one on the way out.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub enum Content<B = Blob> {
    #[default]
    Unknown,
    /// There was no such file.
    Absent,
    /// The file was there, and none of it was shown.
    Present,
    Seen {
        bytes: B,
        extent: Extent,
        fidelity: Fidelity,
    },
}

/// How much of the file was shown.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    #[default]
    Whole,
    /// Whole lines that follow each other in the file.
    Window {
        /// Counted from 1. None if the window could lie anywhere.
        first_line: Option<u32>,
        /// Of the file, if it was told or the window reached the end.
        total_lines: Option<u32>,
    },
}

/// What a tool tells of where the file ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// With the lines that it shows.
    Reached,
    AtLine(u32),
    Unknown,
}

/// What a tool hid when it showed the bytes. The default hides nothing.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fidelity {
    /// The file may have CRLF where the bytes have LF.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hides_line_ends: bool,
    /// The file may lack the newline that the bytes end with.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hides_final_newline: bool,
    /// Long lines were cut, or bytes were replaced, so this is a likeness and no copy.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_altered: bool,
}

pub type ContentHash = [u8; 32];

/// A stored content. It means nothing outside one database.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ContentId(pub i64);

/// What the store gives back for a `Blob`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ContentRef {
    /// None if the bytes are not kept: they were too many, their path is `unstored`, or they were forgotten.
    pub id: Option<ContentId>,
    pub bytes: u64,
    pub lines: u32,
}

impl ContentRef {
    /// No bytes, which need not be stored.
    pub const EMPTY: Self = Self {
        id: Some(ContentId(0)),
        bytes: 0,
        lines: 0,
    };
}

/// Bytes with their measures, which are taken on the worker that found them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Blob {
    /// Shared, as a blob is kept both for the writer and as the base of its next version.
    bytes: Arc<Vec<u8>>,
    hash: ContentHash,
    lines: u32,
}

fn count_lines(bytes: &[u8]) -> u32 {
    let is_open = bytes.last().is_some_and(|last| *last != b'\n');
    let lines = memchr::memchr_iter(b'\n', bytes).count() + usize::from(is_open);
    lines.try_into().unwrap_or(u32::MAX)
}

impl Blob {
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();

        Self {
            hash: blake3::hash(&bytes).into(),
            lines: count_lines(&bytes),
            bytes: Arc::new(bytes),
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn hash(&self) -> &ContentHash {
        &self.hash
    }

    pub fn lines(&self) -> u32 {
        self.lines
    }
}

impl Fidelity {
    pub const EXACT: Self = Self {
        hides_line_ends: false,
        hides_final_newline: false,
        is_altered: false,
    };
    pub const WITHOUT_CRLF: Self = Self {
        hides_line_ends: true,
        ..Self::EXACT
    };
    pub const TRIMMED: Self = Self {
        hides_final_newline: true,
        ..Self::EXACT
    };
    /// Of a tool that shows lines, and not how they end.
    pub const LINES: Self = Self {
        hides_final_newline: true,
        ..Self::WITHOUT_CRLF
    };
    pub const LIKENESS: Self = Self {
        is_altered: true,
        ..Self::LINES
    };
}

/// What tools put where they cut a line short. Each starts with three dots and a space.
const CUT_LINE_MARKS: [&str; 3] = [
    "... [truncated]\n",
    "... (line truncated to ",
    "... [line truncated",
];

impl Content {
    /// Text that passed through a tool, which replaces bytes that are not UTF-8, and may cut long lines.
    pub fn shown(text: impl Into<String>, extent: Extent, mut fidelity: Fidelity) -> Self {
        let text = text.into();
        let is_cut = |at: usize| {
            CUT_LINE_MARKS
                .iter()
                .any(|mark| text[at..].starts_with(mark))
        };
        fidelity.is_altered |= memmem::find(text.as_bytes(), "\u{fffd}".as_bytes()).is_some()
            || memmem::find_iter(text.as_bytes(), "... ").any(is_cut);
        Self::seen(text, extent, fidelity)
    }

    /// Whole lines from `first_line` on, each with its line end. They are the whole file if they start it and end it.
    pub fn lines(text: impl Into<String>, first_line: u32, end: End, fidelity: Fidelity) -> Self {
        let text = text.into();
        let first_line = first_line.max(1);
        let last_line = (first_line - 1).saturating_add(count_lines(text.as_bytes()));
        let total_lines = match end {
            End::Reached => Some(last_line),
            End::AtLine(total) => Some(total),
            End::Unknown => None,
        };
        let extent = if first_line == 1 && total_lines == Some(last_line) {
            Extent::Whole
        } else {
            Extent::Window {
                first_line: Some(first_line),
                total_lines,
            }
        };
        Self::shown(text, extent, fidelity)
    }

    /// The whole file, byte for byte.
    pub fn exact(bytes: impl Into<Vec<u8>>) -> Self {
        Self::seen(bytes, Extent::Whole, Fidelity::default())
    }

    pub fn seen(bytes: impl Into<Vec<u8>>, extent: Extent, fidelity: Fidelity) -> Self {
        Self::Seen {
            bytes: Blob::new(bytes),
            extent,
            fidelity,
        }
    }
}

impl<B> Content<B> {
    pub fn bytes(&self) -> Option<&B> {
        match self {
            Self::Seen { bytes, .. } => Some(bytes),
            _ => None,
        }
    }

    /// The bytes, if they are all of the file.
    pub fn whole(&self) -> Option<&B> {
        match self {
            Self::Seen {
                bytes,
                extent: Extent::Whole,
                ..
            } => Some(bytes),
            _ => None,
        }
    }
}

/// Whether the bytes are what Git LFS commits in a file's place.
pub fn is_lfs_pointer(bytes: &[u8]) -> bool {
    const MAX_POINTER_BYTES: usize = 1024;
    const OPENINGS: [&[u8]; 2] = [
        b"version https://git-lfs.github.com/spec/",
        b"version https://hawser.github.com/spec/",
    ];
    bytes.len() <= MAX_POINTER_BYTES && OPENINGS.iter().any(|opening| bytes.starts_with(opening))
}
