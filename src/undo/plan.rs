//! What to do to each file. Nothing here changes anything.
//!
//! Say that a turn edits the first line of a file twice, and that its user then edits the last. The plan starts from the disk.
//! The second edit is merged out of that, and then the first. The user's line is in neither, so it stays.

use std::collections::BTreeMap;

use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use chrono::TimeDelta;

use super::content::Content;
use super::reverse::{merge_out, reverse_edits};
use crate::model::{CallId, Timestamp, TranscriptPath, vocabulary};
use crate::recover::{Body, Form, Side, Step, Steps};
use crate::snapshot::{Snapshot, Stat};

/// A file system's clock may be behind by this much.
const TICK: TimeDelta = TimeDelta::milliseconds(10);
/// An agent's clock may be ahead by this much.
const SLACK: TimeDelta = TimeDelta::seconds(2);

vocabulary! {
    Action, "action" { Restore = "restore", Remove = "remove", Merge = "merge", None = "none", Skip = "skip" }
}

/// By when a call had ended, if a message has followed it.
pub type CallEnds<'a> = &'a dyn Fn(CallId) -> Option<Timestamp>;

#[derive(Debug)]
pub struct FilePlan {
    pub path: TranscriptPath,
    pub action: Action,
    /// Why it is skipped, in words that follow "as".
    pub cause: Option<String>,
    /// The first call that changed it.
    pub call: Option<CallId>,
    pub(super) on_disk: Content,
    pub(super) wanted: Content,
}

const CONFLICT: &str = "it has changed since in the same place";
const UNSURE_BEFORE: &str = "air is not sure what it held before";
const UNSURE_AFTER: &str = "air cannot tell the call's change from later ones";

/// A file on its way back from the disk to what is wanted.
struct Rewind {
    on_disk: Content,
    current: Content,
    has_merged: bool,
}

impl Rewind {
    fn start(path: &TranscriptPath) -> Result<Self, String> {
        let on_disk =
            Content::on_disk(Path::new(path.as_str())).map_err(|cause| cause.to_string())?;
        Ok(Self {
            current: on_disk.clone(),
            on_disk,
            has_merged: false,
        })
    }

    /// Takes out the change from `before` to `after`.
    fn take_out(&mut self, before: Content, after: &Content) -> Result<(), &'static str> {
        if self.current.is_same(after) {
            self.current = before;
        } else if !self.current.is_same(&before) {
            let (Some(current), Some(old), Some(new)) =
                (self.current.text(), before.text(), after.text())
            else {
                return Err(match (&before, after, &self.current) {
                    _ if self.current.is_link() => "a link is in its place",
                    (_, Content::Absent, _) => "another file is in its place now",
                    (_, _, Content::Absent) => "it has been removed since",
                    _ => "it has changed since",
                });
            };
            self.current = self
                .current
                .with_bytes(merge_out(&current, &old, &new).ok_or(CONFLICT)?);
            self.has_merged = true;
        }
        Ok(())
    }

    fn into_plan(self, path: TranscriptPath, call: Option<CallId>) -> FilePlan {
        let action = match &self.current {
            wanted if wanted.is_same(&self.on_disk) => Action::None,
            Content::Absent => Action::Remove,
            _ if self.has_merged => Action::Merge,
            _ => Action::Restore,
        };
        FilePlan {
            path,
            action,
            cause: None,
            call,
            on_disk: self.on_disk,
            wanted: self.current,
        }
    }
}

impl FilePlan {
    pub fn skipped(path: TranscriptPath, call: Option<CallId>, cause: impl Into<String>) -> Self {
        Self {
            path,
            action: Action::Skip,
            cause: Some(cause.into()),
            call,
            on_disk: Content::Absent,
            wanted: Content::Absent,
        }
    }

    pub fn skip(&mut self, cause: impl Into<String>) {
        (self.action, self.cause) = (Action::Skip, Some(cause.into()));
    }

    pub fn writes(&self) -> bool {
        matches!(
            self.action,
            Action::Restore | Action::Remove | Action::Merge
        )
    }

    /// The lines that carrying it out adds, and those that it removes. None unless both sides are text.
    pub fn line_counts(&self) -> Option<(usize, usize)> {
        let text = |content: &Content| match content {
            Content::Absent => Some(String::new()),
            file => crate::recover::as_text(&file.text()?),
        };
        Some(crate::recover::count_lines(
            &text(&self.on_disk)?,
            &text(&self.wanted)?,
        ))
    }
}

/// One plan for each file, but for those that the steps made and removed again.
pub fn plan_undo(files: &[Steps<'_>], ends: CallEnds<'_>) -> Result<Vec<FilePlan>> {
    let mut plans = BTreeMap::new();
    for steps in files.iter().filter(|steps| !steps.all.is_empty()) {
        let call = Some(steps.all[0].call);
        let plan = match Rewind::start(&steps.path) {
            Ok(mut rewind) => match rewind_steps(&mut rewind, steps, files, ends)? {
                Ok(()) => rewind.into_plan(steps.path.clone(), call),
                Err(cause) => FilePlan::skipped(steps.path.clone(), call, cause),
            },
            Err(cause) => FilePlan::skipped(steps.path.clone(), call, cause),
        };
        if plan.action != Action::None
            || !matches!(plan.on_disk, Content::Absent)
            || steps.summary(false)?.is_some()
        {
            plans.insert(steps.path.clone(), plan);
        }
    }
    // The new name of a file that was moved goes only if the old one comes back.
    for steps in files {
        let destinations = steps.all.iter().filter_map(|step| step.moved_to.as_ref());
        if plans
            .get(&steps.path)
            .is_some_and(|plan| plan.action == Action::Skip)
        {
            for to in destinations {
                if let Some(plan) = plans
                    .get_mut(to)
                    .filter(|plan| plan.action == Action::Remove)
                {
                    plan.skip("it was moved here, and cannot be put back where it was");
                }
            }
        }
    }
    Ok(plans.into_values().collect())
}

fn rewind_steps(
    rewind: &mut Rewind,
    steps: &Steps<'_>,
    files: &[Steps<'_>],
    ends: CallEnds<'_>,
) -> Result<Result<(), &'static str>> {
    let stat = Stat::at(Path::new(steps.path.as_str())).ok();
    let mut left = steps.all.len();
    while let Some(last) = steps.all[..left].last() {
        let is_newest = left == steps.all.len() && !steps.is_superseded;
        left -= 1;
        if !last.is_certain
            && stat.is_some_and(|stat| stat.changed_at().utc() + SLACK < last.time.utc())
        {
            continue;
        }
        if last.may_be_mixed {
            return Ok(Err(UNSURE_AFTER));
        }
        // A step whose start is not known is taken out together with those before it.
        let mut before = side_before(steps, last, files)?;
        while !before.is_sure() && last.edits.is_none() && left > 0 && steps.all[left].follows_own {
            left -= 1;
            before = side_before(steps, &steps.all[left], files)?;
        }
        let after = steps.after(last)?;
        let is_as_left = is_newest
            && stat
                .zip(ends(last.call))
                .is_some_and(|(stat, end)| stat.changed_at().utc() + TICK < end.utc());
        let moved_here = last
            .moved_from
            .as_ref()
            .and_then(|_| still_intact(files, &steps.path, last));
        let after = match Content::of(&after) {
            _ if moved_here.is_some() => moved_here,
            Some(content)
                if after.is_sure()
                    || (content.is_same(&rewind.current) && last.edits.is_none()) =>
            {
                Some(content)
            }
            _ if is_as_left => Some(rewind.current.clone()),
            _ => None,
        };
        let sure_before = if before.is_sure() {
            Content::of(&before)
        } else {
            None
        };
        let taken_out = match (sure_before, after, &last.edits) {
            (Some(before), Some(after), _) => rewind.take_out(before, &after),
            (Some(before), None, _) if before.is_same(&rewind.current) => Ok(()),
            (.., Some(edits)) => {
                rewind.has_merged |=
                    !is_as_left && (is_newest || rewind.has_merged || steps.is_superseded);
                take_out_edits(rewind, steps, last, edits, &before)?
            }
            (Some(_), None, None) => Err(UNSURE_AFTER),
            (None, ..) => Err(UNSURE_BEFORE),
        };
        if taken_out.is_err() {
            return Ok(taken_out);
        }
    }
    Ok(Ok(()))
}

/// An edit that only removed text leaves nothing to be found by. Then an old copy still shows the lines around it.
fn take_out_edits(
    rewind: &mut Rewind,
    steps: &Steps<'_>,
    step: &Step,
    edits: &[crate::ledger::Edit],
    before: &Side,
) -> Result<Result<(), &'static str>> {
    let Some(current) = rewind.current.text() else {
        return Ok(Err(if rewind.current.is_link() {
            "a link is in its place"
        } else {
            "it has been removed or replaced since"
        }));
    };
    let by_merge = || {
        let old = Content::of(before)?.text()?;
        merge_out(&current, &old, &crate::ledger::apply(&old, edits).ok()?)
    };
    let Some(bytes) = reverse_edits(&current, edits).or_else(by_merge) else {
        return Ok(Err("the place of the edit can no longer be told"));
    };
    // An append may have made the file.
    let made_it =
        bytes.is_empty() && !matches!(before, Side::File(_)) && steps.is_new_on_disk(step);
    rewind.current = if made_it {
        Content::Absent
    } else {
        rewind.current.with_bytes(bytes)
    };
    Ok(Ok(()))
}

/// The file that `step` moved to `place`, if it is still on the disk and has not been written to. Later steps may have moved it on.
fn still_intact(files: &[Steps<'_>], place: &TranscriptPath, step: &Step) -> Option<Content> {
    let there = files.iter().find(|steps| steps.path.is(place));
    let mut later = there
        .iter()
        .flat_map(|steps| &steps.all)
        .filter(|own| (own.time, own.call) > (step.time, step.call));
    if let Some(next) = later.next() {
        return still_intact(files, next.moved_to.as_ref()?, next);
    }
    let place = Path::new(place.as_str());
    let is_unwritten =
        Timestamp::from(Stat::at(place).ok()?.modified).utc() + TICK < step.time.utc();
    is_unwritten.then(|| Content::on_disk(place).ok())?
}

/// What the records say of the file before the step, or else what the disk does.
fn side_before(steps: &Steps<'_>, step: &Step, files: &[Steps<'_>]) -> Result<Side> {
    let before = steps.before(step)?;
    let is_moved_here = |other: &Steps<'_>| {
        other
            .all
            .iter()
            .any(|own| own.call == step.call && own.moved_to.as_ref() == Some(&steps.path))
    };
    if matches!(before, Side::Unseen) && step.edits.is_none() && !step.removes {
        let is_new = steps.is_new_on_disk(step)
            || (!steps.was_tracked(step)
                && step.moved_from.is_some()
                && files.iter().any(is_moved_here));
        return Ok(if is_new { Side::Absent } else { before });
    }
    Ok(
        match step
            .moved_to
            .as_ref()
            .and_then(|to| still_intact(files, to, step))
        {
            Some(Content::File(body, form)) => Side::exact(body, form),
            _ => before,
        },
    )
}

/// `journals` are the newest first.
pub fn plan_redo(journals: &[Rc<Snapshot>]) -> Vec<FilePlan> {
    let mut rewinds: BTreeMap<TranscriptPath, Result<Rewind, String>> = BTreeMap::new();
    for journal in journals {
        let content = |index: Option<usize>| -> Result<Content, String> {
            let Some(index) = index else {
                return Ok(Content::Absent);
            };
            journal
                .check(&journal.files[index])
                .map_err(|cause| cause.to_string())?;
            Ok(Content::File(
                Body::Saved(journal.clone(), index),
                Form::of_saved(&journal.files[index]),
            ))
        };
        for change in journal.changes() {
            let Some(path) = journal
                .file_of(change)
                .map(|file| TranscriptPath::new(&file.path))
            else {
                continue;
            };
            let rewind = rewinds
                .remove(&path)
                .unwrap_or_else(|| Rewind::start(&path))
                .and_then(|mut rewind| {
                    rewind.take_out(content(change.before)?, &content(change.after)?)?;
                    Ok(rewind)
                });
            rewinds.insert(path, rewind);
        }
    }
    let plan = |(path, rewind): (TranscriptPath, Result<Rewind, String>)| match rewind {
        Ok(rewind) => rewind.into_plan(path, None),
        Err(cause) => FilePlan::skipped(path, None, cause),
    };
    rewinds.into_iter().map(plan).collect()
}
