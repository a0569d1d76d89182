//! The hook's snapshots, each placed among the calls, and what they say of one file.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use anyhow::Result;
use rusqlite::Connection;

use super::event::{Happening, Moment, Observed};
use super::version::{Body, Remark, Source};
use crate::ledger::Content;
use crate::model::{CallId, Outcome, Timestamp, TranscriptPath, path};
use crate::snapshot::{Held, Kind, MovedRef, Snapshot, Stat, Trigger};
use crate::store::{self, snapshots::Culprit};

pub struct JoinedSnapshot {
    pub snapshot: Rc<Snapshot>,
    /// Just before its call, if an ingest has found that.
    pub at: Moment,
    was_blocked: bool,
    /// Of a difference: the earlier checkpoint's moment, and by their positions, the calls that made its changes.
    since: Moment,
    culprits: HashMap<usize, Culprit>,
}

/// Where a snapshot tells of a path.
struct Mention {
    path: TranscriptPath,
    snapshot: usize,
    /// The index of the file, or in a difference, of the change.
    position: usize,
}

#[derive(Default)]
pub struct Snapshots {
    pub all: Vec<JoinedSnapshot>,
    /// By their path's key.
    mentions: BTreeMap<String, Vec<Mention>>,
    /// The snapshots of targets that left something out.
    incomplete: Vec<usize>,
    /// The paths that the hook saved before each call, or saw it change.
    by_call: HashMap<CallId, Vec<TranscriptPath>>,
}

/// What is to become an event.
pub type Sight = (Moment, Happening);

impl Snapshots {
    pub fn load(db: &Connection) -> Result<Self> {
        let folder = store::snapshots::folder(&store::path_of(db)?);
        let mut loaded = Self::default();
        let names = folder.names();
        if names.is_empty() {
            return Ok(loaded);
        }
        let calls = store::snapshots::calls_of_all(db)?;
        let mut culprits = store::snapshots::culprits(db)?;
        let place = |call: Option<CallId>, time: Timestamp| -> Result<(Moment, Outcome)> {
            let facts = call
                .map(|call| store::time_and_outcome(db, call))
                .transpose()?
                .flatten();
            let (time, outcome) = facts.unwrap_or((time, Outcome::Unknown));
            Ok((
                Moment {
                    call,
                    ..Moment::at(time)
                },
                outcome,
            ))
        };
        for (name, snapshot) in names
            .iter()
            .filter_map(|name| Some((name.to_string(), folder.load(name)?)))
        {
            let calls = calls.get(&name).copied().unwrap_or_default();
            let (at, outcome) = place(calls.own, snapshot.time)?;
            let since = match snapshot.difference() {
                Some(difference) => place(calls.since, difference.since)?.0,
                None => at,
            };
            let files: Vec<_> = match snapshot.kind {
                Kind::Difference(_) | Kind::Undo(_) => snapshot
                    .changes()
                    .iter()
                    .map(|change| snapshot.file_of(change))
                    .collect(),
                Kind::Targets | Kind::Latest(_) => snapshot.files.iter().map(Some).collect(),
            };
            if let Some(call) = at.call
                && snapshot.is_of_targets()
            {
                let paths = snapshot
                    .files
                    .iter()
                    .map(|file| &file.path)
                    .chain(snapshot.left_out.iter().map(|left| &left.path));
                loaded
                    .by_call
                    .entry(call)
                    .or_default()
                    .extend(paths.map(|path| TranscriptPath::new(path)));
            }
            let mut own_culprits = HashMap::new();
            for (position, file) in files.into_iter().enumerate() {
                let Some(file) = file else { continue };
                let path = TranscriptPath::new(&file.path);
                loaded
                    .mentions
                    .entry(path.key())
                    .or_default()
                    .push(Mention {
                        path,
                        snapshot: loaded.all.len(),
                        position,
                    });
                if let Some(culprit) = culprits.remove(&(name.clone(), position)) {
                    own_culprits.insert(position, culprit);
                    if snapshot.difference().is_some() {
                        loaded
                            .by_call
                            .entry(culprit.call)
                            .or_default()
                            .push(TranscriptPath::new(&file.path));
                    }
                }
            }
            if snapshot.is_of_targets() && !snapshot.left_out.is_empty() {
                loaded.incomplete.push(loaded.all.len());
            }
            let was_blocked = outcome == Outcome::Blocked;
            loaded.all.push(JoinedSnapshot {
                snapshot: snapshot.into(),
                at,
                was_blocked,
                since,
                culprits: own_culprits,
            });
        }
        Ok(loaded)
    }

    pub fn paths(&self) -> impl Iterator<Item = &TranscriptPath> {
        self.mentions
            .values()
            .flatten()
            .map(|mention| &mention.path)
    }

    pub fn mentions(&self, file: &TranscriptPath) -> bool {
        self.mentions_of(file).next().is_some()
    }

    fn mentions_of<'a>(&'a self, file: &'a TranscriptPath) -> impl Iterator<Item = &'a Mention> {
        self.mentions
            .get(&file.key())
            .into_iter()
            .flatten()
            .filter(|mention| mention.path.is(file))
    }

    /// The paths that calls were about to take, and that were not saved.
    pub fn left_out(&self) -> impl Iterator<Item = &str> {
        self.incomplete
            .iter()
            .flat_map(|index| &self.all[*index].snapshot.left_out)
            .map(|left| left.path.as_str())
    }

    /// The paths that the hook saved before the call, or saw it change.
    pub fn paths_of(&self, call: CallId) -> Vec<TranscriptPath> {
        self.by_call.get(&call).cloned().unwrap_or_default()
    }

    /// Each ref that moved between two checkpoints, with the snapshot and the call that the earlier one was taken for. Oldest first.
    pub fn moved_refs(
        &self,
    ) -> impl DoubleEndedIterator<Item = (&Snapshot, Option<CallId>, &MovedRef)> {
        self.all.iter().flat_map(|joined| {
            let moved = joined
                .snapshot
                .difference()
                .into_iter()
                .flat_map(|difference| &difference.moved_refs);
            moved.map(|moved| (&*joined.snapshot, joined.since.call, moved))
        })
    }

    /// All that they say of the file with these spellings.
    pub fn sights_of(&self, aliases: &[TranscriptPath]) -> Vec<Sight> {
        let positions: BTreeMap<usize, usize> = aliases
            .iter()
            .flat_map(|alias| self.mentions_of(alias))
            .map(|mention| (mention.snapshot, mention.position))
            .collect();
        let mut sights = Vec::new();
        let mut undos = Vec::new();
        for (index, position) in &positions {
            let joined = &self.all[*index];
            match joined.snapshot.kind {
                Kind::Targets => {
                    sights.push((joined.at, joined.saved(*position, !joined.was_blocked)))
                }
                Kind::Latest(_) => joined.latest(*position, &mut sights),
                Kind::Difference(_) => joined.change(*position, &mut sights),
                Kind::Undo(_) => {
                    joined.undone(*position, &mut sights);
                    undos.push(joined.at);
                }
            }
        }
        // The next checkpoint sees what an undo did, and takes it for a person's change.
        sights.retain(|(at, what)| match what {
            Happening::Observed(seen) if at.call.is_none() => !undos
                .iter()
                .any(|undo| seen.since < *undo && *undo < seen.until),
            _ => true,
        });
        for joined in self
            .incomplete
            .iter()
            .filter(|index| !positions.contains_key(index))
            .map(|index| &self.all[*index])
        {
            let holds_file = |place: &str| {
                aliases
                    .iter()
                    .any(|alias| path::below(alias, place).is_some())
            };
            if let Some(left) = joined
                .snapshot
                .left_out
                .iter()
                .find(|left| holds_file(&left.path) && !joined.was_blocked)
            {
                sights.push((
                    joined.at,
                    Happening::NotSaved {
                        cause: Remark::LeftOut(left.reason),
                        is_at_stake: true,
                    },
                ));
            }
        }
        sights
    }
}

impl JoinedSnapshot {
    /// A copy that cannot be read must not hide the others that air holds.
    fn saved(&self, index: usize, is_at_stake: bool) -> Happening {
        let file = &self.snapshot.files[index];
        let cause = match (file.held.omission(), self.snapshot.check(file)) {
            (None, Ok(())) => {
                return Happening::Saved {
                    snapshot: self.snapshot.clone(),
                    index,
                    is_at_stake,
                };
            }
            (Some(omission), _) => Remark::LeftOut(omission),
            (None, Err(cause)) => Remark::Unreadable(cause.to_string()),
        };
        Happening::NotSaved { cause, is_at_stake }
    }

    /// No checkpoint has followed the latest, so the disk stands in for the next.
    fn latest(&self, index: usize, sights: &mut Vec<Sight>) {
        let file = &self.snapshot.files[index];
        sights.push((self.at, self.saved(index, false)));
        if self.snapshot.is_on_disk(file) {
            return;
        }
        let now = if std::path::Path::new(&file.path).is_dir() {
            None
        } else {
            Stat::at(file.path.as_ref()).ok()
        };
        let observed = Observed {
            since: self.at,
            until: Moment::end_of(Timestamp::now().max(self.at.time)),
            is_removal: now.is_none(),
            is_by_agent: self.snapshot.call.trigger == Trigger::Call,
            is_kept_elsewhere: false,
            committed: None,
            after: None,
            ..Observed::default()
        };
        let time = now.map_or_else(Timestamp::now, |stat| stat.changed_at());
        sights.push((
            Moment::at(time).max(self.at.next()),
            Happening::Observed(observed.into()),
        ));
    }

    fn change(&self, position: usize, sights: &mut Vec<Sight>) {
        let Some((difference, change)) = self
            .snapshot
            .difference()
            .and_then(|all| Some((all, all.changes.get(position)?)))
        else {
            return;
        };
        let is_sure = self
            .culprits
            .get(&position)
            .is_some_and(|culprit| culprit.is_sure);
        let culprit = self
            .culprits
            .get(&position)
            .map(|culprit| Moment::start_of(culprit.time, culprit.call));
        let since = culprit.map_or(self.since, |start| start.min(self.since));
        let at = culprit.map_or_else(
            || {
                Moment::at(change.time)
                    .min(self.at.just_before())
                    .max(since.next())
            },
            Moment::after_steps,
        );
        let until = self.at.max(at.next());
        let before = change.before.map_or(
            Happening::Seen(Content::Absent, Source::Snapshot),
            |index| self.saved(index, false),
        );
        let is_checkout = self.is_checkout(change.before, change.after);
        let body = |index: usize| Body::Saved(self.snapshot.clone(), index);
        let observed = Observed {
            since,
            until,
            is_removal: change.after.is_none(),
            // If its transcript has not arrived, the call that was announced is the likely cause.
            is_by_agent: culprit.is_some()
                || (difference.since_call.trigger == Trigger::Call && self.since.call.is_none()),
            is_kept_elsewhere: change.is_kept_elsewhere || is_checkout,
            is_checkout,
            is_ignored: self
                .snapshot
                .file_of(change)
                .is_some_and(|file| file.is_ignored),
            is_sure,
            committed: change.committed.map(body),
            after: change.after.map(body),
        };
        sights.extend([(since, before), (at, Happening::Observed(observed.into()))]);
        sights.extend(change.after.map(|index| (until, self.saved(index, false))));
    }

    /// An undo that was cut short shows only what the file held before it.
    fn undone(&self, position: usize, sights: &mut Vec<Sight>) {
        let Some((undo, change)) = self
            .snapshot
            .undo()
            .and_then(|undo| Some((undo, undo.changes.get(position)?)))
        else {
            return;
        };
        let side = |index: Option<usize>| {
            index.map_or(
                Happening::Seen(Content::Absent, Source::Snapshot),
                |index| self.saved(index, false),
            )
        };
        sights.push((self.at, side(change.before)));
        if !undo.is_done {
            return;
        }
        let at = self.at.next().next();
        let observed = Observed {
            since: self.at,
            until: at.next(),
            is_removal: change.after.is_none(),
            // What it replaced was unwanted, and must not be offered in the place of what the turn had taken.
            is_kept_elsewhere: change.after.is_some(),
            ..Observed::default()
        };
        sights.push((at, Happening::Observed(observed.into())));
        sights.extend(
            change
                .after
                .map(|index| (at.next(), self.saved(index, false))),
        );
    }

    /// Whether git only went from one commit to another.
    fn is_checkout(&self, before: Option<usize>, after: Option<usize>) -> bool {
        let is_committed =
            |index: usize| matches!(self.snapshot.files[index].held, Held::Git { .. });
        let has_moved = self
            .snapshot
            .difference()
            .is_some_and(|all| all.moved_refs.iter().any(|moved| moved.name == "HEAD"));
        has_moved && before.is_some_and(is_committed) && after.is_none_or(is_committed)
    }
}
