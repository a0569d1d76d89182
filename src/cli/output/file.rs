//! Output that goes to a named file.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Result, bail};

use crate::model::InvalidArgument;
use crate::store::sibling;

/// Writes `path`, or standard output for `-`. A file that was there stays whole unless the new one is complete.
///
/// `is_private`: the text is not masked, so only its owner may read it.
pub fn write_file<T>(
    path: &Path,
    database: &Path,
    is_private: bool,
    write: impl FnOnce(&mut dyn Write) -> Result<T>,
) -> Result<T> {
    let buffered = |out: &mut dyn Write| {
        let mut out = BufWriter::new(out);
        let written = write(&mut out)?;
        out.flush()?;
        anyhow::Ok(written)
    };
    if path == Path::new("-") {
        return buffered(&mut io::stdout().lock());
    }
    let real = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    if ["", "-wal", "-shm"]
        .iter()
        .any(|suffix| sibling(database, suffix) == real)
    {
        bail!(InvalidArgument(format!(
            "{} is the database; choose another file",
            path.display()
        )));
    }
    if holds_history(&real) {
        bail!(InvalidArgument(format!(
            "{} is a database or a transcript; choose another file",
            path.display()
        )));
    }
    let replace = || {
        if let Ok(metadata) = real.metadata() {
            let mut existing = fs::File::options().write(true).open(&real)?;
            if !metadata.is_file() {
                return buffered(&mut existing);
            }
        }
        let folder = real
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        folder.read_dir()?;
        // The error would name the draft, which the user knows nothing of.
        let mut file = draft(folder, is_private).map_err(|error| io::Error::from(error.kind()))?;
        let written = buffered(file.as_file_mut())?;
        file.persist(&real).map_err(|failure| failure.error)?;
        Ok(written)
    };
    replace().map_err(|error| {
        if error.is::<io::Error>() {
            error.context(format!("cannot write {}", path.display()))
        } else {
            error
        }
    })
}

fn holds_history(path: &Path) -> bool {
    crate::text::is_sqlite(path)
        || (path.is_file() && matches!(crate::agents::recognise(path), Ok(Some(_))))
}

fn draft(folder: &Path, is_private: bool) -> io::Result<tempfile::NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(
        if is_private { 0o600 } else { 0o666 },
    ));
    #[cfg(not(unix))]
    let _ = is_private;
    builder.prefix(".air-").tempfile_in(folder)
}
