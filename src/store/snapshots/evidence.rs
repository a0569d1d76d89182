//! Judges what a snapshot shows about its call.

use rusqlite::{Result, params};

use super::of_call;
use crate::detect::Hit;
use crate::model::{Asset, CallId, Evidence, SessionId};
use crate::snapshot::{Folder, Held};
use crate::store::hits::hits_of;
use crate::store::{Statements, Writer};

impl Writer<'_> {
    /// What the snapshots of a discard show: that none found anything to take, or that one found work from outside the session.
    pub(super) fn weigh_tree(&mut self, folder: &Folder, call: CallId) -> Result<()> {
        let discards = |hit: &Hit| hit.takes(Asset::Uncommitted) || hit.takes(Asset::Untracked);
        let hits = hits_of(&self.db, call)?;
        let snapshots = match hits.iter().any(discards) {
            true => of_call(&self.db, folder, call)?,
            false => Vec::new(),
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
            "SELECT 1 FROM air_path p CROSS JOIN air_operation o ON (o.path = p.id OR o.to_path = p.id)
             CROSS JOIN air_session s ON s.id = o.call >> 32 CROSS JOIN air_session own ON own.id = ?1
             WHERE p.path = ?2 AND o.operation <> 'read'
                 AND coalesce(s.parent_session_id, s.session_id) = coalesce(own.parent_session_id, own.session_id)"
                ,
            params![session, file],
        )
    }
}
