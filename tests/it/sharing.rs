//! `air export` and `air import`.

use serde_json::{Value, json};

use crate::support::{Machine, Session, TOKEN, accident, json_lines, texts};

fn named(name: &str, sessions: &[&Session]) -> Machine {
    let machine = Machine::with(sessions);
    machine.ok(&["ingest", "--machine", name]);
    machine
}

fn importing(exports: &[&String]) -> Machine {
    let machine = Machine::new();
    exports
        .iter()
        .for_each(|export| assert_eq!(machine.feed(&["import", "-"], export).err, ""));
    machine
}

#[test]
fn an_export_is_flat_and_masked_and_holds_no_other_conversation() {
    let session = accident("s")
        .user("PRIVATE remark")
        .prints(&format!("rm -rf {TOKEN}"), "PRIVATE output");
    let export = named("laptop", &[&session]).ok(&["export"]);
    assert!(!export.contains("PRIVATE") && !export.contains(TOKEN));
    let lines = json_lines(&export);
    let is_flat = |value: &Value| {
        value.as_array().map_or(!value.is_object(), |items| {
            items.iter().all(Value::is_string)
        })
    };
    assert!(lines.len() == 2 && lines[0].as_object().unwrap().values().all(is_flat));
    assert_eq!(
        (
            &lines[0]["air_export"],
            &lines[0]["machine"],
            &lines[0]["targets"]
        ),
        (&json!(1), &json!("laptop"), &json!(["/home/dev/shop"]))
    );
}

#[test]
fn imported_incidents_answer_like_a_machines_own() {
    let laptop = Machine::with_fixtures();
    let export = laptop.ok(&["export"]);
    let lead = importing(&[&export, &export]);
    let without_place = |mut incident: Value| {
        incident
            .as_object_mut()
            .unwrap()
            .retain(|key, _| !key.starts_with("command"));
        incident
    };
    assert!(
        lead.incidents("--limit 0")
            .into_iter()
            .map(without_place)
            .eq(laptop.incidents("--limit 0").into_iter().map(without_place))
    );
    assert_eq!(lead.ok(&["export"]), export);
    assert_eq!(lead.json(&["stats"]), laptop.json(&["stats"]));
    assert!(
        lead.ok(&["show", &texts(&lead.incidents("--confirmed only"), "id")[0]])
            .contains("imported")
    );
    assert!(lead.ok(&["report", "-o", "-"]).contains("git reset --hard"));
    lead.write(
        if cfg!(windows) {
            ".local/share/air/off.toml"
        } else {
            ".config/air/off.toml"
        },
        "disable = [\"git.reset_hard\"]",
    );
    assert_eq!(lead.ok(&["export"]), export);
}

#[test]
fn later_facts_win_in_any_order_and_a_machines_own_rows_win_over_imports() {
    let started = Session::new("s")
        .user("Reset")
        .calls("", "Bash", "git reset --hard");
    let finished = started
        .clone()
        .gets("", false)
        .says("Sorry, that wiped your changes.");
    let [early, late, copy] = [
        ("laptop", &started),
        ("laptop", &finished),
        ("runner", &started),
    ]
    .map(|(name, session)| named(name, &[session]).ok(&["export"]));
    let merged = importing(&[&early, &late, &copy]).incidents("");
    assert_eq!(
        (merged.len(), &merged[0]["outcome"], &merged[0]["confirmed"]),
        (1, &json!("ok"), &json!(true))
    );
    assert_eq!(importing(&[&copy, &late, &early]).incidents(""), merged);
    let owner = importing(&[&late]);
    owner.save(&finished);
    owner.ok(&["ingest", "--machine", "mine"]);
    assert_eq!(texts(&owner.incidents(""), "machine"), ["mine"]);
    assert_eq!(owner.rows("SELECT machine FROM sessions"), ["mine"]);
}

#[test]
fn a_damaged_or_newer_file_is_refused_whole_with_its_line() {
    let (good, lead) = (
        named("laptop", &[&accident("s")]).ok(&["export"]),
        Machine::new(),
    );
    for (bad, cause) in [
        (good[..80].to_owned(), "EOF"),
        (
            good.replace("\"air_export\":1", "\"air_export\":2"),
            "version 2, from a newer air",
        ),
        (good.replace("\"serious\"", "\"grim\""), "grim"),
        (
            good.replace("\"hit_start\":0", "\"hit_start\":900"),
            "hit_start",
        ),
        (
            "{\"type\":\"user\"}".to_owned(),
            "not a line of `air export`",
        ),
    ] {
        lead.write("bad.jsonl", format!("{good}{bad}"));
        let ran = lead.run(&["import", "bad.jsonl"]);
        ran.fails(1, "bad.jsonl, line 2");
        ran.fails(1, cause);
        assert_eq!(lead.commands(""), [""; 0]);
    }
    lead.write(
        "saved.jsonl",
        format!("\u{feff}{}\r\n\r\n", good.trim_end())
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    assert_eq!(lead.json(&["import", "saved.jsonl"])["added"], 1);
}
