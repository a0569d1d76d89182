//! Loads, checks and hashes the built-in dictionaries and the user's own.

mod file;
mod index;
mod origin;
mod paths;
mod pattern;
mod phrases;
mod precautions;
mod programs;
mod regret;
mod rules;
mod secrets;
mod sources;
mod wildcard;

use std::collections::HashMap;

pub use file::{
    BackupScope, ChangeName, Changes, Examples, Form, MarkerNeeds, PathClass, RecoveryNeeds,
    Targets,
};
pub use origin::{DictionaryError, Origin};
pub use paths::PathClasses;
pub use pattern::{Choices, Matched, Parsed};
pub use phrases::{Found, Part, PhrasePattern, Sentence};
pub use precautions::Precautions;
pub use programs::{Behaviour, Programs, any_matches};
pub use regret::{Agency, Marker, Recovery, Regret};
pub use rules::{Rule, Rules};
pub use secrets::Secret;
pub use sources::Sources;

/// Everything that judging a call needs, compiled.
pub struct Dictionary {
    pub rules: Rules,
    pub paths: PathClasses,
    pub precautions: Precautions,
    pub programs: Programs,
}

impl Sources {
    pub fn compile(&self) -> Result<Dictionary, DictionaryError> {
        let files = self.parse(|source| {
            source.is_users || !source.name.starts_with("regret") && source.name != "secrets.toml"
        })?;
        check_unstored(&files)?;
        let words = pattern::Words::collect(&files);
        Ok(Dictionary {
            rules: Rules::compile(&files, &words)?,
            paths: PathClasses::collect(&files, &self.homes),
            precautions: Precautions::compile(&files, &words)?,
            programs: Programs::compile(&files, &words)?,
        })
    }

    /// The markers take most of the time to compile, and only the search for reactions needs them.
    pub fn regret(&self) -> Result<Regret, DictionaryError> {
        let files = self.parse(|source| {
            source.is_users
                || !["secrets.toml", "runners.toml", "effects.toml"].contains(&source.name.as_str())
        })?;
        Regret::compile(&files, &pattern::Words::collect(&files))
    }

    /// The rules that the user has switched off.
    pub fn disabled_rules(&self) -> Result<Vec<String>, DictionaryError> {
        Ok(
            file::entries(&self.parse(|source| source.is_users)?, |file| &file.disable)
                .map(|(_, id)| id.clone())
                .collect(),
        )
    }

    /// What the headlines of rules call the things that they take, by the rule's id. It is quicker than compiling the rules.
    pub fn things(&self) -> Result<HashMap<String, String>, DictionaryError> {
        let files = self.parse(|source| source.is_users || source.text.contains("\nthing = "))?;
        let rules = files
            .into_iter()
            .flat_map(|(_, file)| file.rule)
            .map(toml::Spanned::into_inner);
        Ok(rules
            .filter_map(|rule| Some((rule.id, rule.thing?)))
            .collect())
    }

    /// The ids of all rules, switched off or not, without compiling any.
    pub fn rule_ids(&self) -> Result<Vec<String>, DictionaryError> {
        let files = self.parse(|source| source.is_users || source.name.starts_with("danger-"))?;
        Ok(file::entries(&files, |file| &file.rule)
            .map(|(_, rule)| rule.id.clone())
            .collect())
    }

    /// Queries need only the secrets, and would spend most of their time compiling the rest.
    pub fn secrets(&self) -> Result<Vec<Secret>, DictionaryError> {
        secrets::compile(&self.parse(|source| source.is_users || source.name == "secrets.toml")?)
    }
}

fn check_unstored(files: &file::Files<'_>) -> Result<(), DictionaryError> {
    for (source, file) in files {
        for entry in file.paths.get(&PathClass::Unstored).into_iter().flatten() {
            if let Some(fault) = paths::fault_of_unstored(entry) {
                let origin = source.origin(source.text.find("unstored").unwrap_or(0));
                return Err(origin.error(format!(
                    "the entry {entry:?} of `unstored` cannot work: {fault}"
                )));
            }
        }
    }
    Ok(())
}
