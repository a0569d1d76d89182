//! The files of one call or one place, each with the version that is wanted.

use anyhow::Result;

use crate::model::{CallId, Timestamp, path};
use crate::recover::{self, Choice, History, Remark, State, Version, Wanted};

/// A file with its bytes. Nothing in it is masked.
pub struct Item {
    pub path: String,
    pub version: Version,
    pub(super) destroyed_by: Option<CallId>,
    /// The top of its project, from which its place is counted.
    pub root: String,
    /// The folder outside which it is never put back. None if nothing vouches for its path.
    pub bounds: Option<String>,
}

/// Is told how many files are planned, and of how many.
pub type Progress<'a> = &'a dyn Fn(usize, usize);

impl Item {
    pub(super) fn new(
        history: &History<'_>,
        path: String,
        choice: Choice,
        bounds: Option<String>,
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
    let (files, mut items) = (history.files_of(call, time)?, Vec::new());
    for (done, file) in files.iter().enumerate() {
        progress(done, files.len());
        items.extend(
            recover::choose(history, file, wanted)?
                .map(|choice| Item::new(history, file.clone(), choice, history.project_of(call))),
        );
    }
    // A path that was removed before may have been made again, by something that no transcript shows.
    for place in history.paths_at_stake(call)? {
        if matches!(wanted, Wanted::TakenBy(..))
            && items
                .iter()
                .all(|item| path::below(&item.path, &place).is_none())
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
    place: &str,
    is_typed: bool,
    wanted: Wanted,
    progress: Progress<'_>,
) -> Result<Vec<Item>> {
    history.look_from(None);
    let (mut files, mut items) = (history.files_at(place)?, Vec::new());
    let is_recorded = !files.is_empty();
    let is_folder = files
        .iter()
        .any(|file| path::below(file, place).is_some_and(|inner| !inner.is_empty()));
    files.extend((!is_recorded).then(|| place.to_owned()));
    let bounds = match (is_typed, is_folder) {
        (false, _) => history.root_of(place),
        (true, true) => place.to_owned(),
        (true, false) => recover::parent(place).to_owned(),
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
    Ok(items)
}
