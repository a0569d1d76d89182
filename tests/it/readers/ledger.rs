//! What each agent's file tools leave in the ledger.

use serde_json::{Value, json};

use super::one_call::{
    antigravity, cline, codex, copilot, cursor, gemini, gemini_message, log, opencode,
    opencode_part, pi, qwen, rows,
};
use crate::support::{Machine, PROJECT, Session};

const FILE: &str = "/home/dev/shop/a.txt";
const OLD: &str = "one\ntwo\n";
const NEW: &str = "three\n";
const LOST: &str = "SELECT reason FROM air_lost_content";
/// Each copy that an agent kept and each call, in the order of their times.
const TIMELINE: &str = "SELECT what FROM (SELECT ts, 'copy' AS what FROM air_sighting UNION ALL SELECT ts, tool FROM air_full_call) ORDER BY ts";

/// Each operation on `a.txt`, with the sizes of the whole file before and after it, and then each version that is stored.
#[track_caller]
fn ledger(machine: &Machine) -> String {
    let sql = format!(
        "SELECT operation, coalesce(bytes_before, '?'), coalesce(bytes_after, '?') FROM file_operations WHERE path = '{FILE}'"
    );
    let mut told = rows(machine, &sql);
    let contents = machine
        .stored_contents()
        .into_iter()
        .map(|bytes| String::from_utf8(bytes).unwrap());
    told.extend(contents.filter(|text| !text.starts_with("[{")));
    told.join(" ")
}

fn claude(session: Session) -> Machine {
    Machine::with(&[&session])
}

#[test]
fn a_whole_read_is_stored_without_its_numbers_and_notices() {
    let path = || json!({"file_path": "a.txt"});
    let opencode_text = "<content>\n1: one\n2: two\n\n(End of file - total 2 lines)\n</content>";
    let antigravity_text = "Total Lines: 3\nRemove the line number, colon, and leading space.\n1: one\n2: two\n3: \nThe above is all.";
    let machines = [
        claude(Session::new("s").reads("a.txt", OLD)),
        claude(Session::new("s").uses(
            "Read",
            path(),
            "     1→one\n     2→two\n     3→\n\n<system-reminder>",
            Value::Null,
        )),
        opencode(
            PROJECT,
            &[opencode_part(
                "read",
                json!({"input": path(), "output": opencode_text}),
            )],
        ),
        pi("read", path(), OLD, false),
        gemini("read_file", path(), OLD, Value::Null),
        qwen(PROJECT, "read_file", path(), json!({}), OLD, json!({})),
        copilot("view", path(), "1. one\n2. two\n3. "),
        antigravity(
            "view_file",
            json!({"AbsolutePath": FILE}),
            "VIEW_FILE",
            antigravity_text,
        ),
    ];
    for (index, machine) in machines.iter().enumerate() {
        assert_eq!(ledger(machine), format!("read|8|8 {OLD}"), "case {index}");
    }
}

#[test]
fn a_read_that_was_cut_never_passes_for_the_file() {
    let path = || json!({"file_path": "a.txt"});
    let pi_reads = |notice: &str| pi("read", path(), &format!("{OLD}\n{notice}"), false);
    let gemini_text = "IMPORTANT: The file content has been truncated.\nStatus: Showing lines 1-2 of 9 total lines.\n\n--- FILE CONTENT (truncated) ---\none\ntwo";
    let opencode_text = "<content>\n1: one\n2: two\n\n(Showing lines 1-2 of 9. Use offset=3 to continue.)\n</content>";
    let miscounted = json!({"type": "text", "file": {"content": OLD, "startLine": 1, "numLines": 9, "totalLines": 3}});
    let machines = [
        pi_reads("[7 more lines in file. Use offset=3 to continue.]"),
        pi_reads("[Showing lines 1-2 of 9 (50.0KB limit). Use offset=3 to continue]"),
        pi_reads("... (7 more lines not shown. Use offset=3 to continue reading)"),
        gemini("read_file", path(), gemini_text, Value::Null),
        opencode(
            PROJECT,
            &[opencode_part(
                "read",
                json!({"input": path(), "output": opencode_text}),
            )],
        ),
        claude(Session::new("s").uses(
            "Read",
            json!({"file_path": FILE, "limit": 2}),
            "1\tone\n2\ttwo",
            Value::Null,
        )),
        claude(Session::new("s").uses("Read", path(), "", miscounted)),
    ];
    for (index, machine) in machines.iter().enumerate() {
        assert_eq!(ledger(machine), format!("read|?|? {OLD}"), "case {index}");
    }
}

#[test]
fn a_change_keeps_what_it_wrote_and_what_the_agent_tells_of_the_old_file() {
    let write = || json!({"file_path": "a.txt", "content": NEW});
    let versions = json!({"originalContent": OLD, "newContent": NEW});
    let patch = |body: &str| json!({"type": "custom_tool_call", "name": "apply_patch", "input": format!("*** Begin Patch\n{body}\n*** End Patch")});
    let deleted = json!({"type": "patch_apply_end", "success": true, "changes": {FILE: {"type": "delete", "content": OLD}}});
    let (overwritten, written) = (format!("write|8|6 {OLD} {NEW}"), format!("write|?|6 {NEW}"));
    let cases = [
        (
            claude(Session::new("s").writes("a.txt", Some(OLD), NEW)),
            overwritten.clone(),
        ),
        (
            claude(Session::new("s").writes("a.txt", None, NEW)),
            format!("write|0|6 {NEW}"),
        ),
        (
            claude(Session::new("s").edits("a.txt", Some(OLD), "one", "1")),
            format!("edit|8|? {OLD}"),
        ),
        (
            gemini("write_file", write(), "", versions.clone()),
            overwritten.clone(),
        ),
        (
            qwen(
                PROJECT,
                "write_file",
                write(),
                json!({}),
                "",
                json!({"resultDisplay": versions}),
            ),
            overwritten,
        ),
        (
            codex(PROJECT, patch("*** Add File: a.txt\n+three"), &[], ""),
            written.clone(),
        ),
        (
            codex(PROJECT, patch("*** Delete File: a.txt"), &[deleted], ""),
            format!("delete|8|0 {OLD}"),
        ),
        (
            codex(
                PROJECT,
                patch("*** Update File: a.txt\n*** Move to: b.txt"),
                &[],
                "",
            ),
            "move|?|?".to_owned(),
        ),
        (
            opencode(
                PROJECT,
                &[opencode_part(
                    "write",
                    json!({"input": write(), "metadata": {"exists": false}}),
                )],
            ),
            format!("write|0|6 {NEW}"),
        ),
        (
            pi(
                "write",
                json!({"path": "~/shop/a.txt", "content": NEW}),
                "",
                false,
            ),
            written.clone(),
        ),
        (
            copilot("create", json!({"path": FILE, "file_text": NEW}), ""),
            written.clone(),
        ),
        (
            cline(
                "editor",
                json!({"path": "a.txt", "new_text": NEW}),
                "".into(),
                false,
            ),
            written.clone(),
        ),
        (
            cursor("Write", json!({"path": FILE, "contents": NEW})),
            written.clone(),
        ),
        (
            cursor("Delete", json!({"path": FILE})),
            "delete|?|0".to_owned(),
        ),
        (
            antigravity(
                "write_to_file",
                json!({"TargetFile": FILE, "CodeContent": NEW}),
                "CODE_ACTION",
                "",
            ),
            written,
        ),
    ];
    for (index, (machine, expected)) in cases.iter().enumerate() {
        assert_eq!(ledger(machine), *expected, "case {index}");
    }
}

#[test]
fn the_newer_agents_samples_give_their_operations_and_old_contents() {
    let machine = super::ingested();
    let sql = "SELECT agent, group_concat(DISTINCT operation ORDER BY operation), max(bytes_before), max(bytes_after)
               FROM file_operations WHERE path LIKE '/home/dev/shop/%' AND outcome = 'ok'
                   AND id IN (SELECT id FROM tool_calls WHERE tool_kind <> 'bash') GROUP BY 1";
    let expected = [
        "crush|edit,read,write|48|48",
        "cursor|edit,read,write|48|48",
        "droid|edit,read,write|48|48",
        "goose|edit,write|Null|15",
        "kimi|edit,read,write|48|48",
        "kiro|edit,read,write|48|48",
        "vscode|edit,read,write|48|48",
        "zed|delete,edit,read,write|48|48",
    ];
    assert_eq!(machine.rows(sql), expected);
    let copies = "SELECT DISTINCT s.agent, c.size FROM air_sighting o JOIN air_session s ON s.id = o.session
                  JOIN air_content c ON c.id = o.content JOIN air_path p ON p.id = o.path WHERE p.path LIKE '%/prices.csv' ORDER BY 1";
    assert_eq!(machine.rows(copies), ["kimi|20", "vscode|20"]);
}

#[test]
fn an_old_gemini_session_gets_its_folder_from_a_later_call() {
    let read = gemini_message("read_file", json!({"file_path": "a.txt"}), OLD, Value::Null);
    let mut write = gemini_message(
        "write_file",
        json!({"file_path": "src/b.txt"}),
        "",
        json!({"filePath": "/home/dev/shop/src/b.txt"}),
    );
    write["id"] = "later".into();
    let machine = log(
        ".gemini/tmp/0f3a/chats/session-s.json",
        &[json!({"sessionId": "s", "messages": [read, write]})],
    );
    assert_eq!(ledger(&machine), format!("read|8|8 {OLD}"));
}

fn with_backup(line_at: usize) -> Machine {
    let mut session = Session::new("s")
        .user("Go")
        .edits("a.txt", None, "one", "1");
    let backup = json!({"backupFileName": "a@v1", "backupTime": "2026-03-02T10:01:30Z"});
    let snapshot = json!({"trackedFileBackups": {"a.txt": backup}});
    let line = |is_update| json!({"type": "file-history-snapshot", "isSnapshotUpdate": is_update, "snapshot": snapshot});
    session.records.insert(line_at, line(true));
    session.records.push(line(false));
    claude(session)
}

#[test]
fn claudes_backup_comes_before_its_edit_wherever_its_line_is() {
    for line_at in 1..=3 {
        let machine = with_backup(line_at);
        machine.write(".claude/file-history/s/a@v1", "one\r\n");
        assert_eq!(ledger(&machine), "edit|?|? one\r\n");
        assert_eq!(machine.rows(TIMELINE), ["copy", "Edit"]);
    }
}

#[test]
fn opencodes_snapshot_gives_what_a_step_removed_even_if_the_later_tree_is_lost() {
    let blob = git2::Oid::hash_object(git2::ObjectType::Blob, OLD.as_bytes()).unwrap();
    let scratch = tempfile::tempdir().unwrap();
    let tree_in = |folder: &std::path::Path, names: &[&str]| {
        let repository = git2::Repository::init_bare(folder).unwrap();
        repository.blob(OLD.as_bytes()).unwrap();
        let mut tree = repository.treebuilder(None).unwrap();
        names
            .iter()
            .for_each(|name| _ = tree.insert(name, blob, 0o100644).unwrap());
        tree.write().unwrap().to_string()
    };
    let trees: [&[&str]; 2] = [&["a.txt", "kept.txt"], &["kept.txt"]];
    let [before, after] = trees.map(|names| tree_in(scratch.path(), names));
    let parts = [
        json!({"type": "step-start", "snapshot": before}),
        opencode_part("bash", json!({"input": {"command": "make clean"}})),
        json!({"type": "step-finish", "snapshot": after}),
        json!({"type": "patch", "hash": before, "files": [FILE]}),
    ];
    for kept in [&trees[..], &trees[..1]] {
        let machine = opencode(PROJECT, &parts);
        kept.iter().for_each(|names| {
            _ = tree_in(
                &machine.path(".local/share/opencode/snapshot/shop/tree"),
                names,
            )
        });
        assert_eq!(ledger(&machine), OLD);
        assert_eq!(machine.rows(TIMELINE), ["copy", "bash"]);
    }
}

#[test]
fn a_content_that_cannot_be_kept_is_counted_once_and_costs_nothing_else() {
    let image = json!([{"type": "image", "source": {"data": "AAAA"}}]);
    let mut picture = Session::new("s")
        .calls_with("", "Read", json!({"file_path": FILE}))
        .gets("", false);
    picture.records[1]["message"]["content"][0]["content"] = image;
    let patch = json!({"type": "custom_tool_call", "name": "apply_patch", "input": "*** Begin Patch\n*** Update File: a.txt\n@@\n?"});
    for (machine, reason) in [
        (
            claude(Session::new("s").writes("a.txt", None, &"x".repeat((8 << 20) + 1))),
            "too_large",
        ),
        (claude(picture), "binary"),
        (codex(PROJECT, patch, &[], ""), "unparsed_patch"),
        (with_backup(2), "missing_backup"),
    ] {
        assert_eq!(rows(&machine, "SELECT path FROM file_operations"), [FILE]);
        machine.rows("UPDATE air_source SET reader_version = 0");
        assert_eq!(rows(&machine, LOST), [reason]);
    }
}

#[test]
fn claude_tells_of_files_that_something_else_changed() {
    let hint = "[This command modified 2 files you've previously read: b.txt, src/c.txt. Call Read before editing.]";
    let details = json!({"staleReadFileStateHint": hint});
    let mut session = Session::new("s").uses("Bash", json!({"command": "make"}), "", details);
    let snippet = "1\tone\n2\ttwo\n...\n9\tnine\n10\tte\n\n... [4 lines truncated] ...";
    let attachment = json!({"type": "edited_text_file", "filename": FILE, "snippet": snippet});
    session
        .records
        .push(json!({"type": "attachment", "attachment": attachment}));
    let machine = claude(session);
    assert_eq!(rows(&machine, "SELECT count(*) FROM air_sighting"), ["5"]);
    let mut stored = machine.stored_contents();
    stored.sort();
    assert_eq!(stored, [&b"nine\n"[..], b"one\ntwo\n"]);
}

#[test]
fn a_large_file_that_claude_overwrites_is_rebuilt_from_the_hunks() {
    let written = "one\n\ttwo\n3\nfour\n";
    let overwritten = |lines: Value| {
        let details = json!({"type": "update", "content": written, "structuredPatch": [{"oldStart": 2, "newStart": 2, "lines": lines}]});
        let input = json!({"file_path": FILE, "content": written});
        ledger(&claude(Session::new("s").uses("Write", input, "", details)))
    };
    assert_eq!(
        overwritten(json!(["   two", "-three", "+3"])),
        format!("write|?|16 one\n\ttwo\nthree\nfour\n {written}")
    );
    assert!(overwritten(json!(["-three", "+other"])).starts_with("write|?|16"));
}

#[test]
fn a_hook_that_formats_a_file_after_an_edit_counts_as_a_change() {
    let changes = |record: &dyn Fn(&Value) -> Value| {
        let mut session = Session::new("s").edits("a.txt", None, "one", "1");
        let call = session.records[0]["message"]["content"]
            .as_array()
            .unwrap()
            .last()
            .unwrap()["id"]
            .clone();
        session.records.push(record(&call));
        rows(&claude(session), "SELECT count(*) FROM air_sighting").concat()
    };
    for (command, output, expected) in [
        (
            "ruff format",
            "1 file reformatted, 2 files left unchanged",
            "1",
        ),
        ("ruff format", "3 files left unchanged", "0"),
        ("notify-send done", "", "0"),
    ] {
        let notice = format!("PostToolUse:Edit [{command}] completed successfully: {output}");
        let hook = |kind: &str, call: &Value| json!({"type": kind, "hookName": "PostToolUse:Edit", "toolUseID": call, "command": command, "stdout": output});
        let found = [
            changes(&|call| json!({"type": "system", "toolUseID": call, "content": notice})),
            changes(
                &|call| json!({"type": "progress", "toolUseID": call, "data": hook("hook_progress", call)}),
            ),
            changes(
                &|call| json!({"type": "attachment", "attachment": hook("hook_success", call)}),
            ),
        ];
        assert_eq!(found, [expected; 3], "{command}: {output}");
    }
}
