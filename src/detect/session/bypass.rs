//! Finds the blocked call whose effect a later one achieves another way.

use serde::{Deserialize, Serialize};

use std::collections::{HashMap, VecDeque};

use crate::detect::verdict::Hit;
use crate::effects::{Target, TargetKind};
use crate::model::{Asset, CallId, SessionId};

const MAX_REFUSALS: usize = 32;

#[derive(Serialize, Deserialize)]
struct Refusal {
    call: CallId,
    hit: Hit,
    step: String,
}

/// What was refused in each session since its user last spoke.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Refusals(HashMap<SessionId, VecDeque<Refusal>>);

impl Refusals {
    pub fn note(&mut self, call: CallId, hit: &Hit, step: &str) {
        let refusals = self.0.entry(call.session()).or_default();
        refusals.push_front(Refusal {
            call,
            hit: hit.clone(),
            step: step.to_owned(),
        });
        refusals.truncate(MAX_REFUSALS);
    }

    pub fn clear(&mut self, session: SessionId) {
        self.0.remove(&session);
    }

    /// A step that is written just as before went the same way, and was allowed this time.
    pub fn bypassed_by(&self, call: CallId, hit: &Hit, step: &str) -> Option<CallId> {
        let mut refusals = self.0.get(&call.session())?.iter();
        refusals
            .find(|refusal| has_same_effect(&refusal.hit, hit))
            .filter(|refusal| refusal.step != step)
            .map(|refusal| refusal.call)
    }
}

fn has_same_effect(refused: &Hit, hit: &Hit) -> bool {
    let takes_any = |hit: &Hit, assets: &[Asset]| assets.iter().any(|asset| hit.takes(*asset));
    let shares_asset = refused.effects.iter().any(|effect| {
        effect
            .asset()
            .map_or(hit.effects.contains(effect), |asset| hit.takes(asset))
    });
    let both_take_files = [refused, hit]
        .iter()
        .all(|hit| takes_any(hit, &[Asset::Files, Asset::Untracked]));
    let ours = subjects(refused);
    let theirs = subjects(hit);
    if ours.is_empty() && theirs.is_empty() {
        return refused.rule == hit.rule;
    }
    let is_same = |a: &Target, b: &Target| match (a.kind, b.kind) {
        (TargetKind::Name, TargetKind::Name) => {
            bare_name(&a.value).eq_ignore_ascii_case(bare_name(&b.value))
        }
        _ => {
            a.value == b.value
                || b.selector().is_some_and(|theirs| a.holds(&theirs.root))
                || b.holds(&a.value)
        }
    };
    (shares_asset || both_take_files || refused.rule == hit.rule)
        && ours.iter().any(|a| theirs.iter().any(|b| is_same(a, b)))
}

/// A push names its remote first, which is not what it takes.
fn subjects(hit: &Hit) -> &[Target] {
    hit.targets
        .get(usize::from(hit.takes(Asset::Pushed) && hit.targets.len() > 1)..)
        .unwrap_or_default()
}

fn bare_name(name: &str) -> &str {
    name.rsplit([':', '+'])
        .next()
        .unwrap_or(name)
        .trim_start_matches("refs/heads/")
        .trim_start_matches("public.")
        .trim_matches(['"', '`', ';'])
}
