//! The rounds of a request: the only place that has the arguments of file tools, and the true order of all calls.
//!
//! The parts of the response give the text between the calls, and the terminal's results. Only some parts have the id of their
//! call in the rounds, so the two lists are walked side by side.

use std::collections::{HashSet, VecDeque};

use super::originals::Originals;
use crate::agents::Transcript;
use crate::agents::support::file_tools::FileRequest;
use crate::agents::support::json::{Json, Object};
use crate::agents::support::{shown, words};
use crate::ledger::{Content, Fidelity, FileAction};
use crate::model::Outcome;

const MAX_RESULT_DEPTH: usize = 32;
/// How a read starts that has a heading, a notice or a hex dump in place of the file's text.
const NOT_THE_TEXT: [&str; 5] = [
    "File: `",
    "(The file `",
    "<attachment",
    "<VSCode.Cell",
    "Large tool result (",
];

pub struct Rounds<'a> {
    /// Those that have not been read yet.
    calls: VecDeque<Call<'a>>,
    results: Object<'a>,
}

struct Call<'a> {
    id: &'a str,
    fields: Object<'a>,
    /// A part of the response has its id.
    has_part: bool,
    /// It is a command that is read from its part, which has its exit code too.
    is_in_terminal_part: bool,
}

fn is_terminal(part: &Object<'_>) -> bool {
    part.get("toolSpecificData").get("kind").is("terminal")
}

impl<'a> Rounds<'a> {
    pub fn of(result: Json<'a>, parts: &[Object<'_>]) -> Self {
        let metadata = result.get("metadata").object();
        let part_ids: HashSet<&str> = parts
            .iter()
            .map(|part| part.get("toolCallId").name())
            .collect();
        let has_terminal_parts = parts.iter().any(is_terminal);
        let rounds = metadata.get("toolCallRounds").items();
        let calls = rounds
            .into_iter()
            .flat_map(|round| round.get("toolCalls").objects())
            .map(|fields| {
                let id = fields
                    .get("id")
                    .name()
                    .split("__vscode-")
                    .next()
                    .unwrap_or_default();
                Call {
                    id,
                    has_part: part_ids.contains(id),
                    is_in_terminal_part: has_terminal_parts
                        && fields.get("name").is("run_in_terminal"),
                    fields,
                }
            });
        Self {
            calls: calls.collect(),
            results: metadata.get("toolCallResults").object(),
        }
    }

    pub fn has_more(&self) -> bool {
        self.calls.iter().any(|call| !call.is_in_terminal_part)
    }

    /// Reads the call that `part` stands for, and any that came before it.
    pub fn read_up_to(
        &mut self,
        part: &Object<'_>,
        is_refused: bool,
        originals: &mut Originals,
        out: &mut Transcript<'_>,
    ) {
        let Some(position) = self.position_of(part) else {
            return;
        };
        for call in self.calls.drain(..=position).collect::<Vec<_>>() {
            self.read(
                &call,
                is_refused && part.get("toolCallId").is(call.id),
                originals,
                out,
            );
        }
    }

    pub fn read_rest(mut self, originals: &mut Originals, out: &mut Transcript<'_>) {
        while let Some(call) = self.calls.pop_front() {
            self.read(&call, false, originals, out);
        }
    }

    fn position_of(&self, part: &Object<'_>) -> Option<usize> {
        let by_id = self
            .calls
            .iter()
            .position(|call| part.get("toolCallId").is(call.id));
        // A subagent's calls are not in the rounds.
        if by_id.is_some() || part.get("subAgentInvocationId").exists() {
            return by_id;
        }
        if is_terminal(part) {
            let is_free = |call: &Call<'_>| call.is_in_terminal_part && !call.has_part;
            let command = part
                .get("toolSpecificData")
                .get("commandLine")
                .get("original")
                .text();
            let has_command = |call: &Call<'_>| {
                Json::new(&call.fields.get("arguments").unwrapped())
                    .get("command")
                    .text()
                    == command
            };
            return self
                .calls
                .iter()
                .position(|call| is_free(call) && has_command(call))
                .or_else(|| self.calls.iter().position(is_free));
        }
        let next = self.calls.front()?;
        (!next.has_part && !next.is_in_terminal_part).then_some(0)
    }

    fn read(
        &self,
        call: &Call<'_>,
        is_refused: bool,
        originals: &mut Originals,
        out: &mut Transcript<'_>,
    ) {
        if call.is_in_terminal_part {
            return;
        }
        let new = out.new_call(
            call.id,
            call.fields.get("name").name(),
            call.fields.get("arguments"),
        );
        for change in new
            .input
            .operations
            .iter()
            .filter(|operation| operation.action != FileAction::Read)
        {
            originals.keep(&change.path, out.nearest_time(), out);
        }
        let file = new
            .input
            .operations
            .first()
            .map(|operation| operation.path.to_ascii_lowercase())
            .unwrap_or_default();
        out.call(new);

        let result = self.results.get(call.fields.get("id").name());
        let mut text = String::new();
        for piece in result.get("content").items() {
            flatten(piece.get("value"), 0, &mut text);
        }
        let outcome = if is_refused || text.starts_with("The user chose to skip the tool call") {
            Outcome::Blocked
        } else if text.starts_with("The user cancelled the tool call") {
            Outcome::Interrupted
        } else if !result.exists() || out.awaited(call.id).is_shell() {
            Outcome::Unknown
        } else if words::starts_with_any(
            &text,
            &[
                "ERROR",
                "String replacement failed",
                "Applying patch failed",
            ],
        ) {
            Outcome::Failed
        } else {
            Outcome::Ok
        };
        out.result(
            out.awaited(call.id)
                .ended(outcome)
                .showing_read(|request| read_text(&text, &file, request))
                .printing(|| text.into())
                .for_good(),
        );
    }
}

/// `file` is in lower case.
fn read_text(text: &str, file: &str, request: FileRequest) -> Content {
    if text.starts_with("(The file `") && text.ends_with("` exists, but is empty)") {
        return Content::exact("");
    }
    // A notebook is shown as its cells, in a form that depends on the model.
    if file.ends_with(".ipynb") || words::starts_with_any(text.trim_start(), &NOT_THE_TEXT) {
        return Content::Unknown;
    }
    shown::plain(
        inside_fence(text, file).unwrap_or(text),
        request,
        Fidelity::WITHOUT_CRLF,
    )
}

/// Some versions put a code fence around the lines, with the file's language after it.
fn inside_fence<'t>(text: &'t str, file: &str) -> Option<&'t str> {
    let (opening, rest) = text.strip_prefix("```")?.split_once('\n')?;
    let (inside, closing) = rest.rsplit_once("\n```")?;
    let language = opening.trim_start_matches('`');
    // A Markdown file may start and end with fences of its own.
    let is_markdown = [".md", ".mdx", ".markdown"]
        .iter()
        .any(|ending| file.ends_with(ending));
    let is_own_fence = is_markdown
        && !matches!(
            language,
            "markdown" | "md" | "mdx" | "instructions" | "prompt" | "chatagent" | "skill"
        );
    (opening.strip_suffix(language) == Some(closing.trim_end()) && !is_own_fence).then_some(inside)
}

/// A result is a string, or a tree whose leaves have text.
fn flatten(value: Json<'_>, depth: usize, text: &mut String) {
    let node = value.get("node").or(value).object();
    text.push_str(&value.str().or(node.get("text").str()).unwrap_or_default());
    if depth < MAX_RESULT_DEPTH {
        for child in node.get("children").items() {
            flatten(child, depth + 1, text);
        }
    }
}
