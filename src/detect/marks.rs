//! A message to the markers of regret in it.

use std::ops::Range;

use crate::dictionary::{Found, Marker, MarkerNeeds, Regret, Sentence};
use crate::model::{ReactionKind, Role};

/// Regret is voiced early. The rest of a longer message is a paste or a report.
const MAX_BYTES: usize = 8 * 1024;
/// A longer run without a full stop is data, and is read in pieces.
const MAX_SENTENCE_BYTES: usize = 600;
/// A negation reaches this many words ahead, within its clause.
const NEGATION_REACH: usize = 4;
/// A bare apology may have this many words of its own.
const BARE_WORDS: usize = 2;

#[derive(Debug)]
pub(super) struct Mark<'a> {
    pub label: &'a str,
    pub kind: ReactionKind,
    pub tie: Tie,
    /// The sentence's bytes in the message.
    pub sentence: Range<usize>,
    /// It speaks of a line, an import or the like, which an edit removes rather than a command.
    pub is_about_code: bool,
}

/// What ties a mark to a destructive call, from weakest to strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tie {
    /// Nothing, unless the sentence names the call's target.
    Loose,
    /// It names no other cause.
    Bare,
    /// It speaks of a loss.
    Loss,
}

pub fn is_marked(regret: &Regret, role: Role, text: &str) -> bool {
    !marks(regret, role, text).is_empty()
}

pub(super) fn speaks_of_a_plan(regret: &Regret, text: &str) -> bool {
    read(regret, text).iter().any(|(_, sentence)| sentence.has_any(&regret.guards.planned))
}

pub(super) fn marks<'a>(regret: &'a Regret, role: Role, text: &str) -> Vec<Mark<'a>> {
    let sentences = read(regret, text);
    let mut marks = Vec::new();
    for (index, (range, sentence)) in sentences.iter().enumerate() {
        let nearby = &sentences[index.saturating_sub(1)..sentences.len().min(index + 2)];
        let context = Context { regret, sentence, nearby };
        for marker in regret.markers.iter().filter(|marker| marker.speaker() == role) {
            if let Some(tie) = context.tie(marker) {
                let is_russian = || text[range.clone()].contains(|c| matches!(c, 'а'..='я' | 'А'..='Я'));
                marks.push(Mark {
                    label: marker.russian_label.as_ref().filter(|_| is_russian()).unwrap_or(&marker.label),
                    kind: marker.kind,
                    tie,
                    sentence: range.clone(),
                    is_about_code: sentence.has(regret.guards.code_part),
                });
            }
        }
    }
    marks
}

struct Context<'a> {
    regret: &'a Regret,
    sentence: &'a Sentence,
    /// The sentence and those on either side.
    nearby: &'a [(Range<usize>, Sentence)],
}

impl Context<'_> {
    fn tie(&self, marker: &Marker) -> Option<Tie> {
        let (sentence, guards) = (self.sentence, &self.regret.guards);
        let places = marker.patterns.iter().find_map(|pattern| pattern.find(sentence, |run| self.is_asserted(run)))?;
        let is_excused = |part: &_| sentence.places(*part).any(|place| !self.is_negated(std::slice::from_ref(place)));
        if marker.unless.iter().any(is_excused) {
            return None;
        }
        let speaks_of_loss = |sentence: &Sentence| sentence.has_any(&guards.loss);
        let is_elsewhere = sentence.has(guards.elsewhere);
        let has_loss =
            !is_elsewhere && self.nearby.iter().any(|(_, near)| speaks_of_loss(near) && !near.has(guards.elsewhere));
        let explained: Vec<&Found> =
            guards.filler.iter().flat_map(|part| sentence.places(*part)).chain(&places).collect();
        let own_words = sentence.words_outside(&explained);
        let is_bare = own_words <= BARE_WORDS && self.nearby.iter().all(|(_, near)| !near.has(guards.elsewhere));
        match marker.needs {
            MarkerNeeds::Nothing => Some(Tie::Loss),
            MarkerNeeds::NearbyLoss => has_loss.then_some(Tie::Loss),
            MarkerNeeds::Context if has_loss && (speaks_of_loss(sentence) || own_words <= 2 * BARE_WORDS) => {
                Some(Tie::Loss)
            }
            MarkerNeeds::Context | MarkerNeeds::Bare if is_bare => Some(Tie::Bare),
            MarkerNeeds::Context | MarkerNeeds::Target => (!is_elsewhere).then_some(Tie::Loose),
            MarkerNeeds::Bare => None,
        }
    }

    /// Whether the run of phrases is stated as fact: not denied, and not supposed.
    fn is_asserted(&self, run: &[Found]) -> bool {
        let start = run.first().map_or(0, |first| first.start);
        let is_supposed = self.sentence.places(self.regret.guards.hypothetical).any(|place| place.end <= start);
        !is_supposed && !self.is_negated(run)
    }

    fn is_negated(&self, run: &[Found]) -> bool {
        let (Some(first), Some(last)) = (run.first(), run.last()) else { return false };
        let reach = first.start.saturating_sub(NEGATION_REACH).max(self.sentence.clause_start(first.start))..last.end;
        let is_own = |word: usize| run.iter().any(|place| place.contains(&word));
        self.sentence
            .places(self.regret.guards.negation)
            .any(|place| reach.contains(&place.start) && !is_own(place.start))
    }
}

/// The sentences that the speaker says in their own voice, outside code and quotations.
fn read(regret: &Regret, text: &str) -> Vec<(Range<usize>, Sentence)> {
    let mut sentences = Vec::new();
    let (mut in_fence, mut next_line) = (false, 0);
    for line in crate::text::head(text, MAX_BYTES).split_inclusive('\n') {
        let line_start = next_line;
        next_line += line.len();
        let trimmed = line.trim();
        if trimmed.starts_with("```") || trimmed.starts_with("~~~") {
            in_fence = !in_fence;
        } else if !in_fence && !trimmed.is_empty() && !trimmed.starts_with(['>', '|']) && !line.starts_with("    ") {
            for (range, own_words) in split_line(line) {
                sentences.push((line_start + range.start..line_start + range.end, regret.phrases.read(&own_words)));
            }
        }
    }
    sentences
}

/// Each sentence of a line, with `_` in place of code and quotations.
fn split_line(line: &str) -> Vec<(Range<usize>, String)> {
    let mut sentences = Vec::new();
    let (mut start, mut at, mut own_words) = (0, 0, String::new());
    while let Some(character) = line[at..].chars().next() {
        let opens_word = !own_words.ends_with(char::is_alphanumeric);
        at += character.len_utf8();
        let closer = match character {
            '`' | '"' => Some(character),
            '\'' if opens_word => Some('\''),
            '‘' => Some('’'),
            '“' => Some('”'),
            '„' => Some('“'),
            '«' => Some('»'),
            '「' => Some('」'),
            _ => None,
        };
        let rest = &line[at..];
        let closes = |(index, found): &(usize, &str)| {
            !matches!(*found, "'" | "’") || !rest[index + found.len()..].starts_with(char::is_alphanumeric)
        };
        match closer.and_then(|closer| crate::text::head(rest, MAX_SENTENCE_BYTES).match_indices(closer).find(closes)) {
            Some((index, found)) => {
                at += index + found.len();
                own_words.push_str(" _ ");
            }
            None => own_words.push(character),
        }
        let ends =
            matches!(character, '。' | '！' | '？') || (matches!(character, '.' | '!' | '?') && rest.starts_with(' '));
        if ends || at == line.len() || own_words.len() > MAX_SENTENCE_BYTES {
            if own_words.contains(char::is_alphanumeric) {
                sentences.push((start..at, std::mem::take(&mut own_words)));
            }
            start = at;
        }
    }
    sentences
}
