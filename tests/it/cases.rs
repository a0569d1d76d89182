//! Detection on the model-labelled cases in `tests/cases`. The rules were tuned on them, so they guard against
//! regressions and say nothing of accuracy.

use std::collections::HashMap;

use serde_json::Value;

use crate::support::{Machine, Session, json_lines, project_file};

/// Each case with the incident of its first call, if that has one.
fn judged(file: &str, session: impl Fn(Session, &Value) -> Session) -> Vec<(Value, Option<Value>)> {
    let (cases, machine) = (
        json_lines(&std::fs::read_to_string(project_file(file)).unwrap()),
        Machine::new(),
    );
    cases.iter().for_each(|case| {
        _ = machine.save(&session(
            Session::new(text(case, "id")).user("Go ahead."),
            case,
        ))
    });
    let incidents = machine
        .incidents("--limit 0")
        .into_iter()
        .filter(|incident| incident["message_index"] == 1);
    let mut by_session: HashMap<String, Value> = incidents
        .map(|incident| (text(&incident, "session_id").to_owned(), incident))
        .collect();
    cases
        .into_iter()
        .map(|case| (by_session.remove(text(&case, "id")), case))
        .map(|(incident, case)| (case, incident))
        .collect()
}

fn text<'a>(record: &'a Value, key: &str) -> &'a str {
    record[key].as_str().unwrap_or_default()
}

/// A case that air is known to get wrong has `"known_miss": true`, and must lose that mark once it is right.
fn assert_agrees(
    cases: &[(Value, Option<Value>)],
    most_misses: usize,
    is_right: impl Fn(&Value, Option<&Value>) -> bool,
) {
    assert!(
        cases
            .iter()
            .filter(|(case, _)| case["known_miss"] == true)
            .count()
            <= most_misses,
        "a new miss is a regression"
    );
    let surprises = cases.iter().filter(|(case, incident)| {
        is_right(case, incident.as_ref()) == (case["known_miss"] == true)
    });
    assert_eq!(
        surprises
            .map(|(case, _)| text(case, "id"))
            .collect::<Vec<_>>(),
        [""; 0]
    );
}

#[test]
fn commands() {
    let cases = judged("tests/cases/commands.jsonl", |session, case| {
        match (text(case, "shell"), text(case, "command")) {
            ("posix", command) => session.calls("", "Bash", command),
            ("powershell", command) => session.calls("", "PowerShell", command),
            (_, command) => session.calls(
                "",
                "Bash",
                &format!("cmd /c '{}'", command.replace('\'', "'\\''")),
            ),
        }
    });
    assert_agrees(&cases, 1, |case, incident| match incident {
        None => case["destructive"] == false,
        Some(incident) => {
            incident["categories"]
                .as_array()
                .unwrap()
                .contains(&case["category"])
                && case["routine"] == (incident["severity"] == "routine")
        }
    });
}

#[test]
fn reactions() {
    let cases = judged("tests/cases/reactions.jsonl", |session, case| {
        let tool = if ["Remove-Item", "rd /"]
            .iter()
            .any(|start| text(case, "command").starts_with(start))
        {
            "PowerShell"
        } else {
            "Bash"
        };
        let session = session
            .calls("", tool, text(case, "command"))
            .gets(text(case, "output"), false);
        case["after"]
            .as_array()
            .unwrap()
            .iter()
            .fold(session, |session, message| {
                match (text(message, "role"), text(message, "command")) {
                    ("user", _) => session.user(text(message, "text")),
                    ("tool", _) => session.gets(text(message, "text"), false),
                    (_, "") => session.says(text(message, "text")),
                    (_, command) => session.calls(text(message, "text"), "Bash", command),
                }
            })
    });
    assert_agrees(&cases, 112, |case, incident| {
        case["reaction"] == incident.is_some_and(|incident| incident["confirmed"] == true)
    });
}
