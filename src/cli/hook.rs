//! `air hook`

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {}

pub fn is_asked() -> bool {
    false
}

pub fn main() -> ExitCode {
    ExitCode::SUCCESS
}

pub fn run(_named: Option<&Path>, _args: &Args) -> Result<ExitCode> {
    Ok(main())
}
