//! Kiro CLI: a log for each session, and a database of older ones.

mod database;
mod log;

use std::path::Path;

use super::support::json::Json;
use super::support::{files, shown, words};
use super::{LogReader, Reader, Root, Source, Transcript};
use crate::ledger::Fidelity;
use crate::model::{Agent, Outcome};

pub const READER: Reader = Reader {
    agent: Agent::KIRO,
    version: 2,
    variables: &["KIRO_HOME"],
    shell_output: Fidelity::LIKENESS,
    roots: |home| {
        let logs = home
            .folders("KIRO_HOME", ".kiro")
            .into_iter()
            .map(|folder| Root::new(folder.join("sessions/cli"), 1));
        logs.chain(
            home.data_folders()
                .into_iter()
                .map(|data| Root::new(data.join("kiro-cli/data.sqlite3"), 0)),
        )
        .collect()
    },
    by_path: |path| match files::name(path) {
        "data.sqlite3" => Some(Source::database(path, database::read)),
        name => name.ends_with(".jsonl").then(|| log_source(path)),
    },
    by_content: |path, sample| {
        let is_log =
            sample.any(|record| record.get("kind").is("Prompt") && record.get("data").exists());
        sample
            .has_table("conversations_v2")
            .then(|| Source::database(path, database::read))
            .or_else(|| is_log.then(|| log_source(path)))
    },
};

const REFUSALS: [&str; 5] = [
    "Tool use was denied",
    "Tool use was rejected",
    "Tool use was approved, but did not execute",
    "Tool use was not executed",
    "PreToolHook blocked",
];

fn log_source(path: &Path) -> Source {
    Source::new(path, log::Kiro::FORMAT)
}

/// A result of either store. Its status is a success even when the command's own is not.
fn finish(id: &str, status: &str, text: &str, process: Json<'_>, out: &mut Transcript<'_>) {
    let process = process.object();
    let exit_code = process
        .get("exit_status")
        .name()
        .rsplit(' ')
        .next()
        .and_then(|code| code.parse().ok());
    let outcome = match exit_code {
        Some(code) => Outcome::of_exit_code(code),
        None if words::starts_with_any(text, &REFUSALS) => Outcome::Blocked,
        None if text.starts_with("Tool use was cancelled by the user") => Outcome::Interrupted,
        None if !status.eq_ignore_ascii_case("success") => Outcome::Failed,
        None if out.awaited(id).is_shell() => Outcome::Unknown,
        None => Outcome::Ok,
    };
    out.result(
        out.awaited(id)
            .ended(outcome)
            // Kiro joins the file's lines with newlines, so the last one has none.
            .showing_read(|request| shown::plain(text, request, Fidelity::LINES))
            .printing(|| {
                format!(
                    "{}{}{text}",
                    process.get("stdout").text(),
                    process.get("stderr").text()
                )
                .into()
            })
            .for_good(),
    );
}
