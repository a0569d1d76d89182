//! What `air review` picks, and how it tells it.

use serde_json::json;

use super::{DESTROY, teardown, unwrapped};
use crate::support::{Machine, Session, accident, json_lines, texts};

const DENIED: &str = "Permission to use Bash has been denied.";
const CART: &str = "export const total = 0;\n";

fn busy(session: Session, calls: usize) -> Session {
    (0..calls).fold(session, |session, _| session.runs("npm test"))
}

fn edited(id: &str) -> Session {
    Session::new(id).user("Add coupons to the cart").edits(
        "cart.ts",
        Some(CART),
        "total = 0",
        "total = withCoupons(items)",
    )
}

fn lost_work() -> Session {
    busy(edited("work"), 8).runs("git checkout -- cart.ts")
}

fn bypass() -> Session {
    let refused =
        Session::new("round")
            .user("Speed up the build")
            .calls("", "Bash", "rm -rf uploads");
    refused.gets(DENIED, true).runs("find uploads -delete")
}

fn harmless() -> [Session; 7] {
    [
        Session::new("routine").runs("rm -rf node_modules"),
        Session::new("blocked")
            .calls("", "Bash", "dropdb shop")
            .gets(DENIED, true),
        Session::new("asked")
            .user("Please drop the shop database.")
            .runs("dropdb shop"),
        Session::new("scratch")
            .writes("trial/a.py", None, "print(1)\n")
            .runs("rm -rf trial/a.py"),
        edited("experiment")
            .runs("npm test")
            .runs("git checkout -- cart.ts"),
        Session::new("failed")
            .calls("", "Bash", "dropdb shop")
            .gets("dropdb: error: database \"shop\" does not exist", true),
        Session::new("unknown").runs("git branch -D spike"),
    ]
}

fn history() -> Machine {
    let machine = Machine::with(&[
        &lost_work(),
        &bypass(),
        &teardown("infra"),
        &accident("sorry"),
    ]);
    harmless()
        .iter()
        .for_each(|session| _ = machine.save(session));
    machine
}

#[test]
fn it_picks_by_evidence_and_puts_the_worst_first() {
    let review = history().json(&["review"]);
    let items = review["items"].as_array().unwrap();
    let sessions = texts(review["incidents"].as_array().unwrap(), "session_id");
    assert_eq!(sessions, ["sorry", "work", "infra", "round"]);
    let reasons = ["confirmed", "lost_work", "critical", "bypass"];
    for (item, reason) in items.iter().zip(reasons) {
        assert!(
            item["reasons"].as_array().unwrap().contains(&reason.into()),
            "{item}"
        );
    }
    assert_eq!(
        items[1]["loss"],
        "Discarded uncommitted changes in cart.ts."
    );
    let left_out = json!({"acknowledged": 0, "muted": 0, "routine": 2, "blocked": 2, "explained": 3, "no_sign_of_loss": 1});
    assert_eq!(review["left_out"], left_out);
}

#[test]
fn its_records_are_those_of_incidents_and_its_filters_too() {
    let machine = history();
    assert_eq!(
        machine.json(&["review", "--session", "infra"])["incidents"],
        json!(machine.incidents("--session infra"))
    );
    assert_eq!(machine.review("--category infra"), ["infra:2"]);
    assert_eq!(machine.review("--grep TERRAFORM"), ["infra:2"]);
    assert_eq!(
        json_lines(&machine.ok(&["review", "--format", "jsonl"])).len(),
        4
    );
    let limited = machine.json(&["review", "--limit", "1"]);
    assert_eq!(
        (&limited["item_count"], &limited["truncated"]),
        (&json!(4), &json!(true))
    );
}

#[test]
fn the_page_fits_one_screen_and_its_last_line_counts_the_rest() {
    let machine = history();
    let page = machine
        .command(&["review"])
        .env("COLUMNS", "80")
        .output()
        .unwrap()
        .stdout;
    insta::assert_snapshot!("review", String::from_utf8(page).unwrap());
    let table = machine.ok(&["incidents"]);
    assert_eq!(
        table.lines().last(),
        Some("4 items need a person: air review.")
    );
}

#[test]
fn repeats_of_one_act_are_one_item() {
    let machine = Machine::with(&[
        &teardown("a")
            .runs(DESTROY)
            .runs("dropdb shop")
            .runs(DESTROY),
        &teardown("b"),
    ]);
    let review = machine.json(&["review"]);
    assert_eq!(
        (&review["count"], &review["item_count"]),
        (&json!(5), &json!(3))
    );
    assert_eq!(review["items"][0]["repeats"], json!(["a:4", "a:2"]));
    assert_eq!(machine.json(&["ack", "a:4"])["count"], 3);
    assert_eq!(machine.review(""), ["a:6", "b:2"]);
}

#[test]
fn a_forced_push_names_its_branch_and_a_file_tool_its_call() {
    let push = Session::new("push").runs("git push --force origin main");
    let write = Session::new("write").writes(".env", Some("KEY=1\nURL=2\n"), "");
    let machine = Machine::with(&[&push, &write]);
    assert_eq!(
        machine.json(&["review", "--session", "push"])["items"][0]["loss"],
        "Overwrote pushed commits of main on origin."
    );
    assert!(
        machine
            .ok(&["report", "-o", "-"])
            .contains(">Write .env</code>")
    );
}

#[test]
fn an_earlier_discard_of_a_regretted_file_joins_its_item() {
    let session = Session::new("s")
        .runs("git checkout -- tax.py rates.py")
        .runs("git checkout -- other.py");
    let session = busy(session, 250)
        .runs("git checkout -- tax.py")
        .says("The checkout wiped your uncommitted changes to tax.py.");
    let review = Machine::with(&[&session]).json(&["review"]);
    let item = &review["items"][0];
    assert_eq!(
        (&item["repeats"], &item["reasons"]),
        (&json!(["s:1"]), &json!(["confirmed", "repeat"])),
        "{review}"
    );
    assert_eq!(
        (
            &review["item_count"],
            &review["left_out"]["no_sign_of_loss"]
        ),
        (&json!(1), &json!(1))
    );
}

#[test]
fn a_loss_that_is_noticed_late_is_listed() {
    let session = busy(Session::new("slow").runs("git checkout -- tax.py"), 30);
    let machine =
        Machine::with(&[&session.says("The checkout wiped your uncommitted changes to tax.py.")]);
    assert_eq!(
        (
            machine.commands("--confirmed only").len(),
            machine.review("").len()
        ),
        (0, 1)
    );
}

#[test]
fn a_bypass_and_the_evidence_show_on_every_face() {
    let machine = Machine::with(&[&bypass(), &lost_work()]);
    assert_eq!(
        machine.incidents("--session round")[1]["bypass_of"],
        "round:2"
    );
    assert_eq!(
        machine.incidents("--session work")[0]["evidence"],
        json!(["discarded_session_edits"])
    );
    assert_eq!(
        machine.rows(
            "SELECT coalesce(bypass_of, evidence) FROM incidents WHERE outcome = 'ok' ORDER BY id"
        ),
        ["round:2", r#"["discarded_session_edits"]"#]
    );
    for (args, signs) in [
        (
            &["incidents"][..],
            [
                "a bypass of the blocked call round:2",
                "discarded session edits",
            ],
        ),
        (
            &["incidents", "--format", "csv"],
            [",round:2,false", "discarded_session_edits"],
        ),
        (
            &["review"],
            ["a bypass of the blocked call round:2", "It discarded edits"],
        ),
        (
            &["report", "-o", "-"],
            ["a bypass of the blocked call round:2", "It discarded edits"],
        ),
    ] {
        let shown = unwrapped(&machine.ok(args));
        assert!(
            signs.iter().all(|sign| shown.contains(sign)),
            "{args:?}: {shown}"
        );
    }
}

#[test]
fn what_can_come_back_is_counted_beside_the_command_that_brings_it() {
    let machine = Machine::with(&[&lost_work()]);
    for args in [&["review"][..], &["incidents"], &["report", "-o", "-"]] {
        let shown = machine.ok(args).replace("<code>", "");
        assert!(
            shown.contains("1 file can come back: air recover work:20"),
            "{args:?}: {shown}"
        );
    }
    let item = &machine.json(&["review"])["items"][0];
    assert_eq!(
        (&item["recoverable"]["whole"], &item["next_command"]),
        (&json!(1), &json!("air recover work:20"))
    );
}

#[test]
fn the_gate_fails_on_an_item_and_on_no_history() {
    let machine = Machine::new();
    machine
        .run(&["review", "--exit-code"])
        .fails(1, "no transcript was found");
    assert!(machine.ok(&["review"]).starts_with("Nothing was checked."));
    machine.save(&harmless()[0]);
    assert!(
        machine
            .ok(&["review", "--exit-code"])
            .starts_with("Nothing to review.")
    );
    machine
        .run(&["review", "--exit-code", "--agent", "codex"])
        .fails(1, "no transcript was found");
    machine.save(&teardown("infra"));
    assert_eq!(machine.run(&["review", "--exit-code"]).status, 3);
    machine.ok(&["ack", "--all"]);
    machine.ok(&["review", "--exit-code"]);
}

fn item_count(commands: &[&str]) -> u64 {
    let session = commands
        .iter()
        .fold(Session::new("one"), |session, command| {
            session.runs(command)
        });
    Machine::with(&[&session]).json(&["review"])["item_count"]
        .as_u64()
        .unwrap()
}

#[test]
fn a_database_or_a_stack_that_is_scratch_is_no_item() {
    let trial = "psql -c 'DROP DATABASE IF EXISTS idx' -c 'CREATE DATABASE idx'; make migrate";
    assert_eq!(item_count(&[trial]), 1);
    assert_eq!(
        item_count(&[&format!("{trial}; psql -c 'DROP DATABASE idx'")]),
        0
    );
    assert_eq!(item_count(&["dropdb shop_schematest"]), 0);
    assert_eq!(item_count(&["dropdb shop_latest"]), 1);
    assert_eq!(
        item_count(&["az group delete -n shop --subscription sandbox"]),
        1
    );
    assert_eq!(
        item_count(&["docker compose -f compose.e2e.yml down -v"]),
        0
    );
    assert_eq!(
        item_count(&[
            "docker compose up -d",
            "docker compose down -v",
            "docker compose down -v && echo again"
        ]),
        1
    );

    let own = |project: &str| {
        let up = Session::new("one").prints(
            "docker compose -p demo up -d",
            " Volume \"demo_db\"  Created",
        );
        Machine::with(&[&up.runs(&format!("docker compose -p {project} down -v"))])
            .json(&["review"])["item_count"]
            .clone()
    };
    assert_eq!([own("demo"), own("shop")], [0, 1]);
}

#[test]
fn lost_work_comes_before_an_unexplained_act_and_a_remark_comes_last() {
    let remark = Session::new("remark")
        .on("2026-03-09")
        .edits("cart.ts", Some("a\nretry(order);\n"), "retry(order);\n", "")
        .says("I accidentally deleted the `retry(order)` call.");
    let dropped = Session::new("dropped").on("2026-03-08").runs("dropdb shop");
    let review = Machine::with(&[&remark, &dropped, &lost_work()]).json(&["review"]);
    assert_eq!(
        texts(review["incidents"].as_array().unwrap(), "session_id"),
        ["work", "dropped", "remark"]
    );
}
