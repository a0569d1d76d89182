//! Decides where each file of a plan goes, and notes in the plan how that went.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::cli::{interrupt, output};
use crate::model::{Timestamp, path};
use crate::query::Query;
use crate::query::recover::{Item, Plan, PlannedFile, Progress, WriteStatus};
use crate::recover::{self, Form, Occupant, Placement, Source, State, Written};
use crate::snapshot::path_text;

const PARTIAL_SUFFIX: &str = ".partial";

/// The files that now have their recovered bytes, each with the time of those.
type Restored<'a> = HashMap<&'a str, Option<Timestamp>>;

#[derive(Clone, Copy)]
pub enum Destination<'a> {
    Under(&'a Path),
    InPlace,
}

/// The folder that holds the projects of all the items.
fn common_root(items: &[Item]) -> &str {
    let first = items.first().map_or("", |item| &item.root);
    let mut candidates = [first]
        .into_iter()
        .chain(crate::model::path::ancestors(first));
    candidates
        .find(|folder| {
            items
                .iter()
                .all(|item| path::below(&item.root, folder).is_some())
        })
        .unwrap_or_default()
}

/// The path below `root`. One that has no such place keeps all its names, its drive as a folder.
fn inner_path(file: &str, root: &str) -> String {
    match path::below(file, root).filter(|inner| !inner.is_empty()) {
        Some(inner) => inner.to_owned(),
        None if path::has_drive(file) => file.replacen(':', "", 1),
        None => file.to_owned(),
    }
}

pub fn write_all(
    query: &Query<'_>,
    items: &[Item],
    plan: &mut Plan,
    destination: Destination<'_>,
    replaces: bool,
    progress: Progress<'_>,
) -> Result<()> {
    let root = common_root(items);
    let mut restored = Restored::new();
    plan.command = None;
    interrupt::defer();
    let places: Vec<PathBuf> = items
        .iter()
        .map(|item| match destination {
            Destination::Under(folder) => folder.join(inner_path(&item.path, root)),
            Destination::InPlace => item.path.as_str().into(),
        })
        .collect();
    recover::clear_drafts(places.iter().map(PathBuf::as_path));
    for (done, (item, file)) in items.iter().zip(&mut plan.files).enumerate() {
        progress(done, items.len());
        if interrupt::is_pending() && item.version.body.is_some() {
            add_reason(file, "Not written: the command was interrupted.");
            file.write_status = Some(WriteStatus::Failed);
            continue;
        }
        let written = match write_one(query, item, root, destination, replaces, &restored) {
            Ok(None) => continue,
            Ok(Some(written)) => written,
            Err(error) => {
                let cause = crate::text::causes(&error);
                output::error(&query.mask(&format!("cannot write {}: {cause}", item.path)));
                add_reason(file, &query.mask(&format!("Not written: {cause}.")));
                file.write_status = Some(WriteStatus::Failed);
                continue;
            }
        };
        let shown = |path: &Path| query.mask(&path.to_string_lossy());
        let (status, note) = match &written {
            Written::New(path) => {
                file.written_to = Some(shown(path));
                (WriteStatus::Written, None)
            }
            Written::Replaced { path, kept_as } => {
                (file.written_to, file.kept_as) = (Some(shown(path)), Some(shown(kept_as)));
                (
                    WriteStatus::Replaced,
                    Some(format!("What was there is now {}.", shown(kept_as))),
                )
            }
            Written::AlreadyThere(path) => (
                WriteStatus::AlreadyThere,
                Some(format!(
                    "Not written: {} already has these bytes.",
                    shown(path)
                )),
            ),
            Written::Occupied(path) => (
                WriteStatus::Differs,
                Some(format!(
                    "Not written: {} is there and differs. --force replaces it, and keeps it beside.",
                    shown(path)
                )),
            ),
        };
        note.iter().for_each(|note| add_reason(file, note));
        file.write_status = Some(status);
        if status != WriteStatus::Differs {
            restored.insert(&item.path, item.version.as_of);
        }
    }
    Ok(())
}

fn add_reason(file: &mut PlannedFile, note: &str) {
    file.reason = Some(
        file.reason
            .as_ref()
            .map_or_else(|| note.to_owned(), |reason| format!("{note} {reason}")),
    );
}

fn write_one(
    query: &Query<'_>,
    item: &Item,
    root: &str,
    destination: Destination<'_>,
    replaces: bool,
    restored: &Restored<'_>,
) -> Result<Option<Written>> {
    let version = &item.version;
    let is_partial = item.version.state == State::Partial;
    let Some(body) = &version.body else {
        return Ok(None);
    };
    let (bounds, inner) = match destination {
        Destination::Under(folder) => (
            std::path::absolute(folder)?,
            inner_path(&item.path, root) + if is_partial { PARTIAL_SUFFIX } else { "" },
        ),
        Destination::InPlace if is_partial => {
            bail!("a partial file is never put in place; use --to")
        }
        Destination::InPlace => {
            let bounds = item
                .bounds
                .as_deref()
                .filter(|bounds| Path::new(bounds).is_absolute())
                .context("its project has no place on this machine; use --to")?;
            let target = target_of_link(item);
            let (file, bounds) = match target {
                Some(target) => (
                    target,
                    path_text(&Path::new(item.root.as_str()).canonicalize()?),
                ),
                None => (item.path.to_string(), bounds.to_owned()),
            };
            let inner = path::below(&file, &bounds).with_context(|| {
                format!("{file} lies outside {bounds}; name it by its path, or use --to")
            })?;
            // Git runs what its own folder tells it to.
            if inner
                .split('/')
                .any(|name| name.eq_ignore_ascii_case(".git"))
                && version.source != Some(Source::Snapshot)
            {
                bail!("it lies in git's own folder; name it by its path, or use --to");
            }
            (PathBuf::from(&bounds), inner.to_owned())
        }
    };
    // SQLite applies a log to whichever database it finds beside it. A database sorts before its logs, so it has had its turn.
    if let Some(suffix) = crate::snapshot::SQLITE_LOGS
        .iter()
        .find(|suffix| item.path.ends_with(**suffix))
        && let Some((database, name)) = item
            .path
            .strip_suffix(suffix)
            .zip(inner.strip_suffix(suffix))
        && bounds.join(name).is_file()
        && restored.get(database) != Some(&version.as_of)
        && version.source == Some(Source::Snapshot)
    {
        bail!("it is the log of another version of {name}, and would damage the one that is there");
    }
    let placement = Placement {
        bounds: &bounds,
        inner: &inner,
        occupant: if replaces {
            Occupant::KeepBeside
        } else {
            Occupant::Keep
        },
        is_private: query.is_secret_file(&item.path)?,
    };
    let place = bounds.join(&inner);
    if matches!(destination, Destination::InPlace) && leads_to_no_repository(&place, body) {
        return Ok(None);
    }
    let written = recover::write(&placement, body, version.form)?;
    // Git needs these folders even when they are empty, and a snapshot keeps only files.
    if place.ends_with(".git/HEAD") {
        for folder in ["refs", "objects"] {
            std::fs::create_dir_all(place.with_file_name(folder))?;
        }
    }
    Ok(Some(written))
}

/// The file that the item's path leads to, if that was a link already when its bytes were seen. They are then that file's bytes.
fn target_of_link(item: &Item) -> Option<String> {
    let place = Path::new(item.path.as_str());
    let link = place
        .symlink_metadata()
        .ok()
        .filter(|found| found.is_symlink())?;
    let is_older = Timestamp::from(link.modified().ok()?) <= item.version.as_of?;
    if item.version.form == Form::Link || !is_older {
        return None;
    }
    Some(path_text(&place.canonicalize().ok()?))
}

/// A linked work tree's `.git` is a file that names a folder in its repository. Without that folder it only makes git fail there.
fn leads_to_no_repository(place: &Path, body: &recover::Body) -> bool {
    let target = || {
        Some(
            String::from_utf8_lossy(&body.small_bytes()?)
                .strip_prefix("gitdir:")?
                .trim()
                .to_owned(),
        )
    };
    place.ends_with(".git") && target().is_some_and(|target| !place.with_file_name(target).exists())
}

/// One patch for all the whole files. Its paths start at the top of their project.
pub fn patch(items: &[Item], plan: &Plan, shown: &dyn Fn(&[u8]) -> Vec<u8>) -> Result<Vec<u8>> {
    let root = common_root(items);
    let mut patch = Vec::new();
    for (item, file) in items.iter().zip(&plan.files) {
        let version = &item.version;
        let reason = file.reason.as_deref().unwrap_or_default();
        let Some(body) = version.whole_body() else {
            output::warn(&format!(
                "{} is left out, as it is {}. {reason}",
                file.path, file.state
            ));
            continue;
        };
        match body.read().and_then(|bytes| {
            recover::patch(
                Path::new(item.path.as_str()),
                &inner_path(&item.path, root),
                &bytes,
                version.form,
                shown,
            )
        }) {
            Ok(part) if part.is_empty() => {
                output::note(&format!("{} already has these bytes.", file.path))
            }
            Ok(part) => {
                if file.state == State::Stale {
                    output::warn(&format!("{} is stale. {reason}", file.path));
                }
                patch.extend(part);
            }
            Err(cause) => output::error(&format!("cannot compare {}: {cause}", file.path)),
        }
    }
    Ok(patch)
}
