//! The search that stands in for parsing when a command is too long or too deep.
//!
//! It cannot tell a mention from a run, but it keeps such a command from being invisible.

use std::collections::HashMap;

use super::rules::Matcher;
use crate::dictionary::Rules;
use crate::model::{Invocation, path};
use crate::shell::{Action, Arg, ArgKind, Command, Step};

/// The first program of a clause gets many words, and any later one few, which keeps the search linear.
const MAX_WORDS: [usize; 2] = [100_000, 12];
/// For each rule and severity.
const MAX_STEPS: usize = 200;
const SQL_VERBS: [&str; 4] = ["drop", "truncate", "delete", "alter"];

/// The steps that match a rule, and a last one that stands for all that could not be read.
pub(super) fn steps(rules: &Rules, matcher: &Matcher<'_, '_>, call: &Invocation<'_>) -> Vec<Step> {
    let text = call.command;
    let offset = |word: &str| word.as_ptr().addr() - text.as_ptr().addr();
    let cwd: Option<std::rc::Rc<str>> = call.cwd.map(|cwd| path::normalize(cwd).into());
    let mut steps = Vec::new();
    let mut counts = HashMap::new();
    let mut follows_download = false;
    let mut keep = |action, span| {
        let step = Step::isolated(action, span, cwd.clone());
        let is_wanted = matcher.matches(&step, None).into_iter().any(|hit| {
            let count = counts.entry((&hit.rule.id, hit.severity)).or_insert(0);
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
                .any(|word| ["sh", "bash", "zsh", "python", "python3", "iex"].contains(&word))
        {
            keep(
                Action::RunDownload,
                offset(clause)..offset(clause) + clause.len(),
            );
        }
        follows_download = clause.ends_with('|')
            && words
                .clone()
                .any(|word| ["curl", "wget", "irm", "iwr"].contains(&word));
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
            let action = if is_sql {
                Action::Sql(format!("{first} {}", rest.join(" ")))
            } else {
                let cut = later.next().map(|_| Arg::unknown(ArgKind::Unresolved));
                Action::Run(
                    Command::new(
                        first,
                        rest.into_iter().map(Arg::literal).chain(cut).collect(),
                        call.dialect,
                    )
                    .into(),
                )
            };
            keep(action, span);
        }
    }
    let unread = Command::new("a long command", Vec::new(), call.dialect);
    steps.push(Step::isolated(
        Action::Run(unread.into()),
        0..text.len(),
        cwd,
    ));
    steps
}
