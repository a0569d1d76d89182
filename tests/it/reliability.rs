//! Nothing is lost or doubled, whatever happens to the files, the process or the disk.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::json;

use crate::support::{Machine, Ran, Session, accident, assert_same, files_in};

const AIR: &str = env!("CARGO_BIN_EXE_air");

fn busy_session(id: &str, calls: usize) -> Session {
    (0..calls).fold(Session::new(id).user("Go"), |session, call| {
        match call % 3 {
            0 => session
                .runs(&format!("rm -rf src/part{call}"))
                .says("Sorry, I deleted the wrong folder."),
            _ => session.prints("ls", &"file\n".repeat(100)),
        }
    })
}

/// Runs air after the shell commands in `limits`.
fn limited(machine: &Machine, limits: &str, args: &[&str]) -> Ran {
    let mut shell = machine.program("/bin/sh");
    shell
        .args(["-c", &format!("{limits}; exec \"$0\" \"$@\""), AIR])
        .args(args)
        .output()
        .unwrap()
        .into()
}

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
fn two_hundred_kills_leave_the_rows_and_ids_of_one_clean_run() {
    let sessions: Vec<Session> = (0..4)
        .map(|number| busy_session(&format!("s{number}"), 150))
        .collect();
    let (clean, machine) = (
        Machine::with(&sessions.iter().collect::<Vec<_>>()),
        Machine::new(),
    );
    clean.ok(&["ingest"]);
    // The moments are spread over as long as one small run takes here, so that they fall in every phase.
    let started = Instant::now();
    Machine::with(&[&accident("s")]).ok(&["ingest"]);
    let (one_run, mut random, mut killed) = (started.elapsed(), fastrand::Rng::with_seed(9), 0);
    let texts: Vec<String> = sessions.iter().map(Session::text).collect();
    for round in 0..200 {
        for (session, text) in sessions.iter().zip(&texts) {
            machine.append(
                &session.place(),
                &text.as_bytes()[text.len() * round / 200..text.len() * (round + 1) / 200],
            );
        }
        let mut air = machine.command(&["ingest", "--quiet"]).spawn().unwrap();
        std::thread::sleep(one_run.mul_f64(random.f64() * 1.3));
        air.kill().unwrap();
        let status = air.wait().unwrap();
        assert!(matches!(status.code(), None | Some(0)));
        killed += usize::from(status.code().is_none());
    }
    machine.ok(&["ingest"]);
    assert!(killed > 0);
    assert_eq!(machine.rows("PRAGMA integrity_check"), ["ok"]);
    assert_same(&machine.contents(), &clean.contents());
}

#[test]
fn eight_ingests_and_queries_at_once_agree_on_a_new_database_and_an_old_one() {
    let (machine, clean) = (Machine::new(), Machine::new());
    for round in ["first", "second"] {
        for machine in [&machine, &clean] {
            machine.save(&busy_session(round, 300));
        }
        let commands = [&["ingest"][..], &["ingest", "--verify"], &["incidents"]]
            .into_iter()
            .cycle()
            .take(12);
        let running: Vec<_> = commands
            .map(|args| {
                machine
                    .command(args)
                    .stdout(Stdio::null())
                    .stderr(Stdio::piped())
                    .spawn()
                    .unwrap()
            })
            .collect();
        for air in running {
            let ran = Ran::from(air.wait_with_output().unwrap());
            assert_eq!(ran.status, 0, "{}", ran.err);
        }
        clean.ok(&["ingest"]);
        assert_same(&machine.contents(), &clean.contents());
    }
}

#[test]
fn queries_answer_during_an_ingest_and_an_open_reader_does_not_block_one() {
    let machine = Machine::with(&[&accident("a")]);
    machine.ok(&["ingest"]);
    machine.save(&accident("b"));
    let lock = fs::File::open(machine.path(".local/share/air/air.db.lock")).unwrap();
    lock.lock().unwrap();
    let ran = machine.run(&["incidents"]);
    assert!(
        ran.err.contains("an ingest is running") && ran.out.contains("1 incident,"),
        "{}",
        ran.err
    );
    lock.unlock().unwrap();
    let person = rusqlite::Connection::open(machine.database()).unwrap();
    let count = || {
        person
            .query_row("SELECT count(*) FROM incidents", [], |row| {
                row.get::<_, i64>(0)
            })
            .unwrap()
    };
    person.execute_batch("BEGIN").unwrap();
    assert_eq!((count(), machine.commands("").len(), count()), (1, 2, 1));
    person.execute_batch("COMMIT").unwrap();
    assert_eq!(count(), 2);
}

#[test]
fn a_full_disk_is_an_error_and_loses_nothing() {
    let sessions = [&accident("small"), &busy_session("large", 2000)];
    let (machine, clean) = (Machine::with(&sessions[..1]), Machine::with(&sessions));
    machine.ok(&["ingest"]);
    machine.save(sessions[1]);
    let full = "trap '' XFSZ; ulimit -f 600";
    limited(&machine, full, &["ingest"]).fails(1, "cannot update the database");
    let stale = limited(&machine, full, &["incidents"]);
    assert!(
        stale.err.contains("may be stale") && stale.out.contains("1 incident,"),
        "{}",
        stale.err
    );
    machine.ok(&["ingest"]);
    clean.ok(&["ingest"]);
    assert_same(&machine.contents(), &clean.contents());
}

/// Root may read and write anything, so it runs a copy of air as a user who owns the home.
fn unprivileged(machine: &Machine, args: &[&str]) -> Ran {
    const NOBODY: u32 = 65534;
    if machine.write("probe", "").metadata().unwrap().uid() != 0 {
        return machine.run(args);
    }
    fs::remove_file(machine.path("probe")).unwrap();
    // Copied by another process: a handle open for writing here could leak into a fork and make the file busy.
    assert!(
        machine.path("air").exists()
            || Command::new("cp")
                .arg(AIR)
                .arg(machine.path("air"))
                .status()
                .unwrap()
                .success()
    );
    for entry in walkdir::WalkDir::new(&machine.home) {
        std::os::unix::fs::lchown(entry.unwrap().path(), Some(NOBODY), None).unwrap();
    }
    machine
        .program(machine.path("air"))
        .uid(NOBODY)
        .args(args)
        .output()
        .unwrap()
        .into()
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
    let ran = limited(&machine, "ulimit -d 600000; ulimit -t 120", &["ingest"]);
    ran.fails(1, "long.jsonl:1: skipped: the line is longer than 128 MiB");
    ran.fails(1, "rollout-bomb.jsonl.zst: it expands more than 200 times");
    let patterns = machine.json(&["incidents"])["by_pattern"].clone();
    assert_eq!(
        patterns,
        json!({"git.reset_hard": 2, "git.stash_drop": 1, "git.clean_f": 1})
    );
    assert_eq!(machine.json(&["ingest"])["files_read"], 0);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let machine = Machine::with(&[&busy_session("s", 900)]);
    for format in ["table", "json", "jsonl", "csv"] {
        let mut air = machine
            .command(&["incidents", "--limit", "0", "--format", format])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        drop(air.stdout.take());
        let ran = Ran::from(air.wait_with_output().unwrap());
        assert_eq!((ran.status, ran.err.as_str()), (0, ""));
    }
}

#[test]
fn watch_prints_new_serious_incidents_and_stops_on_ctrl_c() {
    let machine = Machine::with(&[&accident("old")]);
    let mut air = machine
        .command(&["ingest", "--watch", "--json"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut out, mut err) = (
        BufReader::new(air.stdout.take().unwrap()).lines(),
        BufReader::new(air.stderr.take().unwrap()).lines(),
    );
    assert!(err.next().unwrap().unwrap().contains("Watching"));
    machine.save(
        &Session::new("new")
            .runs("rm -rf dist")
            .runs("git clean -fd"),
    );
    assert!(
        out.next()
            .unwrap()
            .unwrap()
            .contains("\"command\":\"git clean -fd\"")
    );
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -INT {}", air.id())])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!((air.wait().unwrap().code(), out.count()), (Some(0), 0));
}

#[test]
#[cfg_attr(not(with_strace), ignore = "needs AIR_TEST_STRACE, the path of strace")]
fn no_socket_is_opened_and_nothing_is_written_but_beside_the_database() {
    let (machine, log) = (Machine::with_fixtures(), Machine::new());
    let secrets = [
        ".codex/auth.json",
        ".claude/.credentials.json",
        ".pi/agent/auth.json",
        ".local/share/opencode/auth.json",
        ".gemini/oauth_creds.json",
    ];
    for place in secrets {
        machine.write(place, "{}");
    }
    let trace = |args: &[&str]| {
        let mut strace = machine.program(std::env::var_os("AIR_TEST_STRACE").unwrap());
        assert!(
            strace
                .args(["-f", "-e", "trace=%file,%network", "-o"])
                .arg(log.path("trace"))
                .arg(AIR)
                .args(args)
                .output()
                .unwrap()
                .status
                .success()
        );
        fs::read_to_string(log.path("trace")).unwrap()
    };
    let opens = |trace: &str, name: &str| {
        trace
            .lines()
            .any(|line| line.contains("open") && !line.contains("stat") && line.contains(name))
    };
    let first = trace(&["ingest"]);
    assert!(opens(&first, ".jsonl\"") && !secrets.iter().any(|place| opens(&first, place)));
    let later = [
        &["ingest"][..],
        &["incidents"],
        &["stats"],
        &["status"],
        &["blame", "x"],
        &["sql", "SELECT * FROM messages ORDER BY text"],
    ]
    .map(trace);
    assert!(!opens(&later[0], ".jsonl\""));
    for line in later.iter().chain([&first]).flat_map(|trace| trace.lines()) {
        let writes = ["O_WRONLY", "O_RDWR", "O_CREAT", "mkdir", "unlink", "rename"]
            .iter()
            .any(|call| line.contains(call));
        assert!(
            !line.contains("socket(")
                && (!writes || line.contains("/.local/share/air") || line.contains("resumed")),
            "{line}"
        );
    }
    assert!(
        files_in(&machine.path(".local/share/air"))
            .iter()
            .map(|(name, _)| name)
            .eq(["air.db", "air.db.lock"])
    );
}

#[test]
fn queries_answer_with_no_free_byte_from_a_database_of_any_version() {
    let machine = Machine::with(&[&accident("s")]);
    machine.ok(&["ingest"]);
    let full = "trap '' XFSZ; ulimit -f 0";
    limited(&machine, full, &["ingest"]).fails(1, "may be full");
    for args in [
        &["incidents"][..],
        &["incidents", "--no-refresh"],
        &["export"],
    ] {
        let ran = limited(&machine, full, args);
        assert!(
            ran.out.contains("git reset --hard"),
            "{args:?}: {}",
            ran.err
        );
    }
    let released = crate::released::with_database();
    let ran = limited(&released, full, &["export", "--no-refresh"]);
    assert!(ran.out.contains("git reset --hard"), "{}", ran.err);
}

#[test]
fn a_database_that_was_read_only_for_a_while_can_be_written_again() {
    let machine = Machine::with(&[&accident("one")]);
    let set_mode =
        |mode| fs::set_permissions(machine.database(), fs::Permissions::from_mode(mode)).unwrap();
    machine.ok(&["ingest"]);
    set_mode(0o400);
    assert!(
        unprivileged(&machine, &["incidents"])
            .out
            .contains("1 incident,")
    );
    set_mode(0o600);
    machine.save(&accident("two"));
    let ran = unprivileged(&machine, &["incidents"]);
    assert!(ran.out.contains("2 incidents,"), "{}", ran.err);
}

#[test]
fn a_damaged_database_is_named_and_kept() {
    let current = Machine::with(&[&accident("s")]);
    current.ok(&["ingest"]);
    for machine in [current, crate::released::with_database()] {
        let place = machine.rows("SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = 'air_call'");
        let mut bytes = fs::read(machine.database()).unwrap();
        bytes[place[0].parse().unwrap()..][..512].fill(0);
        fs::write(machine.database(), &bytes).unwrap();
        for command in ["incidents", "ingest"] {
            machine
                .run(&[command])
                .fails(1, "air.db is damaged. Keep it");
        }
        assert!(fs::read(machine.database()).unwrap() == bytes);
    }
}

#[test]
fn a_database_that_another_program_has_locked_is_named() {
    let machine = Machine::with(&[&accident("s")]);
    machine.ok(&["ingest"]);
    let browser = rusqlite::Connection::open(machine.database()).unwrap();
    browser.execute_batch("BEGIN IMMEDIATE").unwrap();
    machine.run(&["ingest"]).fails(1, "another program has");
}
