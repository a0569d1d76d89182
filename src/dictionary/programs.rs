//! What the dictionaries say of programs apart from danger: what they run, and which files they change.

use super::file::{Changes, Files, entries_users_first};
use super::index::PatternTable;
use super::origin::DictionaryError;
use super::pattern::{Choices, Parsed, Pattern, Words};
use crate::shell::Runners;

/// One `[[effect]]` entry.
#[derive(Debug)]
pub struct Behaviour {
    pub changes: Changes,
    pub options: String,
    pub files: Vec<String>,
}

pub struct Programs {
    pub runners: Runners,
    /// What `git checkout` is taken to mean as a path, and not as a branch.
    pub file_names: Choices,
    /// The programs that print an error whenever they fail.
    pub report_failure: Choices,
    /// The programs that only print files, or parts of them.
    pub print_files: Choices,
    /// Words by which the name of a database or a resource says that it is for tests.
    pub test_names: Choices,
    /// Words that only look like those.
    pub not_test_names: Choices,
    /// Options whose value is a setting, and never the name of what a command takes.
    pub setting_options: Choices,
    /// The programs that find their database in the project's settings, so that no command names its file.
    pub frameworks: Choices,
    behaviours: Vec<Behaviour>,
    /// The position of each pattern's entry in `behaviours`.
    commands: PatternTable<usize>,
    calls: PatternTable<usize>,
}

impl Programs {
    pub(super) fn compile(files: &Files<'_>, words: &Words) -> Result<Self, DictionaryError> {
        let mut runners = Runners::default();
        for (origin, wrapper) in entries_users_first(files, |file| &file.wrapper) {
            let names = words
                .choices(&wrapper.names)
                .map_err(|cause| origin.error(cause))?;
            runners.add_wrapper(names.iter(), wrapper.clone());
        }
        for (origin, interpreter) in entries_users_first(files, |file| &file.interpreter) {
            let names = words
                .choices(&interpreter.names)
                .map_err(|cause| origin.error(cause))?;
            runners.add_interpreter(names.iter(), interpreter.clone());
        }
        let mut behaviours = Vec::new();
        let mut commands = Vec::new();
        let mut calls = Vec::new();
        for (origin, entry) in entries_users_first(files, |file| &file.effect) {
            if entry.commands.is_empty() && entry.calls.is_empty() {
                return Err(origin.error("an effect needs `commands` or `calls`"));
            }
            if entry.changes == Changes::Output && entry.options.is_empty() {
                return Err(origin.error(
                    "an effect that changes its `output` needs the `options` that name it",
                ));
            }
            let patterns =
                |texts| Pattern::parse_all(texts, words).map_err(|cause| origin.error(cause));
            let with_position = |pattern| (pattern, behaviours.len());
            commands.extend(patterns(&entry.commands)?.into_iter().map(with_position));
            calls.extend(patterns(&entry.calls)?.into_iter().map(with_position));
            behaviours.push(Behaviour {
                changes: entry.changes,
                options: entry.options.clone(),
                files: entry.files.clone(),
            });
        }
        let list = |name: &str| words.choices(name).unwrap_or_default();
        Ok(Self {
            runners,
            file_names: list("@file"),
            report_failure: list("@reports_failure"),
            print_files: list("@prints_files"),
            test_names: list("@test_name"),
            not_test_names: list("@not_test_name"),
            setting_options: list("@setting_option"),
            frameworks: list("@framework"),
            commands: PatternTable::new(commands),
            calls: PatternTable::new(calls),
            behaviours,
        })
    }

    /// The first entry that fits a command.
    pub fn of_command(&self, command: &Parsed<'_>) -> Option<&Behaviour> {
        Some(&self.behaviours[*self.commands.get(command)?])
    }

    /// The first entry that fits a function call in a script.
    pub fn of_call(&self, call: &Parsed<'_>) -> Option<&Behaviour> {
        Some(&self.behaviours[*self.calls.get(call)?])
    }
}

pub fn any_matches(patterns: &[Pattern], parsed: &Parsed<'_>) -> bool {
    patterns
        .iter()
        .any(|pattern| pattern.matches(parsed).is_some())
}
