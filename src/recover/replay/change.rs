//! What a write, an edit, a copy or a move does to what is known of a file.

use anyhow::Result;

use super::Replay;
use crate::ledger::{Content, ContentRef, Edit, Fidelity, Misfit, apply, apply_cutting_line_ends};
use crate::model::TranscriptPath;
use crate::recover::event::{Event, Moment};
use crate::recover::known::Presence;
use crate::recover::line_ends::has_mixed_line_ends;
use crate::recover::pieces::Window;
use crate::recover::version::{Body, Bytes, Remark, Source};

impl Replay<'_> {
    pub(super) fn write(
        &mut self,
        after: &Content<ContentRef>,
        template: Option<&ContentRef>,
        event: &Event,
    ) {
        // If a write of unknown bytes may not have happened, the copy from before it is still the best that there is.
        if !event.is_certain && after.bytes().is_none() && template.is_none() {
            self.known.may_be_gone |= self.known.presence != Presence::Present;
            self.known.presence = Presence::Present;
            return;
        }
        self.forget(Presence::Present);
        self.see(after, Source::Transcript, event.at);
        if let Some(text) = template.and_then(|template| self.file.past.bytes(template).ok()) {
            self.take(Body::Held(text), Source::Transcript, event.at.time);
            self.doubt(Remark::Unexpanded(event.at.call));
        }
    }

    pub(super) fn decode(
        &self,
        edits: Option<&ContentRef>,
        at: Moment,
    ) -> Result<Vec<Edit>, Remark> {
        let bytes = self
            .file
            .past
            .bytes(edits.ok_or(Remark::ChangedUnseen(at.call))?)?;
        Edit::decode(&bytes).map_err(|cause| Remark::Unreadable(cause.to_string()))
    }

    /// A tool refuses an edit that changes nothing, and one to a file that its session has not read. Any other refusal of
    /// an edit that fits the copy shows that the file was another.
    pub(super) fn refusal(&mut self, edits: &ContentRef, event: &Event) {
        let is_read = self
            .known
            .last
            .is_some_and(|(_, family)| family == event.family);
        if let (true, Some(bytes), Ok(edits)) =
            (is_read, self.bytes(), self.decode(Some(edits), event.at))
            && apply(&bytes, &edits).is_ok_and(|changed| *changed != *bytes)
        {
            self.doubt(Remark::Refused(event.at.call));
        }
    }

    pub(super) fn edit(&mut self, edits: Option<&ContentRef>, cuts_line_end: bool, at: Moment) {
        let was_absent =
            std::mem::replace(&mut self.known.presence, Presence::Present) == Presence::Absent;
        let was_in_doubt = std::mem::take(&mut self.known.may_be_gone)
            | std::mem::take(&mut self.known.may_be_back);
        let edits = match self.decode(edits, at) {
            Ok(edits) => edits,
            Err(cause) => {
                self.doubt(cause.clone());
                return self.lose(cause);
            }
        };
        let only_adds = edits.iter().all(|edit| edit.sides().0.is_empty());
        if only_adds && was_absent && !was_in_doubt {
            self.take(Body::Held(Bytes::default()), Source::Transcript, at.time);
        } else if only_adds && was_in_doubt {
            self.doubt(Remark::MayBeGone);
        }
        if let Some(bytes) = self.bytes() {
            self.apply_to_copy(&bytes, &edits, cuts_line_end, at);
        }
        if !self.is_sure() {
            self.known.pieces.edit(&edits);
        }
    }

    fn apply_to_copy(&mut self, bytes: &[u8], edits: &[Edit], cuts_line_end: bool, at: Moment) {
        let Some(copy) = &mut self.known.copy else {
            return;
        };
        // A base may hold the edit already, and one that only adds text would fit a second time.
        let is_there = |edit: &Edit| {
            let (old, new) = edit.sides();
            new.len() > old.len()
                && new.contains(old)
                && memchr::memmem::find(bytes, new.as_bytes()).is_some()
        };
        let is_repeated = matches!(copy.base, Some((_, false))) && edits.iter().any(is_there);
        let is_append = edits.iter().all(|edit| matches!(edit, Edit::Append { .. }));
        let applied = if cuts_line_end {
            apply_cutting_line_ends(bytes, edits)
        } else {
            apply(bytes, edits)
        };
        let (changed, doubt) = match applied {
            _ if is_repeated => return self.doubt(Remark::Misfit(at.call)),
            // An editing tool may give all lines the same end.
            Ok(changed) if !is_append && has_mixed_line_ends(bytes) => {
                (changed, Some(Remark::MixedLineEnds(at.call)))
            }
            Ok(changed) => (changed, None),
            Err(Misfit::ToolsDiffer { likely }) => (likely, Some(Remark::ToolsDiffer(at.call))),
            Err(_) => return self.doubt(Remark::Misfit(at.call)),
        };
        copy.body = Body::Held(changed.into());
        copy.as_of = at.time;
        copy.base = copy.base.map(|(name, _)| (name, true));
        if let Some(doubt) = doubt {
            self.doubt(doubt);
        }
    }

    pub(super) fn arrive(
        &mut self,
        from: &TranscriptPath,
        is_named: bool,
        at: Moment,
    ) -> Result<()> {
        let found = (self.elsewhere)(from, at)?;
        let version = found.version;
        let is_whole = version.is_whole();
        match version.body.zip(version.source.zip(version.as_of)) {
            Some((body, (source, as_of))) if is_whole => {
                self.take(body, source, as_of);
                self.known.form = version.form;
                if let Some(copy) = &mut self.known.copy {
                    copy.hidden = found.hidden;
                    copy.is_odd = found.is_odd;
                }
                for remark in version.remarks {
                    match (remark, &mut self.known.copy) {
                        (Remark::ReplayedOnto(name), Some(copy)) => copy.base = Some((name, true)),
                        (remark, _) => self.doubt(remark),
                    }
                }
                // A folder or a pattern brings only the files that are there.
                if found.is_presence_in_doubt && !is_named {
                    self.doubt(Remark::MayBeGone);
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
            None if is_named || found.presence == Presence::Present => {
                self.forget(Presence::Present)
            }
            None if found.presence == Presence::Absent && !found.is_presence_in_doubt => {}
            None => {
                if self.known.copy.is_none() {
                    self.known.presence = Presence::Unknown;
                }
                self.doubt(Remark::ChangedUnseen(at.call));
            }
        }
        Ok(())
    }
}
