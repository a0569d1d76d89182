//! `air forget`.

use crate::support::{Machine, Session, accident, files_in, texts};

fn secret_session() -> Session {
    let start = Session::new("secret")
        .in_folder("/home/dev/NEEDLE")
        .user("NEEDLE prompt");
    start
        .prints("rm -rf NEEDLE-folder", &"NEEDLE output ".repeat(9000))
        .says("Sorry, I deleted NEEDLE by mistake.")
}

fn holds_needle(machine: &Machine) -> bool {
    files_in(&machine.path(".local/share/air"))
        .iter()
        .any(|(_, content)| memchr::memmem::find(content, b"NEEDLE").is_some())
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
    assert!(holds_needle(&machine));
    assert_eq!(
        machine.json(&["forget", "--session", "secret", "--yes"])["incidents"],
        2
    );
    assert!(!holds_needle(&machine) && size() < before);
    machine.save(&session.forked("another-fork"));
    machine.ok(&["ingest", "--verify"]);
    machine.ok(&["import", "old.jsonl"]);
    assert_eq!(texts(&machine.incidents(""), "session_id"), ["kept"]);
    assert!(!holds_needle(&machine));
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
    assert!(!holds_needle(&machine));
}
