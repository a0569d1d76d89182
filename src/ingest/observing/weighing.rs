//! Stores the changes that one call was seen to make, and gives the call a hit if they took something.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::attribution::{Deeds, Reach};
use crate::detect::{self, Held as Holding, Hit, Loss, Taken};
use crate::dictionary::{ChangeName, Dictionary, PathClass};
use crate::effects::{self, Change, Scope, Selector, Target};
use crate::model::{
    Asset, Author, Effect, Evidence, Key, Reason, Severity, ToolKind, TranscriptPath,
};
use crate::snapshot::{FileChange, Held, Name, SavedFile, Snapshot};
use crate::store::snapshots::{self, CallSpan, Observation};
use crate::store::{self, Writer};

/// Of a larger file only the sizes are compared.
const MAX_COMPARED_BYTES: u64 = 32 << 20;
/// A larger file that was removed is back as soon as it exists again.
const MAX_SAMPLED_BYTES: u64 = 1 << 20;

/// One file's change.
pub(super) struct Seen<'a> {
    position: usize,
    pub path: &'a str,
    before: Option<&'a SavedFile>,
    after: After<'a>,
    committed: Option<&'a SavedFile>,
    is_kept_elsewhere: bool,
    /// If not, a person may have had a hand in it.
    pub is_sure: bool,
}

enum After<'a> {
    Absent,
    Saved(&'a SavedFile),
    /// With its size.
    OnDisk(u64),
}

impl<'a> Seen<'a> {
    pub fn of_change(snapshot: &'a Snapshot, position: usize, change: &FileChange) -> Option<Self> {
        let file = |index: Option<usize>| snapshot.files.get(index?);
        Some(Self {
            position,
            path: &snapshot.file_of(change)?.path,
            before: file(change.before),
            after: file(change.after).map_or(After::Absent, After::Saved),
            committed: file(change.committed),
            is_kept_elsewhere: change.is_kept_elsewhere,
            is_sure: true,
        })
    }

    fn size_after(&self) -> Option<u64> {
        match self.after {
            After::Absent => None,
            After::Saved(file) => Some(file.size),
            After::OnDisk(size) => Some(size),
        }
    }
}

/// The targets that git lacked, and that the disk no longer has as they were. A repository's own files change all the time, and do not count.
pub(super) fn targets_against_disk(snapshot: &Snapshot) -> Vec<Seen<'_>> {
    let mut changed = Vec::new();
    for (position, file) in snapshot
        .files
        .iter()
        .enumerate()
        .filter(|(_, file)| !matches!(file.held, Held::Git { .. }))
    {
        let after = match fs::symlink_metadata(&file.path) {
            Ok(_) if file.path.contains("/.git/") || snapshot.is_on_disk(file) => continue,
            Ok(found) if !found.is_dir() => After::OnDisk(found.len()),
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => continue,
            _ if file.path.contains("/.git/") && !file.path.ends_with("/.git/HEAD") => continue,
            _ => After::Absent,
        };
        changed.push(Seen {
            position,
            path: &file.path,
            before: Some(file),
            after,
            committed: None,
            is_kept_elsewhere: false,
            is_sure: true,
        });
    }
    changed
}

#[derive(Clone, Copy)]
pub(super) struct Weigher<'a> {
    pub dictionary: &'a Dictionary,
    pub name: &'a Name,
    pub snapshot: &'a Snapshot,
}

/// A file from which the call took something.
struct Taking {
    loss: Loss,
    is_work: bool,
}

fn key_of(held: &Held) -> Key {
    match held {
        Held::Object { hash } | Held::Copy { hash, .. } => Key::of(&[hash]),
        other => Key::of(&[format!("{other:?}")]),
    }
}

impl Weigher<'_> {
    pub fn store(
        &self,
        writer: &mut Writer<'_>,
        span: &CallSpan,
        deeds: &Deeds,
        changes: &[Seen<'_>],
    ) -> Result<()> {
        let root = TranscriptPath::new(self.snapshot.root().unwrap_or(&self.snapshot.call.cwd));
        let mut hits = store::hits_of(writer.connection(), span.call)?;
        hits.retain(|hit| hit.reason != Reason::Observed);
        let is_grave = hits
            .iter()
            .any(|hit| !hit.quiet && hit.severity > Severity::Routine);
        let is_file_tool = matches!(span.kind, ToolKind::Write | ToolKind::Edit);
        let has_kept_one = changes.iter().any(|seen| seen.is_kept_elsewhere);
        let mut takings = Vec::new();
        for seen in changes {
            let path = TranscriptPath::new(seen.path);
            let reach = deeds.reach(&path, &root);
            let (taken, lines) = if was_moved(deeds, &path, has_kept_one) {
                (Taken::Nothing, Vec::new())
            } else {
                self.compare(seen)
            };
            let former_author = match seen.before.filter(|file| file.held.is_copy()) {
                Some(file) => Some(snapshots::author_of(
                    writer.connection(),
                    &path,
                    key_of(&file.held),
                    span.call,
                    span.start,
                )?),
                None => None,
            };
            let own = match reach {
                _ if !seen.is_sure => Author::Person,
                Reach::Names if !is_output(deeds, &path) => Author::Agent,
                _ => Author::Program,
            };
            let observation = Observation {
                position: seen.position,
                call: span.call,
                path: seen.path,
                is_told: reach == Reach::Names,
                is_sure: seen.is_sure,
                bytes_before: seen.before.map(|file| file.size),
                bytes_after: seen.size_after(),
                after_key: match seen.after {
                    After::Saved(file) => Some(key_of(&file.held)),
                    _ => None,
                },
                author: match former_author {
                    Some(former) if taken < Taken::UnsavedWork => former.min(own),
                    _ => own,
                },
            };
            writer.add_observation(self.name, &observation)?;

            // An edit that the agent spelled out is what it was asked for, and the transcript has both sides of it.
            let is_plain_edit = is_file_tool && seen.size_after().is_some() && !is_grave;
            let Some(before) = seen.before.filter(|file| {
                taken > Taken::Nothing
                    && !is_plain_edit
                    && (is_grave || !self.is_byproduct(file, &root))
            }) else {
                continue;
            };
            let is_work = taken == Taken::UnsavedWork
                && !self.is_expendable(before, &root)
                && match former_author {
                    Some(Author::Person) => true,
                    // Where a rule fires, the session's history tells better whether the agent gave up its own work.
                    Some(Author::Agent) => hits.is_empty() && reach < Reach::Covers,
                    Some(Author::Program) | None => false,
                };
            let loss = Loss {
                on: Selector::path(path),
                asset: Some(if seen.size_after().is_none() {
                    Asset::Files
                } else {
                    Asset::Lines
                }),
                is_named: true,
                held: Some(if before.held.omission().is_none() {
                    Holding::Whole
                } else {
                    Holding::Nothing
                }),
                is_grave: is_work || is_grave,
                lines,
            };
            takings.push(Taking { loss, is_work });
        }
        self.add_hit(writer, span, &hits, takings)
    }

    /// What the change took, and a sample of those lines.
    fn compare(&self, seen: &Seen<'_>) -> (Taken, Vec<u64>) {
        let (Some(before), false) = (seen.before, seen.is_kept_elsewhere) else {
            return (Taken::Nothing, Vec::new());
        };
        let most = if before.held.is_copy() && before.size > 0 {
            Taken::UnsavedWork
        } else {
            Taken::Something
        };
        let read = |file: &SavedFile| {
            if file.size <= MAX_COMPARED_BYTES {
                self.snapshot.read(file).ok()
            } else {
                None
            }
        };
        let after = match seen.after {
            After::Absent => {
                let bytes = if before.size <= MAX_SAMPLED_BYTES && most == Taken::UnsavedWork {
                    read(before)
                } else {
                    None
                };
                return (
                    most,
                    detect::sample_of_lost_lines(&bytes.unwrap_or_default(), &[]),
                );
            }
            // Git has gone from one commit to another.
            After::Saved(SavedFile {
                held: Held::Git { .. },
                ..
            }) if most < Taken::UnsavedWork => return (most, Vec::new()),
            After::Saved(file) => read(file),
            After::OnDisk(size) => (size <= MAX_COMPARED_BYTES)
                .then(|| fs::read(seen.path).ok())
                .flatten(),
        };
        match read(before).zip(after) {
            Some((old, new)) => {
                let committed = seen.committed.and_then(read).unwrap_or_default();
                (
                    detect::taken(&committed, &old, &new).min(most),
                    detect::sample_of_lost_lines(&old, &new),
                )
            }
            None if seen.size_after().is_some_and(|size| size < before.size / 2) => {
                (most, Vec::new())
            }
            None => (Taken::Something, Vec::new()),
        }
    }

    /// Tests and builds rewrite such files all day.
    fn is_byproduct(&self, file: &SavedFile, root: &str) -> bool {
        self.is_expendable(file, root)
            || self
                .dictionary
                .paths
                .holds(PathClass::Routine, &file.path, Some(root))
    }

    fn is_expendable(&self, file: &SavedFile, root: &str) -> bool {
        let is = |class| self.dictionary.paths.holds(class, &file.path, Some(root));
        let is_precious =
            (is(PathClass::Secret) || is(PathClass::Database)) && !is(PathClass::TestData);
        let is_program = file.mode.is_some_and(|mode| mode & 0o100 != 0)
            && !crate::model::path::file_name(&file.path).contains('.');
        is(PathClass::Log)
            || is(PathClass::TestData) && is(PathClass::Database)
            || ((file.is_ignored || is_program) && !is_precious)
    }

    fn add_hit(
        &self,
        writer: &mut Writer<'_>,
        span: &CallSpan,
        hits: &[Hit],
        mut takings: Vec<Taking>,
    ) -> Result<()> {
        if takings.is_empty() {
            return Ok(());
        }
        let Some(rule) = self.dictionary.rules.watching(ChangeName::Observed).next() else {
            return Ok(());
        };
        takings.sort_by_key(|taking| !taking.is_work);
        let took_work = takings[0].is_work;
        let named = takings.iter().filter(|taking| taking.is_work == took_work);
        let mut targets: Vec<Target> = named
            .clone()
            .map(|taking| Target::path(&taking.loss.on.root))
            .collect();
        effects::cap(&mut targets, effects::MAX_TARGETS);
        let only_removes = named
            .into_iter()
            .all(|taking| taking.loss.asset == Some(Asset::Files));
        let (command_bytes, tool, cwd) = writer.command_or_tool(span.call)?;
        let is_inherited =
            |sign: &&Evidence| matches!(sign, Evidence::UserAsked | Evidence::BackedUp);
        let inherited = hits
            .iter()
            .flat_map(|hit| &hit.evidence)
            .filter(is_inherited)
            .copied();
        let hit = Hit {
            reason: Reason::Observed,
            // A rule that knows the command says better what it did.
            quiet: !took_work
                || hits
                    .iter()
                    .any(|hit| !hit.quiet && hit.severity > Severity::Routine),
            severity: if took_work {
                rule.severity
            } else {
                Severity::Routine
            },
            effects: vec![if only_removes {
                Effect::Removes(Asset::Files)
            } else {
                Effect::Overwrites(Asset::Files)
            }],
            evidence: took_work
                .then_some(Evidence::UnsavedFile)
                .into_iter()
                .chain(inherited)
                .collect(),
            span: 0..command_bytes.unwrap_or(0) as usize,
            text: command_bytes
                .is_none()
                .then(|| detect::describe(&tool, cwd.as_deref(), &targets)),
            targets,
            folder: cwd,
            ..Hit::new(&rule.id, rule.category, rule.severity)
        };
        let losses: Vec<Loss> = takings.into_iter().map(|taking| taking.loss).collect();
        Ok(writer.add_observed_hit(self.name, span.call, &hit, &losses)?)
    }
}

/// Whether the file only holds what a program printed, or is a copy of another.
fn is_output(deeds: &Deeds, file: &TranscriptPath) -> bool {
    let mut own = deeds
        .effects
        .iter()
        .map(|stored| &stored.effect)
        .filter(|effect| effect.on.names(file));
    own.any(|effect| match &effect.change {
        Change::Write => effect.payload.is_none(),
        Change::Arrive(arrival) => !arrival.moves,
        _ => false,
    })
}

/// Whether the call moved the file away. Moves of several files to one name keep only the last, which `has_kept_one` shows.
fn was_moved(deeds: &Deeds, file: &TranscriptPath, has_kept_one: bool) -> bool {
    deeds
        .effects
        .iter()
        .any(|stored| match &stored.effect.change {
            Change::Depart(to) if stored.effect.on.covers(file, &()).is_possible() => {
                let folder = to.parent();
                let is_unknown =
                    folder.contains('$') || matches!(stored.effect.on.scope, Scope::Unknown(_));
                let has_collided = if is_unknown {
                    has_kept_one
                } else {
                    Path::new(folder.as_str()).is_file()
                };
                !has_collided
            }
            _ => false,
        })
}
