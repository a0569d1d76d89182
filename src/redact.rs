//! Masks secrets in text on its way out.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use regex::bytes::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use crate::dictionary::Secret;

/// How many secrets of each type were masked.
pub type Redactions = BTreeMap<String, u64>;

/// So many of a text's secrets are looked for in other places.
const MAX_TRACED: usize = 64;

/// Text that has been through the masks. Only a `Redactor` makes one, or the reading of one that was written out.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Shown(String);

impl std::ops::Deref for Shown {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl rusqlite::ToSql for Shown {
    fn to_sql(&self) -> rusqlite::Result<rusqlite::types::ToSqlOutput<'_>> {
        self.0.to_sql()
    }
}

pub struct Redactor {
    secrets: Vec<Secret>,
    keywords: Option<AhoCorasick>,
    /// For each keyword, its secret's index.
    owners: Vec<usize>,
    counts: RefCell<Redactions>,
    /// The secrets of the incident at hand.
    learned: RefCell<Vec<Traced>>,
}

/// A place in a text, and the index of the kind of secret that lies there.
type Found = (Range<usize>, usize);

/// A secret's value, and the index of its kind.
type Traced = (String, usize);

impl Redactor {
    /// With no secrets, it masks nothing.
    pub fn new(secrets: Vec<Secret>) -> Self {
        let keywords = secrets.iter().enumerate().flat_map(|(index, secret)| {
            secret.keywords.iter().map(move |keyword| (index, keyword))
        });
        let (owners, keywords): (Vec<usize>, Vec<&String>) = keywords.unzip();
        let keywords = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .kind(Some(aho_corasick::AhoCorasickKind::ContiguousNFA))
            .build(keywords)
            .ok();
        Self {
            secrets,
            keywords,
            owners,
            counts: RefCell::default(),
            learned: RefCell::default(),
        }
    }

    /// Until it learns another command, masks this one's secrets wherever they recur: in a reply, a folder or an
    /// output, nothing else marks them as secret.
    pub fn learn(&self, command: &str) {
        let traced = traced(command, &self.recognize(command));
        self.learned.replace(traced);
    }

    pub fn mask(&self, text: &str) -> String {
        self.mask_around(text, []).0
    }

    pub fn mask_option(&self, text: Option<String>) -> Option<String> {
        text.map(|text| self.mask(&text))
    }

    /// For a record that leaves the machine, whose fields take no other kind of text.
    pub fn show(&self, text: &str) -> Shown {
        Shown(self.mask(text))
    }

    /// Also gives the place of `span` in what is shown.
    pub fn show_around(&self, text: &str, span: Range<usize>) -> (Shown, Range<usize>) {
        let (masked, [start, end]) = self.mask_around(text, [span.start, span.end]);
        (Shown(masked), start..end)
    }

    /// The masked text, and where the byte `positions` of the original now lie.
    pub fn mask_around<const N: usize>(
        &self,
        text: &str,
        positions: [usize; N],
    ) -> (String, [usize; N]) {
        let mut masked = String::with_capacity(text.len());
        let mut moved = positions;
        let mut copied = 0;
        for (range, kind) in self.find(text) {
            let secret = &self.secrets[kind];
            if range.start < copied {
                // What an overlapping secret has beyond the mask is covered by it too.
                copied = copied.max(range.end);
            } else {
                masked.push_str(&text[copied..range.start]);
                masked.push_str(&mask_of(secret));
                copied = range.end;
                *self
                    .counts
                    .borrow_mut()
                    .entry(secret.name.clone())
                    .or_default() += 1;
            }
            for (new, old) in moved
                .iter_mut()
                .zip(positions)
                .filter(|(_, old)| *old > range.start)
            {
                *new = masked.len() + old.saturating_sub(copied);
            }
        }
        masked.push_str(&text[copied..]);
        let moved = moved.map(|position| masked.floor_char_boundary(position));
        (masked, moved)
    }

    /// Masks pieces or echoes of `whole`, whose secrets may be known only by the words that stood beside them there.
    pub fn mask_pieces<'a>(&self, whole: &str, pieces: impl Iterator<Item = &'a mut String>) {
        let secrets = self.recognize(whole);
        let mut learned = self.learned.borrow().clone();
        learned.extend(traced(whole, &secrets));
        let outer = self.learned.replace(learned);
        for piece in pieces {
            *piece = self.mask(piece);
            for (range, kind) in secrets.iter().take(MAX_TRACED) {
                let value = &whole[range.clone()];
                if crate::model::path::file_name(piece) == value {
                    *piece = piece.replace(value, &mask_of(&self.secrets[*kind]));
                }
            }
        }
        self.learned.replace(outer);
    }

    /// The counts since they were last taken.
    pub fn take_counts(&self) -> Redactions {
        self.counts.take()
    }

    /// Every secret and every repeat of one, in order.
    fn find(&self, text: &str) -> Vec<Found> {
        let mut found = self.recognize(text);
        let own = traced(text, &found);
        let learned = self.learned.borrow();
        for (value, kind) in own.iter().chain(learned.iter()) {
            let repeats = text.match_indices(value);
            found.extend(repeats.map(|(at, _)| (at..at + value.len(), *kind)));
        }
        found.sort_by_key(|(range, _)| range.start);
        found
    }

    /// The secrets that a pattern knows, in the text as it is written and as it would be read.
    fn recognize(&self, text: &str) -> Vec<Found> {
        if self.secrets.is_empty() {
            return Vec::new();
        }
        let mut found = self.search(text);
        if let Some(plain) = Plain::of(text) {
            let hidden = self.search(&plain.text).into_iter();
            found.extend(hidden.map(|(range, kind)| (plain.original(range), kind)));
        }
        // Imported text is masked already.
        found.retain(|(range, _)| !is_mask(&text[range.clone()]));
        found
    }

    fn search(&self, text: &str) -> Vec<Found> {
        let mut worth_trying: Vec<bool> = self
            .secrets
            .iter()
            .map(|secret| secret.keywords.is_empty() || self.keywords.is_none())
            .collect();
        for keyword in self
            .keywords
            .iter()
            .flat_map(|keywords| keywords.find_overlapping_iter(text))
        {
            worth_trying[self.owners[keyword.pattern()]] = true;
        }
        let mut found = Vec::new();
        for (kind, secret) in self.secrets.iter().enumerate() {
            if worth_trying[kind] {
                found.extend(secret.find(text).into_iter().map(|range| (range, kind)));
            }
        }
        found
    }
}

/// A text without its colour codes, and with its backslash and percent escapes read.
struct Plain {
    text: String,
    /// For each escape, what stands for it in `text`, and its place in the original.
    escapes: Vec<(Range<usize>, Range<usize>)>,
}

impl Plain {
    /// None if the text has no escape.
    fn of(original: &str) -> Option<Self> {
        static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r#"(?:\x1b|\\(?:x1[bB]|u001[bB]|033|e))\[[0-9;]*[mK]|\\+[nrt"]|%(?:[2-7][[:xdigit:]]|0[9aAdD])"#;
            RegexBuilder::new(pattern)
                .unicode(false)
                .build()
                .expect("it is tested")
        });
        memchr::memchr3(0x1b, b'\\', b'%', original.as_bytes())?;
        let mut text = String::new();
        let mut escapes = Vec::new();
        let mut copied = 0;
        for escape in ESCAPE.find_iter(original.as_bytes()) {
            text.push_str(&original[copied..escape.start()]);
            let start = text.len();
            text.extend(match escape.as_bytes() {
                code @ [b'%', ..] => percent_encoding::percent_decode(code)
                    .next()
                    .map(char::from),
                [.., b'n' | b'r'] => Some('\n'),
                [.., b't'] => Some('\t'),
                [.., b'"'] => Some('"'),
                _colour => None,
            });
            escapes.push((start..text.len(), escape.range()));
            copied = escape.end();
        }
        text.push_str(&original[copied..]);
        (copied > 0).then_some(Self { text, escapes })
    }

    /// Colour codes at either end are left outside.
    fn original(&self, range: Range<usize>) -> Range<usize> {
        let after = |passed: usize, at: usize| match self.escapes[..passed].last() {
            Some((plain, original)) => original.end + (at - plain.end),
            None => at,
        };
        let escapes = &self.escapes;
        let before_start = escapes.partition_point(|(plain, _)| plain.end <= range.start);
        let before_end = escapes.partition_point(|(plain, _)| plain.start < range.end);
        after(before_start, range.start)..after(before_end, range.end)
    }
}

/// The different values that are worth looking for elsewhere.
fn traced(text: &str, found: &[Found]) -> Vec<Traced> {
    let mut seen = std::collections::HashSet::new();
    found
        .iter()
        .map(|(range, kind)| (&text[range.clone()], *kind))
        .filter(|(value, _)| is_distinctive(value) && seen.insert(*value))
        .take(MAX_TRACED)
        .map(|(value, kind)| (value.to_owned(), kind))
        .collect()
}

fn mask_of(secret: &Secret) -> String {
    format!("[REDACTED_{}]", secret.name)
}

/// Masking a password such as `postgres` everywhere would hide ordinary words.
fn is_distinctive(secret: &str) -> bool {
    secret.len() >= 12
        || (secret.len() >= 6 && !secret.bytes().all(|byte| byte.is_ascii_alphabetic()))
}

fn is_mask(text: &str) -> bool {
    let name = text
        .trim_matches(['"', '\''])
        .strip_prefix("[REDACTED_")
        .map(|rest| rest.trim_end_matches(']'));
    name.is_some_and(|name| {
        name.bytes()
            .all(|byte| byte.is_ascii_uppercase() || byte == b'_')
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::dictionary::Sources;

    thread_local! {
        static REDACTOR: Redactor = Redactor::new(Sources::built_in().secrets().unwrap());
    }

    fn mask(text: &str) -> String {
        REDACTOR.with(|redactor| redactor.mask(text))
    }

    #[test]
    fn escapes_hide_no_secret_and_stay_as_they_were() {
        for form in [
            "\x1b[01;31m\x1b[KAPI_KEY\x1b[m\x1b[K=§ é",
            "\x1b[34;1m\"password\"\x1b[0m: \x1b[0;32m\"§\"\x1b[0m",
            r#"{"log": "a\n\u001b[1mTOKEN\u001b[0m=\"§\""}"#,
            "next=%2Fa%3Ftoken%3D§%26b",
        ] {
            assert_eq!(
                mask(&form.replace('§', "horse")),
                form.replace('§', "[REDACTED_GENERIC_SECRET]")
            );
        }
    }

    #[test]
    fn a_learned_secret_is_masked_until_the_next_command() {
        REDACTOR.with(|redactor| {
            redactor.learn("PGPASSWORD=hunter2 dropdb shop; DB_PASS=shop");
            let reply = "hunter2 was for the shop";
            assert_eq!(
                redactor.mask(reply),
                "[REDACTED_GENERIC_SECRET] was for the shop"
            );
            redactor.learn("ls");
            assert_eq!(redactor.mask(reply), reply);
        });
    }

    #[test]
    fn the_last_of_many_secrets_is_masked_however_far_away_and_long_it_is() {
        let many: String = (0..200).map(|n| format!("TOKEN=horse{n}x ")).collect();
        let long = "horse".repeat(5000);
        let masked = mask(&format!("{many}{} TOKEN={long} end", "word ".repeat(5000)));
        assert!(!masked.contains("horse") && masked.ends_with("] end"));
    }

    /// An imported record is masked again each time it is shown.
    #[test]
    fn masking_twice_changes_nothing() {
        for secret in Sources::built_in().secrets().unwrap() {
            for masked in secret.examples.matching.iter().map(|text| mask(text)) {
                assert_eq!(mask(&masked), masked);
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..<_>::default() })]

        #[test]
        fn a_range_of_the_plain_text_stands_for_the_same_characters(
            text in r"(é|a|\\n|%41|\x1b\[0m){1,12}", start in 0..12_usize, length in 1..12_usize,
        ) {
            let Some(plain) = Plain::of(&text) else { return Ok(()) };
            let [start, end] = [start, start + length].map(|at| plain.text.floor_char_boundary(at));
            if start < end {
                let piece = &text[plain.original(start..end)];
                let read = Plain::of(piece).map_or(piece.to_owned(), |plain| plain.text);
                prop_assert_eq!(read, &plain.text[start..end]);
            }
        }
    }
}
