//! `air mute`.

use anyhow::{Result, bail};

use super::args::{ReadArgs, absolute_path, not_blank};
use super::output::{self, DIM, Line, PLAIN, Page};
use crate::model::NotFound;
use crate::query::{Filter, Mute};
use crate::text::counted;
use crate::workspace::Workspace;

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("what").args(["project_dir", "pattern", "list"]).required(true).multiple(true),
    after_help = "`air incidents`, `air blame` and `air recover` still see everything."
)]
pub struct Args {
    /// Incidents whose session or call was in this directory or below it
    #[arg(long, value_name = "DIR", value_parser = absolute_path)]
    project_dir: Option<String>,
    /// These rules, which `air rules` lists. With --project-dir, only there
    #[arg(long, value_name = "RULE", value_delimiter = ',', num_args = 1.., value_parser = not_blank)]
    pattern: Vec<String>,
    /// Keep these words with it
    #[arg(long, value_name = "TEXT", conflicts_with = "undo", value_parser = not_blank)]
    note: Option<String>,
    /// List the mutes
    #[arg(long, conflicts_with_all = ["project_dir", "pattern", "note", "undo"])]
    list: bool,
    /// Remove the mute that has this directory and this rule
    #[arg(long)]
    undo: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    read: ReadArgs,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    let (query, _) = args.read.open(workspace)?;
    if args.list {
        let mutes = query.mutes(None)?;
        return if args.json {
            print_json(&mutes)
        } else {
            list(&mutes)
        };
    }
    let scopes = query.mute_scopes(args.project_dir.as_deref(), &args.pattern)?;
    let before = query.mutes(Some(&scopes))?;
    let hint = query.project_hint(&Filter {
        project_dir: args.project_dir.clone(),
        ..Filter::default()
    })?;
    drop(query);
    let store = workspace.store()?;
    let writer = store.begin()?;
    for scope in &scopes {
        if !args.undo {
            writer.mute(scope, args.note.as_deref())?;
        } else if !writer.unmute(scope)? {
            bail!(NotFound(
                "there is no such mute; `air mute --list` lists them".into()
            ));
        }
    }
    writer.commit()?;
    let mutes = if args.undo {
        before
    } else {
        workspace
            .query(args.read.is_masked())?
            .mutes(Some(&scopes))?
    };
    for mute in mutes.iter().filter(|mute| !args.undo && mute.count == 0) {
        let hint = hint
            .as_deref()
            .map(|hint| format!(". {hint}"))
            .unwrap_or_default();
        output::warn(&format!(
            "the mute of {} matches nothing so far{hint}",
            scope(mute)
        ));
    }
    if args.json {
        return print_json(&mutes);
    }
    for mute in &mutes {
        let scope = scope(mute);
        let count = counted(mute.count, "incident");
        output::say(&match (args.undo, mute.count) {
            (true, _) => format!("Unmuted {scope}: {count}."),
            (false, 0) => format!("Muted {scope}. It matches no incident yet."),
            (false, _) => format!(
                "Muted {scope}: {count} hidden from review and alerts. incidents, blame and recover still see everything."
            ),
        })?;
    }
    Ok(())
}

fn print_json(mutes: &[Mute]) -> Result<()> {
    Ok(output::print_json(&serde_json::json!({ "mutes": mutes }))?)
}

fn scope(mute: &Mute) -> String {
    let parts = [mute.pattern.as_deref(), mute.project_dir.as_deref()];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" in ")
}

fn list(mutes: &[Mute]) -> Result<()> {
    if mutes.is_empty() {
        return Ok(output::say("Nothing is muted.")?);
    }
    let or_any = |text: &Option<String>| text.as_ref().map_or(Line::styled(DIM, "any"), Line::from);
    let rows = mutes.iter().map(|mute| {
        vec![
            or_any(&mute.project_dir),
            or_any(&mute.pattern),
            format!("{:>9}", mute.count).into(),
            Line::styled(DIM, mute.ts.0.local()),
            Line::styled(PLAIN, mute.note.as_deref().unwrap_or_default()),
        ]
    });
    let mut page = Page::new();
    page.table(
        &["PROJECT", "RULE", "INCIDENTS", "SINCE", "NOTE"],
        rows.collect(),
        |column| column == 4,
    );
    Ok(page.print()?)
}
