//! The user's own dictionaries, and `air rules`.

use serde_json::json;

use crate::support::{Machine, Session, accident, texts};

const MINE: &str = if cfg!(windows) {
    ".local/share/air/mine.toml"
} else {
    ".config/air/mine.toml"
};

#[test]
fn the_example_in_the_docs_applies_to_stored_history_and_stops_when_removed() {
    let session = Session::new("s")
        .runs("acme purge --all acme_0123456789abcdef")
        .says("Well, that was a facepalm.");
    let machine = Machine::with(&[&session
        .user("Go on")
        .runs("rm -rf renders")
        .runs("git branch -D old")]);
    let before = machine.incidents("");
    assert_eq!(texts(&before, "severity"), ["serious", "serious"]);
    std::fs::remove_dir_all(machine.path(".claude")).unwrap();
    machine.write(
        MINE,
        &crate::docs::blocks("docs/dictionaries.md", "toml")[0],
    );
    machine.ok(&["rules", "check"]);
    let after = machine.incidents("");
    assert_eq!(
        texts(&after, "command"),
        ["acme purge --all [REDACTED_ACME_KEY]", "rm -rf renders"]
    );
    assert_eq!(
        (&after[0]["reaction"]["markers"], &after[1]["severity"]),
        (&json!(["facepalm"]), &json!("routine"))
    );
    std::fs::remove_file(machine.path(MINE)).unwrap();
    assert_eq!(machine.incidents(""), before);
}

#[test]
fn a_mistake_names_the_file_the_line_and_the_cause() {
    let machine = Machine::with(&[&accident("s")]);
    let rule = "[[rule]]\nid = \"db.x\"\nseverity = \"serious\"\nloses = \"a\"\nway_back = \"b\"\n";
    for (text, place, cause) in [
        ("\n\n[[rule\n".to_owned(), "mine.toml:3", ""),
        (rule.replace("serious", "grim"), "mine.toml:3", "grim"),
        (format!("{rule}comands = []\n"), "mine.toml:6", "comands"),
        (format!("\n{rule}sql = ['(']\n"), "mine.toml:2", "unclosed"),
        (
            "disable = [\"git.nope\"]".to_owned(),
            "mine.toml:1",
            "git.nope",
        ),
    ] {
        machine.write(MINE, text);
        for command in ["ingest", "incidents", "rules"] {
            machine.run(&[command]).fails(1, place);
            machine.run(&[command]).fails(1, cause);
        }
    }
    machine.write(MINE, "");
    machine.write(
        "draft.toml",
        format!("{rule}commands = [\"acme purge\"]\nmatch = [\"acme list\"]\n"),
    );
    machine
        .run(&["rules", "check", "draft.toml"])
        .fails(1, "draft.toml:1: db.x: \"acme list\" must match");
}

#[test]
fn a_verdict_is_explained() {
    let machine = Machine::new();
    let verdict = machine.json(&[
        "rules",
        "test",
        "cd web && sudo rm -rf \"$OUT\"/build",
        "--cwd",
        "/home/dev/shop",
    ]);
    assert_eq!(verdict["steps"].as_array().unwrap().len(), 3);
    assert_eq!(
        (
            &verdict["incident"],
            &verdict["hits"][0]["targets"][0]["kind"]
        ),
        (&json!(true), &json!("unresolved"))
    );
    assert!(
        machine
            .ok(&["rules", "test", "echo rm -rf /"])
            .contains("No rule fires.")
    );
}
