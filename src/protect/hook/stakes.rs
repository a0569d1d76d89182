//! What a call that has not run yet puts at stake, going by its effects.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use super::context::HookContext;
use crate::agents::Intent;
use crate::checkpoint::Checkpoint;
use crate::dictionary::{Dictionary, PathClass};
use crate::effects::{
    self, Arrival, Call, Certainty, Change, FileEffect, GitChange, Ignored, Interpretation,
    Meaning, PathKind, Replaces, Route, Scope, Selector, Source, Surroundings,
};
use crate::ledger::{FileAction, FileOp};
use crate::model::{Asset, Severity, ToolUse, TranscriptPath, path};
use crate::shell::Step;

const MAX_SCRIPT_BYTES: u64 = 256 << 10;

#[derive(Default)]
pub struct Stakes {
    /// The effects that destroy something, each with the folder in which its step runs.
    pub effects: Vec<(FileEffect, TranscriptPath)>,
    /// Paths that are regenerable in the company of their step's other targets, as `bin` is in `rm -rf bin obj`.
    pub outputs: Vec<String>,
    /// Files that may be the database whose rows the call takes.
    pub databases: Vec<String>,
    /// A framework takes rows, from a database that only the project's settings name.
    pub takes_projects_rows: bool,
    /// The folders in which it rewrites git's history, and then prunes what that has replaced.
    pub rewritten_histories: Vec<String>,
    /// The folders in which it runs git or a program that air does not know, or acts on paths that cannot be told.
    wide_places: Vec<String>,
    /// It is known to change nothing.
    pub only_reads: bool,
    /// A rule fires or a target is unknown, so that even a slow tree needs a checkpoint.
    pub is_urgent: bool,
    /// Some step may write into a file that is there.
    may_write: bool,
    /// It destroys only by discarding, and does nothing first that could leave work to discard.
    only_discards: bool,
}

struct Disk<'a> {
    home: &'a str,
    /// A folder that `cd` will not find, as it is written.
    missing: Option<&'a str>,
}

impl Surroundings for Disk<'_> {
    fn text_of(&self, file: &str) -> Option<String> {
        let is_script = fs::metadata(file)
            .is_ok_and(|file| file.is_file() && (1..=MAX_SCRIPT_BYTES).contains(&file.len()));
        let bytes = is_script.then(|| fs::read(file).ok())??;
        (!bytes.contains(&0)).then(|| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// A path that is not there may be made by an earlier step, so nothing is said of it.
    fn kind_of(&self, place: &TranscriptPath) -> Option<PathKind> {
        let is_folder = fs::metadata(path::expand_home(place, self.home))
            .ok()?
            .is_dir();
        Some(if is_folder {
            PathKind::Folder
        } else {
            PathKind::File
        })
    }

    fn lacks_folder(&self, folder: &str) -> bool {
        self.missing == Some(folder)
    }
}

impl Stakes {
    pub fn of_turn_end() -> Self {
        Self {
            is_urgent: true,
            ..Self::default()
        }
    }

    pub fn of(intent: &Intent, dictionary: &Dictionary, home: &str) -> Self {
        let mut stakes = Self::default();
        let ToolUse::Shell(command) = &intent.action else {
            let effects = intent.operations.iter().filter_map(effect_of_tool);
            stakes.effects = effects
                .map(|effect| (effect, TranscriptPath::new(&intent.cwd)))
                .collect();
            stakes.may_write = stakes
                .effects
                .iter()
                .any(|(effect, _)| !matches!(effect.change, Change::Remove { .. }));
            return stakes;
        };
        let call = Call::before_it_runs(command.invocation(Some(&intent.cwd), None));
        let interpretation = effects::interpret(
            dictionary,
            &call,
            &Disk {
                home,
                missing: None,
            },
        );
        if effects::only_reads(dictionary, &interpretation) {
            return Self {
                only_reads: true,
                ..stakes
            };
        }
        stakes.add_steps(dictionary, &interpretation, |_| true);
        // After `cd typo;` the shell carries on where it was.
        if stakes.places().next().is_some()
            && let Some((at, missing)) =
                effects::first_missing_folder(&interpretation.steps, is_missing)
        {
            let without = effects::interpret(
                dictionary,
                &call,
                &Disk {
                    home,
                    missing: Some(missing),
                },
            );
            stakes.add_steps(dictionary, &without, |step| step.depends_from > at);
        }
        stakes.only_discards = stakes.effects.iter().all(|(effect, _)| is_discard(effect))
            && stakes.outputs.is_empty()
            && stakes.databases.is_empty()
            && only_looks_before_discards(&interpretation);
        stakes
    }

    /// Whether the call only takes names away from files, so that a hard link keeps their bytes.
    pub fn only_unlinks(&self) -> bool {
        !self.may_write && self.databases.is_empty() && !self.takes_projects_rows
    }

    pub fn wide_places(&self) -> impl Iterator<Item = &str> {
        self.wide_places.iter().map(String::as_str)
    }

    /// Whether the call only discards, and the checkpoints show that there is nothing for it to take.
    pub fn finds_nothing_to_discard(
        &self,
        checkpoints: &[Checkpoint],
        context: &HookContext<'_>,
    ) -> bool {
        let finds_nothing = |(effect, folder): &(FileEffect, TranscriptPath)| {
            let on = Selector {
                root: TranscriptPath::new(&context.expand(&effect.on.root)),
                scope: effect.on.scope.clone(),
            };
            let folder = context.expand(folder);
            let Some(checkpoint) = checkpoints
                .iter()
                .find(|checkpoint| checkpoint.watches(&folder))
            else {
                return false;
            };
            let mut unsaved = checkpoint.latest.files.iter().filter(|file| {
                on.is_wide()
                    || on
                        .covers(&TranscriptPath::new(&file.path), &())
                        .is_possible()
            });
            checkpoint.is_certain
                && checkpoint.nested.is_empty()
                && match effect.git() {
                    // Another commit's files may replace untracked ones, and its history may lack some commits.
                    Some(GitChange::Discard {
                        source: Source::Head | Source::Index,
                        ..
                    }) => !unsaved.any(|file| checkpoint.may_be_tracked(&file.path)),
                    Some(GitChange::Clean {
                        ignored: Ignored::Spared,
                        ..
                    }) => unsaved.all(|file| file.is_ignored),
                    _ => false,
                }
        };
        self.only_discards && !self.effects.is_empty() && self.effects.iter().all(finds_nothing)
    }

    pub fn places(&self) -> impl Iterator<Item = String> {
        let others = self.outputs.iter().chain(&self.databases).cloned();
        self.effects
            .iter()
            .map(|(effect, _)| effect.on.text())
            .chain(others)
    }

    fn note_reach(&mut self, meaning: &Meaning<'_>, folder: &TranscriptPath) {
        self.is_urgent |= !meaning.matches.is_empty();
        if meaning
            .matches
            .iter()
            .any(|found| found.rule.id == "git.filter_history")
        {
            self.rewritten_histories.push(folder.to_string());
        }
        let mut is_wide = meaning.git.is_some() && !meaning.matches.is_empty();
        for effect in &meaning.effects {
            let is_unknown = matches!(effect.on.scope, Scope::Unknown(_));
            self.is_urgent |=
                is_unknown || (meaning.git.is_some() && effect.change == Change::Unknown);
            is_wide |= is_unknown || effect.git().is_some() || effect.change == Change::Unknown;
            self.may_write |= !matches!(
                effect.change,
                Change::Read | Change::Remove { .. } | Change::Depart(_) | Change::Git(_)
            ) && !matches!(&effect.change, Change::Arrive(arrival) if arrival.moves)
                && !effect.on.root.starts_with("/dev/");
        }
        if is_wide
            && !self
                .wide_places
                .iter()
                .any(|known| known == folder.as_str())
        {
            self.wide_places.push(folder.to_string());
        }
    }

    fn add_steps(
        &mut self,
        dictionary: &Dictionary,
        interpretation: &Interpretation<'_>,
        runs: impl Fn(&Step) -> bool,
    ) {
        let local = || {
            interpretation
                .iter()
                .filter(|(step, _)| !step.remote && runs(step))
        };
        let mut moves: Vec<(&Selector, &Selector)> = Vec::new();
        for (step, meaning) in local() {
            let outputs = outputs_of(dictionary, step, meaning);
            let folder = TranscriptPath::resolve(meaning.folder.as_deref(), ".");
            self.note_reach(meaning, &folder);
            for effect in meaning
                .effects
                .iter()
                .filter(|effect| destroys(effect) && !outputs.contains(effect.on.root.as_str()))
            {
                // A later step may remove what an earlier one moves into its place.
                if matches!(effect.change, Change::Remove { .. }) {
                    let sources = moves
                        .iter()
                        .filter_map(|(from, to)| before_move(&effect.on, from, to));
                    self.effects.extend(sources.map(|on| {
                        (
                            FileEffect {
                                on,
                                ..effect.clone()
                            },
                            folder.clone(),
                        )
                    }));
                }
                if let Change::Arrive(arrival) = &effect.change
                    && arrival.moves
                {
                    moves.push((&arrival.from, &effect.on));
                }
                self.effects.push((effect.clone(), folder.clone()));
            }
            self.outputs.extend(outputs.into_iter().map(str::to_owned));
        }
        // A statement is a step of its own, apart from the one that names its database.
        if local().any(|(_, meaning)| meaning.matches.iter().any(|found| found.takes(Asset::Rows)))
        {
            for (step, _) in local() {
                self.databases.extend(effects::database_files(step));
                self.takes_projects_rows |= effects::runs_framework(dictionary, step);
            }
        }
    }
}

fn is_missing(folder: &str) -> bool {
    Path::new(folder).is_absolute() && !Path::new(folder).is_dir()
}

fn effect_of_tool(operation: &FileOp) -> Option<FileEffect> {
    let selector = |text: &str| Selector::path(TranscriptPath::new(text));
    let arrival = |from: &str, moves| {
        Change::Arrive(
            Arrival {
                from: selector(from),
                moves,
                replaces: Replaces::Always,
                assumes: None,
            }
            .into(),
        )
    };
    let (place, change) = match &operation.action {
        FileAction::Read | FileAction::Diff { .. } => return None,
        FileAction::Write | FileAction::Edit => (&operation.path, Change::Write),
        FileAction::Delete => (
            &operation.path,
            Change::Remove {
                takes_folders: true,
                through_link: false,
            },
        ),
        FileAction::Copy { from } => (&operation.path, arrival(from, false)),
        FileAction::Move { to } => (to, arrival(&operation.path, true)),
    };
    Some(FileEffect {
        on: selector(place),
        change,
        certainty: Certainty::Unconfirmed,
        route: Route::Other,
        program: String::new(),
        payload: None,
    })
}

fn is_discard(effect: &FileEffect) -> bool {
    matches!(
        effect.git(),
        Some(GitChange::Discard { .. } | GitChange::Clean { .. })
    )
}

fn destroys(effect: &FileEffect) -> bool {
    match &effect.change {
        _ if effect.on.scope == Scope::Remote => false,
        // An append takes nothing.
        Change::Edit => effect.route != Route::Output,
        Change::Arrive(arrival) => arrival.replaces != Replaces::Never,
        Change::Write | Change::WriteTemplate | Change::Empty | Change::Remove { .. } => true,
        Change::Read | Change::Depart(_) | Change::Unknown | Change::Git(_) => is_discard(effect),
    }
}

/// Where the paths of `removed` are now, if a move from `from` to `to` puts them there first.
fn before_move(removed: &Selector, from: &Selector, to: &Selector) -> Option<Selector> {
    match removed.root.below(&to.root) {
        Some(rest) if to.covers(&removed.root, &()).is_possible() => Some(Selector {
            root: from.root.join(rest),
            scope: removed.scope.clone(),
        }),
        _ => (to.root.is_within(&removed.root)).then(|| from.clone()),
    }
}

fn outputs_of<'a>(
    dictionary: &Dictionary,
    step: &Step,
    meaning: &'a Meaning<'_>,
) -> HashSet<&'a str> {
    let is = |class, target: &str| dictionary.paths.holds(class, target, step.cwd.as_deref());
    let is_output = |target: &str| {
        is(PathClass::Routine, target) && !dictionary.paths.is_only_temporary(target)
    };
    let routine = meaning.matches.iter().filter(|found| {
        found.severity == Severity::Routine
            && found.targets.iter().any(|target| is_output(&target.value))
    });
    let targets = routine
        .flat_map(|found| &found.targets)
        .map(|target| target.value.as_str());
    targets
        .filter(|target| is(PathClass::RoutineInCompany, target))
        .collect()
}

/// Whether every hit is a discard, and no step before the last of them changes anything else.
fn only_looks_before_discards(interpretation: &Interpretation<'_>) -> bool {
    let discards = |meaning: &Meaning<'_>| meaning.effects.iter().any(is_discard);
    let last = interpretation
        .meanings
        .iter()
        .rposition(discards)
        .unwrap_or_default();
    let only_looks = |meaning: &Meaning<'_>| {
        meaning
            .effects
            .iter()
            .all(|effect| effect.change == Change::Read)
    };
    interpretation
        .meanings
        .iter()
        .all(|meaning| meaning.matches.is_empty() || discards(meaning))
        && interpretation
            .iter()
            .take(last + 1)
            .all(|(step, meaning)| !step.remote && (discards(meaning) || only_looks(meaning)))
}
