//! Turns the operations, effects, sightings and snapshots that bear on one file into its events.

use std::collections::BTreeSet;

use anyhow::Result;
use chrono::TimeDelta;

use super::event::{Event, Happening, Moment};
use super::records::{NearbyEffects, Records};
use super::version::Source;
use crate::effects::{Arrival, Certainty, Change, Coverage, GitChange, PathKind, Replaces, Scope};
use crate::ledger::{Content, ContentRef, Extent, Fidelity, FileAction, ToolStyle, Witness};
use crate::model::{CallId, Outcome, SessionId, Timestamp, TranscriptPath};
use crate::store::{self, StoredEffect, StoredOperation};

const BACKUP_LAG: TimeDelta = TimeDelta::seconds(2);

/// In order. Of several machines that have the path, only `machine` counts, or else the one that touched it last.
pub fn events(
    records: &Records<'_>,
    file: &TranscriptPath,
    machine: Option<&str>,
) -> Result<Vec<Event>> {
    let nearby = records.effects_near(file)?;
    let mut timeline = Timeline {
        records,
        file,
        nearby: &nearby,
        reads: Vec::new(),
        found: Vec::new(),
    };
    for stored in nearby.lists.iter().flat_map(|list| list.iter()) {
        timeline.effect(stored)?;
    }
    let effects = timeline.found.len();
    let mut rows = BTreeSet::new();
    for alias in &nearby.aliases {
        for place in alias.and_ancestors() {
            for row in records
                .path_rows(&place)?
                .iter()
                .filter(|row| rows.insert(**row))
            {
                timeline.operations(*row, &place, alias.below(&place).unwrap_or_default())?;
            }
        }
    }
    timeline.snapshots(effects)?;
    let mut found = timeline.found;
    found.sort_by_key(|(_, event)| event.at);
    put_late_backups_first(&mut found);
    let machine_of =
        |session: &Option<SessionId>| Some(records.session((*session)?)?.machine.as_str());
    let machine = machine.or_else(|| {
        found
            .iter()
            .rev()
            .find_map(|(session, _)| machine_of(session))
    });
    found.retain(|(session, _)| machine_of(session).is_none_or(|own| Some(own) == machine));
    Ok(found.into_iter().map(|(_, event)| event).collect())
}

/// An agent may date a backup when it has finished it, by when the next call has begun. A removed file cannot have been copied.
fn put_late_backups_first(found: &mut [(Option<SessionId>, Event)]) {
    for index in 1..found.len() {
        let removal = &found[index - 1].1;
        let backup = &found[index].1;
        let is_soon = backup.at.time.utc() - removal.at.time.utc() < BACKUP_LAG;
        if is_soon
            && matches!(
                (&removal.what, &backup.what),
                (
                    Happening::Removed { .. },
                    Happening::Seen(_, Source::Backup)
                )
            )
        {
            found[index].1.at = Moment {
                time: removal.at.time,
                ..backup.at
            };
        }
    }
    found.sort_by_key(|(_, event)| event.at);
}

struct Timeline<'a> {
    records: &'a Records<'a>,
    file: &'a TranscriptPath,
    nearby: &'a NearbyEffects,
    /// The effects that say where in a command the file was printed.
    reads: Vec<&'a StoredEffect>,
    found: Vec<(Option<SessionId>, Event)>,
}

impl<'a> Timeline<'a> {
    fn add(&mut self, session: Option<SessionId>, at: Moment, is_certain: bool, what: Happening) {
        let family = session.map(|session| self.records.family(session));
        self.found.push((
            session,
            Event {
                at,
                family,
                is_certain,
                what,
            },
        ));
    }

    fn effect(&mut self, stored: &'a StoredEffect) -> Result<()> {
        let effect = &stored.effect;
        let aliases = &self.nearby.aliases;
        let is_aside = matches!(
            effect.change,
            Change::Unknown
                | Change::Git(
                    GitChange::Stage { .. }
                        | GitChange::Unstage
                        | GitChange::Commit(_)
                        | GitChange::Switch
                        | GitChange::MoveHead
                        | GitChange::Create
                )
        );
        if is_aside {
            return Ok(());
        }
        let coverage = self.records.places.coverage(&effect.on, aliases);
        if coverage == Coverage::No {
            return Ok(());
        }
        let rest = aliases
            .iter()
            .find_map(|alias| alias.below(&effect.on.root))
            .unwrap_or_default();
        let is_named = effect.on.scope.is_path() && rest.is_empty();
        let mut is_certain = effect.certainty == Certainty::Certain && coverage == Coverage::Yes;
        let whole = |bytes| Content::Seen {
            bytes,
            extent: Extent::Whole,
            fidelity: Fidelity::EXACT,
        };
        let what = match &effect.change {
            Change::Read => {
                self.reads.push(stored);
                return Ok(());
            }
            Change::Write if is_named => Happening::Written {
                after: effect.payload.map_or(Content::Present, whole),
                template: None,
            },
            Change::WriteTemplate if is_named => Happening::Written {
                after: Content::Present,
                template: effect.payload,
            },
            Change::Edit | Change::Empty if is_named => Happening::Edited {
                edits: effect.payload,
                after: if effect.change == Change::Empty {
                    whole(ContentRef::EMPTY)
                } else {
                    Content::Unknown
                },
                is_loss: store::is_listed_for_lines(self.records.db, stored.call)?,
                cuts_line_end: false,
                may_change_ends: true,
            },
            Change::Remove { .. } | Change::Depart(_) | Change::Git(GitChange::Discard { .. })
                if effect.on.is_blank() =>
            {
                return Ok(());
            }
            Change::Remove { takes_folders, .. } => {
                let is_in_folder = match &effect.on.scope {
                    Scope::Glob(glob) => !glob.matches(rest),
                    scope => scope.is_path() && !is_named,
                };
                if is_in_folder && !takes_folders {
                    return Ok(());
                }
                Happening::Removed { is_named }
            }
            Change::Depart(to) if effect.on.scope.is_path() => {
                Happening::MovedTo(to.join(rest).with_home_of(self.file))
            }
            Change::Depart(to) => {
                Happening::MovedTo(to.parent().join(rest).with_home_of(self.file))
            }
            Change::Arrive(arrival) => match self.arrival(stored, arrival, rest)? {
                Some(arrived) => arrived,
                None => return Ok(()),
            },
            Change::Git(GitChange::Discard { source, head }) => Happening::Discarded {
                source: source.clone(),
                head: *head,
                is_named,
            },
            Change::Git(GitChange::Clean { .. }) => Happening::Cleaned,
            Change::Git(GitChange::Stash { only, untracked }) => {
                let reach = only
                    .iter()
                    .map(|on| self.records.places.coverage(on, aliases))
                    .max()
                    .unwrap_or(Coverage::Yes);
                is_certain &= reach != Coverage::Maybe;
                Happening::Stashed {
                    reaches: reach.is_possible(),
                    takes_untracked: *untracked,
                }
            }
            Change::Git(GitChange::Unstash {
                position,
                drops,
                commit,
            }) => Happening::Unstashed {
                position: *position,
                drops: *drops,
                commit: commit.clone(),
            },
            Change::Git(GitChange::DropStash { position, commits }) => Happening::StashDropped {
                position: *position,
                commits: commits.as_slice().into(),
            },
            // What reaches the file in any other way is an aside.
            _ => return Ok(()),
        };
        self.add(
            Some(stored.call.session()),
            Moment::before_step(stored.time, stored.call, stored.position).next(),
            is_certain,
            what,
        );
        Ok(())
    }

    /// None if the source is not known, or the effect rests on a reading of its destination that turns out to be wrong.
    fn arrival(
        &self,
        stored: &StoredEffect,
        arrival: &Arrival,
        rest: &str,
    ) -> Result<Option<Happening>> {
        let on = &stored.effect.on;
        let Some(from) = arrival.source_of(on, rest) else {
            return Ok(None);
        };
        let mut is_placed = true;
        if let Some(assumption) = arrival.assumes {
            let destination = if assumption.is_folder {
                on.root.parent()
            } else {
                on.root.clone()
            };
            match self.kind_at(&destination.with_home_of(self.file), stored.time)? {
                Some(kind) if (kind == PathKind::Folder) != assumption.is_folder => {
                    return Ok(None);
                }
                Some(_) => {}
                // A folder that is moved to a name of which nothing is known is taken to be renamed.
                None => is_placed = assumption.is_likely && !rest.is_empty(),
            }
        }
        let is_named = on.scope.is_path() && rest.is_empty();
        Ok(Some(Happening::Arrived {
            from: from.with_home_of(self.file),
            is_named,
            replaces: arrival.replaces,
            is_placed,
            is_optional: stored.effect.certainty == Certainty::Possible,
        }))
    }

    /// What any session, git or the disk shows to have been at `place` before `time`.
    fn kind_at(&self, place: &TranscriptPath, time: Timestamp) -> Result<Option<PathKind>> {
        let mut known = store::paths_copied(self.records.db, place, time)?;
        if known.is_empty()
            && let Some(repository) = self.records.places.repository(&place.parent())
        {
            if repository.committed(place, time).is_some() {
                return Ok(Some(PathKind::File));
            }
            known.extend(
                repository
                    .files_within(place, time)
                    .first()
                    .map(|file| TranscriptPath::new(file)),
            );
        }
        // A folder is hardly ever replaced by a file of the same name.
        if known.is_empty() && std::path::Path::new(place.as_str()).is_file() {
            return Ok(Some(PathKind::File));
        }
        Ok(known.last().map(|file| {
            if file.is(place) {
                PathKind::File
            } else {
                PathKind::Folder
            }
        }))
    }

    /// The operations at one spelling of `place`, from which `rest` leads to the file.
    fn operations(&mut self, row: i64, place: &TranscriptPath, rest: &str) -> Result<()> {
        let is_named = rest.is_empty();
        for stored in self
            .records
            .operations_at(row)?
            .iter()
            .filter(|stored| stored.outcome != Outcome::Blocked)
        {
            let StoredOperation {
                call,
                time,
                outcome,
                operation,
                ..
            } = stored;
            let session = Some(call.session());
            // A tool that fails changes nothing, but a command may fail after it has done a part of its work.
            if *outcome == Outcome::Failed && !stored.is_of_command {
                if let Some(edits) = operation.edits
                    && is_named
                {
                    self.add(
                        session,
                        Moment::start_of(*time, *call),
                        true,
                        Happening::Refused(edits),
                    );
                }
                continue;
            }
            let Some(at) = self.moment_of(stored) else {
                continue;
            };
            let is_own = TranscriptPath::new(&operation.path).is(place);
            if is_named && is_own && operation.before != Content::Unknown {
                self.add(
                    session,
                    at,
                    true,
                    Happening::Seen(operation.before.clone(), Source::Transcript),
                );
            }
            if let Some(what) = self.happening(stored, is_own, rest)? {
                self.add(session, at.next(), *outcome == Outcome::Ok, what);
            }
        }
        if is_named {
            self.sightings(row)?;
        }
        Ok(())
    }

    /// None for what a command printed, if that turns out not to be the file.
    fn moment_of(&self, stored: &StoredOperation) -> Option<Moment> {
        let is_diff = matches!(stored.operation.action, FileAction::Diff { .. });
        let mut reads = self
            .reads
            .iter()
            .filter(|read| read.call == stored.call && read.effect.on.is_wide() == is_diff);
        match reads.next() {
            Some(read) if read.effect.certainty == Certainty::Possible => None,
            Some(read) => Some(Moment::before_step(stored.time, stored.call, read.position)),
            None => Some(Moment::before_step(
                stored.time,
                stored.call,
                stored.position,
            )),
        }
    }

    /// `is_own`: the operation is of the file or a folder above it, and does not move something there.
    fn happening(
        &self,
        stored: &StoredOperation,
        is_own: bool,
        rest: &str,
    ) -> Result<Option<Happening>> {
        let operation = &stored.operation;
        let is_named = rest.is_empty();
        let elsewhere = |other: &str| {
            TranscriptPath::new(other)
                .join(rest)
                .with_home_of(self.file)
        };
        let arrived = |from: &str| Happening::Arrived {
            from: elsewhere(from),
            is_named,
            replaces: Replaces::Always,
            is_placed: true,
            is_optional: false,
        };
        Ok(Some(match &operation.action {
            FileAction::Move { to } if elsewhere(to).is(&elsewhere(&operation.path)) => {
                return Ok(None);
            }
            FileAction::Move { to } if is_own => Happening::MovedTo(elsewhere(to)),
            FileAction::Move { .. } => arrived(&operation.path),
            FileAction::Copy { from } => arrived(from),
            FileAction::Delete => Happening::Removed { is_named },
            _ if !is_named => return Ok(None),
            FileAction::Read => return Ok(None),
            FileAction::Diff { .. } if operation.before == Content::Absent => return Ok(None),
            FileAction::Diff { old_blob, new_blob } => Happening::Diffed {
                old_blob: old_blob.clone(),
                new_blob: new_blob.clone(),
                hunks: operation.edits,
            },
            FileAction::Write => Happening::Written {
                after: operation.after.clone(),
                template: None,
            },
            FileAction::Edit => Happening::Edited {
                edits: operation.edits,
                after: operation.after.clone(),
                is_loss: store::is_listed_for_lines(self.records.db, stored.call)?,
                cuts_line_end: operation.style == ToolStyle::CutsLineEnd,
                may_change_ends: stored.is_of_command || operation.style == ToolStyle::Patch,
            },
        }))
    }

    fn sightings(&mut self, row: i64) -> Result<()> {
        for stored in store::sightings_at(self.records.db, row)? {
            let session = Some(stored.session);
            let at = Moment::at(stored.time);
            let content = stored.sighting.content;
            match stored.sighting.witness {
                Witness::OutsideChange if content.bytes().is_none() => {
                    self.add(session, at, true, Happening::ChangedOutside)
                }
                Witness::Backup if content == Content::Absent => {}
                Witness::Backup => self.add(
                    session,
                    at.next().next(),
                    true,
                    Happening::Seen(content, Source::Backup),
                ),
                _ => self.add(
                    session,
                    at.next(),
                    true,
                    Happening::Seen(content, Source::Transcript),
                ),
            }
        }
        Ok(())
    }

    /// The first `effects` of the events so far are those of commands.
    fn snapshots(&mut self, effects: usize) -> Result<()> {
        let mut told = Vec::new();
        for (index, (_, event)) in self.found.iter().enumerate() {
            let is_vague = event.is_about_tree()
                || matches!(
                    event.what,
                    Happening::ChangedOutside | Happening::Edited { edits: None, .. }
                );
            if event.is_certain && event.is_mutation() && !is_vague {
                let removes =
                    !event.is_change() && !matches!(event.what, Happening::Discarded { .. });
                told.push(Told {
                    at: event.at,
                    removes,
                    is_by_command: index < effects,
                });
            }
        }
        for (at, what) in self.records.snapshots()?.sights_of(&self.nearby.aliases) {
            let session = at.call.map(CallId::session);
            let Happening::Observed(seen) = &what else {
                self.add(session, at, true, what);
                continue;
            };
            // A transcript that tells of the change says more than that there was one.
            let within = || {
                told.iter()
                    .filter(|told| (seen.since..seen.until).contains(&told.at))
            };
            if !within().any(|told| told.removes == seen.is_removal) {
                self.add(session, at, true, what);
            } else if seen.is_sure
                && !seen.is_removal
                && within().all(|told| told.is_by_command && told.at.call == at.call)
            {
                self.add(session, at, true, Happening::Witnessed(seen.clone()));
            }
        }
        Ok(())
    }
}

/// A change that a transcript is certain of.
struct Told {
    at: Moment,
    removes: bool,
    is_by_command: bool,
}
