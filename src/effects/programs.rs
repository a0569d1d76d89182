//! The effects of programs that air knows only from the dictionaries, or not at all.

use super::effect::{Certainty, Change, Route};
use super::git::{GitChange, HeadMove, Ignored, Source};
use super::in_place;
use super::reader::StepReader;
use super::rules::RuleMatch;
use super::selector::{Scope, Selector};
use super::target::TargetKind;
use crate::dictionary::{Behaviour, Changes};
use crate::model::glob::is_glob;
use crate::model::{Asset, Effect, path};
use crate::shell::options::values;
use crate::shell::{Action, Arg, ArgKind, Command, Step};

/// An unknown program's operands are looked at only this far.
const MAX_OPERANDS: usize = 64;

impl StepReader<'_> {
    pub(super) fn other_program(&mut self, matches: &[RuleMatch<'_>]) {
        let step = self.step();
        let rules = &self.dictionary.rules;
        let programs = &self.dictionary.programs;
        match &step.action {
            Action::Call(call) => {
                if let Some(behaviour) = programs.of_call(&rules.parse_call(call)) {
                    self.script_call(call, behaviour);
                }
            }
            Action::Run(command) => {
                let behaviour = programs.of_command(&rules.parse(command));
                let rewrites = matches.iter().any(|found| found.takes(Asset::Lines));
                match behaviour {
                    Some(behaviour)
                        if !(rewrites
                            && matches!(
                                behaviour.changes,
                                Changes::Nothing | Changes::Byproducts
                            )) =>
                    {
                        self.described(command, behaviour)
                    }
                    _ if step.is_followed && !rewrites => return,
                    _ if self.runs_known_text(step) => {}
                    _ if rewrites => self.operands_may_change(command, &[]),
                    _ if self.explained.as_ref() == Some(&step.span) => {}
                    _ => return self.unknown(command),
                }
                // A wrapper such as `env` or `find` is described, but what it runs is not.
                if command.is_any(RUNS_NAMED_SCRIPTS) && step.script.is_none() {
                    self.explained = Some(step.span.clone());
                }
            }
            _ => {}
        }
    }

    /// Whether the step runs a script that other steps spell out in full.
    fn runs_known_text(&self, step: &Step) -> bool {
        let is_of_its_script = |other: &Step| {
            other.span == step.span
                && other.script != step.script
                && other
                    .script
                    .as_deref()
                    .is_some_and(|script| self.surroundings.knows_all_of(script))
        };
        let before = self.index.checked_sub(1).map(|at| &self.steps[at]);
        before.is_some_and(is_of_its_script)
            || self.steps.get(self.index + 1).is_some_and(is_of_its_script)
    }

    fn unknown(&mut self, command: &Command) {
        let repository = self.repository();
        let places = command
            .args
            .iter()
            .take(MAX_OPERANDS)
            .filter(|arg| !arg.is_option() && looks_like_path(arg));
        let elsewhere: Vec<Selector> = places
            .map(|arg| self.selector(arg))
            .filter(|place| !place.root.is_within(&repository.root))
            .collect();
        self.may_change(repository);
        // A folder above the step's own is more likely where it looks than what it rewrites.
        for place in elsewhere {
            if !self.here().is_within(&place.root) {
                self.may_change(place);
            }
        }
    }

    fn described(&mut self, command: &Command, behaviour: &Behaviour) {
        let named = values(&command.args, &behaviour.options);
        match behaviour.changes {
            Changes::Nothing | Changes::Byproducts => {}
            Changes::Output => {
                for file in named.iter().filter(|file| file.text != "-") {
                    self.add(self.selector(file), Change::Write, Route::Output, None);
                }
            }
            Changes::Operands => self.operands_may_change(command, &behaviour.files),
            Changes::FirstOperand => {
                if let Some(file) = self.dictionary.rules.parse(command).operands().next() {
                    self.may_change(self.selector(file));
                }
            }
            Changes::Folder => {
                let folder = named.last().cloned().unwrap_or(Arg::literal("."));
                self.may_change(self.selector(&folder));
            }
            Changes::Repository => self.may_change(self.repository_files(&behaviour.files)),
        }
    }

    fn repository_files(&self, names: &[String]) -> Selector {
        let mut selector = self.repository();
        if selector.scope == Scope::Repository && !names.is_empty() {
            selector.scope = Scope::Names(names.to_vec());
        }
        selector
    }

    /// For a formatter: the paths that it is given, or without any, all files of its language.
    fn operands_may_change(&mut self, command: &Command, names: &[String]) {
        let operands: Vec<&Arg> = command.args.iter().filter(|arg| !arg.is_option()).collect();
        // A package's script may have paths of its own.
        if !operands
            .iter()
            .any(|arg| looks_like_path(arg) || arg.kind != ArgKind::Literal)
            || command.is_any(RUNS_NAMED_SCRIPTS)
        {
            return self.may_change(self.repository_files(names));
        }
        for operand in operands {
            // Formatters expand patterns by themselves, and Go writes a whole tree as `./...`.
            let text = operand.text.trim_end_matches("/...");
            let place = match text.split_once('{') {
                Some((start, _)) => Arg::new(format!("{start}*"), ArgKind::Glob),
                None if is_glob(text) => Arg::new(text, operand.kind.max(ArgKind::Glob)),
                None => Arg::new(text, operand.kind),
            };
            let selector = self.selector(&place);
            if selector.names(&self.here()) && !names.is_empty() {
                self.may_change(self.repository_files(names));
            } else {
                self.may_change(selector);
            }
        }
    }

    fn script_call(&mut self, call: &Command, behaviour: &Behaviour) {
        // A script's loops are not followed, so only a path that is written out is known.
        let place = |arg: &Arg| match arg.kind {
            ArgKind::Literal | ArgKind::Unresolved => self.selector(arg),
            _ => self.selector(&Arg::unknown(ArgKind::Unresolved)),
        };
        let operands: Vec<&Arg> = call.args.iter().filter(|arg| !arg.is_option()).collect();
        match (behaviour.changes, operands.as_slice()) {
            (Changes::Nothing | Changes::Byproducts, _) => {}
            (Changes::FirstOperand, [file, ..]) => {
                let empties = in_place::reads_after_emptying(file, &self.steps[self.index + 1..]);
                let change = if empties { Change::Empty } else { Change::Edit };
                self.add(place(file), change, Route::InPlace, None);
            }
            (Changes::Operands, [_, ..]) => {
                let places: Vec<Selector> = operands.into_iter().map(place).collect();
                for place in places {
                    self.may_change(place);
                }
            }
            _ => self.may_change(self.repository_files(&behaviour.files)),
        }
    }

    /// The paths that a rule's match is about. For git, its parser knows them better than the rule's recipe does.
    pub(super) fn selectors_of(&self, found: &RuleMatch<'_>) -> Vec<Selector> {
        let takes_from_tree = [
            Asset::Uncommitted,
            Asset::Untracked,
            Asset::Stash,
            Asset::Files,
        ]
        .into_iter()
        .any(|asset| found.takes(asset));
        let is_git = self
            .step()
            .command()
            .is_some_and(|command| command.is("git"));
        let own = self
            .effects
            .iter()
            .filter(|effect| effect.change != Change::Unknown);
        let own: Vec<Selector> = own.map(|effect| effect.on.clone()).collect();
        if is_git && takes_from_tree && !own.is_empty() {
            return own;
        }
        let paths = found
            .targets
            .iter()
            .filter(|target| target.kind != TargetKind::Name);
        paths
            .map(|target| self.selector_of(target.kind, &target.value))
            .collect()
    }

    /// Adds what the rules say that the step takes, on the paths that have no effect yet.
    pub(super) fn add_declared(&mut self, matches: &[RuleMatch<'_>]) {
        if !matches!(self.step().action, Action::Run(_) | Action::Call(_)) {
            return;
        }
        for found in matches {
            let change = if found.takes(Asset::Uncommitted) {
                Change::Git(GitChange::Discard {
                    source: Source::Unknown,
                    head: HeadMove::Stays,
                })
            } else if found.takes(Asset::Untracked) {
                Change::Git(GitChange::Clean {
                    folders: true,
                    ignored: Ignored::Spared,
                })
            } else if found.effects.contains(&Effect::Removes(Asset::Files)) {
                let through_link = self
                    .step()
                    .command()
                    .is_some_and(|command| command.args.iter().any(|arg| arg.text.ends_with('/')));
                Change::Remove {
                    takes_folders: true,
                    through_link,
                }
            } else if found.takes(Asset::Files) {
                Change::Write
            } else {
                continue;
            };
            let is_known = |on: &Selector| {
                let mut own = self
                    .effects
                    .iter()
                    .filter(|effect| effect.change != Change::Unknown);
                own.any(|effect| {
                    effect.on == *on || (effect.route == Route::Transfer && change == Change::Write)
                })
            };
            // A command may name a thousand paths, but then each has its effect already.
            if self.effects.len() >= found.selectors.len() && self.effects.len() > MAX_OPERANDS {
                continue;
            }
            let new: Vec<Selector> = found
                .selectors
                .iter()
                .filter(|on| !is_known(on))
                .cloned()
                .collect();
            for on in new {
                self.add_as(Certainty::Possible, on, change.clone(), Route::Rule, None);
            }
        }
    }
}

/// These take the name of a script or a target, which the parser also reads as a program's.
const RUNS_NAMED_SCRIPTS: &[&str] = &["npm", "pnpm", "yarn", "bun", "make", "gmake", "just"];

fn looks_like_path(word: &Arg) -> bool {
    let text = &word.text;
    let has_extension = path::file_name(text).trim_start_matches('.').contains('.');
    (has_extension || text.contains('/') || text == ".") && !text.contains(['\n', ' ', ':'])
        || path::has_drive(text)
}
