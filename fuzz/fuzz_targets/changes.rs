//! Any text, as a patch, a diff and numbered lines, applied to whatever follows its first zero byte.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut parts = bytes.splitn(2, |byte| *byte == 0);
    let text = String::from_utf8_lossy(parts.next().unwrap_or_default());
    air::internals::apply_changes(&text, parts.next().unwrap_or_default());
});
