//! Which version of a file is wanted.

use anyhow::Result;

use super::event::{AsideKind, Event, Happening, Moment, is_copy};
use super::known::{Checkpoints, Presence};
use super::loss::{Loss, weigh};
use super::past::{File, Past};
use super::rebuild::rebuild;
use super::replay::Found;
use super::version::{Remark, State, Version};
use crate::model::{CallId, Timestamp};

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
pub fn choose(past: &dyn Past, path: &str, wanted: Wanted) -> Result<Option<Choice>> {
    choose_in(File::new(past, path, &past.events(path)?), wanted)
}

fn choose_in(file: File<'_>, wanted: Wanted) -> Result<Option<Choice>> {
    let File {
        past, path, events, ..
    } = file;
    let chosen = |found: Found, destroyed_by| {
        (found.presence != Presence::Absent).then_some(Choice {
            version: found.version,
            destroyed_by,
            wanted,
        })
    };
    let mut choice = match wanted {
        Wanted::Lost => latest_loss(file)?,
        Wanted::At(time) => chosen(rebuild(file, Moment::end_of(time))?, None),
        Wanted::Before(call, time) | Wanted::TakenBy(call, time) => {
            let mut taken = None;
            let own = || {
                file.from(Moment::start_of(time, call))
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
                    }
                );
                if loss == Loss::Certain || (loss == Loss::Possible && !is_one_of_many) {
                    taken = chosen(found, Some(call));
                    break;
                }
            }
            // What it did not take may still have been changed by it, as by an edit or a formatter.
            let is_changed = || -> Result<bool> {
                let whole_call =
                    Moment::start_of(time, call)..Moment::start_of(time, CallId(call.0 + 1));
                Ok(
                    own().any(|event| matches!(event.what, Happening::Edited { .. }))
                        || file.has_aside(
                            &[AsideKind::MayChange],
                            whole_call.start,
                            whole_call.end,
                        )?,
                )
            };
            match (taken, wanted) {
                (None, Wanted::TakenBy(..)) if !is_changed()? => None,
                (None, _) => {
                    let moment = own()
                        .find(|event| event.is_mutation())
                        .map_or(Moment::start_of(time, call), |event| event.at);
                    chosen(
                        rebuild(file, moment)?,
                        Some(call).filter(|_| matches!(wanted, Wanted::TakenBy(..))),
                    )
                }
                (taken, _) => taken,
            }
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
            past.repository(path)
                .is_none()
                .then_some(Remark::NoRepository),
        );
        let has_copy = events.iter().filter_map(Event::content).any(is_copy);
        version
            .remarks
            .extend(has_copy.then_some(Remark::OtherVersions));
    }
    Ok(choice)
}

fn may_take(event: &Event) -> bool {
    use Happening::*;
    match event.what {
        Removed
        | Discarded { .. }
        | Written { .. }
        | Arrived { .. }
        | StashDropped(_)
        | LeftOut(_) => true,
        Saved { was_blocked, .. } => !was_blocked,
        Edited { is_loss, .. } => is_loss,
        Seen(..) | Diffed { .. } | Refused(_) | ChangedOutside | MovedTo(_) => false,
    }
}

/// The events that may have taken something. A project sees many resets and clean-ups, of which only the first after a
/// sign of the file can have.
fn candidates(events: &[Event]) -> Vec<&Event> {
    let (mut is_gone, mut swept) = (false, Vec::new());
    let is_candidate = |event: &&Event| match event.what {
        Happening::Removed | Happening::MovedTo(_) => {
            !std::mem::replace(&mut is_gone, event.is_certain) && may_take(event)
        }
        Happening::Discarded {
            asset,
            is_named: false,
        } if is_gone || swept.contains(&asset) => false,
        Happening::Discarded { asset, .. } => {
            swept.extend(event.is_certain.then_some(asset));
            true
        }
        Happening::StashDropped(_) => true,
        _ => {
            is_gone = false;
            swept.clear();
            may_take(event)
        }
    };
    events.iter().filter(is_candidate).collect()
}

fn latest_loss(file: File<'_>) -> Result<Option<Choice>> {
    let (mut possible, mut chosen) = (None, None);
    for event in candidates(file.events)
        .into_iter()
        .rev()
        .take(MAX_CANDIDATES)
    {
        match weigh(file, event)? {
            (Loss::Certain, found) => {
                chosen = Some((event, found));
                break;
            }
            (Loss::Possible, found) if possible.is_none() => possible = Some((event, found)),
            _ => {}
        }
    }
    // A call that may have taken something is no reason to pass over what was written after it.
    let last_change = file
        .events
        .iter()
        .rfind(|event| event.is_change() && !matches!(event.what, Happening::ChangedOutside));
    let possible = possible.filter(|(event, _)| last_change.is_none_or(|last| last.at <= event.at));
    let blind_write = possible
        .as_ref()
        .map(|(event, _)| *event)
        .filter(|event| event.is_change());
    if let Some((event, Found { mut version, .. })) =
        chosen.or(possible.filter(|_| blind_write.is_none()))
    {
        let is_plain_loss = |earlier: &&Event| {
            earlier.at.call != event.at.call
                && matches!(
                    earlier.what,
                    Happening::Removed | Happening::Discarded { is_named: true, .. }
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
                && matches!(later.what, Happening::Removed)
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
    } = rebuild(file, until)?;
    match blind_write.filter(|_| version.is_whole()) {
        Some(write) => version.doubt(Remark::MayHaveReplaced(write.at.call)),
        None => version.remarks.push(remark),
    }
    Ok((presence != Presence::Absent).then_some(Choice {
        version,
        destroyed_by: None,
        wanted: Wanted::Lost,
    }))
}

/// Each version that is known and differs from the one before it, the oldest first.
pub fn versions(past: &dyn Past, path: &str) -> Result<Vec<Choice>> {
    let events = past.events(path)?;
    let checkpoints = Checkpoints::default();
    let file = File {
        checkpoints: Some(&checkpoints),
        ..File::new(past, path, &events)
    };
    let mut all: Vec<Wanted> = Vec::new();
    for (index, event) in events.iter().enumerate() {
        // A copy that no call replaced is still a version, if the next that was seen is another.
        let is_superseded = event.is_anchor()
            && events
                .get(index + 1)
                .is_none_or(|next| next.at.time > event.at.time);
        match event.at.call {
            Some(call) if event.is_mutation() || may_take(event) => {
                all.push(Wanted::Before(call, event.at.time))
            }
            _ if is_superseded => all.push(Wanted::At(event.at.time)),
            _ => {}
        }
    }
    all.extend(events.last().map(|event| Wanted::At(event.at.time)));
    all.dedup();
    let mut found: Vec<Choice> = Vec::new();
    let bytes = |choice: &Choice| {
        choice
            .version
            .body
            .as_ref()
            .and_then(|body| body.read().ok())
    };
    for wanted in all {
        let Some(choice) =
            choose_in(file, wanted)?.filter(|choice| choice.version.state != State::Unknown)
        else {
            continue;
        };
        match found
            .last_mut()
            .filter(|last| bytes(last) == bytes(&choice))
        {
            Some(last)
                if last.destroyed_by.is_none()
                    && (choice.destroyed_by.is_some()
                        || choice.version.state <= last.version.state) =>
            {
                *last = choice
            }
            Some(_) => {}
            None => found.push(choice),
        }
    }
    Ok(found)
}
