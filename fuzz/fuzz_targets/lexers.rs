//! Any text, as a command in each dialect, and as something to mask.
#![no_main]

use air::internals;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    for dialect in 0..3 {
        internals::judge(&text, dialect);
    }
    internals::without_contents(&text);
    internals::mask(&text);
});
