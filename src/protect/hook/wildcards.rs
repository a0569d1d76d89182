//! Expands a glob on the disk, one name at a time, as a shell does.

use std::fs;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

/// How a call's wildcards differ from a POSIX shell's usual ones.
#[derive(Debug, Default, Clone, Copy)]
pub struct Style {
    /// They match names that start with a dot.
    pub sees_hidden: bool,
    pub ignores_case: bool,
}

pub fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// Its `*` crosses folders. Braces are plain, as the parser has expanded those that the shell would.
pub fn matcher(glob: &str, style: Style) -> Option<GlobSet> {
    let glob = glob.replace('{', "[{]").replace('}', "[}]");
    let glob = GlobBuilder::new(&glob)
        .case_insensitive(cfg!(windows) || style.ignores_case)
        .build()
        .ok()?;
    // A lone matcher panics on a glob that is too large to compile, where a set fails.
    GlobSetBuilder::new().add(glob).build().ok()
}

/// `enters` is asked before `**` goes into a folder, which it never does through a link.
pub fn expand(glob: &str, style: Style, mut enters: impl FnMut(&Path) -> bool) -> Vec<PathBuf> {
    let (root, names) = glob.split_once('/').unwrap_or((glob, ""));
    let mut reached = vec![PathBuf::from(format!("{root}/"))];
    for name in names.split('/') {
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
        let pattern = (style.ignores_case || has_wildcard(name))
            .then(|| matcher(name, style))
            .flatten();
        let is_seen = |child: &fs::DirEntry| {
            style.sees_hidden
                || name.starts_with('.')
                || !child.file_name().as_encoded_bytes().starts_with(b".")
        };
        let step = |folder: &PathBuf| -> Vec<PathBuf> {
            // The brackets of a folder such as `[id]` are more likely its name than a pattern.
            let plain = Some(folder.join(name))
                .filter(|plain| !name.contains(['*', '?']) && plain.symlink_metadata().is_ok());
            match (&pattern, plain) {
                (Some(pattern), None) => children(folder)
                    .filter(|child| is_seen(child) && pattern.is_match(child.file_name()))
                    .map(|child| child.path())
                    .collect(),
                (_, plain) => plain.into_iter().collect(),
            }
        };
        reached = reached.iter().flat_map(step).collect();
    }
    reached
}

fn children(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}
