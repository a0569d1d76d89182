//! Finds what may have happened to a file in a period, apart from its events.

use std::ops::Range;

use anyhow::Result;

use super::event::{Aside, AsideKind, Moment};
use super::records::{NearbyEffects, Records};
use crate::effects::{Certainty, Change, Commits, Coverage, GitChange};
use crate::model::{LONG_WAIT, Timestamp};
use crate::store::{StoredEffect, StoredSession};

/// The waits of this many sessions are searched for one period.
const MAX_SESSIONS: usize = 40;

/// In order. `witnesses` are the sessions that may have touched the file.
pub fn asides<'a>(
    records: &Records<'_>,
    nearby: &NearbyEffects,
    witnesses: impl Iterator<Item = &'a StoredSession>,
    period: &Range<Moment>,
) -> Result<Vec<Aside>> {
    let mut asides = Vec::new();
    for list in &nearby.lists {
        let later = &list[list.partition_point(|stored| stored.time < period.start.time)..];
        for stored in later
            .iter()
            .take_while(|stored| stored.time <= period.end.time)
        {
            if period.contains(&Moment::before_step(
                stored.time,
                stored.call,
                stored.position,
            )) {
                asides.extend(of_effect(records, nearby, stored));
            }
        }
    }
    let without_call = |at, kind| Aside {
        at,
        kind,
        is_certain: true,
        program: String::new(),
    };
    let in_period = witnesses.filter(|session| {
        *session.period.start() <= period.end.time && *session.period.end() >= period.start.time
    });
    for (count, session) in in_period.enumerate() {
        if count == MAX_SESSIONS || !session.is_judged {
            asides.push(without_call(period.start, AsideKind::Unsearched));
            break;
        }
        let is_pause = |(since, until): &&(Timestamp, Timestamp)| {
            until.utc() - since.utc() >= LONG_WAIT && period.contains(&Moment::at(*until))
        };
        if let Some((_, until)) = records.waits_of(session.id)?.iter().find(is_pause) {
            asides.push(without_call(Moment::at(*until), AsideKind::Pause));
        }
    }
    asides.sort_by_key(|aside| aside.at);
    Ok(asides)
}

/// None if the effect does not reach the file, or is one of its events.
fn of_effect(
    records: &Records<'_>,
    nearby: &NearbyEffects,
    stored: &StoredEffect,
) -> Option<Aside> {
    let effect = &stored.effect;
    let coverage_by = |on| records.places.coverage(on, &nearby.aliases);
    let mut coverage = coverage_by(&effect.on);
    let is_named = || nearby.aliases.iter().any(|alias| effect.on.names(alias));
    let kind = match &effect.change {
        Change::Unknown => AsideKind::MayChange,
        Change::Write | Change::WriteTemplate | Change::Edit | Change::Empty if !is_named() => {
            AsideKind::MayChange
        }
        Change::Arrive(arrival) if arrival.source_of(&effect.on, "").is_none() => {
            AsideKind::MayChange
        }
        Change::Git(GitChange::Discard { .. }) if effect.on.is_blank() => AsideKind::MayChange,
        Change::Git(GitChange::Switch) => AsideKind::Switches,
        Change::Git(GitChange::MoveHead) => AsideKind::MovesHead,
        Change::Git(GitChange::Stage { .. }) => AsideKind::Stages,
        Change::Git(GitChange::Unstage) => AsideKind::Unstages,
        Change::Git(GitChange::Commit(Commits::Staged)) => AsideKind::CommitsIndex,
        Change::Git(GitChange::Commit(Commits::Tracked)) => AsideKind::CommitsFile,
        Change::Git(GitChange::Commit(Commits::Only(paths))) => {
            coverage = coverage.min(paths.iter().map(coverage_by).max()?);
            AsideKind::CommitsFile
        }
        _ => return None,
    };
    coverage.is_possible().then(|| Aside {
        at: Moment::before_step(stored.time, stored.call, stored.position),
        kind,
        is_certain: effect.certainty == Certainty::Certain && coverage == Coverage::Yes,
        program: effect.program.clone(),
    })
}
