//! Puts one file on the disk: whole or not at all, inside its bounds, and never in the place of other work.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use super::version::{Body, Form};
use crate::model::vocabulary;
use crate::snapshot::SQLITE_LOGS;

const ASIDE_SUFFIX: &str = ".before-recover";
const DRAFT_PREFIX: &str = ".air-draft-";

/// What becomes of a different file that is in the place.
#[derive(Clone, Copy)]
pub enum Occupant<'a> {
    Keep,
    /// It is replaced, and stays beside the new one under another name.
    KeepBeside,
    /// It is replaced or removed if it passes this test at the last moment. The caller has stored it.
    ReplaceIf(&'a dyn Fn(&Path) -> bool),
}

vocabulary! {
    OnDisk, "state on the disk" { Same = "same", Differs = "differs", Missing = "missing" }
}

pub struct Placement<'a> {
    /// Nothing is written outside this folder. It is trusted, so links on the way to it are followed.
    pub bounds: &'a Path,
    /// The file's place below `bounds`, with forward slashes. It is not trusted.
    pub inner: &'a str,
    pub occupant: Occupant<'a>,
    /// Only its owner may read it.
    pub is_private: bool,
}

pub enum Written {
    New(PathBuf),
    Replaced {
        path: PathBuf,
        kept_as: PathBuf,
    },
    AlreadyThere(PathBuf),
    /// Something else is there, and was left alone.
    Occupied(PathBuf),
}

pub fn write(placement: &Placement<'_>, body: &Body, form: Form) -> io::Result<Written> {
    let mut made = Vec::new();
    let written = prepare(placement, &mut made).and_then(|path| put(placement, path, body, form));
    if written.is_err() {
        made.iter()
            .rev()
            .for_each(|folder| drop(fs::remove_dir(folder)));
    }
    written
}

/// Removes the file, if it is the one that the placement expects.
pub fn remove(placement: &Placement<'_>) -> io::Result<Written> {
    let path = placement.bounds.join(placement.inner);
    if path.symlink_metadata().is_err() {
        return Ok(Written::AlreadyThere(path));
    }
    let path = prepare(placement, &mut Vec::new())?;
    match placement.occupant {
        Occupant::ReplaceIf(is_expected) if is_expected(&path) => {
            fs::remove_file(&path).map(|()| Written::New(path))
        }
        _ => Ok(Written::Occupied(path)),
    }
}

/// Removes the drafts that a run which was killed has left beside these files.
pub fn clear_drafts<'a>(files: impl Iterator<Item = &'a Path>) {
    let folders: BTreeSet<&Path> = files.filter_map(Path::parent).collect();
    for entry in folders
        .into_iter()
        .flat_map(fs::read_dir)
        .flatten()
        .flatten()
    {
        if entry
            .file_name()
            .as_encoded_bytes()
            .starts_with(DRAFT_PREFIX.as_bytes())
        {
            // A draft holds nothing that air does not have.
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// How what is at `path` compares with a copy. Without all of the copy's bytes, any file differs.
pub fn compare(path: &Path, copy: Option<(&Body, Form)>) -> OnDisk {
    match path.symlink_metadata() {
        Ok(_) if !path.is_absolute() => OnDisk::Missing,
        Ok(found)
            if copy
                .is_some_and(|(body, form)| holds(path, &found, body, form).unwrap_or(false)) =>
        {
            OnDisk::Same
        }
        Ok(_) => OnDisk::Differs,
        Err(_) => OnDisk::Missing,
    }
}

/// Makes the folders on the way, notes them in `made`, and gives the file's path.
fn prepare(placement: &Placement<'_>, made: &mut Vec<PathBuf>) -> io::Result<PathBuf> {
    let is_name = |name: &&str| {
        let mut parts = Path::new(name).components();
        matches!(
            (parts.next(), parts.next()),
            (Some(Component::Normal(_)), None)
        ) && !(cfg!(windows) && name.contains(':'))
    };
    let names: Vec<&str> = placement.inner.split('/').collect();
    let (Some((name, folders)), true) = (names.split_last(), names.iter().all(is_name)) else {
        return Err(io::Error::other(format!(
            "its path leads out of {}",
            placement.bounds.display()
        )));
    };
    let missing = placement
        .bounds
        .ancestors()
        .take_while(|folder| !folder.as_os_str().is_empty() && !folder.exists());
    made.extend(missing.map(Path::to_owned));
    made.reverse();
    fs::create_dir_all(placement.bounds)?;
    let mut path = placement.bounds.to_owned();
    for folder in folders {
        path.push(folder);
        match path.symlink_metadata() {
            Ok(found) if found.is_dir() => {}
            Ok(found) if found.is_symlink() => {
                if !path.canonicalize().is_ok_and(|real| {
                    placement
                        .bounds
                        .canonicalize()
                        .is_ok_and(|bounds| real.starts_with(bounds))
                }) {
                    return Err(io::Error::other(format!(
                        "{} is a link that leads out of {}",
                        path.display(),
                        placement.bounds.display()
                    )));
                }
            }
            Ok(_) => {
                return Err(io::Error::other(format!(
                    "{} is not a folder",
                    path.display()
                )));
            }
            Err(_) => {
                fs::create_dir(&path)?;
                made.push(path.clone());
            }
        }
    }
    Ok(path.join(name))
}

fn put(placement: &Placement<'_>, path: PathBuf, body: &Body, form: Form) -> io::Result<Written> {
    let present = path.symlink_metadata().ok();
    match &present {
        Some(found) if holds(&path, found, body, form)? => return Ok(Written::AlreadyThere(path)),
        Some(found) if found.is_dir() => {
            return Err(io::Error::other(format!("{} is a folder", path.display())));
        }
        Some(_) if matches!(placement.occupant, Occupant::Keep) => {
            return Ok(Written::Occupied(path));
        }
        _ => {}
    }
    let folder = path.parent().unwrap_or(placement.bounds);
    // The error would name the draft, which the user knows nothing of.
    let draft =
        draft(folder, body, form, placement.is_private, present.as_ref()).map_err(|error| {
            match error.kind() {
                io::ErrorKind::Other => error,
                kind => kind.into(),
            }
        })?;
    if let Occupant::ReplaceIf(is_expected) = placement.occupant {
        match present {
            _ if !is_expected(&path) => return Ok(Written::Occupied(path)),
            Some(_) => draft.persist(&path)?,
            None => draft.persist_noclobber(&path)?,
        }
        return Ok(Written::New(path));
    }
    let is_taken = |name: &Path| {
        ["", SQLITE_LOGS[0], SQLITE_LOGS[2]]
            .iter()
            .any(|log| with_suffix(name, log).symlink_metadata().is_ok())
    };
    let mut names = (1..).map(|n| {
        with_suffix(
            &path,
            &if n == 1 {
                ASIDE_SUFFIX.to_owned()
            } else {
                format!("{ASIDE_SUFFIX}-{n}")
            },
        )
    });
    let kept_as = names.find(|name| !is_taken(name)).unwrap_or_default();
    // SQLite would apply the logs of the database that is or was there to this one.
    let is_database = crate::text::is_sqlite(&draft) || crate::text::is_sqlite(&path);
    let move_logs = || {
        let mut logs = SQLITE_LOGS
            .iter()
            .filter(|log| is_database && with_suffix(&path, log).exists());
        logs.try_for_each(|log| fs::rename(with_suffix(&path, log), with_suffix(&kept_as, log)))
    };
    if present.is_none() {
        move_logs()?;
        draft.persist_noclobber(&path)?;
        return Ok(Written::New(path));
    }
    // With a second name for the old file, its place is never empty. Not every file system has those.
    fs::hard_link(&path, &kept_as).or_else(|_| fs::rename(&path, &kept_as))?;
    if let Err(failure) = draft.persist(&path) {
        let _ = if path.symlink_metadata().is_ok() {
            fs::remove_file(&kept_as)
        } else {
            fs::rename(&kept_as, &path)
        };
        return Err(failure.error);
    }
    move_logs()?;
    Ok(Written::Replaced { path, kept_as })
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn holds(path: &Path, found: &fs::Metadata, body: &Body, form: Form) -> io::Result<bool> {
    Ok(match form {
        Form::Link => {
            found.is_symlink()
                && fs::read_link(path)?.as_os_str().as_encoded_bytes() == &*body.read()?
        }
        _ if !found.is_file() || found.len() != body.size() => false,
        _ => {
            let mut own = blake3::Hasher::new();
            body.write_to(&mut own)?;
            own.finalize()
                == blake3::Hasher::new()
                    .update_reader(fs::File::open(path)?)?
                    .finalize()
        }
    })
}

/// The new file under a name of its own. If its own permissions are not known, it gets those of a file that it replaces.
fn draft(
    folder: &Path,
    body: &Body,
    form: Form,
    is_private: bool,
    replaced: Option<&fs::Metadata>,
) -> io::Result<tempfile::TempPath> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(DRAFT_PREFIX);
    #[cfg(unix)]
    {
        use std::os::unix::ffi::OsStrExt;
        use std::os::unix::fs::{PermissionsExt, symlink};
        if form == Form::Link {
            let bytes = body.read()?;
            return Ok(builder
                .make_in(folder, |path| {
                    symlink(std::ffi::OsStr::from_bytes(&bytes), path)
                })?
                .into_temp_path());
        }
        let mode = match form {
            Form::Executable => 0o777,
            Form::WithMode(_) => 0o600,
            _ => 0o666,
        };
        builder.permissions(fs::Permissions::from_mode(if is_private {
            mode & 0o700
        } else {
            mode
        }));
    }
    #[cfg(not(unix))]
    let _ = is_private;
    let mut file = builder.tempfile_in(folder)?;
    body.write_to(file.as_file_mut())?;
    #[cfg(unix)]
    if let Form::WithMode(mode) = form {
        use std::os::unix::fs::PermissionsExt;
        // Others get no more than the file that it replaces gives them.
        let allowed = match replaced.filter(|replaced| replaced.is_file()) {
            _ if is_private => 0,
            Some(replaced) => replaced.permissions().mode() & 0o077,
            None => 0o077,
        };
        // Some file systems have no permissions, and the bytes matter more.
        let _ = file
            .as_file()
            .set_permissions(fs::Permissions::from_mode(mode & (0o700 | allowed)));
    }
    if let Some(replaced) = replaced.filter(|replaced| replaced.is_file()) {
        if form == Form::Plain {
            file.as_file().set_permissions(replaced.permissions())?;
        }
        file.as_file().sync_all()?;
    }
    Ok(file.into_temp_path())
}
