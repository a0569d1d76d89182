//! A command that has not run yet.

use super::command::Matcher;
use super::plain_text;
use super::verdict::Hit;
use crate::dictionary::Dictionary;
use crate::model::Invocation;
use crate::shell::{self, Step, Surroundings};

/// The steps that it would take, and the hits of each. Unlike a verdict's, they are not merged, and keep all their targets.
pub fn foresee(
    dictionary: &Dictionary,
    call: &Invocation<'_>,
    surroundings: &dyn Surroundings,
) -> (Vec<Step>, Vec<Vec<Hit>>) {
    let matcher = Matcher::new(dictionary, call, "");
    let steps = shell::steps_in(call, surroundings)
        .unwrap_or_else(|_| plain_text::steps(&dictionary.rules, &matcher, call));
    let hits = steps.iter().map(|step| matcher.hits(step)).collect();
    (steps, hits)
}
