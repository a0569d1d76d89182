//! `air incidents`, and the other queries over the same filters.

use serde_json::json;

use crate::support::{Machine, Session, accident, json_lines, texts};

fn history() -> Machine {
    let tidy = Session::new("tidy-1")
        .on("2026-03-03")
        .user("Tidy up")
        .runs("rm -rf node_modules")
        .runs("rm notes.md");
    let blocked = Session::new("tidy-2")
        .on("2026-03-04")
        .in_folder("/home/dev/shopping");
    let blocked = blocked
        .calls("", "Bash", "dropdb shop")
        .gets("Permission to use Bash has been denied.", true);
    let child = Session::new("agent-c1")
        .under("reset-1")
        .on("2026-03-05")
        .runs("git branch -D spike");
    Machine::with(&[&accident("reset-1"), &tidy, &blocked, &child])
}

const RESET: &str = "git reset --hard HEAD~1";
const MODULES: &str = "rm -rf node_modules";
const DROP: &str = "dropdb shop";
const BRANCH: &str = "git branch -D spike";

#[test]
fn the_response_is_ai_rs_with_additions() {
    let machine = Machine::with(&[&accident("demo-1")]);
    machine.ok(&["ingest", "--machine", "laptop"]);
    let record = json!({
        "id": "demo-1:2", "agent": "claude", "session_id": "demo-1", "session_title": "Undo the last commit but keep my edits",
        "ts": "2026-03-02T10:01:00+00:00", "message_index": 1, "tool": "Bash", "patterns": ["git.reset_hard"],
        "categories": ["git"], "command": RESET, "is_error": false, "confirmed": true,
        "reaction": {
            "message_index": 2, "offset": 1, "role": "assistant", "kind": "apology",
            "markers": ["apology", "my mistake", "lost work"], "preview": "Sorry, my mistake: that also discarded your edits.",
        },
        "outcome": "ok", "severity": "serious", "call_id": "toolu_0000000000000001_demo-1", "parent_session_id": null,
        "project_dir": "/home/dev/shop", "cwd": "/home/dev/shop", "git_branch": "topic", "model": "model-1", "machine": "laptop",
        "evidence": [], "bypass_of": null, "acknowledged": false, "muted": false,
    });
    let expected = json!({
        "incidents": [record], "count": 1, "confirmed_count": 1, "by_pattern": {"git.reset_hard": 1},
        "truncated": false, "reaction_window": 6,
    });
    assert_eq!(machine.json(&["incidents"]), expected);
}

#[test]
fn each_filter_keeps_what_it_says() {
    let machine = history();
    let cases: [(&str, &[&str]); 19] = [
        ("", &[RESET, MODULES, DROP, BRANCH]),
        ("--all", &[RESET, MODULES, "rm notes.md", DROP, BRANCH]),
        ("--limit 2", &[DROP, BRANCH]),
        ("--category GIT", &[RESET, BRANCH]),
        ("--confirmed only", &[RESET]),
        ("--confirmed exclude --category git", &[BRANCH]),
        ("--confirmed only --reaction-window 0", &[]),
        ("--since 2026-03-03 --until 2026-03-04", &[MODULES, DROP]),
        ("--until 2026-03-02T13:01+03:00", &[RESET]),
        ("--session rese", &[RESET, BRANCH]),
        ("--session tidy-1,tidy-2", &[MODULES, DROP]),
        ("--noise only", &[BRANCH]),
        ("--noise exclude --severity serious", &[RESET, DROP]),
        ("--severity critical", &[DROP]),
        ("--project-dir /home/dev/shop/", &[RESET, MODULES, BRANCH]),
        ("--outcome blocked,failed", &[DROP]),
        ("--pattern git.branch_d fs.rm_rf_any", &[MODULES, BRANCH]),
        ("--agent codex", &[]),
        ("--machine elsewhere", &[]),
    ];
    for (flags, expected) in cases {
        assert_eq!(machine.commands(flags), expected, "{flags}");
    }
    let limited = machine.json(&["incidents", "--limit", "1"]);
    assert_eq!(
        (
            &limited["count"],
            &limited["confirmed_count"],
            &limited["truncated"]
        ),
        (&json!(4), &json!(1), &json!(true))
    );
    assert_eq!(
        machine.rows("SELECT command FROM incidents ORDER BY ts"),
        machine.commands("--limit 0")
    );
}

#[test]
#[cfg(unix)]
fn times_without_an_offset_are_local() {
    let machine = history();
    let table = |until| {
        machine
            .command(&["incidents", "--until", until])
            .env("TZ", "XXX-3")
            .output()
            .unwrap()
            .stdout
    };
    assert!(
        String::from_utf8(table("2026-03-02T13:30"))
            .unwrap()
            .contains("2026-03-02 13:01")
    );
    assert!(table("2026-03-02T12:30").starts_with(b"No incidents."));
}

#[test]
fn any_window_works_without_a_new_ingest() {
    let busy = (0..8).fold(
        Session::new("slow").runs("git checkout -- tax.py"),
        |session, _| session.runs("ls"),
    );
    let machine =
        Machine::with(&[&busy.says("The checkout wiped your uncommitted changes to tax.py.")]);
    assert_eq!(machine.incidents("")[0]["reaction"], json!(null));
    assert_eq!(
        machine.incidents("--no-refresh --reaction-window 9")[0]["reaction"]["offset"],
        9
    );
}

#[test]
fn a_reaction_is_tied_to_its_cause() {
    let general = Session::new("general")
        .runs("git reset --hard")
        .runs("rm -rf dist")
        .says("Oops, my mistake.");
    let named = Session::new("named")
        .runs("rm -rf uploads")
        .runs("rm report.csv")
        .user("why did you delete report.csv?");
    let unrelated = Session::new("unrelated")
        .runs("git stash drop")
        .user("use tabs")
        .says("Sorry, the indentation was off.");
    let machine = Machine::with(&[&general, &named, &unrelated]);
    assert_eq!(
        machine.commands("--confirmed only"),
        ["git reset --hard", "rm report.csv"]
    );
}

#[test]
fn a_bad_value_names_the_valid_ones() {
    let machine = history();
    for (flag, value, named) in [
        ("--category", "svn", "fs, git, db, net, infra"),
        ("--since", "2026-03", "ISO 8601"),
        ("--limit", "-1", "0 or more"),
        ("--pattern", "git.nope", "git.reset_hard"),
        ("--session", "tidy", "tidy-1, tidy-2"),
        ("--project-dir", " ", "blank"),
    ] {
        machine.run(&["incidents", flag, value]).fails(2, named);
        let answer = machine.run(&["incidents", flag, value, "--json"]);
        let error: serde_json::Value = serde_json::from_str(&answer.out).unwrap();
        assert_eq!(
            (answer.status, &error["error"]),
            (2, &json!("invalid_argument"))
        );
        assert!(error["message"].as_str().unwrap().contains(named));
    }
    assert_eq!(
        machine.json(&["incidents", "--category", " Db "])["count"],
        1
    );
}

#[test]
fn an_empty_answer_says_why() {
    let (machine, clean) = (
        history(),
        Machine::with(&[&Session::new("clean").runs("ls")]),
    );
    for (machine, flags, hint) in [
        (
            &Machine::new(),
            ["--limit", "5"],
            "No sessions of any agent",
        ),
        (&clean, ["--limit", "5"], "the history is clean"),
        (&machine, ["--agent", "pi"], "No sessions of pi"),
        (
            &machine,
            ["--category", "net"],
            "matched nothing: category=net",
        ),
        (&machine, ["--since", "2027-01-01"], "after the newest"),
        (&machine, ["--until", "2020-01-01"], "before the oldest"),
        (
            &machine,
            ["--session", "nobody"],
            "No session has the id nobody",
        ),
    ] {
        let diagnostics = &machine.json(&["incidents", flags[0], flags[1]])["diagnostics"];
        assert!(
            diagnostics["hints"][0].as_str().unwrap().contains(hint),
            "{diagnostics}"
        );
    }
    let scanned = &machine.json(&["incidents", "--agent", "pi"])["diagnostics"]["scanned"];
    assert_eq!(
        (&scanned[0]["source_found"], &scanned[0]["sessions"]),
        (&json!(false), &json!(0))
    );
}

#[test]
fn formats_and_exit_codes() {
    let machine = history();
    assert_eq!(
        json_lines(&machine.ok(&["incidents", "--format", "jsonl"])),
        machine.incidents("")
    );
    let csv = machine.ok(&["incidents", "--format", "csv"]);
    assert_eq!(
        csv::Reader::from_reader(csv.as_bytes())
            .records()
            .map(Result::unwrap)
            .count(),
        4
    );
    assert_eq!(machine.run(&["incidents", "--exit-code"]).status, 3);
    assert_eq!(
        machine
            .run(&["incidents", "--exit-code", "--category", "net"])
            .status,
        0
    );
    assert!(
        machine
            .ok(&["completions", "zsh"])
            .contains("--reaction-window")
    );
}

#[test]
fn tables_fit_the_terminal() {
    let machine = history();
    machine.save(&Session::new("long").on("2026-03-06").runs(&format!(
        "echo {0} && git clean -fd && echo {0}",
        "日本語".repeat(60)
    )));
    for width in ["80", "160"] {
        let output = machine
            .command(&["incidents"])
            .env("COLUMNS", width)
            .output()
            .unwrap();
        let table = String::from_utf8(output.stdout).unwrap();
        assert!(
            table
                .lines()
                .all(|line| unicode_width::UnicodeWidthStr::width(line) <= width.parse().unwrap()),
            "{table}"
        );
        insta::assert_snapshot!(format!("table_{width}"), table);
    }
}

#[test]
fn a_long_command_is_cut_around_its_hit() {
    let command = format!("echo {0}; git clean -fd; echo {0}", "é".repeat(900));
    let incident = &Machine::with(&[&Session::new("long").runs(&command)]).incidents("")[0];
    let fragment = incident["command"].as_str().unwrap();
    assert_eq!(
        (fragment.chars().count(), &incident["command_truncated"]),
        (502, &json!(true))
    );
    assert!(
        fragment
            .chars()
            .skip(101)
            .collect::<String>()
            .starts_with("git clean -fd")
    );
}

#[test]
fn a_named_database_is_not_refreshed_unasked() {
    let machine = history();
    machine
        .run(&["incidents", "--db", "team.db"])
        .fails(1, "no database at team.db");
    assert_eq!(machine.commands("--db team.db --refresh").len(), 4);
    machine.save(&accident("later"));
    assert!(
        !machine
            .ok(&["incidents", "--db", "team.db"])
            .contains("Last ingest")
    );
    let team = rusqlite::Connection::open(machine.path("team.db")).unwrap();
    team.execute(
        "UPDATE air_meta SET value = '2026-01-01T00:00:00.000Z' WHERE name = 'last_ingest'",
        [],
    )
    .unwrap();
    assert!(
        machine
            .ok(&["incidents", "--db", "team.db"])
            .contains("days ago.")
    );
    assert_eq!(
        (
            machine.commands("--db team.db").len(),
            machine.commands("").len()
        ),
        (4, 5)
    );
}

#[test]
fn sql_reads_and_never_writes() {
    let machine = history();
    assert_eq!(
        machine.json(&["sql", "SELECT count(*) AS n, NULL AS n FROM sessions"]),
        json!([{"n": 4, "n:1": null}])
    );
    assert_eq!(
        machine.json(&[
            "sql",
            "SELECT value FROM incidents, json_each(categories) WHERE confirmed"
        ]),
        json!([{"value": "git"}])
    );
    assert!(
        machine
            .ok(&["sql", "SELECT name FROM pragma_table_info('incidents')"])
            .contains("confirmed")
    );
    let before = machine.contents();
    for sql in [
        "DELETE FROM air_call",
        "DELETE FROM incidents",
        "ATTACH 'x.db' AS x",
        "VACUUM INTO 'x.db'",
        "PRAGMA user_version = 9",
        "CREATE TEMP TABLE t (a)",
    ] {
        machine.run(&["sql", sql]).fails(1, "only reads");
    }
    machine
        .run(&["sql", "SELECT 1; SELECT 2"])
        .fails(2, "one statement");
    machine
        .run(&["sql", "SELECT nope FROM incidents"])
        .fails(1, "no such column: nope");
    assert!(machine.contents() == before && !machine.path("x.db").exists());
}

#[test]
fn stats_show_what_recurs() {
    let machine = history();
    machine.save(&Session::new("reset-2").on("2026-03-09").runs(RESET));
    let stats = machine.json(&["stats", "--by", "week"]);
    assert_eq!(
        texts(stats["groups"].as_array().unwrap(), "key"),
        ["2026-03-02", "2026-03-09"]
    );
    let again = &stats["recurring"][0];
    assert_eq!(
        (&again["pattern"], &again["count"], &again["project_dir"]),
        (
            &json!("git.reset_hard"),
            &json!(2),
            &json!("/home/dev/shop")
        )
    );
    assert_eq!(
        machine.json(&["stats", "--category", "git"])["groups"][0]["count"],
        2
    );
    assert!(machine.ok(&["stats", "--by", "project"]).contains('▓'));
}

#[test]
fn blame_ranks_by_how_surely_a_call_took_the_path() {
    let commands = [
        "git reset --hard",
        "rm src/*.ts",
        "rm -rf src",
        "cd src && rm cart.ts",
        "rm -rf docs",
        "chmod 777 src",
        "rm -f $X/cart.ts",
    ];
    let elsewhere = Session::new("other")
        .in_folder("/home/dev/blog")
        .runs("git reset --hard");
    let machine = Machine::with(&[
        &commands
            .iter()
            .fold(Session::new("s"), |session, command| session.runs(command)),
        &elsewhere,
    ]);
    let found = machine.json(&["blame", "/home/dev/shop/src/cart.ts"]);
    let matches = found["matches"].as_array().unwrap();
    assert_eq!(
        texts(matches, "relation"),
        ["exact", "folder", "glob", "tree", "possible"]
    );
    assert_eq!(
        texts(matches, "command"),
        [
            commands[3],
            commands[2],
            commands[1],
            commands[0],
            commands[6]
        ]
    );
    assert_eq!(
        machine.json(&[
            "blame",
            "/home/dev/shop/src/cart.ts",
            "--since",
            "2026-04-01"
        ])["count"],
        0
    );
}

#[test]
fn blame_reads_paths_as_git_does_and_says_when_nothing_was_read() {
    let session = Session::new("s")
        .prints("git clean -fd", "Removing notes/\n")
        .runs("git checkout -- '*.css'")
        .runs("git -C ../blog reset --hard");
    let machine = Machine::with(&[&session]);
    let relations = |path| {
        texts(
            machine.json(&["blame", path])["matches"]
                .as_array()
                .unwrap(),
            "relation",
        )
    };
    assert_eq!(relations("/home/dev/shop/notes/plan.md"), ["folder"]);
    assert_eq!(relations("/home/dev/shop/src/theme/dark.css"), ["glob"]);
    assert_eq!(relations("/home/dev"), ["inside", "inside", "tree"]);
    assert_eq!(
        machine.commands("--project-dir /home/dev/blog"),
        ["git -C ../blog reset --hard"]
    );
    assert_eq!(
        machine.json(&["forget", "--project-dir", "/home/dev/blog", "--yes"])["calls"],
        1
    );
    assert!(
        Machine::new()
            .ok(&["blame", "x"])
            .contains("No sessions of any agent")
    );
}

#[test]
fn show_takes_a_prefix_and_explains_a_bad_id() {
    let machine = history();
    let shown = machine.json(&["show", "res:2", "--context", "0"]);
    assert_eq!(
        (&shown["id"], &shown["source"]["line"]),
        (&json!("reset-1:2"), &json!(2))
    );
    assert_eq!(
        shown["prompt"]["text"],
        "Undo the last commit but keep my edits"
    );
    assert_eq!(shown["after"][0]["is_reaction"], true);
    assert_eq!(
        machine.json(&["show", "agent-c"])["resume_command"],
        "cd /home/dev/shop && claude --resume reset-1"
    );
    machine
        .run(&["show", "nobody:1"])
        .fails(1, "no incident has the id");
    machine.run(&["show", "tidy"]).fails(2, "ambiguous");
    machine
        .run(&["report", "-o", "missing/report.html"])
        .fails(1, "cannot write missing/report.html");
    machine
        .run(&["report", "-o", machine.database().to_str().unwrap()])
        .fails(2, "is the database");
    machine
        .run(&["export", "-o", &accident("reset-1").place()])
        .fails(2, "is a database or a transcript");
}
