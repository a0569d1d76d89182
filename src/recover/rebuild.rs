//! The best version of a file at one moment: from the ledger alone, or with its changes replayed onto a copy from elsewhere.

use std::cell::Cell;

use anyhow::Result;
use chrono::TimeDelta;

use super::event::{AsideKind, Event, Happening, Moment};
use super::known::{Base, Presence};
use super::past::{File, MEMORY, Past};
use super::replay::{Found, replay};
use super::version::{Bytes, Form, Remark, Source, State, Version};
use crate::git::{Blob, Mode};
use crate::model::{Asset, Timestamp};

/// A file is followed back through this many moves and copies in all.
const MAX_MOVES: usize = 100;
/// A copy of unknown age is tried at this many of the latest commits and starts of sessions.
const MAX_STARTS: usize = 6;

pub fn form_of(mode: Mode) -> Form {
    match mode {
        Mode::Plain => Form::Plain,
        Mode::Executable => Form::Executable,
        Mode::Link => Form::Link,
    }
}

pub fn rebuild(file: File<'_>, until: Moment) -> Result<Found> {
    rebuild_within(file, until, &Cell::new(MAX_MOVES))
}

fn at_other_path(past: &dyn Past, path: &str, until: Moment, moves: &Cell<usize>) -> Result<Found> {
    match moves.replace(moves.get().saturating_sub(1)) {
        1.. => rebuild_within(File::new(past, path, &past.events(path)?), until, moves),
        0 => Ok(Found {
            version: Version::unknown(Vec::new()),
            presence: Presence::Unknown,
        }),
    }
}

fn rebuild_within(file: File<'_>, until: Moment, moves: &Cell<usize>) -> Result<Found> {
    let elsewhere = |path: &str, moment: Moment| at_other_path(file.past, path, moment, moves);
    let mut best = replay(file, until, None, &elsewhere)?;
    if best.presence == Presence::Absent
        || (best.version.state == State::Exact && best.version.source == Some(Source::Snapshot))
    {
        return Ok(best);
    }
    let committed = file
        .past
        .repository(file.path)
        .and_then(|repository| repository.committed(file.path, until.time));
    if let Some(committed) = &committed {
        if best.version.form == Form::Plain
            && committed.blob.mode == Mode::Executable
            && best.version.is_whole()
        {
            best.version.form = Form::Executable;
        }
        let is_later = committed.since > best.version.as_of
            && file
                .before(until)
                .iter()
                .rfind(|event| event.is_mutation())
                .is_none_or(|event| Some(event.at.time) < committed.since);
        let differs = || {
            best.version
                .whole_bytes()
                .is_some_and(|bytes| !is_same_text(&bytes, &committed.blob.bytes))
        };
        if best.version.state == State::Exact && is_later && differs() {
            best.version.doubt(Remark::CommittedOtherwise);
        }
    }
    if best.version.state <= State::Replayed {
        return Ok(best);
    }
    for base in bases(
        file,
        until,
        committed.map(|committed| (committed.blob, committed.since)),
    )? {
        let found = replay(file, until, Some(&base), &elsewhere)?;
        let (version, known) = (&found.version, &best.version);
        let is_bare = version.remarks.contains(&Remark::OnlyCommitted);
        // Only git's copy says anything without changes, and one that later lines contradict says less than those lines.
        if found.presence == Presence::Absent
            || version.remarks.iter().any(Remark::is_contradiction)
            || (is_bare && base.source != Source::Git)
        {
            continue;
        }
        if version.state < known.state
            || (version.state == known.state && version.as_of > known.as_of)
        {
            best = found;
        }
        if best.version.state <= State::Replayed {
            break;
        }
    }
    Ok(best)
}

/// Git may keep LF for a file that has CRLF, and tools hide both that and the last newline.
pub fn is_same_text(a: &[u8], b: &[u8]) -> bool {
    fn plain(bytes: &[u8]) -> impl Iterator<Item = &u8> {
        bytes.trim_ascii_end().iter().filter(|byte| **byte != b'\r')
    }
    plain(a).eq(plain(b))
}

/// What the file held right after the call at `moment`, if a transcript shows that before the next change.
pub fn seen_after(file: File<'_>, moment: Moment) -> Option<Bytes> {
    let later = file
        .from(moment)
        .iter()
        .skip_while(|event| event.at.call == moment.call);
    // An agent notices what its own discard did.
    let later = later.filter(|event| !matches!(event.what, Happening::ChangedOutside));
    later
        .take_while(|event| !event.is_mutation())
        .find_map(|event| file.copy_in(event))
}

fn bases(
    file: File<'_>,
    until: Moment,
    committed: Option<(Blob, Option<Timestamp>)>,
) -> Result<Vec<Base>> {
    let before = file.before(until);
    let is_reset = |event: &&Event| {
        matches!(
            event.what,
            Happening::Discarded {
                asset: Asset::Uncommitted,
                ..
            }
        )
    };
    let floor = before
        .iter()
        .rfind(is_reset)
        .map_or(Moment::default(), |event| event.at.next());
    let from_git = |blob: &Blob, at: Moment| Base {
        at: at.max(floor).min(until),
        bytes: blob.bytes.as_slice().into(),
        form: form_of(blob.mode),
        source: Source::Git,
        name: "git's copy",
    };
    let (mut dated, mut undated) = (Vec::new(), Vec::new());
    let staged = file
        .past
        .repository(file.path)
        .and_then(|repository| repository.staged(file.path));
    let is_discard = file
        .from(until)
        .iter()
        .take_while(|event| event.at.call == until.call)
        .any(|event| is_reset(&event));
    if let Some((blob, modified)) = staged {
        match modified < until.time {
            true => dated.push(from_git(&blob, Moment::at(modified))),
            // A discard wrote the file from the index, and so gave its entry a new time.
            false if is_discard || committed.is_none() => undated.push(from_git(&blob, floor)),
            false => {}
        }
    }
    match committed {
        // Git's times are whole seconds, so edits in the same second may lie on either side.
        Some((blob, Some(since))) => {
            let end = since.shifted(TimeDelta::seconds(1)).unwrap_or(since);
            dated.extend([since, end].map(|time| from_git(&blob, Moment::at(time))));
        }
        Some((blob, None)) => undated.push(from_git(&blob, floor)),
        None => {}
    }
    if is_discard {
        let restored = |name, bytes| Base {
            at: floor,
            bytes,
            form: Form::Plain,
            source: Source::Transcript,
            name,
        };
        undated.extend(
            seen_after(file, until).map(|bytes| restored("the file as git restored it", bytes)),
        );
        if !file
            .from(until)
            .iter()
            .any(|event| event.is_change() && !matches!(event.what, Happening::ChangedOutside))
        {
            undated.extend(
                file.past
                    .on_disk(file.path)
                    .map(|bytes| restored("the file on disk", bytes)),
            );
        }
    }
    if !undated.is_empty() {
        let starts = starts(file, floor, until)?;
        dated.extend(undated.iter().flat_map(|base| {
            starts.iter().map(|at| Base {
                at: *at,
                ..base.clone()
            })
        }));
    }
    Ok(dated)
}

/// The moments at which the file may last have been what git has, the earliest first.
fn starts(file: File<'_>, floor: Moment, until: Moment) -> Result<Vec<Moment>> {
    let events = &file.before(until)[file.before(floor).len().min(file.before(until).len())..];
    let mut starts: Vec<Moment> = events
        .chunk_by(|a, b| a.family == b.family)
        .map(|run| run[0].at)
        .collect();
    if let Some(recent) = events
        .iter()
        .find(|event| until.time.utc() - event.at.time.utc() < MEMORY)
    {
        let asides = file.past.asides(file.path, recent.at..until)?;
        starts.extend(
            asides
                .iter()
                .filter(|aside| matches!(aside.kind, AsideKind::Commits | AsideKind::Stages))
                .map(|aside| aside.at),
        );
    }
    starts.push(floor.min(until));
    starts.sort_unstable();
    starts.dedup_by_key(|start| file.before(*start).len());
    Ok(starts.split_off(starts.len().saturating_sub(MAX_STARTS)))
}
