//! How much of the history an answer rests on: what could not be read, and why.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::{Filter, Query};
use crate::model::{Agent, ProblemKind, Timestamp, vocabulary};
use crate::store::{self, Statements};
use crate::text::counted;

const LISTED_GAPS: usize = 20;

/// Why the database may be behind the transcripts.
#[derive(Debug, Clone)]
pub enum Staleness {
    Busy,
    /// With the cause.
    Failed(String),
}

vocabulary! {
    GapKind, "gap" {
        /// Another process is still reading.
        Busy = "busy",
        /// Catching up failed.
        Stale = "stale",
        Unreadable = "unreadable",
        Unsupported = "unsupported",
        NoMessages = "no_messages",
        /// Some lines of a file.
        Skipped = "skipped",
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Gap {
    pub kind: GapKind,
    pub agent: Option<Agent>,
    pub path: Option<String>,
    pub detail: String,
}

/// An agent that is used here, and that air has no reader for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct UnreadAgent {
    pub name: String,
    pub path: String,
}

#[derive(Debug, Clone, Serialize)]
pub struct Completeness {
    /// All that air has a reader for was read.
    pub complete: bool,
    pub gap_count: usize,
    /// The first of them.
    pub gaps: Vec<Gap>,
    pub unread_agents: Vec<UnreadAgent>,
}

impl Gap {
    fn is_staleness(&self) -> bool {
        self.path.is_none()
    }

    pub fn sentence(&self) -> String {
        let path = self.path.as_deref().unwrap_or_default();
        let detail = &self.detail;
        match self.kind {
            GapKind::Busy => {
                "An ingest is running, so this answer has only what it has committed.".to_owned()
            }
            GapKind::Stale => format!("Could not catch up, so this answer may be stale: {detail}"),
            GapKind::Unreadable => format!("Cannot read {path}: {detail}"),
            GapKind::Skipped => format!("Skipped lines of {path}: {detail}"),
            GapKind::Unsupported | GapKind::NoMessages => {
                format!("Found but did not read {path}: {detail}")
            }
        }
    }
}

impl Completeness {
    /// There is nothing to tell.
    pub fn is_whole(&self) -> bool {
        self.complete && self.unread_agents.is_empty()
    }

    /// A sentence on staleness, and one on the files and folders that were not read.
    pub fn warnings(&self) -> Vec<String> {
        let (stale, unread): (Vec<&Gap>, Vec<&Gap>) =
            self.gaps.iter().partition(|gap| gap.is_staleness());
        let count = self.gap_count - stale.len();
        let mut warnings: Vec<String> = stale.into_iter().map(Gap::sentence).collect();
        if !unread.is_empty() {
            let noun = if count == 1 {
                "file or folder"
            } else {
                "files or folders"
            };
            warnings.push(format!(
                "{count} {noun} could not be read in full: see `air status`."
            ));
        }
        warnings
    }

    /// The warnings, and what an empty answer must add to them.
    pub fn caveats(&self) -> Vec<String> {
        let mut names: Vec<&str> = self
            .unread_agents
            .iter()
            .map(|agent| agent.name.as_str())
            .collect();
        names.sort_unstable();
        names.dedup();
        let unread = (!names.is_empty()).then(|| {
            format!(
                "air has no reader for {} used here: {}.",
                counted(names.len(), "agent"),
                names.join(", ")
            )
        });
        self.warnings().into_iter().chain(unread).collect()
    }
}

/// Whether the file, and its log if it is a database, were last written before `time`.
fn is_older(path: &str, time: Timestamp) -> bool {
    let written = |path: &str| {
        let file = Path::new(path)
            .metadata()
            .ok()
            .filter(|file| file.is_file())?;
        file.modified().ok().map(Timestamp::from)
    };
    written(path).is_some_and(|last| last < time)
        && written(&format!("{path}-wal")).is_none_or(|last| last < time)
}

impl Query<'_> {
    /// Leaves out what cannot concern the filter's agent and times. A mere warning of a reader is no gap.
    pub fn completeness(&self, filter: &Filter) -> Result<Completeness> {
        let stale = self.staleness.clone().map(|staleness| {
            let (kind, detail) = match staleness {
                Staleness::Busy => (GapKind::Busy, "an ingest is running".to_owned()),
                Staleness::Failed(cause) => (GapKind::Stale, cause),
            };
            Gap {
                kind,
                agent: None,
                path: None,
                detail,
            }
        });
        let mut gaps = Vec::from_iter(stale);
        let mut unread_agents = Vec::new();
        for gap in store::gaps(&self.db)? {
            match gap {
                store::Gap::Unreadable {
                    agent,
                    path,
                    detail,
                } => {
                    gaps.push(Gap {
                        kind: GapKind::Unreadable,
                        agent,
                        path: Some(path),
                        detail,
                    });
                }
                store::Gap::NoReader { name, path } if filter.agent.is_none() => {
                    unread_agents.push(UnreadAgent {
                        name,
                        path: self.mask(&path),
                    });
                }
                store::Gap::NoReader { .. } => {}
            }
        }
        gaps.extend(self.flawed_files(filter.since)?);
        gaps.retain(|gap| {
            gap.agent
                .zip(filter.agent)
                .is_none_or(|(own, wanted)| own == wanted)
        });
        gaps.sort_by_key(|gap| gap.kind);
        let gap_count = gaps.len();
        gaps.truncate(LISTED_GAPS);
        for gap in &mut gaps {
            for text in gap.path.iter_mut().chain([&mut gap.detail]) {
                *text = self.mask(text);
            }
        }
        Ok(Completeness {
            complete: gap_count == 0,
            gap_count,
            gaps,
            unread_agents,
        })
    }

    /// Each with its worst problem.
    fn flawed_files(&self, since: Option<Timestamp>) -> Result<Vec<Gap>> {
        let sql = "SELECT f.agent, f.path, p.kind, p.detail, min(p.kind = 'skipped')
                   FROM air_problem p CROSS JOIN air_source f ON f.id = p.source
                   WHERE p.kind = 'skipped' OR p.kind IN ('unreadable', 'unsupported', 'no_messages') AND NOT f.gone
                   GROUP BY p.source ORDER BY f.path";
        let mut gaps = self.db.rows(sql, [], |row| {
            let kind = match row.get(2)? {
                ProblemKind::Skipped => GapKind::Skipped,
                ProblemKind::NoMessages => GapKind::NoMessages,
                ProblemKind::Unsupported => GapKind::Unsupported,
                _ => GapKind::Unreadable,
            };
            Ok(Gap {
                kind,
                agent: row.get(0)?,
                path: row.get(1)?,
                detail: row.get(3)?,
            })
        })?;
        if let Some(since) = since
            && !gaps.is_empty()
        {
            let ended = self.gone_before(since)?;
            let is_over = |path: &String| ended.contains(path) || is_older(path, since);
            gaps.retain(|gap| !gap.path.as_ref().is_some_and(is_over));
        }
        Ok(gaps)
    }

    /// The files with skipped lines that have vanished, and whose sessions had ended by `time`.
    fn gone_before(&self, time: Timestamp) -> Result<Vec<String>> {
        let sql = "WITH gone AS (SELECT id, path FROM air_source WHERE gone AND skipped_lines > 0)
                   SELECT f.path FROM air_full_call c CROSS JOIN gone f ON f.id = c.source JOIN air_session s ON s.id = c.session
                   WHERE EXISTS (SELECT 1 FROM gone) GROUP BY f.id HAVING max(s.last_ts) < ?1";
        Ok(self.db.values(sql, [time])?)
    }
}
