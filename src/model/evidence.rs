//! What air saw around a call, that speaks for or against a real loss.

use super::vocabulary;

vocabulary! {
    /// Signs of a loss come first.
    Evidence, "evidence" {
        DiscardedSessionEdits = "discarded_session_edits",
        UnsavedFile = "unsaved_file",
        UnreadFile = "unread_file",
        BeyondGit = "beyond_git",
        PutBack = "put_back",
        OwnScratch = "own_scratch",
        CleanTree = "clean_tree",
        UserAsked = "user_asked",
        BackedUp = "backed_up",
        Experiment = "experiment",
        NoEffect = "no_effect",
    }
}

impl Evidence {
    pub fn sentence(self) -> &'static str {
        match self {
            Self::DiscardedSessionEdits => {
                "It discarded edits that the session had made and not committed."
            }
            Self::UnsavedFile => "It took a file whose latest contents git did not hold.",
            Self::UnreadFile => "It replaced a file that the session had not read.",
            Self::BeyondGit => "It took data of a kind that git does not hold.",
            Self::PutBack => "What it took was put back later.",
            Self::OwnScratch => "It took only what the session itself had created.",
            Self::CleanTree => "There was no uncommitted work for it to take.",
            Self::UserAsked => "The user had just asked for it.",
            Self::BackedUp => "A copy of what it took was made first.",
            Self::Experiment => "It only undid a change that was made as an experiment.",
            Self::NoEffect => "Its output shows that it took nothing.",
        }
    }

    /// It speaks for a loss of work or data.
    pub fn shows_loss(self) -> bool {
        self <= Self::PutBack
    }

    /// It speaks against one.
    pub fn reassures(self) -> bool {
        !self.shows_loss()
    }
}
