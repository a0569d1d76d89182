//! A seeded, invented history in the formats of Claude Code and Codex.
//!
//! Its shape follows real ones: most bytes are tool output, about half of the calls are shell
//! commands, and about one in forty of those is destructive.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use serde_json::json;

const HARMLESS: [&str; 10] = [
    "cargo test --workspace 2>&1 | tail -n 40",
    "git status --short && git diff --stat",
    "rg -n 'fn NAME' src | head -20",
    "cd packages/NAME && npm run build && npm test -- --run",
    "sed -n '1,160p' src/NAME.rs",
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

    /// Writes one session of `calls` calls into `home`, and gives its file.
    pub fn session(&mut self, home: &Path, calls: usize) -> PathBuf {
        let (id, is_codex) = (self.id(), self.random.u8(..4) == 0);
        let project = PROJECTS[self.random.usize(..PROJECTS.len())];
        let path = home.join(match is_codex {
            true => {
                format!(
                    ".codex/sessions/2026/01/{:02}/rollout-2026-01-01T00-00-00-{id}.jsonl",
                    self.random.u8(1..29)
                )
            }
            false => format!(".claude/projects/-home-dev-{project}/{id}.jsonl"),
        });
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let (mut file, cwd) = (
            BufWriter::new(File::create(&path).unwrap()),
            format!("/home/dev/{project}"),
        );
        if is_codex {
            writeln!(
                file,
                "{}",
                json!({"timestamp": self.time(), "type": "session_meta", "payload": {"id": id, "cwd": cwd}})
            )
            .unwrap();
        }
        for step in 0..calls {
            let prompt = (step % 12 == 0).then(|| self.prose(40));
            let said = match self.random.u8(..200) {
                0 => "Sorry, that also wiped your uncommitted changes.".to_owned(),
                1..100 => self.prose(45),
                _ => String::new(),
            };
            let (call, command) = (
                format!("call_{}", self.id()),
                (is_codex || self.random.u8(..3) == 0).then(|| self.command()),
            );
            let line = format!(
                "    let {} = cart.get(\"{}\").map(|item| item.total())?;\n",
                self.word(),
                self.word()
            );
            let output = line.repeat(self.random.usize(..=self.output_bytes) / line.len());
            let records = if is_codex {
                let message = |role, text: String| json!({"type": "message", "role": role, "content": [{"type": "text", "text": text}]});
                let arguments = json!({"cmd": command}).to_string();
                let items = prompt.map(|text| message("user", text)).into_iter().chain([
                    message("assistant", said),
                    json!({"type": "function_call", "name": "exec_command", "call_id": call, "arguments": arguments}),
                    json!({"type": "function_call_output", "call_id": call, "output": format!("Exit code: 0\nOutput:\n{output}")}),
                ]);
                items
                    .map(|item| json!({"type": "response_item", "payload": item}))
                    .collect::<Vec<_>>()
            } else {
                let (name, input) = command
                    .map_or(("Read", json!({"file_path": "src/cart.rs"})), |text| {
                        ("Bash", json!({"command": text}))
                    });
                let reply = json!([{"type": "text", "text": said}, {"type": "tool_use", "id": call, "name": name, "input": input}]);
                let result =
                    json!([{"type": "tool_result", "tool_use_id": call, "content": output}]);
                let records = prompt.map(|text| json!({"type": "user", "message": {"content": text}})).into_iter().chain([
                    json!({"type": "assistant", "message": {"id": self.id(), "model": "model-1", "content": reply}}),
                    json!({"type": "user", "message": {"content": result}, "toolUseResult": {"stdout": output}}),
                ]);
                records.collect()
            };
            for mut record in records {
                (record["timestamp"], record["uuid"], record["cwd"]) =
                    (self.time().into(), self.id().into(), cwd.clone().into());
                writeln!(file, "{record}").unwrap();
            }
        }
        path
    }
}
