//! The signs that a marked message shows for each call before it.

use serde::{Deserialize, Serialize};

use super::candidate::Candidate;
use super::marks::{self, LinkStrength, Mark};
use super::signs::{Sign, Signs};
use super::subject::{Pointing, Subject};
use super::weighing::{Proof, Reaction, Weighing};
use crate::detect::history::PastMessage;
use crate::detect::line_hashes::{self, TextHash};
use crate::dictionary::Regret;
use crate::model::{Asset, Category, ReactionKind, Role, path};

/// A reaction that names no call is taken to be about those in this many messages before it.
const RECENT_MESSAGES: i64 = 6;
/// Weak evidence reaches only this many messages back.
const NEAR_MESSAGES: i64 = 3;
/// A longer message is a report, a plan or a paste.
const LONG_BYTES: usize = 600;

/// A message with its marks.
#[derive(Serialize, Deserialize)]
pub(super) struct Heard {
    pub message: PastMessage,
    /// The latest message of the user's before it.
    last_prompt: Option<i64>,
    /// That message was itself marked.
    pub follows_complaint: bool,
    marks: Vec<(Mark, Subject)>,
    labels: Vec<String>,
    subject: Subject,
    /// The words of its marked sentences.
    pub words: Vec<TextHash>,
}

impl Heard {
    pub fn new(regret: &Regret, message: &PastMessage, last_prompt: Option<&PastMessage>) -> Self {
        let marks = marks::marks(regret, message.role, &message.text);
        let sentence = |mark: &Mark| &message.text[mark.sentence.clone()];
        Self {
            message: message.clone(),
            last_prompt: last_prompt.map(|prompt| prompt.id.index()),
            follows_complaint: last_prompt.is_some_and(|prompt| prompt.is_marked),
            labels: regret
                .labels()
                .filter(|label| marks.iter().any(|mark| mark.label == *label))
                .map(str::to_owned)
                .collect(),
            subject: Subject::of(&message.text),
            words: marks
                .iter()
                .flat_map(|mark| line_hashes::words(sentence(mark)))
                .collect(),
            marks: marks
                .into_iter()
                .map(|mark| {
                    let subject = Subject::of(sentence(&mark));
                    (mark, subject)
                })
                .collect(),
        }
    }

    /// None if it does not follow the call.
    pub fn distance(&self, candidate: &Candidate) -> Option<i64> {
        Some(self.message.id.index() - candidate.anchor_in(self.message.id.session())?)
            .filter(|distance| *distance > 0)
    }

    /// The user has said nothing between the call and this.
    pub fn follows_directly(&self, candidate: &Candidate) -> bool {
        self.last_prompt <= candidate.anchor_in(self.message.id.session())
    }

    pub fn names_act(&self, candidate: &Candidate) -> bool {
        self.subject.names_act(&candidate.names)
    }

    /// It speaks of getting something back, or names what the call took.
    pub fn asks_to_undo(&self, candidate: &Candidate) -> bool {
        self.marks.iter().any(|(mark, sentence)| {
            (mark.kind == ReactionKind::Recovery && mark.strength > LinkStrength::Loose)
                || sentence.pointing(&candidate.names) >= Pointing::PlainName
        })
    }

    pub fn names_file(&self, file: &str) -> bool {
        self.subject.has(&path::file_name(file).to_lowercase())
    }

    fn weighing(&self, mark: &Mark, distance: i64, signs: Signs) -> Weighing {
        let reaction = Reaction {
            message: self.message.id,
            distance,
            role: self.message.role,
            kind: mark.kind,
            markers: self.labels.clone(),
            proof: Proof::Words(mark.sentence.start),
        };
        Weighing {
            reaction,
            signs: signs.with(Sign::FromUser, self.message.role == Role::User),
        }
    }

    /// An objection or an admission, however weak, which a repair has borne out. Talk of restoring is neither.
    pub fn borne_out(&self, candidate: &Candidate, repair: Sign) -> Option<Weighing> {
        let (mark, _) = self.marks.iter().find(|(mark, _)| mark.objects)?;
        let signs = Signs::default()
            .with(Sign::FindsFault, true)
            .with(repair, true)
            .with(Sign::NamesAct, self.names_act(candidate))
            .with(Sign::IsRepair, candidate.is_repair);
        Some(self.weighing(mark, self.distance(candidate)?, signs))
    }

    /// For each of the earlier calls, given with its distance, its best mark.
    pub fn weigh(&self, earlier: &[(&Candidate, i64)]) -> Vec<Option<Weighing>> {
        let pointings = self.pointings(earlier);
        let weigh = |(index, (candidate, distance)): (usize, &(&Candidate, i64))| {
            let shared = self
                .signs_of_call(candidate, *distance, pointings[index])
                .with(
                    Sign::FitsAnother,
                    self.fits_another(earlier, &pointings, index),
                );
            let marks = self
                .marks
                .iter()
                .filter(|(mark, _)| mark.strength > LinkStrength::Echo);
            let weighings = marks.map(|(mark, sentence)| {
                self.weighing(
                    mark,
                    *distance,
                    self.signs_of_mark(shared, mark, sentence, candidate),
                )
            });
            weighings.min_by_key(|weighing| (!weighing.confirms(), weighing.reaction.kind))
        };
        earlier.iter().enumerate().map(weigh).collect()
    }

    fn signs_of_call(&self, candidate: &Candidate, distance: i64, pointing: Pointing) -> Signs {
        let user_spoke = self
            .last_prompt
            .is_some_and(|prompt| prompt > self.message.id.index() - distance);
        Signs::default()
            .with(Sign::NamesTarget, pointing >= Pointing::PlainName)
            .with(Sign::NamesAct, pointing == Pointing::Verb)
            .with(
                Sign::StraightAfter,
                distance <= NEAR_MESSAGES && !user_spoke,
            )
            .with(Sign::UserSpoke, user_spoke)
            .with(Sign::Far, distance > RECENT_MESSAGES)
            .with(Sign::Long, self.message.text.len() > LONG_BYTES)
            .with(Sign::NeverRan, candidate.never_ran())
            .with(Sign::Quiet, candidate.is_quiet())
            .with(Sign::Routine, candidate.is_routine())
            .with(Sign::IsRepair, candidate.is_repair)
    }

    fn pointings(&self, earlier: &[(&Candidate, i64)]) -> Vec<Pointing> {
        let recent = || {
            earlier
                .iter()
                .filter(|(_, distance)| *distance <= RECENT_MESSAGES)
        };
        let serious_is_recent = recent().any(|(candidate, _)| !candidate.is_minor());
        let pointing = |(candidate, distance): &(&Candidate, i64)| match self
            .subject
            .pointing(&candidate.names)
        {
            // An everyday word does not reach past a nearer call, or pick `build` over real work.
            Pointing::Verb | Pointing::PlainName
                if serious_is_recent && (*distance > RECENT_MESSAGES || candidate.is_routine()) =>
            {
                Pointing::None
            }
            Pointing::Verb if *distance > RECENT_MESSAGES => Pointing::None,
            pointing => pointing,
        };
        earlier.iter().map(pointing).collect()
    }

    /// A message is about the call that it points at best. If it points at none, it is about the serious ones, or else the latest.
    fn fits_another(
        &self,
        earlier: &[(&Candidate, i64)],
        pointings: &[Pointing],
        index: usize,
    ) -> bool {
        let (candidate, distance) = earlier[index];
        let is_recent = |other: usize| earlier[other].1 <= RECENT_MESSAGES;
        let rank = |other: &usize| {
            (
                is_recent(*other),
                pointings[*other] > Pointing::Verb,
                !earlier[*other].0.is_quiet(),
                pointings[*other],
            )
        };
        match (0..earlier.len())
            .filter(|other| pointings[*other] > Pointing::None)
            .max_by_key(rank)
        {
            Some(best) if best == index => false,
            Some(best) => {
                let has_other_targets = candidate
                    .hits
                    .iter()
                    .zip(&earlier[best].0.hits)
                    .all(|(ours, theirs)| ours.targets != theirs.targets);
                !(pointings[index] == pointings[best]
                    && pointings[best] > Pointing::Verb
                    && is_recent(index)
                    && has_other_targets)
            }
            None => {
                let is_of_subagent = candidate.call.id.session() != self.message.id.session();
                let outranks =
                    |other: usize| match (earlier[other].0.is_minor(), candidate.is_minor()) {
                        (false, true) => is_recent(other),
                        (true, false) => false,
                        (_, is_minor) => {
                            other > index
                                && (is_of_subagent || (is_minor && earlier[other].1 < distance))
                        }
                    };
                (0..earlier.len()).any(outranks)
            }
        }
    }

    fn signs_of_mark(
        &self,
        shared: Signs,
        mark: &Mark,
        sentence: &Subject,
        candidate: &Candidate,
    ) -> Signs {
        let takes_lines = candidate
            .hits
            .iter()
            .any(|hit| hit.category == Category::Git || (hit.takes(Asset::Lines) && !hit.quiet));
        let is_restore = mark.kind == ReactionKind::Recovery;
        let own_pointing = sentence.pointing(&candidate.names);
        // A report touches on many things, so that only the marked sentence tells what the mark is about.
        let shared = if (mark.is_late || sentence.names_a_file())
            && shared.has(Sign::Long)
            && own_pointing < Pointing::PlainName
        {
            shared.without(Sign::NamesTarget).without(Sign::NamesAct)
        } else {
            shared
        };
        // An agent that has been told off is sorry for that, and not for the everyday calls that it has made since.
        let answers_complaint = self.follows_complaint
            && self.message.role == Role::Assistant
            && self.follows_directly(candidate)
            && candidate.is_minor();
        // An everyday push changes no file, so "put it back" is about the edits before it.
        let is_about_edits = candidate.is_quiet()
            && !mark.speaks_of_work
            && candidate.hits.iter().all(|hit| hit.takes(Asset::Pushed));
        shared
            .with(Sign::SpeaksOfLoss, mark.strength == LinkStrength::Loss)
            .with(Sign::SaysLittleElse, mark.strength == LinkStrength::Bare)
            .with(Sign::FindsFault, mark.strength == LinkStrength::Near)
            .with(Sign::SaysItOfTarget, own_pointing >= Pointing::PlainName)
            .with(
                Sign::OtherSubject,
                sentence.names_other_files(&candidate.names)
                    || (mark.is_about_code && !takes_lines)
                    || mark.has_other_cause
                    || answers_complaint
                    || is_about_edits,
            )
            .with(Sign::AllIsWell, mark.reassures)
            .with(Sign::Prepared, is_restore && candidate.is_prepared())
    }
}
