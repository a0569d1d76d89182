//! Lets old snapshots go, and those whose call drew a reaction last.

use rusqlite::Result;

use crate::snapshot::{Folder, Name};
use crate::store::{Statements, Writer};

impl Writer<'_> {
    pub fn expire_snapshots(&self, folder: &Folder) -> Result<()> {
        if self.db.total_changes() > 0 {
            self.mark_confirmed(folder)?;
        }
        folder.expire();
        Ok(())
    }

    fn mark_confirmed(&self, folder: &Folder) -> Result<()> {
        let names: Vec<String> = self.db.values(
            "SELECT p.name FROM air_snapshot p CROSS JOIN air_full_call c ON c.id = coalesce(p.since_call, p.call)
             WHERE EXISTS (SELECT 1 FROM air_reaction WHERE call IN (c.id, c.copy_of))",
            [],
        )?;
        for name in names.iter().filter_map(|name| Name::parse(name)) {
            // Without the mark it only expires in its turn.
            let _ = folder.set_confirmed(&name);
        }
        Ok(())
    }
}
