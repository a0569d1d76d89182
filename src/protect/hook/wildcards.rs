//! Expands a glob on the disk, one name at a time, as a shell does.

use std::fs;
use std::path::{Path, PathBuf};

use crate::model::glob::{Glob, GlobStyle};

/// `enters` is asked before `**` goes into a folder, which it never does through a link.
pub fn expand(root: &Path, glob: &Glob, mut enters: impl FnMut(&Path) -> bool) -> Vec<PathBuf> {
    let pattern = if glob.style == GlobStyle::Pathspec {
        "**/*"
    } else {
        &glob.pattern
    };
    let mut reached = vec![root.to_owned()];
    for name in pattern.split('/') {
        if name == "**" {
            let mut next = 0;
            while let Some(folder) = reached.get(next) {
                let folders = children(folder)
                    .filter(|child| child.file_type().is_ok_and(|kind| kind.is_dir()));
                reached.extend(
                    folders
                        .map(|child| child.path())
                        .filter(|folder| enters(folder)),
                );
                next += 1;
            }
            continue;
        }
        let names = Glob {
            pattern: name.to_owned(),
            ..glob.clone()
        };
        let matching = |folder: &PathBuf| -> Vec<PathBuf> {
            // The brackets of a folder such as `[id]` are more likely its name than a pattern.
            let plain = folder.join(name);
            if !name.contains(['*', '?']) && plain.symlink_metadata().is_ok() {
                return vec![plain];
            }
            children(folder)
                .filter(|child| names.matches(&child.file_name().to_string_lossy()))
                .map(|child| child.path())
                .collect()
        };
        reached = reached.iter().flat_map(matching).collect();
    }
    if glob.style == GlobStyle::Pathspec {
        reached.retain(|found| {
            found
                .strip_prefix(root)
                .is_ok_and(|inner| glob.matches(&crate::snapshot::path_text(inner)))
        });
    }
    reached
}

fn children(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}
