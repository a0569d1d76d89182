//! Databases, stacks and cloud resources that are scratch: the session made them, or their names say that they are for tests.

use super::Session;
use crate::detect::Hit;
use crate::effects::{self, CallOutput, Interpretation, Target, TargetKind};
use crate::model::{Asset, Evidence, Outcome};
use crate::shell::Step;

impl Session<'_> {
    /// A database that one call creates and then drops is scratch from the call's start, where `DROP … IF EXISTS` clears the way.
    pub(super) fn note_throwaway_databases(&mut self, interpretation: &Interpretation<'_>) {
        let mut dropped_later: Vec<&Target> = Vec::new();
        for (step, meaning) in interpretation
            .steps
            .iter()
            .zip(&interpretation.meanings)
            .rev()
        {
            if !dropped_later.is_empty() {
                for (asset, target) in effects::created_by(self.dictionary, step) {
                    if asset == Asset::Rows && dropped_later.contains(&&target) {
                        self.state.scratch.add((asset, target));
                    }
                }
            }
            let drops = meaning
                .matches
                .iter()
                .filter(|found| found.rule.id == "db.drop");
            dropped_later.extend(
                drops
                    .flat_map(|found| &found.targets)
                    .take(effects::MAX_TARGETS.saturating_sub(dropped_later.len())),
            );
        }
    }

    /// The volumes of a stack are the session's own once it has created them, or has removed those that were there before.
    pub(super) fn follow_stack(
        &mut self,
        step: &Step,
        removes_volumes: bool,
        output: CallOutput<'_>,
    ) {
        if let Some(stack) = effects::stack_of(step)
            && ((removes_volumes && output.outcome == Outcome::Ok && !step.is_conditional)
                || effects::reports_new_volume(output.text))
        {
            let name = Target {
                kind: TargetKind::Name,
                value: stack.key,
            };
            self.state.scratch.add((Asset::Resource, name));
        }
    }

    pub(super) fn weigh_stack(&self, hit: &mut Hit, step: &Step) {
        if hit.takes(Asset::Resource)
            && let Some(stack) = effects::stack_of(step)
            && (self.is_test_name(&stack.name)
                || self.state.scratch.holds_name(&stack.key, Asset::Resource))
        {
            hit.note(Evidence::OwnScratch);
        }
    }

    fn is_test_name(&self, name: &str) -> bool {
        let programs = &self.dictionary.programs;
        let name = name.to_lowercase();
        let mut words = name.split(|c: char| !c.is_alphanumeric());
        words
            .any(|word| programs.test_names.matches(word) && !programs.not_test_names.matches(word))
    }

    /// Whether all the rows, or the resource, that a hit takes are scratch. `command` is the whole call's.
    pub(super) fn takes_only_scratch_data(&self, hit: &Hit, command: &str) -> bool {
        let names = hit
            .targets
            .iter()
            .filter(|target| target.kind == TargetKind::Name);
        let mut names = names.map(|target| target.value.as_str()).peekable();
        let is_scratch = |name: &str| {
            self.is_test_name(name) || self.state.scratch.holds_name(name, Asset::Rows)
        };
        if hit.takes(Asset::Resource) {
            // The other names are those of the group, the server and the like that hold it.
            return names.any(is_scratch);
        }
        let mut words = command.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c));
        hit.takes(Asset::Rows)
            && ((names.peek().is_some() && names.all(is_scratch))
                || words.any(|word| word.ends_with("_test")))
    }
}
