//! What it means for a copy that a tool showed the file, or a part of it.

use super::Replay;
use crate::ledger::{Content, ContentRef, Extent, Fidelity};
use crate::recover::event::{Event, Happening, Moment, is_true_copy};
use crate::recover::known::Presence;
use crate::recover::line_ends::Shown;
use crate::recover::pieces::Window;
use crate::recover::version::{Body, Bytes, Remark, Source};

/// A true copy is looked for among this many events after one whose line ends were hidden.
const LATER_EVENTS: usize = 16;

impl Replay<'_> {
    pub(super) fn see(&mut self, content: &Content<ContentRef>, source: Source, at: Moment) {
        let (reference, extent, fidelity) = match content {
            Content::Unknown => return,
            Content::Absent => return self.forget(Presence::Absent),
            Content::Present => {
                self.known.presence = Presence::Present;
                self.known.may_be_gone = false;
                return;
            }
            Content::Seen {
                bytes,
                extent,
                fidelity,
            } => (bytes, *extent, *fidelity),
        };
        self.known.presence = Presence::Present;
        self.known.may_be_gone = false;
        let text = match self.file.past.bytes(reference) {
            Ok(text) => text,
            Err(cause) => {
                self.doubt(cause.clone());
                return self.lose(cause);
            }
        };
        let (first_line, total_lines) = match extent {
            Extent::Whole if !fidelity.is_altered => {
                return self.take_shown(text, fidelity, source, at);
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

    /// Takes a whole file that a tool showed. What that hid comes from the copy so far, git, a later true copy or the disk.
    pub(super) fn take_shown(
        &mut self,
        bytes: Bytes,
        hidden: Fidelity,
        source: Source,
        at: Moment,
    ) {
        let mut shown = Shown {
            bytes,
            hidden,
            is_odd: false,
        };
        // What a program has printed into the file may start or end in any way, whatever the project's habits.
        let mut since_anchor = self
            .file
            .before(at)
            .iter()
            .rev()
            .take_while(|event| !event.is_anchor());
        let is_unseen_output = since_anchor.any(|event| matches!(&event.what, Happening::Written { after, .. } if after.bytes().is_none()));
        let exact = |bytes| Shown {
            bytes,
            hidden: Fidelity::EXACT,
            is_odd: false,
        };
        let file = self.file;
        // Editing tools keep a file's line ends. After any other change, only a copy of the very same text tells them.
        let may_have_new_ends = || {
            file.before(at)
                .iter()
                .rev()
                .take_while(|event| !event.is_anchor())
                .any(|event| {
                    matches!(
                        event.what,
                        Happening::Edited {
                            may_change_ends: true,
                            ..
                        } | Happening::Written { .. }
                            | Happening::Arrived { .. }
                    )
                })
        };
        let learn = |shown: &mut Shown, other: &Shown| {
            if shown.is_same_text(other) || !may_have_new_ends() {
                shown.learn_from(other);
            } else {
                shown.beware_of(other);
            }
        };
        if !shown.is_settled()
            && let Some(bytes) = self.bytes()
            && let Some(copy) = &self.known.copy
        {
            let is_about_ends =
                |doubt: &Remark| matches!(doubt, Remark::ToolsDiffer(_) | Remark::MixedLineEnds(_));
            if copy.doubts.iter().any(is_about_ends) {
                shown.is_odd = true;
            } else {
                learn(
                    &mut shown,
                    &Shown {
                        bytes,
                        hidden: copy.hidden,
                        is_odd: copy.is_odd,
                    },
                );
            }
        }
        let is_replacement = |event: &&Event| {
            matches!(
                event.what,
                Happening::Written { .. }
                    | Happening::Arrived { .. }
                    | Happening::Edited {
                        may_change_ends: true,
                        ..
                    }
            ) && event.at > at
        };
        let later = || {
            let mut unreplaced = file
                .from(at)
                .iter()
                .take(LATER_EVENTS)
                .take_while(|event| !is_replacement(event));
            unreplaced.find_map(|event| match &event.what {
                Happening::Saved {
                    snapshot, index, ..
                } => Body::Saved(snapshot.clone(), *index).read().ok(),
                Happening::Seen(content, _) if is_true_copy(content) => file.copy_in(event),
                _ => None,
            })
        };
        let in_git = || Some(file.committed(at.time)?.blob.bytes.into());
        let on_disk = || file.past.on_disk(file.path);
        let others: [&dyn Fn() -> Option<Bytes>; 3] = [&later, &in_git, &on_disk];
        for other in others {
            // Once a copy has shown unusual ends, an older or a later one cannot tell where they are.
            if !shown.is_settled()
                && !shown.is_odd
                && let Some(bytes) = other()
            {
                learn(&mut shown, &exact(bytes));
            }
        }
        self.take(Body::Held(shown.bytes), source, at.time);
        if let Some(copy) = &mut self.known.copy {
            copy.hidden = shown.hidden;
            copy.is_odd = shown.is_odd || (is_unseen_output && shown.hidden.hides_final_newline);
        }
    }
}
