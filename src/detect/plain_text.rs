//! The search that stands in for parsing when a command is too long or too deep.
//!
//! It cannot tell a mention from a run, but it keeps such a command from being invisible.

use std::collections::HashMap;

use super::command::Matcher;
use crate::dictionary::Rules;
use crate::model::{Invocation, path};
use crate::shell::{Action, Arg, ArgKind, Command, Step};
use crate::text::lists;

/// The first program of a clause gets many words, and any later one few, which keeps the search linear.
const MAX_WORDS: [usize; 2] = [100_000, 12];
/// For each rule and severity.
const MAX_STEPS: usize = 200;
const SQL_VERBS: [&str; 4] = ["drop", "truncate", "delete", "alter"];

/// The steps that hit a rule.
pub(super) fn steps(rules: &Rules, matcher: &Matcher<'_>, call: &Invocation<'_>) -> Vec<Step> {
    let text = call.command;
    let offset = |word: &str| word.as_ptr().addr() - text.as_ptr().addr();
    let cwd: Option<std::rc::Rc<str>> = call.cwd.map(|cwd| path::normalize(cwd).into());
    let (mut steps, mut counts, mut follows_download) = (Vec::new(), HashMap::new(), false);
    let mut keep = |action, span| {
        let step = Step {
            action,
            span,
            cwd: cwd.clone(),
            remote: false,
            depends_from: usize::MAX,
            is_conditional: true,
            script: None,
        };
        let is_wanted = matcher.hits(&step).into_iter().any(|hit| {
            let count = counts.entry((hit.rule, hit.severity as u8)).or_insert(0);
            *count += 1;
            *count <= MAX_STEPS
        });
        steps.extend(is_wanted.then_some(step));
    };
    for clause in text.split_inclusive([';', '|', '&', '\n', '(', ')', '`', '{', '}']) {
        let mut words = clause
            .split([
                ' ', '\t', '\r', '"', '\'', ';', '|', '&', '\n', '(', ')', '`', '{', '}',
            ])
            .filter(|word| !word.is_empty());
        if follows_download
            && words
                .clone()
                .take(2)
                .any(|word| lists("sh bash zsh python python3 iex", word))
        {
            keep(
                Action::RunDownload,
                offset(clause)..offset(clause) + clause.len(),
            );
        }
        follows_download =
            clause.ends_with('|') && words.clone().any(|word| lists("curl wget irm iwr", word));
        let mut reach = MAX_WORDS[0];
        while let Some(first) = words.next() {
            let is_sql = SQL_VERBS
                .iter()
                .any(|verb| verb.eq_ignore_ascii_case(first));
            if !is_sql && (first.len() > 64 || !rules.knows_program(path::file_name(first))) {
                continue;
            }
            let mut later = words.clone();
            let rest: Vec<&str> = later
                .by_ref()
                .take(std::mem::replace(&mut reach, MAX_WORDS[1]))
                .collect();
            let last = rest.last().unwrap_or(&first);
            let span = offset(first)..offset(last) + last.len();
            let action = match is_sql {
                true => Action::Sql(format!("{first} {}", rest.join(" "))),
                false => {
                    let cut = later.next().map(|_| Arg::unknown(ArgKind::Unresolved));
                    Action::Run(Command::new(
                        first,
                        rest.into_iter().map(Arg::literal).chain(cut).collect(),
                        call.dialect,
                    ))
                }
            };
            keep(action, span);
        }
    }
    steps
}
