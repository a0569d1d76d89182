//! The files of one call or one place, each with the version that is wanted.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::model::{CallId, Timestamp, TranscriptPath, path};
use crate::recover::{self, Choice, History, Remark, State, Version, Wanted};

/// A file with its bytes. Nothing in it is masked.
pub struct Item {
    pub path: TranscriptPath,
    pub version: Version,
    pub(super) destroyed_by: Option<CallId>,
    /// The top of its project, from which its place is counted.
    pub root: TranscriptPath,
    /// The folder outside which it is never put back. None if nothing vouches for its path.
    pub bounds: Option<TranscriptPath>,
}

/// Is told how many files are planned, and of how many.
pub type Progress<'a> = &'a dyn Fn(usize, usize);

impl Item {
    pub(super) fn new(
        history: &History<'_>,
        path: TranscriptPath,
        choice: Choice,
        bounds: Option<TranscriptPath>,
    ) -> Self {
        Self {
            root: history.root_of(&path),
            path,
            version: choice.version,
            destroyed_by: choice.destroyed_by,
            bounds,
        }
    }
}

pub(super) fn items_of(
    history: &History<'_>,
    call: CallId,
    time: Timestamp,
    wanted: Wanted,
    progress: Progress<'_>,
) -> Result<Vec<Item>> {
    history.look_from(Some(call));
    let files = history.files_of(call, time)?;
    let mut items = Vec::new();
    for (done, file) in files.iter().enumerate() {
        progress(done, files.len());
        items.extend(
            recover::choose(history, file, wanted)?
                .map(|choice| Item::new(history, file.clone(), choice, history.project_of(call))),
        );
    }
    drop_folders(&mut items, &files);
    // A path that was removed before may have been made again, by something that no transcript shows.
    for place in history.paths_at_stake(call)? {
        if matches!(wanted, Wanted::TakenBy(..))
            && items.iter().all(|item| !item.path.is_within(&place))
        {
            let choice = Choice {
                version: Version::unknown(vec![Remark::NeverShown]),
                destroyed_by: Some(call),
                wanted,
            };
            items.push(Item::new(history, place, choice, None));
        }
    }
    Ok(items)
}

pub(super) fn items_at(
    history: &History<'_>,
    place: &TranscriptPath,
    is_typed: bool,
    wanted: Wanted,
    progress: Progress<'_>,
) -> Result<Vec<Item>> {
    history.look_from(None);
    let mut files = history.files_at(place)?;
    let mut items = Vec::new();
    let is_recorded = !files.is_empty();
    let is_folder = files
        .iter()
        .any(|file| file.below(place).is_some_and(|inner| !inner.is_empty()));
    if !files.iter().any(|file| file.is(place)) {
        files.insert(0, place.clone());
    }
    let bounds = match (is_typed, is_folder) {
        (false, _) => history.root_of(place),
        (true, true) => place.to_owned(),
        (true, false) => place.parent(),
    };
    for (done, file) in files.iter().enumerate() {
        progress(done, files.len());
        let is_worth_listing = |choice: &Choice| match choice.version.state {
            State::Unknown if choice.destroyed_by.is_none() => {
                choice
                    .version
                    .remarks
                    .iter()
                    .any(|remark| matches!(remark, Remark::LeftOut(_)))
                    || (is_recorded && !is_folder && wanted == Wanted::Lost)
            }
            _ => {
                !is_folder
                    || !choice
                        .version
                        .remarks
                        .iter()
                        .any(|remark| matches!(remark, Remark::MovedTo(_)))
            }
        };
        items.extend(
            recover::choose(history, file, wanted)?
                .filter(is_worth_listing)
                .map(|choice| Item::new(history, file.clone(), choice, Some(bounds.clone()))),
        );
    }
    if is_folder && wanted == Wanted::Lost {
        items = without_earlier_removals(history, place, items)?;
    }
    drop_folders(&mut items, &files);
    Ok(items)
}

/// A folder that was removed comes back as it was then, without the files that had already been removed from it.
fn without_earlier_removals(
    history: &History<'_>,
    folder: &TranscriptPath,
    items: Vec<Item>,
) -> Result<Vec<Item>> {
    let mut latest = None;
    for call in items
        .iter()
        .filter_map(|item| item.destroyed_by)
        .collect::<BTreeSet<_>>()
    {
        latest = latest.max(
            history
                .time_of_removal(call, folder)?
                .map(|time| (time, call)),
        );
    }
    let Some((time, call)) = latest else {
        return Ok(items);
    };
    let mut kept = Vec::new();
    for item in items {
        let is_older =
            item.destroyed_by != Some(call) && item.version.as_of.is_none_or(|as_of| as_of <= time);
        if !is_older || recover::choose(history, &item.path, Wanted::Before(call, time))?.is_some()
        {
            kept.push(item);
        }
    }
    Ok(kept)
}

/// A path that others of `files` lie below is a folder, unless its bytes show that it was a file at the wanted time.
/// Then it is those others that were not there, unless theirs are known too.
fn drop_folders(items: &mut Vec<Item>, files: &[TranscriptPath]) {
    let folders: BTreeSet<&str> = files
        .iter()
        .flat_map(|file| path::ancestors(file))
        .collect();
    // What was copied to a name may have gone into a folder of that name, so both paths are on record.
    let is_file_now = |item: &Item| {
        item.destroyed_by.is_some() && std::path::Path::new(item.path.as_str()).is_file()
    };
    items.retain(|item| {
        !folders.contains(item.path.as_str()) || item.version.body.is_some() || is_file_now(item)
    });
    let former_files: Vec<TranscriptPath> = items
        .iter()
        .map(|item| item.path.clone())
        .filter(|file| folders.contains(file.as_str()))
        .collect();
    let is_inside_one = |item: &Item| {
        former_files
            .iter()
            .any(|file| item.path.below(file).is_some_and(|rest| !rest.is_empty()))
    };
    items.retain(|item| {
        !is_inside_one(item) || item.destroyed_by.is_some() && item.version.body.is_some()
    });
}
