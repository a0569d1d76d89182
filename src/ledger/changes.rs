//! The lines that a change takes out of a file, and those that it puts in.

use std::collections::HashMap;

use foldhash::fast::RandomState;

use super::edit::Edit;

/// Lines without their line ends, in the order of the text. One that only moved is in neither list.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct LineChanges<'a> {
    pub removed: Vec<&'a str>,
    pub added: Vec<&'a str>,
}

impl<'a> LineChanges<'a> {
    /// A replacement that starts or ends inside a line gives that piece of the line.
    pub fn of(edits: &'a [Edit]) -> Self {
        let old = edits.iter().flat_map(|edit| edit.sides().0.lines());
        let new = edits.iter().flat_map(|edit| edit.sides().1.lines());
        Self::from_lines(old, new)
    }

    pub fn between(old: &'a str, new: &'a str) -> Self {
        Self::from_lines(old.lines(), new.lines())
    }

    fn from_lines(
        old: impl Iterator<Item = &'a str> + Clone,
        new: impl Iterator<Item = &'a str> + Clone,
    ) -> Self {
        Self {
            removed: surplus(old.clone(), new.clone()),
            added: surplus(new, old),
        }
    }
}

fn surplus<'a>(
    lines: impl Iterator<Item = &'a str>,
    others: impl Iterator<Item = &'a str>,
) -> Vec<&'a str> {
    let mut counts: HashMap<&str, usize, RandomState> = HashMap::default();
    for line in others {
        *counts.entry(line).or_default() += 1;
    }
    let mut is_matched = |line: &str| {
        counts
            .get_mut(line)
            .filter(|count| **count > 0)
            .map(|count| *count -= 1)
            .is_some()
    };
    lines.filter(|line| !is_matched(line)).collect()
}
