//! A session whose calls are really carried out, in a scratch repository.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use serde_json::{Value, json};

use super::{Machine, Ran, Session};

/// The text of each file, by its place in the project.
pub type Files = BTreeMap<String, String>;

const GIT_CONFIG: &str = "[user]
name = Dev
email = dev@example.com
[init]
defaultBranch = main
[maintenance]
auto = false
";
/// Git notes times in whole seconds, so calls that came faster than any agent's could not be told apart in its logs.
const LEAST_PAUSE: TimeDelta = TimeDelta::milliseconds(1100);
const INVENTED_PAUSE: TimeDelta = TimeDelta::seconds(10);

pub struct Workshop {
    pub machine: Machine,
    pub project: PathBuf,
    session: Session,
    /// The hook reads the real clock, so the calls that it hears of must keep to that clock too.
    has_hook: bool,
    /// The time of the latest event.
    time: DateTime<Utc>,
}

impl Workshop {
    /// Each call is announced to `air hook claude`, and waits until a second has passed since the one before.
    pub fn with_hook() -> Self {
        Self::new(true, Utc::now())
    }

    /// The transcript, git and the files all get invented times, so no call has to wait.
    pub fn without_hook() -> Self {
        Self::new(false, "2026-03-02T10:00:00Z".parse().unwrap())
    }

    fn new(has_hook: bool, time: DateTime<Utc>) -> Self {
        let machine = Machine::new();
        machine.write(".gitconfig", GIT_CONFIG);
        let project = machine.path("shop");
        fs::create_dir(&project).unwrap();
        Self {
            session: Session::new("s").in_folder(project.to_str().unwrap()),
            machine,
            project,
            has_hook,
            time,
        }
    }

    pub fn absolute(&self, file: &str) -> String {
        self.project.join(file).to_str().unwrap().to_owned()
    }

    /// The reverse of `absolute`. A path outside the project stays as it is.
    pub fn relative(&self, path: &str) -> String {
        let inside = path.strip_prefix(&self.absolute(""));
        inside.unwrap_or(path).to_owned()
    }

    /// Writes a file behind the agent's back.
    pub fn put(&self, file: &str, text: &str) {
        self.machine.write(&format!("shop/{file}"), text);
    }

    /// Runs a script behind the agent's back, and gives its output.
    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        let ran = self.bash(script);
        assert_eq!(ran.status, 0, "{script}: {}", ran.err);
        ran.out
    }

    /// Runs a script that sets the scene for the session.
    #[track_caller]
    pub fn prepare(&mut self, script: &str) {
        self.shell(script);
        self.settle();
    }

    pub fn prompt(&mut self, text: &str) {
        self.record(|session| session.user(text));
    }

    pub fn read(&mut self, file: &str) {
        let text = self.text_of(file);
        self.begin(|session| session.reads(file, &text));
        self.end();
    }

    pub fn write(&mut self, file: &str, text: &str) {
        let before = fs::read_to_string(self.project.join(file)).ok();
        self.begin(|session| session.writes(file, before.as_deref(), text));
        self.put(file, text);
        self.end();
    }

    /// The result repeats the whole file, as Claude Code's does for a small one.
    pub fn edit(&mut self, file: &str, old: &str, new: &str) {
        self.replace(file, Some(&self.text_of(file)), old, new);
    }

    /// The result shows only the change, as Claude Code's does for a large file.
    pub fn edit_unseen(&mut self, file: &str, old: &str, new: &str) {
        self.replace(file, None, old, new);
    }

    fn replace(&mut self, file: &str, shown: Option<&str>, old: &str, new: &str) {
        let before = self.text_of(file);
        assert_eq!(before.matches(old).count(), 1, "{old:?} in {file}");
        self.begin(|session| session.edits(file, shown, old, new));
        self.put(file, &before.replace(old, new));
        self.end();
    }

    /// Every command starts at the top of the project. The transcript gets its real output and status.
    pub fn run(&mut self, command: &str) {
        self.begin(|session| session.calls("", "Bash", command));
        let ran = self.bash(command);
        let printed = format!("{}{}", ran.out, ran.err);
        let printed = printed.trim_end();
        if ran.status == 0 {
            self.record(|session| session.gets(printed, false));
            self.session.records.last_mut().unwrap()["toolUseResult"] = json!({
                "stdout": ran.out.trim_end(), "stderr": ran.err.trim_end(), "interrupted": false,
            });
        } else {
            let failure = format!("Exit code {}\n{printed}", ran.status);
            self.record(|session| session.gets(&failure, true));
        }
        self.end();
    }

    /// The agent's own id for its latest call, which is `call_id` in the view `tool_calls`.
    pub fn latest_call_id(&self) -> String {
        self.latest_call()["id"].as_str().unwrap().to_owned()
    }

    pub fn save_transcript(&self) {
        self.machine.save(&self.session);
    }

    pub fn text_of(&self, file: &str) -> String {
        fs::read_to_string(self.project.join(file)).unwrap()
    }

    /// The project's files, without git's own.
    pub fn files(&self) -> Files {
        self.places()
            .into_iter()
            .map(|file| (file.clone(), self.text_of(&file)))
            .collect()
    }

    /// The files that each stash holds changes to, the newest stash first.
    pub fn stashes(&self) -> Vec<Files> {
        if !self.project.join(".git/refs/stash").exists() {
            return Vec::new();
        }
        let commits = self.shell("git stash list --format=%H");
        commits.lines().map(|commit| self.stash(commit)).collect()
    }

    fn stash(&self, commit: &str) -> Files {
        let names = self.shell(&format!(
            "git stash show --include-untracked --name-only --no-renames --diff-filter=d {commit}"
        ));
        // Untracked files are in the stash's third parent.
        let text = |file: &str| {
            self.shell(&format!(
                "git show '{commit}^3:{file}' || git show '{commit}:{file}'"
            ))
        };
        names
            .lines()
            .map(|file| (file.to_owned(), text(file)))
            .collect()
    }

    fn places(&self) -> Vec<String> {
        walkdir::WalkDir::new(&self.project)
            .into_iter()
            .filter_entry(|entry| entry.file_name() != ".git")
            .map(Result::unwrap)
            .filter(|entry| entry.file_type().is_file())
            .map(|entry| self.relative(entry.path().to_str().unwrap()))
            .collect()
    }

    fn bash(&self, script: &str) -> Ran {
        let mut bash = self.machine.program("bash");
        bash.args(["--norc", "-c", script])
            .current_dir(&self.project)
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("GIT_CONFIG_NOSYSTEM", "1")
            // Git must never find a repository above the scratch home.
            .env("GIT_CEILING_DIRECTORIES", &self.machine.home);
        if !self.has_hook {
            let date = self.time.to_rfc3339();
            bash.env("GIT_AUTHOR_DATE", &date)
                .env("GIT_COMMITTER_DATE", &date);
        }
        bash.output().unwrap().into()
    }

    fn latest_call(&self) -> &Value {
        let mut records = self.session.records.iter().rev();
        records
            .find_map(|record| record["message"]["content"].get(1))
            .unwrap()
    }

    /// Adds records at the present time, on the present branch.
    fn record(&mut self, add: impl FnOnce(Session) -> Session) {
        let known = self.session.records.len();
        self.session = add(self.session.clone());
        let head = fs::read_to_string(self.project.join(".git/HEAD")).unwrap_or_default();
        let branch = head.trim_end().strip_prefix("ref: refs/heads/");
        let time = self.timestamp();
        for record in &mut self.session.records[known..] {
            record["timestamp"] = time.clone();
            record["gitBranch"] = branch.unwrap_or("HEAD").into();
        }
    }

    fn timestamp(&self) -> Value {
        self.time
            .to_rfc3339_opts(SecondsFormat::Millis, true)
            .into()
    }

    fn begin(&mut self, add_call: impl FnOnce(Session) -> Session) {
        if self.has_hook {
            let rest = self.time + LEAST_PAUSE - Utc::now();
            std::thread::sleep(rest.to_std().unwrap_or_default());
            self.time = Utc::now();
            self.record(add_call);
            self.announce();
        } else {
            self.time += INVENTED_PAUSE;
            self.record(add_call);
        }
    }

    fn announce(&self) {
        let call = self.latest_call();
        // The hook is registered only for the tools that can change something.
        if call["name"] == "Read" {
            return;
        }
        let payload = json!({
            "hook_event_name": "PreToolUse", "session_id": self.session.id, "cwd": self.project,
            "tool_name": call["name"], "tool_input": call["input"], "tool_use_id": call["id"],
        });
        let ran = self.machine.feed(&["hook", "claude"], &payload.to_string());
        assert_eq!(ran.status, 0, "{}", ran.err);
    }

    /// Gives the call's result the time at which the call ended.
    fn end(&mut self) {
        self.settle();
        self.session.records.last_mut().unwrap()["timestamp"] = self.timestamp();
    }

    /// Moves the clock past the work that was just done.
    fn settle(&mut self) {
        if self.has_hook {
            self.time = Utc::now();
        } else {
            self.time += TimeDelta::milliseconds(200);
            self.backdate_files();
            self.time += TimeDelta::milliseconds(200);
        }
    }

    /// Recovery compares the times of files, and those in git's index, with the times of calls.
    fn backdate_files(&self) {
        let now = SystemTime::from(self.time);
        let backdate = |place: &str| {
            let file = fs::File::open(self.project.join(place)).unwrap();
            if file.metadata().unwrap().modified().unwrap() > now {
                file.set_modified(now).unwrap();
            }
        };
        self.places().iter().for_each(|place| backdate(place));
        let index = self.project.join(".git/index");
        if index.metadata().unwrap().modified().unwrap() > now {
            self.bash("git update-index -q --refresh");
            backdate(".git/index");
        }
    }
}
