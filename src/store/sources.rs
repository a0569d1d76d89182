//! What is known of the homes and files that were read.

use std::collections::{BTreeMap, HashMap};

use rusqlite::{Connection, Result, params};
use serde::{Deserialize, Serialize};

use super::{AsJson, Statements, Store, Writer};
use crate::model::{Agent, ContentLoss, Key, Problem, ProblemKind, Vocabulary};

/// Further skipped lines of a source are only counted.
const MAX_LISTED_SKIPS: i64 = 100;

const HIDDEN: &str = "forgotten:";

#[derive(Debug, Clone, Copy)]
pub struct KnownSource {
    pub id: i64,
    pub agent: Agent,
    pub reader_version: u32,
    pub stamp: Option<Key>,
    pub gone: bool,
}

pub struct NewSource {
    pub path: String,
    pub name: String,
    pub agent: Agent,
    pub reader_version: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SearchedFolder {
    pub agent: Agent,
    pub path: String,
    pub found: bool,
}

/// What an ingest found and could not read, apart from any one transcript.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Gap {
    /// A folder, or a file that could not even be recognised. Under a path that the user gave, its agent is unknown.
    Unreadable {
        agent: Option<Agent>,
        path: String,
        detail: String,
    },
    /// An agent that has been used, and that air has no reader for.
    NoReader { name: String, path: String },
}

impl Gap {
    pub fn path(&self) -> &str {
        let (Self::Unreadable { path, .. } | Self::NoReader { path, .. }) = self;
        path
    }
}

pub struct HomeRow {
    pub id: i64,
    pub machine: String,
}

/// What stands in for the path of a source whose history was forgotten. It still finds the row, so the file is not read again.
pub fn hidden_path(path: &str) -> String {
    format!("{HIDDEN}{}", Key::of(&[path]).hex())
}

/// Of all homes, as of each one's last ingest.
pub fn gaps(db: &Connection) -> Result<Vec<Gap>> {
    let homes: Vec<AsJson<Vec<Gap>>> = db.values("SELECT gaps FROM air_home ORDER BY id", [])?;
    Ok(homes.into_iter().flat_map(|home| home.0).collect())
}

/// How many contents of files could not be kept, for each reason.
pub fn lost_contents(db: &Connection, agent: Agent) -> Result<BTreeMap<ContentLoss, u64>> {
    let sql = "SELECT reason, count(*) FROM air_lost_content WHERE agent = ?1 GROUP BY 1";
    let counts = db.rows(sql, [agent], |row| <(String, i64)>::try_from(row))?;
    let known = |(reason, count): (String, i64)| Some((reason.parse().ok()?, count.unsigned_abs()));
    Ok(counts.into_iter().filter_map(known).collect())
}

impl Store {
    /// By path.
    pub fn sources(&self) -> Result<HashMap<String, KnownSource>> {
        let sources = self.db.rows(
            "SELECT path, id, agent, reader_version, stamp, gone FROM air_source",
            [],
            |row| {
                let (path, id, agent, reader_version, stamp, gone) = row.try_into()?;
                Ok((
                    path,
                    KnownSource {
                        id,
                        agent,
                        reader_version,
                        stamp,
                        gone,
                    },
                ))
            },
        )?;
        Ok(sources.into_iter().collect())
    }
}

impl Writer<'_> {
    /// Records a home. Given a `machine` it takes that name, and so do its sessions.
    pub fn home(
        &self,
        folder: &str,
        machine: Option<&str>,
        host_name: &str,
        searched: &[SearchedFolder],
        gaps: &[Gap],
    ) -> Result<HomeRow> {
        let find = "SELECT id, machine FROM air_home WHERE folder = ?1";
        self.db.run(
            "INSERT INTO air_home (folder, machine, searched, gaps) VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT (folder) DO UPDATE SET (searched, gaps) = (?3, ?4) WHERE (searched, gaps) <> (?3, ?4)",
            params![folder, host_name, AsJson(searched), AsJson(gaps)],
        )?;
        let mut home = self.db.query_row(find, [folder], |row| {
            Ok(HomeRow {
                id: row.get(0)?,
                machine: row.get(1)?,
            })
        })?;
        if let Some(machine) = machine.filter(|machine| *machine != home.machine) {
            self.db.run(
                "UPDATE air_home SET machine = ?2 WHERE id = ?1",
                params![home.id, machine],
            )?;
            self.db.run(
                "UPDATE air_session SET machine = ?2 WHERE home = ?1",
                params![home.id, machine],
            )?;
            machine.clone_into(&mut home.machine);
        }
        Ok(home)
    }

    /// A home that is not read again would keep its gaps for ever, even once it has been removed.
    pub fn drop_gaps_if(&self, is_gone: impl Fn(&str) -> bool) -> Result<()> {
        let sql = "SELECT id, gaps FROM air_home WHERE gaps <> '[]'";
        for (home, AsJson(mut gaps)) in self
            .db
            .rows(sql, [], |row| <(i64, AsJson<Vec<Gap>>)>::try_from(row))?
        {
            if gaps.extract_if(.., |gap| is_gone(gap.path())).count() > 0 {
                self.db.run(
                    "UPDATE air_home SET gaps = ?2 WHERE id = ?1",
                    params![home, AsJson(gaps)],
                )?;
            }
        }
        Ok(())
    }

    pub fn note_lost_content(&self, agent: Agent, key: Key, reason: ContentLoss) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO air_lost_content (key, agent, reason) VALUES (?1, ?2, ?3)";
        self.db
            .run(sql, params![key, agent, reason.name()])
            .map(drop)
    }

    pub fn paths_named(&self, name: &str) -> Result<Vec<String>> {
        self.db
            .values("SELECT path FROM air_source WHERE name = ?1", [name])
    }

    pub fn move_source(&self, source: i64, path: &str) -> Result<()> {
        self.db
            .run(
                "UPDATE air_source SET path = ?2, gone = 0 WHERE id = ?1",
                params![source, path],
            )
            .map(drop)
    }

    pub fn set_gone(&self, source: i64, gone: bool) -> Result<()> {
        self.db
            .run(
                "UPDATE air_source SET gone = ?2 WHERE id = ?1",
                params![source, gone],
            )
            .map(drop)
    }

    pub fn checkpoint(&self, source: i64) -> Result<Option<Vec<u8>>> {
        self.db.value(
            "SELECT state FROM air_checkpoint WHERE source = ?1",
            [source],
        )
    }

    /// Starts a reading, and gives the source's id and the problems that it had.
    ///
    /// `from_start`: all of its lines will be seen again.
    pub fn start_source(
        &self,
        source: &NewSource,
        from_start: bool,
    ) -> Result<(i64, Vec<Problem>)> {
        let hidden = hidden_path(&source.path);
        let is_hidden = self.has_forgotten
            && self
                .db
                .exists("SELECT 1 FROM air_source WHERE path = ?1", [&hidden])?;
        let (path, name) = if is_hidden {
            (hidden.as_str(), "")
        } else {
            (source.path.as_str(), source.name.as_str())
        };
        let id = self
            .db
            .prepare_cached(
                "INSERT INTO air_source (path, name, agent, reader_version) VALUES (?1, ?2, ?3, ?4)
                 ON CONFLICT (path) DO UPDATE SET name = ?2, agent = ?3, reader_version = ?4, stamp = NULL,
                     skipped_lines = iif(?5, 0, skipped_lines)
                 RETURNING id",
            )?
            .query_row(params![path, name, source.agent, source.reader_version, from_start], |row| {
                row.get(0)
            })?;
        if from_start {
            self.db
                .run("DELETE FROM air_checkpoint WHERE source = ?1", [id])?;
        }
        let former = self.db.rows(
            "DELETE FROM air_problem WHERE source = ?1 AND (?2 OR kind NOT IN ('skipped', 'unknown_tool', 'missing_command'))
             RETURNING kind, nullif(line, 0), detail",
            params![id, from_start],
            |row| Ok(Problem { kind: row.get(0)?, line: row.get(1)?, detail: row.get(2)? }),
        )?;
        Ok((id, former))
    }

    /// Takes the paths, which name projects and sessions, from the sources that no call is left of.
    pub(super) fn hide_sources(
        &self,
        of_erased_calls: &[i64],
        erased_sessions: &[String],
    ) -> Result<()> {
        let sessions = aho_corasick::AhoCorasick::new(erased_sessions).ok();
        let unused = "SELECT id, path FROM air_source
                      WHERE id NOT IN (SELECT source FROM air_full_call WHERE source IS NOT NULL)";
        for (id, path) in self
            .db
            .rows(unused, [], |row| <(i64, String)>::try_from(row))?
        {
            let names_a_session = sessions
                .as_ref()
                .is_some_and(|sessions| sessions.is_match(&path));
            if !path.starts_with(HIDDEN) && (names_a_session || of_erased_calls.contains(&id)) {
                self.db
                    .run("DELETE FROM air_problem WHERE source = ?1", [id])?;
                let sql = "UPDATE OR REPLACE air_source SET path = ?2, name = '', skipped_lines = 0 WHERE id = ?1";
                self.db.run(sql, params![id, hidden_path(&path)])?;
            }
        }
        Ok(())
    }

    /// Gives a hidden source its path again, as it has history that is kept.
    pub fn reveal_source(&self, id: i64, source: &NewSource) -> Result<()> {
        if self.has_forgotten {
            let sql = "UPDATE air_source SET path = ?2, name = ?3 WHERE id = ?1 AND path <> ?2";
            self.db.run(sql, params![id, source.path, source.name])?;
        }
        Ok(())
    }

    pub fn save_checkpoint(&self, source: i64, state: &[u8]) -> Result<()> {
        self.db
            .run(
                "INSERT OR REPLACE INTO air_checkpoint (source, state) VALUES (?1, ?2)",
                params![source, state],
            )
            .map(drop)
    }

    /// Until its stamp changes, the source will not be opened again.
    pub fn finish_source(&self, source: i64, stamp: Key) -> Result<()> {
        self.db
            .run(
                "UPDATE air_source SET stamp = ?2 WHERE id = ?1",
                params![source, stamp],
            )
            .map(drop)
    }

    /// Records a problem, and says whether it is news.
    pub fn problem(&self, source: i64, problem: &Problem) -> Result<bool> {
        let Problem { kind, detail, .. } = problem;
        let insert = |line: Option<i64>| {
            let sql = "INSERT OR IGNORE INTO air_problem (source, kind, line, detail) VALUES (?1, ?2, ?3, ?4)";
            Ok(self
                .db
                .run(sql, params![source, kind, line.unwrap_or(0), detail])?
                > 0)
        };
        match kind {
            ProblemKind::Skipped => {
                let count = self.db.value(
                    "SELECT skipped_lines FROM air_source WHERE id = ?1",
                    [source],
                )?;
                let is_new = count >= Some(MAX_LISTED_SKIPS) || insert(problem.line)?;
                if is_new {
                    self.db.run(
                        "UPDATE air_source SET skipped_lines = skipped_lines + 1 WHERE id = ?1",
                        [source],
                    )?;
                }
                Ok(is_new)
            }
            // These recur in many files, and one warning is enough.
            ProblemKind::UnknownTool | ProblemKind::MissingCommand | ProblemKind::Unsupported => {
                let sql = "SELECT 1 FROM air_problem WHERE kind = ?1 AND detail = ?2";
                let is_known = self.db.exists(sql, params![kind, detail])?;
                Ok(insert(None)? && !is_known)
            }
            ProblemKind::NoMessages | ProblemKind::Unreadable => insert(problem.line),
        }
    }
}
