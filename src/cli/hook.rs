//! `air hook`

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::model::Agent;
use crate::protect::{Host, hook};

#[derive(clap::Args)]
#[command(
    after_help = "It reads the call as JSON from standard input, prints nothing, and always exits with 0. `air protect status` shows what went wrong."
)]
pub struct Args {
    /// claude, codex, gemini, opencode, pi, qwen or copilot
    #[arg(value_parser = |name: &str| Host::named(name).map(|host| host.agent))]
    agent: Agent,
}

/// The whole command line, apart from the others, whose mistakes are reported.
#[derive(Parser)]
struct Alone {
    #[arg(long)]
    db: Option<PathBuf>,
    _command: OsString,
    #[command(flatten)]
    args: Args,
}

/// Whether the command is `hook`, however wrong the rest is. Only a person asks for help.
pub fn is_asked() -> bool {
    let words: Vec<OsString> = std::env::args_os().skip(1).collect();
    let is_command = |at: &usize| {
        !words[*at].as_encoded_bytes().starts_with(b"-") && (*at == 0 || words[at - 1] != "--db")
    };
    (0..words.len())
        .find(is_command)
        .is_some_and(|at| words[at] == "hook")
        && !words.iter().any(|word| word == "--help" || word == "-h")
}

pub fn main() -> ExitCode {
    match Alone::try_parse() {
        Ok(line) => hook::serve(line.args.agent, line.db),
        Err(error) => {
            let cause = error.render().to_string();
            hook::note_bad_arguments(
                cause
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .trim_start_matches("error: "),
            );
        }
    }
    ExitCode::SUCCESS
}

pub fn run(named: Option<&Path>, args: &Args) -> Result<ExitCode> {
    hook::serve(args.agent, named.map(Path::to_owned));
    Ok(ExitCode::SUCCESS)
}
