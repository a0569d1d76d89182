//! Takes in what the hook saw: puts each change under the call that made it, and finds those that lost someone's work.

mod attribution;
mod weighing;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::TimeDelta;

use super::detection::Detector;
use crate::agents::hides_subagent_sessions;
use crate::checkpoint::{self, Places, Request, Tree};
use crate::model::{CallId, Outcome, Timestamp};
use crate::snapshot::{Folder, Keeper, Name, Occasion, Snapshot, Trigger, path_text};
use crate::store::snapshots::{self, CallFinder, CallSpan, Calls};
use crate::store::{Writer, sibling};
use attribution::Witnesses;
use weighing::{Seen, Weigher};

/// Other sessions' transcripts have arrived by then.
const SETTLING_TIME: TimeDelta = TimeDelta::minutes(10);
const CHECKPOINT_TIME: Duration = Duration::from_secs(2);

pub fn take_in(writer: &mut Writer<'_>, database: &Path, detector: &Detector<'_>) -> Result<()> {
    let folder = snapshots::folder(database);
    close_checkpoints(writer, &folder, database, detector)?;
    let unsettled = writer.join_snapshots(
        &folder,
        |path| detector.keeps_contents_of(path),
        hides_subagent_sessions,
    )?;
    let mut witnesses = Witnesses::default();
    for (name, calls) in unsettled {
        let Some(snapshot) = folder.load(&name) else {
            continue;
        };
        let weigher = Weigher {
            dictionary: detector.dictionary()?,
            name: &name,
            snapshot: &snapshot,
        };
        let is_settled = if snapshot.is_of_targets() {
            take_in_targets(writer, &weigher, calls, &mut witnesses)?
        } else {
            take_in_difference(writer, &weigher, calls, &mut witnesses)?
        };
        if is_settled {
            writer.settle_snapshot(&name)?;
        }
    }
    Ok(writer.expire_snapshots(&folder)?)
}

fn has_ended(span: &CallSpan) -> bool {
    span.outcome != Outcome::Unknown || span.end.is_some()
}

/// An interrupted turn has no end, so no hook observes its last call. This takes the checkpoint that is missing.
fn close_checkpoints(
    writer: &Writer<'_>,
    folder: &Folder,
    database: &Path,
    detector: &Detector<'_>,
) -> Result<()> {
    let db = writer.connection();
    let mut finder = CallFinder::new(hides_subagent_sessions);
    for name in folder.latest_names() {
        if !writer.may_need_closing(&name)? {
            continue;
        }
        let Some(latest) = folder.load(&name) else {
            continue;
        };
        let Some((call, root)) = finder
            .find(db, &latest.call, latest.time)?
            .zip(latest.root())
        else {
            continue;
        };
        if !snapshots::span_of(db, call, latest.time)?.is_some_and(|span| has_ended(&span)) {
            continue;
        }
        let started = Instant::now();
        let time = Timestamp::now();
        let request = Request {
            folder,
            paths: &detector.dictionary()?.paths,
            places: &Places {
                home: String::new(),
                own: path_text(&sibling(&std::path::absolute(database)?, "")),
            },
            occasion: &Occasion {
                trigger: Trigger::Ingest,
                call_id: None,
                ..latest.call.clone()
            },
            time,
            listing_deadline: started + CHECKPOINT_TIME / 2,
            deadline: started + CHECKPOINT_TIME,
            is_urgent: true,
        };
        // The next hook or ingest tries again, and a failure here must not cost this one its reading.
        let _lock = folder.lock_for_adding(request.listing_deadline);
        let _ = checkpoint::take(
            &Tree {
                root: root.to_owned(),
            },
            &request,
            &mut Keeper::new(folder),
        );
    }
    Ok(())
}

/// No checkpoint follows a target that lay outside them all, so it is compared with the disk, once its call has ended.
fn take_in_targets(
    writer: &mut Writer<'_>,
    weigher: &Weigher<'_>,
    calls: Calls,
    witnesses: &mut Witnesses,
) -> Result<bool> {
    let snapshot = weigher.snapshot;
    let span = calls
        .own
        .map(|call| snapshots::span_of(writer.connection(), call, snapshot.time))
        .transpose()?
        .flatten();
    let Some(span) = span.filter(has_ended) else {
        return Ok(false);
    };
    writer.withdraw_observations(weigher.name)?;
    if span.outcome != Outcome::Blocked {
        let seen = weighing::targets_against_disk(snapshot);
        let deeds = witnesses.deeds_of(writer.connection(), span.call)?;
        weigher.store(writer, &span, &deeds, &seen)?;
    }
    Ok(true)
}

fn take_in_difference(
    writer: &mut Writer<'_>,
    weigher: &Weigher<'_>,
    calls: Calls,
    witnesses: &mut Witnesses,
) -> Result<bool> {
    let Weigher { name, snapshot, .. } = *weigher;
    let Some(difference) = snapshot.difference() else {
        return Ok(true);
    };
    let suspects = witnesses.suspects(writer, snapshot, difference, calls)?;
    let mut by_call: BTreeMap<CallId, (usize, Vec<Seen<'_>>)> = BTreeMap::new();
    for (position, change) in difference.changes.iter().enumerate() {
        let Some(mut seen) = Seen::of_change(snapshot, position, change) else {
            continue;
        };
        if let Some(index) = attribution::culprit(&suspects, seen.path, change) {
            seen.is_sure = suspects[index].is_sure_of(change);
            by_call
                .entry(suspects[index].span.call)
                .or_insert((index, Vec::new()))
                .1
                .push(seen);
        }
    }
    writer.withdraw_observations(name)?;
    for (index, seen) in by_call.into_values() {
        weigher.store(writer, &suspects[index].span, &suspects[index].deeds, &seen)?;
    }
    Ok(is_complete(name, snapshot, calls))
}

fn is_complete(name: &Name, snapshot: &Snapshot, calls: Calls) -> bool {
    let awaits_call = snapshot
        .difference()
        .is_some_and(|difference| difference.since_call.trigger == Trigger::Call)
        && calls.since.is_none();
    !awaits_call && Timestamp::now().utc() - name.time.utc() > SETTLING_TIME
}
