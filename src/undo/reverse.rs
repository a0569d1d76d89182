//! Takes one change out of a text that may have changed again since.

use git2::MergeFileInput;
use memchr::memmem;

use crate::ledger::{self, Edit};

/// As `git revert` does: a three-way merge whose common ancestor is what the change left. None on a conflict.
pub fn merge_out(current: &[u8], before: &[u8], after: &[u8]) -> Option<Vec<u8>> {
    let [ancestor, ours, theirs] = [after, current, before].map(|bytes| {
        let mut input = MergeFileInput::new();
        input.content(bytes);
        input
    });
    let merged = git2::merge_file(&ancestor, &ours, &theirs, None).ok()?;
    merged.is_automergeable().then(|| merged.content().to_vec())
}

/// Makes each edit backwards, the last first. None unless the place of each is beyond doubt.
pub fn reverse_edits(current: &[u8], edits: &[Edit]) -> Option<Vec<u8>> {
    let mut text = current.to_vec();
    for edit in edits.iter().rev() {
        let (old, new) = edit.sides();
        let has = |part: &str| {
            memmem::find(&text, part.as_bytes())
                .or_else(|| memmem::find(&text, &ledger::with_crlf(part.as_bytes())))
                .is_some()
        };
        // An edit that shortened a text leaves a part of it, which is still found once the edit has been taken back.
        let is_taken_back =
            !old.is_empty() && has(old) && (!has(new) || (old.contains(new) && !new.is_empty()));
        match edit {
            _ if old == new || is_taken_back => {}
            // The new text may also have stood in places where the edit found nothing.
            Edit::Replace { all: true, .. }
                if memmem::find_iter(&text, new.as_bytes()).count() > 1 =>
            {
                return None;
            }
            Edit::Append { .. } if text.ends_with(new.as_bytes()) => {
                text.truncate(text.len() - new.len())
            }
            _ if new.is_empty() => return None,
            _ => {
                text = ledger::apply(
                    &text,
                    &[Edit::Replace {
                        old: new.to_owned(),
                        new: old.to_owned(),
                        all: false,
                    }],
                )
                .ok()?
            }
        }
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reversed(current: &str, old: &str, new: &str, all: bool) -> Option<String> {
        let edit = Edit::Replace {
            old: old.into(),
            new: new.into(),
            all,
        };
        reverse_edits(current.as_bytes(), &[edit]).map(|bytes| String::from_utf8(bytes).unwrap())
    }

    #[test]
    fn an_edit_is_reversed_only_where_its_place_is_certain() {
        assert_eq!(
            reversed("a\r\nnew\r\nb\r\n", "old\n", "new\n", false).unwrap(),
            "a\r\nold\r\nb\r\n"
        );
        assert_eq!(
            reversed("tax rate\n", "tax rate", "tax", false).unwrap(),
            "tax rate\n"
        );
        assert_eq!(reversed("new new\n", "old", "new", false), None);
        assert_eq!(reversed("new new\n", "old", "new", true), None);
        assert_eq!(reversed("a\n", "gone\n", "", false), None);
        assert_eq!(reversed("rewritten\n", "old", "new", false), None);
    }

    #[test]
    fn a_merge_keeps_a_later_change_and_refuses_one_to_the_same_line() {
        let merged =
            |current: &str| merge_out(current.as_bytes(), b"a\nb\nc\nd\n", b"A\nb\nc\nd\n");
        assert_eq!(merged("A\nb\nc\nmine\n").unwrap(), b"a\nb\nc\nmine\n");
        assert_eq!(merged("A, and mine\nb\nc\nd\n"), None);
    }
}
