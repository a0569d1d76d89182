//! One line in the user's crontab.

use std::io::ErrorKind;

use anyhow::{Result, bail};

use super::job::{Job, State};
use super::programs::{attempt, run};
use crate::model::InvalidArgument;
use crate::shell;

const MARK: &str = "# added by air schedule";

pub fn line(job: &Job) -> Result<String> {
    let times = match job.installed.every_minutes {
        minutes @ ..60 if 60 % minutes == 0 => format!("*/{minutes} * * * *"),
        1440 => "0 12 * * *".to_owned(),
        minutes if minutes % 60 == 0 && 1440 % minutes == 0 => {
            format!("0 */{} * * *", minutes / 60)
        }
        _ => bail!(InvalidArgument(
            "cron needs an interval that divides an hour or a day, such as 5m, 15m, 2h or 1d"
                .into()
        )),
    };
    let variables: Vec<String> = job
        .variables
        .iter()
        .map(|(name, value)| format!("{name}={}", quote(value)))
        .collect();
    let commands = job.commands.iter().map(|command| {
        variables
            .iter()
            .cloned()
            .chain(command.iter().map(|word| quote(word)))
            .collect::<Vec<_>>()
            .join(" ")
    });
    Ok(format!(
        "{times} {} {MARK}\n",
        commands.collect::<Vec<_>>().join("; ")
    ))
}

/// Cron takes a bare `%` for a line break, even in quotes, and some versions halve a double backslash.
fn quote(word: &str) -> String {
    let pieces = word.split('%').map(|piece| {
        piece
            .split_inclusive('\\')
            .map(shell::quote)
            .collect::<String>()
    });
    pieces.collect::<Vec<_>>().join("\\%")
}

pub fn install(job: &Job) -> Result<()> {
    let mut others = Crontab::read()?.others;
    if !others.is_empty() && !others.ends_with(b"\n") {
        others.push(b'\n');
    }
    run(
        "crontab",
        &["-"],
        &[others, line(job)?.into_bytes()].concat(),
    )
}

pub fn state() -> Result<State> {
    let ours = Crontab::read()?.ours;
    Ok(match ours.trim_ascii_start().first() {
        None => State::Stopped("its line is no longer in your crontab"),
        Some(b'#') => State::Stopped("its line in your crontab is commented out"),
        Some(_) => State::Active,
    })
}

pub fn remove() -> Result<bool> {
    let Crontab { ours, others } = Crontab::read()?;
    if !ours.is_empty() {
        run("crontab", &["-"], &others)?;
    }
    Ok(!ours.is_empty())
}

/// air's line and the user's own, byte for byte.
struct Crontab {
    ours: Vec<u8>,
    others: Vec<u8>,
}

impl Crontab {
    fn read() -> Result<Self> {
        let table = match attempt("crontab", &["-l"], b"") {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            Err(error) => bail!("cannot run `crontab`: {error}"),
            Ok(output) if output.status.success() => output.stdout,
            Ok(output) => {
                // To take any other failure for an empty crontab would erase the user's jobs.
                let cause = String::from_utf8_lossy(&output.stderr);
                if !["no crontab", "No such file"]
                    .iter()
                    .any(|phrase| cause.contains(phrase))
                {
                    bail!(
                        "cannot read your crontab, so it was left alone: {}",
                        cause.trim()
                    );
                }
                Vec::new()
            }
        };
        let lines = table.split_inclusive(|byte| *byte == b'\n');
        let (ours, others): (Vec<&[u8]>, Vec<&[u8]>) =
            lines.partition(|line| line.trim_ascii_end().ends_with(MARK.as_bytes()));
        Ok(Self {
            ours: ours.concat(),
            others: others.concat(),
        })
    }
}
