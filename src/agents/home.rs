//! A home directory, and the variables by which agents move their folders out of it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub(super) const SHARED_VARIABLES: [&str; 5] = [
    "AI_R_HOME",
    "APPDATA",
    "LOCALAPPDATA",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
];

#[derive(Debug, Clone)]
pub struct Home {
    pub folder: PathBuf,
    /// Another home is read only within its folder.
    pub(super) is_own: bool,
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
            is_own: true,
            variables: super::variables().filter_map(value).collect(),
        }
    }

    /// Another home, which this process's variables say nothing about.
    pub fn other(folder: PathBuf) -> Self {
        Self {
            folder,
            is_own: false,
            variables: BTreeMap::new(),
        }
    }

    pub(super) fn variable(&self, name: &str) -> Option<PathBuf> {
        debug_assert!(
            super::variables().any(|known| known == name),
            "no reader declares {name}"
        );
        self.variables.get(name).map(|value| self.expand(value))
    }

    /// The path with this home in place of a leading `~`.
    pub(super) fn expand(&self, path: &Path) -> PathBuf {
        self.folder.join(path.strip_prefix("~").unwrap_or(path))
    }

    /// Where VS Code keeps its data on a machine that it reaches remotely.
    pub(super) fn editor_servers(&self) -> [PathBuf; 3] {
        [
            ".vscode-server",
            ".vscode-server-insiders",
            ".vscode-remote",
        ]
        .map(|server| self.folder.join(server).join("data"))
    }

    /// Where programs keep their data, on any platform.
    pub(super) fn data_folders(&self) -> Vec<PathBuf> {
        let mut folders = self.folders("XDG_DATA_HOME", ".local/share");
        folders.extend(self.folders("LOCALAPPDATA", "AppData/Local"));
        folders.push(self.folder.join("Library/Application Support"));
        folders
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
