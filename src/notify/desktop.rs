//! A notification on the desktop. Its text is only ever an argument, never a part of a script.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail};

use super::command;
use crate::query::Alert;
use crate::text::counted;

const SHOWN_ALERTS: usize = 3;
const APPLESCRIPT: [&str; 3] = [
    "on run argv",
    "display notification (item 2 of argv) with title (item 1 of argv)",
    "end run",
];

/// Why a notification cannot be shown with the present `PATH`, which a scheduled job keeps.
pub fn obstacle() -> Option<String> {
    let program = match std::env::consts::OS {
        "windows" => return Some("air has no desktop notifications on Windows".to_owned()),
        "macos" => "osascript",
        _ => "notify-send",
    };
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let is_there = std::env::split_paths(&folders).any(|folder| folder.join(program).is_file());
    (!is_there).then(|| format!("desktop alerts need {program}, which is not on the PATH"))
}

pub fn show(alerts: &[Alert], timeout: Duration) -> Result<()> {
    let title = format!("air: {} to review", counted(alerts.len(), "new item"));
    let texts: Vec<&str> = alerts
        .iter()
        .rev()
        .take(SHOWN_ALERTS)
        .map(|alert| alert.text.as_str())
        .collect();
    let body = texts.join("\n");
    let program = match std::env::consts::OS {
        "windows" => bail!("air has no desktop notifications on Windows; give --notify a command"),
        "macos" => {
            let mut program = Command::new("osascript");
            program
                .args(APPLESCRIPT.iter().flat_map(|line| ["-e", line]))
                .args([title, body]);
            program
        }
        _ => {
            let mut program = Command::new("notify-send");
            program.args(["--app-name=air", "--", &title, &without_markup(&body)]);
            program
        }
    };
    command::run(program, b"", timeout).map(drop)
}

/// `notify-send` reads backslash escapes, and the desktop then reads some HTML.
fn without_markup(text: &str) -> String {
    text.replace('\\', "\\\\")
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}
