//! `air export`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::args::{FilterArgs, RefreshArgs};
use super::output;
use crate::text::counted;
use crate::workspace::Workspace;

#[derive(clap::Args)]
pub struct Args {
    /// The file to write; - for standard output
    #[arg(long, short, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    #[command(flatten)]
    refresh: RefreshArgs,
    #[command(flatten)]
    filters: FilterArgs,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    args.refresh.catch_up(workspace)?;
    let query = workspace.query(true)?;
    let mut records = query.records(&args.filters.filter())?;
    let count = output::write_file(&args.output, &workspace.database, false, |out| {
        records.try_fold(0, |count, record| {
            Ok(output::json_line(out, &record?).map(|()| count + 1)?)
        })
    })?;
    if args.output != Path::new("-") {
        output::note(&format!(
            "Exported {} to {}.",
            counted(count, "incident"),
            args.output.display()
        ));
    }
    Ok(())
}
