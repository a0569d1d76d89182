//! The lines that are known of a file, and how lines are held against a copy.

use std::collections::BTreeMap;
use std::slice;

use crate::ledger::{Edit, Fidelity, apply, has_crlf, with_crlf};

/// Tools cut long lines, but none before this many bytes.
const UNCUT_BYTES: usize = 100;

pub fn lines(bytes: &[u8]) -> Vec<&[u8]> {
    let mut lines = Vec::new();
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', bytes) {
        lines.push(&bytes[start..=end]);
        start = end + 1;
    }
    if start < bytes.len() {
        lines.push(&bytes[start..]);
    }
    lines
}

/// Whole lines that were shown together.
pub struct Window<'a> {
    pub text: &'a [u8],
    pub first_line: Option<u32>,
    pub total_lines: Option<u32>,
    pub fidelity: Fidelity,
}

impl Window<'_> {
    /// Whether it could have been shown of `file`. Tools change indents and line ends, so those do not count.
    pub fn fits(&self, file: &[u8]) -> bool {
        let file = lines(file);
        let shown = lines(self.text);
        let filled = file
            .iter()
            .rposition(|line| !line.trim_ascii().is_empty())
            .map_or(0, |last| last + 1);
        // Some tools count the empty line after the last newline, and some drop blank lines at the end.
        let has_length = self
            .total_lines
            .is_none_or(|total| (filled..=file.len() + 1).contains(&(total as usize)));
        let fits_at = |start: usize| {
            shown.iter().enumerate().all(|(index, line)| {
                self.is_same(line, file.get(start + index).unwrap_or(&&b""[..]))
            })
        };
        has_length
            && match self.first_line {
                Some(first) => fits_at(first.saturating_sub(1) as usize),
                None => (0..=file.len().saturating_sub(shown.len())).any(fits_at),
            }
    }

    fn is_same(&self, shown: &[u8], line: &[u8]) -> bool {
        let shown = shown.trim_ascii();
        let line = line.trim_ascii();
        let likeness = |text: &[u8]| -> Vec<u8> {
            text.iter()
                .copied()
                .filter(u8::is_ascii_graphic)
                .take(UNCUT_BYTES)
                .collect()
        };
        shown == line || (self.fidelity.is_altered && likeness(shown) == likeness(line))
    }

    /// `file` with the window in the place of the lines that it seems to have replaced.
    pub fn spliced_into(&self, file: &[u8]) -> Option<Vec<u8>> {
        if self.fidelity.is_altered {
            return None;
        }
        let start = self.first_line?.saturating_sub(1) as usize;
        let text = if has_crlf(file) {
            with_crlf(self.text)
        } else {
            self.text.to_vec()
        };
        let file = lines(file);
        let shown = lines(&text);
        let starts_alike = start == 0 || self.is_same(shown.first()?, file.get(start)?);
        let tail = &shown[shown.len().saturating_sub(2)..];
        let ends_at = |end: &usize| {
            file[..*end]
                .iter()
                .rev()
                .zip(tail.iter().rev())
                .all(|(line, shown)| self.is_same(shown, line))
        };
        let expected = start + shown.len();
        let end = (start + 1..=file.len())
            .filter(ends_at)
            .min_by_key(|end| end.abs_diff(expected));
        let end = end.or((expected >= file.len()).then_some(file.len()))?;
        starts_alike.then(|| [&file[..start], &shown, &file[end..]].concat().concat())
    }
}

/// Gives `shown` the line ends and the ending that its tool hid, going by a true copy of the same file.
#[derive(Clone)]
struct Line {
    text: Vec<u8>,
    /// It was shown as it is, and nothing unseen has happened since.
    is_sure: bool,
}

/// What windows and edits show of a file of which there is no good copy.
#[derive(Default, Clone)]
pub struct Pieces {
    numbered: BTreeMap<u32, Line>,
    /// Texts whose place is not known.
    loose: Vec<Vec<u8>>,
    total_lines: Option<u32>,
    is_total_sure: bool,
}

impl Pieces {
    pub fn is_empty(&self) -> bool {
        self.numbered.is_empty() && self.loose.is_empty()
    }

    pub fn has_sure_lines(&self) -> bool {
        self.numbered.values().any(|line| line.is_sure)
    }

    /// The lines that are known, and those of the file.
    pub fn measures(&self) -> (usize, Option<u32>) {
        let loose: usize = self.loose.iter().map(|text| lines(text).len()).sum();
        (self.numbered.len() + loose, self.total_lines)
    }

    pub fn doubt(&mut self) {
        self.is_total_sure = false;
        self.numbered
            .values_mut()
            .for_each(|line| line.is_sure = false);
    }

    pub fn add(&mut self, window: &Window<'_>) {
        let Some(first) = window.first_line else {
            return self.add_loose(window.text);
        };
        let shown = || (first..u32::MAX).zip(lines(window.text));
        let differs = |(number, text): (u32, &[u8])| {
            self.numbered
                .get(&number)
                .is_some_and(|known| known.is_sure && !window.is_same(text, &known.text))
        };
        let other_length = self
            .total_lines
            .zip(window.total_lines)
            .is_some_and(|(known, told)| known.abs_diff(told) > 1);
        if other_length || shown().any(differs) {
            self.doubt();
        }
        let is_sure = !window.fidelity.is_altered;
        for (number, text) in shown() {
            if is_sure
                || self
                    .numbered
                    .get(&number)
                    .is_none_or(|known| !window.is_same(text, &known.text))
            {
                self.numbered.insert(
                    number,
                    Line {
                        text: text.to_vec(),
                        is_sure,
                    },
                );
            }
        }
        if let Some(total) = window.total_lines {
            let reaches_end = shown().map(|(number, _)| number).max() == Some(total);
            if reaches_end || !self.is_total_sure {
                (self.total_lines, self.is_total_sure) = (Some(total), reaches_end);
                self.numbered.retain(|number, _| *number <= total);
            }
        }
        self.loose
            .retain(|text| memchr::memmem::find(window.text, text).is_none());
    }

    fn add_loose(&mut self, text: &[u8]) {
        if !text.trim_ascii().is_empty() && !self.loose.iter().any(|known| known == text) {
            self.loose.push(text.to_vec());
        }
    }

    /// Each run of lines that follow each other, with the number of its first.
    fn runs(&self) -> Vec<(u32, Vec<u8>)> {
        let all: Vec<_> = self.numbered.iter().collect();
        let runs = all.chunk_by(|a, b| *a.0 + 1 == *b.0);
        runs.map(|run| {
            (
                *run[0].0,
                run.iter()
                    .flat_map(|(_, line)| line.text.iter().copied())
                    .collect(),
            )
        })
        .collect()
    }

    pub fn edit(&mut self, edits: &[Edit]) {
        // A hunk's number counts the lines as they were before those above it.
        let mut shift = 0;
        for edit in edits {
            let (old, new) = edit.sides();
            let growth = new.matches('\n').count() as i64 - old.matches('\n').count() as i64;
            match edit {
                Edit::Seek { .. } => {}
                Edit::Hunk {
                    line: Some(line), ..
                }
                | Edit::Insert { line, .. } => {
                    let first = u32::try_from(i64::from(*line) + shift).unwrap_or(1);
                    self.add(&Window {
                        text: old.as_bytes(),
                        first_line: Some(first),
                        total_lines: None,
                        fidelity: Fidelity::EXACT,
                    });
                    self.replace_lines(first, old.lines().count(), new.as_bytes(), true);
                    shift += if matches!(edit, Edit::Insert { .. }) {
                        0
                    } else {
                        growth
                    };
                }
                _ => self.edit_somewhere(edit),
            }
        }
    }

    fn edit_somewhere(&mut self, edit: &Edit) {
        let applied = |text: &[u8]| {
            if edit.sides().0.is_empty() {
                None
            } else {
                apply(text, slice::from_ref(edit)).ok()
            }
        };
        let mut places = 0;
        for (first, text) in self.runs().into_iter().rev() {
            if let Some(changed) = applied(&text) {
                let count = lines(&text).len();
                let is_sure = self
                    .numbered
                    .range(first..)
                    .take(count)
                    .all(|(_, line)| line.is_sure);
                self.replace_lines(
                    first,
                    count,
                    &changed,
                    is_sure && changed.ends_with(b"\n") == text.ends_with(b"\n"),
                );
                places += 1;
            }
        }
        // Lines that were not seen may have changed too.
        if places != 1 || !matches!(edit, Edit::Replace { all: false, .. }) {
            self.doubt();
        }
        for text in &mut self.loose {
            if let Some(changed) = applied(text) {
                (*text, places) = (changed, places + 1);
            }
        }
        if places == 0 {
            self.add_loose(edit.sides().1.as_bytes());
        }
    }

    fn replace_lines(&mut self, first: u32, count: usize, text: &[u8], is_sure: bool) {
        let end = first.saturating_add(count as u32);
        let new = lines(text);
        let moved = |number: u32| {
            number
                .saturating_add(new.len() as u32)
                .saturating_sub(count as u32)
        };
        let later = self.numbered.split_off(&first).split_off(&end);
        self.numbered
            .extend((first..u32::MAX).zip(new.iter().map(|text| Line {
                text: text.to_vec(),
                is_sure,
            })));
        self.numbered.extend(
            later
                .into_iter()
                .map(|(number, line)| (moved(number), line)),
        );
        self.total_lines = self.total_lines.map(moved);
    }

    /// The file, if every line of it is sure.
    pub fn whole(&self) -> Option<Vec<u8>> {
        if !self.is_total_sure {
            return None;
        }
        let total = self.total_lines?;
        let is_complete = self.numbered.keys().copied().eq(1..=total)
            && self.numbered.values().all(|line| line.is_sure);
        is_complete
            .then(|| self.runs().pop())?
            .map(|(_, text)| text)
    }

    /// The known lines, with a line of air's own at each gap.
    pub fn marked(&self) -> Vec<u8> {
        let mut marked = Vec::new();
        let mut put = |mark: Option<String>, text: &[u8]| {
            if marked.last().is_some_and(|last| *last != b'\n') {
                marked.push(b'\n');
            }
            marked.extend(
                mark.map(|mark| format!("[air: {mark}]\n"))
                    .unwrap_or_default()
                    .bytes(),
            );
            marked.extend_from_slice(text);
        };
        let gap = |first: u32, last: u32| match last.checked_sub(first)? {
            0 => Some(format!("line {first} is missing")),
            _ => Some(format!("lines {first} to {last} are missing")),
        };
        let mut next = 1;
        for (first, text) in self.runs() {
            put(gap(next, first.saturating_sub(1)), &text);
            next = first.saturating_add(lines(&text).len() as u32);
        }
        match self.total_lines {
            Some(total) => put(gap(next, total), b""),
            None if next > 1 => put(Some(format!("any lines from {next} on are missing")), b""),
            None => {}
        }
        for text in &self.loose {
            put(
                Some("the following lies at an unknown place in the file".to_owned()),
                text,
            );
        }
        marked
    }
}
