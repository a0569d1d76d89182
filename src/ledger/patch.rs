//! The `apply_patch` format, which starts with `*** Begin Patch`.

use super::content::Content;
use super::edit::Edit;
use super::operation::{FileAction, FileOp};

/// What the patches in `text` ask for. Text around them, such as a here-document's, is skipped.
///
/// `resolve` makes a path absolute. A file whose part is cut or malformed is listed without its content.
pub fn patch_operations(text: &str, resolve: impl Fn(&str) -> String) -> Vec<FileOp> {
    let mut operations = Vec::new();
    let mut section: Option<(Header<'_>, Vec<&str>)> = None;
    let mut is_inside = false;
    for line in text.lines() {
        if !is_inside {
            is_inside = line.trim_end().ends_with("*** Begin Patch");
            continue;
        }
        let header = Header::parse(line);
        is_inside = !line.starts_with("*** End Patch");
        if header.is_none() && is_inside {
            section.iter_mut().for_each(|(_, body)| body.push(line));
        } else if let Some((done, body)) =
            std::mem::replace(&mut section, header.map(|header| (header, Vec::new())))
        {
            operations.extend(done.operations(&body, true, &resolve));
        }
    }
    if let Some((cut, body)) = section {
        operations.extend(cut.operations(&body, false, &resolve));
    }
    for operation in &mut operations {
        operation.style = super::ToolStyle::Patch;
    }
    operations
}

enum Header<'a> {
    Add(&'a str),
    Update(&'a str),
    Delete(&'a str),
}

impl<'a> Header<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (verb, path) = line.strip_prefix("*** ")?.split_once(" File:")?;
        let path = Some(path.trim()).filter(|path| !path.is_empty())?;
        match verb {
            "Add" => Some(Self::Add(path)),
            "Update" => Some(Self::Update(path)),
            "Delete" => Some(Self::Delete(path)),
            _ => None,
        }
    }

    fn operations(
        &self,
        body: &[&str],
        is_complete: bool,
        resolve: impl Fn(&str) -> String,
    ) -> Vec<FileOp> {
        match *self {
            Self::Delete(path) => vec![FileOp::new(resolve(path), FileAction::Delete)],
            Self::Add(path) => {
                let text = if is_complete { added_text(body) } else { None };
                let after = text.map_or(Content::Present, Content::exact);
                vec![FileOp::write(resolve(path), Content::Unknown, after)]
            }
            Self::Update(path) => {
                let to = body
                    .first()
                    .and_then(|line| line.strip_prefix("*** Move to:"));
                let body = &body[usize::from(to.is_some())..];
                let edits = if is_complete { chunks(body) } else { None };
                let edit = match edits {
                    Some(edits) if edits.is_empty() => None,
                    Some(edits) => Some(FileOp::edit(resolve(path), &edits)),
                    None => Some(FileOp::new(resolve(path), FileAction::Edit)),
                };
                let moved = to.map(|to| {
                    let to = resolve(to.trim());
                    FileOp::new(resolve(path), FileAction::Move { to })
                });
                edit.into_iter().chain(moved).collect()
            }
        }
    }
}

fn added_text(body: &[&str]) -> Option<String> {
    let blank_lines = body.iter().rev().take_while(|line| line.is_empty()).count();
    let lines = body[..body.len() - blank_lines]
        .iter()
        .map(|line| Some(format!("{}\n", line.strip_prefix('+')?)));
    lines.collect()
}

fn chunks(body: &[&str]) -> Option<Vec<Edit>> {
    let mut edits = Vec::new();
    let mut chunk = Chunk::default();
    // An empty line is context, unless the body has nothing else or the line follows `*** End of File`.
    let mut is_in_hunk = body.iter().any(|line| !line.is_empty());
    for line in body {
        if line.is_empty() && !is_in_hunk {
            continue;
        }
        is_in_hunk = true;
        if let Some(anchor) = line.strip_prefix("@@") {
            edits.extend(std::mem::take(&mut chunk).finish());
            let anchor = anchor.strip_prefix(' ').unwrap_or(anchor).trim_end();
            if !anchor.is_empty() {
                edits.push(Edit::Seek {
                    text: anchor.to_owned(),
                });
            }
        } else if line.trim_end() == "*** End of File" {
            let Chunk { old, new } = std::mem::take(&mut chunk);
            edits.push(Edit::LastLines { old, new });
            is_in_hunk = false;
        } else {
            chunk.push(line)?;
        }
    }
    edits.extend(chunk.finish());
    Some(edits)
}

#[derive(Default)]
struct Chunk {
    old: String,
    new: String,
}

impl Chunk {
    fn push(&mut self, line: &str) -> Option<()> {
        let sign = line.bytes().next().unwrap_or(b' ');
        if !b" +-".contains(&sign) {
            return None;
        }
        let text = [line.get(1..).unwrap_or_default(), "\n"];
        if sign != b'+' {
            self.old.extend(text);
        }
        if sign != b'-' {
            self.new.extend(text);
        }
        Some(())
    }

    fn finish(self) -> Option<Edit> {
        let Self { old, new } = self;
        if old.is_empty() && new.is_empty() {
            return None;
        }
        Some(Edit::Hunk {
            line: None,
            old,
            new,
        })
    }
}
