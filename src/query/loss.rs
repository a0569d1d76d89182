//! What a call took, in plain words.

use std::cmp::Reverse;

use crate::detect::Hit;
use crate::effects::{Target, TargetKind};
use crate::model::Severity;
use crate::model::{Asset, Effect, Outcome, path};
use crate::text;

const NAMED_TARGETS: usize = 3;
/// In characters, for one target and for all that are named.
const ROOM: usize = 60;
const RUN: [&str; 3] = ["run", "Ran", "run"];

/// One hit of a call, with what its sentence needs.
pub(super) struct Taking<'a> {
    /// Its targets are masked.
    pub hit: &'a Hit,
    /// Its rule's own word for what it takes.
    pub thing: Option<&'a str>,
    /// The step as it is written. Only keywords are taken from it.
    pub step: &'a str,
}

/// The worst hit's sentence, and that of another which took something else. Paths are named from `project`.
pub(super) fn headline(
    mut takings: Vec<Taking<'_>>,
    outcome: Outcome,
    project: Option<&str>,
) -> String {
    // Of equally severe hits, the narrowest names what made the call so severe.
    takings.sort_by_key(|Taking { hit, .. }| {
        (Reverse(hit.severity), hit.span.start, hit.targets.len())
    });
    let Some(worst) = takings.first() else {
        return String::new();
    };
    let asset = |taking: &Taking<'_>| taking.hit.effects.first().and_then(|effect| effect.asset());
    let other = takings.iter().find(|other| {
        other.hit.severity > Severity::Routine
            && other.hit.span != worst.hit.span
            && asset(other) != asset(worst)
    });
    let sentences: Vec<String> = [Some(worst), other]
        .into_iter()
        .flatten()
        .map(|taking| sentence(taking, outcome, project))
        .collect();
    sentences.join(" ")
}

fn sentence(taking: &Taking<'_>, outcome: Outcome, project: Option<&str>) -> String {
    let hit = taking.hit;
    let step = taking.step.to_lowercase();
    let dropped = ["the schema", "the database", "the table"]
        .into_iter()
        .find(|thing| step.contains(&thing.replace("the", "drop")));
    let (verb, thing, link) = match hit.effects.first() {
        Some(Effect::Removes(Asset::Rows)) if dropped.is_some() => (
            ["drop", "Dropped", "dropped"],
            dropped.unwrap_or_default(),
            ":",
        ),
        Some(Effect::Removes(Asset::Lines)) if hit.text.is_none() && taking.thing.is_none() => {
            (["rewrite", "Rewrote", "rewritten"], "files", "")
        }
        None => (RUN, "a destructive command", "on"),
        Some(Effect::Permissions) => (["change", "Changed", "changed"], "the permissions", "of"),
        Some(Effect::RunsCode) => (RUN, "code that nobody had read", "from"),
        Some(Effect::Removes(Asset::Uncommitted)) => (
            ["discard", "Discarded", "discarded"],
            "uncommitted changes",
            "in",
        ),
        Some(Effect::Removes(asset)) => {
            let (thing, link) = noun(*asset);
            (["remove", "Removed", "removed"], thing, link)
        }
        Some(Effect::Overwrites(asset)) => {
            let (thing, link) = noun(*asset);
            (["overwrite", "Overwrote", "overwritten"], thing, link)
        }
    };
    let (thing, link) = match taking.thing {
        Some(own) if link.is_empty() => (own, ":"),
        Some(own) => (own, link),
        None => (thing, link),
    };
    let names = match &hit.targets[..] {
        [
            Target {
                kind: TargetKind::Tree,
                ..
            },
        ] if hit.takes(Asset::Commits) && !hit.takes(Asset::Uncommitted) => {
            Some("the repository".to_owned())
        }
        [
            Target {
                kind: TargetKind::Tree,
                ..
            },
        ] if link.is_empty() && hit.takes(Asset::Lines) => None,
        // A push names its remote first.
        [remote, branches @ ..] if hit.takes(Asset::Pushed) && !branches.is_empty() => {
            targets(branches, project).map(|names| format!("{names} on {}", end_of(&remote.value)))
        }
        all => targets(all, project),
    };
    let object = match names {
        None if hit.takes(Asset::Lines) => "files that the command does not name".to_owned(),
        None => thing.to_owned(),
        Some(names) if link.is_empty() => names,
        Some(names) if link == ":" => format!("{thing} {names}"),
        Some(names) => format!("{thing} {link} {names}"),
    };
    let [base, past, participle] = verb;
    match outcome {
        Outcome::Ok | Outcome::Unknown => format!("{past} {object}."),
        Outcome::Blocked => format!("Tried to {base} {object}, and was blocked."),
        Outcome::Failed => format!("May have {participle} {object}: the call failed."),
        Outcome::Interrupted => {
            format!("May have {participle} {object}: the call was interrupted.")
        }
    }
}

/// What it is called, and the word that joins it to its targets. Without such a word they stand alone.
fn noun(asset: Asset) -> (&'static str, &'static str) {
    match asset {
        Asset::Files => ("files", ""),
        Asset::Lines => ("lines", "of"),
        Asset::Uncommitted => ("uncommitted changes", "in"),
        Asset::Untracked => ("untracked files", "in"),
        Asset::Commits => ("commits", "of"),
        Asset::Pushed => ("pushed commits", "of"),
        Asset::Stash => ("stashed changes", "in"),
        Asset::Rows => ("database rows", "in"),
        Asset::Resource => ("infrastructure and its data", ""),
    }
}

fn targets(all: &[Target], project: Option<&str>) -> Option<String> {
    let project = project.map(path::normalize);
    // A variable or a substitution tells the reader nothing that the command does not.
    let is_telling =
        |target: &&Target| !target.value.starts_with('$') || target.value.contains('/');
    let mut names = Vec::new();
    let mut length = 0;
    for target in all.iter().filter(is_telling).take(NAMED_TARGETS) {
        let name = name(target, project.as_deref());
        length += name.chars().count();
        if length <= ROOM || names.is_empty() {
            names.push(name);
        }
    }
    match all.len() - names.len() {
        _ if names.is_empty() => None,
        0 => Some(names.join(", ")),
        more => Some(format!("{} and {more} more", names.join(", "))),
    }
}

fn name(target: &Target, project: Option<&str>) -> String {
    let searched = target.value.strip_suffix("/**/*");
    let place = searched.unwrap_or(&target.value);
    let name = match project.and_then(|folder| path::below(place, folder)) {
        Some("") if target.kind == TargetKind::Tree || searched.is_some() => {
            "the working tree".to_owned()
        }
        Some(rest) if !rest.is_empty() => end_of(rest),
        _ => end_of(place),
    };
    if searched.is_some() {
        format!("files under {name}")
    } else {
        name
    }
}

/// As many of the path's last names as there is room for.
fn end_of(path: &str) -> String {
    let end = text::fragment(path, path.len(), ROOM, ROOM);
    match end.find('/') {
        Some(slash) if end != path => format!("…{}", &end[slash..]),
        _ => end.into_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Category, Severity};

    #[test]
    fn a_sentence_names_what_fits_and_claims_no_more_than_the_outcome_shows() {
        use Outcome::{Blocked, Failed, Ok};
        let deep = format!("/else/{}where/plan.md", "long-name/".repeat(9));
        let cases: [(_, &[&str], _); 6] = [
            (
                Ok,
                &["/shop/a", "/shop/b", "/c", "/shop/d"],
                "Removed a, b, /c and 1 more.",
            ),
            (Ok, &["/shop/up/**/*"], "Removed files under up."),
            (
                Ok,
                &[&deep, "/shop/a"],
                "Removed …/long-name/long-name/long-name/long-name/where/plan.md, a.",
            ),
            (Ok, &["$(…)"], "Removed files."),
            (
                Failed,
                &["$DIR/cache"],
                "May have removed $DIR/cache: the call failed.",
            ),
            (
                Blocked,
                &["/shop"],
                "Tried to remove /shop, and was blocked.",
            ),
        ];
        for (outcome, values, expected) in cases {
            let target = |value: &&str| Target {
                kind: if value.starts_with('$') {
                    TargetKind::Unresolved
                } else {
                    TargetKind::Path
                },
                value: (*value).to_owned(),
            };
            let hit = Hit {
                effects: vec![Effect::Removes(Asset::Files)],
                targets: values.iter().map(target).collect(),
                ..Hit::new("rule", Category::Fs, Severity::Serious)
            };
            assert_eq!(
                sentence(
                    &Taking {
                        hit: &hit,
                        thing: None,
                        step: ""
                    },
                    outcome,
                    Some("/shop")
                ),
                expected
            );
        }
    }
}
