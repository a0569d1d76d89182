//! Kimi Code, and the Python CLI before it. Each appends to a `wire.jsonl`, in a shape of its own.

mod code;
mod python;

use super::support::files;
use super::{LogReader, Reader, Root, Source};
use crate::ledger::Fidelity;
use crate::model::Agent;

pub const READER: Reader = Reader {
    agent: Agent::KIMI,
    version: 2,
    variables: &["KIMI_CODE_HOME", "KIMI_SHARE_DIR"],
    shell_output: Fidelity::LIKENESS,
    roots: |home| {
        let within = |variable, usual, depth| {
            home.folders(variable, usual)
                .into_iter()
                .map(move |folder| Root::new(folder.join("sessions"), depth))
        };
        within("KIMI_CODE_HOME", ".kimi-code", 5)
            .chain(within("KIMI_SHARE_DIR", ".kimi", 3))
            .collect()
    },
    by_path: source,
    by_content: |path, sample| {
        (sample.has("type time") || sample.has("timestamp message")).then(|| source(path))?
    },
};

fn source(path: &std::path::Path) -> Option<Source> {
    match (files::name(path), files::folder_name(path, 2)) {
        ("wire.jsonl", "agents") => {
            Some(Source::new(path, code::Code::FORMAT).in_family(files::folder_name(path, 3)))
        }
        // The parent's log repeats a subagent's.
        ("wire.jsonl", folder) if folder != "subagents" => {
            Some(Source::new(path, python::Python::FORMAT).in_family(files::folder_name(path, 1)))
        }
        _ => None,
    }
}
