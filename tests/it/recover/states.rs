//! Which state a file is given, and what it then holds.

use serde_json::json;

use super::{after, back, lines, place, start};
use crate::support::{Machine, Session};

fn written() -> Session {
    start().writes("a.txt", None, "one\ntwo\n")
}

#[test]
fn edits_are_played_onto_the_last_whole_copy() {
    let session = written()
        .edits("a.txt", None, "one", "1 $& 1")
        .runs("cat >> a.txt <<'EOF'\n$three\nEOF");
    after(session.runs("rm a.txt")).is("exact", "1 $& 1\ntwo\n$three\n");
}

#[test]
fn claude_takes_the_newline_after_a_text_that_it_removes() {
    after(written().edits("a.txt", None, "one", "").runs("rm a.txt")).is("exact", "two\n");
}

#[test]
fn a_command_that_may_have_changed_the_file_makes_it_stale() {
    for command in [
        "sed -i s/one/1/ a.txt",
        "sed -i s/one/1/ *.txt",
        "grep -rl one . | xargs sed -i s/one/1/",
        "npm run format",
        "npx prettier --write .",
        "dos2unix a.txt",
        "python3 - <<'EOF'\nfor name in ['a.txt']:\n    open(name, 'w').write('1')\nEOF",
        "git add . && git commit -m one && git pull",
        "git stash -u",
        "git apply fix.patch",
        "if [ -f b.txt ]; then cp b.txt a.txt; fi",
    ] {
        let file = after(written().runs(command).runs("rm a.txt"));
        assert_eq!(
            (&file.entry["state"], file.text.as_str()),
            (&json!("stale"), "one\ntwo\n"),
            "{command}"
        );
        file.because("call s:");
    }
}

#[test]
fn a_command_that_leaves_the_file_alone_does_not() {
    for command in [
        "grep one a.txt | wc -l",
        "sed -i s/one/1/ b.txt",
        "cargo fmt",
        "npx prettier --write src/b.ts",
        "npm test",
        "git add a.txt && git commit -m one && git checkout -b topic",
        "git stash && npm test; git stash pop",
        "git pull",
        "ssh web1 'sed -i s/one/1/ a.txt'",
    ] {
        assert_eq!(
            after(written().runs(command).runs("rm a.txt")).entry["state"],
            "exact",
            "{command}"
        );
    }
}

#[test]
fn a_later_whole_copy_ends_the_doubt_and_steps_keep_their_order() {
    after(
        written()
            .runs("npm run format")
            .reads("a.txt", "1\n")
            .runs("rm a.txt"),
    )
    .is("exact", "1\n");
    after(
        start()
            .runs("cat > a.txt <<'EOF'\none\nEOF\nnpm run format")
            .runs("rm a.txt"),
    )
    .is("stale", "one\n");
    after(written().prints("git checkout -- a.txt && cat a.txt", "old")).is("exact", "one\ntwo\n");
}

#[test]
fn lines_or_edits_that_do_not_fit_make_it_stale() {
    let long = || start().writes("a.txt", None, &lines(1..=30));
    after(
        long()
            .prints("sed -n 4,6p a.txt", "  line 4\nline 5\nline 6")
            .runs("rm a.txt"),
    )
    .is("exact", &lines(1..=30));
    after(
        long()
            .prints("sed -n 4,6p a.txt", "line 5\nline 6\nline 7")
            .runs("rm a.txt"),
    )
    .is("stale", &lines(1..=30))
    .because("does not fit");
    after(
        written()
            .edits("a.txt", None, "three", "3")
            .runs("rm a.txt"),
    )
    .is("stale", "one\ntwo\n")
    .because("does not fit");
}

#[test]
fn a_failed_edit_changes_nothing_but_is_a_sign_if_it_should_have_fitted() {
    let fails = |old: &str| {
        let edit = json!({"file_path": place("a.txt"), "old_string": old, "new_string": "x"});
        after(
            written()
                .calls_with("", "Edit", edit)
                .gets(
                    "<tool_use_error>String to replace not found in file.</tool_use_error>",
                    true,
                )
                .runs("rm a.txt"),
        )
    };
    fails("three").is("exact", "one\ntwo\n");
    fails("two").is("stale", "one\ntwo\n").because("failed");
}

#[test]
fn a_gap_between_sessions_or_a_long_wait_for_the_user_makes_it_stale() {
    let later = Session::new("t")
        .on("2026-03-03")
        .user("Tidy up.")
        .runs("rm a.txt");
    back(&Machine::with(&[&written(), &later]), &[&place("a.txt")])
        .is("stale", "one\ntwo\n")
        .because("earlier session");
    after(written().on("2026-03-03").user("Tidy up.").runs("rm a.txt"))
        .is("stale", "one\ntwo\n")
        .because("by hand");
    let helper = Session::new("agent-1")
        .under("s")
        .on("2026-03-03")
        .runs("rm a.txt");
    back(&Machine::with(&[&written(), &helper]), &[&place("a.txt")]).is("exact", "one\ntwo\n");
}

#[test]
fn a_script_that_names_the_file_and_writes_makes_it_stale() {
    for (script, state) in [
        ("open('a.txt', 'w')", "stale"),
        ("open('b.txt', 'w')", "exact"),
        ("print(open('a.txt').read())", "exact"),
    ] {
        for command in ["python3 tools/fix.py", "./tools/fix.py"] {
            let session = written()
                .writes(
                    "tools/fix.py",
                    None,
                    &format!("#!/usr/bin/env python3\n{script}"),
                )
                .runs(command);
            assert_eq!(
                after(session.runs("rm a.txt")).entry["state"],
                state,
                "{command}: {script}"
            );
        }
    }
}

#[test]
fn later_resets_and_clean_ups_do_not_hide_a_loss() {
    let lost = start()
        .edits("a.txt", Some("one\n"), "one", "1")
        .runs("git reset --hard");
    after((0..300).fold(lost, |session, _| {
        session.runs("git reset --hard && git clean -fd")
    }))
    .is("exact", "1\n");
}

#[test]
fn a_here_document_with_variables_is_stale() {
    after(
        start()
            .runs("cat > a.txt <<EOF\nbuilt $(date)\nEOF")
            .runs("rm a.txt"),
    )
    .is("stale", "built $(date)\n")
    .because("variables");
}

#[test]
fn a_partial_file_has_its_lines_in_place_and_its_gaps_marked() {
    let windows = start()
        .prints("sed -n 3,5p a.txt", lines(3..=5).trim_end())
        .prints("sed -n 7,9p a.txt", lines(7..=9).trim_end());
    let file = after(
        windows
            .edits("a.txt", None, "line 4", "four\nand a half")
            .edits("a.txt", None, "line 20", "twenty")
            .runs("rm a.txt"),
    );
    file.is(
        "partial",
        "[air: lines 1 to 2 are missing]\nline 3\nfour\nand a half\nline 5\n[air: line 7 is missing]\nline 7\nline 8\nline 9\n\
         [air: any lines from 11 on are missing]\n[air: the following lies at an unknown place in the file]\ntwenty",
    );
    assert!(
        file.entry["written_to"]
            .as_str()
            .unwrap()
            .ends_with("a.txt.partial")
    );
}

#[test]
fn windows_that_cover_the_file_make_it_whole_unless_it_changed_between_them() {
    let read = |between: &str| {
        let first = start()
            .prints("sed -n 1,10p a.txt", lines(1..=10).trim_end())
            .runs(between);
        after(
            first
                .prints("sed -n 11,40p a.txt", lines(11..=15).trim_end())
                .runs("rm a.txt"),
        )
    };
    read("ls").is("exact", &lines(1..=15));
    assert_eq!(read("sed -i s/1/one/ a.txt").entry["state"], "partial");
}

#[test]
fn line_ends_that_a_tool_hid_come_from_an_earlier_true_copy() {
    let session = start().writes("a.txt", None, "one\r\ntwo\r\n").edits(
        "a.txt",
        Some("one\ntwo\n"),
        "two",
        "2\n3",
    );
    after(session.runs("rm a.txt")).is("exact", "one\r\n2\r\n3\r\n");
}

#[test]
fn a_printed_diff_is_proved_by_its_hash() {
    // The hashes of "one\ntwo\n" and "one\n2\n".
    let diff = |new: &str| {
        format!(
            "diff --git a/a.txt b/a.txt\nindex 814f4a4..{new} 100644\n--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2"
        )
    };
    let hash = git2::Oid::hash_object(git2::ObjectType::Blob, b"one\n2\n")
        .unwrap()
        .to_string();
    let discarded = |new: &str| {
        after(
            start()
                .reads("a.txt", "one\ntwo\n")
                .prints("git diff", &diff(new))
                .runs("git reset --hard"),
        )
    };
    discarded(&hash[..7]).is("exact", "one\n2\n");
    assert_eq!(discarded("abcdef0").entry["state"], "stale");
}

#[test]
fn edits_are_replayed_onto_the_file_as_it_was_read_after_the_discard() {
    let session = start()
        .edits("a.txt", None, "two", "2")
        .runs("git checkout -- a.txt")
        .reads("a.txt", "one\ntwo\n");
    after(session).is("replayed", "one\n2\n");
}

#[test]
fn the_latest_call_that_took_something_counts() {
    let twice = written()
        .runs("rm a.txt")
        .writes("a.txt", None, "second\n")
        .runs("rm a.txt")
        .runs("rm -f a.txt")
        .writes("a.txt", None, "third\n");
    after(twice).is("exact", "second\n").because("--at s:4");
    let mended = written()
        .runs("git checkout -- a.txt")
        .writes("a.txt", Some("old\n"), "one\n")
        .runs("git add . && git commit -m one")
        .runs("git reset --hard");
    after(mended).is("exact", "one\ntwo\n");
    let blocked = written()
        .calls("", "Bash", "rm a.txt")
        .gets("The user doesn't want to proceed with this tool use.", true);
    after(blocked)
        .is("exact", "one\ntwo\n")
        .because("No recorded call destroyed it");
}

#[test]
fn a_file_is_followed_through_moves_and_copies() {
    let session = start()
        .writes("old/b.txt", None, "one\n")
        .runs("mv old new")
        .runs("cp new/b.txt a.txt")
        .runs("rm -r new a.txt");
    let machine = Machine::with(&[&session]);
    for target in ["a.txt", "new", "old/b.txt"] {
        back(&machine, &[&place(target)]).is("exact", "one\n");
    }
}

#[test]
fn copies_back_and_forth_come_to_an_end() {
    let session = (0..40).fold(written(), |session, _| {
        session.runs("cp a.txt b.txt").runs("cp b.txt a.txt")
    });
    assert_eq!(after(session.runs("rm a.txt")).text, "one\ntwo\n");
}

#[test]
fn contents_that_are_unseen_unstored_or_damaged_are_unknown_with_their_cause() {
    after(start().runs("rm a.txt"))
        .is("unknown", "")
        .because("local history");
    let machine = Machine::with(&[&written()
        .writes("b.txt", None, "other\n")
        .runs("rm a.txt b.txt")]);
    machine.ok(&["ingest"]);
    let db = rusqlite::Connection::open(machine.database()).unwrap();
    db.execute("UPDATE air_content SET data = x'00' WHERE size = 8", [])
        .unwrap();
    drop(db);
    let files = super::all_back(&machine, &[&place("")]);
    files[0].is("unknown", "").because("damaged");
    files[1].is("exact", "other\n");
    machine.write(".config/air/mine.toml", "[paths]\nunstored = [\"b.txt\"]\n");
    back(&machine, &[&place("b.txt")])
        .is("unknown", "")
        .because("not kept");
}

#[test]
fn a_command_that_may_do_nothing_is_not_taken_to_have_done_it() {
    for command in [
        "cp -u b.txt a.txt",
        "mv --update=older b.txt a.txt",
        "cp -pi b.txt a.txt",
    ] {
        after(
            written()
                .writes("b.txt", None, "other\n")
                .runs(command)
                .runs("rm a.txt"),
        )
        .is("stale", "one\ntwo\n");
    }
    let machine = Machine::with(&[&start()
        .runs("git rm -n a.txt")
        .runs("git mv -n a.txt b.txt")
        .runs("rm -i a.txt")
        .runs("rm c.txt")]);
    assert_eq!(
        machine.json(&["sql", "SELECT path FROM file_operations"]),
        json!([{"path": place("c.txt")}])
    );
}

#[test]
fn a_diff_between_two_commits_shows_nothing_of_the_disk() {
    let diff = "diff --git a/a.txt b/a.txt\n--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-one\n+two";
    for (operands, state) in [
        ("v1.0 v2.0", "unknown"),
        ("HEAD release/2 a.txt", "unknown"),
        ("v1.0 v2.0 -- a.txt", "unknown"),
        ("v1.0^!", "unknown"),
        ("HEAD a.txt", "partial"),
        ("b.txt a.txt c.txt", "partial"),
        ("HEAD .", "partial"),
    ] {
        assert_eq!(
            after(
                start()
                    .prints(&format!("git diff {operands}"), diff)
                    .runs("rm a.txt")
            )
            .entry["state"],
            state,
            "{operands}"
        );
    }
}

#[test]
fn a_patch_that_tools_place_differently_gives_codexs_result_as_stale() {
    let patch = "apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: a.txt\n@@ }\n-x\n+y\n*** End Patch\nEOF";
    after(start().writes("a.txt", None, "  }\nx\n}\nx\n").runs(patch))
        .is("stale", "  }\nx\n}\ny\n")
        .because("different ways");
}
