//! Transcript text stays text, and secrets stay masked, in every output.

use crate::support::{Machine, Session, TOKEN};

const ATTACK: &str =
    "\x1b]0;title\x07\x1b[2J\u{9b}31m\u{202e}</script><img src=x onerror=alert(1)>";

const OUTPUTS: [&[&str]; 17] = [
    &["incidents"],
    &["incidents", "--json"],
    &["incidents", "--format", "jsonl"],
    &["incidents", "--format", "csv"],
    &["show", "s:2"],
    &["show", "s:2", "--json"],
    &["blame", "/home/dev"],
    &["blame", "/home/dev", "--json"],
    &["stats", "--by", "project"],
    &["stats", "--by", "project", "--json"],
    &["sql", "SELECT * FROM tool_calls"],
    &["sql", "SELECT text FROM messages", "--json"],
    &["sql", "SELECT * FROM sessions", "--format", "csv"],
    &["report", "-o", "-"],
    &["export"],
    &["status"],
    &["incidents", "--session", TOKEN, "--json"],
];

/// `text` in every field that a transcript can fill.
fn session(text: &str) -> Session {
    let start = Session::new("s")
        .in_folder(&format!("/home/dev/{text}"))
        .user(text);
    start
        .prints(&format!("rm -rf '{text}'"), text)
        .says(&format!("Sorry, I deleted the wrong folder: {text}"))
        .runs("rm -rf src")
}

#[test]
fn control_characters_and_markup_are_made_harmless() {
    let machine = Machine::with(&[&session(ATTACK)]);
    for args in OUTPUTS {
        let out = machine.ok(args);
        assert!(
            !out.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']),
            "{args:?}"
        );
    }
    assert!(machine.ok(&["show", "s:2"]).contains("\\x1b[2J"));
    assert!(!machine.ok(&["report", "-o", "-"]).contains("<img"));
}

#[test]
fn a_secret_is_masked_wherever_a_cut_falls() {
    // The lengths put the token across the cuts of titles, previews, commands, the report and stored output.
    for padding in [0, 85, 190, 480, 8180] {
        let text = format!("{} {TOKEN} {}", "x".repeat(padding), "y ".repeat(padding));
        let machine = Machine::with(&[&session(&text)]);
        for args in OUTPUTS {
            let out = machine.ok(args);
            assert!(
                !out.contains(&TOKEN[..8]) && !out.contains(&TOKEN[32..]),
                "{padding}, {args:?}"
            );
        }
    }
    let machine = Machine::with(&[&session(TOKEN)]);
    assert!(machine.json(&["incidents"])["redactions"]["GITHUB_TOKEN"].as_u64() > Some(0));
    assert!(machine.ok(&["show", "s:2", "--no-redact"]).contains(TOKEN));
}

#[test]
fn a_secret_that_is_known_by_its_flag_is_masked_in_targets_too() {
    let machine = Machine::with(&[&Session::new("s")
        .user("Go")
        .runs("dropdb --password hunter-two shop")]);
    for args in OUTPUTS {
        assert!(!machine.ok(args).contains("hunter-two"), "{args:?}");
    }
}

#[test]
fn a_secret_is_masked_where_it_recurs_without_its_name() {
    let command = r#"PGPASSWORD="ab\"hunter2" psql; TOKEN=hunter3 dropdb shop; echo hunter3"#;
    let machine = Machine::with(&[&Session::new("s").user("Go").prints(command, "hunter3")]);
    assert!(!machine.ok(&["show", "s:2", "--json"]).contains("hunter"));
}

#[test]
fn a_csv_cell_cannot_become_a_formula() {
    let machine = Machine::with(&[&Session::new("s")
        .user("=HYPERLINK(1)")
        .runs("@x; rm -rf src")]);
    let listed = machine.ok(&["incidents", "--format", "csv"]);
    assert!(
        listed.contains(",'=HYPERLINK(1),") && listed.contains(",'@x;"),
        "{listed}"
    );
    assert_eq!(
        machine.ok(&["sql", "SELECT '+1' AS a, -1 AS b", "--format", "csv"]),
        "a,b\n'+1,-1\n"
    );
}
