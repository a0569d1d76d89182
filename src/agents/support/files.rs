//! Finding and reading the files of a store.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;

use super::lines::{Line, Lines};
use super::repair;
use super::transcript::Transcript;
use crate::agents::ReadError;

/// A store that is rewritten whole must be held whole.
const MAX_DOCUMENT_BYTES: u64 = 512 << 20;

/// The entries of a folder, in order. None if it is missing.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

/// The names in a path, from the last. Every run asks this of every file, and `Path::components` is slow.
pub fn names_upward(path: &Path) -> impl Iterator<Item = &str> {
    let names = path
        .as_os_str()
        .as_encoded_bytes()
        .rsplit(|byte| std::path::is_separator(char::from(*byte)));
    names
        .filter(|name| !name.is_empty())
        .map(|name| str::from_utf8(name).unwrap_or_default())
}

pub fn name(path: &Path) -> &str {
    folder_name(path, 0)
}

/// The name of the folder `levels` above the file.
pub fn folder_name(path: &Path, levels: usize) -> &str {
    names_upward(path).nth(levels).unwrap_or_default()
}

/// The name up to its first dot.
pub fn stem(path: &Path) -> &str {
    name(path).split('.').next().unwrap_or_default()
}

/// A whole file as text.
pub fn read_text(path: &Path) -> Result<String, ReadError> {
    let file = open_regular(path)?;
    if file.metadata()?.len() > MAX_DOCUMENT_BYTES {
        return Err(ReadError::Damaged(format!(
            "it is larger than {} MiB",
            MAX_DOCUMENT_BYTES >> 20
        )));
    }
    let mut bytes = Vec::new();
    (&file).read_to_end(&mut bytes)?;
    Ok(match String::from_utf8(bytes) {
        Ok(text) if !text.starts_with('\u{feff}') && !text.contains('\0') => text,
        Ok(text) => crate::text::decode(text.as_bytes())
            .trim_end_matches('\0')
            .to_owned(),
        Err(error) => crate::text::decode(error.as_bytes()).into_owned(),
    })
}

/// Opening a FIFO would wait for a writer.
fn open_regular(path: &Path) -> io::Result<File> {
    if fs::metadata(path)?.is_file() {
        File::open(path)
    } else {
        Err(io::Error::other("not a regular file"))
    }
}

/// A whole file that must be one JSON value.
pub fn read_json(path: &Path) -> Result<String, ReadError> {
    let text = read_text(path)?;
    match serde_json::from_str::<IgnoredAny>(&text) {
        Ok(_) => Ok(text),
        Err(error) => Err(ReadError::Incomplete(format!(
            "{} is not whole JSON: {error}",
            name(path)
        ))),
    }
}

/// A file that only adds detail, so that its absence or damage costs nothing else.
pub fn read_optional(path: &Path) -> String {
    read_text(path).unwrap_or_default()
}

/// Hands every record of a JSON Lines file to `read`, with its line number.
pub fn for_each_line(
    path: &Path,
    out: &mut Transcript<'_>,
    mut read: impl FnMut(&str, i64) -> serde_json::Result<()>,
) -> Result<(), ReadError> {
    open_regular(path)?;
    let mut lines = Lines::open(path, 0)?;
    let mut number = 0;
    while let Some(line) = lines.next()? {
        let problem = match line {
            Line::TooLong {
                is_first: false, ..
            } => continue,
            Line::TooLong { .. } => Some("the line is too long".to_owned()),
            Line::Whole(bytes) if !bytes.ends_with(b"\n") && !repair::is_complete(bytes) => None,
            Line::Whole(bytes) => {
                repair::for_each_record(bytes, |record| read(record, number + 1)).err()
            }
        };
        number += 1;
        if let Some(cause) = problem {
            out.skipped(Some(number), format!("{cause}, in {}", name(path)));
        }
    }
    Ok(())
}

/// The first records of a file, for telling whose it is.
pub fn first_lines(path: &Path) -> io::Result<Vec<String>> {
    const ENOUGH: usize = 40;
    let mut lines = Lines::open(path, 0)?;
    let mut found = Vec::new();
    for _ in 0..10_000 {
        match lines.next()? {
            Some(Line::Whole(bytes)) if found.len() < ENOUGH => {
                let _ = repair::for_each_record(bytes, |record| {
                    serde_json::from_str::<IgnoredAny>(record)
                        .map(|_| found.push(record.to_owned()))
                });
            }
            Some(Line::TooLong { .. }) => {}
            _ => break,
        }
    }
    Ok(found)
}
