//! Where paths lie: in which project, in which repository, and within which patterns.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::rc::Rc;

use crate::git::Repository;
use crate::model::path;
use crate::store::StoredSession;

/// The folders that hold `file`, the nearest first.
pub fn ancestors(file: &str) -> impl Iterator<Item = &str> {
    file.rmatch_indices('/')
        .map(|(end, _)| &file[..end.max(1)])
        .filter(move |folder| *folder != file)
}

pub fn parent(file: &str) -> &str {
    ancestors(file).next().unwrap_or(file)
}

pub fn is_within(file: &str, folder: &str) -> bool {
    path::below(file, folder).is_some()
}

/// `place` as the machine of `near` spells it: with the home folder for `~`, and with the drive for Git Bash's `/c`.
pub fn respelled(place: &str, near: &str) -> String {
    if let Some(home) = path::home_of(near).filter(|_| place.starts_with('~')) {
        return path::expand_home(place, home);
    }
    let letter = match place.as_bytes() {
        [b'/', letter] | [b'/', letter, b'/', ..] | [letter, b':', ..]
            if letter.is_ascii_alphabetic() && path::has_drive(near) =>
        {
            *letter
        }
        _ => return place.to_owned(),
    };
    let own = near.as_bytes()[0];
    format!(
        "{}:{}",
        char::from(if own.eq_ignore_ascii_case(&letter) {
            own
        } else {
            letter.to_ascii_uppercase()
        }),
        &place[2..]
    )
}

/// The ways in which commands and tools may have written `place`, itself first.
pub fn spellings(place: &str) -> Vec<String> {
    let mut all = vec![place.to_owned()];
    all.extend(path::home_of(place).and_then(|home| path::from_home(place, home)));
    if path::has_drive(place) {
        let (lower, upper, rest) = (
            place[..1].to_ascii_lowercase(),
            place[..1].to_ascii_uppercase(),
            &place[2..],
        );
        all.extend([
            format!("/{lower}{rest}"),
            format!(
                "{}:{rest}",
                if place.starts_with(&lower) {
                    upper
                } else {
                    lower
                }
            ),
        ]);
    }
    all
}

/// The folder that holds all that `glob` can match.
pub fn glob_root(glob: &str) -> &str {
    glob.find(['*', '?', '[', '{']).map_or(glob, |end| {
        glob[..end]
            .rsplit_once('/')
            .map_or("", |(folder, _)| folder)
    })
}

pub fn glob_covers(glob: &str, file: &str) -> bool {
    // A shell's wildcard matches no dot at the start of a name.
    let skips_dot = || {
        !glob.contains("**")
            && glob
                .split('/')
                .zip(file.split('/'))
                .any(|(pattern, name)| pattern.starts_with(['*', '?']) && name.starts_with('.'))
    };
    is_within(file, glob_root(glob)) && !skips_dot() && path::match_glob(glob, file).is_some()
}

/// The linked work tree that `place` is in, going by where agents make them.
fn worktree_of(place: &str) -> Option<&str> {
    let is_worktree =
        |folder: &&str| matches!(path::file_name(parent(folder)), "worktrees" | ".worktrees");
    [place]
        .into_iter()
        .chain(ancestors(place))
        .find(is_worktree)
}

pub struct Places {
    projects: BTreeSet<String>,
    /// By each folder that was asked about.
    repositories: RefCell<HashMap<String, Option<Rc<Repository>>>>,
}

impl Places {
    pub fn new(sessions: &[StoredSession]) -> Self {
        let projects: BTreeSet<&str> = sessions
            .iter()
            .filter_map(|session| session.project.as_deref())
            .collect();
        // A session that starts in a home folder or above it works on no project.
        let is_project = |folder: &&str| {
            path::home_of(folder) != Some(folder)
                && !matches!(*folder, "/" | "/home" | "/Users" | "/tmp")
                && folder.contains('/')
        };
        Self {
            projects: projects
                .into_iter()
                .filter(is_project)
                .map(str::to_owned)
                .collect(),
            repositories: RefCell::default(),
        }
    }

    /// The repository on this disk whose work tree holds `folder`.
    pub fn repository(&self, folder: &str) -> Option<Rc<Repository>> {
        if let Some(known) = self.repositories.borrow().get(folder) {
            return known.clone();
        }
        let mut found = None;
        for place in [folder]
            .into_iter()
            .chain(ancestors(folder))
            .filter(|place| Path::new(place).is_absolute())
        {
            let mut known = self.repositories.borrow_mut();
            found = known
                .get(place)
                .cloned()
                .flatten()
                .or_else(|| Repository::at(place).map(Rc::new));
            if found.is_some() {
                known.insert(place.to_owned(), found.clone());
            }
            // A work tree that is gone was no part of the repository around it.
            if found.is_some() || worktree_of(place) == Some(place) {
                break;
            }
        }
        self.repositories
            .borrow_mut()
            .insert(folder.to_owned(), found.clone());
        found
    }

    fn projects_of<'a>(&self, folder: &'a str) -> impl Iterator<Item = &'a str> {
        [folder]
            .into_iter()
            .chain(ancestors(folder))
            .filter(|place| self.projects.contains(*place))
    }

    /// The top of the work tree that `folder` is in, as far as that can be told.
    pub fn root(&self, folder: &str) -> String {
        match self.repository(folder) {
            Some(repository) => repository.root.clone(),
            None => worktree_of(folder)
                .or(self.projects_of(folder).next())
                .unwrap_or(folder)
                .to_owned(),
        }
    }

    /// The widest folder whose sessions and calls may bear on what is in `folder`.
    pub fn neighbourhood(&self, folder: &str) -> String {
        let root = self.root(folder);
        self.projects_of(&root)
            .last()
            .map_or(root.clone(), str::to_owned)
    }

    /// Whether git, run in `folder`, can change `file`.
    pub fn tree_covers(&self, folder: &str, file: &str) -> bool {
        match self.repository(folder) {
            Some(repository) => self
                .repository(parent(file))
                .is_some_and(|own| own.root == repository.root),
            None => {
                worktree_of(folder) == worktree_of(parent(file))
                    && is_within(file, &self.neighbourhood(folder))
            }
        }
    }
}
