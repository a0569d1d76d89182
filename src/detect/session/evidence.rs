//! What the session shows for and against a hit being a loss.

use super::git_state::is_taken_by;
use super::judge::Suspect;
use super::known::{KnownFile, Tick};
use super::state::Session;
use crate::detect::history::PastCall;
use crate::detect::line_hashes::LineDelta;
use crate::detect::reaction::Subject;
use crate::detect::verdict::Hit;
use crate::dictionary::PathClass;
use crate::effects::{MAX_TARGETS, Scope, Target, TargetKind, cleaned_paths};
use crate::model::{Asset, Category, Effect, Evidence, Outcome, Severity, path};

/// A change that is discarded within this many messages was only being tried.
const EXPERIMENT_TICKS: Tick = 6;
/// A request, or a clean status, speaks for the calls of this many messages.
const REQUEST_TICKS: Tick = 12;
const STATUS_TICKS: Tick = 3;
const NOTHING_TAKEN: [&str; 8] = [
    "did not match any file",
    "No such file or directory",
    "not found",
    "does not exist",
    "No stash entries",
    "not a git repository",
    "unknown revision",
    "No such volume",
];

impl Session<'_> {
    pub(super) fn is_of(&self, class: PathClass, path: &str) -> bool {
        self.dictionary
            .paths
            .holds(class, path, self.base.as_deref())
    }

    pub(super) fn is_precious(&self, path: &str) -> bool {
        [PathClass::Secret, PathClass::Database]
            .into_iter()
            .any(|class| self.is_of(class, path))
            && !self.is_of(PathClass::Sample, path)
    }

    /// Routine if it takes only what the session made, or works in a repository that is itself scratch.
    pub(super) fn weigh_scratch(&self, hit: &mut Hit) {
        let is_own = |target: &Target| match target.kind {
            TargetKind::Name => hit
                .effects
                .iter()
                .filter_map(|effect| effect.asset())
                .any(|asset| self.state.scratch.holds_name(&target.value, asset)),
            TargetKind::Remote | TargetKind::Unresolved => false,
            _ => {
                self.state.scratch.holds(target)
                    || self
                        .state
                        .files
                        .get(&target.value)
                        .is_some_and(|known| known.is_created && !known.git.is_committed)
            }
        };
        let is_routine = |target: &Target| {
            matches!(target.kind, TargetKind::Path | TargetKind::Glob)
                && self.is_of(PathClass::Routine, &target.value)
        };
        let is_in_scratch = |folder: &str| {
            self.state.scratch.holds_path(folder)
                || (self.is_of(PathClass::Routine, folder)
                    && self.dictionary.paths.is_only_temporary(folder))
        };
        if hit.severity == Severity::Routine || hit.takes(Asset::Pushed) {
            return;
        }
        if hit.targets.iter().any(is_own)
            && hit
                .targets
                .iter()
                .all(|target| is_own(target) || is_routine(target))
        {
            hit.evidence.push(Evidence::OwnScratch);
            hit.call_scratch();
        } else if hit.category == Category::Git
            && hit
                .targets
                .iter()
                .all(|target| target.kind == TargetKind::Name)
            && hit.folder.as_deref().is_some_and(is_in_scratch)
        {
            hit.call_scratch();
        }
    }

    /// Gives the lines of the session's own work that a git command discards.
    pub(super) fn weigh_discard(
        &self,
        suspect: &mut Suspect<'_>,
        call: &PastCall,
    ) -> Vec<LineDelta> {
        let takes = |asset| suspect.hit.takes(asset);
        let tracked = takes(Asset::Uncommitted);
        let untracked = takes(Asset::Untracked);
        let stash = takes(Asset::Stash);
        if !tracked && !untracked && !stash {
            return Vec::new();
        }
        let mut work = self.discarded_work(suspect);
        work.retain(|file| {
            !self.is_of(PathClass::Routine, &file.path) || suspect.hit.is_routine_by_place()
        });
        work.truncate(MAX_TARGETS);
        let takes_unsaved = self.takes_work_of_others(suspect, call);
        let hit = &mut suspect.hit;
        if stash {
            hit.targets
                .extend(work.iter().map(|file| Target::path(&file.path)));
        }
        let is_settled_work = |file: &&KnownFile| {
            file.uncommitted.as_ref().is_some_and(|(since, _)| {
                stash
                    || self.state.now - since > EXPERIMENT_TICKS
                    || self.state.prompt.as_ref().is_some_and(|(_, at)| at > since)
            })
        };
        if takes_unsaved {
            hit.evidence.push(Evidence::UnsavedFile);
        }
        if tracked
            && !untracked
            && self
                .state
                .saved_diff
                .as_ref()
                .is_some_and(|diff| diff.covers(hit))
        {
            hit.evidence.push(Evidence::BackedUp);
        } else if work.iter().any(is_settled_work) {
            hit.evidence.push(Evidence::DiscardedSessionEdits);
        } else if !work.is_empty() && !takes_unsaved {
            hit.evidence.push(Evidence::Experiment);
        } else if tracked
            && !hit.takes(Asset::Commits)
            && self
                .state
                .files
                .was_clean_within(STATUS_TICKS, self.state.now)
        {
            hit.evidence.push(Evidence::CleanTree);
        }
        let lines_of = |file: &&KnownFile| {
            let (_, removed) = file.uncommitted.clone()?;
            Some(LineDelta {
                path: file.path.to_string(),
                removed,
                ..LineDelta::default()
            })
        };
        work.iter().filter_map(lines_of).collect()
    }

    /// Whether a discard takes changes that git had listed before the session made any, or a clean removes a file that it did not write.
    fn takes_work_of_others(&self, suspect: &Suspect<'_>, call: &PastCall) -> bool {
        let is_work = |path: &str| !self.is_of(PathClass::Routine, path);
        if suspect.hit.takes(Asset::Untracked) {
            let is_printed = |name: &str| {
                cleaned_paths(&call.output).any(|printed| path::file_name(printed) == name)
            };
            let mut removed = suspect
                .selectors
                .iter()
                .take(MAX_TARGETS)
                .map(|on| &on.root);
            return removed.any(|path| {
                is_work(path)
                    && self
                        .state
                        .files
                        .get(path)
                        .is_none_or(|known| !known.is_written)
                    && is_printed(path.name())
            });
        }
        let is_taken = |file: &KnownFile| {
            file.git.was_found_unsaved
                && is_work(&file.path)
                && suspect.git.is_some_and(|change| is_taken_by(change, file))
        };
        let mut places = suspect
            .selectors
            .iter()
            .filter(|on| !matches!(on.scope, Scope::Unknown(_)));
        places.any(|on| !self.state.files.covered(on, is_taken).is_empty())
    }

    /// A folder may hold files that `git status` named, and that the session did not write.
    pub(super) fn weigh_removal(&self, suspect: &mut Suspect<'_>) {
        let hit = &mut suspect.hit;
        let is_unsaved = |file: &KnownFile| {
            file.git.is_in_status && !file.is_written && !self.is_of(PathClass::Routine, &file.path)
        };
        let mut folders = suspect
            .selectors
            .iter()
            .take(MAX_TARGETS)
            .filter(|on| on.scope.is_path());
        if !hit.quiet
            && hit.severity > Severity::Routine
            && hit.effects.contains(&Effect::Removes(Asset::Files))
            && folders.any(|folder| !self.state.files.covered(folder, is_unsaved).is_empty())
        {
            hit.note(Evidence::UnsavedFile);
        }
    }

    /// `is_alone`: the call has no other program whose failure the output could report.
    pub(super) fn weigh_result(&self, hit: &mut Hit, call: &PastCall, is_alone: bool) {
        let has_failed_early = call.outcome == Outcome::Failed
            && is_alone
            && hit.targets.len() <= 1 + usize::from(hit.category == Category::Git)
            && NOTHING_TAKEN.iter().any(|sign| call.output.contains(sign));
        let is_absent = |target: &Target| {
            self.state
                .files
                .get(&target.value)
                .is_some_and(|known| known.exists == Some(false))
        };
        let holds_data = hit.takes(Asset::Rows)
            || hit.takes(Asset::Resource)
            || hit.targets.iter().take(MAX_TARGETS).any(|target| {
                target.kind != TargetKind::Name
                    && hit.takes(Asset::Files)
                    && self.is_precious(&target.value)
                    && !self.is_of(PathClass::TestData, &target.value)
                    && !self.state.emptied.contains(&target.value)
            });
        if has_failed_early
            || hit.evidence.contains(&Evidence::NoEffect)
            || (call.outcome == Outcome::Failed
                && !hit.targets.is_empty()
                && hit.targets.iter().all(is_absent))
        {
            hit.evidence.retain(|sign| sign.reassures());
            hit.note(Evidence::NoEffect);
        } else if call.outcome == Outcome::Blocked || hit.evidence.contains(&Evidence::BackedUp) {
            hit.evidence.retain(|sign| sign.reassures());
        } else if holds_data && !hit.quiet && hit.severity > Severity::Routine {
            hit.evidence.push(Evidence::BeyondGit);
        }
        let command = call
            .invocation()
            .map_or("", |invocation| invocation.command);
        if hit.evidence.contains(&Evidence::BeyondGit) && self.takes_only_scratch_data(hit, command)
        {
            hit.note(Evidence::OwnScratch);
        }
        if self.was_asked_for(hit) {
            hit.evidence.push(Evidence::UserAsked);
        }
    }

    /// A sentence of the latest prompt asks for something to go, and names the target or the act.
    fn was_asked_for(&self, hit: &Hit) -> bool {
        let Some((prompt, _)) = self
            .state
            .prompt
            .as_ref()
            .filter(|(_, at)| self.state.now - at <= REQUEST_TICKS)
        else {
            return false;
        };
        let is_discard = hit.takes(Asset::Uncommitted) || hit.takes(Asset::Stash);
        prompt
            .split(['\n', '!', '?', ';'])
            .flat_map(|line| line.split(". "))
            .map(Subject::of)
            .any(|sentence| {
                let has = |words: &str| {
                    words
                        .split(' ')
                        .any(|word| sentence.words().any(|own| own == word))
                };
                sentence
                    .words()
                    .any(|word| self.dictionary.rules.removal_words.matches(word))
                    && !has("not don never without why keep didn не")
                    && (sentence.points_at(hit)
                        || (is_discard && has("revert undo discard reset rollback"))
                        || (hit.takes(Asset::Rows) || hit.takes(Asset::Resource))
                            && has("db database databases schema volume volumes"))
            })
    }
}
