//! The best version of a file at one moment: from the ledger alone, or with its changes replayed onto a copy from elsewhere.

use std::cell::Cell;

use anyhow::Result;
use chrono::TimeDelta;

use super::bases::{self, Candidate};
use super::event::{AsideKind, Happening, Moment};
use super::known::{Base, Presence};
use super::line_ends::has_crlf;
use super::past::File;
use super::replay::{Elsewhere, Found, replay};
use super::version::{Body, Form, Remark, Source, State, Version};
use crate::git::{CommittedFile, Mode};
use crate::ledger::Fidelity;
use crate::model::{CallId, TranscriptPath, path};

/// A file is followed back through this many moves and copies in all.
const MAX_MOVES: usize = 100;
/// So far back, an unexplained change casts doubt on later copies.
const RECENT_EVENTS: usize = 12;
const RECENT_TIME: TimeDelta = TimeDelta::hours(1);

pub fn rebuild(file: File<'_>, until: Moment) -> Result<Found> {
    let mut found = rebuild_within(file, until, &Cell::new(MAX_MOVES))?;
    if found.hidden != Fidelity::EXACT && found.version.state <= State::Replayed {
        let mut oddities = file.past.oddities_near(file.path, until.time);
        oddities.has_crlf |= has_crlf(&found.version.whole_bytes().unwrap_or_default());
        let may_have_crlf = oddities.has_crlf || path::has_drive(file.path);
        // A trimmed output hides how the last line ends, which need not be as the others do.
        let may_have_odd_edges = oddities.has_outer_blanks || oddities.has_crlf;
        if found.is_odd
            || (found.hidden.hides_line_ends && may_have_crlf)
            || (found.hidden.hides_final_newline && may_have_odd_edges)
        {
            found.version.doubt(Remark::EndsHidden(true));
        } else {
            found.version.remarks.push(Remark::EndsHidden(false));
        }
    }
    let is_seen_by_call =
        found.version.as_of >= Some(until.time) && until.call != Some(CallId(i64::MAX));
    if found.version.state <= State::Replayed
        && found.version.source == Some(Source::Transcript)
        && !is_seen_by_call
        && changes_by_itself(file, until)?
    {
        found.version.doubt(Remark::ChangesByItself);
    }
    Ok(found)
}

/// Whether the latest copies keep differing with nothing between them to explain it, as those of a log that is still growing do.
fn changes_by_itself(file: File<'_>, until: Moment) -> Result<bool> {
    let before = file.before(until);
    let mut changes = 0;
    for pair in before[before.len().saturating_sub(RECENT_EVENTS)..].windows(2) {
        let [earlier, later] = pair else { continue };
        if !matches!(later.what, Happening::Seen(..))
            || !earlier.is_certain
            || until.time.utc() - earlier.at.time.utc() > RECENT_TIME
        {
            continue;
        }
        let copies = file.copy_in(earlier).zip(file.copy_in(later));
        if copies
            .is_some_and(|(old, new)| !is_same_text(old.trim_ascii_start(), new.trim_ascii_start()))
            && !file.has_aside(
                &[
                    AsideKind::MayChange,
                    AsideKind::Switches,
                    AsideKind::Pause,
                    AsideKind::Unsearched,
                ],
                earlier.at,
                later.at,
            )?
        {
            changes += 1;
        }
    }
    // One such change is mostly an edit by hand.
    Ok(changes > 1)
}

fn rebuild_within(file: File<'_>, until: Moment, moves: &Cell<usize>) -> Result<Found> {
    let elsewhere = |path: &TranscriptPath, moment: Moment| match moves
        .replace(moves.get().saturating_sub(1))
    {
        1.. => rebuild_within(
            File::new(file.past, path, &file.past.events(path)?),
            moment,
            moves,
        ),
        0 => Ok(Found::new(Version::unknown(Vec::new()), Presence::Unknown)),
    };
    let mut best = replay(file, until, None, &elsewhere)?;
    if best.presence == Presence::Absent
        || (best.version.state == State::Exact && best.version.source == Some(Source::Snapshot))
    {
        return Ok(best);
    }
    let committed = file.committed(until.time);
    if let Some(committed) = &committed {
        compare_with_commit(file, until, committed, &mut best.version);
    }
    if best.version.state <= State::Replayed {
        return Ok(best);
    }
    for candidate in bases::candidates(file, until, committed)? {
        let Some(found) = replay_onto(file, until, candidate, &elsewhere)? else {
            continue;
        };
        let is_newer =
            found.version.state == best.version.state && found.version.as_of > best.version.as_of;
        if found.version.state < best.version.state || is_newer {
            best = Found {
                is_presence_in_doubt: best.is_presence_in_doubt || found.is_presence_in_doubt,
                ..found
            };
        }
        if best.version.state <= State::Replayed {
            break;
        }
    }
    if !best.version.is_whole()
        && let Some((blob, time)) = file.past.in_printed_commit(file.path, until.time)?
    {
        best.version = Version {
            state: State::Stale,
            source: Some(Source::Git),
            as_of: Some(time),
            form: bases::form_of(blob.mode),
            body: Some(Body::Held(blob.bytes.into())),
            remarks: vec![Remark::OnlyCommitted],
        };
    }
    Ok(best)
}

fn compare_with_commit(
    file: File<'_>,
    until: Moment,
    committed: &CommittedFile,
    version: &mut Version,
) {
    if version.form == Form::Plain && committed.blob.mode == Mode::Executable && version.is_whole()
    {
        version.form = Form::Executable;
    }
    let last_change = file.before(until).iter().rfind(|event| event.is_mutation());
    let is_later = committed.since > version.as_of
        && last_change.is_none_or(|event| Some(event.at.time) < committed.since);
    if version.state == State::Exact
        && is_later
        && version
            .whole_bytes()
            .is_some_and(|bytes| !is_same_text(&bytes, &committed.blob.bytes))
    {
        version.doubt(Remark::CommittedOtherwise);
    }
}

/// The file from the first of the candidate's starts that nothing contradicts.
fn replay_onto(
    file: File<'_>,
    until: Moment,
    candidate: Candidate,
    elsewhere: Elsewhere<'_>,
) -> Result<Option<Found>> {
    for at in candidate.starts {
        let base = Base {
            at: at.min(until),
            ..candidate.base.clone()
        };
        let found = replay(file, until, Some(&base), elsewhere)?;
        let remarks = &found.version.remarks;
        if found.presence != Presence::Absent && !remarks.iter().any(Remark::is_contradiction) {
            // Only git's copy says anything without changes.
            let says_nothing =
                remarks.contains(&Remark::OnlyCommitted) && base.source != Source::Git;
            return Ok((!says_nothing).then_some(found));
        }
    }
    Ok(None)
}

/// Git may keep LF for a file that has CRLF, and tools hide both that and the last newline.
pub fn is_same_text(a: &[u8], b: &[u8]) -> bool {
    fn plain(bytes: &[u8]) -> impl Iterator<Item = &u8> {
        bytes.trim_ascii_end().iter().filter(|byte| **byte != b'\r')
    }
    plain(a).eq(plain(b))
}
