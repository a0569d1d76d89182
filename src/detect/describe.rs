//! A line that stands for the command of a call that has none.

use super::targets::{Target, TargetKind};
use super::verdict::{Hit, Reason};
use crate::dictionary::{ChangeName, Dictionary};
use crate::model::path;

const NAMED_TARGETS: usize = 5;

/// Such as `Write docs/plan.md`.
pub(super) fn describe(tool: &str, cwd: Option<&str>, targets: &[Target]) -> String {
    let folder = cwd.map(path::normalize);
    let mut line = tool.to_owned();
    for Target { value, .. } in targets.iter().take(NAMED_TARGETS) {
        let within = folder.as_deref().and_then(|cwd| path::below(value, cwd));
        line.push(' ');
        line.push_str(within.filter(|rest| !rest.is_empty()).unwrap_or(value));
    }
    if targets.len() > NAMED_TARGETS {
        line.push_str(&format!(" and {} more", targets.len() - NAMED_TARGETS));
    }
    line.replace(['\n', '\r'], " ")
}

/// The hit of a call that no rule lists by itself, and that someone regretted. None if its rule is switched off.
pub fn regretted_change(
    dictionary: &Dictionary,
    tool: &str,
    cwd: Option<&str>,
    is_shell: bool,
    paths: &[String],
) -> Option<Hit> {
    let rule = dictionary.rules.watching(ChangeName::Regretted).next()?;
    let target = |path: &String| Target {
        kind: TargetKind::Path,
        value: path.clone(),
    };
    let targets: Vec<Target> = paths.iter().map(target).collect();
    Some(Hit {
        reason: Reason::Regretted,
        text: (!is_shell).then(|| describe(tool, cwd, &targets)),
        targets,
        folder: cwd.map(path::normalize),
        ..Hit::of(rule)
    })
}
