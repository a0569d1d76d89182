//! Where paths lie on this disk: in which project, in which repository, and behind which links.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::rc::Rc;

use crate::effects::{Coverage, Layout, Repositories, Selector};
use crate::git::Repository;
use crate::model::path::worktree_of;
use crate::model::{TranscriptPath, path};
use crate::store::StoredSession;

/// A folder as someone spelled it through a link, and where it really is.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Link {
    spelled: TranscriptPath,
    real: TranscriptPath,
}

pub struct Places {
    projects: BTreeSet<String>,
    /// The links through which sessions reached their projects.
    project_links: OnceCell<BTreeSet<Link>>,
    other_links: RefCell<BTreeSet<Link>>,
    /// These two are by each folder that was asked about.
    real_folders: RefCell<HashMap<TranscriptPath, TranscriptPath>>,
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
            project_links: OnceCell::new(),
            other_links: RefCell::default(),
            real_folders: RefCell::default(),
            repositories: RefCell::default(),
        }
    }

    /// The folder without any link in its path. A part that no longer exists stays as it is.
    fn real_folder(&self, folder: &TranscriptPath) -> TranscriptPath {
        if let Some(known) = self.real_folders.borrow().get(folder) {
            return known.clone();
        }
        // On Windows, a resolved path has a prefix that no transcript uses.
        let is_resolvable = cfg!(unix) && folder.starts_with('/') && folder.len() > 1;
        let real = match is_resolvable.then(|| std::fs::canonicalize(folder.as_str())) {
            None => folder.clone(),
            Some(Ok(real)) => TranscriptPath::new(&real.to_string_lossy()),
            Some(Err(_)) => self.real_folder(&folder.parent()).join(folder.name()),
        };
        self.real_folders
            .borrow_mut()
            .insert(folder.clone(), real.clone());
        real
    }

    fn link_in(&self, folder: &TranscriptPath) -> Option<Link> {
        let mut link = Link {
            spelled: folder.clone(),
            real: self.real_folder(folder),
        };
        if link.spelled.is(&link.real) {
            return None;
        }
        while link.spelled.name() == link.real.name()
            && self.real_folder(&link.spelled.parent()) == link.real.parent()
        {
            link = Link {
                spelled: link.spelled.parent(),
                real: link.real.parent(),
            };
        }
        Some(link)
    }

    /// Notes a folder in which a call was made, as it may have been reached through a link.
    pub fn note_folder(&self, folder: &str) {
        let link = self.link_in(&TranscriptPath::new(folder));
        self.other_links.borrow_mut().extend(link);
    }

    /// The path with the links among its folders resolved.
    pub fn real(&self, place: &TranscriptPath) -> TranscriptPath {
        if place.parent() == *place {
            return place.clone();
        }
        self.real_folder(&place.parent()).join(place.name())
    }

    /// The paths by which calls may have named `place`, itself first.
    pub fn aliases(&self, place: &TranscriptPath) -> Vec<TranscriptPath> {
        let project_links = self.project_links.get_or_init(|| {
            self.projects
                .iter()
                .filter_map(|project| self.link_in(&TranscriptPath::new(project)))
                .collect()
        });
        let other_links = self.other_links.borrow();
        let links = || project_links.iter().chain(other_links.iter());
        let real = links()
            .find(|link| link.spelled.is(place))
            .map_or_else(|| self.real(place), |link| link.real.clone());
        let spelled = links().filter_map(|link| Some(link.spelled.join(real.below(&link.real)?)));
        let mut aliases = vec![place.clone()];
        for alias in std::iter::once(real.clone()).chain(spelled) {
            if !aliases.iter().any(|known| known.is(&alias)) {
                aliases.push(alias);
            }
        }
        aliases
    }

    /// How surely the selector covers a file with these aliases.
    pub fn coverage(&self, on: &Selector, aliases: &[TranscriptPath]) -> Coverage {
        aliases
            .iter()
            .map(|alias| on.covers(alias, self))
            .max()
            .unwrap_or(Coverage::No)
    }

    /// The repository on this disk whose work tree holds `folder`.
    pub fn repository(&self, folder: &str) -> Option<Rc<Repository>> {
        if let Some(known) = self.repositories.borrow().get(folder) {
            return known.clone();
        }
        let found = match Path::new(folder)
            .is_absolute()
            .then(|| Repository::at(folder))
        {
            None => None,
            Some(Some(own)) => Some(Rc::new(own)),
            // A work tree that is gone was no part of the repository around it.
            Some(None) if worktree_of(folder) == Some(folder) || path::parent(folder) == folder => {
                None
            }
            Some(None) => self.repository(path::parent(folder)),
        };
        self.repositories
            .borrow_mut()
            .insert(folder.to_owned(), found.clone());
        found
    }

    fn projects_of<'a>(&self, folder: &'a str) -> impl Iterator<Item = &'a str> {
        std::iter::once(folder)
            .chain(path::ancestors(folder))
            .filter(|place| self.projects.contains(*place))
    }

    /// The top of the work tree that `folder` is in, as far as that can be told.
    pub fn root(&self, folder: &str) -> TranscriptPath {
        match self.repository(folder) {
            Some(repository) => TranscriptPath::new(&repository.root),
            None => TranscriptPath::new(
                worktree_of(folder)
                    .or(self.projects_of(folder).next())
                    .unwrap_or(folder),
            ),
        }
    }

    /// The widest folder whose sessions and calls may bear on what is in `folder`.
    pub fn neighbourhood(&self, folder: &str) -> TranscriptPath {
        let root = self.root(folder);
        self.projects_of(&root)
            .last()
            .map_or_else(|| root.clone(), TranscriptPath::new)
    }
}

impl Repositories for Places {
    fn share_work_tree(&self, folder: &TranscriptPath, file: &TranscriptPath) -> Coverage {
        let folder = folder.with_home_of(file);
        match self.repository(&folder) {
            Some(repository) => {
                let is_same = |own: Rc<Repository>| {
                    Rc::ptr_eq(&own, &repository)
                        || TranscriptPath::new(&own.root).is(&TranscriptPath::new(&repository.root))
                };
                Coverage::yes_if(self.repository(path::parent(file)).is_some_and(is_same))
            }
            None => Layout {
                project: Some(&self.neighbourhood(&folder)),
                work_trees: &[],
            }
            .share_work_tree(&folder, file),
        }
    }
}
