//! `air push`, and what `air forget` asks of a server.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::args::{FilterArgs, RefreshArgs};
use super::output;
use crate::model::{InvalidArgument, Key};
use crate::push::{Address, BATCH_SIZE, Row, Server, Table};
use crate::query::{Filter, Query};
use crate::text::{causes, counted};
use crate::workspace::Workspace;

const MAX_NAMED_REFUSALS: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// postgresql://USER@HOST/DATABASE. The PG variables and ~/.pgpass fill in the rest, as for psql [default: $AIR_PUSH_URL]
    url: Option<String>,
    /// Read the URL from the first line of FILE, and a password from its second
    #[arg(long, value_name = "FILE", conflicts_with = "url")]
    url_file: Option<PathBuf>,
    /// Also send what has not changed, as after the server was restored from a backup
    #[arg(long)]
    resend: bool,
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

/// Which rows are sent.
#[derive(Clone, Copy)]
enum Choice {
    All,
    NewAndChanged,
    Changed,
}

/// What became of one table's rows.
#[derive(Default)]
struct Delivery {
    /// Each key with its digest.
    sent: Vec<(Key, Key)>,
    unchanged: Vec<Key>,
    refusals: Vec<String>,
}

/// What a `--url-file` would hold for this URL, or else for the one in the environment.
pub fn address_text(url: Option<&str>) -> Result<String> {
    let missing =
        || InvalidArgument("no server is named: give its URL, or set AIR_PUSH_URL".into());
    let url = url
        .map(str::to_owned)
        .or_else(|| {
            std::env::var("AIR_PUSH_URL")
                .ok()
                .filter(|url| !url.is_empty())
        })
        .ok_or_else(missing)?;
    Ok(Address::self_contained(&url).map_err(InvalidArgument)?)
}

pub fn address(text: &str) -> Result<Address> {
    Ok(Address::parse(text).map_err(InvalidArgument)?)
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
    let filter = args.filters.filter();
    // A bad filter is named before any server is troubled.
    drop(workspace.query(false)?.records(&filter)?);
    let mut server = Server::connect(&address)?;
    let choice = if args.resend {
        Choice::All
    } else {
        Choice::NewAndChanged
    };
    let [incidents, counts] = send(workspace, &mut server, &filter, choice)?;
    if args.quiet && !args.json {
        return Ok(());
    }
    let missing = server.missing(Table::Incidents, &incidents.unchanged)?;
    let pushed = incidents.sent.len();
    let unchanged = incidents.unchanged.len();
    if args.json {
        output::print_json(&serde_json::json!({
            "server": address.to_string(), "pushed": pushed, "unchanged": unchanged, "missing": missing,
            "call_counts": counts.sent.len(),
        }))?;
    } else {
        output::say(&format!(
            "Pushed {} to {address}; {unchanged} had not changed.",
            counted(pushed, "incident")
        ))?;
    }
    if missing > 0 {
        let lost = counted(missing, "incident");
        output::warn(&format!(
            "the server no longer has {lost} pushed earlier; --resend sends everything again"
        ));
    }
    Ok(())
}

/// Erases every forgotten row that came from this database, and gives the number of incidents among them.
pub fn erase_forgotten(workspace: &Workspace, server: &mut Server) -> Result<u64> {
    let mut incidents = 0;
    for table in [Table::Incidents, Table::CallCounts] {
        // The server is not told the keys of what it never had.
        let doomed = workspace
            .query(false)?
            .forgotten_among(server.id(), server.holdings(table)?)?;
        for keys in doomed.chunks(BATCH_SIZE) {
            let erased = server.erase(table, keys)?;
            incidents += if table == Table::Incidents { erased } else { 0 };
        }
    }
    // The rows that stay may hold a title or a reaction that was erased.
    let everything = Filter {
        all: true,
        ..Filter::default()
    };
    send(workspace, server, &everything, Choice::Changed)?;
    Ok(incidents)
}

/// The incidents, then the counts. What arrived is remembered even if the rest fails.
fn send(
    workspace: &Workspace,
    server: &mut Server,
    filter: &Filter,
    choice: Choice,
) -> Result<[Delivery; 2]> {
    let [mut incidents, mut counts] = <[Delivery; 2]>::default();
    let ending = workspace.query(true).and_then(|query| {
        let rows = query.records(filter)?.map(|record| Ok(Row::from(record?)));
        incidents.make(&query, server, Table::Incidents, rows, choice)?;
        let rows = query
            .call_counts(filter)?
            .into_iter()
            .map(|count| Ok(count.into()));
        counts.make(&query, server, Table::CallCounts, rows, choice)?;
        Ok(())
    });
    let sent = [&incidents.sent[..], &counts.sent[..]].concat();
    if let Err(error) = remember(workspace, server.id(), &sent) {
        output::warn(&format!(
            "the next push will repeat this one, as it could not be noted: {}",
            causes(&error)
        ));
    }
    ending?;
    let refusals = [&incidents.refusals[..], &counts.refusals[..]].concat();
    if !refusals.is_empty() {
        bail!(
            "{} took {} and refused {}, which the next push tries again: {}",
            server.name(),
            counted(incidents.sent.len(), "incident"),
            counted(refusals.len(), "record"),
            refusals[..refusals.len().min(MAX_NAMED_REFUSALS)].join("; ")
        );
    }
    Ok([incidents, counts])
}

fn remember(workspace: &Workspace, server: Key, sent: &[(Key, Key)]) -> Result<()> {
    if !sent.is_empty() {
        let store = workspace.store_soon()?;
        let writer = store.begin()?;
        for (key, digest) in sent {
            writer.set_pushed(server, *key, *digest)?;
        }
        writer.commit()?;
    }
    Ok(())
}

impl Delivery {
    fn make(
        &mut self,
        query: &Query<'_>,
        server: &mut Server,
        table: Table,
        rows: impl Iterator<Item = Result<Row>>,
        choice: Choice,
    ) -> Result<()> {
        let mut batch = Vec::new();
        for row in rows {
            let row = row?;
            match (choice, query.pushed_digest(server.id(), row.key)?) {
                (Choice::Changed, None) => {}
                (Choice::Changed | Choice::NewAndChanged, Some(digest)) if digest == row.digest => {
                    self.unchanged.push(row.key)
                }
                _ => batch.push(row),
            }
            if batch.len() == BATCH_SIZE {
                self.flush(server, table, &std::mem::take(&mut batch))?;
            }
        }
        self.flush(server, table, &batch)
    }

    fn flush(&mut self, server: &mut Server, table: Table, batch: &[Row]) -> Result<()> {
        let refused = server.upsert(table, batch)?;
        for (place, row) in batch.iter().enumerate() {
            match refused.get(&place) {
                Some(reason) => self.refusals.push(format!("{} ({reason})", row.name)),
                None => self.sent.push((row.key, row.digest)),
            }
        }
        Ok(())
    }
}
