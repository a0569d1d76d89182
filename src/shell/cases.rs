//! Which arms of a `case` a script's arguments choose.
//!
//! `./stack.sh up` does not run the arm `down) docker compose down -v ;;`. An arm is left out only if the subject is one of the
//! arguments, as a variable may have been changed in ways that the text does not show.

use super::syntax::{Body, Part, Pipeline, Word};
use super::walk::Walker;
use super::{Arg, ArgKind};
use crate::model::glob::{Glob, GlobStyle};

/// One `case` that has not ended.
pub(super) struct OpenCase {
    /// None if any arm may run.
    subject: Option<String>,
    has_matched: bool,
    is_skipping: bool,
}

impl OpenCase {
    fn enter_arm(&mut self, patterns: &[String], continues: bool) {
        let is_computed = patterns.iter().any(|pattern| {
            pattern.contains(['$', '`', '\\', '('])
                || (pattern.contains(['"', '\'']) && pattern.contains(['*', '?', '[']))
        });
        if continues || is_computed {
            self.subject = None;
        }
        let Some(subject) = &self.subject else {
            self.is_skipping = false;
            return;
        };
        let matches = patterns.iter().any(|pattern| {
            Glob::new(&pattern.replace(['"', '\''], ""), GlobStyle::Pathspec).matches(subject)
        });
        self.is_skipping = self.has_matched || !matches;
        self.has_matched |= matches;
    }
}

impl Walker<'_> {
    /// Follows the heads, arms and ends of `case`, and says whether the pipeline lies in an arm that does not run.
    pub(super) fn is_in_unchosen_arm(&self, pipeline: &Pipeline, open: &mut Vec<OpenCase>) -> bool {
        for stage in &pipeline.stages {
            match (&stage.body, open.last_mut()) {
                (Body::Case(subject), _) => open.push(OpenCase {
                    subject: if pipeline.is_in_loop {
                        None
                    } else {
                        self.argument_in(subject)
                    },
                    has_matched: false,
                    is_skipping: false,
                }),
                (
                    Body::Arm {
                        patterns,
                        continues,
                    },
                    Some(case),
                ) => {
                    case.enter_arm(patterns, *continues);
                    return true;
                }
                (Body::EndCase, Some(_)) => {
                    open.pop();
                }
                _ => {}
            }
        }
        open.iter().any(|case| case.is_skipping)
    }

    /// The value of a word that is one variable, if it is one of the script's or the function's arguments.
    fn argument_in(&self, word: &Word) -> Option<String> {
        let [Part::Variable { name, .. }] = significant(word).as_slice() else {
            return None;
        };
        match self.scope.variables.get(name) {
            [
                value @ Arg {
                    kind: ArgKind::Literal,
                    ..
                },
            ] if self.scope.arguments.contains(value) => Some(value.text.clone()),
            _ => None,
        }
    }
}

/// The parts of a word, without the empty ones that its quotes leave.
fn significant(word: &Word) -> Vec<&Part> {
    word.parts
        .iter()
        .filter(|part| !matches!(part, Part::Quoted(text) if text.is_empty()))
        .collect()
}
