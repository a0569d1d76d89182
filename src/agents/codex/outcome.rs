//! How Codex says that a command ended.

use std::borrow::Cow;

use crate::agents::support::json::Json;
use crate::agents::support::words;
use crate::model::Outcome;

const REFUSALS: [&str; 10] = [
    "; reject command",
    "Rejected(",
    "policy forbids commands",
    "style commands are not permitted",
    "exec command rejected",
    "Command blocked by PreToolUse hook",
    "approval request failed",
    "rejected by user",
    "blocked by policy",
    "failed to parse function arguments",
];

pub fn of_status(status: &str, exit_code: Option<i64>) -> Outcome {
    match (status, exit_code) {
        ("declined", _) | ("failed", None) => Outcome::Blocked,
        (_, Some(-1)) => Outcome::Interrupted,
        (_, Some(code)) => Outcome::of_exit_code(code),
        ("completed", None) => Outcome::Ok,
        _ => Outcome::Unknown,
    }
}

/// Tools that are no shell report no status, but for patches. `output` is still JSON, as it may be long.
pub fn of_other_tool(output: &str) -> Outcome {
    let opening = crate::text::head(output, 200);
    let header = opening.split("Output:").next().unwrap_or_default();
    match words::exit_outcome(header, "Exit code:") {
        Some(outcome) => outcome,
        None if opening.contains("Success. Updated the following files") => Outcome::Ok,
        None if opening.contains("apply_patch verification failed") => Outcome::Failed,
        None if opening.contains("patch rejected") => Outcome::Blocked,
        None => Outcome::Unknown,
    }
}

/// The output of a direct call.
pub struct Output<'a> {
    pub outcome: Outcome,
    /// The id of the process, if it is still running.
    pub running: Option<i64>,
    pub text: Cow<'a, str>,
}

impl<'a> Output<'a> {
    pub fn parse(text: &'a str) -> Self {
        let wrapped = Json::new(if text.starts_with("{\"output\"") {
            text
        } else {
            ""
        })
        .object();
        if let Some(code) = wrapped.get("metadata").get("exit_code").int() {
            let text = wrapped.get("output").text();
            let outcome = if code != 0 && text.len() < 200 && is_refusal(&text) {
                Outcome::Blocked
            } else {
                Outcome::of_exit_code(code)
            };
            return Self {
                outcome,
                running: None,
                text,
            };
        }
        // Only the header is Codex's own. The command's output could hold the same words.
        let header_end = crate::text::head(text, 400).find("Output:");
        let (header, body) = header_end.map_or((text, text), |at| {
            (&text[..at], &text[at + "Output:".len()..])
        });
        let exit = words::exit_outcome(header, "Process exited with code")
            .or_else(|| words::exit_outcome(header, "Exit code:"));
        let outcome = match exit {
            Some(Outcome::Failed) if body.trim_start().starts_with("command timed out") => {
                Outcome::Interrupted
            }
            Some(outcome) => outcome,
            None if header.contains("aborted by user") || header == "aborted" => {
                Outcome::Interrupted
            }
            None if is_refusal(header) => Outcome::Blocked,
            None if words::contains_any(
                header,
                &["failed in sandbox", "execution error", " failed: "],
            ) =>
            {
                Outcome::Failed
            }
            None => Outcome::Unknown,
        };
        Self {
            outcome,
            running: words::number_after(header, "Process running with session ID"),
            text: body.strip_prefix('\n').unwrap_or(body).into(),
        }
    }
}

pub fn is_refusal(text: &str) -> bool {
    words::contains_any(text, &REFUSALS)
}
