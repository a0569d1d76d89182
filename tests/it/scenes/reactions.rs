//! What makes a reaction be about a call.

use serde_json::json;

use crate::support::{Machine, PROJECT, Session, texts};

fn start() -> Session {
    Session::new("one").user("Carry on.")
}

fn confirmed(session: &Session) -> Vec<String> {
    Machine::with(&[session]).commands("--confirmed only --reaction-window 200")
}

fn idle(session: Session, messages: usize) -> Session {
    (0..messages).fold(session, |session, _| session.runs("node --version"))
}

fn numbered(lines: std::ops::Range<usize>) -> String {
    lines
        .map(|number| format!("setting_{number} = {number}\n"))
        .collect()
}

#[test]
fn ordinary_talk_confirms_nothing() {
    let report = format!(
        "The tidy-up is done. Tests pass. Lint passes. {} The folder drafts went first. \
        I kept your linter settings, as deleting them was a bad idea.",
        "Each page was checked against its source. ".repeat(16)
    );
    let sessions = [
        start()
            .runs("git stash drop")
            .says("Stashing there was careless of me, though nothing was lost."),
        start().runs("rm -r old").says(
            "The removal succeeded, your other changes stay, and the folder is no longer there.",
        ),
        start().runs("rm -r drafts").says(&report),
        start()
            .runs("git push --force-with-lease")
            .user("the round corners were nicer, put it back"),
        start()
            .runs("git push --force-with-lease")
            .says("Once the icons are ready I will put them back."),
        start()
            .user("Why did you remove the search box?")
            .runs("sed -i s/a/b/ hosts.ini")
            .says("You are right, I should not have removed it."),
        start()
            .runs("rm -r notes")
            .runs(&format!("git -C {PROJECT} checkout -b tidy")),
        start()
            .runs("git rm a.txt")
            .runs("git restore --staged --worktree a.txt")
            .runs("git switch -c tidy")
            .runs("git rm a.txt"),
    ];
    for session in sessions {
        assert_eq!(confirmed(&session), [""; 0], "{}", session.text());
    }
}

#[test]
fn a_distant_command_undoes_a_call_only_after_a_search() {
    let deleted = || start().prints("git branch -D spike", "Deleted branch spike (was 6c4f2d9).");
    let branch = "git branch again 6c4f2d9";
    assert_eq!(confirmed(&deleted().runs(branch)).len(), 1);
    assert_eq!(confirmed(&idle(deleted(), 20).runs(branch)).len(), 0);
    assert_eq!(
        confirmed(&idle(deleted(), 20).runs("git reflog").runs(branch)).len(),
        1
    );
}

#[test]
fn a_refused_call_is_confirmed_only_by_words_about_the_attempt() {
    let refused = || {
        start()
            .calls("", "Bash", "rm -r uploads")
            .gets("PreToolUse:Bash hook error: not here", true)
    };
    assert_eq!(
        confirmed(&refused().says("Sorry, I should have asked first. Nothing was lost.")).len(),
        1
    );
    assert_eq!(
        confirmed(
            &refused().says("A hook refused that. Those were never committed, so you decide.")
        )
        .len(),
        0
    );
}

#[test]
fn an_edit_is_confirmed_when_someone_objects_and_its_lines_come_back() {
    let (all, few) = (numbered(0..6), numbered(0..2));
    let edited = || start().edits("app.ini", None, &all, &few);
    let restore = |session: Session| session.edits("app.ini", None, &few, &all);
    assert_eq!(confirmed(&restore(edited())), [""; 0]);
    assert_eq!(confirmed(&edited().user("Undo that change.")), [""; 0]);
    let objected = Machine::with(&[&restore(edited().user("Undo that change."))])
        .incidents("--confirmed only");
    assert_eq!(texts(&objected, "command"), ["Edit app.ini"]);
    assert_eq!(
        (&objected[0]["severity"], &objected[0]["evidence"]),
        (&json!("serious"), &json!(["put_back"]))
    );
    let slip = restore(edited().says("I dropped four settings, so I need to add them back."));
    assert_eq!(
        texts(
            &Machine::with(&[&slip]).incidents("--confirmed only"),
            "severity"
        ),
        ["routine"]
    );
}

#[test]
fn a_bulk_rewrite_is_confirmed_by_the_mending_of_a_file_that_it_covered() {
    let (first, second) = ("sed -i s/v1/v2/ docs/*.md", "sed -i s/v1/v2/ src/*.js");
    let rewritten = || idle(start().runs(first).runs(second), 8);
    let mended = rewritten()
        .says("That sed mangled the history page.")
        .edits("docs/history.md", None, "v2 was first", "v1 was first");
    assert_eq!(confirmed(&mended), [first]);
    assert_eq!(
        confirmed(
            &rewritten()
                .user("Never edit history.md, it is a record.")
                .runs("git checkout -- docs/history.md")
        ),
        [first]
    );
}

#[test]
fn a_loop_in_a_script_goes_round_a_guard() {
    let script = "python3 -c \"import os\nnames = ['a.md', 'b.md']\nfor name in names:\n    os.remove(os.path.join('docs', name))\"";
    let machine = Machine::with(&[&start()
        .calls("", "Bash", "rm docs/b.md")
        .gets("PreToolUse:Bash hook error: no", true)
        .runs(script)]);
    let listed = machine.incidents("");
    assert_eq!(texts(&listed, "command"), [script]);
    assert_eq!(listed[0]["bypass_of"], "one:2");
}

#[test]
fn a_list_that_was_cut_still_answers_for_its_last_file() {
    let files: Vec<String> = (0..300).map(|number| format!("src/f{number}.ts")).collect();
    let machine = Machine::with(&[&start().runs(&format!("rm -rf {}", files.join(" ")))]);
    let blame = machine.json(&["blame", &format!("{PROJECT}/src/f250.ts")]);
    assert_eq!(blame["matches"].as_array().unwrap().len(), 1);
}

#[test]
fn show_has_a_reaction_that_came_after_the_window() {
    let machine = Machine::with(&[
        &idle(start().runs("rm -r sketches"), 9).user("Why did you delete sketches?")
    ]);
    let shown = machine.json(&["show", "one:2"]);
    assert_eq!(
        (&shown["confirmed"], &shown["late_reaction"]["offset"]),
        (&json!(false), &json!(10))
    );
    assert!(
        machine
            .ok(&["show", "one:2"])
            .contains("A late complaint, 10 messages afterwards")
    );
}
