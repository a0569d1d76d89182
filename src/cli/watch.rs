//! `air ingest --watch`.

use std::collections::HashSet;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::output::{self, Page};
use super::{incidents, ingest, progress};
use crate::ingest::{IfBusy, Observer};
use crate::notify::{Channel, Notifier};
use crate::workspace::Workspace;

const POLL_EVERY: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

static IS_STOPPED: AtomicBool = AtomicBool::new(false);

struct UntilStopped;

impl Observer for UntilStopped {
    fn should_stop(&self) -> bool {
        IS_STOPPED.load(Ordering::Relaxed)
    }
}

struct Watch {
    channel: Channel,
    /// The last alert that this process has printed, as another may be watching too.
    printed: Option<i64>,
    notifier: Option<Notifier>,
    /// When the notifier last failed, and how long it then rests.
    failed: Option<(Instant, Duration)>,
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
    let mut watch = Watch {
        channel: Channel::of_watch(),
        printed: None,
        notifier: args.notify.notifier(),
        failed: None,
        reported: HashSet::new(),
    };
    let workspace = Workspace::new(database)?;
    let notified = watch.notifier.iter().map(|notifier| &notifier.channel);
    for channel in notified.chain([&watch.channel]) {
        channel.open(&workspace)?;
    }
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
        progress::print_notices(&workspace, &mut summary)?;
        // Half an ingest would make the rest of an old history look new.
        if summary.already_running || UntilStopped.should_stop() {
            return Ok(());
        }
        self.print_news(&workspace, args.json)?;
        self.notify(&workspace);
        Ok(())
    }

    fn print_news(&mut self, workspace: &Workspace, as_json: bool) -> Result<()> {
        let mut waiting = self.channel.look(workspace)?;
        waiting.sent_to = *self.printed.get_or_insert(waiting.sent_to);
        if waiting.is_empty() {
            return Ok(());
        }
        let alerts = self.channel.alerts(workspace, &waiting)?;
        let query = workspace.query(true)?;
        for alert in &alerts {
            if as_json {
                output::json_line(&mut std::io::stdout(), &alert.incident)?;
            } else {
                let mut page = Page::new();
                incidents::table(&mut page, &query, &[&alert.incident], false)?;
                page.print_or_fail()?;
            }
        }
        drop(query);
        self.printed = Some(waiting.latest);
        self.channel.note_delivery(workspace, waiting.latest, None)
    }

    fn notify(&mut self, workspace: &Workspace) {
        let is_resting = self.failed.is_some_and(|(at, pause)| at.elapsed() < pause);
        if !is_resting && let Some(notifier) = &self.notifier {
            let pause = self
                .failed
                .map_or(POLL_EVERY, |(_, pause)| LONGEST_PAUSE.min(pause * 2));
            self.failed = (!ingest::deliver(notifier, workspace)).then(|| (Instant::now(), pause));
        }
    }
}
