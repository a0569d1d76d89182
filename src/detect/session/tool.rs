//! Judges a file tool's call by its operations, and an MCP tool's by its name.

use super::judge::{Judged, Suspect};
use super::state::Session;
use crate::detect::describe::describe;
use crate::detect::history::{PastCall, Text};
use crate::detect::verdict::Hit;
use crate::effects::{Route, Target, TargetKind};
use crate::ledger::{FileAction, FileOp, ToolStyle};
use crate::model::{Outcome, ToolKind, ToolUse, path};

impl Session<'_> {
    pub(super) fn judge_tool(&mut self, call: &PastCall, judged: &mut Judged) {
        // A tool that fails changes nothing.
        let operations = if call.outcome == Outcome::Failed {
            &[]
        } else {
            call.operations.as_slice()
        };
        let has_run = call.outcome != Outcome::Blocked;
        // A patch replaces a file by deleting it and adding it again.
        let is_replaced = |operation: &FileOp<Text>| {
            operation.action == FileAction::Delete
                && operations
                    .iter()
                    .any(|other| other.action == FileAction::Write && other.path == operation.path)
        };
        let mut changes = Vec::new();
        for operation in operations {
            match operation.action {
                FileAction::Read if has_run => self.state.files.read(operation),
                FileAction::Read | FileAction::Diff { .. } => {}
                _ if is_replaced(operation) => self
                    .state
                    .files
                    .entry(&operation.path)
                    .find(&operation.before),
                _ => {
                    let route = (operation.style == ToolStyle::Patch).then_some(Route::Patch);
                    let (hit, delta) = self.weigh_change(operation, route, TargetKind::Path);
                    self.state.recent_lines.note(&delta);
                    changes.push((operation, delta, hit));
                }
            }
        }
        let mut hits = Vec::from_iter(self.mcp_hit(call));
        for (_, delta, hit) in &mut changes {
            // Only now is it known which lines a patch moves from one file to another.
            if !self.state.recent_lines.hold_most_of(delta) {
                hits.extend(hit.take());
            }
        }
        for hit in hits {
            let written = describe(&call.tool, call.cwd.as_deref(), &hit.targets);
            let hit = Hit {
                folder: call.cwd.as_deref().map(path::normalize),
                ..hit
            };
            self.settle(Suspect::of_targets(hit), call, &written, true, judged);
        }
        for hit in &mut judged.verdict.hits {
            hit.text = Some(describe(&call.tool, call.cwd.as_deref(), &hit.targets));
        }
        if has_run {
            for (operation, delta, _) in changes {
                self.apply(operation, delta, true, judged);
            }
        }
    }

    fn mcp_hit(&self, call: &PastCall) -> Option<Hit> {
        let ToolUse::Other {
            kind: ToolKind::Mcp,
            path: file,
        } = &call.action
        else {
            return None;
        };
        let rules = &self.dictionary.rules;
        let name = call.tool.rsplit("__").next().unwrap_or(&call.tool);
        let spaced: String = name
            .chars()
            .flat_map(|c| [c.is_ascii_uppercase().then_some('_'), Some(c)])
            .flatten()
            .collect();
        let (verb, rule) = spaced
            .split(['_', '-', '.'])
            .chain([name])
            .find_map(|word| {
                let rule = rules
                    .all
                    .iter()
                    .find(|rule| rule.tools.as_ref().is_some_and(|verbs| verbs.matches(word)));
                (rule.is_some() || rules.looking_verbs.matches(word)).then_some((word, rule))
            })?;
        let targets = file
            .iter()
            .map(|file| Target::path(&path::resolve(call.cwd.as_deref(), file)))
            .collect();
        if rules.looking_verbs.matches(verb) {
            return None;
        }
        Some(Hit {
            targets,
            ..Hit::of(rule?)
        })
    }
}
