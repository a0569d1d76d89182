//! What a call took, in plain words.

use crate::detect::{Hit, TargetKind};
use crate::model::{Asset, Effect, Outcome, path};
use crate::text;

const NAMED_TARGETS: usize = 3;
const TARGET_LENGTH: usize = 60;

/// A sentence from the hit's effect and its masked targets, which are named from `project`.
pub(super) fn sentence(hit: &Hit, outcome: Outcome, project: Option<&str>) -> String {
    let (past, base, thing, link) = match hit.effects.first() {
        None => ("Ran", "run", "a destructive command", "on"),
        Some(Effect::Permissions) => ("Changed", "change", "the permissions", "of"),
        Some(Effect::RunsCode) => ("Ran", "run", "code that nobody had read", "from"),
        Some(Effect::Removes(Asset::Uncommitted)) => {
            ("Discarded", "discard", "uncommitted changes", "in")
        }
        Some(Effect::Removes(asset)) => {
            let (thing, link) = noun(*asset);
            ("Removed", "remove", thing, link)
        }
        Some(Effect::Overwrites(asset)) => {
            let (thing, link) = noun(*asset);
            ("Overwrote", "overwrite", thing, link)
        }
    };
    let object = match targets(hit, project) {
        None => thing.to_owned(),
        Some(names) if link.is_empty() => names,
        Some(names) => format!("{thing} {link} {names}"),
    };
    match outcome {
        Outcome::Ok | Outcome::Unknown => format!("{past} {object}."),
        Outcome::Blocked => format!("Tried to {base} {object}, and was blocked."),
        Outcome::Failed => format!("May have {} {object}: the call failed.", participle(past)),
        Outcome::Interrupted => format!(
            "May have {} {object}: the call was interrupted.",
            participle(past)
        ),
    }
}

fn participle(past: &str) -> String {
    match past {
        "Ran" => "run".to_owned(),
        "Overwrote" => "overwritten".to_owned(),
        regular => regular.to_lowercase(),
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
        Asset::Resource => ("a resource and its data", ""),
    }
}

fn targets(hit: &Hit, project: Option<&str>) -> Option<String> {
    let project = project.map(path::normalize);
    let names = hit.targets.iter().take(NAMED_TARGETS).map(|target| {
        let inside = project
            .as_deref()
            .and_then(|folder| path::below(&target.value, folder));
        match inside {
            Some("") if target.kind == TargetKind::Tree => "the working tree".to_owned(),
            Some(rest) if !rest.is_empty() => rest.to_owned(),
            _ => target.value.clone(),
        }
    });
    let shortened =
        |name: String| text::fragment(&name, name.len(), TARGET_LENGTH, TARGET_LENGTH).into_owned();
    let names = names.map(shortened).collect::<Vec<_>>().join(", ");
    match hit.targets.len() {
        0 => None,
        ..=NAMED_TARGETS => Some(names),
        count => Some(format!("{names} and {} more", count - NAMED_TARGETS)),
    }
}
