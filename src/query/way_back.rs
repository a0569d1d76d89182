//! Advice on getting back what one incident took. It is only ever printed.

use serde::Serialize;

use super::Incident;
use super::recoverable::Recoverable;
use crate::detect::Hit;
use crate::dictionary::{Dictionary, PathClass};
use crate::effects::{
    self, Call, Git, Interpretation, LostCommit, RefKind, Target, TargetKind, cleaned_paths,
    lost_commits,
};
use crate::model::{Asset, Category, Dialect, Effect, Invocation, Outcome, Severity, path};
use crate::shell::quote;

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
    pub recoverable: Option<&'a Recoverable>,
    /// The id of a call near this one that dropped a stash.
    pub dropped_stash: Option<String>,
    /// The refs and commits that it took, as far as its output, the hook and the repository tell.
    pub lost_refs: &'a [super::LostRef],
}

impl Scene<'_> {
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
    let steps = effects::interpret(scene.dictionary, &Call::before_it_runs(invocation), &());
    let mut all = Vec::new();
    for hit in scene.hits {
        let mut advice = tailored(scene, hit, &steps);
        let takes_files = [Asset::Files, Asset::Lines, Asset::Untracked]
            .into_iter()
            .any(|asset| hit.takes(asset));
        if advice.is_empty() {
            let is_all_held = scene
                .recoverable
                .is_some_and(|files| files.stale + files.partial + files.unknown == 0);
            let is_needed = !(is_all_held && takes_files && hit.severity < Severity::Critical);
            if is_needed && let Some(rule) = scene.dictionary.rules.get(&hit.rule) {
                advice.push(say(&rule.way_back));
            }
        } else if steps
            .iter()
            .any(|(step, _)| step.span == hit.span && step.remote)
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
    if let Some(id) = &scene.dropped_stash
        && scene.hits.iter().any(|hit| hit.takes(Asset::Uncommitted))
    {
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

/// The call's git commands, each with the folder in which it runs.
fn git_commands<'a>(
    steps: &'a Interpretation<'_>,
) -> impl Iterator<Item = (&'a Git, &'a Option<String>)> {
    steps
        .meanings
        .iter()
        .filter_map(|meaning| Some((meaning.git.as_ref()?, &meaning.folder)))
}

fn tailored(scene: &Scene<'_>, hit: &Hit, steps: &Interpretation<'_>) -> Vec<Advice> {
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
    let takes = |asset| hit.takes(asset);
    let has_effect = |effect| hit.effects.contains(&effect);
    let meaning = steps
        .iter()
        .find(|(step, _)| step.span == hit.span)
        .map(|(_, meaning)| meaning);
    let git = meaning.and_then(|meaning| meaning.git.as_ref());
    // An imported command may be cut short, so that its step is not found.
    let runs_git = |verbs: &str| {
        meaning.is_none() || git.is_some_and(|git| crate::text::lists(verbs, &git.verb))
    };
    if hit.severity == Severity::Routine {
        if scene.recoverable.is_some() {
            Vec::new()
        } else {
            vec![say(
                "Every target is regenerable or scratch: build or fetch it again.",
            )]
        }
    } else if takes(Asset::Uncommitted) && takes(Asset::Commits) {
        commits_left(scene, steps)
            .into_iter()
            .chain([staged(), unstaged()])
            .collect()
    } else if has_effect(Effect::Removes(Asset::Uncommitted)) && runs_git("checkout restore switch")
    {
        if git.is_some_and(Git::copies_from_index) {
            vec![
                unstaged(),
                say("Changes that had been staged are still in the files."),
            ]
        } else {
            vec![unstaged(), staged()]
        }
    } else if takes(Asset::Untracked) {
        cleaned(scene).into_iter().collect()
    } else if takes(Asset::Stash) {
        dropped_stashes(scene, steps)
    } else if has_effect(Effect::Overwrites(Asset::Pushed)) {
        refs(scene, steps, RefKind::RemoteBranch)
    } else if hit.category == Category::Git {
        [RefKind::Branch, RefKind::Tag]
            .into_iter()
            .flat_map(|kind| refs(scene, steps, kind))
            .collect()
    } else if has_effect(Effect::Removes(Asset::Files)) && hit.severity < Severity::Critical {
        removed(scene, hit)
    } else {
        Vec::new()
    }
}

fn dropped_stashes(scene: &Scene<'_>, steps: &Interpretation<'_>) -> Vec<Advice> {
    let dropped = refs(scene, steps, RefKind::Stash);
    let search = "git fsck --unreachable | awk '$2 == \"commit\" {print $3}' | xargs git log --merges --no-walk --oneline";
    let text = "Until git prunes them, this lists the dropped stashes; `git stash apply COMMIT` restores one:";
    if dropped.is_empty() {
        vec![run(text, search)]
    } else {
        dropped
    }
}

/// Puts back each ref whose old commit the output names.
fn refs(scene: &Scene<'_>, steps: &Interpretation<'_>, kind: RefKind) -> Vec<Advice> {
    // No ref starts with a dash, which git would take for an option.
    let lost = lost_commits(scene.output)
        .into_iter()
        .filter(|lost| lost.held_by == kind && !lost.name.starts_with('-'));
    let advice = lost.take(MAX_LISTED).filter_map(|lost| {
        let name = quote(lost.name);
        let commit = lost.commit;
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
        let names_ref = |git: &Git| {
            ["branch", "tag", "push"].contains(&git.verb.as_str())
                && git.operands.iter().any(|word| word.text == lost.name)
        };
        let naming = git_commands(steps).find(|(git, _)| names_ref(git));
        Some(Advice {
            dir: naming.and_then(|(_, folder)| folder.clone()),
            ..advice
        })
    });
    advice.collect()
}

/// The lease makes the advice fail if anyone has pushed since.
fn pushed_over(output: &str, steps: &Interpretation<'_>, lost: LostCommit<'_>) -> Option<Advice> {
    let (before, after) = output.split_at_checked(lost.end)?;
    // A fetch reports forced updates too, under `From`.
    let url = before
        .lines()
        .rfind(|line| line.starts_with("To ") || line.starts_with("From "))?
        .strip_prefix("To ")?;
    let pushes: Vec<&Git> = git_commands(steps)
        .map(|(git, _)| git)
        .filter(|git| git.verb == "push")
        .collect();
    let named = match pushes[..] {
        [only] => only.operands.first(),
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
    let name = quote(lost.name);
    let old = lost.commit;
    let new = quote(after.trim_start_matches('.').split(' ').next()?);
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
fn commits_left(scene: &Scene<'_>, steps: &Interpretation<'_>) -> Option<Advice> {
    let incident = scene.incident;
    if let Some(lost) = scene.lost_refs.iter().find(|lost| lost.subject.is_some()) {
        return Some(run(
            format!("Put a branch on what the reset left behind, {}:", lost.name),
            &lost.command,
        ));
    }
    if steps.is_parsed
        && !steps.steps.is_empty()
        && !git_commands(steps).any(|(git, _)| git.resets_branch())
    {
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
        let seconds = time.timestamp();
        let label = time.format("%Y%m%d-%H%M%S");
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
