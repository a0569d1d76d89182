//! The patterns of secrets.

use std::ops::Range;
use std::sync::OnceLock;

use regex::bytes::{Captures, Regex, RegexBuilder};

use super::file::{Examples, Files, entries};
use super::origin::DictionaryError;

/// Pieces of shell syntax that patterns share.
const PIECES: [(&str, &str); 3] = [
    // Blanks, across continued lines.
    ("{{gap}}", r"(?:[ \t]|\\\r?\n)+"),
    // Any arguments of the same command, and the blank after them.
    (
        "{{args}}",
        r#"(?:[^\n|;&]|\\\r?\n|"[^"\n]*"|'[^'\n]*')*?[ \t]"#,
    ),
    // One word, however it is quoted, unless it is a variable, an option or a placeholder.
    (
        "{{value}}",
        r#"(?:\\"(?<value_a>[^"$\\\n][^"\n]*?)\\"|"(?<value_b>[^"$\\\n](?:[^"\\\n]|\\.)*)"|'(?<value_c>[^'\n]+)'|(?<value_d>[^\s"'$=\\({\[<;&|`-](?:[^\s"';&|()`\\]|\\\S){2,}))"#,
    ),
];

/// The group of `{{value}}` that takes a word with no quotes.
const BARE_VALUE: &str = "value_d";

/// A search may run to the end of the text before it settles for a short match. So that many such matches cost no
/// quadratic time, those after the first `UNBOUNDED_MATCHES` are looked for only `REACH` bytes ahead.
const UNBOUNDED_MATCHES: usize = 32;
const REACH: usize = 4096;

pub struct Secret {
    pub name: String,
    /// The pattern is tried only on text with one of these, in any case, if there are any.
    pub keywords: Vec<String>,
    pub examples: Examples,
    needs_digit: bool,
    source: String,
    compiled: OnceLock<Result<Regex, regex::Error>>,
}

impl Secret {
    /// Unicode classes would take a hundred times longer to compile, and secrets are ASCII.
    fn regex(&self) -> &Result<Regex, regex::Error> {
        self.compiled
            .get_or_init(|| RegexBuilder::new(&self.source).unicode(false).build())
    }

    /// The parts of `text` to mask.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let Ok(regex) = self.regex() else {
            return Vec::new();
        };
        let values = matches(regex, text.as_bytes()).filter_map(|captures| {
            let bare = captures.name(BARE_VALUE);
            if bare.is_some_and(|word| is_code(text.as_bytes(), word.range())) {
                return None;
            }
            let mut named = regex
                .capture_names()
                .flatten()
                .filter(|name| name.starts_with("value"));
            named
                .find_map(|name| captures.name(name))
                .or_else(|| captures.get(0))
        });
        values
            .filter(|value| {
                !value.is_empty()
                    && (!self.needs_digit || value.as_bytes().iter().any(u8::is_ascii_digit))
            })
            .map(|value| {
                text.floor_char_boundary(value.start())..text.ceil_char_boundary(value.end())
            })
            .collect()
    }
}

/// Whether a word with no quotes is a program's way to get a secret, such as `settings["key"]` or `api_key=api_key`.
fn is_code(text: &[u8], word: Range<usize>) -> bool {
    const KEYWORDS: &str = "true false null nil None True False undefined await new";
    const LOOKUPS: [&str; 3] = ["process.env.", "import.meta.env.", "os.environ["];
    let before = &text[..word.start];
    let after = &text[word.end..];
    let Ok(word) = str::from_utf8(&text[word]) else {
        return false;
    };
    let is_name = |name: &str| {
        name.bytes()
            .all(|byte| byte.is_ascii_alphabetic() || b"_.".contains(&byte))
    };
    let is_index = word.strip_suffix('[').is_some_and(is_name)
        && matches!(after, [b'"' | b'\'', b'A'..=b'Z' | b'a'..=b'z' | b'_', ..]);
    let is_passed_on = word.contains('_') && before.ends_with(format!("{word}=").as_bytes());
    is_index
        || is_passed_on
        || crate::text::lists(KEYWORDS, word.trim_end_matches([',', '}']))
        || LOOKUPS.iter().any(|start| word.starts_with(start))
}

fn matches<'a>(regex: &Regex, text: &'a [u8]) -> impl Iterator<Item = Captures<'a>> {
    let mut at = 0;
    let mut count = 0;
    std::iter::from_fn(move || {
        let mut reach = if count < UNBOUNDED_MATCHES {
            text.len()
        } else {
            REACH
        };
        count += 1;
        while at < text.len() {
            let end = text.len().min(at + reach);
            match regex.captures_at(&text[..end], at) {
                Some(found) if found.get_match().end() < end || end == text.len() => {
                    at = found.get_match().end().max(at + 1);
                    return Some(found);
                }
                // It may go on.
                Some(_) => reach *= 2,
                None if end == text.len() => break,
                None => at += reach / 2,
            }
        }
        None
    })
}

pub(super) fn compile(files: &Files<'_>) -> Result<Vec<Secret>, DictionaryError> {
    let secrets = entries(files, |file| &file.secret).map(|(origin, entry)| {
        let secret = Secret {
            name: entry.name.clone(),
            keywords: entry.keywords.clone(),
            examples: Examples::new(&origin, &entry.matching, &entry.ignore),
            needs_digit: entry.needs_digit,
            source: PIECES
                .iter()
                .fold(entry.pattern.clone(), |pattern, (name, piece)| {
                    pattern.replace(name, piece)
                }),
            compiled: OnceLock::new(),
        };
        match origin.is_users.then(|| secret.regex()) {
            Some(Err(error)) => Err(origin.error(error)),
            _ => Ok(secret),
        }
    });
    secrets.collect()
}
