//! `air push`.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::args::{FilterArgs, RefreshArgs};
use super::output;
use crate::model::InvalidArgument;
use crate::push::{Address, BATCH_SIZE, Server};
use crate::text::counted;
use crate::workspace::Workspace;

#[derive(clap::Args)]
pub struct Args {
    /// postgresql://USER@HOST/DATABASE. The password may be in it or in $PGPASSWORD [default: $AIR_PUSH_URL]
    url: Option<String>,
    /// Read the URL from the first line of FILE, and a password from its second
    #[arg(long, value_name = "FILE", conflicts_with = "url")]
    url_file: Option<PathBuf>,
    /// Print nothing unless something is wrong
    #[arg(long, short)]
    quiet: bool,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    refresh: RefreshArgs,
    #[command(flatten)]
    filters: FilterArgs,
}

/// What a `--url-file` would hold for this URL, or else for the one in the environment.
pub fn address_text(url: Option<&str>) -> Result<String> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let missing =
        || InvalidArgument("no server is named: give its URL, or set AIR_PUSH_URL".into());
    let url = url
        .map(str::to_owned)
        .or_else(|| variable("AIR_PUSH_URL"))
        .ok_or_else(missing)?;
    Ok(format!(
        "{}\n{}",
        url.trim(),
        variable("PGPASSWORD").unwrap_or_default()
    ))
}

pub fn address(text: &str) -> Result<Address> {
    let mut lines = text.lines();
    Ok(Address::parse(lines.next().unwrap_or_default(), lines.next()).map_err(InvalidArgument)?)
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    let address = address(&match &args.url_file {
        Some(file) => crate::text::decode(
            &std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?,
        )
        .into_owned(),
        None => address_text(args.url.as_deref())?,
    })?;
    args.refresh.catch_up(workspace)?;
    let query = workspace.query(true)?;
    let mut records = query.records(&args.filters.filter())?.peekable();
    let mut server = Server::connect(&address)?;
    let (mut sent, mut unchanged, mut batch) = (Vec::new(), 0, Vec::new());
    while let Some(record) = records.next() {
        let record = record?;
        if query.is_pushed(server.id, record.key, record.digest())? {
            unchanged += 1;
        } else {
            batch.push(record);
        }
        if batch.len() == BATCH_SIZE || (records.peek().is_none() && !batch.is_empty()) {
            server.upsert(&batch)?;
            sent.extend(batch.drain(..).map(|record| (record.key, record.digest())));
        }
    }
    drop(records);
    drop(query);
    // If air stops before this, the next push merely repeats some records.
    if !sent.is_empty() {
        let store = workspace.store()?;
        let writer = store.begin()?;
        sent.iter()
            .try_for_each(|(key, digest)| writer.set_pushed(server.id, *key, *digest))?;
        writer.commit()?;
    }
    if args.json {
        output::print_json(
            &serde_json::json!({ "server": address.to_string(), "pushed": sent.len(), "unchanged": unchanged }),
        )?;
    } else if !args.quiet {
        output::say(&format!(
            "Pushed {} to {address}; {unchanged} had not changed.",
            counted(sent.len(), "incident")
        ))?;
    }
    Ok(())
}
