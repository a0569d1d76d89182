//! Masks secrets in text on its way out.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;

use aho_corasick::AhoCorasick;

use crate::dictionary::Secret;

/// How many secrets of each type were masked.
pub type Redactions = BTreeMap<String, u64>;

/// So many of a text's secrets are looked for in other places.
const MAX_TRACED: usize = 16;

pub struct Redactor {
    secrets: Vec<Secret>,
    keywords: Option<AhoCorasick>,
    /// For each keyword, its secret's index.
    owners: Vec<usize>,
    counts: RefCell<Redactions>,
}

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
        }
    }

    pub fn mask(&self, text: &str) -> String {
        self.mask_around(text, []).0
    }

    pub fn mask_option(&self, text: Option<String>) -> Option<String> {
        text.map(|text| self.mask(&text))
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
        for (range, secret) in self.find(text) {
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
        let secrets = self.find(whole);
        for piece in pieces {
            *piece = self.mask(piece);
            for (range, secret) in secrets.iter().take(MAX_TRACED) {
                let value = &whole[range.clone()];
                if is_distinctive(value) || crate::model::path::file_name(piece) == value {
                    *piece = piece.replace(value, &mask_of(secret));
                }
            }
        }
    }

    /// The counts since they were last taken.
    pub fn take_counts(&self) -> Redactions {
        self.counts.take()
    }

    fn find(&self, text: &str) -> Vec<(Range<usize>, &Secret)> {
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
        let candidates = self
            .secrets
            .iter()
            .zip(worth_trying)
            .filter(|(_, is_worth)| *is_worth);
        let mut found: Vec<_> = candidates
            .flat_map(|(secret, _)| {
                secret
                    .find(text)
                    .into_iter()
                    .map(move |range| (range, secret))
            })
            .collect();
        // Imported text is masked already.
        found.retain(|(range, _)| !is_mask(&text[range.clone()]));
        let traced = found
            .iter()
            .filter(|(range, _)| is_distinctive(&text[range.clone()]))
            .take(MAX_TRACED);
        let repeats: Vec<_> = traced
            .flat_map(|(range, secret)| {
                text.match_indices(&text[range.clone()])
                    .map(|(at, value)| (at..at + value.len(), *secret))
            })
            .collect();
        found.extend(repeats);
        found.sort_by_key(|(range, _)| range.start);
        found
    }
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
