//! `air demo`.

use std::fs;
use std::path::Path;

use anyhow::{Result, bail};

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

#[derive(clap::Args)]
#[command(
    after_help = "With --db FILE the demo's database is kept, for trying the other commands on."
)]
pub struct Args {
    #[command(flatten)]
    format: FormatArgs,
}

pub fn run(kept: Option<&Path>, args: &Args) -> Result<()> {
    let home = tempfile::Builder::new().prefix("air-demo-").tempdir()?;
    for (place, content) in HISTORY {
        let path = home.path().join(place);
        path.parent().map(fs::create_dir_all).transpose()?;
        fs::write(path, content)?;
    }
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
    let request = Request {
        homes: vec![Home::other(home.path().into())],
        machine: Some(MACHINE.into()),
        ..Request::default()
    };
    workspace.ingest(&request, IfBusy::Wait, &Progress::new(true))?;
    let advice = match kept {
        Some(file) => format!(
            "Try `air --db {} show ID`, and likewise `log --project-dir /home/dev/shop` or `search coupon`.",
            quote(&file.to_string_lossy())
        ),
        None => "Run `air incidents` for your own history.".to_owned(),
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
