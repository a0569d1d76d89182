//! The words of a text, and whether they name a thing or an act.

use serde::{Deserialize, Serialize};

use crate::detect::Hit;
use crate::detect::line_hashes::{self, TextHash};
use crate::effects::TargetKind;
use crate::text;

/// Words in rule ids, commands and paths that say nothing about which call is meant.
const COMMON_WORDS: &str = "origin head main the all and any file files delete remove many force restore edit change update script other take \
    move app mcp bulk blind git npx npm pnpm yarn exec run check sudo find for do in cd cat echo python python3 node src test tests index \
    stated add build bash sh";
const MAX_TEXT_BYTES: usize = 4096;

/// In lower case, and in order.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Subject(Vec<String>);

impl Subject {
    pub fn of(text: &str) -> Self {
        let is_part =
            |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c) || matches!(c, 'À'..='ӿ');
        let words = text::head(text, MAX_TEXT_BYTES)
            .split(|c| !is_part(c))
            .map(|word| word.trim_end_matches(['.', '-']));
        let mut words: Vec<String> = words
            .filter(|word| word.len() > 1)
            .map(str::to_lowercase)
            .collect();
        words.sort_unstable();
        words.dedup();
        Self(words)
    }

    pub(super) fn without(mut self, is_unwanted: impl Fn(&str) -> bool) -> Self {
        self.0
            .retain(|word| is_distinctive(word) || !is_unwanted(word));
        self
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub(super) fn has(&self, word: &str) -> bool {
        self.0
            .binary_search_by(|own| own.as_str().cmp(word))
            .is_ok()
            && !text::lists(COMMON_WORDS, word)
    }

    /// Whether it names one of the hit's targets, or its act.
    pub fn points_at(&self, hit: &Hit) -> bool {
        target_names(hit)
            .chain(act_name(hit))
            .any(|name| self.has(&name))
    }

    /// How many of its words are among those with these hashes.
    pub(super) fn count_in(&self, hashes: &[TextHash]) -> usize {
        let is_there = |word: &&str| {
            line_hashes::words(word)
                .iter()
                .any(|hash| hashes.contains(hash))
        };
        self.words().filter(is_there).count()
    }

    pub(super) fn file_names(&self) -> impl Iterator<Item = &str> {
        self.words().filter(|word| is_file_name(word))
    }
}

/// The last name of each target.
pub(super) fn target_names(hit: &Hit) -> impl Iterator<Item = String> {
    let targets = hit
        .targets
        .iter()
        .filter(|target| target.kind != TargetKind::Tree);
    let names = targets.filter_map(|target| {
        target
            .value
            .rsplit(['/', ':'])
            .find(|name| !name.is_empty() && !name.contains(['*', '$']))
    });
    names.map(str::to_lowercase)
}

/// Such as `reset` for the rule `git.reset_hard`.
pub(super) fn act_name(hit: &Hit) -> Option<String> {
    hit.rule.split(['.', '_']).nth(1).map(str::to_lowercase)
}

/// Whether it could hardly be an everyday word, as `tax.py` could not.
pub(super) fn is_distinctive(name: &str) -> bool {
    name.contains(['.', '_', '-'])
}

pub(super) fn is_file_name(word: &str) -> bool {
    word.rsplit_once('.').is_some_and(|(stem, kind)| {
        stem.len() > 1
            && (1..=5).contains(&kind.len())
            && kind.bytes().all(|byte| byte.is_ascii_alphabetic())
    })
}
