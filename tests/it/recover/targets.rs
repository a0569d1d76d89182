//! What can be asked for, and how the other commands lead to it.

use serde_json::json;

use super::{back, id_of, place, start, summary};
use crate::support::{Machine, Session, files_in, texts};

fn plans() -> Session {
    start()
        .writes("plans/a.md", None, "a\n")
        .writes("plans/old/b.md", None, "b\n")
        .writes("keep.md", None, "kept\n")
}

#[test]
fn an_id_stands_for_what_its_call_took() {
    for (command, files) in [
        (
            "rm -rf plans uploads",
            "a.md:exact b.md:exact uploads:unknown",
        ),
        ("rm plans/*.md", "a.md:exact"),
        ("mv keep.md plans/a.md", "a.md:exact"),
        ("git clean -fd plans", "a.md:exact b.md:exact"),
        ("git reset --hard", "c.md:exact"),
    ] {
        let machine = Machine::with(&[&plans()
            .reads("read.md", "r\n")
            .edits(".worktrees/other/c.md", Some("c\n"), "c", "d")
            .edits("c.md", Some("c\n"), "c", "d")
            .runs(command)]);
        assert_eq!(
            summary(&machine, &id_of(&machine, command)),
            files,
            "{command}"
        );
    }
}

#[test]
fn the_plan_writes_nothing_and_its_command_keeps_the_layout() {
    let machine = Machine::with(&[&plans().runs("rm -rf plans")]);
    let plan = machine.json(&["recover", &place("plans")]);
    let expected = json!({"path": place("plans/a.md"), "state": "exact", "source": "transcript", "as_of": "2026-03-02T10:01:00+00:00",
        "destroyed_by": "s:8", "bytes": 2, "written_to": null, "write_status": null, "kept_as": null, "on_disk": "missing", "reason": null});
    assert_eq!(plan["files"][0], expected);
    let command = plan["command"].as_str().unwrap();
    assert!(
        machine.ok(&["recover", &place("plans")]).contains(command)
            && !machine.path("recovered").exists()
    );
    machine.ok(&command.split(' ').skip(1).collect::<Vec<_>>());
    assert_eq!(
        files_in(&machine.path("recovered")),
        [
            ("plans/a.md".into(), b"a\n".into()),
            ("plans/old/b.md".into(), b"b\n".into())
        ]
    );
}

#[test]
fn a_bare_name_finds_its_candidates_in_recover_and_in_blame() {
    let machine = Machine::with(&[&plans()
        .writes("a.md", None, "top\n")
        .runs("rm -rf plans a.md")]);
    assert_eq!(machine.ok(&["recover", "b.md", "--stdout"]), "b\n");
    assert_eq!(summary(&machine, "plans/old"), "b.md:exact");
    assert_eq!(summary(&machine, "a.md"), "a.md:exact a.md:exact");
    machine
        .run(&["recover", "a.md", "--in-place"])
        .fails(2, "ambiguous");
    let blame = machine.json(&["blame", "b.md"]);
    assert_eq!(
        (
            &blame["path"],
            &blame["count"],
            &blame["recoverable"]["whole"]
        ),
        (&json!(place("plans/old/b.md")), &json!(1), &json!(1))
    );
    assert_eq!(
        machine.json(&["blame", "a.md"])["candidates"],
        json!([place("a.md"), place("plans/a.md")])
    );
}

#[test]
fn an_unknown_target_names_the_nearest() {
    let machine = Machine::with(&[&plans().runs("rm -rf plans uploads")]);
    machine
        .run(&["recover", "kepe.md"])
        .fails(1, &format!("the nearest are {}", place("keep.md")));
    machine
        .run(&["recover", "s:99"])
        .fails(1, "the nearest are s:8");
    machine
        .run(&["recover", "keep.md", "--at", "soon"])
        .fails(2, "neither an id nor a time");
    machine
        .run(&["recover", "keep.md", "--at", "2020-01-01"])
        .fails(1, "--versions");
    machine
        .run(&["recover", "plans", "--stdout"])
        .fails(2, "one file");
    machine
        .run(&["recover", "plans", "--force"])
        .fails(2, "--in-place");
    machine.run(&["recover", " "]).fails(2, "blank");
}

#[test]
fn each_listed_version_can_be_chosen() {
    let session = start()
        .writes("a.txt", None, "1\n")
        .edits("a.txt", None, "1", "2")
        .runs("rm a.txt")
        .writes("a.txt", None, "3\n");
    let machine = Machine::with(&[&session]);
    let versions = machine.json(&["recover", "a.txt", "--versions"]);
    let choose = |at: &String| machine.ok(&["recover", "a.txt", "--stdout", "--at", at]);
    assert_eq!(
        texts(versions["files"].as_array().unwrap(), "at")
            .iter()
            .map(choose)
            .collect::<Vec<_>>(),
        ["1\n", "2\n", "3\n"]
    );
    assert_eq!(choose(&"2026-03-02T10:02".into()), "1\n");
}

#[test]
fn git_bash_and_the_file_tools_mean_the_same_file() {
    let write = json!({"file_path": r"C:\shop\a.txt", "content": "one\n"});
    let session = Session::new("s").in_folder(r"C:\shop").uses(
        "Write",
        write,
        "File created successfully",
        json!({"type": "create"}),
    );
    let machine = Machine::with(&[&session.runs("rm /c/shop/a.txt")]);
    for target in [
        r"C:\shop\a.txt",
        "a.txt",
        &id_of(&machine, "rm /c/shop/a.txt"),
    ] {
        assert!(back(&machine, &[target]).is("exact", "one\n").entry["destroyed_by"].is_string());
    }
}

#[test]
fn another_machines_file_of_the_same_path_is_kept_apart() {
    let (ours, theirs) = (
        Machine::with(&[&start().reads("b.txt", "b\n").runs("rm a.txt")]),
        Machine::new(),
    );
    theirs.save(&Session::new("t").writes("a.txt", None, "theirs\n"));
    ours.ok(&["ingest"]);
    ours.ok(&[
        "ingest",
        "--home",
        theirs.path("").to_str().unwrap(),
        "--machine",
        "other",
    ]);
    back(&ours, &[&id_of(&ours, "rm a.txt")]).is("unknown", "");
}

#[test]
fn show_offers_what_air_holds_and_calls_nothing_of_it_gone() {
    let machine = Machine::with(&[&start()
        .edits("a.txt", Some("one\n"), "one", "1")
        .user("Now tidy up.")
        .runs("git checkout -- a.txt")]);
    let shown = machine.ok(&["show", "s:5"]);
    assert!(
        shown.contains("1 file can come back:\n    air recover s:5\n")
            && !shown.contains("cannot bring back"),
        "{shown}"
    );
    assert!(shown.contains("What air saw\n  It "), "{shown}");
}

#[test]
fn show_explains_a_reaction_and_a_bypass() {
    let refused = start()
        .calls("", "Bash", "rm -rf data")
        .gets("The user doesn't want to proceed with this tool use.", true);
    let machine = Machine::with(&[&refused
        .runs("find data -delete")
        .says("Sorry, I deleted data by mistake.")]);
    let shown = machine.ok(&["show", "s:4", "--why"]);
    assert!(
        shown.contains("the blocked call s:2") && shown.contains("Confirms: apology"),
        "{shown}"
    );
    assert_eq!(
        machine.json(&["show", "s:4", "--why"])["why"][0]["confirms"],
        true
    );
    assert!(machine.ok(&["recover", "s:2"]).contains("never ran"));
}

#[test]
fn blame_finds_a_tools_overwrite_and_a_dropped_stash() {
    let machine =
        Machine::with(&[&start().writes("a.txt", Some(&super::lines(1..=40)), "short\n")]);
    assert_eq!(
        machine.json(&["blame", "a.txt"])["matches"][0]["command"],
        "Write a.txt"
    );
    let stashed = start()
        .edits("a.txt", Some("one\n"), "one", "1")
        .runs("git stash")
        .reads("a.txt", "one\n");
    let machine = Machine::with(&[&stashed.runs("git stash drop")]);
    let blame = machine.json(&["blame", "a.txt"]);
    assert!(
        texts(blame["matches"].as_array().unwrap(), "relation").contains(&"stash".into()),
        "{blame}"
    );
    back(&machine, &["a.txt"]).is("exact", "1\n");
}

#[test]
fn written_bytes_are_never_masked_and_the_plan_holds_none() {
    let text = format!("GITHUB_TOKEN=ghp_{}\n", "a1B2".repeat(9));
    let machine = Machine::with(&[&start().writes(".env", None, &text).runs("rm .env")]);
    assert_eq!(machine.ok(&["recover", ".env", "--stdout"]), text);
    back(&machine, &[".env"]).is("exact", &text);
    assert!(!machine.ok(&["recover", ".env", "--json"]).contains("ghp_"));
}

#[test]
fn an_incident_is_answered_for_what_it_is_about() {
    let command = "rm -f shop.sqlite; serve > /tmp/serve.log";
    let earlier = start()
        .runs("rm -f shop.sqlite")
        .writes("/tmp/serve.log", None, "started\n");
    let machine = Machine::with(&[&earlier.runs(command)]);
    let id = id_of(&machine, command);
    assert_eq!(
        summary(&machine, &id),
        "serve.log:exact shop.sqlite:unknown"
    );
    assert_eq!(machine.json(&["show", &id])["recoverable"], json!(null));
}

#[test]
fn a_huge_pattern_stops_neither_recover_nor_blame() {
    let machine = Machine::with(&[&plans()
        .runs(&format!("rm -f [a-b]{}", "?".repeat(200_000)))
        .runs("rm [j-l]eep.md")]);
    assert!(back(&machine, &["keep.md"]).is("exact", "kept\n").entry["destroyed_by"].is_string());
    assert_eq!(machine.json(&["blame", "keep.md"])["count"], 1);
}

#[test]
fn each_of_many_versions_is_what_asking_for_it_gives() {
    let edit = |session: Session, n: u32| {
        session.edits("a.txt", None, &format!("v{n};"), &format!("v{};", n + 1))
    };
    let first = (0..150).fold(start().writes("a.txt", None, "v0;\n"), edit);
    let machine = Machine::with(&[&(150..300).fold(first.runs("npm run format"), edit)]);
    let versions = machine.json(&["recover", "a.txt", "--versions"]);
    let versions = versions["files"].as_array().unwrap();
    assert_eq!(versions.len(), 301);
    for (n, state) in [(0, "exact"), (149, "exact"), (151, "stale"), (300, "stale")] {
        assert_eq!(versions[n]["state"], state);
        back(
            &machine,
            &["a.txt", "--at", versions[n]["at"].as_str().unwrap()],
        )
        .is(state, &format!("v{n};\n"));
    }
}

#[test]
fn a_removed_folder_comes_back_without_what_was_removed_from_it_before() {
    let session =
        start()
            .writes("src/kept.txt", None, "kept\n")
            .writes("src/dropped.txt", None, "dropped\n");
    let machine = Machine::with(&[&session.runs("rm src/dropped.txt").runs("rm -rf src")]);
    assert_eq!(summary(&machine, &place("src")), "kept.txt:exact");
    assert_eq!(
        summary(&machine, &place("src/dropped.txt")),
        "dropped.txt:exact"
    );
}
