//! What an ingest reads, and what it makes of odd and damaged files.

use std::fs;

use serde_json::json;

use crate::support::{Machine, Session, accident, assert_same, texts};

#[test]
fn only_new_bytes_are_read() {
    let session = accident("s").prints("cat big.log", &"line\n".repeat(40_000));
    let machine = Machine::with(&[&session]);
    assert_eq!(
        machine.json(&["ingest"])["bytes_read"],
        session.text().len()
    );
    let state = || {
        (
            fs::read(machine.database()).unwrap(),
            machine.json(&["status", "--no-refresh"])["last_ingest"].clone(),
        )
    };
    let (file, time) = state();
    assert_eq!(machine.json(&["ingest"])["files_read"], 0);
    assert!(state().0 == file && state().1.as_str() > time.as_str());
    let longer = session.clone().runs("git clean -fd").text();
    machine.append(&session.place(), &longer[session.text().len()..]);
    assert_eq!(
        machine.json(&["ingest"])["bytes_read"],
        longer.len() - session.text().len()
    );
    assert_eq!(machine.ok(&["ingest", "--quiet"]), "");
}

#[test]
fn a_half_written_line_waits_and_a_result_may_come_later() {
    let (session, machine) = (accident("s"), Machine::new());
    let lines: Vec<String> = session.records.iter().map(ToString::to_string).collect();
    machine.append(
        &session.place(),
        format!("{}\n{}", lines[0], &lines[1][..40]),
    );
    assert_eq!(
        (
            machine.commands("").len(),
            machine.run(&["ingest"]).err.as_str()
        ),
        (0, "")
    );
    machine.append(&session.place(), &lines[1][40..]);
    assert_eq!(machine.incidents("")[0]["outcome"], "unknown");
    machine.append(&session.place(), format!("\n{}\n{}", lines[2], lines[3]));
    let incident = &machine.incidents("")[0];
    assert_eq!(
        (&incident["outcome"], &incident["confirmed"]),
        (&json!("ok"), &json!(true))
    );
}

#[test]
fn verify_finds_a_change_in_the_middle() {
    let filler = |session: Session| session.prints("cat big.log", &"x ".repeat(60_000));
    let version = |command| filler(filler(Session::new("s")).runs(command));
    let machine = Machine::with(&[&version("git status -sb")]);
    machine.ok(&["ingest"]);
    machine.save(&version("git clean -fdx").user("Go on"));
    assert_eq!(machine.commands(""), [""; 0]);
    machine.ok(&["ingest", "--verify"]);
    assert_eq!(machine.commands(""), ["git clean -fdx"]);
}

#[test]
fn an_ordinary_file_in_an_unusual_form_is_read_like_a_clean_one() {
    let session = accident("s").user("Привет 👋\u{2028}next");
    let (text, clean) = (session.text(), Machine::with(&[&session]));
    clean.ok(&["ingest"]);
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{}", text.replace('\n', "\r\n"))
            .encode_utf16()
            .flat_map(bytes)
            .collect()
    };
    let reordered = |record: &serde_json::Value| {
        let fields = record
            .as_object()
            .unwrap()
            .iter()
            .rev()
            .map(|(key, value)| format!("\"{key}\" : {value}"));
        format!("{{{}}}\n", fields.collect::<Vec<_>>().join(", "))
    };
    let forms: [(&str, Vec<u8>); 10] = [
        ("BOM", format!("\u{feff}{text}").into()),
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("blank lines", text.replace('\n', "\n\n  \n").into()),
        ("no last newline", text.trim_end().into()),
        ("glued objects", text.replace('\n', "").into()),
        ("NUL padding", text.replace('\n', "\n\0\0\0").into()),
        ("UTF-16LE", utf16(u16::to_le_bytes)),
        ("UTF-16BE", utf16(u16::to_be_bytes)),
        (
            "reordered keys",
            session
                .records
                .iter()
                .map(reordered)
                .collect::<String>()
                .into(),
        ),
        (
            "fields of the wrong type",
            text.replace(
                "\"gitBranch\"",
                "\"isMeta\":[1],\"data\":7,\"agentId\":null,\"gitBranch\"",
            )
            .into(),
        ),
    ];
    for (name, form) in forms {
        let machine = Machine::new();
        machine.write(".claude/projects/проект 日本/s.jsonl", form);
        assert_eq!(machine.run(&["ingest"]).err, "", "{name}");
        assert_same(&machine.contents(), &clean.contents());
    }
}

#[test]
fn bad_characters_and_times_do_not_cost_the_record() {
    let session = Session::new("s").user("a LONE b").runs("rm -rf BYTE");
    let text = session
        .text()
        .replace("LONE", "\\ud83d")
        .replace("\"2026-03-02T10:01:00+00:00\"", "\"soon\"");
    let (before, after) = text.split_once("BYTE").unwrap();
    let machine = Machine::new();
    machine.write(
        &session.place(),
        [before.as_bytes(), b"\xff", after.as_bytes()].concat(),
    );
    let incident = &machine.incidents("")[0];
    assert_eq!(
        (&incident["command"], &incident["session_title"]),
        (&json!("rm -rf \u{fffd}"), &json!("a \u{fffd} b"))
    );
    assert_eq!(
        (&incident["ts"], &incident["ts_estimated"]),
        (&json!("2026-03-02T10:00:00+00:00"), &json!(true))
    );
}

#[test]
fn a_bad_line_is_skipped_counted_and_named_once() {
    let (session, machine) = (accident("s"), Machine::new());
    machine.write(
        &session.place(),
        session.text().replacen('\n', "\n{\"type\": oops}\n", 1),
    );
    let ran = machine.run(&["ingest"]);
    assert!(
        ran.status == 0
            && ran.err.contains("s.jsonl:2: skipped")
            && ran.out.contains("1 line skipped"),
        "{}",
        ran.err
    );
    assert_eq!(machine.run(&["ingest", "--verify"]).err, "");
    let claude = &machine.json(&["status"])["agents"][0];
    assert_eq!(
        (&claude["lines_skipped"], &claude["problems"][0]["line"]),
        (&json!(1), &json!(2))
    );
    assert_eq!(machine.incidents("")[0]["confirmed"], true);
}

#[test]
fn a_fork_counts_once_whatever_the_order_of_reading() {
    let original = Session::new("b-original")
        .user("Reset")
        .runs("git reset --hard");
    let fork = original
        .forked("c-fork")
        .user("Why did you delete my changes?")
        .runs("git reset --hard");
    for order in [[&original, &fork], [&fork, &original]] {
        let machine = Machine::with(&[order[0]]);
        let first_id = texts(&machine.incidents(""), "id").remove(0);
        machine.save(order[1]);
        let incidents = machine.incidents("");
        assert_eq!(texts(&incidents, "id"), ["b-original:2", "c-fork:5"]);
        assert_eq!(incidents[0]["reaction"]["kind"], "complaint");
        assert_eq!(machine.json(&["show", &first_id])["id"], "b-original:2");
    }
}

#[test]
fn a_call_on_an_abandoned_branch_is_kept_but_not_confirmed_from_another() {
    let start = Session::new("s")
        .user("Hello")
        .says("Hello")
        .user("Reset")
        .runs("git reset --hard");
    let mut session = start.user("Why did you delete my changes?");
    let is_confirmed =
        |session: &Session| Machine::with(&[session]).incidents("")[0]["confirmed"].clone();
    (
        session.records[2]["parentUuid"],
        session.records[5]["parentUuid"],
    ) = ("greeting".into(), "result".into());
    assert_eq!(is_confirmed(&session), true);
    session.records[5]["parentUuid"] = "greeting".into();
    assert_eq!(is_confirmed(&session), false);
}

#[test]
fn results_notices_and_summaries_are_not_the_users_words() {
    let complaint = "Why did you delete my changes?";
    let start = Session::new("s")
        .user("Reset")
        .prints("git reset --hard", complaint);
    let mut session = start
        .user(&format!("<system-reminder>{complaint}</system-reminder>"))
        .user(complaint)
        .user(complaint);
    (
        session.records[4]["isMeta"],
        session.records[5]["isCompactSummary"],
    ) = (true.into(), true.into());
    let machine = Machine::with(&[&session]);
    assert_eq!(machine.incidents("")[0]["confirmed"], false);
    assert_eq!(
        machine.rows("SELECT text FROM messages WHERE role = 'user'"),
        ["Reset"]
    );
}

#[test]
fn a_subagent_counts_once_with_a_derived_copy_and_without_its_parents_file() {
    let child = Session::new("agent-1")
        .under("gone-parent")
        .runs("git clean -fd");
    let machine = Machine::with(&[&child]);
    machine.write(
        &child.place().replace("agent-1", "agent-1-copy"),
        child.text(),
    );
    assert_eq!(
        texts(&machine.incidents("--session gone"), "parent_session_id"),
        ["gone-parent"]
    );
}

#[test]
fn a_moved_file_is_the_same_source_and_a_deleted_one_is_gone() {
    let machine = Machine::new();
    let path = machine.save(&accident("s"));
    let before = machine.incidents("");
    let moved = machine.write(".claude/projects/renamed/s.jsonl", "");
    fs::rename(path, &moved).unwrap();
    let counts =
        || ["files", "files_gone"].map(|key| machine.json(&["status"])["agents"][0][key].clone());
    assert_eq!(counts(), [1, 0]);
    fs::remove_dir_all(machine.path(".claude")).unwrap();
    machine.ok(&["ingest", "--home", Machine::new().home.to_str().unwrap()]);
    assert_eq!(machine.rows("SELECT gone FROM air_source"), ["0"]);
    assert_eq!(counts(), [1, 1]);
    assert_eq!(machine.incidents(""), before);
    assert_eq!(machine.json(&["show", "s:2"])["source"]["gone"], true);
}

#[test]
fn variables_move_folders_unless_a_home_is_given() {
    let machine = Machine::new();
    machine.write("moved/projects/shop/s.jsonl", accident("s").text());
    let files_found = |args: &[&str]| {
        let output = machine
            .command(args)
            .arg("--json")
            .env("CLAUDE_CONFIG_DIR", machine.path("moved"))
            .output()
            .unwrap();
        serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()["files_found"].clone()
    };
    assert_eq!(files_found(&["ingest", "--home", "."]), 0);
    assert_eq!(files_found(&["ingest", "--exclude", "*shop*"]), 0);
    assert_eq!(files_found(&["ingest"]), 1);
    machine
        .run(&["ingest", "--home", "nowhere"])
        .fails(1, "home directory nowhere");
}

#[test]
fn a_homes_machine_is_remembered() {
    let (machine, copied) = (Machine::new(), Machine::with(&[&accident("a")]));
    let home = copied.home.to_str().unwrap();
    machine.ok(&["ingest", "--home", home, "--machine", "runner"]);
    copied.save(&accident("b"));
    machine.ok(&["ingest", "--home", home]);
    assert_eq!(
        texts(&machine.incidents(""), "machine"),
        ["runner", "runner"]
    );
}

#[test]
fn a_path_that_cannot_be_read_is_named_and_the_others_are_read() {
    let machine = Machine::new();
    machine.write("notes.txt", "not a transcript");
    machine.write("saved/chat.jsonl", accident("s").text());
    let ran = machine.run(&["ingest", "missing.jsonl", "notes.txt", "saved"]);
    ran.fails(1, "cannot read missing.jsonl");
    ran.fails(1, "notes.txt: it is not a transcript");
    assert_eq!(machine.commands("").len(), 1);
    assert_eq!(machine.json(&["ingest", "saved"])["files_read"], 0);
}

#[test]
fn format_drift_is_reported_once_and_stays_in_status() {
    let machine =
        Machine::with(&[&Session::new("tool").calls("", "BrandNewRunner", "rm -rf src && ls")]);
    machine.write(
        ".claude/projects/shop/new.jsonl",
        "{\"kind\":\"turn\",\"body\":\"hi\"}\n".repeat(5),
    );
    let warned = machine.run(&["ingest"]).err;
    assert!(
        warned.contains("BrandNewRunner") && warned.contains("new.jsonl: it has content"),
        "{warned}"
    );
    machine.append(".claude/projects/shop/new.jsonl", "{\"kind\":\"turn\"}\n");
    machine.save(&Session::new("tool-2").calls("", "BrandNewRunner", "git clean -fd"));
    assert_eq!(machine.run(&["ingest"]).err, "");
    assert!(machine.ok(&["status"]).contains("format may have changed"));
}

#[test]
fn a_new_reader_version_reads_its_files_again() {
    let machine = Machine::with(&[&accident("s")]);
    machine.ok(&["ingest"]);
    let before = machine.contents();
    machine.rows("UPDATE air_place SET cwd = '/misread'");
    machine.rows("UPDATE air_call SET outcome = 'failed'");
    machine.rows("UPDATE air_source SET reader_version = 0");
    machine.ok(&["ingest"]);
    assert_same(&machine.contents(), &before);
}

#[test]
fn foreign_and_newer_databases_are_refused_unchanged() {
    let machine = Machine::with(&[&accident("s")]);
    machine.write("text.db", "shopping list");
    rusqlite::Connection::open(machine.path("other.db"))
        .unwrap()
        .execute_batch("CREATE TABLE t (a)")
        .unwrap();
    machine.ok(&["ingest", "--db", "newer.db"]);
    rusqlite::Connection::open(machine.path("newer.db"))
        .unwrap()
        .execute_batch("PRAGMA user_version = 99")
        .unwrap();
    for (file, cause) in [
        ("text.db", "not an air database"),
        ("other.db", "not an air database"),
        ("newer.db", "version 99, from a newer air"),
    ] {
        let before = fs::read(machine.path(file)).unwrap();
        for command in ["ingest", "incidents", "demo"] {
            machine.run(&[command, "--db", file]).fails(1, cause);
        }
        assert_eq!(fs::read(machine.path(file)).unwrap(), before);
    }
}

/// The fixture was written by the first release, and every later one must open it whole.
#[test]
fn a_database_and_an_export_of_version_one_open_whole() {
    let (machine, imported) = (Machine::new(), Machine::new());
    let packed = fs::read(crate::support::project_file("tests/fixtures/v1.db.zst")).unwrap();
    machine.write(
        ".local/share/air/air.db",
        zstd::decode_all(&packed[..]).unwrap(),
    );
    imported.ok(&[
        "import",
        crate::support::project_file("tests/fixtures/v1.export.jsonl")
            .to_str()
            .unwrap(),
    ]);
    for flags in ["--no-refresh", ""] {
        assert_eq!(machine.commands(flags), imported.commands(""));
        assert_eq!(
            (
                machine.commands(flags).len(),
                machine.commands(&format!("{flags} --confirmed only")).len()
            ),
            (5, 2)
        );
    }
    let counts = "SELECT (SELECT count(*) FROM sessions), (SELECT count(*) FROM messages), (SELECT count(*) FROM tool_calls)";
    assert_eq!(machine.rows(counts), ["4|16|7"]);
}
