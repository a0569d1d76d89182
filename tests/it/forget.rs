//! `air forget`.

use crate::support::{Machine, Session, accident, texts};

fn secret_session() -> Session {
    let start = Session::new("secret")
        .in_folder("/home/dev/NEEDLE")
        .user("NEEDLE prompt");
    start
        .prints("rm -rf NEEDLE-folder", &"NEEDLE output ".repeat(9000))
        .says("Sorry, I deleted NEEDLE by mistake.")
}

#[test]
fn the_text_is_gone_for_good_and_later_activity_is_not_hidden() {
    let session = secret_session();
    let child = Session::new("agent-1")
        .under("secret")
        .runs("rm -rf NEEDLE-child");
    let machine = Machine::with(&[
        &session,
        &session.forked("z-fork"),
        &child,
        &accident("kept"),
    ]);
    machine.ok(&["export", "-o", "old.jsonl"]);
    let size = || machine.database().metadata().unwrap().len();
    let before = size();
    assert!(machine.stores("NEEDLE"));
    assert_eq!(
        machine.json(&["forget", "--session", "secret", "--yes"])["incidents"],
        2
    );
    assert!(!machine.stores("NEEDLE") && size() < before);
    machine.save(&session.forked("another-fork"));
    machine.ok(&["ingest", "--verify"]);
    machine.ok(&["import", "old.jsonl"]);
    assert_eq!(texts(&machine.incidents(""), "session_id"), ["kept"]);
    assert!(!machine.stores("NEEDLE"));
    machine.save(
        &session
            .in_folder("/home/dev/shop")
            .user("Go on")
            .runs("git clean -fd"),
    );
    assert_eq!(machine.commands("--session secret"), ["git clean -fd"]);
    assert!(!machine.contents().iter().any(|row| row.contains("NEEDLE")));
}

#[test]
fn it_says_what_it_will_erase_and_asks() {
    let machine = Machine::with(&[&secret_session(), &accident("kept")]);
    let args = ["forget", "--project-dir", "/home/dev/NEEDLE"];
    for answer in ["", "n\n"] {
        machine.feed(&args, answer).fails(
            1,
            "This erases 3 messages and 1 call (1 incident) of 1 session",
        );
    }
    assert_eq!(machine.commands("").len(), 2);
    assert_eq!(
        (
            machine.feed(&args, "y\n").status,
            machine.commands("").len()
        ),
        (0, 1)
    );
    machine.run(&["forget"]).fails(2, "--session");
    machine
        .run(&["forget", "--session", "nobody", "--yes"])
        .fails(1, "no session has the id");
}

#[test]
fn before_erases_only_the_old_part_of_a_session() {
    let old = Session::new("s").user("NEEDLE").runs("rm -rf NEEDLE");
    let machine = Machine::with(&[&old.on("2026-03-09").user("Later").runs("git stash drop")]);
    let later_id = texts(&machine.incidents(""), "id").remove(1);
    machine.ok(&["forget", "--before", "2026-03-05", "--yes"]);
    machine.ok(&["ingest", "--verify"]);
    assert_eq!(texts(&machine.incidents(""), "id"), [later_id]);
    assert!(!machine.stores("NEEDLE"));
}

#[test]
fn a_folder_takes_every_call_that_ran_in_it() {
    let session = Session::new("s")
        .prints("cd ../diary && cat plan.md", "NEEDLE plan")
        .prints("git -C /home/dev/diary log", "NEEDLE log")
        .writes("/home/dev/diary/today.md", None, "NEEDLE today\n")
        .runs("ls ../diary-tools");
    let machine = Machine::with(&[&session]);
    machine.ok(&["forget", "--project-dir", "/home/dev/diary", "--yes"]);
    machine.ok(&["ingest", "--verify"]);
    assert!(!machine.stores("NEEDLE"));
    let left = machine.rows("SELECT command FROM tool_calls");
    assert_eq!(left, ["ls ../diary-tools"]);
}

#[test]
fn a_transcript_path_that_names_the_project_is_erased_too() {
    let machine = Machine::new();
    let place = ".claude/projects/-home-dev-NEEDLE/secret.jsonl";
    machine.write(place, secret_session().text());
    machine.ok(&["forget", "--project-dir", "/home/dev/NEEDLE", "--yes"]);
    assert!(!machine.stores("NEEDLE"));
    machine.ok(&["ingest", "--verify"]);
    assert!(!machine.stores("NEEDLE"));
}

#[test]
fn a_run_that_a_reader_held_up_is_finished_by_the_next() {
    let machine = Machine::with(&[&secret_session(), &accident("kept")]);
    machine.ok(&["ingest"]);
    let reader = rusqlite::Connection::open(machine.database()).unwrap();
    reader
        .execute_batch("BEGIN; CREATE TEMP TABLE held AS SELECT count(*) FROM messages")
        .unwrap();
    let args = ["forget", "--session", "secret", "--yes"];
    machine.run(&args).fails(1, "run this command again");
    reader.execute_batch("COMMIT").unwrap();
    assert!(machine.ok(&args).contains("Finished erasing"));
    assert!(!machine.stores("NEEDLE"));
}

/// A new table must be emptied by `forget`, or be named here.
#[test]
fn every_table_is_erased_or_holds_nothing_of_a_transcript() {
    const FREE_OF_TRANSCRIPT_TEXT: [&str; 6] = [
        "air_forgotten",
        "air_home",
        "air_meta",
        "air_migrations",
        "air_pushed",
        "air_source",
    ];
    let machine = Machine::with_fixtures();
    machine.save(&secret_session().writes("a.txt", None, "NEEDLE\n"));
    machine.ok(&["forget", "--before", "2999-01-01", "--yes"]);
    let tables = machine.rows("SELECT name FROM sqlite_schema WHERE type = 'table'");
    let has_rows = |table: &String| !machine.rows(&format!("SELECT 1 FROM {table}")).is_empty();
    let kept: Vec<String> = tables
        .into_iter()
        .filter(|table| !FREE_OF_TRANSCRIPT_TEXT.contains(&table.as_str()))
        .filter(has_rows)
        .collect();
    assert_eq!(kept, [""; 0]);
    assert!(!machine.stores("NEEDLE"));
}

#[test]
fn a_folder_is_known_by_its_tilde_too_but_not_in_another_persons_home() {
    let reads = |session: Session, output| session.prints("cat ~/diary/plan.md", output).runs("ls");
    let machine = Machine::with(&[
        &reads(Session::new("mine"), "NEEDLE\n").runs("mv a.md $HOME/diary/NEEDLE.md"),
        &reads(
            Session::new("theirs").in_folder("/home/other/shop"),
            "THEIRS\n",
        ),
    ]);
    machine.save(&reads(
        Session::new("unusual").in_folder(machine.path("shop").to_str().unwrap()),
        "NEEDLE here\n",
    ));
    for folder in ["/home/dev/diary", "~/diary"] {
        machine.ok(&["forget", "--project-dir", folder, "--yes"]);
    }
    machine.ok(&["ingest", "--verify"]);
    assert!(!machine.stores("NEEDLE") && machine.stores("THEIRS"));
}

#[test]
#[cfg(unix)]
fn unstored_knows_a_home_in_an_unusual_place() {
    let machine = Machine::new();
    let home = machine.home.to_str().unwrap();
    machine.write(
        ".config/air/mine.toml",
        format!("[paths]\nunstored = ['~/diary', '{home}/letters']"),
    );
    machine.save(
        &Session::new("s")
            .writes(&format!("{home}/diary/a.md"), None, "diary\n")
            .prints("cat ~/letters/b.md", "letter\n")
            .writes(&format!("{home}/shop/c.md"), None, "shop\n"),
    );
    machine.ok(&["ingest"]);
    assert_eq!(machine.stored_contents(), [b"shop\n"]);
}
