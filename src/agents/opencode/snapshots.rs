//! The git trees that OpenCode writes around each step. They expire, so what a step replaced is taken in.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use crate::agents::Transcript;
use crate::agents::support::files;
use crate::agents::support::json::Object;
use crate::git::Objects;
use crate::ledger::{Content, Witness};
use crate::model::{Timestamp, path};

/// A step that switches branches may replace a whole project, which git holds anyway.
const MAX_FILES: usize = 2000;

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
    pub fn keep_replaced(
        &self,
        parts: &[Object<'_>],
        time: Option<Timestamp>,
        root: &str,
        out: &mut Transcript<'_>,
    ) {
        for step in parts.split_inclusive(|part| part.kind() == "step-finish") {
            let tree = |kind: &str| {
                step.iter()
                    .find(|part| part.kind() == kind)
                    .map(|part| part.get("snapshot").name())
            };
            let (Some(before), Some(after)) = (tree("step-start"), tree("step-finish")) else {
                continue;
            };
            let Some(objects) = (before != after).then(|| self.objects()).flatten() else {
                continue;
            };
            let first_call = step
                .iter()
                .filter(|part| part.kind() == "tool")
                .filter_map(|part| part.get("state").get("time").get("start").time())
                .min();
            for (file, blob) in objects.replaced(before, after, MAX_FILES) {
                let content = objects.blob(blob).map_or(Content::Present, Content::exact);
                out.sighting(
                    first_call.or(time),
                    &path::resolve(Some(root), &file),
                    content,
                    Witness::Backup,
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
