//! `air schedule`, against stand-ins for the schedulers.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::{Machine, Ran, accident, files_in, project_file};

const ODD: &str = "it's 100% \"odd\" & $HOME <x>";

/// Runs `air schedule` with only the stand-ins on its `PATH`, an odd database and a moved agent.
fn schedule(machine: &Machine, args: &[&str]) -> Ran {
    fs::create_dir_all(machine.path("bin")).unwrap();
    for name in ["crontab", "systemctl", "launchctl"] {
        let _ = symlink(
            project_file("tests/fixtures/scheduler"),
            machine.path("bin").join(name),
        );
    }
    let mut command = machine.command(&["--db", &format!("{ODD}.db"), "schedule"]);
    command
        .args(args)
        .env("PATH", machine.path("bin"))
        .env("CLAUDE_CONFIG_DIR", ODD)
        .output()
        .unwrap()
        .into()
}

fn read(machine: &Machine, place: &str) -> String {
    fs::read_to_string(machine.path(place)).unwrap()
}

#[test]
fn cron_gets_one_line_that_works_and_other_lines_are_untouched() {
    let (machine, others) = (Machine::new(), "MAILTO=me\n\n# mine\n0 1 * * * backup\n");
    machine.write("crontab", others);
    machine.write(
        &format!("{ODD}/projects/shop/s.jsonl"),
        accident("s").text(),
    );
    for every in ["5m", "15m"] {
        assert_eq!(
            schedule(&machine, &["install", "--with", "cron", "--every", every]).err,
            ""
        );
    }
    let table = read(&machine, "crontab");
    let line = table
        .strip_prefix(others)
        .unwrap()
        .strip_prefix("*/15 * * * * ")
        .unwrap();
    assert_eq!(
        (line.lines().count(), line.matches('%').count()),
        (1, line.matches("\\%").count())
    );
    assert!(
        machine
            .program("/bin/sh")
            .current_dir("/")
            .args(["-c", &line.replace("\\%", "%")])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(
        machine.json(&["incidents", "--db", &format!("{ODD}.db")])["count"],
        1
    );
    assert_eq!(machine.json(&["status"])["schedule"]["every_minutes"], 15);
    schedule(&machine, &["install", "--with", "cron", "--every", "7m"]).fails(2, "divides an hour");
    assert!(
        schedule(&machine, &["remove"])
            .out
            .contains("Removed the cron job")
    );
    assert_eq!(read(&machine, "crontab"), others);
    machine.write("broken", "");
    schedule(&machine, &["install", "--with", "cron"]).fails(1, "left alone");
}

#[test]
fn systemd_and_launchd_get_quoted_files_and_a_new_scheduler_replaces_the_old() {
    let machine = Machine::new();
    assert_eq!(
        schedule(&machine, &["print", "--with", "systemd"]).status,
        0
    );
    assert!(!machine.path(".config").exists());
    assert_eq!(
        schedule(&machine, &["install", "--with", "systemd"]).err,
        ""
    );
    let service = read(&machine, ".config/systemd/user/air-ingest.service");
    assert!(
        service.contains(r#"it's 100%% \"odd\" & $$HOME <x>.db" "ingest" "--quiet""#),
        "{service}"
    );
    assert!(service.contains(&format!(
        "Environment=\"CLAUDE_CONFIG_DIR={}/it's",
        machine.home.display()
    )));
    assert_eq!(
        schedule(&machine, &["install", "--with", "launchd", "--every", "1h"]).err,
        ""
    );
    let plist = read(&machine, "Library/LaunchAgents/air-incidents.ingest.plist");
    assert!(
        plist.contains("&amp; $HOME &lt;x&gt;.db</string>")
            && plist.contains("<integer>3600</integer>"),
        "{plist}"
    );
    assert!(files_in(&machine.path(".config/systemd")).is_empty());
    schedule(&machine, &["remove"]);
    assert!(files_in(&machine.path("Library")).is_empty());
    let calls = read(&machine, "calls");
    assert!(
        [
            "enable --now air-ingest.timer",
            "load -w",
            "disable --now",
            "unload"
        ]
        .iter()
        .all(|call| calls.contains(call)),
        "{calls}"
    );
}

#[test]
fn the_password_of_a_push_is_only_in_a_private_file() {
    for with in ["cron", "systemd", "launchd"] {
        let machine = Machine::new();
        assert_eq!(
            schedule(
                &machine,
                &[
                    "install",
                    "--with",
                    with,
                    "--push",
                    "postgresql://air:hunter2@127.0.0.1/air"
                ]
            )
            .err,
            ""
        );
        let holding = |text: &str| {
            let files = files_in(&machine.home)
                .into_iter()
                .filter(|(_, content)| String::from_utf8_lossy(content).contains(text));
            files.map(|(place, _)| place).collect::<Vec<_>>()
        };
        assert_eq!(
            (holding("hunter2"), holding("--url-file").len()),
            (vec![".config/air/push-url".to_owned()], 1)
        );
        assert_eq!(
            machine
                .path(".config/air/push-url")
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o777,
            0o600
        );
        schedule(&machine, &["remove"]);
        assert!(holding("hunter2").is_empty());
    }
}
