//! A snapshot that is being written.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::folder::{DRAFT, Folder, Name};
use super::manifest::{Held, Snapshot, create_private_file, create_private_folder};

/// A smaller file is copied as fast as it is shared.
const MIN_REFLINK_BYTES: u64 = 64 << 10;
const BLOCK_BYTES: u64 = 4096;

/// Dropped without `finish`, it leaves nothing.
pub struct Draft {
    home: Folder,
    folder: tempfile::TempDir,
}

impl Draft {
    pub fn new(home: &Folder) -> io::Result<Self> {
        create_private_folder(home.path())?;
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix(DRAFT).tempdir_in(home.path())?;
        Ok(Self {
            home: home.clone(),
            folder,
        })
    }

    /// Copies a regular file that had `size` bytes, unless it has grown beyond `room`. Gives the size of the copy too.
    pub fn copy(
        &self,
        source: &Path,
        size: u64,
        room: u64,
        number: usize,
    ) -> io::Result<(Held, u64)> {
        let copy = self.place_of(number);
        let mut hasher = blake3::Hasher::new();
        let mut fill = || {
            if size >= MIN_REFLINK_BYTES && reflink_copy::reflink(source, &copy).is_ok() {
                #[cfg(unix)]
                fs::set_permissions(&copy, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
                hasher.update_reader(File::open(&copy)?.take(room + 1))?;
            } else {
                let mut from = File::open(source)?.take(room + 1);
                let mut to = create_private_file(&copy)?;
                let mut buffer = vec![0; size.clamp(BLOCK_BYTES, 1 << 20) as usize];
                while let count @ 1.. = from.read(&mut buffer)? {
                    hasher.update(&buffer[..count]);
                    to.write_all(&buffer[..count])?;
                }
            }
            if hasher.count() > room {
                Err(io::Error::from(io::ErrorKind::FileTooLarge))
            } else {
                Ok(())
            }
        };
        fill().inspect_err(|_| self.abandon(number))?;
        Ok((
            Held::Copy {
                number,
                hash: hasher.finalize().to_hex().to_string(),
            },
            hasher.count(),
        ))
    }

    /// Removes a copy that will not be in the manifest.
    pub fn abandon(&self, number: usize) {
        let _ = fs::remove_file(self.place_of(number));
    }

    /// Makes it a snapshot. If that fails, the copies are removed.
    pub fn finish(&self, mut snapshot: Snapshot) -> io::Result<()> {
        let folder = self.folder.path();
        let time = snapshot.time;
        let copies = snapshot
            .files
            .iter()
            .filter(|file| matches!(file.held, Held::Copy { .. }));
        let bytes: u64 = copies
            .map(|file| file.size.next_multiple_of(BLOCK_BYTES))
            .sum();
        snapshot.folder = folder.to_owned();
        let unique = folder
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .replace(DRAFT, "");
        let published = snapshot.write().and_then(|manifest| {
            let bytes = bytes + manifest.next_multiple_of(BLOCK_BYTES) + BLOCK_BYTES;
            fs::rename(
                folder,
                self.home.place(&Name {
                    time,
                    bytes,
                    unique,
                }),
            )
        });
        published.inspect_err(|_| drop(fs::remove_dir_all(folder)))
    }

    fn place_of(&self, number: usize) -> PathBuf {
        self.folder.path().join(number.to_string())
    }
}
