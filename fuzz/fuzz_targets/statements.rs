//! Any text, as the reply to a destructive command.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    air::internals::weigh_reply(text);
});
