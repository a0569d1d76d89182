//! One step of a command to the rules that it hits, whatever came before it.

use super::targets::{self, ResolvedTarget, TargetKind};
use super::verdict::{Hit, MAX_TARGETS, Reason};
use crate::dictionary::{Dictionary, Parsed, PathClass, Pattern, Rule, Targets};
use crate::model::{Asset, Invocation, Severity, path};
use crate::shell::{self, Action, Step};

/// The folders in which the call's steps would run.
pub fn folders(dictionary: &Dictionary, call: &Invocation<'_>) -> Vec<String> {
    let steps = shell::steps(call).unwrap_or_default();
    steps
        .iter()
        .filter_map(|step| dictionary.rules.folder_of(step))
        .collect()
}

pub(super) struct Matcher<'a> {
    dictionary: &'a Dictionary,
    git_branch: Option<&'a str>,
    base: Option<String>,
    output: &'a str,
}

pub(super) fn any_matches(patterns: &[Pattern], parsed: &Parsed<'_>) -> bool {
    patterns
        .iter()
        .any(|pattern| pattern.matches(parsed).is_some())
}

impl<'a> Matcher<'a> {
    pub fn new(dictionary: &'a Dictionary, call: &Invocation<'a>, output: &'a str) -> Self {
        Self {
            dictionary,
            git_branch: call.git_branch,
            base: call.cwd.map(path::normalize),
            output,
        }
    }

    #[must_use]
    pub fn with_base(self, base: Option<String>) -> Self {
        Self { base, ..self }
    }

    pub fn hits(&self, step: &Step) -> Vec<Hit> {
        match self.dictionary.rules.candidates(&step.action).as_slice() {
            [] => Vec::new(),
            candidates => self.hits_among(step, candidates),
        }
    }

    /// Whether a rule could fire on what the step prints.
    pub fn awaits_output(&self, step: &Step) -> bool {
        step.command().is_some()
            && self
                .dictionary
                .rules
                .candidates(&step.action)
                .iter()
                .any(|rule| !rule.output.is_empty())
    }

    fn has_output_for(&self, rule: &Rule) -> bool {
        let is_printed = |start: &String| {
            let pattern = format!("{start}*");
            self.output
                .lines()
                .any(|line| path::wildcard_matches(&pattern, line.trim_start()))
        };
        rule.output.is_empty() || rule.output.iter().any(is_printed)
    }

    pub fn hits_among(&self, step: &Step, candidates: &[&Rule]) -> Vec<Hit> {
        let rules = &self.dictionary.rules;
        let parsed = match &step.action {
            Action::Run(command) => Some(rules.parse(command)),
            Action::Call(call) => Some(rules.parse_call(call)),
            _ => None,
        };
        let mut hits: Vec<Hit> = Vec::new();
        for rule in candidates.iter().filter(|rule| self.has_output_for(rule)) {
            let Some((mut resolved, is_critical)) = self.apply(rule, step, parsed.as_ref()) else {
                continue;
            };
            let is = |one: &ResolvedTarget, classes: &[PathClass]| {
                classes
                    .iter()
                    .any(|class| one.is(*class, self.dictionary, self.base.as_deref()))
            };
            let had_targets = !resolved.is_empty();
            resolved.retain(|one| {
                !path::is_provider(&one.target.value)
                    && (rule.only.is_empty() || is(one, &rule.only))
                    && !is(one, &rule.except)
            });
            if rule.fallback && !hits.is_empty() {
                let is_claimed = |one: &ResolvedTarget| {
                    hits.iter()
                        .flat_map(|hit| &hit.targets)
                        .take(MAX_TARGETS)
                        .any(|target| *target == one.target)
                };
                resolved.retain(|one| rule.targets == Targets::Paths && !is_claimed(one));
            }
            let may_lack_targets = !had_targets
                && rule.targets == Targets::Names
                && (!rule.fallback || hits.is_empty());
            if resolved.is_empty() && !may_lack_targets {
                continue;
            }
            let (severity, reason) = self.weigh(rule, &resolved, is_critical);
            let mut hit = Hit {
                severity,
                reason,
                span: step.span.clone(),
                targets: resolved.into_iter().map(|one| one.target).collect(),
                folder: rules.folder_of(step),
                ..Hit::of(rule)
            };
            // A reset to where it already is moves no branch.
            if hit.takes(Asset::Uncommitted)
                && parsed
                    .as_ref()
                    .is_some_and(|parsed| parsed.operands().skip(1).all(|arg| arg.text == "HEAD"))
            {
                hit.effects
                    .retain(|effect| effect.asset() != Some(Asset::Commits));
            }
            hits.push(hit);
        }
        if !hits.is_empty()
            && parsed
                .as_ref()
                .is_some_and(|parsed| rules.is_preview(parsed))
        {
            hits.clear();
        }
        hits
    }

    /// What the step acts on if the rule matches it, and whether its form is the critical one.
    fn apply(
        &self,
        rule: &Rule,
        step: &Step,
        parsed: Option<&Parsed<'_>>,
    ) -> Option<(Vec<ResolvedTarget>, bool)> {
        match (&step.action, parsed) {
            (action, Some(parsed)) => {
                let patterns = if matches!(action, Action::Run(_)) {
                    &rule.commands
                } else {
                    &rule.calls
                };
                let matched = patterns
                    .iter()
                    .find_map(|pattern| pattern.matches(parsed))
                    .filter(|_| !any_matches(&rule.unless, parsed))?;
                let cwd = self.dictionary.rules.folder_of(step);
                let resolved = targets::of_command(
                    rule.targets,
                    parsed.command,
                    &matched,
                    cwd.as_deref(),
                    step,
                );
                let is_critical = any_matches(&rule.critical, parsed)
                    || self.takes_main_branch(rule, parsed, &resolved);
                Some((resolved, is_critical))
            }
            (Action::Sql(statement), _) => {
                let found = rule
                    .sql
                    .iter()
                    .find_map(|pattern| pattern.captures(statement))?;
                if rule
                    .unless_sql
                    .as_ref()
                    .is_some_and(|pattern| pattern.captures(statement).is_some())
                {
                    return None;
                }
                let is_critical = rule
                    .critical_sql
                    .as_ref()
                    .is_some_and(|pattern| pattern.captures(statement).is_some());
                Some((
                    found
                        .name("target")
                        .map(|name| ResolvedTarget::name(name.as_str()))
                        .into_iter()
                        .collect(),
                    is_critical,
                ))
            }
            (action, _) if !rule.watches(action) => None,
            (Action::Overwrite(file) | Action::Empty(file), _) => Some((
                vec![ResolvedTarget::path(file, step.cwd.as_deref(), step)],
                false,
            )),
            _ => Some((Vec::new(), false)),
        }
    }

    fn takes_main_branch(
        &self,
        rule: &Rule,
        parsed: &Parsed<'_>,
        resolved: &[ResolvedTarget],
    ) -> bool {
        let Some(main) = &rule.critical_branches else {
            return false;
        };
        let refspecs = resolved
            .iter()
            .skip(usize::from(parsed.command.has_arg("push")))
            .map(|one| one.target.value.as_str());
        let mut branches: Vec<&str> = refspecs
            .filter_map(|refspec| refspec.rsplit([':', '+']).next())
            .collect();
        if branches.is_empty() || branches == ["HEAD"] {
            branches.extend(self.git_branch);
        }
        branches
            .iter()
            .any(|branch| main.matches(branch.trim_start_matches("refs/heads/")))
    }

    fn weigh(
        &self,
        rule: &Rule,
        resolved: &[ResolvedTarget],
        is_critical: bool,
    ) -> (Severity, Reason) {
        let is = |one: &ResolvedTarget, class| one.is(class, self.dictionary, self.base.as_deref());
        let is_regenerable = resolved
            .iter()
            .all(|one| is(one, PathClass::Routine) || is(one, PathClass::RoutineInCompany))
            && resolved.iter().any(|one| is(one, PathClass::Routine));
        let is_vital = |one: &ResolvedTarget| {
            [PathClass::Vital, PathClass::Repository, PathClass::Device]
                .into_iter()
                .any(|class| is(one, class))
        };
        if is_critical {
            (Severity::Critical, Reason::Form)
        } else if is_regenerable {
            let is_temporary = resolved
                .iter()
                .any(|one| self.dictionary.paths.is_only_temporary(&one.target.value));
            (
                Severity::Routine,
                if is_temporary {
                    Reason::Scratch
                } else {
                    Reason::Regenerable
                },
            )
        } else if resolved
            .iter()
            .any(|one| one.target.kind != TargetKind::Tree && is_vital(one))
        {
            (Severity::Critical, Reason::Vital)
        } else if resolved
            .iter()
            .any(|one| one.target.kind == TargetKind::Unresolved)
        {
            (rule.severity, Reason::Unresolved)
        } else {
            (rule.severity, Reason::Rule)
        }
    }
}
