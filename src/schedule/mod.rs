//! Installs, checks and removes the job that ingests every few minutes.

mod cron;
mod files;
mod job;
mod launchd;
mod programs;
mod systemd;

use std::path::PathBuf;
use std::{fmt, fs};

use anyhow::{Result, anyhow, bail};
use files::{Changes, delete};
use job::State;
pub use job::{Definition, Installed, Job, Scheduler, url_file};
use serde::Serialize;

use crate::model::Vocabulary;
use crate::text::causes;
use crate::workspace;

/// The job that was installed, and whether it will run.
#[derive(Serialize)]
pub struct Standing {
    #[serde(flatten)]
    installed: Installed,
    /// None if the scheduler cannot be asked.
    active: Option<bool>,
    /// Why it is not active, or why that is not known.
    problem: Option<String>,
}

impl fmt::Display for Standing {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let job = &self.installed;
        let job = format!("{job}, into {}", job.database.display());
        match (&self.problem, self.active) {
            (None, _) => formatter.write_str(&job),
            (Some(cause), None) => {
                write!(formatter, "{job}; whether it runs is not known: {cause}")
            }
            (Some(cause), Some(_)) => write!(
                formatter,
                "not running, as {cause}. It was to {job}; `air schedule install` sets it up again"
            ),
        }
    }
}

impl Scheduler {
    pub fn of_this_machine() -> Result<Self> {
        match std::env::consts::OS {
            "macos" => Ok(Self::Launchd),
            "windows" => bail!(
                "air cannot schedule itself on Windows; have Task Scheduler run `air ingest --quiet`"
            ),
            _ if systemd::is_running() => Ok(Self::Systemd),
            _ => Ok(Self::Cron),
        }
    }

    /// What the user must still do for the job to run at all times.
    pub fn advice(self) -> Option<&'static str> {
        (self == Self::Systemd && systemd::stops_at_logout()).then_some(
            "The timer stops when you log out; `loginctl enable-linger` keeps it running.",
        )
    }

    fn state(self) -> Result<State> {
        match self {
            Self::Launchd => launchd::state(),
            Self::Systemd => systemd::state(),
            Self::Cron => cron::state(),
        }
    }

    fn remove(self) -> Result<bool> {
        match self {
            Self::Launchd => launchd::remove(),
            Self::Systemd => systemd::remove(),
            Self::Cron => cron::remove(),
        }
    }
}

impl Job {
    pub fn definitions(&self) -> Result<Vec<Definition>> {
        match self.installed.with {
            Scheduler::Launchd => launchd::definitions(self),
            Scheduler::Systemd => systemd::definitions(self),
            Scheduler::Cron => Ok(vec![Definition {
                path: None,
                text: cron::line(self)?,
            }]),
        }
    }

    /// All or nothing. `push_address` goes into a file of the owner's alone, never onto a command line.
    pub fn install(&self, push_address: Option<&str>) -> Result<()> {
        let with = self.installed.with;
        let definitions = self.definitions()?;
        let former = installed()
            .map(|job| job.with)
            .filter(|former| *former != with);
        let was_active = with.state().is_ok_and(|state| state == State::Active);
        let mut changes = Changes::default();
        let written = self.write(&mut changes, &definitions, push_address);
        let is_scheduler_told = written.is_ok();
        let Err(error) = written
            .and_then(|()| self.activate())
            .and_then(|()| former.map(Scheduler::remove).transpose())
        else {
            return Ok(());
        };
        if is_scheduler_told && !was_active {
            // A scheduler that would not take the job may well refuse this too, and then has none.
            let _ = with.remove();
        }
        let mut undone = changes.undo();
        // A crontab is replaced whole or not at all.
        if is_scheduler_told && was_active && with != Scheduler::Cron {
            undone = undone.and_then(|()| self.activate());
        }
        Err(match undone {
            Ok(()) => error,
            Err(again) => anyhow!(
                "{}; going back to how things were failed too, so see `air status`: {}",
                causes(&error),
                causes(&again)
            ),
        })
    }

    fn write(
        &self,
        changes: &mut Changes,
        definitions: &[Definition],
        push_address: Option<&str>,
    ) -> Result<()> {
        for Definition { path, text } in definitions {
            path.iter()
                .try_for_each(|path| changes.set(path, Some(text)))?;
        }
        let log = launchd::log(self);
        // launchd does not make the folder of its log.
        if self.installed.with == Scheduler::Launchd && !log.exists() {
            changes.set(&log, Some(""))?;
        }
        changes.set(&url_file()?, push_address)?;
        let record = serde_json::to_string_pretty(&self.installed)?;
        changes.set(&record_file()?, Some(&record))
    }

    /// launchd and systemd take the job from whatever their files hold.
    fn activate(&self) -> Result<()> {
        match self.installed.with {
            Scheduler::Launchd => launchd::activate(),
            Scheduler::Systemd => systemd::activate(),
            Scheduler::Cron => cron::install(self),
        }
    }
}

/// Asks the scheduler, as anyone may have changed or removed the job since.
pub fn standing() -> Option<Standing> {
    let installed = installed()?;
    let needed = [
        installed.program.clone(),
        if installed.push {
            url_file().ok()
        } else {
            None
        },
    ];
    let missing = needed.into_iter().flatten().find(|path| !path.exists());
    let (active, problem) = match (installed.with.state(), missing) {
        (Ok(State::Stopped(reason)), _) => (Some(false), Some(reason.to_owned())),
        (_, Some(path)) => (Some(false), Some(format!("{} is gone", path.display()))),
        (Ok(State::Active), None) => (Some(true), None),
        (Err(error), None) => (None, Some(causes(&error))),
    };
    Some(Standing {
        installed,
        active,
        problem,
    })
}

/// Gives the schedulers that had a job.
pub fn remove(with: Option<Scheduler>) -> Result<Vec<Scheduler>> {
    let recorded = installed().map(|job| job.with);
    let mut removed = Vec::new();
    for &scheduler in Scheduler::ALL {
        if with.is_some_and(|only| only != scheduler) {
            continue;
        }
        // A user of another scheduler may not be allowed a crontab.
        let may_be_barred =
            scheduler == Scheduler::Cron && with.or(recorded).is_some_and(|own| own != scheduler);
        match scheduler.remove() {
            Err(_) if may_be_barred => {}
            had_job => removed.extend(had_job?.then_some(scheduler)),
        }
    }
    if with.is_none() || with == recorded {
        delete(&url_file()?)?;
        delete(&record_file()?)?;
    }
    Ok(removed)
}

fn installed() -> Option<Installed> {
    serde_json::from_slice(&fs::read(record_file().ok()?).ok()?).ok()
}

fn record_file() -> Result<PathBuf> {
    Ok(workspace::config_folder()?.join("schedule.json"))
}
