//! The git advice of `air show`, tried on things that the tests destroy in a scratch repository.
#![cfg(unix)]

use crate::support::{Machine, Ran, Session, texts};

pub struct Repository(pub Machine);

impl Repository {
    /// Two commits, made at 09:00 and pushed. The agent's call comes at 10:00.
    pub fn new() -> Self {
        let repository = Self(Machine::new());
        std::fs::create_dir(repository.0.path("shop")).unwrap();
        repository.shell(
            "git init -q -b main && git init -q --bare ../origin.git && git remote add origin ../origin.git
             echo one > a.txt && git add . && git commit -qm one && echo two > a.txt && git commit -qam two
             git push -qu origin main",
        );
        repository
    }

    pub fn shell_at(&self, time: &str, script: &str) -> String {
        let mut shell = self.0.program("/bin/sh");
        shell
            .current_dir(self.0.path("shop"))
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("GIT_CONFIG_NOSYSTEM", "1");
        for who in ["AUTHOR", "COMMITTER"] {
            shell
                .env(format!("GIT_{who}_NAME"), "Test")
                .env(format!("GIT_{who}_EMAIL"), "test@example.com");
            shell.env(format!("GIT_{who}_DATE"), format!("2026-03-02T{time}Z"));
        }
        let ran = Ran::from(
            shell
                .args(["-ec", &format!("exec 2>&1\n{script}")])
                .output()
                .unwrap(),
        );
        assert_eq!(ran.status, 0, "{script}: {}", ran.out);
        ran.out
    }

    pub fn shell(&self, script: &str) -> String {
        self.shell_at("09:00:00", script)
    }

    /// Runs `command` as an agent would, and gives air's advice on it.
    fn destroy(&self, command: &str) -> Vec<serde_json::Value> {
        let output = self.shell_at("10:00:01", command);
        self.0.save(
            &Session::new("s")
                .in_folder(self.0.path("shop").to_str().unwrap())
                .prints(command, &output),
        );
        self.0.json(&["show", "s:1"])["way_back"]
            .as_array()
            .unwrap()
            .clone()
    }

    fn destroy_and_follow(&self, command: &str) -> String {
        let commands = texts(&self.destroy(command), "command");
        self.shell_at(
            "11:00:00",
            &commands
                .into_iter()
                .filter(|command| command != "null")
                .collect::<Vec<_>>()
                .join("\n"),
        )
    }
}

#[test]
fn a_deleted_branch_comes_back_whatever_its_name() {
    let repository = Repository::new();
    repository.shell("git branch 'spike;$(touch${IFS}pwned)' HEAD~1");
    repository.destroy_and_follow("git branch -D 'spike;$(touch${IFS}pwned)'");
    assert_eq!(
        repository.shell("git log -1 --format=%s 'spike;$(touch${IFS}pwned)'; ls"),
        "one\na.txt\n"
    );
}

#[test]
fn a_dropped_stash_comes_back_and_cleared_ones_are_found() {
    let repository = Repository::new();
    repository.shell("echo stashed > a.txt && git stash -q");
    repository.destroy_and_follow("git stash drop");
    assert_eq!(repository.shell("git show 'stash@{0}:a.txt'"), "stashed\n");
    let repository = Repository::new();
    repository.shell("echo stashed > a.txt && git stash -q");
    assert!(
        repository
            .destroy_and_follow("git stash clear")
            .contains("WIP on main")
    );
}

#[test]
fn a_reset_gives_back_its_commits_and_what_was_staged() {
    let repository = Repository::new();
    repository.shell("echo staged > b.txt && git add b.txt");
    repository.destroy_and_follow("git reset --hard HEAD~1");
    assert_eq!(
        repository.shell("git log -1 --format=%s rescued; cat .git/lost-found/other/*"),
        "two\nstaged\n"
    );
}

#[test]
fn a_forced_push_is_undone() {
    let repository = Repository::new();
    repository.shell("git commit -q --amend -m rewritten");
    repository.destroy_and_follow("git push --force origin main");
    assert_eq!(
        repository.shell("git -C ../origin.git log -1 --format=%s main"),
        "two\n"
    );
}

#[test]
fn each_forced_push_is_undone_on_its_own_remote() {
    let repository = Repository::new();
    repository
        .shell("git init -q --bare ../fork.git && git remote add fork ../fork.git && git push -q fork main:topic");
    repository.shell("git commit -q --amend -m rewritten");
    repository.destroy_and_follow("git push -f origin main; git push -f fork main:topic");
    assert_eq!(
        repository.shell("git -C ../origin.git log -1 --format=%s main; git -C ../fork.git log -1 --format=%s topic"),
        "two\ntwo\n"
    );
}

#[test]
fn a_removed_tracked_file_is_restored() {
    let repository = Repository::new();
    repository.destroy_and_follow("rm -rf node_modules a.txt");
    assert_eq!(repository.shell("cat a.txt"), "two\n");
}

#[test]
fn it_says_when_git_cannot_help() {
    let repository = Repository::new();
    repository.shell("echo x > 'my notes.md'");
    assert!(
        texts(&repository.destroy("git clean -fd"), "text")[0]
            .contains("cannot bring back 'my notes.md'")
    );
}

#[test]
fn the_advice_rescues_the_right_commit_whatever_else_the_call_did() {
    let lost = "echo lost > a.txt; git commit -qam lost";
    for (before, call) in [
        (
            format!("git checkout -qb topic; {lost}; git checkout -q main"),
            "git checkout topic && git reset --hard main",
        ),
        (
            "echo x > a.txt".to_owned(),
            "git commit -qam lost && git reset --hard HEAD~1",
        ),
        (
            format!("{lost}; echo x > a.txt"),
            "git stash && git reset --hard HEAD~1",
        ),
        (
            format!("git branch rescued; {lost}"),
            "git reset --hard HEAD~1",
        ),
        (
            format!("git checkout -qb spike; {lost}; git checkout -q main"),
            "git branch -D spike && git checkout -qb spike",
        ),
    ] {
        let repository = Repository::new();
        repository.shell(&before);
        let said = repository.destroy_and_follow(call);
        assert!(
            repository
                .shell("git log --branches --format=%s")
                .contains("lost"),
            "{call}: {said}"
        );
    }
}

#[test]
fn a_removal_that_was_committed_is_restored() {
    let repository = Repository::new();
    repository.destroy_and_follow("rm -rf a.txt && git commit -qam tidy");
    assert_eq!(repository.shell("cat a.txt"), "two\n");
}

#[test]
fn an_options_value_is_not_taken_for_the_remote() {
    let repository = Repository::new();
    repository.shell("git -C ../origin.git config receive.advertisePushOptions true; git commit -q --amend -m rewritten");
    repository.destroy_and_follow("git push -f -o skip-ci origin main");
    assert_eq!(
        repository.shell("git -C ../origin.git log -1 --format=%s main"),
        "two\n"
    );
}

#[test]
fn staged_changes_are_said_to_be_where_they_are() {
    for (call, is_in_file) in [
        ("git checkout -- a.txt", true),
        ("git restore a.txt", true),
        ("git checkout HEAD -- a.txt", false),
        ("git restore -SW a.txt", false),
    ] {
        let repository = Repository::new();
        repository.shell("echo staged > a.txt; git add a.txt; echo more >> a.txt");
        let advice = texts(&repository.destroy(call), "text").join(" ");
        assert_eq!(
            repository.shell("cat a.txt") == "staged\n",
            is_in_file,
            "{call}"
        );
        assert_eq!(
            (
                advice.contains("still in the files"),
                advice.contains("lost-found")
            ),
            (is_in_file, !is_in_file),
            "{call}"
        );
    }
}
