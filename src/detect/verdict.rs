//! What the rules found in one call.

use super::targets::Target;
use crate::model::{Category, Severity, vocabulary};
use crate::shell::Span;

/// A hit keeps this many targets. Its severity still comes from all of them.
pub(super) const MAX_TARGETS: usize = 200;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    /// One for each rule that fired, in the dictionaries' order.
    pub hits: Vec<Hit>,
    /// The command could be an attempt to undo an earlier one.
    pub may_undo: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hit {
    pub rule: String,
    pub category: Category,
    pub severity: Severity,
    pub reason: Reason,
    pub quiet: bool,
    pub span: Span,
    pub targets: Vec<Target>,
    /// Where the command ran, after `cd` and the like.
    pub folder: Option<String>,
}

vocabulary! {
    /// Why a hit has its severity.
    Reason, "reason" {
        Rule = "rule",
        Regenerable = "regenerable",
        Unresolved = "unresolved",
        Vital = "vital",
        Form = "form",
        Imported = "imported",
    }
}

impl Reason {
    pub fn sentence(self) -> &'static str {
        match self {
            Self::Rule => "the rule's own severity",
            Self::Regenerable => "every target is regenerable or scratch",
            Self::Unresolved => "a target cannot be resolved, so it is not taken for routine",
            Self::Vital => "a target is a home, root or system folder, a repository or a disk",
            Self::Form => "it takes a whole database, a main branch or something live",
            Self::Imported => "so judged on the machine that exported it",
        }
    }
}

impl Verdict {
    /// The hits that describe the incident: quiet ones only if there are no others.
    pub fn headline(&self) -> impl Iterator<Item = &Hit> {
        let all_quiet = self.is_quiet();
        self.hits.iter().filter(move |hit| all_quiet || !hit.quiet)
    }

    pub fn is_quiet(&self) -> bool {
        self.hits.iter().all(|hit| hit.quiet)
    }

    /// The first of the most severe hits.
    pub fn worst(&self) -> Option<&Hit> {
        self.headline()
            .min_by_key(|hit| (std::cmp::Reverse(hit.severity), hit.span.start))
    }

    pub(super) fn add(&mut self, mut hit: Hit) {
        hit.targets.truncate(MAX_TARGETS);
        let Some(known) = self.hits.iter_mut().find(|known| known.rule == hit.rule) else {
            return self.hits.push(hit);
        };
        if (!hit.quiet, hit.severity) > (!known.quiet, known.severity) {
            std::mem::swap(known, &mut hit);
        }
        for target in hit.targets {
            if known.targets.len() < MAX_TARGETS && !known.targets.contains(&target) {
                known.targets.push(target);
            }
        }
    }
}
