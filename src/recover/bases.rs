//! The copies in git and on the disk from which a file's recorded changes can be replayed.
//!
//! A base is right only together with a moment at which the file was just that. Say that a session edits `a.py` at 10:00,
//! runs `git add a.py` at 10:01, edits it again at 10:02, commits at 10:03, and discards its changes at 10:05. The commit holds
//! the file of 10:01, so the replay starts there, and not at the commit.

use anyhow::Result;
use chrono::TimeDelta;

use super::event::{Aside, AsideKind, Event, Happening, Moment, is_true_copy};
use super::known::Base;
use super::past::{File, MEMORY};
use super::version::{Bytes, Form, Remark, Source};
use crate::effects::{self, HeadMove};
use crate::git::{Blob, CommittedFile, Mode};
use crate::model::Timestamp;

/// A copy of unknown age is tried at this many of the latest starts of sessions.
const MAX_STARTS: usize = 6;
/// Git notes a call's work within this time of the call, the wait for approval included.
const CALL_TIME: TimeDelta = TimeDelta::minutes(10);
/// Git's times are whole seconds.
const GIT_TICK: TimeDelta = TimeDelta::seconds(1);

/// A base, with the moments at which it may have been the file. A later one counts only if the changes contradict the earlier.
pub struct Candidate {
    pub base: Base,
    pub starts: Vec<Moment>,
}

pub fn form_of(mode: Mode) -> Form {
    match mode {
        Mode::Plain => Form::Plain,
        Mode::Executable => Form::Executable,
        Mode::Link => Form::Link,
    }
}

/// What the file held right after the call at `moment`, if a transcript shows that before the next change.
pub fn seen_after(file: File<'_>, moment: Moment) -> Option<Bytes> {
    events_after(file, moment).find_map(|event| file.copy_in(event))
}

/// The same, unless a tool hid its line ends in a project where that matters.
fn surely_seen_after(file: File<'_>, moment: Moment) -> Option<Bytes> {
    let is_plain_project = || {
        let oddities = file.past.oddities_near(file.path, moment.time);
        !oddities.has_crlf
            && !oddities.has_outer_blanks
            && !crate::model::path::has_drive(file.path)
    };
    let mut sure = events_after(file, moment).filter(|event| {
        event
            .content()
            .is_some_and(|content| is_true_copy(content) || is_plain_project())
    });
    sure.find_map(|event| file.copy_in(event))
}

fn events_after(file: File<'_>, moment: Moment) -> impl Iterator<Item = &Event> {
    let later = file
        .from(moment)
        .iter()
        .skip_while(move |event| event.at.call == moment.call);
    // An agent notices what its own discard did.
    let later = later.filter(|event| !matches!(event.what, Happening::ChangedOutside));
    later.take_while(|event| !event.is_mutation() && !event.is_about_tree())
}

/// The candidates for the file just before `until`, the most telling first.
pub fn candidates(
    file: File<'_>,
    until: Moment,
    committed: Option<CommittedFile>,
) -> Result<Vec<Candidate>> {
    let earliest = until.time.shifted(-MEMORY).unwrap_or_default();
    let since = committed
        .as_ref()
        .and_then(|committed| committed.since?.shifted(-CALL_TIME));
    let log = GitLog::of(
        file,
        Moment::at(
            since
                .map_or(earliest, |since| since.min(earliest))
                .max(until.time.shifted(-MEMORY * 8).unwrap_or_default()),
        ),
        until,
    )?;
    let mut of_call = file
        .from(until)
        .iter()
        .take_while(|event| event.at.call == until.call);
    let source = of_call.find_map(|event| match &event.what {
        Happening::Discarded { source, .. } => Some(source),
        _ => None,
    });
    let is_committed = |bytes: &[u8]| {
        committed
            .as_ref()
            .is_some_and(|committed| committed.since.is_some() && committed.blob.bytes == bytes)
    };
    let mut found = Vec::new();
    let staged = file
        .past
        .repository(file.path)
        .and_then(|repository| repository.staged(file.path));
    match staged {
        // The index says when the file that it holds was last written. A moved file keeps its time, so that says nothing.
        Some((blob, written)) if written < until.time => {
            let has_arrived = file
                .from(until)
                .iter()
                .any(|event| matches!(event.what, Happening::Arrived { .. }));
            if written > Timestamp::default() && !has_arrived {
                found.push(from_git(&blob, vec![Moment::at(written)]));
            }
        }
        // A discard wrote the file from the index, and so gave its entry a new time.
        Some((blob, _))
            if source == Some(&effects::Source::Index)
                && !is_committed(&blob.bytes)
                && is_left_alone(file, until)? =>
        {
            found.push(from_git(&blob, log.starts_for_index(file, until)));
        }
        // The index outlives a plain removal.
        Some((blob, _))
            if source.is_none()
                && committed.is_none()
                && file.past.written_at(file.path).is_none() =>
        {
            found.push(from_git(&blob, Vec::new()))
        }
        _ => {}
    }
    if let Some(committed) = &committed {
        found.push(from_git(
            &committed.blob,
            log.starts_for_commit(file, committed.since, until),
        ));
    }
    let starts = match source {
        Some(effects::Source::Index) => log.starts_for_index(file, until),
        Some(effects::Source::Head) => log.starts_for_commit(file, None, until),
        _ => Vec::new(),
    };
    if !starts.is_empty() {
        let on_disk = if is_left_alone(file, until)? {
            file.past.on_disk(file.path)
        } else {
            None
        };
        for (name, bytes) in [
            (
                "the file as git restored it",
                surely_seen_after(file, until),
            ),
            ("the file on disk", on_disk),
        ] {
            if let Some(bytes) = bytes.filter(|bytes| !is_committed(bytes)) {
                let base = Base {
                    at: until,
                    bytes,
                    form: Form::Plain,
                    source: Source::Transcript,
                    name,
                    doubt: None,
                };
                found.push(Candidate {
                    base,
                    starts: starts.clone(),
                });
            }
        }
    }
    // Without any such moment, git's copy is still worth having.
    for candidate in found
        .iter_mut()
        .filter(|candidate| candidate.starts.is_empty())
    {
        candidate.starts = vec![log.latest_reset().unwrap_or(Moment::at(earliest)), until];
        candidate.base.doubt = Some(Remark::UnknownStart);
    }
    Ok(found)
}

fn from_git(blob: &Blob, starts: Vec<Moment>) -> Candidate {
    let bytes = blob.bytes.as_slice().into();
    Candidate {
        base: Base {
            at: Moment::default(),
            bytes,
            form: form_of(blob.mode),
            source: Source::Git,
            name: "git's copy",
            doubt: None,
        },
        starts,
    }
}

/// Whether nothing on record has changed the file or its entry in the index since the call at `moment`.
fn is_left_alone(file: File<'_>, moment: Moment) -> Result<bool> {
    let is_later = |at: &Moment| at.call != moment.call;
    let is_change = |event: &Event| match &event.what {
        Happening::Discarded { source, .. } => *source != effects::Source::Index,
        Happening::ChangedOutside => false,
        _ => {
            event.is_change()
                || matches!(
                    event.what,
                    Happening::Stashed { .. } | Happening::Unstashed { .. }
                )
        }
    };
    if file
        .from(moment)
        .iter()
        .any(|event| is_later(&event.at) && is_change(event))
    {
        return Ok(false);
    }
    let asides = file
        .past
        .asides(file.path, moment..Moment::end_of(Timestamp::now()))?;
    let may_change = |aside: &Aside| {
        matches!(
            aside.kind,
            AsideKind::MayChange | AsideKind::Switches | AsideKind::MovesHead | AsideKind::Unstages
        )
    };
    Ok(!asides
        .iter()
        .any(|aside| is_later(&aside.at) && may_change(aside)))
}

/// What one command did to the file on disk, in the index and in `HEAD`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sync {
    /// The index takes the file.
    Stage,
    /// The index takes `HEAD`.
    Unstage,
    /// `HEAD` takes the index.
    CommitIndex,
    /// Both take the file.
    CommitFile,
    /// The file takes the index.
    FromIndex,
    /// The file and the index take `HEAD`, which may have moved.
    FromHead,
    /// The file and the index take some other version.
    FromElsewhere,
    /// `HEAD` moves. If the file differs between the two commits, it is as in the new one.
    Switch,
    /// `HEAD` moves, and the file stays.
    MoveHead,
}

/// The git commands that bore on a file, each with the moment just after it and whether it surely ran.
struct GitLog(Vec<(Moment, Sync, bool)>);

impl GitLog {
    fn of(file: File<'_>, since: Moment, until: Moment) -> Result<Self> {
        let mut log = Vec::new();
        for aside in file.past.asides(file.path, since..until)? {
            let sync = match aside.kind {
                AsideKind::Stages => Sync::Stage,
                AsideKind::Unstages => Sync::Unstage,
                AsideKind::CommitsIndex => Sync::CommitIndex,
                AsideKind::CommitsFile => Sync::CommitFile,
                AsideKind::Switches => Sync::Switch,
                AsideKind::MovesHead => Sync::MoveHead,
                AsideKind::MayChange | AsideKind::Pause | AsideKind::Unsearched => continue,
            };
            log.push((aside.at.next(), sync, aside.is_certain));
        }
        for event in file.before(until).iter().filter(|event| event.at >= since) {
            let sync = match &event.what {
                Happening::Discarded {
                    source: effects::Source::Index,
                    ..
                } => Sync::FromIndex,
                Happening::Discarded {
                    source: effects::Source::Head,
                    ..
                }
                | Happening::Stashed { reaches: true, .. } => Sync::FromHead,
                Happening::Discarded {
                    head: HeadMove::Stays,
                    ..
                } => Sync::FromElsewhere,
                Happening::Discarded { .. } => Sync::FromHead,
                _ => continue,
            };
            log.push((event.at.next(), sync, event.is_certain));
        }
        log.sort_by_key(|(at, ..)| *at);
        Ok(Self(log))
    }

    fn latest_reset(&self) -> Option<Moment> {
        let is_reset =
            |sync| matches!(sync, Sync::FromIndex | Sync::FromHead | Sync::FromElsewhere);
        self.0
            .iter()
            .rfind(|(_, sync, is_certain)| *is_certain && is_reset(*sync))
            .map(|(at, ..)| *at)
    }

    /// When the file was last what the index held at `until`.
    fn starts_for_index(&self, file: File<'_>, until: Moment) -> Vec<Moment> {
        for (at, sync, is_certain) in self.0.iter().rev() {
            match sync {
                Sync::CommitIndex => {}
                Sync::Unstage | Sync::MoveHead => return Vec::new(),
                // A switch keeps uncommitted changes. If there were any, the replay doubts it.
                Sync::Switch
                    if file.before(*at).iter().any(|event| {
                        event.is_change() && at.time.utc() - event.at.time.utc() < CALL_TIME
                    }) => {}
                Sync::Stage | Sync::CommitFile if !is_certain => {
                    return [
                        Self(
                            self.0
                                .iter()
                                .filter(|(other, ..)| other < at)
                                .copied()
                                .collect(),
                        )
                        .starts_for_index(file, *at),
                        vec![*at],
                    ]
                    .concat();
                }
                _ if *is_certain => return vec![*at],
                _ => {}
            }
        }
        starts_of_sessions(file, until)
    }

    /// When the file was last what `HEAD` held at `until`. `since` is when `HEAD` got that version, if git tells.
    fn starts_for_commit(
        &self,
        file: File<'_>,
        since: Option<Timestamp>,
        until: Moment,
    ) -> Vec<Moment> {
        let end_of_tick = since.map(|since| since.shifted(GIT_TICK).unwrap_or(since));
        let arrived = end_of_tick.map_or(0, |end| self.0.partition_point(|(at, ..)| at.time < end));
        let mut starts = match since.zip(end_of_tick) {
            Some((since, end)) => self.starts_at_arrival(file, arrived, [since, end]),
            None => starts_of_sessions(file, until),
        };
        let mut staged = None;
        // `git reset --soft` moves `HEAD` alone, and then gives no start.
        let mut is_index_head = !starts.is_empty();
        for (at, sync, is_certain) in &self.0[arrived..] {
            match (sync, is_certain) {
                (Sync::Stage, _) => {
                    staged = is_certain.then_some(*at);
                    is_index_head = false;
                }
                // Where git tells that `HEAD` kept its version, a commit of the file shows that it had no changes.
                (Sync::CommitIndex, true) if since.is_some() || staged.is_some() => {
                    starts = staged.take().map_or(starts, |at| vec![at]);
                    is_index_head = true;
                }
                (Sync::CommitFile | Sync::FromHead, true) => {
                    starts = vec![*at];
                    staged = None;
                    is_index_head = true;
                }
                (Sync::FromIndex, true) if is_index_head => starts = vec![*at],
                (Sync::FromIndex | Sync::FromElsewhere, true) => {
                    starts.clear();
                    staged = None;
                    is_index_head = false;
                }
                (Sync::Unstage, true) => {
                    staged = None;
                    is_index_head = true;
                }
                (Sync::MoveHead, _) if since.is_none() => starts.clear(),
                _ => {}
            }
        }
        starts
    }

    /// When the file was the version that `HEAD` got within `tick`. The first `count` commands came before the end of that.
    fn starts_at_arrival(&self, file: File<'_>, count: usize, tick: [Timestamp; 2]) -> Vec<Moment> {
        // If no call on record moved `HEAD`, a person did, and is taken to have committed the file as it was.
        let unrecorded = tick.map(Moment::at).to_vec();
        let moves_head = |(at, sync, _): &(Moment, Sync, bool)| {
            tick[0].utc() - at.time.utc() < CALL_TIME
                && !matches!(
                    sync,
                    Sync::Stage | Sync::Unstage | Sync::FromIndex | Sync::FromElsewhere
                )
        };
        let Some(index) = self.0[..count].iter().rposition(moves_head) else {
            return unrecorded;
        };
        let (at, sync, _) = self.0[index];
        let recorded = match sync {
            Sync::MoveHead => return Vec::new(),
            Sync::CommitIndex => Self(self.0[..index].to_vec()).starts_for_index(file, at),
            _ => vec![at],
        };
        if recorded.is_empty() {
            recorded
        } else {
            [recorded, unrecorded].concat()
        }
    }
}

/// With nothing known of git, each session may have found the file as git has it. The earliest comes first.
fn starts_of_sessions(file: File<'_>, until: Moment) -> Vec<Moment> {
    let events: Vec<&Event> = file
        .before(until)
        .iter()
        .filter(|event| !event.is_about_tree())
        .collect();
    let start_of = |run: &[&Event]| {
        let began = run[0]
            .family
            .map(|family| Moment::at(file.past.start_of(family)));
        let after_previous = file
            .before(run[0].at)
            .last()
            .map(|previous| previous.at.next());
        began
            .max(after_previous)
            .unwrap_or(run[0].at)
            .min(run[0].at)
    };
    let mut starts: Vec<Moment> = events
        .chunk_by(|one, next| one.family == next.family)
        .map(start_of)
        .collect();
    starts.drain(..starts.len().saturating_sub(MAX_STARTS));
    if starts.is_empty() {
        starts.push(until);
    }
    starts
}
