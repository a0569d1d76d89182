//! `air ingest`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::args::{NotifyArgs, not_blank};
use super::output;
use super::progress::{Progress, print_notices};
use crate::ingest::{IfBusy, Request, Summary};
use crate::notify::Notifier;
use crate::text::{causes, counted};
use crate::workspace::{self, Workspace};

#[derive(clap::Args)]
pub struct Args {
    /// Read these files or folders instead of the standard ones, telling each agent by content
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Read DIR as a home directory, ignoring the agents' variables. Repeatable [default: $AI_R_HOME, else yours]
    #[arg(long, value_name = "DIR")]
    home: Vec<PathBuf>,
    /// Name the machine that this history is from. It is remembered [default: the host name]
    #[arg(long, value_name = "NAME", value_parser = not_blank)]
    machine: Option<String>,
    /// Skip whole paths that match GLOB, as well as those in $AIR_EXCLUDE. Repeatable
    #[arg(long, value_name = "GLOB", value_parser = not_blank)]
    exclude: Vec<String>,
    /// Check every byte that was read before against its hash, and read changed files again
    #[arg(long, conflicts_with = "watch")]
    verify: bool,
    /// Keep polling, and print each serious incident that is new or newly confirmed, until Ctrl-C
    #[arg(long)]
    pub watch: bool,
    #[command(flatten)]
    pub notify: NotifyArgs,
    /// Print nothing unless something is wrong
    #[arg(long, short)]
    pub quiet: bool,
    /// Print the summary as JSON; with --watch, each incident as a line of JSON
    #[arg(long)]
    pub json: bool,
}

impl Args {
    pub fn request(&self) -> Result<Request> {
        let mut request = workspace::request(&self.home, &self.paths)?;
        request.exclude.extend_from_slice(&self.exclude);
        Ok(Request {
            machine: self.machine.clone(),
            verify: self.verify,
            ..request
        })
    }
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<ExitCode> {
    let request = args.request()?;
    let notifier = args.notify.notifier();
    if let Some(notifier) = &notifier {
        notifier.channel.open(workspace)?;
    }
    let mut summary = workspace.ingest(&request, IfBusy::Wait, &Progress::new(args.quiet))?;
    print_notices(workspace, &mut summary)?;
    if let Some(notifier) = notifier
        && !summary.already_running
    {
        deliver(&notifier, workspace);
    }
    if args.json {
        output::print_json(&summary)?;
    } else if !args.quiet {
        output::say(&sentence(&summary))?;
        for agent in &summary.unread_agents {
            output::say(&format!(
                "{} is used here, and air has no reader for it: {}",
                agent.name, agent.path
            ))?;
        }
    }
    Ok(if summary.errors.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// False if it failed, which is no failure of the ingest.
pub fn deliver(notifier: &Notifier, workspace: &Workspace) -> bool {
    let warn = |error| {
        output::warn(&format!(
            "--notify failed, and will be tried again: {}",
            causes(&error)
        ))
    };
    notifier.deliver(workspace).map_err(warn).is_ok()
}

fn sentence(summary: &Summary) -> String {
    let rejudged = if summary.redetected {
        " The dictionaries had changed, so all history was judged again."
    } else {
        ""
    };
    let skipped = match summary.lines_skipped {
        0 => String::new(),
        count => format!(", {} skipped", counted(count, "line")),
    };
    match summary {
        Summary {
            already_running: true,
            ..
        } => "Another ingest is already doing this work.".to_owned(),
        Summary { files_found: 0, .. } => {
            format!("Found no transcripts. `air status` lists the folders searched.{rejudged}")
        }
        Summary { files_read: 0, .. } => format!(
            "Nothing new in {}.{rejudged}",
            counted(summary.files_found, "file")
        ),
        _ => format!(
            "Read {} from {} in {:.2} s: {}, {}{skipped}.{rejudged}",
            output::size(summary.bytes_read),
            counted(summary.files_read, "file"),
            summary.seconds,
            counted(summary.new_messages, "new message"),
            counted(summary.new_calls, "new call"),
        ),
    }
}
