//! Tells which call made a change that the hook observed, if any did.
//!
//! The change lies between two checkpoints, and the file system says when. A call is its cause if it was at work then, and could
//! reach the file. Say that `npm test` ends at 10:00, the user edits a file at 10:05, and the next call comes at 10:10. The edit
//! lies between those two calls' checkpoints, and is still the user's own.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;
use chrono::TimeDelta;
use rusqlite::Connection;

use crate::effects::{Change, GitChange, Layout};
use crate::ledger::FileAction;
use crate::model::{CallId, Outcome, Timestamp, ToolKind, TranscriptPath};
use crate::snapshot::{Difference, FileChange, Snapshot, Trigger};
use crate::store::snapshots::{self, CallSpan, Calls};
use crate::store::{self, StoredEffect, Writer};

/// A call that no message has followed is taken to have worked this long at most.
const LONGEST_CALL: TimeDelta = TimeDelta::minutes(10);
/// An agent's clock and the file system's differ by up to this, as some give only whole seconds.
const SLACK: TimeDelta = TimeDelta::seconds(2);
/// Where the user may have been at work straight after the call, only a tick of the clock is allowed for.
const TICK: TimeDelta = TimeDelta::milliseconds(5);

/// What a call's transcript says that it did to files.
pub(super) struct Deeds {
    /// The paths that a file tool changed.
    paths: Vec<TranscriptPath>,
    pub effects: Vec<StoredEffect>,
}

/// How a call bears on a file, least first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    None,
    /// It ran a program that may have changed anything there.
    Possible,
    /// It removes, discards or rewrites a folder or a pattern that holds the file.
    Covers,
    /// It names the file, and so has a row for it in `file_operations` already.
    Names,
}

impl Deeds {
    pub fn reach(&self, file: &TranscriptPath, root: &TranscriptPath) -> Reach {
        if self.paths.iter().any(|path| path.is(file)) {
            return Reach::Names;
        }
        let layout = Layout::of_project(root);
        let reach = |stored: &StoredEffect| match &stored.effect.change {
            Change::Read => Reach::None,
            _ if !stored.effect.on.covers(file, &layout).is_possible() => Reach::None,
            Change::Unknown => Reach::Possible,
            Change::Git(
                GitChange::Discard { .. } | GitChange::Clean { .. } | GitChange::Stash { .. },
            ) => Reach::Covers,
            Change::Git(_) => Reach::Possible,
            _ if stored.effect.is_plain() && stored.effect.on.names(file) => Reach::Names,
            _ => Reach::Covers,
        };
        let in_folder = self
            .paths
            .iter()
            .any(|path| file.is_within(path))
            .then_some(Reach::Covers);
        self.effects
            .iter()
            .map(reach)
            .chain(in_folder)
            .max()
            .unwrap_or(Reach::None)
    }
}

/// A call that was at work between the two checkpoints.
pub(super) struct Suspect {
    pub span: CallSpan,
    pub deeds: Rc<Deeds>,
    root: TranscriptPath,
    /// By the file system's clock.
    from: Timestamp,
    until: Timestamp,
    /// It is the call that the earlier checkpoint was taken for.
    is_announced: bool,
    /// A person may have had their turn before the later checkpoint.
    is_followed_by_pause: bool,
    /// The user did have their turn then, and no checkpoint marks its start.
    is_followed_by_prompt: bool,
}

/// Loads the calls once for all the snapshots of an ingest, which come oldest first.
#[derive(Default)]
pub(super) struct Witnesses {
    spans: Option<(Timestamp, Vec<CallSpan>)>,
    deeds: HashMap<CallId, Rc<Deeds>>,
}

fn shifted(time: Timestamp, by: TimeDelta) -> Timestamp {
    time.shifted(by).unwrap_or(time)
}

impl Witnesses {
    pub fn deeds_of(&mut self, db: &Connection, call: CallId) -> Result<Rc<Deeds>> {
        if let Some(known) = self.deeds.get(&call) {
            return Ok(known.clone());
        }
        let mut paths = Vec::new();
        for stored in store::operations_of(db, [call, call])? {
            match &stored.operation.action {
                FileAction::Read | FileAction::Diff { .. } => continue,
                FileAction::Move { to } => paths.push(TranscriptPath::new(to)),
                _ => {}
            }
            paths.push(TranscriptPath::new(&stored.operation.path));
        }
        let deeds = Rc::new(Deeds {
            paths,
            effects: store::effects_of(db, call)?,
        });
        self.deeds.insert(call, deeds.clone());
        Ok(deeds)
    }

    pub fn suspects(
        &mut self,
        writer: &Writer<'_>,
        snapshot: &Snapshot,
        difference: &Difference,
        calls: Calls,
    ) -> Result<Vec<Suspect>> {
        let db = writer.connection();
        let root = TranscriptPath::new(&difference.root);
        let earliest = shifted(difference.since, -LONGEST_CALL);
        if self.spans.as_ref().is_none_or(|(from, _)| *from > earliest) {
            self.spans = Some((
                earliest,
                snapshots::calls_between(db, earliest, shifted(Timestamp::now(), SLACK))?,
            ));
        }
        let all = self.spans.as_ref().map_or(&[][..], |(_, spans)| spans);
        let near = all[all.partition_point(|span| span.start < earliest)..]
            .iter()
            .take_while(|span| span.start <= snapshot.time);
        let end_of = |span: &CallSpan| span.end.unwrap_or(shifted(span.start, LONGEST_CALL));

        let announced = match calls.since {
            Some(call) => announced_span(db, call, difference.since)?
                .filter(|(span, _)| span.outcome != Outcome::Blocked),
            None => None,
        };
        // The later checkpoint came before its own call.
        let is_other = |span: &&CallSpan| {
            ![announced.map(|(own, _)| own.call), calls.own].contains(&Some(span.call))
        };
        let others = near
            .filter(is_other)
            .filter(|span| end_of(span) >= difference.since);
        let spans: Vec<_> = others
            .map(|span| (*span, span.start, end_of(span), false))
            .collect();

        let mut suspects = Vec::new();
        for (span, from, until, is_announced) in spans
            .into_iter()
            .chain(announced.map(|(span, until)| (span, difference.since, until, true)))
        {
            let is_followed_by_prompt =
                is_announced && writer.has_prompt_since(span.call, snapshot.time)?;
            let is_followed_by_pause = !is_announced
                || snapshot.call.trigger == Trigger::Ingest
                || snapshot.call.session_id != difference.since_call.session_id
                || is_followed_by_prompt;
            let deeds = self.deeds_of(db, span.call)?;
            suspects.push(Suspect {
                span,
                deeds,
                root: root.clone(),
                from,
                until,
                is_announced,
                is_followed_by_pause,
                is_followed_by_prompt,
            });
        }
        Ok(suspects)
    }
}

/// The call that the hook saw at `announced`, and when it had ended.
fn announced_span(
    db: &Connection,
    call: CallId,
    announced: Timestamp,
) -> Result<Option<(CallSpan, Timestamp)>> {
    let Some(span) = snapshots::span_of(db, call, announced)? else {
        return Ok(None);
    };
    // If the transcript's clock is behind, its times still tell how long the call took.
    let by_duration = || -> Result<Option<Timestamp>> {
        let end = snapshots::span_of(db, call, span.start)?.and_then(|span| span.end);
        Ok(end.map(|end| shifted(announced, end.utc() - span.start.utc() + SLACK)))
    };
    let until = match span.end {
        Some(end) => end,
        None => by_duration()?.unwrap_or(shifted(announced, LONGEST_CALL)),
    };
    Ok(Some((span, until)))
}

impl Suspect {
    fn reach(&self, file: &TranscriptPath) -> Reach {
        let may_do_anything =
            self.is_announced && !matches!(self.span.kind, ToolKind::Write | ToolKind::Edit);
        self.deeds.reach(file, &self.root).max(if may_do_anything {
            Reach::Possible
        } else {
            Reach::None
        })
    }

    /// False for a change so near the call's end that the user may have made it.
    pub fn is_sure_of(&self, change: &FileChange) -> bool {
        const MARGIN: TimeDelta = TimeDelta::milliseconds(50);
        !self.is_followed_by_prompt
            || change.after.is_none()
            || change.time < shifted(self.until, -MARGIN)
    }

    fn was_at_work(&self, change: &FileChange, reach: Reach) -> bool {
        let has_whole_seconds = self.until.utc().timestamp_subsec_millis() == 0;
        let slack = if self.is_followed_by_pause && !has_whole_seconds {
            TICK
        } else {
            SLACK
        };
        // The time of a removal is that of its folder's last change, which may have been a later one.
        let is_named_removal = change.after.is_none() && reach >= Reach::Covers;
        shifted(self.from, -SLACK) <= change.time
            && (change.time <= shifted(self.until, slack) || is_named_removal)
    }
}

/// The index of the suspect that made the change. None if nobody did, or if it cannot be told which of two sessions did.
pub(super) fn culprit(suspects: &[Suspect], file: &str, change: &FileChange) -> Option<usize> {
    let file = TranscriptPath::new(file);
    let able = suspects
        .iter()
        .enumerate()
        .map(|(index, suspect)| (suspect.reach(&file), index, suspect));
    let able: Vec<_> = able
        .filter(|(reach, _, suspect)| *reach > Reach::None && suspect.was_at_work(change, *reach))
        .collect();
    let (reach, index, best) = *able
        .iter()
        .max_by_key(|(reach, _, suspect)| (*reach, suspect.from <= change.time, suspect.from))?;
    let is_rival = |(own, _, suspect): &(Reach, usize, &Suspect)| {
        *own == reach
            && suspect.span.call.session() != best.span.call.session()
            && suspect.span.end.is_some_and(|end| change.time <= end)
            && suspect.from <= change.time
    };
    (reach > Reach::Possible || !able.iter().any(is_rival)).then_some(index)
}
