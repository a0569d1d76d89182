//! The least that an ingest must do: read each line of a history, hash it, and check that it is JSON.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::de::IgnoredAny;

/// The JSON Lines files below `folder`.
pub fn logs_in(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    let files = entries.map(walkdir::DirEntry::into_path);
    files
        .filter(|file| file.extension().is_some_and(|ending| ending == "jsonl"))
        .collect()
}

/// Gives the number of lines that are JSON.
pub fn read(logs: &[PathBuf]) -> usize {
    logs.par_iter()
        .with_max_len(1)
        .map(|log| read_one(log))
        .sum()
}

fn read_one(log: &Path) -> usize {
    let mut file = File::open(log).unwrap();
    let mut hasher = blake3::Hasher::new();
    let mut buffer = Vec::new();
    let mut valid = 0;
    loop {
        let carried = buffer.len();
        if file
            .by_ref()
            .take(256 << 10)
            .read_to_end(&mut buffer)
            .unwrap()
            == 0
        {
            break;
        }
        hasher.update(&buffer[carried..]);
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &buffer[carried..]).map(|at| carried + at) {
            valid += usize::from(serde_json::from_slice::<IgnoredAny>(&buffer[start..end]).is_ok());
            start = end + 1;
        }
        buffer.drain(..start);
    }
    std::hint::black_box(hasher.finalize());
    valid
}
