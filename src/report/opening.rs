//! What `air review` would list, with which the page opens.

use anyhow::Result;

use crate::model::Severity;
use crate::query::{DEFAULT_LIMIT, Filter, ONE_SCREEN, Projects, Query};
use crate::text::{counted, cut, visible};

const COMMAND_LENGTH: usize = 200;

pub struct Opening {
    pub cards: Vec<Card>,
    pub folded_cards: Vec<Card>,
    pub item_count: usize,
    pub verdict: &'static str,
    pub left_out: String,
}

/// Every text is ready to be shown.
pub struct Card {
    pub severity: Severity,
    pub facts: String,
    pub loss: String,
    pub evidence: String,
    pub command: String,
    pub remarks: Vec<String>,
    pub promise: String,
    pub next_command: String,
}

impl Opening {
    pub fn new(query: &Query<'_>, filter: &Filter, projects: &Projects) -> Result<Self> {
        let masked = query.review(filter, DEFAULT_LIMIT)?;
        let review = &masked.answer;
        let cards = review.headlines().map(|(item, incident)| {
            let facts = [
                Some(incident.ts.0.local()),
                Some(incident.agent.to_string()),
                incident.folder().map(|folder| projects.name(folder)),
                (!item.repeats.is_empty()).then(|| counted(item.repeats.len() + 1, "call")),
            ];
            let signs = incident.evidence.iter().filter(|sign| sign.shows_loss());
            let blocked = incident
                .bypass_of
                .as_ref()
                .map(|id| query.short_id(id))
                .transpose()?;
            let remarks = [
                blocked.map(|id| format!("a bypass of the blocked call {id}")),
                incident
                    .reaction
                    .as_ref()
                    .map(|reaction| format!("{}: {}", reaction.label(), reaction.gist)),
            ];
            Ok(Card {
                severity: incident.severity,
                facts: visible(&facts.into_iter().flatten().collect::<Vec<_>>().join(" · ")),
                loss: visible(&item.loss),
                evidence: signs
                    .map(|sign| sign.sentence())
                    .collect::<Vec<_>>()
                    .join(" "),
                command: visible(&cut(&incident.excerpt.span, COMMAND_LENGTH)),
                remarks: remarks
                    .iter()
                    .flatten()
                    .map(|remark| visible(remark))
                    .collect(),
                promise: item.promise(),
                next_command: visible(&item.next_command),
            })
        });
        let mut cards: Vec<Card> = cards.collect::<Result<_>>()?;
        Ok(Self {
            folded_cards: cards.split_off(cards.len().min(ONE_SCREEN as usize)),
            cards,
            item_count: review.item_count,
            verdict: masked.verdict(),
            left_out: review.left_out.phrases().join(", "),
        })
    }
}
