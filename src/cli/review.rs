//! `air review`.

use std::process::ExitCode;

use anyhow::Result;

use super::args::{FilterArgs, Format, FormatArgs, ReadArgs, whole_number};
use super::gate::{Gate, INCOMPLETE};
use super::incidents;
use super::output::{self, ADVICE, BOLD, DIM, ID, Line, PLAIN, Page};
use crate::query::{DEFAULT_LIMIT, Incident, Item, Masked, ONE_SCREEN, Projects, Query, Review};
use crate::text::counted;
use crate::workspace::Workspace;

#[derive(clap::Args)]
pub struct Args {
    /// Keep the worst N items; 0 for all [default: 6 in the table, else 50]
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = whole_number)]
    limit: Option<u64>,
    #[command(flatten)]
    gate: Gate,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    read: ReadArgs,
    #[command(flatten)]
    filters: FilterArgs,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<ExitCode> {
    args.gate.wait_for_writer(workspace);
    let (query, age) = args.read.open(workspace)?;
    let format = args.format.choice();
    let usual_limit = if format == Format::Table {
        ONE_SCREEN
    } else {
        DEFAULT_LIMIT
    };
    let review = query.review(
        &args.filters.review_filter(),
        args.limit.unwrap_or(usual_limit),
    )?;
    match format {
        Format::Table => print(&query, &review, age)?,
        Format::Json => output::print_json(&review)?,
        _ => incidents::print_records(&review.answer.incidents, format, &review.warnings())?,
    }
    let doubt = if review.answer.no_history {
        Some("no transcript was found")
    } else {
        (!review.is_complete()).then_some(INCOMPLETE)
    };
    Ok(args.gate.status(review.answer.count > 0, doubt))
}

fn print(query: &Query<'_>, masked: &Masked<Review>, age: Option<String>) -> Result<()> {
    let review = &masked.answer;
    let mut page = Page::new();
    let projects = query.projects()?;
    for (item, incident) in review.headlines() {
        page.line(heading(query, &projects, item, incident)?.fit(page.width));
        details(&mut page, query, item, incident)?;
        page.blank();
    }
    let total = counted(review.item_count, "item");
    if review.items.is_empty() {
        page.line(Line::styled(BOLD, masked.verdict()));
        review
            .hints
            .iter()
            .for_each(|hint| page.prose(0, PLAIN, hint));
    } else {
        page.warnings(&masked.warnings());
        let shown = if review.truncated {
            format!(
                "The worst {} of {total}; --limit 0 lists all.",
                review.items.len()
            )
        } else {
            format!("{total} to review.")
        };
        page.prose(0, PLAIN, &format!("{shown} Seen one? air ack ID."));
    }
    page.prose(0, DIM, &age.unwrap_or_default());
    let left_out = review.left_out.phrases();
    if !left_out.is_empty() {
        page.prose(0, DIM, &format!("Left out: {}.", left_out.join(", ")));
    }
    Ok(page.print()?)
}

fn heading(
    query: &Query<'_>,
    projects: &Projects,
    item: &Item,
    incident: &Incident,
) -> Result<Line> {
    let project = incident
        .folder()
        .map(|folder| format!(" in {}", projects.name(folder)));
    let subagent = if incident.parent_session_id.is_some() {
        "/sub"
    } else {
        ""
    };
    let calls = match item.repeats.len() {
        0 => String::new(),
        repeats => format!(", {} calls", repeats + 1),
    };
    Ok(Line::styled(
        output::severity_style(incident.severity).bold(),
        format!("{:<10}", incident.severity),
    )
    .with(ID, query.short_id(&incident.id)?)
    .with(DIM, format!("  {}  ", incident.ts.0.local()))
    .with(
        PLAIN,
        format!(
            "{}{subagent}{}{calls}",
            incident.agent,
            project.unwrap_or_default()
        ),
    ))
}

fn details(page: &mut Page, query: &Query<'_>, item: &Item, incident: &Incident) -> Result<()> {
    let room = page.width - 2;
    page.prose(2, BOLD, &item.loss);
    let signs = incident.evidence.iter().filter(|sign| sign.shows_loss());
    let sentences: Vec<&str> = signs.map(|sign| sign.sentence()).collect();
    page.prose(2, PLAIN, &sentences.join(" "));
    page.line(Line::spaces(2).then(incidents::prompted_command(incident, room)));
    for line in incidents::remarks(query, incident)? {
        page.line(Line::spaces(2).then(line.fit(room)));
    }
    let promise = format!("{}: ", item.promise());
    page.verbatim(2, &[(DIM, &promise), (ADVICE, &item.next_command)]);
    Ok(())
}
