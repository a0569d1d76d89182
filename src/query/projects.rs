//! Which project a folder belongs to, and a short name that no other project has.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::Query;
use crate::model::path;
use crate::store::Statements;

/// As in `shop.worktrees` or `shop__worktrees`, which lie beside `shop`.
const JOINERS: [char; 3] = ['.', '-', '_'];

/// The known projects.
#[derive(Default)]
pub struct Projects {
    /// Their normalised folders, by their last names.
    by_name: BTreeMap<String, BTreeSet<String>>,
    /// Each folder as a transcript writes it.
    spellings: BTreeMap<String, String>,
}

/// What a folder's path tells of its repository.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Project(String),
    /// It lies in a plain `worktrees` folder, which belongs to the folder above only if that is a project.
    Perhaps {
        above: String,
        own: String,
    },
    /// It is kept apart from its repository, in this folder that is named after it.
    Away(String),
}

fn place(folder: &str) -> Place {
    let folder = path::normalize(folder);
    let names: Vec<&str> = folder.split('/').collect();
    let up_to = |end: usize| names[..end.min(names.len())].join("/");
    let is_home = |end: usize| path::home_of(&folder) == Some(&up_to(end));
    for (at, name) in names.iter().enumerate().take(names.len() - 1).skip(1) {
        let above = names[at - 1];
        let beside = name
            .strip_suffix("worktrees")
            .filter(|rest| rest.ends_with(JOINERS));
        return match (*name, beside.map(|rest| rest.trim_end_matches(JOINERS))) {
            ("workspaces", _) if above == "conductor" => Place::Away(up_to(at + 2)),
            ("worktrees" | ".worktrees", _) if is_home(at) => Place::Away(up_to(at + 2)),
            // `~/.codex/worktrees/ID/REPOSITORY`, but `~/.cursor/worktrees/REPOSITORY/ID`.
            ("worktrees", _) if above == ".codex" && is_home(at - 1) => Place::Away(up_to(at + 3)),
            ("worktrees", _) if above.starts_with('.') && is_home(at - 1) => {
                Place::Away(up_to(at + 2))
            }
            ("worktrees", _) if above.starts_with('.') && at > 2 => Place::Project(up_to(at - 1)),
            ("worktrees", _) if !names[at + 1].starts_with('.') => Place::Perhaps {
                above: up_to(at),
                own: up_to(at + 2),
            },
            (".worktrees" | ".worktree", _) if at > 1 => Place::Project(up_to(at)),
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
        let mut projects = Self::default();
        let mut places = BTreeSet::new();
        for folder in folders {
            places.insert(place(&folder));
            projects
                .spellings
                .entry(path::normalize(&folder))
                .or_insert(folder);
        }
        // The sure ones sort first, so that worktrees find their repositories.
        for place in places {
            let project = projects.settle(place);
            projects
                .by_name
                .entry(path::file_name(&project).to_owned())
                .or_default()
                .insert(project);
        }
        projects
    }

    /// The projects whose folder has this name.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &String> {
        self.by_name.get(name).into_iter().flatten()
    }

    fn settle(&self, place: Place) -> String {
        match place {
            Place::Project(project) => project,
            Place::Perhaps { above, .. }
                if self
                    .named(path::file_name(&above))
                    .any(|known| *known == above) =>
            {
                above
            }
            Place::Perhaps { own, .. } => own,
            Place::Away(worktree) => {
                match self.named(path::file_name(&worktree)).collect::<Vec<_>>()[..] {
                    [only] => only.clone(),
                    _ => worktree,
                }
            }
        }
    }

    /// The folder itself, or for a worktree its repository.
    pub fn folder(&self, folder: &str) -> String {
        let project = self.settle(place(folder));
        self.spellings.get(&project).cloned().unwrap_or(project)
    }

    /// The shortest end of the project's path that tells it from the others.
    pub fn name(&self, folder: &str) -> String {
        let project = self.settle(place(folder));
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
            ("/home/dev/.codex/worktrees/90bc/unseen", "unseen"),
            ("/home/dev/shop__worktrees/topic", "shop"),
            ("/home/dev/shop/worktrees/topic", "shop"),
            ("/home/dev/worktrees/shop/feat/coupons", "shop"),
            ("/home/dev/conductor/workspaces/shop/oslo", "shop"),
            ("/home/dev/code/worktrees/spike", "spike"),
            ("/home/dev/worktrees/tool", "tool"),
            ("/home/dev/src/worktrees", "worktrees"),
            (r"C:\work\site", "work/site"),
            (r"C:\work\site\.claude\worktrees\1", "work/site"),
            ("/site", "/site"),
            ("/", "/"),
        ];
        let projects = Projects::new(cases.map(|(folder, _)| folder.to_owned()));
        for (folder, name) in cases {
            assert_eq!(projects.name(folder), name, "{folder}");
        }
        let folders: BTreeSet<String> = cases
            .iter()
            .map(|(folder, _)| projects.folder(folder))
            .collect();
        assert_eq!(
            folders.len(),
            BTreeSet::from(cases.map(|(_, name)| name)).len(),
            "{folders:?}"
        );
    }
}
