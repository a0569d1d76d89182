//! Loads, checks and hashes the built-in dictionaries and the user's own.

mod file;
mod origin;
mod paths;
mod pattern;
mod phrases;
mod regret;
mod rules;
mod secrets;
mod sources;

pub use file::{ChangeName, Examples, MarkerNeeds, PathClass, RecoveryNeeds, Targets};
pub use origin::{DictionaryError, Origin};
pub use paths::PathClasses;
pub use pattern::{Matched, Parsed, Pattern};
pub use phrases::{Found, PhrasePattern, Sentence};
pub use regret::{Marker, Recovery, Regret};
pub use rules::{Rule, Rules};
pub use secrets::Secret;
pub use sources::Sources;

/// Everything that detection needs, compiled.
pub struct Dictionary {
    pub rules: Rules,
    pub paths: PathClasses,
    pub regret: Regret,
}

impl Sources {
    pub fn compile(&self) -> Result<Dictionary, DictionaryError> {
        let files = self.parse(|_| true)?;
        let words = pattern::Words::collect(&files);
        Ok(Dictionary {
            rules: Rules::compile(&files, &words)?,
            paths: PathClasses::collect(&files),
            regret: Regret::compile(&files, &words)?,
        })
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
