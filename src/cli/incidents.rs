//! `air incidents`.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Result;

use super::args::{FilterArgs, Format, FormatArgs, ReadArgs, whole_number};
use super::output::{self, BOLD, DIM, ID, Line, PLAIN, Page, REACTION, Row, Table};
use crate::model::{Role, Severity, path};
use crate::query::{
    DEFAULT_LIMIT, Filter, Incident, IncidentList, IncidentReaction, Inclusion, Masked, Query,
};
use crate::text::{Excerpt, counted};
use crate::workspace::Workspace;

const SOMETHING_MATCHED: u8 = 3;
/// With less room than this, the command gets a line of its own.
const MIN_COMMAND_COLUMN: usize = 60;
const MAX_PROJECT_COLUMN: usize = 20;
const ROOM_FOR_ALL_ADVICE: usize = 120;

#[derive(clap::Args)]
pub struct Args {
    /// Keep the newest N; 0 for all
    #[arg(long, value_name = "N", default_value_t = DEFAULT_LIMIT, allow_negative_numbers = true, value_parser = whole_number)]
    limit: u64,
    /// Exit with status 3 if anything matched
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    read: ReadArgs,
    #[command(flatten)]
    filters: FilterArgs,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<ExitCode> {
    let (query, age) = args.read.open(workspace)?;
    let filter = args.filters.filter();
    let list = query.incidents(&filter, args.limit)?;
    print(
        &query,
        &list,
        args.format.choice(),
        age,
        &advice(&filter, &list.answer),
    )?;
    Ok(if args.exit_code && list.answer.count > 0 {
        SOMETHING_MATCHED.into()
    } else {
        ExitCode::SUCCESS
    })
}

/// `advice` follows the totals of a table.
pub fn print(
    query: &Query<'_>,
    list: &Masked<IncidentList>,
    format: Format,
    age: Option<String>,
    advice: &str,
) -> Result<()> {
    let IncidentList {
        incidents,
        count,
        confirmed_count,
        diagnostics,
        ..
    } = &list.answer;
    let mut out = BufWriter::new(io::stdout());
    match format {
        Format::Json => output::print_json(list)?,
        Format::Jsonl => incidents
            .iter()
            .try_for_each(|incident| output::json_line(&mut out, incident))?,
        Format::Csv => write_csv(&mut out, incidents)?,
        Format::Table => {
            let mut page = Page::new();
            if let Some(diagnostics) = diagnostics {
                page.line(Line::styled(BOLD, "No incidents."));
                diagnostics
                    .hints
                    .iter()
                    .for_each(|hint| page.prose(0, PLAIN, hint));
                page.prose(0, DIM, &age.unwrap_or_default());
            } else {
                table(
                    &mut page,
                    query,
                    &incidents.iter().collect::<Vec<_>>(),
                    true,
                )?;
                let shown = if list.answer.truncated {
                    format!("Last {} of ", incidents.len())
                } else {
                    String::new()
                };
                page.blank();
                page.prose(0, DIM, &age.unwrap_or_default());
                page.prose(
                    0,
                    PLAIN,
                    &format!(
                        "{shown}{}, {confirmed_count} confirmed. {advice}",
                        counted(*count, "incident")
                    ),
                );
            }
            page.print()?;
        }
    }
    Ok(out.flush()?)
}

fn advice(filter: &Filter, list: &IncidentList) -> String {
    let has_routine = list
        .incidents
        .iter()
        .any(|incident| incident.severity == Severity::Routine);
    let narrow = match filter.confirmed {
        _ if has_routine => "--severity serious",
        Inclusion::Include if list.confirmed_count > 0 && list.confirmed_count < list.count => {
            "--confirmed only"
        }
        _ if filter.since.is_none() => "--since 7d",
        _ => "--project-dir .",
    };
    let widen = match filter.confirmed {
        _ if list.truncated => " Widen: --limit 0.",
        Inclusion::Only | Inclusion::Exclude => " Widen: --confirmed include.",
        Inclusion::Include if filter.all => "",
        Inclusion::Include => " Widen: --all.",
    };
    let more = if Page::new().width >= ROOM_FOR_ALL_ADVICE {
        " Open one: air show ID."
    } else {
        ""
    };
    format!("Narrow: {narrow}.{widen}{more}")
}

pub fn table(
    page: &mut Page,
    query: &Query<'_>,
    incidents: &[&Incident],
    with_header: bool,
) -> Result<()> {
    let has_machines = incidents
        .iter()
        .any(|incident| incident.machine != incidents[0].machine);
    let rows = incidents
        .iter()
        .map(|incident| row(query, incident, has_machines))
        .collect::<Result<Vec<Row>>>()?;
    let table = Table::new(
        &["WHEN", "ID", "AGENT", "PROJECT", "SEVERITY", "OUTCOME"],
        &rows,
        page.width,
        |column| column == 3,
    );
    let header = table.header();
    let beside = page
        .width
        .checked_sub(header.width())
        .filter(|room| *room >= MIN_COMMAND_COLUMN);
    let (indent, room) = beside.map_or((2, page.width - 2), |room| (header.width(), room));
    if with_header {
        page.line(if beside.is_some() {
            header.with(DIM, "COMMAND")
        } else {
            header
        });
    }
    for (incident, row) in incidents.iter().zip(rows) {
        if beside.is_some() {
            page.line(
                table
                    .row(row)
                    .then(command(&incident.excerpt, incident.severity, room)),
            );
        } else {
            page.line(table.row(row));
            page.line(Line::styled(DIM, "  $ ").then(command(
                &incident.excerpt,
                incident.severity,
                room - 2,
            )));
        }
        if let Some(found) = &incident.reaction {
            page.line(Line::spaces(indent).then(reaction(found).fit(room)));
        }
    }
    Ok(())
}

fn row(query: &Query<'_>, incident: &Incident, has_machines: bool) -> Result<Row> {
    let folder = incident
        .project_dir
        .as_deref()
        .or(incident.cwd.as_deref())
        .map(path::normalize);
    let project = folder.as_deref().map_or("-", path::file_name);
    let project = if has_machines {
        format!("{}:{project}", incident.machine)
    } else {
        project.to_owned()
    };
    Ok(vec![
        Line::from(incident.ts.0.local()).with(DIM, if incident.ts_estimated { "~" } else { "" }),
        Line::styled(ID, query.short_id(&incident.id)?),
        Line::styled(PLAIN, incident.agent).with(
            DIM,
            if incident.parent_session_id.is_some() {
                "/sub"
            } else {
                ""
            },
        ),
        Line::from(project).fit(MAX_PROJECT_COLUMN),
        Line::styled(output::severity_style(incident.severity), incident.severity),
        Line::styled(output::outcome_style(incident.outcome), incident.outcome),
    ])
}

/// The hit keeps its room, and what stands around it shares the rest.
fn command(excerpt: &Excerpt, severity: Severity, width: usize) -> Line {
    let hit = Line::styled(output::severity_style(severity).bold(), &excerpt.span);
    let (before, after) = (
        Line::styled(DIM, excerpt.before.trim_start()),
        Line::styled(DIM, excerpt.after.trim_end()),
    );
    let spare = width.saturating_sub(hit.width()).max(2);
    let room_before = spare - after.width().min(spare / 2);
    before.fit_end(room_before).then(hit).then(after).fit(width)
}

fn reaction(reaction: &IncidentReaction) -> Line {
    let who = if reaction.role == Role::User {
        "user"
    } else {
        "agent"
    };
    let words = reaction
        .gist
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    Line::styled(REACTION, format!("↳ {who}'s {}: ", reaction.kind)).with(PLAIN, words)
}

fn write_csv(out: &mut dyn Write, incidents: &[Incident]) -> io::Result<()> {
    type Column = (&'static str, fn(&Incident) -> Option<String>);
    let columns: [Column; 23] = [
        ("id", |it| Some(it.id.clone())),
        ("ts", |it| Some(it.ts.0.with_offset())),
        ("agent", |it| Some(it.agent.to_string())),
        ("machine", |it| Some(it.machine.clone())),
        ("session_id", |it| Some(it.session_id.clone())),
        ("parent_session_id", |it| it.parent_session_id.clone()),
        ("session_title", |it| Some(it.session_title.clone())),
        ("project_dir", |it| it.project_dir.clone()),
        ("cwd", |it| it.cwd.clone()),
        ("git_branch", |it| it.git_branch.clone()),
        ("model", |it| it.model.clone()),
        ("message_index", |it| Some(it.message_index.to_string())),
        ("tool", |it| Some(it.tool.clone())),
        ("patterns", |it| Some(it.patterns.join(" "))),
        ("categories", |it| {
            Some(
                it.categories
                    .iter()
                    .map(ToString::to_string)
                    .collect::<Vec<_>>()
                    .join(" "),
            )
        }),
        ("severity", |it| Some(it.severity.to_string())),
        ("outcome", |it| Some(it.outcome.to_string())),
        ("command", |it| Some(it.command.clone())),
        ("confirmed", |it| Some(it.confirmed.to_string())),
        ("reaction_kind", |it| {
            Some(it.reaction.as_ref()?.kind.to_string())
        }),
        ("reaction_role", |it| {
            Some(it.reaction.as_ref()?.role.to_string())
        }),
        ("reaction_offset", |it| {
            Some(it.reaction.as_ref()?.offset.to_string())
        }),
        ("reaction_preview", |it| {
            Some(it.reaction.as_ref()?.preview.clone())
        }),
    ];
    output::csv_row(out, columns.map(|(name, _)| name.to_owned()))?;
    let row =
        |incident| columns.map(|(_, value)| output::csv_text(&value(incident).unwrap_or_default()));
    incidents
        .iter()
        .try_for_each(|incident| output::csv_row(out, row(incident)))
}
