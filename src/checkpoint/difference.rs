//! Writes down the changes between two checkpoints, with what is needed to tell later whether each was a loss.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::scan::Change;
use crate::dictionary::PathClasses;
use crate::git::Head;
use crate::model::path;
use crate::snapshot::{
    Difference, FileChange, Held, Kind, MovedRef, Omission, SavedFile, Snapshot,
};

/// Of so many lost files it is asked whether git has them now. The others count as if it had not.
const MAX_LOOKUPS: usize = 1000;
const MAX_HASHED_BYTES: u64 = 4 << 20;

/// None if no file and no branch has changed.
pub(super) fn between(
    previous: &Snapshot,
    latest: &Snapshot,
    mut changes: Vec<Change>,
    head: Option<&Head>,
    paths: &PathClasses,
) -> Option<Snapshot> {
    let (before, after) = (previous.latest()?, latest.latest()?);
    let moved_refs = moved_refs(&before.refs, &after.refs);
    if changes.is_empty() && moved_refs.is_empty() {
        return None;
    }
    changes.sort_by_cached_key(|change| {
        change
            .before
            .as_ref()
            .or(change.after.as_ref())
            .map(|file| file.path.clone())
    });
    let new_commits: BTreeSet<&str> = moved_refs
        .iter()
        .filter_map(|moved| moved.after.as_deref())
        .collect();
    let hash_of = |file: &SavedFile| match &file.held {
        Held::Object { hash } => Some(hash.clone()),
        _ => None,
    };
    let present: HashSet<String> = latest.files.iter().filter_map(hash_of).collect();
    let all_blobs: OnceCell<HashSet<String>> = OnceCell::new();

    let mut files = Vec::new();
    let mut add = |file: Option<SavedFile>| {
        let mut file = file?;
        // The cache knows committed files whatever their names.
        if !paths.keeps_contents_of(&file.path) {
            file.held = Held::Omitted {
                reason: Omission::Unstored,
            };
        }
        files.push(SavedFile {
            stamp: None,
            ..file
        });
        Some(files.len() - 1)
    };
    let mut records = Vec::new();
    let mut lookups = 0..MAX_LOOKUPS;
    for change in changes {
        let mut committed = None;
        let mut is_kept_elsewhere = false;
        if let Some(file) = &change.before
            && let Some(hash) = hash_of(file)
        {
            is_kept_elsewhere = present.contains(&hash);
            if let Some((head, inner)) = head.zip(path::below(&file.path, &after.root))
                && lookups.next().is_some()
            {
                committed = before
                    .refs
                    .get("HEAD")
                    .and_then(|commit| committed_version(head, commit, inner, file));
                // A blob that was only staged is in the repository too, but nothing leads to it.
                let is_in_git = |blob: String| {
                    head.size_of(&blob).is_some()
                        && (new_commits
                            .iter()
                            .any(|commit| head.holds(commit, inner, &blob))
                            || all_blobs
                                .get_or_init(|| head.files().into_values().collect())
                                .contains(&blob))
                };
                let blob = || head.hash(&previous.read(file).ok()?);
                is_kept_elsewhere = is_kept_elsewhere
                    || (file.size <= MAX_HASHED_BYTES && blob().is_some_and(is_in_git));
            }
        }
        records.push(FileChange {
            before: add(change.before),
            after: add(change.after),
            committed: add(committed),
            time: change.time,
            is_kept_elsewhere,
        });
    }
    let difference = Difference {
        root: after.root.clone(),
        since: previous.time,
        since_call: previous.call.clone(),
        changes: records,
        moved_refs,
    };
    let mut snapshot = Snapshot::new(
        latest.time,
        latest.call.clone(),
        Kind::Difference(difference),
    );
    snapshot.files = files;
    Some(snapshot)
}

fn committed_version(
    head: &Head,
    commit: &str,
    inner: &str,
    file: &SavedFile,
) -> Option<SavedFile> {
    let blob = head.blob_in(commit, inner)?;
    Some(SavedFile {
        size: head.size_of(&blob)?,
        held: Held::Git {
            objects: head.objects.clone(),
            blob,
        },
        ..file.clone()
    })
}

fn moved_refs(
    before: &BTreeMap<String, String>,
    after: &BTreeMap<String, String>,
) -> Vec<MovedRef> {
    let names: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    let both = names.into_iter().map(|name| MovedRef {
        name: name.clone(),
        before: before.get(name).cloned(),
        after: after.get(name).cloned(),
    });
    both.filter(|moved| moved.before != moved.after).collect()
}
