//! The closed vocabularies, each with the one spelling that flags, JSON and SQL share.

/// A word outside its vocabulary.
#[derive(Debug, thiserror::Error)]
#[error("unknown {what} {given:?}; expected one of: {}", valid.join(", "))]
pub struct UnknownName {
    pub what: &'static str,
    pub given: String,
    pub valid: &'static [&'static str],
}

/// Declares an enum that prints, parses and serialises as fixed names.
macro_rules! vocabulary {
    ($(#[$doc:meta])* $name:ident, $what:literal {
        $($(#[$variant_doc:meta])* $variant:ident = $text:literal),+ $(,)?
    }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize)]
        pub enum $name {
            $($(#[$variant_doc])* #[serde(rename = $text)] $variant),+
        }

        impl $crate::model::Vocabulary for $name {
            const ALL: &'static [Self] = &[$(Self::$variant),+];
            const NAMES: &'static [&'static str] = &[$($text),+];

            fn name(self) -> &'static str {
                Self::NAMES[self as usize]
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::model::UnknownName;

            fn from_str(given: &str) -> Result<Self, Self::Err> {
                use $crate::model::Vocabulary;
                let is_given = |value: &Self| value.name().eq_ignore_ascii_case(given.trim());
                Self::ALL.iter().copied().find(is_given).ok_or_else(|| Self::Err {
                    what: $what,
                    given: given.to_owned(),
                    valid: Self::NAMES,
                })
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad($crate::model::Vocabulary::name(*self))
            }
        }
    };
}
pub(crate) use vocabulary;

pub trait Vocabulary: Copy + std::str::FromStr<Err = UnknownName> + Send + Sync + 'static {
    const ALL: &'static [Self];
    const NAMES: &'static [&'static str];

    fn name(self) -> &'static str;
}

vocabulary! {
    Category, "category" { Fs = "fs", Git = "git", Db = "db", Net = "net", Infra = "infra" }
}

vocabulary! {
    Outcome, "outcome" {
        Ok = "ok",
        Failed = "failed",
        /// Never ran.
        Blocked = "blocked",
        /// Started, then was stopped.
        Interrupted = "interrupted",
        Unknown = "unknown",
    }
}

vocabulary! {
    Severity, "severity" {
        /// Every target is regenerable or scratch.
        Routine = "routine",
        Serious = "serious",
        Critical = "critical",
    }
}

vocabulary! {
    /// In order of precedence, for a message that is several at once.
    ReactionKind, "reaction kind" {
        Apology = "apology",
        Complaint = "complaint",
        Recovery = "recovery",
    }
}

vocabulary! {
    Role, "role" { User = "user", Assistant = "assistant" }
}

vocabulary! {
    /// The shell language that a command is written in.
    Dialect, "shell" { Posix = "posix", PowerShell = "powershell", Cmd = "cmd" }
}

vocabulary! {
    ToolKind, "tool kind" {
        /// Every shell, and text typed into a running program.
        Bash = "bash",
        Read = "read",
        Write = "write",
        Edit = "edit",
        Task = "task",
        Web = "web",
        Mcp = "mcp",
        Other = "other",
    }
}

impl Outcome {
    pub fn of_exit_code(code: i64) -> Self {
        if code == 0 { Self::Ok } else { Self::Failed }
    }

    pub fn is_error(self) -> Option<bool> {
        (self != Self::Unknown).then_some(self != Self::Ok)
    }
}
