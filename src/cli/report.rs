//! `air report`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::args::{FilterArgs, ReadArgs};
use super::output;
use crate::report::Report;
use crate::text::counted;
use crate::workspace::Workspace;

#[derive(clap::Args)]
pub struct Args {
    /// The HTML file to write; - for standard output
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    read: ReadArgs,
    #[command(flatten)]
    filters: FilterArgs,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    let report = Report::new(
        &args.read.open(workspace)?.0,
        &args.filters.filter(),
        &args.filters.review_filter(),
        args.read.is_masked(),
    )?;
    output::write_file(
        &args.output,
        &workspace.database,
        !args.read.is_masked(),
        |out| Ok(report.write(out)?),
    )?;
    let file = args.output.to_string_lossy();
    if args.output != Path::new("-") {
        if args.json {
            output::print_json(&serde_json::json!({ "file": file, "count": report.count() }))?;
        } else {
            output::say(&format!(
                "Wrote {} to {file}.",
                counted(report.count(), "incident")
            ))?;
        }
    }
    Ok(())
}
