//! Git: what its commands do, and what they print.

mod arguments;

mod output;

pub(super) use arguments::Act;

use serde::{Deserialize, Serialize};

pub use arguments::{DiffForm, Git, Prints};
pub use output::{LostCommit, RefKind, cleaned_paths, lost_commits, made_commits, unsaved_files};

use super::selector::Selector;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GitChange {
    /// The index takes the files as they are.
    Stage {
        untracked: bool,
    },
    /// The index goes back to `HEAD`, and the files stay.
    Unstage,
    Commit(Commits),
    /// With paths in `only`, the other files keep their changes.
    Stash {
        only: Vec<Selector>,
        untracked: bool,
    },
    /// `position` is the `n` of `stash@{n}`. `commit` is the stash's hash, if git printed it.
    Unstash {
        position: usize,
        drops: bool,
        commit: Option<String>,
    },
    /// Without a position, all stashes go.
    DropStash {
        position: Option<usize>,
        commits: Vec<String>,
    },
    /// Tracked files lose their changes.
    Discard {
        source: Source,
        head: HeadMove,
    },
    /// Untracked files are removed.
    Clean {
        folders: bool,
        ignored: Ignored,
    },
    /// Git moves to another commit, and updates the files that differ in it. It keeps uncommitted changes.
    Switch,
    /// `HEAD` moves, and the files stay, as with `git reset --soft`.
    MoveHead,
    /// A work tree is made here.
    Create,
}

/// Which changes a commit takes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Commits {
    Staged,
    /// Those of all tracked files, as with `-a`.
    Tracked,
    Only(Vec<Selector>),
}

/// Where a discard takes the files from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Index,
    Head,
    Revision(String),
    Unknown,
}

/// What a discard does to `HEAD`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HeadMove {
    Stays,
    /// Another branch or commit is checked out.
    Switches,
    /// The branch itself is moved, and may leave commits behind.
    Resets,
}

/// What `git clean` does with ignored files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ignored {
    Spared,
    Too,
    Only,
}
