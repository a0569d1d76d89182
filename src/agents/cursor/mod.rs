//! Cursor: transcripts without results, and the IDE's database with them.

mod database;
mod store;
mod transcripts;

use std::collections::HashMap;
use std::path::Path;

use super::support::calls::NewCall;
use super::support::json::Json;
use super::support::{files, tools};
use super::{Format, Home, Reader, Root, Source, Transcript};
use crate::ledger::Fidelity;
use crate::model::{Agent, CallKeys, Key};

pub const READER: Reader = Reader {
    agent: Agent::CURSOR,
    version: 3,
    variables: &["CURSOR_CONFIG_DIR", "CURSOR_DATA_DIR"],
    shell_output: Fidelity::LIKENESS,
    roots,
    by_path: |path| match files::name(path) {
        "state.vscdb" => Some(database_source(path)),
        "store.db" => Some(store_source(path)),
        name => {
            (name.ends_with(".jsonl") || name.ends_with(".txt")).then(|| transcript_source(path))
        }
    },
    by_content: |path, sample| {
        let is_text =
            files::has_extension(path, "txt") && files::folder_name(path, 1) == "agent-transcripts";
        (sample
            .has_table("cursorDiskKV")
            .then(|| database_source(path)))
        .or_else(|| {
            (sample.has_table("blobs") && sample.has_table("meta")).then(|| store_source(path))
        })
        .or_else(|| (is_text || sample.has("role message")).then(|| transcript_source(path)))
    },
};

fn roots(home: &Home) -> Vec<Root> {
    let mut roots = Vec::new();
    for folder in home.folders("CURSOR_DATA_DIR", ".cursor") {
        roots.push(Root::new(folder.join("projects"), 3).in_each(1, "agent-transcripts"));
    }
    let mut settings = home.folders("CURSOR_CONFIG_DIR", ".cursor");
    settings.extend(
        home.folders("XDG_CONFIG_HOME", ".config")
            .iter()
            .map(|folder| folder.join("cursor")),
    );
    for folder in settings {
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
    Source::database(path, database::read).in_family("cursor")
}

fn store_source(path: &Path) -> Source {
    Source::database(path, store::read).in_family("cursor")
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
            out.set_cwd(call.input.cwd.as_ref());
        }
        let path = || tools::named_path(&Json::new(&input.unwrapped()).object());
        let own_command = if call.outer_tool.is_none() {
            call.command()
        } else {
            None
        };
        let content = own_command
            .map(str::to_owned)
            .or(call.input.former_command.clone())
            .or_else(path);
        let key = self.next("call", &content.unwrap_or_default(), out);
        NewCall {
            keys: Some(CallKeys {
                twin: Some(key),
                ..CallKeys::only(key)
            }),
            ..call
        }
    }
}
