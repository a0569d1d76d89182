//! `air recover`

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_named: Option<&Path>, _args: &Args) -> Result<ExitCode> {
    bail!("this command is not built yet")
}
