//! Which project a folder belongs to, and a short name that no other project has.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::Query;
use crate::model::path;
use crate::store::Statements;

/// The folders of the known projects, by their last names.
pub struct Projects(BTreeMap<String, BTreeSet<String>>);

/// What a folder's path tells of its repository.
enum Place {
    Project(String),
    /// A worktree that an agent keeps in its own folder, which is named after the repository.
    Away(String),
}

fn place(folder: &str) -> Place {
    let folder = path::normalize(folder);
    let names: Vec<&str> = folder.split('/').collect();
    let up_to = |end: usize| names[..end.min(names.len())].join("/");
    for (at, name) in names.iter().enumerate().take(names.len() - 1).skip(1) {
        let (above, is_at_home) = (
            names[at - 1],
            path::home_of(&folder) == Some(&up_to(at - 1)),
        );
        let beside = name
            .strip_suffix("worktrees")
            .and_then(|rest| rest.strip_suffix(['.', '-', '_']));
        return match (*name, beside) {
            // `~/.codex/worktrees/ID/REPOSITORY`, but `~/.cursor/worktrees/REPOSITORY/ID`.
            ("worktrees", _) if above == ".codex" && is_at_home => Place::Away(up_to(at + 3)),
            ("worktrees", _) if above.starts_with('.') && is_at_home => Place::Away(up_to(at + 2)),
            ("worktrees", _) if above.starts_with('.') && at > 2 => Place::Project(up_to(at - 1)),
            ("worktrees" | ".worktrees" | ".worktree", _)
                if at > 1 && path::home_of(&folder) != Some(&up_to(at)) =>
            {
                Place::Project(up_to(at))
            }
            (_, Some(repository)) if !repository.is_empty() && !repository.starts_with('.') => {
                Place::Project(format!("{}/{repository}", up_to(at)))
            }
            _ => continue,
        };
    }
    Place::Project(folder)
}

impl Projects {
    fn new(folders: impl IntoIterator<Item = String>) -> Self {
        let mut by_name: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for folder in folders {
            if let Place::Project(folder) = place(&folder) {
                by_name
                    .entry(path::file_name(&folder).to_owned())
                    .or_default()
                    .insert(folder);
            }
        }
        Self(by_name)
    }

    /// The projects whose folder has this name.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &String> {
        self.0.get(name).into_iter().flatten()
    }

    /// The folder itself, or for a worktree its repository.
    pub fn folder(&self, folder: &str) -> String {
        match place(folder) {
            Place::Project(project) if project == path::normalize(folder) => folder.to_owned(),
            Place::Project(project) => project,
            Place::Away(worktree) => {
                match self.named(path::file_name(&worktree)).collect::<Vec<_>>()[..] {
                    [only] => only.clone(),
                    _ => worktree,
                }
            }
        }
    }

    /// The shortest end of the project's path that tells it from the others.
    pub fn name(&self, folder: &str) -> String {
        let project = path::normalize(&self.folder(folder));
        let shared = |other: &String| {
            let pairs = project.rsplit('/').zip(other.rsplit('/'));
            pairs.take_while(|(ours, theirs)| ours == theirs).count()
        };
        let rivals = self
            .named(path::file_name(&project))
            .filter(|other| **other != project);
        let needed = rivals.map(shared).max().unwrap_or(0);
        match project.rmatch_indices('/').nth(needed) {
            Some((slash, _)) if slash + 1 < project.len() => project[slash + 1..].to_owned(),
            _ => project.clone(),
        }
    }
}

impl Query<'_> {
    /// It knows their folders as answers show them, masked.
    pub fn projects(&self) -> Result<Projects> {
        let sql = "SELECT DISTINCT project_dir FROM air_session WHERE project_dir IS NOT NULL";
        let folders: Vec<String> = self.db.values(sql, [])?;
        Ok(Projects::new(
            folders.iter().map(|folder| self.mask(folder)),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_distinct_and_worktrees_go_under_their_repository() {
        let cases = [
            ("/home/dev/shop", "shop"),
            ("/home/dev/shop/api", "shop/api"),
            ("/home/dev/billing/api", "billing/api"),
            ("/home/dev/shop/.worktrees/1", "shop"),
            ("/home/dev/shop/.claude/worktrees/brave-fox/web", "shop"),
            ("/home/dev/shop.worktrees/topic", "shop"),
            ("/home/dev/.codex/worktrees/4f2a/shop", "shop"),
            ("/home/dev/.cursor/worktrees/shop/xyz", "shop"),
            ("/home/dev/.codex/worktrees/77aa/unseen", "unseen"),
            ("/home/dev/worktrees/tool", "tool"),
            ("/home/dev/src/worktrees", "worktrees"),
            (r"C:\work\site", "work/site"),
            ("/site", "/site"),
            ("/", "/"),
        ];
        let projects = Projects::new(cases.map(|(folder, _)| folder.to_owned()));
        for (folder, name) in cases {
            assert_eq!(projects.name(folder), name, "{folder}");
        }
    }
}
