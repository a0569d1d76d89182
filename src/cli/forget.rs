//! `air forget`.

use std::io::{self, Write};

use anyhow::{Context, Result, bail};

use super::args::{RefreshArgs, absolute_path, not_blank, start_time};
use super::{output, push};
use crate::model::{NotFound, Timestamp};
use crate::push::Server;
use crate::store::{self, Erased, Forget, Store};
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
    /// Erase only the stored contents of files, and keep the rows. Alone, it erases all contents
    #[arg(long, group = "what")]
    contents: bool,
    /// Also erase, on the server at URL or else $AIR_PUSH_URL, all that was pushed from here and is now forgotten
    #[arg(long, group = "what", value_name = "URL")]
    server: Option<Option<String>>,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Print what was erased as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    refresh: RefreshArgs,
}

#[derive(serde::Serialize)]
struct Summary {
    #[serde(flatten)]
    erased: Erased,
    /// Incidents. Null without `--server`.
    erased_on_server: Option<u64>,
    remains_on_server: bool,
}

impl Args {
    /// `--server` alone erases nothing here.
    fn selects_anything(&self) -> bool {
        !self.session.is_empty()
            || self.project_dir.is_some()
            || self.before.is_some()
            || self.contents
    }
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    let address = args
        .server
        .as_ref()
        .map(|url| push::address(&push::address_text(url.as_deref())?))
        .transpose()?;
    let was_unfinished = workspace.database.exists() && open(workspace)?.may_hold_erased_text()?;
    args.refresh.catch_up(workspace)?;
    let what =
        workspace
            .query(false)?
            .to_forget(&args.session, args.project_dir.as_deref(), args.before);
    let what = match what {
        _ if !args.selects_anything() => None,
        // The run that was cut short has erased the rows that the id stood for.
        Err(error) if was_unfinished && error.is::<NotFound>() => None,
        what => Some(Forget {
            contents_only: args.contents,
            ..what?
        }),
    };
    let erased = what.map_or(Ok(Erased::default()), |what| {
        erase(workspace, &what, args.yes)
    })?;
    let left = "the rows are erased, but their text may still be in the database's files; run this command again";
    if !open(workspace)?.compact().context(left)? {
        bail!("{left} once other programs have closed the database");
    }
    let erased_on_server = address
        .map(|address| push::erase_forgotten(workspace, &mut Server::connect(&address)?))
        .transpose()
        .context("the rows are erased here but not on the server, which `air forget --server URL` tries again")?;
    let remains_on_server = erased.pushed > 0 && erased_on_server.is_none();
    if args.json {
        return Ok(output::print_json(&Summary {
            erased,
            erased_on_server,
            remains_on_server,
        })?);
    }
    if erased != Erased::default() {
        output::say(&format!("Erased {}.", listed(&erased)))?;
    } else if was_unfinished {
        output::say("Finished erasing what an earlier run left. Nothing else matches.")?;
    } else if args.selects_anything() {
        output::say("Nothing matches, so nothing was erased.")?;
    }
    if let Some(count) = erased_on_server {
        output::say(&format!(
            "Erased {} on the server.",
            counted(count, "incident")
        ))?;
    }
    if remains_on_server {
        output::say(
            "Some of this was pushed, and remains on the server. `air forget --server URL` erases it there.",
        )?;
    }
    Ok(())
}

fn open(workspace: &Workspace) -> Result<Store> {
    if store::is_locked(&workspace.database) {
        output::note("Waiting for another air to finish writing…");
    }
    workspace.store()
}

fn erase(workspace: &Workspace, what: &Forget, is_agreed: bool) -> Result<Erased> {
    let attempt = |is_for_good: bool| -> Result<Erased> {
        let store = open(workspace)?;
        let mut writer = store.begin()?;
        let snapshots = writer.snapshots_to_forget(&workspace.database, what)?;
        let erased = Erased {
            snapshots: snapshots.len(),
            ..writer.forget(what)?
        };
        if is_for_good {
            // The rows lead to the snapshots, so a run that is cut short here can be repeated.
            snapshots.erase().context("cannot erase a snapshot")?;
            writer.commit()?;
        }
        Ok(erased)
    };
    if !is_agreed {
        let doomed = attempt(false)?;
        if doomed != Erased::default() && !agrees(&doomed)? {
            bail!("nothing was erased; answer `y`, or give --yes");
        }
    }
    attempt(true)
}

fn listed(erased: &Erased) -> String {
    let snapshots = counted(erased.snapshots, "snapshot");
    match (erased.sessions, erased.snapshots) {
        (_, 0) => listed_rows(erased),
        (0, _) => snapshots,
        _ => format!("{}, and {snapshots}", listed_rows(erased)),
    }
}

fn listed_rows(erased: &Erased) -> String {
    let sessions = counted(erased.sessions, "session");
    let contents = counted(erased.contents, "file content");
    if erased.messages + erased.calls == 0 {
        return format!("{contents} of {sessions}");
    }
    let rows = format!(
        "{} and {} ({}) of {sessions}",
        counted(erased.messages, "message"),
        counted(erased.calls, "call"),
        counted(erased.incidents, "incident")
    );
    if erased.contents == 0 {
        rows
    } else {
        format!("{rows}, with {contents}")
    }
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
