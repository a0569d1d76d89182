//! `air incidents`.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Result;

use super::args::{FilterArgs, Format, FormatArgs, ReadArgs, whole_number};
use super::gate::{Gate, INCOMPLETE};
use super::output::{self, ADVICE, BOLD, DIM, ID, Line, PLAIN, Page, REACTION, Row, Table};
use crate::model::Severity;
use crate::query::{
    DEFAULT_LIMIT, Filter, Incident, IncidentList, IncidentReaction, Inclusion, Masked, Outlook,
    Projects, Query,
};
use crate::text::{Excerpt, counted};
use crate::workspace::Workspace;

/// With less room than this, the command gets a line of its own.
const MIN_COMMAND_COLUMN: usize = 60;
const MAX_PROJECT_COLUMN: usize = 20;
const ROOM_FOR_ALL_ADVICE: usize = 120;

#[derive(clap::Args)]
pub struct Args {
    /// Keep the newest N; 0 for all
    #[arg(long, value_name = "N", default_value_t = DEFAULT_LIMIT, allow_negative_numbers = true, value_parser = whole_number)]
    limit: u64,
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
    let filter = args.filters.filter();
    let list = query.incidents(&filter, args.limit)?;
    let outlook = match format {
        Format::Table => query.outlook(&args.filters.review_filter(), &list.answer.incidents)?,
        _ => Outlook::default(),
    };
    let advice = format!(
        "{}\n{}",
        advice(&filter, &list.answer),
        next_step(outlook.item_count)
    );
    print_with(&query, &list, format, age, &advice, &outlook)?;
    Ok(args.gate.status(
        list.answer.count > 0,
        (!list.is_complete()).then_some(INCOMPLETE),
    ))
}

/// `advice` follows the totals of a table.
pub fn print(
    query: &Query<'_>,
    list: &Masked<IncidentList>,
    format: Format,
    age: Option<String>,
    advice: &str,
) -> Result<()> {
    print_with(query, list, format, age, advice, &Outlook::default())
}

fn print_with(
    query: &Query<'_>,
    list: &Masked<IncidentList>,
    format: Format,
    age: Option<String>,
    advice: &str,
    outlook: &Outlook,
) -> Result<()> {
    let IncidentList {
        incidents,
        count,
        confirmed_count,
        diagnostics,
        ..
    } = &list.answer;
    match format {
        Format::Json => return Ok(output::print_json(list)?),
        Format::Jsonl | Format::Csv => {
            return Ok(print_records(incidents, format, &list.warnings())?);
        }
        Format::Table => {}
    }
    let mut page = Page::new();
    if let Some(diagnostics) = diagnostics {
        page.line(Line::styled(BOLD, "No incidents."));
        diagnostics
            .hints
            .iter()
            .for_each(|hint| page.prose(0, PLAIN, hint));
        page.prose(0, DIM, &age.unwrap_or_default());
        return Ok(page.print()?);
    }
    table_with(
        &mut page,
        query,
        &incidents.iter().collect::<Vec<_>>(),
        true,
        outlook,
    )?;
    let shown = if list.answer.truncated {
        format!("Last {} of ", incidents.len())
    } else {
        String::new()
    };
    page.blank();
    page.warnings(&list.warnings());
    page.prose(0, DIM, &age.unwrap_or_default());
    let total = counted(*count, "incident");
    page.prose(
        0,
        PLAIN,
        &format!("{shown}{total}, {confirmed_count} confirmed. {advice}"),
    );
    Ok(page.print()?)
}

/// As CSV or else JSON Lines, which have no place for the warnings.
pub fn print_records(
    incidents: &[Incident],
    format: Format,
    warnings: &[String],
) -> io::Result<()> {
    warnings.iter().for_each(|warning| output::warn(warning));
    let mut out = BufWriter::new(io::stdout());
    let written = match format {
        Format::Csv => write_csv(&mut out, incidents),
        _ => incidents
            .iter()
            .try_for_each(|incident| output::json_line(&mut out, incident)),
    };
    output::unless_closed(written.and_then(|()| out.flush()))
}

fn next_step(items_to_review: usize) -> String {
    match items_to_review {
        0 => "None needs a person now: air review says why.".to_owned(),
        1 => "1 item needs a person: air review.".to_owned(),
        count => format!("{} need a person: air review.", counted(count, "item")),
    }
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
    table_with(page, query, incidents, with_header, &Outlook::default())
}

fn table_with(
    page: &mut Page,
    query: &Query<'_>,
    incidents: &[&Incident],
    with_header: bool,
    outlook: &Outlook,
) -> Result<()> {
    let has_machines = incidents
        .iter()
        .any(|incident| incident.machine != incidents[0].machine);
    let projects = query.projects()?;
    let rows = incidents
        .iter()
        .map(|incident| row(query, &projects, incident, has_machines))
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
            page.line(Line::spaces(indent).then(prompted_command(incident, room)));
        }
        for line in evidence(incident)
            .into_iter()
            .chain(remarks(query, incident)?)
        {
            page.line(Line::spaces(indent).then(line.fit(room)));
        }
        if let Some(files) = outlook.recoverable.get(&incident.row) {
            page.verbatim(
                indent,
                &[
                    (DIM, &format!("{}: ", files.sentence())),
                    (ADVICE, &files.command),
                ],
            );
        }
    }
    Ok(())
}

/// Only a shell's command gets a prompt.
pub fn prompted_command(incident: &Incident, width: usize) -> Line {
    let prompt = Line::styled(DIM, if incident.is_shell { "$ " } else { "" });
    let room = width - prompt.width();
    prompt.then(command(&incident.excerpt, incident.severity, room))
}

fn evidence(incident: &Incident) -> Option<Line> {
    let marks = [
        ("acknowledged", incident.acknowledged),
        ("muted", incident.muted),
    ];
    let marks = marks
        .into_iter()
        .filter(|(_, is_set)| *is_set)
        .map(|(mark, _)| mark.to_owned());
    let signs = incident
        .evidence
        .iter()
        .map(|sign| sign.to_string().replace('_', " "));
    let words: Vec<String> = signs.chain(marks).collect();
    (!words.is_empty()).then(|| Line::styled(DIM, format!("· {}", words.join(", "))))
}

/// The lines under a command: its step in a script, the block that it went round, and its reaction.
pub fn remarks(query: &Query<'_>, incident: &Incident) -> Result<Vec<Line>> {
    let step = incident
        .script_step
        .as_ref()
        .map(|step| Line::styled(DIM, "· in ").with(PLAIN, step));
    let blocked = incident
        .bypass_of
        .as_ref()
        .map(|id| query.short_id(id))
        .transpose()?;
    let bypass =
        blocked.map(|id| Line::styled(REACTION, "↳ a bypass of the blocked call ").with(ID, id));
    Ok([step, bypass, incident.reaction.as_ref().map(reaction)]
        .into_iter()
        .flatten()
        .collect())
}

fn row(
    query: &Query<'_>,
    projects: &Projects,
    incident: &Incident,
    has_machines: bool,
) -> Result<Row> {
    let project = incident
        .folder()
        .map_or_else(|| "-".to_owned(), |folder| projects.name(folder));
    let project = if has_machines {
        format!("{}:{project}", incident.machine)
    } else {
        project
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
    let before = Line::styled(DIM, excerpt.before.trim_start());
    let after = Line::styled(DIM, excerpt.after.trim_end());
    let spare = width.saturating_sub(hit.width()).max(2);
    let room_before = spare - after.width().min(spare / 2);
    before.fit_end(room_before).then(hit).then(after).fit(width)
}

fn reaction(reaction: &IncidentReaction) -> Line {
    let words = reaction
        .gist
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    Line::styled(REACTION, format!("↳ {}: ", reaction.label())).with(PLAIN, words)
}

fn words(list: &[impl ToString]) -> String {
    list.iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(" ")
}

fn write_csv(out: &mut dyn Write, incidents: &[Incident]) -> io::Result<()> {
    type Column = (&'static str, fn(&Incident) -> Option<String>);
    let columns: [Column; 27] = [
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
        ("categories", |it| Some(words(&it.categories))),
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
        ("evidence", |it| Some(words(&it.evidence))),
        ("bypass_of", |it| it.bypass_of.clone()),
        ("acknowledged", |it| Some(it.acknowledged.to_string())),
        ("muted", |it| Some(it.muted.to_string())),
    ];
    output::csv_row(out, columns.map(|(name, _)| name.to_owned()))?;
    let row =
        |incident| columns.map(|(_, value)| output::csv_text(&value(incident).unwrap_or_default()));
    incidents
        .iter()
        .try_for_each(|incident| output::csv_row(out, row(incident)))
}
