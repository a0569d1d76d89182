//! Writes a session of a single call, in each agent's format. Each gives the machine that holds it.

use serde_json::{Value, json};

use crate::support::{Machine, PROJECT};

pub const TIME: &str = "2026-03-02T10:00:00.000Z";
pub const MILLIS: i64 = 1_772_445_600_000;
const ID: &str = "call_0123456789abcdef";

pub fn log(place: &str, records: &[Value]) -> Machine {
    let machine = Machine::new();
    machine.write(
        place,
        records
            .iter()
            .map(|record| format!("{record}\n"))
            .collect::<String>(),
    );
    machine
}

/// `events` lie between the call and its output.
pub fn codex(cwd: &str, mut call: Value, events: &[Value], output: &str) -> Machine {
    call["call_id"] = ID.into();
    let result = json!({"type": format!("{}_output", call["type"].as_str().unwrap()), "call_id": ID, "output": output});
    let line = |kind, payload: &Value| json!({"timestamp": TIME, "type": kind, "payload": payload});
    let mut records = vec![
        line("session_meta", &json!({"id": "s", "cwd": cwd})),
        line("response_item", &call),
    ];
    for mut event in events.iter().cloned() {
        event["call_id"] = ID.into();
        records.push(line("event_msg", &event));
    }
    records.push(line("response_item", &result));
    log(
        ".codex/sessions/rollout-2026-03-02T10-00-00-s.jsonl",
        &records,
    )
}

pub fn pi(tool: &str, input: Value, output: &str, is_error: bool) -> Machine {
    let line = |message: Value| json!({"type": "message", "timestamp": TIME, "message": message});
    let records = [
        json!({"type": "session", "id": "s", "cwd": PROJECT}),
        line(
            json!({"role": "assistant", "content": [{"type": "toolCall", "id": ID, "name": tool, "arguments": input}]}),
        ),
        line(
            json!({"role": "toolResult", "toolCallId": ID, "isError": is_error, "content": output}),
        ),
    ];
    log(".pi/agent/sessions/shop/s.jsonl", &records)
}

pub fn gemini_message(tool: &str, input: Value, output: &str, display: Value) -> Value {
    let result = json!([{"functionResponse": {"response": {"output": output}}}]);
    let call = json!({"id": ID, "name": tool, "args": input, "status": "success", "result": result, "resultDisplay": display});
    json!({"id": "m", "timestamp": TIME, "type": "gemini", "content": "", "toolCalls": [call]})
}

pub fn gemini(tool: &str, input: Value, output: &str, display: Value) -> Machine {
    let records = [
        json!({"sessionId": "s", "projectHash": "0"}),
        gemini_message(tool, input, output, display),
    ];
    let machine = log(".gemini/tmp/shop/chats/session-s.jsonl", &records);
    machine.write(".gemini/tmp/shop/.project_root", PROJECT);
    machine
}

/// `event` is telemetry, between the call and its result.
pub fn qwen(
    cwd: &str,
    tool: &str,
    input: Value,
    event: Value,
    output: &str,
    result: Value,
) -> Machine {
    let response = json!({"functionResponse": {"id": ID, "response": {"output": output}}});
    let mut records = [
        json!({"type": "assistant", "message": {"parts": [{"functionCall": {"id": ID, "name": tool, "args": input}}]}}),
        json!({"type": "system", "systemPayload": {"uiEvent": event}}),
        json!({"type": "tool_result", "toolCallResult": result, "message": {"parts": [response]}}),
    ];
    for (number, record) in records.iter_mut().enumerate() {
        (record["uuid"], record["cwd"], record["timestamp"]) =
            (format!("line-{number}").into(), cwd.into(), TIME.into());
    }
    log(".qwen/projects/shop/chats/s.jsonl", &records)
}

pub fn copilot(tool: &str, input: Value, output: &str) -> Machine {
    let event = |kind: &str, data: Value| json!({"type": kind, "id": kind, "timestamp": TIME, "data": data});
    let records = [
        event(
            "session.start",
            json!({"sessionId": "s", "context": {"cwd": PROJECT}}),
        ),
        event(
            "assistant.message",
            json!({"toolRequests": [{"toolCallId": ID, "name": tool, "arguments": input}]}),
        ),
        event(
            "tool.execution_complete",
            json!({"toolCallId": ID, "success": true, "result": {"content": output}}),
        ),
    ];
    log(".copilot/session-state/s/events.jsonl", &records)
}

pub fn cline(tool: &str, input: Value, result: Value, is_error: bool) -> Machine {
    let messages = json!([
        {"role": "assistant", "ts": MILLIS, "content": [{"type": "tool_use", "id": ID, "name": tool, "input": input}]},
        {"role": "user", "ts": MILLIS, "content": [{"type": "tool_result", "tool_use_id": ID, "content": result, "is_error": is_error}]},
    ]);
    let machine = log(
        ".cline/data/sessions/s/s.messages.json",
        &[json!({"messages": messages, "sessionId": "s"})],
    );
    machine.write(
        ".cline/data/sessions/s/s.json",
        json!({"cwd": PROJECT}).to_string(),
    );
    machine
}

pub fn cursor(tool: &str, input: Value) -> Machine {
    let reply = json!({"role": "assistant", "message": {"content": [{"type": "tool_use", "name": tool, "input": input}]}});
    log(".cursor/projects/shop/agent-transcripts/s.jsonl", &[reply])
}

pub fn antigravity(tool: &str, input: Value, result_kind: &str, output: &str) -> Machine {
    let records = [
        json!({"step_index": 0, "created_at": TIME, "type": "PLANNER_RESPONSE", "tool_calls": [{"name": tool, "args": input}]}),
        json!({"step_index": 1, "created_at": TIME, "type": result_kind, "content": output}),
    ];
    log(
        ".gemini/antigravity/brain/s/.system_generated/logs/transcript_full.jsonl",
        &records,
    )
}

pub fn opencode_part(tool: &str, mut state: Value) -> Value {
    state["status"] = "completed".into();
    json!({"type": "tool", "tool": tool, "callID": ID, "state": state})
}

/// One reply with these parts.
pub fn opencode(cwd: &str, parts: &[Value]) -> Machine {
    let machine = Machine::new();
    let db =
        rusqlite::Connection::open(machine.write(".local/share/opencode/opencode.db", "")).unwrap();
    let reply = json!({"role": "assistant", "time": {"created": MILLIS}});
    db.execute_batch(&format!(
        "CREATE TABLE session AS SELECT 's' AS id, 'shop' AS project_id, '{cwd}' AS directory;
         CREATE TABLE message AS SELECT 'm' AS id, 's' AS session_id, 0 AS time_created, '{reply}' AS data;
         CREATE TABLE part (id INTEGER PRIMARY KEY, message_id DEFAULT 'm', session_id DEFAULT 's', data)"
    ))
    .unwrap();
    for part in parts {
        db.execute("INSERT INTO part (data) VALUES (?1)", [part.to_string()])
            .unwrap();
    }
    machine
}

/// The rows, after an ingest that must have nothing to say.
#[track_caller]
pub fn rows(machine: &Machine, sql: &str) -> Vec<String> {
    let ran = machine.run(&["ingest", "--quiet"]);
    assert_eq!((ran.status, ran.err.as_str()), (0, ""));
    machine.rows(sql)
}
