//! `air man`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::output;

#[derive(clap::Args)]
#[command(after_help = "Example: air man --to ~/.local/share/man/man1")]
pub struct Args {
    /// Write air.1, and a page for each command, into DIR [default: print air.1]
    #[arg(long, value_name = "DIR")]
    to: Option<PathBuf>,
}

pub fn run(definition: clap::Command, args: &Args) -> Result<()> {
    let Some(folder) = &args.to else {
        let mut page = Vec::new();
        clap_mangen::Man::new(definition.disable_help_subcommand(true)).render(&mut page)?;
        return Ok(io::stdout().write_all(&page)?);
    };
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(definition, folder))
        .with_context(|| format!("cannot write the pages to {}", folder.display()))?;
    Ok(output::say(&format!(
        "Wrote the pages to {}.",
        folder.display()
    ))?)
}
