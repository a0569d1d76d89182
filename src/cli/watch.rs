//! `air ingest --watch`.

use std::collections::HashSet;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};

use super::output::{self, Page};
use super::{incidents, ingest, progress};
use crate::ingest::{IfBusy, Observer};
use crate::model::{CallId, Severity};
use crate::query::Filter;
use crate::workspace::Workspace;

const POLL_EVERY: Duration = Duration::from_secs(1);

static IS_STOPPED: AtomicBool = AtomicBool::new(false);

struct UntilStopped;

impl Observer for UntilStopped {
    fn should_stop(&self) -> bool {
        IS_STOPPED.load(Ordering::Relaxed)
    }
}

#[derive(Default)]
struct Watch {
    /// The incidents that were there at the start, or have been printed.
    seen: Option<HashSet<CallId>>,
    /// A fault that lasts is reported once.
    reported: HashSet<String>,
}

pub fn run(database: Option<&Path>, args: &ingest::Args) -> Result<()> {
    let main_thread = std::thread::current();
    ctrlc::set_handler(move || {
        IS_STOPPED.store(true, Ordering::Relaxed);
        main_thread.unpark();
    })
    .context("cannot catch Ctrl-C")?;
    let mut watch = Watch::default();
    watch.poll(database, args)?;
    if !args.quiet {
        output::note("Watching for serious incidents. Ctrl-C stops.");
    }
    while !UntilStopped.should_stop() {
        std::thread::park_timeout(POLL_EVERY);
        match watch.poll(database, args) {
            Err(error) if error.is::<std::io::Error>() => return Err(error),
            // A dictionary may be half edited, or the disk full for a moment.
            Err(error) if watch.reported.insert(error.to_string()) => {
                output::error(&crate::text::causes(&error))
            }
            _ => {}
        }
    }
    Ok(())
}

impl Watch {
    fn poll(&mut self, database: Option<&Path>, args: &ingest::Args) -> Result<()> {
        let workspace = Workspace::new(database)?;
        let mut summary = workspace.ingest(&args.request()?, IfBusy::Leave, &UntilStopped)?;
        summary
            .errors
            .retain(|error| self.reported.insert(error.path.clone()));
        progress::print_notices(&summary);
        let (query, filter) = (
            workspace.query(true)?,
            Filter {
                severity: Severity::Serious,
                ..Filter::default()
            },
        );
        let is_first = self.seen.is_none();
        let new = query.unseen(&filter, self.seen.get_or_insert_default())?;
        for row in new.into_iter().filter(|_| !is_first) {
            let incident = query.incident(row, &filter)?;
            if args.json {
                output::json_line(&mut std::io::stdout(), &incident)?;
            } else {
                let mut page = Page::new();
                incidents::table(&mut page, &query, &[&incident], false)?;
                page.print()?;
            }
        }
        Ok(())
    }
}
