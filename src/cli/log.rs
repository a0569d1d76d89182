//! `air log`.

use anyhow::Result;

use super::args::{ReadArgs, WorkArgs, absolute_path, current_folder, whole_number};
use super::output::{self, ADDED, ADVICE, BOLD, DIM, ID, Line, PLAIN, Page, REMOVED};
use crate::model::{NotFound, path};
use crate::query::turns::{DEFAULT_TURNS, Log, LogRequest, LoggedFile, LoggedTurn};
use crate::query::{Filter, Masked, Query};
use crate::shell::quote;
use crate::workspace::Workspace;

/// Of a turn's files, unless their diffs are asked for.
const LISTED_FILES: usize = 12;
const TURNS_AT_A_GLANCE: u64 = 3;

#[derive(clap::Args)]
pub struct Args {
    /// Only the turns that changed this file or folder
    #[arg(value_parser = absolute_path)]
    path: Option<String>,
    /// Add the diffs
    #[arg(long, short)]
    patch: bool,
    /// Keep the newest N; 0 for all
    #[arg(long, value_name = "N", default_value_t = DEFAULT_TURNS, value_parser = whole_number)]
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
    let request = LogRequest {
        folder: current_folder(),
        path: args.path.clone(),
        filter: args.work.filter(),
        limit: args.limit,
        has_patches: args.patch,
    };
    let masked = query.log(&request)?;
    if args.json {
        return Ok(output::print_json(&masked)?);
    }
    let more = "There are earlier turns, which --limit 0 lists.";
    print(&query, &masked, age, more)
}

/// Prints the latest few turns of the current project, and says whether there are any.
pub fn latest(workspace: &Workspace) -> Result<bool> {
    let (query, age) = ReadArgs::default().open(workspace)?;
    let request = LogRequest {
        folder: current_folder(),
        path: None,
        filter: Filter::default(),
        limit: TURNS_AT_A_GLANCE,
        has_patches: false,
    };
    let masked = match query.log(&request) {
        Err(error) if error.is::<NotFound>() => return Ok(false),
        found => found?,
    };
    if masked.answer.turns.is_empty() {
        return Ok(false);
    }
    print(
        &query,
        &masked,
        age,
        "`air log` lists earlier turns, and `air --help` the other commands.",
    )?;
    Ok(true)
}

/// `more` is said if there are turns that are not listed.
fn print(query: &Query<'_>, masked: &Masked<Log>, age: Option<String>, more: &str) -> Result<()> {
    let log = &masked.answer;
    let mut page = Page::new();
    for one in &log.turns {
        turn(&mut page, query, one, &log.project_dir)?;
        page.blank();
    }
    log.hints.iter().for_each(|hint| page.prose(0, PLAIN, hint));
    if log.truncated {
        page.prose(0, DIM, more);
    }
    page.warnings(&masked.warnings());
    page.prose(0, DIM, &age.unwrap_or_default());
    if let Some(latest) = log.turns.iter().find(|turn| !turn.undone) {
        let command = format!("air undo {}", quote(&query.short_id(&latest.id)?));
        page.verbatim(
            0,
            &[
                (PLAIN, "To take a turn back, give its id: "),
                (ADVICE, &command),
            ],
        );
    }
    Ok(page.print()?)
}

pub(super) fn turn(
    page: &mut Page,
    query: &Query<'_>,
    turn: &LoggedTurn,
    project: &str,
) -> Result<()> {
    let heading = Line::styled(ID, query.short_id(&turn.id)?)
        .with(DIM, format!("  {}  {}", turn.ts.0.local(), turn.agent));
    page.line(heading.with(BOLD, if turn.undone { "  undone" } else { "" }));
    if !turn.prompt.is_empty() {
        page.line(
            Line::spaces(2)
                .with(BOLD, turn.prompt.trim())
                .fit(page.width.min(120)),
        );
    }
    let has_patches = turn.files.iter().any(|file| file.patch.is_some());
    let listed = if has_patches || turn.files.len() == LISTED_FILES + 1 {
        turn.files.len()
    } else {
        LISTED_FILES
    };
    for file in turn.files.iter().take(listed) {
        changed_file(page, file, project);
    }
    if turn.files.len() > listed {
        page.prose(
            4,
            DIM,
            &format!("and {} more files", turn.files.len() - listed),
        );
    }
    if !turn.incidents.is_empty() {
        let ids: Vec<String> = turn
            .incidents
            .iter()
            .map(|id| query.short_id(id))
            .collect::<Result<_>>()?;
        let label = if ids.len() == 1 {
            "  ! incident "
        } else {
            "  ! incidents "
        };
        page.line(
            Line::styled(REMOVED, label)
                .with(ID, ids.join(", "))
                .fit(page.width),
        );
    }
    Ok(())
}

fn changed_file(page: &mut Page, file: &LoggedFile, project: &str) {
    let name = path::below(&file.path, project).unwrap_or(&file.path);
    page.line(
        Line::styled(DIM, format!("    {:<9}", file.change.to_string()))
            .with(PLAIN, name)
            .then(line_counts(file.added, file.removed)),
    );
    for line in file.patch.iter().flat_map(|patch| patch.lines()) {
        let style = match line.chars().next() {
            Some('+') => ADDED,
            Some('-') => REMOVED,
            Some('@') => DIM,
            _ => PLAIN,
        };
        page.verbatim(6, &[(style, line)]);
    }
}

/// Such as `  +3 −12`. A count that is zero or unknown is left out.
pub(super) fn line_counts(added: Option<usize>, removed: Option<usize>) -> Line {
    let count = |sign: char, lines: Option<usize>| {
        lines
            .filter(|lines| *lines > 0)
            .map(|lines| format!(" {sign}{lines}"))
            .unwrap_or_default()
    };
    Line::spaces(1)
        .with(ADDED, count('+', added))
        .with(REMOVED, count('−', removed))
}
