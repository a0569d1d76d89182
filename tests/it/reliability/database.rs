//! A full disk, and a database that is read-only, damaged or locked.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{busy_session, limited, unprivileged};
use crate::support::{Machine, accident, assert_same};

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
