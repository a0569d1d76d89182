//! Finds the patterns that could match a program, without trying each.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::HashMap;

use super::pattern::{Parsed, Pattern};
use super::wildcard::Wildcard;

/// Tells which entries have a pattern for a program. An entry is known by its position.
#[derive(Default)]
pub(super) struct ProgramIndex {
    /// For each program that a pattern spells out, all of its entries in order, those with wildcards too.
    named: HashMap<String, Vec<usize>>,
    wildcards: Vec<(Wildcard, Vec<usize>)>,
}

impl ProgramIndex {
    /// Takes the patterns of each entry.
    pub fn new<'a>(entries: impl Iterator<Item = &'a [Pattern]>) -> Self {
        let mut named: HashMap<String, Vec<usize>> = HashMap::default();
        let mut wildcards: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (entry, patterns) in entries.enumerate() {
            for program in patterns.iter().flat_map(|pattern| pattern.programs.iter()) {
                let program = program.to_ascii_lowercase();
                if program.contains(['*', '?']) {
                    wildcards.entry(program).or_default().push(entry)
                } else {
                    named.entry(program).or_default().push(entry)
                }
            }
        }
        let mut index = Self::default();
        for (text, entries) in wildcards {
            index.wildcards.push((Wildcard::new(text), entries));
        }
        for (program, entries) in &mut named {
            index.add_by_wildcards(program, entries);
        }
        Self { named, ..index }
    }

    /// In the entries' order.
    fn entries_for(&self, program: &str) -> Cow<'_, [usize]> {
        let named = if program.bytes().any(|byte| byte.is_ascii_uppercase()) {
            self.named.get(&program.to_ascii_lowercase())
        } else {
            self.named.get(program)
        };
        if let Some(entries) = named {
            return entries.into();
        }
        let mut entries = Vec::new();
        self.add_by_wildcards(program, &mut entries);
        entries.into()
    }

    /// The program's entries out of `all`, which must be the list that was indexed, each with its position.
    pub fn find<'a, T>(
        &'a self,
        program: &str,
        all: &'a [T],
    ) -> impl Iterator<Item = (usize, &'a T)> + use<'a, T> {
        let entries = self.entries_for(program);
        (0..entries.len()).map(move |at| (entries[at], &all[entries[at]]))
    }

    pub fn knows(&self, program: &str) -> bool {
        !self.entries_for(program).is_empty()
    }

    fn add_by_wildcards(&self, program: &str, entries: &mut Vec<usize>) {
        for (wildcard, own) in &self.wildcards {
            if wildcard.matches(program) {
                entries.extend(own);
            }
        }
        entries.sort_unstable();
        entries.dedup();
    }
}

/// Patterns that each stand for a value. The first one that matches a command counts.
pub(super) struct PatternTable<T> {
    rows: Vec<(Pattern, T)>,
    index: ProgramIndex,
}

impl<T> PatternTable<T> {
    pub fn new(rows: Vec<(Pattern, T)>) -> Self {
        let index = ProgramIndex::new(
            rows.iter()
                .map(|(pattern, _)| std::slice::from_ref(pattern)),
        );
        Self { rows, index }
    }

    pub fn get(&self, command: &Parsed<'_>) -> Option<&T> {
        let mut rows = self.index.find(&command.command.program, &self.rows);
        let (_, (_, value)) =
            rows.find(|(_, (pattern, _))| pattern.matches_arguments(command).is_some())?;
        Some(value)
    }
}
