//! Unified diffs, as `git diff` and the agents' tools print them.

use std::iter::Peekable;
use std::str::SplitInclusive;

use super::content::{Content, is_lfs_pointer};
use super::edit::Edit;
use super::operation::{FileAction, FileOp};

/// The lines of context that git prints unless it is told otherwise.
const USUAL_CONTEXT: u32 = 3;

/// One file's part of a diff.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct FileDiff {
    /// As printed, without git's `a/`. None for a new file, and for hunks without a header.
    pub old_path: Option<String>,
    /// None for a deleted file, and for hunks without a header.
    pub new_path: Option<String>,
    /// The starts of git's hashes of the two versions, in hex.
    pub old_blob: Option<String>,
    pub new_blob: Option<String>,
    /// None if the file is binary, or a hunk is cut or malformed.
    pub hunks: Option<Vec<Edit>>,
}

impl FileDiff {
    /// The diff as something that was printed. `resolve` makes a path absolute.
    pub fn printed(&self, resolve: impl Fn(&str) -> String) -> Option<FileOp> {
        let path = self.new_path.as_ref().or(self.old_path.as_ref())?;
        let action = FileAction::Diff {
            old_blob: self.old_blob.clone(),
            new_blob: self.new_blob.clone(),
        };
        let mut operation = FileOp::new(resolve(path), action);
        // Of a file in Git LFS, git prints how the pointer changed, which says nothing of the file's lines.
        let shows_pointer = self.hunks.iter().flatten().any(|hunk| {
            let (old, new) = hunk.sides();
            is_lfs_pointer(old.as_bytes()) || is_lfs_pointer(new.as_bytes())
        });
        if !shows_pointer {
            operation.edits = self.hunks.as_deref().map(Edit::encode);
        }
        if self.new_path.is_none() {
            operation.before = Content::Absent;
        }
        Some(operation)
    }
}

/// The files of a diff. Text before, between and after them is skipped.
pub fn parse_diff(text: &str) -> Vec<FileDiff> {
    let mut lines = text.split_inclusive('\n').peekable();
    let mut files: Vec<FileDiff> = Vec::new();
    let mut stage = Stage::Outside;
    while let Some(raw) = lines.next() {
        let line = raw.trim_end_matches(['\r', '\n']);
        if let Some(paths) = line.strip_prefix("diff --git ") {
            let header;
            (header, stage) = git_header(paths);
            files.push(header);
        } else if let Some(old) = line.strip_prefix("--- ")
            && let Some(new) = lines.next_if(|next| next.starts_with("+++ "))
        {
            let has_prefix = stage == Stage::GitHeader { has_prefix: true };
            if !matches!(stage, Stage::GitHeader { .. }) {
                files.push(FileDiff {
                    hunks: Some(Vec::new()),
                    ..FileDiff::default()
                });
            }
            if let Some(file) = files.last_mut() {
                (file.old_path, file.new_path) = header_paths(old, &new[4..], has_prefix);
            }
            stage = Stage::Hunks;
        } else if line.starts_with("@@") {
            if files.is_empty() {
                files.push(FileDiff {
                    hunks: Some(Vec::new()),
                    ..FileDiff::default()
                });
                stage = Stage::Hunks;
            }
            // Whatever came between two hunks may stand for others that were cut out.
            let hunk = hunk(line, &mut lines);
            if let Some(file) = files.last_mut() {
                match (hunk, &mut file.hunks) {
                    (Some(hunk), Some(hunks)) if stage == Stage::Hunks => hunks.push(hunk),
                    _ => file.hunks = None,
                }
            }
        } else if let (Stage::GitHeader { .. }, Some(file)) = (stage, files.last_mut()) {
            if !read_extended_header(line, file) {
                stage = Stage::Outside;
            }
        } else {
            stage = Stage::Outside;
        }
    }
    for file in &mut files {
        let has_changed = file.old_blob.is_some() && file.new_blob.is_some();
        file.hunks.take_if(|hunks| hunks.is_empty() && has_changed);
    }
    files
}

/// The hunks of a diff of one file, with or without its header.
pub fn parse_hunks(text: &str) -> Option<Vec<Edit>> {
    let [file] = <[FileDiff; 1]>::try_from(parse_diff(text)).ok()?;
    file.hunks
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    Outside,
    GitHeader { has_prefix: bool },
    Hunks,
}

/// The paths may hold spaces, but unless the file was renamed they have the same length.
fn git_header(paths: &str) -> (FileDiff, Stage) {
    let halves = paths.split_at_checked(paths.len() / 2);
    let halves =
        halves.and_then(|(old, new)| Some((unquoted(old), unquoted(new.strip_prefix(' ')?))));
    let has_prefix = halves.as_ref().is_none_or(|(old, new)| old != new);
    let path = halves.map(|(_, new)| without_prefix(new, has_prefix));
    let file = FileDiff {
        old_path: path.clone(),
        new_path: path,
        hunks: Some(Vec::new()),
        ..FileDiff::default()
    };
    (file, Stage::GitHeader { has_prefix })
}

/// Whether the line was one.
fn read_extended_header(line: &str, file: &mut FileDiff) -> bool {
    let after = |starts: [&str; 2]| starts.iter().find_map(|start| line.strip_prefix(start));
    if let Some((old, new)) = line
        .strip_prefix("index ")
        .and_then(|rest| rest.split_once(".."))
    {
        file.old_blob = blob_hash(old);
        file.new_blob = new.split(' ').next().and_then(blob_hash);
    } else if let Some(path) = after(["rename from ", "copy from "]) {
        file.old_path = Some(unquoted(path));
    } else if let Some(path) = after(["rename to ", "copy to "]) {
        file.new_path = Some(unquoted(path));
    } else if line.starts_with("new file mode") {
        file.old_path = None;
    } else if line.starts_with("deleted file mode") {
        file.new_path = None;
    } else if after(["Binary files ", "GIT binary patch"]).is_some() {
        file.hunks = None;
    } else {
        return after(["old mode ", "new mode "]).is_some() || line.contains("similarity index ");
    }
    true
}

/// Zeros stand for no file.
fn blob_hash(text: &str) -> Option<String> {
    let is_hash = text.len() >= 4 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_hash && text.bytes().any(|byte| byte != b'0')).then(|| text.to_owned())
}

fn header_paths(old: &str, new: &str, has_prefix: bool) -> (Option<String>, Option<String>) {
    let path = |text: &str| {
        let path = unquoted(text.split(['\t', '\r', '\n']).next().unwrap_or_default());
        (path != "/dev/null").then_some(path)
    };
    let old = path(old);
    let new = path(new);
    let starts =
        |path: &Option<String>, prefix| path.as_ref().is_none_or(|path| path.starts_with(prefix));
    let has_prefix = has_prefix || (starts(&old, "a/") && starts(&new, "b/"));
    let bare = |path| without_prefix(path, has_prefix);
    (old.map(bare), new.map(bare))
}

fn without_prefix(path: String, has_prefix: bool) -> String {
    match path.split_once('/') {
        Some((prefix, rest)) if has_prefix && prefix.len() == 1 => rest.to_owned(),
        _ => path,
    }
}

/// git quotes an unusual name as C would, with bytes in octal.
fn unquoted(text: &str) -> String {
    let Some(inner) = text
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    else {
        return text.to_owned();
    };
    let mut bytes = Vec::new();
    let mut rest = inner.as_bytes();
    loop {
        let (byte, width) = match *rest {
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a - b'0') * 64 + (b - b'0') * 8 + (c - b'0'), 4)
            }
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', escaped, ..] => (escaped, 2),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[width..];
    }
}

/// The start and the length in `-12,5` or `+12`.
fn range(text: &str, sign: char) -> Option<(u32, u32)> {
    let text = text.strip_prefix(sign)?;
    let (start, length) = text.split_once(',').unwrap_or((text, "1"));
    Some((start.parse().ok()?, length.parse().ok()?))
}

fn hunk(header: &str, lines: &mut Peekable<SplitInclusive<'_, char>>) -> Option<Edit> {
    let mut ranges = header.strip_prefix("@@ ")?.split(' ');
    let (start, mut old_left) = range(ranges.next()?, '-')?;
    let (_, mut new_left) = range(ranges.next()?, '+')?;
    // An empty range names the line before it.
    let line = Some(start.checked_add(u32::from(old_left == 0))?);
    let mut old = String::new();
    let mut new = String::new();
    let mut context = 0;
    let mut was_trimmed = false;
    while old_left > 0 || new_left > 0 {
        // Tools trim their output, which takes blank lines of context from the end of the last hunk.
        if was_trimmed && old_left == new_left && old_left.saturating_add(context) <= USUAL_CONTEXT
        {
            break;
        }
        let raw = lines.next_if(|raw| raw.starts_with([' ', '+', '-', '\n']) || *raw == "\r\n")?;
        let (sign, text) = match raw.as_bytes()[0] {
            b'\n' | b'\r' => (b' ', raw),
            sign => (sign, &raw[1..]),
        };
        was_trimmed = !raw.ends_with('\n');
        context = if sign == b' ' { context + 1 } else { 0 };
        let lacks_newline = lines.next_if(|next| next.starts_with("\\ ")).is_some();
        let text = [
            text.strip_suffix('\n').unwrap_or(text),
            if lacks_newline { "" } else { "\n" },
        ];
        if sign != b'+' {
            old_left = old_left.checked_sub(1)?;
            old.extend(text);
        }
        if sign != b'-' {
            new_left = new_left.checked_sub(1)?;
            new.extend(text);
        }
    }
    Some(Edit::Hunk { line, old, new })
}
