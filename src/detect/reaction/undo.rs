//! Commands that undo an earlier call.

use super::candidate::{Candidate, moves_refs};
use super::subject::is_distinctive;
use crate::dictionary::{Dictionary, Recovery, RecoveryNeeds, Regret};
use crate::effects::{Git, TargetKind};
use crate::model::{Asset, path};

use crate::shell::{Action, Command, Step};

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

pub fn recoveries<'a>(
    dictionary: &Dictionary,
    regret: &'a Regret,
    step: &Step,
) -> Vec<&'a Recovery> {
    let Action::Run(command) = &step.action else {
        return Vec::new();
    };
    if !regret.may_recover(&command.program) {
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
    if dictionary.rules.is_preview(&parsed) {
        return Vec::new();
    }
    regret.recoveries.iter().filter(matches).collect()
}

/// Whether `step`, a `recovery`, undoes the earlier call. `searched`: the reflog was read since.
pub(super) fn undoes(
    recovery: &Recovery,
    step: &Step,
    git: Option<&Git>,
    earlier: &Candidate,
    searched: bool,
) -> bool {
    let Action::Run(command) = &step.action else {
        return false;
    };
    let mut hits = earlier
        .hits
        .iter()
        .filter(|hit| recovery.undoes.matches(&hit.rule));
    match recovery.needs {
        RecoveryNeeds::Nothing => hits.next().is_some(),
        RecoveryNeeds::LostCommit => {
            let is_lost = |commit: &str| {
                earlier
                    .lost_commits
                    .iter()
                    .any(|lost| lost.starts_with(commit) || commit.starts_with(lost))
            };
            hits.any(|hit| {
                commits(command).any(is_lost)
                    || (searched && moves_refs(hit) && hit.folder.as_deref() == step.cwd.as_deref())
            })
        }
        RecoveryNeeds::Target => {
            // A copy undoes a loss only if it goes to the target, which comes last.
            let named = if let Some(git) = git {
                git.discarded_paths()
            } else if command.is_any(&["tar", "unzip"]) {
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
                .filter(|target| {
                    !matches!(
                        target.kind,
                        TargetKind::Name | TargetKind::Unresolved | TargetKind::Tree
                    )
                })
                .any(|target| {
                    let is_put_back = |named: &String| {
                        target.holds(named)
                            || path::below(&target.value, named)
                                .is_some_and(|rest| git.is_some() || source_names.contains(&rest))
                    };
                    paths.iter().any(is_put_back)
                })
        }
    }
}

/// Whether the command names a table, a secret or the like that the earlier call took, by a name that is no everyday word.
pub(super) fn names_same_resource(step: &Step, earlier: &Candidate) -> bool {
    let is_taken = |name: &str| {
        is_distinctive(name)
            && earlier
                .things
                .iter()
                .any(|thing| thing.eq_ignore_ascii_case(name))
    };
    earlier.takes(Asset::Resource)
        && step.command().is_some_and(|command| {
            command
                .args
                .iter()
                .any(|arg| !arg.is_option() && is_taken(&arg.text))
        })
}

/// False for a command that only searches, or that gives back the last commit, which lacks any later changes.
pub(super) fn gives_back(step: &Step, git: Option<&Git>) -> bool {
    let names_commit = step.command().is_some_and(|command| {
        commits(command).next().is_some() || command.args.iter().any(|arg| arg.text.contains("@{"))
    });
    git.is_none() || names_commit
}
