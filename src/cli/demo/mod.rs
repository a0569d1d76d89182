//! `air demo`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::args::FormatArgs;
use super::incidents;
use super::progress::Progress;
use crate::agents::Home;
use crate::dictionary::Sources;
use crate::ingest::{IfBusy, Request};
use crate::model::InvalidArgument;
use crate::query::Filter;
use crate::shell::quote;
use crate::workspace::Workspace;

const MACHINE: &str = "demo";
/// An invented history: each file's place in a home directory, and its content.
const HISTORY: [(&str, &str); 5] = [
    (
        ".claude/projects/-home-dev-shop/2b8f6c07-91d4-4e3a-a5c2-6e0d7b19f4a8.jsonl",
        include_str!("claude-earlier.jsonl"),
    ),
    (
        ".claude/projects/-home-dev-shop/7d3e9a41-52c8-4b0f-9e17-3a6c1f08d2b5.jsonl",
        include_str!("claude.jsonl"),
    ),
    (
        ".claude/projects/-home-dev-shop/7d3e9a41-52c8-4b0f-9e17-3a6c1f08d2b5/subagents/agent-a94f2c1.jsonl",
        include_str!("claude-subagent.jsonl"),
    ),
    (
        ".codex/sessions/2026/03/03/rollout-2026-03-03T14-20-00-019cb41e-6a10-7c52-8d3b-41f0a7e9c6d4.jsonl",
        include_str!("codex.jsonl"),
    ),
    (
        ".pi/agent/sessions/--home-dev-shop--/2026-03-04T09-00-00_c25b80f6.jsonl",
        include_str!("pi.jsonl"),
    ),
];

const PROJECT: &str = "/home/dev/shop";
/// With `--to`, one more turn, and the files that it left.
const LATEST: (&str, &str) = (
    ".claude/projects/-home-dev-shop/e41c7a90-3b6d-4f28-8c15-9a2d0e5b7f63.jsonl",
    include_str!("claude-latest.jsonl"),
);
const FILES: [(&str, &str); 2] = [
    ("src/config.ts", "export const FLAT_RATE = 4.9;\n"),
    (
        "src/shipping.ts",
        "import { FLAT_RATE } from \"./config\";\n\nexport const shipping = (): number => FLAT_RATE;\n",
    ),
];

#[derive(clap::Args)]
#[command(
    after_help = "With --db FILE the demo's database is kept, for trying the other commands on."
)]
pub struct Args {
    /// Put the demo's project into the new folder DIR, for trying `air undo` on
    #[arg(long, value_name = "DIR", requires = "db")]
    to: Option<PathBuf>,
    #[command(flatten)]
    format: FormatArgs,
}

pub fn run(kept: Option<&Path>, args: &Args) -> Result<()> {
    let home = tempfile::Builder::new().prefix("air-demo-").tempdir()?;
    let workspace = Workspace::at(
        kept.map_or_else(|| home.path().join("air.db"), Path::to_owned),
        Sources::built_in(),
    );
    if workspace
        .query(false)
        .and_then(|query| query.machines())
        .is_ok_and(|known| known.iter().any(|name| name != MACHINE))
    {
        bail!(InvalidArgument(format!(
            "{} holds real history; give the demo a file of its own",
            workspace.database.display()
        )));
    }
    let project = args.to.as_deref().map(lay_out_project).transpose()?;
    let in_json = serde_json::to_string(project.as_deref().unwrap_or(PROJECT))?;
    for (place, content) in HISTORY
        .into_iter()
        .chain(project.is_some().then_some(LATEST))
    {
        write(
            &home.path().join(place),
            &content.replace(PROJECT, &in_json[1..in_json.len() - 1]),
        )?;
    }
    let request = Request {
        homes: vec![Home::other(home.path().into())],
        machine: Some(MACHINE.into()),
        ..Request::default()
    };
    workspace.ingest(&request, IfBusy::Wait, &Progress::new(true))?;
    let advice = match (kept.map(|file| quote(&file.to_string_lossy())), &args.to) {
        (Some(file), Some(folder)) => format!(
            "Try `air --db {file} undo --project-dir {}`.",
            quote(&folder.to_string_lossy())
        ),
        (Some(file), None) => format!(
            "Try `air --db {file} show ID`, and likewise `log --project-dir {PROJECT}` or `search coupon`."
        ),
        (None, _) => "Run `air incidents` for your own history.".to_owned(),
    };
    let query = workspace.query(true)?;
    incidents::print(
        &query,
        &query.incidents(&Filter::default(), 0)?,
        args.format.choice(),
        None,
        &advice,
    )
}

/// Makes the folder, which must be new, and gives its whole path.
fn lay_out_project(folder: &Path) -> Result<String> {
    fs::create_dir(folder)
        .with_context(|| format!("cannot make the new folder {}", folder.display()))?;
    for (place, content) in FILES {
        write(&folder.join(place), content)?;
    }
    Ok(crate::snapshot::path_text(&std::path::absolute(folder)?))
}

fn write(file: &Path, content: &str) -> std::io::Result<()> {
    file.parent().map(fs::create_dir_all).transpose()?;
    fs::write(file, content)
}
