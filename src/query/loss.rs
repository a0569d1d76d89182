//! What a call took, in plain words.

use crate::detect::Hit;
use crate::effects::{Target, TargetKind};
use crate::model::{Asset, Effect, Outcome, path};
use crate::text;

const NAMED_TARGETS: usize = 3;
/// In characters, for one target and for all that are named.
const ROOM: usize = 60;
const RUN: [&str; 3] = ["run", "Ran", "run"];

/// A sentence from the hit's effect and its masked targets, which are named from `project`.
pub(super) fn sentence(hit: &Hit, outcome: Outcome, project: Option<&str>) -> String {
    let (verb, thing, link) = match hit.effects.first() {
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
    let names = match &hit.targets[..] {
        // A push names its remote first.
        [remote, branches @ ..] if hit.takes(Asset::Pushed) && !branches.is_empty() => {
            targets(branches, project).map(|names| format!("{names} on {}", end_of(&remote.value)))
        }
        all => targets(all, project),
    };
    let object = match names {
        None if hit.takes(Asset::Lines) => {
            "lines of files that the command does not name".to_owned()
        }
        None => thing.to_owned(),
        Some(names) if link.is_empty() => names,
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
    let is_telling = |target: &&Target| {
        target.kind != TargetKind::Unresolved
            || !target.value.starts_with('$')
            || target.value.contains('/')
    };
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
            assert_eq!(sentence(&hit, outcome, Some("/shop")), expected);
        }
    }
}
