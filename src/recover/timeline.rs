//! Turns the operations, sightings, hits and snapshots that bear on one file into its events.

use std::collections::HashSet;

use anyhow::Result;
use chrono::TimeDelta;

use super::commands::here_document;
use super::event::{Event, Happening, Moment};
use super::places::{ancestors, glob_covers, is_within, parent, respelled, spellings};
use super::records::{Records, Taken, Taking};
use super::version::Source;
use crate::detect::{RefKind, Target, TargetKind, lost_commits};
use crate::ledger::{Content, FileAction, Witness};
use crate::model::{Agent, Asset, CallId, Effect, Outcome, SessionId};
use crate::store::{self, PastHit, StoredOperation};

/// Within one step, a snapshot comes first, and then each operation after what it saw.
const FIRST_OPERATION: usize = 2;
const BACKUP_LAG: TimeDelta = TimeDelta::seconds(2);

/// In order. Of several machines that have the path, only `machine` counts, or else the one that touched it last.
pub fn events(records: &Records<'_>, file: &str, machine: Option<&str>) -> Result<Vec<Event>> {
    let mut timeline = Timeline {
        records,
        file,
        found: Vec::new(),
    };
    let hits = records.hits_over(parent(file))?;
    let regretted: HashSet<CallId> = hits
        .iter()
        .map(|taking| &taking.past)
        .filter(|past| past.is_listed && past.hit.takes(Asset::Lines))
        .map(|past| past.call)
        .collect();
    for place in [file].into_iter().chain(ancestors(file)) {
        for spelling in &spellings(place) {
            timeline.operations(
                &records.operations_at(spelling)?,
                spelling,
                &file[place.len()..],
                &regretted,
            )?;
        }
    }
    timeline.sightings()?;
    hits.iter().for_each(|taking| timeline.hit(taking));
    timeline.snapshots()?;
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
        let (removal, backup) = (&found[index - 1].1, &found[index].1);
        let is_soon = backup.at.time.utc() - removal.at.time.utc() < BACKUP_LAG;
        if is_soon
            && matches!(
                (&removal.what, &backup.what),
                (Happening::Removed, Happening::Seen(_, Source::Backup))
            )
        {
            let at = Moment {
                time: removal.at.time,
                ..backup.at
            };
            found[index].1.at = at;
        }
    }
    found.sort_by_key(|(_, event)| event.at);
}

pub fn stashes_named_by(past: &PastHit) -> Vec<String> {
    let lost = lost_commits(past.output.as_deref().unwrap_or_default());
    lost.iter()
        .filter(|lost| lost.held_by == RefKind::Stash)
        .map(|lost| lost.commit.to_owned())
        .collect()
}

struct Timeline<'a> {
    records: &'a Records<'a>,
    file: &'a str,
    found: Vec<(Option<SessionId>, Event)>,
}

impl Timeline<'_> {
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

    /// `rest` leads from `place`, which the operations name, to the file.
    fn operations(
        &mut self,
        all: &[StoredOperation],
        place: &str,
        rest: &str,
        regretted: &HashSet<CallId>,
    ) -> Result<()> {
        let is_named = rest.is_empty();
        for of_call in all.chunk_by(|a, b| a.call == b.call) {
            let StoredOperation {
                call,
                time,
                outcome,
                ..
            } = of_call[0];
            let moves_files = |stored: &StoredOperation| {
                matches!(
                    stored.operation.action,
                    FileAction::Delete | FileAction::Move { .. } | FileAction::Copy { .. }
                )
            };
            if outcome == Outcome::Blocked || !(is_named || of_call.iter().any(moves_files)) {
                continue;
            }
            let command = self.records.command(call)?;
            // A tool that fails changes nothing, but a command may fail after it has done a part of its work.
            if outcome == Outcome::Failed && command.is_none() {
                for edits in of_call
                    .iter()
                    .filter_map(|stored| stored.operation.edits)
                    .filter(|_| is_named)
                {
                    self.add(
                        Some(call.session()),
                        Moment::start_of(time, call),
                        true,
                        Happening::Refused(edits),
                    );
                }
                continue;
            }
            let cuts_line_end = command.is_none()
                && self
                    .records
                    .session(call.session())
                    .is_some_and(|session| session.agent == Agent::CLAUDE);
            let has_steps =
                |past: &&store::PastCommand| past.command.text.contains(['&', ';', '\n', '|']);
            let parsed = command
                .as_ref()
                .filter(has_steps)
                .map(|past| self.records.parsed(past))
                .transpose()?;
            for (
                index,
                StoredOperation {
                    operation,
                    position,
                    ..
                },
            ) in of_call.iter().enumerate()
            {
                let nth = of_call[..index]
                    .iter()
                    .filter(|earlier| {
                        earlier.operation.action == operation.action
                            && earlier.operation.path == operation.path
                    })
                    .count();
                let offset = parsed
                    .as_ref()
                    .map_or(0, |parsed| parsed.offset_of(operation, nth));
                let at = Moment {
                    time,
                    call: Some(call),
                    offset,
                    position: FIRST_OPERATION + 2 * *position as usize,
                };
                let elsewhere = |other: &str| respelled(&format!("{other}{rest}"), self.file);
                let is_own = operation.path == place;
                let what = match &operation.action {
                    FileAction::Move { to } if *to == operation.path => None,
                    FileAction::Move { to } if is_own => Some(Happening::MovedTo(elsewhere(to))),
                    FileAction::Move { .. } => Some(Happening::Arrived {
                        from: elsewhere(&operation.path),
                        is_named,
                    }),
                    FileAction::Copy { from } => Some(Happening::Arrived {
                        from: elsewhere(from),
                        is_named,
                    }),
                    FileAction::Delete => Some(Happening::Removed),
                    _ if !is_named => None,
                    FileAction::Read => None,
                    FileAction::Diff { .. } if operation.before == Content::Absent => None,
                    FileAction::Diff { old_blob, new_blob } => Some(Happening::Diffed {
                        old_blob: old_blob.clone(),
                        new_blob: new_blob.clone(),
                        hunks: operation.edits,
                    }),
                    FileAction::Write => {
                        let text = command
                            .as_ref()
                            .filter(|_| operation.after.bytes().is_none())
                            .map(|past| past.command.text.as_str());
                        let template = text
                            .and_then(|text| here_document(text, offset))
                            .map(Into::into);
                        Some(Happening::Written {
                            after: operation.after.clone(),
                            template,
                        })
                    }
                    FileAction::Edit => Some(Happening::Edited {
                        edits: operation.edits,
                        after: operation.after.clone(),
                        is_loss: regretted.contains(&call),
                        cuts_line_end,
                    }),
                };
                let is_certain = outcome == Outcome::Ok;
                if is_named && is_own && operation.before != Content::Unknown {
                    self.add(
                        Some(call.session()),
                        at,
                        true,
                        Happening::Seen(operation.before.clone(), Source::Transcript),
                    );
                }
                if let Some(what) = what {
                    self.add(Some(call.session()), at.next(), is_certain, what);
                }
            }
        }
        Ok(())
    }

    fn sightings(&mut self) -> Result<()> {
        for stored in store::sightings_at(self.records.db, self.file)? {
            let (session, at, content) = (
                Some(stored.session),
                Moment::at(stored.time),
                stored.sighting.content,
            );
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

    fn hit(
        &mut self,
        Taking {
            past,
            targets,
            reported,
        }: &Taking,
    ) {
        let (hit, file, places) = (&past.hit, self.file, &self.records.places);
        let (session, is_ok) = (Some(past.call.session()), past.outcome == Outcome::Ok);
        let at = Moment {
            time: past.time,
            call: Some(past.call),
            offset: hit.span.start,
            position: FIRST_OPERATION,
        };
        if hit.takes(Asset::Stash)
            && hit
                .folder
                .as_deref()
                .is_some_and(|folder| places.tree_covers(folder, file))
        {
            return self.add(
                session,
                at,
                is_ok,
                Happening::StashDropped(stashes_named_by(past).into()),
            );
        }
        let Some(asset) = [Asset::Uncommitted, Asset::Untracked, Asset::Files]
            .into_iter()
            .find(|asset| hit.takes(*asset))
        else {
            return;
        };
        let covers = |target: &Target| match target.kind {
            TargetKind::Tree if asset == Asset::Uncommitted => {
                places.tree_covers(&target.value, file)
            }
            TargetKind::Path | TargetKind::Tree => is_within(file, &target.value),
            TargetKind::Glob => glob_covers(&target.value, file),
            TargetKind::Remote | TargetKind::Unresolved | TargetKind::Name => false,
        };
        let covering = targets
            .iter()
            .enumerate()
            .filter(|(_, target)| covers(target));
        let Some((index, target)) = covering.min_by_key(|(_, target)| target.value != file) else {
            return;
        };
        let (is_certain, what) = match asset {
            _ if index < *reported => (true, Happening::Removed),
            Asset::Files
                if self
                    .found
                    .iter()
                    .any(|(_, event)| event.at.call == at.call && event.is_mutation()) =>
            {
                return;
            }
            Asset::Files if hit.effects.contains(&Effect::Removes(asset)) => (
                is_ok && target.kind == TargetKind::Glob && !target.value.contains("**"),
                Happening::Removed,
            ),
            Asset::Files if target.value == file => (
                false,
                Happening::Written {
                    after: Content::Present,
                    template: None,
                },
            ),
            Asset::Files => (false, Happening::Removed),
            _ => (
                is_ok,
                Happening::Discarded {
                    asset,
                    is_named: target.value == file,
                },
            ),
        };
        self.add(session, at, is_certain, what);
    }

    fn snapshots(&mut self) -> Result<()> {
        let snapshots = self.records.snapshots()?;
        let at = |taken: &Taken| Moment {
            call: taken.call,
            ..Moment::at(taken.time)
        };
        let saved = snapshots
            .files
            .get(self.file)
            .map_or(&[][..], Vec::as_slice);
        for (number, index) in saved {
            let taken = &snapshots.all[*number];
            let what = Happening::Saved {
                snapshot: taken.snapshot.clone(),
                index: *index,
                was_blocked: taken.was_blocked,
            };
            self.add(taken.call.map(CallId::session), at(taken), true, what);
        }
        for (number, taken) in snapshots
            .all
            .iter()
            .enumerate()
            .filter(|(_, taken)| !taken.was_blocked)
        {
            let left_out = taken
                .snapshot
                .left_out
                .iter()
                .find(|left| is_within(self.file, &left.path));
            if let Some(left) = left_out.filter(|_| saved.iter().all(|(own, _)| *own != number)) {
                self.add(
                    taken.call.map(CallId::session),
                    at(taken),
                    true,
                    Happening::LeftOut(left.reason),
                );
            }
        }
        Ok(())
    }
}
