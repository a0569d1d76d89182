//! An agent is never worse off for the hook.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;

use super::{SNAPSHOTS, Shop, assert_silent};
use crate::support::files_in;

#[test]
fn bad_arguments_and_bad_input_are_noted_and_not_reported() {
    let shop = Shop::with("a.md");
    for args in [
        &["hook"][..],
        &["hook", "cursor"],
        &["hook", "claude", "--json"],
        &["hook", "--db"],
        &["--what", "hook", "pi"],
    ] {
        assert_silent(&shop.machine.feed(args, "{}"));
    }
    assert!(
        shop.machine
            .ok(&["protect", "status"])
            .contains("A hook failed just now: unexpected argument '--what'")
    );
    let deep = "[".repeat(100_000);
    for input in [
        "",
        "null",
        "{\"tool_name\": 4}",
        "\u{0}\u{1b}[2J",
        &deep,
        r#"{"tool_name": "Bash", "tool_input": {"command": "rm a.md""#,
    ] {
        assert_silent(&shop.machine.feed(&["hook", "codex"], input));
        assert!(
            shop.status("codex")["last_failure"]["error"]
                .as_str()
                .unwrap()
                .contains("no JSON object")
        );
    }
    shop.announce(&format!("{}rm a.md", "$(".repeat(50_000)));
    let mut unwritable = shop
        .machine
        .command(&["hook", "claude", "--db", "shop/a.md/air.db"]);
    assert_silent(&unwritable.stdin(Stdio::null()).output().unwrap().into());
    assert!(
        shop.machine
            .ok(&["hook", "--help"])
            .contains("standard input")
    );
}

#[test]
fn input_that_never_ends_is_not_waited_for() {
    let shop = Shop::with("");
    let mut hook = shop
        .machine
        .command(&["hook", "claude"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let _open = hook.stdin.take();
    assert!(hook.wait().unwrap().success());
    assert!(
        shop.status("claude")["last_failure"]["error"]
            .as_str()
            .unwrap()
            .contains("in time")
    );
}

#[test]
fn a_broken_dictionary_falls_back_on_the_last_good_one_or_saves_nothing() {
    let shop = Shop::with("a.md b.key");
    let write = |text: &str| shop.machine.write(".config/air/mine.toml", text);
    let (good, broken) = (
        "[paths]\nunstored = [\"*.key\"]",
        "[paths]\nunstored = [\"*\"",
    );
    for (dictionary, saved) in [
        (broken, ""),
        (good, "a.md b.key!unstored"),
        (broken, "a.md b.key!unstored"),
    ] {
        write(dictionary);
        shop.announce("rm a.md b.key");
        assert_eq!(shop.take_saved(), saved);
    }
    let error = shop.status("claude")["last_failure"]["error"].to_string();
    assert!(
        error.contains("last dictionaries that worked") && error.contains("mine.toml"),
        "{error}"
    );
}

#[test]
fn the_database_is_not_opened_whether_locked_newer_or_foreign() {
    let shop = Shop::with("a.md");
    shop.machine.ok(&["ingest"]);
    let db = rusqlite::Connection::open(shop.machine.database()).unwrap();
    db.execute_batch("PRAGMA user_version = 99; PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        .unwrap();
    shop.check(&[("rm a.md", "a.md"), ("rm -rf ~/.local/share/air", "")]);
    drop(db);
    fs::write(shop.machine.database(), "not a database").unwrap();
    shop.check(&[("rm a.md", "a.md")]);
}

#[test]
fn a_write_that_fails_leaves_no_part_of_a_copy() {
    let shop = Shop::with("data/small.csv");
    shop.write("data/large.bin", vec![7; 1 << 20]);
    for (blocks, saved) in [(100, "data/large.bin!too_large data/small.csv"), (0, "")] {
        let mut shell = shop.machine.program("/bin/sh");
        shell.args([
            "-c",
            &format!("ulimit -f {blocks}; exec \"$0\" hook claude"),
            env!("CARGO_BIN_EXE_air"),
        ]);
        let ran = assert_cmd::Command::from_std(shell)
            .write_stdin(shop.payload("rm -r data").to_string())
            .output();
        assert_silent(&ran.unwrap().into());
        assert!(
            files_in(&shop.machine.path(SNAPSHOTS))
                .iter()
                .all(|(_, bytes)| !bytes.contains(&7))
        );
        assert_eq!(shop.take_saved(), saved);
    }
}

#[test]
fn twenty_hooks_at_once_each_keep_their_own() {
    let names: Vec<String> = (10..30).map(|number| format!("{number}.md")).collect();
    let shop = Shop::with(&names.join(" "));
    let before = shop.files();
    std::thread::scope(|scope| {
        for name in &names {
            scope.spawn(|| shop.announce(&format!("rm {}", *name)));
        }
    });
    // On a machine so busy that a hook ran out of time, the others' snapshots must still be whole.
    let status = shop.status("claude");
    let saved = status["files"].as_u64().unwrap() as usize;
    assert!(
        saved == 20
            || (saved > 0
                && !(status["last_failure"].is_null() && status["omissions"][0].is_null())),
        "{status}"
    );
    fs::remove_dir_all(&shop.root).unwrap();
    shop.recover("");
    assert_eq!(
        shop.files()
            .iter()
            .filter(|file| before.contains(file))
            .count(),
        saved
    );
}

#[test]
fn it_follows_no_link_and_opens_no_pipe() {
    let shop = Shop::with("data/a.csv");
    shop.machine.write("private/diary.md", "x");
    symlink(shop.machine.path("private"), shop.root.join("data/exit")).unwrap();
    symlink(".", shop.root.join("data/loop")).unwrap();
    assert!(
        std::process::Command::new("mkfifo")
            .arg(shop.root.join("data/pipe"))
            .status()
            .unwrap()
            .success()
    );
    let all = "data/a.csv data/exit=link data/loop=link data/pipe!special";
    shop.check(&[
        ("rm -rf data", all),
        ("find data -delete", all),
        ("rm -rf data/exit", "data/exit=link"),
        (
            "echo x > data/pipe; bash data/pipe; sqlite3 data/pipe 'DROP TABLE t'",
            "",
        ),
    ]);
}

#[test]
fn it_runs_nothing_of_the_call_or_the_repository_and_changes_neither() {
    let shop = Shop::with("a.py").committed();
    let program = shop.machine.write(
        "program",
        format!("#!/bin/sh\n: > '{}'\n", shop.machine.path("ran").display()),
    );
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    for key in ["core.fsmonitor", "filter.mine.clean", "diff.external"] {
        shop.git(&format!("config {key} {}", program.display()));
    }
    shop.write(".git/info/attributes", "* filter=mine\n");
    shop.write("a.py", "b.py");
    let before = files_in(&shop.root);
    shop.check(&[(
        &format!("echo $({}); git reset --hard", program.display()),
        "a.py",
    )]);
    assert!(files_in(&shop.root) == before && !shop.machine.path("ran").exists());
}

#[test]
fn snapshots_are_private_and_hold_nothing_of_the_environment() {
    let shop = Shop::with("a.md");
    let mut hook = assert_cmd::Command::from_std(shop.machine.command(&["hook", "claude"]));
    hook.env("API_KEY", "value-of-the-key")
        .write_stdin(shop.payload("rm a.md $API_KEY").to_string())
        .assert()
        .success();
    assert_eq!(shop.snapshots().len(), 1);
    for entry in walkdir::WalkDir::new(shop.machine.path(SNAPSHOTS))
        .into_iter()
        .flatten()
    {
        assert_eq!(
            entry.metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{entry:?}"
        );
        assert!(
            !fs::read_to_string(entry.path())
                .unwrap_or_default()
                .contains("value-of-the-key")
        );
    }
}
