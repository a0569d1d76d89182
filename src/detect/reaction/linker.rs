//! Follows a history, and keeps the first reaction to each call.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::candidate::Candidate;
use super::statement::{self, Statement};
use super::subject::Subject;
use super::tie::{Fit, JUST_BEFORE, Pair, Speech};
use super::weighing::{Proof, Reaction, Sign, Weighing};
use crate::detect::describe::describe;
use crate::detect::fold::{Findings, Judgement};
use crate::detect::session::Judged;
use crate::detect::{Held, Hit, Loss, PastCall, PastMessage};
use crate::dictionary::{ChangeName, Dictionary, Form, MarkerNeeds, Regret};
use crate::effects::{GitChange, Target};
use crate::model::{CallId, Category, Key, Outcome, Reason, Role, SessionId, path};

/// A statement is held against this many calls before it, which keeps long sessions linear.
const LOOK_BACK: usize = 200;
/// A repair answers the statements of this many messages before it.
pub(super) const REPAIR_MESSAGES: i64 = 6;
const MAX_SAMPLED_FILES: usize = 64;
/// A rewind to a prompt that is older than this many is not noticed.
const MAX_PROMPTS: usize = 512;

/// Where one session of the history stands.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Thread {
    pub(super) latest: Option<PastMessage>,
    last_prompt: Option<(i64, bool)>,
    /// The first prompt that hangs from each record.
    prompts: VecDeque<(Key, i64)>,
    /// The reactions that count only once what their call took comes back.
    pub(super) pending: Vec<(CallId, Reaction)>,
    /// The message in which the reflog was last read.
    pub(super) reflog_read: Option<i64>,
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
    pub(super) threads: BTreeMap<SessionId, Thread>,
    pub(super) candidates: VecDeque<Candidate>,
    /// The latest call, if its transcript says that it only added to this file. It is a candidate once the file is found empty.
    addition: Option<(String, Candidate)>,
    /// Of the calls that later entries can still bear on.
    pub(super) judgements: BTreeMap<CallId, Judgement>,
    pub(super) reactions: BTreeMap<CallId, Reaction>,
}

impl LinkerState {
    /// The calls whose hits or reactions later entries can still change.
    pub fn open_calls(&self) -> Vec<CallId> {
        let calls: BTreeSet<CallId> = self
            .candidates
            .iter()
            .chain(self.addition.iter().map(|(_, call)| call))
            .map(|candidate| candidate.id)
            .collect();
        calls.into_iter().collect()
    }
}

pub struct Linker<'a> {
    pub(super) dictionary: &'a Dictionary,
    pub(super) regret: &'a Regret,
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
        let last_prompt = thread.last_prompt;
        if message.role == Role::User {
            thread.last_prompt = Some((index, message.is_marked));
        }
        thread.latest = Some(message.clone());
        thread
            .pending
            .retain(|(_, reaction)| index - reaction.message.index() <= REPAIR_MESSAGES);
        if first < index {
            // A rewind leaves these calls on another branch.
            let is_left = |candidate: &Candidate| {
                candidate
                    .distance(session, first)
                    .is_some_and(|distance| distance <= 0)
            };
            let (left, kept): (VecDeque<_>, _) = std::mem::take(&mut self.state.candidates)
                .into_iter()
                .partition(is_left);
            self.state.candidates = kept;
            for candidate in left {
                self.close(candidate.id);
            }
        }
        if !message.is_marked || self.state.candidates.is_empty() {
            return;
        }
        let mut statements = statement::statements(self.regret, message.role, &message.text);
        let speech = Speech {
            id: message.id,
            role: message.role,
            bytes: message.text.len(),
            words: Subject::of(&message.text),
            last_prompt,
        };
        // Once one sentence has named its call, an apology beside it is for that call too.
        let mut has_named_call = false;
        statements.sort_by_key(|statement| {
            (
                matches!(statement.form, Form::Apology | Form::Undo),
                statement.kind,
            )
        });
        for statement in &statements {
            // Many sentences have a culprit's verb, so that label counts only where it finds the call.
            let is_used = |label: &&str| {
                statement.label == *label
                    || statements
                        .iter()
                        .any(|other| other.label == *label && other.form != Form::Culprit)
            };
            let labels: Vec<String> = self
                .regret
                .labels()
                .filter(is_used)
                .map(str::to_owned)
                .collect();
            has_named_call |= self.tie(&speech, statement, &labels, has_named_call);
        }
    }

    /// Confirms the call that fits best, and others that it names apart. Says whether it named any.
    fn tie(
        &mut self,
        speech: &Speech,
        statement: &Statement,
        labels: &[String],
        must_name: bool,
    ) -> bool {
        let mut pairs = Vec::new();
        for (place, call) in self.state.candidates.iter().enumerate() {
            if let Some(distance) = call
                .distance(speech.id.session(), speech.id.index())
                .filter(|distance| *distance > 0)
            {
                let pair = Pair {
                    speech,
                    statement,
                    call,
                    distance,
                    is_last_call: place + 1 == self.state.candidates.len(),
                };
                pairs.push((place, pair.fit(), pair));
            }
        }
        let rank = |(_, fit, pair): &&(usize, Result<Fit, Sign>, Pair<'_>)| {
            fit.as_ref()
                .ok()
                .map(|fit| fit.rank(self.state.reactions.contains_key(&pair.call.id)))
        };
        // Of those that fit equally well, this is the latest.
        let best = pairs.iter().max_by_key(rank);
        let mut weighings = Vec::new();
        for (place, fit, pair) in &pairs {
            let mut signs = fit
                .as_ref()
                .map_or_else(|doubt| vec![*doubt], |fit| fit.signs.clone());
            if let (Ok(own_fit), Some((best_place, Ok(best_fit), best))) = (fit, best) {
                let is_named_apart = !pair.call.only_edits()
                    && pair.distance <= REPAIR_MESSAGES
                    && pair
                        .named_thing()
                        .zip(best.named_thing())
                        .is_some_and(|(own, other)| {
                            own != other && !best.call.things.iter().any(|thing| thing == own)
                        });
                let took_the_same = own_fit.shared_words > 0
                    && own_fit.shared_words == best_fit.shared_words
                    && (pair.distance - best.distance).abs() <= JUST_BEFORE;
                if (place != best_place && !is_named_apart && !took_the_same)
                    || (must_name && signs == [Sign::StraightAfter])
                {
                    signs.push(Sign::FitsAnother);
                }
            }
            if signs.iter().all(|sign| sign.is_for()) || self.explained == Some(pair.call.id) {
                let reaction = Reaction {
                    message: speech.id,
                    distance: pair.distance,
                    role: speech.role,
                    kind: statement.kind,
                    markers: labels.to_vec(),
                    proof: Proof::Words(statement.sentence.start),
                };
                let step = pair.named_act().and_then(|(act, _)| {
                    pair.call.acts.iter().position(|own| std::ptr::eq(own, act))
                });
                weighings.push((
                    *place,
                    step,
                    Weighing {
                        reaction,
                        form: statement.form,
                        length: statement.sentence.len(),
                        signs,
                    },
                ));
            }
        }
        let mut has_named = false;
        for (place, step, mut weighing) in weighings {
            let call = self.state.candidates[place].id;
            if weighing.confirms() && statement.needs == MarkerNeeds::PutBack {
                self.state
                    .threads
                    .entry(speech.id.session())
                    .or_default()
                    .pending
                    .push((call, weighing.reaction.clone()));
                weighing.signs.push(Sign::NotPutBack);
            }
            if weighing.confirms() {
                has_named |= weighing.signs != [Sign::StraightAfter];
                self.confirm(place, step, ChangeName::Stated, weighing.reaction.clone());
            }
            self.record(call, weighing);
        }
        has_named
    }

    pub(super) fn record(&mut self, call: CallId, weighing: Weighing) {
        if self.explained == Some(call) && !self.weighings.contains(&weighing) {
            self.weighings.push(weighing);
        }
    }

    pub fn see(&mut self, call: &PastCall, judged: &Judged) {
        let is_repair = call.outcome != Outcome::Blocked
            && (self.read_undoing(call, judged) | self.read_repair(call, judged));
        if judged
            .effects
            .iter()
            .any(|effect| matches!(effect.git(), Some(GitChange::Unstash { .. })))
            && let Some(stashing) = self
                .state
                .candidates
                .iter_mut()
                .rfind(|earlier| earlier.holds_stash)
        {
            stashing.holds_stash = false;
            let id = stashing.id;
            if self.state.reactions.contains_key(&id) {
                self.note_put_back(id, usize::MAX);
            }
        }
        let shows_empty = |path: &str| {
            call.operations.iter().any(|read| {
                read.path == path && read.before.whole().is_some_and(|text| text.lines == 0)
            })
        };
        if let Some((path, addition)) = self.state.addition.take_if(|(path, _)| shows_empty(path)) {
            self.add_candidate(addition.having_emptied(path));
        }
        let mut candidate = Candidate::new(call, judged, self.anchors(call));
        if candidate.is_harmless() {
            if let [delta] = &judged.deltas[..]
                && delta.added.count > 0
            {
                self.state.addition = Some((delta.path.clone(), candidate));
            }
            return;
        }
        self.state.addition = None;
        if !candidate.hits.is_empty() {
            self.withdraw_undoing(&candidate);
            Self::add_judgement(
                &mut self.state.judgements,
                &candidate,
                candidate.hits.clone(),
                judged.losses.clone(),
            );
        }
        candidate.is_repair = is_repair;
        self.add_candidate(candidate);
    }

    fn add_candidate(&mut self, candidate: Candidate) {
        if self.state.candidates.len() == LOOK_BACK
            && let Some(oldest) = self.state.candidates.pop_front()
        {
            self.close(oldest.id);
        }
        self.state.candidates.push_back(candidate);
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

    /// Keeps the reaction if it is the call's first. A call that no rule knows becomes a hit of the rule that watches for `change`.
    pub(super) fn confirm(
        &mut self,
        place: usize,
        step: Option<usize>,
        change: ChangeName,
        reaction: Reaction,
    ) {
        let call = &self.state.candidates[place];
        if self.state.reactions.contains_key(&call.id) {
            return;
        }
        let act = call.acts.get(step.unwrap_or(0));
        if call.hits.is_empty() {
            let category = if act.is_some_and(|act| act.is_git) {
                Category::Git
            } else {
                Category::Fs
            };
            let Some(rule) = self
                .dictionary
                .rules
                .watching(change)
                .min_by_key(|rule| rule.category != category)
            else {
                return;
            };
            let mut targets: Vec<Target> = call
                .taken
                .iter()
                .map(|taken| Target::path(&taken.path))
                .collect();
            let held = (!targets.is_empty()).then_some(Held::Part);
            if targets.is_empty() {
                targets.extend(act.and_then(|act| act.reach.as_ref()).map(Target::of));
            }
            let hit = Hit {
                reason: Reason::Regretted,
                span: act.map_or(0..0, |act| act.span.clone()),
                text: call
                    .tool
                    .as_ref()
                    .map(|tool| describe(tool, call.cwd.as_deref(), &targets)),
                targets,
                folder: call.cwd.as_deref().map(path::normalize),
                ..Hit::of(rule)
            };
            let losses = Loss::of_targets(&hit)
                .into_iter()
                .map(|loss| Loss { held, ..loss })
                .collect();
            Self::add_judgement(&mut self.state.judgements, call, vec![hit], losses);
        }
        self.state.reactions.insert(call.id, reaction);
    }

    fn add_judgement(
        judgements: &mut BTreeMap<CallId, Judgement>,
        call: &Candidate,
        hits: Vec<Hit>,
        mut losses: Vec<Loss>,
    ) {
        for loss in losses
            .iter_mut()
            .filter(|loss| loss.held.is_some())
            .take(MAX_SAMPLED_FILES)
        {
            loss.sample_lines(&call.taken);
        }
        judgements.insert(
            call.id,
            Judgement {
                message_index: call.message_index,
                hits,
                losses,
            },
        );
    }

    pub fn finish(mut self) -> Findings {
        self.closed.judgements.append(&mut self.state.judgements);
        self.closed.reactions.append(&mut self.state.reactions);
        self.closed
    }
}
