//! `air blame`.

use anyhow::Result;

use super::args::{ReadArgs, TimeArgs, absolute_path, current_folder, not_blank, whole_number};
use super::incidents;
use super::output::{self, ADVICE, BOLD, DIM, Line, PLAIN, Page};
use crate::query::{Blame, DEFAULT_LIMIT, LostRef, Query, Relation};
use crate::text::counted;
use crate::workspace::Workspace;

#[derive(clap::Args)]
pub struct Args {
    /// A file or folder, which need not exist any more; a bare name; or a branch or a commit
    #[arg(value_parser = not_blank)]
    path: String,
    /// Keep the N surest; 0 for all
    #[arg(long, value_name = "N", default_value_t = DEFAULT_LIMIT, value_parser = whole_number)]
    limit: u64,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    read: ReadArgs,
    #[command(flatten)]
    times: TimeArgs,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    let (query, age) = args.read.open(workspace)?;
    let given = if args.path.starts_with('~') {
        absolute_path(&args.path)?
    } else {
        args.path.clone()
    };
    let blame = query.blame_from(
        current_folder().as_deref(),
        &given,
        &args.times.filter(),
        args.limit,
    )?;
    if args.json {
        return Ok(output::print_json(&blame)?);
    }
    let warnings = blame.warnings();
    let Blame {
        path,
        matches,
        count,
        truncated,
        hints,
        recoverable,
        candidates,
        refs,
    } = blame.answer;
    let mut page = Page::new();
    for group in matches.chunk_by(|a, b| a.relation == b.relation) {
        page.line(Line::styled(BOLD, heading(group[0].relation)));
        incidents::table(
            &mut page,
            &query,
            &group
                .iter()
                .map(|found| &found.incident)
                .collect::<Vec<_>>(),
            true,
        )?;
        page.blank();
    }
    lost_refs(&mut page, &query, &refs)?;
    let last_line = match count {
        0 if !refs.is_empty() => String::new(),
        0 => format!(
            "No recorded command removed or discarded {path}. That does not prove that none did: air cannot see \
             inside programs, or scripts that no transcript shows."
        ),
        _ if truncated => format!(
            "{} of {} for {path}; --limit 0 lists all.",
            matches.len(),
            counted(count, "call")
        ),
        _ => format!(
            "{} for {path}, newest first. `air show ID` gives the way back.",
            counted(count, "call")
        ),
    };
    page.prose(0, PLAIN, &last_line);
    if candidates.len() > 1 {
        page.prose(
            0,
            PLAIN,
            "The name fits these paths. Give more of it to choose one:",
        );
        candidates
            .iter()
            .for_each(|place| page.verbatim(2, &[(PLAIN, place)]));
    }
    if let Some(recoverable) = recoverable {
        page.verbatim(
            0,
            &[
                (PLAIN, &format!("{}: ", recoverable.sentence())),
                (ADVICE, &recoverable.command),
            ],
        );
    } else if !matches.is_empty() && candidates.len() < 2 {
        let command = format!("air recover {}", crate::shell::quote(&path));
        page.verbatim(0, &[(PLAIN, "Git may still hold it: "), (ADVICE, &command)]);
    }
    hints.iter().for_each(|hint| page.prose(0, BOLD, hint));
    page.warnings(&warnings);
    page.prose(0, DIM, &age.unwrap_or_default());
    Ok(page.print()?)
}

pub(super) fn lost_refs(page: &mut Page, query: &Query<'_>, refs: &[LostRef]) -> Result<()> {
    for lost in refs {
        let subject = lost
            .subject
            .as_ref()
            .map(|subject| format!(" ({subject})"))
            .unwrap_or_default();
        let what = match &lost.id {
            Some(id) => format!("Call {} took {}", query.short_id(id)?, lost.name),
            None => format!("Git still has {}", lost.name),
        };
        let place = lost
            .dir
            .as_ref()
            .map(|dir| format!(" in {dir}"))
            .unwrap_or_default();
        page.prose(
            0,
            PLAIN,
            &format!("{what}{subject}. To bring it back, run this{place}:"),
        );
        page.verbatim(2, &[(ADVICE, &lost.command)]);
    }
    Ok(())
}

fn heading(relation: Relation) -> &'static str {
    match relation {
        Relation::Exact => "Exact: the command named this path",
        Relation::Folder => "Folder: the command named a folder above it",
        Relation::Glob => "Glob: the command's pattern covers it",
        Relation::Inside => "Inside: the command named something in it",
        Relation::Tree => "Whole tree: uncommitted work in its project was discarded",
        Relation::Stash => "Stash: a stash that held changes to it was dropped",
        Relation::Possible => {
            "Possible: the transcript does not show all of the name or of the folder"
        }
    }
}
