//! A message to the sentences that its speaker says in their own voice.

use std::ops::Range;

use crate::dictionary::{Regret, Sentence};

/// Regret is voiced early. The rest of a longer message is a paste or a report.
const MAX_BYTES: usize = 8 * 1024;
/// A longer run without a full stop is data, and is read in pieces.
const MAX_SENTENCE_BYTES: usize = 600;

pub(super) struct Said<'a> {
    /// Its place in the message.
    pub bytes: Range<usize>,
    /// With `_` in place of each quotation and piece of code.
    pub sentence: Sentence,
    pub quotes: Vec<&'a str>,
}

impl Said<'_> {
    pub fn quotes_before(&self, word: usize) -> &[&str] {
        let count = self
            .sentence
            .words()
            .take(word)
            .filter(|word| *word == "_")
            .count();
        &self.quotes[..count.min(self.quotes.len())]
    }

    /// The words in this range, with the quotations put back.
    pub fn words(&self, range: Range<usize>) -> String {
        let mut quotes = self.quotes.iter();
        let all = self.sentence.words().map(|word| {
            if word == "_" {
                quotes.next().unwrap_or(&"")
            } else {
                word
            }
        });
        all.take(range.end)
            .skip(range.start)
            .collect::<Vec<_>>()
            .join(" ")
    }
}

/// Leaves out code blocks, block quotes and tables.
pub(super) fn read<'a>(regret: &Regret, text: &'a str) -> Vec<Said<'a>> {
    let mut sentences = Vec::new();
    let mut in_fence = false;
    let mut line_start = 0;
    for line in crate::text::head(text, MAX_BYTES).split_inclusive('\n') {
        let trimmed = line.trim();
        if trimmed.starts_with("```") || trimmed.starts_with("~~~") {
            in_fence = !in_fence;
        } else if !in_fence
            && !trimmed.is_empty()
            && !trimmed.starts_with(['>', '|'])
            && !line.starts_with("    ")
        {
            split_line(line, |range, own_words, quotes| {
                let bytes = line_start + range.start..line_start + range.end;
                sentences.push(Said {
                    bytes,
                    sentence: regret.phrases.read(own_words),
                    quotes,
                });
            });
        }
        line_start += line.len();
    }
    sentences
}

/// Each sentence of a line, with `_` in place of code and quotations.
fn split_line<'a>(line: &'a str, mut take: impl FnMut(Range<usize>, &str, Vec<&'a str>)) {
    let mut quotes = Vec::new();
    let mut start = 0;
    let mut at = 0;
    let mut own_words = String::with_capacity(line.len());
    loop {
        // A run of letters and spaces neither quotes nor ends anything. Its last one is left for the checks below.
        let room = MAX_SENTENCE_BYTES.saturating_sub(own_words.len());
        let plain = line[at..]
            .bytes()
            .take(room)
            .take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b' ');
        let run_end = at + plain.count().saturating_sub(1);
        own_words.push_str(&line[at..run_end]);
        at = run_end;
        let Some(character) = line[at..].chars().next() else {
            return;
        };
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
                quotes.push(&rest[..index]);
            }
            None => own_words.push(character),
        }
        let ends = matches!(character, '。' | '！' | '？')
            || (matches!(character, '.' | '!' | '?') && rest.starts_with(' '));
        if ends || at == line.len() || own_words.len() > MAX_SENTENCE_BYTES {
            if own_words.contains(char::is_alphanumeric) {
                take(start..at, &own_words, std::mem::take(&mut quotes));
                own_words.clear();
            }
            start = at;
        }
    }
}
