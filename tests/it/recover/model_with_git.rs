//! Random work in a real repository: whatever air calls `exact` or `replayed` must be what the disk held.
//!
//! `AIR_TEST_RUNS=N` tries the first N seeds, and `AIR_TEST_SEED=N` only that one.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use rayon::prelude::*;

use crate::support::{Files, Workshop};

const RUNS: u64 = 24;
const STEPS: usize = 30;
/// Of the files that lost lines, at least this many in a hundred must come back sure. Else doubting everything would pass.
const LEAST_SURE_PERCENT: usize = 25;

/// The first five are committed at the start, and git ignores `local`.
const FILES: [&str; 9] = [
    "a.txt",
    "NOTES",
    "src/a.txt",
    "src/run",
    "lib/c.txt",
    "b.txt",
    "src/NOTES",
    "lib/run",
    "local/d.txt",
];
const FOLDERS: [&str; 3] = ["src", "lib", "local"];
/// The agent reads these first, so air knows what they do.
const SCRIPTS: [(&str, &str); 2] = [
    (
        "Makefile",
        "stamp:\n\tsed -i '1s/$$/ made/' a.txt\n\nfresh:\n\tgit checkout -- src\n",
    ),
    ("stamp.sh", "sed -i '1s/$/ stamped/' \"$1\" src/run\n"),
];

// In a command, FILE is a file that exists, OTHER is another name, which may be free, DIR is a folder, and WORD is new.
// No command destroys a text that it made itself, so the disk before the call is all that can come back.
const LOOKS: &[&str] = &[
    "cat FILE",
    "cat OTHER 2>/dev/null || cat FILE",
    "cat OTHER | head -40",
    "sed -n 2,5p FILE",
    "git diff",
    "git diff --cached",
    "git diff HEAD -- FILE",
    "git status --short",
    "git show HEAD:FILE",
];
const CHANGES: &[&str] = &[
    "cat > OTHER <<'EOF'\nWORD one\nWORD two\nEOF",
    "echo WORD >> FILE",
    "sed -i '1s/$/ WORD/' FILE",
    "cp FILE OTHER",
    "cp -b FILE OTHER",
    "cp FILE DIR",
    "cp -r src/. lib",
    "mv FILE OTHER",
    "mv -n FILE OTHER",
    "mv FILE DIR",
    "git mv FILE OTHER",
    "git -C src mv run NOTES",
];
const SCRIPTED: &[&str] = &[
    "make stamp",
    "make fresh",
    "sh stamp.sh FILE",
    "test -e OTHER && echo WORD >> FILE; true",
    "test -e OTHER || cp FILE OTHER",
    "if [ -e OTHER ]; then echo WORD > FILE; fi",
    "cd nope; echo WORD >> FILE",
    "cd nope && echo WORD > FILE",
    "for n in 1 2; do echo WORD >> FILE; done",
    "for file in DIR/*; do sed -i '1s/$/ WORD/' \"$file\"; done",
    "find DIR -type f | xargs -r sed -i '1s/$/ WORD/'",
];
const KEEPS: &[&str] = &[
    "git add FILE",
    "git add -A && git commit -qm WORD",
    "git commit -am WORD",
    "git commit -qm WORD",
    "git commit -m WORD -- FILE",
    "git reset -q",
    "git reset --soft HEAD~1",
    "git stash",
    "git stash -u",
    "git stash --keep-index",
    "git stash push -- FILE",
    "git stash pop",
    "git stash apply -q",
    "git switch side",
    "git checkout -q main",
];
const LOSSES: &[&str] = &[
    "rm FILE",
    "rm -f FILE OTHER",
    "rm -f DIR/*",
    "git rm -qf FILE",
    "git checkout -- FILE",
    "git checkout HEAD -- FILE",
    "git checkout side -- FILE",
    "git -C DIR checkout .",
    "git restore FILE",
    "git restore '*.txt'",
    "git restore --staged --worktree .",
    "git reset --hard",
    "git reset --hard HEAD~1",
    "git switch -f side",
    "git clean -fd",
    "git clean -fdxq",
    "git stash drop",
];

struct Call {
    /// The agent's own id.
    id: String,
    description: String,
    /// What the call could destroy: the disk, or for a drop the newest stash.
    before: Files,
    /// Those of the files that lost lines.
    losses: BTreeSet<String>,
}

struct Run {
    random: Rng,
    workshop: Workshop,
    calls: Vec<Call>,
}

#[derive(Default)]
struct Tally {
    losses: usize,
    sure: usize,
    faults: Vec<String>,
}

fn losses(before: &Files, after: &Files) -> BTreeSet<String> {
    let is_lost = |(file, old): &(&String, &String)| {
        let new = after.get(*file).map_or("", String::as_str);
        old.lines().any(|line| !new.contains(line))
    };
    let lost = before.iter().filter(is_lost);
    lost.map(|(file, _)| file.clone()).collect()
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut run = Self {
            random: Rng::with_seed(seed),
            workshop: Workshop::without_hook(),
            calls: Vec::new(),
        };
        for file in &FILES[..5] {
            let text = run.text();
            run.workshop.put(file, &text);
        }
        for (file, text) in SCRIPTS {
            run.workshop.put(file, text);
        }
        run.workshop.put(".gitignore", "local/\n");
        run.workshop.prepare(
            "git init -q --template= && git add -A && git commit -qm start
             git switch -qc side && echo aside >> a.txt && git commit -qam aside && git switch -q main",
        );
        run.workshop.prompt("Carry on.");
        for (file, _) in SCRIPTS {
            run.workshop.read(file);
        }
        run
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.random.usize(..choices.len())]
    }

    fn word(&mut self) -> String {
        format!("w{:012x}", self.random.u64(..1 << 48))
    }

    fn text(&mut self) -> String {
        let lines = self.random.usize(3..12);
        (0..lines).map(|_| self.word() + "\n").collect()
    }

    /// Often the file of the call before, as a fault needs several calls on one file.
    fn pick_file(&mut self, disk: &Files) -> Option<&'static str> {
        let mut present = FILES.to_vec();
        present.retain(|file| disk.contains_key(*file));
        if let Some(call) = self.calls.last()
            && self.random.bool()
        {
            let mut words = call.description.split_whitespace();
            let named = words.find_map(|word| present.iter().find(|file| **file == word));
            if let Some(file) = named {
                return Some(file);
            }
        }
        self.random.choice(present)
    }

    fn step(&mut self) {
        let disk = self.workshop.files();
        let stashes = self.workshop.stashes();
        let description = match self.pick_file(&disk) {
            Some(file) => self.act_on(file),
            None => self.write_any(),
        };
        let (before, after) = if description == "git stash drop" {
            (stashes.into_iter().next().unwrap_or_default(), Files::new())
        } else {
            (disk, self.workshop.files())
        };
        self.calls.push(Call {
            id: self.workshop.latest_call_id(),
            description,
            losses: losses(&before, &after),
            before,
        });
    }

    /// Makes one call, and describes it.
    fn act_on(&mut self, file: &str) -> String {
        match self.random.u8(..20) {
            0..2 => {
                self.workshop.read(file);
                format!("Read {file}")
            }
            2..4 => self.write_any(),
            4..8 => self.edit(file),
            8 => self.run_one_of(LOOKS, file),
            9..11 => self.run_one_of(CHANGES, file),
            11..13 => self.run_one_of(SCRIPTED, file),
            13..16 => self.run_one_of(KEEPS, file),
            _ => self.run_one_of(LOSSES, file),
        }
    }

    fn write_any(&mut self) -> String {
        let file = self.pick(&FILES);
        let text = self.text();
        self.workshop.write(file, &text);
        format!("Write {file}")
    }

    fn edit(&mut self, file: &str) -> String {
        let text = self.workshop.text_of(file);
        let mut unique: Vec<&str> = text.lines().collect();
        unique.retain(|line| text.matches(line).count() == 1);
        let Some(old) = self.random.choice(unique) else {
            return self.write_any();
        };
        let new = format!("{old}\n{}", self.word());
        if self.random.bool() {
            self.workshop.edit(file, old, &new);
            format!("Edit {file}")
        } else {
            self.workshop.edit_unseen(file, old, &new);
            format!("Edit {file} unseen")
        }
    }

    fn run_one_of(&mut self, commands: &[&str], file: &str) -> String {
        let mut others = FILES.to_vec();
        others.retain(|other| *other != file);
        let command = self
            .pick(commands)
            .replace("FILE", file)
            .replace("OTHER", self.pick(&others))
            .replace("DIR", self.pick(&FOLDERS))
            .replace("WORD", &self.word());
        // Git removes the folders that it empties, and `cp FILE DIR` would then make a file of that name.
        for folder in FOLDERS {
            std::fs::create_dir_all(self.workshop.project.join(folder)).unwrap();
        }
        self.workshop.run(&command);
        command
    }

    /// air's id for each call, by the agent's.
    fn ids(&self) -> BTreeMap<String, String> {
        let query = "SELECT call_id, id FROM tool_calls";
        let rows = self.workshop.machine.json(&["sql", query]);
        let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
        let rows = rows.as_array().unwrap().iter();
        rows.map(|row| (text(&row["call_id"]), text(&row["id"])))
            .collect()
    }

    /// The calls up to `last` that named the file, changed it or ran git. A star marks those that changed it.
    fn story(&self, file: &str, last: usize) -> String {
        let mut story = String::new();
        for pair in self.calls[..=last].windows(2) {
            let description = &pair[0].description;
            if pair[0].before.get(file) != pair[1].before.get(file) {
                story += &format!("  * {description:?}\n");
            } else if description.contains(file) || description.starts_with("git") {
                story += &format!("    {description:?}\n");
            }
        }
        story + &format!("  > {:?}\n", self.calls[last].description)
    }

    /// Asks air for what each destructive call took.
    fn check(&self, seed: u64) -> Tally {
        self.workshop.save_transcript();
        let ids = self.ids();
        let mut tally = Tally::default();
        for (index, call) in self.calls.iter().enumerate() {
            if call.losses.is_empty() {
                continue;
            }
            tally.losses += call.losses.len();
            let copies = self.workshop.recover(&[&ids[&call.id], "--no-refresh"]);
            for (file, copy) in copies.iter().filter(|(_, copy)| copy.is_sure()) {
                let truth = call.before.get(file);
                if copy.text.as_ref() == truth {
                    tally.sure += usize::from(call.losses.contains(file));
                } else {
                    tally.faults.push(format!(
                        "seed {seed}: {file} is called {}\n{}  given: {:?}\n  true:  {truth:?}\n",
                        copy.state,
                        self.story(file, index),
                        copy.text,
                    ));
                }
            }
        }
        tally
    }
}

fn number_in(variable: &str) -> Option<u64> {
    Some(std::env::var(variable).ok()?.parse().unwrap())
}

fn try_seed(seed: u64) -> Tally {
    let mut run = Run::new(seed);
    for _ in 0..STEPS {
        run.step();
    }
    run.check(seed)
}

#[test]

fn whatever_is_called_sure_is_what_a_real_repository_held() {
    let seeds = match number_in("AIR_TEST_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..number_in("AIR_TEST_RUNS").unwrap_or(RUNS),
    };
    let tallies: Vec<Tally> = seeds.into_par_iter().map(try_seed).collect();
    let sure: usize = tallies.iter().map(|tally| tally.sure).sum();
    let losses: usize = tallies.iter().map(|tally| tally.losses).sum();
    let faults: Vec<String> = tallies.into_iter().flat_map(|tally| tally.faults).collect();
    let summary = format!(
        "{losses} files lost lines; {sure} of them came back sure; {} sure copies are wrong",
        faults.len()
    );
    println!("{summary}");
    assert!(faults.is_empty(), "{summary}\n{}", faults.concat());
    assert!(sure * 100 >= losses * LEAST_SURE_PERCENT, "{summary}");
}
