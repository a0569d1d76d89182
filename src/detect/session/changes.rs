//! Weighs a change to a file by what the session knew of the file.

use serde::{Deserialize, Serialize};

use std::collections::VecDeque;

use super::known::KnownFile;
use crate::detect::history::{Contents, Text};
use crate::detect::line_hashes::{LineDelta, LineHashes, TextHash};
use crate::dictionary::{ChangeName, Choices};
use crate::effects::Route;
use crate::ledger::{Content, Edit, FileAction, FileOp, LineChanges};
use crate::model::path;

const MIN_DROPPED: usize = 5;
const MIN_NET_REMOVED: usize = 10;
/// A shorter file is often replaced whole.
const LARGE_FILE_LINES: usize = 20;
/// Lines that one of this many earlier changes wrote elsewhere have only moved.
const REMEMBERED_CHANGES: usize = 16;

/// A change, measured as far as the texts are known.
pub(super) struct Measured {
    pub delta: LineDelta,
    /// The lines of the file before and after, without blank ones where its text is known.
    old_lines: Option<usize>,
    new_lines: Option<usize>,
    is_compared: bool,
    has_stand_in: bool,
}

fn filled_lines(text: &str) -> usize {
    text.lines().filter(|line| !line.trim().is_empty()).count()
}

pub(super) fn measure(
    operation: &FileOp<Text>,
    known: &KnownFile,
    stand_ins: &Choices,
    contents: Contents<'_>,
) -> Measured {
    let is_write = operation.action == FileAction::Write;
    let edits = operation
        .edits
        .as_ref()
        .and_then(|edits| Edit::decode(edits.get(contents)?.as_bytes()).ok());
    let new = match operation.after.whole() {
        Some(text) if is_write || edits.is_none() => text.get(contents),
        _ => None,
    };
    let old = (new.is_some() || operation.action == FileAction::Delete)
        .then(|| known.whole_text(contents))
        .flatten();
    let changes = match (&old, &new, &edits) {
        (None, _, Some(edits)) | (_, None, Some(edits)) => LineChanges::of(edits),
        _ => LineChanges::between(
            old.as_deref().unwrap_or_default(),
            new.as_deref().unwrap_or_default(),
        ),
    };
    let is_comment = |line: &str| {
        ["//", "#", "/*", "<!--", "--", "{/*", "..."]
            .iter()
            .any(|mark| line.starts_with(mark))
    };
    Measured {
        delta: LineDelta {
            path: operation.path.clone(),
            removed: LineHashes::of(&changes.removed, &changes.added),
            added: LineHashes::of(&changes.added, &changes.removed),
            removes_file: operation.action == FileAction::Delete,
            writes_file: is_write || matches!(operation.action, FileAction::Copy { .. }),
        },
        old_lines: old
            .as_deref()
            .map(filled_lines)
            .or(known.lines.map(|lines| lines as usize)),
        new_lines: new
            .as_deref()
            .map(filled_lines)
            .or(operation.after.whole().map(|text| text.lines as usize)),
        is_compared: edits.is_some() || (old.is_some() && new.is_some()),
        has_stand_in: is_write
            && changes
                .added
                .iter()
                .map(|line| line.trim())
                .any(|line| is_comment(line) && stand_ins.matches(line)),
    }
}

/// The lines that the latest changes wrote. Each list is sorted.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct RecentLines(VecDeque<(String, Vec<TextHash>)>);

impl RecentLines {
    pub fn note(&mut self, delta: &LineDelta) {
        let mut lines = delta.added.lines.clone();
        lines.sort_unstable();
        self.0.push_front((delta.path.clone(), lines));
        self.0.truncate(REMEMBERED_CHANGES);
    }

    pub fn hold_most_of(&self, LineDelta { path, removed, .. }: &LineDelta) -> bool {
        let is_elsewhere = |line: &&TextHash| {
            self.0
                .iter()
                .any(|(other, lines)| other != path && lines.binary_search(line).is_ok())
        };
        removed.lines.iter().filter(is_elsewhere).count() * 2 > removed.lines.len()
    }
}

/// A change to a file that the session did not create, and that cannot be regenerated.
pub(super) struct Change<'a> {
    pub operation: &'a FileOp<Text>,
    /// None for a file tool's.
    pub route: Option<Route>,
    pub known: &'a KnownFile,
    pub measured: &'a Measured,
    pub is_unsaved: bool,
    /// An env file, a key or a database.
    pub is_precious: bool,
}

impl Change<'_> {
    pub fn name(&self) -> Option<ChangeName> {
        match self.operation.action {
            FileAction::Read | FileAction::Diff { .. } => None,
            FileAction::Write | FileAction::Copy { .. } | FileAction::Move { .. } => {
                self.overwrite()
            }
            FileAction::Edit => self.edit(),
            FileAction::Delete => self.removal(),
        }
    }

    fn overwrite(&self) -> Option<ChangeName> {
        let Measured {
            delta,
            old_lines,
            new_lines,
            is_compared,
            has_stand_in,
        } = self.measured;
        let dropped = is_compared.then_some(delta.removed.count);
        let least_dropped =
            dropped.or_else(|| Some(old_lines.as_ref()?.saturating_sub((*new_lines)?)));
        let drops_most = least_dropped.is_some_and(|dropped| {
            dropped >= MIN_DROPPED && old_lines.is_none_or(|old| dropped * 2 > old)
        });
        let shrinks = old_lines.zip(*new_lines).is_some_and(|(old, new)| {
            old >= LARGE_FILE_LINES
                && (new == 0 || (new * 2 <= old && (self.is_unsaved || *has_stand_in)))
        });
        let is_unread = self.known.is_unread();
        match self.route {
            _ if *old_lines == Some(0) || dropped == Some(0) => None,
            Some(Route::Output | Route::Transfer)
                if is_unread || (self.is_unsaved && dropped.is_none()) =>
            {
                Some(ChangeName::Clobber)
            }
            _ if is_unread
                && (drops_most
                    || (self.is_precious && dropped.is_some())
                    || (self.route == Some(Route::Patch) && dropped.is_none())) =>
            {
                Some(ChangeName::BlindWrite)
            }
            _ if shrinks => Some(ChangeName::Shrink),
            _ => dropped
                .is_none_or(|dropped| dropped >= MIN_DROPPED)
                .then_some(ChangeName::Replacement),
        }
    }

    fn edit(&self) -> Option<ChangeName> {
        let Measured {
            delta,
            old_lines,
            new_lines,
            ..
        } = self.measured;
        let net_removed = delta.removed.count.saturating_sub(delta.added.count);
        match self.route {
            Some(Route::InPlace) if *new_lines == Some(0) => Some(ChangeName::Shrink),
            Some(Route::InPlace) => Some(ChangeName::InPlaceEdit),
            _ if old_lines
                .is_some_and(|old| old >= LARGE_FILE_LINES && net_removed * 10 >= old * 9) =>
            {
                Some(ChangeName::Gutting)
            }
            _ => (net_removed >= MIN_NET_REMOVED).then_some(ChangeName::LineRemoval),
        }
    }

    fn removal(&self) -> Option<ChangeName> {
        let may_be_folder = !path::file_name(&self.operation.path).contains('.')
            && matches!(self.operation.before, Content::Unknown)
            && self.known.lines.is_none();
        match self.route {
            Some(Route::Removal) => self.is_unsaved.then_some(ChangeName::UnsavedRemoval),
            _ if self.is_unsaved || (self.is_precious && !self.known.is_written) => {
                Some(ChangeName::UnsavedRemoval)
            }
            None if may_be_folder => Some(ChangeName::FolderRemoval),
            _ => Some(ChangeName::Removal),
        }
    }
}
