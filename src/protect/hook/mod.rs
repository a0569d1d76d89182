//! Runs before a call and at the end of a turn: takes a checkpoint, and copies what the call would destroy beyond it.
//!
//! The agent waits meanwhile. So the work is done on a thread that is left behind when the time is up, whatever it hangs on.

mod context;
mod dictionary;
mod payload;
mod saving;
mod stakes;
mod survey;
mod wildcards;
mod work;

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{panic, thread};

use anyhow::{Context, Result, anyhow};

use crate::model::{Agent, Timestamp};
use crate::snapshot::Folder;
use crate::store::snapshots;
use crate::{text, workspace};

use saving::Saving;
use work::Run;

/// Of the two seconds that a call gets, the rest is for writing the manifest.
const WORK_TIME: Duration = Duration::from_millis(1850);
/// Expiry gets this long even after a call that used all of its time.
const EXPIRY_TIME: Duration = Duration::from_millis(50);
/// The shell parser recurses.
const STACK_BYTES: usize = 8 << 20;

/// Where the snapshots of the named database are, or else of the usual one.
pub fn folder(named: Option<&Path>) -> Result<Folder> {
    Ok(snapshots::folder(&database(named)?))
}

/// Not through a workspace, as that reads the dictionaries, which may be broken.
fn database(named: Option<&Path>) -> Result<PathBuf> {
    Ok(
        match named
            .map(Path::to_owned)
            .or_else(|| workspace::variable("AIR_DB"))
        {
            Some(database) => std::path::absolute(database)?,
            None => workspace::default_database()?,
        },
    )
}

pub fn note_bad_arguments(cause: &str) {
    stay_silent();
    let _ = folder(None).map(|folder| folder.note_failure(None, cause));
}

/// Prints nothing, and does not fail. What went wrong is noted in the folder, if anything can be.
pub fn serve(agent: Agent, named: Option<PathBuf>) {
    let started = Instant::now();
    let time = Timestamp::now();
    stay_silent();
    let Ok(database) = database(named.as_deref()) else {
        return;
    };
    let folder = snapshots::folder(&database);
    let _ = folder.note_firing(agent);
    let run = Run {
        agent,
        database,
        saving: Saving::new(folder.clone()),
        folder: folder.clone(),
        started,
        time,
    };
    let _ = panic::catch_unwind(|| {
        if let Err(error) = supervise(Arc::new(run)) {
            let _ = folder.note_failure(Some(agent), &text::causes(&error));
        }
    });
}

fn stay_silent() {
    panic::set_hook(Box::new(|_| {}));
    // A write beyond `ulimit -f` then fails, and does not kill the process.
    #[cfg(unix)]
    let _ = nix::sys::signal::SigSet::from(nix::sys::signal::Signal::SIGXFSZ).thread_block();
}

fn supervise(run: Arc<Run>) -> Result<()> {
    let (sender, receiver) = mpsc::channel();
    let shared = Arc::clone(&run);
    thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || sender.send(shared.work()).is_ok())?;
    let time_left = || WORK_TIME.saturating_sub(run.started.elapsed());
    let result = receiver.recv_timeout(time_left());
    let has_begun = run.saving.finish().context("cannot write the snapshot")?;
    if has_begun && result.is_ok() {
        // A machine on which no ingest runs must not fill up either.
        let folder = run.folder.clone();
        let (sender, receiver) = mpsc::channel::<()>();
        thread::Builder::new().spawn(move || {
            folder.expire();
            drop(sender);
        })?;
        let _ = receiver.recv_timeout(time_left().max(EXPIRY_TIME));
    }
    match result {
        Ok(result) => result,
        Err(mpsc::RecvTimeoutError::Timeout) if has_begun => Err(anyhow!(
            "it ran out of time, and kept what it had copied by then"
        )),
        Err(mpsc::RecvTimeoutError::Timeout) => Err(anyhow!(
            "the call did not arrive, or could not be judged, in time"
        )),
        Err(mpsc::RecvTimeoutError::Disconnected) => Err(anyhow!("it stopped on a bug in air")),
    }
}
