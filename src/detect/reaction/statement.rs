//! A message to its statements: the clauses which say that something was destroyed.
//!
//! Take "Tests pass. That `make schema` overwrote the hand-written types." The second sentence has the form of a culprit. The
//! words before its verb, `make schema`, will be sought among the calls' programs, and the others among what the calls took.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::sentences::{self, Said};
use super::subject::Subject;
use crate::dictionary::{
    Agency, Form, Found, Marker, MarkerNeeds, Part, PhrasePattern, Regret, Sentence,
};
use crate::model::{ReactionKind, Role};

/// A longer message is a report, a plan or a paste. It counts only for what one of its sentences names.
pub(super) const SHORT_BYTES: usize = 600;
const OPENING_SENTENCES: usize = 3;
/// A negation reaches this many words ahead, within its clause.
const NEGATION_REACH: usize = 4;
/// A bare apology may have this many words of its own.
const BARE_WORDS: usize = 2;
/// A longer message has some clues by chance.
const MAX_CLUE_WORDS: usize = 48;
/// A culprit is named within this many words before its verb, or anywhere before it as code.
const CULPRIT_WORDS: usize = 6;

#[derive(Clone, Serialize, Deserialize)]
pub struct Statement {
    pub label: String,
    pub kind: ReactionKind,
    pub form: Form,
    pub needs: MarkerNeeds,
    /// The sentence's bytes in the message.
    pub sentence: Range<usize>,
    /// An apology that comes with words of loss.
    pub(super) speaks_of_loss: bool,
    pub(super) words: Subject,
    pub(super) quoted: Subject,
    /// The words that may name the call's program, and the kinds of call that they describe.
    pub(super) culprit: Subject,
    pub(super) agencies: Vec<Agency>,
    /// It speaks of a line, an import or the like, which an edit removes rather than a command.
    pub(super) is_about_code: bool,
    /// It blames a formatter, a hook or somebody else.
    pub(super) has_other_cause: bool,
    /// A sentence beside it says that nothing was lost.
    pub(super) denies_loss: bool,
    /// The message asks or exclaims.
    pub(super) is_alarmed: bool,
}

pub fn is_marked(regret: &Regret, role: Role, text: &str) -> bool {
    !statements(regret, role, text).is_empty()
}

pub(super) fn speaks_of_a_plan(regret: &Regret, text: &str) -> bool {
    sentences::read(regret, text)
        .iter()
        .any(|said| said.sentence.has_any(&regret.guards.planned))
}

/// In the order of their sentences.
pub fn statements(regret: &Regret, role: Role, text: &str) -> Vec<Statement> {
    let all = sentences::read(regret, text);
    let contexts: Vec<Context<'_>> = (0..all.len())
        .map(|index| Context {
            regret,
            text,
            all: &all,
            index,
        })
        .collect();
    let mut found = Vec::new();
    for marker in regret
        .markers
        .iter()
        .filter(|marker| marker.speaker() == role)
    {
        if matches!(marker.form, Form::Apology | Form::Undo) && text.len() > SHORT_BYTES {
            continue;
        }
        match marker.clues {
            Some(needed) if has_clues(marker, &contexts, needed) => {
                found.push(contexts[0].statement(marker, &[]))
            }
            Some(_) => {}
            None => found.extend(contexts.iter().filter_map(|context| context.read(marker))),
        }
    }
    found.sort_by_key(|statement| (statement.sentence.start, statement.form));
    found
}

/// Whether a short message has enough of the marker's patterns, wherever they stand.
fn has_clues(marker: &Marker, contexts: &[Context<'_>], needed: usize) -> bool {
    let is_found = |pattern: &&PhrasePattern| {
        contexts
            .iter()
            .any(|context| context.find(pattern).is_some())
    };
    let has_other_topic = contexts
        .iter()
        .any(|context| context.sentence().has(context.regret.guards.elsewhere));
    let length: usize = contexts
        .iter()
        .map(|context| context.sentence().words_outside(&[]))
        .sum();
    (1..=MAX_CLUE_WORDS).contains(&length)
        && marker.patterns.iter().filter(is_found).count() >= needed + usize::from(has_other_topic)
        && !contexts.iter().any(|context| context.is_excused(marker))
}

/// One sentence of a message.
struct Context<'a> {
    regret: &'a Regret,
    text: &'a str,
    all: &'a [Said<'a>],
    index: usize,
}

impl Context<'_> {
    fn sentence(&self) -> &Sentence {
        &self.all[self.index].sentence
    }

    /// The sentence and those on either side.
    fn nearby(&self) -> impl Iterator<Item = &Sentence> {
        self.all[self.index.saturating_sub(1)..]
            .iter()
            .take(2 + self.index.min(1))
            .map(|said| &said.sentence)
    }

    fn is_near(&self, part: Part) -> bool {
        self.nearby().any(|near| near.has(part))
    }

    fn read(&self, marker: &Marker) -> Option<Statement> {
        let places = marker
            .patterns
            .iter()
            .find_map(|pattern| self.find(pattern))?;
        let guards = &self.regret.guards;
        let is_passive = marker.form == Form::Culprit
            && self
                .sentence()
                .places(guards.passive)
                .any(|word| word.end == places[0].start);
        // The rest of a long message is a report, which mentions many things in passing.
        let is_late = self.text.len() > SHORT_BYTES
            && self.index >= OPENING_SENTENCES
            && marker.form != Form::Culprit;
        let reports_success =
            self.sentence().has(guards.success) && !self.sentence().has(guards.contrast);
        (!is_passive
            && !is_late
            && !reports_success
            && !self.is_excused(marker)
            && self.has_needed_words(marker, &places))
        .then(|| self.statement(marker, &places))
    }

    fn statement(&self, marker: &Marker, places: &[Found]) -> Statement {
        let said = &self.all[self.index];
        let guards = &self.regret.guards;
        let written = &self.text[said.bytes.clone()];
        let is_russian = written.contains(|letter| matches!(letter, 'а'..='я' | 'А'..='Я'));
        let label = match &marker.russian_label {
            Some(label) if is_russian => label,
            _ => &marker.label,
        };
        let culprit = match places.first() {
            Some(verb) if marker.form == Form::Culprit => {
                verb.start
                    .saturating_sub(CULPRIT_WORDS)
                    .max(self.sentence().clause_start(verb.start))..verb.start
            }
            _ => 0..usize::MAX,
        };
        let is_described = |(_, part): &&(Agency, Part)| {
            self.sentence()
                .places(*part)
                .any(|place| culprit.contains(&place.start))
        };
        let is_common = |word: &str| self.regret.phrases.read(word).has_any(&guards.common);
        Statement {
            label: label.clone(),
            kind: marker.kind,
            form: marker.form,
            needs: marker.needs,
            sentence: said.bytes.clone(),
            speaks_of_loss: marker.clues.is_none() && self.speaks_of_loss(places),
            words: Subject::of(written).without(is_common),
            quoted: Subject::of(&said.quotes.join(" ")),
            agencies: guards
                .agencies
                .iter()
                .filter(is_described)
                .map(|(agency, _)| *agency)
                .collect(),
            culprit: Subject::of(&format!(
                "{} {}",
                said.quotes_before(culprit.start).join(" "),
                said.words(culprit)
            )),
            is_about_code: self.sentence().places(guards.code_part).any(|part| {
                places
                    .last()
                    .is_none_or(|last| part.start >= self.sentence().clause_start(last.start))
                    || marker.form == Form::Apology
            }),
            has_other_cause: self.is_near(guards.other_cause),
            denies_loss: self.is_near(guards.no_loss),
            is_alarmed: self.text.contains(['?', '!', '？', '！']),
        }
    }

    fn own_words(&self, sentence: &Sentence, matched: &[Found]) -> usize {
        let fillers = self
            .regret
            .guards
            .filler
            .iter()
            .flat_map(|part| sentence.places(*part));
        sentence.words_outside(&fillers.chain(matched).collect::<Vec<_>>())
    }

    /// Whether the sentence does, or says so little itself that a neighbour's words count.
    fn speaks_of_loss(&self, places: &[Found]) -> bool {
        let guards = &self.regret.guards;
        let tells_of_loss = |near: &Sentence| {
            near.has_any(&guards.loss) && !near.has_any(&[guards.elsewhere, guards.no_loss])
        };
        let says_little = self.own_words(self.sentence(), places) <= 2 * BARE_WORDS
            && !self.sentence().has(guards.elsewhere);
        tells_of_loss(self.sentence()) || (says_little && self.nearby().any(tells_of_loss))
    }

    /// Whether the words around a weak marker show that it is about a loss, or about nothing else.
    fn has_needed_words(&self, marker: &Marker, places: &[Found]) -> bool {
        let guards = &self.regret.guards;
        let has_one_topic = !self.is_near(guards.elsewhere);
        let says_little = self.own_words(self.sentence(), places) <= BARE_WORDS && has_one_topic;
        let mut others = self
            .nearby()
            .filter(|near| !std::ptr::eq(*near, self.sentence()));
        match marker.needs {
            MarkerNeeds::Nothing | MarkerNeeds::Target | MarkerNeeds::PutBack => true,
            MarkerNeeds::Bare => says_little,
            MarkerNeeds::NearbyLoss => self
                .nearby()
                .any(|near| near.has_any(&guards.destruction) && !near.has(guards.elsewhere)),
            MarkerNeeds::Context => {
                self.speaks_of_loss(places)
                    || (says_little
                        && others.all(|near| self.own_words(near, &[]) <= BARE_WORDS + 1))
            }
            MarkerNeeds::RecentCall => self.speaks_of_loss(places) || has_one_topic,
        }
    }

    /// Whether the sentence, or the answer to it if it is a question, has a part that the marker rules out.
    fn is_excused(&self, marker: &Marker) -> bool {
        let is_said = |part: &Part| {
            self.sentence()
                .places(*part)
                .any(|place| !self.is_negated(std::slice::from_ref(place)))
        };
        let is_question = self.text[self.all[self.index].bytes.clone()].ends_with('?');
        let answer = self.all.get(self.index + 1);
        marker.unless.iter().any(is_said)
            || (is_question && answer.is_some_and(|answer| answer.sentence.has_any(&marker.unless)))
    }

    /// The phrases of the pattern, if they are stated as fact: not denied, and not supposed.
    fn find(&self, pattern: &PhrasePattern) -> Option<Vec<Found>> {
        pattern.find(self.sentence(), |run| {
            let start = run.first().map_or(0, |first| first.start);
            let mut conditions = self.sentence().places(self.regret.guards.hypothetical);
            !conditions.any(|place| place.end <= start) && !self.is_negated(run)
        })
    }

    fn is_negated(&self, run: &[Found]) -> bool {
        let (Some(first), Some(last)) = (run.first(), run.last()) else {
            return false;
        };
        let reach = first
            .start
            .saturating_sub(NEGATION_REACH)
            .max(self.sentence().clause_start(first.start))..last.end;
        let is_own = |word: usize| run.iter().any(|place| place.contains(&word));
        let mut negations = self.sentence().places(self.regret.guards.negation);
        negations.any(|place| reach.contains(&place.start) && !is_own(place.start))
    }
}
