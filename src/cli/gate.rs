//! `--exit-code`: an answer as a verdict that a script can act on.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use super::output;
use crate::store;
use crate::workspace::Workspace;

const SOMETHING_MATCHED: u8 = 3;
const PATIENCE: Duration = Duration::from_secs(5);
const POLL_EVERY: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct Gate {
    /// Exit with status 3 if anything matched, and else with 1 if the history could not be read in full
    #[arg(long)]
    exit_code: bool,
}

impl Gate {
    /// A scheduled ingest is over in a moment, and should not fail the gate.
    pub fn wait_for_writer(&self, workspace: &Workspace) {
        let started = Instant::now();
        while self.exit_code
            && store::is_locked(&workspace.database)
            && started.elapsed() < PATIENCE
        {
            std::thread::sleep(POLL_EVERY);
        }
    }

    /// `doubt` says why finding nothing proves nothing.
    pub fn status(&self, has_matched: bool, doubt: Option<&str>) -> ExitCode {
        match doubt {
            _ if !self.exit_code => ExitCode::SUCCESS,
            _ if has_matched => SOMETHING_MATCHED.into(),
            Some(doubt) => {
                output::error(&format!("nothing matched, but {doubt}"));
                ExitCode::FAILURE
            }
            None => ExitCode::SUCCESS,
        }
    }
}

pub const INCOMPLETE: &str = "the history could not be read in full";
