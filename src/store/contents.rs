//! Keeps each content once, by its hash, compressed against an earlier one that resembles it.

use std::cell::RefCell;

use foldhash::HashMap;
use rusqlite::{Connection, Result, params};
use zstd::zstd_safe::{self, CCtx, DCtx};

use super::{Statements, Writer};
use crate::ledger::{Blob, ContentHash, ContentId, MAX_CONTENT_BYTES};

/// Level 1 would make a real database nearly two percent larger, and its first ingest a little faster.
const LEVEL: i32 = 4;
/// For a short content with a long prefix. Indexing the prefix is then most of the work, and a higher level gains little.
const QUICK_LEVEL: i32 = 1;
/// Reading a content decodes at most this many, its own included.
pub(super) const MAX_CHAIN: u32 = 16;

// Setting one of these up takes longer than most contents do.
thread_local! {
    static ENCODER: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static DECODER: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

#[derive(Debug, thiserror::Error)]
pub enum ContentError {
    #[error("the stored content is damaged")]
    Damaged,
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
}

/// The bytes, checked against their hash.
pub fn content(db: &Connection, id: ContentId) -> Result<Vec<u8>, ContentError> {
    let mut chain = Vec::new();
    let mut next = Some(id);
    while let Some(id) = next {
        let sql = "SELECT hash, size, base, data FROM air_content WHERE id = ?1";
        let row: Option<(ContentHash, u32, _, Vec<u8>)> =
            db.row(sql, [id], |row| row.try_into())?;
        let (hash, size, base, data) = row.ok_or(ContentError::Damaged)?;
        if chain.len() >= MAX_CHAIN as usize || size as usize > MAX_CONTENT_BYTES {
            return Err(ContentError::Damaged);
        }
        chain.push((hash, size, data));
        next = base;
    }
    let mut bytes = Vec::new();
    for (_, size, data) in chain.iter().rev() {
        let mut decoded = Vec::with_capacity(*size as usize);
        DECODER
            .with_borrow_mut(|decoder| decoder.decompress_using_dict(&mut decoded, data, &bytes))
            .map_err(|_| ContentError::Damaged)?;
        bytes = decoded;
    }
    let is_whole = chain
        .first()
        .is_some_and(|(hash, ..)| blake3::hash(&bytes) == *hash);
    is_whole.then_some(bytes).ok_or(ContentError::Damaged)
}

/// The content with this hash, and the number of bases under it.
pub(super) fn find(db: &Connection, hash: &ContentHash) -> Result<Option<(ContentId, u32)>> {
    // The index holds only the first four bytes of each hash.
    let sql = "SELECT id, depth FROM air_content WHERE substr(hash, 1, 4) = substr(?1, 1, 4) AND hash = ?1";
    db.row(sql, [hash], |row| row.try_into())
}

/// Compresses `bytes`, with `prefix` as the text that they most likely resemble.
pub(super) fn compress(bytes: &[u8], prefix: &[u8]) -> Result<Vec<u8>> {
    let level = if prefix.len() > 4 * bytes.len() {
        QUICK_LEVEL
    } else {
        LEVEL
    };
    let mut data = Vec::with_capacity(zstd_safe::compress_bound(bytes.len()));
    match ENCODER
        .with_borrow_mut(|encoder| encoder.compress_using_dict(&mut data, bytes, prefix, level))
    {
        Ok(_) => {
            data.shrink_to_fit();
            Ok(data)
        }
        Err(code) => Err(rusqlite::Error::ToSqlConversionFailure(
            zstd_safe::get_error_name(code).into(),
        )),
    }
}

pub(super) struct Pack {
    /// The content that `data` leans on.
    pub base: Option<ContentHash>,
    pub data: Vec<u8>,
    /// The stored copy is damaged, and this takes its place.
    pub mends: bool,
}

/// Compressed contents on their way to the writer.
#[derive(Default)]
pub struct Packs(pub(super) HashMap<ContentHash, Pack>);

/// Writes the contents of one transaction.
#[derive(Default)]
pub(super) struct ContentWriter {
    /// What a worker has compressed for the rows that are being written.
    packs: Packs,
    /// The id and the depth of each content that those rows refer to.
    kept: HashMap<ContentHash, (ContentId, u32)>,
}

impl Writer<'_> {
    /// Hands over the compressed contents of the rows that are written next.
    pub fn use_packs(&mut self, packs: Packs) {
        self.contents.packs = packs;
        self.contents.kept.clear();
    }

    /// Gives the packs back, with the ids of the contents that were kept since `use_packs`.
    pub fn return_packs(&mut self) -> (Packs, Vec<(ContentHash, ContentId)>) {
        let ContentWriter { packs, kept } = std::mem::take(&mut self.contents);
        (
            packs,
            kept.into_iter().map(|(hash, (id, _))| (hash, id)).collect(),
        )
    }

    /// If any content is damaged, has every transcript read and every session judged again, which puts it back.
    pub fn prepare_to_mend_contents(&self) -> Result<()> {
        for id in self
            .db
            .values::<ContentId>("SELECT id FROM air_content", [])?
        {
            match content(&self.db, id) {
                Ok(_) => {}
                Err(ContentError::Damaged) => {
                    self.db.execute_batch("DELETE FROM air_checkpoint")?;
                    return self.unjudge_all();
                }
                Err(ContentError::Sqlite(cause)) => return Err(cause),
            }
        }
        Ok(())
    }
}

impl ContentWriter {
    /// Gives no id for a content that is too large.
    pub fn keep(&mut self, db: &Connection, blob: &Blob) -> Result<Option<ContentId>> {
        if blob.bytes().len() > MAX_CONTENT_BYTES {
            return Ok(None);
        }
        if let Some((id, _)) = self.kept.get(blob.hash()) {
            return Ok(Some(*id));
        }
        let (id, depth) = match (find(db, blob.hash())?, self.packs.0.get(blob.hash())) {
            (Some((id, _)), Some(pack)) if pack.mends => {
                let sql = "UPDATE air_content SET (size, base, depth, data) = (?2, NULL, 0, ?3) WHERE id = ?1";
                db.run(sql, params![id, blob.bytes().len() as i64, pack.data])?;
                (id, 0)
            }
            (Some(stored), _) => stored,
            (None, pack) => self.insert(db, blob, pack)?,
        };
        self.kept.insert(*blob.hash(), (id, depth));
        Ok(Some(id))
    }

    /// A base is usually among the contents that were just kept, which spares a search of the index.
    fn look_up(&self, db: &Connection, hash: &ContentHash) -> Result<Option<(ContentId, u32)>> {
        match self.kept.get(hash) {
            Some(kept) => Ok(Some(*kept)),
            None => find(db, hash),
        }
    }

    /// Gives the new content's id and depth.
    fn insert(
        &self,
        db: &Connection,
        blob: &Blob,
        pack: Option<&Pack>,
    ) -> Result<(ContentId, u32)> {
        let base = match pack.and_then(|pack| pack.base) {
            Some(hash) => self.look_up(db, &hash)?,
            None => None,
        };
        let base = base.filter(|(_, depth)| depth + 1 < MAX_CHAIN);
        let depth = base.map_or(0, |(_, depth)| depth + 1);
        // A worker cannot know that its base was not stored, or that another worker's copy of it lies deeper.
        let data = match pack {
            Some(pack) if pack.base.is_some() == base.is_some() => &pack.data,
            _ => &compress(blob.bytes(), &[])?,
        };
        db.run(
            "INSERT INTO air_content (hash, size, base, depth, data) VALUES (?1, ?2, ?3, ?4, ?5)",
            params![
                blob.hash(),
                blob.bytes().len() as i64,
                base.map(|(id, _)| id),
                depth,
                data
            ],
        )?;
        Ok((ContentId(db.last_insert_rowid()), depth))
    }

    /// Erases every content that nothing refers to, and gives their number.
    pub fn erase_unused(&mut self, db: &Connection) -> Result<usize> {
        db.execute_batch(
            "CREATE TEMP TABLE unused (id INTEGER PRIMARY KEY);
             INSERT INTO unused SELECT id FROM air_content EXCEPT SELECT content FROM air_content_use",
        )?;
        // What leans on an erased version would keep it needed, so it is first made to stand alone.
        let sql = "SELECT id FROM air_content WHERE base IN unused AND id NOT IN unused";
        for id in db.values::<ContentId>(sql, [])? {
            let data = match content(db, id) {
                Ok(bytes) => compress(&bytes, &[])?,
                Err(ContentError::Damaged) => Vec::new(),
                Err(ContentError::Sqlite(cause)) => return Err(cause),
            };
            db.run(
                "UPDATE air_content SET base = NULL, depth = 0, data = ?2 WHERE id = ?1",
                params![id, data],
            )?;
        }
        let erased = db.execute("DELETE FROM air_content WHERE id IN unused", [])?;
        db.execute_batch(
            "UPDATE air_path SET latest = NULL WHERE latest IN unused; DROP TABLE unused",
        )?;
        // SQLite may give an erased id to another content.
        *self = Self::default();
        Ok(erased)
    }
}
