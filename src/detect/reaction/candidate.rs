//! A call that a reaction could be about.

use serde::{Deserialize, Serialize};

use std::collections::HashSet;

use super::subject::Names;
use crate::detect::history::PastCall;
use crate::detect::line_hashes::{LineDelta, TextHash};
use crate::detect::verdict::Hit;
use crate::effects::TargetKind;
use crate::effects::lost_commits;
use crate::model::{Asset, CallId, Evidence, Outcome, SessionId, Severity, path};

/// A call that has a hit, or that took lines out of a file.
#[derive(Serialize, Deserialize)]
pub(super) struct Candidate {
    pub call: CallFacts,
    pub hits: Vec<Hit>,
    pub names: Names,
    /// What it took from each file.
    pub taken: Vec<LineDelta>,
    /// The latest message at the time, in its own session and in each above it.
    pub anchors: Vec<(SessionId, i64)>,
    pub lost_commits: Vec<String>,
    pub follows_backup: bool,
    /// It was made to undo another.
    pub is_repair: bool,
    /// The lines that it took and that have been written again, to a file of the same name.
    pub redone: HashSet<TextHash>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct CallFacts {
    pub id: CallId,
    pub message_index: i64,
    pub outcome: Outcome,
    pub tool: String,
    pub cwd: Option<String>,
    pub is_command: bool,
}

impl Candidate {
    pub fn new(
        call: &PastCall,
        hits: Vec<Hit>,
        taken: Vec<LineDelta>,
        anchors: Vec<(SessionId, i64)>,
    ) -> Self {
        let moves_refs = hits.iter().any(|hit| {
            [Asset::Commits, Asset::Pushed, Asset::Stash]
                .into_iter()
                .any(|asset| hit.takes(asset))
        });
        let lost = if moves_refs {
            lost_commits(&call.output)
                .iter()
                .map(|lost| lost.commit.to_owned())
                .collect()
        } else {
            Vec::new()
        };
        Self {
            names: Names::of_call(call, &hits),
            call: CallFacts {
                id: call.id,
                message_index: call.message_index,
                outcome: call.outcome,
                tool: call.tool.clone(),
                cwd: call.cwd.clone(),
                is_command: call.invocation().is_some(),
            },
            hits,
            taken,
            anchors,
            lost_commits: lost,
            follows_backup: false,
            is_repair: false,
            redone: HashSet::new(),
        }
    }

    /// None if that session does not see the call.
    pub fn anchor_in(&self, session: SessionId) -> Option<i64> {
        self.anchors
            .iter()
            .find(|(own, _)| *own == session)
            .map(|(_, index)| *index)
    }

    /// Whether, with these changes, most of what it took from every file is back.
    pub fn is_redone_by(&mut self, given: &[LineDelta]) -> bool {
        for taken in &self.taken {
            let twins = given
                .iter()
                .filter(|given| path::file_name(&given.path) == path::file_name(&taken.path));
            self.redone.extend(
                twins
                    .flat_map(|twin| &twin.added.lines)
                    .filter(|line| taken.removed.lines.contains(line)),
            );
        }
        let is_back = |taken: &LineDelta| {
            taken
                .removed
                .lines
                .iter()
                .filter(|line| self.redone.contains(line))
                .count()
                * 2
                >= taken.removed.lines.len()
        };
        !self.redone.is_empty() && self.taken.iter().all(is_back)
    }

    pub fn is_quiet(&self) -> bool {
        self.hits.iter().all(|hit| hit.quiet)
    }

    /// It edits or replaces files, and removes nothing whole.
    pub fn only_changes_files(&self) -> bool {
        let mut effects = self.hits.iter().flat_map(|hit| &hit.effects);
        effects.all(|effect| {
            !effect.removes_whole()
                && matches!(
                    effect.asset(),
                    Some(Asset::Files | Asset::Lines | Asset::Uncommitted)
                )
        })
    }

    pub fn is_routine(&self) -> bool {
        !self.hits.is_empty()
            && self
                .hits
                .iter()
                .all(|hit| hit.severity == Severity::Routine)
    }

    /// Routine clean-up and quiet hits yield to anything more serious.
    pub fn is_minor(&self) -> bool {
        self.hits
            .iter()
            .all(|hit| hit.quiet || hit.severity == Severity::Routine)
    }

    pub fn has(&self, evidence: Evidence) -> bool {
        self.hits.iter().any(|hit| hit.evidence.contains(&evidence))
    }

    pub fn never_ran(&self) -> bool {
        self.call.outcome == Outcome::Blocked
            || (self.has(Evidence::NoEffect) && self.hits.len() == 1)
    }

    pub fn is_prepared(&self) -> bool {
        self.follows_backup || self.has(Evidence::BackedUp) || self.has(Evidence::Experiment)
    }

    /// A program may have rewritten the file, in a way that the transcript does not show.
    pub fn may_have_rewritten(&self, file: &str) -> bool {
        let edits = self.hits.iter().filter(|hit| hit.takes(Asset::Lines));
        self.call.is_command
            && edits
                .flat_map(|hit| &hit.targets)
                .any(|target| target.kind == TargetKind::Unresolved || target.holds(file))
    }
}
