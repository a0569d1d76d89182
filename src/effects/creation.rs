//! What a step creates, going by the `[[creation]]` entries of the dictionaries.

use super::in_place;
use super::target::{self, Target, TargetKind};
use crate::dictionary::Dictionary;
use crate::model::{Asset, path};
use crate::shell::{Action, ArgKind, Step, options};

pub type Created = (Asset, Target);

/// What the step creates, if it succeeds.
pub fn created_by(dictionary: &Dictionary, step: &Step) -> Vec<Created> {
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
            // `sed -i.bak` leaves a copy beside each file.
            if let Some(edit) = in_place::edited(command)
                && let Some(suffix) = edit.backup_suffix
            {
                for file in edit.files {
                    let (kind, pattern) = match file.kind {
                        ArgKind::Literal => (TargetKind::Path, file.text.as_str()),
                        _ => (TargetKind::Glob, "**/*"),
                    };
                    let value = path::resolve(step.cwd.as_deref(), &format!("{pattern}{suffix}"));
                    created.push((Asset::Files, Target { kind, value }));
                }
            }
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
                    None => target::of_command(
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
