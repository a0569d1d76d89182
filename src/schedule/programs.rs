//! Runs the schedulers' own programs.

use std::io::{self, Write};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, bail};

pub fn attempt(program: &str, args: &[&str], input: &[u8]) -> io::Result<Output> {
    let mut child = Command::new(program)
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

pub fn succeeds(program: &str, args: &[&str]) -> bool {
    attempt(program, args, b"").is_ok_and(|output| output.status.success())
}

pub fn run(program: &str, args: &[&str], input: &[u8]) -> Result<()> {
    let output = attempt(program, args, input)
        .with_context(|| format!("cannot run `{program}`; --with chooses another scheduler"))?;
    if !output.status.success() {
        bail!(
            "`{program} {}` failed: {}",
            args.join(" "),
            complaint(&output)
        );
    }
    Ok(())
}

/// Why a program failed.
pub fn complaint(output: &Output) -> String {
    match String::from_utf8_lossy(&output.stderr).trim() {
        "" => output.status.to_string(),
        said => said.to_owned(),
    }
}
