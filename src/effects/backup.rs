//! What a backup command holds, going by the `[[backup]]` entries of the dictionaries.

use serde::{Deserialize, Serialize};

use super::rules::MAX_TARGETS;
use super::target::{Target, TargetKind};
use crate::dictionary::{BackupScope, Dictionary, any_matches};
use crate::model::{Asset, path};
use crate::shell::{Command, Step, options};

/// One run of a backup command.
#[derive(Serialize, Deserialize)]
pub struct BackupCopy {
    /// The index of its entry among the dictionaries' backups.
    entry: usize,
    pub scope: BackupScope,
    saves: Vec<Asset>,
    command: Command,
    folder: Option<String>,
    /// Those after the pattern's own words.
    operands: Vec<String>,
}

impl BackupCopy {
    /// The backups that the step makes, if it succeeds.
    pub fn made_by(dictionary: &Dictionary, step: &Step) -> Vec<Self> {
        let mut made = Vec::new();
        let Some(command) = step.command() else {
            return made;
        };
        for (entry, kind) in dictionary.precautions.backups_by(&command.program) {
            let parsed = dictionary.rules.parse(command);
            let matched = kind
                .commands
                .iter()
                .find_map(|pattern| pattern.matches(&parsed));
            if let Some(matched) = matched
                && !any_matches(&kind.unless, &parsed)
            {
                made.push(Self {
                    entry,
                    scope: kind.scope,
                    saves: kind.saves.clone(),
                    command: command.clone(),
                    folder: dictionary.rules.folder_of(step),
                    operands: matched
                        .rest
                        .iter()
                        .take(MAX_TARGETS)
                        .map(|arg| arg.text.clone())
                        .collect(),
                });
            }
        }
        made
    }

    /// Whether the step does away with the backup, as `git stash drop` does.
    pub fn is_undone_by(&self, dictionary: &Dictionary, step: &Step) -> bool {
        let (Some(command), Some(kind)) = (
            step.command(),
            dictionary.precautions.backups.get(self.entry),
        ) else {
            return false;
        };
        !kind.undone_by.is_empty() && any_matches(&kind.undone_by, &dictionary.rules.parse(command))
    }

    fn paths(&self) -> impl Iterator<Item = String> {
        self.operands
            .iter()
            .map(|operand| path::resolve(self.folder.as_deref(), operand))
    }

    /// Whether it copies `source` to a place outside `doomed`.
    pub fn copies_out(&self, source: &str, doomed: &str) -> bool {
        let mut paths: Vec<String> = self.paths().collect();
        let destination = self
            .command
            .is_any(&["cp", "rsync", "scp", "ditto", "copy-item"])
            .then(|| paths.pop())
            .flatten();
        let (sources, others): (Vec<String>, Vec<String>) = paths
            .into_iter()
            .partition(|operand| path::below(source, operand).is_some());
        !sources.is_empty()
            && destination
                .map_or(others, |only| vec![only])
                .iter()
                .any(|other| path::below(other, doomed).is_none())
    }

    /// Whether it holds what `runner`, a program that runs in `folder`, takes of `target`.
    pub fn holds(
        &self,
        asset: Asset,
        target: Option<&Target>,
        folder: Option<&str>,
        runner: Option<&Command>,
    ) -> bool {
        if !self.saves.contains(&asset) {
            return false;
        }
        let (named, place) = match target {
            Some(target) if target.kind == TargetKind::Name => (Some(target.value.as_str()), None),
            _ => (None, target.map(|target| target.value.as_str())),
        };
        let runner_words = || {
            runner
                .into_iter()
                .flat_map(|runner| &runner.args)
                .filter(|arg| !arg.is_option())
                .map(|arg| arg.text.as_str())
        };
        match self.scope {
            BackupScope::Everything => true,
            BackupScope::Program => {
                runner.is_some_and(|runner| runner.program == self.command.program)
            }
            BackupScope::Tree if self.operands.is_empty() || self.command.has_arg("save") => {
                self.folder.as_deref() == folder
            }
            BackupScope::Tree => place.is_some_and(|place| {
                self.paths()
                    .any(|saved| path::below(place, &saved).is_some())
            }),
            BackupScope::Refs => {
                named.is_none_or(|name| self.operands.iter().any(|operand| operand == name))
                    && self.folder.as_deref() == folder
            }
            BackupScope::Paths => match place {
                Some(place) => self.copies_out(place, place),
                None => {
                    asset == Asset::Rows
                        && runner_words()
                            .take(MAX_TARGETS)
                            .map(|word| path::resolve(folder, word))
                            .any(|file| self.copies_out(&file, &file))
                }
            },
            BackupScope::Database => {
                let operands = options::Valued::Only("-h -U -u -P -p -f -F -t -n --host --port --user --username --table --file --out --format").operands(&self.command.args);
                let mut tables: Vec<String> = options::values(&self.command.args, "-t --table")
                    .into_iter()
                    .map(|arg| arg.text)
                    .collect();
                let names_tables = self.command.is_any(&["mysqldump", "mariadb-dump"])
                    && !self.command.has_any_arg(&["-B", "--databases"]);
                if names_tables {
                    tables.extend(operands.iter().skip(1).map(|arg| arg.text.clone()));
                }
                let last_name = |name: &str| {
                    name.rsplit('.')
                        .next()
                        .unwrap_or(name)
                        .trim_matches(['"', '`'])
                        .to_lowercase()
                };
                let has_table = tables.is_empty()
                    || named.is_some_and(|name| {
                        tables
                            .iter()
                            .any(|table| last_name(table) == last_name(name))
                    });
                let is_client = runner.is_some_and(|runner| {
                    runner.is_any(&["psql", "mysql", "mariadb", "dropdb", "mysqladmin"])
                });
                let names_other = |database: &str| {
                    is_client
                        && named != Some(database)
                        && runner_words().any(|word| !word.contains(' '))
                        && runner_words().all(|word| word != database)
                };
                has_table
                    && !operands
                        .first()
                        .is_some_and(|database| names_other(&database.text))
            }
        }
    }
}
