//! Masks secrets in text on its way out.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;

use aho_corasick::AhoCorasick;

use crate::dictionary::Secret;

/// How many secrets of each type were masked.
pub type Redactions = BTreeMap<String, u64>;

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
        let keywords = secrets
            .iter()
            .enumerate()
            .flat_map(|(index, secret)| secret.keywords.iter().map(move |keyword| (index, keyword)));
        let (owners, keywords): (Vec<usize>, Vec<&String>) = keywords.unzip();
        let keywords = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .kind(Some(aho_corasick::AhoCorasickKind::ContiguousNFA))
            .build(keywords)
            .ok();
        Self { secrets, keywords, owners, counts: RefCell::default() }
    }

    pub fn mask(&self, text: &str) -> String {
        self.mask_around(text, 0..0).0
    }

    pub fn mask_option(&self, text: Option<String>) -> Option<String> {
        text.map(|text| self.mask(&text))
    }

    /// The masked text, and where `span` of the original now lies.
    pub fn mask_around(&self, text: &str, span: Range<usize>) -> (String, Range<usize>) {
        let mut masked = String::with_capacity(text.len());
        let mut moved = span.clone();
        let mut copied = 0;
        for (range, secret) in self.find(text) {
            if range.start < copied {
                // What an overlapping secret has beyond the mask is covered by it too.
                copied = copied.max(range.end);
            } else {
                masked.push_str(&text[copied..range.start]);
                masked.push_str(&format!("[REDACTED_{}]", secret.name));
                copied = range.end;
                *self.counts.borrow_mut().entry(secret.name.clone()).or_default() += 1;
            }
            for (new, old) in [(&mut moved.start, span.start), (&mut moved.end, span.end)] {
                if old > range.start {
                    *new = masked.len() + old.saturating_sub(copied);
                }
            }
        }
        masked.push_str(&text[copied..]);
        let moved = masked.floor_char_boundary(moved.start)..masked.floor_char_boundary(moved.end.max(moved.start));
        (masked, moved)
    }

    /// The counts since they were last taken.
    pub fn take_counts(&self) -> Redactions {
        self.counts.take()
    }

    fn find(&self, text: &str) -> Vec<(Range<usize>, &Secret)> {
        let mut worth_trying: Vec<bool> =
            self.secrets.iter().map(|secret| secret.keywords.is_empty() || self.keywords.is_none()).collect();
        for keyword in self.keywords.iter().flat_map(|keywords| keywords.find_overlapping_iter(text)) {
            worth_trying[self.owners[keyword.pattern()]] = true;
        }
        let candidates = self.secrets.iter().zip(worth_trying).filter(|(_, is_worth)| *is_worth);
        let mut found: Vec<_> = candidates
            .flat_map(|(secret, _)| secret.find(text).into_iter().map(move |range| (range, secret)))
            .collect();
        found.sort_by_key(|(range, _)| range.start);
        found
    }
}
