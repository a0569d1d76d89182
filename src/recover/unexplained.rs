//! Losses that no call on record explains: a file that went backwards or was emptied, and one in a commit that was dropped.
//!
//! Say that an agent adds a function to a file, its user rewinds the conversation, and the agent reads the file again. That read
//! shows the text from before the edit. No call took the function, and yet the version with it is the one that is wanted.

use anyhow::Result;

use super::bases::form_of;
use super::event::{AsideKind, Event, Happening, Moment};
use super::past::File;
use super::rebuild::{is_same_text, rebuild};
use super::version::{Body, Bytes, Remark, Source, State, Version};
use crate::detect::{self, Taken};
use crate::model::Timestamp;

/// Only so many of a file's latest sights are examined, each against so many before it.
const MAX_SIGHTS: usize = 16;
/// After any of these, git has the version that the file lost, or has put another there on purpose.
const GIT_EXPLAINS: [AsideKind; 3] = [
    AsideKind::Switches,
    AsideKind::CommitsIndex,
    AsideKind::CommitsFile,
];

fn bytes_shown(file: File<'_>, event: &Event) -> Option<Bytes> {
    match &event.what {
        Happening::Saved {
            snapshot, index, ..
        } => Body::Saved(snapshot.clone(), *index).small_bytes(),
        Happening::Seen(..) => file.copy_in(event),
        _ => None,
    }
}

/// The version from before the latest sight after `since` that shows the file empty, or back at an earlier text.
pub fn latest_setback(file: File<'_>, since: Moment) -> Result<Option<Version>> {
    let is_sight = |event: &&Event| {
        event.at > since && matches!(event.what, Happening::Seen(..) | Happening::Saved { .. })
    };
    for sight in file.events.iter().rev().filter(is_sight).take(MAX_SIGHTS) {
        if let Some(version) = setback_at(file, sight)? {
            return Ok(Some(version));
        }
    }
    Ok(None)
}

fn setback_at(file: File<'_>, sight: &Event) -> Result<Option<Version>> {
    let earlier = file.before(sight.at);
    let is_telling = |event: &&Event| {
        event.is_anchor()
            || event.is_about_tree()
            || (event.is_mutation() && !matches!(event.what, Happening::ChangedOutside))
    };
    let Some((last, shown)) = earlier
        .iter()
        .rfind(is_telling)
        .zip(bytes_shown(file, sight))
    else {
        return Ok(None);
    };
    let is_agents_change = matches!(
        last.what,
        Happening::Edited { .. } | Happening::Written { .. }
    );
    let is_emptied = shown.trim_ascii().is_empty()
        && (is_agents_change || matches!(last.what, Happening::Seen(..) | Happening::Saved { .. }));
    let went_back = || {
        let copies = file
            .before(last.at)
            .iter()
            .rev()
            .filter_map(|event| bytes_shown(file, event).or_else(|| file.copy_in(event)));
        let committed =
            std::iter::once_with(|| Some(file.committed(last.at.time)?.blob.bytes.into()))
                .flatten();
        copies
            .take(MAX_SIGHTS)
            .chain(committed)
            .any(|copy| is_same_text(&copy, &shown))
    };
    if !(is_emptied || (is_agents_change && went_back()))
        || file.has_aside(&GIT_EXPLAINS, last.at, sight.at)?
    {
        return Ok(None);
    }
    // The command that emptied the file did not leave what it meant to.
    let is_by_command = matches!(
        last.what,
        Happening::Edited {
            may_change_ends: true,
            ..
        } | Happening::Written { .. }
    );
    let mut version = rebuild(
        file,
        if is_emptied && is_by_command {
            last.at
        } else {
            sight.at
        },
    )?
    .version;
    let has_lost = version
        .whole_bytes()
        .is_some_and(|before| detect::taken(&shown, &before, &shown) != Taken::Nothing);
    version.remarks.push(if is_emptied {
        Remark::Emptied
    } else {
        Remark::WentBack
    });
    Ok(has_lost.then_some(version))
}

/// The file in the latest commit that was rebased or reset away with its work, unless a call has changed it since.
pub fn in_dropped_commit(file: File<'_>, last_change: Option<Timestamp>) -> Option<Version> {
    let repository = file.past.repository(file.path)?;
    let mut versions = repository
        .dropped_versions(file.path)
        .take_while(|dropped| last_change.is_none_or(|change| change <= dropped.time));
    let now = || file.past.on_disk(file.path).unwrap_or_default();
    let dropped = versions.find(|dropped| {
        detect::taken(&dropped.base, &dropped.blob.bytes, &now()) == Taken::UnsavedWork
    })?;
    Some(Version {
        state: State::Exact,
        source: Some(Source::Git),
        as_of: Some(dropped.time),
        form: form_of(dropped.blob.mode),
        body: Some(Body::Held(dropped.blob.bytes.into())),
        remarks: vec![Remark::InDroppedCommit(dropped.commit)],
    })
}
