//! Which version of a file is wanted, and which calls really took something from it.

use anyhow::Result;

use super::event::{AsideKind, Event, Happening, Moment};
use super::past::Past;
use super::rebuild::{form_of, is_same_text, rebuild, seen_after};
use super::replay::{File, Found, MEMORY, Presence};
use super::version::{Body, Remark, Source, State, Version};
use crate::ledger::LineChanges;
use crate::model::{Asset, CallId, Timestamp};

/// The search for the latest loss gives up after this many calls that turn out to have taken nothing.
const MAX_CANDIDATES: usize = 64;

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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Loss {
    None,
    Possible,
    Certain,
}

/// None if there was no such file then, or the call took nothing from it.
pub fn choose(past: &dyn Past, path: &str, wanted: Wanted) -> Result<Option<Choice>> {
    let events = past.events(path)?;
    let file = File {
        past,
        path,
        events: &events,
    };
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
            let own = || events.iter().filter(|event| event.at.call == Some(call));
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
            let was_weighed = own().any(may_take)
                && !own().any(|event| matches!(event.what, Happening::Edited { .. }));
            match (taken, wanted) {
                (None, Wanted::TakenBy(..)) if was_weighed => None,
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
                Remark::EarlierLoss(_) | Remark::ChangedUnseen(_) | Remark::NotDestroyed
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

fn latest_loss(file: File<'_>) -> Result<Option<Choice>> {
    let (mut possible, mut chosen) = (None, None);
    for event in file
        .events
        .iter()
        .rev()
        .filter(|event| may_take(event))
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

/// Whether the event took anything, and the file before its call.
fn weigh(file: File<'_>, event: &Event) -> Result<(Loss, Found)> {
    match &event.what {
        Happening::Saved { .. } => return Ok((Loss::Certain, rebuild(file, event.at.next())?)),
        Happening::StashDropped(commits) => return stashed(file, event, commits),
        _ => {}
    }
    let own = file
        .before(event.at)
        .iter()
        .rev()
        .take_while(|earlier| event.at.call.is_some() && earlier.at.call == event.at.call);
    let first = own
        .filter(|earlier| earlier.is_mutation())
        .last()
        .unwrap_or(event);
    let mut found = rebuild(
        file,
        if event.is_mutation() {
            first.at
        } else {
            event.at.next()
        },
    )?;
    // A call may make a file, and remove it again.
    if matches!(event.what, Happening::Removed)
        && first.at != event.at
        && found.presence != Presence::Present
    {
        found = rebuild(file, event.at)?;
    }
    let loss = match &event.what {
        _ if found.presence == Presence::Absent => Loss::None,
        Happening::Written { .. } | Happening::Arrived { .. } => overwrite(file, event, &found),
        Happening::Discarded {
            asset: Asset::Untracked,
            ..
        } => cleaning(file, event)?,
        Happening::Discarded { is_named, .. } => discard(file, event, *is_named, &mut found)?,
        _ => Loss::Certain,
    };
    Ok((loss, found))
}

/// Whether git put the file back, and nothing has changed it since.
fn is_as_restored(file: File<'_>, moment: Moment) -> bool {
    let mut earlier = file.before(moment).iter().rev();
    let mut is_noticed = false;
    let last = earlier.find(|event| {
        is_noticed |= matches!(
            event.what,
            Happening::Diffed { .. } | Happening::Saved { .. }
        );
        event.is_mutation() && !matches!(event.what, Happening::ChangedOutside)
    });
    !is_noticed
        && last.is_some_and(|event| {
            matches!(
                event.what,
                Happening::Discarded {
                    asset: Asset::Uncommitted,
                    is_named: true
                }
            )
        })
}

fn overwrite(file: File<'_>, event: &Event, found: &Found) -> Loss {
    let keeps_lines = found
        .version
        .whole_bytes()
        .zip(file.copy_in(event))
        .is_some_and(|(old, new)| {
            old == new
                || str::from_utf8(&old)
                    .ok()
                    .zip(str::from_utf8(&new).ok())
                    .is_some_and(|(old, new)| LineChanges::between(old, new).removed.is_empty())
        });
    match (&event.what, found.presence) {
        _ if keeps_lines || is_as_restored(file, event.at) => Loss::None,
        (
            Happening::Arrived {
                is_named: false, ..
            },
            _,
        ) => Loss::None,
        (_, Presence::Present) => Loss::Certain,
        (Happening::Written { .. }, _) => Loss::Possible,
        _ => Loss::None,
    }
}

fn cleaning(file: File<'_>, event: &Event) -> Result<Loss> {
    let is_tracked = file
        .past
        .repository(file.path)
        .is_some_and(|repository| repository.committed(file.path, event.at.time).is_some());
    Ok(match () {
        () if is_tracked || seen_after(file, event.at).is_some() => Loss::None,
        () if file.is_untracked(event.at)? => Loss::Certain,
        () => Loss::Possible,
    })
}

fn discard(file: File<'_>, event: &Event, is_named: bool, found: &mut Found) -> Result<Loss> {
    if !is_named && file.is_untracked(event.at)? {
        return Ok(Loss::None);
    }
    let in_git = file
        .past
        .repository(file.path)
        .map(|repository| repository.after_discard(file.path, event.at.time));
    let restored = seen_after(file, event.at)
        .or_else(|| Some(in_git.as_ref()?.as_ref()?.bytes.as_slice().into()));
    let differs = found
        .version
        .whole_bytes()
        .zip(restored)
        .map(|(before, after)| !is_same_text(&before, &after));
    if differs == Some(false) {
        if found.version.state <= State::Replayed {
            return Ok(Loss::None);
        }
        // What was lost is just what this copy lacks.
        found.version = Version::unknown(Vec::new());
    }
    let since_discard = file.before(event.at).iter().rev().take_while(|earlier| {
        !matches!(
            earlier.what,
            Happening::Discarded {
                asset: Asset::Uncommitted,
                ..
            }
        )
    });
    let change = since_discard
        .filter(|earlier| event.at.time.utc() - earlier.at.time.utc() < MEMORY)
        .find(|earlier| {
            matches!(earlier.what, Happening::Diffed { .. })
                || (earlier.is_change() && !matches!(earlier.what, Happening::ChangedOutside))
        });
    let is_dirty = match change {
        Some(change) => !file.has_aside(
            &[AsideKind::Commits, AsideKind::Stashes],
            change.at,
            event.at,
        )?,
        None => false,
    };
    Ok(match () {
        () if is_dirty
            || (differs == Some(true)
                && (found.version.state <= State::Replayed
                    || found.version.source == Some(Source::Git))) =>
        {
            Loss::Certain
        }
        () if is_named && !is_as_restored(file, event.at) => Loss::Certain,
        () => Loss::Possible,
    })
}

/// Whether a stash that `call` dropped held changes to the file.
pub fn was_in_stash(past: &dyn Past, path: &str, call: CallId) -> Result<bool> {
    let events = past.events(path)?;
    let drop = events.iter().find(|event| {
        event.at.call == Some(call) && matches!(event.what, Happening::StashDropped(_))
    });
    drop.map_or(Ok(false), |event| {
        Ok(weigh(
            File {
                past,
                path,
                events: &events,
            },
            event,
        )?
        .0 == Loss::Certain)
    })
}

/// The file in a dropped stash: git's own copy, or else the file as it was when it was stashed.
fn stashed(file: File<'_>, event: &Event, commits: &[String]) -> Result<(Loss, Found)> {
    let nothing = (
        Loss::None,
        Found {
            version: Version::unknown(Vec::new()),
            presence: Presence::Absent,
        },
    );
    let stashes = file
        .past
        .repository(file.path)
        .map(|repository| repository.dropped_stashes(commits, event.at.time))
        .unwrap_or_default();
    if let Some((stash, blob)) = stashes.iter().find_map(|stash| {
        Some((
            stash,
            file.past
                .repository(file.path)?
                .in_stash(stash, file.path)?,
        ))
    }) {
        let version = Version {
            state: State::Exact,
            source: Some(Source::Git),
            as_of: Some(stash.time),
            form: form_of(blob.mode),
            body: Some(Body::Held(blob.bytes.into())),
            remarks: Vec::new(),
        };
        return Ok((
            Loss::Certain,
            Found {
                version,
                presence: Presence::Present,
            },
        ));
    }
    let recent = file.before(event.at).iter().find(|earlier| {
        earlier.is_change() && event.at.time.utc() - earlier.at.time.utc() < MEMORY
    });
    let Some(recent) = recent.filter(|_| stashes.is_empty()) else {
        return Ok(nothing);
    };
    let (mut open, mut clean_since) = (Vec::new(), Moment::default());
    for aside in file.past.asides(file.path, recent.at..event.at)? {
        match aside.kind {
            AsideKind::Stashes => {
                open.push((std::mem::replace(&mut clean_since, aside.at), aside.at))
            }
            AsideKind::Unstashes => {
                clean_since = open.pop().map_or(clean_since, |(since, _)| since)
            }
            AsideKind::Commits => clean_since = aside.at,
            _ => {}
        }
    }
    match open.pop().filter(|(since, stash)| {
        file.before(*stash)
            .iter()
            .any(|earlier| earlier.is_change() && earlier.at > *since)
    }) {
        Some((_, stash)) => Ok((Loss::Certain, rebuild(file, stash)?)),
        None => Ok(nothing),
    }
}

/// Each version that is known and differs from the one before it, the oldest first.
pub fn versions(past: &dyn Past, path: &str) -> Result<Vec<Choice>> {
    let events = past.events(path)?;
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
            choose(past, path, wanted)?.filter(|choice| choice.version.state != State::Unknown)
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
