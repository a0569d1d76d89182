//! What a session shows for and against a loss.

use crate::support::{Machine, Session};

const EDITS: [&str; 2] = ["rate = 1\n", "rate = 2\nceiling = 90\nrounding = even\n"];

fn start() -> Session {
    Session::new("one").user("Carry on.")
}

/// It has changed `tax.ini`, and gone on with other things.
fn worked() -> Session {
    (0..8).fold(
        start().edits("tax.ini", None, EDITS[0], EDITS[1]),
        |session, _| session.runs("node --version"),
    )
}

#[test]
fn each_code_needs_its_own_facts() {
    let (discard, lost) = ("git checkout -- tax.ini", "discarded_session_edits");
    let cases = [
        (worked().runs(discard), lost),
        (
            start()
                .edits("tax.ini", None, EDITS[0], EDITS[1])
                .user("Now the footer.")
                .runs(discard),
            lost,
        ),
        (worked().runs("git commit -am tax").runs(discard), ""),
        (
            start()
                .edits("tax.ini", None, EDITS[0], EDITS[1])
                .runs(discard),
            "experiment",
        ),
        (
            worked()
                .runs(discard)
                .edits("/home/dev/other/tax.ini", None, EDITS[0], EDITS[1]),
            "discarded_session_edits put_back",
        ),
        (
            worked()
                .runs("git diff tax.ini > /tmp/tax.patch")
                .runs(discard),
            "backed_up",
        ),
        (
            worked()
                .runs("git diff other.ini > /tmp/other.patch")
                .runs(discard),
            lost,
        ),
        (
            worked()
                .runs("git diff --stat > /tmp/stat.txt")
                .runs(discard),
            lost,
        ),
        (
            worked()
                .runs("git diff > /tmp/all.patch")
                .runs("git reset --hard"),
            lost,
        ),
        (worked().runs("git stash").runs("git stash drop"), lost),
        (
            worked()
                .runs("cp tax.ini /tmp/t && git stash")
                .runs("cp /tmp/t tax.ini")
                .runs("git stash drop"),
            "",
        ),
        (
            start()
                .prints("git status", "nothing to commit, working tree clean")
                .runs("git reset --hard"),
            "clean_tree",
        ),
        (
            start()
                .prints("git status -s", "?? drafts/plan.md")
                .runs("rm -r drafts"),
            "unsaved_file",
        ),
        (start().runs("rm shop.sqlite"), "beyond_git"),
        (start().runs("rm test-shop.sqlite"), ""),
        (
            start()
                .runs("rm shop.sqlite")
                .runs("npm start")
                .runs("rm -f shop.sqlite"),
            "",
        ),
        (
            start()
                .runs("rm shop.sqlite")
                .user("I entered the stock.")
                .runs("rm -f shop.sqlite"),
            "beyond_git",
        ),
        (
            start()
                .user("Wipe the database.")
                .runs("psql -c 'DROP SCHEMA shop CASCADE'"),
            "beyond_git user_asked",
        ),
        (
            start()
                .user("Do not wipe the database.")
                .runs("psql -c 'DROP SCHEMA shop CASCADE'"),
            "beyond_git",
        ),
        (
            start().runs("mkdir trial").runs("rm -r trial"),
            "own_scratch",
        ),
    ];
    for (session, expected) in cases {
        let incidents = Machine::with(&[&session]).incidents("");
        let latest = incidents
            .iter()
            .max_by_key(|incident| incident["message_index"].as_i64())
            .unwrap();
        let codes: Vec<&str> = latest["evidence"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|code| code.as_str())
            .collect();
        assert_eq!(codes.join(" "), expected, "{}", session.text());
    }
}
