//! The git trees that OpenCode writes around each step. They expire, so what a step replaced is taken in.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::agents::Transcript;
use crate::agents::support::files;
use crate::agents::support::json::Object;
use crate::git::Objects;
use crate::ledger::Content;
use crate::model::{ContentLoss, Timestamp, path};

/// A step that switches branches may replace a whole project, which git holds anyway.
const MAX_FILES: usize = 2000;
const MAX_PROJECT_FILES: usize = 100_000;

pub struct Snapshots {
    folder: PathBuf,
    objects: OnceCell<Option<Objects>>,
}

impl Snapshots {
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            objects: OnceCell::new(),
        }
    }

    /// Keeps, as of each step's start, the files that it changed or removed. `root` is the work tree.
    ///
    /// OpenCode 1 names the trees in parts around the step, and OpenCode 2 in the message's `snapshot`.
    pub fn keep_replaced(
        &self,
        snapshot: &Object<'_>,
        parts: &[Object<'_>],
        time: Option<Timestamp>,
        root: &str,
        out: &mut Transcript<'_>,
    ) {
        for step in parts.split_inclusive(|part| part.kind() == "step-finish") {
            let tree = |kind: &str, key: &str| {
                let in_part = step
                    .iter()
                    .find(|part| part.kind() == kind)
                    .map(|part| part.get("snapshot").name());
                in_part.or(Some(snapshot.get(key).name()).filter(|tree| !tree.is_empty()))
            };
            let (Some(before), after) = (
                tree("step-start", "start"),
                tree("step-finish", "end").unwrap_or_default(),
            ) else {
                continue;
            };
            let Some(objects) = (before != after).then(|| self.objects()).flatten() else {
                continue;
            };
            let first_call = step
                .iter()
                .filter(|part| part.kind() == "tool")
                .filter_map(|part| {
                    part.get("state")
                        .get("time")
                        .get("start")
                        .or(part.get("time").get("created"))
                        .time()
                })
                .min();
            let mut replaced = objects.replaced(before, after, MAX_FILES);
            // The later tree may be lost with the project's `.git`, or never written. A part then lists what changed.
            let patch = parts
                .iter()
                .find(|part| part.kind() == "patch" && part.get("hash").is(before));
            if let Some(patch) = patch
                && replaced.is_empty()
                && objects.files(after, 1).is_empty()
            {
                let listed = patch.get("files").items().into_iter().take(MAX_FILES);
                let listed: HashSet<String> =
                    listed.map(|file| path::normalize(&file.text())).collect();
                replaced = objects.files(before, MAX_PROJECT_FILES);
                replaced.retain(|(file, _)| listed.contains(&path::resolve(Some(root), file)));
            }
            for (file, blob) in replaced {
                let copy = objects
                    .file(before, &file, blob, Path::new(root))
                    .map(Content::exact)
                    .ok_or(ContentLoss::MissingBackup);
                out.backup_before(
                    first_call.or(time).unwrap_or(out.nearest_time()),
                    &path::resolve(Some(root), &file),
                    copy,
                );
                out.hand_over_if_full();
            }
        }
    }

    /// A project has a repository for each of its work trees, or in older versions just one.
    fn objects(&self) -> Option<&Objects> {
        let open = || {
            let repositories = files::children(&self.folder)
                .into_iter()
                .chain([self.folder.clone()]);
            Objects::in_folders(
                repositories
                    .map(|folder| folder.join("objects"))
                    .filter(|folder| folder.is_dir()),
            )
        };
        self.objects.get_or_init(open).as_ref()
    }
}
