//! Hashes of lines and words, by which what one call took is recognised when another brings it back.

use serde::{Deserialize, Serialize};

use std::collections::HashSet;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;

const MAX_LINES: usize = 400;
const MAX_WORDS: usize = 500;
/// Shorter words are in every text.
const MIN_WORD_BYTES: usize = 4;

pub type TextHash = u64;

pub(super) fn hash_of(text: &str) -> TextHash {
    FixedState::default().hash_one(text)
}

/// In any case. `ThemeSwitch` is also `theme` and `switch`, as people call it so.
pub(super) fn words(text: &str) -> Vec<TextHash> {
    let mut hashes = Vec::new();
    for_each_word(text, &mut String::new(), |hash| hashes.push(hash));
    hashes
}

/// `lower` is scratch space, as nearly every word of every edit comes through here.
fn for_each_word(text: &str, lower: &mut String, mut take: impl FnMut(TextHash)) {
    let mut add = |word: &str| {
        if word.len() < MIN_WORD_BYTES {
            return;
        }
        if word
            .bytes()
            .all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase())
        {
            return take(hash_of(word));
        }
        if word.is_ascii() {
            word.clone_into(lower);
            lower.make_ascii_lowercase();
        } else {
            *lower = word.to_lowercase();
        }
        take(hash_of(lower));
    };
    for word in text.split(|c: char| !c.is_alphanumeric() && c != '_') {
        if word.len() < MIN_WORD_BYTES {
            continue;
        }
        add(word);
        let mut start = 0;
        for (at, pair) in word.as_bytes().windows(2).enumerate() {
            if pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase() {
                add(&word[start..=at]);
                start = at + 1;
            }
        }
        if start > 0 {
            add(&word[start..]);
        }
    }
}

/// Whether each of the lines with these hashes is in `text`.
pub fn holds_lines(text: &str, lines: &[TextHash]) -> bool {
    let own: HashSet<TextHash> = text.lines().map(|line| hash_of(line.trim())).collect();
    lines.iter().all(|line| own.contains(line))
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(super) struct LineHashes {
    /// Of all the lines that are not blank.
    pub count: usize,
    pub lines: Vec<TextHash>,
    pub words: Vec<TextHash>,
}

impl LineHashes {
    /// Of one side of a change. Indentation counts for nothing, nor does a word that is on both sides.
    pub fn of(side: &[&str], other_side: &[&str]) -> Self {
        const FEW_LINES: usize = 2;
        if side.is_empty() {
            return Self::default();
        }
        let lines: Vec<&str> = side
            .iter()
            .map(|line| line.trim())
            .filter(|line| !line.is_empty())
            .collect();
        let kept: HashSet<&str, FixedState> = other_side.iter().map(|line| line.trim()).collect();
        let is_telling = |line: &&&str| {
            !kept.contains(**line)
                && (lines.len() <= FEW_LINES
                    || line
                        .chars()
                        .filter(|c| c.is_alphanumeric())
                        .nth(MIN_WORD_BYTES)
                        .is_some())
        };
        let telling: Vec<&str> = lines
            .iter()
            .filter(is_telling)
            .take(MAX_LINES)
            .copied()
            .collect();
        let room = MAX_WORDS.min(4 * (side.len() + other_side.len()));
        let mut seen = HashSet::with_capacity_and_hasher(room, FixedState::default());
        let mut lower = String::new();
        let mut words = Vec::new();
        if !telling.is_empty() {
            for line in other_side.iter().take(MAX_LINES) {
                for_each_word(line, &mut lower, |word| _ = seen.insert(word));
            }
        }
        for line in &telling {
            for_each_word(line, &mut lower, |word| {
                if seen.insert(word) {
                    words.push(word);
                }
            });
            if words.len() >= MAX_WORDS {
                break;
            }
        }
        words.truncate(MAX_WORDS);
        let mut hashes: Vec<TextHash> = telling.into_iter().map(hash_of).collect();
        hashes.sort_unstable();
        hashes.dedup();
        Self {
            count: lines.len(),
            lines: hashes,
            words,
        }
    }

    pub fn extend(&mut self, more: &Self) {
        self.count += more.count;
        self.lines.extend(
            more.lines
                .iter()
                .take(MAX_LINES.saturating_sub(self.lines.len())),
        );
        self.words.extend(
            more.words
                .iter()
                .take(MAX_WORDS.saturating_sub(self.words.len())),
        );
    }
}

/// What a call took out of one file, and what it put in.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(super) struct LineDelta {
    pub path: String,
    pub removed: LineHashes,
    pub added: LineHashes,
    pub removes_file: bool,
    pub writes_file: bool,
}
