//! Judges a shell call step by step, and follows what each step does.

use super::judge::{Judged, JudgedStep, Suspect};
use super::saved_diff::SavedDiff;
use super::state::Session;
use crate::detect::history::{PastCall, Text, with_texts};
use crate::detect::line_hashes::LineDelta;
use crate::detect::verdict::Hit;
use crate::dictionary::any_matches;
use crate::effects::{
    self, Call, CallOutput, Certainty, Change, FileEffect, GitChange, Interpretation, Meaning,
    PathKind, Prints, Replaces, Route, Scope, Selector, Surroundings, Target,
};
use crate::ledger::{Content, FileAction, FileOp};
use crate::model::{Asset, Evidence, Invocation, Outcome, TranscriptPath};
use crate::shell::Step;
use crate::text;

/// A user's `saved_by` is looked for among this many steps before a destructive one.
const BACKUP_REACH: usize = 32;
const STEP_LENGTH: usize = 500;
const MAX_ECHOED_SCRIPTS: usize = 64;
/// What programs say when they cannot create what they were asked to.
const REFUSALS: [&str; 4] = ["already exists", "File exists", "cannot create", "fatal:"];

impl Surroundings for Session<'_> {
    fn text_of(&self, file: &str) -> Option<String> {
        self.state.files.get(file)?.text(self.contents)
    }

    fn knows_all_of(&self, file: &str) -> bool {
        self.state
            .files
            .get(file)
            .is_some_and(|known| known.is_known_whole())
    }

    fn package_script(&self, name: &str) -> Option<String> {
        self.state.echoed.get(name).cloned()
    }

    fn kind_of(&self, path: &TranscriptPath) -> Option<PathKind> {
        self.state.files.kind_of(path)
    }
}

/// An effect's operation, with the lines that it changes.
type Measured = Option<(FileOp<Text>, LineDelta)>;

impl Session<'_> {
    pub(super) fn judge_command(
        &mut self,
        call: &PastCall,
        invocation: &Invocation<'_>,
        judged: &mut Judged,
    ) {
        let output = CallOutput {
            outcome: call.outcome,
            text: &call.output,
        };
        let base = self.base.clone();
        let interpretation = effects::interpret(
            self.dictionary,
            &Call {
                invocation: *invocation,
                output: Some(output),
                base: base.as_deref(),
            },
            self,
        );
        let programs = interpretation.steps.iter().filter_map(Step::command);
        let is_alone = programs
            .filter(|command| !command.is_any(&["cd", "echo"]))
            .count()
            == 1;
        if call.outcome == Outcome::Ok {
            self.note_throwaway_databases(&interpretation);
        }
        let mut runner = None;
        let mut unread: Vec<&FileOp<Text>> = call
            .operations
            .iter()
            .filter(|stored| stored.action == FileAction::Read)
            .collect();
        for (index, (step, meaning)) in interpretation.iter().enumerate() {
            runner = step.command().or(runner);
            let mut suspects = matched(step, meaning);
            let measured: Vec<Measured> = meaning
                .effects
                .iter()
                .map(|effect| self.weigh_effect(effect, step, &mut suspects, judged))
                .collect();
            for mut suspect in suspects {
                let hit = &mut suspect.hit;
                if self.state.backups.cover(hit, step, runner, self.state.now)
                    || self.is_saved_by_rule(hit, &interpretation.steps, index)
                {
                    hit.quiet = true;
                    hit.evidence.push(Evidence::BackedUp);
                }
                self.weigh_stack(hit, step);
                if let Some(script) = &step.script {
                    hit.script = Some(script.to_string());
                    hit.text = Some(text::cut(&step.line(), STEP_LENGTH));
                }
                let own_text = || {
                    text::cut(
                        invocation
                            .command
                            .get(step.span.clone())
                            .unwrap_or_default(),
                        STEP_LENGTH,
                    )
                };
                let written = hit.text.clone().unwrap_or_else(own_text);
                self.settle(suspect, call, &written, is_alone, judged);
            }
            if call.outcome == Outcome::Blocked {
                continue;
            }
            let removes_volumes = meaning
                .matches
                .iter()
                .any(|found| found.takes(Asset::Resource));
            self.follow_stack(step, removes_volumes, output);
            self.learn_from_output(&interpretation, index, output);
            for (effect, measured) in meaning.effects.iter().zip(measured) {
                if effect.change == Change::Read {
                    self.read_observation(effect, &mut unread, call.outcome);
                } else {
                    self.follow(effect, measured, output, judged);
                }
            }
        }
        if call.outcome == Outcome::Ok {
            for folder in &interpretation.new_folders {
                self.state.files.entry(folder).is_folder = true;
            }
        }
        self.state.backups.end_call(call.outcome == Outcome::Ok);
        judged.effects = effects_to_store(&interpretation, call);
        let Interpretation {
            steps, meanings, ..
        } = interpretation;
        judged.steps = steps
            .into_iter()
            .zip(meanings)
            .map(|(step, meaning)| JudgedStep {
                step,
                git: meaning.git,
                effects: meaning.effects,
            })
            .collect();
    }

    /// Measures a change to a file, and adds its hit to the suspects unless a rule has already claimed the file.
    fn weigh_effect(
        &mut self,
        effect: &FileEffect,
        step: &Step,
        suspects: &mut Vec<Suspect<'_>>,
        judged: &Judged,
    ) -> Measured {
        let is_harmless = match &effect.change {
            Change::Arrive(arrival) if !arrival.is_likely() => return None,
            Change::Arrive(arrival) => arrival.replaces != Replaces::Always,
            _ if matches!(effect.route, Route::Rule | Route::Other) => return None,
            _ => false,
        };
        let operation = with_texts(effect.operation()?);
        let (hit, delta) =
            self.weigh_change(&operation, Some(effect.route), Target::of(&effect.on).kind);
        let is_claimed = |new: &Hit| {
            let mut known = suspects
                .iter()
                .map(|suspect| &suspect.hit)
                .chain(&judged.verdict.hits);
            known.any(|hit| {
                (new.quiet || !hit.quiet)
                    && hit.span == step.span
                    && new
                        .targets
                        .iter()
                        .all(|target| hit.targets.contains(target))
            })
        };
        if let Some(hit) = hit
            && !is_harmless
            && !is_claimed(&hit)
        {
            let hit = Hit {
                span: step.span.clone(),
                folder: step.cwd.as_deref().map(str::to_owned),
                ..hit
            };
            suspects.push(Suspect {
                hit,
                selectors: vec![effect.on.clone()],
                git: None,
            });
        }
        Some((operation, delta))
    }

    fn read_observation(
        &mut self,
        effect: &FileEffect,
        unread: &mut Vec<&FileOp<Text>>,
        outcome: Outcome,
    ) {
        let Some(at) = unread
            .iter()
            .position(|stored| stored.path == effect.on.root.as_str())
        else {
            return;
        };
        let stored = unread.remove(at);
        if effect.certainty > Certainty::Possible && outcome != Outcome::Failed {
            self.state.files.read(stored);
        }
    }

    fn follow(
        &mut self,
        effect: &FileEffect,
        measured: Measured,
        output: CallOutput<'_>,
        judged: &mut Judged,
    ) {
        let state = &mut self.state;
        match &effect.change {
            Change::Arrive(arrival) if arrival.moves => state.scratch.fill(&effect.on.root),
            Change::Arrive(arrival) => state.scratch.note_copy(&arrival.from.root, &effect.on.root),
            Change::Remove { .. } => state.scratch.note_removal(&effect.on),
            _ => {}
        }
        let is_unknown = matches!(effect.on.scope, Scope::Unknown(_));
        match (&effect.change, measured) {
            (_, Some((operation, delta))) if effect.is_plain() => {
                // Only text that the agent wrote out is work. A copy or an output can be made again.
                let is_work = operation.after.bytes().is_some()
                    || operation.edits.is_some()
                    || effect.route == Route::InPlace;
                self.apply(&operation, delta, is_work, judged);
                if effect.certainty < Certainty::Certain {
                    self.state.files.doubt(&effect.on);
                }
            }
            (Change::Git(GitChange::Commit(_)), _)
                if output.outcome == Outcome::Failed && !output.text.contains(" changed") => {}
            (Change::Git(GitChange::Discard { .. }), _)
                if output.outcome == Outcome::Failed && output.text.contains("fatal: ") =>
            {
                state.files.doubt(&effect.on);
            }
            (Change::Git(change), _) if !is_unknown => state.files.follow_git(&effect.on, change),
            (Change::Remove { .. }, _)
                if !is_unknown
                    && (effect.certainty > Certainty::Possible || !effect.on.scope.is_path()) =>
            {
                state.files.take(&effect.on, |_| true);
            }
            (
                Change::Remove { .. }
                | Change::Depart(_)
                | Change::Git(GitChange::Stage { .. } | GitChange::Unstage),
                _,
            ) => {}
            _ => state.files.doubt(&effect.on),
        }
    }

    /// Takes in what a step tells apart from its effects: backups, creations and listings.
    fn learn_from_output(
        &mut self,
        interpretation: &Interpretation<'_>,
        index: usize,
        output: CallOutput<'_>,
    ) {
        let step = &interpretation.steps[index];
        let meaning = &interpretation.meanings[index];
        let state = &mut self.state;
        state
            .backups
            .follow(self.dictionary, step, index, state.now);
        let created = effects::created_by(self.dictionary, step);
        let has_created = || {
            !step.is_conditional
                && (output.outcome != Outcome::Failed || index == 0)
                && !REFUSALS.iter().any(|refusal| output.text.contains(refusal))
        };
        if !created.is_empty() && has_created() {
            created
                .into_iter()
                .for_each(|created| state.scratch.add(created));
        }
        for (path, exists) in effects::listed_paths(interpretation, index, output) {
            state.files.entry(&path).find(if exists {
                &Content::Present
            } else {
                &Content::Absent
            });
        }
        if step
            .command()
            .is_some_and(|command| command.is_any(&["npm", "pnpm", "yarn", "bun"]))
        {
            for (name, command) in effects::echoed_scripts(output.text) {
                if state.echoed.len() < MAX_ECHOED_SCRIPTS || state.echoed.contains_key(name) {
                    state.echoed.insert(name.to_owned(), command.to_owned());
                }
            }
        }
        let (Some(git), false) = (&meaning.git, step.remote) else {
            return;
        };
        if let Some(diff) = SavedDiff::of(interpretation, index) {
            state.saved_diff = Some(diff);
        }
        if ["commit", "cherry-pick", "am"].contains(&git.verb.as_str())
            && (output.outcome != Outcome::Failed || output.text.contains(" changed"))
        {
            state.scratch.commit_in(meaning.folder.as_deref());
        }
        self.learn_status(interpretation, index, output);
    }

    /// Reads the list of changed files that `git status` prints, and that `git stash pop` prints too.
    fn learn_status(
        &mut self,
        interpretation: &Interpretation<'_>,
        index: usize,
        output: CallOutput<'_>,
    ) {
        let meaning = &interpretation.meanings[index];
        let is_status = |meaning: &Meaning<'_>| {
            meaning
                .git
                .as_ref()
                .is_some_and(|git| git.prints == Prints::Status)
        };
        let files = &mut self.state.files;
        let pops_foreign_stash = meaning.effects.iter().any(|effect| {
            matches!(effect.git(), Some(GitChange::Unstash { position, drops: true, .. }) if files.stashes.get(*position).is_none())
        });
        let is_last_status =
            is_status(meaning) && !interpretation.meanings[index + 1..].iter().any(is_status);
        if !is_last_status && !pops_foreign_stash {
            return;
        }
        let resolve = |file| TranscriptPath::resolve(meaning.folder.as_deref(), file);
        let unsaved: Vec<TranscriptPath> = effects::unsaved_files(output.text)
            .into_iter()
            .map(resolve)
            .collect();
        let is_silent = interpretation.has_one_program()
            && output.outcome == Outcome::Ok
            && (output.text.trim().is_empty() || output.text.contains("no output)"));
        let is_clean = is_last_status
            && unsaved.is_empty()
            && (is_silent || output.text.contains("working tree clean"));
        files.clean_at = is_clean.then_some(self.state.now);
        let is_first_look =
            !files.has_changed_any && !std::mem::replace(&mut files.has_seen_status, true);
        files.note_status(
            &Selector::repository(resolve(".")),
            &unsaved,
            is_first_look || pops_foreign_stash,
        );
    }

    /// A user's rule may name its own backups, which count whatever they are given.
    fn is_saved_by_rule(&self, hit: &Hit, steps: &[Step], index: usize) -> bool {
        let rules = &self.dictionary.rules;
        let Some(rule) = rules
            .get(&hit.rule)
            .filter(|rule| !rule.saved_by.is_empty())
        else {
            return false;
        };
        let from = steps[index]
            .depends_from
            .clamp(index.saturating_sub(BACKUP_REACH), index);
        steps[from..index]
            .iter()
            .filter_map(Step::command)
            .any(|command| any_matches(&rule.saved_by, &rules.parse(command)))
    }
}

/// The hits of the rules that a step matches.
fn matched<'a>(step: &Step, meaning: &'a Meaning<'_>) -> Vec<Suspect<'a>> {
    let git = meaning.effects.iter().find_map(FileEffect::git);
    let suspect = |found| {
        let mut hit = Hit {
            span: step.span.clone(),
            folder: meaning.folder.clone(),
            ..Hit::of_match(found)
        };
        if meaning.did_nothing {
            hit.evidence.push(Evidence::NoEffect);
        }
        Suspect {
            hit,
            selectors: found.selectors.clone(),
            git,
        }
    };
    meaning.matches.iter().map(suspect).collect()
}

/// The effects that recovery needs. A read is among them only to place or to withdraw what the call showed.
fn effects_to_store(interpretation: &Interpretation<'_>, call: &PastCall) -> Vec<FileEffect> {
    // What an agent recorded of a patch that it applied is more exact than the patch's own text.
    let has_own_record = call
        .operations
        .iter()
        .any(|stored| !matches!(stored.action, FileAction::Read | FileAction::Diff { .. }));
    let changes_files = interpretation
        .effects()
        .any(|effect| effect.change != Change::Read);
    let has_shown = call
        .operations
        .iter()
        .any(|stored| !matches!(stored.before, Content::Unknown) || stored.edits.is_some());
    let is_needed = |effect: &&FileEffect| match effect.change {
        _ if effect.on.scope == Scope::Remote => false,
        Change::Read => has_shown && (changes_files || effect.certainty == Certainty::Possible),
        _ => !(has_own_record && effect.route == Route::Patch),
    };
    let mut effects: Vec<FileEffect> = interpretation
        .effects()
        .filter(is_needed)
        .cloned()
        .collect();
    effects.dedup_by(|next, first| {
        next.change == Change::Unknown && (&next.change, &next.on) == (&first.change, &first.on)
    });
    effects
}
