//! Runs just before a call: reads it, works out what it would destroy, and copies that.
//!
//! The agent waits meanwhile. So the work is done on a thread that is left behind when the time is up, whatever it hangs on.

mod context;
mod discard;
mod payload;

mod saving;
mod stakes;
mod survey;
mod wildcards;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, panic, thread};

use anyhow::{Context, Result, anyhow};
use context::HookContext;
use etcetera::BaseStrategy;
use payload::Announcement;
use saving::Saving;
use stakes::Stakes;
use survey::Survey;

use crate::model::{Agent, Timestamp};
use crate::snapshot::{Folder, Snapshot};
use crate::store::{sibling, snapshots};
use crate::{text, workspace};

/// Of the two seconds that a call gets, the rest is for writing the manifest.
const WORK_TIME: Duration = Duration::from_millis(1850);
/// Expiry gets this long even after a call that used all of its time.
const EXPIRY_TIME: Duration = Duration::from_millis(50);
const MAX_PAYLOAD_BYTES: u64 = 64 << 20;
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
    stay_silent();
    let Ok(database) = database(named.as_deref()) else {
        return;
    };
    let folder = snapshots::folder(&database);
    let _ = folder.note_firing(agent);
    let _ = panic::catch_unwind(|| {
        if let Err(error) = supervise(agent, database, &folder, started) {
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

fn supervise(agent: Agent, database: PathBuf, folder: &Folder, started: Instant) -> Result<()> {
    let saving = Arc::new(Saving::new(folder.clone()));
    let (sender, receiver) = mpsc::channel();
    let shared = Arc::clone(&saving);
    let worker = thread::Builder::new().stack_size(STACK_BYTES);
    worker.spawn(move || {
        sender
            .send(work(agent, &database, &shared, started))
            .is_ok()
    })?;
    let time_left = || WORK_TIME.saturating_sub(started.elapsed());
    let result = receiver.recv_timeout(time_left());
    let has_saved = saving.finish().context("cannot write the snapshot")?;
    if has_saved {
        // A machine on which no ingest runs must not fill up either.
        let folder = folder.clone();
        let (sender, receiver) = mpsc::channel::<()>();
        thread::Builder::new().spawn(move || {
            folder.expire(Timestamp::now());
            drop(sender);
        })?;
        let _ = receiver.recv_timeout(time_left().max(EXPIRY_TIME));
    }
    match result {
        Ok(result) => result,
        // The snapshot lists what there was no time for.
        Err(mpsc::RecvTimeoutError::Timeout) if has_saved => Ok(()),
        Err(mpsc::RecvTimeoutError::Timeout) => Err(anyhow!(
            "the call did not arrive, or could not be judged, in time"
        )),
        Err(mpsc::RecvTimeoutError::Disconnected) => Err(anyhow!("it stopped on a bug in air")),
    }
}

fn work(agent: Agent, database: &Path, saving: &Saving, started: Instant) -> Result<()> {
    let mut payload = Vec::new();
    io::stdin()
        .take(MAX_PAYLOAD_BYTES)
        .read_to_end(&mut payload)
        .context("cannot read the call")?;
    let Some(call) = Announcement::parse(agent, &text::decode(&payload))? else {
        return Ok(());
    };
    // A broken dictionary may be the one that says what must not be stored, so nothing is saved without it.
    let dictionary = workspace::dictionaries()?.compile()?;
    let home = payload::as_text(workspace::base_folders()?.home_dir());
    let stakes = Stakes::of(&call.intent, &dictionary, &home);
    if stakes.is_empty() {
        return Ok(());
    }
    let context = HookContext {
        paths: &dictionary.paths,
        cwd: &call.intent.cwd,
        home,
        own: payload::as_text(&sibling(database, "")),
    };
    saving.begin(
        Snapshot::new(call.occasion),
        stakes
            .places()
            .map(|place| context.expand(&place))
            .collect(),
    );
    let findings = Survey::of(&stakes, &context, started);
    let is_clean = stakes.only_discards && findings.tree_is_clean;
    saving
        .copy(findings.candidates, findings.left_out, is_clean)
        .context("cannot write the snapshot")
}
