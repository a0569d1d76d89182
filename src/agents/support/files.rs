//! Finding and reading the files of a store.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::IgnoredAny;

use super::lines::{Line, Lines};
use super::repair;
use super::transcript::Transcript;
use crate::agents::ReadError;
use crate::ledger::{Content, MAX_CONTENT_BYTES};
use crate::model::ContentLoss;

/// A store that is rewritten whole is read whole at each change.
pub const MAX_DOCUMENT_BYTES: u64 = 512 << 20;

/// The entries of a folder, in order. None if it is missing.
pub fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(folder) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        Err(cause) => {
            return Err(io::Error::new(
                cause.kind(),
                format!("{}: {cause}", folder.display()),
            ));
        }
        Ok(entries) => entries,
    };
    let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    Ok(paths)
}

/// The same, for a folder that need not be readable.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    list(folder).unwrap_or_default()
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

/// A copy of a file may have its extension in any case.
pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// The name up to its first dot.
pub fn stem(path: &Path) -> &str {
    name(path).split('.').next().unwrap_or_default()
}

/// Refuses a file that is too large, before anything reads it.
pub fn open_document(path: &Path) -> Result<File, ReadError> {
    let file = open_regular(path)?;
    if file.metadata()?.len() > MAX_DOCUMENT_BYTES {
        return Err(ReadError::Damaged(format!(
            "it is larger than {} MiB",
            MAX_DOCUMENT_BYTES >> 20
        )));
    }
    Ok(file)
}

/// The file as UTF-8.
pub fn decoded(file: File) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .encoding(Some(UTF_8))
        .bom_override(true)
        .build(file)
}

/// A whole file as text.
pub fn read_text(path: &Path) -> Result<String, ReadError> {
    let file = open_document(path)?;
    let mut text = String::with_capacity(file.metadata()?.len() as usize);
    decoded(file).read_to_string(&mut text)?;
    // A crash can leave zero bytes where the rest of the file was to go.
    text.truncate(text.trim_end_matches('\0').len());
    Ok(text)
}

/// An agent's own copy of a file.
pub fn read_backup(folder: &Path, name: &str) -> Result<Content, ContentLoss> {
    let stays_inside = Path::new(name)
        .components()
        .all(|part| matches!(part, Component::Normal(_)));
    let file = stays_inside
        .then(|| open_regular(&folder.join(name)).ok())
        .flatten();
    let mut bytes = Vec::new();
    match file.map(|file| {
        file.take(MAX_CONTENT_BYTES as u64 + 1)
            .read_to_end(&mut bytes)
    }) {
        Some(Ok(size)) if size <= MAX_CONTENT_BYTES => Ok(Content::exact(bytes)),
        Some(Ok(_)) => Err(ContentLoss::TooLarge),
        _ => Err(ContentLoss::MissingBackup),
    }
}

/// A folder that one value of a settings file names. Nothing else of the file is kept.
pub fn folder_in_settings(file: &Path, keys: &[&str]) -> Option<PathBuf> {
    let text = read_text(file)
        .ok()
        .filter(|text| keys.iter().all(|key| text.contains(key)))?;
    let settings: serde_json::Value =
        jsonc_parser::parse_to_serde_value(&text, &Default::default()).ok()?;
    keys.iter()
        .try_fold(&settings, |value, key| value.get(key))?
        .as_str()
        .map(PathBuf::from)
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
        Err(error) => Err(not_whole(path, &error)),
    }
}

pub fn not_whole(path: &Path, error: &serde_json::Error) -> ReadError {
    ReadError::Incomplete(format!("{} is not whole JSON: {error}", name(path)))
}

/// A file that only adds detail, so that its absence or damage costs nothing else.
pub fn read_optional(path: &Path) -> String {
    read_text(path).unwrap_or_default()
}

/// Hands the records of a JSON Lines file to `read`, with their line numbers, from the line `first` on.
pub fn for_each_line(
    path: &Path,
    first: i64,
    out: &mut Transcript<'_>,
    mut read: impl FnMut(&str, i64, &mut Transcript<'_>) -> serde_json::Result<()>,
) -> Result<(), ReadError> {
    open_regular(path)?;
    let mut lines = Lines::open(path, 0)?;
    let mut number = first - 1;
    for _ in 0..number {
        lines.skip()?;
    }
    while let Some(line) = lines.next()? {
        let problem = match line {
            Line::TooLong {
                is_first: false, ..
            } => continue,
            Line::TooLong { .. } => Some("the line is too long".to_owned()),
            Line::Whole(bytes) if !bytes.ends_with(b"\n") && !repair::is_complete(bytes) => None,
            Line::Whole(bytes) => {
                repair::for_each_record(bytes, |record| read(record, number + 1, out)).err()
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
