//! OpenCode's oldest stores: a JSON file for each session, message and part.

use std::io::{Error, ErrorKind};
use std::path::{Path, PathBuf};

use super::message::{Conversation, Session};
use crate::agents::support::files::{self, children, stem};
use crate::agents::support::json::{Json, Object};
use crate::agents::{Format, ReadError, Source, Transcript};

/// The folders that hold a session's messages and parts.
struct Layout {
    messages: PathBuf,
    parts: PathBuf,
}

impl Layout {
    fn of(session_file: &Path) -> Self {
        let above = |levels| session_file.ancestors().nth(levels).unwrap_or(session_file);
        let session = stem(session_file);
        if files::folder_name(session_file, 1) == "info" {
            Self {
                messages: above(2).join("message").join(session),
                parts: above(2).join("part").join(session),
            }
        } else {
            Self {
                messages: above(3).join("message").join(session),
                parts: above(3).join("part"),
            }
        }
    }
}

/// Only the latest messages still change, so only their files are watched.
pub fn source(path: &Path) -> Source {
    let layout = Layout::of(path);
    let mut watched = vec![layout.messages.clone()];
    for message in children(&layout.messages).into_iter().rev().take(2) {
        watched.extend(children(&layout.parts.join(stem(&message))));
        watched.push(message);
    }
    Source::new(path, Format::Document(read))
        .with(watched)
        .in_family("opencode")
}

fn read(path: &Path, out: &mut Transcript<'_>) -> Result<(), ReadError> {
    let text = files::read_json(path)?;
    let info = Json::new(&text).object();
    let field = |name| info.get(name).string().unwrap_or_default();
    let session = Session {
        id: info
            .get("id")
            .string()
            .unwrap_or_else(|| stem(path).to_owned()),
        parent: field("parentID"),
        directory: field("directory"),
        title: field("title"),
        created: info.get("time").get("created").time(),
        snapshots: path
            .ancestors()
            .nth(4)
            .unwrap_or(path)
            .join("snapshot")
            .join(files::folder_name(path, 1)),
    };
    let mut conversation = Conversation::start(&session, out);
    let layout = Layout::of(path);
    let mut messages = read_all(&layout.messages, out)?;
    messages
        .sort_by_cached_key(|(_, message)| Json::new(message).get("time").get("created").time());
    for (id, message) in messages {
        let message = Json::new(&message).object();
        let parts = read_all(&layout.parts.join(&id), out)?;
        let parts: Vec<Object<'_>> = parts
            .iter()
            .map(|(_, part)| Json::new(part).object())
            .collect();
        conversation.message(&id, message.get("role").name(), &message, &parts, out);
    }
    Ok(())
}

/// The name and text of each JSON file in `folder`.
fn read_all(folder: &Path, out: &mut Transcript<'_>) -> Result<Vec<(String, String)>, ReadError> {
    let mut texts = Vec::new();
    for file in files::list(folder)?
        .iter()
        .filter(|file| files::name(file).ends_with(".json"))
    {
        match files::read_json(file) {
            Ok(text) => texts.push((stem(file).to_owned(), text)),
            // It may be readable next time, with no change to the session's own file.
            Err(ReadError::Io(cause)) if cause.kind() == ErrorKind::PermissionDenied => {
                return Err(
                    Error::new(cause.kind(), format!("{}: {cause}", file.display())).into(),
                );
            }
            Err(error) => out.skipped(None, format!("{}: {error}", file.display())),
        }
    }
    Ok(texts)
}
