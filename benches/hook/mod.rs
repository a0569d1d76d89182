//! Times `air hook`, as an agent waits for it, beside `git status`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

const RUNS: usize = 21;

struct Project {
    home: tempfile::TempDir,
    root: PathBuf,
}

pub fn run() {
    println!(
        "hook: medians of {RUNS} runs. Each tree has 20 edited, 30 untracked and 1,000 ignored files"
    );
    for files in [1000, 10_000, 50_000] {
        let project = Project::new(files);
        let first = timed(|| project.announce("./tidy"));
        let status = median(|_| timed(|| project.git("status --porcelain -uall")));
        let read_only = median(|_| timed(|| project.announce("git status && ls")));
        // A rule fires on this command, so that a slow tree is not passed over.
        let checkpoint = median(|run| {
            project.write("src/part0/0/0.txt", &format!("version {run}"));
            timed(|| project.announce("git stash drop"))
        });
        assert_eq!(
            project.status()["agents"][0]["snapshots"],
            RUNS + 1,
            "a hook that fails is fast"
        );
        println!(
            "  {files:>6} files: read-only call {read_only:.1} ms, first checkpoint {first:.0} ms, \
             checkpoint {checkpoint:.1} ms, git status {status:.1} ms ({:.2} times)",
            checkpoint / status
        );
    }
    growth();
}

fn growth() {
    const CHECKPOINTS: usize = 1000;
    let project = Project::new(1000);
    project.announce("./tidy");
    let before = project.status()["bytes"].as_u64().unwrap();
    let mut versions = 0;
    for number in 0..CHECKPOINTS {
        let text = format!("version {number:05}\n").repeat(1000);
        project.write("src/part0/0/0.txt", &text);
        versions += text.len();
        project.announce("./tidy");
    }
    let grown = project.status()["bytes"].as_u64().unwrap() - before;
    println!(
        "  {CHECKPOINTS} checkpoints with one changing file: its versions are {:.1} MB, and the store grew by {:.1} MB",
        versions as f64 / 1e6,
        grown as f64 / 1e6
    );
}

/// In milliseconds.
fn timed(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64() * 1e3
}

fn median(once: impl FnMut(usize) -> f64) -> f64 {
    let mut times: Vec<f64> = (0..RUNS).map(once).collect();
    times.sort_by(f64::total_cmp);
    times[RUNS / 2]
}

impl Project {
    fn new(files: usize) -> Self {
        let home = tempfile::tempdir().unwrap();
        let project = Self {
            root: home.path().join("shop"),
            home,
        };
        let name = |folder: &str, number: usize| {
            format!(
                "{folder}/part{}/{}/{number}.txt",
                number / 200,
                number / 10 % 20
            )
        };
        for number in 0..files {
            project.write(
                &name("src", number),
                &format!("source {number:05}\n").repeat(100),
            );
        }
        project.write(
            ".gitignore",
            "node_modules/\n*.log\n*.pyc\n.env\n/dist\n.DS_Store\n",
        );
        for args in [
            "init -q",
            "add -A",
            "-c user.name=dev -c user.email=dev@example.com -c gc.auto=0 commit -qm first",
            "gc -q",
        ] {
            project.git(args);
        }
        (0..20).for_each(|number| project.write(&name("src", number * 37), "edited by hand"));
        (0..30).for_each(|number| project.write(&name("notes", number), &format!("note {number}")));
        (0..1000).for_each(|number| project.write(&name("node_modules", number), "installed"));
        // Git reads again the files that were written in the same second as its index.
        std::thread::sleep(std::time::Duration::from_secs(1));
        project.git("status");
        project
    }

    fn write(&self, file: &str, text: &str) {
        let file = self.root.join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }

    fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .env_clear()
            .env("HOME", self.home.path())
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .current_dir(&self.root);
        command
    }

    fn git(&self, args: &str) {
        assert!(
            self.program("git")
                .args(args.split(' '))
                .stdout(Stdio::null())
                .status()
                .unwrap()
                .success()
        );
    }

    fn announce(&self, command: &str) {
        let payload = serde_json::json!({"session_id": "s", "cwd": self.root, "tool_name": "Bash", "tool_input": {"command": command}});
        let mut hook = self
            .program(env!("CARGO_BIN_EXE_air"))
            .args(["hook", "claude"])
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        hook.stdin
            .take()
            .unwrap()
            .write_all(payload.to_string().as_bytes())
            .unwrap();
        hook.wait().unwrap();
    }

    fn status(&self) -> serde_json::Value {
        let output = self
            .program(env!("CARGO_BIN_EXE_air"))
            .args(["protect", "status", "--json"])
            .output()
            .unwrap();
        serde_json::from_slice(&output.stdout).unwrap()
    }
}
