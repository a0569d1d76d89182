//! Whether a call really took something from a file.
//!
//! A command says what it reaches, and not what it finds there. `git reset --hard` reaches every file, but takes something only
//! from one that had changed since the last commit. So each event is weighed against the file as it was just before: a reset
//! is a certain loss for a file that the session had edited, a possible one for a file of which nothing is known, and none for
//! a file that was just what git put back.

use anyhow::Result;
use chrono::TimeDelta;

use super::bases::{form_of, seen_after};
use super::event::{AsideKind, Event, Happening, Moment, Observed};
use super::known::Presence;
use super::past::{File, MEMORY, Past};
use super::rebuild::{is_same_text, rebuild};
use super::replay::Found;
use super::version::{Body, Bytes, Remark, Source, State, Version};
use crate::detect::{self, Taken};
use crate::effects::{self, HeadMove, Replaces, StashStack};
use crate::git::Stash;
use crate::ledger::LineChanges;
use crate::model::{CallId, TranscriptPath};

/// Git makes a stash within this time of the call that asks for it.
const STASH_TIME: TimeDelta = TimeDelta::minutes(2);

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
            let is_untouched =
                |(written, size)| size == snapshot.files[*index].size && written < snapshot.time;
            let is_untouched = file.past.written_at(file.path).is_some_and(is_untouched);
            let is_weighed_later = |later: &Event| match later.what {
                Happening::Edited { .. } | Happening::Written { .. } => true,
                Happening::Discarded { .. } => is_untouched,
                _ => false,
            };
            let loss = if own.any(is_weighed_later) {
                Loss::None
            } else if is_untouched {
                Loss::Possible
            } else {
                Loss::Certain
            };
            return Ok((loss, rebuild(file, event.at.next())?));
        }
        Happening::Observed(seen) => {
            let found = rebuild(file, seen.since.next())?;
            return Ok((observed(file, seen, &found), found));
        }
        Happening::StashDropped { .. } | Happening::Stashed { .. } => {
            return Ok(match lost_stash(file, event)? {
                Some(LostStash::InGit(version)) => {
                    (Loss::Certain, Found::new(version, Presence::Present))
                }
                Some(LostStash::MadeAt(moment)) => (Loss::Certain, rebuild(file, moment)?),
                None => (
                    Loss::None,
                    Found::new(Version::unknown(Vec::new()), Presence::Absent),
                ),
            });
        }
        _ => {}
    }
    let mut found = before_call(file, event)?;
    let loss = match &event.what {
        _ if found.presence == Presence::Absent => Loss::None,
        _ if !event.is_certain && is_untouched_since(file, event.at, &found) => Loss::None,
        Happening::Written { .. } | Happening::Arrived { .. } => overwrite(file, event, &found)?,
        Happening::Cleaned => cleaning(file, event)?,
        Happening::Discarded { .. } => discard(file, event, &mut found)?,
        _ => Loss::Certain,
    };
    let is_named = matches!(
        event.what,
        Happening::Removed { is_named: true }
            | Happening::Edited { .. }
            | Happening::NotSaved { .. }
    );
    if loss != Loss::None && !is_named {
        if matches!(event.what, Happening::Removed { .. }) && !was_there(file, event.at, &found) {
            let is_unheard_of = last_sign(file, event.at).is_none();
            return Ok((
                if is_unheard_of {
                    Loss::Possible
                } else {
                    Loss::None
                },
                found,
            ));
        }
        if found.is_presence_in_doubt && found.version.state <= State::Replayed {
            found.version.doubt(Remark::MayBeGone);
        }
    }
    Ok((loss, found))
}

/// What a person does to their own file is a loss only if it takes most of their work, as an agent's rewind can.
fn observed(file: File<'_>, seen: &Observed, found: &Found) -> Loss {
    if found.presence == Presence::Absent {
        return Loss::None;
    }
    let after = || {
        seen.after
            .as_ref()
            .map_or_else(|| file.past.on_disk(file.path), Body::small_bytes)
    };
    let committed = || match &seen.committed {
        Some(body) => body.small_bytes(),
        None => Some(file.committed(seen.since.time)?.blob.bytes.into()),
    };
    let taken = match found.version.whole_bytes().zip(after()) {
        _ if seen.is_kept_elsewhere => Taken::Nothing,
        _ if seen.is_removal => Taken::UnsavedWork,
        Some((before, after)) => detect::taken(&committed().unwrap_or_default(), &before, &after),
        None => Taken::Something,
    };
    match (taken, seen.is_by_agent) {
        (Taken::UnsavedWork, _) | (Taken::Something, true) => Loss::Certain,
        (Taken::Nothing, true) => Loss::Possible,
        (_, false) => Loss::None,
    }
}

/// Whether the file is on disk as it was found, and has not been written since before `moment`.
fn is_untouched_since(file: File<'_>, moment: Moment, found: &Found) -> bool {
    file.past
        .written_at(file.path)
        .is_some_and(|(written, _)| written < moment.time)
        && found
            .version
            .whole_bytes()
            .is_some_and(|bytes| Some(bytes) == file.past.on_disk(file.path))
}

fn before_call(file: File<'_>, event: &Event) -> Result<Found> {
    let own = file
        .before(event.at)
        .iter()
        .rev()
        .take_while(|earlier| event.at.call.is_some() && earlier.at.call == event.at.call);
    let first = own
        .filter(|earlier| earlier.is_mutation())
        .last()
        .unwrap_or(event);
    let found = rebuild(
        file,
        if event.is_mutation() {
            first.at
        } else {
            event.at.next()
        },
    )?;
    // A call may make a file, and remove it again.
    if matches!(event.what, Happening::Removed { .. })
        && first.at != event.at
        && found.presence != Presence::Present
    {
        return rebuild(file, event.at);
    }
    Ok(found)
}

/// Whether anything shows that a file, which a folder or a pattern covers, was there at `moment`.
pub fn was_there(file: File<'_>, moment: Moment, found: &Found) -> bool {
    match (last_sign(file, moment), file.past.repository(file.path)) {
        (None, repository) => {
            found.version.body.is_some()
                || repository.is_some_and(|repository| repository.tracks(file.path, moment.time))
        }
        (
            Some(Event {
                what:
                    Happening::Arrived {
                        is_placed: false, ..
                    },
                ..
            }),
            _,
        ) => found.version.body.is_some(),
        (Some(sign), Some(repository)) => {
            !repository.was_removed(file.path, sign.at.time, moment.time)
        }
        (Some(_), None) => true,
    }
}

fn last_sign(file: File<'_>, moment: Moment) -> Option<&Event> {
    let mut earlier = file.before(moment).iter();
    earlier
        .rfind(|event| !event.is_about_tree() && !matches!(event.what, Happening::Removed { .. }))
}

/// Whether git put the file back, and nothing has changed it since.
fn is_as_restored(file: File<'_>, moment: Moment) -> Result<bool> {
    for event in file.before(moment).iter().rev() {
        match event.what {
            Happening::Discarded { is_named: true, .. } => {
                return Ok(event.is_certain
                    && !file.has_aside(&[AsideKind::MayChange], event.at, moment)?);
            }
            Happening::Diffed { .. } | Happening::Saved { .. } | Happening::Unstashed { .. } => {
                break;
            }
            Happening::ChangedOutside => {}
            _ if event.is_mutation() => break,
            _ => {}
        }
    }
    Ok(false)
}

fn overwrite(file: File<'_>, event: &Event, found: &Found) -> Result<Loss> {
    let was_empty = found.version.state <= State::Replayed
        && found
            .version
            .body
            .as_ref()
            .is_some_and(|body| body.size() == 0);
    let keeps_lines = found
        .version
        .whole_bytes()
        .zip(file.copy_in(event))
        .is_some_and(|(old, new)| {
            let texts = str::from_utf8(&old).ok().zip(str::from_utf8(&new).ok());
            old == new
                || texts.is_some_and(|(old, new)| LineChanges::between(old, new).removed.is_empty())
        });
    Ok(match (&event.what, found.presence) {
        _ if was_empty || keeps_lines || is_as_restored(file, event.at)? => Loss::None,
        (
            Happening::Arrived {
                replaces: Replaces::Never,
                ..
            },
            _,
        ) => Loss::None,
        (
            Happening::Arrived {
                is_named: false,
                from,
                ..
            },
            Presence::Present,
        ) if was_brought(file.past, from, event.at)? => Loss::Certain,
        (
            Happening::Arrived {
                is_named: false, ..
            },
            _,
        ) => Loss::None,
        (_, Presence::Present) => Loss::Certain,
        _ => Loss::Possible,
    })
}

/// Whether a folder or a pattern that was copied is known to have held the file `from`.
fn was_brought(past: &dyn Past, from: &TranscriptPath, moment: Moment) -> Result<bool> {
    let found = rebuild(File::new(past, from, &past.events(from)?), moment)?;
    Ok(found.presence == Presence::Present && !found.is_presence_in_doubt)
}

fn cleaning(file: File<'_>, event: &Event) -> Result<Loss> {
    Ok(
        if file.committed(event.at.time).is_some() || seen_after(file, event.at).is_some() {
            Loss::None
        } else if file.is_untracked(event.at)? {
            Loss::Certain
        } else {
            Loss::Possible
        },
    )
}

fn discard(file: File<'_>, event: &Event, found: &mut Found) -> Result<Loss> {
    let Happening::Discarded {
        source,
        head,
        is_named,
    } = &event.what
    else {
        return Ok(Loss::None);
    };
    if !is_named && file.is_untracked(event.at)? {
        return Ok(Loss::None);
    }
    let is_from_elsewhere = *head != HeadMove::Resets
        && matches!(
            source,
            effects::Source::Revision(_) | effects::Source::Unknown
        );
    let in_git = || -> Option<Bytes> {
        Some(
            file.past
                .repository(file.path)?
                .after_discard(file.path, event.at.time)?
                .bytes
                .into(),
        )
    };
    let restored =
        seen_after(file, event.at).or_else(|| if is_from_elsewhere { None } else { in_git() });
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
    let changes = changes_before(file, event.at, *source == effects::Source::Index)?;
    let is_telling =
        found.version.state <= State::Replayed || found.version.source == Some(Source::Git);
    Ok(match changes {
        Changes::Staged => Loss::None,
        Changes::Unsaved => Loss::Certain,
        Changes::Unknown if differs == Some(true) && is_telling => Loss::Certain,
        Changes::Unknown if *is_named && !is_as_restored(file, event.at)? => Loss::Certain,
        Changes::Unknown => Loss::Possible,
    })
}

/// What the calls on record had left in a file.
enum Changes {
    Unsaved,
    /// All of them were staged, and the discard takes the file from the index.
    Staged,
    Unknown,
}

fn changes_before(file: File<'_>, moment: Moment, keeps_staged: bool) -> Result<Changes> {
    let is_reset = |event: &Event| {
        event.is_certain
            && matches!(
                event.what,
                Happening::Discarded { .. } | Happening::Stashed { reaches: true, .. }
            )
    };
    let since_reset = file
        .before(moment)
        .iter()
        .rev()
        .take_while(|earlier| !is_reset(earlier));
    let mut recent =
        since_reset.take_while(|earlier| moment.time.utc() - earlier.at.time.utc() < MEMORY);
    let is_change = |event: &&Event| {
        matches!(event.what, Happening::Diffed { .. })
            || (event.is_change() && !matches!(event.what, Happening::ChangedOutside))
    };
    let Some(change) = recent.find(is_change) else {
        return Ok(Changes::Unknown);
    };
    let mut changes = Changes::Unsaved;
    let mut is_staged = false;
    let mut has_staged_any = file.has_aside(
        &[AsideKind::Stages],
        Moment::at(change.at.time.shifted(-MEMORY).unwrap_or_default()),
        change.at,
    )?;
    for aside in file.past.asides(file.path, change.at..moment)? {
        match aside.kind {
            AsideKind::Stages => {
                is_staged = aside.is_certain;
                has_staged_any = true;
            }
            AsideKind::Unstages | AsideKind::MayChange => is_staged = false,
            // If no call staged the file, a person may have.
            AsideKind::CommitsIndex if is_staged || !has_staged_any => changes = Changes::Unknown,
            AsideKind::CommitsFile => changes = Changes::Unknown,
            _ => {}
        }
    }
    Ok(match changes {
        Changes::Unsaved if is_staged && keeps_staged => Changes::Staged,
        other => other,
    })
}

/// Whether a stash that `call` dropped held changes to the file.
pub fn was_in_stash(past: &dyn Past, path: &TranscriptPath, call: CallId) -> Result<bool> {
    let events = past.events(path)?;
    let drop = events.iter().find(|event| {
        event.at.call == Some(call) && matches!(event.what, Happening::StashDropped { .. })
    });
    drop.map_or(Ok(false), |event| {
        Ok(lost_stash(File::new(past, path, &events), event)?.is_some())
    })
}

/// Where the file of a lost stash can be found.
enum LostStash {
    InGit(Version),
    /// It was the file just before this moment.
    MadeAt(Moment),
}

/// The file in a stash that `event` drops, or in one that it makes and that has since gone from the list unseen.
fn lost_stash(file: File<'_>, event: &Event) -> Result<Option<LostStash>> {
    let repository = file.past.repository(file.path);
    let stashes: Vec<Stash> = match (&event.what, &repository) {
        (_, None) => Vec::new(),
        (Happening::StashDropped { commits, .. }, Some(repository)) => {
            repository.dropped_stashes(commits, event.at.time)
        }
        (_, Some(repository)) => {
            let is_settled = |later: &Event| {
                matches!(
                    later.what,
                    Happening::Unstashed { .. } | Happening::StashDropped { .. }
                )
            };
            if file.from(event.at).iter().any(is_settled) {
                return Ok(None);
            }
            let mut unlisted = repository
                .dropped_stashes(&[], event.at.time.shifted(STASH_TIME).unwrap_or_default());
            unlisted.retain(|stash| event.at.time.utc() - stash.time.utc() < STASH_TIME);
            unlisted
        }
    };
    for stash in &stashes {
        if let Some(blob) = repository
            .as_ref()
            .and_then(|repository| repository.in_stash(stash, file.path))
        {
            return Ok(Some(LostStash::InGit(Version {
                state: State::Exact,
                source: Some(Source::Git),
                as_of: Some(stash.time),
                form: form_of(blob.mode),
                body: Some(Body::Held(blob.bytes.into())),
                remarks: Vec::new(),
            })));
        }
    }
    match &event.what {
        Happening::StashDropped { position, .. } if stashes.is_empty() => {
            Ok(stashed_at(file, event.at, *position)?.map(LostStash::MadeAt))
        }
        _ => Ok(None),
    }
}

/// When the stash at `position`, or the newest of all, took changes to the file that calls on record had made.
fn stashed_at(file: File<'_>, until: Moment, position: Option<usize>) -> Result<Option<Moment>> {
    let mut stack: StashStack<Option<Moment>> = StashStack::default();
    for event in file.before(until) {
        match &event.what {
            Happening::Stashed {
                reaches,
                takes_untracked,
            } => {
                let takes_file = *reaches && (*takes_untracked || !file.is_untracked(event.at)?);
                let has_changes = takes_file
                    && !matches!(changes_before(file, event.at, false)?, Changes::Unknown);
                stack.push(has_changes.then_some(event.at));
            }
            Happening::Unstashed {
                position,
                drops: true,
                ..
            } if event.is_certain => drop(stack.take(Some(*position))),
            Happening::StashDropped { position, .. } => drop(stack.take(*position)),
            _ => {}
        }
    }
    Ok(stack.take(position).into_iter().flatten().next_back())
}
