//! Hashes of the part of a log that was read, by which a later run tells an append from a rewrite.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::model::Key;

const HEAD_BYTES: usize = 4096;
const MIN_TAIL_BYTES: usize = 4096;
/// A blake3 state cannot be saved, so all before the tail is hashed as a chain of blocks, which can be continued.
const BLOCK_BYTES: usize = 64 << 10;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub offset: u64,
    head: Key,
    blocks: Key,
    tail: Key,
}

#[derive(Default)]
pub struct Consumed {
    offset: u64,
    head: Vec<u8>,
    blocks: Key,
    tail: Vec<u8>,
}

impl Consumed {
    pub fn push(&mut self, mut bytes: &[u8]) {
        self.head
            .extend(bytes.iter().take(HEAD_BYTES - self.head.len()));
        self.offset += bytes.len() as u64;
        while !bytes.is_empty() {
            let (now, later) = bytes.split_at(
                bytes
                    .len()
                    .min(BLOCK_BYTES + MIN_TAIL_BYTES - self.tail.len()),
            );
            self.tail.extend_from_slice(now);
            if self.tail.len() == BLOCK_BYTES + MIN_TAIL_BYTES {
                self.blocks = Key::of(&[&self.tail[..BLOCK_BYTES], &self.blocks.0.to_le_bytes()]);
                self.tail.drain(..BLOCK_BYTES);
            }
            bytes = later;
        }
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint {
            offset: self.offset,
            head: Key::of(&[&self.head]),
            blocks: self.blocks,
            tail: Key::of(&[&self.tail]),
        }
    }

    /// Goes on from `known`, if the file still starts with what was read. `thorough` checks every byte of that.
    pub fn resume(path: &Path, known: &Fingerprint, thorough: bool) -> io::Result<Option<Self>> {
        let mut file = File::open(path)?;
        let mut consumed = Self::default();
        if !thorough {
            let block = BLOCK_BYTES as u64;
            consumed.offset = known.offset.saturating_sub(MIN_TAIL_BYTES as u64) / block * block;
            if consumed.offset > 0 {
                consumed.blocks = known.blocks;
                file.by_ref()
                    .take(HEAD_BYTES as u64)
                    .read_to_end(&mut consumed.head)?;
                file.seek(SeekFrom::Start(consumed.offset))?;
            }
        }
        io::copy(
            &mut io::BufReader::with_capacity(
                BLOCK_BYTES,
                file.take(known.offset - consumed.offset),
            ),
            &mut consumed,
        )?;
        Ok((consumed.fingerprint() == *known).then_some(consumed))
    }
}

impl io::Write for Consumed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_check_sees_both_ends_and_the_thorough_one_the_middle() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for length in [
            1,
            5000,
            BLOCK_BYTES + MIN_TAIL_BYTES - 1,
            BLOCK_BYTES + MIN_TAIL_BYTES,
            5 * BLOCK_BYTES + 7,
        ] {
            let content: Vec<u8> = (0..length).map(|index| (index % 251) as u8).collect();
            let mut consumed = Consumed::default();
            content.chunks(1000).for_each(|piece| consumed.push(piece));
            let resumes = |changed: Option<usize>, thorough| {
                let mut grown = [&content[..], b"more"].concat();
                changed.inspect(|at| grown[*at] ^= 1);
                std::fs::write(file.path(), grown).unwrap();
                Consumed::resume(file.path(), &consumed.fingerprint(), thorough)
                    .unwrap()
                    .is_some()
            };
            assert!(resumes(None, false) && resumes(None, true), "{length}");
            assert!(
                !resumes(Some(0), false) && !resumes(Some(length - 1), false),
                "{length}"
            );
            assert!(!resumes(Some(length / 2), true), "{length}");
        }
    }
}
