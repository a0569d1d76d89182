//! The backups that a session has made, and what each one covers.

use super::files::Tick;
use crate::detect::command::any_matches;
use crate::detect::targets::{Target, TargetKind};
use crate::detect::verdict::{Hit, MAX_TARGETS};
use crate::dictionary::{Backup, BackupScope, Dictionary};
use crate::model::{Asset, path};
use crate::shell::{Command, Step, options};

/// After this many messages, what a backup holds may be out of date.
const FRESH_TICKS: Tick = 10;
const MAX_BACKUPS: usize = 32;

struct Made<'a> {
    kind: &'a Backup,
    command: Command,
    folder: Option<String>,
    /// Those after the pattern's own words.
    operands: Vec<String>,
    tick: Tick,
    /// Its index among the steps of the present call, until that has succeeded.
    step: Option<usize>,
}

#[derive(Default)]
pub(super) struct Backups<'a> {
    made: Vec<Made<'a>>,
    latest: Option<Tick>,
}

impl<'a> Backups<'a> {
    pub fn follow(&mut self, dictionary: &'a Dictionary, step: &Step, index: usize, tick: Tick) {
        let Some(command) = step.command() else {
            return;
        };
        let mut kinds = dictionary
            .precautions
            .backups_by(&command.program)
            .peekable();
        if kinds.peek().is_none() {
            return;
        }
        let parsed = dictionary.rules.parse(command);
        self.made
            .retain(|made| !any_matches(&made.kind.undone_by, &parsed));
        for kind in kinds.filter(|kind| !any_matches(&kind.unless, &parsed) && !step.is_conditional)
        {
            if let Some(matched) = kind
                .commands
                .iter()
                .find_map(|pattern| pattern.matches(&parsed))
            {
                let operands = matched
                    .rest
                    .iter()
                    .take(MAX_TARGETS)
                    .map(|arg| arg.text.clone())
                    .collect();
                self.made.push(Made {
                    kind,
                    command: command.clone(),
                    folder: dictionary.rules.folder_of(step),
                    operands,
                    tick,
                    step: Some(index),
                });
                self.latest = Some(tick)
                    .filter(|_| kind.scope != BackupScope::Refs)
                    .or(self.latest);
            }
        }
        self.made
            .drain(..self.made.len().saturating_sub(MAX_BACKUPS));
    }

    pub fn end_call(&mut self, has_succeeded: bool) {
        self.made
            .retain_mut(|made| made.step.take().is_none() || has_succeeded);
    }

    /// A backup of an earlier call lacks what was written after it.
    pub fn note_change(&mut self, path: &str) {
        self.made.retain(|made| {
            made.step.is_some()
                || match made.kind.scope {
                    BackupScope::Tree => false,
                    BackupScope::Paths => !made.copies_out(path, path),
                    _ => true,
                }
        });
    }

    /// Whether something was lately put aside, so that putting it back would be no surprise.
    pub fn any_fresh(&self, now: Tick) -> bool {
        self.latest.is_some_and(|made| now - made <= FRESH_TICKS)
    }

    /// Whether backups that had to succeed before `step` hold all that the hit takes. `runner` is the program that takes it.
    pub fn cover(&self, hit: &Hit, step: &Step, runner: Option<&Command>, now: Tick) -> bool {
        let usable: Vec<&Made<'_>> = self
            .made
            .iter()
            .filter(|made| {
                made.step.map_or(now - made.tick <= FRESH_TICKS, |index| {
                    index >= step.depends_from
                })
            })
            .collect();
        let is_held = |asset: Asset, target: Option<&Target>| {
            usable.iter().any(|made| {
                made.kind.saves.contains(&asset) && made.holds(asset, target, hit, runner)
            })
        };
        let is_saved = |asset: Asset| {
            if hit.targets.is_empty() {
                is_held(asset, None)
            } else {
                hit.targets
                    .iter()
                    .all(|target| is_held(asset, Some(target)))
            }
        };
        !usable.is_empty()
            && !hit.effects.is_empty()
            && hit
                .effects
                .iter()
                .all(|effect| effect.asset().is_some_and(is_saved))
    }
}

impl Made<'_> {
    fn paths(&self) -> impl Iterator<Item = String> {
        self.operands
            .iter()
            .map(|operand| path::resolve(self.folder.as_deref(), operand))
    }

    /// Whether it copies `source` to a place outside `doomed`.
    fn copies_out(&self, source: &str, doomed: &str) -> bool {
        let mut paths: Vec<String> = self.paths().collect();
        let destination = self
            .command
            .is("cp rsync scp ditto copy-item")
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

    fn holds(
        &self,
        asset: Asset,
        target: Option<&Target>,
        hit: &Hit,
        runner: Option<&Command>,
    ) -> bool {
        let named = target
            .filter(|target| target.kind == TargetKind::Name)
            .map(|target| target.value.as_str());
        let place = target
            .filter(|_| named.is_none())
            .map(|target| target.value.as_str());
        let runner_words = || {
            runner
                .into_iter()
                .flat_map(|runner| &runner.args)
                .filter(|arg| !arg.is_option())
                .map(|arg| arg.text.as_str())
        };
        match self.kind.scope {
            BackupScope::Everything => true,
            BackupScope::Program => {
                runner.is_some_and(|runner| runner.program == self.command.program)
            }
            BackupScope::Tree if self.operands.is_empty() || self.command.has_arg("save") => {
                self.folder == hit.folder
            }
            BackupScope::Tree => place.is_some_and(|place| {
                self.paths()
                    .any(|saved| path::below(place, &saved).is_some())
            }),
            BackupScope::Refs => {
                named.is_none_or(|name| self.operands.iter().any(|operand| operand == name))
                    && self.folder == hit.folder
            }
            BackupScope::Paths => match place {
                Some(place) => self.copies_out(place, place),
                None => {
                    asset == Asset::Rows
                        && runner_words()
                            .take(MAX_TARGETS)
                            .map(|word| path::resolve(hit.folder.as_deref(), word))
                            .any(|file| self.copies_out(&file, &file))
                }
            },
            BackupScope::Database => {
                let operands = options::Valued::Only("-h -U -u -P -p -f -F -t -n --host --port --user --username --table --file --out --format").operands(&self.command.args);
                let mut tables: Vec<String> = options::values(&self.command.args, "-t --table")
                    .into_iter()
                    .map(|arg| arg.text)
                    .collect();
                let names_tables = self.command.is("mysqldump mariadb-dump")
                    && !self.command.has_arg("-B --databases");
                tables.extend(
                    operands
                        .iter()
                        .skip(1)
                        .filter(|_| names_tables)
                        .map(|arg| arg.text.clone()),
                );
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
                let is_client =
                    runner.is_some_and(|runner| runner.is("psql mysql mariadb dropdb mysqladmin"));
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
