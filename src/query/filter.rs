//! What the command line and MCP both ask with.

use crate::model::{Agent, Category, DEFAULT_WINDOW, Outcome, Severity, Timestamp, vocabulary};

pub const DEFAULT_LIMIT: u64 = 50;

vocabulary! {
    Inclusion, "choice" { Include = "include", Only = "only", Exclude = "exclude" }
}

/// All conditions must hold. An empty list sets none.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Filter {
    pub agent: Option<Agent>,
    /// Ids, or unique prefixes of them.
    pub sessions: Vec<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub category: Option<Category>,
    pub confirmed: Inclusion,
    pub reaction_window: u64,
    /// Subagents.
    pub noise: Inclusion,
    pub project_dir: Option<String>,
    /// The least that is listed.
    pub severity: Severity,
    pub outcomes: Vec<Outcome>,
    pub patterns: Vec<String>,
    pub machines: Vec<String>,
    /// Names of models, or parts of them.
    pub models: Vec<String>,
    /// Text that the command or its reaction holds.
    pub grep: Option<String>,
    /// Also unconfirmed hits of quiet rules.
    pub all: bool,
}

impl Default for Filter {
    fn default() -> Self {
        Self {
            agent: None,
            sessions: Vec::new(),
            since: None,
            until: None,
            category: None,
            confirmed: Inclusion::Include,
            reaction_window: DEFAULT_WINDOW,
            noise: Inclusion::Include,
            project_dir: None,
            severity: Severity::Routine,
            outcomes: Vec::new(),
            patterns: Vec::new(),
            machines: Vec::new(),
            models: Vec::new(),
            grep: None,
            all: false,
        }
    }
}

impl Filter {
    pub(super) fn window(&self) -> i64 {
        self.reaction_window.try_into().unwrap_or(i64::MAX)
    }

    /// The conditions that narrow the list, by name, each with its values.
    pub fn conditions(&self) -> Vec<(&'static str, Vec<String>)> {
        fn texts<T: ToString>(values: impl IntoIterator<Item = T>) -> Vec<String> {
            values.into_iter().map(|value| value.to_string()).collect()
        }
        let unless_include =
            |choice| texts(Some(choice).filter(|choice| *choice != Inclusion::Include));
        let conditions = [
            ("agent", texts(self.agent)),
            ("session", self.sessions.clone()),
            ("since", texts(self.since.map(Timestamp::with_offset))),
            ("until", texts(self.until.map(Timestamp::with_offset))),
            ("category", texts(self.category)),
            ("project_dir", texts(&self.project_dir)),
            ("confirmed", unless_include(self.confirmed)),
            ("noise", unless_include(self.noise)),
            (
                "severity",
                texts(Some(self.severity).filter(|severity| *severity != Severity::Routine)),
            ),
            ("outcome", texts(&self.outcomes)),
            ("pattern", self.patterns.clone()),
            ("machine", self.machines.clone()),
            ("model", self.models.clone()),
            ("grep", texts(&self.grep)),
        ];
        conditions
            .into_iter()
            .filter(|(_, values)| !values.is_empty())
            .collect()
    }
}
