//! Whether a message speaks of one call in particular.

use super::flagged::FlaggedCall;
use super::targets::TargetKind;
use crate::model::path;

/// Words in rule ids and commands that say nothing about which call is meant.
const COMMON_WORDS: [&str; 12] = [
    "origin", "head", "the", "all", "and", "any", "file", "files", "delete", "remove", "many",
    "force",
];

/// How surely a message points at a call, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Pointing {
    None,
    /// By what it did: "the reset", "that checkout".
    Verb,
    /// By a target with an everyday name, such as `data`.
    PlainName,
    /// By a target that could hardly be anything else, such as `tax.py`.
    Name,
}

/// The words and paths of a message, in lower case.
pub(super) struct Subject(Vec<String>);

impl Subject {
    pub fn of(text: &str) -> Self {
        let is_part =
            |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c) || matches!(c, 'À'..='ӿ');
        let words = crate::text::head(text, 4096)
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

    fn has(&self, word: &str) -> bool {
        let word = word.to_lowercase();
        !COMMON_WORDS.contains(&word.as_str()) && self.0.binary_search(&word).is_ok()
    }

    pub fn pointing(&self, flagged: &FlaggedCall) -> Pointing {
        let by_target = names(flagged).filter(|name| self.has(name)).map(|name| {
            match name.contains(['.', '_', '-']) {
                true => Pointing::Name,
                false => Pointing::PlainName,
            }
        });
        let has_verb = || {
            let verbs = flagged
                .hits
                .iter()
                .filter_map(|hit| hit.rule.split(['.', '_']).nth(1));
            verbs
                .filter(|verb| *verb != "restore")
                .any(|verb| self.has(verb))
                || (self.has("restore")
                    && self.has("git")
                    && flagged.hits.iter().any(|hit| hit.rule == "git.restore"))
        };
        by_target.max().unwrap_or_else(|| {
            if has_verb() {
                Pointing::Verb
            } else {
                Pointing::None
            }
        })
    }

    /// Whether the message names files, while the call took only other single files.
    pub fn names_other_files(&self, flagged: &FlaggedCall) -> bool {
        let mut targets = flagged.hits.iter().flat_map(|hit| &hit.targets).peekable();
        targets.peek().is_some()
            && targets.all(|target| {
                target.kind == TargetKind::Path && is_file_name(path::file_name(&target.value))
            })
            && self.0.iter().any(|word| is_file_name(word))
    }
}

fn is_file_name(word: &str) -> bool {
    word.rsplit_once('.').is_some_and(|(stem, kind)| {
        stem.len() > 1
            && (1..=5).contains(&kind.len())
            && kind.bytes().all(|byte| byte.is_ascii_alphabetic())
    })
}

/// What the call's targets would be called in a sentence.
fn names(flagged: &FlaggedCall) -> impl Iterator<Item = &str> {
    let targets = flagged
        .hits
        .iter()
        .flat_map(|hit| &hit.targets)
        .filter(|target| target.kind != TargetKind::Tree);
    let named = targets.filter_map(|target| {
        target
            .value
            .rsplit(['/', ':'])
            .find(|name| !name.is_empty() && !name.contains(['*', '$']))
    });
    let cleaned = super::undo::cleaned_paths(&flagged.output).map(path::file_name);
    named.chain(cleaned)
}
