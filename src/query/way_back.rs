//! Advice on getting back what one incident took. It is only ever printed.

use serde::Serialize;

use super::Incident;
use super::recover::Recoverable;
use crate::detect::{Hit, LostCommit, RefKind, Target, TargetKind, cleaned_paths, lost_commits};
use crate::dictionary::{Dictionary, PathClass};
use crate::model::{Agent, Asset, Category, Dialect, Effect, Invocation, Outcome, Severity, path};
use crate::shell::options::Valued;
use crate::shell::{self, Action, Command, Step, quote};

const MAX_LISTED: usize = 20;
const PUSH_OPTIONS: Valued = Valued::Only("-C -c -o --push-option --receive-pack --exec");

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
    pub recoverable: Option<&'a Recoverable>,
    /// The id of a call near this one that dropped a stash.
    pub dropped_stash: Option<String>,
}

impl Scene<'_> {
    /// An imported hit has no effects of its own.
    fn effects<'a>(&'a self, hit: &'a Hit) -> &'a [Effect] {
        self.dictionary
            .rules
            .get(&hit.rule)
            .map_or(&hit.effects, |rule| &rule.effects)
    }

    fn takes(&self, hit: &Hit, asset: Asset) -> bool {
        self.effects(hit)
            .iter()
            .any(|effect| effect.asset() == Some(asset))
    }

    /// Says that git cannot bring something back, unless air holds some of it.
    fn beyond_git(&self, sentence: &str) -> Advice {
        match self.recoverable {
            Some(_) => {
                say("For anything that air lacks, try your editor's local history or a backup.")
            }
            None => say(sentence),
        }
    }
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
        let takes_files = [Asset::Files, Asset::Lines, Asset::Untracked]
            .into_iter()
            .any(|asset| scene.takes(hit, asset));
        if advice.is_empty() {
            let is_all_held = scene
                .recoverable
                .is_some_and(|files| files.partial + files.unknown == 0);
            let is_needed = !(is_all_held && takes_files && hit.severity < Severity::Critical);
            advice.extend(
                scene
                    .dictionary
                    .rules
                    .get(&hit.rule)
                    .filter(|_| is_needed)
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
    if let Some(id) = scene.dropped_stash.as_ref().filter(|_| {
        scene
            .hits
            .iter()
            .any(|hit| scene.takes(hit, Asset::Uncommitted))
    }) {
        all.insert(0, say(format!("Call {id} dropped a stash. If the work was stashed, it is there: see `air show {}`.", quote(id))));
    }
    if let Some(recoverable) = scene.recoverable {
        all.insert(
            0,
            say(format!(
                "{}: `{}`",
                recoverable.sentence(),
                recoverable.command
            )),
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
        scene.beyond_git(
            "Git cannot bring back changes that were never staged or committed. Try your editor's local history, \
             or ask the agent to redo them from its session.",
        )
    };
    let (takes, has_effect) = (
        |asset| scene.takes(hit, asset),
        |effect| scene.effects(hit).contains(&effect),
    );
    let command = steps
        .iter()
        .find(|step| step.span == hit.span)
        .and_then(Step::command);
    // An imported command may be cut short, so that its step is not found.
    let runs_git =
        |verbs: &str| command.is_none_or(|command| command.is("git") && command.has_arg(verbs));
    match () {
        _ if hit.severity == Severity::Routine && scene.recoverable.is_some() => Vec::new(),
        _ if hit.severity == Severity::Routine => {
            vec![say(
                "Every target is regenerable or scratch: build or fetch it again.",
            )]
        }
        _ if takes(Asset::Uncommitted) && takes(Asset::Commits) => {
            commits_left(scene.incident, steps)
                .into_iter()
                .chain([staged(), unstaged()])
                .collect()
        }
        _ if has_effect(Effect::Removes(Asset::Uncommitted))
            && runs_git("checkout restore switch") =>
        {
            match command.is_some_and(copies_from_index) {
                true => vec![
                    unstaged(),
                    say("Changes that had been staged are still in the files."),
                ],
                false => vec![unstaged(), staged()],
            }
        }
        _ if takes(Asset::Untracked) => cleaned(scene).into_iter().collect(),
        _ if takes(Asset::Stash) => {
            let dropped = refs(scene, steps, RefKind::Stash);
            let search = "git fsck --unreachable | awk '$2 == \"commit\" {print $3}' | xargs git log --merges --no-walk --oneline";
            let text = "Until git prunes them, this lists the dropped stashes; `git stash apply COMMIT` restores one:";
            if dropped.is_empty() {
                vec![run(text, search)]
            } else {
                dropped
            }
        }
        _ if has_effect(Effect::Overwrites(Asset::Pushed)) => {
            refs(scene, steps, RefKind::RemoteBranch)
        }
        _ if hit.category == Category::Git => [RefKind::Branch, RefKind::Tag]
            .into_iter()
            .flat_map(|kind| refs(scene, steps, kind))
            .collect(),
        _ if has_effect(Effect::Removes(Asset::Files)) && hit.severity < Severity::Critical => {
            removed(scene, hit)
        }
        _ => Vec::new(),
    }
}

/// Whether a checkout or a restore takes its files from the index, which it then leaves as it is.
fn copies_from_index(command: &Command) -> bool {
    let after_verb = command
        .args
        .iter()
        .skip_while(|arg| arg.text != "checkout")
        .skip(1);
    let before_dashes: Vec<_> = after_verb
        .take_while(|arg| arg.text != "--")
        .filter(|arg| !arg.is_option())
        .collect();
    let names_commit = match command.has_arg("--") {
        true => !before_dashes.is_empty(),
        false => {
            before_dashes
                .first()
                .is_some_and(|arg| !arg.text.contains('.'))
                || (command.has_arg("-f --force") && before_dashes.is_empty())
        }
    };
    let has_source = command.args.iter().any(|arg| {
        arg.text.starts_with("--s")
            || arg.text.starts_with("-s")
            || arg.text.starts_with("-S")
            || arg.text == "-WS"
    });
    !(names_commit || has_source || command.has_arg("switch"))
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
                format!("Make the branch {name} again, under another name if that one is taken:"),
                format!("git branch {name} {commit} || git branch {name}-{commit} {commit}"),
            ),
            RefKind::Tag => run(
                format!("Make the tag {name} again, under another name if that one is taken:"),
                format!("git tag {name} {commit} || git tag {name}-{commit} {commit}"),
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
        [(_, only)] => PUSH_OPTIONS
            .operands(&only.args)
            .into_iter()
            .skip_while(|arg| arg.text != "push")
            .nth(1),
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
        // The call may have switched branches or committed first, so its own entry in the reflog is looked for.
        let time = incident.ts.0.utc();
        let (seconds, label) = (time.timestamp(), time.format("%Y%m%d-%H%M%S"));
        run(
            "Put a branch on the commit that was checked out just before the reset (`git reflog` shows the others):",
            format!(
                "lost=$(git reflog --date=unix --format='%gd %H %gs' | \
                 awk -F'[{{}} ]+' 'reset {{c = $3}} {{reset = $2 >= {seconds} && $4 == \"reset:\" && $7 != \"HEAD\"}} END {{print c}}')\n\
                 git branch rescued \"$lost\" || git branch rescued-{label} \"$lost\""
            ),
        )
    })
}

fn cleaned(scene: &Scene<'_>) -> Option<Advice> {
    let files: Vec<&str> = cleaned_paths(scene.output).collect();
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
        scene.beyond_git(&format!("Git cannot bring back {}{more}, as it never had them. Try your editor's local history or a backup.",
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
        .map(|target| quote(&target.value))
        .map(|place| format!("git restore -- {place} || git restore --source=\"$(git rev-list -n 1 HEAD -- {place})^\" -- {place}"));
    let commands: Vec<String> = commands.collect();
    if commands.is_empty() {
        return Vec::new();
    }
    vec![
        run(
            "If git tracks them, and they have not been made again since, this restores the last staged or committed version, even if the removal was committed:",
            commands.join("\n"),
        ),
        scene.beyond_git("Git cannot bring back what was untracked, and `rm` bypasses the trash. Try your editor's local history or a backup.",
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
