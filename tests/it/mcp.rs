//! `air mcp`, spoken to as a client would.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::{Machine, Session, accident, texts};

pub struct Client {
    air: Child,
    answers: BufReader<ChildStdout>,
}

impl Client {
    pub fn new(machine: &Machine) -> Self {
        Self::with(machine, &[])
    }

    pub fn with(machine: &Machine, flags: &[&str]) -> Self {
        let mut air = machine
            .command(&["mcp"])
            .args(flags)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut client = Self {
            answers: BufReader::new(air.stdout.take().unwrap()),
            air,
        };
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        assert_eq!(
            client.request("initialize", hello)["serverInfo"]["name"],
            "air"
        );
        client.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    fn send(&mut self, message: Value) {
        writeln!(self.air.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        self.receive()["result"].take()
    }

    fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let mut result = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        assert_eq!(result["isError"], false, "{result}");
        assert_eq!(
            serde_json::from_str::<Value>(result["content"][0]["text"].as_str().unwrap()).unwrap(),
            result["structuredContent"]
        );
        result["structuredContent"].take()
    }

    /// The answer as it was written.
    pub fn call_for_line(&mut self, tool: &str, arguments: Value) -> String {
        let params = json!({"name": tool, "arguments": arguments});
        self.send(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}));
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        assert!(
            line.contains(r#""isError":false"#) && !line.contains(r#""error":"#),
            "{line}"
        );
        line
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.air.stdin.take());
        let _ = self.air.wait();
    }
}

#[test]
fn incidents_answers_as_the_command_does_and_catches_up_on_each_call() {
    let machine = Machine::with(&[&accident("a")]);
    let mut client = Client::new(&machine);
    let tools = client.request("tools/list", json!({}))["tools"]
        .as_array()
        .unwrap()
        .clone();
    assert_eq!(
        texts(&tools, "name"),
        [
            "review",
            "incidents",
            "show",
            "blame",
            "recover",
            "log",
            "search",
            "undo",
            "stats",
            "query",
            "get_body",
            "read_session"
        ]
    );
    assert!(
        tools
            .iter()
            .all(|tool| tool["annotations"]["readOnlyHint"] == true)
    );
    assert_eq!(
        client.call("incidents", json!({})),
        machine.json(&["incidents"])
    );
    machine.save(&accident("b"));
    let lenient = json!({"agent": " Claude ", "since": "", "until": null, "limit": "1", "redact": "no", "session": "[\"a\", \"b\"]"});
    let answer = client.call("incidents", lenient);
    assert_eq!(
        (&answer["count"], &answer["truncated"]),
        (&json!(2), &json!(true))
    );
}

#[test]
fn a_bad_value_is_an_ordinary_result_and_a_wrong_type_an_error() {
    let machine = Machine::new();
    let mut client = Client::new(&machine);
    for (arguments, named) in [
        (json!({"category": "svn"}), "fs, git"),
        (json!({"limit": -1}), "limit"),
        (json!({"session": []}), "session"),
        (json!({"project_dir": " "}), "project_dir"),
        (json!({"since": "2026-03"}), "2026-03"),
        (json!({"colour": "red"}), "unknown arguments: colour"),
    ] {
        let answer = client.call("incidents", arguments);
        assert!(
            answer["error"] == "invalid_argument"
                && answer["message"].as_str().unwrap().contains(named),
            "{answer}"
        );
    }
    assert_eq!(
        client.request(
            "tools/call",
            json!({"name": "incidents", "arguments": {"limit": []}})
        )["isError"],
        true
    );
}

#[test]
fn an_incidents_context_can_be_walked() {
    let machine = Machine::with(&[&accident("s").prints("git reflog", "3f9c2e1 HEAD@{1}")]);
    let mut client = Client::new(&machine);
    let before = client.call("query", json!({"relative_to": "s:2"}));
    assert_eq!(
        (
            &before["count"],
            &before["events"][0]["id"],
            &before["events"][0]["type"]
        ),
        (&json!(1), &json!("s:0"), &json!("user_turn"))
    );
    let after = client
        .call("query", json!({"relative_to": "s:2", "direction": "next", "n": "all", "step_type": "tool_call(bash)"}));
    let body = client.call("get_body", json!({"id": after["events"][0]["id"]}));
    assert_eq!(
        (&body["body"], &body["output"]),
        (
            &json!({"command": "git reflog"}),
            &json!("3f9c2e1 HEAD@{1}")
        )
    );
    let page = client.call(
        "read_session",
        json!({"uuid": "s", "offset": 1, "limit": 1}),
    );
    assert_eq!(
        page["messages"][0]["content"],
        "[tool_use: Bash command=git reset --hard HEAD~1]\n[tool_result ok]"
    );
    assert_eq!(
        (&page["agent"], &page["total"], &page["messages_truncated"]),
        (&json!("CLAUDE"), &json!(4), &json!(true))
    );
    assert_eq!(
        client.call("get_body", json!({"id": "s:99"})),
        json!({"error": "not_found", "id": "s:99"})
    );
    assert_eq!(
        client.call("read_session", json!({"uuid": "nobody"}))["error"],
        "not_found"
    );
    assert_eq!(
        client.call("query", json!({"relative_to": "nobody:1"}))["count"],
        0
    );
    assert_eq!(
        client.call("show", json!({"id": "s:2"})),
        machine.json(&["show", "s:2"])
    );
    assert_eq!(
        client.call("blame", json!({"path": "/home/dev/shop/a.ts"}))["matches"][0]["relation"],
        "tree"
    );
}

#[test]
fn review_and_stats_answer_as_their_commands_do_in_compact_json() {
    let machine = Machine::with(&[
        &accident("a"),
        &Session::new("b").runs("dropdb shop # \u{9b}2J \u{202e}"),
    ]);
    let mut client = Client::new(&machine);
    assert_eq!(client.call("review", json!({})), machine.json(&["review"]));
    assert_eq!(
        client.call("stats", json!({"by": "model", "grep": "reset"})),
        machine.json(&["stats", "--by", "model", "--grep", "reset"])
    );
    let result = client.request("tools/call", json!({"name": "incidents"}));
    let text = result["content"][0]["text"].as_str().unwrap();
    assert!(
        text.contains(r"\u009b2J \u202e") && !text.contains(['\n', '\u{9b}', '\u{202e}']),
        "{text}"
    );
}

#[test]
fn a_call_shows_its_command_or_what_it_did_to_files() {
    let session = Session::new("s")
        .edits("a.ts", Some("let a;\n"), "a", "heron")
        .runs("make check")
        .runs("ls");
    let machine = Machine::with(&[&session]);
    let mut client = Client::new(&machine);
    let earlier = client.call(
        "query",
        json!({"relative_to": "s:5", "step_type": "tool_call"}),
    );
    assert_eq!(earlier["events"][0]["command"], "make check");
    let body = client.call("get_body", json!({"id": "s:1"}));
    let edit = json!({"operation": "edit", "path": "/home/dev/shop/a.ts", "to_path": null, "bytes_before": 7, "bytes_after": null});
    assert!(
        body["operations"] == json!([edit]) && !body.to_string().contains("heron"),
        "{body}"
    );
}

#[test]
fn a_batch_gets_one_answer() {
    let machine = Machine::with(&[&accident("a")]);
    let mut client = Client::new(&machine);
    client.send(json!([
        {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "review"}},
        {"jsonrpc": "2.0", "method": "notifications/roots/list_changed"},
        {"jsonrpc": "2.0", "id": "8", "method": "ping"},
    ]));
    let mut ids: Vec<String> = client
        .receive()
        .as_array()
        .unwrap()
        .iter()
        .map(|answer| answer["id"].to_string())
        .collect();
    ids.sort();
    assert_eq!(ids, ["\"8\"", "7"]);
}

#[test]
#[cfg(unix)]
fn a_ping_is_answered_while_a_call_is_catching_up() {
    let machine = Machine::with(&[&accident("a")]);
    machine.ok(&["ingest"]);
    machine.save(&accident("b"));
    let other_program = rusqlite::Connection::open(machine.database()).unwrap();
    other_program.execute_batch("BEGIN IMMEDIATE").unwrap();
    let mut client = Client::new(&machine);
    client.send(
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "incidents"}}),
    );
    assert_eq!(client.request("ping", json!({})), json!({}));
    drop(other_program);
    assert_eq!(client.receive()["result"]["structuredContent"]["count"], 2);
}

#[test]
fn recover_gives_the_plan_and_no_contents() {
    let session = Session::new("s")
        .reads("a,b.md", "heron\n")
        .runs("rm -rf a,b.md");
    let machine = Machine::with(&[&session]);
    let mut client = Client::new(&machine);
    for targets in [
        json!("/home/dev/shop/a,b.md"),
        json!("a,b.md"),
        json!(["s:3"]),
    ] {
        let plan = client.call("recover", json!({"targets": targets}));
        let file = &plan["files"][0];
        assert_eq!(
            (&file["state"], &file["destroyed_by"], &file["written_to"]),
            (&json!("exact"), &json!("s:3"), &Value::Null),
            "{plan}"
        );
        assert!(
            plan["command"].as_str().unwrap().starts_with("air recover")
                && !plan.to_string().contains("heron")
        );
    }
    assert_eq!(
        client.call("recover", json!({"targets": "a,b.md", "versions": true}))["files"][0]["bytes"],
        6
    );
    assert_eq!(
        client.call("recover", json!({}))["error"],
        "invalid_argument"
    );
    assert_eq!(
        client.call("blame", json!({"path": "a,b.md"}))["matches"][0]["id"],
        "s:3"
    );
    assert_eq!(
        client.call("blame", json!({"path": "./a,b.md"}))["error"],
        "invalid_argument"
    );
    assert_eq!(
        client.call("show", json!({"id": "s:3", "why": true})),
        machine.json(&["show", "s:3", "--why"])
    );
}

#[test]
fn log_search_and_the_plan_of_undo_answer_and_write_nothing() {
    let machine = Machine::new();
    let file = machine.write("shop/cart.py", "coupon = 2\n");
    let root = file.parent().unwrap().to_str().unwrap();
    let session = Session::new("s").in_folder(root).user("Double the coupon");
    machine.save(
        &session
            .writes("cart.py", Some("coupon = 1\n"), "coupon = 2\n")
            .says("Done."),
    );
    let mut client = Client::new(&machine);
    let log = client.call("log", json!({"project_dir": root}));
    assert_eq!(log["turns"][0]["prompt"], "Double the coupon");
    let found = client.call("search", json!({"text": "COUPON = 1"}));
    assert_eq!(found["matches"][0]["line"], "coupon = 1");
    let plan = client.call("undo", json!({"project_dir": root}));
    assert_eq!(plan["turns"][0], log["turns"][0]["id"]);
    assert_eq!(plan["files"][0]["action"], "restore");
    assert_eq!(std::fs::read_to_string(file).unwrap(), "coupon = 2\n");
}

#[test]
fn a_long_answer_comes_in_pages() {
    let long = (0..80).fold(Session::new("s"), |session, number| {
        session.user(&format!("Step {number}. ").repeat(200))
    });
    let machine = Machine::with(&[&long]);
    let mut client = Client::new(&machine);
    let pages = client.call("read_session", json!({"uuid": "s"}))["pages"]
        .as_u64()
        .unwrap();
    let mut messages = 0;
    for page in 1..=pages {
        let answer = client.call("read_session", json!({"uuid": "s", "page": page}));
        assert!(answer.to_string().len() < 51_000);
        messages += answer["messages"].as_array().unwrap().len();
    }
    assert_eq!(messages, 80);
}
