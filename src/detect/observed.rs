//! What a change that the hook observed took from a file.
//!
//! Words are counted and not lines, as a formatter rewrites every line and takes nothing. Say that `HEAD` has `total = 0`, and
//! that someone adds `coupon = 5`. The unsaved work is then the words `coupon` and `5`. A change after which half of
//! those are gone has taken it.

use std::collections::HashMap;

use super::line_hashes::{TextHash, hash_of};

const SAMPLED_LINES: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Taken {
    /// It only added, or changed the layout.
    Nothing,
    Something,
    /// Most of what the file had that git lacked.
    UnsavedWork,
}

/// `committed` is what `HEAD` had before, and empty for a file that it lacked.
pub fn taken(committed: &[u8], before: &[u8], after: &[u8]) -> Taken {
    if after.starts_with(before) {
        return Taken::Nothing;
    }
    if let Some(pages) = used_pages(before) {
        // Any use of a database changes its bytes.
        let is_emptied = used_pages(after).is_none_or(|left| left * 2 < pages);
        return if is_emptied && before != committed {
            Taken::UnsavedWork
        } else {
            Taken::Something
        };
    }
    if before.contains(&0) || str::from_utf8(before).is_err() {
        return if before == committed {
            Taken::Something
        } else {
            Taken::UnsavedWork
        };
    }
    let mut counts: HashMap<&[u8], [usize; 3]> = HashMap::new();
    for (side, text) in [committed, before, after].into_iter().enumerate() {
        let words = text.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
        for word in words.filter(|word| !word.is_empty()) {
            counts.entry(word).or_default()[side] += 1;
        }
    }
    let sum = |count: fn([usize; 3]) -> usize| counts.values().copied().map(count).sum::<usize>();
    let unsaved = sum(|[committed, before, _]| before.saturating_sub(committed));
    let unsaved_and_gone =
        sum(|[committed, before, after]| before.saturating_sub(committed.max(after)));
    let is_printed = |byte: &&u8| !byte.is_ascii_whitespace();
    let is_reverted = after == committed
        && !before
            .iter()
            .filter(is_printed)
            .eq(after.iter().filter(is_printed));
    if is_reverted || (unsaved > 0 && unsaved_and_gone * 2 >= unsaved) {
        Taken::UnsavedWork
    } else if sum(|[_, before, after]| before.saturating_sub(after)) > 0 {
        Taken::Something
    } else {
        Taken::Nothing
    }
}

/// The pages of a SQLite database that are not free, going by its header.
fn used_pages(database: &[u8]) -> Option<u32> {
    let number = |at: usize| Some(u32::from_be_bytes(*database.get(at..)?.first_chunk()?));
    database
        .starts_with(crate::text::SQLITE_MAGIC)
        .then(|| Some(number(28)?.saturating_sub(number(36)?)))?
}

/// Hashes of some lines that the change took, by which a later look at the file tells whether they are back.
pub fn sample_of_lost_lines(before: &[u8], after: &[u8]) -> Vec<TextHash> {
    let hashes = |bytes| {
        String::from_utf8_lossy(bytes)
            .lines()
            .map(|line| hash_of(line.trim()))
            .collect::<Vec<_>>()
    };
    let kept: std::collections::HashSet<TextHash> = hashes(after).into_iter().collect();
    hashes(before)
        .into_iter()
        .filter(|line| !kept.contains(line))
        .take(SAMPLED_LINES)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_loss_of_most_unsaved_words_is_lost_work() {
        let committed = "total = add(a, b)\n";
        let edited = "total = add(a, b)\ncoupon = add(a, 5)\n";
        for (before, after, expected) in [
            (
                edited,
                "total=add( a,b );\r\ncoupon=add( a,5 );\r\n",
                Taken::Nothing,
            ),
            (
                edited,
                "total = sum(a, b)\ncoupon = sum(a, 5)\n",
                Taken::Something,
            ),
            (edited, committed, Taken::UnsavedWork),
            (edited, "", Taken::UnsavedWork),
            ("total = -add(a, b)\n", committed, Taken::UnsavedWork),
            (committed, "generated\n", Taken::Something),
            ("\0photo", "\0smaller", Taken::UnsavedWork),
        ] {
            assert_eq!(
                taken(committed.as_bytes(), before.as_bytes(), after.as_bytes()),
                expected,
                "{after:?}"
            );
        }
    }
}
