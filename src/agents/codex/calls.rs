//! Joins Codex's calls to their ends, across scripts and running processes.
//!
//! In code mode a script makes the calls. Its literal commands are read from the source, as a
//! blocked one leaves no other trace. Computed ones appear only as items, when they end.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::changes;
use super::outcome::{self, Output};
use crate::agents::Transcript;
use crate::agents::support::calls::NewCall;
use crate::agents::support::json::{Json, Object};
use crate::agents::support::{tools, words};
use crate::model::{Key, Outcome, ShellCommand, ToolKind, ToolUse};
use crate::shell::ArgKind;
use crate::shell::script::{self, Comments};

/// How many recent commands are remembered.
const MEMORY: usize = 24;
/// The same, while none of them has ended.
const RUNNING_MEMORY: usize = 96;
/// The start of a command is enough to tell which program text is typed into.
const PROGRAM_BYTES: usize = 400;

#[derive(Default, Serialize, Deserialize)]
pub struct Calls {
    recent: VecDeque<Started>,
    /// The handles of the patches of the latest script, until their ends are recorded.
    scripted_patches: VecDeque<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Started {
    call_id: String,
    handle: String,
    is_scripted: bool,
    command: Key,
    /// The start of the command, kept until it ends.
    program: Option<String>,
    /// The process that it started, or that it types into or polls.
    process: Option<i64>,
    has_item: bool,
}

impl Calls {
    fn start(
        &mut self,
        call: NewCall<'_>,
        is_scripted: bool,
        process: Option<i64>,
        out: &mut Transcript<'_>,
    ) {
        let command = if process.is_none() {
            call.command()
        } else {
            None
        };
        if self.recent.len() >= MEMORY {
            let finished = self
                .recent
                .iter()
                .position(|started| started.program.is_none());
            finished
                .or((self.recent.len() >= RUNNING_MEMORY).then_some(0))
                .and_then(|oldest| self.recent.remove(oldest));
        }
        if command.is_some() || process.is_some() {
            self.recent.push_back(Started {
                call_id: call.id.to_owned(),
                handle: call.handle.to_string(),
                is_scripted,
                command: Key::of(&[command.unwrap_or_default()]),
                program: command.map(|text| crate::text::head(text, PROGRAM_BYTES).to_owned()),
                process,
                has_item: false,
            });
        }
        out.call(call);
    }

    /// Text typed into `process`. Without any text the call only waits for output.
    fn typing(&self, process: Option<i64>, text: &str, out: &Transcript<'_>) -> ToolUse {
        if text.chars().all(|c| c.is_control() || c.is_whitespace()) {
            return ToolUse::Other {
                kind: ToolKind::Other,
                path: None,
            };
        }
        let mut running = self
            .recent
            .iter()
            .filter(|started| started.program.is_some());
        let receiver = running
            .clone()
            .rfind(|started| started.process == process)
            .or_else(|| running.next_back());
        ToolUse::Shell(ShellCommand {
            text: text.to_owned(),
            dialect: tools::default_dialect(out.cwd()),
            typed_into: receiver.and_then(|started| started.program.clone()),
        })
    }

    pub fn direct(
        &mut self,
        call_id: &str,
        tool: &str,
        arguments: Json<'_>,
        out: &mut Transcript<'_>,
    ) {
        if tool == "write_stdin" {
            let text = arguments.unwrapped();
            let arguments = Json::new(&text).object();
            let process = arguments.get("session_id").int().or(Some(-1));
            let action = self.typing(process, &arguments.get("chars").text(), out);
            self.start(NewCall::new(call_id, tool, action), false, process, out);
        } else {
            let call = out.new_call(call_id, tool, arguments);
            self.start(call, false, None, out);
        }
    }

    pub fn script(&mut self, call_id: &str, source: &str, out: &mut Transcript<'_>) {
        out.call(NewCall::new(
            call_id,
            "exec",
            ToolUse::Other {
                kind: ToolKind::Other,
                path: None,
            },
        ));
        self.scripted_patches.clear();
        let calls = script::calls(source, Comments::Slashes);
        let tool_calls = calls.iter().filter_map(|call| {
            Some((
                call.callee
                    .strip_prefix("tools.")
                    .filter(|tool| !tool.contains('.'))?,
                call,
            ))
        });
        for (position, (tool, call)) in tool_calls.enumerate() {
            if tool == "apply_patch" {
                let patch = call
                    .args()
                    .into_iter()
                    .next()
                    .filter(|patch| patch.kind == ArgKind::Literal);
                let patch =
                    serde_json::to_string(&patch.map(|patch| patch.text)).unwrap_or_default();
                let handle = format!("{call_id}/{position}");
                let new = out.new_call(call_id, tool, Json::new(&patch));
                out.call(NewCall {
                    handle: handle.as_str().into(),
                    is_nested: true,
                    ..new
                });
                self.scripted_patches.push_back(handle);
                continue;
            }
            let process = (tool == "write_stdin").then(|| {
                call.literal("session_id")
                    .and_then(|id| id.parse().ok())
                    .unwrap_or(-1)
            });
            let action = match (
                call.literal("chars"),
                call.literal("cmd").or(call.literal("command")),
            ) {
                (Some(text), _) if process.is_some() => self.typing(process, text, out),
                (_, Some(text)) => ToolUse::Shell(ShellCommand {
                    text: text.to_owned(),
                    dialect: call
                        .literal("shell")
                        .and_then(tools::dialect_of_program)
                        .unwrap_or(tools::default_dialect(out.cwd())),
                    typed_into: None,
                }),
                _ => continue,
            };
            let cwd = call.literal("workdir").map(str::to_owned);
            let call = NewCall {
                handle: format!("{call_id}/{position}").into(),
                ..NewCall::new(call_id, tool, action).in_folder(cwd)
            };
            self.start(call, true, process, out);
        }
    }

    pub fn output(&mut self, call_id: &str, output: Json<'_>, out: &mut Transcript<'_>) {
        let output = if output.raw().starts_with('{') {
            output.get("content").or(output)
        } else {
            output
        };
        if self
            .scripted_patches
            .front()
            .is_some_and(|handle| handle.starts_with(call_id))
        {
            let text = output.text();
            let outcome = match self.scripted_patches.len() {
                _ if text.starts_with("Script completed") => Outcome::Ok,
                1 if text.contains("apply_patch verification failed") => Outcome::Failed,
                _ => Outcome::Unknown,
            };
            self.scripted_patches
                .drain(..)
                .for_each(|handle| out.close(&handle, outcome));
        }
        if self
            .recent
            .iter()
            .any(|started| started.is_scripted && started.call_id == call_id)
        {
            self.script_output(call_id, &output.text(), out);
        }
        let started = self
            .recent
            .iter_mut()
            .rfind(|started| started.handle == call_id);
        if started.is_none() && !out.awaited(call_id).is_shell() {
            return out.close(call_id, outcome::of_other_tool(output.raw()));
        }
        let text = output.text();
        let output = Output::parse(&text);
        let Some(started) = started else {
            return out.result(
                out.awaited(call_id)
                    .ended(output.outcome)
                    .printing(|| output.text),
            );
        };
        started.process = started.process.or(output.running);
        let process = started.process;
        if output.running.is_none() {
            started.program = None;
        }
        out.result(
            out.awaited(call_id)
                .ended(output.outcome)
                .printing(|| output.text),
        );
        if matches!(output.outcome, Outcome::Ok | Outcome::Failed) {
            self.end_process(process, output.outcome, out);
        }
    }

    fn script_output(&mut self, call_id: &str, text: &str, out: &mut Transcript<'_>) {
        let is_refused = text.starts_with("Script failed")
            && text
                .rsplit("Script error:")
                .next()
                .is_some_and(outcome::is_refusal);
        let mut waiting: Vec<&mut Started> = self
            .recent
            .iter_mut()
            .filter(|started| started.call_id == call_id && !started.has_item)
            .collect();
        let is_only_call = waiting.len() == 1;
        // A script stops at the command that is refused. Those before it ran, with no record of how they ended.
        let is_named = |started: &&mut Started| {
            started
                .program
                .as_ref()
                .is_some_and(|command| text.contains(command.as_str()))
        };
        let first_refused = waiting
            .iter()
            .position(is_named)
            .unwrap_or(waiting.len().saturating_sub(1));
        for (position, started) in waiting.iter_mut().enumerate() {
            let is_refused = is_refused && position >= first_refused;
            let outcome = if is_refused {
                started.has_item = true;
                started.program = None;
                Outcome::Blocked
            } else if text.starts_with("aborted by user") {
                Outcome::Interrupted
            } else {
                started.process = started
                    .process
                    .or(words::number_after(text, "\"session_id\":"));
                Outcome::Unknown
            };
            out.result(out.awaited(&started.handle).ended(outcome).printing(|| {
                if is_only_call || is_refused {
                    text.into()
                } else {
                    "".into()
                }
            }));
        }
    }

    /// Text that was typed into a process ends as the process does.
    fn end_process(&mut self, process: Option<i64>, outcome: Outcome, out: &mut Transcript<'_>) {
        for started in self
            .recent
            .iter_mut()
            .filter(|started| process.is_some() && started.process == process)
        {
            (started.process, started.program) = (None, None);
            out.result(out.awaited(&started.handle).ended(outcome));
        }
    }

    /// The end of a patch, which a script may have sent under another id.
    pub fn patched(
        &mut self,
        id: &str,
        outcome: Outcome,
        changed: Json<'_>,
        reply: &str,
        out: &mut Transcript<'_>,
    ) {
        let is_scripted = id.starts_with("exec-") && !out.awaited(id).exists();
        let handle = match is_scripted.then(|| self.scripted_patches.pop_front()) {
            Some(Some(handle)) => handle,
            Some(None) => {
                out.reply(reply, "");
                let action = ToolUse::Other {
                    kind: ToolKind::Edit,
                    path: None,
                };
                out.call(NewCall {
                    is_nested: true,
                    ..NewCall::new(id, "apply_patch", action)
                });
                id.to_owned()
            }
            None => id.to_owned(),
        };
        // A patch that went through the shell is read from its command.
        let call = out.awaited(&handle);
        if !call.is_shell() {
            let operations = changes::operations(changed, out.cwd());
            out.result(call.ended(outcome).changing(operations).for_good());
        }
    }

    /// An item that records the end of a command.
    pub fn completed(&mut self, item: &Object<'_>, reply: &str, out: &mut Transcript<'_>) {
        let id = item.get("id").name();
        let mcp_tool = format!(
            "mcp__{}__{}",
            item.get("server").name(),
            item.get("tool").name()
        );
        let (call, outcome, output) = match item.kind() {
            "CommandExecution" if !item.get("source").is("user_shell") => {
                let Some(command) =
                    tools::command_of(item.get("command"), tools::default_dialect(out.cwd()))
                else {
                    return;
                };
                let cwd = item.get("cwd").str().map(|url| words::path_of_url(&url));
                let outcome =
                    outcome::of_status(item.get("status").name(), item.get("exit_code").int());
                (
                    NewCall::new(id, "exec_command", ToolUse::Shell(command)).in_folder(cwd),
                    outcome,
                    item.get("aggregated_output"),
                )
            }
            "FileChange" => {
                let outcome = changes::outcome(item.get("status").name(), false);
                return self.patched(id, outcome, item.get("changes"), reply, out);
            }
            "McpToolCall" => {
                let result = item.get("result").object();
                let outcome = match item.get("status").name() {
                    "declined" => Outcome::Blocked,
                    "completed" if !result.get("isError").is_true() => Outcome::Ok,
                    _ => Outcome::Failed,
                };
                (
                    out.new_call(id, &mcp_tool, item.get("arguments")),
                    outcome,
                    result.get("content"),
                )
            }
            _ => return,
        };
        let Some(command) = call.command().map(|command| Key::of(&[command])) else {
            if id.starts_with("exec-") {
                out.reply(reply, "");
                out.call(NewCall {
                    is_nested: true,
                    ..call
                });
            }
            return out.close(id, outcome);
        };
        let is_direct = |started: &Started| started.handle == id;
        let is_scripted = |started: &Started| {
            started.is_scripted && !started.has_item && started.command == command
        };
        // Of several scripts with this command the latest is meant, and within it the first call.
        let script = self
            .recent
            .iter()
            .rfind(|started| is_scripted(started))
            .map(|started| started.call_id.clone());
        let index = self.recent.iter().position(is_direct).or_else(|| {
            self.recent.iter().position(|started| {
                is_scripted(started) && Some(&started.call_id) == script.as_ref()
            })
        });
        match index.and_then(|index| self.recent.get_mut(index)) {
            Some(started) => {
                (started.has_item, started.program) = (true, None);
                out.result(
                    out.awaited(&started.handle)
                        .ended(outcome)
                        .printing(|| output.text()),
                );
            }
            None => {
                if id.starts_with("exec-") {
                    out.reply(reply, "");
                    out.call(call);
                }
                out.result(out.awaited(id).ended(outcome).printing(|| output.text()));
            }
        }
        self.end_process(item.get("process_id").int(), outcome, out);
    }
}
