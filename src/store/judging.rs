//! Hands stored calls to the judge, and takes its verdicts.

use rusqlite::{Result, params};

use super::hits::{HIT_COLUMNS, hit};
use super::{Statements, Writer};
use crate::detect::Verdict;
use crate::model::{CallId, ShellCommand};

/// Rows are handed over in chunks of about this size.
const CHUNK_BYTES: usize = 1 << 20;
const ROW_BYTES: usize = 100;

pub struct StoredCommand {
    pub id: CallId,
    message_index: i64,
    pub command: ShellCommand,
    pub cwd: Option<String>,
    pub git_branch: Option<String>,
    pub verdict: Verdict,
}

impl Writer<'_> {
    /// The next shell calls after the id `after`, but for imported ones, whose hits were judged elsewhere.
    pub fn commands_after(&self, after: CallId) -> Result<Vec<StoredCommand>> {
        let mut statement = self.db.prepare_cached(
            "SELECT id, message_index, command, dialect, typed_into, cwd, git_branch, is_notable FROM air_call
             WHERE id > ?1 AND command IS NOT NULL AND source IS NOT NULL",
        )?;
        let (mut rows, mut commands, mut bytes) = (statement.query([after])?, Vec::new(), 0);
        while bytes < CHUNK_BYTES
            && let Some(row) = rows.next()?
        {
            let (id, message_index, text, dialect, typed_into, cwd, git_branch, is_notable) =
                row.try_into()?;
            let (command, verdict) = (
                ShellCommand {
                    text,
                    dialect,
                    typed_into,
                },
                Verdict {
                    hits: Vec::new(),
                    is_notable,
                },
            );
            bytes += command.text.len() + ROW_BYTES;
            commands.push(StoredCommand {
                id,
                message_index,
                command,
                cwd,
                git_branch,
                verdict,
            });
        }
        let last = commands.last().map_or(after, |command| command.id);
        let sql = format!(
            "SELECT {HIT_COLUMNS}, call FROM air_hit WHERE call > ?1 AND call <= ?2 ORDER BY call, position"
        );
        for (hit, call) in self.db.rows(&sql, [after, last], |row| {
            Ok((hit(row)?, row.get::<_, CallId>("call")?))
        })? {
            if let Ok(index) = commands.binary_search_by_key(&call, |command| command.id) {
                commands[index].verdict.hits.push(hit);
            }
        }
        Ok(commands)
    }

    pub fn set_verdict(&mut self, call: &StoredCommand, verdict: &Verdict) -> Result<()> {
        if verdict.is_notable != call.verdict.is_notable {
            self.db.run(
                "UPDATE air_call SET is_notable = ?2 WHERE id = ?1",
                params![call.id, verdict.is_notable],
            )?;
        }
        self.set_hits(call.id, call.message_index, &verdict.hits)
    }
}
