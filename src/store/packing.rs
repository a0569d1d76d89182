//! Compresses contents on the worker that found them, so that the one writer only inserts.
//!
//! Each content is compressed against a *base*: the earlier content that it most likely resembles. Suppose that a session
//! reads lines 1 to 80 and 200 to 300 of a file, and then lines 250 to 320. The last window leans on the second, with which
//! it shares 50 lines. Once the whole file has been seen, everything leans on that.

use std::collections::VecDeque;
use std::ops::Range;

use foldhash::HashMap;
use rusqlite::{Connection, Result};
use zstd::zstd_safe;

use super::Statements;
use super::contents::{ContentError, MAX_CHAIN, Pack, Packs, compress, content, find};
use crate::ledger::{Blob, Content, ContentHash, ContentId, Extent, MAX_CONTENT_BYTES};
use crate::model::{TranscriptPath, path};

/// A worker holds this much of the latest contents, as bases for their next versions and for the fold.
const HELD_BYTES: usize = 6 << 20;
/// A base is chosen among this many of the latest contents of the files with one name.
const MAX_CANDIDATES: usize = 64;
const ALL_LINES: Range<u32> = 0..u32::MAX;

/// Packs the contents of one family of transcripts.
pub struct Packer<'a> {
    /// Sees what is committed.
    db: &'a Connection,
    /// An earlier run stored contents, which may have been damaged since.
    checks_stored: bool,
    /// How many bases lie under each content that was seen.
    depths: HashMap<ContentHash, u32>,
    /// By the file's name, as a worktree has nearly the same files in another folder.
    files: HashMap<String, Earlier>,
    held: HashMap<ContentHash, Blob>,
    held_order: VecDeque<ContentHash>,
    held_bytes: usize,
    packs: Packs,
}

/// What was seen of the files with one name.
#[derive(Default)]
struct Earlier {
    versions: VecDeque<Version>,
    /// An edit often replaces the text that the one before it wrote.
    edits: Option<ContentHash>,
}

struct Version {
    path: String,
    lines: Range<u32>,
    hash: ContentHash,
}

impl<'a> Packer<'a> {
    pub fn new(db: &'a Connection, checks_stored: bool) -> Self {
        Self {
            db,
            checks_stored,
            depths: HashMap::default(),
            files: HashMap::default(),
            held: HashMap::default(),
            held_order: VecDeque::new(),
            held_bytes: 0,
            packs: Packs::default(),
        }
    }

    /// Packs a version of a file, or a window of one.
    pub fn add_version(&mut self, path: &str, content: &Content) -> Result<()> {
        let Content::Seen {
            bytes: blob,
            extent,
            ..
        } = content
        else {
            return Ok(());
        };
        let lines = match extent {
            Extent::Whole => ALL_LINES,
            Extent::Window { first_line, .. } => {
                let first = first_line.unwrap_or(0);
                first..first.saturating_add(blob.lines())
            }
        };
        if self.is_new(blob)? {
            self.recall_stored_version(path)?;
            self.compress(blob, self.closest_version(path, &lines), false)?;
        }
        self.hold(blob);
        self.note_version(path, lines, blob);
        Ok(())
    }

    /// Packs the edits of one operation, against what it showed of the file `before`, or else against the edits before them.
    pub fn add_edits(&mut self, path: &str, before: &Content, edits: &Blob) -> Result<()> {
        let earlier = self.earlier(path).edits.replace(*edits.hash());
        if self.is_new(edits)? {
            let shown = before.bytes().map(|shown| *shown.hash());
            let base = shown
                .filter(|hash| self.as_base(hash).is_some())
                .or(earlier);
            self.compress(edits, base, false)?;
        }
        self.hold(edits);
        Ok(())
    }

    /// Packs bytes that lean on nothing.
    pub fn add_alone(&mut self, blob: &Blob) -> Result<()> {
        if self.is_new(blob)? {
            self.compress(blob, None, false)?;
        }
        self.hold(blob);
        Ok(())
    }

    /// What was packed since this was last asked.
    pub fn take(&mut self) -> Packs {
        std::mem::take(&mut self.packs)
    }

    /// A content that was added lately.
    pub fn held(&self, hash: &ContentHash) -> Option<&Blob> {
        self.held.get(hash)
    }

    /// Whether the content is yet to be packed. If its stored copy is damaged, it is packed here to take that one's place.
    fn is_new(&mut self, blob: &Blob) -> Result<bool> {
        if blob.bytes().len() > MAX_CONTENT_BYTES || self.depths.contains_key(blob.hash()) {
            return Ok(false);
        }
        let Some((id, depth)) = find(self.db, blob.hash())? else {
            return Ok(true);
        };
        if self.checks_stored && self.read(id)?.is_none() {
            self.compress(blob, None, true)?;
        } else {
            self.depths.insert(*blob.hash(), depth);
        }
        Ok(false)
    }

    fn compress(&mut self, blob: &Blob, base: Option<ContentHash>, mends: bool) -> Result<()> {
        let base = base.and_then(|hash| self.as_base(&hash));
        let prefix = base.map_or(&[][..], |(base, _)| base.bytes());
        let pack = Pack {
            base: base.map(|(base, _)| *base.hash()),
            data: compress(blob.bytes(), prefix)?,
            mends,
        };
        self.depths
            .insert(*blob.hash(), base.map_or(0, |(_, depth)| depth + 1));
        self.packs.0.insert(*blob.hash(), pack);
        Ok(())
    }

    /// The content and its depth, if another can lean on it.
    fn as_base(&self, hash: &ContentHash) -> Option<(&Blob, u32)> {
        let blob = self.held.get(hash)?;
        let depth = *self.depths.get(hash)?;
        // zstd would take a prefix that starts like this for a trained dictionary.
        let looks_trained = blob
            .bytes()
            .starts_with(&zstd_safe::MAGIC_DICTIONARY.to_le_bytes());
        (depth + 1 < MAX_CHAIN && !looks_trained).then_some((blob, depth))
    }

    /// The latest of those that share most lines with `lines`, of this very file if there is any.
    fn closest_version(&self, path: &str, lines: &Range<u32>) -> Option<ContentHash> {
        let closeness = |version: &&Version| {
            let shared_end = version.lines.end.min(lines.end);
            let shared_start = version.lines.start.max(lines.start);
            (
                version.path == path,
                i64::from(shared_end) - i64::from(shared_start),
            )
        };
        let versions = self.files.get(path::file_name(path))?.versions.iter();
        let usable = versions.filter(|version| self.as_base(&version.hash).is_some());
        usable.max_by_key(closeness).map(|version| version.hash)
    }

    /// Fetches the file's latest stored version, unless this family has shown one.
    fn recall_stored_version(&mut self, path: &str) -> Result<()> {
        if self
            .earlier(path)
            .versions
            .iter()
            .any(|version| version.path == path)
        {
            return Ok(());
        }
        let sql = "SELECT c.id, c.depth FROM air_path p CROSS JOIN air_content c ON c.id = p.latest
            WHERE p.key = ?1 AND c.depth + 1 < ?2";
        let key = TranscriptPath::new(path).key();
        if let Some((id, depth)) = self.db.row(sql, (key, MAX_CHAIN), |row| row.try_into())?
            && let Some(stored) = self.read(id)?.map(Blob::new)
        {
            self.depths.insert(*stored.hash(), depth);
            self.hold(&stored);
            self.note_version(path, ALL_LINES, &stored);
        }
        Ok(())
    }

    fn note_version(&mut self, path: &str, lines: Range<u32>, blob: &Blob) {
        let versions = &mut self.earlier(path).versions;
        if versions.len() == MAX_CANDIDATES {
            versions.pop_front();
        }
        versions.push_back(Version {
            path: path.to_owned(),
            lines,
            hash: *blob.hash(),
        });
    }

    fn earlier(&mut self, path: &str) -> &mut Earlier {
        self.files
            .entry(path::file_name(path).to_owned())
            .or_default()
    }

    /// None if it is damaged.
    fn read(&self, id: ContentId) -> Result<Option<Vec<u8>>> {
        match content(self.db, id) {
            Ok(bytes) => Ok(Some(bytes)),
            Err(ContentError::Damaged) => Ok(None),
            Err(ContentError::Sqlite(cause)) => Err(cause),
        }
    }

    fn hold(&mut self, blob: &Blob) {
        if blob.bytes().len() > MAX_CONTENT_BYTES
            || self.held.insert(*blob.hash(), blob.clone()).is_some()
        {
            return;
        }
        self.held_order.push_back(*blob.hash());
        self.held_bytes += blob.bytes().len();
        while self.held_bytes > HELD_BYTES && self.held_order.len() > 1 {
            let oldest = self
                .held_order
                .pop_front()
                .and_then(|hash| self.held.remove(&hash));
            self.held_bytes -= oldest.map_or(0, |oldest| oldest.bytes().len());
        }
    }
}
