//! Which version of a file is wanted.
//!
//! Asked for a file, air goes back from the end of its events to the latest that took something. Say that a file is edited,
//! discarded by `git checkout`, and later swept by `git reset --hard`. The reset took nothing, as the file was already git's
//! version, so the answer is the file just before the checkout.

use anyhow::Result;

use super::event::{AsideKind, Event, Happening, Moment, is_copy};
use super::known::Presence;
use super::loss::{Loss, was_there, weigh};
use super::past::{File, Past};
use super::rebuild::rebuild;
use super::replay::Found;
use super::unexplained;
use super::version::{Remark, State, Version};
use crate::ledger::Content;
use crate::model::{CallId, Timestamp, TranscriptPath};

/// The search for the latest loss gives up after this many calls that turn out to have taken nothing.
const MAX_CANDIDATES: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    /// Just before the latest call that destroyed the file, or else the last that is known.
    Lost,
    /// Just before this call, if it took anything from the file.
    TakenBy(CallId, Timestamp),
    Before(CallId, Timestamp),
    At(Timestamp),
}

#[derive(Debug, Clone)]
pub struct Choice {
    pub version: Version,
    pub destroyed_by: Option<CallId>,
    /// What asks for this very version again.
    pub wanted: Wanted,
}

/// None if there was no such file then, or the call took nothing from it.
pub fn choose(past: &dyn Past, path: &TranscriptPath, wanted: Wanted) -> Result<Option<Choice>> {
    choose_in(File::new(past, path, &past.events(path)?), wanted)
}

pub(super) fn choose_in(file: File<'_>, wanted: Wanted) -> Result<Option<Choice>> {
    let mut choice = match wanted {
        Wanted::Lost => latest_loss(file)?,
        Wanted::At(time) => chosen(at_moment(file, Moment::end_of(time))?, None, wanted),
        Wanted::Before(call, time) | Wanted::TakenBy(call, time) => {
            before_call(file, call, time, wanted)?
        }
    };
    if let Some(Choice { version, .. }) = choice
        .as_mut()
        .filter(|choice| choice.version.state == State::Unknown)
    {
        if version.remarks.iter().all(|remark| {
            matches!(
                remark,
                Remark::EarlierLoss(_)
                    | Remark::RemovedAgain(_)
                    | Remark::ChangedUnseen(_)
                    | Remark::NotDestroyed
            )
        }) {
            version.remarks.insert(0, Remark::NeverShown);
        }
        version
            .remarks
            .retain(|remark| *remark != Remark::NotDestroyed);
    }
    if let Some(Choice { version, .. }) =
        choice.as_mut().filter(|choice| !choice.version.is_whole())
    {
        version.remarks.extend(
            file.past
                .repository(file.path)
                .is_none()
                .then_some(Remark::NoRepository),
        );
        let has_copy = file.events.iter().filter_map(Event::content).any(is_copy);
        version
            .remarks
            .extend(has_copy.then_some(Remark::OtherVersions));
    }
    Ok(choice)
}

/// The file at a moment. If nothing before that is sure of it, the first sight afterwards may be nearer.
fn at_moment(file: File<'_>, moment: Moment) -> Result<Found> {
    let found = rebuild(file, moment)?;
    let is_sight = |event: &&Event| {
        matches!(
            event.what,
            Happening::Saved { .. } | Happening::Seen(Content::Absent, _)
        ) || event.content().is_some_and(is_copy)
    };
    let mut unchanged = file
        .from(moment)
        .iter()
        .take_while(|event| !event.is_mutation() && !event.is_about_tree());
    let Some(sight) = unchanged.find(is_sight) else {
        return Ok(found);
    };
    let wait = sight.at.time.utc() - moment.time.utc();
    let is_nearer = !found.version.is_whole()
        || found
            .version
            .as_of
            .is_none_or(|as_of| moment.time.utc() - as_of.utc() > wait);
    let is_settled = found.version.state <= State::Replayed || found.presence == Presence::Absent;
    if is_settled
        || !is_nearer
        || file.has_aside(
            &[AsideKind::MayChange, AsideKind::Switches],
            moment,
            sight.at,
        )?
    {
        return Ok(found);
    }
    let mut later = rebuild(file, sight.at.next())?;
    if later.presence == Presence::Absent && found.version.body.is_some() {
        return Ok(found);
    }
    later.version.doubt(Remark::SeenLater);
    Ok(later)
}

fn chosen(found: Found, destroyed_by: Option<CallId>, wanted: Wanted) -> Option<Choice> {
    (found.presence != Presence::Absent).then_some(Choice {
        version: found.version,
        destroyed_by,
        wanted,
    })
}

fn before_call(
    file: File<'_>,
    call: CallId,
    time: Timestamp,
    wanted: Wanted,
) -> Result<Option<Choice>> {
    let start = Moment::start_of(time, call);
    let own = || {
        file.from(start)
            .iter()
            .take_while(|event| event.at.call == Some(call))
    };
    for event in own().filter(|event| may_take(event)) {
        let (loss, found) = weigh(file, event)?;
        // Of a whole tree, a file that was only read is listed if git shows that it differed.
        let is_one_of_many = matches!(
            event.what,
            Happening::Discarded {
                is_named: false,
                ..
            } | Happening::Removed { is_named: false }
        );
        if loss == Loss::Certain || (loss == Loss::Possible && !is_one_of_many) {
            return Ok(chosen(found, Some(call), wanted));
        }
    }
    let moment = own()
        .find(|event| event.is_mutation())
        .map_or(start, |event| event.at);
    if matches!(wanted, Wanted::Before(..)) {
        return Ok(chosen(at_moment(file, moment)?, None, wanted));
    }
    // What the call did not take may still have been changed by it, as by an edit or a formatter.
    if own().any(|event| matches!(event.what, Happening::Edited { .. })) {
        return Ok(chosen(rebuild(file, moment)?, Some(call), wanted));
    }
    if !file.has_aside(
        &[AsideKind::MayChange],
        start,
        Moment::start_of(time, CallId(call.0 + 1)),
    )? {
        return Ok(None);
    }
    let mut found = rebuild(file, moment)?;
    let is_as_on_disk = || {
        found
            .version
            .whole_bytes()
            .is_some_and(|bytes| Some(bytes) == file.past.on_disk(file.path))
    };
    if !was_there(file, moment, &found) || is_as_on_disk() {
        return Ok(None);
    }
    if found.is_presence_in_doubt && found.version.state <= State::Replayed {
        found.version.doubt(Remark::MayBeGone);
    }
    Ok(chosen(found, Some(call), wanted))
}

pub(super) fn may_take(event: &Event) -> bool {
    use Happening::*;
    match event.what {
        Removed { .. }
        | Discarded { .. }
        | Cleaned
        | Written { .. }
        | Arrived { .. }
        | StashDropped { .. }
        | Happening::Observed(_) => true,
        Stashed { reaches, .. } => reaches,
        Saved { is_at_stake, .. } | NotSaved { is_at_stake, .. } => is_at_stake,
        Edited { is_loss, .. } => is_loss,
        Seen(..)
        | Witnessed(_)
        | Diffed { .. }
        | Refused(_)
        | ChangedOutside
        | MovedTo(_)
        | Unstashed { .. } => false,
    }
}

/// The events that may have taken something. A project sees many resets and clean-ups, of which only the first after a
/// sign of the file can have.
fn candidates(events: &[Event]) -> Vec<&Event> {
    let mut is_gone = false;
    let mut is_reset = false;
    let mut is_cleaned = false;
    let is_candidate = |event: &&Event| match event.what {
        Happening::Removed { .. } | Happening::MovedTo(_) => {
            !std::mem::replace(&mut is_gone, event.is_certain) && may_take(event)
        }
        Happening::Discarded { is_named, .. } => {
            let is_first = is_named || !(is_gone || is_reset);
            is_reset |= event.is_certain;
            // Git brings back a tracked file that was removed.
            is_gone &= !is_named;
            is_first
        }
        Happening::Cleaned => {
            let is_first = !(is_gone || is_cleaned);
            is_cleaned |= event.is_certain;
            is_first
        }
        Happening::StashDropped { .. } | Happening::Stashed { .. } => may_take(event),
        // The transcript has told of this removal, though perhaps not for certain.
        Happening::Observed(ref seen) if seen.is_removal => !std::mem::replace(&mut is_gone, true),
        _ => {
            is_gone = false;
            is_reset = false;
            is_cleaned = false;
            may_take(event)
        }
    };
    events.iter().filter(is_candidate).collect()
}

fn is_incident(file: File<'_>, event: &Event) -> Result<bool> {
    event
        .at
        .call
        .map_or(Ok(false), |call| file.past.is_grave_loss(call, file.path))
}

fn latest_loss(file: File<'_>) -> Result<Option<Choice>> {
    let mut possible = None;
    let mut certain = None;
    for event in candidates(file.events)
        .into_iter()
        .rev()
        .take(MAX_CANDIDATES)
    {
        match weigh(file, event)? {
            (Loss::Certain, found) => {
                certain = Some((event, found));
                break;
            }
            (Loss::Possible, found) if possible.is_none() => possible = Some((event, found)),
            _ => {}
        }
    }
    let since = certain
        .as_ref()
        .map(|(event, _)| event.at)
        .unwrap_or_default();
    if let Some(version) = unexplained::latest_setback(file, since)? {
        return Ok(Some(Choice {
            version,
            destroyed_by: None,
            wanted: Wanted::Lost,
        }));
    }
    // A call that may have taken something is no reason to pass over what was written after it.
    let last_change = file
        .events
        .iter()
        .rfind(|event| event.is_change() && !matches!(event.what, Happening::ChangedOutside));
    let possible = possible.filter(|(event, _)| last_change.is_none_or(|last| last.at <= event.at));
    let mut blind_write = None;
    let possible = match possible {
        // Most writes to a file that nothing has shown make it. Only an incident is taken to have replaced one.
        Some((event, _))
            if event.is_change()
                && !matches!(event.what, Happening::Observed(_))
                && !is_incident(file, event)? =>
        {
            blind_write = Some(event);
            None
        }
        other => other,
    };
    if let Some((event, Found { mut version, .. })) = certain.or(possible) {
        let is_plain_loss = |earlier: &&Event| {
            earlier.at.call != event.at.call
                && matches!(
                    earlier.what,
                    Happening::Removed { .. } | Happening::Discarded { is_named: true, .. }
                )
        };
        version.remarks.extend(
            file.before(event.at)
                .iter()
                .rfind(is_plain_loss)
                .and_then(|earlier| earlier.at.call)
                .map(Remark::EarlierLoss),
        );
        let is_removal = |later: &&Event| {
            later.at.call != event.at.call
                && later.is_certain
                && matches!(later.what, Happening::Removed { .. })
        };
        version.remarks.extend(
            file.from(event.at)
                .iter()
                .rfind(is_removal)
                .map(|later| Remark::RemovedAgain(later.at.call)),
        );
        return Ok(Some(Choice {
            version,
            destroyed_by: event.at.call,
            wanted: Wanted::Lost,
        }));
    }
    if let Some(version) =
        unexplained::in_dropped_commit(file, last_change.map(|event| event.at.time))
    {
        return Ok(Some(Choice {
            version,
            destroyed_by: None,
            wanted: Wanted::Lost,
        }));
    }
    let moved = file
        .events
        .iter()
        .rfind(|event| event.is_mutation())
        .and_then(|event| match &event.what {
            Happening::MovedTo(to) => Some((event.at, Remark::MovedTo(to.clone()))),
            _ => None,
        });
    let (until, remark) = moved.unwrap_or((
        Moment::end_of(
            Timestamp::now().max(
                file.events
                    .last()
                    .map(|event| event.at.time)
                    .unwrap_or_default(),
            ),
        ),
        Remark::NotDestroyed,
    ));
    let Found {
        mut version,
        presence,
        ..
    } = rebuild(file, until)?;
    let is_still_there = || {
        version
            .whole_bytes()
            .is_some_and(|bytes| Some(bytes) == file.past.on_disk(file.path))
    };
    match blind_write {
        // Whoever asks for a file that is still as a command left it wants what was there before.
        Some(write) if matches!(write.what, Happening::Arrived { .. }) && is_still_there() => {
            return Ok(Some(Choice {
                version: Version::unknown(Vec::new()),
                destroyed_by: write.at.call,
                wanted: Wanted::Lost,
            }));
        }
        Some(write) if matches!(write.what, Happening::Arrived { .. }) => {
            version.remarks.push(remark)
        }
        Some(write) if version.is_whole() => version.doubt(Remark::MayHaveReplaced(write.at.call)),
        _ => version.remarks.push(remark),
    }
    Ok((presence != Presence::Absent).then_some(Choice {
        version,
        destroyed_by: None,
        wanted: Wanted::Lost,
    }))
}
