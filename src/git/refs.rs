//! A repository's branches, and the commits that only its reflog still leads to.

use std::collections::HashSet;

use git2::Oid;

use super::repository::{Blob, DroppedCommit, Repository, time_of};
use crate::model::Timestamp;

/// So many of the reflog's latest entries are searched.
const MAX_ENTRIES: usize = 200;

/// A file as a dropped commit has it.
pub struct DroppedVersion {
    pub commit: String,
    pub time: Timestamp,
    pub blob: Blob,
    /// The file before the dropped commits changed it.
    pub base: Vec<u8>,
}

impl Repository {
    /// Whether a branch or a tag has this name.
    pub fn has_ref(&self, name: &str) -> bool {
        ["heads", "tags"].iter().any(|kind| {
            self.git
                .find_reference(&format!("refs/{kind}/{name}"))
                .is_ok()
        })
    }

    /// Whether `ancestor` is in the history of `commit`.
    pub fn leads_to(&self, commit: &str, ancestor: &str) -> bool {
        let [commit, ancestor] =
            [commit, ancestor].map(|hash| Some(self.git.find_commit_by_prefix(hash).ok()?.id()));
        commit.zip(ancestor).is_some_and(|(commit, ancestor)| {
            commit == ancestor || self.git.graph_descendant_of(commit, ancestor) == Ok(true)
        })
    }

    /// The first line of the message of the commit whose hash starts with `prefix`.
    pub fn subject_of(&self, prefix: &str) -> Option<String> {
        Some(
            String::from_utf8_lossy(
                self.git
                    .find_commit_by_prefix(prefix)
                    .ok()?
                    .summary_bytes()?,
            )
            .into_owned(),
        )
    }

    /// The commit that a reset at `time` took off its branch.
    pub fn commit_left_by_reset(&self, time: Timestamp) -> Option<String> {
        let (before, after) = self.reset_at(time)?;
        (!self.leads_to(&after.to_string(), &before.to_string())).then(|| before.to_string())
    }

    /// The file in each dropped commit that had changed it, the latest first.
    pub fn dropped_versions(&self, file: &str) -> impl Iterator<Item = DroppedVersion> {
        let dropped = self
            .dropped
            .get_or_init(|| self.find_dropped().unwrap_or_default());
        dropped.iter().filter_map(move |commit| {
            let entry = self.entry(commit.id, file)?;
            let base = commit.base.and_then(|base| self.entry(base, file));
            if base == Some(entry) {
                return None;
            }
            Some(DroppedVersion {
                commit: commit.id.to_string()[..12].to_owned(),
                time: commit.time,
                blob: self.read(file, entry, &[commit.id])?,
                base: base
                    .and_then(|base| self.read(file, base, &[]))
                    .map(|blob| blob.bytes)
                    .unwrap_or_default(),
            })
        })
    }

    fn find_dropped(&self) -> Result<Vec<DroppedCommit>, git2::Error> {
        let log = self.git.reflog("HEAD")?;
        let left = || {
            log.iter()
                .take(MAX_ENTRIES)
                .filter(|entry| !entry.id_old().is_zero())
        };
        let head = self.git.refname_to_id("HEAD")?;
        let mut walk = self.git.revwalk()?;
        for entry in left() {
            // Git may have pruned it.
            let _ = walk.push(entry.id_old());
        }
        walk.hide(head)?;
        walk.hide_glob("refs/heads/*")?;
        let mut unreachable: HashSet<Oid> = walk.flatten().collect();
        let dropped = left()
            .filter(|entry| unreachable.remove(&entry.id_old()))
            .map(|entry| DroppedCommit {
                id: entry.id_old(),
                base: self.git.merge_base(entry.id_old(), head).ok(),
                time: time_of(entry.committer().when().seconds() + 1).unwrap_or_default(),
            });
        Ok(dropped.collect())
    }
}
