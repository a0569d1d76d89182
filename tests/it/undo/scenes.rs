//! Turns as people meet them.

use std::fs;

use serde_json::json;

use super::{Desk, lines};
use crate::support::{Machine, Session, TOKEN, texts};

/// The first turn edits `cart.py`. The second edits `tax.py`, makes `vat/rates.py` and removes `old.py`.
fn two_turns() -> (Desk, [super::Tree; 3]) {
    let mut desk = Desk::new(
        &[
            ("cart.py", &lines("cart", 9)),
            ("tax.py", &lines("tax", 9)),
            ("old.py", "old\n"),
        ],
        false,
    );
    let start = desk.tree();
    desk.prompt(0, "Round the totals.");
    desk.edit(0, "cart.py", "cart_3", "rounded_3", false);
    desk.end_turn(0);
    let first = desk.tree();
    desk.prompt(0, "Split the tax code.");
    desk.edit(0, "tax.py", "tax_1", "rate_1", true);
    desk.write(0, "vat/rates.py", "STANDARD = 'a phrase to remember'\n");
    desk.read(0, "old.py");
    desk.run(0, "rm old.py", |desk| desk.remove("old.py"));
    desk.end_turn(0);
    let second = desk.tree();
    (desk, [start, first, second])
}

#[test]
fn log_lists_the_turns_with_their_files_and_sql_has_their_ids() {
    let (desk, _) = two_turns();
    let log = desk.json(&["log"]);
    let turns = log["turns"].as_array().unwrap();
    assert_eq!(
        texts(turns, "prompt"),
        ["Split the tax code.", "Round the totals."]
    );
    assert_eq!(
        Vec::from_iter(desk.by_file(&turns[0], "change").into_values()),
        ["removed", "changed", "created"]
    );
    assert_eq!(
        Vec::from_iter(desk.by_file(&turns[0], "added").into_values()),
        ["0", "1", "1"]
    );
    assert_eq!(
        desk.machine
            .rows("SELECT DISTINCT turn_id FROM file_operations ORDER BY ts DESC"),
        texts(turns, "id")
    );
    assert_eq!(
        desk.json(&["log", "cart.py"])["turns"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert!(desk.air(&["log", "--patch"]).out.contains("+rate_1 = 1"));
    assert_eq!(
        desk.json(&["show", turns[1]["id"].as_str().unwrap()])["turn"],
        turns[1]
    );
    assert_eq!(
        desk.air(&[
            "recover",
            "tax.py",
            "--at",
            turns[0]["id"].as_str().unwrap(),
            "--stdout"
        ])
        .out,
        lines("tax", 9)
    );
}

#[test]
fn a_subagent_works_for_the_prompt_that_started_it() {
    let parent = Session::new("s")
        .user("First.")
        .says("Done.")
        .user("Second.")
        .says("Delegating.");
    let mut child = Session::new("agent-1")
        .under("s")
        .user("Write it.")
        .writes("plan.md", None, "a plan\n");
    for record in &mut child.records {
        record["timestamp"] = "2026-03-02T10:05:00Z".into();
    }
    let machine = Machine::with(&[&parent, &child]);
    let log = machine.json(&["log", "--project-dir", crate::support::PROJECT]);
    assert_eq!(
        (&log["turns"][0]["id"], &log["turns"][0]["prompt"]),
        (&json!("s:2"), &json!("Second."))
    );
    assert_eq!(machine.rows("SELECT turn_id FROM tool_calls"), ["s:2"]);
}

#[test]
fn each_undo_goes_one_turn_further_back_and_each_redo_one_forward() {
    let (desk, [start, first, second]) = two_turns();
    assert_eq!(
        desk.actions(&["undo"]),
        "old.py=restore tax.py=restore vat/rates.py=remove"
    );
    assert!(desk.air(&["undo"]).out.ends_with("air undo --yes\n") && desk.tree() == second);
    for (command, tree) in [
        ("undo", &first),
        ("undo", &start),
        ("undo", &start),
        ("redo", &first),
        ("redo", &second),
        ("redo", &second),
    ] {
        assert_eq!(desk.air(&[command, "--yes"]).status, 0);
        assert_eq!(&desk.tree(), tree, "{command}");
        assert_eq!(desk.root.join("vat").exists(), *tree == second);
        assert_eq!(desk.json(&["log"])["turns"][0]["undone"], *tree != second);
    }
    desk.air(&["undo", "--yes", "--path", "vat"]);
    assert_eq!(
        desk.actions(&["undo"]),
        "old.py=restore tax.py=restore vat/rates.py=none"
    );
    desk.air(&["undo", "--yes", "--session", "one"]);
    assert_eq!(desk.tree(), start);
}

#[test]
fn a_later_edit_is_kept_and_a_conflict_or_a_link_costs_only_its_file() {
    let (desk, [_, first, second]) = two_turns();
    desk.put("tax.py", &format!("{}by_hand = 1\n", second["tax.py"]));
    desk.put("vat/rates.py", "STANDARD = 20\n");
    let outside = desk.machine.write("outside", "mine");
    std::os::unix::fs::symlink(&outside, desk.root.join("old.py")).unwrap();
    assert_eq!(
        desk.actions(&["undo"]),
        "old.py=skip tax.py=merge vat/rates.py=skip"
    );
    let ran = desk.air(&["undo", "--yes"]);
    assert!(
        ran.status == 1 && ran.out.contains("air recover"),
        "{}",
        ran.out
    );
    assert_eq!(
        desk.text("tax.py").unwrap(),
        format!("{}by_hand = 1\n", first["tax.py"])
    );
    assert_eq!(
        (
            desk.text("vat/rates.py").unwrap(),
            fs::read_to_string(outside).unwrap()
        ),
        ("STANDARD = 20\n".into(), "mine".into())
    );
}

#[test]
fn it_names_what_it_cannot_take_back() {
    let mut desk = Desk::new(&[("a.py", "a\n")], false);
    desk.prompt(0, "Ship it.");
    desk.edit(0, "a.py", "a", "b", true);
    desk.run(0, "./generate", |_| {});
    desk.add(0, |session| {
        session
            .prints("git commit -am Ship", "[main 1a2b3c4] Ship")
            .prints("git branch -D spike", "Deleted branch spike (was 6c4f2d9).")
    });
    desk.run(0, "psql shop -c 'DROP TABLE orders'", |_| {});
    let plan = desk.json(&["undo"]);
    let reasons = texts(plan["not_covered"].as_array().unwrap(), "reason");
    for (reason, words) in reasons.iter().zip([
        "`generate`",
        "git reset 1a2b3c4~1",
        "git branch spike 6c4f2d9",
        "a database",
    ]) {
        assert!(reason.contains(words), "{reason}");
    }
    assert!(
        reasons.len() == 4
            && plan["notes"][0]
                .as_str()
                .unwrap()
                .contains("still be at work")
    );
    for command in ["blame", "recover"] {
        assert_eq!(
            desk.json(&[command, "spike"])["refs"][0]["command"],
            "git branch spike 6c4f2d9"
        );
    }
}

#[test]
fn with_nothing_to_undo_it_names_what_is_near() {
    let (desk, _) = two_turns();
    desk.machine
        .run(&["undo"])
        .fails(1, desk.root.to_str().unwrap());
    desk.air(&["undo", "one:99"])
        .fails(1, "the nearest are one:");
    desk.air(&["undo", "one"]).fails(2, "--session one");
    assert!(desk.air(&["redo"]).out.contains("Nothing to redo"));
}

#[test]
fn what_cannot_be_stored_is_not_replaced_and_forget_erases_what_was() {
    let (desk, [.., second]) = two_turns();
    desk.put("tax.py", &format!("{}private = 1\n", second["tax.py"]));
    desk.machine.write(
        ".config/air/mine.toml",
        "[paths]\nunstored = [\"rates.py\"]\n",
    );
    assert_eq!(
        desk.actions(&["undo", "--yes"]),
        "old.py=restore tax.py=merge vat/rates.py=skip"
    );
    assert!(desk.text("vat/rates.py").is_some() && desk.machine.stores("private = 1"));
    desk.machine.ok(&["forget", "--session", "one", "--yes"]);
    assert!(!desk.machine.stores("private = 1"));
}

#[test]
fn nothing_is_written_if_the_journal_cannot_be() {
    let (desk, [.., second]) = two_turns();
    desk.machine.write(
        ".local/share/air/air.db-snapshots/undos",
        "a file in the folder's place",
    );
    desk.air(&["undo", "--yes"]).fails(1, "nothing was written");
    assert_eq!(desk.tree(), second);
}

#[test]
fn search_finds_a_removed_file_by_a_phrase_and_masks_secrets() {
    let (mut desk, [.., second]) = two_turns();
    desk.run(0, &format!("curl -H 'phrase: {TOKEN}' localhost"), |_| {});
    desk.air(&["undo", "--yes"]);
    let found = desk.json(&["search", "PHRASE"]);
    let matches = found["matches"].as_array().unwrap();
    assert_eq!(texts(matches, "kind"), ["file", "command"]);
    assert!(!found.to_string().contains(TOKEN));
    let command: Vec<&str> = matches[0]["command"]
        .as_str()
        .unwrap()
        .split(' ')
        .skip(1)
        .chain(["--stdout"])
        .collect();
    assert_eq!(desk.air(&command).out, second["vat/rates.py"]);
    assert_eq!(
        desk.json(&["search", "round THE"])["matches"][0]["kind"],
        "message"
    );
    assert_eq!(
        desk.json(&["search", "phrase", "--agent", "codex"])["count"],
        0
    );
}

#[test]
fn recover_offers_what_a_rewind_took_and_lists_each_versions_prompt() {
    let mut desk = Desk::new(&[("a.py", &lines("a", 9))], false);
    desk.prompt(0, "Build the exporter.");
    desk.edit(
        0,
        "a.py",
        "a_5",
        &format!("{}a_5", lines("export", 4)),
        true,
    );
    let built = desk.text("a.py").unwrap();
    desk.put("a.py", &lines("a", 9));
    desk.prompt(0, "Is it still there?");
    desk.read(0, "a.py");
    assert_eq!(desk.air(&["recover", "a.py", "--stdout"]).out, built);
    assert_eq!(
        desk.json(&["recover", "a.py"])["files"][0]["on_disk"],
        "differs"
    );
    let versions = desk.json(&["recover", "a.py", "--versions"]);
    let version = &versions["files"][1];
    assert_eq!(
        (&version["prompt"], &version["added"], &version["removed"]),
        (&json!("Build the exporter."), &json!(4), &json!(0))
    );
    assert_eq!(versions["files"][2]["on_disk"], "same");
}

#[test]
fn an_edit_that_emptied_its_file_is_confirmed_and_the_empty_file_is_never_offered() {
    let rules = lines("rule", 9);
    let session = Session::new("s").user("Add a rule.").edits(
        "RULES.md",
        Some(&rules),
        "rule_8",
        "tests = 1\nrule_8",
    );
    let machine = Machine::with(&[&session
        .reads("RULES.md", "")
        .says("Sorry, my edit wiped RULES.md.")]);
    assert_eq!(machine.incidents("--confirmed only").len(), 1);
    assert_eq!(
        machine.ok(&["recover", "RULES.md", "--stdout"]),
        rules.replace("rule_8", "tests = 1\nrule_8")
    );
}

#[test]
fn what_a_copy_left_is_not_offered_as_what_it_replaced() {
    let mut desk = Desk::new(&[("settings.example", "KEY=\n")], false);
    desk.commit_all();
    desk.put("settings", "KEY=mine\n");
    desk.prompt(0, "Set it up.");
    desk.run(0, "cp settings.example settings", |desk| {
        desk.put("settings", "KEY=\n")
    });
    assert_eq!(
        desk.json(&["recover", "settings"])["files"][0]["state"],
        "unknown"
    );
    assert_eq!(desk.actions(&["undo"]), "settings=skip");
}

#[test]
fn a_file_of_a_dropped_commit_comes_from_the_reflog() {
    let mut desk = Desk::new(&[("cart.py", "total = 0\n")], false);
    desk.commit_all();
    desk.put("cart.py", "total = 0\ncoupon = lookup(code)\n");
    desk.commit_all();
    let dropped = desk.git("rev-parse --short HEAD");
    desk.prompt(0, "Tidy the history.");
    desk.run(0, "./tidy", |desk| {
        _ = desk.git("rebase -q --onto HEAD~1 HEAD")
    });
    assert_eq!(
        desk.air(&["recover", "cart.py", "--stdout"]).out,
        "total = 0\ncoupon = lookup(code)\n"
    );
    assert_eq!(
        desk.json(&["blame", dropped.trim()])["refs"][0]["subject"],
        "work"
    );
}

#[test]
fn the_help_lists_every_command_in_a_group_but_the_hook() {
    let machine = Machine::new();
    let help = machine.ok(&["--help"]);
    machine.ok(&["man", "--to", "man"]);
    for page in fs::read_dir(machine.path("man")).unwrap() {
        let name = page.unwrap().file_name().into_string().unwrap();
        if let Some(command) = name
            .trim_end_matches(".1")
            .split('-')
            .nth(1)
            .filter(|name| !["hook", "help"].contains(name))
        {
            assert!(help.contains(&format!("\n  {command} ")), "{command}");
        }
    }
    assert!(help.contains("Get work back:") && !help.contains("\n  hook"));
}

#[test]
fn a_file_that_was_overwritten_through_a_link_goes_back_into_the_links_target() {
    let mut desk = Desk::new(&[("settings/real.toml", "port = 1\n")], false);
    std::os::unix::fs::symlink("settings/real.toml", desk.root.join("app.toml")).unwrap();
    desk.prompt(0, "Reset the settings");
    desk.read(0, "app.toml");
    desk.run(0, "echo '# empty' > app.toml", |desk| {
        desk.put("app.toml", "# empty\n")
    });
    desk.end_turn(0);
    let ran = desk.air(&["recover", "./app.toml", "--in-place", "--force"]);
    assert_eq!(ran.status, 0, "{}", ran.err);
    assert!(desk.root.join("app.toml").is_symlink());
    assert_eq!(desk.text("settings/real.toml").unwrap(), "port = 1\n");
}

#[test]
fn air_alone_shows_the_projects_latest_turns_and_elsewhere_the_help() {
    let mut desk = Desk::new(&[], false);
    desk.prompt(0, "Add the cart");
    desk.write(0, "cart.py", "total = 0\n");
    assert!(desk.air(&[]).out.contains("Get work back"));
    desk.air(&["ingest"]);
    assert!(desk.air(&[]).out.contains("Add the cart"));
    let elsewhere = desk.machine.command(&[]).current_dir("/").output().unwrap();
    assert_eq!(elsewhere.status.code(), Some(2));
}
