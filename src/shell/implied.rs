//! Spells out what a command takes from its input or from an alias, so that rules see the plain form.

use super::options::values;
use super::step::{Arg, ArgKind, Command, Stream};
use crate::model::Dialect;

/// The cmdlets that act on whatever is piped into them.
const ITEM_CMDLETS: &[&str] = &[
    "remove-item",
    "ri",
    "rm",
    "del",
    "erase",
    "rd",
    "rmdir",
    "clear-content",
    "clc",
];

pub fn spell_out(mut command: Command, input: &Stream) -> Command {
    let says_yes = matches!(input, Stream::Text(answers) if answers.text.split_whitespace().any(|answer| ["y", "Y", "yes", "a"].contains(&answer)));
    if command.dialect == Dialect::PowerShell && command.is_any(ITEM_CMDLETS) {
        command.args.extend(input.items());
    } else if command.is("rm") && says_yes {
        command.args.push(Arg::literal("-f"));
    } else if command.is("git") {
        command
            .args
            .retain(|arg| !(says_yes && ["-p", "--patch"].contains(&arg.text.as_str())));
        if !values(&command.args, "--pathspec-from-file").is_empty() {
            command
                .args
                .extend([Arg::literal("--"), Arg::unknown(ArgKind::Listed)]);
        }
        expand_git_alias(&mut command);
    } else if command.is("find") {
        command.args = without_actions_of_others(&command.args);
    }
    command
}

/// `git -c alias.x='reset --hard' x`.
fn expand_git_alias(command: &mut Command) {
    for setting in values(&command.args, "-c") {
        let Some((name, words)) = setting
            .text
            .strip_prefix("alias.")
            .and_then(|alias| alias.split_once('='))
        else {
            continue;
        };
        if let Some(at) = command.args.iter().position(|arg| arg.text == name) {
            command
                .args
                .splice(at..=at, words.split_whitespace().map(Arg::literal));
        }
    }
}

/// Leaves an `-empty` only where it narrows every `-delete`, and a `-delete` only where it is find's own.
fn without_actions_of_others(args: &[Arg]) -> Vec<Arg> {
    let narrows = |clause: &[Arg]| {
        (0..clause.len()).any(|at| {
            clause[at].text == "-empty"
                && (at == 0 || !["!", "-not"].contains(&clause[at - 1].text.as_str()))
        })
    };
    let is_narrowed = args
        .split(|arg| ["-o", "-or"].contains(&arg.text.as_str()))
        .all(|clause| narrows(clause) || clause.iter().all(|arg| arg.text != "-delete"));
    let mut is_in_action = false;
    let keeps = |arg: &&Arg| {
        is_in_action = ["-exec", "-execdir", "-ok", "-okdir"].contains(&arg.text.as_str())
            || (is_in_action && ![";", "+"].contains(&arg.text.as_str()));
        !(arg.text == "-delete" && is_in_action) && (arg.text != "-empty" || is_narrowed)
    };
    args.iter().filter(keeps).cloned().collect()
}
