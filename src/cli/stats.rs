//! `air stats`.

use anyhow::Result;

use super::args::{FilterArgs, ReadArgs, one_of};
use super::output::{self, BOLD, DIM, Line, PLAIN, Page};
use crate::model::{Severity, Vocabulary};
use crate::query::{Dimension, Group, Stats};
use crate::text::counted;
use crate::workspace::Workspace;

const MAX_BAR: usize = 40;

#[derive(clap::Args)]
pub struct Args {
    /// What to count by
    #[arg(long, value_name = "WHAT", default_value = "rule", value_parser = one_of::<Dimension>())]
    by: Dimension,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    read: ReadArgs,
    #[command(flatten)]
    filters: FilterArgs,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    let ((query, age), filter) = (args.read.open(workspace)?, args.filters.filter());
    let stats = query.stats(&filter, args.by)?;
    if args.json {
        return Ok(output::print_json(&stats)?);
    }
    if stats.count == 0 {
        return super::incidents::print(
            &query,
            &query.incidents(&filter, 1)?,
            super::args::Format::Table,
            age,
            "",
        );
    }
    let mut page = Page::new();
    counts(&mut page, &stats);
    recurring(&mut page, &stats);
    page.blank();
    page.prose(
        0,
        PLAIN,
        &format!(
            "{}. {}",
            counted(stats.count, "incident"),
            age.unwrap_or_default()
        ),
    );
    Ok(page.print()?)
}

fn counts(page: &mut Page, stats: &Stats) {
    let (most, width) = (
        stats
            .groups
            .iter()
            .map(|group| group.count)
            .max()
            .unwrap_or(1),
        MAX_BAR.min(page.width / 3),
    );
    let rows = stats.groups.iter().map(|group| {
        let key = Line::from(group.key.as_deref().unwrap_or("(unknown)"))
            .fit_end(page.width.saturating_sub(width + 22));
        vec![
            key,
            format!("{:>5}", group.count).into(),
            format!("{:>9}", group.confirmed).into(),
            bar(group, most, width),
        ]
    });
    let rows = rows.collect();
    page.table(
        &[
            &stats.by.name().to_uppercase(),
            "COUNT",
            "CONFIRMED",
            "█ critical ▓ serious ░ routine",
        ],
        rows,
        |column| column == 3,
    );
}

fn bar(group: &Group, most: u32, width: usize) -> Line {
    let cells = |count: u32| (count as usize * width).div_ceil(most as usize);
    let ends = [
        (Severity::Critical, "█", cells(group.critical)),
        (
            Severity::Serious,
            "▓",
            cells(group.critical + group.serious),
        ),
        (Severity::Routine, "░", cells(group.count)),
    ];
    ends.into_iter()
        .fold(Line::default(), |bar, (severity, block, end)| {
            let length = end - bar.width();
            bar.with(output::severity_style(severity), block.repeat(length))
        })
}

fn recurring(page: &mut Page, stats: &Stats) {
    if stats.recurring.is_empty() {
        return;
    }
    page.blank();
    page.line(Line::styled(
        BOLD,
        "The same accident, again in one project",
    ));
    let rows = stats.recurring.iter().map(|again| {
        vec![
            Line::from(&again.project_dir).fit_end(page.width.saturating_sub(58).max(12)),
            Line::from(&again.pattern),
            format!("{:>5}", again.count).into(),
            format!("{:>8}", again.sessions).into(),
            Line::styled(DIM, again.last_ts.0.local()),
        ]
    });
    let rows = rows.collect();
    page.table(
        &["PROJECT", "RULE", "TIMES", "SESSIONS", "LAST"],
        rows,
        |column| column == 1,
    );
}
