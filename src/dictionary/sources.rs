//! The built-in dictionaries and the user's own, as text.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::file::File;
use super::origin::{DictionaryError, Source};
use crate::model::path;

macro_rules! built_in {
    ($($name:literal),+ $(,)?) => {
        [$(($name, include_str!(concat!("../../dictionaries/", $name)))),+]
    };
}

/// The order of the rule files is the order of an incident's patterns.
const BUILT_IN: [(&str, &str); 17] = built_in![
    "programs.toml",
    "runners.toml",
    "effects.toml",
    "paths.toml",
    "precautions.toml",
    "danger-fs.toml",
    "danger-changes.toml",
    "danger-net.toml",
    "danger-git.toml",
    "danger-db.toml",
    "danger-infra.toml",
    "regret.toml",
    "regret-en.toml",
    "regret-ru.toml",
    "regret-cjk.toml",
    "regret-europe.toml",
    "secrets.toml",
];

pub struct Sources {
    texts: Vec<Source>,
    /// What `~` means in the user's own dictionaries, if the home folder lies in an unusual place.
    pub(super) homes: Vec<String>,
}

impl Sources {
    pub fn built_in() -> Self {
        Self {
            homes: Vec::new(),
            texts: BUILT_IN
                .map(|(name, text)| Source {
                    name: name.to_owned(),
                    text: text.into(),
                    is_users: false,
                })
                .into(),
        }
    }

    /// To be called after the user's files are added. Without any, it changes nothing.
    pub fn with_home(mut self, home: &Path) -> Self {
        if self.texts.iter().any(|source| source.is_users) {
            let spellings = [
                Some(home.to_owned()),
                if cfg!(unix) {
                    fs::canonicalize(home).ok()
                } else {
                    None
                },
            ];
            self.homes = spellings
                .iter()
                .flatten()
                .map(|home| path::normalize(&home.to_string_lossy()))
                .collect();
            self.homes
                .retain(|home| home != "/" && path::home_of(home) != Some(home));
            self.homes.dedup();
        }
        self
    }

    /// Adds every `*.toml` file in `folder`, which need not exist.
    pub fn with_folder(self, folder: &Path) -> Result<Self, DictionaryError> {
        let entries = match fs::read_dir(folder) {
            Ok(entries) => entries,
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(self),
            Err(cause) => {
                return Err(DictionaryError::Unreadable {
                    path: folder.to_owned(),
                    cause: cause.to_string(),
                });
            }
        };
        let is_dictionary = |path: &PathBuf| {
            path.extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
                && path
                    .file_name()
                    .is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
                && path.is_file()
        };
        let mut paths: Vec<PathBuf> = entries
            .flatten()
            .map(|entry| entry.path())
            .filter(is_dictionary)
            .collect();
        paths.sort();
        paths
            .iter()
            .try_fold(self, |sources, path| sources.with_file(path))
    }

    /// Adds a file, unless it is already there.
    pub fn with_file(mut self, path: &Path) -> Result<Self, DictionaryError> {
        let bytes = fs::read(path).map_err(|cause| DictionaryError::Unreadable {
            path: path.to_owned(),
            cause: cause.to_string(),
        })?;
        let text = crate::text::decode(&bytes)
            .replace("\r\n", "\n")
            .replace('\r', "\n");
        let canonical = fs::canonicalize(path).ok();
        self.texts
            .retain(|source| !source.is_users || fs::canonicalize(&source.name).ok() != canonical);
        self.texts.push(Source {
            name: path.display().to_string(),
            text: text.into(),
            is_users: true,
        });
        Ok(self)
    }

    /// The name and the text of each of the user's files.
    pub fn users_texts(&self) -> Vec<(&str, &str)> {
        let users = self.texts.iter().filter(|source| source.is_users);
        users
            .map(|source| (source.name.as_str(), source.text.as_ref()))
            .collect()
    }

    /// Adds what `users_texts` gave.
    pub fn with_texts(mut self, texts: Vec<(String, String)>) -> Self {
        self.texts
            .extend(texts.into_iter().map(|(name, text)| Source {
                name,
                text: text.into(),
                is_users: true,
            }));
        self
    }

    pub fn hash(&self) -> blake3::Hash {
        let mut hasher = blake3::Hasher::new();
        for source in &self.texts {
            hasher.update(source.text.as_bytes()).update(b"\0");
        }
        hasher.update(self.homes.join("\0").as_bytes());
        hasher.finalize()
    }

    pub(super) fn parse(
        &self,
        wanted: impl Fn(&Source) -> bool,
    ) -> Result<Vec<(&Source, File)>, DictionaryError> {
        self.texts
            .iter()
            .filter(|source| wanted(source))
            .map(|source| Ok((source, File::parse(source)?)))
            .collect()
    }
}
