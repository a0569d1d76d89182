//! `air ack`.

use anyhow::{Result, bail};

use super::args::{FilterArgs, RefreshArgs, not_blank};
use super::output;
use crate::model::InvalidArgument;
use crate::query::Filter;
use crate::text::counted;
use crate::workspace::Workspace;

#[derive(clap::Args)]
#[command(
    mut_arg("all", |all| all.help("Every incident that the other filters match, instead of ids. Quiet hits stay as they are")),
    after_help = "A reaction that arrives afterwards opens an incident again."
)]
pub struct Args {
    /// Ids from `air review` or `air incidents`. Each brings the repeats of its item
    #[arg(value_name = "ID", required_unless_present = "all", conflicts_with = "all", value_parser = not_blank)]
    ids: Vec<String>,
    /// Keep these words with it
    #[arg(long, value_name = "TEXT", conflicts_with = "undo", value_parser = not_blank)]
    note: Option<String>,
    /// Take the acknowledgement back
    #[arg(long)]
    undo: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    refresh: RefreshArgs,
    #[command(flatten)]
    filters: FilterArgs,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    // Here `--all` chooses. It adds no quiet hits, which nobody has seen.
    let filter = Filter {
        all: false,
        ..args.filters.review_filter()
    };
    if !args.ids.is_empty() && !filter.conditions().is_empty() {
        bail!(InvalidArgument(
            "filters go with --all, not with ids".into()
        ));
    }
    // Whatever has happened since the person last looked has not been seen, so only a first run reads it unasked.
    if args.refresh.is_asked() || !workspace.database.exists() {
        args.refresh.catch_up(workspace)?;
    }
    drop(workspace.query(false)?);
    let store = workspace.store()?;
    let query = workspace.query(false)?;
    let mut chosen = if args.ids.is_empty() {
        query.incidents_matching(&filter)?
    } else {
        query.incidents_named(&args.ids)?
    };
    drop(query);
    let matched = chosen.len();
    let has_new_note = args.note.is_some() && !args.ids.is_empty();
    chosen.retain(|each| has_new_note || each.is_acknowledged == args.undo);
    let writer = store.begin()?;
    let calls = chosen.iter().map(|each| each.call).collect::<Vec<_>>();
    if args.undo {
        writer.unacknowledge(&calls)?
    } else {
        writer.acknowledge(&calls, args.note.as_deref())?
    }
    writer.commit()?;
    let count = chosen.len();
    let unchanged = matched - chosen.len();
    if args.json {
        let ids: Vec<&String> = chosen.iter().map(|each| &each.id).collect();
        let json = serde_json::json!({ "acknowledged": !args.undo, "ids": ids, "count": count, "unchanged": unchanged });
        return Ok(output::print_json(&json)?);
    }
    let (done, state) = if args.undo {
        ("Opened", "open")
    } else {
        ("Acknowledged", "acknowledged")
    };
    let were = if unchanged == 1 { "was" } else { "were" };
    Ok(output::say(&match (matched, unchanged) {
        (0, _) => "No incident matches, so nothing has changed.".to_owned(),
        (_, 0) => format!("{done} {}.", counted(count, "incident")),
        _ => format!(
            "{done} {}; {unchanged} {were} {state} already.",
            counted(count, "incident")
        ),
    })?)
}
