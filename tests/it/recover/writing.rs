//! The writer: where it writes, what it leaves alone, and how it fails.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::id_of;
use crate::support::{Machine, Ran, Session, files_in, texts};

/// A session in the folder `shop` of the scratch home.
fn shop(work: impl FnOnce(Session) -> Session) -> Machine {
    let machine = Machine::new();
    fs::create_dir(machine.path("shop")).unwrap();
    machine.save(&work(
        Session::new("s").in_folder(machine.path("shop").to_str().unwrap()),
    ));
    machine
}

fn two_files() -> Machine {
    shop(|session| {
        session
            .writes("src/a.txt", None, "a\n")
            .writes("src/sub/b.txt", None, "b\n")
            .runs("rm -r src")
    })
}

/// Each file as `path=text`.
fn listing(machine: &Machine, folder: &str) -> String {
    let files = files_in(&machine.path(folder)).into_iter();
    files
        .map(|(place, bytes)| format!("{place}={}", String::from_utf8_lossy(&bytes)))
        .collect()
}

#[test]
fn a_file_that_differs_is_left_alone_unless_forced_and_then_kept() {
    let machine = two_files();
    let newer = machine.write("shop/src/a.txt", "newer\n");
    fs::set_permissions(&newer, fs::Permissions::from_mode(0o640)).unwrap();
    assert!(
        machine
            .ok(&["recover", "shop/src", "--in-place"])
            .contains("is there and differs")
    );
    assert_eq!(listing(&machine, "shop/src"), "a.txt=newer\nsub/b.txt=b\n");
    assert_eq!(
        machine.run(&["recover", "shop/src", "--in-place"]).status,
        1
    );
    machine.ok(&["recover", "shop/src", "--in-place", "--force"]);
    assert_eq!(
        newer.metadata().unwrap().permissions().mode() & 0o777,
        0o640
    );
    machine.write("shop/src/a.txt", "newest\n");
    machine.ok(&["recover", "shop/src", "--in-place", "--force"]);
    assert_eq!(
        listing(&machine, "shop/src"),
        "a.txt=a\na.txt.before-recover=newer\na.txt.before-recover-2=newest\nsub/b.txt=b\n"
    );
}

#[test]
fn no_link_leads_a_write_out_of_its_bounds() {
    let machine = two_files();
    let outside = machine.write("outside/a.txt", "mine\n");
    for (folder, flags) in [("out", &["--to", "out"][..]), ("shop", &["--in-place"])] {
        fs::create_dir_all(machine.path(folder).join("src")).unwrap();
        symlink(
            machine.path("outside"),
            machine.path(folder).join("src/sub"),
        )
        .unwrap();
        symlink(&outside, machine.path(folder).join("src/a.txt")).unwrap();
        machine
            .run(&[&["recover", "shop/src", "--force"], flags].concat())
            .fails(1, "is a link that leads out of");
        assert_eq!(listing(&machine, "outside"), "a.txt=mine\n");
        assert_eq!(
            fs::read_to_string(machine.path(folder).join("src/a.txt")).unwrap(),
            "a\n"
        );
    }
}

#[test]
fn an_id_puts_nothing_outside_its_project_or_into_gits_folder() {
    let command = "rm ../profile .git/config a.txt";
    let machine = shop(|session| {
        ["../profile", ".git/config", "a.txt"]
            .iter()
            .fold(session, |session, file| session.writes(file, None, "x\n"))
            .runs(command)
    });
    let id = id_of(&machine, command);
    let ran = machine.run(&["recover", &id, "--in-place"]);
    ran.fails(1, "profile lies outside");
    ran.fails(1, "git's own folder");
    assert!(listing(&machine, "shop") == "a.txt=x\n" && !machine.path("profile").exists());
    machine.ok(&["recover", &id, "--to", "out/deep"]);
    assert_eq!(
        listing(&machine, "out"),
        "deep/profile=x\ndeep/shop/.git/config=x\ndeep/shop/a.txt=x\n"
    );
}

#[test]
fn a_partial_file_is_never_put_in_place_and_a_key_is_private() {
    let machine = shop(|session| {
        session
            .edits("a.txt", None, "x", "y")
            .writes(".env", None, "A=1\n")
            .runs("rm a.txt .env")
    });
    machine
        .run(&["recover", "shop", "--in-place", "--force"])
        .fails(1, "never put in place");
    assert_eq!(listing(&machine, "shop"), ".env=A=1\n");
    assert_eq!(
        machine
            .path("shop/.env")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o077,
        0
    );
}

#[test]
fn one_file_that_cannot_be_written_leaves_nothing_and_stops_no_other() {
    let machine = two_files();
    machine.write("out/src/sub", "in the way\n");
    machine
        .run(&["recover", "shop/src", "--to", "out"])
        .fails(1, "is not a folder");
    assert_eq!(
        listing(&machine, "out"),
        "src/a.txt=a\nsrc/sub=in the way\n"
    );

    // A limit on the size of files stands in for a full disk.
    let machine = shop(|session| {
        session
            .writes("big/a.txt", None, &"x".repeat(400_000))
            .writes("b.txt", None, "b\n")
            .runs("rm -r big b.txt")
    });
    machine.ok(&["ingest"]);
    let mut shell = machine.program("/bin/sh");
    shell.args([
        "-c",
        "trap '' XFSZ; ulimit -f 256; exec \"$0\" recover shop --no-refresh --to out",
        env!("CARGO_BIN_EXE_air"),
    ]);
    Ran::from(shell.output().unwrap()).fails(1, "big/a.txt: file too large");
    assert!(listing(&machine, "out") == "b.txt=b\n" && !machine.path("out/big").exists());
}

#[test]
fn the_json_says_what_became_of_each_write() {
    let machine = two_files();
    machine.write("shop/src/a.txt", "newer\n");
    let write = |flags: &[&str]| {
        machine.json(&[&["recover", "shop/src", "--in-place"], flags].concat())["files"]
            .as_array()
            .unwrap()
            .clone()
    };
    assert_eq!(texts(&write(&[]), "write_status"), ["differs", "written"]);
    let forced = write(&["--force"]);
    assert_eq!(
        texts(&forced, "write_status"),
        ["replaced", "already_there"]
    );
    assert_eq!(
        fs::read_to_string(forced[0]["kept_as"].as_str().unwrap()).unwrap(),
        "newer\n"
    );
}

#[test]
fn a_saved_log_never_lands_beside_another_database() {
    let machine = shop(|session| session);
    let (path, log) = (machine.path("shop/app.db"), machine.path("shop/app.db-wal"));
    let make = |table: &str| {
        let db = rusqlite::Connection::open(&path).unwrap();
        db.execute_batch(&format!(
            "PRAGMA journal_mode = WAL; CREATE TABLE {table} (x)"
        ))
        .unwrap();
        db
    };
    let table = || -> String {
        rusqlite::Connection::open(&path)
            .unwrap()
            .query_row("SELECT name FROM sqlite_master", [], |row| row.get(0))
            .unwrap()
    };
    let old = make("old");
    let call = serde_json::json!({"session_id": "s", "cwd": machine.path("shop"), "tool_name": "Bash", "tool_input": {"command": "rm app.db"}});
    machine.feed(&["hook", "claude"], &call.to_string());
    drop(old);
    fs::remove_file(&path).unwrap();
    drop(make("new"));
    machine
        .run(&["recover", "shop/app.db", "--in-place"])
        .fails(1, "");
    assert!(!log.exists() && table() == "new");
    machine.ok(&["recover", "shop/app.db", "--in-place", "--force"]);
    assert_eq!(table(), "old");
}
