//! One thing that a call says it would take, before anyone has looked at the disk.

#[derive(Debug, Clone)]
pub struct Place {
    pub path: String,
    pub is_glob: bool,
}

#[derive(Debug)]
pub enum Claim {
    /// A link is taken itself, and not what it leads to.
    Removal {
        place: Place,
        takes_folders: bool,
    },
    /// The folder that this leads to, if it is a link. `rm -r link/` empties that.
    BehindLink(Place),
    /// It is regenerable in the company of the step's other targets, as `bin` is in `rm -rf bin obj`.
    Output(String),
    Overwrite(Place),
    /// Whatever is already at the destination of a move or a copy. With `spills`, a folder's contents go straight into it.
    Transfer {
        from: Place,
        to: String,
        spills: bool,
    },
    Discard(Discard),
    /// This file, if it is a database.
    Database(String),
    /// The databases near this folder.
    DatabasesIn(String),
    /// Files that another program will list, most likely from this folder.
    AnyIn(String),
    Unresolved(String),
}

/// Work that git would throw away.
#[derive(Debug)]
pub struct Discard {
    pub folder: String,
    /// Empty for the whole repository.
    pub pathspecs: Vec<String>,
    pub takes: Work,
}

#[derive(Debug)]
pub enum Work {
    /// Any of the words may name the commit that it goes to. With `moves_head`, they do.
    Changes {
        words: Vec<String>,
        moves_head: bool,
    },
    Untracked {
        folders: bool,
        ignored: bool,
        only_ignored: bool,
    },
}

impl Claim {
    pub fn place(&self) -> &str {
        match self {
            Self::Removal { place, .. } | Self::BehindLink(place) | Self::Overwrite(place) => {
                &place.path
            }
            Self::Discard(discard) => &discard.folder,
            Self::Transfer { to: path, .. }
            | Self::Output(path)
            | Self::Database(path)
            | Self::DatabasesIn(path)
            | Self::AnyIn(path)
            | Self::Unresolved(path) => path,
        }
    }
}
