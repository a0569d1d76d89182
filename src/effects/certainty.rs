//! Whether each step of a call ran, and did its work.
//!
//! A call's status proves only its last `&&` chain. Take `mkdir d && cp a d; npm test && cp b a; echo done`, which succeeds:
//!
//! - `echo done` is certain, as it decides the status.
//! - `cp a d` is certain unless the output has an error, as `mkdir` and `cp` both report their failures.
//! - `cp b a` is unconfirmed, as the tests may have failed.

use super::call::Call;
use super::effect::Certainty;
use super::git::{Act, Git};
use super::surroundings::reports_failed_cd;
use crate::dictionary::Dictionary;
use crate::model::Outcome;
use crate::shell::{Action, Arg, Step};

/// How the system, in a shell's or a program's message, says that a file could not be used.
const FILE_ERRORS: [&str; 9] = [
    "no such file or directory",
    "permission denied",
    "is a directory",
    "not a directory",
    "read-only file system",
    "operation not permitted",
    "cannot overwrite existing file",
    "file exists",
    "no space left",
];

/// The certainty of each step.
pub(super) fn of_steps(dictionary: &Dictionary, call: &Call<'_>, steps: &[Step]) -> Vec<Certainty> {
    let has_succeeded = call
        .output
        .is_some_and(|output| output.outcome == Outcome::Ok);
    let errors = Errors::of(call.output.map_or("", |output| output.text), steps);
    let mut certainties = Vec::with_capacity(steps.len());
    let mut may_have_exited = false;
    // The latest step that may have failed without a word, or is seen to have failed.
    let mut latest_doubt: Option<usize> = None;
    let mut doubt_before_stage = None;
    for (index, step) in steps.iter().enumerate() {
        // A command and its redirections are one stage, of which neither guards the other.
        if index == 0 || steps[index - 1].span != step.span {
            doubt_before_stage = latest_doubt;
        }
        let may_have_failed =
            !step.decides_status && (errors.are_about(step) || hides_errors(call, step));
        let may_be_skipped = !step.decides_status
            && step
                .guards_from
                .is_some_and(|first| doubt_before_stage >= Some(first));
        certainties.push(
            if step.is_conditional || step.script.is_some() || may_have_exited {
                Certainty::Possible
            } else if !has_succeeded
                || may_have_failed
                || may_be_skipped
                || matches!(step.action, Action::Call(_))
            {
                Certainty::Unconfirmed
            } else {
                Certainty::Certain
            },
        );
        if let Some(command) = step.command() {
            let reports_failure = dictionary.programs.report_failure.matches(&command.program);
            if may_have_failed || !reports_failure {
                latest_doubt = Some(index);
            }
            // A call that succeeded has not taken an `exit 1`.
            let exits_with_error = command
                .args
                .first()
                .is_some_and(|status| status.text.parse().is_ok_and(|status: u8| status > 0));
            may_have_exited |=
                command.is_any(&["exit", "return"]) && step.script.is_none() && !exits_with_error;
        } else if may_have_failed {
            latest_doubt = Some(index);
        }
    }
    certainties
}

/// Whether the output proves that the step changed nothing: a `cd` that it needs has failed, or git has refused its paths.
pub(super) fn did_nothing(
    call: &Call<'_>,
    steps: &[Step],
    index: usize,
    git: Option<&Git>,
) -> bool {
    let step = &steps[index];
    let printed = call.printed();
    if printed.is_empty() || step.is_repeated {
        return false;
    }
    // The first link of a chain is surely a guard. A later one may lie in a group that ignores its status.
    let is_skipped = step.guards_from.is_some_and(|first| {
        let is_alone = |guard: &Step| {
            steps
                .get(first + 1)
                .is_some_and(|next| next.guards_from == Some(first) && next.span != guard.span)
        };
        let guard = steps
            .get(first)
            .filter(|guard| first < index && is_alone(guard));
        let cd = guard
            .and_then(Step::command)
            .filter(|command| command.is_any(&["cd", "pushd"]));
        cd.and_then(|cd| cd.args.last())
            .is_some_and(|folder| reports_failed_cd(printed, &folder.text))
    });
    // Git checks all paths before it touches any.
    let is_refused = git.is_some_and(|git| {
        let is_unknown_path = |path: &Arg| {
            printed.contains(&format!("error: pathspec '{}' did not match", path.text))
        };
        let is_only_one = || {
            steps
                .iter()
                .filter_map(Step::command)
                .filter(|command| command.has_any_arg(&["checkout", "restore"]))
                .count()
                == 1
        };
        matches!(git.act, Act::Discard { .. })
            && git.operands.iter().any(is_unknown_path)
            && is_only_one()
    });
    is_skipped || is_refused
}

fn hides_errors(call: &Call<'_>, step: &Step) -> bool {
    let text = call
        .invocation
        .command
        .get(step.span.clone())
        .unwrap_or_default();
    memchr::memchr_iter(b'>', text.as_bytes()).any(|at| {
        text[..at].ends_with('&') || (text[..at].ends_with('2') && !text[at..].starts_with(">&1"))
    })
}

/// The lines of an output that could be error messages, in lower case.
struct Errors(Vec<String>);

impl Errors {
    const MAX_LINES: usize = 200;
    const MAX_LINE_BYTES: usize = 1024;

    fn of(output: &str, steps: &[Step]) -> Self {
        if steps.iter().all(|step| step.decides_status) {
            return Self(Vec::new());
        }
        // A message starts with the name of its program or its shell: `cp: …`, `/bin/bash: line 2: …`, `zsh:1: …`.
        let is_message = |line: &&str| {
            line.len() < Self::MAX_LINE_BYTES
                && line
                    .bytes()
                    .position(|byte| byte == b' ')
                    .is_some_and(|space| line[..space].ends_with(':'))
        };
        Self(
            output
                .lines()
                .filter(is_message)
                .take(Self::MAX_LINES)
                .map(str::to_lowercase)
                .collect(),
        )
    }

    fn are_about(&self, step: &Step) -> bool {
        let mut lines = self.0.iter();
        match &step.action {
            Action::Run(command) if command.is("git") => {
                lines.any(|line| line.starts_with("fatal: ") || line.starts_with("error: "))
            }
            Action::Run(command) => {
                lines
                    .filter(|line| line.contains(&command.program))
                    .any(|line| {
                        let mut parts = line
                            .split(':')
                            .map(|part| crate::model::path::file_name(part.trim()));
                        parts.by_ref().take(3).any(|part| part == command.program)
                    })
            }
            Action::Read { file, .. } | Action::Write { file, .. } => lines.any(|line| {
                line.contains(&file.text.to_lowercase())
                    && FILE_ERRORS.iter().any(|error| line.contains(error))
            }),
            _ => false,
        }
    }
}
