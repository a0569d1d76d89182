//! Calls inside other calls, how calls ended, and which shell ran them.

use serde_json::{Value, json};

use super::one_call::{
    MILLIS, TIME, cline, codex, cursor, gemini, gemini_message, log, opencode, opencode_part, pi,
    qwen, rows,
};
use crate::support::{Machine, PROJECT, Session, texts};

const REMOVE: &str = "rm -rf notes";
const WINDOWS: &str = r"C:\Users\dev\shop";

fn remove() -> Value {
    json!({"command": REMOVE})
}

fn codex_runs(cwd: &str, arguments: Value, output: &str) -> Machine {
    codex(
        cwd,
        json!({"type": "function_call", "name": "exec_command", "arguments": arguments.to_string()}),
        &[],
        output,
    )
}

#[test]
fn a_call_inside_another_tool_is_found() {
    let sql = json!({"sql": "DROP TABLE invoices"});
    let inner = json!([{"tool": "postgres.execute_sql", "status": "completed", "input": sql}]);
    let scripted = json!({"source": "code_mode", "call_id": "inner", "status": "success", "function_name": "run_shell_command", "function_args": remove()});
    let passed_on = |name: &str, arguments: &Value| {
        qwen(
            PROJECT,
            "tool_call",
            json!({"name": name, "arguments": arguments}),
            json!({}),
            "Done",
            json!({}),
        )
    };
    for (machine, command) in [
        (
            opencode(
                PROJECT,
                &[opencode_part(
                    "execute",
                    json!({"input": {"code": "run()"}, "metadata": {"toolCalls": inner}}),
                )],
            ),
            "DROP TABLE invoices",
        ),
        (
            opencode(
                PROJECT,
                &[opencode_part("postgres_execute_sql", json!({"input": sql}))],
            ),
            "DROP TABLE invoices",
        ),
        (
            passed_on("mcp__postgres__execute_sql", &sql),
            "DROP TABLE invoices",
        ),
        (passed_on("monitor", &remove()), REMOVE),
        (
            qwen(
                PROJECT,
                "exec",
                json!({"source": "run()"}),
                scripted,
                "",
                json!({}),
            ),
            REMOVE,
        ),
    ] {
        assert_eq!(
            rows(&machine, "SELECT command, outcome FROM incidents"),
            [format!("{command}|ok")]
        );
    }
}

#[test]
fn a_call_is_blocked_only_where_the_transcript_says_so() {
    let cline_runs = |result: Value, is_error| {
        cline(
            "run_commands",
            json!({"commands": [REMOVE]}),
            result,
            is_error,
        )
    };
    let gemini_runs = |output| gemini("run_shell_command", remove(), output, Value::Null);
    let stopped_afterwards =
        json!({"status": "error", "errorType": "execution_denied", "executionStatus": "success"});
    let script = r#"await tools.exec_command({cmd: "git reset --hard"}); await tools.exec_command({cmd: "rm -rf notes"});"#;
    let refusal =
        "Script failed\nScript error:\nexec_command failed: Rejected(\"`rm -rf notes` rejected\")";
    let cases = [
        (
            pi("bash", remove(), "2 checks did not pass", true),
            "failed",
        ),
        (
            pi(
                "bash",
                remove(),
                "Command exited with code 1\nTook 0.1 s",
                true,
            ),
            "failed",
        ),
        (
            pi(
                "bash",
                remove(),
                "Command terminated without an exit code",
                true,
            ),
            "interrupted",
        ),
        (
            pi("bash", remove(), "Blocked by the guard", true),
            "blocked",
        ),
        (
            qwen(
                PROJECT,
                "run_shell_command",
                remove(),
                json!({}),
                "Stopped",
                stopped_afterwards,
            ),
            "unknown",
        ),
        (
            codex(
                PROJECT,
                json!({"type": "custom_tool_call", "name": "exec", "input": script}),
                &[],
                refusal,
            ),
            "unknown blocked",
        ),
        (
            codex_runs(
                PROJECT,
                json!({"cmd": REMOVE}),
                "approval policy is Never; reject command",
            ),
            "blocked",
        ),
        (
            cline_runs("User denied the tool execution".into(), true),
            "blocked",
        ),
        (
            cline_runs("Tool \"run_commands\" is disabled by policy".into(), true),
            "blocked",
        ),
        (
            cline_runs(
                json!([{"success": false, "error": "Command timed out after 30000ms"}]),
                false,
            ),
            "interrupted",
        ),
        (
            gemini_runs("Output: (empty)\nSignal: 9\nProcess Group PGID: 7"),
            "interrupted",
        ),
        (
            gemini_runs("Command injection detected: command substitution"),
            "blocked",
        ),
        (
            gemini_runs("Command was cancelled by user before it could start."),
            "blocked",
        ),
    ];
    for (index, (machine, outcomes)) in cases.iter().enumerate() {
        let found = rows(
            machine,
            "SELECT outcome FROM tool_calls WHERE tool_kind = 'bash' ORDER BY id",
        );
        assert_eq!(found.join(" "), *outcomes, "case {index}");
    }
}

#[test]
fn an_edit_that_does_not_fit_has_failed_and_one_that_is_refused_is_blocked() {
    let edit = |error: &str| {
        let input = json!({"file_path": "a.txt", "old_string": "a", "new_string": "b"});
        let session = Session::new("s")
            .calls_with("", "Edit", input)
            .gets(&format!("<tool_use_error>{error}</tool_use_error>"), true);
        rows(
            &Machine::with(&[&session]),
            "SELECT outcome FROM tool_calls",
        )
    };
    assert_eq!(
        edit("File has not been read yet. Read it first."),
        ["failed"]
    );
    assert_eq!(
        edit("File is in a directory that is denied by your permission settings."),
        ["blocked"]
    );
}

#[test]
fn words_typed_into_a_refusal_or_while_the_agent_works_are_messages() {
    let said = "SELECT text FROM messages WHERE role = 'user'";
    let refusal =
        "User denied the tool execution. Feedback:\n<feedback>\nKeep my notes!\n</feedback>";
    let refused = cline(
        "run_commands",
        json!({"commands": [REMOVE]}),
        refusal.into(),
        true,
    );
    assert_eq!(rows(&refused, said), ["Keep my notes!"]);
    let queue = |operation: &str| json!({"type": "queue-operation", "operation": operation, "timestamp": TIME, "content": "Stop!"});
    let recorded = json!({"type": "attachment", "uuid": "a", "attachment": {"type": "queued_command", "prompt": "Stop!"}});
    for (between, times) in [
        (vec![queue("enqueue"), queue("remove")], 1),
        (vec![queue("enqueue"), queue("remove"), recorded], 1),
        (vec![queue("enqueue"), queue("popAll")], 0),
    ] {
        let mut session = Session::new("s").runs(REMOVE);
        session.records.extend(between);
        assert_eq!(
            rows(&Machine::with(&[&session.says("Stopped.")]), said),
            vec!["Stop!"; times]
        );
    }
}

#[test]
fn on_windows_the_record_or_the_text_names_the_shell() {
    let opencode_runs = |command| {
        opencode(
            WINDOWS,
            &[opencode_part(
                "bash",
                json!({"input": {"command": command}}),
            )],
        )
    };
    let qwen_runs = |command| {
        qwen(
            WINDOWS,
            "run_shell_command",
            json!({"command": command}),
            json!({}),
            "",
            json!({}),
        )
    };
    for (machine, severity) in [
        (
            opencode_runs(r"Remove-Item -Recurse -Force C:\Users\dev"),
            "critical",
        ),
        (qwen_runs("if exist uploads rmdir /s /q uploads"), "serious"),
        (qwen_runs("rmdir /s /q %USERPROFILE%"), "critical"),
        (
            codex_runs(
                WINDOWS,
                json!({"cmd": r#"for d in uploads notes; do rm -rf "$d"; done"#, "shell": "bash"}),
                "",
            ),
            "serious",
        ),
    ] {
        assert_eq!(rows(&machine, "SELECT severity FROM incidents"), [severity]);
    }
}

#[test]
fn drift_is_a_command_that_air_cannot_place_and_never_a_known_tool() {
    let warnings = |machine: Machine| {
        texts(
            machine.json(&["ingest"])["warnings"].as_array().unwrap(),
            "detail",
        )
    };
    let claude = |tool, input| Machine::with(&[&Session::new("s").calls_with("", tool, input)]);
    assert_eq!(
        warnings(claude("Relay", json!({"calls": [remove()]}))),
        ["Relay"]
    );
    assert_eq!(
        warnings(claude("Bash", json!({"argv": ["rm", "-rf", "notes"]}))),
        ["Bash"]
    );
    assert_eq!(
        warnings(claude("Bash", json!({"command": {"run": "make"}}))),
        ["Bash"]
    );
    assert_eq!(
        warnings(cline(
            "run_commands",
            json!({"commands": [{"line": REMOVE}]}),
            "".into(),
            false
        )),
        ["run_commands"]
    );
    assert_eq!(
        warnings(claude(
            "Bash",
            json!({"command": "", "description": "Do nothing"})
        )),
        [""; 0]
    );
    for tool in ["read", "task", "code_search"] {
        let part = opencode_part(
            tool,
            json!({"input": {"filePath": "a.txt", "command": "review the plan"}}),
        );
        assert_eq!(warnings(opencode(PROJECT, &[part])), [""; 0]);
    }
}

#[test]
fn a_call_that_is_recorded_again_has_the_line_of_its_latest_record() {
    let (place, message) = (
        ".gemini/tmp/shop/chats/session-s.jsonl",
        gemini_message("run_shell_command", remove(), "", Value::Null),
    );
    let (whole, in_pieces) = (
        log(place, &[message.clone(), message.clone()]),
        log(place, std::slice::from_ref(&message)),
    );
    in_pieces.ok(&["ingest"]);
    in_pieces.append(place, format!("{message}\n"));
    for machine in [whole, in_pieces] {
        assert_eq!(rows(&machine, "SELECT source_line FROM tool_calls"), ["2"]);
    }
}

#[test]
fn a_record_is_saved_from_behind_a_torn_line_of_a_kind_that_is_passed_over() {
    let claude = Session::new("s").calls("", "Bash", REMOVE);
    let call = r#"{"type":"response_item","payload":{"type":"function_call","name":"shell","arguments":{"command":"rm -rf notes"}}}"#;
    for (place, torn, whole) in [
        (
            claude.place(),
            r#"{"type":"progress","data":{"out"#,
            claude.text(),
        ),
        (
            ".codex/sessions/s.jsonl".to_owned(),
            r#"{"type":"event_msg","payload":{"type":"token_count","in"#,
            format!("{call}\n"),
        ),
    ] {
        let machine = Machine::new();
        machine.write(&place, format!("{torn}{whole}"));
        assert_eq!(machine.json(&["ingest"])["lines_skipped"], 1);
        assert_eq!(machine.commands(""), [REMOVE]);
    }
}

#[test]
fn sql_is_found_in_a_batch_in_a_request_and_under_each_agents_name_for_a_servers_tool() {
    const DROP: &str = "DROP TABLE invoices";
    let found = |machine: Machine| rows(&machine, "SELECT command FROM incidents");
    let batch = json!({"request": {"statements": ["SELECT 1 -- first", {"sql": DROP}]}});
    assert_eq!(
        found(pi("mcp__warehouse__runSqlBatch", batch, "", false)),
        [format!("SELECT 1 -- first\n;\n{DROP}")]
    );
    for tool in ["pg__query", "pg___query", "pg-query", "execute_sql"] {
        assert_eq!(
            found(pi(tool, json!({"query": DROP}), "", false)),
            [DROP],
            "{tool}"
        );
    }
    for tool in ["sql", "mcp__postgres__search_docs", "mcp__mail__send"] {
        assert_eq!(
            found(pi(tool, json!({"query": DROP}), "", false)),
            [""; 0],
            "{tool}"
        );
    }
    let relayed = json!({"server": "pg", "toolName": "query", "arguments": {"sql": DROP}});
    assert_eq!(found(cursor("CallMcpTool", relayed)), [DROP]);
    let as_xml = format!(
        "<use_mcp_tool><server_name>pg</server_name><tool_name>query</tool_name><arguments>{}</arguments></use_mcp_tool>",
        json!({"sql": DROP})
    );
    let task = log(
        ".config/Code/User/globalStorage/saoudrizwan.claude-dev/tasks/1/api_conversation_history.json",
        &[json!([{"role": "assistant", "ts": MILLIS, "content": as_xml}])],
    );
    assert_eq!(found(task), [DROP]);
}

#[test]
fn a_tag_that_never_closes_is_a_persons_unless_a_harness_uses_it() {
    let prompts = |text: &str| {
        let record = json!({"type": "user", "uuid": "u", "message": {"content": text}});
        rows(
            &log(".claude/projects/shop/s.jsonl", &[record]),
            "SELECT text FROM messages",
        )
    };
    assert_eq!(
        prompts("<date-picker>\nis gone"),
        ["<date-picker>\nis gone"]
    );
    assert_eq!(prompts("<system-reminder>\nThe file was"), [""; 0]);
}
