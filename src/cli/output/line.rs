//! One styled line. Whatever is put into it has its control characters made visible.

use std::fmt;

use anstyle::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::PLAIN;
use crate::text::visible;

#[derive(Debug, Default, Clone)]
pub struct Line(Vec<(Style, String)>);

impl Line {
    pub fn styled(style: Style, text: impl ToString) -> Self {
        Self::default().with(style, text)
    }

    pub fn spaces(count: usize) -> Self {
        Self(vec![(PLAIN, " ".repeat(count))])
    }

    /// Adds text, with each line break and the indentation after it as one mark.
    pub fn with(self, style: Style, text: impl ToString) -> Self {
        let text = text.to_string().replace("\r\n", "\n");
        let mut lines = text.split('\n');
        let first = lines.next().unwrap_or_default().to_owned();
        let joined = lines.fold(first, |mut joined, line| {
            if !joined.ends_with(" ⏎ ") {
                joined.push_str(" ⏎ ");
            }
            joined + line.trim_start()
        });
        self.exact(style, &joined.replace('\t', " "))
    }

    /// Adds text that has no line break.
    pub(super) fn exact(mut self, style: Style, text: &str) -> Self {
        self.0.push((style, visible(text)));
        self
    }

    pub fn then(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    pub fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| text.width()).sum()
    }

    /// Cuts the end off, if it is wider than `width`.
    pub fn fit(self, width: usize) -> Self {
        self.cut(width, false)
    }

    /// Cuts the start off instead.
    pub fn fit_end(self, width: usize) -> Self {
        self.cut(width, true)
    }

    fn cut(self, width: usize, keeps_end: bool) -> Self {
        if self.width() <= width {
            return self;
        }
        let mut chars: Vec<(Style, char)> = self
            .0
            .iter()
            .flat_map(|(style, text)| text.chars().map(|c| (*style, c)))
            .collect();
        if keeps_end {
            chars.reverse();
        }
        let mut used = 1;
        let kept = chars.iter().take_while(|(_, c)| {
            used += c.width().unwrap_or(0);
            used <= width
        });
        chars.truncate(kept.count());
        chars.extend((width > 0).then_some((chars.last().map_or(PLAIN, |(style, _)| *style), '…')));
        if keeps_end {
            chars.reverse();
        }
        let runs = chars.chunk_by(|a, b| a.0 == b.0);
        Self(
            runs.map(|run| (run[0].0, run.iter().map(|(_, c)| c).collect()))
                .collect(),
        )
    }

    /// A word that is wider than `width` stays whole.
    pub(super) fn wrapped(style: Style, text: &str, width: usize) -> Vec<Self> {
        let mut lines = vec![String::new()];
        for word in visible(text).split_inclusive(' ') {
            match lines.last_mut() {
                Some(line)
                    if line.is_empty() || line.width() + word.trim_end().width() <= width =>
                {
                    line.push_str(word)
                }
                _ => lines.push(word.to_owned()),
            }
        }
        lines
            .iter()
            .map(|line| Self::default().exact(style, line.trim_end()))
            .collect()
    }
}

impl<T: AsRef<str>> From<T> for Line {
    fn from(text: T) -> Self {
        Self::styled(PLAIN, text.as_ref())
    }
}

impl fmt::Display for Line {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = self
            .0
            .iter()
            .rposition(|(_, text)| !text.trim().is_empty())
            .map_or(0, |last| last + 1);
        self.0[..end]
            .iter()
            .try_for_each(|(style, text)| write!(formatter, "{style}{text}{style:#}"))
    }
}
