//! A systemd user timer and its service.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use etcetera::BaseStrategy;

use super::files::delete;
use super::job::{Definition, Job, State, user_id};
use super::programs::{attempt, complaint, run, succeeds};
use crate::workspace::base_folders;

const SERVICE: &str = "air-ingest.service";
const TIMER: &str = "air-ingest.timer";

pub fn is_running() -> bool {
    succeeds("systemctl", &["--user", "show-environment"])
}

/// A user's manager ends with their last login, unless they linger.
pub fn stops_at_logout() -> bool {
    user_id().is_ok_and(|user| {
        let args = ["show-user", &user.to_string(), "--property=Linger"];
        attempt("loginctl", &args, b"")
            .is_ok_and(|output| output.stdout.trim_ascii() == b"Linger=no")
    })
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

/// systemd refuses a program with a quote or the like in its path, but not such an argument.
fn startable(command: &[String]) -> Vec<&str> {
    let is_refused = |program: &String| program.contains(['\'', '"', '\\', '*', '?', '[', '$']);
    let shell =
        (command.first().is_some_and(is_refused)).then_some(["/bin/sh", "-c", r#"exec "$0" "$@""#]);
    (shell.into_iter().flatten())
        .chain(command.iter().map(String::as_str))
        .collect()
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
        let command = startable(command);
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

pub fn state() -> Result<State> {
    if !(unit(TIMER)?.exists() && unit(SERVICE)?.exists()) {
        return Ok(State::Stopped("its unit files are gone"));
    }
    let output = attempt("systemctl", &["--user", "is-active", TIMER], b"")
        .context("cannot run `systemctl`")?;
    if output.status.success() {
        Ok(State::Active)
    } else if !output.stdout.is_empty() {
        // A manager that answers names the timer's state.
        Ok(State::Stopped("its timer is stopped"))
    } else {
        bail!(
            "`systemctl --user is-active` failed: {}",
            complaint(&output)
        )
    }
}

pub fn remove() -> Result<bool> {
    if !(unit(TIMER)?.exists() || unit(SERVICE)?.exists()) {
        return Ok(false);
    }
    let disabled = run("systemctl", &["--user", "disable", "--now", TIMER], b"");
    // Without a running manager there is nothing to stop, and the files must go all the same.
    if disabled.is_err() && state().is_ok_and(|state| state == State::Active) {
        disabled?;
    }
    for name in [TIMER, SERVICE, &format!("timers.target.wants/{TIMER}")] {
        delete(&unit(name)?)?;
    }
    succeeds("systemctl", &["--user", "daemon-reload"]);
    Ok(true)
}
