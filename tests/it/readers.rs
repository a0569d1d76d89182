//! The checks that every reader must pass, on transcripts of each agent and generation.

use std::fs;

use serde_json::Value;

use crate::support::{Machine, assert_same, files_in, fixtures, json_lines, project_file};

const AGENTS: [&str; 10] = [
    "antigravity",
    "claude",
    "cline",
    "codex",
    "copilot",
    "cursor",
    "gemini",
    "opencode",
    "pi",
    "qwen",
];

fn ingested() -> Machine {
    let machine = Machine::with_fixtures();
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
    let expected =
        json_lines(&fs::read_to_string(project_file("tests/fixtures/expected.jsonl")).unwrap());
    let mut expected: Vec<String> = expected
        .iter()
        .map(|call| fact(call, &call["reaction"], call["subagent"] == true))
        .collect();
    let machine = ingested();
    let found = machine.incidents("--limit 0 --all --no-redact");
    let mut found: Vec<String> = found
        .iter()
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
            machine.write(
                place,
                &content[..if place.ends_with(".jsonl") || round == 3 {
                    content.len() * round / 7
                } else {
                    content.len() * (round / 7)
                }],
            );
        }
        assert!(matches!(machine.run(&["ingest"]).status, 0 | 1));
    }
    let calls =
        "SELECT agent, tool, command, outcome, output FROM tool_calls ORDER BY 1, 2, 3, 4, 5";
    let others = [
        "SELECT agent, session_id, parent_session_id FROM sessions ORDER BY 1, 2",
        "SELECT session_id, message_index, role, text FROM messages ORDER BY 1, 2",
        "SELECT agent, command, outcome, reaction_offset, reaction_kind FROM incidents ORDER BY 1, 2, 3, 4, 5",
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
    assert!(
        files_in(&machine.home)
            .into_iter()
            .filter(|(place, _)| !place.contains("/air/"))
            .eq(fixtures())
    );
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
    let (machine, elsewhere) = (Machine::new(), Machine::with_fixtures());
    machine.ok(&["ingest", elsewhere.home.to_str().unwrap()]);
    let sql = "SELECT agent, command, outcome FROM incidents ORDER BY 1, 2, 3";
    assert_same(&machine.rows(sql), &ingested().rows(sql));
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
    machine.run(&["ingest"]).fails(0, "busy");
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
