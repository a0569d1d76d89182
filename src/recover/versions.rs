//! All the versions of a file that air knows.

use std::path::Path;

use anyhow::Result;

use super::choice::{Choice, Wanted, choose_in, may_take};
use super::event::{Event, Happening, is_copy};
use super::known::Checkpoints;
use super::past::{File, Past};
use super::summary::{as_text, count_lines};
use super::version::{Body, Bytes, State};
use super::write::{OnDisk, compare};
use crate::model::{CallId, TranscriptPath};

pub struct Listed {
    /// A file may have a thousand versions, so its body has only the size.
    pub choice: Choice,
    pub made_by: Option<CallId>,
    /// The lines that it adds to the version before it, and those that it removes.
    pub line_counts: Option<(usize, usize)>,
    pub on_disk: OnDisk,
}

/// The moments at which the file may have been in a version of its own, each with the call that had last changed it.
fn moments(events: &[Event]) -> Vec<(Wanted, Option<CallId>)> {
    let mut all = Vec::new();
    let mut maker = None;
    for (index, event) in events.iter().enumerate() {
        let is_change = event.is_mutation() && !matches!(event.what, Happening::ChangedOutside);
        // A copy that no call replaced is still a version, if the next that was seen is another.
        let is_superseded = (event.is_anchor() || event.content().is_some_and(is_copy))
            && events
                .get(index + 1)
                .is_none_or(|next| next.at.time > event.at.time);
        let is_sight_next = events.get(index + 1).is_some_and(|next| {
            matches!(next.what, Happening::Seen(..)) && next.at.time > event.at.time
        });
        if let Some(call) = event.at.call
            && (event.is_mutation() || may_take(event))
        {
            all.push((Wanted::Before(call, event.at.time), maker.take()));
        }
        if is_change {
            maker = event.at.call;
        }
        if (is_superseded && !is_change) || (is_change && is_sight_next) {
            all.push((Wanted::At(event.at.time), maker.take()));
        }
    }
    all.extend(
        events
            .last()
            .map(|event| (Wanted::At(event.at.time), maker)),
    );
    all.dedup_by_key(|(wanted, _)| *wanted);
    all
}

/// Each version that is known and differs from the one before it, the oldest first.
pub fn versions(past: &dyn Past, path: &TranscriptPath) -> Result<Vec<Listed>> {
    let events = past.events(path)?;
    let checkpoints = Checkpoints::default();
    let file = File {
        checkpoints: Some(&checkpoints),
        ..File::new(past, path, &events)
    };
    let mut found: Vec<Listed> = Vec::new();
    let mut latest_bytes: Option<Bytes> = None;
    for (wanted, made_by) in moments(&events) {
        let Some(mut choice) =
            choose_in(file, wanted)?.filter(|choice| choice.version.state != State::Unknown)
        else {
            continue;
        };
        let body = choice.version.body.take();
        let bytes = body.as_ref().and_then(|body| body.read().ok());
        choice.version.body = body.as_ref().map(|body| Body::Measured(body.size()));
        match found.last_mut() {
            Some(last) if latest_bytes == bytes => {
                let known = &last.choice;
                if known.destroyed_by.is_none()
                    && (choice.destroyed_by.is_some()
                        || choice.version.state <= known.version.state)
                {
                    last.choice = choice;
                }
            }
            last => {
                let is_whole = choice.version.is_whole();
                let are_whole = is_whole && last.is_some_and(|last| last.choice.version.is_whole());
                let [old, new] = [&latest_bytes, &bytes].map(|bytes| as_text(bytes.as_ref()?));
                let line_counts = if are_whole {
                    old.zip(new).map(|(old, new)| count_lines(&old, &new))
                } else {
                    None
                };
                let copy = if is_whole { body.as_ref() } else { None };
                let on_disk = compare(
                    Path::new(path.as_str()),
                    copy.map(|body| (body, choice.version.form)),
                );
                found.push(Listed {
                    choice,
                    made_by,
                    line_counts,
                    on_disk,
                });
            }
        }
        latest_bytes = bytes;
    }
    Ok(found)
}
