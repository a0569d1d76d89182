//! What it means for a copy that a tool showed the file, or a part of it.

use super::Replay;
use crate::ledger::{Content, ContentRef, Extent, Fidelity};
use crate::recover::event::{Event, Happening, Moment};
use crate::recover::known::Presence;
use crate::recover::pieces::{Window, with_hidden_ends};
use crate::recover::version::{Body, Bytes, Remark, Source};

impl Replay<'_> {
    pub(super) fn see(&mut self, content: &Content<ContentRef>, source: Source, at: Moment) {
        let (reference, extent, fidelity) = match content {
            Content::Unknown => return,
            Content::Absent => return self.forget(Presence::Absent),
            Content::Present => return self.known.presence = Presence::Present,
            Content::Seen {
                bytes,
                extent,
                fidelity,
            } => (bytes, *extent, *fidelity),
        };
        (self.known.presence, self.known.may_be_gone) = (Presence::Present, false);
        let text = match self.file.past.bytes(reference) {
            Ok(text) => text,
            Err(cause) => {
                self.doubt(cause.clone());
                return self.lose(cause);
            }
        };
        let (first_line, total_lines) = match extent {
            Extent::Whole if !fidelity.is_altered => {
                let whole = self.with_ends(text, fidelity, at);
                return self.take(Body::Held(whole), source, at.time);
            }
            Extent::Whole => (Some(1), Some(reference.lines)),
            Extent::Window {
                first_line,
                total_lines,
            } => (first_line, total_lines),
        };
        self.check(
            &Window {
                text: &text,
                first_line,
                total_lines,
                fidelity,
            },
            at,
        );
    }

    pub(super) fn check(&mut self, window: &Window<'_>, at: Moment) {
        if let Some(bytes) = self.bytes().filter(|bytes| !window.fits(bytes)) {
            if !self
                .known
                .copy
                .iter()
                .any(|copy| copy.doubts.iter().any(Remark::is_contradiction))
            {
                self.doubt(Remark::Misfit(at.call));
            }
            if let (Some(copy), Some(spliced)) = (&mut self.known.copy, window.spliced_into(&bytes))
            {
                (copy.body, copy.as_of) = (Body::Held(spliced.into()), at.time);
            }
        }
        if !self.is_sure() {
            self.known.pieces.add(window);
        }
    }

    /// Puts back what a tool hid, going by the last true copy before `at`, or else by git's.
    pub(super) fn with_ends(&self, shown: Bytes, fidelity: Fidelity, at: Moment) -> Bytes {
        if fidelity == Fidelity::EXACT {
            return shown;
        }
        let true_copy = |event: &Event| match (&event.what, event.content()) {
            (
                Happening::Saved {
                    snapshot, index, ..
                },
                _,
            ) => Body::Saved(snapshot.clone(), *index).read().ok(),
            (
                _,
                Some(Content::Seen {
                    fidelity: Fidelity::EXACT,
                    ..
                }),
            ) => self.file.copy_in(event),
            _ => None,
        };
        let is_same_file = |event: &&Event| {
            !matches!(
                event.what,
                Happening::Removed
                    | Happening::Arrived { .. }
                    | Happening::Written {
                        after: Content::Present,
                        ..
                    }
            )
        };
        let earlier = self
            .file
            .before(at)
            .iter()
            .rev()
            .take_while(is_same_file)
            .find_map(true_copy);
        let in_git = || {
            Some(
                self.file
                    .past
                    .repository(self.file.path)?
                    .committed(self.file.path, at.time)?
                    .blob
                    .bytes
                    .into(),
            )
        };
        match earlier.or_else(in_git) {
            Some(true_copy) => with_hidden_ends(&shown, fidelity, &true_copy).into(),
            None => shown,
        }
    }
}
