//! A call to its hits and losses. What commands and file tools share is here.

use super::changes::{self, Change};
use super::known::KnownFile;
use super::state::Session;
use crate::detect::history::{PastCall, Text};
use crate::detect::line_hashes::LineDelta;
use crate::detect::loss::Loss;
use crate::detect::verdict::{Hit, Verdict};
use crate::dictionary::{ChangeName, PathClass};
use crate::effects::{
    FileEffect, Git, GitChange, MAX_TARGETS, Route, Selector, Target, TargetKind,
};
use crate::ledger::{FileAction, FileOp};
use crate::model::{Asset, Effect, Evidence, Outcome};
use crate::shell::Step;

#[derive(Default)]
pub struct Judged {
    pub verdict: Verdict,
    pub losses: Vec<Loss>,
    /// The lines that the call took out of each file, and those that it put in.
    pub deltas: Vec<LineDelta>,
    pub effects: Vec<FileEffect>,
    pub steps: Vec<JudgedStep>,
    /// Something had lately been stashed or copied aside.
    pub follows_backup: bool,
}

pub struct JudgedStep {
    pub step: Step,
    pub git: Option<Git>,
    pub effects: Vec<FileEffect>,
}

/// A hit that has not yet been weighed against the session.
pub(super) struct Suspect<'a> {
    pub hit: Hit,
    /// The paths that it is about.
    pub selectors: Vec<Selector>,
    /// What its step does in git.
    pub git: Option<&'a GitChange>,
}

impl Suspect<'_> {
    pub fn of_targets(hit: Hit) -> Self {
        Self {
            selectors: hit.targets.iter().filter_map(Target::selector).collect(),
            hit,
            git: None,
        }
    }
}

impl Session<'_> {
    pub fn judge(&mut self, call: &PastCall) -> Judged {
        self.base = self.base_of(call.cwd.as_deref());
        let mut judged = Judged::default();
        match call.invocation() {
            Some(invocation) => self.judge_command(call, &invocation, &mut judged),
            None => self.judge_tool(call, &mut judged),
        }
        judged.follows_backup = self.state.backups.any_fresh(self.state.now);
        let rules = &self.dictionary.rules.all;
        judged
            .verdict
            .hits
            .sort_by_cached_key(|hit| rules.iter().position(|rule| rule.id == hit.rule));
        judged
    }

    /// `route` is none for a file tool's own operation.
    pub(super) fn weigh_change(
        &mut self,
        operation: &FileOp<Text>,
        route: Option<Route>,
        kind: TargetKind,
    ) -> (Option<Hit>, LineDelta) {
        let path = match &operation.action {
            FileAction::Move { to } => to,
            _ => &operation.path,
        };
        let unknown = KnownFile::default();
        let known = if kind == TargetKind::Path {
            self.state
                .files
                .entry(&operation.path)
                .find(&operation.before);
            self.state.files.get(path).unwrap_or(&unknown)
        } else {
            &unknown
        };
        let measured = changes::measure(
            operation,
            known,
            &self.dictionary.rules.stand_ins,
            self.contents,
        );
        if known.is_created
            || known.exists == Some(false)
            || self.is_expendable(path)
            || self.state.recent_lines.hold_most_of(&measured.delta)
        {
            return (None, measured.delta);
        }
        let is_precious = self.is_precious(path);
        let is_unsaved = !known.is_written
            && (known.git.is_in_status || (is_precious && known.exists == Some(true)));
        let name = Change {
            operation,
            route,
            known,
            measured: &measured,
            is_unsaved,
            is_precious,
        }
        .name();
        let hit = name.and_then(|name| {
            let mut hit = Hit::of(self.dictionary.rules.watching(name).next()?);
            hit.targets.push(Target {
                kind,
                value: path.clone(),
            });
            if is_unsaved && !hit.quiet {
                hit.evidence.push(Evidence::UnsavedFile);
            }
            if matches!(name, ChangeName::BlindWrite | ChangeName::Clobber) && known.is_unread() {
                hit.evidence.push(Evidence::UnreadFile);
            }
            Some(hit)
        });
        (hit, measured.delta)
    }

    fn is_expendable(&self, path: &str) -> bool {
        self.is_of(PathClass::Routine, path)
            || self.is_of(PathClass::Log, path)
            || path.starts_with("/dev/")
            || self.state.scratch.holds_path(path)
    }

    /// Weighs a hit by what the session knew before its step, and adds it to the verdict.
    ///
    /// `written` is the step's own text. `is_alone`: the call has no other program whose failure the output could report.
    pub(super) fn settle(
        &mut self,
        mut suspect: Suspect<'_>,
        call: &PastCall,
        written: &str,
        is_alone: bool,
        judged: &mut Judged,
    ) {
        self.weigh_scratch(&mut suspect.hit);
        let discarded = self.weigh_discard(&mut suspect, call);
        self.weigh_removal(&mut suspect);
        self.weigh_result(&mut suspect.hit, call, is_alone);
        judged.losses.extend(self.losses_of(&suspect));
        let mut hit = suspect.hit;
        if call.outcome == Outcome::Blocked {
            self.state.refusals.note(call.id, &hit, written);
        } else if !hit.evidence.contains(&Evidence::NoEffect) {
            hit.bypass_of = self.state.refusals.bypassed_by(call.id, &hit, written);
            hit.quiet &= hit.bypass_of.is_none();
            if hit.evidence.contains(&Evidence::BeyondGit)
                && hit.effects.contains(&Effect::Removes(Asset::Files))
            {
                self.state.emptied.extend(
                    hit.targets
                        .iter()
                        .take(MAX_TARGETS)
                        .map(|target| target.value.clone()),
                );
            }
            judged.deltas.extend(discarded);
        }
        judged.verdict.add(hit);
    }

    /// Follows an operation that took place. `is_work` if the agent wrote the text out, so that it cannot simply be made again.
    pub(super) fn apply(
        &mut self,
        operation: &FileOp<Text>,
        delta: LineDelta,
        is_work: bool,
        judged: &mut Judged,
    ) {
        let state = &mut self.state;
        match &operation.action {
            FileAction::Move { to } => state.scratch.fill(to),
            FileAction::Delete => {}
            _ if is_work => state.scratch.fill(&operation.path),
            _ => {}
        }
        state.backups.note_change(&operation.path);
        state
            .saved_diff
            .take_if(|diff| diff.is_outdated_by(&operation.path));
        state.files.change(operation, &delta.added, state.now);
        state.recent_lines.note(&delta);
        judged.deltas.push(delta);
    }
}
