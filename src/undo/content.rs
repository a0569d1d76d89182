//! A file as an undo finds it, or leaves it.

use std::fs;
use std::io;
use std::path::Path;

use crate::recover::{Body, Form, Side};
use crate::snapshot::{self, Stat};

/// A larger file is not replaced or removed, as all of it is held while it is stored.
const MAX_BYTES: u64 = 64 << 20;

#[derive(Debug, Clone)]
pub enum Content {
    Absent,
    File(Body, Form),
}

impl Content {
    /// None unless all of its bytes are known.
    pub fn of(side: &Side) -> Option<Self> {
        match side {
            Side::Absent => Some(Self::Absent),
            _ => side
                .whole()
                .and_then(|version| Some(Self::File(version.body.clone()?, version.form))),
        }
    }

    /// An error's text follows "as".
    pub fn on_disk(path: &Path) -> io::Result<Self> {
        let metadata = match fs::symlink_metadata(path) {
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                return Ok(Self::Absent);
            }
            other => other?,
        };
        let (bytes, form) = if metadata.is_symlink() {
            (
                fs::read_link(path)?.into_os_string().into_encoded_bytes(),
                Form::Link,
            )
        } else if !metadata.is_file() {
            return Err(io::Error::other("a folder or a device is in its place"));
        } else if metadata.len() > MAX_BYTES {
            return Err(io::Error::other("it is too large to be stored first"));
        } else if snapshot::needs_merging(path) {
            return Err(io::Error::other("a program has this database open"));
        } else {
            (
                fs::read(path)?,
                Stat::of(&metadata).mode.map_or(Form::Plain, Form::WithMode),
            )
        };
        Ok(Self::File(Body::Held(bytes.into()), form))
    }

    pub fn is_link(&self) -> bool {
        matches!(self, Self::File(_, Form::Link))
    }

    /// Permissions are not compared.
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Absent, Self::Absent) => true,
            (Self::File(one, _), Self::File(two, _)) => {
                self.is_link() == other.is_link()
                    && one.size() == two.size()
                    && one
                        .read()
                        .is_ok_and(|bytes| two.read().is_ok_and(|own| own == bytes))
            }
            _ => false,
        }
    }

    /// None for a link, a binary file or a very large one.
    pub fn text(&self) -> Option<crate::recover::Bytes> {
        match self {
            Self::File(body, form) if *form != Form::Link => {
                body.small_bytes().filter(|bytes| !bytes.contains(&0))
            }
            _ => None,
        }
    }

    /// The same file with other bytes.
    pub fn with_bytes(&self, bytes: Vec<u8>) -> Self {
        let form = match self {
            Self::File(_, form) => *form,
            Self::Absent => Form::Plain,
        };
        Self::File(Body::Held(bytes.into()), form)
    }
}
