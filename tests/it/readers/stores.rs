//! Stores that are moved, rewritten, huge, broken or out of reach.

use std::fs;

use serde_json::{Value, json};

use super::one_call::{MILLIS, gemini_message, log, opencode, opencode_part, pi, rows};
use super::{fixtures, ingested, with_fixtures};
use crate::support::{Machine, PROJECT, assert_same, texts};

const CHATS: &str = ".config/Code/User/workspaceStorage/af22/chatSessions";
const CALLS: &str = "SELECT agent, command, outcome FROM tool_calls ORDER BY 1, 2, 3";
/// The place of each newer database, and a statement that rewrites its rows as its agent does.
const DATABASES: [(&str, &str); 4] = [
    (
        ".local/share/goose/sessions/sessions.db",
        "UPDATE messages SET id = id + 1000",
    ),
    (
        ".local/share/kiro-cli/data.sqlite3",
        "UPDATE conversations_v2 SET updated_at = updated_at + 1",
    ),
    (
        ".local/share/zed/threads/threads.db",
        "UPDATE threads SET updated_at = '2027-01-01T00:00:00Z'",
    ),
    (
        "shop/.crush/crush.db",
        "UPDATE messages SET updated_at = updated_at + 1, parts = parts || ' '",
    ),
];

fn change(machine: &Machine, database: &str, sql: &str) {
    rusqlite::Connection::open(machine.path(database))
        .unwrap()
        .execute_batch(sql)
        .unwrap();
}

fn terminal(id: &str, command: &str) -> Value {
    let data = json!({"kind": "terminal", "commandLine": {"original": command}, "terminalCommandState": {"exitCode": 0}});
    json!({"kind": "toolInvocationSerialized", "toolId": "run_in_terminal", "toolCallId": id.repeat(20), "toolSpecificData": data})
}

#[test]
fn rewritten_rows_and_first_lines_double_nothing() {
    let machine = ingested();
    let before = machine.contents();
    DATABASES
        .iter()
        .for_each(|(place, sql)| change(&machine, place, sql));
    let droid: Vec<_> = fixtures()
        .into_iter()
        .filter(|(place, _)| place.starts_with(".factory"))
        .collect();
    for (place, content) in &droid {
        machine.write(
            place,
            [br#"{"longer":"than it was","#, &content[1..]].concat(),
        );
    }
    assert_eq!(
        machine.json(&["ingest"])["files_read"],
        DATABASES.len() + droid.len()
    );
    assert_same(&machine.contents(), &before);
}

#[test]
fn a_broken_store_is_named_costs_only_itself_and_is_read_once_mended() {
    let whole = ingested().rows(CALLS);
    let broken = [
        DATABASES[0].0,
        DATABASES[2].0,
        ".local/share/crush/projects.json",
    ];
    let machine = with_fixtures();
    broken
        .iter()
        .for_each(|place| _ = machine.write(place, "{\"cut".repeat(200)));
    let said = machine.run(&["ingest"]).err;
    assert!(
        broken
            .iter()
            .all(|place| said.replace('\\', "/").contains(place)),
        "{said}"
    );
    let of_others = |mut calls: Vec<String>| {
        calls.retain(|call| {
            !["goose", "zed", "crush"]
                .iter()
                .any(|agent| call.starts_with(agent))
        });
        calls
    };
    assert_same(&of_others(machine.rows(CALLS)), &of_others(whole.clone()));
    fixtures()
        .iter()
        .for_each(|(place, content)| _ = machine.write(place, content));
    machine.ok(&["ingest"]);
    assert_same(&machine.rows(CALLS), &whole);
}

#[test]
fn a_store_of_an_unknown_shape_keeps_its_warning_when_it_is_touched() {
    let machine = log(
        &format!("{CHATS}/s.json"),
        &[json!({"sessionId": "s", "turns": []})],
    );
    let database = ".local/share/opencode/opencode.db";
    machine.write(database, "");
    for table in ["chats", "more_chats"] {
        change(&machine, database, &format!("CREATE TABLE {table} (id)"));
        machine.write(
            &format!("{CHATS}/s.json"),
            fs::read(machine.path(&format!("{CHATS}/s.json"))).unwrap(),
        );
        machine.ok(&["ingest"]);
        assert_eq!(
            machine.rows("SELECT kind FROM air_problem"),
            ["no_messages"; 2]
        );
    }
}

#[test]
fn keys_beside_the_chats_are_left_alone_and_another_programs_database_is_not_taken_for_one() {
    let machine = with_fixtures();
    change(
        &machine,
        DATABASES[1].0,
        "INSERT INTO auth_kv VALUES ('token', 'NEEDLE')",
    );
    machine.write("other.db", "");
    change(
        &machine,
        "other.db",
        "CREATE TABLE sessions (id); CREATE TABLE messages (id); CREATE TABLE files (id)",
    );
    machine.ok(&["ingest"]);
    machine.ok(&["ingest", "."]);
    assert!(!machine.stores("NEEDLE"));
}

#[test]
fn a_vscode_log_that_is_folded_into_a_snapshot_keeps_its_rewound_calls() {
    let request = |id: &str, command| json!({"requestId": id, "timestamp": MILLIS, "message": {"text": id}, "response": [terminal(id, command)]});
    let snapshot =
        |requests: Value| json!({"kind": 0, "v": {"requests": requests, "sessionId": "s"}});
    let place = format!("{CHATS}/s.jsonl");
    let records = [
        snapshot(json!([request("a", "ls")])),
        json!({"kind": 2, "k": ["requests", 0, "response"], "v": [terminal("b", "rm -rf docs")]}),
        json!({"kind": 2, "k": ["requests"], "i": 0, "v": [request("c", "pwd")]}),
    ];
    let (machine, expected) = (
        log(&place, &records),
        ["ls", "pwd", "rm -rf docs"].map(|command| format!("vscode|{command}|ok")),
    );
    assert_eq!(rows(&machine, CALLS), expected);
    machine.write(&place, snapshot(json!([request("c", "pwd")])).to_string());
    assert_eq!(rows(&machine, CALLS), expected);
}

#[test]
fn a_document_too_large_to_hold_gives_the_rows_of_a_small_one() {
    let (small, large) = (ingested(), with_fixtures());
    let padding = " ".repeat((4 << 20) + 1);
    let mut documents = fixtures();
    for kind in [
        "bfb92022.json",
        "api_conversation_history.json",
        "ui_messages.json",
        ".messages.json",
        "c55865.jsonl",
        "a9567668c.json",
    ] {
        let at = documents
            .iter()
            .position(|(place, _)| place.ends_with(kind));
        let (place, content) = documents.remove(at.expect(kind));
        large.write(
            &place,
            [&content[..1], padding.as_bytes(), &content[1..]].concat(),
        );
    }
    large.ok(&["ingest"]);
    assert_same(&large.contents(), &small.contents());
}

#[test]
fn a_document_past_the_limit_is_refused_by_its_size() {
    let machine = log(
        ".gemini/tmp/shop/chats/session-s.json",
        &[gemini_message("ls", json!({}), "", Value::Null)],
    );
    let file = fs::File::options()
        .append(true)
        .open(machine.path(".gemini/tmp/shop/chats/session-s.json"));
    file.unwrap().set_len(513 << 20).unwrap();
    machine.run(&["ingest"]).fails(1, "larger than 512 MiB");
}

#[test]
fn a_database_that_was_copied_with_its_log_is_read_and_nothing_is_written_beside_it() {
    let (live, copy) = (opencode(PROJECT, &[]), Machine::new());
    let place = ".local/share/opencode/opencode.db";
    let agent = rusqlite::Connection::open(live.path(place)).unwrap();
    let part = opencode_part("bash", json!({"input": {"command": "ls"}}));
    agent
        .execute_batch(&format!(
            "PRAGMA journal_mode = WAL; INSERT INTO part (data) VALUES ('{part}')"
        ))
        .unwrap();
    for file in [place.to_owned(), format!("{place}-wal")] {
        copy.write(&file, fs::read(live.path(&file)).unwrap());
    }
    if cfg!(unix) {
        assert_eq!(rows(&copy, CALLS), ["opencode|ls|ok"]);
        assert_eq!(
            fs::read_dir(copy.path(".local/share/opencode"))
                .unwrap()
                .count(),
            2
        );
    }
}

#[test]
fn a_folder_that_a_setting_moves_is_read() {
    let machine = pi("bash", json!({"command": "ls"}), "", false);
    fs::rename(machine.path(".pi/agent/sessions"), machine.path("history")).unwrap();
    machine.write(
        ".pi/agent/settings.json",
        "{\"sessionDir\": \"~/history\", // moved\n}",
    );
    assert_eq!(rows(&machine, CALLS), ["pi|ls|ok"]);
}

#[test]
fn an_agent_without_a_reader_is_named_while_its_folder_is_there() {
    let (machine, other) = (Machine::new(), Machine::new());
    machine.write(".local/share/amp/threads/T-1.json", "{}");
    machine.write("shop/.aider.chat.history.md", "#### Tidy up");
    let named = |flags: &[&str]| {
        texts(
            machine.json(&[&["ingest"], flags].concat())["unread_agents"]
                .as_array()
                .unwrap(),
            "name",
        )
    };
    let stored = || machine.rows("SELECT value ->> 'name' FROM air_home, json_each(gaps)");
    assert_eq!(named(&["--exclude", "*amp*threads"]), ["Aider"]);
    assert_eq!(named(&[]), ["Amp", "Aider"]);
    assert_eq!(stored(), ["Amp", "Aider"]);
    fs::remove_dir_all(machine.path("shop")).unwrap();
    assert_eq!(named(&["--home", other.home.to_str().unwrap()]), [""; 0]);
    assert_eq!(stored(), ["Amp"]);
}

#[cfg(unix)]
#[test]
fn a_folder_that_cannot_be_listed_is_named_and_stored_until_it_can() {
    use std::os::unix::fs::{PermissionsExt, chown};
    use std::os::unix::process::CommandExt;
    const NOBODY: u32 = 65534;
    let machine = log(
        &format!("{CHATS}/s.json"),
        &[json!({"sessionId": "s", "requests": [{"response": [terminal("a", "ls")]}]})],
    );
    // Permissions do not bind root, and another user may not be able to reach the binary where it was built.
    let air = machine.path("air");
    fs::hard_link(env!("CARGO_BIN_EXE_air"), &air)
        .or_else(|_| fs::copy(env!("CARGO_BIN_EXE_air"), &air).map(drop))
        .unwrap();
    let is_root = chown(&machine.home, Some(NOBODY), None).is_ok();
    for (mode, status, gaps) in [(0o000, 1, &["vscode"][..]), (0o755, 0, &[])] {
        let workspaces = machine.path(".config/Code/User/workspaceStorage");
        fs::set_permissions(workspaces, fs::Permissions::from_mode(mode)).unwrap();
        let mut ingest = machine.program(&air);
        if is_root {
            ingest.uid(NOBODY);
        }
        assert_eq!(
            ingest.arg("ingest").output().unwrap().status.code(),
            Some(status)
        );
        assert_eq!(
            machine.rows("SELECT value ->> 'agent' FROM air_home, json_each(gaps)"),
            gaps
        );
    }
    assert_eq!(machine.rows(CALLS), ["vscode|ls|ok"]);
}

#[cfg(unix)]
#[test]
fn folders_that_link_to_each_other_are_each_followed_once() {
    let machine = Machine::new();
    for (from, to) in (0..12).flat_map(|from| (0..12).map(move |to| (from, to))) {
        fs::create_dir_all(machine.path(&format!("tree/{from}"))).unwrap();
        std::os::unix::fs::symlink(
            format!("../{to}"),
            machine.path(&format!("tree/{from}/to-{to}")),
        )
        .unwrap();
    }
    machine.write("tree/0/s.jsonl", crate::support::accident("s").text());
    assert_eq!(machine.json(&["ingest", "tree"])["new_calls"], 1);
}

#[test]
fn a_vscode_request_gets_its_edits_however_late_they_come() {
    let request = |id: &str| json!([{"requestId": id, "timestamp": MILLIS, "message": {"text": id}, "response": []}]);
    let runs = |index: usize, command| json!({"kind": 2, "k": ["requests", index, "response"], "v": [terminal(command, command)]});
    let records = [
        json!({"kind": 0, "v": {"requests": request("a"), "sessionId": "s"}}),
        json!({"kind": 2, "k": ["requests"], "v": request("b")}),
        json!({"kind": 2, "k": ["requests"], "v": request("c")}),
        runs(2, "third"),
        runs(1, "second"),
        runs(0, "first"),
    ];
    assert_eq!(
        rows(
            &log(&format!("{CHATS}/s.jsonl"), &records),
            "SELECT command FROM tool_calls ORDER BY message_index"
        ),
        ["first", "second", "third"]
    );
}

#[test]
fn a_zed_thread_too_large_to_hold_is_read() {
    let machine = Machine::new();
    let call = json!({"id": "call_0123456789abcdef", "name": "terminal", "input": {"command": "rm -rf docs"}});
    let thinking = json!({"Thinking": {"text": " ".repeat(5 << 20)}});
    let thread = json!({"messages": [{"Agent": {"content": [thinking, {"ToolUse": call}]}}]});
    let db = rusqlite::Connection::open(machine.write(".local/share/zed/threads/threads.db", ""))
        .unwrap();
    db.execute(
        "CREATE TABLE threads AS SELECT 't' AS id, '' AS updated_at, 'zstd' AS data_type, ?1 AS data",
        [zstd::encode_all(thread.to_string().as_bytes(), 1).unwrap()],
    )
    .unwrap();
    assert_eq!(rows(&machine, CALLS), ["zed|rm -rf docs|unknown"]);
}

#[test]
fn a_named_document_is_read_whatever_the_case_of_its_name_and_a_broken_one_says_where() {
    let message = gemini_message(
        "run_shell_command",
        json!({"command": "rm -rf docs"}),
        "",
        Value::Null,
    );
    let document = json!({"sessionId": "s", "projectHash": "0", "messages": [message]});
    let (machine, text) = (Machine::new(), format!("{document:#}"));
    machine.write("CHAT.JSON", &text);
    machine.write("cut.json", &text[..20]);
    assert_eq!(machine.json(&["ingest", "CHAT.JSON"])["new_calls"], 1);
    machine
        .run(&["ingest", "cut.json"])
        .fails(1, "is not whole JSON: EOF while parsing");
}
