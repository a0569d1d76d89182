//! What one snapshot holds, and how its bytes are read back.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::git::Objects;
use crate::model::{Agent, Key, Timestamp, vocabulary};

const MANIFEST: &str = "manifest.json";
/// Raised only by a change that an older air would misread. A new key or omission is not one.
const VERSION: u32 = 1;
/// SQLite keeps a part of a database in the files with these suffixes.
const DATABASE_LOGS: [&str; 2] = ["-wal", "-journal"];

/// The disk just before a call. It does not prove that the call ran, or that it took every file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Snapshot {
    #[serde(skip)]
    pub(super) folder: PathBuf,
    version: u32,
    pub time: Timestamp,
    pub call: Occasion,
    /// The call only discards uncommitted work, and there was none.
    pub found_clean_tree: bool,
    pub files: Vec<SavedFile>,
    pub left_out: Vec<LeftOut>,
}

/// The call, as its agent announced it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Occasion {
    pub agent: Agent,
    pub session_id: Option<String>,
    /// Set only if the transcript will give the same id.
    pub call_id: Option<String>,
    pub cwd: String,
    /// The start of the command, or a line such as `Write docs/plan.md`. It is not masked.
    pub text: String,
    /// Of the whole command, or of the first path that a file tool changes.
    pub input: Key,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SavedFile {
    /// Absolute, with forward slashes.
    pub path: String,
    pub size: u64,
    /// The permission bits. A link has none, nor has a file on Windows.
    pub mode: Option<u32>,
    pub held: Held,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Held {
    /// `hash` is blake3, in hex.
    Copy { number: usize, hash: String },
    /// It was a symbolic link.
    Link { target: String },
    /// Git had committed the very same bytes, so they were not copied.
    Git { objects: String, blob: String },
}

/// A file, a folder or a pattern that the call may take, and that was not saved.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LeftOut {
    pub path: String,
    #[serde(deserialize_with = "any_omission")]
    pub reason: Omission,
}

fn any_omission<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Omission, D::Error> {
    Ok(String::deserialize(from)?
        .parse()
        .unwrap_or(Omission::Other))
}

vocabulary! {
    Omission, "omission" {
        TooLarge = "too_large",
        TooMany = "too_many",
        OutOfTime = "out_of_time",
        DiskFull = "disk_full",
        Unreadable = "unreadable",
        Unresolved = "unresolved",
        Special = "special",
        Unstored = "unstored",
        Regenerable = "regenerable",
        /// One that only a newer air knows.
        Other = "other",
    }
}

impl Omission {
    /// Follows "was not saved, as".
    pub fn clause(self) -> &'static str {
        match self {
            Self::TooLarge => "it did not fit in the space that one call gets",
            Self::TooMany => "the call took too many files",
            Self::OutOfTime => "the hook ran out of time",
            Self::DiskFull => "the disk was full",
            Self::Unreadable => "it could not be read",
            Self::Unresolved => "only running the command would tell what it names",
            Self::Special => "it is a pipe, a socket or a device",
            Self::Unstored => "`unstored` keeps its contents out",
            Self::Regenerable => "it is regenerable",
            Self::Other => "a newer air left it out",
        }
    }
}

impl Snapshot {
    /// An empty one, taken now.
    pub fn new(call: Occasion) -> Self {
        Self {
            folder: PathBuf::new(),
            version: VERSION,
            time: Timestamp::now(),
            call,
            found_clean_tree: false,
            files: Vec::new(),
            left_out: Vec::new(),
        }
    }

    /// Where the logs of a SQLite file would be.
    pub fn logs_of(database: &str) -> impl Iterator<Item = String> {
        DATABASE_LOGS
            .iter()
            .map(move |suffix| format!("{database}{suffix}"))
    }

    /// The file's bytes, checked against their hash. For a link they are its target.
    pub fn read(&self, file: &SavedFile) -> io::Result<Vec<u8>> {
        match &file.held {
            Held::Copy { number, hash } => {
                let bytes = fs::read(self.copy(*number))?;
                if blake3::hash(&bytes).to_hex().as_str() == hash {
                    Ok(bytes)
                } else {
                    Err(io::Error::other("the snapshot's copy is damaged"))
                }
            }
            Held::Link { target } => Ok(target.clone().into_bytes()),
            Held::Git { objects, blob } => read_blob(objects, blob).ok_or_else(|| {
                io::Error::other(format!("git held it as {blob}, and no longer does"))
            }),
        }
    }

    /// Erases the copies of the paths that may no longer have any.
    pub fn drop_unless(&mut self, keeps_contents_of: impl Fn(&str) -> bool) -> io::Result<()> {
        let dropped: Vec<_> = self
            .files
            .extract_if(.., |file| !keeps_contents_of(&file.path))
            .collect();
        if dropped.is_empty() {
            return Ok(());
        }
        for file in dropped {
            if let Held::Copy { number, .. } = file.held {
                unless_missing(fs::remove_file(self.copy(number)))?;
            }
            self.left_out.push(LeftOut {
                path: file.path,
                reason: Omission::Unstored,
            });
        }
        self.write().map(drop)
    }

    pub(super) fn load(folder: PathBuf) -> Option<Self> {
        let found: Self = serde_json::from_slice(&fs::read(folder.join(MANIFEST)).ok()?).ok()?;
        (found.version <= VERSION).then_some(Self { folder, ..found })
    }

    /// For one that cannot be loaded: whether any text in its manifest is wanted. A damaged one may have held anything.
    pub(super) fn may_mention(folder: &Path, wanted: &dyn Fn(&str) -> bool) -> bool {
        fn mentions(value: &Value, wanted: &dyn Fn(&str) -> bool) -> bool {
            match value {
                Value::String(text) => wanted(text),
                Value::Array(items) => items.iter().any(|item| mentions(item, wanted)),
                Value::Object(fields) => fields.values().any(|field| mentions(field, wanted)),
                _ => false,
            }
        }
        fs::read(folder.join(MANIFEST))
            .ok()
            .and_then(|json| serde_json::from_slice::<Value>(&json).ok())
            .filter(|manifest| manifest["version"].as_u64() > Some(VERSION.into()))
            .is_none_or(|manifest| mentions(&manifest, wanted))
    }

    /// Gives the manifest's size.
    pub(super) fn write(&self) -> io::Result<u64> {
        let json = serde_json::to_vec(self)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&json)?;
        file.persist(self.folder.join(MANIFEST))?;
        Ok(json.len() as u64)
    }

    pub(super) fn copy(&self, number: usize) -> PathBuf {
        self.folder.join(number.to_string())
    }
}

fn read_blob(objects: &str, blob: &str) -> Option<Vec<u8>> {
    Objects::in_folders([objects.into()].into_iter())?.blob_of_any_size(blob)
}

pub(super) fn unless_missing(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| {
        if error.kind() == io::ErrorKind::NotFound {
            Ok(())
        } else {
            Err(error)
        }
    })
}

pub(super) fn create_private_folder(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

pub(super) fn create_private_file(file: &Path) -> io::Result<fs::File> {
    let mut options = fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(true).open(file)
}
