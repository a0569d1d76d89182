//! Applies edits to a file's bytes, and refuses those that do not fit.

use std::borrow::Cow;

use memchr::memmem;

use super::content::MAX_CONTENT_BYTES;
use super::edit::Edit;
use super::misfit::Misfit;
use super::unnumbered::apply_unnumbered;

/// The file after the edits of one operation. In a file with CRLF, text with LF gets CRLF, as the tools do it.
pub fn apply(file: &[u8], edits: &[Edit]) -> Result<Vec<u8>, Misfit> {
    let mut file = Cow::Borrowed(file);
    // Hunks count lines in the file as they found it, so each run of them is one pass.
    for run in edits.chunk_by(|a, b| a.is_hunk() && b.is_hunk()) {
        file = Cow::Owned(match run {
            [Edit::Replace { old, new, all }] => replace(&file, old, new, *all)?,
            [Edit::Append { text }] => [&file, text.as_bytes()].concat(),
            [Edit::Insert { line, text }] => insert(&file, *line, text)?,
            hunks @ [Edit::Hunk { line: Some(_), .. }, ..] => apply_numbered(&file, hunks)?,
            hunks => apply_unnumbered(&file, hunks)?,
        });
        if file.len() > MAX_CONTENT_BYTES {
            return Err(Misfit::TooLarge);
        }
    }
    Ok(file.into_owned())
}

/// As `apply`, for a tool that takes the newline after a text too, when it replaces that text with nothing.
pub fn apply_cutting_line_ends(file: &[u8], edits: &[Edit]) -> Result<Vec<u8>, Misfit> {
    edits
        .iter()
        .try_fold(file.to_vec(), |file, edit| match edit {
            Edit::Replace { old, new, all }
                if new.is_empty() && !old.is_empty() && !old.ends_with('\n') =>
            {
                replace(&file, &format!("{old}\n"), "", *all)
                    .or_else(|_| replace(&file, old, "", *all))
            }
            _ => apply(&file, std::slice::from_ref(edit)),
        })
}

/// Whether it has line ends, and all are CRLF.
pub fn has_crlf(bytes: &[u8]) -> bool {
    let mut ends = memchr::memchr_iter(b'\n', bytes).peekable();
    ends.peek().is_some() && ends.all(|end| bytes[..end].ends_with(b"\r"))
}

pub fn with_crlf(bytes: &[u8]) -> Vec<u8> {
    let mut converted = Vec::with_capacity(bytes.len());
    for byte in bytes {
        if *byte == b'\n' && !converted.ends_with(b"\r") {
            converted.push(b'\r');
        }
        converted.push(*byte);
    }
    converted
}

fn ended<'a>(text: &'a str, is_crlf: bool) -> Cow<'a, [u8]> {
    if is_crlf {
        Cow::Owned(with_crlf(text.as_bytes()))
    } else {
        Cow::Borrowed(text.as_bytes())
    }
}

fn replace(file: &[u8], old: &str, new: &str, all: bool) -> Result<Vec<u8>, Misfit> {
    if old.is_empty() {
        return file.is_empty().then(|| new.into()).ok_or(Misfit::Ambiguous);
    }
    let is_crlf = has_crlf(file);
    let old = ended(old, is_crlf);
    let new = ended(new, is_crlf);
    let mut result = Vec::with_capacity(file.len());
    let mut done = 0;
    for start in memmem::find_iter(file, &*old) {
        if done > 0 && !all {
            return Err(Misfit::Ambiguous);
        }
        if result.len() > MAX_CONTENT_BYTES {
            return Err(Misfit::TooLarge);
        }
        result.extend_from_slice(&file[done..start]);
        result.extend_from_slice(&new);
        done = start + old.len();
    }
    result.extend_from_slice(&file[done..]);
    (done > 0).then_some(result).ok_or(Misfit::NotFound)
}

fn insert(file: &[u8], line: u32, text: &str) -> Result<Vec<u8>, Misfit> {
    let mut pass = Pass::new(file);
    let start = pass.start_of(line)?;
    let is_open = start > 0 && !file[..start].ends_with(b"\n");
    let text = if is_open {
        format!("\n{text}")
    } else {
        text.to_owned()
    };
    pass.swap(start, 0, &ended(&text, has_crlf(file)));
    Ok(pass.finish())
}

fn apply_numbered(file: &[u8], hunks: &[Edit]) -> Result<Vec<u8>, Misfit> {
    let is_crlf = has_crlf(file);
    let mut pass = Pass::new(file);
    for hunk in hunks {
        // No format mixes hunks that have numbers with hunks that have none.
        let Edit::Hunk {
            line: Some(line),
            old,
            new,
        } = hunk
        else {
            return Err(Misfit::NotFound);
        };
        let start = pass.start_of(*line)?;
        let rest = &file[start..];
        // A diff that shows the file's own line ends is taken as it is.
        let shows_own_ends = old.contains('\r')
            || new.contains('\r')
            || (rest.starts_with(old.as_bytes()) && old.contains('\n'));
        let convert = is_crlf && !shows_own_ends;
        let old = ended(old, convert);
        let new = ended(new, convert);
        let is_open = |text: &[u8]| text.last().is_some_and(|last| *last != b'\n');
        let must_end = is_open(&old) || is_open(&new);
        if !rest.starts_with(&old) || (must_end && rest.len() > old.len()) {
            return Err(Misfit::NotAtLine(*line));
        }
        pass.swap(start, old.len(), &new);
    }
    Ok(pass.finish())
}

/// One walk through a file, which never goes back.
struct Pass<'a> {
    file: &'a [u8],
    result: Vec<u8>,
    done: usize,
    /// The number of the line that starts at `done`.
    line: usize,
}

impl<'a> Pass<'a> {
    fn new(file: &'a [u8]) -> Self {
        Self {
            file,
            result: Vec::with_capacity(file.len()),
            done: 0,
            line: 1,
        }
    }

    fn lines(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.file[self.done..].split_inclusive(|byte| *byte == b'\n')
    }

    fn start_of(&self, line: u32) -> Result<usize, Misfit> {
        let skipped = (line as usize)
            .checked_sub(self.line)
            .ok_or(Misfit::NotAtLine(line))?;
        let mut lines = self.lines();
        (0..skipped).try_fold(self.done, |start, _| {
            Ok(start + lines.next().ok_or(Misfit::NotAtLine(line))?.len())
        })
    }

    fn swap(&mut self, start: usize, length: usize, new: &[u8]) {
        let end = start + length;
        self.result.extend_from_slice(&self.file[self.done..start]);
        self.result.extend_from_slice(new);
        self.line += memchr::memchr_iter(b'\n', &self.file[self.done..end]).count();
        self.done = end;
    }

    fn finish(mut self) -> Vec<u8> {
        self.result.extend_from_slice(&self.file[self.done..]);
        self.result
    }
}
