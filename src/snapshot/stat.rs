//! What the file system says of a file, by which a change shows without reading it.

use std::fs::{self, Metadata};
use std::hash::BuildHasher;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use foldhash::quality::FixedState;
use serde::{Deserialize, Serialize};

use crate::model::{Timestamp, path};

/// A hash of a file's size, times and inode. While it stays the same, so do the bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp(u64);

#[derive(Debug, Clone, Copy)]
pub struct Stat {
    pub size: u64,
    /// The permission bits. A link has none, nor has a file on Windows.
    pub mode: Option<u32>,
    pub is_link: bool,
    pub modified: SystemTime,
    /// When it last changed in any way. On Unix, no program can set this time back.
    pub changed: SystemTime,
    pub stamp: Stamp,
}

impl Stat {
    /// Of the link itself, if `file` is one.
    pub fn at(file: &Path) -> io::Result<Self> {
        Ok(Self::of(&fs::symlink_metadata(file)?))
    }

    pub fn of(metadata: &Metadata) -> Self {
        let modified = metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH);
        let (changed, inode, mode) = unix_facts(metadata).unwrap_or((modified, (0, 0), 0));
        Self {
            size: metadata.len(),
            mode: (cfg!(unix) && !metadata.is_symlink()).then_some(mode & 0o777),
            is_link: metadata.is_symlink(),
            modified,
            changed,
            stamp: Stamp(FixedState::default().hash_one((
                metadata.len(),
                modified,
                changed,
                inode,
            ))),
        }
    }

    /// A SQLite database changes when its log does.
    pub fn with_log(self, log: &Self) -> Self {
        Self {
            changed: self.changed.max(log.changed),
            stamp: Stamp(FixedState::default().hash_one((self.stamp, log.size, log.modified))),
            ..self
        }
    }

    pub(super) fn modified_millis(&self) -> i64 {
        Timestamp::from(self.modified).utc().timestamp_millis()
    }

    pub fn changed_at(&self) -> Timestamp {
        self.changed.into()
    }
}

/// The time of the last change, the device with the inode, and the mode.
#[cfg(unix)]
fn unix_facts(metadata: &Metadata) -> Option<(SystemTime, (u64, u64), u32)> {
    use std::os::unix::fs::MetadataExt;
    let since_epoch = std::time::Duration::new(
        metadata.ctime().try_into().ok()?,
        metadata.ctime_nsec().try_into().ok()?,
    );
    Some((
        SystemTime::UNIX_EPOCH.checked_add(since_epoch)?,
        (metadata.dev(), metadata.ino()),
        metadata.mode(),
    ))
}

#[cfg(not(unix))]
fn unix_facts(_: &Metadata) -> Option<(SystemTime, (u64, u64), u32)> {
    None
}

/// A path on this machine, as transcripts' paths are written.
pub fn path_text(path: &Path) -> String {
    let text = escaped(path);
    if cfg!(windows) {
        path::normalize(text.trim_start_matches(r"\\?\"))
    } else {
        text
    }
}

/// A byte that is not UTF-8 is written as `%E9`, so that names which differ only in such bytes stay apart.
pub fn escaped(path: &Path) -> String {
    let mut text = String::new();
    for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| format!("%{byte:02X}")));
    }
    text
}
