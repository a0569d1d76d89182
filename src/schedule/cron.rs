//! One line in the user's crontab.

use std::io::ErrorKind;

use anyhow::{Result, bail};

use super::{Job, attempt, run};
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
    let (mut others, _) = other_lines()?;
    if !others.is_empty() && !others.ends_with(b"\n") {
        others.push(b'\n');
    }
    run(
        "crontab",
        &["-"],
        &[others, line(job)?.into_bytes()].concat(),
    )
}

pub fn remove() -> Result<bool> {
    let (others, has_job) = other_lines()?;
    if has_job {
        run("crontab", &["-"], &others)?;
    }
    Ok(has_job)
}

/// The crontab without air's line, byte for byte, and whether that line was there.
fn other_lines() -> Result<(Vec<u8>, bool)> {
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
    Ok((others.concat(), !ours.is_empty()))
}
