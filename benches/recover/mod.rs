//! Times `air recover` on a gigabyte of history.

use std::fs;

use serde_json::json;

use super::Bench;
use super::history::Generator;

const SESSIONS: usize = 2000;
const FILES: usize = 1000;
const FOLDER: &str = "/home/dev/shop/notes";

pub fn run() {
    let (bench, mut generator) = (Bench::new(), Generator::new(1));
    generator.output_bytes = 11_000;
    for _ in 0..SESSIONS {
        generator.session(bench.folder.path(), 50);
    }
    fs::write(
        bench.path(".claude/projects/-home-dev-shop/loss.jsonl"),
        loss(&mut generator),
    )
    .unwrap();
    bench.run(&["ingest"]);
    let db = rusqlite::Connection::open(bench.path("air.db")).unwrap();
    let sql = "SELECT path FROM file_operations WHERE operation = 'edit' GROUP BY path ORDER BY count(*) DESC, path";
    let busiest: String = db.query_row(sql, [], |row| row.get(0)).unwrap();
    drop(db);
    println!(
        "recover: {SESSIONS} sessions, and one that writes {FILES} files of about 10 KB and removes them"
    );
    let (removed, out) = (format!("{FOLDER}/part7/7.md"), bench.path("out"));
    for (name, target) in [
        ("plan, one removed file", removed.as_str()),
        ("plan, the most edited file", &busiest),
        ("plan, a bare name", "7.md"),
    ] {
        bench.time(name, 21, &["recover", target], |_| {});
    }
    bench.time(
        "plan and write the folder",
        5,
        &["recover", FOLDER, "--to", out.to_str().unwrap()],
        |_| _ = fs::remove_dir_all(&out),
    );
    let written = walkdir::WalkDir::new(&out)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    assert_eq!(written.count(), FILES);
}

fn loss(generator: &mut Generator) -> String {
    let writes = (0..FILES).map(|number| ("Write", json!({"file_path": format!("{FOLDER}/part{}/{number}.md", number % 20), "content": generator.prose(2000)})));
    let mut transcript = String::new();
    for (number, (tool, input)) in writes
        .chain([("Bash", json!({"command": "rm -rf notes"}))])
        .enumerate()
    {
        let (id, time) = (
            format!("toolu_loss{number:08}"),
            format!("2026-01-02T10:{:02}:{:02}Z", number / 60, number % 60),
        );
        let call = json!({"type": "tool_use", "id": id, "name": tool, "input": input});
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": "File created successfully"});
        for (role, block) in [("assistant", call), ("user", result)] {
            let record = json!({"type": role, "uuid": format!("{role}{id}"), "sessionId": "loss", "timestamp": time, "cwd": "/home/dev/shop", "message": {"role": role, "content": [block]}});
            transcript += &format!("{record}\n");
        }
    }
    transcript
}
