//! How each agent reopens a session.

use crate::model::{Agent, path};
use crate::shell::quote;

/// None for the agents that reopen a session only from their own history view.
pub fn resume_command(agent: Agent, session_id: &str, folder: Option<&str>) -> Option<String> {
    let start = match agent {
        _ if session_id.starts_with('-') => return None,
        Agent::CLAUDE => "claude --resume",
        Agent::CODEX => "codex resume",
        Agent::OPENCODE => "opencode --session",
        Agent::PI => "pi --session",
        Agent::GEMINI => "gemini --resume",
        Agent::COPILOT => "copilot --resume",
        Agent::QWEN => "qwen --resume",
        _ => return None,
    };
    let go_there = folder
        .filter(|folder| path::is_absolute(folder))
        .map(|folder| format!("cd {} && ", quote(folder)));
    Some(format!(
        "{}{start} {}",
        go_there.unwrap_or_default(),
        quote(session_id)
    ))
}
