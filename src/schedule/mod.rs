//! Installs and removes the job that ingests every few minutes.

mod cron;
mod launchd;
mod systemd;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{fmt, fs, io};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use crate::model::{Vocabulary, vocabulary};
use crate::store::create_private;
use crate::text::counted;
use crate::workspace::{self, EXCLUDE_VARIABLE};

vocabulary! {
    Scheduler, "scheduler" { Launchd = "launchd", Systemd = "systemd", Cron = "cron" }
}

/// A scheduler gives a job none of the shell's variables, and another directory, so all is spelled out.
pub struct Job {
    pub installed: Installed,
    /// Each is a program and its arguments. A failure does not stop the next.
    commands: Vec<Vec<String>>,
    variables: Vec<(&'static str, String)>,
}

/// What air remembers of the job, so that `air status` need not ask a scheduler.
#[derive(Serialize, Deserialize)]
pub struct Installed {
    pub with: Scheduler,
    pub every_minutes: u32,
    pub database: PathBuf,
    pub push: bool,
}

/// A file that a scheduler reads. Cron's has no path.
#[derive(Serialize)]
pub struct Definition {
    pub path: Option<PathBuf>,
    pub text: String,
}

impl fmt::Display for Installed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let work = if self.push {
            "ingest and push"
        } else {
            "ingest"
        };
        write!(
            formatter,
            "{work} every {}, by {}",
            counted(self.every_minutes, "minute"),
            self.with
        )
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

    fn remove(self) -> Result<bool> {
        match self {
            Self::Launchd => launchd::remove(),
            Self::Systemd => systemd::remove(),
            Self::Cron => cron::remove(),
        }
    }
}

impl Job {
    pub fn new(installed: Installed) -> Result<Self> {
        let air = [
            word(&std::env::current_exe()?)?,
            "--db".to_owned(),
            word(&installed.database)?,
        ];
        let command = |args: &[&str]| {
            air.iter()
                .cloned()
                .chain(args.iter().map(|arg| (*arg).to_owned()))
                .collect()
        };
        let mut commands = vec![command(&["ingest", "--quiet"])];
        if installed.push {
            commands.push(command(&[
                "push",
                "--quiet",
                "--url-file",
                &word(&url_file()?)?,
            ]));
        }
        let mut variables = Vec::new();
        for name in ["HOME", EXCLUDE_VARIABLE]
            .into_iter()
            .chain(crate::agents::VARIABLES)
        {
            let Some(value) = workspace::variable(name) else {
                continue;
            };
            // These are not plain paths, or are relative to something other than the current directory.
            let is_literal =
                name == EXCLUDE_VARIABLE || name.ends_with("_DB") || value.starts_with("~");
            variables.push((
                name,
                word(&if is_literal {
                    value
                } else {
                    std::path::absolute(value)?
                })?,
            ));
        }
        Ok(Self {
            installed,
            commands,
            variables,
        })
    }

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

    /// `push_address` goes into a file of the owner's alone, never onto a command line.
    pub fn install(&self, push_address: Option<&str>) -> Result<()> {
        let definitions = self.definitions()?;
        if let Some(address) = push_address {
            write(&url_file()?, address)?;
        }
        for definition in &definitions {
            definition
                .path
                .iter()
                .try_for_each(|path| write(path, &definition.text))?;
        }
        match self.installed.with {
            Scheduler::Launchd => launchd::activate()?,
            Scheduler::Systemd => systemd::activate()?,
            Scheduler::Cron => cron::install(self)?,
        }
        if let Some(former) = installed().filter(|former| former.with != self.installed.with) {
            former.with.remove()?;
        }
        if push_address.is_none() {
            delete(&url_file()?)?;
        }
        write(
            &record_file()?,
            &serde_json::to_string_pretty(&self.installed)?,
        )
    }
}

pub fn installed() -> Option<Installed> {
    serde_json::from_slice(&fs::read(record_file().ok()?).ok()?).ok()
}

/// Gives the schedulers that had a job.
pub fn remove(with: Option<Scheduler>) -> Result<Vec<Scheduler>> {
    let recorded = installed().map(|job| job.with);
    let mut removed = Vec::new();
    for scheduler in Scheduler::ALL
        .iter()
        .filter(|scheduler| with.or(recorded).is_none_or(|only| only == **scheduler))
    {
        removed.extend(scheduler.remove()?.then_some(*scheduler));
    }
    if with.is_none() || with == recorded {
        delete(&url_file()?)?;
        delete(&record_file()?)?;
    }
    Ok(removed)
}

fn record_file() -> Result<PathBuf> {
    Ok(workspace::config_folder()?.join("schedule.json"))
}

fn url_file() -> Result<PathBuf> {
    Ok(workspace::config_folder()?.join("push-url"))
}

fn word(path: &Path) -> Result<String> {
    let text = path
        .to_str()
        .filter(|text| !text.contains(char::is_control));
    text.map(str::to_owned).with_context(|| {
        format!("{path:?} cannot go into a job: it has a control character or is not UTF-8")
    })
}

fn write(path: &Path, text: &str) -> Result<()> {
    delete(path)?;
    create_private(path)
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Says whether the file was there.
fn delete(path: &Path) -> Result<bool> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        removed => removed
            .map(|()| true)
            .with_context(|| format!("cannot remove {}", path.display())),
    }
}

fn attempt(program: &str, args: &[&str], input: &[u8]) -> io::Result<Output> {
    let mut command = Command::new(program);
    let mut child = command
        .args(args)
        .env("LC_ALL", "C")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    // A program that stops reading says why in its exit status.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input));
    child.wait_with_output()
}

fn run(program: &str, args: &[&str], input: &[u8]) -> Result<()> {
    let output = attempt(program, args, input)
        .with_context(|| format!("cannot run `{program}`; --with chooses another scheduler"))?;
    if !output.status.success() {
        bail!(
            "`{program} {}` failed: {}",
            args.join(" "),
            String::from_utf8_lossy(&output.stderr).trim()
        );
    }
    Ok(())
}
