//! Claude Code: one JSON Lines file a session or subagent.

mod backups;
mod file_results;
mod hooks;
mod queue;
mod results;
mod roots;

use std::collections::VecDeque;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::support::json::{Content, Json, Nested, record};
use super::support::{files, words};
use super::{LogReader, Reader, Source, Transcript};
use crate::ledger::{self, Fidelity, FileAction, Witness};
use crate::model::{Agent, Outcome, TitleRank};

pub const READER: Reader = Reader {
    agent: Agent::CLAUDE,
    version: 3,
    variables: &["CLAUDE_CONFIG_DIR"],
    shell_output: Fidelity::TRIMMED,
    roots: roots::roots,
    by_path: |path| {
        let is_aside = files::name(path) == "journal.jsonl"
            || ["tool-results", "memory"].contains(&files::folder_name(path, 1));
        (files::name(path).ends_with(".jsonl") && !is_aside).then(|| source(path))
    },
    by_content: |path, sample| {
        let is_message = |record: &super::Object<'_>| {
            ["user", "assistant"].contains(&record.kind())
                && record.get("message").get("content").exists()
        };
        (sample.any(is_message) || sample.has("leafUuid")).then(|| source(path))
    },
};

const BOOKKEEPING: &[&str] = &[
    "summary",
    "system",
    "progress",
    "attachment",
    "call-started",
    "declined-call",
    "last-prompt",
    "cost-state",
    "mode",
    "permission-mode",
    "tools-used",
    "agent-name",
    "agent-setting",
    "atis-latch",
    "pr-link",
];
/// How many records of inline subagents are remembered, to follow their chains.
const SIDECHAIN_MEMORY: usize = 256;

fn source(path: &Path) -> Source {
    let source = Source::new(path, Claude::FORMAT);
    match files::names_upward(path)
        .skip_while(|folder| *folder != "subagents")
        .nth(1)
    {
        Some(session) => source.in_family(session),
        None => source,
    }
}

record! { "camelCase",
    struct Line {
        r#type: Json<'a>,
        uuid: Json<'a>,
        parent_uuid: Json<'a>,
        timestamp: Json<'a>,
        session_id: Json<'a>,
        request_session_id: Json<'a>,
        agent_id: Json<'a>,
        is_sidechain: Json<'a>,
        is_meta: Json<'a>,
        is_compact_summary: Json<'a>,
        cwd: Json<'a>,
        git_branch: Json<'a>,
        custom_title: Json<'a>,
        ai_title: Json<'a>,
        #[serde(rename = "toolUseID")]
        hooked_call: Json<'a>,
        tool_call_ended: Json<'a>,
        tool_denial_kind: Json<'a>,
        permission_decision: Json<'a>,
        tool_use_result: Nested<file_results::Details<'a>>,
        is_snapshot_update: Json<'a>,
        attachment: Json<'a>, operation: Json<'a>, content: Json<'a>, snapshot: Json<'a>, backup: Json<'a>, tracking_path: Json<'a>,
        message: Nested<Message<'a>>,
        data: Nested<Progress<'a>>,
    }
    struct Progress { r#type: Json<'a>, agent_id: Json<'a>, prompt: Json<'a>, message: Json<'a> }
}

record! { "snake_case",
    struct Message { id: Json<'a>, model: Json<'a>, content: Content<Block<'a>> }
    struct Block {
        r#type: Json<'a>,
        text: Json<'a>,
        id: Json<'a>,
        name: Json<'a>,
        input: Json<'a>,
        tool_use_id: Json<'a>,
        content: Json<'a>,
        is_error: Json<'a>,
    }
}

#[derive(Serialize, Deserialize)]
struct Claude {
    file_stem: String,
    /// Version 1 keeps subagents in the session's file: each record's uuid, with its chain's first.
    sidechains: VecDeque<(String, String)>,
    backups: backups::Backups,
    queue: queue::Queue,
    /// What Claude Desktop knows of the session, until that has been passed on.
    desktop: Option<(Option<String>, String)>,
}

impl LogReader for Claude {
    fn new(path: &Path) -> Self {
        Self {
            file_stem: files::stem(path).to_owned(),
            sidechains: VecDeque::new(),
            backups: backups::Backups::beside(path),
            queue: queue::Queue::default(),
            desktop: roots::desktop_facts(path),
        }
    }

    fn record(&mut self, record: &str, out: &mut Transcript<'_>) -> serde_json::Result<()> {
        if is_mere_progress(record) {
            return Ok(());
        }
        let line: Line<'_> = serde_json::from_str(record)?;
        match line.r#type.name() {
            "user" | "assistant" => {
                let is_subagent = self.enter(&line, out);
                if !is_subagent && line.r#type.is("assistant") {
                    self.queue.deliver(out);
                    out.set_time(line.timestamp.time());
                } else if let Some(text) = &line.message.content.text {
                    self.queue.note_recorded(text);
                }
                conversation(&line, is_subagent, &mut self.backups, out);
            }
            "attachment" => self.attachment(&line, out),
            "queue-operation" => {
                self.queue
                    .apply(line.operation.name(), line.content, line.timestamp)
            }
            "file-history-snapshot" => {
                out.switch_to(self.main_session(&line));
                self.backups
                    .keep_all(line.snapshot, line.is_snapshot_update.is_true(), out);
            }
            "file-history-delta" => {
                out.switch_to(self.main_session(&line));
                self.backups
                    .keep(line.tracking_path, line.backup, true, out);
            }
            "progress" if line.data.r#type.is("agent_progress") && line.data.agent_id.exists() => {
                let inner: Line<'_> =
                    serde_json::from_str(line.data.message.raw()).unwrap_or_default();
                self.enter(&line, out);
                let parent = out.session_id().to_owned();
                out.switch_to_subagent(&format!("agent-{}", line.data.agent_id.name()), &parent);
                out.set_cwd(line.cwd.str());
                out.title(TitleRank::Prompt, &line.data.prompt.text());
                out.set_time(inner.timestamp.or(line.timestamp).time());
                conversation(&inner, true, &mut self.backups, out);
            }
            "progress"
                if hooks::follows_a_change(record)
                    && hooks::record_tells_of_formatting(
                        &Json::new(record).get("data").object(),
                    ) =>
            {
                self.note_formatting(&line, line.hooked_call, out)
            }
            "system" if hooks::notice_tells_of_formatting(&line.content.text()) => {
                self.note_formatting(&line, line.hooked_call, out)
            }
            kind @ ("custom-title" | "ai-title") => {
                out.switch_to(self.main_session(&line));
                let rank = if kind == "ai-title" {
                    TitleRank::Generated
                } else {
                    TitleRank::Chosen
                };
                out.title(rank, &line.custom_title.or(line.ai_title).text());
            }
            kind if BOOKKEEPING.contains(&kind) || kind.starts_with("api-request") => {}
            _ => out.unknown_record(),
        }
        Ok(())
    }
}

impl Claude {
    fn attachment(&mut self, line: &Line<'_>, out: &mut Transcript<'_>) {
        let attachment = line.attachment.object();
        let (contents, witness) = match attachment.kind() {
            "queued_command" => {
                let is_subagent = self.enter(line, out);
                let text = attachment.get("prompt").text();
                self.queue.note_recorded(&text);
                return user_text(line, &text, is_subagent, out);
            }
            "hook_success" if hooks::record_tells_of_formatting(&attachment) => {
                return self.note_formatting(line, attachment.get("toolUseID"), out);
            }
            "hook_additional_context" if hooks::context_tells_of_change(&attachment) => {
                return self.note_formatting(line, attachment.get("toolUseID"), out);
            }
            "file" => (
                vec![file_results::attached(attachment.get("content"))],
                Witness::Attachment,
            ),
            "edited_text_file" => (
                file_results::changed(&attachment.get("snippet").text()),
                Witness::OutsideChange,
            ),
            _ => return,
        };
        self.enter(line, out);
        if let Some(file) = attachment.get("filename").string() {
            for content in contents {
                out.sighting(None, &file, content, witness);
            }
        }
    }

    fn note_formatting(&mut self, line: &Line<'_>, call: Json<'_>, out: &mut Transcript<'_>) {
        self.enter(line, out);
        if let Some(file) = self.backups.changed_by(call.name()) {
            out.sighting(None, file, ledger::Content::Present, Witness::OutsideChange);
        }
    }

    /// A resumed file can start with lines that name the earlier session, so an id in its name wins.
    fn main_session<'a>(&'a self, line: &Line<'a>) -> &'a str {
        let is_uuid = self.file_stem.len() == 36
            && self
                .file_stem
                .bytes()
                .all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        if is_uuid || line.session_id.name().is_empty() {
            &self.file_stem
        } else {
            line.session_id.name()
        }
    }

    /// Turns to the line's session, and says whether that is a subagent.
    fn enter(&mut self, line: &Line<'_>, out: &mut Transcript<'_>) -> bool {
        let main = self.main_session(line).to_owned();
        let subagent = if line.is_sidechain.is_true() && line.agent_id.exists() {
            Some(format!("agent-{}", line.agent_id.name()))
        } else if self.file_stem.starts_with("agent-") {
            Some(self.file_stem.clone())
        } else {
            line.is_sidechain
                .is_true()
                .then(|| format!("{main}/{}", self.chain_start(line)))
        };
        match &subagent {
            Some(subagent) => out.switch_to_subagent(subagent, &main),
            None => out.switch_to(&main),
        }
        let names_another = |id: Json<'_>| id.exists() && !id.is(&main);
        out.inherited = names_another(line.request_session_id) || names_another(line.session_id);
        if let Some((project, title)) = self.desktop.take() {
            out.set_cwd(project);
            out.title(
                TitleRank::Generated,
                if subagent.is_none() { &title } else { "" },
            );
        }
        out.set_cwd(line.cwd.str());
        self.backups.note_folder(out.cwd());
        out.set_branch(line.git_branch.str());
        out.set_time(line.timestamp.time());
        subagent.is_some()
    }

    fn chain_start(&mut self, line: &Line<'_>) -> String {
        let parent = self
            .sidechains
            .iter()
            .rfind(|(uuid, _)| line.parent_uuid.is(uuid));
        let parent = if line.parent_uuid.exists() {
            parent.or(self.sidechains.back())
        } else {
            parent
        };
        let start = parent
            .map_or(line.uuid.name(), |(_, start)| start)
            .to_owned();
        if self.sidechains.len() >= SIDECHAIN_MEMORY {
            self.sidechains.pop_front();
        }
        self.sidechains
            .push_back((line.uuid.name().to_owned(), start.clone()));
        start
    }
}

/// The progress of hooks and commands can be a tenth of a transcript, and needs no parsing.
///
/// Quotes inside a string are escaped, so these are keys. A subagent's progress has a message, as has a record that follows a torn one.
fn is_mere_progress(record: &str) -> bool {
    crate::text::head(record, 512).contains("\"type\":\"progress\"")
        && record.ends_with('}')
        && !record.contains("\"message\"")
        && !hooks::follows_a_change(record)
}

fn record_id(line: &Line<'_>, out: &Transcript<'_>) -> String {
    line.uuid
        .string()
        .unwrap_or_else(|| format!("line {}", out.line.unwrap_or_default()))
}

fn conversation(
    line: &Line<'_>,
    is_subagent: bool,
    backups: &mut backups::Backups,
    out: &mut Transcript<'_>,
) {
    let content = &line.message.content;
    let of_kind = |kind| {
        content
            .blocks
            .iter()
            .filter(move |block| block.r#type.is(kind))
    };
    let mut texts: Vec<_> = content
        .text
        .iter()
        .map(Into::into)
        .chain(of_kind("text").filter_map(|block| block.text.str()))
        .collect();
    if texts.is_empty() && content.blocks.is_empty() {
        out.unknown_record();
    } else if line.r#type.is("user") {
        for block in of_kind("tool_result") {
            if block.is_error.is_true() {
                backups.note_failure(block.tool_use_id.name());
            }
            results::tool_result(line, block, is_subagent, out);
            if let Some(file) = backups.changed_by(block.tool_use_id.name())
                && hooks::is_rewritten_by_claude(file)
            {
                out.sighting(None, file, ledger::Content::Present, Witness::OutsideChange);
            }
        }
        if !line.is_compact_summary.is_true() {
            texts
                .iter()
                .for_each(|text| user_text(line, text, is_subagent, out));
        }
    } else if !line.message.model.is("<synthetic>") {
        texts.retain(|text| !text.trim().is_empty() && text != "(no content)");
        if !texts.is_empty() || of_kind("tool_use").next().is_some() {
            out.set_model(line.message.model.str());
            let id = line
                .message
                .id
                .string()
                .filter(|id| !id.contains("REDACTED"));
            out.reply(
                &id.unwrap_or_else(|| record_id(line, out)),
                &texts.join("\n"),
            );
            for block in of_kind("tool_use") {
                let mut call = out.new_call(block.id.name(), block.name.name(), block.input);
                for edit in call
                    .input
                    .operations
                    .iter_mut()
                    .filter(|operation| operation.action == FileAction::Edit)
                {
                    edit.style = crate::ledger::ToolStyle::CutsLineEnd;
                }
                for change in call
                    .input
                    .operations
                    .iter()
                    .filter(|operation| operation.action != FileAction::Read)
                {
                    backups.note_change(call.id, &change.path, out.nearest_time());
                }
                out.call(call);
            }
        }
    }
}

fn user_text(line: &Line<'_>, text: &str, is_subagent: bool, out: &mut Transcript<'_>) {
    if text.trim_start().starts_with("<task-notification>") {
        let outcome = match words::inside(text, "status") {
            Some("killed" | "stopped") => Outcome::Interrupted,
            Some("failed") => Outcome::Failed,
            Some("completed") => words::inside(text, "summary")
                .and_then(|summary| words::exit_outcome(summary, "exit code"))
                .unwrap_or(Outcome::Ok),
            _ => Outcome::Unknown,
        };
        return out.result(
            out.awaited(words::inside(text, "tool-use-id").unwrap_or_default())
                .ended(outcome),
        );
    }
    let typed = words::typed_part(text);
    let is_notice = words::starts_with_any(
        typed,
        &[
            "[Request interrupted by",
            "Caveat: The messages below",
            "This session is being continued from",
        ],
    );
    if is_subagent {
        out.title(TitleRank::Prompt, typed);
    } else if !line.is_meta.is_true() && !is_notice && !text.starts_with("<task-notification>") {
        let parent = if line.r#type.is("user") {
            line.parent_uuid.name()
        } else {
            ""
        };
        out.prompt_after(parent, &record_id(line, out), typed);
    }
}
