//! A seeded, invented history in the formats of Claude Code and Codex.
//!
//! Its shape follows real ones: most bytes are tool output, about half of the calls are shell
//! commands, and about one in forty of those is destructive. The other calls read, edit and write
//! files, and no two sessions share a file's contents.

mod code;
mod records;

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use code::SourceFile;
use records::{Act, Step};
use serde_json::json;

const HARMLESS: [&str; 10] = [
    "cargo test --workspace 2>&1 | tail -n 40",
    "git status --short && git diff --stat",
    "rg -n 'fn NAME' src | head -20",
    "cd packages/NAME && npm run build && npm test -- --run",
    "ls -la src/NAME",
    "git commit -am \"$(cat <<'EOF'\nStop calling rm -rf in NAME\nEOF\n)\"",
    "python3 - <<'PY'\nimport json\nprint(len(json.load(open('NAME.json'))))\nPY",
    "for file in src/*.ts; do wc -l \"$file\"; done | sort -n | tail",
    "psql shop -c 'SELECT count(*) FROM NAME WHERE id > 10'",
    "gh pr view --json title,reviews | jq -r '.title'",
];
const DESTRUCTIVE: [&str; 8] = [
    "rm -rf node_modules dist && npm ci",
    "rm -rf /tmp/NAME",
    "rm -rf src/NAME",
    "git checkout -- src/NAME.rs",
    "git reset --hard origin/main",
    "git branch -D NAME",
    "git push --force origin main",
    "psql shop -c 'DROP TABLE NAME'",
];
const WORDS: &str = "the test now passes and I will check how this module handles an empty cart before \
    changing invoice totals so that each order keeps its tax rate when we run build again";
/// A session works on this many files at a time.
const OPEN_FILES: usize = 6;
const PROJECTS: [&str; 6] = ["shop", "billing", "mobile", "infra", "docs", "search"];

pub struct Generator {
    random: fastrand::Rng,
    words: Vec<&'static str>,
    /// The most bytes of output that a call has.
    pub output_bytes: usize,
    seconds: i64,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self {
            random: fastrand::Rng::with_seed(seed),
            words: WORDS.split(' ').collect(),
            output_bytes: 12_000,
            seconds: 0,
        }
    }

    fn word(&mut self) -> &'static str {
        self.words[self.random.usize(..self.words.len())]
    }

    pub fn prose(&mut self, words: usize) -> String {
        (1..=words)
            .map(|count| self.word().to_owned() + if count % 14 == 0 { ". " } else { " " })
            .collect()
    }

    pub fn command(&mut self) -> String {
        let choices: &[&str] = if self.random.u8(..40) == 0 {
            &DESTRUCTIVE
        } else {
            &HARMLESS
        };
        choices[self.random.usize(..choices.len())].replace("NAME", self.word())
    }

    fn id(&mut self) -> String {
        let hex = format!("{:032x}", self.random.u128(..));
        [
            &hex[..8],
            &hex[8..12],
            &hex[12..16],
            &hex[16..20],
            &hex[20..],
        ]
        .join("-")
    }

    fn time(&mut self) -> String {
        self.seconds += self.random.i64(1..90);
        chrono::DateTime::from_timestamp(1_767_225_600 + self.seconds, 0)
            .unwrap()
            .to_rfc3339()
    }

    fn act(&mut self, cwd: &str, open: &mut Vec<SourceFile>) -> Act {
        let kind = self.random.u8(..100);
        if kind < 55 {
            let line = format!("test {}::{} ... ok\n", self.word(), self.word());
            let output = line.repeat(self.random.usize(..=self.output_bytes) / line.len());
            let command = self.command();
            return Act::Run { command, output };
        }
        if kind < 70 || open.is_empty() {
            let file = SourceFile::new(&mut self.random, cwd, self.output_bytes);
            let (path, text) = (file.path.clone(), file.text());
            open.insert(0, file);
            open.truncate(OPEN_FILES);
            return match kind % 5 {
                0 => Act::Create { path, text },
                _ => Act::Read { path, text },
            };
        }
        let index = self.random.usize(..open.len());
        let file = &mut open[index];
        let (path, text) = (file.path.clone(), file.text());
        if kind < 80 {
            return Act::Read { path, text };
        }
        let change = file.change(&mut self.random);
        Act::Edit { path, text, change }
    }

    fn step(&mut self, number: usize, cwd: &str, open: &mut Vec<SourceFile>) -> Step {
        Step {
            prompt: number.is_multiple_of(12).then(|| self.prose(40)),
            said: match self.random.u8(..200) {
                0 => "Sorry, that also wiped your uncommitted changes.".to_owned(),
                1..100 => self.prose(45),
                _ => String::new(),
            },
            reply_id: self.id(),
            call_id: format!("call_{}", self.id()),
            act: self.act(cwd, open),
        }
    }

    /// Writes one session of `calls` calls into `home`, and gives its file.
    pub fn session(&mut self, home: &Path, calls: usize) -> PathBuf {
        let (id, is_codex) = (self.id(), self.random.u8(..4) == 0);
        let project = PROJECTS[self.random.usize(..PROJECTS.len())];
        let path = home.join(if is_codex {
            let day = self.random.u8(1..29);
            format!(".codex/sessions/2026/01/{day:02}/rollout-2026-01-01T00-00-00-{id}.jsonl")
        } else {
            format!(".claude/projects/-home-dev-{project}/{id}.jsonl")
        });
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut file = BufWriter::new(File::create(&path).unwrap());
        let (cwd, mut open) = (format!("/home/dev/{project}"), Vec::new());
        if is_codex {
            let start = json!({"timestamp": self.time(), "type": "session_meta", "payload": {"id": id, "cwd": cwd}});
            writeln!(file, "{start}").unwrap();
        }
        for number in 0..calls {
            let step = self.step(number, &cwd, &mut open);
            for mut record in if is_codex {
                step.codex()
            } else {
                step.claude()
            } {
                (record["timestamp"], record["uuid"], record["cwd"]) =
                    (self.time().into(), self.id().into(), cwd.clone().into());
                writeln!(file, "{record}").unwrap();
            }
        }
        path
    }
}
