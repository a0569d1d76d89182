//! Runs that are killed, overlap, or lose their pipe, and what they ask of the system.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Instant;

use super::{AIR, busy_session};
use crate::support::{Machine, Ran, Session, accident, assert_same, files_in};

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
