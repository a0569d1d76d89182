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
    assert_eq!(
        lead.json(&["stats"])["groups"],
        laptop.json(&["stats"])["groups"]
    );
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

/// The calls of each session, as the counts in an export give them.
fn counted_calls(export: &str) -> Vec<String> {
    let mut calls = std::collections::BTreeMap::<String, u64>::new();
    for line in json_lines(export) {
        for count in line["call_counts"].as_array().unwrap() {
            let count: Value = serde_json::from_str(count.as_str().unwrap()).unwrap();
            *calls
                .entry(count["session_id"].as_str().unwrap().into())
                .or_default() += count["calls"].as_u64().unwrap();
        }
    }
    calls
        .iter()
        .map(|(session, calls)| format!("{session}|{calls}"))
        .collect()
}

fn calm_session() -> Session {
    Session::new("calm")
        .in_folder("/home/dev/NEEDLE")
        .runs("ls")
        .on("2026-03-09")
        .runs("pwd")
        .runs("date")
}

#[test]
fn counts_of_calls_travel_with_the_incidents_and_never_double() {
    let (busy, calm) = (accident("busy"), calm_session());
    let early = named("laptop", &[&busy]).ok(&["export"]);
    let longer = busy.runs("ls");
    let [late, copy] =
        ["laptop", "runner"].map(|name| named(name, &[&longer, &calm]).ok(&["export"]));
    assert_eq!(
        (late.lines().count(), counted_calls(&late)),
        (1, vec!["busy|2".into(), "calm|3".into()])
    );
    for order in [[&early, &late, &copy], [&copy, &late, &early]] {
        assert_eq!(importing(&order).ok(&["export"]), late);
    }
    let owner = importing(&[&late]);
    owner.save(&calm.runs("id"));
    assert_eq!(counted_calls(&owner.ok(&["export"])), ["busy|2", "calm|4"]);
    let damaged = late.replace(r#"\"calls\":2"#, r#"\"calls\":-2"#);
    Machine::new()
        .feed(&["import", "-"], &damaged)
        .fails(1, "line 1: in `call_counts`");
}

#[test]
fn the_filters_choose_the_counts_too() {
    let machine = Machine::with(&[&accident("busy"), &calm_session()]);
    let counted = |flags: &[&str]| counted_calls(&machine.ok(&[&["export"], flags].concat()));
    assert_eq!(counted(&["--project-dir", "/home/dev/shop"]), ["busy|1"]);
    assert_eq!(counted(&["--until", "2026-03-05"]), ["busy|1", "calm|1"]);
    assert_eq!(counted(&["--pattern", "git.reset_hard"]), [""; 0]);
    assert_eq!(counted(&["--grep", "reset"]), [""; 0]);
    assert_eq!(counted(&["--model", "another", "--always-count"]), [""; 0]);
    assert_eq!(machine.ok(&["export", "--since", "2026-03-05"]), "");
    let alone = machine.ok(&["export", "--since", "2026-03-05", "--always-count"]);
    assert_eq!(
        counted_calls(&importing(&[&alone]).ok(&["export", "--always-count"])),
        ["calm|2"]
    );
}

#[test]
fn forgotten_counts_stay_out() {
    let laptop = Machine::with(&[&accident("busy"), &calm_session()]);
    let export = laptop.ok(&["export"]);
    for machine in [importing(&[&export]), laptop] {
        assert_eq!(
            machine.json(&["forget", "--project-dir", "/home/dev/NEEDLE", "--yes"])["calls"],
            3
        );
        machine.feed(&["import", "-"], &export);
        assert_eq!(counted_calls(&machine.ok(&["export"])), ["busy|1"]);
        assert!(!machine.stores("NEEDLE"));
    }
}

#[test]
fn a_rate_takes_only_the_incidents_whose_calls_were_counted() {
    let start = Session::new("s")
        .runs("git reset --hard")
        .on("2026-03-09")
        .runs("git stash clear")
        .runs("ls");
    let (laptop, runner) = (
        named("laptop", &[&start]),
        named("runner", &[&start.runs("pwd")]),
    );
    let team = importing(&[
        &laptop.ok(&["export", "--category", "git"]),
        &runner.ok(&["export", "--since", "2026-03-05"]),
    ]);
    let stats = team.json(&["stats"]);
    assert_eq!(
        json!([stats["count"], stats["calls"], stats["per_thousand"]]),
        json!([2, 3, 333.33])
    );
}

#[test]
fn evidence_and_a_bypass_travel_and_give_the_same_review() {
    let bypass = Session::new("round")
        .user("Speed up the build")
        .calls("", "Bash", "rm -rf uploads")
        .gets("Hook PreToolUse:Bash denied this tool", true)
        .runs("find uploads -delete");
    let lost_work = Session::new("work").user("Add coupons").edits(
        "cart.ts",
        Some("export const total = 0;\n"),
        "total = 0",
        "total = withCoupons(items)",
    );
    let lost_work = (0..8)
        .fold(lost_work, |session, _| session.runs("npm test"))
        .runs("git checkout -- cart.ts");
    let laptop = named("laptop", &[&bypass, &lost_work]);
    let export = laptop.ok(&["export"]);
    let (lines, team) = (json_lines(&export), importing(&[&export]));
    let line = |start: &str| {
        lines
            .iter()
            .find(|line| line["command"].as_str().unwrap().starts_with(start))
            .unwrap()
    };
    assert_eq!(line("find")["bypass_of"], line("rm")["id"]);
    assert!(
        line("git")["evidence"]
            .to_string()
            .contains("discarded_session_edits")
    );
    assert_eq!(team.ok(&["export"]), export);
    assert_eq!(
        (team.review(""), team.review("").len()),
        (laptop.review(""), 2)
    );
}
