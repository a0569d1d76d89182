//! `air search`.

use anyhow::Result;

use super::args::{ReadArgs, WorkArgs, whole_number};
use super::output::{self, ADVICE, BOLD, DIM, Line, PLAIN, Page};
use crate::query::DEFAULT_MATCHES;
use crate::workspace::Workspace;

#[derive(clap::Args)]
pub struct Args {
    /// The text to find, in any case. It is no pattern
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Keep the newest N; 0 for all
    #[arg(long, value_name = "N", default_value_t = DEFAULT_MATCHES, value_parser = whole_number)]
    limit: u64,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    read: ReadArgs,
    #[command(flatten)]
    work: WorkArgs,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    let (query, age) = args.read.open(workspace)?;
    let masked = query.search(&args.text, &args.work.filter(), args.limit)?;
    if args.json {
        return Ok(output::print_json(&masked)?);
    }
    let search = &masked.answer;
    let mut page = Page::new();
    for found in &search.matches {
        let mut heading = Line::styled(
            DIM,
            format!("{:<8} {}", found.kind.to_string(), found.ts.0.local()),
        );
        if let Some(path) = &found.path {
            heading = heading.with(BOLD, format!("  {}", &**path));
        }
        page.line(heading);
        page.line(Line::spaces(2).with(PLAIN, &found.line).fit(page.width));
        page.verbatim(2, &[(ADVICE, &found.command)]);
        page.blank();
    }
    let total = if search.count == 1 {
        "1 match".to_owned()
    } else {
        format!("{} matches", search.count)
    };
    let last_line = match search.matches.len() {
        0 => "No stored file, message or command has this text. Try fewer words, from one line."
            .to_owned(),
        listed if search.truncated => {
            format!("The newest {listed} of {total}; --limit 0 lists all.")
        }
        _ => format!("{total}, newest first."),
    };
    page.prose(0, PLAIN, &last_line);
    page.warnings(&masked.warnings());
    page.prose(0, DIM, &age.unwrap_or_default());
    Ok(page.print()?)
}
