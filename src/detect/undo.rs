//! Commands that undo an earlier call.

use std::sync::LazyLock;

use regex::Regex;

use super::flagged::FlaggedCall;
use super::targets::TargetKind;
use crate::dictionary::{Dictionary, Recovery, RecoveryNeeds};
use crate::model::path;
use crate::shell::{Action, Command, Step};

/// A commit that git's output names as deleted, dropped or overwritten.
#[derive(Debug, Clone, Copy)]
pub struct LostCommit<'a> {
    pub held_by: RefKind,
    pub name: &'a str,
    pub commit: &'a str,
    /// The byte of the output at which `commit` ends.
    pub end: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RefKind {
    Branch,
    Tag,
    Stash,
    RemoteBranch,
}

pub fn lost_commits(output: &str) -> Vec<LostCommit<'_>> {
    static REPORTS: LazyLock<Vec<(RefKind, Regex)>> = LazyLock::new(|| {
        let patterns = [
            (
                RefKind::Branch,
                r"Deleted branch (?<name>[^ \n]+) \(was (?<commit>[0-9a-f]{4,64})\)",
            ),
            (
                RefKind::Tag,
                r"Deleted tag '(?<name>[^ \n]+)' \(was (?<commit>[0-9a-f]{4,64})\)",
            ),
            (
                RefKind::Stash,
                r"Dropped (?<name>[^ \n]+) \((?<commit>[0-9a-f]{7,64})\)",
            ),
            (
                RefKind::RemoteBranch,
                r"\+ (?<commit>[0-9a-f]{4,64})\.\.\.[0-9a-f]+ +[^ \n]+ +-> (?<name>[^ \n]+) +\(forced update\)",
            ),
        ];
        patterns
            .iter()
            .filter_map(|(kind, pattern)| Some((*kind, Regex::new(pattern).ok()?)))
            .collect()
    });
    let reports = REPORTS
        .iter()
        .flat_map(|(kind, report)| report.captures_iter(output).map(|found| (*kind, found)));
    let lost = reports.filter_map(|(held_by, found)| {
        let (name, commit) = (found.name("name")?.as_str(), found.name("commit")?);
        Some(LostCommit {
            held_by,
            name,
            commit: commit.as_str(),
            end: commit.end(),
        })
    });
    lost.collect()
}

/// The paths that `git clean` said it removed.
pub fn cleaned_paths(output: &str) -> impl Iterator<Item = &str> {
    output
        .lines()
        .filter_map(|line| line.strip_prefix("Removing "))
        .map(str::trim_end)
}

fn commits(command: &Command) -> impl Iterator<Item = &str> {
    let names = command.args.iter().filter_map(|arg| {
        arg.text
            .trim_start_matches(['+', '-'])
            .split([':', '^', '~', '.'])
            .next()
    });
    names
        .map(|name| name.trim_start_matches("source="))
        .filter(|name| {
            (7..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_hexdigit())
        })
}

pub(super) fn reads_reflog(step: &Step) -> bool {
    matches!(&step.action, Action::Run(command) if command.is("git") && command.has_arg("reflog fsck -g --walk-reflogs"))
}

pub(super) fn recoveries<'a>(dictionary: &'a Dictionary, step: &Step) -> Vec<&'a Recovery> {
    let Action::Run(command) = &step.action else {
        return Vec::new();
    };
    if !dictionary.regret.may_recover(&command.program) {
        return Vec::new();
    }
    let parsed = dictionary.rules.parse(command);
    let matches = |recovery: &&Recovery| {
        recovery
            .commands
            .iter()
            .any(|pattern| pattern.matches(&parsed).is_some())
            && (recovery.needs != RecoveryNeeds::LostCommit || commits(command).next().is_some())
    };
    dictionary
        .regret
        .recoveries
        .iter()
        .filter(matches)
        .filter(|_| !dictionary.rules.is_preview(&parsed))
        .collect()
}

pub(super) fn is_candidate(dictionary: &Dictionary, step: &Step) -> bool {
    reads_reflog(step) || !recoveries(dictionary, step).is_empty()
}

/// Whether `step`, a `recovery`, undoes the flagged. `searched`: the reflog was read since.
pub(super) fn undoes(
    recovery: &Recovery,
    step: &Step,
    flagged: &FlaggedCall,
    searched: bool,
) -> bool {
    let Action::Run(command) = &step.action else {
        return false;
    };
    let mut hits = flagged
        .hits
        .iter()
        .filter(|hit| recovery.undoes.matches(&hit.rule));
    match recovery.needs {
        RecoveryNeeds::Nothing => hits.next().is_some(),
        RecoveryNeeds::LostCommit => {
            let lost = lost_commits(&flagged.output);
            let is_lost = |commit: &str| {
                lost.iter()
                    .any(|lost| lost.commit.starts_with(commit) || commit.starts_with(lost.commit))
            };
            let moves_history = |rule: &str| {
                ![
                    "git.checkout_discard",
                    "git.restore",
                    "git.clean_f",
                    "git.rm",
                ]
                .contains(&rule)
            };
            hits.any(|hit| commits(command).any(is_lost) || (searched && moves_history(&hit.rule)))
        }
        RecoveryNeeds::Target => {
            // A copy undoes a loss only if it goes to the target, which comes last.
            let named = if command.is("git tar unzip") {
                &command.args[..]
            } else {
                &command.args[command.args.len().saturating_sub(1)..]
            };
            let paths: Vec<String> = named
                .iter()
                .filter(|arg| !arg.is_option())
                .map(|arg| path::resolve(step.cwd.as_deref(), &arg.text))
                .collect();
            let source_names: Vec<&str> = command
                .args
                .iter()
                .map(|arg| path::file_name(&arg.text))
                .collect();
            hits.flat_map(|hit| &hit.targets)
                .filter(|target| target.kind != TargetKind::Name)
                .any(|target| {
                    let is_put_back = |named: &String| {
                        path::match_glob(&target.value, named).is_some()
                            || path::below(&target.value, named).is_some_and(|rest| {
                                command.is("git") || source_names.contains(&rest)
                            })
                    };
                    paths.iter().any(is_put_back)
                })
        }
    }
}
