//! A `git diff` that was written to a file, from which a discard can be undone.

use crate::detect::targets::TargetKind;
use crate::detect::verdict::Hit;
use crate::model::path;
use crate::shell::options::Valued;
use crate::shell::{Action, Step};

pub(super) struct SavedDiff {
    /// The files and folders that it covers.
    paths: Vec<String>,
    holds_staged: bool,
}

impl SavedDiff {
    /// `steps` start with the one that may be such a diff.
    pub fn of(steps: &[Step]) -> Option<Self> {
        let (step, command) = steps
            .first()
            .and_then(|step| Some((step, step.command()?)))?;
        let (verb, args) = command.args.split_first().filter(|_| command.is("git"))?;
        let is_written = steps[1..]
            .iter()
            .take_while(|next| next.span == step.span)
            .any(|next| matches!(next.action, Action::Write { .. }));
        let is_whole = args
            .iter()
            .filter(|arg| arg.is_option())
            .all(|option| crate::text::lists("-- --binary --no-color", &option.text));
        if verb.text != "diff" || !is_written || !is_whole || step.is_conditional || step.remote {
            return None;
        }
        let operands = Valued::Only("").operands(args);
        let names = operands
            .iter()
            .map(|operand| operand.text.as_str())
            .filter(|name| *name != "HEAD");
        let mut paths: Vec<String> = names
            .map(|name| path::resolve(step.cwd.as_deref(), name))
            .collect();
        if paths.is_empty() {
            paths.push(path::resolve(step.cwd.as_deref(), "."));
        }
        Some(Self {
            paths,
            holds_staged: command.has_arg("HEAD"),
        })
    }

    /// A discard of the whole tree takes the staged changes too.
    pub fn covers(&self, hit: &Hit) -> bool {
        !hit.targets.is_empty()
            && hit.targets.iter().all(|target| {
                (self.holds_staged || target.kind != TargetKind::Tree)
                    && self
                        .paths
                        .iter()
                        .any(|saved| path::below(&target.value, saved).is_some())
            })
    }

    pub fn is_outdated_by(&self, changed: &str) -> bool {
        !changed.ends_with(".patch")
            && !changed.ends_with(".diff")
            && self
                .paths
                .iter()
                .any(|saved| path::below(changed, saved).is_some())
    }
}
