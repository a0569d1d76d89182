//! What a job runs, whichever scheduler runs it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::model::vocabulary;
use crate::shell::quote;
use crate::text::counted;
use crate::workspace::{self, EXCLUDE_VARIABLE};

/// What a command needs to be found, and to reach the desktop.
const NOTIFY_VARIABLES: [&str; 2] = ["PATH", "DBUS_SESSION_BUS_ADDRESS"];

vocabulary! {
    Scheduler, "scheduler" { Launchd = "launchd", Systemd = "systemd", Cron = "cron" }
}

/// A scheduler gives a job none of the shell's variables, and another directory, so all is spelled out.
pub struct Job {
    pub installed: Installed,
    /// Each is a program and its arguments. A failure does not stop the next.
    pub(super) commands: Vec<Vec<String>>,
    pub(super) variables: Vec<(&'static str, String)>,
}

/// What air remembers of the job.
#[derive(Serialize, Deserialize)]
pub struct Installed {
    pub with: Scheduler,
    pub every_minutes: u32,
    pub database: PathBuf,
    pub push: bool,
    #[serde(default)]
    pub notify: bool,
    /// Version 0.1 did not record it.
    pub program: Option<PathBuf>,
}

/// A file that a scheduler reads. Cron's has no path.
#[derive(Serialize)]
pub struct Definition {
    pub path: Option<PathBuf>,
    pub text: String,
}

/// What a scheduler says of the job.
#[derive(PartialEq, Eq)]
pub(super) enum State {
    Active,
    /// With the reason.
    Stopped(&'static str),
}

impl fmt::Display for Installed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let work = match (self.notify, self.push) {
            (false, false) => "ingest",
            (false, true) => "ingest and push",
            (true, false) => "ingest and notify",
            (true, true) => "ingest, notify and push",
        };
        let period = counted(self.every_minutes, "minute");
        write!(formatter, "{work} every {period}, by {}", self.with)
    }
}

impl Job {
    /// `notify` is the command that takes the alerts, and its time limit.
    pub fn new(mut installed: Installed, notify: Option<(&str, Option<Duration>)>) -> Result<Self> {
        let program = word(installed.program.insert(workspace::program()?))?;
        let database = word(&installed.database)?;
        let air = |task: &str, args: &[String]| {
            let start = [program.as_str(), "--db", &database, task, "--quiet"];
            [&start.map(str::to_owned), args].concat()
        };
        let mut ingest_args = Vec::new();
        let mut variables = variables()?;
        if let Some((command, timeout)) = notify {
            ingest_args.extend([
                "--notify".to_owned(),
                word(Path::new(&from_anywhere(command)?))?,
            ]);
            ingest_args
                .extend(timeout.map(|timeout| format!("--notify-timeout={}s", timeout.as_secs())));
            for name in NOTIFY_VARIABLES {
                variables.extend(
                    workspace::variable(name)
                        .map(|value| word(&value))
                        .transpose()?
                        .map(|value| (name, value)),
                );
            }
        }
        let mut commands = vec![air("ingest", &ingest_args)];
        if installed.push {
            commands.push(air("push", &["--url-file".to_owned(), word(&url_file()?)?]));
        }
        Ok(Self {
            installed,
            commands,
            variables,
        })
    }
}

/// The command, with a relative path at its start made absolute.
fn from_anywhere(command: &str) -> Result<String> {
    let first = command.split_whitespace().next().unwrap_or_default();
    let program = Path::new(first);
    Ok(
        if first.contains('/') && program.is_relative() && program.exists() {
            command.replacen(first, &quote(&word(&std::path::absolute(program)?)?), 1)
        } else {
            command.to_owned()
        },
    )
}

fn variables() -> Result<Vec<(&'static str, String)>> {
    let names = ["HOME", EXCLUDE_VARIABLE]
        .into_iter()
        .chain(crate::agents::variables());
    names
        .filter_map(|name| Some((name, workspace::variable(name)?)))
        .map(|(name, value)| {
            // These are not plain paths, or are relative to something other than the current directory.
            let is_literal =
                name == EXCLUDE_VARIABLE || name.ends_with("_DB") || value.starts_with("~");
            let value = if is_literal {
                value
            } else {
                std::path::absolute(value)?
            };
            Ok((name, word(&value)?))
        })
        .collect()
}

/// Where the job's push finds its server.
pub fn url_file() -> Result<PathBuf> {
    Ok(workspace::config_folder()?.join("push-url"))
}

pub(super) fn word(path: &Path) -> Result<String> {
    let text = path
        .to_str()
        .filter(|text| !text.contains(char::is_control));
    text.map(str::to_owned).with_context(|| {
        format!("{path:?} cannot go into a job: it has a control character or is not UTF-8")
    })
}

/// The id of the user whose home this is, and so whose job.
pub(super) fn user_id() -> Result<u32> {
    #[cfg(unix)]
    {
        let folders = workspace::base_folders()?;
        let home = etcetera::BaseStrategy::home_dir(&folders).metadata()?;
        Ok(std::os::unix::fs::MetadataExt::uid(&home))
    }
    #[cfg(not(unix))]
    anyhow::bail!("this system has no such scheduler")
}
