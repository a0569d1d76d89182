//! `air ingest`.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::args::not_blank;
use super::output;
use crate::ingest::{IfBusy, Observer, Request, Summary};
use crate::model::ProblemKind;
use crate::text::counted;
use crate::workspace::{self, Workspace};

const LISTED_WARNINGS: usize = 10;
/// A run that is over sooner shows no bar.
const BAR_DELAY: Duration = Duration::from_millis(150);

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
    /// Keep polling, and print each new serious incident, until Ctrl-C
    #[arg(long)]
    pub watch: bool,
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
    let summary = workspace.ingest(&args.request()?, IfBusy::Wait, &Progress::new(args.quiet))?;
    print_notices(&summary);
    if args.json {
        output::print_json(&summary)?;
    } else if !args.quiet {
        output::say(&sentence(&summary))?;
    }
    Ok(if summary.errors.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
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

pub fn print_notices(summary: &Summary) {
    for notice in summary.warnings.iter().take(LISTED_WARNINGS) {
        output::warn(&describe(
            notice.kind,
            &notice.path,
            notice.line,
            &notice.detail,
        ));
    }
    if summary.warnings.len() > LISTED_WARNINGS {
        output::warn("there are more; `air status` lists them");
    }
    for notice in &summary.errors {
        output::error(&describe(
            notice.kind,
            &notice.path,
            notice.line,
            &notice.detail,
        ));
    }
}

pub fn describe(kind: ProblemKind, path: &str, line: Option<i64>, detail: &str) -> String {
    let place = line.map_or_else(|| path.to_owned(), |line| format!("{path}:{line}"));
    match kind {
        ProblemKind::Skipped => format!("{place}: skipped: {detail}"),
        ProblemKind::Unreadable => format!("cannot read {place}: {detail}"),
        ProblemKind::Unsupported => format!("{place}: found but not read: {detail}"),
        ProblemKind::NoMessages => {
            format!("{place}: {detail}; the agent's format may have changed")
        }
        ProblemKind::UnknownTool => {
            format!(
                "{place}: the unknown tool {detail:?} takes what looks like a command; the agent's format may have changed"
            )
        }
    }
}

pub struct Progress {
    is_quiet: bool,
    started: Instant,
    bar: OnceCell<ProgressBar>,
}

impl Progress {
    pub fn new(is_quiet: bool) -> Self {
        Self {
            is_quiet,
            started: Instant::now(),
            bar: OnceCell::new(),
        }
    }
}

impl Observer for Progress {
    fn waiting(&self) {
        if !self.is_quiet {
            output::note("Waiting for another air to finish writing…");
        }
    }

    fn progress(&self, bytes_done: u64, bytes_in_all: u64) {
        if self.is_quiet || self.started.elapsed() < BAR_DELAY {
            return;
        }
        // indicatif draws nothing unless standard error is a terminal.
        let bar = self.bar.get_or_init(|| {
            let style = ProgressStyle::with_template(
                "Reading transcripts {wide_bar} {decimal_bytes}/{decimal_total_bytes}",
            );
            let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
            ProgressBar::new(bytes_in_all)
                .with_style(style)
                .with_finish(ProgressFinish::AndClear)
        });
        bar.set_position(bytes_done);
    }
}
