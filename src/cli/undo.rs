//! `air undo` and `air redo`.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Result;

use super::args::{ReadArgs, absolute_path, current_folder, not_blank};
use super::interrupt;
use super::log::line_counts;
use super::output::{self, ADVICE, BOLD, DIM, ID, Line, PLAIN, Page};
use crate::model::path;
use crate::query::turns::{UndoAnswer, UndoPlan, UndoRequest};
use crate::query::{Filter, Query};
use crate::shell::quote;
use crate::text::counted;
use crate::undo::Action;
use crate::workspace::Workspace;

const LISTED_TURNS: usize = 5;
const LISTED_FILES: usize = 40;
const LISTED_CALLS: usize = 6;

#[derive(clap::Args)]
#[command(
    after_help = "It prints its plan first. At a terminal it then asks, and elsewhere it writes only with --yes. `air redo` takes it back."
)]
pub struct UndoArgs {
    /// Turns or calls, by the ids from `air log` or `air incidents` [default: the latest turn that changed files]
    #[arg(value_name = "ID", value_parser = not_blank)]
    ids: Vec<String>,
    /// Take back all that this session did. A unique prefix of its id will do
    #[arg(long, value_name = "ID", conflicts_with = "ids", value_parser = not_blank)]
    session: Option<String>,
    /// Only this file or folder. It may be given several times
    #[arg(long, value_name = "PATH", value_parser = absolute_path)]
    path: Vec<String>,
    #[command(flatten)]
    common: RedoArgs,
}

#[derive(clap::Args)]
pub struct RedoArgs {
    /// The project [default: the one that holds the current folder]
    #[arg(long, value_name = "DIR", value_parser = absolute_path)]
    project_dir: Option<String>,
    /// Write without asking
    #[arg(long, short)]
    yes: bool,
    /// Print JSON. It never asks
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    read: ReadArgs,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Undo,
    Redo,
}

impl RedoArgs {
    fn filter(&self) -> Filter {
        Filter {
            project_dir: self.project_dir.clone(),
            ..Filter::default()
        }
    }
}

pub fn undo(workspace: &Workspace, args: &UndoArgs) -> Result<ExitCode> {
    let (query, _) = args.common.read.open(workspace)?;
    let filter = Filter {
        sessions: Vec::from_iter(args.session.clone()),
        ..args.common.filter()
    };
    let plan = query.plan_undo(&UndoRequest {
        folder: current_folder(),
        ids: args.ids.clone(),
        paths: args.path.clone(),
        filter,
    })?;
    run(&query, plan, &args.common, Direction::Undo)
}

pub fn redo(workspace: &Workspace, args: &RedoArgs) -> Result<ExitCode> {
    let (query, _) = args.read.open(workspace)?;
    let plan = query.plan_redo(current_folder().as_deref(), &args.filter())?;
    run(&query, plan, args, Direction::Redo)
}

fn run(
    query: &Query<'_>,
    mut plan: UndoPlan,
    args: &RedoArgs,
    direction: Direction,
) -> Result<ExitCode> {
    let masked = query.undo_answer(&plan, &[])?;
    let count = masked
        .answer
        .files
        .iter()
        .filter(|file| !matches!(file.action, Action::None | Action::Skip))
        .count();
    let can_ask = !args.json && io::stdin().is_terminal() && io::stdout().is_terminal();
    let has_work = count > 0
        || (!masked.answer.files.is_empty()
            && masked
                .answer
                .files
                .iter()
                .all(|file| file.action == Action::None));
    if !args.json {
        let mut page = plan_page(query, &masked.answer, direction)?;
        page.warnings(&masked.warnings());
        if !has_work && !plan.is_empty() {
            page.verbatim(
                0,
                &[
                    (PLAIN, "No file can be taken back. To choose another turn: "),
                    (ADVICE, "air log"),
                ],
            );
        } else if has_work && !args.yes && !can_ask {
            page.verbatim(
                0,
                &[
                    (PLAIN, "Nothing was written. To do it: "),
                    (ADVICE, &same_command_with_yes()),
                ],
            );
        }
        page.print()?;
    }
    let planned: Vec<Option<String>> = masked
        .answer
        .files
        .iter()
        .map(|file| file.reason.clone())
        .collect();
    if plan.is_empty() || !(args.yes || (can_ask && has_work && agrees(count)?)) {
        if args.json {
            output::print_json(&masked)?;
        }
        return Ok(ExitCode::SUCCESS);
    }
    interrupt::defer();
    let outcomes = query.carry_out(&mut plan, &interrupt::is_pending)?;
    let masked = query.undo_answer(&plan, &outcomes)?;
    output::unless_closed(if args.json {
        output::print_json(&masked)
    } else {
        result_page(&masked.answer, &planned, direction).print()
    })?;
    Ok(ExitCode::from(u8::from(
        masked.answer.files.iter().any(|file| file.reason.is_some()),
    )))
}

fn same_command_with_yes() -> String {
    let words = std::env::args_os()
        .skip(1)
        .map(|word| quote(&word.to_string_lossy()));
    format!("air {} --yes", words.collect::<Vec<_>>().join(" "))
}

fn agrees(count: usize) -> io::Result<bool> {
    let question = if count == 0 {
        "Note it as done?".to_owned()
    } else {
        format!("Change {}?", counted(count, "file"))
    };
    write!(io::stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

fn plan_page(query: &Query<'_>, plan: &UndoAnswer<'_>, direction: Direction) -> Result<Page> {
    let mut page = Page::new();
    let verb = if direction == Direction::Undo {
        "Undo "
    } else {
        "Redo "
    };
    for (id, prompt) in plan.turns.iter().zip(&plan.prompts).take(LISTED_TURNS) {
        let line = Line::styled(BOLD, verb)
            .with(ID, query.short_id(id)?)
            .with(BOLD, format!("  {}", prompt.trim()));
        page.line(line.fit(page.width.min(120)));
    }
    if plan.turns.len() > LISTED_TURNS {
        page.prose(
            0,
            DIM,
            &format!(
                "and {}",
                counted(plan.turns.len() - LISTED_TURNS, "more turn")
            ),
        );
    }
    let mut files: Vec<_> = plan
        .files
        .iter()
        .filter(|file| file.action != Action::None)
        .collect();
    files.sort_by_key(|file| file.action == Action::Skip);
    let skipped = files
        .iter()
        .filter(|file| file.action == Action::Skip)
        .count();
    let unlisted = files
        .drain(LISTED_FILES.min(files.len() - skipped)..files.len() - skipped)
        .count()
        + skipped.saturating_sub(LISTED_FILES);
    files.truncate(files.len() - skipped.saturating_sub(LISTED_FILES));
    for file in &files {
        let name = path::below(&file.path, &plan.project_dir).unwrap_or(&file.path);
        let action = Line::styled(
            if file.action == Action::Skip {
                BOLD
            } else {
                DIM
            },
            format!("  {:<9}", file.action.to_string()),
        );
        page.line(
            action
                .with(PLAIN, name)
                .then(line_counts(file.added, file.removed)),
        );
        file.reason
            .iter()
            .for_each(|reason| reason_lines(&mut page, reason));
    }
    if unlisted > 0 {
        page.prose(
            2,
            DIM,
            &format!("and {}, which --json lists", counted(unlisted, "more file")),
        );
    }
    match plan.files.len() - files.len() - unlisted {
        0 => {}
        1 => page.prose(2, DIM, "1 file is already as it was."),
        count => page.prose(2, DIM, &format!("{count} files are already as they were.")),
    }
    if !plan.not_covered.is_empty() {
        page.line(Line::styled(BOLD, "Not taken back"));
    }
    let calls: Vec<_> = plan
        .not_covered
        .iter()
        .filter(|call| call.program.is_none())
        .collect();
    for call in calls.iter().take(LISTED_CALLS) {
        page.line(
            Line::spaces(2)
                .with(ID, query.short_id(&call.id)?)
                .with(PLAIN, format!("  {}", call.reason)),
        );
    }
    if calls.len() > LISTED_CALLS {
        page.prose(
            2,
            DIM,
            &format!(
                "and {} more, which --json lists",
                calls.len() - LISTED_CALLS
            ),
        );
    }
    let programs: BTreeSet<&str> = plan
        .not_covered
        .iter()
        .filter_map(|call| call.program.as_deref())
        .collect();
    if !programs.is_empty() {
        let named: Vec<&str> = programs.iter().copied().take(LISTED_CALLS).collect();
        let more = if programs.len() > named.len() {
            " and others"
        } else {
            ""
        };
        page.prose(2, PLAIN, &format!("Any changes by {}{more}, which no transcript shows. After `air protect install`, air sees those too.", named.join(", ")));
    }
    page.warnings(plan.notes);
    Ok(page)
}

/// The command in a reason stands on a line of its own, so that it can be copied.
fn reason_lines(page: &mut Page, reason: &str) {
    match reason.split_once(": air ") {
        Some((words, command)) => {
            page.prose(11, DIM, &format!("{words}:"));
            page.verbatim(11, &[(ADVICE, &format!("air {command}"))]);
        }
        None => page.prose(11, DIM, reason),
    }
}

/// `planned` holds the reasons that the plan has already shown.
fn result_page(done: &UndoAnswer<'_>, planned: &[Option<String>], direction: Direction) -> Page {
    let mut page = Page::new();
    for (file, _) in done
        .files
        .iter()
        .zip(planned)
        .filter(|(file, planned)| file.reason != **planned)
    {
        page.line(Line::styled(BOLD, "  failed   ").with(
            PLAIN,
            path::below(&file.path, &done.project_dir).unwrap_or(&file.path),
        ));
        file.reason
            .iter()
            .for_each(|reason| reason_lines(&mut page, reason));
    }
    let left = match done
        .files
        .iter()
        .filter(|file| file.reason.is_some())
        .count()
    {
        0 => String::new(),
        count => format!(", and left {count} alone"),
    };
    match done.files.iter().filter(|file| file.written).count() {
        0 => page.prose(0, BOLD, "Nothing was written."),
        count => {
            let way_back = if direction == Direction::Undo {
                "air redo"
            } else {
                "air undo"
            };
            page.verbatim(
                0,
                &[
                    (BOLD, &format!("Changed {}{left}. ", counted(count, "file"))),
                    (PLAIN, "To go back: "),
                    (ADVICE, way_back),
                ],
            );
        }
    }
    page
}
