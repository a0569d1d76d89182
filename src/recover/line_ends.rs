//! Puts back the line ends and the outer blanks that a tool hid when it showed a file.
//!
//! Claude Code's `Read` shows `a\r\nb\r\n` as `a\nb\n`, and its shell shows `\n\na\n\n` as `a`. Another copy of the file, from
//! git, the disk or an earlier call, tells what was hidden if it is the same text or much like it.

use std::collections::HashSet;

use foldhash::fast::RandomState;
use memchr::memmem;

use super::version::Bytes;
use crate::ledger::{Fidelity, with_crlf};

/// What a project's files show that is not plain: lines that end in LF, and one newline after the last.
#[derive(Debug, Default, Clone, Copy)]
pub struct Oddities {
    pub has_crlf: bool,
    pub has_outer_blanks: bool,
}

impl Oddities {
    /// Takes in one file, unless it is empty or binary.
    pub fn add(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() && memchr::memchr(0, bytes).is_none() {
            self.has_crlf |= has_crlf(bytes);
            self.has_outer_blanks |= !has_plain_edges(bytes);
        }
    }
}

/// A whole file, and what is still not known of its line ends and outer blanks.
#[derive(Clone)]
pub struct Shown {
    pub bytes: Bytes,
    pub hidden: Fidelity,
    /// Another copy of the file has unusual ends, and does not tell where they are in this one.
    pub is_odd: bool,
}

impl Shown {
    pub fn is_settled(&self) -> bool {
        self.hidden == Fidelity::EXACT
    }

    pub fn is_same_text(&self, other: &Self) -> bool {
        is_same_without_cr(self.bytes.trim_ascii(), other.bytes.trim_ascii())
    }

    /// Notes the unusual ends of `other`, a version of the file that cannot tell where they are in this one.
    pub fn beware_of(&mut self, other: &Self) {
        let is_unusual = other.is_odd
            || has_crlf(&other.bytes)
            || (self.hidden.hides_final_newline && !has_plain_edges(&other.bytes));
        self.is_odd |= is_unusual && is_alike(&self.bytes, &other.bytes);
    }

    /// Takes from `other`, another copy of the file, whatever that tells.
    pub fn learn_from(&mut self, other: &Self) {
        let tells_something = other.is_odd
            || (self.hidden.hides_line_ends && !other.hidden.hides_line_ends)
            || (self.hidden.hides_final_newline && !other.hidden.hides_final_newline);
        if !tells_something || !is_alike(&self.bytes, &other.bytes) {
            return;
        }
        self.is_odd |= other.is_odd;
        if self.hidden.hides_line_ends && !other.hidden.hides_line_ends {
            self.learn_line_ends(&other.bytes);
        }
        let hides_last_line_end = other.hidden.hides_line_ends && has_crlf(&self.bytes);
        if self.hidden.hides_final_newline
            && !other.hidden.hides_final_newline
            && !hides_last_line_end
        {
            self.learn_edges(&other.bytes);
        }
        self.is_odd &= !self.is_settled();
    }

    fn learn_line_ends(&mut self, other: &[u8]) {
        if count_crlf(other) == 0 {
            self.hidden.hides_line_ends = false;
        } else if !has_mixed_line_ends(other) {
            self.bytes = with_crlf(&self.bytes).into();
            self.hidden.hides_line_ends = false;
        } else if is_same_without_cr(other, &self.bytes) {
            self.bytes = other.into();
            self.hidden.hides_line_ends = false;
        } else {
            self.is_odd = true;
        }
    }

    fn learn_edges(&mut self, other: &[u8]) {
        let (own_start, own, own_end) = split_edges(&self.bytes);
        let (other_start, theirs, other_end) = split_edges(other);
        let has_same_start = lines(own).next() == lines(theirs).next();
        let has_same_end = lines(own).next_back() == lines(theirs).next_back();
        let is_plain_end = matches!(other_end, b"\n" | b"\r\n")
            && other_end == own_end
            && !has_mixed_line_ends(&self.bytes);
        if (!has_same_start && !other_start.is_empty()) || (!has_same_end && !is_plain_end) {
            self.is_odd = true;
            return;
        }
        // What the tool did show of the edges stands.
        let start = if own_start.is_empty() {
            other_start
        } else {
            own_start
        };
        let end = if has_same_end && matches!(own_end, b"\n" | b"\r\n") {
            other_end
        } else {
            own_end
        };
        self.bytes = [start, own, end].concat().into();
        self.hidden.hides_final_newline = false;
    }
}

pub fn has_crlf(bytes: &[u8]) -> bool {
    memmem::find(bytes, b"\r\n").is_some()
}

fn count_crlf(bytes: &[u8]) -> usize {
    memmem::find_iter(bytes, b"\r\n").count()
}

pub fn has_mixed_line_ends(bytes: &[u8]) -> bool {
    (1..memchr::memchr_iter(b'\n', bytes).count()).contains(&count_crlf(bytes))
}

fn is_same_without_cr(one: &[u8], other: &[u8]) -> bool {
    let is_kept = |byte: &&u8| **byte != b'\r';
    let has_cr = |bytes| memchr::memchr(b'\r', bytes).is_some();
    one == other
        || ((has_cr(one) || has_cr(other))
            && one.iter().filter(is_kept).eq(other.iter().filter(is_kept)))
}

fn lines(bytes: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    bytes.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii)
}

/// The blank lines at the start, the text, and the blanks at the end.
fn split_edges(bytes: &[u8]) -> (&[u8], &[u8], &[u8]) {
    let (rest, end) = bytes.split_at(bytes.trim_ascii_end().len());
    let blanks = &rest[..rest.len() - rest.trim_ascii_start().len()];
    let (start, text) = rest.split_at(memchr::memrchr(b'\n', blanks).map_or(0, |at| at + 1));
    (start, text, end)
}

fn has_plain_edges(bytes: &[u8]) -> bool {
    matches!(split_edges(bytes), (b"", _, b"\n" | b"\r\n"))
}

/// Whether half of the lines of the shorter text are in the other, so that one is likely a version of the other.
fn is_alike(one: &[u8], other: &[u8]) -> bool {
    if one == other {
        return !one.trim_ascii().is_empty();
    }
    let one: HashSet<&[u8], RandomState> = lines(one).filter(|line| !line.is_empty()).collect();
    let other: HashSet<&[u8], RandomState> = lines(other).filter(|line| !line.is_empty()).collect();
    let shared = one.intersection(&other).count();
    shared > 0 && shared * 2 >= one.len().min(other.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_copy_tells_what_a_tool_hid() {
        for (shown, hidden, other, expected) in [
            (
                "a\nb\nc\n",
                Fidelity::WITHOUT_CRLF,
                "a\r\nb\r\n",
                Some("a\r\nb\r\nc\r\n"),
            ),
            (
                "a\nb\n",
                Fidelity::WITHOUT_CRLF,
                "a\r\nb\n",
                Some("a\r\nb\n"),
            ),
            ("a\nb\nc\n", Fidelity::WITHOUT_CRLF, "a\r\nb\n", None),
            ("a\nb\n", Fidelity::WITHOUT_CRLF, "x\ny\n", None),
            (
                "  a\nb\n",
                Fidelity::TRIMMED,
                "\n  a\nb\n\n",
                Some("\n  a\nb\n\n"),
            ),
            ("a\nb\n", Fidelity::TRIMMED, "a\nb", Some("a\nb")),
            ("a\nb\nc\n", Fidelity::TRIMMED, "a\nb", None),
            ("a\nb\nc\n", Fidelity::LINES, "a\nb\n", Some("a\nb\nc\n")),
        ] {
            let mut copy = Shown {
                bytes: shown.as_bytes().into(),
                hidden,
                is_odd: false,
            };
            copy.learn_from(&Shown {
                bytes: other.as_bytes().into(),
                hidden: Fidelity::EXACT,
                is_odd: false,
            });
            let settled = copy
                .is_settled()
                .then(|| str::from_utf8(&copy.bytes).unwrap());
            assert_eq!(settled, expected, "{shown:?} beside {other:?}");
        }
    }
}
