//! `air schedule`, against stand-ins for the schedulers.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use serde_json::Value;

use crate::daily::teardown;
use crate::support::{Machine, Ran, accident, files_in, project_file};

const ODD: &str = "it's 100% \"odd\" & $HOME <x>";

/// `command` with only the stand-ins on its `PATH`.
fn with_stand_ins(machine: &Machine, mut command: Command) -> Ran {
    fs::create_dir_all(machine.path("bin")).unwrap();
    for name in ["crontab", "systemctl", "loginctl", "launchctl"] {
        let _ = symlink(
            project_file("tests/fixtures/scheduler"),
            machine.path("bin").join(name),
        );
    }
    command
        .env("PATH", machine.path("bin"))
        .output()
        .unwrap()
        .into()
}

/// Runs `air schedule` with an odd database and a moved agent.
fn schedule(machine: &Machine, args: &[&str]) -> Ran {
    let mut command = machine.command(&["--db", &format!("{ODD}.db"), "schedule"]);
    command.args(args).env("CLAUDE_CONFIG_DIR", ODD);
    with_stand_ins(machine, command)
}

/// What `air status` says of the job.
fn standing(machine: &Machine) -> Value {
    let ran = with_stand_ins(machine, machine.command(&["status", "--json"]));
    serde_json::from_str::<Value>(&ran.out).unwrap()["schedule"].take()
}

/// Every file but those in which the stand-ins note calls and take orders.
fn files(machine: &Machine) -> Vec<(String, Vec<u8>)> {
    let mut files = files_in(&machine.home);
    files.retain(|(place, _)| !["calls", "refused"].contains(&place.as_str()));
    files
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
    assert_eq!(standing(&machine)["every_minutes"], 15);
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
    assert!(machine.path(&format!("{ODD}.db.log")).exists());
    schedule(&machine, &["remove"]);
    assert!(files_in(&machine.path("Library")).is_empty());
    let calls = read(&machine, "calls");
    assert!(
        [
            "enable --now air-ingest.timer",
            "bootstrap gui/",
            "disable --now",
            "bootout gui/"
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

#[test]
fn status_says_when_the_scheduler_no_longer_runs_the_job() {
    for (with, state, left, cause) in [
        ("cron", "crontab", "", "no longer in your crontab"),
        (
            "cron",
            "crontab",
            "# * * * * * air # added by air schedule\n",
            "commented out",
        ),
        ("systemd", "systemctl.job", "", "timer is stopped"),
        ("launchd", "launchctl.job", "", "not loaded"),
    ] {
        let machine = Machine::new();
        schedule(&machine, &["install", "--with", with]);
        assert_eq!(standing(&machine)["active"], true, "{with}");
        machine.write(state, left);
        assert_eq!(standing(&machine)["active"], false, "{with}");
        let page = with_stand_ins(&machine, machine.command(&["status"])).out;
        let page = page.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(
            page.contains("not running") && page.contains(cause),
            "{page}"
        );
    }
    let machine = Machine::new();
    schedule(&machine, &["install", "--with", "cron"]);
    machine.write("broken", "");
    let unknown = standing(&machine);
    assert!(unknown["active"].is_null() && unknown["problem"].is_string());
}

#[test]
fn a_failed_install_changes_nothing() {
    let steps = [
        ("cron", "crontab -"),
        ("systemd", "systemctl enable"),
        ("launchd", "launchctl bootstrap"),
    ];
    for former in [None, Some("cron"), Some("systemd"), Some("launchd")] {
        for (with, refused) in steps {
            let machine = Machine::new();
            if let Some(former) = former {
                schedule(
                    &machine,
                    &[
                        "install",
                        "--with",
                        former,
                        "--push",
                        "postgresql://air@127.0.0.1/old",
                    ],
                );
            }
            let before = files(&machine);
            machine.write("refused", refused);
            let url = "postgresql://air:hunter2@127.0.0.1/air";
            schedule(
                &machine,
                &["install", "--with", with, "--every", "1h", "--push", url],
            )
            .fails(1, "not this one");
            assert!(files(&machine) == before, "{former:?}, then {with}");
            assert_eq!(machine.path(".config").exists(), former.is_some());
        }
    }
}

#[test]
fn remove_takes_units_that_air_has_no_record_of() {
    let machine = Machine::new();
    schedule(&machine, &["install", "--with", "cron"]);
    machine.write(".config/systemd/user/air-ingest.service", "");
    assert_eq!(
        schedule(&machine, &["remove"]).out,
        "Removed the systemd job and the cron job.\n"
    );
    assert!(files_in(&machine.path(".config")).is_empty());
}

#[test]
fn the_job_names_the_link_by_which_air_was_started() {
    let machine = Machine::new();
    let [on_path, odd] = ["bin/air", "dev's tools/air"].map(|place| {
        let link = machine.path(place);
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(env!("CARGO_BIN_EXE_air"), &link).unwrap();
        link
    });
    let install = |program: &str| {
        let mut command = machine.program(program);
        command.args(["schedule", "install", "--with", "systemd"]);
        assert_eq!(with_stand_ins(&machine, command).err, "");
        read(&machine, ".config/systemd/user/air-ingest.service")
    };
    assert!(install("air").contains(&format!("ExecStart={on_path:?} ")));
    let through_shell = format!(
        r#"ExecStart="/bin/sh" "-c" "exec \"$$0\" \"$$@\"" "{}" "#,
        odd.display()
    );
    assert!(install(odd.to_str().unwrap()).contains(&through_shell));
    fs::remove_file(&odd).unwrap();
    assert_eq!(
        standing(&machine)["problem"],
        format!("{} is gone", odd.display())
    );
}

#[test]
fn a_timer_that_would_stop_at_logout_is_pointed_out() {
    let machine = Machine::new();
    machine.write("linger", "Linger=no\n");
    schedule(&machine, &["install", "--with", "systemd"]).fails(0, "loginctl enable-linger");
}

#[test]
fn the_job_notifies_from_any_folder() {
    let machine = Machine::with(&[&accident("old")]);
    symlink("/bin/sh", machine.path("shell")).unwrap();
    let receiver = r#"./shell -c 'read -r line; printf "%s\n" "$line" > ~/inbox'"#;
    let install = machine.command(&[
        "schedule",
        "install",
        "--with",
        "cron",
        "--notify",
        receiver,
        "--notify-timeout",
        "1m",
    ]);
    assert!(
        with_stand_ins(&machine, install)
            .out
            .contains("ingest and notify every 5 minutes")
    );
    let line = read(&machine, "crontab")
        .replace("*/5 * * * * ", "")
        .replace("\\%", "%");
    let run_job = || {
        assert!(
            machine
                .program("/bin/sh")
                .current_dir("/")
                .args(["-c", &line])
                .status()
                .unwrap()
                .success()
        )
    };
    run_job();
    machine.save(&teardown("new"));
    run_job();
    assert!(read(&machine, "inbox").contains("\"id\":\"new:2\""));
}
