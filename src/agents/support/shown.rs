//! What the result of a file tool shows of its file.

use super::file_tools::FileRequest;
use super::json::Json;
use crate::ledger::{Content, Edit, End, Extent, Fidelity, Revealed, numbered_lines, parse_hunks};

/// Tools that were given no limit stop at about this many lines, or bytes.
const USUAL_LINES: u32 = 2000;
const USUAL_BYTES: usize = 48 << 10;

impl FileRequest {
    /// Where the file ends, for a tool that does not say: here, if it showed less than it could have.
    pub fn end_after(self, text: &str) -> End {
        let lines = count_split(text);
        let is_short =
            lines < self.limit.unwrap_or(USUAL_LINES) as usize && text.len() < USUAL_BYTES;
        if is_short { End::Reached } else { End::Unknown }
    }
}

/// The number of lines, for a tool that cuts the file at each newline.
pub fn count_split(text: &str) -> usize {
    memchr::memchr_iter(b'\n', text.as_bytes()).count() + 1
}

/// The text of a tool that shows a file as it is, and does not say whether it showed all.
pub fn plain(text: &str, request: FileRequest) -> Content {
    // Such tools come to number their lines in later versions, and the numbers must not pass for the file's own text.
    let opening = text.trim_start_matches(' ');
    let after_number = opening.trim_start_matches(|c: char| c.is_ascii_digit());
    if text.starts_with("  ")
        && after_number.len() < opening.len()
        && after_number.starts_with(['\t', '|', '→'])
    {
        return numbered(text, End::Unknown);
    }
    // Tools differ in whether they count from 0 or 1.
    if request.offset > Some(1) {
        return Content::shown(
            text,
            Extent::Window {
                first_line: None,
                total_lines: None,
            },
            Fidelity::WITHOUT_CRLF,
        );
    }
    Content::lines(text, 1, request.end_after(text), Fidelity::WITHOUT_CRLF)
}

/// Lines from a tool that cuts the file at each newline, and so counts an empty line after the last.
pub fn split_lines(text: impl Into<String>, first_line: u32, end: End) -> Content {
    let mut text = text.into();
    let last_line = (first_line.max(1) - 1).saturating_add(count_split(&text) as u32);
    if end == End::Reached || end == End::AtLine(last_line) {
        return Content::lines(text, first_line, End::Reached, Fidelity::WITHOUT_CRLF);
    }
    text.push('\n');
    Content::lines(text, first_line, end, Fidelity::WITHOUT_CRLF)
}

/// The same, with a number before each line. Anything else is a notice or a folder's listing.
pub fn numbered_split_lines(text: &str, end: impl FnOnce(&str) -> End) -> Content {
    numbered_lines(text).map_or(Content::Unknown, |lines| {
        let end = end(&lines.text);
        split_lines(lines.text, lines.first_line, end)
    })
}

/// Numbered lines from a tool that does not show whether the last has a newline.
pub fn numbered(text: &str, end: End) -> Content {
    numbered_lines(text).map_or(Content::Unknown, |lines| {
        Content::lines(lines.text + "\n", lines.first_line, end, Fidelity::LINES)
    })
}

/// A field that holds the whole file, if it is there.
pub fn whole(text: Json<'_>, fidelity: Fidelity) -> Content {
    text.str().map_or(Content::Unknown, |text| {
        Content::shown(text, Extent::Whole, fidelity)
    })
}

pub fn versions(before: Json<'_>, after: Json<'_>, fidelity: Fidelity) -> Revealed {
    Revealed {
        before: whole(before, fidelity),
        after: whole(after, fidelity),
    }
}

/// The lines around a change as they were, from a diff for people, whose indents may have been changed.
pub fn before_first_hunk(diff: &str) -> Content {
    match parse_hunks(diff).unwrap_or_default().into_iter().next() {
        Some(Edit::Hunk {
            line: Some(line),
            old,
            ..
        }) if !old.is_empty() => Content::lines(old, line, End::Unknown, Fidelity::LIKENESS),
        _ => Content::Unknown,
    }
}

/// The old side of a diff that has the whole file as its context.
pub fn before_whole_diff(diff: &str) -> Content {
    match parse_hunks(diff).as_deref() {
        Some(
            [
                Edit::Hunk {
                    line: Some(1), old, ..
                }
                | Edit::LastLines { old, .. },
            ],
        ) => Content::shown(old, Extent::Whole, Fidelity::EXACT),
        _ => Content::Unknown,
    }
}
