//! Plays a file's events up to a moment, and holds each copy against all that came after it.

mod diff;
mod sight;

use anyhow::Result;
use chrono::TimeDelta;

use super::event::{Aside, AsideKind, Event, Happening, Moment, is_copy};
use super::known::{Base, Checkpoint, Copy, Known, Presence};
use super::past::File;
use super::pieces::{Pieces, Window};
use super::version::{Body, Bytes, Form, Remark, Source, State, Version};
use crate::ledger::{ContentRef, Edit, Fidelity, Misfit, apply, apply_cutting_line_ends};
use crate::model::{Asset, CallId, SessionId, Timestamp};
use crate::snapshot::Held;

/// After a longer pause between two sessions, someone has often changed the file by other means.
const SESSION_GAP: TimeDelta = TimeDelta::minutes(10);

#[derive(Clone)]
pub struct Found {
    pub version: Version,
    pub presence: Presence,
}

/// Gives the file at another path as it was at a moment.
pub type Elsewhere<'a> = &'a dyn Fn(&str, Moment) -> Result<Found>;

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
    if let Some(base) = base.filter(|_| next == start) {
        replay.take_base(base, false);
    }
    let mut previous = before[start..next].last().map(|event| event.at);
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
        self.is_sure() || self.known.pieces.has_sure_lines()
    }

    /// Takes in what the time between two events may have done.
    fn pass(
        &mut self,
        since: Option<Moment>,
        until: Moment,
        family: Option<SessionId>,
        except: Option<CallId>,
    ) -> Result<()> {
        let Some(since) = since.filter(|_| self.has_claims() && self.file.past.seeks_doubts())
        else {
            return Ok(());
        };
        if let (Some((time, Some(former))), Some(family)) = (self.known.last, family)
            && former != family
            && until.time.utc() - time.utc() > SESSION_GAP
        {
            self.doubt(Remark::OtherSession);
            return Ok(());
        }
        let mut asides = self.file.past.asides(self.file.path, since..until)?;
        asides.retain(|aside| except.is_none() || aside.at.call != except);
        let (mut stashes, mut causes): (Vec<&Aside>, Vec<&Aside>) = Default::default();
        let mut has_paused = false;
        for aside in &asides {
            match aside.kind {
                AsideKind::Stashes => stashes.push(aside),
                AsideKind::Unstashes if stashes.pop().is_some() => {}
                AsideKind::Switches if self.file.is_untracked(aside.at)? => {}
                AsideKind::MayChange | AsideKind::Switches | AsideKind::Unstashes => {
                    causes.push(aside)
                }
                AsideKind::Pause => has_paused = true,
                AsideKind::Unsearched => self.doubt(Remark::OtherSession),
                AsideKind::Stages | AsideKind::Commits => {}
            }
        }
        if let Some(cause) = causes.first().or(stashes.first()) {
            self.doubt(Remark::MayHaveChanged(cause.at.call, cause.program.clone()));
        } else if has_paused {
            self.doubt(Remark::Pause);
        }
        Ok(())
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
            base: None,
        });
    }

    fn take_base(&mut self, base: &Base, is_changed: bool) {
        self.take(Body::Held(base.bytes.clone()), base.source, base.at.time);
        self.known.form = base.form;
        self.known
            .copy
            .iter_mut()
            .for_each(|copy| copy.base = Some((base.name, is_changed)));
    }

    fn forget(&mut self, presence: Presence) {
        (
            self.known.copy,
            self.known.pieces,
            self.known.presence,
            self.known.may_be_gone,
        ) = (None, Pieces::default(), presence, false);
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
                self.known.form = match saved.held {
                    Held::Link { .. } => Form::Link,
                    _ => saved.mode.map_or(Form::Plain, Form::WithMode),
                };
            }
            Happening::LeftOut(omission) => {
                self.lose(Remark::LeftOut(*omission));
                return Ok(());
            }
            Happening::Written { after, template } => {
                self.forget(Presence::Present);
                self.see(after, Source::Transcript, event.at);
                if let Some(text) = template {
                    self.take(
                        Body::Held(text.as_bytes().into()),
                        Source::Transcript,
                        event.at.time,
                    );
                    self.doubt(Remark::Unexpanded(call));
                }
            }
            Happening::Arrived { from, is_named } => self.arrive(from, *is_named, event.at)?,
            Happening::Edited { after, .. } if is_copy(after) => {
                self.see(after, Source::Transcript, event.at)
            }
            Happening::Edited {
                edits,
                cuts_line_end,
                ..
            } => self.edit(edits.as_ref(), *cuts_line_end, event.at),
            Happening::Refused(edits) => {
                let both = self.bytes().zip(self.decode(Some(edits), event.at).ok());
                // A tool refuses an edit that changes nothing, and one to a file that its session has not read.
                let is_read = self
                    .known
                    .last
                    .is_some_and(|(_, family)| family == event.family);
                if is_read
                    && both.is_some_and(|(bytes, edits)| {
                        apply(&bytes, &edits).is_ok_and(|changed| *changed != *bytes)
                    })
                {
                    self.doubt(Remark::Refused(call));
                }
                return Ok(());
            }
            Happening::ChangedOutside => self.doubt(Remark::ChangedOutside),
            Happening::Removed | Happening::MovedTo(_) if event.is_certain => {
                self.forget(Presence::Absent)
            }
            Happening::Removed | Happening::MovedTo(_) => {
                self.known.may_be_gone = true;
                return Ok(());
            }
            Happening::Discarded {
                asset: Asset::Untracked,
                ..
            } => {
                self.known.may_be_gone = true;
                return Ok(());
            }
            Happening::Discarded { is_named: true, .. } if event.is_certain => {
                self.forget(Presence::Present)
            }
            Happening::Discarded { .. } => {
                if self.has_claims() && !self.file.is_untracked(event.at)? {
                    self.doubt(Remark::MayHaveChanged(call, "git".to_owned()));
                }
                return Ok(());
            }
            Happening::StashDropped(_) => return Ok(()),
        }
        if event.is_change() && !event.is_certain {
            self.doubt(Remark::Unconfirmed(call));
        }
        self.known.last = Some((event.at.time, event.family));
        if let Some(whole) = self.known.pieces.whole().filter(|_| !self.is_sure()) {
            let whole = self.with_ends(whole.into(), Fidelity::WITHOUT_CRLF, event.at);
            self.take(Body::Held(whole), Source::Transcript, event.at.time);
        }
        Ok(())
    }

    fn decode(&self, edits: Option<&ContentRef>, at: Moment) -> Result<Vec<Edit>, Remark> {
        let bytes = self
            .file
            .past
            .bytes(edits.ok_or(Remark::ChangedUnseen(at.call))?)?;
        Edit::decode(&bytes).map_err(|cause| Remark::Unreadable(cause.to_string()))
    }

    fn edit(&mut self, edits: Option<&ContentRef>, cuts_line_end: bool, at: Moment) {
        let was_absent =
            std::mem::replace(&mut self.known.presence, Presence::Present) == Presence::Absent;
        let edits = match self.decode(edits, at) {
            Ok(edits) => edits,
            Err(cause) => {
                self.doubt(cause.clone());
                return self.lose(cause);
            }
        };
        let makes_file = edits.iter().all(|edit| edit.sides().0.is_empty());
        if makes_file && was_absent {
            self.take(Body::Held(Bytes::default()), Source::Transcript, at.time);
        } else if std::mem::take(&mut self.known.may_be_gone) && makes_file {
            self.doubt(Remark::Unconfirmed(at.call));
        }
        if let Some((bytes, copy)) = self.bytes().zip(self.known.copy.as_mut()) {
            // A base may hold the edit already, and one that only adds text would fit a second time.
            let is_there = |edit: &Edit| {
                let (old, new) = edit.sides();
                new.len() > old.len()
                    && new.contains(old)
                    && memchr::memmem::find(&bytes, new.as_bytes()).is_some()
            };
            let is_repeated = matches!(copy.base, Some((_, false))) && edits.iter().any(is_there);
            match if cuts_line_end {
                apply_cutting_line_ends(&bytes, &edits)
            } else {
                apply(&bytes, &edits)
            } {
                Ok(changed) if !is_repeated => {
                    (copy.body, copy.as_of) = (Body::Held(changed.into()), at.time);
                    copy.base = copy.base.map(|(name, _)| (name, true));
                }
                Err(Misfit::ToolsDiffer { likely }) if !is_repeated => {
                    (copy.body, copy.as_of) = (Body::Held(likely.into()), at.time);
                    copy.base = copy.base.map(|(name, _)| (name, true));
                    self.doubt(Remark::ToolsDiffer(at.call));
                }
                _ => self.doubt(Remark::Misfit(at.call)),
            }
        }
        if !self.is_sure() {
            self.known.pieces.edit(&edits);
        }
    }

    fn arrive(&mut self, from: &str, is_named: bool, at: Moment) -> Result<()> {
        let Found { version, presence } = (self.elsewhere)(from, at)?;
        let is_whole = version.is_whole();
        match version.body.zip(version.source.zip(version.as_of)) {
            Some((body, (source, as_of))) if is_whole => {
                self.take(body, source, as_of);
                self.known.form = version.form;
                for remark in version.remarks {
                    match (remark, &mut self.known.copy) {
                        (Remark::ReplayedOnto(name), Some(copy)) => copy.base = Some((name, true)),
                        (remark, _) => self.doubt(remark),
                    }
                }
            }
            Some((body, _)) => {
                self.forget(Presence::Present);
                let text = body.read().unwrap_or_default();
                self.known.pieces.add(&Window {
                    text: &text,
                    first_line: None,
                    total_lines: None,
                    fidelity: Fidelity::LIKENESS,
                });
            }
            None if is_named || presence == Presence::Present => self.forget(Presence::Present),
            None if presence == Presence::Absent => {}
            None => {
                self.known.presence = if self.known.copy.is_some() {
                    self.known.presence
                } else {
                    Presence::Unknown
                };
                self.doubt(Remark::ChangedUnseen(at.call));
            }
        }
        Ok(())
    }

    fn finish(self) -> Found {
        let version = match self.known.copy {
            Some(Copy {
                body,
                source,
                as_of,
                mut doubts,
                base,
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
        }
    }
}
