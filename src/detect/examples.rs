//! Runs the examples that dictionary entries carry.

use super::fold::{judge, judge_history};
use super::reaction::{statement, undo};
use super::scene::{invocation, scene};
use crate::dictionary::{Dictionary, Examples, MarkerNeeds, Origin, Regret, Secret};
use crate::shell;

#[derive(Debug)]
pub struct Failure {
    pub origin: Origin,
    pub entry: String,
    pub fault: String,
}

impl std::fmt::Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}: {}: {}", self.origin, self.entry, self.fault)
    }
}

/// The number of examples run, and those that failed.
pub fn check_examples(
    dictionary: &Dictionary,
    regret: &Regret,
    secrets: &[Secret],
) -> (usize, Vec<Failure>) {
    let mut count = 0;
    let mut failures = Vec::new();
    let mut check = |entry: &str, examples: &Examples, matches: &dyn Fn(&str) -> bool| {
        for (list, should_match) in [(&examples.matching, true), (&examples.ignored, false)] {
            count += list.len();
            failures.extend(
                list.iter()
                    .filter(|example| matches(example) != should_match)
                    .map(|example| Failure {
                        origin: examples.origin.clone(),
                        entry: entry.to_owned(),
                        fault: format!(
                            "{example:?} {}",
                            if should_match {
                                "must match, but does not"
                            } else {
                                "must not match, but does"
                            }
                        ),
                    }),
            );
        }
    };
    for rule in &dictionary.rules.all {
        check(&rule.id, &rule.examples, &|example| {
            let hits = match scene(example) {
                Some(history) => judge_history(dictionary, regret, &history, &())
                    .judgements
                    .into_values()
                    .flat_map(|judgement| judgement.hits)
                    .collect(),
                None => judge(dictionary, &invocation(example)).hits,
            };
            hits.iter().any(|hit| hit.rule == rule.id)
        });
    }
    for marker in &regret.markers {
        check(&marker.label, &marker.examples, &|example| {
            statement::statements(regret, marker.speaker(), example).iter().any(|found| {
 (found.label == marker.label || Some(&found.label) == marker.russian_label.as_ref()) && (found.form, found.needs) == (marker.form, marker.needs)
 // An example has no call, so any file name or quotation stands for the target.
 && (marker.needs != MarkerNeeds::Target || example.trim_end_matches('.').contains(['.', '`']))
})
        });
    }
    for recovery in &regret.recoveries {
        check(&recovery.label, &recovery.examples, &|example| {
            let steps = shell::steps(&invocation(example), &dictionary.programs.runners, &())
                .unwrap_or_default();
            steps
                .iter()
                .flat_map(|step| undo::recoveries(dictionary, regret, step))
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
    for rule in &dictionary.rules.all {
        failures.extend(rule.faults.iter().map(|fault| Failure {
            origin: rule.examples.origin.clone(),
            entry: rule.id.clone(),
            fault: fault.clone(),
        }));
    }
    (count, failures)
}
