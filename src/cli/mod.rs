//! The command line: a file for each command.

mod ack;
mod args;
mod blame;
mod demo;
mod export;
mod forget;
mod gate;
mod help;
mod hook;
mod import;
mod incidents;
mod ingest;
mod interrupt;
mod log;
mod man;
mod mute;
mod output;
mod progress;
mod protect;
mod push;
mod recover;
mod report;
mod review;
mod rules;
mod schedule;
mod search;
mod show;
mod sql;
mod stats;
mod status;
mod undo;
mod watch;
mod why;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::model::{InvalidArgument, NotFound};
use crate::workspace::{self, Workspace};

const BAD_ARGUMENTS: u8 = 2;

/// Shows what coding agents did to your work, and takes it back
#[derive(Parser)]
#[command(name = "air", version, max_term_width = 110)]
#[command(
    after_help = "Just lost something? Run `air undo` in the project, or `air recover PATH`. Otherwise start with `air review`."
)]
struct Cli {
    /// The database [default: $AIR_DB, else air/air.db in your data directory]
    #[arg(long, global = true, value_name = "FILE", display_order = 100)]
    db: Option<PathBuf>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Take back what the agent did in its latest turn
    Undo(undo::UndoArgs),
    /// Take back the latest undo
    Redo(undo::RedoArgs),
    /// List the turns that changed files, newest first
    Log(log::Args),
    /// Find a text in stored files, messages and commands
    Search(search::Args),
    /// List what needs a person now, worst first
    Review(review::Args),
    /// Mark incidents as seen, so that they leave the review
    Ack(ack::Args),
    /// Keep a project or a rule out of the review and the alerts
    Mute(mute::Args),
    /// List destructive commands, and the reactions that followed
    Incidents(incidents::Args),
    /// Show an incident with the way back, or a turn
    Show(show::Args),
    /// Find the calls that took a path, a branch or a commit
    Blame(blame::Args),
    /// Give back what a call destroyed
    Recover(recover::Args),
    /// Count and rate incidents by rule, project, agent, model, machine or week
    Stats(stats::Args),
    /// Write one self-contained HTML page for review
    Report(report::Args),
    /// Run a read-only query on sessions, messages, tool_calls, file_operations and incidents
    Sql(sql::Args),
    /// Read what is new in the agents' transcripts
    Ingest(ingest::Args),
    /// Show what was read, what was skipped, and when
    Status(status::Args),
    /// Run `air ingest` every few minutes, from launchd, systemd or cron
    Schedule(schedule::Args),
    /// Save files just before an agent destroys them
    Protect(protect::Args),
    /// What an agent runs before each call, once `air protect install` has registered it
    #[command(hide = true)]
    Hook(hook::Args),
    /// List the rules, explain a verdict, or check a dictionary
    Rules(rules::Args),
    /// Erase sessions, a project or old history for good
    Forget(forget::Args),
    /// Write masked incidents as JSON Lines, for `air import` or other tools
    Export(export::Args),
    /// Merge exports from other machines
    Import(import::Args),
    /// Send masked incidents to a PostgreSQL server
    Push(push::Args),
    /// Serve the queries over MCP, on standard input and output
    Mcp(args::RefreshArgs),
    /// List the incidents of a small built-in history
    Demo(demo::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page, or write one for each command
    Man(man::Args),
}

/// Runs air with this process's arguments, and gives its exit status.
pub fn main() -> ExitCode {
    // An agent may take a word or a status from its hook for a veto, so not even bad arguments may be reported.
    if hook::is_asked() {
        return hook::main();
    }
    match help::grouped(Cli::command())
        .try_get_matches()
        .and_then(|matches| Cli::from_arg_matches(&matches))
    {
        Ok(cli) => {
            let named = cli.db.clone();
            run(cli).unwrap_or_else(|error| fail(&workspace::with_advice(named.as_deref(), error)))
        }
        Err(error) if error.use_stderr() && args::asks_for_json() => {
            let rendered = error.render().to_string();
            let message = rendered
                .trim_start_matches("error: ")
                .split("\n\n")
                .next()
                .unwrap_or_default();
            fail(&InvalidArgument(message.split_whitespace().collect::<Vec<_>>().join(" ")).into())
        }
        Err(error) => {
            let _ = error.print();
            ExitCode::from(if error.use_stderr() { BAD_ARGUMENTS } else { 0 })
        }
    }
}

fn run(cli: Cli) -> Result<ExitCode> {
    let named = cli.db.as_deref();
    let workspace = || Workspace::new(named);
    let Some(command) = cli.command else {
        return without_command(&workspace()?);
    };
    match command {
        Command::Undo(args) => return undo::undo(&workspace()?, &args),
        Command::Redo(args) => return undo::redo(&workspace()?, &args),
        Command::Log(args) => log::run(&workspace()?, &args)?,
        Command::Search(args) => search::run(&workspace()?, &args)?,
        Command::Review(args) => return review::run(&workspace()?, &args),
        Command::Ack(args) => ack::run(&workspace()?, &args)?,
        Command::Mute(args) => mute::run(&workspace()?, &args)?,
        Command::Incidents(args) => return incidents::run(&workspace()?, &args),
        Command::Ingest(args) if args.watch => watch::run(named, &args)?,
        Command::Ingest(args) => return ingest::run(&workspace()?, &args),
        Command::Rules(args) => return rules::run(&args),
        Command::Import(args) => return import::run(&workspace()?, &args),
        Command::Recover(args) => return recover::run(named, &args),
        Command::Protect(args) => return protect::run(named, &args),
        Command::Hook(args) => return hook::run(named, &args),
        Command::Show(args) => show::run(&workspace()?, &args)?,
        Command::Blame(args) => blame::run(&workspace()?, &args)?,
        Command::Stats(args) => stats::run(&workspace()?, &args)?,
        Command::Report(args) => report::run(&workspace()?, &args)?,
        Command::Sql(args) => sql::run(&workspace()?, &args)?,
        Command::Status(args) => status::run(&workspace()?, &args)?,
        Command::Schedule(args) => schedule::run(&workspace()?, &args)?,
        Command::Forget(args) => forget::run(&workspace()?, &args)?,
        Command::Export(args) => export::run(&workspace()?, &args)?,
        Command::Push(args) => push::run(&workspace()?, &args)?,
        Command::Mcp(args) => crate::mcp::serve(cli.db, args.choice())?,
        Command::Demo(args) => demo::run(named, &args)?,
        Command::Man(args) => man::run(Cli::command(), &args)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "air", &mut script);
            io::Write::write_all(&mut io::stdout(), &script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// In a project that agents have worked in, `air` alone shows their latest turns. Anywhere else it shows the help.
fn without_command(workspace: &Workspace) -> Result<ExitCode> {
    if workspace.database.exists() && log::latest(workspace)? {
        return Ok(ExitCode::SUCCESS);
    }
    help::grouped(Cli::command()).print_help()?;
    Ok(ExitCode::from(BAD_ARGUMENTS))
}

fn fail(error: &anyhow::Error) -> ExitCode {
    if error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    let message = crate::text::causes(error);
    let (name, status) = if error.is::<InvalidArgument>() {
        ("invalid_argument", BAD_ARGUMENTS)
    } else if error.is::<NotFound>() {
        ("not_found", 1)
    } else {
        ("failed", 1)
    };
    if args::asks_for_json() {
        let _ = output::print_json(&serde_json::json!({ "error": name, "message": message }));
    }
    output::error(&message);
    ExitCode::from(status)
}
