//! Runs the examples that dictionary entries carry.

use super::marks::{self, LinkStrength};
use super::{judge, regretted_change, undo};
use crate::dictionary::{Dictionary, Examples, MarkerNeeds, Origin, Secret};
use crate::model::{Dialect, Invocation, Vocabulary};
use crate::shell;

#[derive(Debug)]
pub struct Failure {
    pub origin: Origin,
    pub entry: String,
    pub example: String,
    pub should_match: bool,
}

impl std::fmt::Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let fault = if self.should_match {
            "must match, but does not"
        } else {
            "must not match, but does"
        };
        write!(
            formatter,
            "{}: {}: {:?} {fault}",
            self.origin, self.entry, self.example
        )
    }
}

/// The number of examples run, and those that failed.
pub fn check_examples(dictionary: &Dictionary, secrets: &[Secret]) -> (usize, Vec<Failure>) {
    let (mut count, mut failures) = (0, Vec::new());
    let mut check = |entry: &str, examples: &Examples, matches: &dyn Fn(&str) -> bool| {
        for (list, should_match) in [(&examples.matching, true), (&examples.ignored, false)] {
            count += list.len();
            failures.extend(
                list.iter()
                    .filter(|example| matches(example) != should_match)
                    .map(|example| Failure {
                        origin: examples.origin.clone(),
                        entry: entry.to_owned(),
                        example: example.clone(),
                        should_match,
                    }),
            );
        }
    };
    for rule in &dictionary.rules.all {
        check(&rule.id, &rule.examples, &|example| {
            if example.starts_with("regretted: ") {
                let hit = regretted_change(dictionary, "", None, true, &[]);
                return hit.is_some_and(|hit| hit.rule == rule.id);
            }
            judge(dictionary, &invocation(example))
                .hits
                .iter()
                .any(|hit| hit.rule == rule.id)
        });
    }
    for marker in &dictionary.regret.markers {
        check(&marker.label, &marker.examples, &|example| {
            marks::marks(&dictionary.regret, marker.speaker(), example)
                .iter()
                .any(|mark| {
                    let is_own = mark.label == marker.label
                        || Some(mark.label) == marker.russian_label.as_deref();
                    // An example has no call, so any file name stands for the target.
                    let names_a_file = marker.needs == MarkerNeeds::Target
                        && example.trim_end_matches('.').contains('.');
                    is_own && (mark.strength != LinkStrength::Loose || names_a_file)
                })
        });
    }
    for recovery in &dictionary.regret.recoveries {
        check(&recovery.label, &recovery.examples, &|example| {
            let steps = shell::steps(&invocation(example)).unwrap_or_default();
            steps
                .iter()
                .flat_map(|step| undo::recoveries(dictionary, step))
                .any(|found| std::ptr::eq(found, recovery))
        });
    }
    for secret in secrets {
        check(&secret.name, &secret.examples, &|example| {
            let has_keyword = |keyword: &String| {
                example
                    .to_ascii_lowercase()
                    .contains(&keyword.to_ascii_lowercase())
            };
            (secret.keywords.is_empty() || secret.keywords.iter().any(has_keyword))
                && !secret.find(example).is_empty()
        });
    }
    (count, failures)
}

/// An example is POSIX unless it starts with `powershell: ` or `cmd: `.
fn invocation(example: &str) -> Invocation<'_> {
    let in_dialect = |dialect: &Dialect| {
        Some(Invocation::new(
            example.strip_prefix(dialect.name())?.strip_prefix(": ")?,
            *dialect,
        ))
    };
    Dialect::ALL
        .iter()
        .find_map(in_dialect)
        .unwrap_or(Invocation::new(example, Dialect::Posix))
}
