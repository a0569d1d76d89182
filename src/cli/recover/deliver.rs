//! Decides where each file of a plan goes, and notes in the plan how that went.

use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::cli::output;
use crate::model::path;
use crate::query::Query;
use crate::query::recover::{Item, Plan, PlannedFile, Progress};
use crate::recover::{self, Placement, Source, State, Written};

const PARTIAL_SUFFIX: &str = ".partial";

#[derive(Clone, Copy)]
pub enum Destination<'a> {
    Under(&'a Path),
    InPlace,
}

/// The folder that holds the projects of all the items.
fn common_root(items: &[Item]) -> &str {
    let first = items.first().map_or("", |item| &item.root);
    let mut candidates = [first].into_iter().chain(recover::ancestors(first));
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
    plan.command = None;
    for (done, (item, file)) in items.iter().zip(&mut plan.files).enumerate() {
        progress(done, items.len());
        let note = match write_one(query, item, root, destination, replaces) {
            Ok(None) => continue,
            Ok(Some(Written::New(path))) => {
                file.written_to = Some(query.mask(&path.to_string_lossy()));
                continue;
            }
            Ok(Some(Written::Replaced { path, kept_as })) => {
                file.written_to = Some(query.mask(&path.to_string_lossy()));
                format!("What was there is now {}.", kept_as.display())
            }
            Ok(Some(Written::AlreadyThere(path))) => {
                format!("Not written: {} already has these bytes.", path.display())
            }
            Ok(Some(Written::Occupied(path))) => format!(
                "Not written: {} is there and differs. --force replaces it, and keeps it beside.",
                path.display()
            ),
            Err(error) => {
                let cause = crate::text::causes(&error);
                output::error(&query.mask(&format!("cannot write {}: {cause}", item.path)));
                format!("Not written: {cause}.")
            }
        };
        add_reason(file, &query.mask(&note));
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
) -> Result<Option<Written>> {
    let (version, is_partial) = (&item.version, item.version.state == State::Partial);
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
            let inner = path::below(&item.path, bounds).with_context(|| {
                format!("it lies outside {bounds}; name it by its path, or use --to")
            })?;
            // Git runs what its own folder tells it to.
            if inner
                .split('/')
                .any(|name| name.eq_ignore_ascii_case(".git"))
                && version.source != Some(Source::Snapshot)
            {
                bail!("it lies in git's own folder; name it by its path, or use --to");
            }
            (bounds.into(), inner.to_owned())
        }
    };
    let placement = Placement {
        bounds: &bounds,
        inner: &inner,
        replaces,
        is_private: query.is_secret_file(&item.path)?,
    };
    Ok(Some(recover::write(
        &placement,
        &body.read()?,
        version.form,
    )?))
}

/// One patch for all the whole files. Its paths start at the top of their project.
pub fn patch(items: &[Item], plan: &Plan) -> Result<Vec<u8>> {
    let (root, mut patch) = (common_root(items), Vec::new());
    for (item, file) in items.iter().zip(&plan.files) {
        let (version, reason) = (&item.version, file.reason.as_deref().unwrap_or_default());
        let Some(body) = version.body.as_ref().filter(|_| version.is_whole()) else {
            output::warn(&format!(
                "{} is left out, as it is {}. {reason}",
                file.path, file.state
            ));
            continue;
        };
        match body.read().and_then(|bytes| {
            recover::patch(
                Path::new(&item.path),
                &inner_path(&item.path, root),
                &bytes,
                version.form,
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
