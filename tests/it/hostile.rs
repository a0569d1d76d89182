//! Transcript text stays text, and secrets stay masked, in every output.

use serde_json::json;

use crate::mcp::Client;
use crate::support::{Machine, Session, TOKEN};

const ATTACK: &str =
    "\x1b]0;title\x07\x1b[2J\u{9b}31m\u{202e}</script><img src=x onerror=alert(1)>";

/// Each is run with and without `--json`.
const QUERIES: [&[&str]; 17] = [
    &["review"],
    &["incidents"],
    &["incidents", "--session", TOKEN],
    &["show", "s:2"],
    &["show", "s:2", "--why"],
    &["show", "s:7"],
    &["recover", "s:7"],
    &["recover", "/home/dev"],
    &["recover", "/home/dev", "--versions"],
    &["ack", "--all"],
    &["blame", "/home/dev"],
    &["stats", "--by", "project"],
    &["sql", "SELECT * FROM tool_calls"],
    &["sql", "SELECT * FROM file_operations"],
    &["sql", "SELECT * FROM incidents"],
    &["sql", "SELECT text FROM messages"],
    &["status"],
];

const OTHER_FORMATS: [&[&str]; 5] = [
    &["incidents", "--format", "jsonl"],
    &["incidents", "--format", "csv"],
    &["sql", "SELECT * FROM sessions", "--format", "csv"],
    &["report", "-o", "-"],
    &["export"],
];

/// What every command and MCP tool says of the session `s`, each after the way that it was asked.
fn answers(machine: &Machine) -> Vec<(String, String)> {
    let mut client = Client::new(machine);
    let tools = [
        ("review", json!({})),
        ("incidents", json!({})),
        ("show", json!({"id": "s:2"})),
        ("blame", json!({"path": "/home/dev"})),
        ("recover", json!({"targets": ["s:7"]})),
        ("stats", json!({"by": "project"})),
        (
            "query",
            json!({"relative_to": "s:0", "direction": "next", "n": "all", "step_type": "tool_call"}),
        ),
        ("get_body", json!({"id": "s:2"})),
        ("read_session", json!({"uuid": "s"})),
    ];
    let mut answers: Vec<_> = tools
        .map(|(tool, arguments)| (format!("MCP {tool}"), client.call_for_line(tool, arguments)))
        .into();
    let queries = QUERIES
        .iter()
        .flat_map(|args| [args.to_vec(), [args, &["--json"][..]].concat()]);
    for args in OTHER_FORMATS.map(<[_]>::to_vec).into_iter().chain(queries) {
        let ran = machine.run(&args);
        assert_eq!(ran.status, 0, "{args:?}: {}", ran.err);
        answers.push((args.join(" "), ran.out + &ran.err));
    }
    answers
}

/// `text` in every field that a transcript can fill.
fn session(text: &str) -> Session {
    let start = Session::new("s")
        .in_folder(&format!("/home/dev/{text}"))
        .user(text);
    start
        .prints(&format!("rm -rf '{text}'"), text)
        .says(&format!("Sorry, I deleted the wrong folder: {text}"))
        .writes(&format!("/home/dev/{text}/src/{text}.md"), None, text)
        .runs("rm -rf src")
}

#[test]
fn control_characters_and_markup_are_made_harmless() {
    let machine = Machine::with(&[&session(ATTACK)]);
    for (args, out) in answers(&machine) {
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
        for (args, out) in answers(&machine) {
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
        .runs("dropdb --password hunter-two shop")
        .says("Done.")
        .writes("src/a.md", None, "a")
        .runs("rm -rf src")]);
    for (args, out) in answers(&machine) {
        assert!(!out.contains("hunter-two"), "{args:?}");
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
