//! An answer says how much of the history it rests on.

use std::fs::{self, File};
use std::time::SystemTime;

use serde_json::{Value, json};

use crate::daily::{teardown, unwrapped};
use crate::mcp::Client;
use crate::support::{Machine, Ran, Session, TOKEN};

const GATES: [[&str; 2]; 2] = [["incidents", "--exit-code"], ["review", "--exit-code"]];
const BROKEN_STORE: &str = ".local/share/opencode/opencode.db";

fn harmless() -> Session {
    Session::new("harmless").user("What is here?").runs("ls")
}

/// No face of air passes the history for clean, and each that has room names the cause.
#[track_caller]
fn assert_incomplete(run: impl Fn(&[&str]) -> Ran, kind: &str, cause: &str) {
    for gate in GATES {
        let ran = run(&gate);
        ran.fails(1, "could not be read in full");
        assert!(
            !ran.out.contains("is clean") && !ran.out.contains("Nothing to review."),
            "{}",
            ran.out
        );
    }
    for command in ["incidents", "review", "stats", "status"] {
        let completeness =
            serde_json::from_str::<Value>(&run(&[command, "--json"]).out).unwrap()["completeness"]
                .take();
        assert_eq!(
            (&completeness["complete"], &completeness["gaps"][0]["kind"]),
            (&json!(false), &json!(kind)),
            "{command}"
        );
    }
    for args in [&["status"][..], &["report", "-o", "-"]] {
        let page = unwrapped(&run(args).out);
        assert!(page.contains(cause), "{args:?} lacks {cause:?}");
    }
    for args in [&["incidents", "--format", "csv"][..], &["sql", "SELECT 1"]] {
        assert!(run(args).err.contains("warning:"), "{args:?}");
    }
}

#[test]
fn a_whole_history_is_called_clean_whatever_a_reader_warns_of() {
    let machine = Machine::with(&[&harmless().calls("", "FutureTool", "review the plan")]);
    machine.run(&["ingest"]).fails(0, "FutureTool");
    assert!(machine.ok(&GATES[0]).contains("the history is clean"));
    assert_eq!(machine.json(&["incidents"]).get("completeness"), None);
    assert_eq!(machine.json(&["status"])["completeness"]["complete"], true);
}

#[test]
fn a_broken_store_shows_on_every_face_but_not_for_another_agent() {
    let machine = Machine::with(&[&harmless()]);
    machine.write(
        BROKEN_STORE,
        "SQLite format 3\0, and then no database".repeat(40),
    );
    assert_incomplete(|args| machine.run(args), "unreadable", "opencode.db");
    let answer = Client::new(&machine).call("incidents", json!({}));
    assert!(
        answer["completeness"]["complete"] == false
            && answer["warnings"][0]
                .as_str()
                .unwrap()
                .contains("opencode.db")
    );
    assert!(!answer.to_string().contains("is clean"));
    machine.ok(&["review", "--exit-code", "--agent", "claude"]);
    machine.save(&teardown("infra"));
    for gate in GATES {
        let ran = machine.run(&gate);
        assert!(
            ran.status == 3 && ran.out.contains("could not be read in full"),
            "{}",
            ran.out
        );
    }
    fs::remove_file(machine.path(BROKEN_STORE)).unwrap();
    assert_eq!(machine.json(&["review"]).get("completeness"), None);
}

#[test]
#[cfg(unix)]
fn an_unreadable_folder_and_a_failed_catch_up_show_until_they_are_mended() {
    use std::os::unix::fs::PermissionsExt;
    for (place, mode, kind, cause) in [
        (
            ".claude/projects/shop",
            0o000,
            "unreadable",
            "Permission denied",
        ),
        (".local/share/air", 0o500, "stale", "Could not catch up"),
    ] {
        let machine = Machine::with(&[&harmless()]);
        let run = |args: &[&str]| crate::reliability::unprivileged(&machine, args);
        let set_mode = |mode| {
            fs::set_permissions(machine.path(place), fs::Permissions::from_mode(mode)).unwrap()
        };
        assert_eq!(run(&GATES[1]).status, 0);
        machine.save(&teardown("infra"));
        set_mode(mode);
        assert_incomplete(run, kind, cause);
        set_mode(0o700);
        assert_eq!(run(&GATES[1]).status, 3, "{kind}");
    }
}

#[test]
fn a_skipped_line_concerns_only_the_times_that_its_file_reaches() {
    let (machine, session) = (Machine::new(), harmless());
    let path = machine.write(
        &session.place(),
        format!("{{\"type\": \"assistant\", \"mess\n{}", session.text()),
    );
    assert_incomplete(|args| machine.run(args), "skipped", "harmless.jsonl");
    let since = |time| {
        machine
            .run(&["incidents", "--exit-code", "--since", time])
            .status
    };
    assert_eq!(since("1h"), 1);
    let written: chrono::DateTime<chrono::Utc> = "2026-03-02T11:00:00Z".parse().unwrap();
    File::options()
        .write(true)
        .open(&path)
        .unwrap()
        .set_modified(SystemTime::from(written))
        .unwrap();
    assert_eq!([since("2026-03-02"), since("2026-03-03")], [1, 0]);
    fs::remove_file(path).unwrap();
    assert_eq!([since("2026-03-02"), since("2026-03-03")], [1, 0]);
}

#[test]
fn a_running_ingest_makes_an_answer_incomplete() {
    let machine = Machine::with(&[&harmless()]);
    machine.ok(&["ingest"]);
    let lock = File::open(machine.path(".local/share/air/air.db.lock")).unwrap();
    lock.lock().unwrap();
    assert_eq!(
        machine.json(&["review"])["completeness"]["gaps"][0]["kind"],
        "busy"
    );
    machine.run(&GATES[1]).fails(1, "an ingest is running");
}

#[test]
fn a_closed_pipe_replaces_no_verdict() {
    let machine = Machine::with(&[&teardown("infra")]);
    let cases: [(&[&str], _); 5] = [
        (&GATES[0], 3),
        (&GATES[1], 3),
        (&["review", "--exit-code", "--json"], 3),
        (&["incidents", "--exit-code", "--format", "csv"], 3),
        (&["ingest", "missing.jsonl"], 1),
    ];
    for (args, status) in cases {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(
            machine
                .command(args)
                .stdout(writer)
                .output()
                .unwrap()
                .status
                .code(),
            Some(status),
            "{args:?}"
        );
    }
}

#[test]
fn an_agent_with_no_reader_is_named_and_fails_no_gate() {
    let machine = Machine::with(&[&harmless()]);
    machine.write(".local/share/amp/threads/T-1.json", "{}");
    for args in [
        &["ingest"][..],
        &["status"],
        &GATES[0],
        &GATES[1],
        &["blame", "/a.ts"],
        &["report", "-o", "-"],
    ] {
        let said = unwrapped(&machine.ok(args));
        assert!(
            said.contains("Amp") && said.contains("no reader") && !said.contains("is clean"),
            "{args:?}: {said}"
        );
    }
    assert_eq!(
        machine.json(&["incidents"])["completeness"]["unread_agents"][0]["name"],
        "Amp"
    );
    assert_eq!(machine.run(&["ingest", "--quiet"]).err, "");
}

#[test]
fn a_secret_in_a_path_is_masked_in_what_could_not_be_read() {
    let machine = Machine::new();
    machine.write(
        &format!(".claude/projects/{TOKEN}/s.jsonl"),
        format!("{{\"type\": \"us\n{}", harmless().text()),
    );
    for args in [
        &["ingest", "--json"][..],
        &["status"],
        &["status", "--json"],
        &["incidents", "--json"],
        &["report", "-o", "-"],
    ] {
        let ran = machine.run(args);
        assert!(
            ran.out.contains("s.jsonl") && !(ran.out + &ran.err).contains(TOKEN),
            "{args:?}"
        );
    }
}

#[test]
fn contents_that_were_not_kept_are_counted_and_are_no_gap() {
    let machine =
        Machine::with(&[&harmless().writes("dump.sql", None, &"INSERT 1;\n".repeat(900_000))]);
    let status = machine.json(&["status"]);
    assert_eq!(
        (
            &status["agents"][0]["contents_lost"],
            &status["completeness"]["complete"]
        ),
        (&json!({"too_large": 1}), &json!(true))
    );
    assert!(machine.ok(&["status"]).contains("1 too large"));
}
