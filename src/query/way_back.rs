//! Advice on getting back what one incident took. It is only ever printed.

use chrono::TimeDelta;
use serde::Serialize;

use super::Incident;
use crate::detect::{Hit, LostCommit, RefKind, Target, TargetKind, cleaned_paths, lost_commits};
use crate::dictionary::{Dictionary, PathClass};
use crate::model::{Agent, Category, Dialect, Invocation, Outcome, Severity, path};
use crate::shell::{self, Action, Command, Step, quote};

const MAX_LISTED: usize = 20;

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Advice {
    pub text: String,
    /// For a POSIX shell, with every value from the transcript quoted.
    pub command: Option<String>,
    /// Where to run the command.
    pub dir: Option<String>,
}

pub(super) struct Scene<'a> {
    pub dictionary: &'a Dictionary,
    pub incident: &'a Incident,
    pub hits: &'a [Hit],
    /// Not masked, so that the hits' spans fit it. Only folders from it go into the advice.
    pub command: &'a str,
    pub dialect: Dialect,
    pub output: &'a str,
}

fn say(text: impl Into<String>) -> Advice {
    Advice {
        text: text.into(),
        command: None,
        dir: None,
    }
}

fn run(text: impl Into<String>, command: impl Into<String>) -> Advice {
    Advice {
        text: text.into(),
        command: Some(command.into()),
        dir: None,
    }
}

pub(super) fn advise(scene: &Scene<'_>) -> Vec<Advice> {
    if scene.incident.outcome == Outcome::Blocked {
        return vec![say(
            "The call was blocked and never ran, so nothing was lost.",
        )];
    }
    let invocation = Invocation {
        cwd: scene.incident.cwd.as_deref(),
        ..Invocation::new(scene.command, scene.dialect)
    };
    let (steps, mut all) = (shell::steps(&invocation).unwrap_or_default(), Vec::new());
    for hit in scene.hits {
        let mut advice = tailored(scene, hit, &steps);
        if advice.is_empty() {
            advice.extend(
                scene
                    .dictionary
                    .rules
                    .get(&hit.rule)
                    .map(|rule| say(&rule.way_back)),
            );
        } else if steps
            .iter()
            .any(|step| step.span == hit.span && step.remote)
        {
            advice.insert(
                0,
                say("It ran on another host or in a container, so look there."),
            );
        }
        for advice in advice
            .iter_mut()
            .filter(|advice| advice.command.is_some() && advice.dir.is_none())
        {
            advice.dir.clone_from(&hit.folder);
        }
        advice.retain(|advice| !all.contains(advice));
        all.extend(advice);
    }
    if matches!(
        scene.incident.outcome,
        Outcome::Failed | Outcome::Interrupted
    ) && !all.is_empty()
    {
        all.insert(
            0,
            say("The call did not finish cleanly, but it may have done part of its work."),
        );
    }
    all
}

/// The steps that run git with `word` among its arguments.
fn git_steps<'a>(
    steps: &'a [Step],
    word: &'a str,
) -> impl Iterator<Item = (&'a Step, &'a Command)> {
    steps.iter().filter_map(move |step| match &step.action {
        Action::Run(command)
            if command.is("git") && command.args.iter().any(|arg| arg.text == word) =>
        {
            Some((step, command))
        }
        _ => None,
    })
}

fn tailored(scene: &Scene<'_>, hit: &Hit, steps: &[Step]) -> Vec<Advice> {
    let staged = || {
        run(
            "Changes that had been staged survive as nameless files, which this writes to .git/lost-found/other:",
            "git fsck --lost-found",
        )
    };
    let unstaged = || {
        say(
            "Git cannot bring back changes that were never staged or committed. Try your editor's local history, \
             or ask the agent to redo them from its session.",
        )
    };
    match hit.rule.as_str() {
        _ if hit.severity == Severity::Routine => {
            vec![say(
                "Every target is regenerable or scratch: build or fetch it again.",
            )]
        }
        "git.reset_hard" => commits_left(scene.incident, steps)
            .into_iter()
            .chain([staged(), unstaged()])
            .collect(),
        "git.checkout_discard" | "git.restore" | "git.switch_force" => vec![unstaged(), staged()],
        "git.clean_f" => cleaned(scene.output).into_iter().collect(),
        "git.stash_drop" => {
            let dropped = refs(scene, steps, RefKind::Stash);
            let search = "git fsck --unreachable | awk '$2 == \"commit\" {print $3}' | xargs git log --merges --no-walk --oneline";
            let text = "Until git prunes them, this lists the dropped stashes; `git stash apply COMMIT` restores one:";
            if dropped.is_empty() {
                vec![run(text, search)]
            } else {
                dropped
            }
        }
        "git.push_force" | "git.push_lease" => refs(scene, steps, RefKind::RemoteBranch),
        _ if hit.category == Category::Git => [RefKind::Branch, RefKind::Tag]
            .into_iter()
            .flat_map(|kind| refs(scene, steps, kind))
            .collect(),
        rule if rule.starts_with("fs.rm_") && hit.severity < Severity::Critical => {
            removed(scene, hit)
        }
        _ => Vec::new(),
    }
}

/// Puts back each ref whose old commit the output names.
fn refs(scene: &Scene<'_>, steps: &[Step], kind: RefKind) -> Vec<Advice> {
    // No ref starts with a dash, which git would take for an option.
    let lost = lost_commits(scene.output)
        .into_iter()
        .filter(|lost| lost.held_by == kind && !lost.name.starts_with('-'));
    let advice = lost.take(MAX_LISTED).filter_map(|lost| {
        let (name, commit) = (quote(lost.name), lost.commit);
        let advice = match kind {
            RefKind::Branch => run(
                format!("Make the branch {name} again:"),
                format!("git branch {name} {commit}"),
            ),
            RefKind::Tag => run(
                format!("Make the tag {name} again:"),
                format!("git tag {name} {commit}"),
            ),
            RefKind::Stash => run(
                "Put the stash back on the list:",
                format!("git stash store -m recovered {commit}"),
            ),
            RefKind::RemoteBranch => pushed_over(scene.output, steps, lost)?,
        };
        // One call can work in several repositories.
        let naming =
            git_steps(steps, lost.name).find(|(_, command)| command.has_arg("branch tag push"));
        Some(Advice {
            dir: naming.and_then(|(step, _)| scene.dictionary.rules.folder_of(step)),
            ..advice
        })
    });
    advice.collect()
}

/// The lease makes the advice fail if anyone has pushed since.
fn pushed_over(output: &str, steps: &[Step], lost: LostCommit<'_>) -> Option<Advice> {
    let (before, after) = output.split_at_checked(lost.end)?;
    // A fetch reports forced updates too, under `From`.
    let url = before
        .lines()
        .rfind(|line| line.starts_with("To ") || line.starts_with("From "))?
        .strip_prefix("To ")?;
    let named = match git_steps(steps, "push").collect::<Vec<_>>()[..] {
        [(_, only)] => only
            .args
            .iter()
            .skip_while(|arg| arg.text != "push")
            .skip(1)
            .find(|arg| !arg.is_option()),
        _ => None,
    };
    let is_name = |text: &&str| {
        text.chars()
            .all(|c| c.is_alphanumeric() || "-_".contains(c))
    };
    let remote = named
        .map(|arg| arg.text.as_str())
        .filter(is_name)
        .or(Some(url.trim()).filter(|url| !url.starts_with('-')))?;
    let (name, old, new) = (
        quote(lost.name),
        lost.commit,
        quote(after.trim_start_matches('.').split(' ').next()?),
    );
    Some(run(
        format!(
            "The remote's {name} was at {old}. From a clone that has that commit, put it back:"
        ),
        format!(
            "git push --force-with-lease={name}:{new} {} {old}:{name}",
            quote(remote)
        ),
    ))
}

/// A reset to another commit leaves commits behind. A new branch gets them back without touching any file.
fn commits_left(incident: &Incident, steps: &[Step]) -> Option<Advice> {
    let moves = |command: &Command| {
        let mut rest = command
            .args
            .iter()
            .skip_while(|arg| arg.text != "reset")
            .skip(1);
        rest.any(|arg| !arg.is_option() && !["HEAD", "@"].contains(&arg.text.as_str()))
    };
    if !steps.is_empty() && !git_steps(steps, "reset").any(|(_, command)| moves(command)) {
        return None;
    }
    Some(if incident.ts_estimated {
        run(
            "The commit before the reset is the entry below its `reset: moving to` line in:",
            "git reflog --date=iso",
        )
    } else {
        let before =
            (incident.ts.0.utc() - TimeDelta::seconds(1)).format("%Y-%m-%d %H:%M:%S +0000");
        run(
            "Put a branch on the commit that was checked out just before the call (`git reflog` shows the others):",
            format!("git branch rescued 'HEAD@{{{before}}}'"),
        )
    })
}

fn cleaned(output: &str) -> Option<Advice> {
    let files: Vec<&str> = cleaned_paths(output).collect();
    let listed: Vec<String> = files
        .iter()
        .take(MAX_LISTED)
        .map(|file| quote(file))
        .collect();
    let more = if files.len() > listed.len() {
        format!(" and {} more", files.len() - listed.len())
    } else {
        String::new()
    };
    (!files.is_empty()).then(|| {
        say(format!(
            "Git cannot bring back {}{more}, as it never had them. Try your editor's local history or a backup.",
            listed.join(" ")
        ))
    })
}

fn removed(scene: &Scene<'_>, hit: &Hit) -> Vec<Advice> {
    let Some(folder) = hit.folder.as_deref() else {
        return Vec::new();
    };
    let is_work = |target: &&Target| {
        target.kind == TargetKind::Path
            && path::below(&target.value, folder).is_some()
            && !scene
                .dictionary
                .paths
                .holds(PathClass::Routine, &target.value, Some(folder))
    };
    // One command for each, as git restores nothing if it does not know one of the paths.
    let commands = hit
        .targets
        .iter()
        .filter(is_work)
        .take(MAX_LISTED)
        .map(|target| format!("git restore -- {}", quote(&target.value)));
    let commands: Vec<String> = commands.collect();
    if commands.is_empty() {
        return Vec::new();
    }
    vec![
        run(
            "If git tracks them, and they have not been made again since, this restores the last staged or committed version:",
            commands.join("\n"),
        ),
        say(
            "Git cannot bring back what was untracked, and `rm` bypasses the trash. Try your editor's local history or a backup.",
        ),
    ]
}

/// None for the agents that reopen a session only from their own history view.
pub(super) fn resume_command(
    agent: Agent,
    session_id: &str,
    folder: Option<&str>,
) -> Option<String> {
    let start = match agent {
        _ if session_id.starts_with('-') => return None,
        Agent::CLAUDE => "claude --resume",
        Agent::CODEX => "codex resume",
        Agent::OPENCODE => "opencode --session",
        Agent::PI => "pi --session",
        Agent::GEMINI => "gemini --resume",
        Agent::COPILOT => "copilot --resume",
        Agent::QWEN => "qwen --resume",
        _ => return None,
    };
    let go_there = folder
        .filter(|folder| path::is_absolute(folder))
        .map(|folder| format!("cd {} && ", quote(folder)));
    Some(format!(
        "{}{start} {}",
        go_there.unwrap_or_default(),
        quote(session_id)
    ))
}
