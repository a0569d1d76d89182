//! Branches, tags and commits that calls took, and the git command that brings each back. air never runs it.

use anyhow::Result;
use serde::Serialize;

use super::Query;
use crate::effects::{RefKind, lost_commits};
use crate::model::{Asset, CallId};
use crate::recover::History;
use crate::shell::quote;
use crate::store::{self, Statements};

const MAX_REFS: usize = 20;
/// The branch that is put on a commit which had none of its own.
const RESCUED: &str = "rescued";
const SHORT_HASH: usize = 12;

#[derive(Debug, Clone, Serialize)]
pub struct LostRef {
    /// Such as "the branch spike".
    pub name: String,
    pub commit: String,
    /// The commit's first line, if the repository is here and still has it.
    pub subject: Option<String>,
    /// The call that took it, if one is known.
    pub id: Option<String>,
    pub command: String,
    /// Where to run the command.
    pub dir: Option<String>,

    #[serde(skip)]
    ref_name: String,
}

impl LostRef {
    fn new(kind: RefKind, name: &str, commit: &str, is_taken: bool) -> Self {
        let commit = crate::text::head(commit, SHORT_HASH);
        let free_name = quote(&if is_taken {
            format!("{name}-{commit}")
        } else {
            name.to_owned()
        });
        let (described, command) = match kind {
            RefKind::Tag => (
                format!("the tag {name}"),
                format!("git tag {free_name} {commit}"),
            ),
            RefKind::Stash => (
                "a stash".to_owned(),
                format!("git stash store -m recovered {commit}"),
            ),
            RefKind::Branch => (
                format!("the branch {name}"),
                format!("git branch {free_name} {commit}"),
            ),
            RefKind::RemoteBranch => (
                format!("the remote's branch {name}"),
                format!("git branch rescued-{commit} {commit}"),
            ),
        };
        Self {
            name: described,
            commit: commit.to_owned(),
            subject: None,
            id: None,
            command,
            dir: None,
            ref_name: name.to_owned(),
        }
    }

    fn of_commit(commit: &str, is_taken: bool) -> Self {
        let commit = crate::text::head(commit, SHORT_HASH);
        Self {
            name: format!("the commit {commit}"),
            ..Self::new(RefKind::Branch, RESCUED, commit, is_taken)
        }
    }
}

impl Query<'_> {
    /// From the call's output, from what the hook saw, and from the reflog.
    pub(super) fn refs_lost_by(&self, history: &History<'_>, call: CallId) -> Result<Vec<LostRef>> {
        let hits = store::hits_of(&self.db, call)?;
        let folder = hits
            .iter()
            .find_map(|hit| hit.folder.clone())
            .or_else(|| history.project_of(call).map(String::from));
        let repository = folder
            .as_deref()
            .and_then(|folder| history.repository_at(folder));
        let is_taken = |name: &str| {
            repository
                .as_ref()
                .is_some_and(|repository| repository.has_ref(name))
        };
        let output = store::output_of(&self.db, call)?;
        // No ref starts with a dash, which git would take for an option.
        let printed = lost_commits(&output)
            .into_iter()
            .filter(|lost| !lost.name.starts_with('-'));
        // A stash that was applied before it was dropped is no loss.
        let printed = printed.filter(|lost| {
            lost.held_by != RefKind::Stash || hits.iter().any(|hit| hit.takes(Asset::Stash))
        });
        let mut found: Vec<LostRef> = printed
            .map(|lost| LostRef::new(lost.held_by, lost.name, lost.commit, is_taken(lost.name)))
            .collect();
        let mut add = |lost: LostRef| {
            if !found.iter().any(|known| {
                lost.commit.starts_with(&known.commit) || known.commit.starts_with(&lost.commit)
            }) {
                found.push(lost);
            }
        };
        for moved in history.refs_moved_by(call)? {
            let (Some(name), Some(before)) =
                (moved.name.strip_prefix("refs/heads/"), &moved.before)
            else {
                continue;
            };
            let is_ahead = repository
                .as_ref()
                .zip(moved.after.as_ref())
                .is_some_and(|(repository, after)| repository.leads_to(after, before));
            if !is_ahead && !name.starts_with('-') {
                add(LostRef::new(RefKind::Branch, name, before, is_taken(name)));
            }
        }
        if hits
            .iter()
            .any(|hit| hit.takes(Asset::Commits) && hit.takes(Asset::Uncommitted))
            && let Some((repository, (time, _))) = repository
                .as_ref()
                .zip(store::time_and_outcome(&self.db, call)?)
            && let Some(commit) = repository.commit_left_by_reset(time)
        {
            add(LostRef::of_commit(&commit, is_taken(RESCUED)));
        }
        found.truncate(MAX_REFS);
        for lost in &mut found {
            lost.subject = repository
                .as_ref()
                .and_then(|repository| repository.subject_of(&lost.commit));
            lost.id = Some(self.public_id(call)?);
            lost.dir.clone_from(&folder);
        }
        Ok(found
            .into_iter()
            .map(|lost| self.masked_ref(lost))
            .collect())
    }

    fn masked_ref(&self, lost: LostRef) -> LostRef {
        LostRef {
            name: self.mask(&lost.name),
            command: self.mask(&lost.command),
            subject: self.redactor.mask_option(lost.subject),
            dir: self.redactor.mask_option(lost.dir),
            ..lost
        }
    }

    /// What is known of a branch or a tag with this name, or of a commit whose hash starts so. The latest loss first.
    pub(super) fn refs_named(
        &self,
        history: &History<'_>,
        given: &str,
        folder: Option<&str>,
    ) -> Result<Vec<LostRef>> {
        let given = given.trim().trim_start_matches("refs/heads/");
        if given.is_empty() || given.starts_with(['/', '.', '~']) || given.contains(' ') {
            return Ok(Vec::new());
        }
        let is_hash = given.len() >= 7 && given.bytes().all(|byte| byte.is_ascii_hexdigit());
        let sql = "SELECT i.call FROM air_incident i CROSS JOIN air_full_call c ON c.id = i.call
            WHERE instr(i.categories, 'git') AND (instr(c.output, ?1) OR (?2 AND instr(i.patterns, 'reset'))) ORDER BY i.ts DESC LIMIT 200";
        let mut calls: Vec<CallId> = self.db.values(
            sql,
            rusqlite::params![if is_hash { &given[..7] } else { given }, is_hash],
        )?;
        calls.extend(
            history
                .calls_moving(given)?
                .into_iter()
                .filter(|call| !calls.contains(call))
                .collect::<Vec<_>>(),
        );
        let is_wanted = |lost: &LostRef| {
            lost.ref_name == given
                || (is_hash && (lost.commit.starts_with(given) || given.starts_with(&lost.commit)))
        };
        let mut found = Vec::new();
        for call in calls {
            found.extend(
                self.refs_lost_by(history, call)?
                    .into_iter()
                    .filter(is_wanted),
            );
        }
        if found.is_empty()
            && is_hash
            && let Some(subject) =
                folder.and_then(|folder| history.repository_at(folder)?.subject_of(given))
        {
            found.push(self.masked_ref(LostRef {
                subject: Some(subject),
                dir: folder.map(str::to_owned),
                ..LostRef::of_commit(given, true)
            }));
        }
        found.truncate(MAX_REFS);
        Ok(found)
    }
}
