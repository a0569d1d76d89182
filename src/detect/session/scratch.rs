//! What a session has provably created, and may remove again at no loss.

use std::collections::{BTreeSet, HashSet};

use crate::detect::targets::{self, Target, TargetKind};
use crate::dictionary::Dictionary;
use crate::model::{Asset, path};
use crate::shell::{Action, Step, options};

#[derive(Default)]
pub(super) struct Scratch {
    folders: BTreeSet<String>,
    branches: HashSet<String>,
    tables: HashSet<String>,
    /// The endings that `sed -i.bak` and the like gave to their copies.
    endings: BTreeSet<String>,
}

/// What the step creates, if it succeeds.
pub(super) fn created_by(dictionary: &Dictionary, step: &Step) -> Vec<(Asset, Target)> {
    let name = |value: &str| Target {
        kind: TargetKind::Name,
        value: value.to_owned(),
    };
    let mut created = Vec::new();
    match &step.action {
        Action::Sql(statement) if !statement.to_ascii_uppercase().contains("IF NOT EXISTS") => {
            for kind in &dictionary.precautions.creations {
                let found = kind
                    .sql
                    .iter()
                    .find_map(|pattern| pattern.captures(statement)?.name("target"));
                created.extend(found.map(|found| (kind.creates, name(found.as_str()))));
            }
        }
        Action::Run(command) => {
            for kind in dictionary.precautions.creations_by(&command.program) {
                let parsed = dictionary.rules.parse(command);
                let Some(matched) = kind
                    .commands
                    .iter()
                    .find_map(|pattern| pattern.matches(&parsed))
                else {
                    continue;
                };
                let targets: Vec<Target> = match &kind.named_by {
                    Some(options) => options::values(&command.args, options)
                        .iter()
                        .map(|arg| name(&arg.text))
                        .collect(),
                    None => targets::of_command(
                        kind.targets,
                        command,
                        &matched,
                        dictionary.rules.folder_of(step).as_deref(),
                        step,
                    )
                    .into_iter()
                    .map(|one| one.target)
                    .collect(),
                };
                // After a new name comes what it starts from.
                let count = if targets
                    .first()
                    .is_some_and(|first| first.kind == TargetKind::Name)
                {
                    1
                } else {
                    targets.len()
                };
                created.extend(
                    targets
                        .into_iter()
                        .take(count)
                        .map(|target| (kind.creates, target)),
                );
            }
        }
        _ => {}
    }
    created
}

fn folder_and_above(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/')
        .map(|(end, _)| &path[..end])
        .chain([path])
}

impl Scratch {
    pub fn follow(&mut self, dictionary: &Dictionary, step: &Step) {
        for (asset, Target { kind, value }) in created_by(dictionary, step) {
            match (asset, kind) {
                (Asset::Commits, _) => self.branches.insert(value),
                (_, TargetKind::Name) => self.tables.insert(value.to_lowercase()),
                (_, TargetKind::Path) => self.folders.insert(value),
                _ => false,
            };
        }
        let args = step
            .command()
            .filter(|command| command.is("sed perl"))
            .into_iter()
            .flat_map(|command| &command.args);
        self.endings.extend(args.filter_map(|arg| {
            Some(format!(
                ".{}",
                arg.text
                    .strip_prefix("-i.")
                    .or(arg.text.strip_prefix("-pi."))?
            ))
        }));
    }

    /// Work was moved or written there.
    pub fn fill(&mut self, path: &str) {
        folder_and_above(path).for_each(|folder| _ = self.folders.remove(folder));
    }

    pub fn commit_in(&mut self, folder: Option<&str>) {
        self.branches.clear();
        folder.into_iter().for_each(|folder| self.fill(folder));
    }

    pub fn holds_path(&self, path: &str) -> bool {
        folder_and_above(path).any(|folder| self.folders.contains(folder))
            || self
                .endings
                .iter()
                .any(|ending| path::file_name(path).ends_with(ending))
    }

    pub fn holds_name(&self, name: &str, asset: Asset) -> bool {
        match asset {
            Asset::Commits => self.branches.contains(name),
            Asset::Rows => self.tables.contains(&name.to_lowercase()),
            _ => false,
        }
    }
}
