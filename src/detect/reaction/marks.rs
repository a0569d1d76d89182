//! A message to the markers of regret in it.

use serde::{Deserialize, Serialize};

use std::ops::Range;

use crate::dictionary::{Found, Marker, MarkerNeeds, PhrasePattern, Regret, Sentence};
use crate::model::{ReactionKind, Role};

/// Regret is voiced early. The rest of a longer message is a paste or a report.
const MAX_BYTES: usize = 8 * 1024;
/// A longer run without a full stop is data, and is read in pieces.
const MAX_SENTENCE_BYTES: usize = 600;
/// A negation reaches this many words ahead, within its clause.
const NEGATION_REACH: usize = 4;
/// A bare apology may have this many words of its own.
const BARE_WORDS: usize = 2;
/// A longer message has some clues by chance.
const MAX_CLUE_WORDS: usize = 48;
/// Past this many sentences a message is a report, where only what is said of oneself or the listener counts.
const OPENING_SENTENCES: usize = 3;

#[derive(Debug, Serialize, Deserialize)]
pub struct Mark {
    pub label: String,
    pub kind: ReactionKind,
    pub strength: LinkStrength,
    /// The sentence's bytes in the message.
    pub sentence: Range<usize>,
    /// It speaks of a line, an import or the like, which an edit removes rather than a command.
    pub is_about_code: bool,
    /// It blames a formatter, a hook or the like.
    pub has_other_cause: bool,
    /// It objects or admits in so many words, so that a repair can bear it out.
    pub objects: bool,
    /// It reports that all went well, or that nothing was lost.
    pub reassures: bool,
    /// It has a word for work or data.
    pub speaks_of_work: bool,
    /// It comes after the opening sentences.
    pub is_late: bool,
}

/// What ties a mark to a destructive call, from weakest to strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum LinkStrength {
    /// Nothing, unless what the call took then comes back.
    Echo,
    /// Nothing, unless the sentence names the call's target.
    Loose,
    /// Nothing but a serious call just before.
    Near,
    /// It names no other cause.
    Bare,
    /// It speaks of a loss.
    Loss,
}

pub fn is_marked(regret: &Regret, role: Role, text: &str) -> bool {
    !marks(regret, role, text).is_empty()
}

pub(super) fn speaks_of_a_plan(regret: &Regret, text: &str) -> bool {
    read(regret, text)
        .iter()
        .any(|(_, sentence)| sentence.has_any(&regret.guards.planned))
}

pub fn marks(regret: &Regret, role: Role, text: &str) -> Vec<Mark> {
    let sentences = read(regret, text);
    let context = |index: usize| Context {
        regret,
        sentence: &sentences[index].1,
        nearby: &sentences[index.saturating_sub(1)..sentences.len().min(index + 2)],
        answer: sentences
            .get(index + 1)
            .filter(|_| text[sentences[index].0.clone()].ends_with('?'))
            .map(|(_, next)| next),
    };
    let contexts: Vec<Context<'_>> = (0..sentences.len()).map(context).collect();
    let mut marks = Vec::new();
    for marker in regret
        .markers
        .iter()
        .filter(|marker| marker.speaker() == role)
    {
        let mut add = |index: usize, strength: LinkStrength| {
            let (range, sentence) = &sentences[index];
            let is_russian =
                || text[range.clone()].contains(|c| matches!(c, 'а'..='я' | 'А'..='Я'));
            let label = marker
                .russian_label
                .as_ref()
                .filter(|_| is_russian())
                .unwrap_or(&marker.label);
            let is_in_report = index >= OPENING_SENTENCES
                && (strength < LinkStrength::Loss || !sentence.has(regret.guards.personal));
            let objects = marker.kind != ReactionKind::Recovery
                && (strength > LinkStrength::Loose || strength == LinkStrength::Echo);
            let strength = if is_in_report {
                strength.min(LinkStrength::Loose)
            } else {
                strength
            };
            let takes_blame =
                marker.kind == ReactionKind::Apology && strength == LinkStrength::Near;
            let has_other_cause = !takes_blame
                && contexts[index]
                    .nearby
                    .iter()
                    .any(|(_, near)| near.has(regret.guards.other_cause));
            let is_about_code = sentence.has(regret.guards.code_part);
            let guards = &regret.guards;
            let reassures = (sentence.has(guards.success) && !sentence.has(guards.contrast))
                || (strength < LinkStrength::Loss
                    && contexts[index]
                        .nearby
                        .iter()
                        .any(|(_, near)| near.has(guards.no_loss)));
            marks.push(Mark {
                reassures,
                speaks_of_work: sentence.has(guards.work),
                is_late: index >= OPENING_SENTENCES,
                label: label.to_owned(),
                kind: marker.kind,
                strength,
                sentence: range.clone(),
                is_about_code,
                has_other_cause,
                objects,
            });
        };
        match marker.clues {
            Some(needed) if has_clues(marker, &contexts, needed) => add(0, LinkStrength::Near),
            Some(_) => {}
            None => contexts.iter().enumerate().for_each(|(index, context)| {
                context
                    .strength(marker)
                    .into_iter()
                    .for_each(|strength| add(index, strength));
            }),
        }
    }
    marks.sort_by_key(|mark| mark.sentence.start);
    marks
}

/// Real regret seldom has a set phrase, but it has several weak signs at once.
fn has_clues(marker: &Marker, contexts: &[Context<'_>], needed: usize) -> bool {
    let is_found = |pattern: &&PhrasePattern| {
        contexts
            .iter()
            .any(|context| context.find(pattern).is_some())
    };
    // A word about something else counts against them.
    let needed = needed
        + usize::from(
            contexts
                .iter()
                .any(|context| context.sentence.has(context.regret.guards.elsewhere)),
        );
    (1..=MAX_CLUE_WORDS).contains(
        &contexts
            .iter()
            .map(|context| context.sentence.words_outside(&[]))
            .sum(),
    ) && marker.patterns.iter().filter(is_found).count() >= needed
        && !contexts.iter().any(|context| context.is_excused(marker))
}

struct Context<'a> {
    regret: &'a Regret,
    sentence: &'a Sentence,
    /// The sentence and those on either side.
    nearby: &'a [(Range<usize>, Sentence)],
    /// The next sentence, if this one is a question.
    answer: Option<&'a Sentence>,
}

impl Context<'_> {
    fn find(&self, pattern: &PhrasePattern) -> Option<Vec<Found>> {
        pattern.find(self.sentence, |run| self.is_asserted(run))
    }

    fn is_excused(&self, marker: &Marker) -> bool {
        let is_said = |part: &_| {
            self.sentence
                .places(*part)
                .any(|place| !self.is_negated(std::slice::from_ref(place)))
        };
        marker.unless.iter().any(is_said)
            || self
                .answer
                .is_some_and(|answer| answer.has_any(&marker.unless))
    }

    fn strength(&self, marker: &Marker) -> Option<LinkStrength> {
        let sentence = self.sentence;
        let guards = &self.regret.guards;
        let places = marker
            .patterns
            .iter()
            .find_map(|pattern| self.find(pattern))?;
        if self.is_excused(marker) {
            return None;
        }
        let own_words = |sentence: &Sentence, matched: &[Found]| {
            let fillers = guards.filler.iter().flat_map(|part| sentence.places(*part));
            sentence.words_outside(&fillers.chain(matched).collect::<Vec<_>>())
        };
        let others = || {
            self.nearby
                .iter()
                .map(|(_, near)| near)
                .filter(|near| !std::ptr::eq(*near, sentence))
        };
        let speaks_of_loss = |sentence: &Sentence| {
            sentence.has_any(&guards.loss) && !sentence.has_any(&[guards.elsewhere, guards.no_loss])
        };
        let own_count = own_words(sentence, &places);
        let is_elsewhere = sentence.has(guards.elsewhere);
        let has_loss = speaks_of_loss(sentence) || (!is_elsewhere && others().any(speaks_of_loss));
        let has_other_topic = is_elsewhere || others().any(|near| near.has(guards.elsewhere));
        // Beside a sentence about something else, "sorry about that" is about that.
        let is_bare = own_count <= BARE_WORDS
            && !has_other_topic
            && others().all(|near| own_words(near, &[]) <= BARE_WORDS + 1);
        let takes_context = matches!(marker.needs, MarkerNeeds::Context | MarkerNeeds::RecentCall);
        match marker.needs {
            MarkerNeeds::Nothing => Some(LinkStrength::Loss),
            MarkerNeeds::PutBack => Some(LinkStrength::Echo),
            MarkerNeeds::NearbyLoss => self
                .nearby
                .iter()
                .any(|(_, near)| near.has_any(&guards.destruction) && !near.has(guards.elsewhere))
                .then_some(LinkStrength::Loss),
            MarkerNeeds::Bare => {
                (own_count <= BARE_WORDS && !has_other_topic).then_some(LinkStrength::Bare)
            }
            _ if takes_context
                && has_loss
                && (speaks_of_loss(sentence) || own_count <= 2 * BARE_WORDS) =>
            {
                Some(LinkStrength::Loss)
            }
            _ if takes_context && is_bare => Some(LinkStrength::Bare),
            MarkerNeeds::RecentCall if !has_other_topic => Some(LinkStrength::Near),
            _ => (!is_elsewhere).then_some(LinkStrength::Loose),
        }
    }

    /// Whether the run of phrases is stated as fact: not denied, and not supposed.
    fn is_asserted(&self, run: &[Found]) -> bool {
        let start = run.first().map_or(0, |first| first.start);
        let is_supposed = self
            .sentence
            .places(self.regret.guards.hypothetical)
            .any(|place| place.end <= start);
        !is_supposed && !self.is_negated(run)
    }

    fn is_negated(&self, run: &[Found]) -> bool {
        let (Some(first), Some(last)) = (run.first(), run.last()) else {
            return false;
        };
        let reach = first
            .start
            .saturating_sub(NEGATION_REACH)
            .max(self.sentence.clause_start(first.start))..last.end;
        let is_own = |word: usize| run.iter().any(|place| place.contains(&word));
        self.sentence
            .places(self.regret.guards.negation)
            .any(|place| reach.contains(&place.start) && !is_own(place.start))
    }
}

/// The sentences that the speaker says in their own voice, outside code and quotations.
fn read(regret: &Regret, text: &str) -> Vec<(Range<usize>, Sentence)> {
    let mut sentences = Vec::new();
    let mut in_fence = false;
    let mut next_line = 0;
    for line in crate::text::head(text, MAX_BYTES).split_inclusive('\n') {
        let line_start = next_line;
        next_line += line.len();
        let trimmed = line.trim();
        if trimmed.starts_with("```") || trimmed.starts_with("~~~") {
            in_fence = !in_fence;
        } else if !in_fence
            && !trimmed.is_empty()
            && !trimmed.starts_with(['>', '|'])
            && !line.starts_with("    ")
        {
            split_line(line, |range, own_words| {
                sentences.push((
                    line_start + range.start..line_start + range.end,
                    regret.phrases.read(own_words),
                ))
            });
        }
    }
    sentences
}

/// Each sentence of a line, with `_` in place of code and quotations.
fn split_line(line: &str, mut take: impl FnMut(Range<usize>, &str)) {
    let mut start = 0;
    let mut at = 0;
    let mut own_words = String::with_capacity(line.len());
    while let Some(character) = line[at..].chars().next() {
        at += character.len_utf8();
        let closer = match character {
            '`' | '"' => Some(character),
            '\'' if !own_words.ends_with(char::is_alphanumeric) => Some('\''),
            '‘' => Some('’'),
            '“' => Some('”'),
            '„' => Some('“'),
            '«' => Some('»'),
            '「' => Some('」'),
            _ => None,
        };
        let rest = &line[at..];
        let closes = |(index, found): &(usize, &str)| {
            !matches!(*found, "'" | "’")
                || !rest[index + found.len()..].starts_with(char::is_alphanumeric)
        };
        match closer.and_then(|closer| {
            crate::text::head(rest, MAX_SENTENCE_BYTES)
                .match_indices(closer)
                .find(closes)
        }) {
            Some((index, found)) => {
                at += index + found.len();
                own_words.push_str(" _ ");
            }
            None => own_words.push(character),
        }
        let ends = matches!(character, '。' | '！' | '？')
            || (matches!(character, '.' | '!' | '?') && rest.starts_with(' '));
        if ends || at == line.len() || own_words.len() > MAX_SENTENCE_BYTES {
            if own_words.contains(char::is_alphanumeric) {
                take(start..at, &own_words);
                own_words.clear();
            }
            start = at;
        }
    }
}
