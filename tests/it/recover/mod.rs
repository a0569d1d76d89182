//! `air recover`, from the transcripts to the files on disk.

#[cfg(unix)]
mod from_git;
mod model;
#[cfg(unix)]
mod model_with_git;
mod states;
mod targets;
#[cfg(unix)]
mod writing;

use serde_json::Value;

use crate::support::{Machine, PROJECT, Session};

fn start() -> Session {
    Session::new("s").user("Carry on.")
}

fn place(file: &str) -> String {
    format!("{PROJECT}/{file}")
}

/// Lines such as `line 7`.
fn lines(numbers: std::ops::RangeInclusive<u32>) -> String {
    numbers.map(|number| format!("line {number}\n")).collect()
}

/// One file of a plan, with what was written of it.
#[derive(Debug)]
struct Back {
    entry: Value,
    text: String,
}

impl Back {
    #[track_caller]
    fn is(&self, state: &str, text: &str) -> &Self {
        assert_eq!(
            (self.entry["state"].as_str().unwrap(), self.text.as_str()),
            (state, text),
            "{}",
            self.entry
        );
        self
    }

    #[track_caller]
    fn because(&self, words: &str) {
        assert!(
            self.entry["reason"]
                .as_str()
                .unwrap_or_default()
                .contains(words),
            "{}",
            self.entry
        );
    }
}

/// Writes what `args` ask for to a new folder.
#[track_caller]
fn all_back(machine: &Machine, args: &[&str]) -> Vec<Back> {
    let folder = tempfile::tempdir().unwrap();
    let ran = machine.run(
        &[
            &["recover", "--json", "--to", folder.path().to_str().unwrap()],
            args,
        ]
        .concat(),
    );
    let plan: Value = serde_json::from_str(&ran.out).unwrap();
    let files = plan["files"]
        .as_array()
        .unwrap_or_else(|| panic!("{args:?}: {plan}"));
    assert_eq!(
        ran.status == 0,
        files.iter().any(|file| file["written_to"].is_string()),
        "{plan}"
    );
    let text = |file: &Value| {
        file["written_to"]
            .as_str()
            .map(|path| std::fs::read_to_string(path).unwrap())
    };
    files
        .iter()
        .map(|file| Back {
            text: text(file).unwrap_or_default(),
            entry: file.clone(),
        })
        .collect()
}

#[track_caller]
fn back(machine: &Machine, args: &[&str]) -> Back {
    let mut files = all_back(machine, args);
    assert_eq!(files.len(), 1, "{files:#?}");
    files.remove(0)
}

/// `a.txt`, after one session.
#[track_caller]
fn after(session: Session) -> Back {
    back(&Machine::with(&[&session]), &[&place("a.txt")])
}

/// The file names and states of a plan, as `a.txt:exact b.txt:unknown`.
#[track_caller]
fn summary(machine: &Machine, target: &str) -> String {
    let word = |file: &Back| {
        format!(
            "{}:{}",
            file.entry["path"]
                .as_str()
                .unwrap()
                .rsplit('/')
                .next()
                .unwrap(),
            file.entry["state"].as_str().unwrap()
        )
    };
    all_back(machine, &[target])
        .iter()
        .map(word)
        .collect::<Vec<_>>()
        .join(" ")
}

/// The id of the last call that ran `command`.
#[track_caller]
fn id_of(machine: &Machine, command: &str) -> String {
    let rows = machine.json(&[
        "sql",
        &format!("SELECT id FROM tool_calls WHERE command = '{command}' ORDER BY ts DESC"),
    ]);
    rows[0]["id"].as_str().unwrap().to_owned()
}
