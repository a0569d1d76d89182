//! Times `air hook`, as an agent waits for it.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

const FILES: usize = 1000;

pub fn run() {
    let folder = tempfile::tempdir().unwrap();
    let (home, project) = (folder.path(), folder.path().join("shop"));
    for name in ["src", "uploads", "node_modules"] {
        for number in 0..FILES {
            let file = project.join(format!("{name}/part{}/{number}.txt", number % 20));
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, format!("{name:.3} {number:05}\n").repeat(1000)).unwrap();
        }
    }
    commit(&project, "src");
    fs::write(project.join("src/part0/0.txt"), "changed by hand").unwrap();
    println!("hook: three folders of {FILES} files of 10 KB, of which one is committed");
    for (command, files) in [
        ("cargo test 2>&1 | tail -20", 0),
        ("rm -rf node_modules", 0),
        ("echo done > src/part0/0.txt", 1),
        ("git reset --hard", 1),
        ("rm -rf src", FILES),
        ("rm -rf uploads", FILES),
    ] {
        let payload = serde_json::json!({"session_id": "s", "cwd": project, "tool_name": "Bash", "tool_input": {"command": command}});
        let once = |_| {
            let _ = fs::remove_dir_all(home.join("air.db-snapshots"));
            let started = Instant::now();
            let mut hook = air(home, &["hook", "claude"])
                .stdin(Stdio::piped())
                .spawn()
                .unwrap();
            hook.stdin
                .take()
                .unwrap()
                .write_all(payload.to_string().as_bytes())
                .unwrap();
            hook.wait().unwrap();
            started.elapsed()
        };
        let mut times: Vec<_> = (0..21).map(once).collect();
        times.sort();
        // The hook is silent when it fails, and failing is fast.
        let status = air(home, &["protect", "status", "--json"])
            .output()
            .unwrap()
            .stdout;
        let status = &serde_json::from_slice::<serde_json::Value>(&status).unwrap()["agents"][0];
        assert!(
            status["files"] == files && status["last_failure"].is_null(),
            "{command}: {status}"
        );
        println!("  {command:<44}{:>10.1} ms", times[10].as_secs_f64() * 1e3);
    }
}

fn air(home: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_air"));
    command
        .env_clear()
        .env("HOME", home)
        .env("AIR_DB", home.join("air.db"))
        .args(args);
    command
}

fn commit(project: &Path, folder: &str) {
    let repository = git2::Repository::init(project).unwrap();
    let mut index = repository.index().unwrap();
    index
        .add_all([folder], git2::IndexAddOption::FORCE, None)
        .unwrap();
    index.write().unwrap();
    let tree = repository.find_tree(index.write_tree().unwrap()).unwrap();
    let author = git2::Signature::now("dev", "dev@example.com").unwrap();
    repository
        .commit(Some("HEAD"), &author, &author, "first", &tree, &[])
        .unwrap();
}
