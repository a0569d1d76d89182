//! Which folder a checkpoint is of.

use std::path::Path;

use crate::dictionary::{PathClass, PathClasses};
use crate::model::path;
use crate::snapshot::Folder;

const SYSTEM_FOLDERS: [&str; 3] = ["/dev", "/proc", "/sys"];
const TEMPORARY_FOLDERS: [&str; 5] = [
    "/tmp",
    "/var/tmp",
    "/private/tmp",
    "/private/var/tmp",
    "/dev/shm",
];

/// The places on this machine that get special treatment.
pub struct Places {
    pub home: String,
    /// air's database. A copy of it, or of what lies beside it, would escape `air forget`.
    pub own: String,
}

impl Places {
    pub fn is_off_limits(&self, place: &str) -> bool {
        let is_system = SYSTEM_FOLDERS
            .iter()
            .any(|folder| path::below(place, folder).is_some())
            && path::below(place, "/dev/shm").is_none();
        is_system
            || place
                .strip_prefix(&self.own)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(['-', '.']))
    }
}

/// A repository's work tree, or a project's folder outside git.
#[derive(PartialEq, Eq)]
pub struct Tree {
    /// As the agent spells it, which may be through a link.
    pub root: String,
}

impl Tree {
    /// The repository that holds `place`, unless that is a whole home.
    pub fn repository_of(place: &str, places: &Places) -> Option<Self> {
        let is_root = |folder: &&str| Path::new(folder).join(".git").symlink_metadata().is_ok();
        let root = and_ancestors(place, places).find(is_root)?;
        Some(Self {
            root: root.to_owned(),
        })
    }

    /// The tree in which an agent works at `cwd`. None in a home, a system folder or the like.
    pub fn around(
        cwd: &str,
        places: &Places,
        paths: &PathClasses,
        folder: &Folder,
    ) -> Option<Self> {
        let is_project = |root: &&str| {
            !paths.holds(PathClass::Vital, root, None)
                && !TEMPORARY_FOLDERS.contains(root)
                && Path::new(root).is_dir()
        };
        Self::repository_of(cwd, places).or_else(|| {
            // The agent may have gone down into a folder of its project.
            let known = and_ancestors(cwd, places).find(|root| folder.latest_of(root).is_some());
            let root = known.or(and_ancestors(cwd, places).next().filter(is_project))?;
            Some(Self {
                root: root.to_owned(),
            })
        })
    }

    pub fn path(&self) -> &Path {
        Path::new(&self.root)
    }

    pub(super) fn absolute(&self, inner: &str) -> String {
        if inner.is_empty() {
            self.root.clone()
        } else {
            format!("{}/{inner}", self.root)
        }
    }
}

/// The place and the folders above it, short of the home folder and of those that hold it.
fn and_ancestors<'a>(place: &'a str, places: &Places) -> impl Iterator<Item = &'a str> {
    let is_allowed = |folder: &&str| {
        Path::new(folder).is_absolute()
            && path::below(&places.home, folder).is_none()
            && !places.is_off_limits(folder)
    };
    std::iter::once(place)
        .chain(path::ancestors(place))
        .take_while(is_allowed)
}
