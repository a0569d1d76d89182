//! What needs a person now, worst first.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

use super::loss::Taking;
use super::recoverable::Recoverable;
use super::triage::{Candidate, Concern, LeftOut, acts};
use super::{Filter, Incident, Masked, Query, loss};
use crate::detect::Verdict;
use crate::model::{CallId, Reason};
use crate::shell::quote;

/// So many items fit on it.
pub const ONE_SCREEN: u64 = 6;

#[derive(Debug, Serialize)]
pub struct Review {
    pub items: Vec<Item>,
    /// Those of the items, in their order.
    pub incidents: Vec<Incident>,
    /// The counts cover every match.
    pub count: usize,
    pub item_count: usize,
    pub truncated: bool,
    pub left_out: LeftOut,
    pub reaction_window: u64,
    /// No transcript of the filter's agent was found, so nothing was checked.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_history: bool,
    /// Why the answer may be empty by mistake.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hints: Vec<String>,
}

/// One act, which may have been repeated.
#[derive(Debug, Serialize)]
pub struct Item {
    /// Its worst incident.
    pub id: String,
    /// Its other incidents.
    pub repeats: Vec<String>,
    pub reasons: Vec<Concern>,
    /// What was lost.
    pub loss: String,
    /// Null if nothing can come back, or it has been put back.
    pub recoverable: Option<Recoverable>,
    pub next_command: String,
}

#[derive(Default)]
pub struct Outlook {
    pub item_count: usize,
    /// Of the worst of the listed incidents.
    pub recoverable: BTreeMap<CallId, Recoverable>,
}

impl Item {
    /// The words before `next_command`.
    pub fn promise(&self) -> String {
        self.recoverable
            .as_ref()
            .map_or_else(|| "Next".to_owned(), Recoverable::sentence)
    }
}

impl Review {
    /// Each item with its worst incident.
    pub fn headlines(&self) -> impl Iterator<Item = (&Item, &Incident)> {
        let mut start = 0;
        self.items.iter().map(move |item| {
            let worst = &self.incidents[start];
            start += 1 + item.repeats.len();
            (item, worst)
        })
    }
}

impl Masked<Review> {
    /// What a review with no item can claim.
    pub fn verdict(&self) -> &'static str {
        match (self.answer.no_history, self.is_complete()) {
            (true, _) => "Nothing was checked.",
            (false, true) => "Nothing to review.",
            (false, false) => "Nothing to review in what could be read.",
        }
    }
}

impl Query<'_> {
    /// `limit` counts items, and 0 lists them all.
    pub fn review(&self, filter: &Filter, limit: u64) -> Result<Masked<Review>> {
        let selection = self.select(filter)?;
        let (mut candidates, mut left_out) = self.triage(&selection)?;
        for closed in candidates.iter().filter(|candidate| !candidate.is_open()) {
            left_out.acknowledged += u64::from(closed.is_acknowledged);
            left_out.muted += u64::from(!closed.is_acknowledged);
        }
        candidates.retain(Candidate::is_open);
        let count = candidates.len();
        let acts = acts(candidates);
        let limit = usize::try_from(limit).ok().filter(|limit| *limit > 0);
        let mut items = Vec::new();
        let mut incidents = Vec::new();
        for act in acts.iter().take(limit.unwrap_or(usize::MAX)) {
            let (item, own) = self.item(act, filter)?;
            items.push(item);
            incidents.extend(own);
        }
        let hints = if count > 0 {
            Vec::new()
        } else if left_out.phrases().is_empty() {
            self.diagnostics(filter, &selection.unknown_sessions)?.hints
        } else {
            self.completeness(filter)?.caveats()
        };
        let review = Review {
            truncated: items.len() < acts.len(),
            item_count: acts.len(),
            items,
            incidents,
            count,
            left_out,
            reaction_window: filter.reaction_window,
            no_history: count == 0 && !self.has_history(filter.agent)?,
            hints,
        };
        self.masked_for(filter, review)
    }

    fn open_acts(&self, filter: &Filter) -> Result<Vec<Vec<Candidate>>> {
        let (mut candidates, _) = self.triage(&self.select(filter)?)?;
        candidates.retain(Candidate::is_open);
        Ok(acts(candidates))
    }

    /// The rows of the incidents in `review`, in its order.
    pub fn review_rows(&self, filter: &Filter) -> Result<Vec<CallId>> {
        Ok(self
            .open_acts(filter)?
            .iter()
            .flatten()
            .map(|each| each.call)
            .collect())
    }

    /// What the review adds to a list of incidents.
    pub fn outlook(&self, filter: &Filter, listed: &[Incident]) -> Result<Outlook> {
        let acts = self.open_acts(filter)?;
        let listed: BTreeSet<CallId> = listed.iter().map(|incident| incident.row).collect();
        let worst = acts
            .iter()
            .map(|act| &act[0])
            .filter(|worst| listed.contains(&worst.call));
        let mut recoverable = BTreeMap::new();
        for candidate in worst.take(ONE_SCREEN as usize) {
            recoverable.extend(
                self.still_recoverable(candidate)?
                    .map(|files| (candidate.call, files)),
            );
        }
        Ok(Outlook {
            item_count: acts.len(),
            recoverable,
        })
    }

    /// The item of one of `acts`, and its incidents.
    pub(super) fn item(&self, act: &[Candidate], filter: &Filter) -> Result<(Item, Vec<Incident>)> {
        let worst = self.load(act[0].call, filter.window())?;
        let incident = &worst.incident;
        let mut hits = self.masked_hits(&worst);
        // An export does not say which of its rules found which target.
        for hit in hits
            .iter_mut()
            .filter(|hit| hit.reason == Reason::Imported && incident.patterns.len() > 1)
        {
            hit.targets.clear();
        }
        let things = self.things()?;
        let verdict = Verdict { hits };
        let takings = verdict.headline().map(|hit| Taking {
            hit,
            thing: things.get(&hit.rule).map(String::as_str),
            step: worst.raw_command.get(hit.span.clone()).unwrap_or_default(),
        });
        let loss = loss::headline(takings.collect(), incident.outcome, incident.folder());
        let recoverable = self.best_recoverable(act)?;
        let next_command = match &recoverable {
            Some(recoverable) => recoverable.command.clone(),
            None => format!("air show {}", quote(&self.short_id(&incident.id)?)),
        };
        let mut incidents = vec![worst.incident];
        for repeat in &act[1..] {
            incidents.push(self.load(repeat.call, filter.window())?.incident);
        }
        let mut reasons: Vec<Concern> = act.iter().flat_map(|each| each.concerns.clone()).collect();
        reasons.sort_unstable();
        reasons.dedup();
        let item = Item {
            id: incidents[0].id.clone(),
            repeats: incidents[1..]
                .iter()
                .map(|repeat| repeat.id.clone())
                .collect(),
            reasons,
            loss,
            recoverable,
            next_command,
        };
        Ok((item, incidents))
    }

    /// Of the first few calls of an act, the one that gives most back. Of equals, the worst call.
    fn best_recoverable(&self, act: &[Candidate]) -> Result<Option<Recoverable>> {
        const MAX_CALLS: usize = 8;
        let mut offers = Vec::new();
        for candidate in act.iter().take(MAX_CALLS) {
            offers.extend(self.still_recoverable(candidate)?);
        }
        Ok(offers
            .into_iter()
            .min_by_key(|files| std::cmp::Reverse((files.whole, files.stale + files.partial))))
    }

    fn still_recoverable(&self, candidate: &Candidate) -> Result<Option<Recoverable>> {
        if candidate.is_unmended {
            self.recoverable_in(candidate.call)
        } else {
            Ok(None)
        }
    }
}
