//! `air recover`.

mod deliver;
mod page;

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::args::{ReadArgs, absolute_path, current_folder};
use super::output;
use crate::model::{InvalidArgument, NotFound};
use crate::query::Query;
use crate::query::recover::{Gathered, Plan, Request, WriteStatus};
use crate::recover::State;
use crate::text::{self, counted};
use crate::workspace::Workspace;
use deliver::Destination;

/// A run that is over sooner shows no bar.
const BAR_DELAY: Duration = Duration::from_millis(150);

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("action").args(["to", "in_place", "stdout", "diff", "versions"]),
    group = clap::ArgGroup::new("writing").args(["to", "in_place"]),
    after_help = "Without --to, --in-place, --stdout or --diff, it prints the plan and writes nothing."
)]
pub struct Args {
    /// A file or folder, which need not exist any more; a bare name; an incident's id; or a branch or a commit
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<String>,
    /// Write the files under DIR, keeping their layout
    #[arg(long, value_name = "DIR")]
    to: Option<PathBuf>,
    /// Write the files where they were. One that is there and differs is left alone
    #[arg(long)]
    in_place: bool,
    /// Replace a file that differs, and keep it beside as NAME.before-recover
    #[arg(long, requires = "writing")]
    force: bool,
    /// Print one file's bytes
    #[arg(long, conflicts_with = "json")]
    stdout: bool,
    /// Print a patch against what is on disk now, for `git apply`
    #[arg(long, conflicts_with = "json")]
    diff: bool,
    /// List the versions that air knows
    #[arg(long, conflicts_with = "at")]
    versions: bool,
    /// Choose the version at this time or message, or just before this call
    #[arg(long, value_name = "TIME|ID")]
    at: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    read: ReadArgs,
}

pub fn run(named: Option<&Path>, args: &Args) -> Result<ExitCode> {
    let workspace = Workspace::new(named)?;
    let (query, age) = args.read.open(&workspace)?;
    let at_home = |target: &String| {
        if target.starts_with('~') {
            absolute_path(target)
        } else {
            Ok(target.clone())
        }
    };
    let request = Request {
        targets: args.targets.iter().map(at_home).collect::<Result<_>>()?,
        folder: current_folder(),
        at: args.at.clone(),
        is_local_time: true,
    };
    if args.versions {
        let versions = query.versions(&request)?;
        if args.json {
            output::print_json(&versions)?
        } else {
            page::versions(&query, &versions.answer)?
        }
        return Ok(ExitCode::SUCCESS);
    }
    let gathered = query.gather(&request, &bar("Planning"))?;
    let mut plan = query.plan(&gathered, &request)?;
    if let Some(name) = &gathered.ambiguous
        && (args.in_place || args.stdout || args.diff)
    {
        bail!(InvalidArgument(format!(
            "{name:?} is ambiguous: it fits {}",
            listed(&plan)
        )));
    }
    if args.stdout || args.diff {
        let bytes = if args.diff {
            let is_terminal = io::stdout().is_terminal();
            let shown = |bytes: &[u8]| {
                if is_terminal {
                    query.mask(&String::from_utf8_lossy(bytes)).into_bytes()
                } else {
                    bytes.to_vec()
                }
            };
            deliver::patch(&gathered.items, &plan, &shown)?
        } else {
            only_file(&gathered, &plan)?
        };
        plan.notes.iter().for_each(|note| output::note(note));
        print_bytes(&query, &bytes)?;
        return Ok(ExitCode::from(u8::from(args.diff && bytes.is_empty())));
    }
    let destination = args
        .to
        .as_deref()
        .map(Destination::Under)
        .or(args.in_place.then_some(Destination::InPlace));
    if let Some(destination) = destination {
        deliver::write_all(
            &query,
            &gathered.items,
            &mut plan,
            destination,
            args.force,
            &bar("Writing"),
        )?;
    }
    let has_written = plan.files.iter().any(|file| file.written_to.is_some());
    let has_failed = destination.is_some()
        && (!has_written
            || plan
                .files
                .iter()
                .any(|file| file.write_status == Some(WriteStatus::Failed)));
    let plan = query.masked_plan(plan);
    output::unless_closed(if args.json {
        output::print_json(&plan)
    } else {
        page::plan(&query, &plan, destination, age.as_deref())?.print()
    })?;
    Ok(ExitCode::from(u8::from(has_failed)))
}

fn listed(plan: &Plan) -> String {
    let paths: Vec<&str> = plan
        .files
        .iter()
        .take(5)
        .map(|file| file.path.as_str())
        .collect();
    format!(
        "{}{}",
        paths.join(", "),
        if plan.files.len() > paths.len() {
            " and more"
        } else {
            ""
        }
    )
}

fn only_file(gathered: &Gathered, plan: &Plan) -> Result<Vec<u8>> {
    let (item, file) = match (&gathered.items[..], &plan.files[..]) {
        ([item], [file]) => (item, file),
        ([], _) => bail!(NotFound(plan.notes.join(" "))),
        _ => bail!(InvalidArgument(format!(
            "--stdout prints one file, and there are {}: {}",
            counted(plan.files.len(), "file"),
            listed(plan)
        ))),
    };
    let reason = file.reason.as_deref().unwrap_or_default();
    let Some(body) = &item.version.body else {
        bail!(NotFound(format!(
            "nothing is known of {}. {reason}",
            file.path
        )));
    };
    if file.state > State::Replayed {
        output::warn(&format!("{} is {}. {reason}", file.path, file.state));
    }
    Ok(body
        .read()
        .map_err(|cause| anyhow::anyhow!("cannot read {}: {cause}", file.path))?
        .to_vec())
}

/// A pipe or a file gets the bytes as they are, and a terminal gets masked text.
fn print_bytes(query: &Query<'_>, bytes: &[u8]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    if out.is_terminal() {
        out.write_all(text::visible(&query.mask(&String::from_utf8_lossy(bytes))).as_bytes())?
    } else {
        out.write_all(bytes)?
    }
    out.flush()
}

/// indicatif draws nothing unless standard error is a terminal.
fn bar(verb: &'static str) -> impl Fn(usize, usize) {
    let started = Instant::now();
    let bar = std::cell::OnceCell::new();
    move |done, all| {
        if started.elapsed() >= BAR_DELAY {
            let style = || {
                ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} files")
                    .unwrap_or_else(|_| ProgressStyle::default_bar())
            };
            let bar = bar.get_or_init(|| {
                ProgressBar::no_length()
                    .with_style(style())
                    .with_message(verb)
                    .with_finish(ProgressFinish::AndClear)
            });
            bar.set_length(all as u64);
            bar.set_position(done as u64);
        }
    }
}
