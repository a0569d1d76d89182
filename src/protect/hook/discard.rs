//! The work that a git discard or a clean would take.

use std::fs;
use std::path::{Path, PathBuf};

use super::payload::as_text;
use crate::effects::{GitChange, HeadMove, Ignored, Scope, Selector, Source};
use crate::git::{self, Listing, WorkTree};
use crate::model::TranscriptPath;

#[derive(Default)]
pub struct Doomed {
    /// Git tracks these, so they are work whatever their names.
    pub tracked: Vec<PathBuf>,
    /// Files and folders.
    pub untracked: Vec<PathBuf>,
    pub leaves_commits: bool,
}

/// `folder` is where git runs. Its paths and those of `on` have no `~`.
pub fn doomed(
    folder: &TranscriptPath,
    on: &[Selector],
    change: &GitChange,
) -> Result<Doomed, git::Error> {
    let tree = WorkTree::around(Path::new(folder.as_str()))?;
    let root = root_as_spelled(&tree.root, folder);
    // Where only running the command would tell which paths it names, any may go.
    let is_exact = |on: &Selector| {
        matches!(on.scope, Scope::Path | Scope::Glob(_)) && on.root.is_within(&root)
    };
    let takes_all = !on.iter().all(is_exact);
    let is_named = |file: &Path| {
        let file = root.join(&as_text(file));
        takes_all || on.iter().any(|on| on.covers(&file, &()).is_possible())
    };
    // Git can skip the rest of the tree by the part of each path before any wildcard.
    let mut starts: Vec<String> = on
        .iter()
        .filter_map(|on| on.root.below(&root))
        .map(str::to_owned)
        .collect();
    if takes_all || starts.iter().any(String::is_empty) {
        starts.clear();
    }
    let place = |file: &Path| Path::new(root.as_str()).join(file);
    let mut doomed = Doomed::default();
    match change {
        GitChange::Clean { folders, ignored } => {
            let listing = Listing {
                untracked: true,
                enters_folders: *folders,
                ignored: *ignored != Ignored::Spared,
            };
            for found in tree.uncommitted(&starts, &listing)? {
                let is_taken =
                    found.is_ignored || (found.is_untracked && *ignored != Ignored::Only);
                if is_taken && (*folders || !found.is_folder) && is_named(&found.path) {
                    doomed.untracked.push(place(&found.path));
                }
            }
        }
        GitChange::Discard { source, head } => {
            let changed = tree.uncommitted(&starts, &Listing::default())?;
            doomed.tracked.extend(
                changed
                    .iter()
                    .filter(|found| is_named(&found.path))
                    .map(|found| place(&found.path)),
            );
            let mut unlisted = tree.assumed_unchanged()?;
            if let Source::Revision(revision) = source {
                let (arrivals, is_ahead) = tree.going_to(revision).unwrap_or_default();
                doomed.leaves_commits = *head == HeadMove::Resets && !is_ahead;
                unlisted.extend(arrivals);
            }
            let unlisted = unlisted
                .iter()
                .filter(|file| is_named(file))
                .map(|file| place(file));
            doomed
                .tracked
                .extend(unlisted.filter(|file| file.symlink_metadata().is_ok()));
        }
        _ => {}
    }
    Ok(doomed)
}

/// Git gives its root with links resolved, where the agent may have reached it through one.
fn root_as_spelled(real_root: &Path, folder: &TranscriptPath) -> TranscriptPath {
    let real = fs::canonicalize(real_root).ok();
    let is_root =
        |place: &TranscriptPath| real.is_some() && fs::canonicalize(place.as_str()).ok() == real;
    folder
        .and_ancestors()
        .find(is_root)
        .unwrap_or_else(|| TranscriptPath::new(&as_text(real_root)))
}
