//! What a session knows of each file.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use crate::detect::history::{Contents, Text};
use crate::detect::prints::Prints;
use crate::detect::targets::Target;
use crate::ledger::{self, Content, Edit, Extent, FileAction, FileOp};
use crate::model::path;

/// A text that has been edited this often since it was seen is given up.
const MAX_EDITS: usize = 32;
/// A step is weighed by this many files of a folder.
const MAX_FILES: usize = 2000;

/// Counts the messages of a session and its subagents.
pub(super) type Tick = u32;

#[derive(Debug, Default, Clone)]
pub(super) struct Known {
    pub exists: Option<bool>,
    /// The session made it where there was none.
    pub is_created: bool,
    pub is_written: bool,
    /// The session has committed since it last made it.
    pub is_committed: bool,
    /// When the session first changed it since the last commit, and the lines that it has put in.
    pub uncommitted: Option<(Tick, Prints)>,
    pub lines: Option<u32>,
    lines_read: u32,
    text: Option<Text>,
    text_is_whole: bool,
    edits: Vec<Text>,
}

impl Known {
    /// The session saw that it exists, and read under half of it.
    pub fn is_unread(&self) -> bool {
        let has_read_half = self.lines.map_or(self.lines_read > 0, |lines| {
            self.lines_read.saturating_mul(2) >= lines
        });
        self.exists == Some(true) && !self.is_written && !has_read_half
    }

    /// Its latest text, or a part of it.
    pub fn text(&self, contents: Contents<'_>) -> Option<String> {
        let edit = |file: Vec<u8>, edits: &Text| {
            ledger::apply(&file, &Edit::decode(edits.get(contents)?.as_bytes()).ok()?).ok()
        };
        let start = self.text.as_ref()?.get(contents)?.into_bytes();
        String::from_utf8(self.edits.iter().try_fold(start, edit)?).ok()
    }

    pub fn whole_text(&self, contents: Contents<'_>) -> Option<String> {
        self.text_is_whole.then(|| self.text(contents))?
    }

    /// Takes in what a call found, which the agent itself need not have seen.
    pub fn find(&mut self, content: &Content<Text>) {
        match content {
            Content::Unknown => {}
            Content::Absent => {
                *self = Self {
                    exists: Some(false),
                    ..Self::default()
                }
            }
            Content::Present => self.exists = Some(true),
            Content::Seen { bytes, extent, .. } => {
                self.exists = Some(true);
                self.lines = match extent {
                    Extent::Whole => Some(bytes.lines),
                    Extent::Window { total_lines, .. } => total_lines.or(self.lines),
                };
                if *extent == Extent::Whole || !self.text_is_whole {
                    (self.text, self.text_is_whole, self.edits) =
                        (Some(bytes.clone()), *extent == Extent::Whole, Vec::new());
                }
            }
        }
    }

    fn forget_text(&mut self) {
        (self.text, self.text_is_whole, self.edits, self.lines) = (None, false, Vec::new(), None);
    }
}

#[derive(Default)]
pub(super) struct Files {
    known: BTreeMap<String, Known>,
    /// The files that are `uncommitted`.
    changed: BTreeSet<String>,
    /// The files that the latest `git status` named, with no commit since.
    pub in_status: BTreeSet<String>,
    /// Those of them that were so before the session had changed anything.
    pub found_unsaved: BTreeSet<String>,
    pub has_changed_any: bool,
    /// When git last showed that there was nothing to commit, with no change since.
    pub clean_at: Option<Tick>,
    stashes: Vec<Vec<(String, Known)>>,
}

/// The paths of a sorted set that a target covers.
pub(super) fn covered<'a>(
    paths: &'a BTreeSet<String>,
    target: &'a Target,
) -> impl Iterator<Item = &'a String> {
    let from = paths.range::<str, _>((Bound::Included(target.root()), Bound::Unbounded));
    from.take(MAX_FILES)
        .take_while(|path| path.starts_with(target.root()))
        .filter(|path| target.covers(path))
}

impl Files {
    pub fn get(&self, path: &str) -> Option<&Known> {
        self.known.get(path)
    }

    pub fn entry(&mut self, path: &str) -> &mut Known {
        self.known.entry(path.to_owned()).or_default()
    }

    pub fn changed_within<'a>(
        &'a self,
        target: &'a Target,
    ) -> impl Iterator<Item = (&'a String, &'a Known)> {
        covered(&self.changed, target).filter_map(|path| self.known.get_key_value(path))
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
    pub fn change(&mut self, operation: &FileOp<Text>, added: &Prints, now: Tick) {
        (self.has_changed_any, self.clean_at) = (true, None);
        let path = match &operation.action {
            FileAction::Delete => return self.remove(&Target::path(&operation.path)),
            FileAction::Move { to } => {
                let moved = self.known.remove(&operation.path).unwrap_or_default();
                self.remove(&Target::path(&operation.path));
                if moved.uncommitted.is_some() {
                    self.changed.insert(to.clone());
                }
                self.known.insert(
                    to.clone(),
                    Known {
                        exists: Some(true),
                        is_written: true,
                        ..moved
                    },
                );
                return;
            }
            _ => &operation.path,
        };
        if let (FileAction::Copy { .. }, Some(stash)) = (&operation.action, self.stashes.last_mut())
        {
            // It is put back from a copy, so the stash is no longer all that holds it.
            stash.retain(|(stashed, _)| stashed != path);
        }
        self.changed.insert(path.clone());
        let known = self.entry(path);
        if known.exists == Some(false) {
            (known.is_created, known.is_committed) = (true, false);
        }
        match &operation.edits {
            Some(edits)
                if known.edits.len() < MAX_EDITS && operation.action == FileAction::Edit =>
            {
                known.edits.push(edits.clone())
            }
            _ => known.forget_text(),
        }
        known.find(&operation.after);
        (known.exists, known.is_written) = (Some(true), true);
        known
            .uncommitted
            .get_or_insert((now, Prints::default()))
            .1
            .extend(added);
    }

    pub fn remove(&mut self, target: &Target) {
        let from = self
            .known
            .range::<str, _>((Bound::Included(target.root()), Bound::Unbounded))
            .map(|(path, _)| path);
        let gone: Vec<String> = from
            .take(MAX_FILES)
            .take_while(|path| path.starts_with(target.root()))
            .filter(|path| target.covers(path))
            .cloned()
            .collect();
        for path in gone {
            self.known.remove(&path);
            self.changed.remove(&path);
            self.in_status.remove(&path);
        }
    }

    /// Git has put its own version back.
    pub fn discard(&mut self, path: &str) {
        self.changed.remove(path);
        let known = self.entry(path);
        known.uncommitted = None;
        known.forget_text();
    }

    pub fn commit(&mut self) {
        for path in std::mem::take(&mut self.changed) {
            let known = self.entry(&path);
            (known.uncommitted, known.is_committed) = (None, true);
        }
        self.in_status.clear();
        self.found_unsaved.clear();
    }

    /// `repository` is the highest folder that is known to lie in it.
    pub fn stash(&mut self, repository: Option<&str>) {
        let inside = self
            .changed
            .iter()
            .filter(|file| repository.is_none_or(|folder| path::below(file, folder).is_some()));
        let tracked = inside.filter_map(|path| {
            Some((
                path.clone(),
                self.known
                    .get(path)
                    .filter(|known| known.is_committed || !known.is_created)?
                    .clone(),
            ))
        });
        let stashed: Vec<(String, Known)> = tracked.take(MAX_FILES).collect();
        stashed.iter().for_each(|(path, _)| self.discard(path));
        self.stashes.push(stashed);
        self.in_status.clear();
    }

    /// The files of the latest stash that the session made.
    pub fn stashed(&self) -> impl Iterator<Item = &(String, Known)> {
        self.stashes.last().into_iter().flatten()
    }

    pub fn end_stash(&mut self, is_applied: bool) {
        for (path, known) in self
            .stashes
            .pop()
            .into_iter()
            .flatten()
            .filter(|_| is_applied)
        {
            self.changed.insert(path.clone());
            self.known.insert(path, known);
            self.clean_at = None;
        }
    }
}
