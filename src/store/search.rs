//! Looks through all stored contents for a text. There is no index: one made inserts several times slower.

use std::collections::HashMap;

use rayon::prelude::*;
use rusqlite::{Connection, Result};
use zstd::zstd_safe::DCtx;

use super::Statements;
use super::contents::MAX_CHAIN;
use crate::ledger::{ContentId, MAX_CONTENT_BYTES};

/// So many compressed bytes are read before the threads take them.
const BATCH_BYTES: usize = 2 << 20;

/// A content, with the versions that were compressed against it.
struct Packed {
    id: ContentId,
    size: usize,
    data: Vec<u8>,
    later: Vec<Packed>,
}

/// The contents whose bytes pass the test. Each is decoded once, and a damaged one is passed over.
pub fn contents_matching(
    db: &Connection,
    is_match: &(dyn Fn(&[u8]) -> bool + Sync),
) -> Result<Vec<ContentId>> {
    let mut later: HashMap<Option<ContentId>, Vec<ContentId>> = HashMap::new();
    db.rows("SELECT id, base FROM air_content", [], |row| {
        later.entry(row.get(1)?).or_default().push(row.get(0)?);
        Ok(())
    })?;
    let search = |batch: Vec<Packed>| -> Vec<ContentId> {
        let in_chain = |decoder: &mut DCtx<'static>, first: Packed| {
            let mut found = Vec::new();
            first.search(&[], decoder, is_match, &mut found);
            found
        };
        batch
            .into_par_iter()
            .map_init(DCtx::create, in_chain)
            .flatten_iter()
            .collect()
    };
    let mut found = Vec::new();
    let mut batch = Vec::new();
    let mut bytes = 0;
    for first in later.get(&None).into_iter().flatten() {
        batch.extend(load(db, *first, &later, 1, &mut bytes)?);
        if bytes >= BATCH_BYTES {
            found.extend(search(std::mem::take(&mut batch)));
            bytes = 0;
        }
    }
    found.extend(search(batch));
    Ok(found)
}

fn load(
    db: &Connection,
    id: ContentId,
    later: &HashMap<Option<ContentId>, Vec<ContentId>>,
    depth: u32,
    bytes: &mut usize,
) -> Result<Option<Packed>> {
    let row: Option<(u32, Vec<u8>)> = db.row(
        "SELECT size, data FROM air_content WHERE id = ?1",
        [id],
        |row| row.try_into(),
    )?;
    let Some((size, data)) =
        row.filter(|(size, _)| depth <= MAX_CHAIN && *size as usize <= MAX_CONTENT_BYTES)
    else {
        return Ok(None);
    };
    *bytes += data.len();
    let mut packed = Packed {
        id,
        size: size as usize,
        data,
        later: Vec::new(),
    };
    for next in later.get(&Some(id)).into_iter().flatten() {
        packed
            .later
            .extend(load(db, *next, later, depth + 1, bytes)?);
    }
    Ok(Some(packed))
}

impl Packed {
    fn search(
        self,
        base: &[u8],
        decoder: &mut DCtx<'static>,
        is_match: &dyn Fn(&[u8]) -> bool,
        found: &mut Vec<ContentId>,
    ) {
        let mut bytes = Vec::with_capacity(self.size);
        if decoder
            .decompress_using_dict(&mut bytes, &self.data, base)
            .is_err()
        {
            return;
        }
        found.extend(is_match(&bytes).then_some(self.id));
        for next in self.later {
            next.search(&bytes, decoder, is_match, found);
        }
    }
}
