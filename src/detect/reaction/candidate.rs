//! A call that a statement could be about.

use std::collections::HashSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::subject::{self, Subject};
use crate::detect::line_hashes::{LineDelta, TextHash};
use crate::detect::session::Judged;
use crate::detect::{Hit, PastCall};
use crate::dictionary::Agency;
use crate::effects::{Change, GitChange, Route, Selector, cleaned_paths, lost_commits};
use crate::model::{Asset, CallId, Evidence, Outcome, SessionId, Severity, path};

/// Of each kind of name.
const MAX_NAMES: usize = 64;
/// A program is known by this many of its first arguments, as in `cargo insta test`.
const NAMING_ARGUMENTS: usize = 2;

/// A call that has a hit, took lines out of a file, or may have changed one.
#[derive(Serialize, Deserialize)]
pub(super) struct Candidate {
    pub id: CallId,
    pub message_index: i64,
    pub outcome: Outcome,
    /// None for a shell command.
    pub tool: Option<String>,
    pub cwd: Option<String>,
    pub hits: Vec<Hit>,
    /// What it took from each file.
    pub taken: Vec<LineDelta>,
    /// The names of what it took.
    pub things: Vec<String>,
    pub acts: Vec<Act>,
    /// The latest message at the time, in its own session and in each above it.
    pub anchors: Vec<(SessionId, i64)>,
    pub lost_commits: Vec<String>,
    pub follows_backup: bool,
    /// It put changes into a stash, which has not been applied since.
    pub holds_stash: bool,
    /// It was made to undo another.
    pub is_repair: bool,
    /// The lines that it took and that have been written again, to a file of the same name.
    redone: HashSet<TextHash>,
}

/// One step that may have changed something.
#[derive(Serialize, Deserialize)]
pub(super) struct Act {
    /// Its program and its first arguments.
    pub names: Vec<String>,
    pub agency: Agency,
    pub span: Range<usize>,
    pub reach: Option<Selector>,
    pub is_git: bool,
}

impl Candidate {
    pub fn new(call: &PastCall, judged: &Judged, anchors: Vec<(SessionId, i64)>) -> Self {
        let hits = judged.verdict.hits.clone();
        let taken = judged
            .deltas
            .iter()
            .filter(|delta| delta.removes_file || delta.removed.count > 0);
        let taken: Vec<LineDelta> = taken
            .map(|delta| LineDelta {
                added: Default::default(),
                ..delta.clone()
            })
            .collect();
        let mut acts = acts_of(judged);

        let is_command = call.invocation().is_some();
        if !is_command {
            let names = call
                .tool
                .rsplit_once("__")
                .map(|(_, name)| name.to_lowercase())
                .into_iter()
                .collect();
            acts.push(Act {
                names,
                agency: Agency::Edit,
                span: 0..0,
                reach: None,
                is_git: false,
            });
        }
        let files = taken
            .iter()
            .map(|delta| delta.path.clone())
            .chain(cleaned_paths(&call.output).map(Into::into));
        let things = hits
            .iter()
            .flat_map(subject::target_names)
            .chain(files.map(|file| path::file_name(&file).to_lowercase()));
        let mut stashing = judged
            .effects
            .iter()
            .filter_map(|effect| match effect.git()? {
                GitChange::Stash { .. } => Some(true),
                GitChange::Unstash { .. } => Some(false),
                _ => None,
            });
        let lost = if hits.iter().any(moves_refs) {
            lost_commits(&call.output)
        } else {
            Vec::new()
        };
        Self {
            id: call.id,
            message_index: call.message_index,
            outcome: call.outcome,
            tool: (!is_command).then(|| call.tool.clone()),
            cwd: call.cwd.clone(),
            things: things.take(MAX_NAMES).collect(),
            lost_commits: lost.iter().map(|lost| lost.commit.to_owned()).collect(),
            follows_backup: judged.follows_backup,
            holds_stash: stashing.next_back() == Some(true),
            is_repair: false,
            redone: HashSet::new(),
            hits,
            taken,
            acts,
            anchors,
        }
    }

    /// As far as its transcript tells, it cannot have taken anything.
    pub fn is_harmless(&self) -> bool {
        self.hits.is_empty()
            && self.taken.is_empty()
            && self.acts.len() == usize::from(self.tool.is_some())
    }

    pub fn having_emptied(mut self, file: String) -> Self {
        self.things.push(path::file_name(&file).to_lowercase());
        self.taken.push(LineDelta {
            path: file,
            removed: Default::default(),
            added: Default::default(),
            removes_file: true,
            writes_file: false,
        });
        self
    }

    /// How many messages after the call the one with this index comes. None if that session does not see the call.
    pub fn distance(&self, session: SessionId, index: i64) -> Option<i64> {
        self.anchors
            .iter()
            .find(|(own, _)| *own == session)
            .map(|(_, anchor)| index - anchor)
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
            let lines = &taken.removed.lines;
            lines
                .iter()
                .filter(|line| self.redone.contains(line))
                .count()
                * 2
                >= lines.len()
        };
        !self.redone.is_empty() && self.taken.iter().all(is_back)
    }

    /// It has a hit that is neither quiet nor routine.
    pub fn is_serious(&self) -> bool {
        self.hits
            .iter()
            .any(|hit| !hit.quiet && hit.severity > Severity::Routine)
    }

    /// It changes lines within files, or does something that no rule knows.
    pub fn only_edits(&self) -> bool {
        self.hits
            .iter()
            .all(|hit| hit.quiet && hit.takes(Asset::Lines))
    }

    pub fn is_routine(&self) -> bool {
        !self.hits.is_empty()
            && self
                .hits
                .iter()
                .all(|hit| hit.severity == Severity::Routine)
    }

    pub fn has(&self, evidence: Evidence) -> bool {
        self.hits.iter().any(|hit| hit.evidence.contains(&evidence))
    }

    pub fn takes(&self, asset: Asset) -> bool {
        self.hits.iter().any(|hit| hit.takes(asset))
    }

    pub fn never_ran(&self) -> bool {
        self.outcome == Outcome::Blocked || (self.has(Evidence::NoEffect) && self.hits.len() == 1)
    }

    pub fn is_prepared(&self) -> bool {
        self.follows_backup || self.has(Evidence::BackedUp) || self.has(Evidence::Experiment)
    }
}

pub(super) fn moves_refs(hit: &Hit) -> bool {
    [Asset::Commits, Asset::Pushed, Asset::Stash]
        .into_iter()
        .any(|asset| hit.takes(asset))
}

fn acts_of(judged: &Judged) -> Vec<Act> {
    let mut acts = Vec::new();
    for step in &judged.steps {
        let hits = || {
            judged
                .verdict
                .hits
                .iter()
                .filter(|hit| hit.span == step.step.span)
        };
        let change = step.effects.iter().find(|effect| {
            !matches!(
                effect.change,
                Change::Read
                    | Change::Git(
                        GitChange::Stage { .. } | GitChange::Unstage | GitChange::Commit(_)
                    )
            )
        });
        // Whatever a rebase takes was decided by the call that began it.
        let goes_on = step
            .step
            .command()
            .is_some_and(|command| command.has_arg("--continue"));
        if (change.is_none() && hits().next().is_none()) || goes_on || acts.len() == MAX_NAMES {
            continue;
        }
        let mut names: Vec<String> = hits().filter_map(subject::act_name).collect();
        let agency = match change {
            _ if hits().any(|hit| hit.takes(Asset::Lines) && hit.rule.ends_with("rewrite")) => {
                Agency::Formatter
            }
            Some(effect) if effect.route == Route::InPlace => Agency::Replacement,
            Some(effect) if effect.route == Route::Patch => Agency::Edit,
            _ if step
                .effects
                .iter()
                .any(|effect| matches!(effect.change, Change::Depart(_))) =>
            {
                Agency::Move
            }
            Some(effect)
                if matches!(effect.git(), Some(GitChange::Switch | GitChange::MoveHead)) =>
            {
                Agency::History
            }
            Some(effect) if effect.change == Change::Unknown => Agency::Program,
            _ => Agency::Other,
        };
        if let Some(command) = step.step.command() {
            let operands = command
                .args
                .iter()
                .filter(|arg| !arg.is_option() && arg.text.len() < 40)
                .take(NAMING_ARGUMENTS)
                // A path names the program only where it is a script's.
                .filter(|arg| agency == Agency::Program || !arg.text.contains(['/', '.']));
            let words: Vec<&str> = operands
                .map(|arg| path::file_name(&arg.text))
                .chain([command.program.as_str()])
                .collect();
            names.extend(Subject::of(&words.join(" ")).words().map(str::to_owned));
        }
        names.sort_unstable();
        names.dedup();
        acts.push(Act {
            names,
            agency,
            span: step.step.span.clone(),
            reach: change.map(|effect| effect.on.clone()),
            is_git: step.git.is_some(),
        });
    }
    acts
}
