//! What a person sees of an ingest, whichever command started it: its progress, and what it could not read.

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::output;
use crate::ingest::{Observer, Summary};
use crate::model::ProblemKind;
use crate::redact::Redactor;
use crate::workspace::Workspace;

const LISTED_WARNINGS: usize = 10;
/// A run that is over sooner shows no bar.
const BAR_DELAY: Duration = Duration::from_millis(150);

/// Masks them first, in the summary too: a path may hold a secret.
pub fn print_notices(workspace: &Workspace, summary: &mut Summary) -> Result<()> {
    if summary.warnings.is_empty() && summary.errors.is_empty() {
        return Ok(());
    }
    let redactor = Redactor::new(workspace.dictionaries.secrets()?);
    for notice in summary.warnings.iter_mut().chain(&mut summary.errors) {
        (notice.path, notice.detail) = (redactor.mask(&notice.path), redactor.mask(&notice.detail));
    }
    for notice in summary.warnings.iter().take(LISTED_WARNINGS) {
        output::warn(&describe(
            notice.kind,
            &notice.path,
            notice.line,
            &notice.detail,
        ));
    }
    if summary.warnings.len() > LISTED_WARNINGS {
        output::warn("there are more; `air status` lists them");
    }
    for notice in &summary.errors {
        output::error(&describe(
            notice.kind,
            &notice.path,
            notice.line,
            &notice.detail,
        ));
    }
    Ok(())
}

pub fn describe(kind: ProblemKind, path: &str, line: Option<i64>, detail: &str) -> String {
    let place = line.map_or_else(|| path.to_owned(), |line| format!("{path}:{line}"));
    match kind {
        ProblemKind::Skipped => format!("{place}: skipped: {detail}"),
        ProblemKind::Unreadable => format!("cannot read {place}: {detail}"),
        ProblemKind::Unsupported => format!("{place}: found but not read: {detail}"),
        ProblemKind::NoMessages => {
            format!("{place}: {detail}; the agent's format may have changed")
        }
        ProblemKind::MissingCommand => {
            format!(
                "{place}: a call of the shell tool {detail:?} has no command that air can find; the agent's format may have changed"
            )
        }
        ProblemKind::UnknownTool => {
            format!(
                "{place}: the unknown tool {detail:?} takes what looks like a command; the agent's format may have changed"
            )
        }
    }
}

pub struct Progress {
    is_quiet: bool,
    started: Instant,
    bar: OnceCell<ProgressBar>,
}

impl Progress {
    pub fn new(is_quiet: bool) -> Self {
        Self {
            is_quiet,
            started: Instant::now(),
            bar: OnceCell::new(),
        }
    }
}

impl Observer for Progress {
    fn waiting(&self) {
        if !self.is_quiet {
            output::note("Waiting for another air to finish writing…");
        }
    }

    fn progress(&self, bytes_done: u64, bytes_in_all: u64) {
        if self.is_quiet || self.started.elapsed() < BAR_DELAY {
            return;
        }
        // indicatif draws nothing unless standard error is a terminal.
        let bar = self.bar.get_or_init(|| {
            let style = ProgressStyle::with_template(
                "Reading transcripts {wide_bar} {decimal_bytes}/{decimal_total_bytes}",
            );
            let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
            ProgressBar::new(bytes_in_all)
                .with_style(style)
                .with_finish(ProgressFinish::AndClear)
        });
        bar.set_position(bytes_done);
    }
}
