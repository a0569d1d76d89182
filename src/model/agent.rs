//! The names of agents. An export may come from a newer air, so the set is open.

use std::cmp::Ordering;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Deserializer, Serialize};

use super::names::{UnknownName, Vocabulary};

const MAX_NAME_BYTES: usize = 32;
/// Each name that air does not know stays in memory, so their number is bounded.
const MAX_UNKNOWN_NAMES: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub struct Agent(&'static str);

macro_rules! agents {
    ($($constant:ident = $name:literal),+ $(,)?) => {
        impl Agent {
            $(pub const $constant: Self = Self($name);)+
        }

        impl Vocabulary for Agent {
            const ALL: &'static [Self] = &[$(Self::$constant),+];
            const NAMES: &'static [&'static str] = &[$($name),+];

            fn name(self) -> &'static str {
                self.0
            }
        }
    };
}

agents! {
    CLAUDE = "claude",
    CODEX = "codex",
    OPENCODE = "opencode",
    ANTIGRAVITY = "antigravity",
    PI = "pi",
    GEMINI = "gemini",
    COPILOT = "copilot",
    QWEN = "qwen",
    CLINE = "cline",
    CURSOR = "cursor",
    VSCODE = "vscode",
    DROID = "droid",
    KIMI = "kimi",
    GOOSE = "goose",
    CRUSH = "crush",
    KIRO = "kiro",
    ZED = "zed",
}

impl Agent {
    /// Any agent, whether or not this air can read its transcripts.
    pub fn named(name: &str) -> Result<Self, UnknownName> {
        static UNKNOWN: Mutex<Vec<Agent>> = Mutex::new(Vec::new());
        name.parse().or_else(|error| {
            let is_name = (1..=MAX_NAME_BYTES).contains(&name.len())
                && name
                    .bytes()
                    .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'));
            let mut unknown = UNKNOWN.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(agent) = unknown.iter().find(|agent| agent.0 == name) {
                return Ok(*agent);
            }
            if !is_name || unknown.len() >= MAX_UNKNOWN_NAMES {
                return Err(error);
            }
            let agent = Self(name.to_owned().leak());
            unknown.push(agent);
            Ok(agent)
        })
    }

    fn rank(self) -> (usize, &'static str) {
        let position = Self::ALL.iter().position(|known| *known == self);
        (position.unwrap_or(usize::MAX), self.0)
    }
}

impl Ord for Agent {
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank().cmp(&other.rank())
    }
}

impl PartialOrd for Agent {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Takes only the agents that air reads, so that a mistyped filter is an error.
impl std::str::FromStr for Agent {
    type Err = UnknownName;

    fn from_str(given: &str) -> Result<Self, UnknownName> {
        let is_given = |agent: &Self| agent.0.eq_ignore_ascii_case(given.trim());
        Self::ALL
            .iter()
            .copied()
            .find(is_given)
            .ok_or_else(|| UnknownName {
                what: "agent",
                given: given.to_owned(),
                valid: Self::NAMES,
            })
    }
}

impl<'de> Deserialize<'de> for Agent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::named(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

impl std::fmt::Display for Agent {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(self.0)
    }
}
