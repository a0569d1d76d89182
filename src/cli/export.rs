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
    /// If there is no incident to carry the counts of calls, write them on a line of their own
    #[arg(long)]
    always_count: bool,
    #[command(flatten)]
    refresh: RefreshArgs,
    #[command(flatten)]
    filters: FilterArgs,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    args.refresh.catch_up(workspace)?;
    let query = workspace.query(true)?;
    let mut lines = query.export(&args.filters.filter(), args.always_count)?;
    let count = output::write_file(&args.output, &workspace.database, false, |out| {
        lines.try_fold(0, |count, line| {
            let line = line?;
            output::json_line(out, &line)?;
            Ok(count + u64::from(line.record.is_some()))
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
