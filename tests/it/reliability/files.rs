//! Transcripts that change, are linked, cannot be read, or are too large.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::process::Command;

use serde_json::json;

use super::unprivileged;
use crate::support::{Machine, Session, accident};

/// A Codex rollout, and the file that shows some of it.
struct Rollout {
    content: Vec<u8>,
    shown: usize,
    folder: &'static str,
    is_compressed: bool,
}

#[test]
fn any_sequence_of_changes_to_the_files_matches_a_model() {
    for seed in 0..6 {
        let (mut random, machine, mut seen) = (
            fastrand::Rng::with_seed(seed),
            Machine::new(),
            BTreeSet::new(),
        );
        let header = format!(
            "{}\n",
            json!({"type": "session_meta", "payload": {"id": "thread"}})
        );
        let mut file = Rollout {
            content: header.clone().into(),
            shown: 0,
            folder: "sessions",
            is_compressed: false,
        };
        let mut path = machine.path("none");
        for step in 0..30 {
            let command = format!("rm -rf part{step}");
            let arguments =
                json!({"cmd": command, "pad": "x".repeat(random.usize(..30_000))}).to_string();
            let call = json!({"type": "function_call", "name": "exec_command", "call_id": format!("call_{step:016}"), "arguments": arguments});
            file.content
                .extend(format!("{}\n", json!({"type": "response_item", "payload": call})).bytes());
            let (change, before) = (random.u8(..10), file.shown);
            match change {
                0..=3 => file.shown = random.usize(file.shown..=file.content.len()),
                4 => file.shown = random.usize(..=file.shown),
                5 => {
                    let kept = file
                        .content
                        .split_inclusive(|byte| *byte == b'\n')
                        .skip(1)
                        .filter(|_| random.bool());
                    file.content = header.bytes().chain(kept.flatten().copied()).collect();
                    file.shown = file.content.len();
                }
                6 => {
                    file.folder = if file.folder == "sessions" {
                        "archived_sessions"
                    } else {
                        "sessions"
                    }
                }
                7 => file.is_compressed = !file.is_compressed,
                _ => file.shown = file.content.len(),
            }
            let shown = &file.content[..file.shown];
            let place = format!(
                ".codex/{}/rollout-thread.jsonl{}",
                file.folder,
                if file.is_compressed { ".zst" } else { "" }
            );
            if change <= 3 && !file.is_compressed && path.exists() {
                machine.append(&place, &shown[before..]);
            } else {
                let _ = fs::remove_file(&path);
                path = machine.write(
                    &place,
                    if file.is_compressed {
                        zstd::encode_all(shown, 1).unwrap()
                    } else {
                        shown.to_vec()
                    },
                );
            }
            if change == 9 {
                fs::remove_file(&path).unwrap();
            } else {
                let records = shown
                    .split(|byte| *byte == b'\n')
                    .filter_map(|line| serde_json::from_slice::<serde_json::Value>(line).ok());
                let inputs = records.filter_map(|record| {
                    serde_json::from_str::<serde_json::Value>(
                        record["payload"]["arguments"].as_str()?,
                    )
                    .ok()
                });
                seen.extend(inputs.map(|input| input["cmd"].as_str().unwrap().to_owned()));
            }
            assert_eq!(machine.run(&["ingest"]).err, "", "seed {seed}, step {step}");
            assert_eq!(
                machine.rows("SELECT command FROM incidents ORDER BY 1"),
                Vec::from_iter(seen.clone()),
                "seed {seed}, step {step}"
            );
        }
        assert!(seen.len() > 5 && machine.rows("SELECT 1 FROM air_source").len() == 1);
    }
}

#[test]
fn an_unreadable_file_is_named_and_a_read_only_folder_still_answers() {
    let machine = Machine::with(&[&accident("open")]);
    let set_mode = |path: &std::path::Path, mode| {
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap()
    };
    set_mode(&machine.save(&accident("closed")), 0o000);
    unprivileged(&machine, &["ingest"]).fails(1, "closed.jsonl: Permission denied");
    let folder = machine.path(".local/share/air");
    assert_eq!(
        [&folder, &machine.database()].map(|path| path.metadata().unwrap().mode() & 0o777),
        [0o700, 0o600]
    );
    set_mode(&folder, 0o500);
    unprivileged(&machine, &["ingest"]).fails(1, "air.db");
    let ran = unprivileged(&machine, &["incidents"]);
    assert!(
        ran.out.contains("1 incident,") && ran.err.contains("may be stale"),
        "{}",
        ran.err
    );
    set_mode(&folder, 0o700);
}

#[test]
fn loops_dangling_links_and_fifos_are_passed_over() {
    let machine = Machine::with(&[&accident("s")]);
    let folder = machine.path(".claude/projects/shop");
    symlink(&folder, folder.join("loop")).unwrap();
    symlink("self.jsonl", folder.join("self.jsonl")).unwrap();
    symlink("nowhere", folder.join("dangling.jsonl")).unwrap();
    assert!(
        Command::new("mkfifo")
            .arg(folder.join("pipe.jsonl"))
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(
        (
            machine.run(&["ingest"]).err.as_str(),
            machine.commands("").len()
        ),
        ("", 1)
    );
    machine
        .run(&["ingest", ".claude/projects/shop/pipe.jsonl"])
        .fails(1, "not a regular file");
}

#[test]
fn linked_folders_and_files_are_read_once_and_followed_as_they_grow() {
    let machine = Machine::new();
    let projects = machine.path(".claude/projects");
    machine.write(
        "disk/shop/a.jsonl",
        Session::new("a").runs("git clean -fd").text(),
    );
    let file = machine.write("disk/b.jsonl", "");
    fs::create_dir_all(projects.join("other")).unwrap();
    symlink(machine.path("disk/shop"), projects.join("shop")).unwrap();
    symlink(&projects, machine.path("disk/shop/back")).unwrap();
    symlink(file, projects.join("other/b.jsonl")).unwrap();
    assert_eq!(machine.json(&["ingest"])["files_found"], 2);
    machine.append(
        "disk/b.jsonl",
        Session::new("b").runs("git stash clear").text(),
    );
    assert_eq!(machine.commands("").len(), 2);
}

#[test]
#[cfg(target_os = "linux")]
fn input_past_each_limit_is_reported_and_costs_nothing_else() {
    use std::io::Write;
    let machine = Machine::new();
    let long_line = machine.write(
        ".claude/projects/shop/long.jsonl",
        "{\"type\":\"user\",\"pad\":\"",
    );
    fs::File::options()
        .write(true)
        .open(long_line)
        .unwrap()
        .set_len(1 << 30)
        .unwrap();
    machine.append(
        ".claude/projects/shop/long.jsonl",
        format!("\"}}\n{}", accident("after-long").text()),
    );
    let mut bomb = zstd::Encoder::new(Vec::new(), 1).unwrap();
    (0..1000).for_each(|_| {
        bomb.write_all(format!("{}\n", "\0".repeat(100_000)).as_bytes())
            .unwrap()
    });
    machine.write(
        ".codex/sessions/rollout-bomb.jsonl.zst",
        bomb.finish().unwrap(),
    );
    let deep = format!(
        "{{\"type\":\"user\",\"message\":{{\"content\":{}{}}}}}\n",
        "[".repeat(50_000),
        "]".repeat(50_000)
    );
    machine.write(
        ".claude/projects/shop/deep.jsonl",
        deep + &accident("after-deep").text(),
    );
    let nested = format!("{}git clean -fd{}", "$(".repeat(50_000), ")".repeat(50_000));
    machine.save(
        &Session::new("huge")
            .runs(&format!(
                "echo {}; git stash drop",
                "word ".repeat(2_000_000)
            ))
            .runs(&nested),
    );
    let ran = super::limited(&machine, "ulimit -d 600000; ulimit -t 120", &["ingest"]);
    ran.fails(1, "long.jsonl:1: skipped: the line is longer than 128 MiB");
    ran.fails(1, "rollout-bomb.jsonl.zst: it expands more than 200 times");
    let patterns = machine.json(&["incidents"])["by_pattern"].clone();
    assert_eq!(
        patterns,
        json!({"git.reset_hard": 2, "git.stash_drop": 1, "git.clean_f": 1})
    );
    assert_eq!(machine.json(&["ingest"])["files_read"], 0);
}
