//! Follows a history, and keeps the first reaction to each call.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::candidate::Candidate;
use super::signs::{Sign, Signs};
use super::weighing::{Findings, Proof, Reaction, Weighing};
use super::words::Heard;
use super::{marks, returns, undo};
use crate::detect::describe::describe;
use crate::detect::history::{History, PastCall, PastMessage};
use crate::detect::prints::Exchange;
use crate::detect::session::Judged;
use crate::detect::targets::{Target, TargetKind};
use crate::detect::verdict::{Hit, Reason};
use crate::dictionary::{ChangeName, Dictionary, Regret};
use crate::model::{
    Asset, CallId, Evidence, Key, MessageId, Outcome, ReactionKind, Role, SessionId, Severity,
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

/// Where one session of the history stands.
#[derive(Default)]
struct Thread<'a> {
    latest: Option<&'a PastMessage>,
    last_prompt: Option<&'a PastMessage>,
    /// The first prompt that hangs from each record.
    prompts: HashMap<Key, i64>,
    heard: VecDeque<Heard<'a>>,
    /// The message in which the reflog was last read.
    reflog_read: Option<i64>,
}

pub struct Linker<'a> {
    dictionary: &'a Dictionary,
    regret: &'a Regret,
    history: &'a History,
    threads: HashMap<SessionId, Thread<'a>>,
    candidates: VecDeque<Candidate>,
    hits: BTreeMap<CallId, (i64, Vec<Hit>)>,
    reactions: BTreeMap<CallId, Reaction>,
    /// The lines that each call took, if they came back after the agent had admitted it unasked. Else more than a slip.
    returned: BTreeMap<CallId, usize>,
    explained: Option<CallId>,
    /// Of the call that is `explained`.
    pub weighings: Vec<Weighing>,
}

impl<'a> Linker<'a> {
    pub fn new(
        dictionary: &'a Dictionary,
        regret: &'a Regret,
        history: &'a History,
        explained: Option<CallId>,
    ) -> Self {
        Self {
            dictionary,
            regret,
            history,
            threads: HashMap::new(),
            candidates: VecDeque::new(),
            hits: BTreeMap::new(),
            reactions: BTreeMap::new(),
            returned: BTreeMap::new(),
            explained,
            weighings: Vec::new(),
        }
    }

    pub fn hear(&mut self, message: &'a PastMessage) {
        let (session, index) = (message.id.session(), message.id.index());
        let thread = self.threads.entry(session).or_default();
        let first = message.hangs_from.map_or(index, |record| {
            *thread.prompts.entry(record).or_insert(index)
        });
        if first < index {
            // A rewind leaves these calls on another branch.
            self.candidates.retain(|candidate| {
                candidate
                    .anchor_in(session)
                    .is_none_or(|anchor| anchor < first)
            });
        }
        let last_prompt = thread.last_prompt;
        thread.latest = Some(message);
        thread.last_prompt = Some(message)
            .filter(|_| message.role == Role::User)
            .or(last_prompt);
        thread
            .heard
            .retain(|heard| index - heard.message.id.index() <= REPAIR_MESSAGES);
        if !message.is_marked || self.candidates.is_empty() {
            return;
        }
        let heard = Heard::new(self.regret, message, last_prompt);
        let flagged = self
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

    pub fn see(&mut self, call: PastCall, judged: Judged) {
        let Judged {
            verdict,
            mut exchanges,
            steps,
            follows_backup,
        } = judged;
        let is_repair = call.outcome != Outcome::Blocked
            && (self.read_undoing(&call, &steps)
                | self.read_repair(&call, &exchanges, &verdict.hits));
        self.read_redoing(&call, &exchanges);
        exchanges.retain(|exchange| exchange.removes_file || exchange.removed.count > 0);
        exchanges
            .iter_mut()
            .for_each(|exchange| exchange.added = Default::default());
        if !verdict.hits.is_empty() {
            self.withdraw_undoing(&call, &verdict.hits);
            self.hits
                .insert(call.id, (call.message_index, verdict.hits.clone()));
        } else if exchanges.is_empty() {
            return;
        }
        let anchors = self.anchors(&call);
        let candidate = Candidate {
            follows_backup,
            is_repair,
            ..Candidate::new(call, verdict.hits, exchanges, anchors)
        };
        if self.candidates.len() == LOOK_BACK {
            self.candidates.pop_front();
        }
        self.candidates.push_back(candidate);
    }

    /// Work that is discarded and then done again, on another branch or in another order, is not lost.
    fn read_redoing(&mut self, call: &PastCall, given: &[Exchange]) {
        let is_near = |earlier: &Candidate| {
            earlier
                .anchor_in(call.id.session())
                .is_some_and(|anchor| call.message_index - anchor <= EDIT_MESSAGES)
        };
        for earlier in self.candidates.iter_mut().filter(|earlier| {
            !given.is_empty() && earlier.has(Evidence::DiscardedSessionEdits) && is_near(earlier)
        }) {
            if earlier.is_redone_by(given) {
                let hits = self
                    .hits
                    .get_mut(&earlier.call.id)
                    .into_iter()
                    .flat_map(|(_, hits)| hits);
                hits.filter(|hit| hit.evidence.contains(&Evidence::DiscardedSessionEdits))
                    .for_each(|hit| hit.note(Evidence::PutBack));
            }
        }
    }

    /// A call that is undone without a word, and then made again, was only made too early.
    fn withdraw_undoing(&mut self, call: &PastCall, hits: &[Hit]) {
        for earlier in self.candidates.iter().rev().take_while(|earlier| {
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
                    .reactions
                    .get(&earlier.call.id)
                    .is_some_and(|reaction| matches!(reaction.proof, Proof::Command(_)))
            {
                self.reactions.remove(&earlier.call.id);
            }
        }
    }

    fn anchors(&self, call: &PastCall) -> Vec<(SessionId, i64)> {
        let parent = |session: &SessionId| self.history.parents.get(session).copied();
        let above = std::iter::successors(parent(&call.id.session()), parent)
            .take(self.history.parents.len());
        let latest = |session| Some((session, self.threads.get(&session)?.latest?.id.index()));
        [(call.id.session(), call.message_index)]
            .into_iter()
            .chain(above.filter_map(latest))
            .collect()
    }

    /// Whether the call has a command that undoes an earlier one.
    fn read_undoing(&mut self, call: &PastCall, steps: &[Step]) -> bool {
        let session = call.id.session();
        let mut undoes_any = false;
        for step in steps {
            let thread = self.threads.entry(session).or_default();
            if undo::reads_reflog(step) {
                thread.reflog_read = Some(call.message_index);
            }
            let reflog_read = thread
                .reflog_read
                .filter(|read| call.message_index - read <= REPAIR_MESSAGES);
            let said = thread.latest;
            for recovery in undo::recoveries(self.dictionary, self.regret, step) {
                let undone =
                    self.candidates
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
                                    earlier,
                                    reflog_read > Some(anchor),
                                ))
                            .then_some((place, call.message_index - anchor))
                        });
                let Some((place, distance)) = undone else {
                    continue;
                };
                let earlier = &self.candidates[place];
                // Putting back a file that was only edited or replaced is everyday work, unless someone has objected.
                if earlier.is_quiet() && earlier.only_changes_files() {
                    self.bear_out(place, session, Sign::PutBack, |_, _| true);
                    continue;
                }
                let has_heard = self.threads.get(&session).is_some_and(|thread| {
                    thread.heard.iter().any(|heard| heard.asks_to_undo(earlier))
                });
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
    fn read_repair(&mut self, call: &PastCall, given: &[Exchange], hits: &[Hit]) -> bool {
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
                .threads
                .get(&session)
                .is_none_or(|thread| thread.heard.is_empty())
        {
            return false;
        }
        let is_discard = hits.iter().any(|hit| hit.takes(Asset::Uncommitted));
        let (mut repairs_any, mut mended_message) = (false, None);
        for place in (0..self.candidates.len()).rev() {
            let earlier = &self.candidates[place];
            let is_checked_out = is_discard
                && earlier
                    .taken
                    .iter()
                    .any(|taken| given.iter().any(|given| given.path == taken.path));
            let may_mend = mended_message.is_none_or(|index| index == earlier.call.message_index);
            let is_mended = |heard: &Heard<'_>, earlier: &Candidate| {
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
            let is_back = |heard: &Heard<'_>, earlier: &Candidate| {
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
        holds: impl Fn(&Heard<'_>, &Candidate) -> bool,
    ) -> bool {
        let earlier = &self.candidates[place];
        let recent = self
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
            self.returned.insert(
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
        let candidate = &self.candidates[place];
        let call = &candidate.call;
        let is_new = |known: &Weighing| {
            (&known.reaction, known.signs) != (&weighing.reaction, weighing.signs)
        };
        if self.explained == Some(call.id) && self.weighings.iter().all(is_new) {
            self.weighings.push(weighing.clone());
        }
        if !weighing.confirms()
            || self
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
            let text = call
                .invocation()
                .is_none()
                .then(|| describe(&call.tool, call.cwd.as_deref(), &targets));
            let hit = Hit {
                reason: Reason::Regretted,
                text,
                targets,
                folder: call.cwd.as_deref().map(crate::model::path::normalize),
                ..Hit::of(rule)
            };
            self.hits.insert(call.id, (call.message_index, vec![hit]));
        }
        self.reactions.insert(call.id, weighing.reaction);
    }

    pub fn finish(mut self) -> Findings {
        let mut lines_by_reaction: HashMap<MessageId, usize> = HashMap::new();
        let returned = || {
            self.returned
                .iter()
                .filter_map(|(call, lines)| Some((call, self.reactions.get(call)?, lines)))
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
                .hits
                .get_mut(call)
                .into_iter()
                .flat_map(|(_, hits)| hits)
            {
                if is_small && hit.quiet && !hit.effects.iter().any(|effect| effect.removes_whole())
                {
                    (hit.severity, hit.reason) = (Severity::Routine, Reason::Slip);
                } else {
                    hit.note(Evidence::PutBack);
                }
            }
        }
        Findings {
            hits: self.hits,
            reactions: self.reactions,
        }
    }
}
