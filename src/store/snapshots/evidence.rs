//! Judges what a snapshot shows about its call.

use rusqlite::{Result, params};

use super::of_call;
use crate::detect::Hit;
use crate::model::{Asset, CallId, Evidence, SessionId, TranscriptPath};
use crate::snapshot::{Folder, Held};
use crate::store::hits::hits_of;
use crate::store::{Statements, Writer};

impl Writer<'_> {
    /// What the snapshots of a discard show: that none found anything to take, or that one found work from outside the session.
    pub(super) fn weigh_tree(&mut self, folder: &Folder, call: CallId) -> Result<()> {
        let discards = |hit: &Hit| hit.takes(Asset::Uncommitted) || hit.takes(Asset::Untracked);
        let hits = hits_of(&self.db, call)?;
        let snapshots = if hits.iter().any(discards) {
            of_call(&self.db, folder, call)?
        } else {
            Vec::new()
        };
        let is_clean =
            !snapshots.is_empty() && snapshots.iter().all(|snapshot| snapshot.found_clean_tree);
        self.set_evidence(call, Evidence::CleanTree, is_clean)?;

        // Otherwise the copies may be of what another step takes, or of what is safe in a stash.
        let is_plain = hits.iter().all(|hit| discards(hit) && !hit.quiet);
        let files = snapshots
            .iter()
            .filter(|_| is_plain)
            .flat_map(|snapshot| &snapshot.files);
        let mut takes_unsaved = false;
        for file in files.filter(|file| matches!(file.held, Held::Copy { .. })) {
            takes_unsaved = takes_unsaved || !self.has_changed(call.session(), &file.path)?;
        }
        self.set_evidence(call, Evidence::UnsavedFile, takes_unsaved)
    }

    /// Whether the session, its parent or a subagent has changed the file.
    fn has_changed(&self, session: SessionId, file: &str) -> Result<bool> {
        self.db.exists(
            "WITH spelling AS (SELECT id FROM air_path WHERE key = ?2)
             SELECT 1 FROM (
                 SELECT call FROM air_operation WHERE (path IN spelling OR to_path IN spelling) AND operation <> 'read'
                 UNION ALL SELECT call FROM air_effect WHERE root IN spelling AND operation IS NOT NULL
             ) o CROSS JOIN air_session s ON s.id = o.call >> 32 CROSS JOIN air_session own ON own.id = ?1
             WHERE coalesce(s.parent_session_id, s.session_id) = coalesce(own.parent_session_id, own.session_id)",
            params![session, TranscriptPath::new(file).key()],
        )
    }
}
