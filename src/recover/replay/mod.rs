//! Plays a file's events up to a moment, and holds each copy against all that came after it.

mod change;
mod diff;
mod git;
mod sight;

use anyhow::Result;
use chrono::TimeDelta;

use super::event::{AsideKind, Event, Happening, Moment, is_copy};
use super::known::{Base, Checkpoint, Copy, Known, Presence};
use super::past::File;
use super::pieces::Pieces;
use super::version::{Body, Bytes, Form, Remark, Source, State, Version};
use crate::effects::Replaces;
use crate::ledger::Fidelity;
use crate::model::{CallId, SessionId, Timestamp, TranscriptPath};

/// After a longer pause between two sessions, someone has often changed the file by other means.
const SESSION_GAP: TimeDelta = TimeDelta::minutes(10);

#[derive(Clone)]
pub struct Found {
    pub version: Version,
    pub presence: Presence,
    /// A step may have removed it, or if it is absent, may have made it again.
    pub is_presence_in_doubt: bool,
    /// What no copy has told of its line ends and outer blanks, and whether those are likely to be unusual.
    pub hidden: Fidelity,
    pub is_odd: bool,
}

impl Found {
    pub fn new(version: Version, presence: Presence) -> Self {
        Self {
            version,
            presence,
            is_presence_in_doubt: false,
            hidden: Fidelity::EXACT,
            is_odd: false,
        }
    }
}

/// Gives the file at another path as it was at a moment.
pub type Elsewhere<'a> = &'a dyn Fn(&TranscriptPath, Moment) -> Result<Found>;

/// The file just before `until`, from `base` if there is one, and else from the last event that tells all of it.
pub fn replay(
    file: File<'_>,
    until: Moment,
    base: Option<&Base>,
    elsewhere: Elsewhere<'_>,
) -> Result<Found> {
    let before = file.before(until);
    let start = match base {
        Some(base) => file.before(base.at).len().min(before.len()),
        None => before.iter().rposition(Event::is_anchor).unwrap_or(0),
    };
    let resumed = file
        .checkpoints
        .and_then(|all| all.take(start, base, before.len()));
    let (next, known) = resumed.map_or((start, Known::default()), |one| (one.next, one.known));
    let mut replay = Replay {
        file,
        elsewhere,
        known,
    };
    let mut previous = before[start..next].last().map(|event| event.at);
    if let Some(base) = base
        && next == start
    {
        replay.take_base(base, false);
        replay.lead_in(
            base,
            before.get(start).map_or(until, |event| event.at),
            &before[start..],
        )?;
    }
    for event in &before[next..] {
        replay.pass(previous, event.at, event.family, None)?;
        replay.play(event)?;
        previous = Some(event.at);
    }
    if let Some(checkpoints) = file.checkpoints {
        checkpoints.keep(Checkpoint {
            start,
            base: base.cloned(),
            next: before.len(),
            known: replay.known.clone(),
        });
    }
    // What is wanted is the file before the call, whatever that did to it first.
    let call = until.call.filter(|call| *call != CallId(i64::MAX));
    let next_family = || file.from(until).first()?.family;
    let family = call
        .map(|call| file.past.family_of(call))
        .or_else(next_family);
    replay.pass(previous, until, family, call)?;
    Ok(replay.finish())
}

struct Replay<'a> {
    file: File<'a>,
    elsewhere: Elsewhere<'a>,
    known: Known,
}

impl Replay<'_> {
    fn is_sure(&self) -> bool {
        self.known
            .copy
            .as_ref()
            .is_some_and(|copy| copy.doubts.is_empty())
    }

    /// Whether there is anything that a new doubt would change.
    fn has_claims(&self) -> bool {
        let is_surely_absent = self.known.presence == Presence::Absent && !self.known.may_be_back;
        self.is_sure()
            || self.known.pieces.has_sure_lines()
            || is_surely_absent
            || self.known.stashes.iter().any(Option::is_some)
    }

    /// Takes in what the time between two events may have done.
    fn pass(
        &mut self,
        since: Option<Moment>,
        until: Moment,
        family: Option<SessionId>,
        except: Option<CallId>,
    ) -> Result<()> {
        let (Some(since), true) = (since, self.has_claims()) else {
            return Ok(());
        };
        if let (Some((time, Some(former))), Some(family)) = (self.known.last, family)
            && former != family
            && until.time.utc() - time.utc() > SESSION_GAP
        {
            self.may_have_changed(Remark::OtherSession);
            return Ok(());
        }
        let mut has_paused = false;
        for aside in self.file.past.asides(self.file.path, since..until)? {
            match aside.kind {
                _ if except.is_some() && aside.at.call == except => {}
                AsideKind::Switches if self.file.is_untracked(aside.at)? => {}
                AsideKind::MayChange | AsideKind::Switches => {
                    self.may_have_changed(Remark::MayHaveChanged(aside.at.call, aside.program))
                }
                AsideKind::Pause => has_paused = true,
                AsideKind::Unsearched => self.may_have_changed(Remark::OtherSession),
                AsideKind::MovesHead
                | AsideKind::Stages
                | AsideKind::Unstages
                | AsideKind::CommitsIndex
                | AsideKind::CommitsFile => {}
            }
        }
        if has_paused {
            self.may_have_changed(Remark::Pause);
        }
        Ok(())
    }

    /// Takes in the commands between a base and the first of `events`. Those from before the session that then changed the file
    /// do not count, as people commit between sessions, and a file that has not been committed since has mostly not changed.
    fn lead_in(&mut self, base: &Base, until: Moment, events: &[Event]) -> Result<()> {
        if let Some(doubt) = &base.doubt {
            self.doubt(doubt.clone());
        }
        let Some(family) = events
            .iter()
            .find(|event| event.is_change())
            .and_then(|event| event.family)
        else {
            return Ok(());
        };
        let since = base.at.max(Moment::at(self.file.past.start_of(family)));
        let asides = self
            .file
            .past
            .asides(self.file.path, since.min(until)..until)?;
        if let Some(aside) = asides
            .into_iter()
            .find(|aside| aside.kind == AsideKind::MayChange)
        {
            self.doubt(Remark::MayHaveChanged(aside.at.call, aside.program));
        }
        Ok(())
    }

    /// Notes that something unseen may have changed the file, or made it again.
    fn may_have_changed(&mut self, remark: Remark) {
        self.known.may_be_back = self.known.presence == Presence::Absent;
        self.doubt_stashes(&remark);
        self.doubt(remark);
    }

    fn doubt(&mut self, remark: Remark) {
        self.known.pieces.doubt();
        if let Some(copy) = &mut self.known.copy
            && (copy.doubts.is_empty()
                || (remark.is_contradiction() && !copy.doubts.iter().any(Remark::is_contradiction)))
        {
            copy.doubts.push(remark);
        }
    }

    fn take(&mut self, body: Body, source: Source, as_of: Timestamp) {
        self.forget(Presence::Present);
        self.known.copy = Some(Copy {
            body,
            source,
            as_of,
            doubts: Vec::new(),
            hidden: Fidelity::EXACT,
            is_odd: false,
            base: None,
        });
    }

    fn take_base(&mut self, base: &Base, is_changed: bool) {
        self.take(Body::Held(base.bytes.clone()), base.source, base.at.time);
        self.known.form = base.form;
        if let Some(copy) = &mut self.known.copy {
            copy.base = Some((base.name, is_changed));
        }
    }

    fn forget(&mut self, presence: Presence) {
        self.known.copy = None;
        self.known.pieces = Pieces::default();
        self.known.presence = presence;
        self.known.may_be_gone = false;
        self.known.may_be_back = false;
        self.known.losses.clear();
    }

    fn lose(&mut self, cause: Remark) {
        if !self.known.losses.contains(&cause) {
            self.known.losses.push(cause);
        }
    }

    fn bytes(&mut self) -> Option<Bytes> {
        match self.known.copy.as_ref()?.body.read() {
            Ok(bytes) => {
                self.known.copy.as_mut()?.body = Body::Held(bytes.clone());
                Some(bytes)
            }
            Err(cause) => {
                self.known.copy = None;
                self.lose(Remark::Unreadable(cause.to_string()));
                None
            }
        }
    }

    fn play(&mut self, event: &Event) -> Result<()> {
        let call = event.at.call;
        match &event.what {
            Happening::Seen(content, source) => self.see(content, *source, event.at),
            Happening::Diffed {
                old_blob,
                new_blob,
                hunks,
            } => self.diff(
                old_blob.as_deref(),
                new_blob.as_deref(),
                hunks.as_ref(),
                event.at,
            ),
            Happening::Saved {
                snapshot, index, ..
            } => {
                let saved = &snapshot.files[*index];
                self.take(
                    Body::Saved(snapshot.clone(), *index),
                    Source::Snapshot,
                    snapshot.time,
                );
                self.known.form = Form::of_saved(saved);
            }
            Happening::NotSaved { cause, .. } => {
                self.lose(cause.clone());
                return Ok(());
            }
            Happening::Witnessed(_) => return Ok(()),
            Happening::Observed(seen) if seen.is_removal => self.forget(Presence::Absent),
            Happening::Observed(_) => {
                self.forget(Presence::Present);
                self.lose(Remark::ChangedUnseen(call));
            }
            Happening::Written { after, template } => self.write(after, template.as_ref(), event),
            Happening::Arrived {
                from,
                is_named,
                replaces,
                is_placed,
                is_optional,
            } => {
                if *replaces == Replaces::Never
                    && self.known.presence == Presence::Present
                    && !self.known.may_be_gone
                {
                    return Ok(());
                }
                if !is_optional || self.known.copy.is_none() {
                    self.arrive(from, *is_named, event.at)?;
                    self.known.may_be_gone |= !is_placed;
                }
            }
            Happening::Edited { after, .. } if is_copy(after) => {
                self.see(after, Source::Transcript, event.at)
            }
            Happening::Edited {
                edits,
                cuts_line_end,
                ..
            } => self.edit(edits.as_ref(), *cuts_line_end, event.at),
            Happening::Refused(edits) => {
                self.refusal(edits, event);
                return Ok(());
            }
            Happening::ChangedOutside => self.doubt(Remark::ChangedOutside),
            Happening::Removed { .. } | Happening::MovedTo(_) if event.is_certain => {
                self.forget(Presence::Absent)
            }
            Happening::Removed { .. } | Happening::MovedTo(_) => {
                self.known.may_be_gone = true;
                return Ok(());
            }
            Happening::Discarded { is_named: true, .. } if event.is_certain => {
                self.forget(Presence::Present)
            }
            Happening::Discarded { .. }
            | Happening::Cleaned
            | Happening::Stashed { .. }
            | Happening::Unstashed { .. }
            | Happening::StashDropped { .. } => {
                return self.play_on_tree(event);
            }
        }
        if event.is_mutation() && !matches!(event.what, Happening::ChangedOutside) {
            self.doubt_stashes(&Remark::ChangedUnseen(call));
        }
        if event.is_change() && !event.is_certain {
            self.doubt(Remark::Unconfirmed(call));
        }
        self.known.last = Some((event.at.time, event.family));
        if !self.is_sure()
            && let Some(whole) = self.known.pieces.whole()
        {
            self.take_shown(whole.into(), Fidelity::LINES, Source::Transcript, event.at);
        }
        Ok(())
    }

    fn finish(self) -> Found {
        let (hidden, is_odd) = self
            .known
            .copy
            .as_ref()
            .map_or((Fidelity::EXACT, false), |copy| (copy.hidden, copy.is_odd));
        let version = match self.known.copy {
            Some(Copy {
                body,
                source,
                as_of,
                mut doubts,
                base,
                ..
            }) => {
                let state = match base {
                    Some((_, false)) => State::Stale,
                    _ if !doubts.is_empty() => State::Stale,
                    Some(_) => State::Replayed,
                    None => State::Exact,
                };
                doubts.extend(base.map(|(name, is_changed)| {
                    if is_changed {
                        Remark::ReplayedOnto(name)
                    } else {
                        Remark::OnlyCommitted
                    }
                }));
                Version {
                    state,
                    source: Some(source),
                    as_of: Some(as_of),
                    body: Some(body),
                    form: self.known.form,
                    remarks: doubts,
                }
            }
            None if self.known.pieces.is_empty() => Version::unknown(self.known.losses),
            None => {
                let (known, total) = self.known.pieces.measures();
                Version {
                    state: State::Partial,
                    source: Some(Source::Transcript),
                    as_of: self.known.last.map(|(time, _)| time),
                    body: Some(Body::Held(self.known.pieces.marked().into())),
                    form: Form::Plain,
                    remarks: [vec![Remark::SomeLines(known, total)], self.known.losses].concat(),
                }
            }
        };
        Found {
            version,
            presence: self.known.presence,
            is_presence_in_doubt: self.known.may_be_gone || self.known.may_be_back,
            hidden,
            is_odd,
        }
    }
}
