//! What the hook notes of its own runs.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Folder, private};
use crate::model::{Agent, Timestamp};

/// Its lines add up to about the bytes of all copies. Hooks append to it, and a sweep starts it afresh.
const TALLY: &str = "tally";

/// What one agent's hook last did.
#[derive(Debug)]
pub struct Activity {
    pub last_fired: Option<Timestamp>,
    pub last_failure: Option<(Timestamp, String)>,
}

impl Folder {
    pub fn note_firing(&self, agent: Agent) -> io::Result<()> {
        private::open(&self.note("fired", Some(agent)))?.set_modified(SystemTime::now())
    }

    /// Without an agent, it is a failure of a hook whose arguments named none.
    pub fn note_failure(&self, agent: Option<Agent>, cause: &str) -> io::Result<()> {
        private::replace_file(&self.note("failed", agent), cause.as_bytes())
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

    pub(super) fn note_added(&self, bytes: u64) {
        if bytes > 0
            && let Ok(mut tally) = fs::File::options().append(true).open(self.0.join(TALLY))
        {
            let _ = tally.write_all(format!("{bytes}\n").as_bytes());
        }
    }

    pub(super) fn note_sweep(&self, bytes: u64) -> io::Result<()> {
        private::replace_file(&self.0.join(TALLY), format!("{bytes}\n").as_bytes())?;
        private::open(&self.note("swept", None))?.set_modified(SystemTime::now())
    }

    /// When the last sweep was, and the bytes of all copies. None before the first.
    pub(super) fn tally(&self) -> Option<(SystemTime, u64)> {
        let lines = fs::read_to_string(self.0.join(TALLY)).ok()?;
        let bytes = lines
            .lines()
            .filter_map(|line| line.parse().ok())
            .fold(0, u64::saturating_add);
        Some((modified(&self.note("swept", None))?, bytes))
    }

    fn note(&self, what: &str, agent: Option<Agent>) -> PathBuf {
        self.0
            .join(agent.map_or_else(|| what.to_owned(), |agent| format!("{what}.{agent}")))
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path)
        .and_then(|metadata| metadata.modified())
        .ok()
}
