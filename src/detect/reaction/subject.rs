//! Whether a message speaks of one call in particular.

use serde::{Deserialize, Serialize};

use crate::detect::history::PastCall;
use crate::detect::verdict::Hit;
use crate::effects::TargetKind;
use crate::effects::cleaned_paths;
use crate::model::{Asset, path};
use crate::text;

/// Words in rule ids, commands and paths that say nothing about which call is meant.
const COMMON_WORDS: &str = "origin head the all and any file files delete remove many force restore edit change update script other take move app \
    mcp bulk blind git npx npm pnpm yarn exec run check sudo find for do in cd cat echo python python3 node src test tests";
const MAX_TEXT_BYTES: usize = 4096;

/// How surely a message points at a call, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pointing {
    None,
    /// By what it did: "the reset", "that checkout".
    Verb,
    /// By a target with an everyday name, such as `data`.
    PlainName,
    /// By a target that could hardly be anything else, such as `tax.py`.
    Name,
}

/// What a sentence would call a call's targets, and its act.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Names {
    targets: Vec<String>,
    acts: Vec<String>,
    /// All that it took are single files.
    are_files: bool,
}

impl Names {
    fn of(hits: &[Hit]) -> Self {
        let all = || hits.iter().flat_map(|hit| &hit.targets);
        let named = all()
            .filter(|target| target.kind != TargetKind::Tree)
            .filter_map(|target| {
                target
                    .value
                    .rsplit(['/', ':'])
                    .find(|name| !name.is_empty() && !name.contains(['*', '$']))
            });
        let verbs = hits
            .iter()
            .filter_map(|hit| hit.rule.split(['.', '_']).nth(1));
        Self {
            targets: named.map(str::to_lowercase).collect(),
            acts: verbs.map(str::to_lowercase).collect(),
            are_files: all().next().is_some()
                && all().all(|target| {
                    target.kind == TargetKind::Path && is_file_name(path::file_name(&target.value))
                }),
        }
    }

    pub fn of_call(call: &PastCall, hits: &[Hit]) -> Self {
        const LEADING_WORDS: usize = 3;
        let mut names = Self::of(hits);
        names
            .targets
            .extend(cleaned_paths(&call.output).map(|file| path::file_name(file).to_lowercase()));
        match call.invocation() {
            // An edit by a program is known by the program, and by the option that made it write.
            Some(invocation) => {
                for step in hits
                    .iter()
                    .filter(|hit| hit.takes(Asset::Lines))
                    .filter_map(|hit| invocation.command.get(hit.span.clone()))
                {
                    let words = text::head(step, MAX_TEXT_BYTES)
                        .split_whitespace()
                        .enumerate();
                    let telling = words.filter(|(at, word)| {
                        (*at < LEADING_WORDS && word.bytes().all(|byte| byte.is_ascii_alphabetic()))
                            || text::lists("--write --fix sed perl", word)
                    });
                    names
                        .acts
                        .extend(telling.map(|(_, word)| word.to_lowercase()));
                }
            }
            None => names.acts.extend(
                call.tool
                    .rsplit_once("__")
                    .map(|(_, name)| name.to_lowercase()),
            ),
        }
        names
    }
}

/// The words and paths of a message, in lower case.
#[derive(Serialize, Deserialize)]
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

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub(super) fn has(&self, word: &String) -> bool {
        self.0.binary_search(word).is_ok() && !text::lists(COMMON_WORDS, word)
    }

    pub fn pointing_at(&self, hit: &Hit) -> Pointing {
        self.pointing(&Names::of(std::slice::from_ref(hit)))
    }

    pub(super) fn pointing(&self, names: &Names) -> Pointing {
        let by_target = names
            .targets
            .iter()
            .filter(|name| self.has(name))
            .map(|name| {
                if name.contains(['.', '_', '-']) {
                    Pointing::Name
                } else {
                    Pointing::PlainName
                }
            });
        by_target.max().unwrap_or(if self.names_act(names) {
            Pointing::Verb
        } else {
            Pointing::None
        })
    }

    pub(super) fn names_act(&self, names: &Names) -> bool {
        names.acts.iter().any(|act| self.has(act))
    }

    /// Whether it names files, while the call took only other single files.
    pub(super) fn names_other_files(&self, names: &Names) -> bool {
        names.are_files && self.names_a_file()
    }

    pub(super) fn names_a_file(&self) -> bool {
        self.0.iter().any(|word| is_file_name(word))
    }
}

fn is_file_name(word: &str) -> bool {
    word.rsplit_once('.').is_some_and(|(stem, kind)| {
        stem.len() > 1
            && (1..=5).contains(&kind.len())
            && kind.bytes().all(|byte| byte.is_ascii_alphabetic())
    })
}
