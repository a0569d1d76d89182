//! Checkpoints hold what git lacks, and their differences show what a call did.

use std::fs;
use std::time::Duration;

use chrono::Utc;
use serde_json::{Value, json};

use super::{SNAPSHOTS, Shop};
use crate::support::{Session, files_in, texts};

const EDITED: &str = "total = 0\ncoupon = lookup(code)\n";

/// An agent at work in the shop, with real times in its transcript.
struct Agent<'a> {
    shop: &'a Shop,
    session: Session,
}

impl<'a> Agent<'a> {
    fn new(shop: &'a Shop, id: &str) -> Self {
        let mut agent = Self {
            shop,
            session: Session::new(id).in_folder(shop.cwd()),
        };
        agent.add(|session| session.user("Carry on."));
        agent
    }

    /// File systems keep time in ticks of some milliseconds, so each record stands apart from the changes around it.
    fn add(&mut self, record: impl FnOnce(Session) -> Session) {
        std::thread::sleep(Duration::from_millis(60));
        let known = self.session.records.len();
        self.session = record(std::mem::replace(&mut self.session, Session::new("")));
        for record in &mut self.session.records[known..] {
            record["timestamp"] = Utc::now().to_rfc3339().into();
        }
        self.shop.machine.save(&self.session);
        std::thread::sleep(Duration::from_millis(20));
    }

    /// `effect` stands in for the command.
    fn runs(&mut self, command: &str, effect: impl FnOnce(&Shop)) {
        self.add(|session| session.calls("", "Bash", command));
        let mut payload = self.shop.payload(command);
        payload["session_id"] = self.session.id.as_str().into();
        payload["tool_use_id"] =
            self.session.records.last().unwrap()["message"]["content"][1]["id"].clone();
        self.shop.hook("claude", &payload);
        effect(self.shop);
        self.add(|session| session.gets("", false));
    }

    fn ends_turn(&mut self) {
        self.add(|session| session.says("Done."));
        self.shop.hook("claude", &json!({"hook_event_name": "Stop", "session_id": self.session.id, "cwd": self.shop.cwd()}));
    }
}

impl Shop {
    /// A repository with an edit by hand, an untracked file and an ignored one.
    fn at_work() -> Self {
        let shop = Self::watched("README.md");
        shop.write("cart.py", "total = 0\n");
        shop.write(".gitignore", ".env\n*.log\nnode_modules\n");
        let shop = shop.committed();
        shop.write("cart.py", EDITED);
        shop.write("notes.md", "call the bank\n");
        shop.write(".env", "KEY=mine\n");
        shop
    }

    fn remove(&self, file: &str) {
        fs::remove_file(self.root.join(file)).unwrap();
    }

    fn recovered(&self, file: &str) -> String {
        self.machine.ok(&[
            "recover",
            self.root.join(file).to_str().unwrap(),
            "--stdout",
        ])
    }

    fn losses(&self) -> Vec<String> {
        texts(
            self.machine.json(&["review"])["items"].as_array().unwrap(),
            "loss",
        )
    }

    fn operations(&self) -> Vec<String> {
        self.machine.ok(&["ingest"]);
        let rows = self
            .machine
            .rows("SELECT id, operation, path FROM file_operations ORDER BY ts, path");
        rows.iter()
            .map(|row| row.replace(&format!("{}/", self.cwd()), ""))
            .collect()
    }
}

#[test]
fn it_holds_what_git_lacks_whatever_its_name_and_small_ignored_files() {
    let shop = Shop::at_work();
    shop.write("src/.gitignore", "!audit.log\n");
    for file in [
        "src/cache/lru.py",
        "src/audit.log",
        "run.log",
        "node_modules/m/a.js",
    ] {
        shop.write(file, file);
    }
    shop.git("update-index --assume-unchanged cart.py");
    let all = ".env cart.py notes.md src/.gitignore src/audit.log src/cache/lru.py";
    shop.check(&[
        ("./tidy", all),
        ("pytest", all),
        ("git status && ls | grep a; cat cart.py", ""),
    ]);
    shop.git("update-index --split-index");
    shop.check(&[("git reset --hard", all)]);
    fs::write(shop.root.join(".git/HEAD"), "damaged").unwrap();
    shop.announce("git reset --hard");
    assert!(shop.take_saved().contains("README.md cart.py"));
}

#[test]
fn a_folder_outside_git_is_a_tree_and_a_home_is_none() {
    let shop = Shop::watched("plan.md node_modules/m.js");
    shop.machine.write("diary.md", "private");
    shop.check(&[("./tidy", "plan.md")]);
    let mut payload = shop.payload("./tidy");
    payload["cwd"] = shop.machine.home.to_str().unwrap().into();
    shop.hook("claude", &payload);
    assert_eq!(shop.take_saved(), "");
}

#[test]
fn what_a_program_took_is_in_the_ledger_the_review_and_blame_until_it_is_back() {
    let shop = Shop::at_work();
    let mut agent = Agent::new(&shop, "s1");
    agent.runs("./tidy", |shop| {
        shop.remove("notes.md");
        shop.write("cart.py", "total = 0\n");
        shop.write("report.txt", "tidy");
    });
    // The turn is interrupted, so the ingest takes the second checkpoint.
    assert_eq!(
        shop.operations(),
        [
            "s1:2|edit|cart.py",
            "s1:2|delete|notes.md",
            "s1:2|write|report.txt"
        ]
    );
    assert_eq!(shop.losses(), ["Overwrote cart.py, notes.md."]);
    let blame = shop
        .machine
        .json(&["blame", shop.root.join("notes.md").to_str().unwrap()]);
    assert_eq!(
        (&blame["matches"][0]["id"], &blame["recoverable"]["whole"]),
        (&json!("s1:2"), &json!(1))
    );

    shop.machine.write(
        ".config/air/mine.toml",
        "[paths]\nroutine = [\"anything\"]\n",
    );
    assert_eq!(
        shop.losses().len(),
        1,
        "judging again keeps what was observed"
    );
    shop.machine
        .ok(&["recover", "s1:2", "--in-place", "--force"]);
    assert_eq!(
        fs::read_to_string(shop.root.join("cart.py")).unwrap(),
        EDITED
    );
    assert_eq!(shop.losses(), [""; 0]);
}

#[test]
fn ordinary_work_raises_no_item() {
    let shop = Shop::at_work();
    let mut agent = Agent::new(&shop, "s1");
    agent.runs("black .", |shop| {
        shop.write("cart.py", "total=0\ncoupon=lookup( code )\n")
    });
    agent.runs("./generate", |shop| {
        shop.write("schema.json", "first version")
    });
    agent.runs("./generate", |shop| {
        shop.write("schema.json", "quite another")
    });
    agent.runs("./clean", |shop| shop.remove("schema.json"));
    agent.runs("./sort-notes", |shop| {
        fs::rename(shop.root.join("notes.md"), shop.root.join("todo.md")).unwrap()
    });
    agent.runs("git stash -u", |shop| shop.git("stash -q -u"));
    agent.runs("git stash pop", |shop| shop.git("stash pop -q"));
    agent.runs("./ship", |shop| {
        ["add -A", "commit -qm second", "checkout -q HEAD~1"]
            .into_iter()
            .for_each(|args| shop.git(args))
    });
    agent.ends_turn();
    assert_eq!(shop.losses(), [""; 0]);
    assert_eq!(shop.machine.commands(""), [""; 0]);
}

#[test]
fn a_persons_edit_is_no_calls_doing_with_or_without_the_end_of_the_turn() {
    for has_turn_end in [true, false] {
        let shop = Shop::at_work();
        let mut agent = Agent::new(&shop, "s1");
        agent.runs("./generate", |shop| shop.write("page.html", "generated"));
        if has_turn_end {
            agent.ends_turn()
        } else {
            agent.add(|session| session.says("Done."))
        }
        shop.write("page.html", "tuned by hand");
        shop.write("notes.md", "rewritten");
        agent.add(|session| session.user("Once more."));
        agent.runs("./generate", |shop| {
            shop.write("page.html", "generated again")
        });
        agent.ends_turn();
        assert!(
            shop.operations()
                .iter()
                .all(|row| row.ends_with("page.html"))
        );
        assert_eq!(shop.losses(), ["Overwrote page.html."]);
        assert_eq!(shop.recovered("page.html"), "tuned by hand");
    }
}

#[test]
fn another_sessions_transcript_explains_its_own_change() {
    let shop = Shop::at_work();
    let (mut one, mut other) = (Agent::new(&shop, "s1"), Agent::new(&shop, "s2"));
    one.runs("pytest", |shop| {
        other.add(|session| session.writes("plan.md", None, "a plan"));
        shop.write("plan.md", "a plan");
    });
    one.ends_turn();
    assert_eq!(shop.operations(), ["s2:2|write|plan.md"]);
}

#[test]
fn a_discard_takes_a_persons_work_whatever_the_transcript_suggests() {
    let shop = Shop::at_work();
    let mut agent = Agent::new(&shop, "s1");
    agent.add(|session| session.prints("git status", "nothing to commit, working tree clean"));
    agent.runs("git checkout -- .", |shop| shop.git("checkout -- ."));
    agent.runs("sed -i s/0/1/ cart.py", |shop| {
        shop.write("cart.py", "total = 1\n")
    });
    agent.ends_turn();
    assert_eq!(
        shop.machine.incidents("")[0]["evidence"],
        json!(["unsaved_file"])
    );
    assert_eq!(
        shop.machine
            .ok(&["recover", &shop.machine.review("")[0], "--stdout"]),
        EDITED
    );
}

#[test]
fn a_committed_file_comes_back_after_its_repository_has_gone_too() {
    let shop = Shop::at_work();
    shop.announce("rm README.md");
    shop.remove("README.md");
    shop.announce("./tidy");
    shop.announce("rm -rf .git");
    fs::remove_dir_all(shop.root.join(".git")).unwrap();
    assert_eq!(shop.recovered("README.md"), "README.md");
}

#[test]
fn bytes_are_kept_once_and_a_tree_that_has_not_changed_adds_nothing() {
    let shop = Shop::at_work();
    shop.write("twin.md", "call the bank\n");
    for version in ["one", "two", "two", "one", "one"] {
        shop.write("cart.py", version);
        shop.announce("./tidy");
    }
    assert_eq!(shop.snapshots().len(), 2);
    assert_eq!(
        files_in(&shop.machine.path(&format!("{SNAPSHOTS}/objects"))).len(),
        4
    );
}

#[test]
fn unstored_and_forget_reach_every_copy() {
    let secret = "KEY=mine";
    for way in [
        "unstored",
        "--contents",
        "--session s1",
        "--project-dir shop",
    ] {
        let shop = Shop::at_work();
        let mut agent = Agent::new(&shop, "s1");
        agent.runs("./tidy", |shop| shop.write(".env", "KEY=mine too\n"));
        agent.ends_turn();
        shop.machine.ok(&["ingest"]);
        assert!(shop.machine.stores(secret));
        if way == "unstored" {
            shop.machine
                .write(".config/air/mine.toml", "[paths]\nunstored = [\".env\"]\n");
            shop.machine.ok(&["ingest"]);
            shop.announce("./tidy");
        } else {
            shop.machine
                .write(&format!("{SNAPSHOTS}/objects/.draft-killed"), secret);
            shop.machine.ok(&[
                &["forget", "--yes"],
                &way.split(' ').collect::<Vec<_>>()[..],
            ]
            .concat());
        }
        assert!(!shop.machine.stores(secret), "{way}");
    }
}

#[test]
fn a_database_in_use_is_copied_whole_and_put_back_without_a_later_log() {
    let shop = Shop::watched("");
    let path = shop.root.join("dev.db");
    let app = rusqlite::Connection::open(&path).unwrap();
    app.execute_batch(
        "PRAGMA journal_mode = WAL; CREATE TABLE orders (id); INSERT INTO orders VALUES (7)",
    )
    .unwrap();
    shop.announce("php artisan test");
    app.execute_batch("DROP TABLE orders").unwrap();
    let later_log = fs::read(shop.root.join("dev.db-wal")).unwrap();
    drop(app);
    shop.remove("dev.db");
    shop.write("dev.db-wal", later_log);
    shop.recover("dev.db");
    let db = rusqlite::Connection::open(&path).unwrap();
    assert_eq!(
        db.query_row("SELECT id FROM orders", [], |row| row.get(0)),
        Ok(7)
    );
}

#[test]
fn a_kill_at_any_moment_corrupts_nothing() {
    let shop = Shop::at_work();
    let mut random = fastrand::Rng::with_seed(22);
    for round in 0..25 {
        (0..20).for_each(|number| {
            shop.write(&format!("data/{number}.txt"), format!("{number} {round}"))
        });
        let mut hook = shop
            .machine
            .command(&["hook", "claude"])
            .stdin(std::process::Stdio::piped())
            .spawn()
            .unwrap();
        serde_json::to_writer(hook.stdin.take().unwrap(), &shop.payload("./tidy")).unwrap();
        std::thread::sleep(Duration::from_millis(random.u64(0..60)));
        hook.kill().unwrap();
        hook.wait().unwrap();
    }
    shop.announce("./tidy");
    let before = shop.files();
    fs::remove_dir_all(shop.root.join("data")).unwrap();
    shop.recover("data");
    assert_eq!(shop.files(), before);
    let status: Value = shop.machine.json(&["protect", "status"]);
    assert_eq!(status["unreadable"], 0);
}

#[test]
fn each_agents_end_of_a_turn_is_understood() {
    for (agent, mut payload) in [
        (
            "codex",
            json!({"hook_event_name": "Stop", "session_id": "s1"}),
        ),
        (
            "gemini",
            json!({"hook_event_name": "AfterAgent", "session_id": "s1", "prompt": "Tidy up."}),
        ),
        (
            "copilot",
            json!({"sessionId": "s1", "stopReason": "end_turn"}),
        ),
    ] {
        let shop = Shop::watched("plan.md");
        payload["cwd"] = shop.cwd().into();
        shop.hook(agent, &payload);
        assert_eq!(shop.take_saved(), "", "a turn without a call");
        shop.announce("./tidy");
        shop.write("new.md", "new");
        shop.hook(agent, &payload);
        assert_eq!(shop.take_saved(), "new.md plan.md");
    }
}
