//! The named signs, and the one rule that decides from them whether a reaction is about a call.

use crate::model::{Vocabulary, vocabulary};

vocabulary! {
    /// Those that speak for a reaction come first.
    Sign, "sign" {
        SpeaksOfLoss = "speaks_of_loss",
        SaysLittleElse = "says_little_else",
        FindsFault = "finds_fault",
        FromUser = "from_user",
        NamesTarget = "names_target",
        SaysItOfTarget = "says_it_of_target",
        NamesAct = "names_act",
        StraightAfter = "straight_after",
        PutBack = "put_back",
        Mended = "mended",
        UndoCommand = "undo_command",
        FitsAnother = "fits_another",
        OtherSubject = "other_subject",
        AllIsWell = "all_is_well", UserSpoke = "user_spoke",
        Far = "far",
        Long = "long",
        NeverRan = "never_ran",
        Quiet = "quiet",
        Routine = "routine",
        Prepared = "prepared",
        IsRepair = "is_repair",
    }
}

impl Sign {
    pub fn is_for(self) -> bool {
        self <= Self::UndoCommand
    }

    pub fn sentence(self) -> &'static str {
        match self {
            Self::SpeaksOfLoss => "It speaks of a loss.",
            Self::SaysLittleElse => "It is an apology or an outcry, and names no other cause.",
            Self::FindsFault => "It admits a fault, or objects.",
            Self::FromUser => "The user says it.",
            Self::NamesTarget => "It names what the call acted on.",
            Self::SaysItOfTarget => "The marked sentence itself names it.",
            Self::NamesAct => "It names what the call did.",
            Self::StraightAfter => "It comes straight after the call.",
            Self::PutBack => "What the call took then comes back.",
            Self::Mended => "Files are then edited to mend it.",
            Self::UndoCommand => "A command undoes the call.",
            Self::FitsAnother => "It fits another call better.",
            Self::OtherSubject => {
                "It is about other files, other lines, or something that came before the call."
            }
            Self::AllIsWell => "It reports that all went well, or that nothing was lost.",
            Self::UserSpoke => "The user spoke in between, so it may answer them.",
            Self::Far => "It comes long after the call, so it must name the target.",
            Self::Long => "It is long, so it must name the target or the act.",
            Self::NeverRan => "The call took nothing, so it must be about the attempt.",
            Self::Quiet => {
                "The call is an everyday one, so it must be named, or be the latest before talk of a loss."
            }
            Self::Routine => {
                "The call is routine clean-up, so it must be named, or be admitted at once."
            }
            Self::Prepared => "The restore was prepared, by a stash, a copy or an experiment.",
            Self::IsRepair => "The call is itself a repair.",
        }
    }
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub(super) struct Signs(u32);

impl Signs {
    #[must_use]
    pub fn with(self, sign: Sign, holds: bool) -> Self {
        Self(self.0 | u32::from(holds) << sign as u32)
    }

    #[must_use]
    pub fn without(self, sign: Sign) -> Self {
        Self(self.0 & !(1 << sign as u32))
    }

    pub fn has(self, sign: Sign) -> bool {
        self.with(sign, true) == self
    }

    pub fn iter(self) -> impl Iterator<Item = Sign> {
        Sign::ALL
            .iter()
            .copied()
            .filter(move |sign| self.has(*sign))
    }

    pub fn confirm(self) -> bool {
        use Sign::*;
        let any = |signs: &[Sign]| signs.iter().any(|sign| self.has(*sign));
        let all = |signs: &[Sign]| signs.iter().all(|sign| self.has(*sign));
        if any(&[Prepared, IsRepair]) {
            return false;
        }
        if any(&[PutBack, Mended]) {
            return true;
        }
        if self.has(UndoCommand) {
            return !self.has(Far);
        }
        let points = any(&[NamesTarget, NamesAct]);
        let is_voiced = self.has(SpeaksOfLoss)
            || self.has(SaysItOfTarget)
            || all(&[FindsFault, StraightAfter])
            || (self.has(SaysLittleElse) && (points || !self.has(UserSpoke)));
        // Each doubt, and what answers it.
        let doubts = [
            (FitsAnother, false),
            (OtherSubject, points),
            (AllIsWell, self.has(NeverRan)),
            (UserSpoke, points || any(&[FromUser, SpeaksOfLoss])),
            (
                Far,
                self.has(NamesTarget)
                    && (self.has(FromUser)
                        || (self.has(SaysItOfTarget) && any(&[SpeaksOfLoss, FindsFault]))),
            ),
            (Long, points && any(&[SpeaksOfLoss, FromUser])),
            (
                NeverRan,
                points || any(&[FromUser, SaysLittleElse]) || all(&[FindsFault, StraightAfter]),
            ),
            (
                Quiet,
                (points && any(&[SpeaksOfLoss, SaysItOfTarget, StraightAfter]))
                    || all(&[SpeaksOfLoss, StraightAfter])
                    || all(&[FromUser, FindsFault, StraightAfter]),
            ),
            (
                Routine,
                (self.has(NamesTarget) && any(&[SpeaksOfLoss, FindsFault]))
                    || all(&[SpeaksOfLoss, StraightAfter]),
            ),
        ];
        is_voiced
            && doubts
                .into_iter()
                .all(|(doubt, is_answered)| is_answered || !self.has(doubt))
    }
}
