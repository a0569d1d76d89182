//! How a call ended, as its result tells.

use super::{Block, Line, file_results, record_id};
use crate::agents::Transcript;
use crate::agents::support::words;
use crate::model::Outcome;

/// How a result starts when the call never ran.
const REFUSALS: [&str; 14] = [
    "The user doesn't want to",
    "Permission to use",
    "Permission for this action",
    "PreToolUse:",
    "This command requires approval",
    "This Bash command contains multiple operations",
    "Claude requested permissions",
    "<tool_use_error>",
    "BLOCKED",
    "Blocked",
    "Hook PreToolUse",
    "Command contains",
    "User rejected",
    "Tool use was rejected",
];
/// What a file tool says when its arguments do not fit the file. Nobody refused the call.
const MISFITS: [&str; 7] = [
    "File has not been read yet",
    "File has been modified since read",
    "File does not exist",
    "String to replace not found",
    "matches of the string to replace",
    "No changes to make",
    "Sibling tool call errored",
];

pub(super) fn tool_result(
    line: &Line<'_>,
    block: &Block<'_>,
    is_subagent: bool,
    out: &mut Transcript<'_>,
) {
    let id = block.tool_use_id.name();
    let is_error = block.is_error.is_true();
    let is_shell = out.awaited(id).is_shell();
    let text = if is_shell || is_error {
        block.content.text()
    } else {
        Default::default()
    };
    let opening = crate::text::head(&text, 400);
    let outcome = if line.tool_call_ended.is("stopped_during_run")
        || line.tool_denial_kind.is("interrupted")
    {
        Outcome::Interrupted
    } else if !is_error {
        if is_shell
            && (opening.starts_with("Command running in background")
                || line.tool_use_result.background_task_id.exists())
        {
            Outcome::Unknown
        } else {
            Outcome::Ok
        }
    } else if words::contains_any(
        opening,
        &[
            "Command timed out",
            "[Request interrupted by user",
            "Command was aborted",
        ],
    ) {
        Outcome::Interrupted
    } else if opening.starts_with("Exit code")
        || (out.awaited(id).is_file_tool() && words::contains_any(opening, &MISFITS))
    {
        Outcome::Failed
    } else if line.tool_denial_kind.exists()
        || line.permission_decision.get("decision").is("reject")
        || words::starts_with_any(opening, &REFUSALS)
        || words::contains_any(
            opening,
            &[
                "operation blocked by hook",
                "was blocked. For security",
                "requires approval",
                "denied this tool",
            ],
        )
    {
        Outcome::Blocked
    } else {
        Outcome::Failed
    };
    file_results::note_files_changed(&line.tool_use_result, out);
    if outcome == Outcome::Blocked
        && !is_subagent
        && let Some((_, said)) = text.split_once("the user said:")
    {
        out.prompt(&record_id(line, out), said);
    }
    out.result(
        out.awaited(id)
            .ended(outcome)
            .showing(|request| {
                file_results::revealed(request, &line.tool_use_result, block.content)
            })
            .printing(|| text),
    );
    file_results::note_amended_edit(&line.tool_use_result, out);
}
