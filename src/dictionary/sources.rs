//! The dictionaries' text, and positions in it.

use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use super::file::File;

macro_rules! built_in {
    ($($name:literal),+ $(,)?) => {
        [$(($name, include_str!(concat!("../../dictionaries/", $name)))),+]
    };
}

/// The order of the rule files is the order of an incident's patterns.
const BUILT_IN: [(&str, &str); 13] = built_in![
    "programs.toml",
    "paths.toml",
    "danger-fs.toml",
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

#[derive(Debug, Clone, thiserror::Error)]
pub enum DictionaryError {
    #[error("{origin}: {cause}")]
    Invalid { origin: Origin, cause: String },
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: String },
}

/// Where an entry is written.
#[derive(Debug, Clone)]
pub struct Origin {
    pub file: String,
    pub line: usize,
    pub is_users: bool,
}

impl Origin {
    pub(super) fn error(&self, cause: impl fmt::Display) -> DictionaryError {
        DictionaryError::Invalid {
            origin: self.clone(),
            cause: cause.to_string(),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.file, self.line)
    }
}

pub(super) struct Source {
    pub name: String,
    text: std::borrow::Cow<'static, str>,
    pub is_users: bool,
}

impl Source {
    fn parse(&self) -> Result<File, DictionaryError> {
        toml::from_str(&self.text).map_err(|error| {
            self.origin(error.span().map_or(0, |span| span.start))
                .error(error.message())
        })
    }

    pub fn origin(&self, offset: usize) -> Origin {
        let before = &self.text.as_bytes()[..offset.min(self.text.len())];
        Origin {
            file: self.name.clone(),
            line: memchr::memchr_iter(b'\n', before).count() + 1,
            is_users: self.is_users,
        }
    }
}

pub struct Sources(Vec<Source>);

impl Sources {
    pub fn built_in() -> Self {
        Self(
            BUILT_IN
                .map(|(name, text)| Source {
                    name: name.to_owned(),
                    text: text.into(),
                    is_users: false,
                })
                .into(),
        )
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
        self.0
            .retain(|source| !source.is_users || fs::canonicalize(&source.name).ok() != canonical);
        self.0.push(Source {
            name: path.display().to_string(),
            text: text.into(),
            is_users: true,
        });
        Ok(self)
    }

    pub fn hash(&self) -> blake3::Hash {
        let mut hasher = blake3::Hasher::new();
        for source in &self.0 {
            hasher.update(source.text.as_bytes()).update(b"\0");
        }
        hasher.finalize()
    }

    pub(super) fn parse(
        &self,
        wanted: impl Fn(&Source) -> bool,
    ) -> Result<Vec<(&Source, File)>, DictionaryError> {
        self.0
            .iter()
            .filter(|source| wanted(source))
            .map(|source| Ok((source, source.parse()?)))
            .collect()
    }
}
