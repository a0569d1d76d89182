//! Keeps each content once, by its hash, compressed against the previous version of its file.

use std::collections::HashMap;

use rusqlite::{Connection, Result, params};
use zstd::zstd_safe::{self, CCtx, DCtx};

use super::Statements;
use crate::ledger::{Blob, ContentHash, ContentId, MAX_CONTENT_BYTES};

const LEVEL: i32 = 3;
/// Reading a content decodes at most this many, its own included.
const MAX_CHAIN: u32 = 16;
const CACHE_BYTES: usize = 4 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ContentError {
    #[error("the stored content is damaged")]
    Damaged,
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
}

/// The bytes, checked against their hash.
pub fn content(db: &Connection, id: ContentId) -> Result<Vec<u8>, ContentError> {
    let (mut chain, mut next) = (Vec::new(), Some(id));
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
    let (mut decoder, mut bytes) = (DCtx::create(), Vec::new());
    for (_, size, data) in chain.iter().rev() {
        let mut decoded = Vec::with_capacity(*size as usize);
        decoder
            .decompress_using_dict(&mut decoded, data, &bytes)
            .map_err(|_| ContentError::Damaged)?;
        bytes = decoded;
    }
    let is_whole = chain
        .first()
        .is_some_and(|(hash, ..)| blake3::hash(&bytes) == *hash);
    is_whole.then_some(bytes).ok_or(ContentError::Damaged)
}

/// Writes the contents of one transaction.
#[derive(Default)]
pub(super) struct ContentWriter {
    encoder: Option<CCtx<'static>>,
    /// Recent bases, as a file is mostly changed again soon.
    cache: HashMap<ContentId, Vec<u8>>,
    cached_bytes: usize,
}

impl ContentWriter {
    /// Gives no id for a content that is too large.
    pub fn keep(
        &mut self,
        db: &Connection,
        blob: &Blob,
        base: Option<ContentId>,
    ) -> Result<Option<ContentId>> {
        if blob.bytes().len() > MAX_CONTENT_BYTES {
            return Ok(None);
        }
        if let Some(known) =
            db.value("SELECT id FROM air_content WHERE hash = ?1", [blob.hash()])?
        {
            return Ok(Some(known));
        }
        let base = base
            .map(|base| self.usable_base(db, base))
            .transpose()?
            .flatten();
        let data = self.encode(blob.bytes(), base.map(|(id, _)| id))?;
        db.run(
            "INSERT INTO air_content (hash, size, base, depth, data) VALUES (?1, ?2, ?3, ?4, ?5)",
            params![
                blob.hash(),
                blob.bytes().len() as i64,
                base.map(|(id, _)| id),
                base.map_or(0, |(_, depth)| depth + 1),
                data
            ],
        )?;
        Ok(Some(ContentId(db.last_insert_rowid())))
    }

    pub fn remember(&mut self, id: ContentId, bytes: Vec<u8>) {
        if self.cached_bytes > CACHE_BYTES {
            self.cache.clear();
            self.cached_bytes = 0;
        }
        self.cached_bytes += bytes.len();
        self.cache.insert(id, bytes);
    }

    /// The content with its depth, now in the cache, unless it is damaged or its chain is full.
    fn usable_base(&mut self, db: &Connection, id: ContentId) -> Result<Option<(ContentId, u32)>> {
        let depth: Option<u32> = db.value("SELECT depth FROM air_content WHERE id = ?1", [id])?;
        let Some(depth) = depth.filter(|depth| depth + 1 < MAX_CHAIN) else {
            return Ok(None);
        };
        if !self.cache.contains_key(&id) {
            match content(db, id) {
                Ok(bytes) => self.remember(id, bytes),
                Err(ContentError::Damaged) => return Ok(None),
                Err(ContentError::Sqlite(cause)) => return Err(cause),
            }
        }
        // zstd would take a prefix that starts like this for a trained dictionary.
        let looks_trained = self.cache[&id].starts_with(&zstd_safe::MAGIC_DICTIONARY.to_le_bytes());
        Ok((!looks_trained).then_some((id, depth)))
    }

    fn encode(&mut self, bytes: &[u8], base: Option<ContentId>) -> Result<Vec<u8>> {
        let prefix = base.map_or(&[][..], |base| &self.cache[&base]);
        let mut data = Vec::with_capacity(zstd_safe::compress_bound(bytes.len()));
        let encoder = self.encoder.get_or_insert_with(CCtx::create);
        match encoder.compress_using_dict(&mut data, bytes, prefix, LEVEL) {
            Ok(_) => Ok(data),
            Err(code) => Err(rusqlite::Error::ToSqlConversionFailure(
                zstd_safe::get_error_name(code).into(),
            )),
        }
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
                Ok(bytes) => self.encode(&bytes, None)?,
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
