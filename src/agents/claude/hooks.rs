//! What changes a file after an edit, and so leaves it other than the transcript shows it: mostly a hook that formats.

use crate::agents::support::json::Object;
use crate::agents::support::words;

const AFTER_A_CHANGE: [&str; 3] = [
    "PostToolUse:Edit",
    "PostToolUse:MultiEdit",
    "PostToolUse:Write",
];
const FORMATTERS: [&str; 7] = [
    "format", "fmt", "prettier", "black", "biome", "--fix", "--write",
];

pub fn follows_a_change(record: &str) -> bool {
    words::contains_any(record, &AFTER_A_CHANGE)
}

/// As older versions tell it: `PostToolUse:Edit [command] completed successfully: output`.
pub fn notice_tells_of_formatting(notice: &str) -> bool {
    let told = notice
        .split_once(" [")
        .and_then(|(name, rest)| Some((name, rest.split_once("] ")?)));
    told.is_some_and(|(name, (command, output))| follows_a_change(name) && formats(command, output))
}

/// As newer ones do, in a record of progress or an attachment.
pub fn record_tells_of_formatting(hook: &Object<'_>) -> bool {
    follows_a_change(hook.get("hookName").name())
        && formats(&hook.get("command").text(), &hook.get("stdout").text())
}

/// Claude Code compares the file after the hooks have run, and tells the agent.
pub fn context_tells_of_change(attachment: &Object<'_>) -> bool {
    attachment
        .get("content")
        .raw()
        .contains("PostToolUse hook modified ")
}

/// Claude Code rewrites the front matter of its memory files after each change.
pub fn is_rewritten_by_claude(file: &str) -> bool {
    file.contains("/.claude/projects/") && file.contains("/memory/")
}

fn formats(command: &str, output: &str) -> bool {
    let changed_nothing = output.contains("unchanged") && !output.contains("reformatted");
    words::contains_any(command, &FORMATTERS) && !changed_nothing
}
