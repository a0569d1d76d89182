//! One dictionary file's text, and positions in it for errors.

use std::fmt;
use std::path::PathBuf;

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
    pub text: std::borrow::Cow<'static, str>,
    pub is_users: bool,
}

impl Source {
    pub fn origin(&self, offset: usize) -> Origin {
        let before = &self.text.as_bytes()[..offset.min(self.text.len())];
        Origin {
            file: self.name.clone(),
            line: memchr::memchr_iter(b'\n', before).count() + 1,
            is_users: self.is_users,
        }
    }
}
