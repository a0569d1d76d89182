//! The CLI's `store.db`: one chat, as blobs that a root blob puts in order.

use std::collections::HashSet;
use std::path::Path;

use rusqlite::{Connection, OptionalExtension};

use super::Occurrences;
use super::transcripts::parse_time;
use crate::agents::support::database::{self, text};
use crate::agents::support::file_tools::{FileRequest, FileTool};
use crate::agents::support::json::{Json, Object};
use crate::agents::support::results::Awaited;
use crate::agents::support::{files, shown, words};
use crate::agents::{ReadError, Transcript, Versions};
use crate::ledger::{Content, End, Fidelity, NumberedLines, Revealed, numbered_lines};
use crate::model::{Outcome, TitleRank};

const MESSAGE_FIELD: u64 = 1;
const WORKSPACE_FIELD: u64 = 9;

pub fn read(
    path: &Path,
    versions: &mut Versions,
    out: &mut Transcript<'_>,
) -> Result<(), ReadError> {
    let connection = database::open(path)?;
    if database::columns(&connection, "meta")?.is_empty() {
        out.unknown_store();
        return Ok(());
    }
    let sql = "SELECT unhex(value) AS meta FROM meta WHERE key = '0'";
    let meta = connection
        .query_row(sql, [], |row| Ok(text(row, "meta")))
        .optional()?
        .unwrap_or_default();
    let meta = Json::new(&meta).object();
    let ids: Vec<String> = connection
        .prepare("SELECT id FROM blobs ORDER BY rowid")?
        .query_map([], |row| Ok(text(row, "id")))?
        .collect::<Result<_, _>>()?;
    let root_id = meta.get("latestRootBlobId").name();
    if !database::has_changed(
        versions,
        "chat",
        &[root_id, meta.get("name").raw(), &ids.len().to_string()],
    ) {
        return Ok(());
    }
    let root = blob(&connection, root_id)?;
    let field = |wanted| {
        fields(&root)
            .filter(move |(number, _)| *number == wanted)
            .map(|(_, bytes)| bytes)
    };
    let parent = meta.get("subagentInfo").get("parentAgentId").string();
    out.start(
        &meta
            .get("agentId")
            .string()
            .unwrap_or_else(|| files::folder_name(path, 1).to_owned()),
        parent.as_deref(),
    );
    let workspace = field(WORKSPACE_FIELD)
        .next()
        .map(|uri| words::path_of_url(&String::from_utf8_lossy(uri)));
    out.set_cwd(workspace.or_else(|| {
        Json::new(&files::read_optional(&path.with_file_name("meta.json")))
            .get("cwd")
            .string()
    }));
    out.title(TitleRank::Generated, &meta.get("name").text());
    out.set_model(meta.get("lastUsedModel").str());
    out.set_time(meta.get("createdAt").time());
    let listed: Vec<String> = field(MESSAGE_FIELD)
        .map(|id| id.iter().map(|byte| format!("{byte:02x}")).collect())
        .collect();
    // A summary takes the earlier messages out of the root. Those that it does not list yet are the latest.
    let in_root: HashSet<&String> = listed.iter().collect();
    let last_listed = ids.iter().rposition(|id| in_root.contains(id)).unwrap_or(0);
    let (earlier, later) = ids.split_at(last_listed);
    let is_unlisted = |id: &&String| !in_root.contains(id);
    let mut occurrences = Occurrences::default();
    for id in earlier
        .iter()
        .filter(is_unlisted)
        .chain(&listed)
        .chain(later.iter().filter(is_unlisted))
    {
        let bytes = blob(&connection, id)?;
        message(
            &Json::new(str::from_utf8(&bytes).unwrap_or_default()).object(),
            parent.is_some(),
            &mut occurrences,
            out,
        );
        out.hand_over_if_full();
    }
    Ok(())
}

fn blob(connection: &Connection, id: &str) -> rusqlite::Result<Vec<u8>> {
    let mut query = connection
        .prepare_cached("SELECT CAST(coalesce(data, '') AS BLOB) FROM blobs WHERE id = ?1")?;
    Ok(query
        .query_row([id], |row| row.get(0))
        .optional()?
        .unwrap_or_default())
}

/// The number and the bytes of each field of a protobuf message. The root has no published schema to decode it by.
fn fields(mut bytes: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    fn varint(bytes: &mut &[u8]) -> Option<u64> {
        let length = bytes.iter().take(10).position(|byte| *byte < 0x80)? + 1;
        let digits = bytes.split_off(..length)?;
        Some(
            digits
                .iter()
                .rev()
                .fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)),
        )
    }
    std::iter::from_fn(move || {
        let tag = varint(&mut bytes)?;
        let length = match tag & 7 {
            0 => varint(&mut bytes).map(|_| 0)?,
            1 => 8,
            2 => varint(&mut bytes)?.try_into().ok()?,
            5 => 4,
            _ => return None,
        };
        Some((tag >> 3, bytes.split_off(..length)?))
    })
}

fn message(
    message: &Object<'_>,
    is_subagent: bool,
    occurrences: &mut Occurrences,
    out: &mut Transcript<'_>,
) {
    let content = message.get("content");
    let options = message.get("providerOptions").get("cursor").object();
    let blocks = content.objects();
    let of_kind = |kind| blocks.iter().filter(move |block| block.kind() == kind);
    let spoken: Vec<_> = of_kind("text")
        .map(|block| block.get("text").text())
        .chain(content.str())
        .collect();
    let spoken = spoken.join("\n");
    out.set_time(None);
    match message.get("role").name() {
        _ if options.get("isSummary").is_true() => {}
        "user" => {
            out.set_time(words::inside(&spoken, "timestamp").and_then(parse_time));
            // Early versions put no tag around a prompt. What Cursor adds by itself starts with one.
            let untagged = (!spoken.trim_start().starts_with('<') && !spoken.trim().is_empty())
                .then_some(spoken.as_str());
            match words::inside(&spoken, "user_query").or(untagged) {
                Some(task) if is_subagent => out.title(TitleRank::Prompt, task),
                Some(typed) => occurrences.prompt(typed, out),
                None => {}
            }
        }
        "assistant" if !spoken.trim().is_empty() || of_kind("tool-call").next().is_some() => {
            occurrences.reply(&spoken, out);
            for block in of_kind("tool-call") {
                let call = occurrences.call(
                    block.get("toolCallId").name(),
                    block.get("toolName").name(),
                    block.get("args"),
                    out,
                );
                out.call(call);
            }
        }
        "tool" => {
            let output = options
                .get("highLevelToolCallResult")
                .get("output")
                .object();
            of_kind("tool-result").for_each(|block| result(block, &output, out));
        }
        _ => {}
    }
}

fn result(block: &Object<'_>, output: &Object<'_>, out: &mut Transcript<'_>) {
    let id = block.get("toolCallId").name();
    let text = block.get("result").text();
    let outcome = match output.entries().next().map_or("", |(key, _)| key.name()) {
        "success" => Outcome::Ok,
        "rejected" | "permissionDenied" => Outcome::Blocked,
        "failure" | "error" | "timeout" | "spawnError" => Outcome::Failed,
        _ if text.starts_with("Rejected: ") => Outcome::Blocked,
        _ => outcome_in_words(&text, out.awaited(id)),
    };
    let success = output.get("success").object();
    out.result(
        out.awaited(id)
            .ended(outcome)
            .showing(|request| match request.tool {
                FileTool::Read => Revealed::before(read_text(&text, request)),
                _ => shown::versions(
                    success.get("beforeFullFileContent"),
                    success.get("afterFullFileContent"),
                    Fidelity::WITHOUT_CRLF,
                ),
            })
            .printing(|| text)
            .for_good(),
    );
}

/// Early versions record only the text that the model was given.
fn outcome_in_words(text: &str, call: Awaited<'_>) -> Outcome {
    let first_line = text.lines().next().unwrap_or_default();
    if call.is_shell() {
        let by_code = |lead| words::exit_outcome(first_line, lead);
        return by_code("Exit code:")
            .or_else(|| by_code("Finished with exit code"))
            .unwrap_or(Outcome::Unknown);
    }
    let is_changed = first_line.starts_with("Applied ")
        || (first_line.starts_with("The file ") && first_line.contains(" has been updated"));
    if is_changed || lines_with_arrows(text).is_some() {
        Outcome::Ok
    } else {
        Outcome::Unknown
    }
}

/// Early versions show a file as `1→one`.
fn lines_with_arrows(text: &str) -> Option<NumberedLines<'_>> {
    let after_number = text.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit());
    if after_number.starts_with('→') {
        numbered_lines(text)
    } else {
        None
    }
}

fn read_text(text: &str, request: FileRequest) -> Content {
    let Some(lines) = lines_with_arrows(text) else {
        return shown::plain(text, request, Fidelity::WITHOUT_CRLF);
    };
    // Anything after the lines may be a notice that more follow.
    let end = if lines.rest.trim().is_empty() {
        request.end_after(&lines.text)
    } else {
        End::Unknown
    };
    shown::split_lines(lines.text, lines.first_line, end)
}
