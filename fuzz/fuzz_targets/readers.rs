//! Any bytes, as a transcript that is recognised by its content. Seed it with `tests/fixtures/home`.
#![no_main]

use std::sync::LazyLock;

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for name in [
        "transcript.jsonl",
        "session.json",
        "api_conversation_history.json",
        "chat.txt",
    ] {
        let path = FOLDER.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        air::internals::read(&path);
    }
});
