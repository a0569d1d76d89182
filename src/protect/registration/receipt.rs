//! Changes an agent's file, and remembers what it held, so that removing the hook restores it to the byte.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};

use crate::model::Key;
use crate::store::create_private;
use crate::workspace;

#[derive(Serialize, Deserialize)]
pub struct Receipt {
    /// Of the text that air wrote. If the file has changed since, `former` is out of date.
    pub written: Key,
    /// None if there was no file.
    pub former: Option<String>,
    /// The deepest first.
    pub new_folders: Vec<PathBuf>,
}

impl Receipt {
    fn place(file: &Path) -> Result<PathBuf> {
        let name = Key::of(&[file.as_os_str().as_encoded_bytes()]).hex();
        Ok(workspace::base_folders()?
            .data_dir()
            .join(format!("air/protect-{name}.json")))
    }

    /// The receipt for the file, if that still holds what air wrote.
    pub fn of(file: &Path, text: &str) -> Option<Self> {
        let receipt: Self =
            serde_json::from_slice(&fs::read(Self::place(file).ok()?).ok()?).ok()?;
        (receipt.written == Key::of(&[text])).then_some(receipt)
    }

    /// Settings may hold keys, so it is for the owner alone.
    pub fn keep(&self, file: &Path) -> Result<()> {
        Self::discard(file)?;
        let place = Self::place(file)?;
        let json = serde_json::to_vec(self)?;
        create_private(&place)
            .and_then(|mut out| out.write_all(&json))
            .with_context(|| format!("cannot write {}", place.display()))
    }

    pub fn discard(file: &Path) -> Result<()> {
        let place = Self::place(file)?;
        if place.exists() {
            fs::remove_file(&place)
                .with_context(|| format!("cannot remove {}", place.display()))?;
        }
        Ok(())
    }
}

pub fn read(file: &Path) -> Result<Option<String>> {
    match fs::metadata(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        metadata => {
            ensure!(metadata?.is_file(), "it is not a regular file");
            Ok(Some(fs::read_to_string(file)?))
        }
    }
}

/// Whole or not at all, as a running agent may read it. A link stays a link, and the file keeps its permissions.
pub fn write(file: &Path, text: &str) -> Result<()> {
    let real = match fs::canonicalize(file) {
        Ok(real) => real,
        Err(_) => {
            ensure!(!file.is_symlink(), "it is a link that leads nowhere");
            file.to_owned()
        }
    };
    let folder = real.parent().context("it is in no folder")?;
    let permissions = fs::metadata(&real)
        .ok()
        .map(|metadata| metadata.permissions());
    ensure!(
        !permissions.as_ref().is_some_and(fs::Permissions::readonly),
        "it is read-only"
    );
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new()
        .prefix(".air-")
        .tempfile_in(folder)
        .map_err(|error| io::Error::from(error.kind()))?;
    draft.write_all(text.as_bytes())?;
    permissions.map_or(Ok(()), |permissions| {
        draft.as_file().set_permissions(permissions)
    })?;
    draft.as_file().sync_all()?;
    draft.persist(&real).map_err(|failure| failure.error)?;
    Ok(())
}
