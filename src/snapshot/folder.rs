//! The snapshots of one database: listing, erasing and expiry, and what the hook notes of its own runs.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fmt, fs, io};

use chrono::TimeDelta;

use super::manifest::{Snapshot, create_private_file, create_private_folder, unless_missing};
use crate::model::{Agent, Timestamp};

pub const KEPT_DAYS: i64 = 30;
pub const KEPT_BYTES: u64 = 2 << 30;
/// The start of the name of a folder that is still being written.
pub(super) const DRAFT: &str = ".draft-";
/// No hook lives this long, so an older draft was left by one that was killed.
const DRAFT_LIFE: Duration = Duration::from_secs(60);
const CONFIRMED: &str = "confirmed";

#[derive(Debug, Clone)]
pub struct Folder(pub(super) PathBuf);

/// The name of a snapshot's folder. It tells all that expiry needs, so that no manifest is read for it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    pub time: Timestamp,
    /// What it took on the disk when it was made.
    pub bytes: u64,
    pub(super) unique: String,
}

/// What one agent's hook last did.
#[derive(Debug)]
pub struct Activity {
    pub last_fired: Option<Timestamp>,
    pub last_failure: Option<(Timestamp, String)>,
}

impl Name {
    pub fn parse(text: &str) -> Option<Self> {
        let [millis, bytes, unique] = text.split('-').collect::<Vec<_>>()[..] else {
            return None;
        };
        let name = Self {
            time: Timestamp::from_millis(millis.parse().ok()?)?,
            bytes: bytes.parse().ok()?,
            unique: unique.to_owned(),
        };
        unique
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric())
            .then_some(name)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{}-{}-{}",
            self.time.utc().timestamp_millis(),
            self.bytes,
            self.unique
        )
    }
}

impl Folder {
    /// It need not exist.
    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Oldest first.
    pub fn names(&self) -> Vec<Name> {
        let mut names: Vec<Name> = self
            .entries()
            .filter_map(|entry| Name::parse(entry.file_name().to_str()?))
            .collect();
        names.sort_unstable();
        names
    }

    /// None if it has expired meanwhile, is damaged, or is in a newer format.
    pub fn load(&self, name: &Name) -> Option<Snapshot> {
        Snapshot::load(self.place(name))
    }

    /// Whether one that cannot be loaded may be about a wanted path or session.
    pub fn may_mention(&self, name: &Name, wanted: impl Fn(&str) -> bool) -> bool {
        Snapshot::may_mention(&self.place(name), &wanted)
    }

    pub fn erase(&self, name: &Name) -> io::Result<()> {
        unless_missing(fs::remove_dir_all(self.place(name)))
    }

    /// The hook reads no database, so this is how it knows what to let go last.
    pub fn set_confirmed(&self, name: &Name) -> io::Result<()> {
        let mark = self.place(name).join(CONFIRMED);
        if mark.exists() {
            Ok(())
        } else {
            create_private_file(&mark).map(drop)
        }
    }

    /// Erases what is too old, and then the oldest until the rest fits. What cannot be erased now is tried again next time.
    pub fn expire(&self, now: Timestamp) {
        let is_old = |name: &Name| now.utc() - name.time.utc() > TimeDelta::days(KEPT_DAYS);
        let (mut doomed, mut kept): (Vec<Name>, Vec<Name>) =
            self.names().into_iter().partition(is_old);
        let mut bytes = kept
            .iter()
            .fold(0, |sum: u64, name| sum.saturating_add(name.bytes));
        if bytes > KEPT_BYTES {
            // The newest has had no time to be regretted, so confirmed ones must not crowd it out.
            kept.pop();
            kept.sort_by_cached_key(|name| self.place(name).join(CONFIRMED).exists());
            doomed.extend(kept.into_iter().take_while(|name| {
                let is_over = bytes > KEPT_BYTES;
                bytes = bytes.saturating_sub(name.bytes);
                is_over
            }));
        }
        for name in doomed {
            let _ = self.erase(&name);
        }
        for draft in self.entries().filter(|entry| {
            entry
                .file_name()
                .as_encoded_bytes()
                .starts_with(DRAFT.as_bytes())
        }) {
            if modified(&draft.path()).and_then(|time| time.elapsed().ok()) > Some(DRAFT_LIFE) {
                let _ = fs::remove_dir_all(draft.path());
            }
        }
    }

    pub fn note_firing(&self, agent: Agent) -> io::Result<()> {
        create_private_folder(&self.0)?;
        create_private_file(&self.note("fired", Some(agent)))?.set_modified(SystemTime::now())
    }

    /// Without an agent, it is a failure of a hook whose arguments named none.
    pub fn note_failure(&self, agent: Option<Agent>, cause: &str) -> io::Result<()> {
        create_private_folder(&self.0)?;
        io::Write::write_all(
            &mut create_private_file(&self.note("failed", agent))?,
            cause.as_bytes(),
        )
    }

    pub fn activity(&self, agent: Option<Agent>) -> Activity {
        let failure = self.note("failed", agent);
        Activity {
            last_fired: modified(&self.note("fired", agent)).map(Into::into),
            last_failure: modified(&failure)
                .map(Into::into)
                .zip(fs::read_to_string(&failure).ok()),
        }
    }

    fn note(&self, what: &str, agent: Option<Agent>) -> PathBuf {
        self.0
            .join(agent.map_or_else(|| what.to_owned(), |agent| format!("{what}.{agent}")))
    }

    pub(super) fn place(&self, name: &Name) -> PathBuf {
        self.0.join(name.to_string())
    }

    fn entries(&self) -> impl Iterator<Item = fs::DirEntry> {
        fs::read_dir(&self.0).into_iter().flatten().flatten()
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path)
        .and_then(|metadata| metadata.modified())
        .ok()
}
