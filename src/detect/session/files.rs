//! What a session knows of the files, and how calls change that.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound;

use serde::{Deserialize, Serialize};

use super::known::{KnownFile, Tick};
use crate::detect::history::Text;
use crate::detect::line_hashes::LineHashes;
use crate::effects::{Layout, PathKind, Selector, StashStack};
use crate::ledger::{FileAction, FileOp};
use crate::model::TranscriptPath;

/// A session forgets the files that it has used least lately, so that its saved state stays small.
const MAX_FILES: usize = 3000;
const FILES_AFTER_FORGETTING: usize = 2000;
const MAX_DOUBTS: usize = 32;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Files {
    /// The folder in which the session began.
    pub project: Option<TranscriptPath>,
    /// The work trees that the session has made.
    pub work_trees: Vec<TranscriptPath>,
    /// By their paths' identity.
    known: BTreeMap<String, KnownFile>,
    /// Advances whenever a file is used or doubted, which puts those events in order.
    clock: u64,
    /// The latest steps that may have changed files. They are kept apart, as one step may reach every file.
    doubts: VecDeque<(Selector, u64)>,
    /// Every file that was last seen before this is in doubt.
    all_doubted_at: u64,
    pub has_changed_any: bool,
    pub has_seen_status: bool,
    /// The session has staged something since its last commit.
    pub has_staged: bool,
    /// When git last showed that there was nothing to commit, with no change since.
    pub clean_at: Option<Tick>,
    pub stashes: StashStack<Vec<KnownFile>>,
}

impl Files {
    pub fn in_project(project: Option<TranscriptPath>) -> Self {
        Self {
            project,
            ..Self::default()
        }
    }

    fn spelled_out(&self, path: &str) -> TranscriptPath {
        TranscriptPath::new(path).with_home_of(self.project.as_deref().unwrap_or_default())
    }

    pub fn layout(&self) -> Layout<'_> {
        Layout {
            project: self.project.as_ref(),
            work_trees: &self.work_trees,
        }
    }

    pub fn get(&self, path: &str) -> Option<&KnownFile> {
        self.known.get(&self.spelled_out(path).identity())
    }

    pub fn entry(&mut self, path: &str) -> &mut KnownFile {
        if self.known.len() >= MAX_FILES {
            self.forget_oldest();
        }
        self.clock += 1;
        let path = self.spelled_out(path);
        let known = self
            .known
            .entry(path.identity())
            .or_insert_with(|| KnownFile {
                path,
                ..KnownFile::default()
            });
        known.used_at = self.clock;
        known
    }

    /// Uncommitted work is forgotten last.
    fn forget_oldest(&mut self) {
        let rank = |known: &KnownFile| (known.uncommitted.is_some(), known.used_at);
        let mut ranks: Vec<_> = self.known.values().map(rank).collect();
        ranks.sort_unstable();
        let lowest_kept = ranks[ranks.len() - FILES_AFTER_FORGETTING];
        self.known.retain(|_, known| rank(known) >= lowest_kept);
    }

    /// The files for which `wanted` holds, and that the selector may cover.
    pub fn covered(&self, on: &Selector, wanted: impl Fn(&KnownFile) -> bool) -> Vec<&KnownFile> {
        let is_narrow = !on.is_wide() && on.root.as_str() != ".";
        let start = if is_narrow {
            self.spelled_out(&on.root).identity()
        } else {
            String::new()
        };
        let from_start = self
            .known
            .range::<str, _>((Bound::Included(start.as_str()), Bound::Unbounded));
        let near = from_start
            .take_while(|(identity, _)| identity.starts_with(&start))
            .map(|(_, known)| known);
        let layout = self.layout();
        near.filter(|known| wanted(known) && on.covers(&known.path, &layout).is_possible())
            .collect()
    }

    /// Changes each of the files that `covered` would give.
    pub fn update(
        &mut self,
        on: &Selector,
        wanted: impl Fn(&KnownFile) -> bool,
        mut change: impl FnMut(&mut KnownFile),
    ) {
        let identities: Vec<String> = self
            .covered(on, wanted)
            .iter()
            .map(|known| known.path.identity())
            .collect();
        for identity in identities {
            if let Some(known) = self.known.get_mut(&identity) {
                change(known);
            }
        }
    }

    /// Forgets the files that `covered` would give, and gives them.
    pub fn take(&mut self, on: &Selector, wanted: impl Fn(&KnownFile) -> bool) -> Vec<KnownFile> {
        let identities: Vec<String> = self
            .covered(on, wanted)
            .iter()
            .map(|known| known.path.identity())
            .collect();
        identities
            .iter()
            .filter_map(|identity| self.known.remove(identity))
            .collect()
    }

    pub fn put(&mut self, file: KnownFile) {
        let known = self.entry(&file.path);
        *known = KnownFile {
            used_at: known.used_at,
            ..file
        };
    }

    /// A listing does not tell a file from a folder, so only contents show a file.
    pub fn kind_of(&self, path: &TranscriptPath) -> Option<PathKind> {
        match self.get(path) {
            Some(known) if known.is_folder => Some(PathKind::Folder),
            Some(known) if known.exists == Some(false) => Some(PathKind::Absent),
            Some(known) if known.copy.is_some() || known.lines.is_some() => Some(PathKind::File),
            _ => {
                let folder = format!("{}/", self.spelled_out(path).identity());
                let from_folder = self
                    .known
                    .range::<str, _>((Bound::Included(folder.as_str()), Bound::Unbounded));
                let mut inside =
                    from_folder.take_while(|(identity, _)| identity.starts_with(&folder));
                inside
                    .any(|(_, known)| known.exists == Some(true))
                    .then_some(PathKind::Folder)
            }
        }
    }

    pub fn read(&mut self, operation: &FileOp<Text>) {
        let known = self.entry(&operation.path);
        known.find(&operation.before);
        // A read of unknown length may have been of the whole file.
        known.lines_read = known
            .lines_read
            .saturating_add(operation.before.bytes().map_or(u32::MAX, |text| text.lines));
    }

    /// Follows a change, once what it found has been taken in.
    pub fn change(&mut self, operation: &FileOp<Text>, added: &LineHashes, now: Tick) {
        self.has_changed_any = true;
        self.clean_at = None;
        let path = self.spelled_out(&operation.path);
        match &operation.action {
            FileAction::Delete => return drop(self.take(&Selector::path(path), |_| true)),
            FileAction::Move { to } => return self.rename(path, &self.spelled_out(to)),
            // It is put back from a copy, so a stash is no longer all that holds it.
            FileAction::Copy { .. } => self
                .stashes
                .iter_mut()
                .for_each(|stash| stash.retain(|file| !file.path.is(&path))),
            _ => {}
        }
        let known = self.entry(&path);
        if known.exists == Some(false) {
            known.is_created = true;
        }
        known.edit(if operation.action == FileAction::Edit {
            operation.edits.as_ref()
        } else {
            None
        });
        known.find(&operation.after);
        known.exists = Some(true);
        known.is_folder = false;
        known.is_written = true;
        known.git.is_staged = false;
        known
            .uncommitted
            .get_or_insert((now, LineHashes::default()))
            .1
            .extend(added);
    }

    /// Moves a file, or a folder with what is known in it.
    fn rename(&mut self, from: TranscriptPath, to: &TranscriptPath) {
        let moved = self.take(&Selector::path(from.clone()), |_| true);
        self.put(KnownFile {
            path: to.clone(),
            exists: Some(true),
            is_written: true,
            ..KnownFile::default()
        });
        for mut file in moved {
            let rest = file.path.below(&from).unwrap_or_default().to_owned();
            file.is_in_doubt = self.is_in_doubt(&file);
            file.seen_at = self.clock;
            file.path = to.join(&rest);
            file.git.is_in_status = false;
            if rest.is_empty() {
                file.exists = Some(true);
                file.is_written = true;
            }
            self.put(file);
        }
    }

    /// Notes that a step may have changed these files, in a way that is not known.
    pub fn doubt(&mut self, on: &Selector) {
        self.clock += 1;
        self.doubts.retain(|(known, _)| known != on);
        self.doubts.push_back((on.clone(), self.clock));
        if self.doubts.len() > MAX_DOUBTS
            && let Some((_, at)) = self.doubts.pop_front()
        {
            self.all_doubted_at = self.all_doubted_at.max(at);
        }
    }

    pub fn doubt_all(&mut self) {
        self.clock += 1;
        self.all_doubted_at = self.clock;
        self.doubts.clear();
    }

    /// Whether the file may have changed since it was last seen.
    pub fn is_in_doubt(&self, file: &KnownFile) -> bool {
        let reaches_it = |(on, at): &(Selector, u64)| {
            *at > file.seen_at && on.covers(&file.path, &self.layout()).is_possible()
        };
        file.is_in_doubt || file.seen_at < self.all_doubted_at || self.doubts.iter().any(reaches_it)
    }
}
