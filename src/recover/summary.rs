//! The net change that some steps made to a file, for a list of turns.

use std::time::Duration;

use anyhow::Result;
use similar::{ChangeTag, TextDiff};

use super::steps::{Side, Steps};
use super::version::Bytes;
use crate::ledger::{Edit, LineChanges};
use crate::model::vocabulary;

/// After so long, a diff is right but not the shortest.
const DIFF_TIME: Duration = Duration::from_millis(200);

vocabulary! {
    ChangeKind, "change" { Created = "created", Changed = "changed", Removed = "removed" }
}

pub struct Summary {
    pub kind: ChangeKind,
    /// None for a binary file, and where no record shows the lines.
    pub added: Option<usize>,
    pub removed: Option<usize>,
    /// Pairs of texts, before and after: the whole file, or else each edit.
    pub texts: Vec<(String, String)>,
}

/// The lines that `new` has more, and those that it has fewer.
pub fn count_lines(old: &str, new: &str) -> (usize, usize) {
    let diff = TextDiff::configure()
        .timeout(DIFF_TIME)
        .diff_lines(old, new);
    let count = |tag| {
        diff.iter_all_changes()
            .filter(|change| change.tag() == tag)
            .count()
    };
    (count(ChangeTag::Insert), count(ChangeTag::Delete))
}

/// The hunks of a unified diff.
pub fn hunks(old: &str, new: &str) -> String {
    TextDiff::configure()
        .timeout(DIFF_TIME)
        .diff_lines(old, new)
        .unified_diff()
        .missing_newline_hint(false)
        .to_string()
}

/// None for bytes that are not text.
pub fn as_text(bytes: &Bytes) -> Option<String> {
    (!bytes.contains(&0)).then(|| String::from_utf8_lossy(bytes).into_owned())
}

fn text_of(side: &Side) -> Option<String> {
    match side {
        Side::Absent => Some(String::new()),
        _ => as_text(&side.whole()?.body.as_ref()?.small_bytes()?),
    }
}

impl Steps<'_> {
    /// None if the steps leave the file as they found it. Edits alone are quicker to count, unless `wants_whole_texts`.
    pub fn summary(&self, wants_whole_texts: bool) -> Result<Option<Summary>> {
        let (Some(first), Some(last)) = (self.all.first(), self.all.last()) else {
            return Ok(None);
        };
        let edits: Option<Vec<Edit>> = self
            .all
            .iter()
            .map(|step| step.edits.clone())
            .collect::<Option<Vec<_>>>()
            .map(|all| all.concat());
        let only_adds = edits.iter().flatten().all(|edit| edit.sides().0.is_empty());
        let is_one_run = self.all.iter().skip(1).all(|step| step.follows_own);
        if let Some(edits) = &edits
            && !only_adds
            && (!wants_whole_texts || !is_one_run)
        {
            return Ok(Some(of_edits(edits)));
        }
        let (before, after) = (self.before(first)?, self.after(last)?);
        let kind = match (&before, &after) {
            (Side::Absent, Side::Absent) => return Ok(None),
            (_, Side::Absent) => ChangeKind::Removed,
            (Side::Absent, _) => ChangeKind::Created,
            (Side::Unseen, _) if edits.is_none() && self.is_new_on_disk(first) => {
                ChangeKind::Created
            }
            _ => ChangeKind::Changed,
        };
        let old = if kind == ChangeKind::Created {
            Some(String::new())
        } else {
            text_of(&before)
        };
        // An earlier copy that no recorded change was applied to says nothing of what the step left.
        let new = text_of(&after).filter(|new| after.is_sure() || Some(new) != old.as_ref());
        Ok(match (old, new, edits) {
            (Some(old), Some(new), _) if old == new && kind == ChangeKind::Changed => None,
            (Some(old), Some(new), _) => {
                let (added, removed) = count_lines(&old, &new);
                Some(Summary {
                    kind,
                    added: Some(added),
                    removed: Some(removed),
                    texts: vec![(old, new)],
                })
            }
            (.., Some(edits)) => Some(of_edits(&edits)),
            _ => Some(Summary {
                kind,
                added: (kind == ChangeKind::Removed).then_some(0),
                removed: (kind == ChangeKind::Created).then_some(0),
                texts: Vec::new(),
            }),
        })
    }
}

fn of_edits(edits: &[Edit]) -> Summary {
    let lines = LineChanges::of(edits);
    let sides = edits
        .iter()
        .map(Edit::sides)
        .filter(|(old, new)| old != new);
    Summary {
        kind: ChangeKind::Changed,
        added: Some(lines.added.len()),
        removed: Some(lines.removed.len()),
        texts: sides
            .map(|(old, new)| (old.to_owned(), new.to_owned()))
            .collect(),
    }
}
