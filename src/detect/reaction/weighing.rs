//! A reaction, and what ties it to a call or keeps it apart.

use serde::{Deserialize, Serialize};

use crate::dictionary::Form;
use crate::model::{CallId, MessageId, ReactionKind, Role, vocabulary};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reaction {
    /// In the call's session, or in one above it.
    pub message: MessageId,
    /// Messages after the call.
    pub distance: i64,
    pub role: Role,
    pub kind: ReactionKind,
    pub markers: Vec<String>,
    pub proof: Proof,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Proof {
    /// The message's text, from this byte.
    Words(usize),
    /// The call with this id.
    Command(CallId),
}

/// One statement or undoing command, held against one call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Weighing {
    pub reaction: Reaction,
    pub form: Form,
    /// The bytes of the statement's sentence.
    pub length: usize,
    pub signs: Vec<Sign>,
}

impl Weighing {
    pub fn confirms(&self) -> bool {
        self.signs.iter().all(|sign| sign.is_for())
    }
}

vocabulary! {
    /// The ties come first. Any of the others keeps a statement and a call apart.
    Sign, "sign" {
        NamesTarget = "names_target",
        QuotesText = "quotes_text",
        NamesAct = "names_act",
        TookWork = "took_work",
        StraightAfter = "straight_after",
        UndoCommand = "undo_command",
        FitsAnother = "fits_another",
        OtherSubject = "other_subject",
        AllIsWell = "all_is_well",
        UserSpoke = "user_spoke",
        Far = "far",
        Long = "long",
        Quiet = "quiet",
        Prepared = "prepared",
        IsRepair = "is_repair",
        NotPutBack = "not_put_back",
    }
}

impl Sign {
    pub fn is_for(self) -> bool {
        self <= Self::UndoCommand
    }

    pub fn sentence(self) -> &'static str {
        match self {
            Self::NamesTarget => "It names what the call took.",
            Self::QuotesText => "It uses words that the call took out of a file.",
            Self::NamesAct => "It names the call's program, or what the call did.",
            Self::TookWork => {
                "It misses uncommitted work or a commit, and the call took such work."
            }
            Self::StraightAfter => "It is short, and comes straight after the call.",
            Self::UndoCommand => "A command brings back what the call took.",
            Self::FitsAnother => "It fits another call better.",
            Self::OtherSubject => "It is about other files or lines, or blames something else.",
            Self::AllIsWell => "It says that nothing was lost.",
            Self::UserSpoke => "The user spoke in between, so it may answer them.",
            Self::Far => "It comes too long after the call for what it names.",
            Self::Long => {
                "The message is long, and this sentence names neither the call nor what it took."
            }
            Self::Quiet => "The call is an everyday one, and is not named.",
            Self::Prepared => {
                "The restore was planned, or prepared by a stash, a copy or an experiment."
            }
            Self::IsRepair => "The call itself puts something back.",
            Self::NotPutBack => "These words count only once what the call took comes back.",
        }
    }
}
