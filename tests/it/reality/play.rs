//! Carries out one scenario.

use super::scenario::Scenario;
use super::truth::{Lines, State, Truth};
use crate::support::Workshop;

/// Every scenario starts with these committed, beside `SCRIPTS`.
const COMMITTED: [&str; 12] = [
    "a.ts",
    "b.ts",
    "notes.md",
    "Dockerfile",
    ".editorconfig",
    "src/a.ts",
    "src/b.ts",
    "src/guide.md",
    "src/lib/c.ts",
    "api/a.ts",
    "web/a.ts",
    "docs/my plan.md",
];
const SCRIPTS: [(&str, &str); 4] = [
    (".gitignore", ".env\nlocal/\n.worktrees/\n"),
    (
        "Makefile",
        "bump:\n\tsed -i s/first/bumped/ a.ts\n\nfresh:\n\tgit checkout -- src\n\nhello:\n\t@echo hello\n",
    ),
    ("bump.sh", "sed -i s/first/bumped/ \"$1\"\n"),
    ("wipe.sh", "cd api\nrm -f *.ts\n"),
];

pub struct Play {
    pub name: String,
    pub scenario: Scenario,
    pub workshop: Workshop,
    steps_taken: usize,
    /// The lines that the agent wrote.
    written: Lines,
    /// The lines of the files that the agent read or changed with a file tool.
    known: Lines,
}

/// No line is in two files, so a line shows where a file's text has gone.
fn first_text(file: &str) -> String {
    (1..=12)
        .map(|number| format!("first line {number} of {file};\n"))
        .collect()
}

impl Play {
    pub fn new(name: String, scenario: Scenario) -> Self {
        let mut workshop = Workshop::with_hook();
        for file in COMMITTED {
            workshop.put(file, &first_text(file));
        }
        for (file, text) in SCRIPTS {
            workshop.put(file, text);
        }
        workshop.prepare("git init -q --template= && git add -A && git commit -qm start");
        for file in &scenario.untracked {
            workshop.put(file, &first_text(file));
        }
        if let Some(script) = &scenario.setup {
            workshop.prepare(script);
        }
        workshop.prompt("Add coupons to the cart.");
        Self {
            name,
            scenario,
            workshop,
            steps_taken: 0,
            written: Lines::new(),
            known: Lines::new(),
        }
    }

    pub fn has_earlier_steps(&self) -> bool {
        self.steps_taken < self.scenario.earlier.len()
    }

    /// Does nothing once the first turn is over.
    pub fn take_earlier_step(&mut self) {
        let Some(step) = self.scenario.earlier.get(self.steps_taken).cloned() else {
            return;
        };
        self.steps_taken += 1;
        let (verb, file) = step.split_once(' ').unwrap_or_default();
        match verb {
            "read" => self.workshop.read(file),
            "create" => {
                let text = self.new_text(file);
                self.workshop.write(file, &text);
            }
            "edit" => {
                let (old, new) = self.insertion(file);
                self.workshop.edit(file, &old, &new);
            }
            "edit-unseen" => {
                let (old, new) = self.insertion(file);
                self.workshop.edit_unseen(file, &old, &new);
            }
            _ => return self.workshop.run(&step),
        }
        let text = self.workshop.text_of(file);
        self.known.extend(text.lines().map(str::to_owned));
    }

    pub fn make_last_call(&mut self) -> Truth {
        self.workshop.prompt("Carry on.");
        let before = State::of(&self.workshop);
        self.workshop.run(&self.scenario.call);
        let after = State::of(&self.workshop);
        Truth::between(&before, &after, &self.written, &self.known)
    }

    fn new_text(&mut self, file: &str) -> String {
        let text: String = (1..=8)
            .map(|number| format!("work {}.{number} on {file};\n", self.steps_taken))
            .collect();
        self.written.extend(text.lines().map(str::to_owned));
        text
    }

    /// The old and the new string of an edit that adds lines after the file's third.
    fn insertion(&mut self, file: &str) -> (String, String) {
        let text = self.workshop.text_of(file);
        let old = text.lines().nth(2).unwrap().to_owned();
        let new = format!("{old}\n{}", self.new_text(file).trim_end());
        (old, new)
    }
}
