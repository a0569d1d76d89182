//! Applies the hunks of an `apply_patch`, which have no line numbers and so must be searched for.
//!
//! Several agents have such a tool, and an edit does not say which one made it. So the hunks are placed twice: by Codex's rules,
//! and by the looser ones that other tools allow. This patch changes line 4 by the first, and line 2 by the second:
//!
//! ```text
//! @@ }        1 |   }
//! -x          2 | x
//! +y          3 | }
//!             4 | x
//! ```
//!
//! The result is sure only if the rules that fit agree on it.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::ops::Range;

use memchr::memmem;

use super::edit::Edit;
use super::misfit::Misfit;

pub(super) fn apply_unnumbered(file: &[u8], hunks: &[Edit]) -> Result<Vec<u8>, Misfit> {
    let lines = Lines::new(file);
    let by_codex = place_hunks(&lines, hunks, Rules::Codex);
    let by_others = place_hunks(&lines, hunks, Rules::Loose);
    let changes = by_codex
        .as_ref()
        .or(by_others.as_ref())
        .ok_or(Misfit::NotFound)?;
    let result = lines.with_changes(changes);
    let is_disputed = by_others
        .as_ref()
        .is_some_and(|others| lines.with_changes(others) != result);
    if is_disputed || depends_on_release(file, &result, changes) {
        return Err(Misfit::ToolsDiffer { likely: result });
    }
    Ok(result)
}

/// Whether older releases of Codex, such as 0.63, write other bytes than 0.177 does. They end each line of a hunk with LF,
/// drop a blank last line, write context as the patch spells it, and order two additions to the file's end differently.
fn depends_on_release(file: &[u8], result: &[u8], changes: &[Change<'_>]) -> bool {
    let ends_with_blank_line = |text: &[u8]| text == b"\n" || text.ends_with(b"\n\n");
    let meet = |pair: &[Change<'_>]| pair[0].place.end == pair[1].place.end;
    memmem::find(file, b"\r\n").is_some()
        || changes.windows(2).any(meet)
        || ends_with_blank_line(file)
        || ends_with_blank_line(result)
        || changes.iter().any(|change| !change.is_exact)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rules {
    /// An `@@` anchor is first sought with its indent, and the hunk lies below it. Every empty line is context.
    /// Lines that are added without any context go to the end of the file.
    Codex,
    /// An anchor is the next such line at any indent, and the hunk may begin with it. Empty lines that end a hunk or
    /// open the patch are only spacing. Lines that are added without any context go below their anchor.
    Loose,
}

/// A hunk, and the place that was found for it.
struct Change<'a> {
    /// The indexes of the file's lines that it replaces.
    place: Range<usize>,
    old: Vec<&'a str>,
    new: Vec<&'a str>,
    /// The file has the old lines character for character.
    is_exact: bool,
}

/// In the order of the file. None if an anchor or a hunk is not found.
fn place_hunks<'a>(file: &Lines<'_>, hunks: &'a [Edit], rules: Rules) -> Option<Vec<Change<'a>>> {
    let mut changes = Vec::new();
    let mut cursor = 0;
    let mut is_at_anchor = false;
    for (index, hunk) in hunks.iter().enumerate() {
        if let Edit::Seek { text } = hunk {
            cursor = match rules {
                Rules::Codex => file.find(&[text], cursor)?.0 + 1,
                Rules::Loose => file.find_as(Match::Trimmed, &[text], cursor)?,
            };
            is_at_anchor = true;
            continue;
        }
        let mut old: Vec<&str> = hunk.sides().0.lines().collect();
        let mut new: Vec<&str> = hunk.sides().1.lines().collect();
        if rules == Rules::Loose {
            drop_empty_context(&mut old, &mut new, index == 0);
        }
        let change = if old.is_empty() {
            let start = if rules == Rules::Loose && is_at_anchor {
                cursor + 1
            } else {
                file.len()
            };
            Change {
                place: start..start,
                old,
                new,
                is_exact: true,
            }
        } else {
            let must_end_file = matches!(hunk, Edit::LastLines { .. });
            let change = place_hunk(file, old, new, cursor, must_end_file)?;
            cursor = change.place.end;
            change
        };
        changes.push(change);
        is_at_anchor = false;
    }
    changes.sort_by_key(|change| change.place.start);
    let overlap = |pair: &[Change<'_>]| pair[0].place.end > pair[1].place.start;
    if changes.windows(2).any(overlap) {
        return None;
    }
    Some(changes)
}

/// Drops the empty lines of context at a hunk's end, and at its start too if it `opens_patch`.
fn drop_empty_context(old: &mut Vec<&str>, new: &mut Vec<&str>, opens_patch: bool) {
    while old.last() == Some(&"") && new.last() == Some(&"") {
        old.pop();
        new.pop();
    }
    if opens_patch {
        let pairs = old.iter().zip(new.iter());
        let count = pairs
            .take_while(|(old, new)| old.is_empty() && new.is_empty())
            .count();
        old.drain(..count);
        new.drain(..count);
    }
}

/// A hunk that is not found is tried once more without its empty last line.
fn place_hunk<'a>(
    file: &Lines<'_>,
    mut old: Vec<&'a str>,
    mut new: Vec<&'a str>,
    cursor: usize,
    must_end_file: bool,
) -> Option<Change<'a>> {
    let find = |old: &[&str]| {
        if must_end_file && !old.is_empty() {
            file.find(old, file.len().saturating_sub(old.len()).max(cursor))
        } else {
            file.find(old, cursor)
        }
    };
    let mut found = find(&old);
    if found.is_none() && old.pop_if(|line| line.is_empty()).is_some() {
        new.pop_if(|line| line.is_empty());
        found = find(&old);
    }
    let (start, how) = found?;
    Some(Change {
        place: start..start + old.len(),
        old,
        new,
        is_exact: how == Match::Exact,
    })
}

/// How closely a line of a patch must match the file's.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Match {
    Exact,
    TrimmedAtEnd,
    Trimmed,
    /// Trimmed, and with typographic dashes, quotes and spaces read as ASCII.
    AsciiPunctuation,
}

impl Match {
    /// Codex searches all the rest of the file in one way before it tries the next.
    const IN_ORDER: [Self; 4] = [
        Self::Exact,
        Self::TrimmedAtEnd,
        Self::Trimmed,
        Self::AsciiPunctuation,
    ];

    /// Adds the part of the line that is compared, and a newline.
    fn push_line(self, line: &str, text: &mut String) {
        match self {
            Self::Exact => text.push_str(line),
            Self::TrimmedAtEnd => text.push_str(line.trim_end()),
            Self::Trimmed => text.push_str(line.trim()),
            Self::AsciiPunctuation => text.extend(line.trim().chars().map(ascii_punctuation)),
        }
        text.push('\n');
    }
}

fn ascii_punctuation(character: char) -> char {
    match character {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        '\u{a0}' | '\u{2002}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}' => ' ',
        other => other,
    }
}

/// The file that is patched.
struct Lines<'a> {
    /// Each with its line end, which the last may lack.
    lines: Vec<&'a [u8]>,
    /// One for each kind of `Match`, made when it is first needed.
    searchable: [OnceCell<Searchable>; 4],
}

/// All lines as one text, so that a search takes linear time even if most lines are alike.
struct Searchable {
    text: String,
    /// The offset of the newline before each line, and of the one after the last.
    newlines: Vec<usize>,
}

impl<'a> Lines<'a> {
    fn new(file: &'a [u8]) -> Self {
        Self {
            lines: file.split_inclusive(|byte| *byte == b'\n').collect(),
            searchable: Default::default(),
        }
    }

    fn len(&self) -> usize {
        self.lines.len()
    }

    /// The index of the best match at or after the line `from`.
    fn find(&self, wanted: &[&str], from: usize) -> Option<(usize, Match)> {
        Match::IN_ORDER
            .into_iter()
            .find_map(|how| Some((self.find_as(how, wanted, from)?, how)))
    }

    fn find_as(&self, how: Match, wanted: &[&str], from: usize) -> Option<usize> {
        let file = self.searchable[how as usize].get_or_init(|| {
            let mut text = String::from("\n");
            for line in &self.lines {
                how.push_line(&String::from_utf8_lossy(without_end(line)), &mut text);
            }
            let newlines = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
            Searchable { text, newlines }
        });
        let mut needle = String::from("\n");
        for line in wanted {
            how.push_line(line, &mut needle);
        }
        let start = *file.newlines.get(from)?;
        let found = memmem::find(&file.text.as_bytes()[start..], needle.as_bytes())?;
        file.newlines.binary_search(&(start + found)).ok()
    }

    /// Context stays as the file has it. A new line, and a last line that had no end, gets the end of the file's first line.
    fn with_changes(&self, changes: &[Change<'_>]) -> Vec<u8> {
        let mut lines: Vec<&[u8]> = Vec::new();
        let mut done = 0;
        for change in changes {
            lines.extend(&self.lines[done..change.place.start]);
            let mut old_lines = change.old.iter().zip(&self.lines[change.place.clone()]);
            let old_texts: HashSet<&str> = change.old.iter().copied().collect();
            for new in &change.new {
                // A hunk does not mark its context, so any new line that repeats a later old one is taken for it.
                let context = if old_texts.contains(new) {
                    old_lines.find(|(old, _)| *old == new)
                } else {
                    None
                };
                lines.push(context.map_or(new.as_bytes(), |(_, in_file)| in_file));
            }
            done = change.place.end;
        }
        lines.extend(&self.lines[done..]);

        let is_crlf = self
            .lines
            .first()
            .is_some_and(|line| line.ends_with(b"\r\n"));
        let line_end: &[u8] = if is_crlf { b"\r\n" } else { b"\n" };
        let mut result = Vec::new();
        for line in lines {
            result.extend_from_slice(line);
            if !line.ends_with(b"\n") {
                result.extend_from_slice(line_end);
            }
        }
        result
    }
}

fn without_end(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r\n")
        .or_else(|| line.strip_suffix(b"\n"))
        .unwrap_or(line)
}

/// Each expected text is what Codex 0.177.4 made of the same patch, unless a test says otherwise.
#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::{apply, patch_operations};

    fn patched(file: &str, body: &str) -> Result<Vec<u8>, Misfit> {
        let patch = format!("*** Begin Patch\n*** Update File: a\n{body}*** End Patch");
        let operations = patch_operations(&patch, str::to_owned);
        let edits = Edit::decode(operations[0].edits.as_ref().unwrap().bytes()).unwrap();
        apply(file.as_bytes(), &edits)
    }

    #[track_caller]
    fn is_sure(file: &str, body: &str, expected: &str) {
        assert_eq!(patched(file, body), Ok(expected.into()));
    }

    #[track_caller]
    fn is_likely(file: &str, body: &str, expected: &str) {
        let likely = expected.into();
        assert_eq!(patched(file, body), Err(Misfit::ToolsDiffer { likely }));
    }

    #[test]
    fn a_hunk_finds_its_place_by_order_anchor_and_end() {
        let file = "fn a\n  x\n fn b\n  x\nfn c\n  x";
        is_sure(
            file,
            "@@\n-  x\n+  y\n",
            "fn a\n  y\n fn b\n  x\nfn c\n  x\n",
        );
        is_sure(file, "@@ fn b\n-  x\n", "fn a\n  x\n fn b\nfn c\n  x\n");
        is_sure(
            file,
            "-  x\n*** End of File\n\n",
            "fn a\n  x\n fn b\n  x\nfn c\n",
        );
        is_sure("x\ny\n", "@@\n+e\n@@\n-x\n+z\n", "z\ny\ne\n");
        is_sure("", "+x\n", "x\n");
    }

    #[test]
    fn an_empty_last_line_is_dropped_if_the_file_lacks_it() {
        is_sure("x\nz\n", "-x\n+y\n\n", "y\nz\n");
        is_sure("x\ny\n", "-x\n+z\n\n@@\n-y\n+w\n", "z\nw\n");
    }

    #[test]
    fn only_whole_lines_match() {
        assert_eq!(patched("ax\n", "-x\n"), Err(Misfit::NotFound));
        assert_eq!(
            patched("ax\n", "-x\n*** End of File\n"),
            Err(Misfit::NotFound)
        );
        assert_eq!(
            patched("x\nb\n", "-x\n*** End of File\n"),
            Err(Misfit::NotFound)
        );
    }

    #[test]
    fn a_hunk_that_fits_in_two_places_by_two_sets_of_rules_is_not_sure() {
        is_likely("  }\nx\n}\nx\n", "@@ }\n-x\n+y\n", "  }\nx\n}\ny\n");
        is_likely("a\nx\n  a\nx\n", "@@   a\n-x\n+y\n", "a\nx\n  a\ny\n");
        is_likely(
            "f:\n 0\nf:\n 0\n",
            "@@ f:\n f:\n- 0\n+ 1\n",
            "f:\n 0\nf:\n 1\n",
        );
        is_likely("x\ny\nx\n\nz\n", "@@\n-x\n+X\n\n", "x\ny\nX\n\nz\n");
        is_likely("a\n\nb\n", "\n+c\n", "a\n\nc\nb\n");
        is_likely("a\nc\n", "@@ a\n+b\n", "a\nc\nb\n");
    }

    #[test]
    fn what_releases_of_codex_write_differently_is_not_sure() {
        is_likely("a\r\nb\r\n", " a\n+c\n", "a\r\nc\r\nb\r\n");
        is_likely("a\n\n", "-a\n+b\n", "b\n\n");
        is_likely("x\n", "-x\n+y\n+\n", "y\n\n");
        is_likely("  a\nb\n", " a\n-b\n+c\n", "  a\nc\n");
        is_likely("a\u{2014}b\n", "-a-b\n+y\n", "y\n");
    }

    /// Codex refuses these, so a call that succeeded was another tool's.
    #[test]
    fn a_patch_that_fits_only_by_the_loose_rules_is_sure() {
        is_sure("f:\n 0\n", "@@ f:\n f:\n- 0\n+ 1\n", "f:\n 1\n");
        is_sure("x\nz\n", "-x\n+y\n\n\n", "y\nz\n");
    }
}
