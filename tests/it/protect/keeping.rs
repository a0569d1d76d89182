//! Snapshots join their calls, expire, and are forgotten.

use std::fs;
use std::path::PathBuf;

use chrono::{TimeDelta, Utc};
use serde_json::json;

use super::{SNAPSHOTS, Shop};
use crate::support::Session;

const JOINED: &str =
    "SELECT s.session_id, c.tool FROM air_snapshot p JOIN air_full_call c ON c.id = p.call
    JOIN air_session s ON s.id = c.session ORDER BY p.name";

impl Shop {
    /// Saves the session with its last record at this moment.
    fn save_now(&self, mut session: Session) {
        let now = Utc::now();
        for (minutes, record) in (0..).zip(session.records.iter_mut().rev()) {
            record["timestamp"] = (now - TimeDelta::minutes(minutes)).to_rfc3339().into();
        }
        self.machine.save(&session);
    }

    fn session(&self, id: &str) -> Session {
        Session::new(id).in_folder(self.cwd()).user("Tidy up")
    }

    /// Announces a command with its id, and adds it to the session.
    fn run(&self, session: Session, command: &str) -> Session {
        let session = session.calls("", "Bash", command);
        let mut payload = self.payload(command);
        payload["session_id"] = session.id.as_str().into();
        payload["tool_use_id"] =
            session.records.last().unwrap()["message"]["content"][1]["id"].clone();
        self.hook("claude", &payload);
        session.gets("", false)
    }

    /// Makes the newest snapshot seem older.
    fn pretend(&self, days: i64) -> PathBuf {
        let newest = self.snapshots().pop().unwrap();
        let time = (Utc::now() - TimeDelta::days(days)).timestamp_millis();
        let renamed = newest.with_file_name(format!("{time}-x.json"));
        fs::rename(newest, &renamed).unwrap();
        renamed
    }
}

#[test]
fn an_incident_gives_back_what_was_saved_before_that_very_call() {
    let shop = Shop::with("");
    let mut session = shop.session("s1");
    for version in ["first", "second"] {
        shop.write("data/a.csv", version);
        session = shop.run(session, "rm -rf data");
        fs::remove_dir_all(shop.root.join("data")).unwrap();
    }
    // The transcript may come later.
    shop.machine.ok(&["ingest"]);
    shop.save_now(session);
    let incidents = shop.machine.incidents("");
    let mut ids = crate::support::texts(&incidents, "id");
    ids.sort();
    let versions: Vec<String> = ids
        .iter()
        .map(|id| shop.machine.ok(&["recover", id, "--stdout"]))
        .collect();
    assert_eq!(versions, ["first", "second"]);
}

#[test]
fn later_snapshots_of_calls_that_took_nothing_do_not_hide_a_loss() {
    let shop = Shop::with("a.py").committed();
    shop.write("a.py", "an hour of work");
    let session = shop.run(shop.session("s1"), "git reset --hard");
    shop.write("a.py", "a.py");
    let file = shop.root.join("a.py");
    let input = json!({"file_path": file, "old_string": "a.py", "new_string": "a.py, and more"});
    shop.hook(
        "claude",
        &json!({"session_id": "s1", "cwd": shop.cwd(), "tool_name": "Edit", "tool_input": input}),
    );
    shop.write("a.py", "a.py, and more");
    shop.save_now(session.edits("a.py", Some("a.py"), "a.py", "a.py, and more"));
    let recovered = || {
        shop.machine
            .ok(&["recover", file.to_str().unwrap(), "--stdout"])
    };
    assert_eq!(recovered(), "an hour of work");
    // The user refuses this one.
    shop.announce("rm a.py");
    assert_eq!(recovered(), "an hour of work");
}

#[test]
fn without_an_id_the_nearest_call_with_the_same_input_is_joined() {
    let shop = Shop::with("a.md notes.md");
    shop.announce("rm a.md");
    let file = shop.root.join("notes.md");
    shop.hook("claude", &json!({"session_id": "s1", "cwd": shop.cwd(), "tool_name": "Write", "tool_input": {"file_path": file, "content": "x"}}));
    let earlier = shop
        .session("s1")
        .runs("rm a.md")
        .says("Next.")
        .runs("ls")
        .says("Next.")
        .runs("pwd");
    shop.save_now(earlier);
    shop.save_now(shop.session("other").runs("rm a.md"));
    shop.machine.ok(&["ingest"]);
    assert_eq!(shop.machine.rows(JOINED), ["s1|Bash"]);
    shop.save_now(
        Session::new("agent-1")
            .under("s1")
            .in_folder(shop.cwd())
            .user("Tidy up")
            .writes("notes.md", None, "x")
            .runs("rm a.md"),
    );
    shop.machine.ok(&["ingest"]);
    assert_eq!(shop.machine.rows(JOINED), ["agent-1|Bash", "agent-1|Write"]);
}

#[test]
fn a_discard_that_found_nothing_gets_clean_tree() {
    let shop = Shop::with("a.py").committed();
    shop.git("commit -q --allow-empty -m second");
    let mut expected = Vec::new();
    let mut run = |command: &str, is_clean: bool| {
        let id = format!("s{}", expected.len());
        shop.save_now(shop.run(shop.session(&id), command));
        expected.push((id, is_clean));
    };
    run("git reset --hard", true);
    run("git status && git checkout -- . && git clean -fd", true);
    run("git reset --hard HEAD~1", false);
    run("git reset --hard origin/unfetched", false);
    run("git stash pop && git checkout -- .", false);
    shop.write("a.py", "changed");
    run("git reset --hard", false);
    for (id, is_clean) in expected {
        let incident = &shop.machine.incidents(&format!("--session {id}"))[0];
        assert_eq!(
            incident["evidence"]
                .as_array()
                .unwrap()
                .contains(&"clean_tree".into()),
            is_clean,
            "{incident}"
        );
    }
}

#[test]
fn old_snapshots_expire_with_the_bytes_that_only_they_name() {
    let shop = Shop::with("old.md shared.md");
    shop.announce("rm old.md shared.md");
    let old = shop.pretend(31);
    shop.announce("rm shared.md");
    let recent = shop.pretend(29);
    let draft = shop
        .machine
        .write(&format!("{SNAPSHOTS}/objects/.draft-killed"), "x");
    fs::remove_file(shop.machine.path(&format!("{SNAPSHOTS}/swept"))).unwrap();
    shop.machine.ok(&["ingest"]);
    assert_eq!(
        [old, recent, draft].map(|path| path.exists()),
        [false, true, false]
    );
    let objects = crate::support::files_in(&shop.machine.path(&format!("{SNAPSHOTS}/objects")));
    assert_eq!(
        Vec::from_iter(objects.into_iter().map(|(_, bytes)| bytes)),
        [b"shared.md"]
    );
}

#[test]
fn unstored_paths_stay_out_and_leave_old_snapshots() {
    let shop = Shop::with("data/a.csv");
    shop.write("data/.env", "the-first-secret");
    shop.announce("rm -r data");
    shop.machine.ok(&["ingest"]);
    assert!(shop.machine.stores("the-first-secret"));
    shop.machine
        .write(".config/air/mine.toml", "[paths]\nunstored = [\".env\"]\n");
    shop.machine.ok(&["ingest"]);
    shop.announce("rm -r data");
    assert!(!shop.machine.stores("the-first-secret"));
    assert_eq!(shop.take_saved(), "data/.env!unstored data/a.csv");
}

#[test]
fn forget_erases_the_snapshots_that_it_is_asked_for() {
    for (selector, kept) in [
        ("--session s2", "b.md ~/other/c.md"),
        ("--project-dir other", "a.md b.md"),
        ("--project-dir shop", ""),
        ("--before 2020-01-01", "a.md b.md ~/other/c.md"),
        ("--before 2999-01-01", ""),
        ("--contents", ""),
    ] {
        let shop = Shop::with("a.md b.md");
        shop.machine.write("other/c.md", "x");
        shop.save_now(shop.run(shop.session("s2"), "rm a.md"));
        shop.announce("rm b.md");
        shop.announce("rm ../other/c.md");
        shop.machine.ok(&[
            &["forget", "--yes"],
            &selector.split(' ').collect::<Vec<_>>()[..],
        ]
        .concat());
        assert_eq!(shop.take_saved(), kept, "{selector}");
    }
}
