//! The search that stands in for parsing when a command is too long or too deep.
//!
//! It cannot tell a mention from a run, but it keeps such a command from being invisible.

use crate::dictionary::Rules;
use crate::model::{Invocation, path};
use crate::shell::{Action, Arg, Command, Step};

const MAX_WORDS: usize = 12;
const MAX_STEPS: usize = 20_000;
const SQL_VERBS: [&str; 4] = ["drop", "truncate", "delete", "alter"];

pub(super) fn steps(rules: &Rules, call: &Invocation<'_>) -> Vec<Step> {
    let text = call.command;
    let offset = |word: &str| word.as_ptr().addr() - text.as_ptr().addr();
    let cwd: Option<std::rc::Rc<str>> = call.cwd.map(|cwd| path::normalize(cwd).into());
    let mut seen = std::collections::HashSet::new();
    let mut steps = Vec::new();
    for clause in text.split([';', '|', '&', '\n', '(', ')', '`', '{', '}']) {
        let mut words = clause
            .split([' ', '\t', '\r', '"', '\''])
            .filter(|word| !word.is_empty());
        while let Some(first) = words.next() {
            let is_sql = SQL_VERBS
                .iter()
                .any(|verb| verb.eq_ignore_ascii_case(first));
            if !is_sql && (first.len() > 64 || !rules.knows_program(path::file_name(first))) {
                continue;
            }
            let rest: Vec<&str> = words.clone().take(MAX_WORDS).collect();
            let last = rest.last().unwrap_or(&first);
            let span = offset(first)..offset(last) + last.len();
            if steps.len() < MAX_STEPS && seen.insert(&text[span.clone()]) {
                let action = match is_sql {
                    true => Action::Sql(format!("{first} {}", rest.join(" "))),
                    false => Action::Run(Command::new(
                        first,
                        rest.into_iter().map(Arg::literal).collect(),
                        call.dialect,
                    )),
                };
                steps.push(Step {
                    action,
                    span,
                    cwd: cwd.clone(),
                    remote: false,
                    depends_from: usize::MAX,
                });
            }
        }
    }
    steps
}
