//! Erases what the database holds of files that have become `unstored`.

use rusqlite::{Connection, Result, params};

use super::{Statements, Writer};
use crate::model::{CallId, Key, ShellCommand, TranscriptPath};

/// A move or a copy.
pub struct Transfer {
    pub from: TranscriptPath,
    pub to: TranscriptPath,
    pub moves: bool,
}

/// Every transfer that a call plainly asked for.
pub fn transfers(db: &Connection) -> Result<Vec<Transfer>> {
    let sql = "
        SELECT d.detail ->> '$.change.arrive.from.root', p.path, e.operation = 'move'
        FROM air_effect e JOIN air_effect_detail d ON d.id = e.detail JOIN air_path p ON p.id = e.root
        WHERE e.operation IN ('write', 'move') AND d.detail ->> '$.change.arrive.from.root' IS NOT NULL
        UNION
        SELECT p.path, t.path, 1 FROM air_operation o JOIN air_path p ON p.id = o.path JOIN air_path t ON t.id = o.to_path
        UNION
        SELECT o.detail ->> '$[0].copy.from', p.path, 0
        FROM air_operation o JOIN air_path p ON p.id = o.path
        WHERE o.operation = 'write' AND o.detail ->> '$[0].copy.from' IS NOT NULL";
    db.rows(sql, [], |row| {
        let (from, to, moves) = row.try_into()?;
        Ok(Transfer { from, to, moves })
    })
}

impl Writer<'_> {
    /// Drops the contents of every path that may no longer have any.
    pub fn drop_contents_unless(&mut self, keeps_contents_of: impl Fn(&str) -> bool) -> Result<()> {
        let paths: Vec<(i64, String)> =
            self.db
                .rows("SELECT id, path FROM air_path", [], |row| row.try_into())?;
        let unstored: Vec<String> = paths
            .iter()
            .filter(|(_, path)| !keeps_contents_of(path))
            .map(|(id, _)| id.to_string())
            .collect();
        if unstored.is_empty() {
            return Ok(());
        }
        self.db.execute_batch("PRAGMA secure_delete = ON")?;
        let ids = unstored.join(", ");
        let is_unstored = format!("path IN ({ids})");
        self.drop_contents(&is_unstored, &is_unstored, &format!("root IN ({ids})"))?;
        if self.erase_unused()? > 0 {
            self.ask_for_compaction()?;
        }
        Ok(())
    }

    /// Passes each stored command through `change`, with its folder and its output. That says whether it has changed anything.
    pub fn rewrite_commands(
        &mut self,
        change: impl Fn(&mut ShellCommand, Option<&str>, &mut Option<String>) -> bool,
    ) -> Result<()> {
        self.db.execute_batch("PRAGMA secure_delete = ON")?;
        let mut has_changed = false;
        for id in self.db.values::<CallId>(
            "SELECT id FROM air_full_call WHERE command IS NOT NULL AND dialect IS NOT NULL",
            [],
        )? {
            let sql =
                "SELECT command, dialect, typed_into, cwd, output FROM air_full_call WHERE id = ?1";
            let (text, dialect, typed_into, cwd, mut output): (_, _, _, Option<String>, _) = self
                .db
                .prepare_cached(sql)?
                .query_row([id], |row| row.try_into())?;
            let mut command = ShellCommand {
                text,
                dialect,
                typed_into,
            };
            if change(&mut command, cwd.as_deref(), &mut output) {
                self.db.run(
                    "UPDATE air_call SET (command, output) = (?2, ?3) WHERE id = ?1",
                    params![id, command.text, output],
                )?;
                self.judge_from_stored_rows(id.session())?;
                has_changed = true;
            }
        }
        if has_changed {
            // A saved fold quotes commands.
            self.db.execute_batch("DELETE FROM air_fold")?;
            self.ask_for_compaction()?;
        }
        Ok(())
    }

    /// Has every snapshot held to `unstored` again when snapshots are next joined to their calls.
    pub fn screen_snapshots_again(&self) -> Result<()> {
        self.db
            .run(
                "UPDATE air_snapshot SET dictionaries = ?1",
                [Key::default()],
            )
            .map(drop)
    }
}
