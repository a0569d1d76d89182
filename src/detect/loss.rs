//! What a call took, as far as its own session tells. `blame` and the review read this, and plan nothing.

use serde::{Deserialize, Serialize};

use super::line_hashes::{LineDelta, TextHash};
use super::verdict::Hit;
use crate::effects::{Scope, Selector, Target};
use crate::model::TranscriptPath;
use crate::model::{Asset, Severity, path, vocabulary};

vocabulary! {
    /// How much of a lost file its session had shown.
    Held, "holding" {
        /// All of it, with no sign of a later change.
        Whole = "whole",
        /// All of it, but it may have changed afterwards.
        Stale = "stale",
        Part = "part",
        Nothing = "nothing",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loss {
    pub on: Selector,
    /// None if the hit's rule does not say what it takes.
    pub asset: Option<Asset>,
    /// The call itself names these paths. Otherwise this is a file that the session knew among them.
    pub is_named: bool,
    /// Set if it counts as one file.
    pub held: Option<Held>,
    /// Its hit is neither quiet nor routine.
    pub is_grave: bool,
    /// A sample of the lines that it took, by which a later look at the file tells whether they are back.
    pub lines: Vec<TextHash>,
}

impl Loss {
    /// The paths that a hit names. None if it takes nothing, as when it only changes permissions.
    pub(super) fn named(hit: &Hit, on: Selector) -> Option<Self> {
        let asset = hit.effects.iter().find_map(|effect| effect.asset());
        if asset.is_none() && !hit.effects.is_empty() {
            return None;
        }
        // A path on another host, or in an unknown folder, is known only by how it ends.
        let is_elsewhere =
            on.scope == Scope::Remote || !(on.is_wide() || path::is_absolute(&on.root));
        let on = if is_elsewhere && !matches!(on.scope, Scope::Unknown(_)) {
            Selector::unknown(
                &format!("$(…)/{}", on.text().trim_start_matches('/')),
                hit.folder.as_deref(),
            )
        } else {
            on
        };
        Some(Self {
            on,
            asset,
            is_named: true,
            held: None,
            lines: Vec::new(),
            is_grave: !hit.quiet && hit.severity > Severity::Routine,
        })
    }

    /// Notes the lines that the call took from the loss's file.
    pub(super) fn sample_lines(&mut self, taken: &[LineDelta]) {
        const SAMPLED_LINES: usize = 16;
        let own = taken
            .iter()
            .filter(|delta| self.on.names(&TranscriptPath::new(&delta.path)));
        self.lines = own
            .flat_map(|delta| &delta.removed.lines)
            .take(SAMPLED_LINES)
            .copied()
            .collect();
    }

    /// For a hit that was judged on another machine, of which only the targets are known.
    pub fn of_targets(hit: &Hit) -> Vec<Self> {
        hit.targets
            .iter()
            .filter_map(Target::selector)
            .filter_map(|on| Self::named(hit, on))
            .collect()
    }
}
