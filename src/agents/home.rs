//! A home directory, and the variables by which agents move their folders out of it.

use std::collections::BTreeMap;
use std::path::PathBuf;

/// Every variable that a reader honours. A scheduled job records them.
pub const VARIABLES: [&str; 18] = [
    "AI_R_HOME",
    "APPDATA",
    "CLAUDE_CONFIG_DIR",
    "CLINE_DATA_DIR",
    "CLINE_DIR",
    "CLINE_SESSION_DATA_DIR",
    "CODEX_HOME",
    "COPILOT_HOME",
    "CURSOR_DATA_DIR",
    "GEMINI_CLI_HOME",
    "KILO_DB",
    "OPENCODE_DB",
    "PI_CODING_AGENT_DIR",
    "PI_CODING_AGENT_SESSION_DIR",
    "QWEN_HOME",
    "QWEN_RUNTIME_DIR",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
];

#[derive(Debug, Clone)]
pub struct Home {
    pub folder: PathBuf,
    variables: BTreeMap<&'static str, PathBuf>,
}

impl Home {
    /// The user's own home, with the variables of this process.
    pub fn own(folder: PathBuf) -> Self {
        let value = |name| {
            Some((
                name,
                PathBuf::from(std::env::var_os(name).filter(|value| !value.is_empty())?),
            ))
        };
        Self {
            folder,
            variables: VARIABLES.into_iter().filter_map(value).collect(),
        }
    }

    /// Another home, which this process's variables say nothing about.
    pub fn other(folder: PathBuf) -> Self {
        Self {
            folder,
            variables: BTreeMap::new(),
        }
    }

    pub(super) fn variable(&self, name: &str) -> Option<PathBuf> {
        debug_assert!(
            VARIABLES.contains(&name),
            "{name} is missing from VARIABLES"
        );
        let value = self.variables.get(name)?;
        Some(
            value
                .strip_prefix("~")
                .map_or_else(|_| value.clone(), |rest| self.folder.join(rest)),
        )
    }

    /// The folder that `variable` names, and the usual one too: it holds the history from before the move.
    pub(super) fn folders(&self, variable: &str, usual: &str) -> Vec<PathBuf> {
        self.variable(variable)
            .into_iter()
            .chain([self.folder.join(usual)])
            .collect()
    }

    /// Where VS Code and its forks keep their data, on any platform, as a home may be a copy.
    pub(super) fn application_folders(&self) -> Vec<PathBuf> {
        let mut folders = self.folders("XDG_CONFIG_HOME", ".config");
        folders.extend(self.folders("APPDATA", "AppData/Roaming"));
        folders.push(self.folder.join("Library/Application Support"));
        folders
    }
}
