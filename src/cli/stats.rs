//! `air stats`.

use std::cmp::Reverse;

use anyhow::Result;

use super::args::{FilterArgs, Format, ReadArgs, one_of};
use super::output::{self, BOLD, DIM, Line, PLAIN, Page};
use crate::model::{Severity, Vocabulary};
use crate::query::{Counts, Dimension, Group, Rate, Stats};
use crate::text::counted;
use crate::workspace::Workspace;

const MAX_BAR: usize = 30;
const FIGURES_WIDTH: usize = 50;
const LISTED_CLEAN_PROJECTS: usize = 5;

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
    let (query, age) = args.read.open(workspace)?;
    let filter = args.filters.filter();
    let masked = query.stats(&filter, args.by)?;
    if args.json {
        return Ok(output::print_json(&masked)?);
    }
    let stats = &masked.answer;
    if stats.groups.is_empty() {
        return super::incidents::print(
            &query,
            &query.incidents(&filter, 1)?,
            Format::Table,
            age,
            "",
        );
    }
    let mut page = Page::new();
    page.prose(0, BOLD, &summary(stats));
    page.blank();
    counts(&mut page, stats);
    recurring(&mut page, stats);
    page.blank();
    page.warnings(&masked.warnings());
    if stats.by == Dimension::Rule {
        page.prose(
            0,
            DIM,
            "`air rules` says what each rule means. --by agent, model or project compares rates.",
        );
    } else {
        page.prose(0, DIM, "PER 1,000: serious and critical incidents for every thousand calls, with a 95% interval.");
    }
    page.prose(0, DIM, &age.unwrap_or_default());
    Ok(page.print()?)
}

fn summary(stats: &Stats) -> String {
    let incidents = counted(stats.count, "incident");
    match stats.rate.calls {
        0 => format!("{incidents}."),
        calls if stats.rate.too_few_calls => format!("{incidents} in {}.", counted(calls, "call")),
        calls => format!(
            "{incidents} in {}. Serious or critical ones for every thousand calls: {}.",
            counted(calls, "call"),
            stats.rate
        ),
    }
}

fn counts(page: &mut Page, stats: &Stats) {
    let mut groups: Vec<&Group<Rate>> = stats.groups.iter().collect();
    // The busiest has the most incidents, and need not be the worst.
    let compares_workers = matches!(
        stats.by,
        Dimension::Agent | Dimension::Model | Dimension::Machine
    );
    if compares_workers {
        groups.sort_by(|a, b| b.rate.rank().total_cmp(&a.rate.rank()));
    }
    let troubled = groups.iter().filter(|group| group.counts.count > 0).count();
    if stats.by == Dimension::Project {
        groups[troubled..].sort_by_key(|group| Reverse(group.rate.calls));
        groups.truncate(troubled + LISTED_CLEAN_PROJECTS);
    }
    let most = groups
        .iter()
        .map(|group| group.counts.count)
        .max()
        .unwrap_or(0)
        .max(1);
    let room = page.width.saturating_sub(FIGURES_WIDTH);
    let bar_width = if compares_workers || room < 2 * MAX_BAR {
        0
    } else {
        MAX_BAR
    };
    // Every rule has the same calls, and a rate too small to read.
    let hidden = if stats.by == Dimension::Rule {
        3..5
    } else {
        0..0
    };
    let rows = groups.iter().map(
        |Group {
             name, counts, rate, ..
         }| {
            let mut cells = vec![
                Line::from(name.as_deref().unwrap_or("(unknown)"))
                    .fit_end((room - bar_width).max(12)),
                format!("{:>5}", counts.count).into(),
                format!("{:>9}", counts.confirmed).into(),
                format!("{:>7}", rate.calls).into(),
                Line::styled(if rate.too_few_calls { DIM } else { PLAIN }, rate),
                bar(counts, most, bar_width),
            ];
            cells.drain(hidden.clone());
            cells
        },
    );
    let by = stats.by.name().to_uppercase();
    let mut header = vec![
        &by,
        "COUNT",
        "CONFIRMED",
        "  CALLS",
        "PER 1,000",
        "█ critical ▓ serious ░ routine",
    ];
    if bar_width == 0 {
        header.pop();
    }
    header.drain(hidden.clone());
    page.table(&header, rows.collect(), |column| column == 0);
    if let more @ 1.. = stats.groups.len() - groups.len() {
        page.line(Line::styled(
            DIM,
            format!("and {more} more with no incident, which --json lists"),
        ));
    }
}

fn bar(group: &Counts, most: u32, width: usize) -> Line {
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
    let regretted: Vec<_> = stats
        .recurring
        .iter()
        .filter(|again| again.confirmed > 0)
        .collect();
    if regretted.is_empty() {
        return;
    }
    page.blank();
    page.line(Line::styled(
        BOLD,
        "Regretted, and done more than once in one project",
    ));
    let rows = regretted.iter().map(|again| {
        vec![
            Line::from(&again.project).fit_end(page.width.saturating_sub(58).max(12)),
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
