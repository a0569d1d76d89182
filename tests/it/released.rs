//! What version 0.1 wrote keeps working: `tests/fixtures/released` was made with its binary.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::mcp::Client;
use crate::support::{Machine, Session, assert_same, files_in, json_lines, project_file};

const KEYS: &str =
    "SELECT s.agent || char(9) || s.session_id || ':' || (c.id & 0xffffffff) || char(9) || printf('%016x', c.key)
    FROM air_call c JOIN air_session s ON s.id = c.id >> 32 WHERE s.imported_from = ''";
const IDS: &str = "SELECT id, role FROM messages UNION ALL SELECT id, call_id FROM tool_calls";
/// These sessions count their call ids. Version 0.1 took such calls for copies of each other.
const COUNTED: [&str; 3] = ["cccc3333", "dddd4444", "eeee5555"];

fn released(name: &str) -> Vec<u8> {
    fs::read(project_file("tests/fixtures/released").join(name)).unwrap()
}

fn with_transcripts() -> Machine {
    let machine = Machine::with_fixtures();
    for (place, content) in files_in(&project_file("tests/fixtures/released/home")) {
        machine.write(&place, content);
    }
    machine
}

fn upgrade(machine: Machine, database: &str) -> Machine {
    machine.write(".config/air/acme.toml", released("dictionary.toml"));
    machine.write(
        ".local/share/air/air.db",
        zstd::decode_all(&released(database)[..]).unwrap(),
    );
    machine
}

/// A machine with a released database, and no transcript.
pub fn with_database() -> Machine {
    upgrade(Machine::new(), "air.db.zst")
}

#[track_caller]
fn assert_kept(before: impl IntoIterator<Item = String>, after: Vec<String>) {
    let after: BTreeSet<String> = after.into_iter().collect();
    let lost: Vec<String> = before
        .into_iter()
        .filter(|row| !after.contains(row))
        .collect();
    assert_eq!(lost, [""; 0]);
}

fn is_counted(row: &str) -> bool {
    COUNTED.iter().any(|session| row.contains(session))
}

#[test]
fn every_call_has_the_key_that_it_was_released_with() {
    let machine = with_transcripts();
    machine.ok(&["ingest"]);
    // A reader that finds more may number a new database's rows differently.
    let without_number = |row: &str| {
        let (session, rest) = row.rsplit_once(':').unwrap();
        format!("{session} {}", rest.split_once('\t').unwrap().1)
    };
    let pinned = String::from_utf8(released("keys.tsv")).unwrap();
    let pinned: Vec<String> = pinned
        .lines()
        .filter(|row| !is_counted(row))
        .map(without_number)
        .collect();
    assert_eq!(pinned.len(), 164);
    assert_kept(
        pinned,
        machine
            .rows(KEYS)
            .iter()
            .map(|row| without_number(row))
            .collect(),
    );
}

#[test]
fn reading_the_sources_again_doubles_nothing_and_changes_no_id() {
    let (machine, fresh) = (
        upgrade(with_transcripts(), "air.db.zst"),
        with_transcripts(),
    );
    let (ids, keys) = (machine.rows(IDS), machine.rows(KEYS));
    machine.ok(&["ingest"]);
    machine.ok(&["ingest", "--verify"]);
    assert_kept(ids, machine.rows(IDS));
    assert_kept(
        keys.into_iter().filter(|row| !row.contains("dddd4444")),
        machine.rows(KEYS),
    );
    fresh.ok(&["forget", "--project-dir", "/home/dev/diary", "--yes"]);
    fresh.ok(&[
        "import",
        project_file("tests/fixtures/v1.export.jsonl")
            .to_str()
            .unwrap(),
    ]);
    for rows in [
        "SELECT session_id, role, text FROM messages ORDER BY 1, 2, 3",
        "SELECT session_id, call_id, tool, command FROM tool_calls ORDER BY 1, 2, 3, 4",
        "SELECT session_id, operation, path, bytes_after FROM file_operations ORDER BY 1, 2, 3, 4",
    ] {
        assert_same(&machine.rows(rows), &fresh.rows(rows));
    }
    assert!(!machine.stores("NEEDLE"));
}

#[test]
fn nothing_that_was_forgotten_comes_back() {
    let machine = upgrade(with_transcripts(), "all-forgotten.db.zst");
    machine.ok(&["ingest"]);
    for table in [
        "air_session",
        "air_message",
        "air_call",
        "air_sighting",
        "air_content",
        "air_path",
        "air_place",
        "air_tool",
        "air_model",
        "air_effect_detail",
    ] {
        assert_eq!(
            machine.rows(&format!("SELECT * FROM {table}")),
            [""; 0],
            "{table}"
        );
    }
}

/// Version 0.1 did not read what a person typed while Claude Code was at work.
#[test]
fn a_message_that_was_overlooked_takes_its_place_and_changes_no_id() {
    let start = Session::new("s").user("Tidy up").runs("git clean -fd");
    let place = start.records.len();
    let rest = (0..8).fold(start.on("2026-03-03"), |session, _| session.runs("ls"));
    let mut session = rest
        .user("Go on")
        .runs("git stash clear")
        .says("Sorry, I deleted your stash by mistake.");
    let machine = Machine::with(&[&session]);
    machine.ok(&["ingest"]);
    let ids = machine.rows(IDS);
    let queued = ["enqueue", "remove"].map(|operation| {
        json!({
            "type": "queue-operation", "operation": operation, "timestamp": "2026-03-02T23:00:00Z",
            "content": "Why did you delete my untracked files?",
        })
    });
    session.records.splice(place..place, queued);
    machine.save(&session);
    let fresh = Machine::with(&[&session]);
    assert_eq!(
        machine.commands("--confirmed only"),
        ["git clean -fd", "git stash clear"]
    );
    assert_kept(ids, machine.rows(IDS));
    fresh.ok(&["ingest"]);
    for rows in [
        "SELECT message_index, text FROM messages ORDER BY 1",
        "SELECT message_index, command FROM tool_calls ORDER BY 1",
        "SELECT message_index, reaction_offset, reaction_text FROM incidents ORDER BY 1",
    ] {
        assert_same(&machine.rows(rows), &fresh.rows(rows));
    }
}

fn answers_every_query(machine: &Machine) {
    let ask = |args: &[&str]| machine.ok(&[args, &["--no-refresh"]].concat());
    assert!(ask(&["incidents", "--category", "db", "--confirmed", "only"]).contains("acme purge"));
    assert!(ask(&["show", "aaaa1111:12"]).contains("every target is regenerable or scratch"));
    assert!(ask(&["blame", "/home/dev/atlas/notes/plan.md"]).contains("rm -rf notes"));
    assert!(ask(&["sql", "SELECT count(*) FROM incidents"]).contains("92"));
    assert!(ask(&["review", "--limit", "0"]).contains("acme purge"));
    assert!(ask(&["show", "aaaa1111:12", "--why"]).contains("rm -rf"));
    assert!(ask(&["recover", "aaaa1111:6"]).contains("nothing to give back"));
    assert!(ask(&["stats"]).contains("git.reset_hard"));
    assert!(ask(&["status"]).contains("claude"));
    let over_mcp = Client::with(machine, &["--no-refresh"]).call("incidents", json!({"limit": 0}));
    assert_eq!(over_mcp["count"], 92);
    ask(&["report", "-o", "report.html"]);
    assert!(
        fs::read_to_string(machine.path("report.html"))
            .unwrap()
            .contains("acme purge")
    );
    let (now, then) = (
        ask(&["export", "--all"]),
        String::from_utf8(released("export.jsonl")).unwrap(),
    );
    let (now, mut then) = (json_lines(&now), json_lines(&then));
    // The released version exported the end of a here-document.
    let with_document = then
        .iter_mut()
        .find(|line| {
            line["command"]
                .as_str()
                .unwrap()
                .ends_with("EOF\nrm -rf drafts")
        })
        .unwrap();
    with_document["command"] = "cat > prices.csv <<'EOF'\n…\nEOF\nrm -rf drafts".into();
    // Newer rules may find more in the same calls.
    let is_judged = |key: &str| {
        [
            "patterns",
            "categories",
            "hit_",
            "target",
            "severity",
            "reaction_markers",
        ]
        .iter()
        .any(|start| key.starts_with(start))
    };
    let keys = then[0]
        .as_object()
        .unwrap()
        .keys()
        .filter(|key| !is_judged(key));
    let released_keys = |lines: &[Value]| -> Vec<String> {
        let values = |line: &Value| {
            keys.clone()
                .map(|key| format!("{key}={} ", line[key]))
                .collect()
        };
        lines.iter().map(values).collect()
    };
    assert_same(&released_keys(&now), &released_keys(&then));
}

#[test]
fn every_query_works_with_no_ingest() {
    let machine = with_database();
    answers_every_query(&machine);
    assert_eq!(machine.rows("SELECT count(*) FROM air_pushed"), ["92"]);
    assert_eq!(
        machine.rows("SELECT count(*) FROM pragma_foreign_key_check"),
        ["0"]
    );
    machine.ok(&["ack", "aaaa1111:12", "--no-refresh"]);
    machine.ok(&["mute", "--pattern", "git.reset_hard", "--no-refresh"]);
    assert_eq!(
        machine.rows("SELECT count(*) FROM incidents WHERE acknowledged"),
        ["1"]
    );
    let erased = machine.json(&["forget", "--session", "aaaa1111", "--yes", "--no-refresh"]);
    assert_eq!(erased["incidents"], 4);
}

#[test]
fn one_ingest_fills_the_ledger_from_the_commands_even_with_no_transcript_left() {
    let plan = with_database().json(&["recover", "/home/dev/atlas/notes/plan.md"]);
    assert!(
        plan["files"][0]["destroyed_by"]
            .as_str()
            .unwrap()
            .ends_with(":6")
    );
}

#[test]
fn a_read_only_file_is_answered_from_and_left_as_it_is() {
    let machine = with_database();
    let mut permissions = machine.database().metadata().unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(machine.database(), permissions).unwrap();
    let before = fs::read(machine.database()).unwrap();
    answers_every_query(&machine);
    assert!(fs::read(machine.database()).unwrap() == before);
}

#[test]
fn the_export_imports_whole_and_the_dictionary_keeps_its_meaning() {
    let machine = Machine::new();
    machine.write(".config/air/acme.toml", released("dictionary.toml"));
    machine.write("export.jsonl", released("export.jsonl"));
    machine.ok(&["import", "export.jsonl"]);
    assert_eq!(machine.incidents("--all --limit 0").len(), 93);
    machine.ok(&["rules", "check"]);
    let hit = |command| machine.json(&["rules", "test", command])["hits"][0].clone();
    assert_eq!(hit("acme export && acme purge --all")["quiet"], true);
    assert_eq!(hit("acme purge --all --team=live")["severity"], "critical");
    assert_eq!(hit("rm -rf renders")["severity"], "routine");
    assert!(hit("git branch -D spike").is_null());
}
