//! A `git diff` that was written to a file, from which a discard can be undone.

use serde::{Deserialize, Serialize};

use crate::detect::verdict::Hit;
use crate::effects::{Interpretation, Prints, Route, TargetKind};
use crate::model::TranscriptPath;

#[derive(Serialize, Deserialize)]
pub(super) struct SavedDiff {
    /// The files and folders that it covers.
    paths: Vec<TranscriptPath>,
    holds_staged: bool,
}

impl SavedDiff {
    /// None unless the step with this index is such a diff.
    pub fn of(interpretation: &Interpretation<'_>, index: usize) -> Option<Self> {
        let mut steps = interpretation.iter().skip(index);
        let (step, meaning) = steps.next()?;
        let Prints::Diff(form) = &meaning.git.as_ref()?.prints else {
            return None;
        };
        let mut redirections = steps
            .take_while(|(next, _)| next.span == step.span)
            .flat_map(|(_, next)| &next.effects);
        if !redirections.any(|effect| effect.route == Route::Output)
            || step.is_conditional
            || step.remote
        {
            return None;
        }
        let resolve = |name: &str| TranscriptPath::resolve(meaning.folder.as_deref(), name);
        let mut paths: Vec<TranscriptPath> = form
            .before_dashes
            .iter()
            .chain(&form.after_dashes)
            .map(|word| resolve(&word.text))
            .collect();
        if paths.is_empty() {
            paths.push(resolve("."));
        }
        Some(Self {
            paths,
            holds_staged: form.includes_staged,
        })
    }

    fn holds(&self, path: &str) -> bool {
        let path = TranscriptPath::new(path);
        self.paths.iter().any(|saved| path.is_within(saved))
    }

    /// A discard of the whole tree takes the staged changes too.
    pub fn covers(&self, hit: &Hit) -> bool {
        !hit.targets.is_empty()
            && hit.targets.iter().all(|target| {
                (self.holds_staged || target.kind != TargetKind::Tree) && self.holds(&target.value)
            })
    }

    pub fn is_outdated_by(&self, changed: &str) -> bool {
        !changed.ends_with(".patch") && !changed.ends_with(".diff") && self.holds(changed)
    }
}
