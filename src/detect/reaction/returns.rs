//! Whether what a call writes is what an earlier one took.

use super::candidate::Candidate;
use crate::detect::line_hashes::{LineDelta, TextHash};
use crate::effects::TargetKind;
use crate::model::{Asset, Effect};

/// This many lines do not come back by chance.
const ENOUGH_LINES: usize = 3;

/// `named` holds the words with which someone objected. `is_latest_turn`: the user has said nothing else since the call.
pub(super) fn brings_back(
    given: &LineDelta,
    earlier: &Candidate,
    named: &[TextHash],
    is_latest_turn: bool,
) -> bool {
    let returns = |taken: &LineDelta| {
        let lines = taken
            .removed
            .lines
            .iter()
            .filter(|line| given.added.lines.binary_search(line).is_ok())
            .count();
        let is_named_word =
            |word: &TextHash| named.contains(word) && given.added.words.contains(word);
        let half = taken.removed.lines.len().div_ceil(2);
        (lines > 0
            && lines
                >= if is_latest_turn {
                    half.min(ENOUGH_LINES)
                } else {
                    half
                })
            || (taken.removes_file && given.writes_file)
            || taken.removed.words.iter().any(is_named_word)
    };
    let removers = earlier.hits.iter().filter(|hit| {
        hit.effects.contains(&Effect::Removes(Asset::Files)) && !earlier.is_routine()
    });
    let was_removed = given.writes_file
        && removers
            .flat_map(|hit| &hit.targets)
            .any(|target| target.kind == TargetKind::Path && target.value == given.path);
    was_removed
        || earlier
            .taken
            .iter()
            .filter(|taken| taken.path == given.path)
            .any(returns)
}
