//! What git prints about the working tree, and about what a command took.

use std::sync::LazyLock;

use regex::Regex;

/// A commit that git's output names as deleted, dropped or overwritten.
#[derive(Debug, Clone, Copy)]
pub struct LostCommit<'a> {
    pub held_by: RefKind,
    pub name: &'a str,
    pub commit: &'a str,
    /// The byte of the output at which `commit` ends.
    pub end: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RefKind {
    Branch,
    Tag,
    Stash,
    RemoteBranch,
}

pub fn lost_commits(output: &str) -> Vec<LostCommit<'_>> {
    static REPORTS: LazyLock<Vec<(RefKind, Regex)>> = LazyLock::new(|| {
        let patterns = [
            (
                RefKind::Branch,
                r"Deleted branch (?<name>[^ \n]+) \(was (?<commit>[0-9a-f]{4,64})\)",
            ),
            (
                RefKind::Tag,
                r"Deleted tag '(?<name>[^ \n]+)' \(was (?<commit>[0-9a-f]{4,64})\)",
            ),
            (
                RefKind::Stash,
                r"Dropped (?<name>[^ \n]+) \((?<commit>[0-9a-f]{7,64})\)",
            ),
            (
                RefKind::RemoteBranch,
                r"\+ (?<commit>[0-9a-f]{4,64})\.\.\.[0-9a-f]+ +[^ \n]+ +-> (?<name>[^ \n]+) +\(forced update\)",
            ),
        ];
        patterns
            .iter()
            .filter_map(|(kind, pattern)| Some((*kind, Regex::new(pattern).ok()?)))
            .collect()
    });
    // The hook has no output yet, and compiling the patterns would take a tenth of its time.
    if output.is_empty() {
        return Vec::new();
    }
    let reports = REPORTS
        .iter()
        .flat_map(|(kind, report)| report.captures_iter(output).map(|found| (*kind, found)));
    let lost = reports.filter_map(|(held_by, found)| {
        let name = found.name("name")?.as_str();
        let commit = found.name("commit")?;
        Some(LostCommit {
            held_by,
            name,
            commit: commit.as_str(),
            end: commit.end(),
        })
    });
    lost.collect()
}

/// The paths that `git clean` said it removed.
pub fn cleaned_paths(output: &str) -> impl Iterator<Item = &str> {
    output
        .lines()
        .filter_map(|line| line.strip_prefix("Removing "))
        .map(|name| name.trim_end().trim_matches('"'))
}

/// The files that `git status` names as changed or untracked, in its short form or its long one.
pub fn unsaved_files(output: &str) -> Vec<&str> {
    let mut is_untracked_section = false;
    let mut files = Vec::new();
    for line in output.lines() {
        let file = match line.strip_prefix('\t') {
            Some(file) if is_untracked_section => Some(file),
            Some(entry) => entry
                .strip_prefix("modified:")
                .or_else(|| entry.strip_prefix("new file:")),
            None => {
                is_untracked_section = line.starts_with("Untracked files")
                    || (is_untracked_section && line.starts_with("  ("));
                line.trim_start()
                    .split_once(' ')
                    .filter(|(code, _)| ["M", "MM", "A", "AM", "??"].contains(code))
                    .map(|(_, file)| file)
            }
        };
        files.extend(
            file.map(|file| file.trim().trim_matches('"'))
                .filter(|file| !file.ends_with('/')),
        );
    }
    files
}

/// The hashes of the commits that `git commit` said it made, as in `[main 6c4f2d9] Add the cart`.
pub fn made_commits(output: &str) -> impl Iterator<Item = &str> {
    output.lines().filter_map(|line| {
        let (_, hash) = line
            .strip_prefix('[')?
            .split_once("] ")?
            .0
            .rsplit_once(' ')?;
        (hash.len() >= 7 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(hash)
    })
}
