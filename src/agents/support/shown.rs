//! What the result of a file tool shows of its file.

use super::file_tools::FileRequest;
use super::json::Json;
use crate::ledger::{Content, Edit, End, Extent, Fidelity, Revealed, numbered_lines, parse_hunks};

/// Tools that were given no limit stop at about this many lines, or bytes.
const USUAL_LINES: u32 = 2000;
const USUAL_BYTES: usize = 48 << 10;
/// A tool that does not number its lines may cut a longer text with no mark, as Kiro does at 30,000 bytes.
const PLAIN_BYTES: usize = 28 << 10;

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
pub fn plain(text: &str, request: FileRequest, fidelity: Fidelity) -> Content {
    // Such tools number their lines in some versions, and the numbers must not pass for the file's own text.
    let opening = text.trim_start_matches(' ');
    let after_number = opening.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_padded = text.starts_with("  ");
    if after_number.len() < opening.len()
        && (after_number.starts_with('→') || (is_padded && after_number.starts_with(['\t', '|'])))
    {
        return numbered(text, End::Unknown);
    }
    let end = if text.len() < PLAIN_BYTES {
        request.end_after(text)
    } else {
        End::Unknown
    };
    let lines = if text.len() >= PLAIN_BYTES {
        // The last line may have been cut.
        text[..text.rfind('\n').map_or(0, |newline| newline + 1)].to_owned()
    } else if fidelity.hides_final_newline && !text.is_empty() && !text.ends_with('\n') {
        format!("{text}\n")
    } else {
        text.to_owned()
    };
    if request.may_skip_lines {
        return Content::shown(
            lines,
            Extent::Window {
                first_line: None,
                total_lines: None,
            },
            fidelity,
        );
    }
    Content::lines(lines, 1, end, fidelity)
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
