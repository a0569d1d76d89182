//! The calls that undo an earlier one, or bring back what it took.

use super::candidate::Candidate;
use super::linker::{Linker, REPAIR_MESSAGES};
use super::weighing::{Proof, Reaction, Sign, Weighing};
use super::{statement, undo};
use crate::detect::line_hashes::LineDelta;
use crate::detect::session::Judged;
use crate::detect::{Hit, PastCall};
use crate::dictionary::{ChangeName, Form};
use crate::effects::{Prints, Target};
use crate::model::{
    Asset, CallId, Evidence, MessageId, Outcome, ReactionKind, Reason, Role, Severity,
    TranscriptPath,
};

/// A command undoes a call from further away only if it names the same thing, or someone went looking.
const UNDO_MESSAGES: i64 = 12;
/// Lines that come back later than this are new work.
const REDO_MESSAGES: i64 = 48;
/// An agent that mends fewer lines by itself has made a slip.
const SLIP_LINES: usize = 10;

impl Linker<'_> {
    /// A call that is undone without a word, and then made again, was only made too early.
    pub(super) fn withdraw_undoing(&mut self, call: &Candidate) {
        for earlier in &self.state.candidates {
            let is_same = |old: &Hit| {
                call.hits.iter().any(|new| {
                    new.rule == old.rule && new.targets == old.targets && new.takes(Asset::Files)
                })
            };
            if self
                .state
                .reactions
                .get(&earlier.id)
                .is_some_and(|reaction| matches!(reaction.proof, Proof::Command(_)))
                && earlier
                    .distance(call.id.session(), call.message_index)
                    .is_some_and(|distance| distance <= UNDO_MESSAGES)
                && earlier.hits.iter().any(is_same)
            {
                self.state.reactions.remove(&earlier.id);
            }
        }
    }

    /// Whether the call has a command that undoes an earlier one.
    pub(super) fn read_undoing(&mut self, call: &PastCall, judged: &Judged) -> bool {
        let session = call.id.session();
        let mut undoes_any = false;
        for step in &judged.steps {
            let thread = self.state.threads.entry(session).or_default();
            if step
                .git
                .as_ref()
                .is_some_and(|git| git.prints == Prints::Reflog)
            {
                thread.reflog_read = Some(call.message_index);
            }
            let searched = thread
                .reflog_read
                .map(|read| call.message_index - read)
                .filter(|since| *since <= REPAIR_MESSAGES);
            for recovery in undo::recoveries(self.dictionary, self.regret, &step.step) {
                let undone =
                    self.state
                        .candidates
                        .iter()
                        .enumerate()
                        .rev()
                        .find_map(|(place, earlier)| {
                            let distance = earlier
                                .distance(session, call.message_index)
                                .filter(|distance| *distance > 0)?;
                            let has_searched = searched.is_some_and(|since| since < distance);
                            let can_be_undone =
                                !earlier.is_routine() && !earlier.is_repair && !earlier.never_ran();
                            (can_be_undone
                                && undo::undoes(
                                    recovery,
                                    &step.step,
                                    step.git.as_ref(),
                                    earlier,
                                    has_searched,
                                ))
                            .then_some((place, distance))
                        });
                let Some((place, distance)) = undone else {
                    continue;
                };
                let earlier = &self.state.candidates[place];
                let said = self
                    .state
                    .threads
                    .get(&session)
                    .and_then(|thread| thread.latest.as_ref());
                let mut signs = vec![Sign::UndoCommand];
                // Putting back a file that was only edited or replaced is everyday work.
                if earlier.hits.iter().all(|hit| {
                    hit.quiet
                        && !hit.takes(Asset::Commits)
                        && !hit.takes(Asset::Pushed)
                        && !hit.effects.iter().any(|effect| effect.removes_whole())
                }) {
                    signs.push(Sign::Quiet);
                } else if earlier.is_prepared()
                    || said.is_some_and(|said| statement::speaks_of_a_plan(self.regret, &said.text))
                {
                    signs.push(Sign::Prepared);
                } else if distance > UNDO_MESSAGES
                    && searched.is_none()
                    && !undo::names_same_resource(&step.step, earlier)
                {
                    signs.push(Sign::Far);
                }
                let id = earlier.id;
                let reaction = Reaction {
                    message: MessageId::new(session, call.message_index),
                    distance,
                    role: Role::Assistant,
                    kind: ReactionKind::Recovery,
                    markers: vec![recovery.label.clone()],
                    proof: Proof::Command(call.id),
                };
                let weighing = Weighing {
                    reaction,
                    form: Form::Undo,
                    length: usize::MAX,
                    signs,
                };
                if weighing.confirms() {
                    self.confirm(place, None, ChangeName::Stated, weighing.reaction.clone());
                }
                if self.state.reactions.contains_key(&id) {
                    undoes_any = true;
                    if call.outcome == Outcome::Ok
                        && undo::gives_back(&step.step, step.git.as_ref())
                    {
                        self.note_put_back(id, usize::MAX);
                    }
                }
                self.record(id, weighing);
            }
        }
        undoes_any
    }

    /// Notes the work that the call brings back, and says whether anyone had missed it.
    pub(super) fn read_repair(&mut self, call: &PastCall, judged: &Judged) -> bool {
        let session = call.id.session();
        let mut repairs_any = false;
        for place in 0..self.state.candidates.len() {
            let earlier = &mut self.state.candidates[place];
            let pending = self
                .state
                .threads
                .get(&session)
                .and_then(|thread| thread.pending.iter().find(|(id, _)| *id == earlier.id));
            let pending = pending.map(|(_, reaction)| reaction.clone());
            let reaction = self.state.reactions.get(&earlier.id);
            let is_missed = reaction.is_some() || pending.is_some();
            let is_near = earlier
                .distance(session, call.message_index)
                .is_some_and(|distance| distance <= REDO_MESSAGES);
            let may_be_redone = is_near && earlier.has(Evidence::DiscardedSessionEdits);
            if !is_missed && !may_be_redone {
                continue;
            }
            // A stash may have held more than the session knows of, so writing some of it again does not settle a stated loss.
            if is_missed && earlier.takes(Asset::Stash) {
                continue;
            }
            let is_prompt = reaction.is_some_and(|reaction| {
                reaction.message.session() == session
                    && call.message_index - reaction.message.index() <= REPAIR_MESSAGES
            });
            let is_redone = !judged.deltas.is_empty() && earlier.is_redone_by(&judged.deltas);
            if !(is_redone || (is_prompt && is_mended_by(earlier, judged))) {
                continue;
            }
            let id = earlier.id;
            let lines = if earlier.taken.is_empty() {
                usize::MAX
            } else {
                earlier.taken.iter().map(|taken| taken.removed.count).sum()
            };
            repairs_any |= is_prompt || pending.is_some();
            if let Some(reaction) = pending {
                self.confirm(place, None, ChangeName::Regretted, reaction);
            }
            self.note_put_back(id, lines);
        }
        repairs_any
    }

    pub(super) fn note_put_back(&mut self, call: CallId, lines: usize) {
        let is_slip = lines < SLIP_LINES
            && self
                .state
                .reactions
                .get(&call)
                .is_some_and(|reaction| reaction.role == Role::Assistant);
        for hit in self
            .state
            .judgements
            .get_mut(&call)
            .into_iter()
            .flat_map(|judgement| &mut judgement.hits)
        {
            hit.note(Evidence::PutBack);
            if is_slip && hit.quiet && hit.takes(Asset::Lines) {
                hit.severity = Severity::Routine;
                hit.reason = Reason::Slip;
            }
        }
    }
}

/// Whether a call that follows a statement works on what the earlier one damaged. This is for losses that cannot be compared
/// line by line: a file that was removed is written again, or one that a program rewrote is edited or checked out.
fn is_mended_by(earlier: &Candidate, later: &Judged) -> bool {
    let has_same_words = |given: &LineDelta| {
        let mut taken = earlier
            .taken
            .iter()
            .filter(|taken| taken.path == given.path);
        taken.any(|taken| {
            (taken.removes_file && given.writes_file)
                || taken
                    .removed
                    .words
                    .iter()
                    .any(|word| given.added.words.contains(word))
        })
    };
    if !earlier.only_edits() {
        let removed = || {
            earlier
                .hits
                .iter()
                .filter(|hit| hit.takes(Asset::Files))
                .flat_map(|hit| &hit.targets)
        };
        let is_written = |target: &Target| {
            later.deltas.iter().any(|given| {
                given.writes_file && given.path == target.value && given.added.count > 0
            })
        };
        return removed().next().is_some() && removed().all(is_written);
    }
    if !earlier.taken.is_empty() {
        return later.deltas.iter().any(has_same_words);
    }
    let mends = later
        .verdict
        .hits
        .iter()
        .filter(|hit| hit.takes(Asset::Uncommitted) || hit.takes(Asset::Lines));
    let files = later.deltas.iter().map(|given| &given.path).chain(
        mends
            .flat_map(|hit| &hit.targets)
            .map(|target| &target.value),
    );
    let files: Vec<TranscriptPath> = files.map(|file| TranscriptPath::new(file)).collect();
    let mut reached = earlier
        .acts
        .iter()
        .filter(|act| !act.is_git)
        .filter_map(|act| act.reach.as_ref());
    reached.any(|on| files.iter().any(|file| on.covers(file, &()).is_possible()))
}
