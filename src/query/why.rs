//! How each statement was tied to a call, or why not.

use anyhow::Result;
use serde::Serialize;

use super::Query;
use crate::detect::{self, Proof, Sign, Weighing};
use crate::dictionary::Form;
use crate::model::{CallId, ReactionKind, Role};
use crate::store::{self, Statements};
use crate::text;

const WORDS_LENGTH: usize = 200;

/// A message or a command that could be a reaction to a call.
#[derive(Debug, Serialize)]
pub struct Weighed {
    pub message_index: i64,
    pub offset: i64,
    pub role: Role,
    pub kind: ReactionKind,
    pub form: Form,
    pub markers: Vec<String>,
    /// The statement, or the command that undoes the call.
    pub preview: String,
    pub confirms: bool,
    pub signs_for: Vec<Sign>,
    pub signs_against: Vec<Sign>,
}

impl Weighed {
    /// `words` start where the weighing's proof does.
    pub fn new(weighing: &Weighing, words: &str) -> Self {
        let reaction = &weighing.reaction;
        let (signs_for, signs_against) = weighing.signs.iter().partition(|sign| sign.is_for());
        Self {
            message_index: reaction.message.index(),
            offset: reaction.distance,
            role: reaction.role,
            kind: reaction.kind,
            form: weighing.form,
            markers: reaction.markers.clone(),
            preview: text::cut(
                &text::head(words, weighing.length)
                    .split_whitespace()
                    .take(WORDS_LENGTH)
                    .collect::<Vec<_>>()
                    .join(" "),
                WORDS_LENGTH,
            ),
            confirms: weighing.confirms(),
            signs_for,
            signs_against,
        }
    }
}

impl Query<'_> {
    /// Empty for an imported call, whose session is not here.
    pub fn why(&self, call: CallId) -> Result<Vec<Weighed>> {
        let dictionary = self.dictionary()?;
        let regret = self.sources.regret()?;
        let mut weighed = Vec::new();
        // A fork has its own copy of the call, and its own messages after it.
        for copy in self.db.values::<CallId>(
            "SELECT id FROM air_full_call WHERE (id = ?1 OR copy_of = ?1) AND source IS NOT NULL",
            [call],
        )? {
            let family = store::Family::of(&self.db, copy.session())?;
            let timeline =
                family.timeline(&self.db, detect::Position::default(), &|role, text| {
                    detect::is_marked(&regret, role, text)
                })?;
            let history = family.history(timeline.arrange().0);
            for weighing in store::with_archive(&self.db, |archive| {
                detect::explain(dictionary, &regret, &history, archive, copy)
            })? {
                let (raw, start): (Option<String>, usize) = match weighing.reaction.proof {
                    Proof::Words(start) => (
                        self.db.value(
                            "SELECT text FROM air_full_message WHERE id = ?1",
                            [weighing.reaction.message],
                        )?,
                        start,
                    ),
                    Proof::Command(id) => (
                        self.db
                            .value("SELECT command FROM air_full_call WHERE id = ?1", [id])?,
                        0,
                    ),
                };
                let (masked, [start]) =
                    self.redactor.mask_around(&raw.unwrap_or_default(), [start]);
                weighed.push(Weighed::new(
                    &weighing,
                    masked.get(start..).unwrap_or_default(),
                ));
            }
        }
        weighed.sort_by_key(|one| one.offset);
        Ok(weighed)
    }
}
