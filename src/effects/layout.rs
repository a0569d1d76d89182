//! Where repositories lie, as far as a transcript tells without the disk.

use super::selector::{Coverage, Repositories};
use crate::model::TranscriptPath;
use crate::model::path::worktree_of;

pub struct Layout<'a> {
    /// The folder in which the session began, which is taken to lie in one repository.
    pub project: Option<&'a TranscriptPath>,
    /// The tops of the work trees that the session made.
    pub work_trees: &'a [TranscriptPath],
}

impl<'a> Layout<'a> {
    pub fn of_project(project: &'a TranscriptPath) -> Self {
        Self {
            project: Some(project),
            work_trees: &[],
        }
    }

    fn work_tree_of(&self, place: &TranscriptPath) -> Option<TranscriptPath> {
        let made = self
            .work_trees
            .iter()
            .filter(|top| place.is_within(top))
            .cloned();
        made.chain(worktree_of(place).map(TranscriptPath::new))
            .max_by_key(|top| top.len())
    }
}

impl Repositories for Layout<'_> {
    fn share_work_tree(&self, folder: &TranscriptPath, file: &TranscriptPath) -> Coverage {
        let is_in_project =
            |place: &TranscriptPath| self.project.is_some_and(|project| place.is_within(project));
        match (self.work_tree_of(folder), self.work_tree_of(&file.parent())) {
            (Some(one), Some(other)) => Coverage::yes_if(one.is(&other)),
            (None, None) if file.is_within(folder) => Coverage::Yes,
            // The folder may be a repository of its own, inside the project.
            (None, None) if is_in_project(folder) && is_in_project(file) => Coverage::Maybe,
            _ => Coverage::No,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn git_reaches_up_from_a_subfolder_but_not_into_another_work_tree() {
        let project = TranscriptPath::new("/shop");
        let layout = Layout {
            project: Some(&project),
            work_trees: &[project.join("clone")],
        };
        for (folder, file, expected) in [
            ("", "api/a.ts", Coverage::Yes),
            ("web", "api/a.ts", Coverage::Maybe),
            (".worktrees/x", "a.ts", Coverage::No),
            ("", "clone/a.ts", Coverage::No),
            ("clone/src", "clone/a.ts", Coverage::Yes),
            ("../docs", "a.ts", Coverage::No),
        ] {
            assert_eq!(
                layout.share_work_tree(&project.join(folder), &project.join(file)),
                expected,
                "{folder} and {file}"
            );
        }
    }
}
