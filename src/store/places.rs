//! The folders and branches in which calls ran. Each pair is stored once.

use rusqlite::{Result, params};

use super::{Statements, Writer};

pub(super) struct Place {
    id: i64,
    cwd: Option<String>,
    git_branch: Option<String>,
}

impl Writer<'_> {
    /// Finds or adds the row of `air_place`.
    pub(super) fn place(&mut self, cwd: Option<&str>, git_branch: Option<&str>) -> Result<i64> {
        if let Some(latest) = &self.latest_place
            && latest.cwd.as_deref() == cwd
            && latest.git_branch.as_deref() == git_branch
        {
            return Ok(latest.id);
        }
        let sql = "SELECT id FROM air_place WHERE cwd IS ?1 AND git_branch IS ?2";
        let id = match self.db.value(sql, params![cwd, git_branch])? {
            Some(known) => known,
            None => {
                self.db.run(
                    "INSERT INTO air_place (cwd, git_branch) VALUES (?1, ?2)",
                    params![cwd, git_branch],
                )?;
                self.db.last_insert_rowid()
            }
        };
        self.latest_place = Some(Place {
            id,
            cwd: cwd.map(str::to_owned),
            git_branch: git_branch.map(str::to_owned),
        });
        Ok(id)
    }

    pub(super) fn erase_unused_places(&mut self) -> Result<()> {
        self.latest_place = None;
        let sql = "DELETE FROM air_place WHERE id IN (SELECT id FROM air_place EXCEPT SELECT place FROM air_call)";
        self.db.execute_batch(sql)
    }
}
