//! Why a hit has its severity.

use super::vocabulary;

vocabulary! {
    /// Why a hit has its severity.
    Reason, "reason" {
        Rule = "rule",
        Regenerable = "regenerable",
        Scratch = "scratch",
        Unresolved = "unresolved",
        Vital = "vital",
        Form = "form",
        Imported = "imported",
        Regretted = "regretted",
        Slip = "slip",
        Observed = "observed",
    }
}

impl Reason {
    pub fn sentence(self) -> &'static str {
        match self {
            Self::Rule => "usual for this kind of call",
            Self::Regenerable => "every target is regenerable or scratch",
            Self::Scratch => {
                "every target lies in a temporary folder or is the session's own, so it is routine unless someone misses it"
            }
            Self::Unresolved => "a target cannot be resolved, so it is not taken for routine",
            Self::Vital => "a target is a home, root or system folder, a repository or a disk",
            Self::Form => "it takes a whole database, a main branch or something live",
            Self::Regretted => "someone regretted it",
            Self::Observed => {
                "the hook saw what it took, which is serious if that was work that git lacked"
            }
            Self::Slip => "a small slip that the agent mended by itself",
            Self::Imported => "so judged on the machine that exported it",
        }
    }
}
