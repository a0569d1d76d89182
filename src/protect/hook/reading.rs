//! What a call says that it would take, going by its hits and its file operations.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use super::claim::{Claim, Discard, Place, Work};
use super::wildcards::Style;
use crate::agents::Intent;
use crate::detect::{self, Hit, Target, TargetKind};
use crate::dictionary::{Dictionary, PathClass, Rules};
use crate::ledger::{FileAction, FileOp};
use crate::model::{Asset, Dialect, Effect, Severity, ToolUse, path};
use crate::shell::{self, Action, ArgKind, Command, FileStep, Route, Step, Surroundings, options};
use crate::text::lists;

const MAX_SCRIPT_BYTES: u64 = 256 << 10;
/// Frameworks that find their database in the project's settings, so that no command names its file.
const FRAMEWORKS: &str = "prisma manage.py django-admin django rails rake artisan alembic flask knex sequelize sequelize-cli \
    drizzle-kit typeorm dotnet diesel sqlx mix";
const LOOKING_PROGRAMS: &str = "cd pushd popd pwd ls echo true cat head tail";
const LOOKING_VERBS: &str = "status diff log show fetch branch rev-parse";

#[derive(Default)]
pub struct Claims {
    pub all: Vec<Claim>,
    pub style: Style,
    /// It destroys only by discarding, and does nothing first that could leave work to discard.
    pub only_discards: bool,
    /// The moves so far, as a later step may take what they put in place.
    moves: Vec<(Place, String)>,
}

/// Lets the parser follow `npm run clean` and `./reset.sh` into their text.
struct Disk<'a> {
    /// A folder that `cd` will not find, as it is written.
    missing: Option<&'a str>,
}

impl Surroundings for Disk<'_> {
    fn file(&self, path: &str) -> Option<String> {
        let is_script = fs::metadata(path)
            .is_ok_and(|file| file.is_file() && (1..=MAX_SCRIPT_BYTES).contains(&file.len()));
        let bytes = is_script.then(|| fs::read(path).ok())??;
        (!bytes.contains(&0)).then(|| String::from_utf8_lossy(&bytes).into_owned())
    }

    fn cannot_enter(&self, folder: &str) -> bool {
        self.missing == Some(folder)
    }
}

pub fn claims(intent: &Intent, dictionary: &Dictionary) -> Claims {
    let mut claims = Claims::default();
    let ToolUse::Shell(command) = &intent.action else {
        intent
            .operations
            .iter()
            .for_each(|operation| claims.add_operation(operation, false, None));
        return claims;
    };
    let invocation = command.invocation(Some(&intent.cwd), None);
    let (steps, hits) = detect::foresee(dictionary, &invocation, &Disk { missing: None });
    claims.add_steps(dictionary, &steps, &hits, |_| true);
    claims.style = style_of(command.dialect, &steps);
    // After `cd typo;` the shell carries on where it was.
    if let Some((at, missing)) = failing_cd(&steps).filter(|_| !claims.all.is_empty()) {
        let (steps, hits) = detect::foresee(
            dictionary,
            &invocation,
            &Disk {
                missing: Some(missing),
            },
        );
        claims.add_steps(dictionary, &steps, &hits, |step| step.depends_from > at);
    }
    claims.only_discards = claims
        .all
        .iter()
        .all(|claim| matches!(claim, Claim::Discard(_)))
        && only_discards(&dictionary.rules, &steps, &hits);
    claims
}

/// One style for the whole call, as matching too much only costs a copy.
fn style_of(dialect: Dialect, steps: &[Step]) -> Style {
    let commands = || steps.iter().filter_map(Step::command);
    let uses =
        |words| dialect != Dialect::Posix || commands().any(|command| command.has_arg(words));
    Style {
        sees_hidden: uses("dotglob globdots glob_dots")
            || commands().any(|command| command.is("find fd fdfind")),
        ignores_case: uses("nocaseglob -iname -ipath"),
    }
}

/// The first `cd` into a folder that is not there, and that no earlier step names and so may create.
fn failing_cd(steps: &[Step]) -> Option<(usize, &str)> {
    steps.iter().enumerate().find_map(|(at, step)| {
        let command = step
            .command()
            .filter(|command| command.is("cd pushd") && !step.remote)?;
        let folder = command
            .args
            .last()
            .filter(|arg| arg.kind == ArgKind::Literal && arg.text != "-")?;
        let place = path::resolve(step.cwd.as_deref(), &folder.text);
        let is_named = |earlier: &Command| {
            earlier
                .args
                .iter()
                .any(|arg| arg.text.contains(path::file_name(&place)))
        };
        let is_missing = Path::new(&place).is_absolute() && !Path::new(&place).is_dir();
        (is_missing && !steps[..at].iter().filter_map(Step::command).any(is_named))
            .then_some((at, folder.text.as_str()))
    })
}

fn is_discard(hit: &Hit) -> bool {
    hit.takes(Asset::Uncommitted) || hit.takes(Asset::Untracked)
}

fn only_discards(rules: &Rules, steps: &[Step], hits: &[Vec<Hit>]) -> bool {
    let looks = |git: &Command| {
        rules
            .parse(git)
            .operands()
            .next()
            .is_some_and(|verb| lists(LOOKING_VERBS, &verb.text))
    };
    let last = hits
        .iter()
        .rposition(|hits| !hits.is_empty())
        .unwrap_or_default();
    hits.iter().flatten().all(is_discard)
        && steps
            .iter()
            .zip(hits)
            .take(last + 1)
            .all(|(step, hits)| match &step.action {
                _ if step.remote => false,
                Action::Run(git) if git.is("git") => !hits.is_empty() || looks(git),
                Action::Run(command) => command.is(LOOKING_PROGRAMS),
                Action::Read { .. } => true,
                Action::Write { file, .. } | Action::Overwrite(file) => file.text == "/dev/null",
                _ => false,
            })
}

impl Claims {
    fn add_steps(
        &mut self,
        dictionary: &Dictionary,
        steps: &[Step],
        hits: &[Vec<Hit>],
        runs: impl Fn(&Step) -> bool,
    ) {
        let counts = |step: &Step| !step.remote && runs(step);
        let mut files = shell::file_steps(steps, None).into_iter().peekable();
        let mut takes_rows_in = None;
        for (index, (step, hits)) in steps.iter().zip(hits).enumerate() {
            let own: Vec<FileStep> =
                std::iter::from_fn(|| files.next_if(|file| file.step == index)).collect();
            if counts(step) {
                let first = self.all.len();
                self.add_step(dictionary, step, hits, &own);
                self.follow_links(step, first);
                takes_rows_in = takes_rows_in.or(hits
                    .iter()
                    .find(|hit| hit.takes(Asset::Rows))
                    .and_then(|hit| hit.folder.as_deref()));
            }
        }
        // A statement is a step of its own, apart from the one that names its database.
        if let Some(folder) = takes_rows_in {
            self.add_databases(steps.iter().filter(|step| counts(step)), folder);
        }
    }

    /// A file operation tells more of its path than a hit does, so a hit adds only the targets that none has covered.
    fn add_step(&mut self, dictionary: &Dictionary, step: &Step, hits: &[Hit], files: &[FileStep]) {
        let is = |class, target: &str| dictionary.paths.holds(class, target, step.cwd.as_deref());
        let is_output = |target: &Target| {
            is(PathClass::Routine, &target.value)
                && !dictionary.paths.is_only_temporary(&target.value)
        };
        let outputs: HashSet<&str> = hits
            .iter()
            .filter(|hit| hit.severity == Severity::Routine && hit.targets.iter().any(is_output))
            .flat_map(|hit| &hit.targets)
            .map(|target| target.value.as_str())
            .filter(|target| is(PathClass::RoutineInCompany, target))
            .collect();
        self.all.extend(
            outputs
                .iter()
                .map(|&output| Claim::Output(output.to_owned())),
        );
        let mut covered = outputs.clone();
        for file in files
            .iter()
            .filter(|file| !file.is_remote && !outputs.contains(file.operation.path.as_str()))
        {
            self.add_file_step(file, step);
            covered.extend(match &file.operation.action {
                FileAction::Read | FileAction::Diff { .. } => None,
                FileAction::Move { to } => Some(to.as_str()),
                _ => Some(file.operation.path.as_str()),
            });
        }
        for hit in hits
            .iter()
            .filter(|hit| is_discard(hit) || hit.takes(Asset::Files))
        {
            let mut targets = Vec::new();
            for target in hit
                .targets
                .iter()
                .filter(|target| !covered.contains(target.value.as_str()))
            {
                match target.kind {
                    TargetKind::Name | TargetKind::Remote => {}
                    TargetKind::Unresolved => {
                        self.all.push(Claim::Unresolved(target.value.clone()))
                    }
                    _ => targets.push(target),
                }
            }
            match step.command().filter(|_| is_discard(hit)) {
                Some(command) => self.add_discard(&dictionary.rules, command, hit, &targets),
                None => targets
                    .iter()
                    .for_each(|target| self.add_target(hit, target)),
            }
        }
    }

    /// Resolved paths have lost the final slash by which the step, whose claims start at `first`, goes through a link.
    fn follow_links(&mut self, step: &Step, first: usize) {
        let Some(command) = step.command() else {
            return;
        };
        let followed: HashSet<String> = command
            .args
            .iter()
            .filter(|arg| arg.text.ends_with('/') || arg.text.ends_with("/."))
            .map(|arg| path::resolve(step.cwd.as_deref(), &arg.text))
            .collect();
        let behind = self.all[first..].iter().filter_map(|claim| match claim {
            Claim::Removal {
                place,
                takes_folders: true,
            } if followed.contains(&place.path) => Some(Claim::BehindLink(place.clone())),
            _ => None,
        });
        let behind: Vec<Claim> = behind.collect();
        self.all.extend(behind);
    }

    fn add_file_step(&mut self, file: &FileStep, step: &Step) {
        let appends = file.route == Route::Output && file.operation.action == FileAction::Edit;
        match file.kind {
            _ if appends || file.route == Route::Read => {}
            ArgKind::Literal | ArgKind::Glob => {
                self.add_operation(&file.operation, file.kind == ArgKind::Glob, step.command())
            }
            _ if matches!(file.route, Route::Removal | Route::InPlace) => {
                self.all
                    .push(Claim::Unresolved(file.operation.path.clone()));
                let folder = step.cwd.as_deref().filter(|_| file.kind == ArgKind::Listed);
                self.all
                    .extend(folder.map(|folder| Claim::AnyIn(folder.to_owned())));
            }
            // Only the source may be unknown.
            _ => match &file.operation.action {
                FileAction::Move { to } if !to.contains('$') => {
                    self.all.push(Claim::Overwrite(Place {
                        path: to.clone(),
                        is_glob: false,
                    }))
                }
                _ => {}
            },
        }
    }

    fn add_operation(&mut self, operation: &FileOp, is_glob: bool, command: Option<&Command>) {
        let place = |path: &String| Place {
            path: path.clone(),
            is_glob,
        };
        let spills = command.is_some_and(|command| {
            command.has_letter(&['T'])
                || command.args.iter().rev().skip(1).any(|arg| {
                    arg.text.ends_with("/.")
                        || arg.text == "."
                        || (command.is("rsync") && arg.text.ends_with('/'))
                })
        });
        match &operation.action {
            FileAction::Read | FileAction::Diff { .. } => {}
            FileAction::Write | FileAction::Edit => {
                self.all.push(Claim::Overwrite(place(&operation.path)))
            }
            FileAction::Delete => {
                let takes_folders = command.is_none_or(|command| {
                    command.has_letter(&['r', 'R']) || command.has_arg("--recursive")
                });
                self.add_removal(place(&operation.path), takes_folders);
            }
            FileAction::Copy { from } => self.all.push(Claim::Transfer {
                from: place(from),
                to: operation.path.clone(),
                spills,
            }),
            FileAction::Move { to } => {
                self.all.push(Claim::Transfer {
                    from: place(&operation.path),
                    to: to.clone(),
                    spills,
                });
                self.moves.push((place(&operation.path), to.clone()));
            }
        }
    }

    fn add_removal(&mut self, place: Place, takes_folders: bool) {
        for (from, to) in &self.moves {
            let former = match path::below(&place.path, to) {
                Some(rest) if !rest.is_empty() => Place {
                    path: format!("{}/{rest}", from.path),
                    is_glob: from.is_glob || place.is_glob,
                },
                _ if path::below(to, &place.path).is_some() => from.clone(),
                _ => continue,
            };
            self.all.push(Claim::Removal {
                place: former,
                takes_folders,
            });
        }
        self.all.push(Claim::Removal {
            place,
            takes_folders,
        });
    }

    fn add_target(&mut self, hit: &Hit, target: &Target) {
        let place = Place {
            path: target.value.clone(),
            is_glob: target.kind == TargetKind::Glob,
        };
        if hit.effects.contains(&Effect::Removes(Asset::Files)) || target.kind == TargetKind::Tree {
            self.add_removal(place, true);
        } else {
            self.all.push(Claim::Overwrite(place));
        }
    }

    fn add_discard(&mut self, rules: &Rules, command: &Command, hit: &Hit, targets: &[&Target]) {
        let Some(folder) = hit.folder.clone().filter(|folder| !folder.contains('$')) else {
            let unresolved = targets
                .iter()
                .map(|target| Claim::Unresolved(target.value.clone()));
            return self.all.extend(unresolved);
        };
        // Where only running it would tell which paths it names, any may go.
        let is_vague = targets.len() < hit.targets.len();
        let is_whole = is_vague || targets.iter().any(|target| target.kind == TargetKind::Tree);
        let is_clean = hit.takes(Asset::Untracked);
        let pathspecs = match is_whole {
            // `git clean` keeps to its folder.
            true => Vec::from_iter(is_clean.then(|| folder.clone())),
            false => targets.iter().map(|target| target.value.clone()).collect(),
        };
        let takes = if is_clean {
            Work::Untracked {
                folders: is_vague || !is_whole || command.has_letter(&['d']),
                ignored: command.has_letter(&['x', 'X']),
                only_ignored: command.has_letter(&['X']),
            }
        } else {
            let parsed = rules.parse(command);
            let sources = options::values(&command.args, "-s --source");
            Work::Changes {
                words: sources
                    .iter()
                    .chain(parsed.operands().skip(1))
                    .map(|arg| arg.text.clone())
                    .collect(),
                moves_head: hit.takes(Asset::Commits),
            }
        };
        self.all.push(Claim::Discard(Discard {
            folder,
            pathspecs,
            takes,
        }));
    }

    fn add_databases<'s>(&mut self, steps: impl Iterator<Item = &'s Step>, folder: &str) {
        for step in steps {
            let (Action::Run(command) | Action::Call(command)) = &step.action else {
                continue;
            };
            let words = command
                .args
                .iter()
                .filter(|arg| arg.kind == ArgKind::Literal && !arg.is_option());
            for word in words
                .map(|arg| arg.text.as_str())
                .filter(|word| !word.contains('\n'))
            {
                let file = ["sqlite:///", "sqlite:", "file:"]
                    .iter()
                    .find_map(|scheme| word.strip_prefix(scheme)?.split('?').next());
                self.all.push(Claim::Database(path::resolve(
                    step.cwd.as_deref(),
                    file.unwrap_or(word),
                )));
            }
            if command.is(FRAMEWORKS)
                || command
                    .args
                    .iter()
                    .any(|arg| lists(FRAMEWORKS, path::file_name(&arg.text)))
            {
                self.all.push(Claim::DatabasesIn(folder.to_owned()));
            }
        }
    }
}
