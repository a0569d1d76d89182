//! `air mcp`, spoken to as a client would.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::{Machine, accident, texts};

struct Client {
    air: Child,
    answers: BufReader<ChildStdout>,
}

impl Client {
    fn new(machine: &Machine) -> Self {
        let mut air = machine
            .command(&["mcp"])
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
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        serde_json::from_str::<Value>(&line).unwrap()["result"].take()
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let mut result = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        assert_eq!(result["isError"], false, "{result}");
        assert_eq!(
            serde_json::from_str::<Value>(result["content"][0]["text"].as_str().unwrap()).unwrap(),
            result["structuredContent"]
        );
        result["structuredContent"].take()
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
            "incidents",
            "show",
            "blame",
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
