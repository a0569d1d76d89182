//! Shapes that real files of the newer agents have, and that their documentation does not show.

use serde_json::{Value, json};

use super::one_call::{MILLIS, copilot, log, pi, rows};
use crate::support::{Machine, PROJECT, Session};

const FILE: &str = "/home/dev/shop/notes.txt";
const OLD: &str = "one\ntwo\nthree\n";
const NEW: &str = "one\n2\nthree\n";
const COMMANDS: &str = "SELECT command FROM tool_calls WHERE command IS NOT NULL";

/// The state and the text that `recover` gives for `FILE`.
fn recovered(machine: &Machine) -> (String, String) {
    let plan: Value = serde_json::from_str(&machine.run(&["recover", FILE, "--json"]).out).unwrap();
    let state = plan["files"][0]["state"]
        .as_str()
        .unwrap_or("unknown")
        .to_owned();
    (state, machine.run(&["recover", FILE, "--stdout"]).out)
}

fn exact(text: &str) -> (String, String) {
    ("exact".to_owned(), text.to_owned())
}

#[track_caller]
fn assert_unsure(machine: &Machine) {
    let (state, text) = recovered(machine);
    assert!(state != "exact" && state != "replayed", "{text:?}");
}

type Step = (&'static str, Value, &'static str);

fn vscode_read(range: Value, shown: &'static str) -> Step {
    let mut input = range;
    input["filePath"] = FILE.into();
    ("read_file", input, shown)
}

fn vscode_edit() -> Step {
    (
        "replace_string_in_file",
        json!({"filePath": FILE, "oldString": "two", "newString": "2"}),
        "Edited.",
    )
}

fn vscode_removal() -> Step {
    (
        "run_in_terminal",
        json!({"command": format!("rm {FILE}")}),
        "",
    )
}

/// Only an edit has the same id in the response and in the rounds.
fn vscode_request(number: i64, steps: &[Step]) -> Value {
    let (mut parts, mut rounds, mut results) = (Vec::new(), Vec::new(), json!({}));
    for (index, (tool, input, text)) in steps.iter().enumerate() {
        let id = format!("call_request{number}step{index}abcdef");
        let shown_id = if *tool == "replace_string_in_file" {
            id.clone()
        } else {
            format!("part_{id}")
        };
        let mut part =
            json!({"kind": "toolInvocationSerialized", "toolId": tool, "toolCallId": shown_id});
        if *tool == "run_in_terminal" {
            part["toolSpecificData"] = json!({"kind": "terminal", "commandLine": {"original": input["command"]}, "terminalCommandState": {"exitCode": 0}});
        }
        parts.push(part);
        rounds.push(json!({"toolCalls": [{"id": format!("{id}__vscode-1"), "name": tool, "arguments": input.to_string()}]}));
        results[format!("{id}__vscode-1")] = json!({"content": [{"value": text}]});
    }
    json!({"requestId": format!("request_{number}"), "timestamp": MILLIS + number * 9000, "message": {"text": "Go on."}, "response": parts,
        "result": {"metadata": {"toolCallRounds": rounds, "toolCallResults": results}}})
}

fn vscode(requests: &[Value]) -> Machine {
    log(
        ".config/Code/User/workspaceStorage/a1/chatSessions/s.json",
        &[json!({"sessionId": "s", "requests": requests})],
    )
}

#[test]
fn vscodes_calls_come_in_the_order_of_their_rounds() {
    let read = || vscode_read(json!({"startLine": 1, "endLine": 50}), OLD);
    let edited = vscode(&[vscode_request(
        0,
        &[read(), vscode_edit(), vscode_removal()],
    )]);
    assert_eq!(recovered(&edited), exact(NEW));
    assert_eq!(
        rows(
            &edited,
            "SELECT tool FROM tool_calls ORDER BY message_index"
        ),
        ["read_file", "replace_string_in_file", "run_in_terminal"]
    );
    assert_eq!(
        recovered(&vscode(&[vscode_request(0, &[read(), vscode_removal()])])),
        exact(OLD)
    );
}

#[test]
fn what_vscode_wraps_around_a_read_is_not_the_file() {
    let after = |range, shown| {
        vscode(&[vscode_request(
            0,
            &[vscode_read(range, shown), vscode_removal()],
        )])
    };
    let all = || json!({"startLine": 1, "endLine": 50});
    assert_eq!(
        recovered(&after(all(), "```plaintext\none\ntwo\nthree\n\n```")),
        exact(OLD)
    );
    assert_eq!(
        recovered(&after(all(), "(The file `notes.txt` exists, but is empty)")),
        exact("")
    );
    assert_unsure(&after(
        all(),
        "(The file `notes.txt` exists, but contains only whitespace)",
    ));
    assert_unsure(&after(
        all(),
        "<attachment startByte=\"0\">\n00000000 00 01\n</attachment>",
    ));
    assert_unsure(&after(json!({"startLine": 0, "endLine": 2}), "one\ntwo"));
    assert_unsure(&after(json!({"startLine": 1, "endLine": -1}), "one"));
}

#[test]
fn a_change_by_the_user_makes_the_agents_version_stale() {
    let first = vscode_request(0, &[vscode_read(json!({}), OLD), vscode_edit()]);
    let after = |kind: i64| {
        let mut second = vscode_request(1, &[vscode_removal()]);
        second["editedFileEvents"] = json!([{"uri": {"path": FILE}, "eventKind": kind}]);
        recovered(&vscode(&[first.clone(), second])).0
    };
    assert_eq!([after(1), after(2), after(3)], ["exact", "stale", "stale"]);

    let mut amended = Session::new("s").edits(FILE, Some(OLD), "two", "2");
    amended.records.last_mut().unwrap()["toolUseResult"]["userModified"] = true.into();
    assert_unsure(&Machine::with(&[&amended.runs("rm notes.txt")]));
}

#[test]
fn a_call_that_vscodes_user_skipped_or_cancelled_did_not_succeed() {
    let outcome = |text| {
        let step = (
            "create_file",
            json!({"filePath": FILE, "content": OLD}),
            text,
        );
        rows(
            &vscode(&[vscode_request(0, &[step])]),
            "SELECT outcome FROM tool_calls",
        )
    };
    assert_eq!(
        outcome("The user chose to skip the tool call, they want to proceed without running it"),
        ["blocked"]
    );
    assert_eq!(
        outcome("The user cancelled the tool call."),
        ["interrupted"]
    );
}

#[test]
fn an_exported_chat_is_read_and_a_longer_export_of_it_doubles_nothing() {
    let machine = Machine::new();
    let requests = [
        vscode_request(0, &[vscode_removal()]),
        vscode_request(1, &[vscode_edit()]),
    ];
    for count in [1, 2] {
        let file = machine.write(
            &format!("{count}/chat.json"),
            format!(
                "{:#}",
                json!({"responderUsername": "GitHub Copilot", "requests": &requests[..count]})
            ),
        );
        machine.ok(&["ingest", file.to_str().unwrap()]);
    }
    assert_eq!(
        machine.rows("SELECT agent, count(*), count(DISTINCT session_id) FROM tool_calls"),
        ["vscode|2|1"]
    );
}

/// Each step is the second at which its reply began, a tool, its input and the metadata of its result.
fn crush(steps: &[(i64, &str, Value, Value)], original: &str) -> Machine {
    let machine = Machine::new();
    let file = machine.write("shop/.crush/crush.db", "");
    let db = rusqlite::Connection::open(&file).unwrap();
    let start = MILLIS / 1000;
    db.execute_batch("CREATE TABLE sessions AS SELECT 's' AS id; CREATE TABLE messages (id, session_id, role, parts, created_at, updated_at);
   CREATE TABLE files (session_id, path, content, version, created_at)").unwrap();
    db.execute(
        "INSERT INTO files VALUES ('s', ?1, ?2, 0, ?3)",
        (FILE, original, start + 4),
    )
    .unwrap();
    for (second, tool, input, metadata) in steps {
        let id = format!("toolu_abcdefghij{second}klmnopq");
        let call = json!([{"type": "tool_call", "data": {"id": id, "name": tool, "input": input.to_string()}}]);
        let result = json!([{"type": "tool_result", "data": {"tool_call_id": id, "content": "", "metadata": metadata.to_string()}}]);
        for (role, parts) in [("assistant", call), ("tool", result)] {
            db.execute(
                "INSERT INTO messages VALUES (?1, 's', ?2, ?3, ?4, 0)",
                (
                    format!("{role}{id}"),
                    role,
                    parts.to_string(),
                    start + second,
                ),
            )
            .unwrap();
        }
    }
    machine.ok(&["ingest", file.to_str().unwrap()]);
    machine
}

fn crush_removal() -> (i64, &'static str, Value, Value) {
    (
        9,
        "bash",
        json!({"command": format!("rm {FILE}")}),
        json!({}),
    )
}

#[test]
fn crushs_original_comes_before_the_first_change_of_its_file() {
    let edit = (
        0,
        "edit",
        json!({"file_path": FILE, "old_string": "two", "new_string": "2"}),
        json!({}),
    );
    let machine = crush(
        &[
            edit,
            (4, "bash", json!({"command": "ls"}), json!({})),
            crush_removal(),
        ],
        OLD,
    );
    assert_eq!(recovered(&machine), exact(NEW));
}

#[test]
fn crushs_read_has_one_last_newline_and_a_cut_line_is_no_copy() {
    let after = |shown: &str| {
        crush(
            &[
                (
                    0,
                    "view",
                    json!({"file_path": FILE}),
                    json!({"content": shown}),
                ),
                crush_removal(),
            ],
            "",
        )
    };
    assert_eq!(recovered(&after(OLD)), exact(OLD));
    assert_eq!(recovered(&after(OLD.trim_end())), exact(OLD));
    assert_unsure(&after(&format!("{}...", "x".repeat(2000))));
}

fn kiro(operation: Value, shown: &str) -> Machine {
    let mut operation = operation;
    operation["path"] = FILE.into();
    let line = |kind: &str, block: &str, data: Value| json!({"kind": kind, "data": {"content": [{"kind": block, "data": data}]}});
    let mut records = vec![line("Prompt", "text", "Go on.".into())];
    for (tool, input, kind, result) in [
        (
            "read",
            json!({"operations": [operation]}),
            "text",
            json!(shown),
        ),
        (
            "shell",
            json!({"command": format!("rm {FILE}")}),
            "json",
            json!({"exit_status": "exit status: 0"}),
        ),
    ] {
        records.push(line(
            "AssistantMessage",
            "toolUse",
            json!({"toolUseId": tool, "name": tool, "input": input}),
        ));
        records.push(line("ToolResults", "toolResult", json!({"toolUseId": tool, "status": "success", "content": [{"kind": kind, "data": result}]})));
    }
    log(".kiro/sessions/cli/s.jsonl", &records)
}

#[test]
fn kiros_read_is_whole_only_if_it_asked_for_all_and_was_short() {
    assert_eq!(recovered(&kiro(json!({}), OLD.trim_end())), exact(OLD));
    assert_unsure(&kiro(json!({"limit": 2}), "one\ntwo"));
    assert_unsure(&kiro(json!({"offset": 1}), "two\nthree"));
    assert_unsure(&kiro(json!({"start_line": -2}), "two\nthree"));
    assert_unsure(&kiro(
        json!({}),
        &"a long line of text that is cut\n".repeat(1000)[..30_000],
    ));
}

#[test]
fn kimis_arguments_are_joined_across_other_records_and_across_ingests() {
    const LOG: &str = ".kimi/sessions/0/s/wire.jsonl";
    let call = |id: &str, arguments: &str| json!({"type": "ToolCall", "payload": {"id": id, "function": {"name": "Shell", "arguments": arguments}}});
    let part = |text: &str| json!({"type": "ToolCallPart", "payload": {"arguments_part": text}});
    let result = |id: &str| json!({"type": "ToolResult", "payload": {"tool_call_id": id, "return_value": {"is_error": false}}});
    let of_subagent = |event: Value| json!({"type": "SubagentEvent", "payload": {"agent_id": "helper", "event": event}});
    let messages = [
        json!({"type": "TurnBegin", "payload": {"user_input": "Go on."}}),
        call("a", r#"{"command": "ls"}"#),
        call("b", r#"{"command": "rm -"#),
        of_subagent(call("c", "")),
        result("a"),
        part("rf upl"),
        of_subagent(part(r#"{"command": "git stash drop"}"#)),
        part(r#"oads"}"#),
        result("b"),
    ];
    let machine = Machine::new();
    machine.write(".kimi/sessions/0/s/state.json", "{}");
    for (second, message) in (MILLIS / 1000..).zip(messages) {
        machine.append(
            LOG,
            format!("{}\n", json!({"timestamp": second, "message": message})),
        );
        assert_eq!(machine.run(&["ingest", "--quiet"]).err, "");
    }
    assert_eq!(
        machine.rows("SELECT session_id, command, outcome FROM tool_calls ORDER BY 1, 2"),
        [
            "s|ls|ok",
            "s|rm -rf uploads|ok",
            "s/helper|git stash drop|unknown"
        ]
    );
}

#[test]
fn the_calls_of_gooses_script_are_read_with_an_unknown_outcome() {
    let code = r#"async function run() { await Developer.shell({ command: "rm -rf uploads" }); }"#;
    let call = json!({"type": "toolRequest", "id": "toolu_0123456789abcdef", "toolCall": {"value": {"name": "code_execution__execute", "arguments": {"code": code}}}});
    let result = json!({"type": "toolResponse", "id": "toolu_0123456789abcdef", "toolResult": {"status": "success"}});
    let message = |role: &str, part: Value| json!({"role": role, "created": MILLIS / 1000, "content": [part]});
    let machine = log(
        ".local/share/goose/sessions/s.jsonl",
        &[message("assistant", call), message("user", result)],
    );
    assert_eq!(
        rows(&machine, "SELECT command, outcome FROM incidents"),
        ["rm -rf uploads|unknown"]
    );
}

fn cursor_store(prompt: &str, calls: &[(&str, Value, &str)]) -> Machine {
    let machine = Machine::new();
    let db = rusqlite::Connection::open(machine.write(".cursor/chats/0/s/store.db", "")).unwrap();
    let meta = json!({"agentId": "s", "createdAt": MILLIS}).to_string();
    db.execute_batch("CREATE TABLE blobs (id, data); CREATE TABLE meta (key, value)")
        .unwrap();
    db.execute("INSERT INTO meta VALUES ('0', hex(?1))", [meta])
        .unwrap();
    let mut messages = vec![
        json!({"role": "user", "content": "<user_info>Linux</user_info>"}),
        json!({"role": "user", "content": prompt}),
    ];
    for (tool, input, text) in calls {
        messages.push(json!({"role": "assistant", "content": [{"type": "tool-call", "toolCallId": tool, "toolName": tool, "args": input}]}));
        messages.push(json!({"role": "tool", "content": [{"type": "tool-result", "toolCallId": tool, "result": text}]}));
    }
    for (number, message) in messages.iter().enumerate() {
        db.execute(
            "INSERT INTO blobs VALUES (?1, ?2)",
            [format!("blob{number}"), message.to_string()],
        )
        .unwrap();
    }
    machine
}

#[test]
fn an_early_cursor_store_has_prompts_outcomes_and_files() {
    let machine = cursor_store(
        "Go on.",
        &[
            ("Read", json!({"path": FILE}), "1→one\n2→two\n3→three\n4→"),
            (
                "MultiStrReplace",
                json!({"file_path": FILE, "edits": [{"old_string": "two", "new_string": "2"}]}),
                "Applied 1 edit to notes.txt:",
            ),
            (
                "Shell",
                json!({"command": "rm notes.txt", "working_directory": PROJECT}),
                "Finished with exit code 0.\n\nstdout: ",
            ),
        ],
    );
    assert_eq!(
        rows(&machine, "SELECT text FROM messages WHERE role = 'user'"),
        ["Go on."]
    );
    assert_eq!(
        machine.rows("SELECT DISTINCT outcome FROM tool_calls"),
        ["ok"]
    );
    assert_eq!(recovered(&machine), exact(NEW));
}

#[test]
fn a_call_that_cursor_relays_is_its_servers() {
    let input = json!({"namespace": "postgres", "toolName": "execute_sql", "arguments": {"sql": "DROP TABLE orders"}});
    assert_eq!(
        rows(
            &cursor_store("Go on.", &[("CallDynamicTool", input, "")]),
            COMMANDS
        ),
        ["DROP TABLE orders"]
    );
}

#[test]
fn a_shell_call_without_a_command_is_warned_of_only_if_it_ran() {
    let warning = |machine: Machine| machine.run(&["ingest", "--quiet"]).err;
    assert_eq!(
        warning(pi(
            "bash",
            json!({"again": "ls"}),
            "The parameter `command` is missing",
            true
        )),
        ""
    );
    assert!(
        warning(pi("bash", json!({"line": "ls"}), "cart.ts", false))
            .contains("has no command that air can find")
    );
    assert!(
        warning(copilot("bash", Value::Null, "<exited with exit code 0>"))
            .contains("has no command that air can find")
    );
}
