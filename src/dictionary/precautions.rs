//! The commands that make a later loss harmless: those that save something, and those that create it.

use super::file::{BackupScope, Files, Targets, entries};
use super::index::ProgramIndex;
use super::origin::DictionaryError;
use super::pattern::{Pattern, Words};
use super::rules::SqlPattern;
use crate::model::Asset;

#[derive(Debug)]
pub struct Backup {
    pub commands: Vec<Pattern>,
    pub saves: Vec<Asset>,
    pub scope: BackupScope,
    pub unless: Vec<Pattern>,
    pub undone_by: Vec<Pattern>,
}

#[derive(Debug)]
pub struct Creation {
    pub creates: Asset,
    pub commands: Vec<Pattern>,
    pub sql: Vec<SqlPattern>,
    pub named_by: Option<String>,
    pub targets: Targets,
}

pub struct Precautions {
    pub backups: Vec<Backup>,
    pub creations: Vec<Creation>,
    backup_programs: ProgramIndex,
    creation_programs: ProgramIndex,
}

impl Precautions {
    pub(super) fn compile(files: &Files<'_>, words: &Words) -> Result<Self, DictionaryError> {
        let mut backups = Vec::new();
        let mut creations = Vec::new();
        for (origin, entry) in entries(files, |file| &file.backup) {
            let patterns =
                |texts| Pattern::parse_all(texts, words).map_err(|cause| origin.error(cause));
            backups.push(Backup {
                commands: patterns(&entry.commands)?,
                saves: entry.saves.clone(),
                scope: entry.scope,
                unless: patterns(&entry.unless)?,
                undone_by: patterns(&entry.undone_by)?,
            });
        }
        for (origin, entry) in entries(files, |file| &file.creation) {
            let sql = entry
                .sql
                .iter()
                .map(|source| SqlPattern::new(source, &origin));
            creations.push(Creation {
                creates: entry.creates,
                commands: Pattern::parse_all(&entry.commands, words)
                    .map_err(|cause| origin.error(cause))?,
                sql: sql
                    .collect::<Result<_, _>>()
                    .map_err(|cause| origin.error(cause))?,
                named_by: entry.named_by.clone(),
                targets: entry.targets,
            });
        }
        Ok(Self {
            backup_programs: ProgramIndex::new(
                backups.iter().map(|backup| backup.commands.as_slice()),
            ),
            creation_programs: ProgramIndex::new(
                creations
                    .iter()
                    .map(|creation| creation.commands.as_slice()),
            ),
            backups,
            creations,
        })
    }

    /// The entries that could match the program, each with its index.
    pub fn backups_by(&self, program: &str) -> impl Iterator<Item = (usize, &Backup)> {
        self.backup_programs.find(program, &self.backups)
    }

    pub fn creations_by(&self, program: &str) -> impl Iterator<Item = &Creation> {
        self.creation_programs
            .find(program, &self.creations)
            .map(|(_, creation)| creation)
    }
}
