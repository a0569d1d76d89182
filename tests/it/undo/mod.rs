//! `log`, `undo`, `redo` and `search`, against a real folder and a real clock.

mod model;
mod scenes;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use chrono::Utc;
use serde_json::{Value, json};

use crate::support::{Machine, Ran, Session, files_in};

type Tree = BTreeMap<String, String>;

/// A project, and the sessions that work in it.
struct Desk {
    machine: Machine,
    root: PathBuf,
    sessions: Vec<Session>,
    has_hook: bool,
}

impl Desk {
    fn new(files: &[(&str, &str)], has_hook: bool) -> Self {
        let machine = Machine::new();
        let root = machine.path("shop");
        fs::create_dir(&root).unwrap();
        let sessions = ["one", "two"]
            .map(|id| Session::new(id).in_folder(root.to_str().unwrap()))
            .into();
        let desk = Self {
            machine,
            root,
            sessions,
            has_hook,
        };
        for (file, text) in files {
            desk.put(file, text);
        }
        desk
    }

    fn put(&self, file: &str, text: &str) {
        self.machine.write(&format!("shop/{file}"), text);
    }

    fn remove(&self, file: &str) {
        fs::remove_file(self.root.join(file)).unwrap();
    }

    fn text(&self, file: &str) -> Option<String> {
        fs::read_to_string(self.root.join(file)).ok()
    }

    fn tree(&self) -> Tree {
        let files = files_in(&self.root)
            .into_iter()
            .filter(|(place, _)| !place.starts_with(".git/"));
        files
            .map(|(place, bytes)| (place, String::from_utf8(bytes).unwrap()))
            .collect()
    }

    #[track_caller]
    fn git(&self, args: &str) -> String {
        let mut git = self.machine.program("git");
        git.envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .current_dir(&self.root);
        let ran = Ran::from(
            git.args(["-c", "user.name=dev", "-c", "user.email=dev@example.com"])
                .args(args.split(' '))
                .output()
                .unwrap(),
        );
        assert_eq!(ran.status, 0, "git {args}: {}", ran.err);
        ran.out
    }

    fn commit_all(&self) {
        for args in ["init -q -b main", "add -A", "commit -qm work"] {
            self.git(args);
        }
    }

    /// File systems keep time in ticks of some milliseconds, so each record stands apart from the changes around it.
    fn add(&mut self, who: usize, record: impl FnOnce(Session) -> Session) {
        std::thread::sleep(Duration::from_millis(if self.has_hook { 60 } else { 25 }));
        let session = &mut self.sessions[who];
        let known = session.records.len();
        *session = record(session.clone());
        for record in &mut session.records[known..] {
            record["timestamp"] = Utc::now().to_rfc3339().into();
        }
        self.machine.save(session);
        std::thread::sleep(Duration::from_millis(15));
    }

    fn tell_hook(&self, who: usize, mut payload: Value) {
        payload["session_id"] = self.sessions[who].id.as_str().into();
        payload["cwd"] = self.root.to_str().unwrap().into();
        if self.has_hook {
            self.machine.feed(&["hook", "claude"], &payload.to_string());
        }
    }

    fn prompt(&mut self, who: usize, text: &str) {
        self.add(who, |session| session.user(text));
    }

    /// `record` adds a call and its result, and `effect` does what the call would.
    fn call(
        &mut self,
        who: usize,
        record: impl FnOnce(Session) -> Session,
        effect: impl FnOnce(&Self),
    ) {
        self.add(who, record);
        let call =
            self.sessions[who].records.iter().nth_back(1).unwrap()["message"]["content"][1].clone();
        self.tell_hook(who, json!({"tool_name": call["name"], "tool_input": call["input"], "tool_use_id": call["id"]}));
        effect(self);
    }

    fn read(&mut self, who: usize, file: &str) {
        let text = self.text(file).unwrap();
        self.add(who, |session| session.reads(file, &text));
    }

    fn write(&mut self, who: usize, file: &str, text: &str) {
        let before = self.text(file);
        self.call(
            who,
            |session| session.writes(file, before.as_deref(), text),
            |desk| desk.put(file, text),
        );
    }

    /// Unless it `shows` the file, the transcript has only the edit.
    fn edit(&mut self, who: usize, file: &str, old: &str, new: &str, shows: bool) {
        let before = self.text(file).unwrap();
        let shown = shows.then_some(before.as_str());
        self.call(
            who,
            |session| session.edits(file, shown, old, new),
            |desk| desk.put(file, &before.replacen(old, new, 1)),
        );
    }

    fn run(&mut self, who: usize, command: &str, effect: impl FnOnce(&Self)) {
        self.call(who, |session| session.runs(command), effect);
    }

    fn end_turn(&mut self, who: usize) {
        self.add(who, |session| session.says("Done."));
        self.tell_hook(who, json!({"hook_event_name": "Stop"}));
    }

    fn air(&self, args: &[&str]) -> Ran {
        self.machine
            .command(args)
            .current_dir(&self.root)
            .output()
            .unwrap()
            .into()
    }

    #[track_caller]
    fn json(&self, args: &[&str]) -> Value {
        let ran = self.air(&[args, &["--json"]].concat());
        let answer: Value = serde_json::from_str(&ran.out).unwrap();
        assert!(answer["error"].is_null(), "{args:?}: {answer}");
        answer
    }

    /// One key of each of an answer's files, by the file's place in the project.
    fn by_file(&self, answer: &Value, key: &str) -> Tree {
        let entry = |file: &Value| {
            let place = file["path"]
                .as_str()
                .unwrap()
                .replace(&format!("{}/", self.root.display()), "");
            (
                place,
                file[key]
                    .as_str()
                    .map_or_else(|| file[key].to_string(), str::to_owned),
            )
        };
        answer["files"]
            .as_array()
            .unwrap()
            .iter()
            .map(entry)
            .collect()
    }

    /// Such as `cart.py=restore tax.py=skip`.
    #[track_caller]
    fn actions(&self, args: &[&str]) -> String {
        let actions = self.by_file(&self.json(args), "action");
        actions
            .iter()
            .map(|(file, action)| format!("{file}={action}"))
            .collect::<Vec<_>>()
            .join(" ")
    }
}

/// Lines that differ from each other, and from those of any other name.
fn lines(name: &str, count: usize) -> String {
    (0..count)
        .map(|number| format!("{name}_{number} = {number}\n"))
        .collect()
}
