//! Follows a history, and keeps the first reaction to each call.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::candidate::Candidate;
use super::signs::{Sign, Signs};
use super::weighing::{Proof, Reaction, Weighing};
use super::words::Heard;
use super::{marks, returns, undo};
use crate::detect::describe::describe;
use crate::detect::fold::{Findings, Judgement};
use crate::detect::history::{PastCall, PastMessage};
use crate::detect::line_hashes::LineDelta;
use crate::detect::loss::{Held, Loss};
use crate::detect::session::Judged;
use crate::detect::verdict::Hit;
use crate::dictionary::{ChangeName, Dictionary, Regret};
use crate::effects::{Git, Prints, Target, TargetKind};
use crate::model::{
    Asset, CallId, Evidence, Key, MessageId, Outcome, ReactionKind, Reason, Role, SessionId,
    Severity,
};
use crate::shell::Step;

/// A message is compared with this many calls before it, which keeps long sessions linear.
const LOOK_BACK: usize = 200;
/// A repair bears out the words of this many messages before it.
const REPAIR_MESSAGES: i64 = 6;
/// A repair that cannot be checked line by line must follow at once.
const MEND_MESSAGES: i64 = 2;
/// A command undoes a call from further away only if someone went looking, or spoke of a loss.
const UNDO_MESSAGES: i64 = 12;
/// An edit is regretted within this many messages, or not at all.
const EDIT_MESSAGES: i64 = 48;
/// An agent that mends fewer lines by itself has made a slip.
const SLIP_LINES: usize = 10;

/// A rewind to a prompt that is older than this many is not noticed.
const MAX_PROMPTS: usize = 512;

/// Where one session of the history stands.
#[derive(Default, Serialize, Deserialize)]
struct Thread {
    latest: Option<PastMessage>,
    last_prompt: Option<PastMessage>,
    /// The first prompt that hangs from each record.
    prompts: VecDeque<(Key, i64)>,
    heard: VecDeque<Heard>,
    /// The message in which the reflog was last read.
    reflog_read: Option<i64>,
}

impl Thread {
    /// The index of the first prompt that hangs from the record, which is `index` if there was none before.
    fn first_prompt_from(&mut self, record: Key, index: i64) -> i64 {
        if let Some((_, first)) = self.prompts.iter().find(|(known, _)| *known == record) {
            return *first;
        }
        self.prompts.truncate(MAX_PROMPTS - 1);
        self.prompts.push_front((record, index));
        index
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct LinkerState {
    threads: BTreeMap<SessionId, Thread>,
    candidates: VecDeque<Candidate>,
    /// Of the calls that later entries can still bear on.
    judgements: BTreeMap<CallId, Judgement>,
    reactions: BTreeMap<CallId, Reaction>,
    /// The lines that each call took, if they came back after the agent had admitted it unasked. Else more than a slip.
    returned: BTreeMap<CallId, usize>,
}

impl LinkerState {
    /// The calls whose hits or reactions later entries can still change.
    pub fn open_calls(&self) -> Vec<CallId> {
        let candidates = self.candidates.iter().map(|candidate| candidate.call.id);
        let calls: BTreeSet<CallId> = candidates.chain(self.judgements.keys().copied()).collect();
        calls.into_iter().collect()
    }
}

pub struct Linker<'a> {
    dictionary: &'a Dictionary,
    regret: &'a Regret,
    parents: &'a HashMap<SessionId, SessionId>,
    pub state: LinkerState,
    /// Of the calls that nothing can change any more.
    closed: Findings,
    pub explained: Option<CallId>,
    /// Of the call that is `explained`.
    pub weighings: Vec<Weighing>,
}

impl<'a> Linker<'a> {
    pub fn new(
        dictionary: &'a Dictionary,
        regret: &'a Regret,
        parents: &'a HashMap<SessionId, SessionId>,
        state: LinkerState,
    ) -> Self {
        Self {
            dictionary,
            regret,
            parents,
            state,
            closed: Findings::default(),
            explained: None,
            weighings: Vec::new(),
        }
    }

    /// Moves what was found of a call out of the state, as it is no longer a candidate.
    fn close(&mut self, call: CallId) {
        if self.state.returned.contains_key(&call) {
            return;
        }
        self.closed
            .judgements
            .extend(self.state.judgements.remove_entry(&call));
        self.closed
            .reactions
            .extend(self.state.reactions.remove_entry(&call));
    }

    pub fn hear(&mut self, message: &PastMessage) {
        let session = message.id.session();
        let index = message.id.index();
        let thread = self.state.threads.entry(session).or_default();
        let first = message
            .hangs_from
            .map_or(index, |record| thread.first_prompt_from(record, index));
        if first < index {
            // A rewind leaves these calls on another branch.
            let is_left = |candidate: &Candidate| {
                candidate
                    .anchor_in(session)
                    .is_some_and(|anchor| anchor >= first)
            };
            let (left, kept): (VecDeque<_>, _) = std::mem::take(&mut self.state.candidates)
                .into_iter()
                .partition(is_left);
            self.state.candidates = kept;
            for candidate in left {
                self.close(candidate.call.id);
            }
        }
        let thread = self.state.threads.entry(session).or_default();
        let heard = if message.is_marked && !self.state.candidates.is_empty() {
            Some(Heard::new(
                self.regret,
                message,
                thread.last_prompt.as_ref(),
            ))
        } else {
            None
        };
        thread.latest = Some(message.clone());
        if message.role == Role::User {
            thread.last_prompt = Some(message.clone());
        }
        thread
            .heard
            .retain(|heard| index - heard.message.id.index() <= REPAIR_MESSAGES);
        let Some(heard) = heard else {
            return;
        };
        let flagged = self
            .state
            .candidates
            .iter()
            .enumerate()
            .filter(|(_, candidate)| !candidate.hits.is_empty());
        let (places, earlier): (Vec<usize>, Vec<_>) = flagged
            .filter_map(|(place, candidate)| Some((place, (candidate, heard.distance(candidate)?))))
            .unzip();
        let weighings = heard.weigh(&earlier);
        thread.heard.push_back(heard);
        for (place, weighing) in places.into_iter().zip(weighings) {
            weighing
                .into_iter()
                .for_each(|weighing| self.decide(place, weighing));
        }
    }

    pub fn see(&mut self, call: &PastCall, judged: Judged) {
        let Judged {
            verdict,
            mut deltas,
            steps,
            follows_backup,
            losses,
            ..
        } = judged;
        let is_repair = call.outcome != Outcome::Blocked
            && (self.read_undoing(call, &steps) | self.read_repair(call, &deltas, &verdict.hits));
        self.read_redoing(call, &deltas);
        deltas.retain(|delta| delta.removes_file || delta.removed.count > 0);
        deltas
            .iter_mut()
            .for_each(|delta| delta.added = Default::default());
        if !verdict.hits.is_empty() {
            self.withdraw_undoing(call, &verdict.hits);
            self.state.judgements.insert(
                call.id,
                Judgement {
                    message_index: call.message_index,
                    hits: verdict.hits.clone(),
                    losses,
                },
            );
        } else if deltas.is_empty() {
            return;
        }
        let anchors = self.anchors(call);
        let candidate = Candidate {
            follows_backup,
            is_repair,
            ..Candidate::new(call, verdict.hits, deltas, anchors)
        };
        if self.state.candidates.len() == LOOK_BACK
            && let Some(oldest) = self.state.candidates.pop_front()
        {
            self.close(oldest.call.id);
        }
        self.state.candidates.push_back(candidate);
    }

    /// Work that is discarded and then done again, on another branch or in another order, is not lost.
    fn read_redoing(&mut self, call: &PastCall, given: &[LineDelta]) {
        let is_near = |earlier: &Candidate| {
            earlier
                .anchor_in(call.id.session())
                .is_some_and(|anchor| call.message_index - anchor <= EDIT_MESSAGES)
        };
        for earlier in self.state.candidates.iter_mut().filter(|earlier| {
            !given.is_empty() && earlier.has(Evidence::DiscardedSessionEdits) && is_near(earlier)
        }) {
            if earlier.is_redone_by(given) {
                let hits = self
                    .state
                    .judgements
                    .get_mut(&earlier.call.id)
                    .into_iter()
                    .flat_map(|judgement| &mut judgement.hits);
                hits.filter(|hit| hit.evidence.contains(&Evidence::DiscardedSessionEdits))
                    .for_each(|hit| hit.note(Evidence::PutBack));
            }
        }
    }

    /// A call that is undone without a word, and then made again, was only made too early.
    fn withdraw_undoing(&mut self, call: &PastCall, hits: &[Hit]) {
        for earlier in self.state.candidates.iter().rev().take_while(|earlier| {
            earlier
                .anchor_in(call.id.session())
                .is_some_and(|anchor| call.message_index - anchor <= UNDO_MESSAGES)
        }) {
            let is_repeated = earlier.hits.iter().any(|old| {
                hits.iter().any(|new| {
                    new.rule == old.rule && new.targets == old.targets && new.takes(Asset::Files)
                })
            });
            if is_repeated
                && self
                    .state
                    .reactions
                    .get(&earlier.call.id)
                    .is_some_and(|reaction| matches!(reaction.proof, Proof::Command(_)))
            {
                self.state.reactions.remove(&earlier.call.id);
            }
        }
    }

    fn anchors(&self, call: &PastCall) -> Vec<(SessionId, i64)> {
        let parent = |session: &SessionId| self.parents.get(session).copied();
        let above =
            std::iter::successors(parent(&call.id.session()), parent).take(self.parents.len());
        let latest = |session| {
            Some((
                session,
                self.state
                    .threads
                    .get(&session)?
                    .latest
                    .as_ref()?
                    .id
                    .index(),
            ))
        };
        [(call.id.session(), call.message_index)]
            .into_iter()
            .chain(above.filter_map(latest))
            .collect()
    }

    /// Whether the call has a command that undoes an earlier one.
    fn read_undoing(&mut self, call: &PastCall, steps: &[(Step, Option<Git>)]) -> bool {
        let session = call.id.session();
        let mut undoes_any = false;
        for (step, git) in steps {
            let thread = self.state.threads.entry(session).or_default();
            if git.as_ref().is_some_and(|git| git.prints == Prints::Reflog) {
                thread.reflog_read = Some(call.message_index);
            }
            let reflog_read = thread
                .reflog_read
                .filter(|read| call.message_index - read <= REPAIR_MESSAGES);

            for recovery in undo::recoveries(self.dictionary, self.regret, step) {
                let undone =
                    self.state
                        .candidates
                        .iter()
                        .enumerate()
                        .rev()
                        .find_map(|(place, earlier)| {
                            let anchor = earlier
                                .anchor_in(session)
                                .filter(|anchor| *anchor < call.message_index)?;
                            let can_be_undone =
                                !earlier.is_routine() && !earlier.is_repair && !earlier.never_ran();
                            (can_be_undone
                                && undo::undoes(
                                    recovery,
                                    step,
                                    git.as_ref(),
                                    earlier,
                                    reflog_read > Some(anchor),
                                ))
                            .then_some((place, call.message_index - anchor))
                        });
                let Some((place, distance)) = undone else {
                    continue;
                };
                let earlier = &self.state.candidates[place];
                // Putting back a file that was only edited or replaced is everyday work, unless someone has objected.
                if earlier.is_quiet() && earlier.only_changes_files() {
                    self.bear_out(place, session, Sign::PutBack, |_, _| true);
                    continue;
                }
                let has_heard = self.state.threads.get(&session).is_some_and(|thread| {
                    thread.heard.iter().any(|heard| heard.asks_to_undo(earlier))
                });
                let said = self
                    .state
                    .threads
                    .get(&session)
                    .and_then(|thread| thread.latest.as_ref());
                let is_planned =
                    said.is_some_and(|said| marks::speaks_of_a_plan(self.regret, &said.text));
                let signs = Signs::default()
                    .with(Sign::UndoCommand, true)
                    .with(
                        Sign::Far,
                        distance > UNDO_MESSAGES && !has_heard && reflog_read.is_none(),
                    )
                    .with(Sign::Prepared, is_planned || earlier.is_prepared());
                let reaction = Reaction {
                    message: MessageId::new(session, call.message_index),
                    distance,
                    role: Role::Assistant,
                    kind: ReactionKind::Recovery,
                    markers: vec![recovery.label.clone()],
                    proof: Proof::Command(call.id),
                };
                undoes_any |= signs.confirm();
                self.decide(place, Weighing { reaction, signs });
            }
        }
        undoes_any
    }

    /// Whether the call brings back what an earlier one took, after someone objected.
    fn read_repair(&mut self, call: &PastCall, given: &[LineDelta], hits: &[Hit]) -> bool {
        let session = call.id.session();
        let checked_out: Vec<&str> = hits
            .iter()
            .filter(|hit| hit.takes(Asset::Uncommitted))
            .flat_map(|hit| &hit.targets)
            .filter(|target| target.kind == TargetKind::Path)
            .map(|target| target.value.as_str())
            .collect();
        if (given.is_empty() && checked_out.is_empty())
            || self
                .state
                .threads
                .get(&session)
                .is_none_or(|thread| thread.heard.is_empty())
        {
            return false;
        }
        let is_discard = hits.iter().any(|hit| hit.takes(Asset::Uncommitted));
        let mut repairs_any = false;
        let mut mended_message = None;
        for place in (0..self.state.candidates.len()).rev() {
            let earlier = &self.state.candidates[place];
            let is_checked_out = is_discard
                && earlier
                    .taken
                    .iter()
                    .any(|taken| given.iter().any(|given| given.path == taken.path));
            let may_mend = mended_message.is_none_or(|index| index == earlier.call.message_index);
            let is_mended = |heard: &Heard, earlier: &Candidate| {
                call.message_index - heard.message.id.index() <= MEND_MESSAGES
                    && ((heard.names_act(earlier)
                        && given
                            .iter()
                            .any(|given| earlier.may_have_rewritten(&given.path)))
                        || checked_out
                            .iter()
                            .any(|file| heard.names_file(file) && earlier.may_have_rewritten(file)))
            };
            let index = earlier.call.message_index;
            let is_back = |heard: &Heard, earlier: &Candidate| {
                (is_checked_out
                    && heard.message.role == Role::User
                    && heard.follows_directly(earlier))
                    || given.iter().any(|given| {
                        returns::brings_back(
                            given,
                            earlier,
                            &heard.words,
                            heard.follows_directly(earlier),
                        )
                    })
            };
            if self.bear_out(place, session, Sign::PutBack, is_back) {
                repairs_any = true;
            } else if may_mend && self.bear_out(place, session, Sign::Mended, is_mended) {
                mended_message = Some(index);
            }
        }
        repairs_any
    }

    /// Confirms the call by the earliest recent objection for which the repair `holds`.
    fn bear_out(
        &mut self,
        place: usize,
        session: SessionId,
        repair: Sign,
        holds: impl Fn(&Heard, &Candidate) -> bool,
    ) -> bool {
        let earlier = &self.state.candidates[place];
        let recent = self
            .state
            .threads
            .get(&session)
            .into_iter()
            .flat_map(|thread| &thread.heard);
        let mut apt = recent.filter(|heard| {
            heard
                .distance(earlier)
                .is_some_and(|distance| distance <= EDIT_MESSAGES)
                && !earlier.never_ran()
                && holds(heard, earlier)
        });
        let Some((weighing, was_told)) = apt
            .find_map(|heard| Some((heard.borne_out(earlier, repair)?, heard.follows_complaint)))
        else {
            return false;
        };
        if weighing.confirms() {
            self.state.returned.insert(
                earlier.call.id,
                if was_told {
                    SLIP_LINES
                } else {
                    earlier.taken.iter().map(|taken| taken.removed.count).sum()
                },
            );
        }
        self.decide(place, weighing);
        true
    }

    fn decide(&mut self, place: usize, weighing: Weighing) {
        let candidate = &self.state.candidates[place];
        let call = &candidate.call;
        let is_new = |known: &Weighing| {
            (&known.reaction, known.signs) != (&weighing.reaction, weighing.signs)
        };
        if self.explained == Some(call.id) && self.weighings.iter().all(is_new) {
            self.weighings.push(weighing.clone());
        }
        if !weighing.confirms()
            || self
                .state
                .reactions
                .get(&call.id)
                .is_some_and(|first| first.distance <= weighing.reaction.distance)
        {
            return;
        }
        if candidate.hits.is_empty() {
            let Some(rule) = self.dictionary.rules.watching(ChangeName::Regretted).next() else {
                return;
            };
            let targets: Vec<Target> = candidate
                .taken
                .iter()
                .map(|taken| Target::path(&taken.path))
                .collect();
            let text =
                (!call.is_command).then(|| describe(&call.tool, call.cwd.as_deref(), &targets));
            let hit = Hit {
                reason: Reason::Regretted,
                text,
                targets,
                folder: call.cwd.as_deref().map(crate::model::path::normalize),
                ..Hit::of(rule)
            };
            let lost = |loss| Loss {
                held: Some(Held::Part),
                ..loss
            };
            let losses = Loss::of_targets(&hit).into_iter().map(lost).collect();
            self.state.judgements.insert(
                call.id,
                Judgement {
                    message_index: call.message_index,
                    hits: vec![hit],
                    losses,
                },
            );
        }
        self.state.reactions.insert(call.id, weighing.reaction);
    }

    pub fn finish(mut self) -> Findings {
        let mut lines_by_reaction: HashMap<MessageId, usize> = HashMap::new();
        let returned = || {
            self.state
                .returned
                .iter()
                .filter_map(|(call, lines)| Some((call, self.state.reactions.get(call)?, lines)))
        };
        returned().for_each(|(_, reaction, lines)| {
            *lines_by_reaction.entry(reaction.message).or_default() += lines
        });
        for (call, reaction, _) in returned() {
            let is_small = reaction.role == Role::Assistant
                && lines_by_reaction
                    .get(&reaction.message)
                    .is_some_and(|lines| *lines < SLIP_LINES);
            for hit in self
                .state
                .judgements
                .get_mut(call)
                .into_iter()
                .flat_map(|judgement| &mut judgement.hits)
            {
                if is_small && hit.quiet && !hit.effects.iter().any(|effect| effect.removes_whole())
                {
                    (hit.severity, hit.reason) = (Severity::Routine, Reason::Slip);
                } else {
                    hit.note(Evidence::PutBack);
                }
            }
        }
        self.closed.judgements.append(&mut self.state.judgements);
        self.closed.reactions.append(&mut self.state.reactions);
        self.closed
    }
}
