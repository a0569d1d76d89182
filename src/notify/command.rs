//! Runs a program that may fail, hang or ignore its input.

use std::io::{self, Read, Seek, Write};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use wait_timeout::ChildExt;

use crate::text;

const READ_OF_COMPLAINT: u64 = 64 << 10;
const KEPT_OF_COMPLAINT: usize = 300;

pub fn in_shell(line: &str) -> Command {
    #[cfg(windows)]
    {
        let mut command = Command::new("cmd");
        std::os::windows::process::CommandExt::raw_arg(
            command.args(["/S", "/C"]),
            format!("\"{line}\""),
        );
        command
    }
    #[cfg(not(windows))]
    {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", line]);
        command
    }
}

/// Gives the number of bytes of `input` that it read, if it succeeded in time.
pub fn run(mut command: Command, input: &[u8], timeout: Duration) -> Result<usize> {
    // air keeps an end of the pipe too, so that what was not read is still there to count.
    let (mut unread, mut feed) = io::pipe()?;
    let mut complaints = tempfile::tempfile()?;
    command
        .stdin(unread.try_clone()?)
        .stdout(Stdio::null())
        .stderr(complaints.try_clone()?);
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let mut child = command
        .spawn()
        .with_context(|| format!("cannot run {}", command.get_program().display()))?;
    let (status, left) = std::thread::scope(|scope| {
        scope.spawn(move || feed.write_all(input));
        let status = child.wait_timeout(timeout);
        if !matches!(status, Ok(Some(_))) {
            stop(&mut child);
        }
        (status, io::copy(&mut unread, &mut io::sink()))
    });
    let Some(status) = status? else {
        bail!(
            "it was stopped after {}",
            text::counted(timeout.as_secs(), "second")
        );
    };
    if !status.success() {
        let mut said = Vec::new();
        complaints.rewind()?;
        complaints.take(READ_OF_COMPLAINT).read_to_end(&mut said)?;
        let said = text::decode(&said)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        let colon = if said.is_empty() { "" } else { ": " };
        let said = text::head_and_tail(&said, KEPT_OF_COMPLAINT).replace('\n', " ");
        bail!("it ended with {status}{colon}{said}");
    }
    Ok(input.len().saturating_sub(usize::try_from(left?)?))
}

/// With whatever it has started, which is in its process group.
fn stop(child: &mut Child) {
    if cfg!(unix) {
        let _ = in_shell(&format!("kill -s KILL -- -{}", child.id()))
            .stderr(Stdio::null())
            .status();
    }
    let _ = child.kill();
    let _ = child.wait();
}
