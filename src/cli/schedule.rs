//! `air schedule`.

use anyhow::Result;

use super::args::{NotifyArgs, one_of};
use super::{output, push};
use crate::notify;
use crate::query::parse_period;
use crate::schedule::{self, Installed, Job, Scheduler};
use crate::workspace::Workspace;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    task: Task,
    /// The scheduler [default: launchd on macOS, systemd where it runs for you, else cron]
    #[arg(long, global = true, value_name = "SCHEDULER", value_parser = one_of::<Scheduler>())]
    with: Option<Scheduler>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Task {
    /// Install the job, or replace the one that is there
    Install(JobArgs),
    /// Remove the job
    Remove,
    /// Print what `install` would write, and change nothing
    Print(JobArgs),
}

#[derive(clap::Args)]
struct JobArgs {
    /// How often to run: 5m, 2h, 1d, and so on
    #[arg(long, value_name = "PERIOD", default_value = "5m", value_parser = minutes)]
    every: u32,
    /// Also run `air push`, to URL or else $AIR_PUSH_URL, which is kept in a file that only you can read
    #[arg(long, value_name = "URL")]
    push: Option<Option<String>>,
    #[command(flatten)]
    notify: NotifyArgs,
}

fn minutes(text: &str) -> Result<u32, &'static str> {
    let period = parse_period(text).filter(|period| period.num_seconds() % 60 == 0);
    let minutes = period
        .and_then(|period| period.num_minutes().try_into().ok())
        .filter(|minutes| *minutes > 0);
    minutes.ok_or("expected whole minutes, hours or days, such as 5m, 2h or 1d")
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    let job = |asked: &JobArgs| {
        let installed = Installed {
            with: args.with.map_or_else(Scheduler::of_this_machine, Ok)?,
            every_minutes: asked.every,
            database: std::path::absolute(&workspace.database)?,
            push: asked.push.is_some(),
            notify: asked.notify.notify.is_some(),
            program: None,
        };
        let notify = asked.notify.notify.as_deref();
        Job::new(
            installed,
            notify.map(|command| (command, asked.notify.notify_timeout)),
        )
    };
    let (json, sentence) = match &args.task {
        Task::Install(asked) => {
            let address = asked
                .push
                .as_ref()
                .map(|url| push::address_text(url.as_deref()))
                .transpose()?;
            address.as_deref().map(push::address).transpose()?;
            let job = job(asked)?;
            job.install(address.as_deref())?;
            if asked.notify.notify.as_deref() == Some(notify::DESKTOP)
                && let Some(obstacle) = notify::desktop_obstacle()
            {
                output::warn(&format!(
                    "{obstacle}; no alert will be shown until that is mended"
                ));
            }
            job.installed
                .with
                .advice()
                .into_iter()
                .for_each(output::note);
            (
                serde_json::to_value(&job.installed)?,
                format!("Installed: {}.", job.installed),
            )
        }
        Task::Remove => {
            let removed = schedule::remove(args.with)?;
            let names: Vec<String> = removed.iter().map(ToString::to_string).collect();
            let sentence = match names.len() {
                0 => "No job was installed.".to_owned(),
                _ => format!("Removed the {} job.", names.join(" job and the ")),
            };
            (serde_json::json!({ "removed": removed }), sentence)
        }
        Task::Print(asked) => {
            let files = job(asked)?.definitions()?;
            let shown = files.iter().map(|file| match &file.path {
                Some(path) if files.len() > 1 => format!("# {}\n{}", path.display(), file.text),
                _ => file.text.clone(),
            });
            (
                serde_json::json!({ "files": files }),
                shown.collect::<Vec<_>>().join("\n").trim_end().to_owned(),
            )
        }
    };
    Ok(if args.json {
        output::print_json(&json)
    } else {
        output::say(&sentence)
    }?)
}
