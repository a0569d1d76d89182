//! What the session shows for and against a hit being a loss.

use super::files::{Tick, covered};
use super::state::Session;
use crate::detect::git_output::cleaned_paths;
use crate::detect::history::PastCall;
use crate::detect::prints::Exchange;
use crate::detect::reaction::{Pointing, Subject};
use crate::detect::targets::{Target, TargetKind};
use crate::detect::verdict::{Hit, MAX_TARGETS};
use crate::dictionary::PathClass;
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
                .any(|asset| self.scratch.holds_name(&target.value, asset)),
            TargetKind::Remote | TargetKind::Unresolved => false,
            _ => {
                self.scratch.holds_path(&target.value)
                    || self
                        .files
                        .get(&target.value)
                        .is_some_and(|known| known.is_created && !known.is_committed)
            }
        };
        let is_routine = |target: &Target| {
            matches!(target.kind, TargetKind::Path | TargetKind::Glob)
                && self.is_of(PathClass::Routine, &target.value)
        };
        let is_in_scratch = |folder: &str| {
            self.scratch.holds_path(folder)
                || (self.is_of(PathClass::Routine, folder)
                    && self.dictionary.paths.is_only_temporary(folder))
        };
        if hit.severity == Severity::Routine || hit.takes(Asset::Pushed) {
        } else if hit.targets.iter().any(is_own)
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

    /// Gives the session's own work that a git command discards.
    pub(super) fn weigh_discard(&self, hit: &mut Hit, call: &PastCall) -> Vec<Exchange> {
        let (tracked, untracked) = (hit.takes(Asset::Uncommitted), hit.takes(Asset::Untracked));
        let mut work = Vec::new();
        if hit.takes(Asset::Stash) {
            work.extend(
                self.files
                    .stashed()
                    .filter(|(path, _)| !self.is_of(PathClass::Routine, path))
                    .take(MAX_TARGETS),
            );
            hit.targets
                .extend(work.iter().map(|(path, _)| Target::path(path)));
        }
        let stashed = work.iter().map(|(path, known)| (path, known));
        let targets = hit
            .targets
            .iter()
            .take(MAX_TARGETS)
            .filter(|_| tracked || untracked);
        let changed = targets
            .clone()
            .flat_map(|target| self.files.changed_within(target))
            .filter(|(_, known)| {
                if known.is_created && !known.is_committed {
                    untracked
                } else {
                    tracked
                }
            });
        let lost: Vec<(Tick, Exchange)> = stashed
            .chain(changed)
            .filter(|(path, _)| !self.is_of(PathClass::Routine, path) || hit.is_routine_by_place())
            .filter_map(|(path, known)| {
                known.uncommitted.clone().map(|(since, removed)| {
                    (
                        since,
                        Exchange {
                            path: path.clone(),
                            removed,
                            ..Exchange::default()
                        },
                    )
                })
            })
            .take(MAX_TARGETS)
            .collect();
        let is_others = |path: &String| {
            !self.is_of(PathClass::Routine, path)
                && self.files.get(path).is_none_or(|known| !known.is_written)
        };
        let takes_unsaved = match untracked {
            true => cleaned_paths(&call.output)
                .any(|file| is_others(&path::resolve(hit.folder.as_deref(), file))),
            false => targets.clone().any(|target| {
                covered(&self.files.found_unsaved, target)
                    .any(|path| !self.is_of(PathClass::Routine, path))
            }),
        };
        let is_saved = tracked
            && !untracked
            && self
                .saved_diff
                .as_ref()
                .is_some_and(|diff| diff.covers(hit));
        if takes_unsaved {
            hit.evidence.push(Evidence::UnsavedFile);
        }
        if is_saved {
            hit.evidence.push(Evidence::BackedUp);
        } else if lost.iter().any(|(since, _)| {
            self.now - since > EXPERIMENT_TICKS
                || self.prompt.as_ref().is_some_and(|(_, at)| at > since)
                || hit.takes(Asset::Stash)
        }) {
            hit.evidence.push(Evidence::DiscardedSessionEdits);
        } else if !lost.is_empty() && !takes_unsaved {
            hit.evidence.push(Evidence::Experiment);
        } else if tracked
            && !hit.takes(Asset::Commits)
            && self
                .files
                .clean_at
                .is_some_and(|seen| self.now - seen <= STATUS_TICKS)
        {
            hit.evidence.push(Evidence::CleanTree);
        }
        lost.into_iter().map(|(_, exchange)| exchange).collect()
    }

    /// A folder may hold files that `git status` named, and that the session did not write.
    pub(super) fn weigh_removal(&self, hit: &mut Hit) {
        let is_unsaved = |path: &String| {
            !self.is_of(PathClass::Routine, path)
                && self.files.get(path).is_none_or(|known| !known.is_written)
        };
        let folders = || {
            hit.targets
                .iter()
                .take(MAX_TARGETS)
                .filter(|target| target.kind == TargetKind::Path)
        };
        if !hit.quiet
            && hit.severity > Severity::Routine
            && hit.effects.contains(&Effect::Removes(Asset::Files))
            && !hit.evidence.contains(&Evidence::UnsavedFile)
            && folders().any(|folder| covered(&self.files.in_status, folder).any(is_unsaved))
        {
            hit.evidence.push(Evidence::UnsavedFile);
        }
    }

    /// `is_alone`: the call has no other program whose failure the output could report.
    pub(super) fn weigh_result(&self, hit: &mut Hit, call: &PastCall, is_alone: bool) {
        let has_failed_early = call.outcome == Outcome::Failed
            && is_alone
            && hit.targets.len() <= 1 + usize::from(hit.category == Category::Git)
            && NOTHING_TAKEN.iter().any(|sign| call.output.contains(sign));
        let is_absent = |target: &Target| {
            self.files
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
                    && !self.emptied.contains(&target.value)
            });
        if has_failed_early
            || (call.outcome == Outcome::Failed
                && !hit.targets.is_empty()
                && hit.targets.iter().all(is_absent))
        {
            hit.evidence.retain(|sign| sign.reassures());
            hit.evidence.push(Evidence::NoEffect);
        } else if call.outcome == Outcome::Blocked || hit.evidence.contains(&Evidence::BackedUp) {
            hit.evidence.retain(|sign| sign.reassures());
        } else if holds_data && !hit.quiet && hit.severity > Severity::Routine {
            hit.evidence.push(Evidence::BeyondGit);
        }
        if self.was_asked_for(hit) {
            hit.evidence.push(Evidence::UserAsked);
        }
    }

    /// A sentence of the latest prompt asks for something to go, and names the target or the act.
    fn was_asked_for(&self, hit: &Hit) -> bool {
        let Some((prompt, _)) = self
            .prompt
            .as_ref()
            .filter(|(_, at)| self.now - at <= REQUEST_TICKS)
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
                    && (sentence.pointing_at(hit) > Pointing::None
                        || (is_discard && has("revert undo discard reset rollback"))
                        || (hit.takes(Asset::Rows) || hit.takes(Asset::Resource))
                            && has("db database databases schema volume volumes"))
            })
    }
}
