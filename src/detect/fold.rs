//! One fold over a history, in order. Its result depends on nothing but the history and the dictionaries.
//!
//! The state between two entries can be saved. Folding entries 1 to 900, saving, and later folding 901 to 1,000 from that
//! state gives the same findings as folding all 1,000, so that a line added to a long session costs little.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::history::{Archive, Entry, History, PastCall};
use super::loss::Loss;
use super::reaction::{Linker, LinkerState, Reaction, Weighing};
use super::session::{Session, SessionState};
use super::verdict::{Hit, Verdict};
use crate::dictionary::{Dictionary, Regret};
use crate::effects::FileEffect;
use crate::model::{CallId, Invocation, SessionId};

/// All that a fold finds.
#[derive(Debug, Default)]
pub struct Findings {
    pub judgements: BTreeMap<CallId, Judgement>,
    pub reactions: BTreeMap<CallId, Reaction>,
    /// Of shell calls. Those of file tools are their operations.
    pub effects: Vec<(CallId, Vec<FileEffect>)>,
    /// The calls from before a saved state that later entries could still bear on. Their findings are given again.
    pub reopened: Vec<CallId>,
}

/// The hits of one call, and what they took.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Judgement {
    pub message_index: i64,
    pub hits: Vec<Hit>,
    pub losses: Vec<Loss>,
}

/// All that a fold remembers between two entries. It quotes transcripts.
#[derive(Serialize, Deserialize)]
pub struct FoldState {
    session: SessionState,
    linker: LinkerState,
}

pub struct Fold<'a> {
    session: Session<'a>,
    linker: Linker<'a>,
    parents: &'a HashMap<SessionId, SessionId>,
    archive: &'a dyn Archive,
    effects: Vec<(CallId, Vec<FileEffect>)>,
    reopened: Vec<CallId>,
}

impl<'a> Fold<'a> {
    /// Starts at the beginning of `history`, or else where `saved` left off.
    pub fn new(
        dictionary: &'a Dictionary,
        regret: &'a Regret,
        history: &'a History,
        archive: &'a dyn Archive,
        saved: Option<FoldState>,
    ) -> Self {
        let FoldState { session, linker } = saved.unwrap_or_else(|| FoldState {
            session: SessionState::in_project(history.project.as_deref()),
            linker: LinkerState::default(),
        });
        Self {
            reopened: linker.open_calls(),
            session: Session::new(dictionary, archive, session),
            linker: Linker::new(dictionary, regret, &history.parents, linker),
            parents: &history.parents,
            archive,
            effects: Vec::new(),
        }
    }

    pub fn add(&mut self, entry: &Entry) {
        match entry {
            Entry::Message(message) => {
                self.session
                    .hear(message, self.parents.contains_key(&message.id.session()));
                self.linker.hear(message);
            }
            Entry::Call(call) => self.add_call(call),
            Entry::Archived(call) => {
                let mut call = PastCall::clone(call);
                self.archive.complete(&mut call);
                self.add_call(&call);
            }
            Entry::Shown(read) => self.session.show(read),
        }
    }

    fn add_call(&mut self, call: &PastCall) {
        let judged = self.session.judge(call);
        self.linker.see(call, &judged);
        if !judged.effects.is_empty() {
            self.effects.push((call.id, judged.effects));
        }
    }

    /// The present state as JSON, which deserialises to a `FoldState`.
    pub fn save(&self) -> serde_json::Result<Vec<u8>> {
        #[derive(Serialize)]
        struct Saved<'a> {
            session: &'a SessionState,
            linker: &'a LinkerState,
        }
        serde_json::to_vec(&Saved {
            session: &self.session.state,
            linker: &self.linker.state,
        })
    }

    pub fn finish(self) -> Findings {
        Findings {
            effects: self.effects,
            reopened: self.reopened,
            ..self.linker.finish()
        }
    }
}

/// A command, with nothing known of its session.
pub fn judge(dictionary: &Dictionary, call: &Invocation<'_>) -> Verdict {
    Session::new(dictionary, &(), SessionState::default())
        .judge(&PastCall::of(call))
        .verdict
}

pub fn judge_history(
    dictionary: &Dictionary,
    regret: &Regret,
    history: &History,
    archive: &dyn Archive,
) -> Findings {
    let mut fold = Fold::new(dictionary, regret, history, archive, None);
    for entry in &history.entries {
        fold.add(entry);
    }
    fold.finish()
}

/// How each later message or command that could be a reaction was weighed against one call.
pub fn explain(
    dictionary: &Dictionary,
    regret: &Regret,
    history: &History,
    archive: &dyn Archive,
    call: CallId,
) -> Vec<Weighing> {
    let mut fold = Fold::new(dictionary, regret, history, archive, None);
    fold.linker.explained = Some(call);
    for entry in &history.entries {
        fold.add(entry);
    }
    fold.linker.weighings
}
