//! One receiver of alerts, and what the database remembers of it.

use anyhow::Result;

use crate::model::{Key, path};
use crate::query::{Alert, Topic};
use crate::store::attention::{Backlog, channel_state};
use crate::store::{self, OpenError};
use crate::workspace::Workspace;

pub struct Channel {
    id: Key,
    /// Empty for the watch, which cannot fail and is not listed.
    name: String,
    topic: Topic,
    backlog: Backlog,
}

/// The alerts with numbers above `sent_to`, up to `latest`.
#[derive(Debug, Clone, Copy)]
pub struct Waiting {
    pub sent_to: i64,
    pub latest: i64,
}

impl Waiting {
    pub fn is_empty(&self) -> bool {
        self.latest <= self.sent_to
    }
}

impl Channel {
    /// Only the program's name is stored, as its arguments and variables may hold the secret of a webhook.
    pub(super) fn of_command(command: &str) -> Self {
        let is_plain = |word: &&str| !word.contains(['=', ':']);
        let program = command
            .split_whitespace()
            .find(is_plain)
            .unwrap_or("a command");
        Self {
            id: Key::of(&["notify", command]),
            name: path::file_name(program.trim_matches(['"', '\''])).to_owned(),
            topic: Topic::Review,
            backlog: Backlog::Recent,
        }
    }

    pub fn of_watch() -> Self {
        Self {
            id: Key::of(&["watch"]),
            name: String::new(),
            topic: Topic::Serious,
            backlog: Backlog::All,
        }
    }

    /// Called before an ingest, so that what that reads can be news. All that a first ingest reads is old history.
    pub fn open(&self, workspace: &Workspace) -> Result<()> {
        let db = match store::open_for_reading(&workspace.database) {
            Err(OpenError::Missing(_)) => return Ok(()),
            opened => opened?,
        };
        if channel_state(&db, self.id)?.is_some() || store::last_ingest(&db)?.is_none() {
            return Ok(());
        }
        drop(db);
        let store = workspace.store()?;
        let writer = store.begin()?;
        writer.open_channel(self.id, &self.name, self.backlog)?;
        Ok(writer.commit().map(drop)?)
    }

    /// Raises alerts for what has changed. If nothing has, it writes nothing.
    pub fn look(&self, workspace: &Workspace) -> Result<Waiting> {
        let state = || {
            anyhow::Ok(channel_state(
                &store::open_for_reading(&workspace.database)?,
                self.id,
            )?)
        };
        let mut known = state()?;
        if known.as_ref().is_none_or(|known| known.is_behind) {
            let store = workspace.store()?;
            let incidents = workspace.query(false)?.alertable(self.topic)?;
            let writer = store.begin()?;
            writer.open_channel(self.id, &self.name, self.backlog)?;
            writer.raise_alerts(self.id, &incidents)?;
            writer.commit()?;
            known = state()?;
        }
        let (sent_to, latest) = known
            .map(|known| (known.sent_to, known.latest))
            .unwrap_or_default();
        Ok(Waiting { sent_to, latest })
    }

    pub fn alerts(&self, workspace: &Workspace, waiting: &Waiting) -> Result<Vec<Alert>> {
        workspace
            .query(true)?
            .alerts(self.id, self.topic, waiting.sent_to, waiting.latest)
    }

    pub fn note_delivery(
        &self,
        workspace: &Workspace,
        sent_to: i64,
        failure: Option<&str>,
    ) -> Result<()> {
        let store = workspace.store()?;
        let writer = store.begin()?;
        writer.note_delivery(self.id, sent_to, failure)?;
        Ok(writer.commit().map(drop)?)
    }
}
