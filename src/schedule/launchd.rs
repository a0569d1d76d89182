//! A launchd agent.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use etcetera::BaseStrategy;

use super::files::delete;
use super::job::{Definition, Job, State, user_id, word};
use super::programs::{attempt, complaint, run, succeeds};
use crate::shell;
use crate::workspace::base_folders;

const LABEL: &str = "air-incidents.ingest";
/// The status of `launchctl print` for a service that is not loaded.
const NOT_FOUND: i32 = 113;

fn plist() -> Result<PathBuf> {
    Ok(base_folders()?
        .home_dir()
        .join(format!("Library/LaunchAgents/{LABEL}.plist")))
}

pub fn log(job: &Job) -> PathBuf {
    job.installed.database.with_added_extension("log")
}

fn domain() -> Result<String> {
    Ok(format!("gui/{}", user_id()?))
}

fn service() -> Result<String> {
    Ok(format!("{}/{LABEL}", domain()?))
}

fn string(text: &str) -> String {
    format!(
        "<string>{}</string>",
        text.replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
    )
}

pub fn definitions(job: &Job) -> Result<Vec<Definition>> {
    let line = |command: &Vec<String>| {
        command
            .iter()
            .map(|word| shell::quote(word))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let command = match &job.commands[..] {
        [only] => only.clone(),
        several => vec![
            "/bin/sh".into(),
            "-c".into(),
            several.iter().map(line).collect::<Vec<_>>().join("; "),
        ],
    };
    let arguments: String = command
        .iter()
        .map(|word| format!("    {}\n", string(word)))
        .collect();
    let variables: String = job
        .variables
        .iter()
        .map(|(name, value)| format!("    <key>{name}</key>{}\n", string(value)))
        .collect();
    let seconds = u64::from(job.installed.every_minutes) * 60;
    let log = string(&word(&log(job))?);
    let text = format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key>
  <array>
{arguments}  </array>
  <key>EnvironmentVariables</key>
  <dict>
{variables}  </dict>
  <key>StartInterval</key><integer>{seconds}</integer>
  <key>RunAtLoad</key><true/>
  <key>ProcessType</key><string>Background</string>
  <key>StandardErrorPath</key>{log}
</dict>
</plist>
"#
    );
    Ok(vec![Definition {
        path: Some(plist()?),
        text,
    }])
}

/// `load` and `unload` would exit with 0 even when they fail.
pub fn activate() -> Result<()> {
    let plist = word(&plist()?)?;
    let domain = domain()?;
    let service = service()?;
    let was_loaded = succeeds("launchctl", &["bootout", &service]);
    // If the user has disabled the job and this fails, so does the next step.
    succeeds("launchctl", &["enable", &service]);
    let bootstrap = ["bootstrap", &domain, &plist];
    // `bootout` may return while the earlier job is still stopping.
    for _ in 0..if was_loaded { 4 } else { 0 } {
        if succeeds("launchctl", &bootstrap) {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(250));
    }
    run("launchctl", &bootstrap, b"")
}

pub fn state() -> Result<State> {
    if !plist()?.exists() {
        return Ok(State::Stopped("its file in ~/Library/LaunchAgents is gone"));
    }
    let output =
        attempt("launchctl", &["print", &service()?], b"").context("cannot run `launchctl`")?;
    match output.status.code() {
        Some(0) => Ok(State::Active),
        Some(NOT_FOUND) => Ok(State::Stopped("launchd has not loaded it")),
        _ => bail!("`launchctl print` failed: {}", complaint(&output)),
    }
}

pub fn remove() -> Result<bool> {
    // A job stays loaded after its file has gone.
    let loaded = service()
        .ok()
        .filter(|service| succeeds("launchctl", &["print", service]));
    if let Some(service) = &loaded {
        run("launchctl", &["bootout", service], b"")?;
    }
    Ok(delete(&plist()?)? || loaded.is_some())
}
