//! What an agent sends to its hook.

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::agents::{self, Intent};
use crate::ledger::FileAction;
use crate::model::{Agent, Key, ToolKind, ToolUse, path};
use crate::snapshot::{Occasion, Trigger, path_text};

const MAX_ID_BYTES: usize = 512;
const TURN_ENDS: [&str; 2] = ["Stop", "AfterAgent"];

/// Copilot CLI has its own names for the keys that the others share.
#[derive(Deserialize)]
struct Payload<'a> {
    #[serde(alias = "sessionId")]
    session_id: Option<String>,
    tool_use_id: Option<String>,
    tool_call_id: Option<String>,
    cwd: Option<String>,
    #[serde(alias = "toolName")]
    tool_name: Option<String>,
    #[serde(alias = "toolArgs", borrow)]
    tool_input: Option<&'a RawValue>,
    tool_target_is_remote: Option<bool>,
    hook_event_name: Option<String>,
    /// Copilot CLI names no event, and sends this at a turn's end.
    #[serde(rename = "stopReason")]
    stop_reason: Option<String>,
}

pub struct Announcement {
    /// None at the end of a turn.
    pub intent: Option<Intent>,
    pub occasion: Occasion,
}

impl Announcement {
    /// None for a call that surely changes no file here.
    pub fn parse(agent: Agent, json: &str) -> Result<Option<Self>> {
        const UNREADABLE: &str =
            "the agent sent no JSON object with a tool's name and input, or with the end of a turn";
        // The parser's own message may quote the payload.
        let payload: Payload<'_> = serde_json::from_str(json).ok().context(UNREADABLE)?;
        let cwd = match payload.cwd.filter(|cwd| path::is_absolute(cwd)) {
            Some(cwd) => path::normalize(&cwd),
            None => path_text(&std::env::current_dir().context("the call names no folder")?),
        };
        let is_id = |id: &String| (1..=MAX_ID_BYTES).contains(&id.len());
        let mut occasion = Occasion {
            trigger: Trigger::TurnEnd,
            agent,
            session_id: payload.session_id.filter(is_id),
            call_id: None,
            cwd,
            input: Key::default(),
        };
        let Some((tool, input)) = payload.tool_name.zip(payload.tool_input) else {
            if payload.stop_reason.is_none()
                && !payload
                    .hook_event_name
                    .is_some_and(|event| TURN_ENDS.contains(&event.as_str()))
            {
                bail!(UNREADABLE);
            }
            return Ok(Some(Self {
                intent: None,
                occasion,
            }));
        };
        let intent = agents::intent(&tool, input.get(), &occasion.cwd);
        let input = match (&intent.action, intent.operations.first()) {
            _ if payload.tool_target_is_remote == Some(true) => return Ok(None),
            (ToolUse::Shell(command), _) => &command.text,
            (_, Some(first)) if first.action != FileAction::Read => &first.path,
            (
                ToolUse::Other {
                    kind: ToolKind::Read | ToolKind::Web | ToolKind::Task,
                    ..
                },
                _,
            ) => return Ok(None),
            _ => &tool,
        };
        let call_id = match agent {
            Agent::QWEN => payload.tool_call_id,
            // A call that Codex makes from a script has an id that its transcript does not give it.
            Agent::CODEX => payload.tool_use_id.filter(|id| !id.starts_with("exec-")),
            _ => payload.tool_use_id,
        };
        occasion.trigger = Trigger::Call;
        occasion.call_id = call_id.filter(is_id);
        occasion.cwd.clone_from(&intent.cwd);
        occasion.input = Key::of(&[input]);
        Ok(Some(Self {
            intent: Some(intent),
            occasion,
        }))
    }
}
