//! A launchd agent.

use std::path::PathBuf;

use anyhow::Result;
use etcetera::BaseStrategy;

use super::{Definition, Job, attempt, delete, run, word};
use crate::shell;
use crate::workspace::base_folders;

const LABEL: &str = "air-incidents.ingest";

fn plist() -> Result<PathBuf> {
    Ok(base_folders()?
        .home_dir()
        .join(format!("Library/LaunchAgents/{LABEL}.plist")))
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
    let (seconds, log) = (
        u64::from(job.installed.every_minutes) * 60,
        string(&format!("{}.log", word(&job.installed.database)?)),
    );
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

pub fn activate() -> Result<()> {
    let plist = word(&plist()?)?;
    // It fails if no earlier version of the job is loaded.
    let _ = attempt("launchctl", &["unload", &plist], b"");
    run("launchctl", &["load", "-w", &plist], b"")
}

pub fn remove() -> Result<bool> {
    let plist = plist()?;
    if plist.exists() {
        let _ = attempt("launchctl", &["unload", &word(&plist)?], b"");
    }
    delete(&plist)
}
