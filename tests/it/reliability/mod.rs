//! Nothing is lost or doubled, whatever happens to the files, the process or the disk.

mod database;
mod files;
mod processes;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::support::{Machine, Ran, Session};

const AIR: &str = env!("CARGO_BIN_EXE_air");

fn busy_session(id: &str, calls: usize) -> Session {
    (0..calls).fold(Session::new(id).user("Go"), |session, call| {
        match call % 3 {
            0 => session
                .runs(&format!("rm -rf src/part{call}"))
                .says("Sorry, I deleted the wrong folder."),
            _ => session.prints("ls", &"file\n".repeat(100)),
        }
    })
}

/// Runs air after the shell commands in `limits`.
fn limited(machine: &Machine, limits: &str, args: &[&str]) -> Ran {
    let mut shell = machine.program("/bin/sh");
    shell
        .args(["-c", &format!("{limits}; exec \"$0\" \"$@\""), AIR])
        .args(args)
        .output()
        .unwrap()
        .into()
}

/// Root may read and write anything, so it runs a copy of air as a user who owns the home.
pub fn unprivileged(machine: &Machine, args: &[&str]) -> Ran {
    const NOBODY: u32 = 65534;
    if machine.write("probe", "").metadata().unwrap().uid() != 0 {
        return machine.run(args);
    }
    fs::remove_file(machine.path("probe")).unwrap();
    // Copied by another process: a handle open for writing here could leak into a fork and make the file busy.
    assert!(
        machine.path("air").exists()
            || Command::new("cp")
                .arg(AIR)
                .arg(machine.path("air"))
                .status()
                .unwrap()
                .success()
    );
    for entry in walkdir::WalkDir::new(&machine.home) {
        std::os::unix::fs::lchown(entry.unwrap().path(), Some(NOBODY), None).unwrap();
    }
    machine
        .program(machine.path("air"))
        .uid(NOBODY)
        .args(args)
        .output()
        .unwrap()
        .into()
}
