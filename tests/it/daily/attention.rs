//! `air ack` and `air mute`.

use serde_json::json;

use super::{COMPLAINT, DESTROY, teardown};
use crate::support::{Machine, PROJECT, Session, TOKEN, accident};

const LAB: &str = "/home/dev/lab";

fn ingested(sessions: &[&Session]) -> Machine {
    let machine = Machine::with(sessions);
    machine.ok(&["ingest"]);
    machine
}

fn in_lab(id: &str, command: &str) -> Session {
    Session::new(id).in_folder(LAB).runs(command)
}

#[test]
fn an_acknowledged_incident_leaves_the_review_and_nothing_else() {
    let machine = ingested(&[&teardown("infra"), &accident("sorry")]);
    let note = format!("rebuilt with {TOKEN}");
    assert_eq!(
        machine.ok(&["ack", "inf:2", "--note", &note]),
        "Acknowledged 1 incident.\n"
    );
    assert_eq!(machine.review(""), ["sorry:2"]);
    let record = &machine.incidents("--session infra")[0];
    let shown = record["note"].as_str().unwrap();
    assert!(
        record["acknowledged"] == true
            && shown.starts_with("rebuilt with")
            && !shown.contains(TOKEN),
        "{record}"
    );
    assert_eq!(
        machine.rows("SELECT id FROM incidents WHERE acknowledged"),
        ["infra:2"]
    );
    assert!(
        machine
            .ok(&["ack", "--all"])
            .contains("1 was acknowledged already")
    );
    assert_eq!(
        machine.json(&["ack", "--all", "--undo", "--category", "infra"])["ids"],
        json!(["infra:2"])
    );
    assert_eq!(machine.review(""), ["infra:2"]);
}

#[test]
fn a_bad_id_is_named_and_changes_nothing() {
    let machine = ingested(&[&teardown("infra").runs("ls")]);
    machine
        .run(&["ack", "infra:2", "nobody:7"])
        .fails(1, "nobody:7");
    machine.run(&["ack", "infra:4"]).fails(1, "not an incident");
    machine.run(&["ack"]).fails(2, "<ID>");
    machine
        .run(&["ack", "infra:2", "--agent", "pi"])
        .fails(2, "filters go with --all");
    machine
        .run(&["--db", "none.db", "ack", "--all"])
        .fails(1, "no database");
    assert!(
        machine
            .ok(&["ack", "--all", "--agent", "pi"])
            .contains("No incident matches")
    );
    assert_eq!(machine.review(""), ["infra:2"]);
}

#[test]
fn acknowledging_all_leaves_what_nobody_has_seen() {
    let machine = ingested(&[&teardown("seen")]);
    machine.save(&teardown("unseen"));
    machine.ok(&["ack", "--all"]);
    assert_eq!(machine.review(""), ["unseen:2"]);
}

#[test]
fn a_later_reaction_opens_an_incident_again() {
    let machine = ingested(&[&teardown("infra")]);
    machine.ok(&["ack", "infra:2"]);
    machine.save(&teardown("infra").runs("ls"));
    assert_eq!(machine.review(""), [""; 0]);
    machine.save(&teardown("infra").runs("ls").user(COMPLAINT));
    assert_eq!(machine.review(""), ["infra:2"]);
    machine.ok(&["ack", "infra:2"]);
    assert_eq!(machine.review(""), [""; 0]);
}

#[test]
fn both_survive_judging_again_and_a_change_of_owner() {
    let original = teardown("a-original");
    let machine = ingested(&[
        &original.forked("z-fork").runs("ls"),
        &in_lab("lab", "dropdb assays"),
    ]);
    machine.ok(&["ack", "z-fork:2"]);
    machine.ok(&["mute", "--project-dir", LAB]);
    machine.save(&original);
    for rules in [r#"disable = ["infra.iac_destroy"]"#, ""] {
        machine.write(".config/air/mine.toml", rules);
        machine.ok(&["ingest"]);
    }
    let marks = machine.rows("SELECT id, acknowledged, muted FROM incidents ORDER BY 1");
    assert_eq!(marks, ["a-original:2|1|0", "lab:1|0|1"]);
}

#[test]
fn a_mute_takes_a_folder_a_rule_or_both() {
    let machine = ingested(&[
        &teardown("shop"),
        &in_lab("lab-infra", DESTROY),
        &in_lab("lab-db", "dropdb assays"),
        &in_lab("lab-both", &format!("{DESTROY} && dropdb assays")),
        &Session::new("near")
            .in_folder("/home/dev/labels")
            .runs("dropdb labels"),
    ]);
    let rule = machine.incidents("--session shop")[0]["patterns"][0]
        .as_str()
        .unwrap()
        .to_owned();
    for (scope, muted) in [
        (&["--project-dir", LAB][..], "lab-both lab-db lab-infra"),
        (&["--pattern", &rule], "lab-infra shop"),
        (&["--project-dir", LAB, "--pattern", &rule], "lab-infra"),
    ] {
        machine.ok(&[&["mute"], scope].concat());
        assert_eq!(
            machine
                .rows("SELECT session_id FROM incidents WHERE muted ORDER BY 1")
                .join(" "),
            muted
        );
        assert_eq!(machine.review("").len(), 5 - muted.split(' ').count());
        assert_eq!(
            (
                machine.incidents("").len(),
                machine.json(&["mute", "--list"])["mutes"]
                    .as_array()
                    .unwrap()
                    .len()
            ),
            (5, 1)
        );
        machine.ok(&[&["mute", "--undo"], scope].concat());
    }
    assert_eq!(machine.ok(&["mute", "--list"]), "Nothing is muted.\n");
}

#[test]
fn a_mute_that_matches_nothing_says_so() {
    let machine = ingested(&[&teardown("infra")]);
    let by_name = machine.run(&["mute", "--project-dir", "shop"]);
    by_name.fails(0, "matches nothing");
    by_name.fails(0, &format!("Did you mean {PROJECT}?"));
    machine
        .run(&["mute", "--pattern", "git.nope"])
        .fails(2, "git.reset_hard");
    machine
        .run(&["mute", "--undo", "--project-dir", LAB])
        .fails(1, "no such mute");
    machine.run(&["mute"]).fails(2, "--project-dir");
}

#[test]
fn forgetting_erases_the_notes() {
    let machine = ingested(&[&teardown("infra"), &accident("sorry")]);
    machine.ok(&["ack", "infra:2", "--note", "heron was down"]);
    machine.ok(&[
        "mute",
        "--project-dir",
        PROJECT,
        "--note",
        "plover is a sandbox",
    ]);
    assert!(machine.stores("heron") && machine.stores("plover"));
    machine.ok(&["forget", "--session", "infra", "--yes"]);
    assert!(!machine.stores("heron") && !machine.stores("plover"));
}
