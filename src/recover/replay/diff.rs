//! What a printed `git diff` tells of a file: its hash proves a copy, and its hunks make one from git's.

use super::Replay;
use crate::git::has_hash;
use crate::ledger::{ContentRef, Edit, Fidelity, apply, has_crlf, with_crlf};
use crate::recover::event::{Event, Moment};
use crate::recover::known::{Base, Presence};
use crate::recover::pieces::Window;
use crate::recover::version::{Body, Bytes, Remark, Source};

/// This many copies on either side of a diff are tried as its base.
const DIFF_BASES: usize = 16;

impl Replay<'_> {
    pub(super) fn diff(
        &mut self,
        old_blob: Option<&str>,
        new_blob: Option<&str>,
        hunks: Option<&ContentRef>,
        at: Moment,
    ) {
        if self.known.presence == Presence::Absent && new_blob.is_none() {
            return;
        }
        self.known.presence = Presence::Present;
        self.known.may_be_gone = false;
        let hunks = self.decode(hunks, at).ok();
        let current = self.bytes();
        // Git hashes a file with CRLF as LF, if it is set to convert.
        let is_new = |bytes: &[u8], hash: &str| {
            has_hash(bytes, hash)
                || (has_crlf(bytes)
                    && has_hash(
                        &bytes
                            .iter()
                            .copied()
                            .filter(|byte| *byte != b'\r')
                            .collect::<Vec<_>>(),
                        hash,
                    ))
        };
        if let (Some(hash), Some(bytes), Some(copy)) = (new_blob, &current, &mut self.known.copy)
            && is_new(bytes, hash)
        {
            copy.doubts.clear();
            copy.as_of = at.time;
            // The hash does not show line ends that git converts.
            copy.hidden.hides_final_newline = false;
            copy.hidden.hides_line_ends &=
                !has_hash(bytes, hash) || crate::model::path::has_drive(self.file.path);
            return;
        }
        let windows = hunks.as_deref().map(new_sides).unwrap_or_default();
        let windows = || {
            windows.iter().map(|(first, text)| Window {
                text: text.as_bytes(),
                first_line: Some(*first),
                total_lines: None,
                fidelity: Fidelity::LINES,
            })
        };
        let fits = current
            .as_ref()
            .is_some_and(|bytes| windows().all(|window| window.fits(bytes)));
        if new_blob.is_none() && fits && self.is_sure() {
            return;
        }
        let patched = |base: Base| {
            let bytes: Bytes = apply(&base.bytes, hunks.as_deref()?).ok()?.into();
            new_blob
                .is_none_or(|hash| is_new(&bytes, hash))
                .then_some(Base { bytes, ..base })
        };
        let repository = self.file.past.repository(self.file.path);
        let in_git = |hash: Option<&str>| {
            Some(Base {
                at,
                bytes: repository.as_ref()?.blob(self.file.path, hash?)?.into(),
                form: self.known.form,
                source: Source::Git,
                name: "git's copy",
                doubt: None,
            })
        };
        let own = |bytes: Bytes| Base {
            at,
            bytes,
            form: self.known.form,
            source: Source::Transcript,
            name: "an earlier copy",
            doubt: None,
        };
        let copies = |events: &mut dyn Iterator<Item = &Event>| -> Vec<Bytes> {
            events
                .filter_map(|event| self.file.copy_in(event))
                .take(DIFF_BASES)
                .collect()
        };
        let mut earlier = current
            .iter()
            .cloned()
            .chain(copies(&mut self.file.before(at).iter().rev()));
        if new_blob.is_some() {
            // The hash proves the result, so any base will do, and so will the endings that a tool hid.
            let known = earlier
                .by_ref()
                .chain(copies(&mut self.file.from(at).iter()))
                .chain([Bytes::default()]);
            let mut variants = known.flat_map(|bytes| {
                [
                    bytes.strip_suffix(b"\n").map(Bytes::from),
                    Some(with_crlf(&bytes).into()),
                    Some(bytes),
                ]
                .into_iter()
                .flatten()
                .rev()
            });
            let proven = variants.find_map(|bytes| {
                new_blob
                    .is_some_and(|hash| has_hash(&bytes, hash))
                    .then(|| own(bytes.clone()))
                    .or_else(|| patched(own(bytes)))
            });
            if let Some(proven) = proven {
                return self.take(Body::Held(proven.bytes), Source::Transcript, at.time);
            }
        }
        let committed = || {
            Some(Base {
                bytes: repository
                    .as_ref()?
                    .committed(self.file.path, at.time)?
                    .blob
                    .bytes
                    .into(),
                source: Source::Git,
                name: "git's copy",
                ..own(Bytes::default())
            })
        };
        let on_disk = || {
            Some(Base {
                name: "the file on disk",
                ..own(self.file.past.on_disk(self.file.path)?)
            })
        };
        let replayed = in_git(old_blob)
            .and_then(patched)
            .or_else(|| patched(committed()?))
            .or_else(|| patched(on_disk()?));
        if let Some(base) = replayed {
            return self.take_base(&base, true);
        }
        if let Some(staged) = in_git(new_blob) {
            return self.take(Body::Held(staged.bytes), Source::Git, at.time);
        }
        if let Some(guess) = earlier.find_map(|bytes| patched(own(bytes))) {
            self.take(Body::Held(guess.bytes), Source::Transcript, at.time);
            return self.doubt(Remark::ReplayedOnto(guess.name));
        }
        if new_blob.is_some() {
            self.doubt(Remark::Misfit(at.call));
        }
        windows().for_each(|window| self.check(&window, at));
    }
}

/// The lines that numbered hunks leave, each run with the number that its first then has.
fn new_sides(hunks: &[Edit]) -> Vec<(u32, &str)> {
    let mut shift = 0;
    let sides = hunks.iter().filter_map(|hunk| {
        let Edit::Hunk {
            line: Some(line),
            old,
            new,
        } = hunk
        else {
            return None;
        };
        let first = u32::try_from(i64::from(*line) + shift).ok()?;
        shift += new.lines().count() as i64 - old.lines().count() as i64;
        Some((first, new.as_str()))
    });
    sides.collect()
}
