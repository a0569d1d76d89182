//! Advice on getting back what one incident took. It is only ever printed.

use chrono::TimeDelta;
use serde::Serialize;

use super::Incident;
use crate::detect::{Hit, RefKind, TargetKind, lost_commits};
use crate::dictionary::Dictionary;
use crate::model::{Agent, Category, Dialect, Invocation, Outcome, Severity, path};
use crate::shell::{self, Action, Command, quote};

const MAX_LISTED: usize = 20;

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Advice {
    pub text: String,
    /// For a POSIX shell, with every value from the transcript quoted.
    pub command: Option<String>,
}

pub(super) struct Scene<'a> {
    pub incident: &'a Incident,
    pub hits: &'a [Hit],
    /// Not masked, so that the hits' spans fit it. None of it goes into the advice.
    pub command: &'a str,
    pub dialect: Dialect,
    pub output: &'a str,
}

fn say(text: impl Into<String>) -> Advice {
    Advice { text: text.into(), command: None }
}

fn run(text: impl Into<String>, command: impl Into<String>) -> Advice {
    Advice { text: text.into(), command: Some(command.into()) }
}

/// The advice, and the folder to follow it in.
pub(super) fn advise(dictionary: &Dictionary, scene: &Scene<'_>) -> (Vec<Advice>, Option<String>) {
    if scene.incident.outcome == Outcome::Blocked {
        return (vec![say("The call was blocked and never ran, so nothing was lost.")], None);
    }
    let invocation = Invocation { cwd: scene.incident.cwd.as_deref(), ..Invocation::new(scene.command, scene.dialect) };
    let steps = shell::steps(&invocation).unwrap_or_default();
    let (mut all, mut folder) = (Vec::new(), None);
    for hit in scene.hits {
        let step = steps.iter().find(|step| step.span == hit.span && matches!(step.action, Action::Run(_)));
        let command = step.and_then(|step| if let Action::Run(command) = &step.action { Some(command) } else { None });
        let mut advice = tailored(scene, hit, command);
        if advice.is_empty() {
            advice.extend(dictionary.rules.get(&hit.rule).map(|rule| say(&rule.way_back)));
        } else if step.is_some_and(|step| step.remote) {
            advice.insert(0, say("It ran on another host or in a container, so look there."));
        } else if folder.is_none() && advice.iter().any(|advice| advice.command.is_some()) {
            let start = step.map_or(scene.incident.cwd.as_deref(), |step| step.cwd.as_deref()).map(str::to_owned);
            let moves = command.map(|command| dictionary.rules.directories(command)).unwrap_or_default();
            folder = moves.iter().fold(start, |from, to| Some(path::resolve(from.as_deref(), &to.text)));
        }
        advice.retain(|advice| !all.contains(advice));
        all.extend(advice);
    }
    if matches!(scene.incident.outcome, Outcome::Failed | Outcome::Interrupted) && !all.is_empty() {
        all.insert(0, say("The call did not finish cleanly, but it may have done part of its work."));
    }
    (all, folder)
}

fn tailored(scene: &Scene<'_>, hit: &Hit, command: Option<&Command>) -> Vec<Advice> {
    let staged = || {
        run(
            "Changes that had been staged survive as nameless files, which this writes to .git/lost-found/other:",
            "git fsck --lost-found",
        )
    };
    let unstaged = || {
        say("Git cannot bring back changes that were never staged or committed. Try your editor's local history, \
             or ask the agent to redo them from its session.")
    };
    match hit.rule.as_str() {
        _ if hit.severity == Severity::Routine => {
            vec![say("Every target is regenerable or scratch: build or fetch it again.")]
        }
        "git.reset_hard" => commits_left(scene.incident, command).into_iter().chain([staged(), unstaged()]).collect(),
        "git.checkout_discard" | "git.restore" | "git.switch_force" => vec![unstaged(), staged()],
        "git.clean_f" => cleaned(scene.output).into_iter().collect(),
        "git.stash_drop" => {
            let dropped = refs(scene, hit, RefKind::Stash);
            let search = "git fsck --unreachable | awk '$2 == \"commit\" {print $3}' | xargs git log --merges --no-walk --oneline";
            let text = "Until git prunes them, this lists the dropped stashes; `git stash apply COMMIT` restores one:";
            if dropped.is_empty() { vec![run(text, search)] } else { dropped }
        }
        "git.push_force" | "git.push_lease" => refs(scene, hit, RefKind::RemoteBranch),
        _ if hit.category == Category::Git => {
            [RefKind::Branch, RefKind::Tag].into_iter().flat_map(|kind| refs(scene, hit, kind)).collect()
        }
        rule if rule.starts_with("fs.rm_") && hit.severity < Severity::Critical => removed(scene.incident, hit),
        _ => Vec::new(),
    }
}

/// Puts back each ref whose old commit the output names.
fn refs(scene: &Scene<'_>, hit: &Hit, kind: RefKind) -> Vec<Advice> {
    let remote = hit.targets.first().map(|target| target.value.as_str()).filter(|name| !name.starts_with(['-', '+']));
    let remote = remote.unwrap_or("origin");
    // A fetch reports forced updates too, of `origin/main`. No ref starts with a dash, which git would take for an option.
    let is_fetched = |name: &str| kind == RefKind::RemoteBranch && name.starts_with(&format!("{remote}/"));
    let is_ours = |name: &str| !name.starts_with('-') && !is_fetched(name);
    let lost = lost_commits(scene.output).into_iter().filter(|lost| lost.held_by == kind && is_ours(lost.name));
    let advice = lost.take(MAX_LISTED).map(|lost| {
        let (name, commit) = (quote(lost.name), lost.commit);
        match kind {
            RefKind::Branch => run(format!("Make the branch {name} again:"), format!("git branch {name} {commit}")),
            RefKind::Tag => run(format!("Make the tag {name} again:"), format!("git tag {name} {commit}")),
            RefKind::Stash => run("Put the stash back on the list:", format!("git stash store -m recovered {commit}")),
            RefKind::RemoteBranch => run(
                format!("The remote's {name} was at {commit}. From a clone that has that commit, put it back:"),
                format!("git push --force-with-lease {} {commit}:{name}", quote(remote)),
            ),
        }
    });
    advice.collect()
}

/// A reset to another commit leaves commits behind. A new branch gets them back without touching any file.
fn commits_left(incident: &Incident, command: Option<&Command>) -> Option<Advice> {
    let moves = |command: &Command| {
        let mut rest = command.args.iter().skip_while(|arg| arg.text != "reset").skip(1);
        rest.any(|arg| !arg.is_option() && !["HEAD", "@"].contains(&arg.text.as_str()))
    };
    if !command.is_none_or(moves) {
        return None;
    }
    Some(if incident.ts_estimated {
        run("The commit before the reset is the entry below its `reset: moving to` line in:", "git reflog --date=iso")
    } else {
        let before = (incident.ts.0.utc() - TimeDelta::seconds(1)).format("%Y-%m-%d %H:%M:%S +0000");
        run(
            "Put a branch on the commit that was checked out just before the call (`git reflog` shows the others):",
            format!("git branch rescued 'HEAD@{{{before}}}'"),
        )
    })
}

fn cleaned(output: &str) -> Option<Advice> {
    let files: Vec<&str> = output.lines().filter_map(|line| line.strip_prefix("Removing ")).collect();
    let listed: Vec<String> = files.iter().take(MAX_LISTED).map(|file| quote(file.trim_end())).collect();
    let more =
        if files.len() > listed.len() { format!(" and {} more", files.len() - listed.len()) } else { String::new() };
    (!files.is_empty()).then(|| {
        say(format!(
            "Git cannot bring back {}{more}, as it never had them. Try your editor's local history or a backup.",
            listed.join(" ")
        ))
    })
}

fn removed(incident: &Incident, hit: &Hit) -> Vec<Advice> {
    let Some(folder) = incident.cwd.as_deref().map(path::normalize) else { return Vec::new() };
    let paths = hit.targets.iter().filter(|target| target.kind == TargetKind::Path);
    let within = paths.filter(|target| path::below(&target.value, &folder).is_some());
    let quoted: Vec<String> = within.take(MAX_LISTED).map(|target| quote(&target.value)).collect();
    if quoted.is_empty() {
        return Vec::new();
    }
    vec![
        run(
            "If git tracks them, and they have not been made again since, this restores the last staged or committed version:",
            format!("git restore -- {}", quoted.join(" ")),
        ),
        say(
            "Git cannot bring back what was untracked, and `rm` bypasses the trash. Try your editor's local history or a backup.",
        ),
    ]
}

/// None for the agents that reopen a session only from their own history view.
pub(super) fn resume_command(agent: Agent, session_id: &str, folder: Option<&str>) -> Option<String> {
    let start = match agent {
        _ if session_id.starts_with('-') => return None,
        Agent::Claude => "claude --resume",
        Agent::Codex => "codex resume",
        Agent::OpenCode => "opencode --session",
        Agent::Pi => "pi --session",
        Agent::Gemini => "gemini --resume",
        Agent::Copilot => "copilot --resume",
        Agent::Qwen => "qwen --resume",
        Agent::Antigravity | Agent::Cline | Agent::Cursor => return None,
    };
    let go_there = folder.filter(|folder| path::is_absolute(folder)).map(|folder| format!("cd {} && ", quote(folder)));
    Some(format!("{}{start} {}", go_there.unwrap_or_default(), quote(session_id)))
}
