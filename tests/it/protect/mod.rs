//! The hook saves what a call is about to destroy. No test runs a call's command: each destroys the files itself.
#![cfg(unix)]

mod agents;
mod checkpoints;
mod harmless;
mod keeping;
mod settings;
mod targets;
mod unusual;

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Machine, Ran, files_in};

const SNAPSHOTS: &str = ".local/share/air/air.db-snapshots";

/// A project in a scratch home.
struct Shop {
    machine: Machine,
    root: PathBuf,
}

impl Shop {
    /// Outside git, it is no project to the hook, so that only what calls name is saved.
    fn with(files: &str) -> Self {
        let shop = Self::watched(files);
        shop.machine.write(
            ".config/air/shop.toml",
            format!("[paths]\nvital = [\"{0}\", \"{0}/*\"]\n", shop.cwd()),
        );
        shop
    }

    /// Each file holds its own name.
    fn watched(files: &str) -> Self {
        let machine = Machine::new();
        let shop = Self {
            root: machine.path("shop"),
            machine,
        };
        fs::create_dir(&shop.root).unwrap();
        files
            .split_whitespace()
            .for_each(|file| shop.write(file, file));
        shop
    }

    fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        self.machine.write(&format!("shop/{file}"), content);
    }

    fn cwd(&self) -> &str {
        self.root.to_str().unwrap()
    }

    #[track_caller]
    fn git(&self, args: &str) {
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
    }

    fn committed(self) -> Self {
        ["init -q -b main", "add -A", "commit -qm first"]
            .into_iter()
            .for_each(|args| self.git(args));
        self
    }

    /// What the agent really sent, moved to this project.
    fn recorded(&self, name: &str) -> Value {
        let all: Value = serde_json::from_str(
            &include_str!("payloads.json").replace("/home/dev/shop", self.cwd()),
        )
        .unwrap();
        all.get(name).unwrap().clone()
    }

    fn payload(&self, command: &str) -> Value {
        json!({"session_id": "s1", "cwd": self.cwd(), "tool_name": "Bash", "tool_input": {"command": command}})
    }

    #[track_caller]
    fn hook(&self, agent: &str, payload: &Value) {
        assert_silent(&self.machine.feed(&["hook", agent], &payload.to_string()));
    }

    #[track_caller]
    fn announce(&self, command: &str) {
        self.hook("claude", &self.payload(command));
    }

    /// The manifests of the snapshots, but for the latest checkpoints. Oldest first.
    fn snapshots(&self) -> Vec<PathBuf> {
        self.manifests_in(SNAPSHOTS)
    }

    fn manifests_in(&self, folder: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.machine.path(folder))
            .into_iter()
            .flatten()
            .flatten();
        let mut manifests: Vec<PathBuf> = entries
            .map(|entry| entry.path())
            .filter(|path| path.extension().is_some_and(|ending| ending == "json"))
            .collect();
        manifests.sort();
        manifests
    }

    /// Empties the folder, and says what it held: `file` for a copy, `file=git` or `file=link`, and `file!reason`.
    fn take_saved(&self) -> String {
        let mut saved = BTreeSet::new();
        for file in [
            self.snapshots(),
            self.manifests_in(&format!("{SNAPSHOTS}/trees")),
        ]
        .concat()
        {
            let manifest: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
            fs::remove_file(file).unwrap();
            let place = |entry: &Value| {
                entry["path"]
                    .as_str()
                    .unwrap()
                    .replace(&format!("{}/", self.cwd()), "")
                    .replace(self.machine.home.to_str().unwrap(), "~")
            };
            for file in manifest["files"].as_array().unwrap() {
                let how = file["held"].as_object().unwrap().keys().next().unwrap();
                saved.insert(format!("{}={how}", place(file)).replace("=object", ""));
            }
            for left in manifest["left_out"].as_array().unwrap() {
                saved.insert(format!(
                    "{}!{}",
                    place(left),
                    left["reason"].as_str().unwrap()
                ));
            }
        }
        Vec::from_iter(saved).join(" ")
    }

    /// Each command, with what the hook saves before it.
    #[track_caller]
    fn check(&self, cases: &[(&str, &str)]) {
        let faults = cases.iter().filter_map(|(command, expected)| {
            self.announce(command);
            let saved = self.take_saved();
            (saved != *expected)
                .then(|| format!("{command}\n  saved: {saved}\n  not:   {expected}\n"))
        });
        let faults: String = faults.collect();
        assert!(
            faults.is_empty() && self.status("claude")["last_failure"].is_null(),
            "{faults}{}",
            self.status("claude")
        );
    }

    fn status(&self, agent: &str) -> Value {
        self.machine.json(&["protect", "status", "--agent", agent])["agents"][0].clone()
    }

    /// The project's files, without the repository.
    fn files(&self) -> Vec<(String, Vec<u8>)> {
        files_in(&self.root)
            .into_iter()
            .filter(|(place, _)| !place.starts_with(".git/"))
            .collect()
    }

    #[track_caller]
    fn recover(&self, target: &str) -> Value {
        self.machine.json(&[
            "recover",
            self.root.join(target).to_str().unwrap(),
            "--in-place",
            "--force",
        ])
    }
}

#[track_caller]
fn assert_silent(ran: &Ran) {
    assert_eq!(
        (ran.status, ran.out.as_str(), ran.err.as_str()),
        (0, "", "")
    );
}
