//! A systemd user timer and its service.

use std::path::PathBuf;

use anyhow::Result;
use etcetera::BaseStrategy;

use super::{Definition, Job, attempt, delete, run};
use crate::workspace::base_folders;

const SERVICE: &str = "air-ingest.service";
const TIMER: &str = "air-ingest.timer";

pub fn is_running() -> bool {
    attempt("systemctl", &["--user", "show-environment"], b"")
        .is_ok_and(|output| output.status.success())
}

fn unit(name: &str) -> Result<PathBuf> {
    Ok(base_folders()?.config_dir().join("systemd/user").join(name))
}

fn quote(word: &str) -> String {
    format!(
        "\"{}\"",
        word.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('%', "%%")
    )
}

pub fn definitions(job: &Job) -> Result<Vec<Definition>> {
    let mut service =
        "[Unit]\nDescription=Read coding agents' transcripts into air\n\n[Service]\nType=oneshot\nNice=10\n".to_owned();
    for (name, value) in &job.variables {
        service += &format!("Environment={}\n", quote(&format!("{name}={value}")));
    }
    for (index, command) in job.commands.iter().enumerate() {
        // `-` lets the next command run after a failure. systemd expands `$` in arguments, but not in the program.
        let goes_on = if index + 1 < job.commands.len() {
            "-"
        } else {
            ""
        };
        let program = command
            .iter()
            .take(1)
            .map(|program| quote(&format!("{goes_on}{program}")));
        let words: Vec<String> = program
            .chain(
                command
                    .iter()
                    .skip(1)
                    .map(|word| quote(&word.replace('$', "$$"))),
            )
            .collect();
        service += &format!("ExecStart={}\n", words.join(" "));
    }
    let timer = format!(
        "[Unit]\nDescription=Run air's ingest regularly\n\n[Timer]\nOnActiveSec=10s\nOnUnitActiveSec={}min\n\n\
         [Install]\nWantedBy=timers.target\n",
        job.installed.every_minutes
    );
    Ok(vec![
        Definition {
            path: Some(unit(SERVICE)?),
            text: service,
        },
        Definition {
            path: Some(unit(TIMER)?),
            text: timer,
        },
    ])
}

pub fn activate() -> Result<()> {
    run("systemctl", &["--user", "daemon-reload"], b"")?;
    run("systemctl", &["--user", "enable", "--now", TIMER], b"")
}

pub fn remove() -> Result<bool> {
    if !unit(TIMER)?.exists() {
        return Ok(false);
    }
    // Without a running manager there is nothing to stop, and the files must go all the same.
    let _ = attempt("systemctl", &["--user", "disable", "--now", TIMER], b"");
    delete(&unit(TIMER)?)?;
    delete(&unit(SERVICE)?)?;
    let _ = attempt("systemctl", &["--user", "daemon-reload"], b"");
    Ok(true)
}
