//! Decoding and cutting text, for every module that handles it.

use std::borrow::Cow;

const LEFT_OUT: &str = " bytes left out …]";

/// A whole file as text: UTF-8, unless a byte order mark says otherwise.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// At most the first `bytes` of `text`.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// Whether `head_and_tail` has taken the middle out of `text`.
pub fn is_cut(text: &str) -> bool {
    text.contains(LEFT_OUT)
}

/// The start and the end of `text`, about `bytes` in all.
///
/// The start ends between words and the end holds only whole lines, so that no cut parts a secret from what names it.
pub fn head_and_tail(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let end = text[text.floor_char_boundary(text.len() - bytes / 2 - 1)..]
        .split_once('\n')
        .map_or("", |(_, lines)| lines);
    let room = if end.trim().is_empty() {
        bytes - end.len()
    } else {
        bytes / 2
    };
    let is_gap = |c: char| c.is_whitespace() || c == ',' || !c.is_ascii();
    let start = head(text, room).trim_end_matches(|c| !is_gap(c));
    format!(
        "{start}\n[… {}{LEFT_OUT}\n{end}",
        text.len().saturating_sub(start.len() + end.len())
    )
    .into()
}

/// At most `length` characters, from `lead` characters before the byte `at`, with `…` at each cut.
pub fn fragment(text: &str, at: usize, lead: usize, length: usize) -> Cow<'_, str> {
    if text.chars().nth(length).is_none() {
        return text.into();
    }
    let before = &text[..text.floor_char_boundary(at)];
    let start = before
        .char_indices()
        .rev()
        .take(lead)
        .last()
        .map_or(before.len(), |(index, _)| index);
    let end = text[start..]
        .char_indices()
        .nth(length)
        .map_or(text.len(), |(index, _)| start + index);
    let ellipsis = |is_cut: bool| if is_cut { "…" } else { "" };
    format!(
        "{}{}{}",
        ellipsis(start > 0),
        &text[start..end],
        ellipsis(end < text.len())
    )
    .into()
}

/// The text around a span, with `…` at each cut.
#[derive(Debug, Default, Clone, serde::Serialize)]
pub struct Excerpt {
    pub before: String,
    pub span: String,
    pub after: String,
}

impl Excerpt {
    /// Up to `length` characters of the span, and `margin` on either side.
    pub fn new(text: &str, span: std::ops::Range<usize>, margin: usize, length: usize) -> Self {
        let (before, rest) = text.split_at(text.floor_char_boundary(span.start));
        let (span, after) = rest.split_at(rest.floor_char_boundary(span.len()));
        let is_cut = span.chars().nth(length).is_some();
        Self {
            before: fragment(before, before.len(), margin, margin).into_owned(),
            span: fragment(span, 0, 0, length).into_owned(),
            after: if is_cut {
                String::new()
            } else {
                fragment(after, 0, 0, margin).into_owned()
            },
        }
    }

    pub fn joined(&self) -> String {
        format!("{}{}{}", self.before, self.span, self.after)
    }
}

/// At most `length` characters, and `…` if there were more.
pub fn cut(text: &str, length: usize) -> String {
    fragment(text, 0, 0, length).into_owned()
}

/// Whether a character could move a terminal's cursor or reorder the text around it.
fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with each control character, but for line feeds and tabs, written as an escape.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        match u32::from(c) {
            _ if matches!(c, '\n' | '\t') || !is_control(c) => shown.push(c),
            code @ ..0x80 => shown.push_str(&format!("\\x{code:02x}")),
            code => shown.push_str(&format!("\\u{code:04x}")),
        }
    }
    shown
}

/// JSON lets the controls above ASCII stand raw, and some terminals obey them.
pub fn escape_controls(json: String) -> String {
    let is_raw = |c: char| c > '~' && is_control(c);
    if !json.contains(is_raw) {
        return json;
    }
    json.chars()
        .map(|c| {
            if is_raw(c) {
                format!("\\u{:04x}", u32::from(c))
            } else {
                c.to_string()
            }
        })
        .collect()
}

/// An error and its causes on one line, without those that an earlier one already quotes.
pub fn causes(error: &anyhow::Error) -> String {
    error
        .chain()
        .skip(1)
        .map(ToString::to_string)
        .fold(error.to_string(), |said, cause| {
            if said.contains(&cause) || cause.starts_with("Error code ") {
                said
            } else {
                format!("{said}: {cause}")
            }
        })
}

pub const SQLITE_MAGIC: &[u8; 16] = b"SQLite format 3\0";

/// False also for what cannot be read. A pipe or a device is not opened.
pub fn is_sqlite(path: &std::path::Path) -> bool {
    let mut magic = [0; SQLITE_MAGIC.len()];
    path.metadata()
        .is_ok_and(|file| file.is_file() && file.len() > 0)
        && std::fs::File::open(path)
            .and_then(|mut file| std::io::Read::read_exact(&mut file, &mut magic))
            .is_ok()
        && magic == *SQLITE_MAGIC
}

/// The URI that opens `path` in SQLite. An `immutable` database is read without locks or a log.
pub fn sqlite_uri(path: &std::path::Path, immutable: bool) -> String {
    let encoded = percent_encoding::percent_encode(
        path.as_os_str().as_encoded_bytes(),
        percent_encoding::NON_ALPHANUMERIC,
    );
    format!("file:{encoded}?immutable={}", u8::from(immutable))
}

/// `count` with its noun, as in `1 file` and `1,204 files`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or_default();
    let digits = count.to_string();
    let groups: Vec<_> = digits
        .as_bytes()
        .rchunks(3)
        .rev()
        .map(String::from_utf8_lossy)
        .collect();
    format!(
        "{} {noun}{}",
        groups.join(","),
        if count == 1 { "" } else { "s" }
    )
}

/// Whether the space-separated `list` holds `name`.
pub fn lists(list: &str, name: &str) -> bool {
    let list = list.as_bytes();
    let name = name.as_bytes();
    let Some(first) = name.first() else {
        return false;
    };
    let is_edge = |at: usize| list.get(at).is_none_or(u8::is_ascii_whitespace);
    // This is asked for each option of each command, and finding the first letter is faster than cutting the list.
    memchr::memchr_iter(*first, list).any(|at| {
        is_edge(at.wrapping_sub(1)) && is_edge(at + name.len()) && list[at..].starts_with(name)
    }) && !name.iter().any(u8::is_ascii_whitespace)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fragment_counts_characters_and_marks_its_cuts() {
        assert_eq!(fragment("абвгдеж", 6, 1, 3), "…вгд…");
        assert_eq!(fragment("абв", 4, 0, 3), "абв");
    }

    #[test]
    fn head_and_tail_cuts_no_word_and_keeps_no_end_of_a_line() {
        let text = "one ghp_secret_that_is_long Authorization: Basic secret";
        assert_eq!(head_and_tail(text, 24), "one \n[… 51 bytes left out …]\n");
        assert_eq!(
            head_and_tail(&format!("{text}\ntwo"), 24),
            "one \n[… 52 bytes left out …]\ntwo"
        );
    }

    #[test]
    fn counts_read_well() {
        assert_eq!(
            (counted(1, "file"), counted(1204, "file")),
            ("1 file".into(), "1,204 files".into())
        );
    }
}
