//! What some calls did to one file, step by step, with the file on either side of each step.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::Result;
use chrono::TimeDelta;

use super::choice::{Wanted, choose};
use super::event::{Event, Happening, Moment, is_copy};
use super::known::Presence;
use super::past::{File, Past};
use super::rebuild::rebuild;
use super::replay::Found;
use super::version::{Body, Form, Remark, State, Version};
use crate::ledger::Edit;
use crate::model::{CallId, Timestamp, TranscriptPath};

/// A copy that the same turn saw within this time of a step stands for what the step left.
const NEXT_SIGHT: TimeDelta = TimeDelta::seconds(60);

/// A file system's clock may be behind an agent's by this much.
const CLOCK_SLACK: TimeDelta = TimeDelta::milliseconds(10);

/// Some calls, each with the period of its turn: from the prompt to the last call.
pub type Calls = BTreeMap<CallId, (Timestamp, Timestamp)>;

/// A file on one side of a step.
#[derive(Debug, Clone)]
pub enum Side {
    Absent,
    /// Its state says how sure its bytes are, if any are known.
    File(Version),
    /// Nothing shows whether there was a file.
    Unseen,
}

impl Side {
    fn of(found: Found) -> Self {
        match found.presence {
            Presence::Absent => Self::Absent,
            Presence::Unknown if found.version.body.is_none() => Self::Unseen,
            _ => Self::File(found.version),
        }
    }

    /// A file whose bytes have just been read from the disk.
    pub fn exact(body: Body, form: Form) -> Self {
        Self::File(Version {
            state: State::Exact,
            body: Some(body),
            form,
            ..Version::unknown(Vec::new())
        })
    }

    pub fn is_sure(&self) -> bool {
        match self {
            Self::Absent => true,
            Self::File(version) => version.state <= State::Replayed,
            Self::Unseen => false,
        }
    }

    /// The version, if all of it is known, even if it may be out of date.
    pub fn whole(&self) -> Option<&Version> {
        match self {
            Self::File(version) if version.is_whole() => Some(version),
            _ => None,
        }
    }
}

/// All that one call did to the file.
#[derive(Debug)]
pub struct Step {
    pub call: CallId,
    pub time: Timestamp,
    /// Set if the transcript spells out all of the change as edits.
    pub edits: Option<Vec<Edit>>,
    /// Nothing else is known to have changed the file since the step before.
    pub follows_own: bool,
    pub is_certain: bool,
    pub removes: bool,
    pub moved_to: Option<TranscriptPath>,
    pub moved_from: Option<TranscriptPath>,
    /// Only the hook tells of it, and git ignores the file.
    pub is_byproduct: bool,
    /// The hook saw it so late that a person may have had a hand in it.
    pub may_be_mixed: bool,
    /// It opens the file by its name, as a redirection, an append or `cp` does.
    writes_directly: bool,
    start: Moment,
    end: Moment,
    turn_start: Timestamp,
    turn_end: Timestamp,
}

pub struct Steps<'a> {
    past: &'a dyn Past,
    pub path: TranscriptPath,
    events: Rc<[Event]>,
    pub all: Vec<Step>,
    /// Something else is known to have changed the file after the last step.
    pub is_superseded: bool,
}

fn changes_file(event: &Event) -> bool {
    match &event.what {
        // An agent also notices what its own commands did.
        Happening::ChangedOutside => false,
        Happening::Observed(seen) | Happening::Witnessed(seen) => !seen.is_checkout,
        _ => event.is_mutation(),
    }
}

impl<'a> Steps<'a> {
    pub fn of(past: &'a dyn Past, path: &TranscriptPath, calls: &Calls) -> Result<Self> {
        let events = past.events(path)?;
        let mut steps = Self {
            past,
            path: path.clone(),
            events: events.clone(),
            all: Vec::new(),
            is_superseded: true,
        };
        let changes: Vec<&Event> = events.iter().filter(|event| changes_file(event)).collect();
        for own in
            changes.chunk_by(|one, next| one.at.call.is_some() && one.at.call == next.at.call)
        {
            match own[0]
                .at
                .call
                .and_then(|call| Some((call, *calls.get(&call)?)))
            {
                Some((call, turn)) => {
                    if let Some(step) = steps.step(call, own, turn)? {
                        steps.all.push(step);
                        steps.is_superseded = false;
                    }
                }
                None => steps.is_superseded = true,
            }
        }
        Ok(steps)
    }

    /// None if the call only swept over the file, as a reset does over one that has not changed.
    fn step(
        &self,
        call: CallId,
        own: &[&Event],
        (turn_start, turn_end): (Timestamp, Timestamp),
    ) -> Result<Option<Step>> {
        let (first, last) = (own[0], own[own.len() - 1]);
        let time = first.at.time;
        let observed = own.iter().find_map(|event| match &event.what {
            Happening::Observed(seen) | Happening::Witnessed(seen) => Some(seen),
            _ => None,
        });
        let is_sweeping = |event: &&Event| {
            matches!(
                event.what,
                Happening::Removed { is_named: false }
                    | Happening::Discarded { .. }
                    | Happening::Cleaned
            )
        };
        if own.iter().all(is_sweeping)
            && choose(self.past, &self.path, Wanted::TakenBy(call, time))?.is_none()
        {
            return Ok(None);
        }
        let edits_of = |event: &&Event| match &event.what {
            Happening::Edited {
                edits: Some(edits), ..
            } => Edit::decode(&self.past.bytes(edits).ok()?).ok(),
            _ => None,
        };
        let mut step = Step {
            call,
            time,
            edits: own
                .iter()
                .filter(|event| !matches!(event.what, Happening::Witnessed(_)))
                .map(edits_of)
                .collect::<Option<Vec<_>>>()
                .map(|all| all.concat()),
            follows_own: !self.is_superseded,
            is_certain: observed.is_some()
                || own
                    .iter()
                    .all(|event| event.is_certain && !event.is_about_tree()),
            removes: match &last.what {
                Happening::Observed(seen) => seen.is_removal,
                what => matches!(
                    what,
                    Happening::Removed { .. } | Happening::MovedTo(_) | Happening::Cleaned
                ),
            },
            moved_to: None,
            moved_from: None,
            is_byproduct: own.len() == 1
                && matches!(first.what, Happening::Observed(_))
                && observed.is_some_and(|seen| seen.is_ignored),
            may_be_mixed: observed.is_some_and(|seen| !seen.is_sure),
            writes_directly: matches!(
                first.what,
                Happening::Written { .. } | Happening::Arrived { .. }
            ) || edits_of(&first).is_some(),
            start: observed.map_or(first.at, |seen| seen.since.next().min(first.at)),
            end: observed.map_or(last.at.next(), |seen| seen.until.next()),
            turn_start,
            turn_end,
        };
        for event in own {
            match &event.what {
                Happening::MovedTo(to) => step.moved_to = Some(to.clone()),
                Happening::Arrived { from, .. } => step.moved_from = Some(from.clone()),
                _ => {}
            }
        }
        Ok(Some(step))
    }

    fn file(&self) -> File<'_> {
        File::new(self.past, &self.path, &self.events)
    }

    pub fn before(&self, step: &Step) -> Result<Side> {
        let mut before = rebuild(self.file(), step.start)?;
        // A person may have edited the file since an earlier turn, and what the step left may hold that edit.
        if before.version.as_of < Some(step.turn_start)
            && before.version.state <= State::Replayed
            && (!step.removes || step.moved_to.is_some())
        {
            before.version.doubt(Remark::Pause);
        }
        Ok(Side::of(before))
    }

    pub fn after(&self, step: &Step) -> Result<Side> {
        if step.removes {
            return Ok(Side::Absent);
        }
        let file = self.file();
        let after = Side::of(rebuild(file, step.end)?);
        let limit = step
            .turn_end
            .min(step.time.shifted(NEXT_SIGHT).unwrap_or(step.time));
        let mut unchanged = file
            .from(step.end)
            .iter()
            .take_while(|event| !changes_file(event) && event.at.time <= limit);
        match unchanged.find(|event| event.content().is_some_and(is_copy)) {
            Some(sight) if !after.is_sure() => Ok(Side::of(rebuild(file, sight.at.next())?)),
            _ => Ok(after),
        }
    }

    /// Whether the file on the disk was made by the step, and git did not have one before.
    ///
    /// A program that replaces a file by renaming also leaves a new one. So this counts only for a step that writes straight to it.
    pub fn is_new_on_disk(&self, step: &Step) -> bool {
        let made = self.past.made_at(&self.path);
        let is_first = !self
            .file()
            .before(step.start)
            .iter()
            .any(|event| !event.is_about_tree());
        let period = step.time.shifted(-CLOCK_SLACK).unwrap_or_default()
            ..step.turn_end.shifted(NEXT_SIGHT).unwrap_or_default();
        step.writes_directly
            && is_first
            && made.is_some_and(|made| period.contains(&made))
            && !self.was_tracked(step)
    }

    /// Whether git had the file before the step.
    pub fn was_tracked(&self, step: &Step) -> bool {
        self.past
            .repository(&self.path)
            .is_some_and(|repository| repository.tracks(&self.path, step.time))
    }
}
