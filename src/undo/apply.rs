//! Carries out a plan. Whatever it replaces or removes is on the disk in air's store before the first file is touched.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use chrono::TimeDelta;

use super::content::Content;
use super::journal::Journals;
use super::plan::{Action, FilePlan};
use crate::dictionary::{PathClass, PathClasses};
use crate::model::{Timestamp, TranscriptPath};
use crate::recover::{self, Body, Form, Occupant, Placement, Written};
use crate::snapshot::{
    self, FileChange, Folder, Held, Keeper, Kind, Occasion, SavedFile, Snapshot, Undo,
};

/// An undo or a redo, apart from its files.
pub struct Deed<'a> {
    pub folder: &'a Folder,
    pub paths: &'a PathClasses,
    /// Its `changes` are filled in here.
    pub record: Undo,
    pub occasion: Occasion,
    /// A folder that was made after this, and that a removal leaves empty, goes too.
    pub since: Timestamp,
    pub is_interrupted: &'a dyn Fn() -> bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    Untouched,
    Written,
    /// With words that follow "as".
    Failed(String),
}

/// One outcome for each plan. A file that cannot be stored becomes a `skip`.
pub fn apply(plans: &mut [FilePlan], deed: Deed<'_>) -> Result<Vec<Outcome>> {
    let folder = deed.folder;
    let waited = Instant::now() + Duration::from_secs(10);
    let unstorable = "nothing was written, as air cannot store what would be replaced";
    let _undoing = snapshot::lock_until(&folder.path().join("undo-lock"), File::try_lock, waited)
        .context(unstorable)?
        .context("nothing was written, as another undo is running")?;
    let _adding = folder.lock_for_adding(waited).context(unstorable)?;
    let root = TranscriptPath::new(&deed.record.root);
    let mut journal = Snapshot::new(
        Journals::load(folder).next_time(),
        deed.occasion.clone(),
        Kind::Targets,
    );
    let mut record = deed.record.clone();
    let mut keeper = Keeper::new(folder);
    for plan in plans.iter_mut().filter(|plan| plan.writes()) {
        match store(plan, &mut keeper, &mut journal) {
            Ok(change) => record.changes.push(change),
            Err(cause) => plan.skip(cause),
        }
    }
    if record.changes.is_empty() && plans.iter().any(|plan| plan.action == Action::Skip) {
        return Ok(vec![Outcome::Untouched; plans.len()]);
    }
    journal.kind = Kind::Undo(record.clone());
    folder.add_durably(&journal).context(unstorable)?;

    recover::clear_drafts(plans.iter().map(|plan| Path::new(plan.path.as_str())));
    let mut outcomes = vec![Outcome::Untouched; plans.len()];
    // Removals come first, as a file may have to go where the turn has put a folder.
    for removes in [true, false] {
        for (plan, outcome) in plans
            .iter()
            .zip(&mut outcomes)
            .filter(|(plan, _)| plan.writes() && (plan.action == Action::Remove) == removes)
        {
            *outcome = match write(plan, &root, &deed) {
                Ok(()) => Outcome::Written,
                Err(cause) => Outcome::Failed(cause.to_string()),
            };
        }
        if removes {
            remove_new_folders(plans, &root, deed.since);
        }
    }
    // After a failure the same command is run again, and finishes the rest.
    record.is_done = !outcomes
        .iter()
        .any(|outcome| matches!(outcome, Outcome::Failed(_)));
    journal.kind = Kind::Undo(record);
    folder
        .add_durably(&journal)
        .context("the files were written, but air cannot note that they were")?;
    Ok(outcomes)
}

fn store(
    plan: &FilePlan,
    keeper: &mut Keeper,
    journal: &mut Snapshot,
) -> Result<FileChange, String> {
    let mut add = |content: &Content| -> Result<Option<usize>, String> {
        let Content::File(body, form) = content else {
            return Ok(None);
        };
        let held = match (body, form) {
            (Body::Saved(snapshot, index), _) if body.small_bytes().is_none() => {
                snapshot.files[*index].held.clone()
            }
            _ => {
                let bytes = body.read().map_err(|cause| cause.to_string())?;
                match str::from_utf8(&bytes) {
                    Ok(target) if *form == Form::Link => Held::Link {
                        target: target.to_owned(),
                    },
                    _ if *form == Form::Link => {
                        return Err("the link's target is not UTF-8".to_owned());
                    }
                    _ => keeper.keep_bytes(&bytes).map_err(|omission| {
                        format!("it cannot be stored first: {}", omission.clause())
                    })?,
                }
            }
        };
        let mode = match form {
            Form::WithMode(mode) => Some(*mode),
            _ => None,
        };
        journal.files.push(SavedFile {
            path: plan.path.to_string(),
            size: body.size(),
            mode,
            held,
            stamp: None,
            is_ignored: false,
        });
        Ok(Some(journal.files.len() - 1))
    };
    let (before, after) = (add(&plan.on_disk)?, add(&plan.wanted)?);
    Ok(FileChange {
        before,
        after,
        committed: None,
        time: Timestamp::now(),
        is_kept_elsewhere: false,
    })
}

fn write(plan: &FilePlan, root: &TranscriptPath, deed: &Deed<'_>) -> io::Result<()> {
    if (deed.is_interrupted)() {
        return Err(io::Error::other("the command was interrupted"));
    }
    let is_as_planned =
        |path: &Path| Content::on_disk(path).is_ok_and(|now| now.is_same(&plan.on_disk));
    let placement = Placement {
        bounds: Path::new(root.as_str()),
        inner: plan
            .path
            .below(root)
            .ok_or_else(|| io::Error::other("it lies outside the project"))?,
        occupant: Occupant::ReplaceIf(&is_as_planned),
        is_private: matches!(plan.on_disk, Content::Absent)
            && deed.paths.holds(PathClass::Secret, &plan.path, None),
    };
    let written = match &plan.wanted {
        Content::Absent => recover::remove(&placement)?,
        Content::File(body, form) => recover::write(&placement, body, *form)?,
    };
    match written {
        Written::Occupied(_) => Err(io::Error::other("it changed after the plan was made")),
        _ => Ok(()),
    }
}

fn remove_new_folders(plans: &[FilePlan], root: &TranscriptPath, since: Timestamp) {
    // A file system's clock may be a little behind.
    let is_new = |folder: &TranscriptPath| {
        let made = fs::symlink_metadata(folder.as_str()).and_then(|metadata| metadata.created());
        made.is_ok_and(|made| {
            Timestamp::from(made).utc() + TimeDelta::milliseconds(5) >= since.utc()
        })
    };
    let gone = plans
        .iter()
        .filter(|plan| plan.action != Action::Skip && matches!(plan.wanted, Content::Absent));
    let folders: BTreeSet<TranscriptPath> = gone
        .flat_map(|plan| plan.path.and_ancestors().skip(1))
        .collect();
    for folder in folders.iter().rev().filter(|folder| {
        folder.below(root).is_some_and(|inner| !inner.is_empty()) && is_new(folder)
    }) {
        // One that is not empty stays.
        let _ = fs::remove_dir(folder.as_str());
    }
}
