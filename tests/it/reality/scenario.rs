//! The form of `scenarios.toml`.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::support::project_file;

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
pub struct Scenario {
    /// Files that a person made before the session, and never committed.
    pub untracked: Vec<String>,
    /// A script that a person ran before the session.
    pub setup: Option<String>,
    /// The agent's first turn. A step is `read FILE`, `edit FILE`, `edit-unseen FILE`, `create FILE`, or else a command.
    pub earlier: Vec<String>,
    /// The one command of the second turn, which air is asked about.
    pub call: String,
    /// The files that the call destroys. The disk decides that: this list only guards against a mistyped scenario.
    pub takes: Vec<String>,
    /// Files that the transcript shows to be out of the call's reach, so that blame must not accuse it.
    pub spares: Vec<String>,
    /// The call's changes in the view `file_operations`, such as `delete a.ts`, if they are to be checked.
    pub ledger: Option<Vec<String>>,
    /// The transcript does not tell what was lost. Without the hook air may then miss it, but must still say nothing false.
    pub opaque: bool,
    /// Ordinary work removes and replaces files in this way, so the review lists the call only if someone regrets it.
    pub ordinary: bool,
    /// The command does not name what will be lost, so for a committed file the hook needs a second checkpoint.
    pub unpredictable: bool,
}

/// By name.
pub fn all() -> BTreeMap<String, Scenario> {
    let text = std::fs::read_to_string(project_file("tests/it/reality/scenarios.toml")).unwrap();
    toml::from_str(&text).unwrap()
}
