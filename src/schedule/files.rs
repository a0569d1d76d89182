//! Changes to files that can be taken back.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};

use crate::store::create_private;

#[derive(Default)]
pub struct Changes {
    /// Each file with what it held, if it was there.
    files: Vec<(PathBuf, Option<Vec<u8>>)>,
    new_folders: Vec<PathBuf>,
}

impl Changes {
    /// Leaves `text` in a file of the owner's alone, or with None, no file.
    pub fn set(&mut self, path: &Path, text: Option<&str>) -> Result<()> {
        let former = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            read => Some(read.with_context(|| format!("cannot read {}", path.display()))?),
        };
        self.files.push((path.to_owned(), former));
        let missing = path.ancestors().skip(1).filter(|folder| !folder.exists());
        self.new_folders.extend(missing.map(Path::to_owned));
        replace(path, text.map(str::as_bytes))
    }

    /// Puts back all that it can, and gives the first failure.
    pub fn undo(mut self) -> Result<()> {
        let restored: Vec<Result<()>> = (self.files.iter().rev())
            .map(|(path, former)| replace(path, former.as_deref()))
            .collect();
        self.new_folders.sort();
        for folder in self.new_folders.iter().rev() {
            // One that something else has filled meanwhile stays.
            let _ = fs::remove_dir(folder);
        }
        restored.into_iter().collect()
    }
}

/// A new file, as the old one may be open to others.
fn replace(path: &Path, bytes: Option<&[u8]>) -> Result<()> {
    delete(path)?;
    let Some(bytes) = bytes else { return Ok(()) };
    create_private(path)
        .and_then(|mut file| file.write_all(bytes))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Says whether the file was there.
pub fn delete(path: &Path) -> Result<bool> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        removed => removed
            .map(|()| true)
            .with_context(|| format!("cannot remove {}", path.display())),
    }
}
