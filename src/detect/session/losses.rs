//! The files that a hit takes, and how much of each the session had shown.

use super::git_state::is_taken_by;
use super::judge::Suspect;
use super::known::KnownFile;
use super::state::Session;
use crate::detect::loss::{Held, Loss};
use crate::effects::{GitChange, Scope, Selector};
use crate::model::{Asset, Evidence};

/// Beyond this many, the files of one hit are not listed, and its count is a lower bound.
const MAX_FILES: usize = 2000;

impl Session<'_> {
    /// The session's own uncommitted work that a git command throws away.
    pub(super) fn discarded_work(&self, suspect: &Suspect<'_>) -> Vec<&KnownFile> {
        let files = &self.state.files;
        let has_work = |file: &KnownFile| file.uncommitted.is_some();
        let mut work: Vec<&KnownFile> = match suspect.git {
            Some(GitChange::DropStash { position: None, .. }) => {
                files.stashes.iter().flatten().collect()
            }
            Some(GitChange::DropStash {
                position: Some(position),
                ..
            }) => files.stashes.get(*position).into_iter().flatten().collect(),
            change => {
                let is_taken = |file: &KnownFile| match change {
                    Some(change) => is_taken_by(change, file),
                    // `git clean` has printed the very files that it removed.
                    None => suspect.hit.takes(Asset::Untracked),
                };
                let places = suspect.selectors.iter().filter(|on| on.has_known_name());
                places
                    .flat_map(|on| files.covered(on, |file| has_work(file) && is_taken(file)))
                    .collect()
            }
        };
        work.retain(|file| has_work(file));
        work
    }

    pub(super) fn losses_of(&self, suspect: &Suspect<'_>) -> Vec<Loss> {
        let hit = &suspect.hit;
        if hit.evidence.contains(&Evidence::NoEffect) {
            return Vec::new();
        }
        let mut losses: Vec<Loss> = suspect
            .selectors
            .iter()
            .filter_map(|on| Loss::named(hit, on.clone()))
            .collect();
        let Some(first) = losses.first().cloned() else {
            return losses;
        };

        let mut files = Vec::new();
        let is_in_git = [Asset::Uncommitted, Asset::Stash]
            .into_iter()
            .any(|asset| hit.takes(asset))
            || (hit.takes(Asset::Untracked) && suspect.git.is_some());
        if is_in_git {
            files = self.discarded_work(suspect);
        }
        let is_there = |file: &KnownFile| file.copy.is_some() || file.is_written;
        for loss in losses
            .iter_mut()
            .filter(|loss| matches!(loss.on.scope, Scope::Path | Scope::Glob(_)))
        {
            let inside = self.state.files.covered(&loss.on, is_there);
            match inside.as_slice() {
                [only] if loss.on.names(&only.path) => {
                    loss.held = Some(self.held_of(only, is_in_git))
                }
                // A path of which nothing is known counts as one file, unless git was only told to look there.
                [] if loss.on.scope.is_path()
                    && !(is_in_git && hit.folder.as_deref() == Some(&loss.on.root)) =>
                {
                    loss.held = Some(Held::Nothing)
                }
                _ if is_in_git => {}
                _ => files.extend(inside),
            }
        }
        files.truncate(MAX_FILES);
        files.retain(|file| !suspect.selectors.iter().any(|on| on.names(&file.path)));
        for file in files {
            let held = Some(self.held_of(file, is_in_git));
            losses.push(Loss {
                on: Selector::path(file.path.clone()),
                is_named: false,
                held,
                ..first.clone()
            });
        }
        losses
    }

    /// `is_discard`: the file stays, and only its uncommitted changes go.
    fn held_of(&self, file: &KnownFile, is_discard: bool) -> Held {
        // A copy of a file that the session has not changed may be just what git puts back.
        let is_beside_the_point =
            is_discard && file.uncommitted.is_none() && !file.git.is_in_status;
        let has_lines = file
            .uncommitted
            .as_ref()
            .is_some_and(|(_, lines)| lines.count > 0);
        match &file.copy {
            _ if is_beside_the_point || !self.dictionary.paths.keeps_contents_of(&file.path) => {
                Held::Nothing
            }
            None if has_lines => Held::Part,
            None => Held::Nothing,
            Some(copy) if !copy.text.is_kept() => Held::Nothing,
            Some(copy) if !copy.is_whole => Held::Part,
            Some(_) if self.state.files.is_in_doubt(file) => Held::Stale,
            Some(copy) if copy.edits.is_empty() || file.text(self.contents).is_some() => {
                Held::Whole
            }
            Some(_) => Held::Stale,
        }
    }
}
