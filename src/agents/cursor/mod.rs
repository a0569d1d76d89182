//! Cursor: transcripts without results, and the IDE's database with them.

mod database;
mod transcripts;

use std::collections::HashMap;
use std::path::Path;

use super::support::files;
use super::support::json::Json;
use super::support::transcript::NewCall;
use super::{Format, Home, Reader, Root, Source, Transcript};
use crate::model::{Agent, Key, ToolUse};

pub const READER: Reader = Reader {
    agent: Agent::Cursor,
    version: 1,
    roots,
    by_path: |path| match files::name(path) {
        "state.vscdb" => Some(database_source(path)),
        "store.db" => Some(Source::new(
            path,
            Format::Unsupported(
                "the CLI's database is not read; its transcript is, without outcomes",
            ),
        )),
        name => {
            (name.ends_with(".jsonl") || name.ends_with(".txt")).then(|| transcript_source(path))
        }
    },
    by_content: |path, sample| {
        let is_text = files::name(path).ends_with(".txt")
            && files::folder_name(path, 1) == "agent-transcripts";
        (sample
            .has_table("cursorDiskKV")
            .then(|| database_source(path)))
        .or_else(|| (is_text || sample.has("role message")).then(|| transcript_source(path)))
    },
};

fn roots(home: &Home) -> Vec<Root> {
    let mut roots = Vec::new();
    for folder in home.folders("CURSOR_DATA_DIR", ".cursor") {
        let projects = files::children(&folder.join("projects"));
        if projects.is_empty() {
            roots.push(Root::new(folder.join("projects"), 0));
        }
        roots.extend(
            projects
                .into_iter()
                .map(|project| Root::new(project.join("agent-transcripts"), 3)),
        );
        roots.extend([
            Root::new(folder.join("chats"), 3),
            Root::new(folder.join("acp-sessions"), 2),
        ]);
    }
    roots.extend(
        home.application_folders()
            .into_iter()
            .map(|folder| Root::new(folder.join("Cursor/User/globalStorage/state.vscdb"), 0)),
    );
    roots
}

// One family, as a chat is often in both stores.
fn database_source(path: &Path) -> Source {
    Source::new(path, Format::Database(database::read))
        .with(vec![super::support::database::log_of(path)])
        .in_family("cursor")
}

fn transcript_source(path: &Path) -> Source {
    Source::new(path, Format::Document(transcripts::read)).in_family("cursor")
}

/// Names messages and calls by their content and by how often it has occurred.
///
/// The transcripts have no ids, so this is all that a chat's two stores have in common.
#[derive(Default)]
struct Occurrences(HashMap<Key, u32>);

impl Occurrences {
    fn next(&mut self, kind: &str, content: &str, out: &Transcript<'_>) -> Key {
        let words: Vec<&str> = [kind]
            .into_iter()
            .chain(content.split_whitespace())
            .collect();
        let content = Key::of(&words);
        let count = self.0.entry(content).or_default();
        *count += 1;
        out.local_key(&[&content.hex(), &count.to_string()])
    }

    fn prompt(&mut self, words: &str, out: &mut Transcript<'_>) {
        out.prompt(&self.next("prompt", words, out).hex(), words);
    }

    fn reply(&mut self, words: &str, out: &mut Transcript<'_>) {
        out.reply(&self.next("reply", words, out).hex(), words);
    }

    fn call<'a>(
        &mut self,
        id: &'a str,
        tool: &'a str,
        input: Json<'_>,
        out: &mut Transcript<'_>,
    ) -> NewCall<'a> {
        let call = out.new_call(id, tool, input);
        if out.cwd().is_none() {
            out.set_cwd(call.cwd.as_ref());
        }
        let content = match &call.action {
            ToolUse::Shell(command) => &command.text,
            ToolUse::Other { path, .. } => path.as_deref().unwrap_or_default(),
        };
        let key = self.next("call", content, out);
        NewCall {
            key: Some(key),
            session_key: Some(key),
            ..call
        }
    }
}
