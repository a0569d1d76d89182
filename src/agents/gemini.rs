//! Gemini CLI: a log of changes to a session, or in older versions one document.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::support::calls::NewCall;
use super::support::document::Document;
use super::support::file_tools::{FileRequest, FileTool};
use super::support::json::{Json, Object};
use super::support::{files, shown, words};
use super::{Format, LogReader, ReadError, Reader, Root, Source, Transcript};
use crate::ledger::{Content, End, Fidelity, Revealed};
use crate::model::{Agent, CallKeys, Outcome, TitleRank, path};

pub const READER: Reader = Reader {
    agent: Agent::GEMINI,
    version: 3,
    variables: &["GEMINI_CLI_HOME"],
    shell_output: Fidelity::LINES,
    roots: |home| {
        let homes = home
            .variable("GEMINI_CLI_HOME")
            .into_iter()
            .chain([home.folder.clone(), home.folder.join(".cache")]);
        homes
            .map(|folder| Root::new(folder.join(".gemini/tmp"), 4))
            .collect()
    },
    by_path: |path| {
        let is_chat =
            files::folder_name(path, 1) == "chats" || files::folder_name(path, 2) == "chats";
        (is_chat && (files::name(path).ends_with(".jsonl") || files::name(path).ends_with(".json")))
            .then(|| source(path))
    },
    by_content: |path, sample| sample.has("sessionId projectHash").then(|| source(path)),
};

pub(super) const DOCUMENT: Format = Format::Document(read_document);

fn source(path: &Path) -> Source {
    let format = if files::has_extension(path, "json") {
        DOCUMENT
    } else {
        Gemini::FORMAT
    };
    // Names end with the start of the session's id.
    Source::new(path, format).in_family(files::stem(path).rsplit('-').next().unwrap_or_default())
}

fn read_document(path: &Path, out: &mut Transcript<'_>) -> Result<(), ReadError> {
    let document = Document::open(path, &["messages"])?;
    let mut gemini = Gemini::new(path);
    if gemini.project.is_none() {
        document.for_each(|_, message| gemini.look_for_project(message))?;
    }
    gemini.change(&document.head(), out);
    document.for_each(|_, message| {
        gemini.message(&message.object(), out);
        out.hand_over_if_full();
    })
}

#[derive(Serialize, Deserialize)]
struct Gemini {
    session: String,
    parent: Option<String>,
    project: Option<String>,
}

impl LogReader for Gemini {
    fn new(path: &Path) -> Self {
        let chats = path
            .ancestors()
            .take(3)
            .find(|folder| files::name(folder) == "chats");
        let project = chats.map(|chats| {
            files::read_optional(&chats.with_file_name(".project_root"))
                .trim()
                .to_owned()
        });
        let parent = (files::folder_name(path, 2) == "chats")
            .then(|| files::folder_name(path, 1).to_owned());
        Self {
            session: files::stem(path).to_owned(),
            parent,
            project: project.filter(|project| !project.is_empty()),
        }
    }

    fn record(&mut self, record: &str, out: &mut Transcript<'_>) -> serde_json::Result<()> {
        let line = Object::parse(record)?;
        self.look_for_project(Json::new(record));
        self.change(&line, out);
        Ok(())
    }
}

impl Gemini {
    /// Older installs keep only a hash of the project's path, but their calls give it away.
    fn look_for_project(&mut self, message: Json<'_>) {
        if self.project.is_none() {
            self.project = message
                .get("toolCalls")
                .objects()
                .iter()
                .find_map(project_of);
        }
    }

    fn change(&mut self, line: &Object<'_>, out: &mut Transcript<'_>) {
        let set = line.get("$set").object();
        let header = if line.get("$set").exists() {
            &set
        } else {
            line
        };
        if let Some(session) = header.get("sessionId").string() {
            self.session = session;
        }
        match &self.parent {
            Some(parent) => out.switch_to_subagent(&self.session, parent),
            None => out.switch_to(&self.session),
        }
        out.set_cwd(self.project.as_ref());
        if self.parent.is_none() {
            out.title(TitleRank::Generated, &header.get("summary").text());
        }
        if line.get("type").exists() {
            self.message(line, out);
        } else if !line.first("sessionId $set $patch $rewindTo").exists() {
            out.unknown_record();
        }
        for message in header.get("messages").items() {
            self.message(&message.object(), out);
            out.hand_over_if_full();
        }
    }

    fn message(&self, message: &Object<'_>, out: &mut Transcript<'_>) {
        out.set_time(message.get("timestamp").time());
        let id = out.local_key(&[message.first("id timestamp").name()]).hex();
        let text = spoken(message.get("content"));
        match message.kind() {
            "user" if text.starts_with("I ran the following shell command:") => {}
            "user" if self.parent.is_some() => {
                out.title(TitleRank::Prompt, words::typed_part(&text))
            }
            "user" => out.prompt(&id, words::typed_part(&text)),
            "gemini" => {
                let calls = message.get("toolCalls").objects();
                if !text.trim().is_empty() || !calls.is_empty() {
                    out.set_model(message.get("model").str());
                    out.reply(&id, &text);
                }
                calls.iter().for_each(|call| tool_call(call, &id, out));
            }
            "info" | "error" | "warning" => {}
            _ => out.unknown_record(),
        }
    }
}

fn project_of(call: &Object<'_>) -> Option<String> {
    let arguments = call.get("args").object();
    let of_shell = || {
        let description = call.get("description").text();
        let after_command = description.strip_prefix(&*arguments.get("command").str()?)?;
        let folder = after_command.strip_prefix(" [current working directory ")?;
        Some(folder.split(']').next()?.to_owned())
    };
    let of_change = || {
        let changed = path::normalize(&call.get("resultDisplay").get("filePath").str()?);
        let given = path::normalize(&arguments.get("file_path").str()?);
        Some(changed.strip_suffix(&given)?.strip_suffix('/')?.to_owned())
    };
    of_shell()
        .or_else(of_change)
        .filter(|folder| path::is_absolute(folder))
}

/// A string, or the text of the parts that are not reasoning.
pub(super) fn spoken(content: Json<'_>) -> String {
    let parts = content.objects();
    let texts = parts
        .iter()
        .filter(|part| !part.get("thought").is_true())
        .filter_map(|part| part.get("text").str());
    texts.chain(content.str()).collect::<Vec<_>>().join("\n")
}

fn tool_call(call: &Object<'_>, reply: &str, out: &mut Transcript<'_>) {
    let id = call.get("id").name();
    let tool = call.get("name").name();
    if tool == "complete_task" {
        let result = call.get("args").get("result");
        out.reply(reply, &result.get("response").or(result).text());
    }
    // Call ids come from a clock, so they are unique only within a session.
    let new = out.new_call(id, tool, call.get("args"));
    out.call(NewCall {
        keys: Some(CallKeys::only(out.local_key(&[reply, id]))),
        ..new
    });
    let response = call
        .get("result")
        .items()
        .first()
        .map(|part| part.get("functionResponse").get("response").object())
        .unwrap_or_default();
    let text = response.first("output error").text();
    let outcome = match call.get("status").name() {
        _ if words::contains_any(
            crate::text::head(&text, 100),
            &[
                "Command injection detected",
                "cancelled by user before it could start",
            ],
        ) =>
        {
            Outcome::Blocked
        }
        _ if out.awaited(id).is_shell()
            && words::contains_any(
                crate::text::head(&text, 200),
                &[
                    "Command was cancelled",
                    "Command was automatically cancelled",
                ],
            ) =>
        {
            Outcome::Interrupted
        }
        "success" if out.awaited(id).is_shell() => shell_outcome(&text),
        "success" => Outcome::Ok,
        "cancelled" if words::contains_any(&text, &["User denied", "did not allow"]) => {
            Outcome::Blocked
        }
        "cancelled" => Outcome::Interrupted,
        "error"
            if words::contains_any(
                crate::text::head(&text, 200),
                &[
                    "denied by policy",
                    "blocked",
                    "not allowed",
                    "not found in registry",
                ],
            ) =>
        {
            Outcome::Blocked
        }
        "error" => Outcome::Failed,
        _ => Outcome::Unknown,
    };
    out.result(
        out.awaited(id)
            .ended(outcome)
            .showing(|request| revealed(request, &text, call.get("resultDisplay")))
            .printing(|| printed(&text).into()),
    );
}

/// What the result of a file tool shows. Qwen Code has the same tools.
pub(super) fn revealed(request: FileRequest, text: &str, display: Json<'_>) -> Revealed {
    if request.tool != FileTool::Read {
        let display = display.object();
        let mut revealed = shown::versions(
            display.get("originalContent"),
            display.get("newContent"),
            Fidelity::WITHOUT_CRLF,
        );
        if display.get("isNewFile").is_true() || text.starts_with("Successfully created") {
            revealed.before = Content::Absent;
        }
        return revealed;
    }
    let opening = crate::text::head(text, 600);
    let cut = [
        "--- FILE CONTENT (truncated) ---\n",
        " total lines.\n\n---\n\n",
    ]
    .iter()
    .find_map(|mark| Some(opening.find(mark)? + mark.len()));
    Revealed::before(match (cut, opening.split_once("Showing lines ")) {
        (Some(start), Some((_, range))) => {
            let mut numbers = range
                .split(|c: char| !c.is_ascii_digit())
                .filter_map(|number| number.parse().ok());
            shown::split_lines(
                &text[start..],
                numbers.next().unwrap_or(1),
                numbers.nth(1).map_or(End::Unknown, End::AtLine),
            )
        }
        _ if words::starts_with_any(text, &["Cannot display content", "Binary content"]) => {
            Content::Present
        }
        _ => shown::split_lines(text, 1, End::Reached),
    })
}

/// What a command printed, without the lines that the tool puts around it. An exit code stays.
pub(super) fn printed(text: &str) -> &str {
    let inner = text
        .strip_prefix("<untrusted_context>\n")
        .and_then(|rest| rest.strip_suffix("\n</untrusted_context>"))
        .unwrap_or(text);
    let output = inner.strip_prefix("Output: ").or_else(|| {
        if words::starts_with_any(inner, &["Command: ", "Directory: "]) {
            inner.split_once("\nOutput: ").map(|(_, output)| output)
        } else {
            None
        }
    });
    let Some(output) = output else { return text };
    let output = ["\nProcess Group PGID: ", "\nError: (none)\nExit Code: 0"]
        .iter()
        .fold(output, |rest, trailer| {
            rest.rsplit_once(trailer).map_or(rest, |(before, _)| before)
        });
    if output == "(empty)" { "" } else { output }
}

fn shell_outcome(output: &str) -> Outcome {
    if words::contains_any(
        crate::text::head(output, 200),
        &[
            "Command is running in background",
            "Command moved to background",
        ],
    ) {
        return Outcome::Unknown;
    }
    let was_killed = output
        .lines()
        .rev()
        .take(4)
        .any(|line| line.starts_with("Signal: ") && !line.ends_with("(none)"));
    let trailer = output
        .lines()
        .rev()
        .take(6)
        .find_map(|line| line.strip_prefix("Exit Code: "));
    trailer.and_then(|code| code.trim().parse().ok()).map_or(
        if was_killed {
            Outcome::Interrupted
        } else {
            Outcome::Ok
        },
        Outcome::of_exit_code,
    )
}
