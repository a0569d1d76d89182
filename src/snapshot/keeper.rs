//! Puts the bytes of files into the store, within the room that one run of the hook gets.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek};
use std::path::{Path, PathBuf};

use super::folder::{LINKS, OBJECTS};
use super::{Folder, Held, Omission, Stamp, Stat, private, sqlite};
use crate::model::Key;
use crate::text;

const MAX_COPIES: usize = 10_000;
const MAX_BYTES: u64 = 256 << 20;
const BLOCK_BYTES: u64 = 4096;
/// A smaller file is read at once. A larger one is hashed first, as the store often has it, and may share its blocks.
const SMALL_BYTES: u64 = 256 << 10;

pub struct Keeper {
    folder: Folder,
    objects: PathBuf,
    /// What is left of three quarters of the disk's free space. The rest is for the manifests, and for the agent.
    disk_room: u64,
    /// The new objects, and their bytes in whole blocks.
    copies: usize,
    added: u64,
    /// A file that is both a call's target and a part of a checkpoint is read once.
    kept: HashMap<Stamp, (Held, u64)>,
}

impl Keeper {
    pub fn new(folder: &Folder) -> Self {
        Self {
            folder: folder.clone(),
            objects: folder.path().join(OBJECTS),
            disk_room: free_space(folder.path()) / 4 * 3,
            copies: 0,
            added: 0,
            kept: HashMap::new(),
        }
    }

    /// The bytes that can still be copied.
    pub fn room(&self) -> u64 {
        MAX_BYTES.saturating_sub(self.added).min(self.disk_room)
    }

    /// Copies a regular file, and gives the copy's size too.
    pub fn keep(&mut self, source: &Path, stat: &Stat) -> Result<(Held, u64), Omission> {
        if let Some(known) = self.kept.get(&stat.stamp) {
            return Ok(known.clone());
        }
        if stat.size > MAX_BYTES {
            return Err(Omission::TooLarge);
        }
        let (hash, size) = self.copy(source, stat).map_err(omission_for)?;
        let kept = (Held::Object { hash }, size);
        self.kept.insert(stat.stamp, kept.clone());
        Ok(kept)
    }

    pub fn keep_bytes(&mut self, bytes: &[u8]) -> Result<Held, Omission> {
        let (hash, _) = self.put(bytes).map_err(omission_for)?;
        Ok(Held::Object { hash })
    }

    /// Gives the file a second name, which takes no time and no room. It is no copy: a later write to the file spoils it.
    pub fn link(&self, source: &Path, stat: &Stat) -> Option<Held> {
        if sqlite::needs_merging(source) {
            return None;
        }
        let name = Key::of(&[format!("{:?}", stat.stamp)]).hex();
        let folder = self.folder.path().join(LINKS);
        private::create_folder(&folder).ok()?;
        match fs::hard_link(source, folder.join(&name)) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => None,
            _ => Some(Held::HardLink {
                name,
                modified: stat.modified_millis(),
            }),
        }
    }

    fn copy(&mut self, source: &Path, stat: &Stat) -> io::Result<(String, u64)> {
        let is_database = text::is_sqlite(source);
        if is_database && sqlite::needs_merging(source) {
            self.check_room(stat.size)?;
            let draft = private::draft_in(&self.objects)?.into_temp_path();
            sqlite::merge(source, &draft)?;
            return self.publish(draft);
        }
        let lock = if is_database {
            sqlite::hold_still(source)?
        } else {
            None
        };
        let mut file = File::open(source)?;
        let before = Stat::of(&file.metadata()?);
        if before.size <= SMALL_BYTES {
            let mut bytes = Vec::with_capacity(before.size as usize + 1);
            file.take(MAX_BYTES).read_to_end(&mut bytes)?;
            return self.put(&bytes);
        }
        let hash = blake3::Hasher::new()
            .update_reader((&file).take(before.size))?
            .finalize()
            .to_hex()
            .to_string();
        if self.has(&hash, before.size) {
            return Ok((hash, before.size));
        }
        self.check_room(before.size)?;
        let mut draft = private::draft_in(&self.objects)?;
        // A clone opens the file again, which would end the lock.
        if lock.is_some() || !clone_over(source, draft.path()) {
            file.rewind()?;
            draft = private::draft_in(&self.objects)?;
            io::copy(&mut (&file).take(before.size), draft.as_file_mut())?;
        }
        let after = Stat::of(&file.metadata()?);
        // What has only grown is a log, whose start is still what it was.
        if after.modified != before.modified && (is_database || after.size <= before.size) {
            return Err(ErrorKind::ResourceBusy.into());
        }
        drop(lock);
        self.publish(draft.into_temp_path())
    }

    fn put(&mut self, bytes: &[u8]) -> io::Result<(String, u64)> {
        let hash = blake3::hash(bytes).to_hex().to_string();
        let place = self.objects.join(&hash);
        let size = bytes.len() as u64;
        // A power cut may have left a damaged object under this name.
        if fs::read(&place).ok().as_deref() != Some(bytes) {
            self.check_room(size)?;
            private::replace_file(&place, bytes)?;
            self.count(size);
        }
        Ok((hash, size))
    }

    fn publish(&mut self, draft: tempfile::TempPath) -> io::Result<(String, u64)> {
        let hash = hash_file(&draft)?;
        let size = fs::metadata(&draft)?.len();
        if !self.has(&hash, size) {
            draft.persist(self.objects.join(&hash))?;
            self.count(size);
        }
        Ok((hash, size))
    }

    fn has(&self, hash: &str, size: u64) -> bool {
        fs::metadata(self.objects.join(hash)).is_ok_and(|object| object.len() == size)
    }

    fn check_room(&self, size: u64) -> io::Result<()> {
        if self.copies >= MAX_COPIES {
            Err(ErrorKind::TooManyLinks.into())
        } else if self.added + size > MAX_BYTES {
            Err(ErrorKind::FileTooLarge.into())
        } else if size.next_multiple_of(BLOCK_BYTES) > self.disk_room {
            Err(ErrorKind::StorageFull.into())
        } else {
            Ok(())
        }
    }

    fn count(&mut self, size: u64) {
        let blocks = size.next_multiple_of(BLOCK_BYTES);
        self.copies += 1;
        self.added += blocks;
        self.disk_room = self.disk_room.saturating_sub(blocks);
    }
}

fn omission_for(error: io::Error) -> Omission {
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Omission::DiskFull,
        ErrorKind::FileTooLarge => Omission::TooLarge,
        ErrorKind::TooManyLinks => Omission::TooMany,
        ErrorKind::ResourceBusy => Omission::InUse,
        _ => Omission::Unreadable,
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.folder.note_added(self.added);
    }
}

pub(super) fn hash_file(file: &Path) -> io::Result<String> {
    Ok(blake3::Hasher::new()
        .update_reader(File::open(file)?)?
        .finalize()
        .to_hex()
        .to_string())
}

/// Replaces `draft` with a file that shares the blocks of `source`, where the file system can.
fn clone_over(source: &Path, draft: &Path) -> bool {
    let clone = || {
        fs::remove_file(draft)?;
        reflink_copy::reflink(source, draft)?;
        #[cfg(unix)]
        fs::set_permissions(draft, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        io::Result::Ok(())
    };
    clone().is_ok()
}

#[cfg(unix)]
#[allow(
    clippy::useless_conversion,
    reason = "the types differ between systems"
)]
pub(super) fn free_space(folder: &Path) -> u64 {
    nix::sys::statvfs::statvfs(folder).map_or(u64::MAX, |disk| {
        u64::from(disk.blocks_available()).saturating_mul(u64::from(disk.fragment_size()))
    })
}

#[cfg(not(unix))]
pub(super) fn free_space(_: &Path) -> u64 {
    u64::MAX
}
