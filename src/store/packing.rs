//! Compresses contents on the worker that found them, so that the one writer only inserts.

use std::collections::VecDeque;

use foldhash::HashMap;
use rusqlite::{Connection, Result};
use zstd::zstd_safe;

use super::Statements;
use super::contents::{ContentError, MAX_CHAIN, Pack, Packs, compress, content};
use crate::ledger::{Blob, Content, ContentHash, ContentId, MAX_CONTENT_BYTES};

/// A worker holds this much of the latest contents, as bases for their next versions and for the fold.
const HELD_BYTES: usize = 6 << 20;

/// Packs the contents of one family of transcripts.
pub struct Packer<'a> {
    /// Sees what is committed.
    db: &'a Connection,
    /// An earlier run stored contents, which may have been damaged since.
    checks_stored: bool,

    /// How many bases lie under each content that was seen.
    depths: HashMap<ContentHash, u32>,
    /// By path.
    latest: HashMap<String, ContentHash>,
    held: HashMap<ContentHash, Blob>,
    held_order: VecDeque<ContentHash>,
    held_bytes: usize,
    packs: Packs,
}

impl<'a> Packer<'a> {
    pub fn new(db: &'a Connection, checks_stored: bool) -> Self {
        Self {
            db,
            checks_stored,

            depths: HashMap::default(),
            latest: HashMap::default(),
            held: HashMap::default(),
            held_order: VecDeque::new(),
            held_bytes: 0,
            packs: Packs::default(),
        }
    }

    /// Packs a version of a file against the one before it.
    pub fn add_version(&mut self, path: &str, content: &Content) -> Result<()> {
        let Some(blob) = content.bytes() else {
            return Ok(());
        };
        self.pack(blob, Some(path))?;
        // A window is a poor base for the next version, and serves only where there is no other.
        if content.whole().is_some() || !self.latest.contains_key(path) {
            self.latest.insert(path.to_owned(), *blob.hash());
        }
        Ok(())
    }

    /// Packs bytes that lean on nothing, as edits do: the fold reads many of them.
    pub fn add_alone(&mut self, blob: &Blob) -> Result<()> {
        self.pack(blob, None)
    }

    /// What was packed since this was last asked.
    pub fn take(&mut self) -> Packs {
        std::mem::take(&mut self.packs)
    }

    /// A content that was added lately.
    pub fn held(&self, hash: &ContentHash) -> Option<&Blob> {
        self.held.get(hash)
    }

    fn pack(&mut self, blob: &Blob, path: Option<&str>) -> Result<()> {
        if blob.bytes().len() > MAX_CONTENT_BYTES {
            return Ok(());
        }
        if !self.depths.contains_key(blob.hash()) {
            let sql = "SELECT id, depth FROM air_content WHERE hash = ?1";
            let depth = match self
                .db
                .row(sql, [blob.hash()], |row| <(ContentId, u32)>::try_from(row))?
            {
                Some((id, depth)) if !self.checks_stored || self.read(id)?.is_some() => depth,
                Some(_) => self.compress(blob, None, true)?,
                None => {
                    let base = path.map(|path| self.base_for(path)).transpose()?.flatten();
                    self.compress(blob, base, false)?
                }
            };
            self.depths.insert(*blob.hash(), depth);
        }
        self.hold(blob);
        Ok(())
    }

    /// Gives the depth of the new content.
    fn compress(&mut self, blob: &Blob, base: Option<(Blob, u32)>, mends: bool) -> Result<u32> {
        // zstd would take a prefix that starts like this for a trained dictionary.
        let is_usable = |(base, depth): &(Blob, u32)| {
            depth + 1 < MAX_CHAIN
                && !base
                    .bytes()
                    .starts_with(&zstd_safe::MAGIC_DICTIONARY.to_le_bytes())
        };
        let base = base.filter(is_usable);
        let prefix = base.as_ref().map_or(&[][..], |(base, _)| base.bytes());
        let data = compress(blob.bytes(), prefix)?;
        self.packs.0.insert(
            *blob.hash(),
            Pack {
                base: base.as_ref().map(|(base, _)| *base.hash()),
                data,
                mends,
            },
        );
        Ok(base.map_or(0, |(_, depth)| depth + 1))
    }

    /// The file's latest version with its depth, from this family or else from the database.
    fn base_for(&mut self, path: &str) -> Result<Option<(Blob, u32)>> {
        if let Some(hash) = self.latest.get(path)
            && let Some(blob) = self.held.get(hash)
        {
            return Ok(Some((
                blob.clone(),
                self.depths.get(hash).copied().unwrap_or(0),
            )));
        }
        let sql = "SELECT c.id, c.depth FROM air_path p JOIN air_content c ON c.id = p.latest WHERE p.path = ?1 AND c.depth + 1 < ?2";
        let Some((id, depth)) = self.db.row(sql, (path, MAX_CHAIN), |row| row.try_into())? else {
            return Ok(None);
        };
        let Some(base) = self.read(id)?.map(Blob::new) else {
            return Ok(None);
        };
        self.latest.insert(path.to_owned(), *base.hash());
        self.depths.insert(*base.hash(), depth);
        self.hold(&base);
        Ok(Some((base, depth)))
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
        if self.held.insert(*blob.hash(), blob.clone()).is_some() {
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
