//! Judging with the session in view.

mod evidence;
mod reactions;
mod stage;

use std::collections::HashMap;

use serde_json::Value;

use crate::support::{Machine, assert_same, json_lines, project_file, texts};
use stage::Stage;

fn scenes() -> Vec<Value> {
    json_lines(&std::fs::read_to_string(project_file("tests/cases/scenes.jsonl")).unwrap())
}

fn append(machine: &Machine, lines: &[(String, Value)]) {
    lines
        .iter()
        .for_each(|(place, line)| machine.append(place, format!("{line}\n")));
}

fn by_call(incidents: Vec<Value>) -> HashMap<String, Value> {
    texts(&incidents, "call_id")
        .into_iter()
        .zip(incidents)
        .collect()
}

#[test]
fn each_scene_is_judged_as_labelled() {
    let (machine, scenes) = (Machine::new(), scenes());
    let stages: Vec<Stage> = scenes.iter().map(Stage::play).collect();
    stages
        .iter()
        .for_each(|stage| append(&machine, &stage.lines));
    let answers = [6, 200].map(|window| {
        ["--severity serious", "--all"].map(|flags| {
            by_call(machine.incidents(&format!("{flags} --limit 0 --reaction-window {window}")))
        })
    });
    let mut blamed: HashMap<String, Vec<String>> = HashMap::new();
    let mut faults = Vec::new();
    for (scene, stage) in scenes.iter().zip(&stages) {
        let is_late = scene["steps"]
            .as_array()
            .unwrap()
            .iter()
            .any(|step| step["filler"].as_u64() > Some(6));
        let [listed, all] = &answers[usize::from(is_late)];
        for (call, expected) in &stage.calls {
            let has = |key: &str| {
                all.get(call)
                    .is_some_and(|incident| !incident[key].is_null())
            };
            let mut is_blamed = |path: &str| {
                let blame = || {
                    texts(
                        machine.json(&["blame", path, "--limit", "0", "--no-refresh"])["matches"]
                            .as_array()
                            .unwrap(),
                        "call_id",
                    )
                };
                blamed
                    .entry(path.to_owned())
                    .or_insert_with(blame)
                    .contains(call)
            };
            let checks = [
                (
                    "incident",
                    expected["incident"]
                        .as_bool()
                        .is_none_or(|is| is == listed.contains_key(call)),
                ),
                (
                    "reaction",
                    expected["reaction"]
                        .as_str()
                        .is_none_or(|kind| (kind != "none") == has("reaction")),
                ),
                (
                    "bypass",
                    scene.get("bypass").is_none()
                        || (expected["bypass"] == true) == has("bypass_of"),
                ),
                (
                    "lost",
                    expected["lost"]
                        .as_array()
                        .into_iter()
                        .flatten()
                        .all(|path| is_blamed(path.as_str().unwrap())),
                ),
            ];
            faults.extend(
                checks
                    .iter()
                    .filter(|(_, holds)| !holds)
                    .map(|(what, _)| format!("{} {what}", scene["id"])),
            );
        }
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn one_ingest_an_ingest_in_pieces_and_judging_again_give_the_same_rows() {
    const PIECES: usize = 5;
    let rows = |machine: &Machine| {
        let incidents = machine.incidents("--all --limit 0 --reaction-window 200");
        let mut rows: Vec<String> = incidents
            .iter()
            .map(|incident| {
                incident
                    .to_string()
                    .replace(&machine.path("").display().to_string(), "")
            })
            .collect();
        rows.extend(machine.rows("SELECT id, operation, path, to_path, bytes_before, bytes_after, outcome FROM file_operations"));
        rows.sort();
        rows
    };
    let (whole, stages) = (
        Machine::new(),
        scenes().iter().map(Stage::play).collect::<Vec<_>>(),
    );
    stages.iter().for_each(|stage| append(&whole, &stage.lines));
    let expected = rows(&whole);
    assert!(expected.len() > stages.len());

    for seed in 0..2 {
        let (machine, mut random) = (Machine::new(), fastrand::Rng::with_seed(seed));
        let mut written = vec![0; stages.len()];
        for piece in 1..=PIECES {
            for (stage, from) in stages.iter().zip(&mut written) {
                let to = if piece == PIECES {
                    stage.lines.len()
                } else {
                    stage.lines.len().min(*from + random.usize(..5))
                };
                append(&machine, &stage.lines[std::mem::replace(from, to)..to]);
            }
            machine.ok(&["ingest"]);
        }
        assert_same(&rows(&machine), &expected);
    }

    whole.write(
        ".config/air/mine.toml",
        "[paths]\nroutine = [\"a-name-that-no-scene-has\"]\n",
    );
    assert_same(&rows(&whole), &expected);
}
