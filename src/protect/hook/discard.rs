//! The work that a git discard would take.

use std::path::{Path, PathBuf};

use globset::GlobSet;

use super::claim::{Discard, Work};
use super::payload::as_text;
use super::wildcards;
use crate::git::{self, Listing, WorkTree};
use crate::model::path;

/// A revision comes before the paths.
const MAX_WORDS: usize = 3;

#[derive(Default)]
pub struct Doomed {
    /// Git tracks these, so they are work whatever their names.
    pub tracked: Vec<PathBuf>,
    /// Files and folders.
    pub untracked: Vec<PathBuf>,
    pub leaves_commits: bool,
}

/// From the root of the repository.
struct Pathspec {
    text: String,
    pattern: Option<GlobSet>,
}

impl Pathspec {
    /// None if it stands for everything, or may.
    fn new(given: &str, root: &str) -> Option<Self> {
        // `:/` and the like.
        let text = path::below(given, root).filter(|text| {
            !text.is_empty() && !text.split('/').any(|name| name.starts_with(':'))
        })?;
        let pattern = wildcards::has_wildcard(text)
            .then(|| wildcards::matcher(text, wildcards::Style::default()))
            .flatten();
        Some(Self {
            text: text.to_owned(),
            pattern,
        })
    }

    /// The part before any wildcard, by which git can skip the rest of the tree.
    fn start(&self) -> String {
        self.text
            .split('/')
            .take_while(|name| !wildcards::has_wildcard(name))
            .collect::<Vec<_>>()
            .join("/")
    }

    fn covers(&self, file: &str) -> bool {
        path::below(file, &self.text).is_some()
            || self.pattern.as_ref().is_some_and(|pattern| {
                Path::new(file)
                    .ancestors()
                    .any(|place| pattern.is_match(place))
            })
    }
}

/// `expand` gives a path its home folder.
pub fn doomed(discard: &Discard, expand: impl Fn(&str) -> String) -> Result<Doomed, git::Error> {
    let tree = WorkTree::around(Path::new(&expand(&discard.folder)))?;
    let root = &tree.root;
    let pathspecs = discard
        .pathspecs
        .iter()
        .map(|given| Pathspec::new(&expand(given), &as_text(root)));
    let pathspecs = pathspecs.collect::<Option<Vec<_>>>().unwrap_or_default();
    let is_named = |file: &Path| {
        pathspecs.is_empty()
            || pathspecs
                .iter()
                .any(|pathspec| pathspec.covers(&as_text(file)))
    };

    let starts: Vec<String> = pathspecs.iter().map(Pathspec::start).collect();
    let listing = match discard.takes {
        Work::Changes { .. } => Listing::default(),
        Work::Untracked {
            folders, ignored, ..
        } => Listing {
            untracked: true,
            enters_folders: folders,
            ignored,
        },
    };
    let mut doomed = Doomed::default();
    for found in tree.uncommitted(&starts, &listing)? {
        let place = root.join(&found.path);
        match discard.takes {
            _ if !is_named(&found.path) => {}
            Work::Changes { .. } => doomed.tracked.push(place),
            Work::Untracked { folders: false, .. } if found.is_folder => {}
            Work::Untracked { only_ignored, .. }
                if found.is_ignored || (found.is_untracked && !only_ignored) =>
            {
                doomed.untracked.push(place)
            }
            Work::Untracked { .. } => {}
        }
    }
    if let Work::Changes { words, moves_head } = &discard.takes {
        let mut unlisted = tree.assumed_unchanged()?;
        for word in words.iter().take(MAX_WORDS) {
            let (arrivals, is_ahead) = tree.going_to(word).unwrap_or_default();
            doomed.leaves_commits |= *moves_head && !is_ahead;
            unlisted.extend(arrivals);
        }
        let unlisted = unlisted
            .iter()
            .filter(|file| is_named(file))
            .map(|file| root.join(file));
        doomed
            .tracked
            .extend(unlisted.filter(|file| file.symlink_metadata().is_ok()));
    }
    Ok(doomed)
}
