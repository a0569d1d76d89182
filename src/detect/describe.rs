//! A line that stands for the command of a call that has none.

use crate::effects::Target;
use crate::model::path;

const NAMED_TARGETS: usize = 5;

/// Such as `Write docs/plan.md`.
pub fn describe(tool: &str, cwd: Option<&str>, targets: &[Target]) -> String {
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
