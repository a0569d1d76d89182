//! What was read, and what could not be.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::{ChannelStatus, Completeness, Filter, Query, Time};
use crate::model::{Agent, ContentLoss, ProblemKind, Vocabulary};
use crate::store::{self, AsJson, SearchedFolder, Statements};

/// For each agent.
const MAX_PROBLEMS: u32 = 100;

#[derive(Debug, Serialize)]
pub struct Status {
    pub schema_version: u32,
    pub last_ingest: Option<Time>,
    pub incidents: u32,
    pub agents: Vec<AgentStatus>,
    pub completeness: Completeness,
    pub alerts: Vec<ChannelStatus>,
}

#[derive(Debug, Serialize)]
pub struct AgentStatus {
    pub agent: Agent,
    pub folders: Vec<Folder>,
    pub sessions: u32,
    pub files: u32,
    pub files_gone: u32,
    pub lines_skipped: i64,
    /// Versions of files that its transcripts show or point to, and that could not be kept.
    pub contents_lost: BTreeMap<ContentLoss, u64>,
    pub problems: Vec<SourceProblem>,
}

#[derive(Debug, Serialize)]
pub struct Folder {
    pub path: String,
    pub found: bool,
}

#[derive(Debug, Serialize)]
pub struct SourceProblem {
    pub kind: ProblemKind,
    pub path: String,
    pub line: Option<i64>,
    pub detail: String,
}

impl Query<'_> {
    pub fn status(&self) -> Result<Status> {
        let searched = self.searched_folders()?;
        Ok(Status {
            schema_version: self
                .db
                .pragma_query_value(None, "user_version", |row| row.get(0))?,
            last_ingest: self.last_ingest()?.map(Time),
            incidents: self.count(&Filter::default())?,
            completeness: self.completeness(&Filter::default())?,
            alerts: self.channels()?,
            agents: Agent::ALL
                .iter()
                .map(|agent| self.agent_status(*agent, &searched))
                .collect::<Result<_>>()?,
        })
    }

    pub fn machines(&self) -> Result<Vec<String>> {
        Ok(self.db.values(
            "SELECT DISTINCT machine FROM air_session WHERE next_n > 0 ORDER BY 1",
            [],
        )?)
    }

    pub(super) fn searched_folders(&self) -> Result<Vec<SearchedFolder>> {
        let homes: Vec<AsJson<Vec<SearchedFolder>>> = self
            .db
            .values("SELECT searched FROM air_home ORDER BY id", [])?;
        Ok(homes.into_iter().flat_map(|home| home.0).collect())
    }

    fn agent_status(&self, agent: Agent, searched: &[SearchedFolder]) -> Result<AgentStatus> {
        let (sessions, files, files_gone, lines_skipped) = self.db.query_row(
            "SELECT (SELECT count(*) FROM sessions WHERE agent = ?1), count(*), coalesce(sum(gone), 0),
                 coalesce(sum(skipped_lines), 0) FROM air_source WHERE agent = ?1",
            [agent],
            |row| row.try_into(),
        )?;
        let problems = self.db.rows(
            "SELECT p.kind, f.path, nullif(p.line, 0), p.detail FROM air_problem p JOIN air_source f ON f.id = p.source
             WHERE f.agent = ?1 AND NOT (f.gone AND p.kind IN ('unreadable', 'unsupported'))
             ORDER BY p.kind = 'skipped', f.path, p.line LIMIT ?2",
            rusqlite::params![agent, MAX_PROBLEMS],
            |row| {
                let detail = self.redactor.mask(row.get_ref(3)?.as_str()?);
                Ok(SourceProblem { kind: row.get(0)?, path: self.mask(row.get_ref(1)?.as_str()?), line: row.get(2)?, detail })
            },
        )?;
        let own = searched.iter().filter(|folder| folder.agent == agent);
        let folders = own
            .map(|folder| Folder {
                path: self.mask(&folder.path),
                found: folder.found,
            })
            .collect();
        Ok(AgentStatus {
            agent,
            folders,
            sessions,
            files,
            files_gone,
            lines_skipped,
            contents_lost: store::lost_contents(&self.db, agent)?,
            problems,
        })
    }
}
