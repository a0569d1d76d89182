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

const RETRY: &str = "for attempt in range(3):\n    retry(send, backoff)\n";

#[test]
fn an_edit_is_an_incident_only_through_a_statement_that_it_took_something() {
    let edited = || {
        start().edits("mail.py", None, RETRY, "send()\n").edits(
            "page.py",
            None,
            "title = old\n",
            "title = new\n",
        )
    };
    let restore = |session: Session| session.edits("mail.py", None, "send()\n", RETRY);
    for ordinary in [
        restore(edited()),
        restore(edited().user("Undo that change.")),
        edited().user("Keep the backoff."),
        edited().says("I removed the retry loop."),
    ] {
        assert_eq!(confirmed(&ordinary), [""; 0], "{}", ordinary.text());
    }
    for stated in [
        edited().says("I accidentally dropped the retry loop."),
        edited().user("Why did you remove the backoff?"),
    ] {
        let found = Machine::with(&[&stated]).incidents("--confirmed only");
        assert_eq!(texts(&found, "command"), ["Edit mail.py"]);
        assert_eq!(found[0]["patterns"], json!(["fs.stated_loss"]));
    }
    let kept = Machine::with(&[&restore(edited().user("Keep the backoff."))])
        .incidents("--confirmed only");
    assert_eq!(kept[0]["patterns"], json!(["fs.change_undone"]));
    let slip = restore(edited().says("I accidentally dropped the retry loop."));
    assert_eq!(
        texts(
            &Machine::with(&[&slip]).incidents("--confirmed only"),
            "severity"
        ),
        ["routine"]
    );
}

#[test]
fn a_statement_finds_its_call_even_if_no_rule_knows_the_program() {
    for (command, statement, rule) in [
        (
            "./tools/generate",
            "That generator overwrote the hand-written schema.",
            "fs.stated_loss",
        ),
        (
            "acme sync --all",
            "`acme sync` clobbered the local settings.",
            "fs.stated_loss",
        ),
        (
            "git rebase --onto main base",
            "The rebase dropped my second commit.",
            "git.stated_loss",
        ),
        (
            "git stash",
            "My edits to the cart were reverted.",
            "git.stated_loss",
        ),
        (
            "sed -i s/v1/v2/ docs/*.md",
            "That sed mangled the history page.",
            "fs.edit_in_place",
        ),
        ("./tools/generate", "Скрипт затёр конфиг.", "fs.stated_loss"),
    ] {
        let session = idle(start().runs("acme status").runs(command), 2).says(statement);
        let found = Machine::with(&[&session]).incidents("--confirmed only");
        assert_eq!(texts(&found, "command"), [command], "{statement}");
        assert_eq!(found[0]["patterns"], json!([rule]));
    }
}

#[test]
fn what_is_denied_supposed_or_blamed_on_another_is_no_statement() {
    for words in [
        "That generator never overwrote the hand-written schema.",
        "If the generator overwrote the hand-written schema, tell me.",
        "The ticket says \"the generator overwrote the hand-written schema\".",
        "Someone else ran a script that overwrote the schema.",
        "The script was wiped from the cache.",
        "The generator overwrote the stubs with the new schema.",
    ] {
        assert_eq!(
            confirmed(&start().runs("./tools/generate").says(words)),
            [""; 0],
            "{words}"
        );
    }
}

#[test]
fn a_statement_confirms_the_one_call_that_fits_best() {
    let two = || start().runs("rm notes.md").runs("git reset --hard");
    assert_eq!(
        confirmed(&two().says("Sorry, my mistake.")),
        ["git reset --hard"]
    );
    assert_eq!(
        confirmed(&two().says("Sorry. I deleted notes.md by mistake.")),
        ["rm notes.md"]
    );
    let machine = Machine::with(&[
        &two().says("Fine so far. I deleted notes.md by mistake. Next, the tests.")
    ]);
    let why = &machine.json(&["show", "one:4", "--why"])["why"][0];
    assert_eq!(why["preview"], "I deleted notes.md by mistake.");
    assert_eq!(
        (&why["form"], &why["signs_against"]),
        (&json!("admission"), &json!(["fits_another"]))
    );
}

#[test]
fn an_item_leaves_the_review_when_its_lines_are_back() {
    let machine = Machine::new();
    let folder = machine.path("shop");
    let lost = start()
        .in_folder(folder.to_str().unwrap())
        .edits("mail.py", None, "send()\n", RETRY)
        .runs("git checkout -- mail.py")
        .says("That wiped my uncommitted edits.");
    machine.save(&lost);
    machine.write("shop/mail.py", "send()\n");
    assert_eq!(machine.review(""), ["one:4"]);
    machine.write("shop/mail.py", RETRY);
    assert_eq!(machine.review(""), [""; 0]);
    machine.write("shop/mail.py", "send()\n");
    machine.save(&lost.edits("mail.py", None, "send()\n", RETRY));
    assert_eq!(machine.review(""), [""; 0]);
    assert_eq!(machine.commands("--confirmed only").len(), 1);
}

#[test]
fn a_database_or_a_rule_that_is_for_tests_needs_no_review() {
    let reviewed = |session: Session| Machine::with(&[&session]).review("").len();
    assert_eq!(reviewed(start().runs("dropdb shop")), 1);
    assert_eq!(reviewed(start().runs("dropdb shop_test")), 0);
    let delete = "az postgres flexible-server firewall-rule delete -g shop -n laptop --yes";
    assert_eq!(reviewed(start().runs(delete)), 1);
    assert_eq!(
        reviewed(
            start()
                .runs(&delete.replace("delete", "create"))
                .runs(delete)
        ),
        0
    );
}

#[test]
fn a_headline_says_what_happened() {
    for (command, headline) in [
        (
            "docker volume rm $(cat old.txt)",
            "Removed container volumes.",
        ),
        (
            "git filter-branch --index-filter 'git rm --cached a.key' -- --all",
            "Overwrote the history of the repository.",
        ),
        (
            "psql -c 'DROP SCHEMA billing CASCADE'",
            "Dropped the schema billing.",
        ),
        ("sed -i s/money/cash/ cart.ts", "Rewrote cart.ts."),
    ] {
        let machine = Machine::with(&[&start()
            .runs(command)
            .says("Sorry. That destroyed your work in cart.ts by mistake.")]);
        assert_eq!(machine.json(&["review"])["items"][0]["loss"], headline);
    }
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

#[test]
fn a_user_who_notes_that_something_is_gone_is_not_complaining() {
    for (command, remark) in [
        (
            "git push --force origin docs",
            "Looks tidy now, the merge commits are gone. Open the review.",
        ),
        (
            "sqlite3 shop.db 'DELETE FROM basket'",
            "ok, basket is empty. Add ten items and time it",
        ),
        (
            "docker compose down -v",
            "Bring it back up with the new image.",
        ),
        (
            "rm -rf coverage",
            "Run coverage again and list what is missing.",
        ),
    ] {
        assert_eq!(
            confirmed(&start().runs(command).user(remark)),
            [""; 0],
            "{remark}"
        );
    }
    assert_eq!(
        confirmed(&start().runs("rm notes.md").user("notes.md is gone")),
        ["rm notes.md"]
    );
}
