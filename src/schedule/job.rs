//! What a job runs, whichever scheduler runs it.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::model::vocabulary;
use crate::text::counted;
use crate::workspace::{self, EXCLUDE_VARIABLE};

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
        let work = if self.push {
            "ingest and push"
        } else {
            "ingest"
        };
        let period = counted(self.every_minutes, "minute");
        write!(formatter, "{work} every {period}, by {}", self.with)
    }
}

impl Job {
    /// `ingest_args` follow `air ingest --quiet`.
    pub fn new(mut installed: Installed, ingest_args: &[String]) -> Result<Self> {
        let program = word(installed.program.insert(program()?))?;
        let database = word(&installed.database)?;
        let air = |task: &str, args: &[String]| {
            let start = [program.as_str(), "--db", &database, task, "--quiet"];
            [&start.map(str::to_owned), args].concat()
        };
        for arg in ingest_args {
            word(Path::new(arg))?;
        }
        let mut commands = vec![air("ingest", ingest_args)];
        if installed.push {
            commands.push(air("push", &["--url-file".to_owned(), word(&url_file()?)?]));
        }
        Ok(Self {
            installed,
            commands,
            variables: variables()?,
        })
    }
}

/// The path by which air was started. A package manager keeps that link, and removes its target at an upgrade.
fn program() -> Result<PathBuf> {
    let running = std::env::current_exe()?;
    let started = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let candidates = if started.components().count() > 1 {
        vec![started]
    } else {
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
            .map(|folder| folder.join(&started))
            .collect()
    };
    let real = running.canonicalize()?;
    let link = candidates
        .into_iter()
        .find(|path| path.canonicalize().is_ok_and(|target| target == real));
    Ok(std::path::absolute(link.unwrap_or(running))?)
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
