//! Lets a command finish the file that it is writing after Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};

/// The status of a program that SIGINT has ended.
const INTERRUPTED: i32 = 130;

static IS_PENDING: AtomicBool = AtomicBool::new(false);

/// From now on the first Ctrl-C is only noted. A second one ends the program.
pub fn defer() {
    // Without a handler Ctrl-C ends it at once, which loses nothing either.
    let _ = ctrlc::set_handler(|| {
        if IS_PENDING.swap(true, Ordering::Relaxed) {
            std::process::exit(INTERRUPTED);
        }
    });
}

pub fn is_pending() -> bool {
    IS_PENDING.load(Ordering::Relaxed)
}
