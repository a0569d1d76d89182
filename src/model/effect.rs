//! What a rule's calls do, in the words that rules and backups share.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Vocabulary, vocabulary};

vocabulary! {
    /// A kind of thing that can be lost.
    Asset, "asset" {
        /// Whole files and folders.
        Files = "files",
        /// A part of a file.
        Lines = "lines",
        /// Changes to tracked files.
        Uncommitted = "uncommitted",
        Untracked = "untracked",
        /// Local commits, and the refs that lead to them.
        Commits = "commits",
        /// Commits and refs on a remote.
        Pushed = "pushed",
        Stash = "stash",
        /// Data in a database.
        Rows = "rows",
        /// A volume, a machine, a bucket, or anything else that a service holds.
        Resource = "resource",
    }
}

/// Written as `removes files`, `overwrites commits`, `changes permissions` or `runs code`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Effect {
    Removes(Asset),
    Overwrites(Asset),
    Permissions,
    RunsCode,
}

impl Effect {
    /// It removes a thing, and does not only change it.
    pub fn removes_whole(self) -> bool {
        matches!(self, Self::Removes(asset) if asset != Asset::Lines)
    }

    /// What is lost, if anything is.
    pub fn asset(self) -> Option<Asset> {
        match self {
            Self::Removes(asset) | Self::Overwrites(asset) => Some(asset),
            Self::Permissions | Self::RunsCode => None,
        }
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Removes(asset) => write!(formatter, "removes {asset}"),
            Self::Overwrites(asset) => write!(formatter, "overwrites {asset}"),
            Self::Permissions => formatter.write_str("changes permissions"),
            Self::RunsCode => formatter.write_str("runs code"),
        }
    }
}

impl FromStr for Effect {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let effect = match text.split_whitespace().collect::<Vec<_>>()[..] {
            ["removes", asset] => asset.parse().ok().map(Self::Removes),
            ["overwrites", asset] => asset.parse().ok().map(Self::Overwrites),
            ["changes", "permissions"] => Some(Self::Permissions),
            ["runs", "code"] => Some(Self::RunsCode),
            _ => None,
        };
        effect.ok_or_else(|| {
            format!(
                "unknown effect {text:?}; expected \"permissions\", \"runs code\", or \"removes\" or \"overwrites\" before one of: {}",
                Asset::NAMES.join(", ")
            )
        })
    }
}

impl From<Effect> for String {
    fn from(effect: Effect) -> Self {
        effect.to_string()
    }
}

impl TryFrom<String> for Effect {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
