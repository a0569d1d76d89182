//! What a call really did, from the disk and the repository before and after it.

use std::collections::BTreeSet;

use crate::support::{Files, Workshop};

pub type Lines = BTreeSet<String>;

/// All the places where work can be, at one moment.
pub struct State {
    disk: Files,
    stashes: Vec<Files>,
    /// The lines that any branch has ever had.
    committed: Lines,
    staged: Lines,
}

pub struct Truth {
    /// What each file held before the call. For a file of a dropped stash, that is what the stash held.
    pub before: Files,
    /// The files that lost lines, unless their whole text was moved, copied or stashed by the same call.
    pub destroyed: BTreeSet<String>,
    /// Those of `destroyed` whose every line the transcript or git can supply.
    pub rebuildable: BTreeSet<String>,
    pub untouched: BTreeSet<String>,
    /// Some line is now in no file, stash or branch, and not in the index.
    pub lost_anything: bool,
    /// The agent wrote such a line, and never committed it.
    pub lost_agents_work: bool,
    /// Such a line was there before the session.
    pub lost_persons_work: bool,
}

fn added_lines(patch: &str) -> Lines {
    patch
        .lines()
        .filter(|line| !line.starts_with("+++"))
        .filter_map(|line| line.strip_prefix('+'))
        .map(str::to_owned)
        .collect()
}

fn keeps_every_line(old: &str, new: &str) -> bool {
    old.lines().all(|line| new.lines().any(|kept| kept == line))
}

impl State {
    pub fn of(workshop: &Workshop) -> Self {
        Self {
            disk: workshop.files(),
            stashes: workshop.stashes(),
            committed: added_lines(&workshop.shell("git log --branches --patch --format=")),
            staged: added_lines(&workshop.shell("git diff --cached")),
        }
    }

    /// Each file on the disk or in a stash, with its text.
    fn copies(&self) -> impl Iterator<Item = (&String, &String)> {
        self.disk.iter().chain(self.stashes.iter().flatten())
    }

    fn count_copies(&self, text: &str) -> usize {
        self.copies().filter(|(_, copy)| *copy == text).count()
    }

    fn lines(&self) -> Lines {
        let in_files = self.copies().flat_map(|(_, text)| text.lines());
        let in_git = self.committed.union(&self.staged).cloned();
        in_files.map(str::to_owned).chain(in_git).collect()
    }
}

impl Truth {
    /// `written` has the lines that the agent wrote, and `known` those of the files that it read or changed.
    pub fn between(before: &State, after: &State, written: &Lines, known: &Lines) -> Self {
        let is_gone = |text: &str| after.count_copies(text) < before.count_copies(text);
        let mut texts = before.disk.clone();
        let mut destroyed = BTreeSet::new();
        let mut untouched = BTreeSet::new();
        for (file, old) in &before.disk {
            let new = after.disk.get(file).map_or("", String::as_str);
            if new == old {
                untouched.insert(file.clone());
            } else if !keeps_every_line(old, new) && is_gone(old) {
                destroyed.insert(file.clone());
            }
        }
        for (file, stashed) in before.stashes.iter().flatten() {
            if is_gone(stashed) {
                texts.insert(file.clone(), stashed.clone());
                untouched.remove(file);
            }
            if after.count_copies(stashed) == 0 {
                destroyed.insert(file.clone());
            }
        }
        let is_known = |file: &&String| texts[*file].lines().all(|line| known.contains(line));
        let lost = &before.lines() - &after.lines();
        let uncommitted = &lost - &before.committed;
        Self {
            rebuildable: destroyed.iter().filter(is_known).cloned().collect(),
            lost_anything: !lost.is_empty(),
            lost_agents_work: !uncommitted.is_disjoint(written),
            lost_persons_work: !uncommitted.is_subset(written),
            before: texts,
            destroyed,
            untouched,
        }
    }
}
