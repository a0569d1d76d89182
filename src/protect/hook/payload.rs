//! What an agent sends to its hook.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::agents::{self, Intent};
use crate::ledger::FileAction;
use crate::model::{Agent, Key, ToolUse, path};
use crate::snapshot::Occasion;
use crate::text;

const MAX_TEXT_BYTES: usize = 4096;
const MAX_ID_BYTES: usize = 512;

/// Copilot CLI has its own names for the keys that the others share.
#[derive(Deserialize)]
struct Payload<'a> {
    #[serde(alias = "sessionId")]
    session_id: Option<String>,
    tool_use_id: Option<String>,
    tool_call_id: Option<String>,
    cwd: Option<String>,
    #[serde(alias = "toolName")]
    tool_name: String,
    #[serde(alias = "toolArgs", borrow)]
    tool_input: &'a RawValue,
    tool_target_is_remote: Option<bool>,
}

pub struct Announcement {
    pub intent: Intent,
    pub occasion: Occasion,
}

impl Announcement {
    /// None for a call that changes no file here and runs no command.
    pub fn parse(agent: Agent, json: &str) -> Result<Option<Self>> {
        // The parser's own message may quote the payload.
        let payload: Payload<'_> = serde_json::from_str(json)
            .ok()
            .context("the agent sent no JSON object with a tool's name and input")?;
        let cwd = match payload.cwd.filter(|cwd| path::is_absolute(cwd)) {
            Some(cwd) => cwd,
            None => as_text(&std::env::current_dir().context("the call names no folder")?),
        };
        let intent = agents::intent(&payload.tool_name, payload.tool_input.get(), &cwd);
        let (line, input) = match (&intent.action, intent.operations.first()) {
            _ if payload.tool_target_is_remote == Some(true) => return Ok(None),
            (ToolUse::Shell(command), _) => (
                text::head(&command.text, MAX_TEXT_BYTES).to_owned(),
                &command.text,
            ),
            (_, Some(first)) if first.action != FileAction::Read => {
                (format!("{} {}", payload.tool_name, first.path), &first.path)
            }
            _ => return Ok(None),
        };
        let call_id = match agent {
            Agent::QWEN => payload.tool_call_id,
            // A call that Codex makes from a script has an id that its transcript does not give it.
            Agent::CODEX => payload.tool_use_id.filter(|id| !id.starts_with("exec-")),
            _ => payload.tool_use_id,
        };
        let is_id = |id: &String| (1..=MAX_ID_BYTES).contains(&id.len());
        let occasion = Occasion {
            agent,
            session_id: payload.session_id.filter(is_id),
            call_id: call_id.filter(is_id),
            cwd: intent.cwd.clone(),
            text: line,
            input: Key::of(&[input]),
        };
        Ok(Some(Self { intent, occasion }))
    }
}

/// A path on this machine, as transcripts' paths are written.
pub fn as_text(path: &Path) -> String {
    let text = escaped(path);
    if cfg!(windows) {
        path::normalize(text.trim_start_matches(r"\\?\"))
    } else {
        text
    }
}

/// A byte that is not UTF-8 is written as `%E9`, so that names which differ only in such bytes stay apart.
pub fn escaped(path: &Path) -> String {
    let mut text = String::new();
    for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| format!("%{byte:02X}")));
    }
    text
}
