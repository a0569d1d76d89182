//! Alerts, to a command or the desktop.

mod channel;
mod command;
mod desktop;

use std::fs::File;
use std::time::Duration;

use anyhow::{Context, Result};
pub use channel::Channel;

use crate::query::Alert;
use crate::store::sibling;
use crate::text::{causes, escape_controls};
use crate::workspace::Workspace;

pub use desktop::obstacle as desktop_obstacle;

/// What `--notify` takes for a notification on the desktop.
pub const DESKTOP: &str = "desktop";

/// Delivers the new items of `review`.
pub struct Notifier {
    command: String,
    timeout: Duration,
    pub channel: Channel,
}

/// A delivery that went wrong, after so many alerts had been taken.
struct Failure {
    taken: usize,
    cause: anyhow::Error,
}

impl Notifier {
    pub fn new(command: &str, timeout: Duration) -> Self {
        Self {
            channel: Channel::of_command(command),
            command: command.to_owned(),
            timeout,
        }
    }

    /// What is not delivered waits for the next call.
    pub fn deliver(&self, workspace: &Workspace) -> Result<()> {
        if self.channel.look(workspace)?.is_empty() {
            return Ok(());
        }
        // A lock of its own: two runs must not both send an alert, and a slow command must not hold up an ingest.
        let path = sibling(&workspace.database, ".notify");
        let _turn = File::create(&path)
            .and_then(|file| file.lock().map(|()| file))
            .with_context(|| format!("cannot lock {}", path.display()))?;
        let waiting = self.channel.look(workspace)?;
        let alerts = self.channel.alerts(workspace, &waiting)?;
        let Err(Failure { taken, cause }) = self.send(&alerts) else {
            return self.channel.note_delivery(workspace, waiting.latest, None);
        };
        let cause = workspace.query(true)?.mask(&causes(&cause));
        let sent_to = alerts
            .get(taken)
            .map_or(waiting.latest, |first_left| first_left.number - 1);
        self.channel
            .note_delivery(workspace, sent_to, Some(&cause))?;
        anyhow::bail!(cause)
    }

    fn send(&self, alerts: &[Alert]) -> Result<(), Failure> {
        let none_taken = |cause| Failure { taken: 0, cause };
        if alerts.is_empty() {
            return Ok(());
        }
        if self.command == DESKTOP {
            return desktop::show(alerts, self.timeout).map_err(none_taken);
        }
        let mut input = String::new();
        for alert in alerts {
            let json = serde_json::to_string(alert).map_err(|error| none_taken(error.into()))?;
            input += &(escape_controls(json) + "\n");
        }
        let read = command::run(
            command::in_shell(&self.command),
            input.as_bytes(),
            self.timeout,
        )
        .map_err(none_taken)?;
        match memchr::memchr_iter(b'\n', &input.as_bytes()[..read]).count() {
            taken if taken == alerts.len() => Ok(()),
            0 => Err(none_taken(anyhow::anyhow!("it did not read its input"))),
            taken => Err(Failure {
                taken,
                cause: anyhow::anyhow!("it read only {taken} of {} lines", alerts.len()),
            }),
        }
    }
}
