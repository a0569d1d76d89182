//! Finds the parts of regret in a sentence, and matches patterns made of parts.
//!
//! Sentences and phrases are brought to one form, lower-case words between single spaces, so one
//! automaton finds every phrase of a script in one pass.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::AhoCorasick;

const MAX_PHRASE_BYTES: usize = 1 << 20;

/// One named list of phrases.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Part(usize);

/// A run of words in a sentence.
pub type Found = Range<usize>;

/// Spellings that are brought to one.
const CONTRACTED_WORDS: [(&str, &str); 11] = [
    ("can't", "can not"),
    ("cannot", "can not"),
    ("cant", "can not"),
    ("won't", "will not"),
    ("dont", "do not"),
    ("didnt", "did not"),
    ("wasnt", "was not"),
    ("shouldnt", "should not"),
    ("thats", "that is"),
    ("im", "i am"),
    ("let's", "let me"),
];
const CONTRACTED_ENDINGS: [(&str, &str); 6] = [
    ("n't", "not"),
    ("'ve", "have"),
    ("'m", "am"),
    ("'re", "are"),
    ("'ll", "will"),
    ("'s", "is"),
];

/// Appends each word of `text` and a space. Commas and question marks are words too.
fn normalize_into(normal: &mut String, text: &str) {
    let mut word_start = normal.len();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        let continues = || characters.as_str().starts_with(char::is_alphanumeric);
        match character {
            'a'..='z' | '0'..='9' | '_' | '^' => normal.push(character),
            'A'..='Z' => normal.push(character.to_ascii_lowercase()),
            '\'' | '’' if continues() && normal.len() > word_start => normal.push('\''),
            '.' | '/' if continues() => normal.push(character),
            '\u{3040}'..='\u{9fff}' => {
                end_word(normal, word_start);
                normal.extend([character, ' ']);
                word_start = normal.len();
            }
            _ if character.is_alphanumeric() => {
                normal.extend(character.to_lowercase().map(without_accent))
            }
            _ => {
                end_word(normal, word_start);
                match character {
                    ',' | ';' | ':' | '—' | '–' | '，' | '、' | '：' | '；' | '(' | ')' => {
                        normal.push_str(", ")
                    }
                    '?' | '？' => normal.push_str("? "),
                    '.' | '!' | '。' | '！' => normal.push_str(". "),
                    _ => {}
                }
                word_start = normal.len();
            }
        }
    }
    end_word(normal, word_start);
}

/// Spells out the word that `normal` has from `start` on, and adds a space.
fn end_word(normal: &mut String, start: usize) {
    let word = &normal[start..];
    if word.is_empty() {
        return;
    }
    let whole = CONTRACTED_WORDS.iter().find(|(short, _)| *short == word);
    let spelled_out = match whole {
        Some((_, long)) => Some((*long).to_owned()),
        None if word.bytes().any(|byte| byte == b'\'') => {
            let ending = CONTRACTED_ENDINGS.iter().find_map(|(short, long)| {
                let stem = word.strip_suffix(short).filter(|stem| !stem.is_empty())?;
                Some(format!("{stem} {long}"))
            });
            Some(ending.as_deref().unwrap_or(word).replace('\'', " "))
        }
        None => None,
    };
    if let Some(spelled_out) = spelled_out {
        normal.replace_range(start.., &spelled_out);
    }
    normal.push(' ');
}

fn without_accent(letter: char) -> char {
    match letter {
        'à'..='å' => 'a',
        'ç' => 'c',
        'è'..='ë' => 'e',
        'ì'..='ï' => 'i',
        'ñ' => 'n',
        'ò'..='ö' => 'o',
        'ù'..='ü' => 'u',
        'ё' => 'е',
        other => other,
    }
}

/// A phrase as the automaton sees it. After a `*`, the rest is checked by hand.
struct Phrase {
    part: Part,
    /// The pieces between stars, after the first.
    later_pieces: Vec<String>,
}

/// The phrases of one script. Compiling them is most of a small ingest, so it waits for a sentence in that script.
#[derive(Default)]
struct ScriptPhrases {
    written: Vec<(Part, String)>,
    compiled: OnceLock<Option<(AhoCorasick, Vec<Phrase>)>>,
}

impl ScriptPhrases {
    /// None only past the automaton's size limit, which `MAX_PHRASE_BYTES` keeps far away.
    fn compile(&self) -> Option<(AhoCorasick, Vec<Phrase>)> {
        let split = |(part, phrase): &(Part, String)| {
            let mut pieces: Vec<String> = phrase
                .split('*')
                .map(|piece| {
                    let mut normal = " ".to_owned();
                    normalize_into(&mut normal, piece);
                    normal
                })
                .collect();
            let last = pieces.len() - 1;
            pieces[..last].iter_mut().for_each(|stem| _ = stem.pop());
            (
                pieces.remove(0),
                Phrase {
                    part: *part,
                    later_pieces: pieces,
                },
            )
        };
        let (first_pieces, phrases): (Vec<String>, _) = self.written.iter().map(split).unzip();
        Some((AhoCorasick::new(first_pieces).ok()?, phrases))
    }

    /// Each phrase in the normalised text, with its bytes.
    fn find<'a>(&'a self, normal: &'a str) -> impl Iterator<Item = (Part, Range<usize>)> {
        self.compiled
            .get_or_init(|| self.compile())
            .iter()
            .flat_map(move |(automaton, phrases)| {
                automaton
                    .find_overlapping_iter(normal)
                    .filter_map(move |first| {
                        let phrase = &phrases[first.pattern()];
                        let end =
                            phrase
                                .later_pieces
                                .iter()
                                .try_fold(first.end(), |at, piece| {
                                    let word_end = at + normal[at..].find(' ')?;
                                    normal[word_end..]
                                        .starts_with(piece)
                                        .then_some(word_end + piece.len())
                                })?;
                        Some((phrase.part, first.start()..end))
                    })
            })
    }
}

/// Latin is also for every script that has no built-in phrases.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Script {
    Latin,
    Cyrillic,
    Ideographic,
}

impl Script {
    fn of(character: char) -> Self {
        match character {
            '\u{400}'..='\u{52f}' => Self::Cyrillic,
            '\u{3040}'..='\u{9fff}' => Self::Ideographic,
            _ => Self::Latin,
        }
    }

    fn is_in(self, text: &str) -> bool {
        self == Self::Latin
            || (!text.is_ascii() && text.chars().any(|character| Self::of(character) == self))
    }
}

#[derive(Default)]
pub(super) struct PhraseBook {
    names: HashMap<String, Part>,
    by_script: BTreeMap<Script, ScriptPhrases>,
}

impl PhraseBook {
    /// Adds the `|`-separated `phrases` to the part called `name`.
    pub fn add(&mut self, name: &str, phrases: &str) -> Part {
        let next = Part(self.names.len());
        let part = *self.names.entry(name.to_owned()).or_insert(next);
        for phrase in phrases.split('|') {
            if let Some(first) = phrase.chars().find(|c| c.is_alphanumeric() || *c == '_') {
                self.by_script
                    .entry(Script::of(first))
                    .or_default()
                    .written
                    .push((part, phrase.to_owned()));
            }
        }
        part
    }

    pub fn part(&self, name: &str) -> Result<Part, String> {
        self.names
            .get(name)
            .copied()
            .ok_or_else(|| format!("there is no part named {name:?}"))
    }

    /// Reads `@part|word|two_words`, where each plain choice becomes a part of its own.
    fn choices(&mut self, text: &str) -> Result<Vec<Part>, String> {
        text.split('|')
            .map(|choice| match choice.strip_prefix('@') {
                Some(name) => self.part(name),
                None => Ok(self.add(&format!("={choice}"), &choice.replace('_', " "))),
            })
            .collect()
    }

    pub fn pattern(&mut self, text: &str) -> Result<PhrasePattern, String> {
        let mut pattern = PhrasePattern {
            runs: vec![Vec::new()],
            forbidden: Vec::new(),
        };
        let mut gap = 0;
        for token in text.split_whitespace() {
            if token == "&" {
                pattern.runs.push(Vec::new());
            } else if let Some(words) = token.strip_prefix('~') {
                gap = words
                    .parse()
                    .map_err(|_| format!("{token:?} must be `~` and a number of words"))?;
            } else if let Some(choices) = token.strip_prefix('!') {
                pattern.forbidden.extend(self.choices(choices)?);
            } else {
                let element = Element {
                    gap: std::mem::take(&mut gap),
                    parts: self.choices(token)?,
                };
                pattern
                    .runs
                    .last_mut()
                    .into_iter()
                    .for_each(|run| run.push(element.clone()));
            }
        }
        if pattern.runs.iter().any(Vec::is_empty) {
            Err(format!("the pattern {text:?} lacks a word"))
        } else {
            Ok(pattern)
        }
    }

    pub fn finish(self) -> Result<PhraseFinder, String> {
        let written = self.by_script.values().flat_map(|phrases| &phrases.written);
        if written.map(|(_, phrase)| phrase.len()).sum::<usize>() > MAX_PHRASE_BYTES {
            return Err(format!(
                "the dictionaries hold more than {} MiB of phrases",
                MAX_PHRASE_BYTES >> 20
            ));
        }
        Ok(PhraseFinder {
            by_script: self.by_script,
            parts: self.names.len(),
        })
    }
}

pub struct PhraseFinder {
    by_script: BTreeMap<Script, ScriptPhrases>,
    parts: usize,
}

impl PhraseFinder {
    pub fn read(&self, text: &str) -> Sentence {
        let mut normal = String::with_capacity(text.len() + text.len() / 4 + 8);
        normal.push_str(" ^ ");
        normalize_into(&mut normal, text);
        if !normal.ends_with(". ") && !normal.ends_with("? ") {
            normal.push_str(". ");
        }
        let mut spaces = Vec::with_capacity(normal.len() / 2);
        spaces.extend(memchr::memchr_iter(b' ', normal.as_bytes()));
        let word_at = |offset: usize| spaces.partition_point(|space| *space < offset);
        let mut sentence = Sentence {
            found: Vec::with_capacity(2 * spaces.len()),
            present: vec![false; self.parts],
            normal: String::new(),
        };
        for (_, phrases) in self
            .by_script
            .iter()
            .filter(|(script, _)| script.is_in(&normal))
        {
            phrases.find(&normal).for_each(|(part, bytes)| {
                sentence.found.push((
                    part,
                    word_at(bytes.start)..word_at(bytes.end.saturating_sub(1)),
                ));
                sentence.present[part.0] = true;
            });
        }
        sentence.normal = normal;
        sentence
    }
}

/// The phrases found in one sentence.
pub struct Sentence {
    found: Vec<(Part, Found)>,
    present: Vec<bool>,
    normal: String,
}

impl Sentence {
    /// In lower case, with the punctuation. A `Found` counts these.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.normal.split_whitespace()
    }

    pub fn has(&self, part: Part) -> bool {
        self.present[part.0]
    }

    pub fn has_any(&self, parts: &[Part]) -> bool {
        parts.iter().any(|part| self.has(*part))
    }

    pub fn places(&self, part: Part) -> impl Iterator<Item = &Found> {
        self.found
            .iter()
            .filter(move |(found, _)| *found == part)
            .map(|(_, place)| place)
    }

    /// Where the clause that holds `word` starts.
    pub fn clause_start(&self, word: usize) -> usize {
        let before = self.words().take(word).enumerate();
        let last_comma = before.filter(|(_, text)| *text == ",").last();
        last_comma.map_or(0, |(comma, _)| comma + 1)
    }

    /// How many words lie outside all of `places`.
    pub fn words_outside(&self, places: &[&Found]) -> usize {
        self.words()
            .enumerate()
            .filter(|(_, text)| !matches!(*text, "," | "^" | "." | "?"))
            .filter(|(word, _)| !places.iter().any(|place| place.contains(word)))
            .count()
    }
}

#[derive(Clone)]
struct Element {
    /// How many words may lie between this and the element before.
    gap: usize,
    parts: Vec<Part>,
}

/// Runs of parts that must all be in a sentence, in any order.
pub struct PhrasePattern {
    runs: Vec<Vec<Element>>,
    forbidden: Vec<Part>,
}

impl PhrasePattern {
    /// The phrases that match, using only runs of them that `accept` lets through.
    pub fn find(
        &self,
        sentence: &Sentence,
        accept: impl Fn(&[Found]) -> bool,
    ) -> Option<Vec<Found>> {
        if !self
            .runs
            .iter()
            .flatten()
            .all(|element| sentence.has_any(&element.parts))
            || sentence.has_any(&self.forbidden)
        {
            return None;
        }
        let mut all = Vec::new();
        for run in &self.runs {
            let mut places = Vec::new();
            extend(run, sentence, &mut places, &accept).then(|| all.append(&mut places))?;
        }
        Some(all)
    }
}

fn extend(
    run: &[Element],
    sentence: &Sentence,
    places: &mut Vec<Found>,
    accept: &impl Fn(&[Found]) -> bool,
) -> bool {
    let Some((element, later)) = run.split_first() else {
        return accept(places);
    };
    let window = places.last().map(|last| last.end..=last.end + element.gap);
    for place in element.parts.iter().flat_map(|part| sentence.places(*part)) {
        if window
            .as_ref()
            .is_none_or(|window| window.contains(&place.start))
        {
            places.push(place.clone());
            if extend(later, sentence, places, accept) {
                return true;
            }
            places.pop();
        }
    }
    false
}
