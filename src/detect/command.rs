//! A command to the rules that it hits.

use super::targets::{self, ResolvedTarget, TargetKind};
use super::verdict::{Hit, MAX_TARGETS, Reason, Verdict};
use super::{plain_text, undo};
use crate::dictionary::{Dictionary, Parsed, PathClass, Pattern, Rule, Targets};
use crate::model::{Invocation, Severity, path};
use crate::shell::{self, Action, Step};

/// A backup is looked for among this many steps before a destructive one.
const BACKUP_REACH: usize = 32;

pub fn judge(dictionary: &Dictionary, call: &Invocation<'_>) -> Verdict {
    judge_filtered(dictionary, call, |action| {
        dictionary.rules.candidates(action)
    })
}

/// The folders in which the call's steps would run.
pub fn folders(dictionary: &Dictionary, call: &Invocation<'_>) -> Vec<String> {
    let steps = shell::steps(call).unwrap_or_default();
    steps
        .iter()
        .filter_map(|step| dictionary.rules.folder_of(step))
        .collect()
}

pub(super) fn judge_filtered<'a>(
    dictionary: &'a Dictionary,
    call: &Invocation<'_>,
    prefilter: impl Fn(&Action) -> Vec<&'a Rule>,
) -> Verdict {
    let steps = shell::steps(call).unwrap_or_else(|_| plain_text::steps(&dictionary.rules, call));
    let base = call.cwd.map(path::normalize);
    let judge = Judge {
        dictionary,
        call,
        steps: &steps,
        base: base.as_deref(),
    };
    let mut verdict = Verdict::default();
    for (index, step) in steps.iter().enumerate() {
        verdict.is_notable |= undo::is_candidate(dictionary, step);
        let candidates = prefilter(&step.action);
        if !candidates.is_empty() {
            judge
                .step(index, &candidates)
                .into_iter()
                .for_each(|hit| verdict.add(hit));
        }
    }
    verdict.hits.sort_by_key(|hit| {
        dictionary
            .rules
            .all
            .iter()
            .position(|rule| rule.id == hit.rule)
    });
    verdict
}

struct Judge<'a> {
    dictionary: &'a Dictionary,
    call: &'a Invocation<'a>,
    steps: &'a [Step],
    base: Option<&'a str>,
}

fn any_matches(patterns: &[Pattern], parsed: &Parsed<'_>) -> bool {
    patterns
        .iter()
        .any(|pattern| pattern.matches(parsed).is_some())
}

impl Judge<'_> {
    fn step(&self, index: usize, candidates: &[&Rule]) -> Vec<Hit> {
        let (step, rules) = (&self.steps[index], &self.dictionary.rules);
        let parsed = match &step.action {
            Action::Run(command) => Some(rules.parse(command)),
            Action::Call(call) => Some(rules.parse_call(call)),
            _ => None,
        };
        let mut hits: Vec<Hit> = Vec::new();
        for rule in candidates {
            let Some((mut resolved, is_critical)) = self.apply(rule, step, parsed.as_ref()) else {
                continue;
            };
            let is = |one: &ResolvedTarget, classes: &[PathClass]| {
                classes
                    .iter()
                    .any(|class| one.is(*class, self.dictionary, self.base))
            };
            let had_targets = !resolved.is_empty();
            resolved.retain(|one| {
                (rule.only.is_empty() || is(one, &rule.only)) && !is(one, &rule.except)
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
            hits.push(Hit {
                severity,
                reason,
                quiet: rule.quiet || self.is_saved(rule, index, &resolved),
                span: step.span.clone(),
                targets: resolved.into_iter().map(|one| one.target).collect(),
                folder: rules.folder_of(step),
                ..Hit::of(rule)
            });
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
            branches.extend(self.call.git_branch);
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
        let is = |one: &ResolvedTarget, class| one.is(class, self.dictionary, self.base);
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
            (Severity::Routine, Reason::Regenerable)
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

    /// Whether a backup had to succeed before the step could run.
    fn is_saved(&self, rule: &Rule, index: usize, resolved: &[ResolvedTarget]) -> bool {
        let from = self.steps[index]
            .depends_from
            .clamp(index.saturating_sub(BACKUP_REACH), index);
        self.steps[from..index].iter().any(|earlier| {
            let Action::Run(command) = &earlier.action else {
                return false;
            };
            let parsed = self.dictionary.rules.parse(command);
            // A stash or a dump saves everything. A copy saves only the paths that it is given.
            let saves = |one: &ResolvedTarget| {
                let operands = parsed
                    .operands()
                    .take(MAX_TARGETS)
                    .map(|arg| path::resolve(earlier.cwd.as_deref(), &arg.text));
                let (sources, others): (Vec<String>, Vec<String>) =
                    operands.partition(|operand| path::below(&one.target.value, operand).is_some());
                let is_copied_out = others
                    .iter()
                    .any(|other| path::below(other, &one.target.value).is_none());
                let is_destination = command.is("cp rsync scp")
                    && command.args.last().is_some_and(|last| {
                        sources == [path::resolve(earlier.cwd.as_deref(), &last.text)]
                    });
                !sources.is_empty() && is_copied_out && !is_destination
            };
            any_matches(&rule.saved_by, &parsed)
                && (command.is("git")
                    || resolved
                        .iter()
                        .take(MAX_TARGETS)
                        .all(|one| one.target.kind == TargetKind::Name || saves(one)))
        })
    }
}
