//! Whether a call really took something from a file.

use anyhow::Result;

use super::event::{AsideKind, Event, Happening, Moment};
use super::known::Presence;
use super::past::{File, MEMORY, Past};
use super::rebuild::{form_of, is_same_text, rebuild, seen_after};
use super::replay::Found;
use super::version::{Body, Source, State, Version};
use crate::ledger::LineChanges;
use crate::model::{Asset, CallId};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Loss {
    None,
    Possible,
    Certain,
}

/// Whether the event took anything, and the file before its call.
pub fn weigh(file: File<'_>, event: &Event) -> Result<(Loss, Found)> {
    match &event.what {
        Happening::Saved {
            snapshot, index, ..
        } => {
            // The hook also copies before an ordinary edit, and before a call that then does not run.
            let mut own = file
                .from(event.at)
                .iter()
                .take_while(|later| event.at.call.is_some() && later.at.call == event.at.call);
            let loss = match () {
                () if own.any(|later| {
                    matches!(
                        later.what,
                        Happening::Edited { .. } | Happening::Written { .. }
                    )
                }) =>
                {
                    Loss::None
                }
                () if file.past.is_untouched(
                    file.path,
                    snapshot.files[*index].size,
                    snapshot.time,
                ) =>
                {
                    Loss::Possible
                }
                () => Loss::Certain,
            };
            return Ok((loss, rebuild(file, event.at.next())?));
        }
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
        Ok(weigh(File::new(past, path, &events), event)?.0 == Loss::Certain)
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
