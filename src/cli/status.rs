//! `air status`.

use anyhow::Result;
use serde::Serialize;

use super::args::ReadArgs;
use super::output::{self, BOLD, DIM, Line, PLAIN, Page};
use super::progress::describe;
use crate::query::{AgentStatus, ChannelStatus, Status};
use crate::schedule::{self, Standing};
use crate::store::sibling;
use crate::text::counted;
use crate::workspace::{self, Workspace};

const LISTED_PROBLEMS: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON, which has every folder that was searched
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    read: ReadArgs,
}

#[derive(Serialize)]
struct Report {
    database: String,
    size_bytes: u64,
    dictionary_folder: Option<String>,
    schedule: Option<Standing>,
    #[serde(flatten)]
    status: Status,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    // Catching up would hide that a scheduled job has stopped.
    let ingest_before = workspace
        .query(false)
        .ok()
        .and_then(|query| query.last_ingest().ok()?);
    let mut status = args.read.open(workspace)?.0.status()?;
    status.last_ingest = ingest_before.map(crate::query::Time).or(status.last_ingest);
    let sizes = ["", "-wal"].map(|suffix| {
        sibling(&workspace.database, suffix)
            .metadata()
            .map_or(0, |file| file.len())
    });
    let report = Report {
        database: sibling(&workspace.database, "").display().to_string(),
        size_bytes: sizes.iter().sum(),
        dictionary_folder: workspace::config_folder()
            .ok()
            .map(|folder| folder.display().to_string()),
        schedule: schedule::standing(),
        status,
    };
    if args.json {
        return Ok(output::print_json(&report)?);
    }
    let mut page = Page::new();
    overview(&mut page, &report);
    let is_present = |agent: &&AgentStatus| {
        agent.files + agent.sessions > 0 || agent.folders.iter().any(|folder| folder.found)
    };
    let (present, absent): (Vec<_>, Vec<_>) = report.status.agents.iter().partition(is_present);
    present
        .into_iter()
        .for_each(|status| agent(&mut page, status));
    if !absent.is_empty() {
        let names: Vec<String> = absent
            .iter()
            .map(|status| status.agent.to_string())
            .collect();
        page.prose(
            0,
            DIM,
            &format!(
                "Nothing found of {}. --json lists the folders that were searched.",
                names.join(", ")
            ),
        );
    }
    gaps(&mut page, &report.status);
    Ok(page.print()?)
}

fn overview(page: &mut Page, report: &Report) {
    let Report {
        database,
        size_bytes,
        status,
        ..
    } = report;
    let last_ingest = status
        .last_ingest
        .map(|time| format!("{}, {}", time.0.local(), output::ago(time.0)));
    let schedule = report.schedule.as_ref().map(ToString::to_string);
    let facts = [
        ("Database", database.clone()),
        (
            "",
            format!(
                "{}, schema version {}, {}",
                output::size(*size_bytes),
                status.schema_version,
                counted(status.incidents, "incident")
            ),
        ),
        (
            "Last ingest",
            last_ingest.unwrap_or_else(|| "never".to_owned()),
        ),
        (
            "Schedule",
            schedule.unwrap_or_else(|| "none; `air schedule install` adds one".to_owned()),
        ),
        (
            "Your rules",
            report
                .dictionary_folder
                .as_ref()
                .map(|folder| format!("{folder}/*.toml"))
                .unwrap_or_default(),
        ),
    ];
    let alerts = status
        .alerts
        .iter()
        .map(|channel| ("Alerts", alerts(channel)));
    for (label, value) in facts.into_iter().chain(alerts) {
        page.line(Line::styled(DIM, format!("{label:<13}")).with(PLAIN, value));
    }
    page.blank();
}

fn alerts(channel: &ChannelStatus) -> String {
    let program = &channel.program;
    match (
        channel.tried_at.map(|time| output::ago(time.0)),
        &channel.error,
    ) {
        (Some(ago), Some(failure)) => {
            format!(
                "{program} failed {ago}, and has {} waiting: {failure}",
                counted(channel.waiting, "alert")
            )
        }
        _ if channel.waiting > 0 => format!(
            "{program} has {} waiting",
            counted(channel.waiting, "alert")
        ),
        (Some(ago), None) => format!("to {program}, last {ago}"),
        (None, _) => format!("to {program}, none so far"),
    }
}

fn gaps(page: &mut Page, status: &Status) {
    let completeness = &status.completeness;
    for agent in &completeness.unread_agents {
        page.line(
            Line::styled(BOLD, format!("{:<13}", agent.name))
                .with(PLAIN, "used here, but air has no reader for it"),
        );
        page.line(Line::styled(DIM, format!("  {}", agent.path)));
    }
    if completeness.complete {
        return;
    }
    page.blank();
    page.line(Line::styled(
        BOLD,
        "The history could not be read in full. The lines marked ! say why.",
    ));
    let told = status
        .agents
        .iter()
        .flat_map(|agent| agent.problems.iter().take(LISTED_PROBLEMS));
    let told: Vec<&String> = told.map(|problem| &problem.path).collect();
    for gap in &completeness.gaps {
        if gap.path.as_ref().is_none_or(|path| !told.contains(&path)) {
            page.line(format!("  ! {}", gap.sentence()));
        }
    }
    if let more @ 1.. = completeness.gap_count - completeness.gaps.len() {
        page.line(format!("  ! and {more} more"));
    }
}

fn agent(page: &mut Page, status: &AgentStatus) {
    let mut totals = vec![format!(
        "{} in {}",
        counted(status.sessions, "session"),
        counted(status.files, "file")
    )];
    totals.extend(
        (status.files_gone > 0).then(|| format!("{} gone", counted(status.files_gone, "file"))),
    );
    totals.extend(
        (status.lines_skipped > 0)
            .then(|| format!("{} skipped", counted(status.lines_skipped, "line"))),
    );
    let totals = if status.files + status.sessions == 0 {
        "nothing found".to_owned()
    } else {
        totals.join(", ")
    };
    page.line(Line::styled(BOLD, format!("{:<13}", status.agent)).with(PLAIN, totals));
    let found: Vec<_> = status
        .folders
        .iter()
        .filter(|folder| folder.found)
        .collect();
    let is_outermost = |path: &str| {
        !found.iter().any(|other| {
            crate::model::path::below(path, &other.path).is_some_and(|rest| !rest.is_empty())
        })
    };
    for folder in found.iter().filter(|folder| is_outermost(&folder.path)) {
        page.line(Line::styled(DIM, format!("  {}", folder.path)));
    }
    let lost = status
        .contents_lost
        .iter()
        .map(|(cause, count)| format!("{count} {}", cause.to_string().replace('_', " ")));
    let lost: Vec<String> = lost.collect();
    if !lost.is_empty() {
        page.line(format!(
            "  Contents of files that could not be kept: {}",
            lost.join(", ")
        ));
    }
    for problem in status.problems.iter().take(LISTED_PROBLEMS) {
        page.line(format!(
            "  ! {}",
            describe(problem.kind, &problem.path, problem.line, &problem.detail)
        ));
    }
    if status.problems.len() > LISTED_PROBLEMS {
        page.line("  ! and more, which --json lists");
    }
}
