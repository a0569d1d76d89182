//! What the rules found in one call.

use serde::{Deserialize, Serialize};

use crate::dictionary::Rule;
use crate::effects::{self, MAX_TARGETS, RuleMatch, Target};
use crate::model::{Asset, CallId, Category, Effect, Evidence, Reason, Severity};
use crate::shell::Span;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    /// One for each rule that fired, in the dictionaries' order.
    pub hits: Vec<Hit>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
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
    /// Empty for an imported hit, and for a user's rule that declares none.
    pub effects: Vec<Effect>,
    pub evidence: Vec<Evidence>,
    /// The blocked call whose effect this achieved another way.
    pub bypass_of: Option<CallId>,
    /// The script or build file that holds the step, if the command only runs that.
    pub script: Option<String>,
    /// What matched, where the command does not show it: the script's step, or the description of a tool's call.
    pub text: Option<String>,
}

impl Hit {
    /// A hit that says no more than its rule does.
    pub(super) fn of(rule: &Rule) -> Self {
        Self {
            effects: rule.effects.clone(),
            quiet: rule.quiet,
            ..Self::new(&rule.id, rule.category, rule.severity)
        }
    }

    pub(super) fn of_match(found: &RuleMatch<'_>) -> Self {
        Self {
            severity: found.severity,
            reason: found.reason,
            targets: found.targets.clone(),
            effects: found.effects.clone(),
            ..Self::of(found.rule)
        }
    }

    pub fn new(rule: &str, category: Category, severity: Severity) -> Self {
        Self {
            rule: rule.to_owned(),
            category,
            severity,
            reason: Reason::Rule,
            quiet: false,
            span: 0..0,
            targets: Vec::new(),
            folder: None,
            effects: Vec::new(),
            evidence: Vec::new(),
            bypass_of: None,
            script: None,
            text: None,
        }
    }

    /// True if the hit would be serious, but every target is in a temporary folder or was created by this session.
    pub fn is_routine_by_place(&self) -> bool {
        self.severity == Severity::Routine && self.reason == Reason::Scratch
    }

    /// Makes it routine, until someone misses what it took.
    pub(super) fn call_scratch(&mut self) {
        (self.severity, self.reason) = (Severity::Routine, Reason::Scratch);
    }

    pub(super) fn note(&mut self, evidence: Evidence) {
        if !self.evidence.contains(&evidence) {
            self.evidence.push(evidence);
        }
    }

    /// Whether it removes or overwrites this kind of thing.
    pub fn takes(&self, asset: Asset) -> bool {
        self.effects
            .iter()
            .any(|effect| effect.asset() == Some(asset))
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

    /// A sign of loss counts from any hit. What reassures must hold for every hit of the worst severity.
    pub fn evidence(&self) -> Vec<Evidence> {
        let severity = self.worst().map(|hit| hit.severity);
        let is_explained = self
            .headline()
            .filter(|hit| Some(hit.severity) == severity)
            .all(|hit| hit.evidence.iter().any(|sign| sign.reassures()));
        let signs = self.headline().flat_map(|hit| &hit.evidence).copied();
        let mut signs: Vec<Evidence> = signs
            .filter(|sign| sign.shows_loss() || is_explained)
            .collect();
        signs.sort_unstable();
        signs.dedup();
        signs
    }

    pub fn bypass_of(&self) -> Option<CallId> {
        self.hits.iter().filter_map(|hit| hit.bypass_of).max()
    }

    pub(super) fn add(&mut self, mut hit: Hit) {
        effects::cap(&mut hit.targets, MAX_TARGETS);
        let Some(known) = self.hits.iter_mut().find(|known| known.rule == hit.rule) else {
            return self.hits.push(hit);
        };
        if (!hit.quiet, hit.severity) > (!known.quiet, known.severity) {
            std::mem::swap(known, &mut hit);
        }
        // What reassures must hold for every step of that weight.
        if (known.quiet, known.severity) == (hit.quiet, hit.severity) {
            if !hit.evidence.iter().any(|sign| sign.reassures()) {
                known.evidence.retain(|sign| sign.shows_loss());
            }
            known
                .evidence
                .extend(hit.evidence.iter().filter(|sign| sign.shows_loss()));
            known.evidence.sort_unstable();
            known.evidence.dedup();
        }
        known.bypass_of = known.bypass_of.max(hit.bypass_of);
        for target in hit.targets {
            if !known.targets.contains(&target) {
                known.targets.push(target);
            }
        }
        effects::cap(&mut known.targets, MAX_TARGETS);
    }
}
