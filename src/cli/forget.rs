//! `air forget`.

use std::io::{self, Write};

use anyhow::{Context, Result, bail};

use super::args::{RefreshArgs, absolute_path, not_blank, start_time};
use super::output;
use crate::model::Timestamp;
use crate::store::Erased;
use crate::text::counted;
use crate::workspace::Workspace;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
#[command(
    after_help = "Given several conditions, it erases what meets them all. The agents' own files are not touched."
)]
pub struct Args {
    /// These sessions and their subagents. A unique prefix will do
    #[arg(long, group = "what", value_name = "ID", value_delimiter = ',', num_args = 1.., value_parser = not_blank)]
    session: Vec<String>,
    /// The sessions and calls in this directory or below it
    #[arg(long, group = "what", value_name = "DIR", value_parser = absolute_path)]
    project_dir: Option<String>,
    /// Everything before this time: 2026-03-02, 90d, and so on
    #[arg(long, group = "what", value_name = "TIME", value_parser = start_time)]
    before: Option<Timestamp>,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Print what was erased as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    refresh: RefreshArgs,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    args.refresh.catch_up(workspace)?;
    let what = workspace.query(false)?.to_forget(
        &args.session,
        args.project_dir.as_deref(),
        args.before,
    )?;
    if !args.yes {
        let doomed = workspace.store()?.begin()?.forget(&what)?;
        if doomed != Erased::default() && !agrees(&doomed)? {
            bail!("nothing was erased; answer `y`, or give --yes");
        }
    }
    let store = workspace.store()?;
    let mut writer = store.begin()?;
    let erased = writer.forget(&what)?;
    writer.commit()?;
    let left = "the rows are erased, but their text may still be in the database's files; run this command again";
    if !store.compact().context(left)? {
        bail!("{left} once other programs have closed the database");
    }
    match erased == Erased::default() {
        _ if args.json => output::print_json(&erased)?,
        true => output::say("Nothing matches, so nothing was erased.")?,
        false => output::say(&format!("Erased {}.", listed(&erased)))?,
    }
    Ok(())
}

fn listed(erased: &Erased) -> String {
    let Erased {
        sessions,
        messages,
        calls,
        incidents,
    } = *erased;
    let [sessions, messages, calls, incidents] = [
        (sessions, "session"),
        (messages, "message"),
        (calls, "call"),
        (incidents, "incident"),
    ]
    .map(|(count, noun)| counted(count, noun));
    format!("{messages} and {calls} ({incidents}) of {sessions}")
}

fn agrees(doomed: &Erased) -> io::Result<bool> {
    write!(
        io::stderr(),
        "This erases {} for good, copies in forks included.\nErase them? [y/N] ",
        listed(doomed)
    )?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
