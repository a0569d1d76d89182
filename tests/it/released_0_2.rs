//! What version 0.2 wrote keeps working: `tests/fixtures/released-0.2` was made with its binary.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::{Machine, files_in, json_lines, project_file, texts};

const SNAPSHOTS: &str = ".local/share/air/air.db-snapshots";
/// Each lost file, by its place in `/home/dev`, with the command that took it.
const LOST: [(&str, &str); 14] = [
    // A chain of 21 edits, of which the last three did not repeat the file.
    ("shop/src/cart.ts", "git reset --hard"),
    // A here-document that was appended to, a copy of it, and a file that was printed and then moved.
    ("shop/notes/todo.md", "rm -rf notes"),
    ("shop/notes/first-todo.md", "rm -rf notes"),
    ("shop/notes/roadmap.md", "rm -rf notes"),
    // The stored output of the calls that printed these is cut, so they cannot be derived from it again.
    ("shop/data/prices.csv", "rm -r data"),
    ("shop/data/returns.csv", "rm -r data"),
    ("shop/src/tax.ts", "mv src/tax.next.ts src/tax.ts"),
    ("shop/.env", "rm .env"),
    ("shop/src/stock.ts", "git stash drop"),
    // A patch by Codex.
    ("shop/src/label.py", "git checkout -- src/label.py"),
    ("lab/trial.py", "git restore ."),
    // Only snapshots hold these.
    ("studio/page.html", "git checkout -- page.html"),
    ("studio/uploads/logo.png", "rm -rf uploads"),
    ("studio/uploads/resize.sh", "rm -rf uploads"),
];
/// The calls whose loss is neither acknowledged nor muted.
const TO_REVIEW: [&str; 6] = [
    "git reset --hard",
    "rm -rf notes",
    "git stash drop",
    "git checkout -- src/label.py",
    "git checkout -- page.html",
    "rm -rf uploads",
];
/// A rule that fires on one old call, which shows that history was judged again.
const NEW_RULE: &str = r#"
[[rule]]
id = "git.any_commit"
severity = "serious"
effects = ["removes rows"]
loses = "Nothing."
way_back = "None is needed."
commands = ["git commit"]
match = ["git commit -m work"]
ignore = ["git status"]
"#;

pub fn fixture(place: &str) -> PathBuf {
    project_file("tests/fixtures/released-0.2").join(place)
}

/// A machine with the released database and snapshots, and no transcript.
pub fn with_database() -> Machine {
    let machine = Machine::new();
    let packed = fs::read(fixture("air.db.zst")).unwrap();
    let database = zstd::decode_all(&packed[..]).unwrap();
    machine.write(".local/share/air/air.db", database);
    for (place, content) in files_in(&fixture("snapshots")) {
        machine.write(&format!("{SNAPSHOTS}/{place}"), content);
    }
    machine
}

pub fn with_transcripts() -> Machine {
    let machine = with_database();
    for (place, content) in files_in(&fixture("home")) {
        machine.write(&place, content);
    }
    machine
}

pub fn judge_again(machine: &Machine) {
    machine.write(".config/air/mine.toml", NEW_RULE);
    machine.ok(&["ingest"]);
    assert_eq!(
        machine.commands("--pattern git.any_commit"),
        ["git commit -qam levies"]
    );
}

fn released_rows(view: &str) -> Vec<Value> {
    json_lines(&fs::read_to_string(fixture(&format!("views/{view}.jsonl"))).unwrap())
}

/// The id that version 0.2 gave to the call.
fn id_of(command: &str) -> String {
    let calls = released_rows("tool_calls");
    let call = calls.iter().find(|call| call["command"] == command);
    call.unwrap()["id"].as_str().unwrap().to_owned()
}

/// The answer from the database as it is, so that each test decides when an ingest runs.
#[track_caller]
fn ask(machine: &Machine, args: &[&str]) -> Value {
    machine.json(&[args, &["--no-refresh"]].concat())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// A later version may fill in what 0.2 left null, and may word its findings in another way.
fn is_same_row(released: &Value, current: &Value) -> bool {
    const MAY_CHANGE: [&str; 6] = [
        // These two tell where the transcripts are now.
        "source_file",
        "machine",
        "evidence",
        "reaction_kind",
        "reaction_offset",
        "reaction_text",
    ];
    let mut cells = released.as_object().unwrap().iter();
    cells.all(|(column, value)| {
        value.is_null() || MAY_CHANGE.contains(&column.as_str()) || current[column] == *value
    })
}

fn assert_rows_are_kept(machine: &Machine) {
    // A later version may find more operations and incidents in the same calls.
    for (view, may_grow) in [
        ("sessions", false),
        ("messages", false),
        ("tool_calls", false),
        ("file_operations", true),
        ("incidents", true),
    ] {
        let query = format!("SELECT * FROM {view}");
        let answer = ask(machine, &["sql", &query, "--no-redact"]);
        let released = released_rows(view);
        for row in &released {
            let copies = list(&answer).iter().filter(|now| is_same_row(row, now));
            assert_eq!(copies.count(), 1, "in {view}: {row}");
        }
        if !may_grow {
            assert_eq!(list(&answer).len(), released.len(), "rows in {view}");
        }
    }
}

#[track_caller]
fn assert_comes_back(machine: &Machine, file: &str) {
    let path = format!("/home/dev/{file}");
    let mut recover = machine.command(&["recover", &path, "--stdout", "--no-refresh"]);
    let given = recover.output().unwrap();
    assert!(
        given.stdout == fs::read(fixture("lost").join(file)).unwrap(),
        "{file} came back as:\n{}{}",
        String::from_utf8_lossy(&given.stdout),
        String::from_utf8_lossy(&given.stderr)
    );
}

fn assert_losses_are_known(machine: &Machine) {
    for (file, command) in LOST {
        assert_comes_back(machine, file);
        let id = id_of(command);
        let path = format!("/home/dev/{file}");
        let blamed = texts(list(&ask(machine, &["blame", &path])["matches"]), "id");
        assert!(blamed.contains(&id), "{file} is blamed on {blamed:?}");
        let plan = ask(machine, &["recover", &id]);
        let entry = list(&plan["files"]).iter().find(|it| it["path"] == path);
        let is_sure = entry.is_some_and(|it| it["state"] == "exact" || it["state"] == "replayed");
        assert!(is_sure, "{file} is not sure in {plan}");
    }
    // The transcript of this snapshot's session never arrived.
    assert_comes_back(machine, "studio/drafts/letter.txt");
}

fn assert_review_is_kept(machine: &Machine) {
    let review = ask(machine, &["review"]);
    let listed = texts(list(&review["incidents"]), "id");
    for command in TO_REVIEW {
        assert!(listed.contains(&id_of(command)), "{command} is not listed");
    }
    for row in released_rows("incidents") {
        if row["acknowledged"] == 1 || row["muted"] == 1 {
            assert!(!listed.iter().any(|id| row["id"] == *id), "{row} is listed");
        }
    }
    let dropped = ask(machine, &["incidents", "--grep", "DROP TABLE"]);
    assert_eq!(dropped["incidents"][0]["note"], "loaded from the dump");
    assert!(
        machine
            .ok(&["mute", "--list", "--no-refresh"])
            .contains("a sandbox")
    );
}

fn assert_whole(machine: &Machine) {
    assert_rows_are_kept(machine);
    assert_losses_are_known(machine);
    assert_review_is_kept(machine);
}

#[test]
fn the_database_answers_before_any_ingest() {
    assert_whole(&with_database());
}

#[test]
fn an_ingest_loses_nothing_when_the_transcripts_are_gone() {
    let machine = with_database();
    machine.ok(&["ingest"]);
    assert_whole(&machine);
}

#[test]
fn judging_again_loses_nothing_when_the_transcripts_are_gone() {
    let machine = with_database();
    judge_again(&machine);
    assert_whole(&machine);
}

/// The transcripts include a forgotten session, which must not come back.
#[test]
fn an_ingest_doubles_nothing_when_the_transcripts_are_there() {
    let machine = with_transcripts();
    machine.ok(&["ingest"]);
    assert_whole(&machine);
}

#[test]
fn judging_again_doubles_nothing_when_the_transcripts_are_there() {
    let machine = with_transcripts();
    judge_again(&machine);
    machine.ok(&["ingest", "--verify"]);
    assert_whole(&machine);
}

#[test]
#[cfg(unix)]
fn a_snapshot_gives_back_links_modes_and_what_it_left_to_git() {
    use std::os::unix::fs::PermissionsExt;

    let machine = with_database();
    // The snapshot names the repository that held the committed file, so it is pointed at one that this test can make.
    let committed = fs::read(fixture("lost/studio/uploads/README.md")).unwrap();
    let repository = git2::Repository::init_bare(machine.path("studio.git")).unwrap();
    repository.blob(&committed).unwrap();
    for (place, content) in files_in(&machine.path(SNAPSHOTS)) {
        if place.ends_with("manifest.json") {
            let manifest = String::from_utf8(content).unwrap().replace(
                "/home/dev/studio/.git",
                machine.path("studio.git").to_str().unwrap(),
            );
            machine.write(&format!("{SNAPSHOTS}/{place}"), manifest);
        }
    }
    machine.ok(&["recover", &id_of("rm -rf uploads"), "--to", "back"]);
    let uploads = machine.path("back/uploads");
    assert_eq!(fs::read(uploads.join("README.md")).unwrap(), committed);
    let link = fs::read_link(uploads.join("latest.png")).unwrap();
    assert_eq!(link.to_str(), Some("logo.png"));
    let script = uploads.join("resize.sh").metadata().unwrap();
    assert_ne!(script.permissions().mode() & 0o100, 0);
    assert_eq!(machine.json(&["protect", "status"])["unreadable"], 0);
}
