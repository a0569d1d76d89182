//! The checks that every reader must pass, on transcripts of each agent and generation.

mod calls;
mod ids;
mod ledger;
mod one_call;
mod real_shapes;
mod stores;

use std::fs;

use serde_json::Value;

use crate::support::{Machine, assert_same, files_in, json_lines, project_file};

const AGENTS: [&str; 17] = [
    "antigravity",
    "claude",
    "cline",
    "codex",
    "copilot",
    "crush",
    "cursor",
    "droid",
    "gemini",
    "goose",
    "kimi",
    "kiro",
    "opencode",
    "pi",
    "qwen",
    "vscode",
    "zed",
];

/// The samples that version 0.1 could read are kept apart, as its keys are pinned for them.
const SAMPLES: [&str; 2] = ["tests/fixtures", "tests/fixtures/newer"];

fn fixtures() -> Vec<(String, Vec<u8>)> {
    let mut files: Vec<_> = SAMPLES
        .iter()
        .flat_map(|folder| files_in(&project_file(folder).join("home")))
        .collect();
    files.sort();
    files
}

fn with_fixtures() -> Machine {
    let machine = Machine::new();
    fixtures()
        .iter()
        .for_each(|(place, content)| _ = machine.write(place, content));
    machine
}

fn ingested() -> Machine {
    let machine = with_fixtures();
    machine.ok(&["ingest"]);
    machine
}

#[test]
fn each_finds_its_destructive_calls_with_their_outcomes_and_reactions() {
    let fact = |record: &Value, reaction: &Value, is_subagent: bool| {
        let last_line = record["command"]
            .as_str()
            .unwrap()
            .trim()
            .lines()
            .last()
            .unwrap();
        format!(
            "{} {last_line:?} {} {} {is_subagent}",
            record["agent"],
            record["outcome"],
            reaction.as_str().unwrap_or("none")
        )
    };
    let expected = SAMPLES
        .map(|folder| fs::read_to_string(project_file(folder).join("expected.jsonl")).unwrap());
    let expected = json_lines(&expected.concat());
    let mut expected: Vec<String> = expected
        .iter()
        .map(|call| fact(call, &call["reaction"], call["subagent"] == true))
        .collect();
    let machine = ingested();
    let found = machine.incidents("--limit 0 --all --no-redact");
    let shell_calls = machine.rows("SELECT id FROM tool_calls WHERE tool_kind = 'bash'");
    let mut found: Vec<String> = found
        .iter()
        .filter(|call| shell_calls.iter().any(|id| call["id"] == **id))
        .map(|call| {
            fact(
                call,
                &call["reaction"]["kind"],
                !call["parent_session_id"].is_null(),
            )
        })
        .collect();
    found.sort();
    expected.sort();
    assert_same(&found, &expected);
    assert_eq!(
        machine.rows("SELECT DISTINCT agent FROM incidents ORDER BY 1"),
        AGENTS
    );
}

#[test]
fn reading_in_pieces_gives_what_reading_whole_does() {
    let (machine, files) = (Machine::new(), fixtures());
    // Logs grow by pieces that end at any byte. The rest is caught half-written until the last round.
    for round in 1..=7 {
        for (place, content) in &files {
            let length = match place {
                // Gemini writes it once, before any session.
                _ if place.ends_with(".project_root") => content.len(),
                _ if place.ends_with(".jsonl") || round == 3 => content.len() * round / 7,
                _ => content.len() * (round / 7),
            };
            machine.write(place, &content[..length]);
        }
        assert!(matches!(machine.run(&["ingest"]).status, 0 | 1));
    }
    let calls =
        "SELECT agent, tool, command, outcome, output FROM tool_calls ORDER BY 1, 2, 3, 4, 5";
    let others = [
        "SELECT agent, session_id, parent_session_id FROM sessions ORDER BY 1, 2",
        "SELECT session_id, message_index, role, text FROM messages ORDER BY 1, 2",
        "SELECT agent, command, outcome, reaction_offset, reaction_kind FROM incidents ORDER BY 1, 2, 3, 4, 5",
        "SELECT agent, operation, path, bytes_before, bytes_after FROM file_operations ORDER BY 1, 2, 3, 4, 5",
    ];
    let whole = ingested();
    for sql in others.into_iter().chain([calls]) {
        assert_same(&machine.rows(sql), &whole.rows(sql));
    }
}

#[test]
fn reading_again_changes_nothing_and_the_agents_files_stay_as_they_are() {
    let machine = ingested();
    let before = machine.contents();
    assert_eq!(machine.json(&["ingest"])["files_read"], 0);
    machine.rows("UPDATE air_source SET reader_version = 0");
    let again = machine.json(&["ingest"]);
    assert!(
        again["files_read"].as_u64() > Some(50)
            && again["new_calls"] == 0
            && again["new_messages"] == 0,
        "{again}"
    );
    assert_same(&machine.contents(), &before);
    let mut files = files_in(&machine.home);
    files.retain(|(place, _)| !place.contains("/air/"));
    files.sort();
    assert!(files == fixtures());
}

#[test]
fn an_emptied_or_deleted_source_loses_nothing() {
    let machine = ingested();
    let before = machine.contents();
    fixtures()
        .iter()
        .for_each(|(place, _)| _ = machine.write(place, ""));
    machine.run(&["ingest"]);
    assert_same(&machine.contents(), &before);
    fixtures()
        .iter()
        .for_each(|(place, _)| fs::remove_file(machine.path(place)).unwrap());
    machine.ok(&["ingest"]);
    assert_same(&machine.contents(), &before);
}

#[test]
fn each_is_recognised_by_content() {
    let (machine, elsewhere) = (Machine::new(), with_fixtures());
    machine.ok(&["ingest", elsewhere.home.to_str().unwrap()]);
    let sql = "SELECT agent, command, outcome FROM incidents ORDER BY 1, 2, 3";
    assert_same(&machine.rows(sql), &ingested().rows(sql));
}

#[test]
fn fields_that_air_does_not_know_and_other_encodings_change_nothing() {
    let forms: [fn(String) -> Vec<u8>; 2] = [
        |text| {
            text.replace("\n{\"", "\n{\"future\":{\"type\":[null]},\"")
                .replace('\n', "\r\n")
                .into()
        },
        |text| {
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
    ];
    let clean = ingested().contents();
    for form in forms {
        let machine = Machine::new();
        for (place, content) in fixtures() {
            if place.ends_with(".json") || place.ends_with(".jsonl") {
                machine.write(&place, form(String::from_utf8(content).unwrap()))
            } else {
                machine.write(&place, content)
            };
        }
        machine.ok(&["ingest"]);
        assert_same(&machine.contents(), &clean);
    }
}

#[test]
fn garbage_panics_nothing() {
    let mut random = fastrand::Rng::with_seed(3);
    let values = [
        "null", "7", "-1e999", "[]", "[[null]]", "{}", "\"\"", "\"é\"", "true",
    ];
    for round in 0..6 {
        let machine = Machine::new();
        for (place, mut content) in fixtures() {
            for _ in 0..content.len() / 300 {
                let at = random.usize(..content.len());
                // Half of the rounds keep the JSON valid, and give a key a value of any type.
                match memchr::memmem::find(&content[at..], b"\":")
                    .filter(|_| round % 2 == 0 && place.contains(".json"))
                {
                    Some(colon) => {
                        _ = content.splice(
                            at + colon + 2..at + colon + 2,
                            format!("{},\"x{at}\":", values[at % values.len()]).bytes(),
                        )
                    }
                    None => content[at] = random.u8(..),
                }
            }
            machine.write(&place, content);
        }
        let ran = machine.run(&["ingest"]);
        assert!(
            matches!(ran.status, 0 | 1) && !ran.err.contains("panicked"),
            "{}",
            ran.err
        );
        machine.ok(&["report", "--no-refresh", "--all", "-o", "report.html"]);
    }
}

#[test]
fn a_database_is_read_with_its_log_by_changed_session_and_retried_when_busy() {
    let machine = ingested();
    let agent =
        rusqlite::Connection::open(machine.path(".local/share/opencode/opencode.db")).unwrap();
    let retitle = |title: &str| {
        let sql = "UPDATE session SET title = ?1, time_updated = time_updated + 1 WHERE id = (SELECT min(id) FROM session)";
        assert_eq!(agent.execute(sql, [title]).unwrap(), 1);
    };
    let titled = |title: &str| {
        machine
            .rows(&format!("SELECT 1 FROM sessions WHERE title = '{title}'"))
            .len()
    };
    retitle("Busy");
    agent.execute_batch("BEGIN EXCLUSIVE").unwrap();
    for _ in 0..2 {
        let summary = machine.json(&["ingest"]);
        assert_eq!(summary["warnings"][0]["detail"], "the database is busy");
        assert_eq!(summary["files_read"], 0);
    }
    agent.execute_batch("COMMIT").unwrap();
    machine.ok(&["ingest"]);
    assert_eq!(titled("Busy"), 1);
    // An unchanged session that was read again would get its title back.
    machine.rows("UPDATE air_session SET title = 'Untouched' WHERE agent = 'opencode'");
    let sessions = titled("Untouched");
    agent.execute_batch("PRAGMA journal_mode = WAL").unwrap();
    retitle("Only in the log");
    machine.ok(&["ingest"]);
    assert_eq!(
        (titled("Only in the log"), titled("Untouched")),
        (1, sessions - 1)
    );
}
