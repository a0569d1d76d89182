//! Finds the bytes of a saved file, and checks that they are the right ones.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::folder::{LINKS, OBJECTS};
use super::{Held, SavedFile, Snapshot, Stat, private};
use crate::git::Objects;
use crate::model::Timestamp;

/// `check` hashes a copy up to this size. A larger one is hashed when it is written out.
const MAX_CHECKED_BYTES: u64 = 1 << 20;

impl Snapshot {
    /// The file in air's own folder that holds the bytes, or would.
    pub(super) fn place_of(&self, held: &Held) -> Option<PathBuf> {
        let is_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric());
        match held {
            Held::Object { hash } if is_name(hash) => Some(self.home.join(OBJECTS).join(hash)),
            Held::Copy { number, .. } => Some(self.place.join(number.to_string())),
            Held::HardLink { name, .. } if is_name(name) => Some(self.home.join(LINKS).join(name)),
            Held::Git { blob, .. } if is_name(blob) => Some(rescued(&self.home, blob)),
            _ => None,
        }
    }

    /// For a link, the bytes are its target.
    pub fn read(&self, file: &SavedFile) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.write_to(file, &mut bytes)?;
        Ok(bytes)
    }

    /// After an error, what was written must be thrown away.
    pub fn write_to(&self, file: &SavedFile, out: &mut dyn Write) -> io::Result<()> {
        match &file.held {
            Held::Object { hash } | Held::Copy { hash, .. } => {
                let mut both = HashingWriter {
                    out,
                    hasher: blake3::Hasher::new(),
                };
                io::copy(&mut self.open(file)?, &mut both)?;
                if both.hasher.finalize().to_hex().as_str() == hash {
                    Ok(())
                } else {
                    Err(damaged())
                }
            }
            Held::HardLink { .. } => io::copy(&mut self.open(file)?, out).map(drop),
            Held::Link { target } => out.write_all(target.as_bytes()),
            Held::Git { objects, blob } => {
                let bytes = with_objects(objects, |objects| objects.blob_of_any_size(blob))
                    .or_else(|| {
                        fs::read(self.place_of(&file.held)?)
                            .ok()
                            .filter(|bytes| crate::git::has_hash(bytes, blob))
                    });
                match bytes {
                    Some(bytes) if bytes.len() as u64 == file.size => out.write_all(&bytes),
                    // Git converts such a file, as with `autocrlf` or LFS.
                    Some(_) => Err(io::Error::other("git holds it only in another form")),
                    None => Err(io::Error::other(format!(
                        "git held it as {blob}, and no longer does"
                    ))),
                }
            }
            Held::Omitted { reason } => Err(io::Error::other(reason.clause())),
        }
    }

    /// Whether the bytes can be had, at a small cost however large they are.
    pub fn check(&self, file: &SavedFile) -> io::Result<()> {
        match &file.held {
            held if held.is_copy() && file.size > MAX_CHECKED_BYTES => self.open(file).map(drop),
            Held::Git { objects, blob }
                if with_objects(objects, |objects| objects.size_of(blob)) == Some(file.size) =>
            {
                Ok(())
            }
            _ => self.write_to(file, &mut io::sink()),
        }
    }

    /// Whether air's own copy is still there. Nothing is read.
    pub fn has_copy(&self, file: &SavedFile) -> bool {
        self.place_of(&file.held)
            .and_then(|place| fs::metadata(place).ok())
            .is_some_and(|copy| copy.len() == file.size)
    }

    /// Whether the disk still has these bytes at the file's path.
    pub fn is_on_disk(&self, file: &SavedFile) -> bool {
        let place = Path::new(&file.path);
        let Ok(now) = Stat::at(place).map(|stat| super::sqlite::with_log(place, stat)) else {
            return false;
        };
        if file.stamp == Some(now.stamp) && now.changed_at() < self.time {
            return true;
        }
        match &file.held {
            Held::Link { target } => {
                fs::read_link(place).is_ok_and(|own| super::escaped(&own) == *target)
            }
            _ if now.size != file.size || !place.is_file() => false,
            Held::Object { hash } | Held::Copy { hash, .. } => {
                super::keeper::hash_file(place).is_ok_and(|own| own == *hash)
            }
            Held::Git { blob, .. } => {
                fs::read(place).is_ok_and(|bytes| crate::git::has_hash(&bytes, blob))
            }
            Held::HardLink { .. } | Held::Omitted { .. } => {
                Timestamp::from(now.modified) <= self.time
            }
        }
    }

    /// Copies the blobs that it left to a repository which is about to be removed or pruned.
    pub fn rescue_blobs(&self, is_doomed: impl Fn(&str) -> bool) {
        for file in &self.files {
            if let Held::Git { objects, blob } = &file.held
                && is_doomed(objects)
                && !self.has_copy(file)
                && let Ok(bytes) = self.read(file)
            {
                let _ = private::replace_file(&rescued(&self.home, blob), &bytes);
            }
        }
    }

    fn open(&self, file: &SavedFile) -> io::Result<File> {
        let copy =
            File::open(self.place_of(&file.held).ok_or_else(damaged)?).map_err(
                |error| match error.kind() {
                    io::ErrorKind::NotFound => {
                        io::Error::other("the hook's copy has expired, or has made room for others")
                    }
                    _ => error,
                },
            )?;
        let stat = Stat::of(&copy.metadata()?);
        match &file.held {
            Held::HardLink { modified, .. }
                if stat.size != file.size || stat.modified_millis() != *modified =>
            {
                Err(io::Error::other(
                    "the hook kept the file itself, which has been written to since",
                ))
            }
            _ if stat.size != file.size => Err(damaged()),
            _ => Ok(copy),
        }
    }
}

fn rescued(home: &Path, blob: &str) -> PathBuf {
    home.join(OBJECTS).join(format!("git{blob}"))
}

fn damaged() -> io::Error {
    io::Error::other("the snapshot's copy is damaged")
}

/// The files of a snapshot mostly lie in one repository, so the last that was opened stays open.
fn with_objects<T>(folder: &str, ask: impl FnOnce(&Objects) -> Option<T>) -> Option<T> {
    thread_local! {
        static OPEN: RefCell<Option<(String, Objects)>> = const { RefCell::new(None) };
    }
    // An open pack can still be read after its repository is gone, which the next run could not do.
    if !Path::new(folder).is_dir() {
        return None;
    }
    OPEN.with_borrow_mut(|open| {
        if open.as_ref().is_none_or(|(known, _)| known != folder) {
            *open = Some((
                folder.to_owned(),
                Objects::in_folders([folder.into()].into_iter())?,
            ));
        }
        ask(&open.as_ref()?.1)
    })
}

struct HashingWriter<'a> {
    out: &'a mut dyn Write,
    hasher: blake3::Hasher,
}

impl Write for HashingWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.out.write(bytes)?;
        self.hasher.update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
