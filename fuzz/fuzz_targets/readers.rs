//! Any bytes, as a transcript that is recognised by its content. Seed it with `tests/fixtures/home` and `tests/fixtures/newer/home`.
#![no_main]

use std::fs;
use std::sync::LazyLock;

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

/// Some formats are told by their place too.
const PLACES: [&str; 6] = [
    "transcript.jsonl",
    "session.json",
    "task/api_conversation_history.json",
    "agent-transcripts/chat.txt",
    "session/wire.jsonl",
    "session/agents/main/wire.jsonl",
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for place in PLACES {
        let path = FOLDER.path().join(place);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        air::internals::read(&path);
    }
});
