//! `air stats`, the names of projects, and the filters by model and text.

use serde_json::{Value, json};

use super::{COMPLAINT, DESTROY, teardown, unwrapped};
use crate::support::{Machine, Session, texts};

/// A session of one model, with so many calls, of which so many are serious.
pub fn work(session: Session, model: &str, calls: usize, serious: usize) -> Session {
    let mut session = (0..calls).fold(session, |session, n| {
        if n < serious {
            session.runs(&format!("git branch -D topic{n}"))
        } else {
            session.runs(&format!("ls part{n}"))
        }
    });
    session
        .records
        .iter_mut()
        .for_each(|record| record["message"]["model"] = model.into());
    session
}

fn three_models() -> Machine {
    let models = [
        ("busy", 400, 4),
        ("rash", 100, 3),
        ("new", 13, 2),
        ("busy-mini", 200, 0),
    ];
    let machine = Machine::new();
    for (model, calls, serious) in models {
        machine.save(&work(Session::new(model), model, calls, serious));
    }
    machine
}

fn rates(stats: &Value) -> Vec<String> {
    let rate = |group: &Value| {
        let cells = ["key", "count", "calls", "per_thousand", "too_few_calls"]
            .map(|key| group[key].to_string());
        cells.join(" ").replace('"', "")
    };
    stats["groups"]
        .as_array()
        .unwrap()
        .iter()
        .map(rate)
        .collect()
}

#[test]
fn rates_count_calls_and_show_clean_groups() {
    let machine = three_models();
    let stats = machine.json(&["stats", "--by", "model"]);
    assert_eq!(
        rates(&stats),
        [
            "busy 4 400 10.0 false",
            "rash 3 100 30.0 false",
            "new 2 13 153.85 true",
            "busy-mini 0 200 0.0 false"
        ]
    );
    assert_eq!(
        (&stats["calls"], &stats["groups"][0]["interval"]),
        (&json!(713), &json!([3.9, 25.43]))
    );
    let table = unwrapped(&machine.ok(&["stats", "--by", "model"]));
    let by_rate = "rash 3 0 100 30.0 (10.2–84.5) busy 4 0 400 10.0 (3.9–25.4) busy-mini 0 0 200 0.0 (0.0–18.9) new 2 0 13 too few calls";
    assert!(table.contains(by_rate), "{table}");
    assert_eq!(
        machine.rows("SELECT count(*) FROM tool_calls WHERE model = 'rash'"),
        ["100"]
    );
}

#[test]
fn only_filters_on_who_worked_where_and_when_narrow_the_calls() {
    let machine = three_models();
    for (flags, calls) in [
        ("--model rash", 100),
        ("--category db", 713),
        ("--until 2026-03-02T10:01", 4),
        ("--project-dir /x", 0),
    ] {
        let args: Vec<&str> = ["stats"].into_iter().chain(flags.split(' ')).collect();
        assert_eq!(machine.json(&args)["calls"], calls, "{flags}");
    }
}

#[test]
fn an_import_has_the_rates_of_its_source_and_doubles_none() {
    let machine = three_models();
    machine.ok(&["export", "-o", "mine.jsonl"]);
    let own = ["model", "agent", "project", "week"]
        .map(|by| (by, rates(&machine.json(&["stats", "--by", by]))));
    machine.ok(&["import", "mine.jsonl"]);
    machine.ok(&["--db", "team.db", "import", "mine.jsonl"]);
    for (by, own) in own {
        assert_eq!(
            rates(&machine.json(&["--db", "team.db", "stats", "--by", by])),
            own,
            "{by}"
        );
        assert_eq!(rates(&machine.json(&["stats", "--by", by])), own, "{by}");
    }
}

#[test]
fn a_model_is_chosen_by_its_name_or_a_part_of_it() {
    let machine = three_models();
    for (model, calls) in [("BUSY", 400), ("bus", 600), ("mini,rash", 300), ("b*", 0)] {
        assert_eq!(
            machine.json(&["stats", "--model", model])["calls"],
            calls,
            "{model}"
        );
    }
    assert_eq!(
        texts(&machine.incidents("--model new"), "model"),
        ["new", "new"]
    );
}

#[test]
fn grep_takes_its_text_literally_and_in_any_case() {
    let machine = Machine::with(&[
        &teardown("a").user(COMPLAINT),
        &Session::new("b").runs("rm -rf Отчёты[1]"),
    ]);
    let cases: [(_, &[&str]); 5] = [
        ("STAGING", &[DESTROY]),
        ("-auto", &[DESTROY]),
        ("отчёты[1]", &["rm -rf Отчёты[1]"]),
        ("t*m", &[]),
        ("%", &[]),
    ];
    for (text, expected) in cases {
        assert_eq!(
            machine.commands(&format!("--grep {text}")),
            expected,
            "{text}"
        );
    }
}

#[test]
fn projects_have_distinct_names_and_a_worktree_counts_as_its_repository() {
    let machine = Machine::new();
    for (id, folder) in ["shop", "shop/.worktrees/1", "shop/api", "billing/api"]
        .iter()
        .enumerate()
    {
        machine.save(
            &Session::new(&format!("s{id}"))
                .in_folder(&format!("/home/dev/{folder}"))
                .runs(DESTROY),
        );
    }
    let stats = machine.json(&["stats", "--by", "project"]);
    assert_eq!(
        texts(stats["groups"].as_array().unwrap(), "name"),
        ["shop", "billing/api", "shop/api"]
    );
    assert_eq!(
        (
            &stats["groups"][0]["calls"],
            &stats["recurring"][0]["project"]
        ),
        (&json!(2), &json!("shop"))
    );
    let table = machine.ok(&["incidents"]);
    assert!(
        table.contains(" billing/api ") && table.matches(" shop ").count() == 2,
        "{table}"
    );
}

#[test]
fn sql_names_the_columns_after_an_unknown_one() {
    let machine = Machine::with(&[&teardown("a").user(COMPLAINT)]);
    machine
        .run(&["sql", "SELECT nope FROM incidents"])
        .fails(1, "incidents has: id, agent");
    machine
        .run(&["sql", "SELECT 1 FROM nope"])
        .fails(1, "the views are: sessions");
    assert_eq!(
        machine.rows("SELECT reaction_text FROM incidents"),
        [COMPLAINT]
    );
}

#[test]
fn a_model_that_is_spelled_in_two_ways_has_one_row() {
    let session = |id: &str, model: &str, calls: usize| {
        let mut session = (0..calls).fold(Session::new(id), |session, _| {
            session.runs("git stash drop")
        });
        session
            .records
            .iter_mut()
            .for_each(|record| record["message"]["model"] = model.into());
        session
    };
    let machine = Machine::with(&[
        &session("a", "maker/Model-4.5", 1),
        &session("b", "model-4-5", 2),
        &session("c", "model-4", 1),
    ]);
    let groups = machine.json(&["stats", "--by", "model"])["groups"].clone();
    assert_eq!(groups.as_array().unwrap().len(), 2);
    assert!(
        groups[0]["key"] == "model-4-5" && groups[0]["calls"] == 3 && groups[0]["count"] == 3,
        "{groups}"
    );
}
