//! Calls that a provider gave the same id.

use serde_json::Value;

use super::one_call::rows;
use crate::support::{Machine, Session};

const PREDICTABLE: &str = "tool_0_run_this_tool";
const RANDOM: &str = "call_QhTzKpW3XbRc7dNvYsGfJaEu";
const CALLS: &str =
    "SELECT coalesce(command, tool), coalesce(output, '') FROM tool_calls ORDER BY ts";

fn with_one_id(mut session: Session, id: &str) -> Session {
    let blocks = session
        .records
        .iter_mut()
        .filter_map(|record| record["message"]["content"].as_array_mut());
    for block in blocks.flatten() {
        match block["type"].as_str() {
            Some("tool_use") => block["id"] = id.into(),
            Some("tool_result") => block["tool_use_id"] = id.into(),
            _ => {}
        }
    }
    session
}

fn work() -> Session {
    Session::new("s")
        .reads("a.txt", "a\n")
        .reads("b.txt", "bb\n")
        .prints("ls", "1")
        .prints("ls -l", "2")
        .prints("ls", "3")
}

const WORK: [&str; 5] = ["Read|", "Read|", "ls|1", "ls -l|2", "ls|3"];

#[test]
fn calls_that_share_an_id_stay_apart_however_the_log_is_read() {
    for id in [PREDICTABLE, RANDOM] {
        let session = with_one_id(work(), id);
        let in_pieces = Machine::new();
        for record in &session.records {
            in_pieces.append(&session.place(), format!("{record}\n"));
            in_pieces.ok(&["ingest"]);
        }
        for machine in [in_pieces, Machine::with(&[&session])] {
            assert_eq!(rows(&machine, CALLS), WORK, "{id}");
            let sizes = "SELECT substr(path, -5), bytes_before FROM file_operations ORDER BY ts";
            assert_eq!(rows(&machine, sizes), ["a.txt|2", "b.txt|3"], "{id}");
        }
    }
}

#[test]
fn a_record_that_is_written_again_or_forked_is_one_call() {
    for id in [PREDICTABLE, RANDOM] {
        let mut session = with_one_id(work(), id);
        session.records.extend(session.records.clone());
        let machine = Machine::with(&[&session, &session.forked("t")]);
        assert_eq!(rows(&machine, CALLS), WORK, "{id}");
    }
}

#[test]
fn a_predictable_id_does_not_join_two_sessions() {
    let session = |id, day| with_one_id(Session::new(id).on(day).runs("ls"), PREDICTABLE);
    let machine = Machine::with(&[&session("s", "2026-03-02"), &session("t", "2026-03-03")]);
    assert_eq!(rows(&machine, CALLS), ["ls|", "ls|"]);
}

#[test]
fn results_that_could_answer_either_call_show_no_file() {
    let mut session = with_one_id(
        Session::new("s")
            .reads("a.txt", "a\n")
            .reads("b.txt", "bb\n"),
        RANDOM,
    );
    let second_call = session.records.remove(2)["message"]["content"][1].take();
    session.records[0]["message"]["content"]
        .as_array_mut()
        .unwrap()
        .push(second_call);
    let sizes =
        "SELECT substr(path, -5), coalesce(bytes_before, '?') FROM file_operations ORDER BY 1";
    assert_eq!(
        rows(&Machine::with(&[&session]), sizes),
        ["a.txt|?", "b.txt|?"]
    );
}

/// The key that version 0.2 gave every call with a long id.
fn key_by_id(id: &str, content: &str) -> i64 {
    let mut hasher = blake3::Hasher::new();
    for part in ["claude", id, content] {
        hasher.update(part.as_bytes()).update(b"\xff");
    }
    i64::from_be_bytes(*hasher.finalize().as_bytes().first_chunk().unwrap())
}

#[test]
fn a_row_that_merged_several_calls_goes_to_the_first_and_keeps_its_id() {
    let session = with_one_id(
        Session::new("s").runs("ls").prints("ls -l", "2").runs("ls"),
        PREDICTABLE,
    );
    let machine = Machine::new();
    let first_records: Vec<String> = session.records[..2].iter().map(Value::to_string).collect();
    machine.write(&session.place(), first_records.join("\n") + "\n");
    let first_id = rows(&machine, "SELECT id FROM tool_calls").remove(0);
    let as_merged = format!(
        "UPDATE air_call SET key = {}, record_key = {}, command = 'ls -l', output = '2'; UPDATE air_source SET reader_version = 0",
        key_by_id(PREDICTABLE, "ls"),
        key_by_id(PREDICTABLE, "Bash"),
    );
    rusqlite::Connection::open(machine.database())
        .unwrap()
        .execute_batch(&as_merged)
        .unwrap();

    machine.save(&session);
    assert_eq!(rows(&machine, CALLS), ["ls|", "ls -l|2", "ls|"]);
    assert_eq!(
        rows(&machine, "SELECT id FROM tool_calls ORDER BY ts")[0],
        first_id
    );
}
