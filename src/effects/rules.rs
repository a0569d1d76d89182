//! One step of a command to the rules that it hits, whatever came before it.

use super::call::Call;
use super::git::Git;
use super::selector::Selector;
use super::target::{self, ResolvedTarget, Target, TargetKind};
use crate::dictionary::{Dictionary, Parsed, PathClass, Rule, Targets, any_matches};
use crate::model::path::worktree_of;
use crate::model::{Asset, Effect, Reason, Severity, TranscriptPath, path};
use crate::shell::{Action, Step};

/// A hit keeps this many targets. Its severity still comes from all of them.
pub const MAX_TARGETS: usize = 200;

/// A rule that a step matches.
pub struct RuleMatch<'d> {
    pub rule: &'d Rule,
    pub severity: Severity,
    pub reason: Reason,
    /// What the rule says that the step acts on, as it is shown to people.
    pub targets: Vec<Target>,
    /// The paths among that.
    pub selectors: Vec<Selector>,
    /// Those of the rule's effects that this form of the command has.
    pub effects: Vec<Effect>,
}

impl RuleMatch<'_> {
    pub fn takes(&self, asset: Asset) -> bool {
        self.effects
            .iter()
            .any(|effect| effect.asset() == Some(asset))
    }
}

pub(super) struct Matcher<'d, 'a> {
    dictionary: &'d Dictionary,
    git_branch: Option<&'a str>,
    base: Option<String>,
    output: &'a str,
}

impl<'d, 'a> Matcher<'d, 'a> {
    pub fn new(dictionary: &'d Dictionary, call: &Call<'a>) -> Self {
        Self {
            dictionary,
            git_branch: call.invocation.git_branch,
            base: call.base.or(call.invocation.cwd).map(path::normalize),
            output: call.printed(),
        }
    }

    pub fn matches(&self, step: &Step, git: Option<&Git>) -> Vec<RuleMatch<'d>> {
        match self.dictionary.rules.candidates(&step.action).as_slice() {
            [] => Vec::new(),
            candidates => self.matches_among(step, git, candidates),
        }
    }

    pub fn matches_among(
        &self,
        step: &Step,
        git: Option<&Git>,
        candidates: &[&'d Rule],
    ) -> Vec<RuleMatch<'d>> {
        let rules = &self.dictionary.rules;
        let parsed = match &step.action {
            Action::Run(command) => Some(rules.parse(command)),
            Action::Call(call) => Some(rules.parse_call(call)),
            _ => None,
        };
        let mut hits: Vec<RuleMatch<'d>> = Vec::new();
        for rule in candidates
            .iter()
            .filter(|rule| rule.accepts_output(self.output))
        {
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
            let mut effects = rule.effects.clone();
            // A reset to where it already is moves no branch.
            if effects.contains(&Effect::Removes(Asset::Uncommitted))
                && git.is_some_and(|git| git.verb == "reset" && !git.resets_branch())
            {
                effects.retain(|effect| effect.asset() != Some(Asset::Commits));
            }
            let targets = resolved.into_iter().map(|one| one.target).collect();
            hits.push(RuleMatch {
                rule,
                severity,
                reason,
                targets,
                selectors: Vec::new(),
                effects,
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
                    .find_map(|pattern| pattern.matches(parsed))?;
                if any_matches(&rule.unless, parsed) {
                    return None;
                }
                let cwd = self.dictionary.rules.folder_of(step);
                let mut resolved = target::of_command(
                    rule.targets,
                    parsed.command,
                    &matched,
                    cwd.as_deref(),
                    step,
                );
                if rule.effects.contains(&Effect::Removes(Asset::Resource)) {
                    resolved.retain(|one| !self.is_setting(&one.target.value, parsed));
                }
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

    /// In `az group delete -n shop -o tsv`, `tsv` is no resource.
    fn is_setting(&self, word: &str, parsed: &Parsed<'_>) -> bool {
        let options = &self.dictionary.programs.setting_options;
        let mut pairs = parsed
            .command
            .args
            .windows(2)
            .filter(|pair| pair[1].text == word)
            .peekable();
        pairs.peek().is_some() && pairs.all(|pair| options.matches(&pair[0].text))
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
        let holds_project = |one: &ResolvedTarget| {
            let folder = TranscriptPath::new(&one.target.value);
            let project = self.base.as_deref().filter(|base| {
                !self.dictionary.paths.is_only_temporary(base) && worktree_of(base).is_none()
            });
            one.target.kind == TargetKind::Path
                && rule.effects.contains(&Effect::Removes(Asset::Files))
                && project.is_some_and(|project| {
                    TranscriptPath::new(project)
                        .below(&folder)
                        .is_some_and(|rest| !rest.is_empty())
                })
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
            .any(|one| (one.target.kind != TargetKind::Tree && is_vital(one)) || holds_project(one))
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
