//! Which paths a step acts on, and the one test of whether a path is among them.

use serde::{Deserialize, Serialize};

use crate::model::glob::{self, Glob, GlobStyle};
use crate::model::{TranscriptPath, path};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selector {
    pub root: TranscriptPath,
    #[serde(default, skip_serializing_if = "Scope::is_path")]
    pub scope: Scope,
}

/// What is meant, counted from a selector's root.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// The root itself: a file, or a folder with all that is in it.
    #[default]
    Path,
    Glob(Glob),
    /// Every file of the repository that the root is in.
    Repository,
    /// The files of that repository whose names match one of these patterns.
    Names(Vec<String>),
    /// A path with a part that the transcript does not show, such as `$DIR/a.txt`. The root is the folder that is known to
    /// hold it, or else the one in which the step ran.
    Unknown(String),
    /// The root is a path on another host or in a container.
    Remote,
}

impl Scope {
    pub fn is_path(&self) -> bool {
        *self == Self::Path
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coverage {
    No,
    Maybe,
    Yes,
}

impl Coverage {
    pub fn yes_if(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }

    pub fn is_possible(self) -> bool {
        self != Self::No
    }
}

/// Knows, or guesses, where repositories begin and end.
pub trait Repositories {
    /// Whether `file` lies in the work tree that holds `folder`.
    fn share_work_tree(&self, folder: &TranscriptPath, file: &TranscriptPath) -> Coverage;
}

/// With nothing known, a folder's work tree is at least what lies in it.
impl Repositories for () {
    fn share_work_tree(&self, folder: &TranscriptPath, file: &TranscriptPath) -> Coverage {
        Coverage::yes_if(file.is_within(folder))
    }
}

impl Selector {
    pub fn path(path: TranscriptPath) -> Self {
        Self {
            root: path,
            scope: Scope::Path,
        }
    }

    pub fn repository(folder: TranscriptPath) -> Self {
        Self {
            root: folder,
            scope: Scope::Repository,
        }
    }

    /// `pattern` is a whole path with wildcards in it.
    pub fn glob(pattern: &str, style: GlobStyle) -> Self {
        let (root, rest) = glob::split_root(pattern);
        let root = TranscriptPath::new(root);
        if rest.is_empty() {
            return Self::path(root);
        }
        let glob = Glob {
            ignores_case: path::has_drive(&root),
            ..Glob::new(rest, style)
        };
        Self {
            root,
            scope: Scope::Glob(glob),
        }
    }

    /// `written` is the path with its variables still in it, and `folder` is where the step ran.
    pub fn unknown(written: &str, folder: Option<&str>) -> Self {
        let known_start = path::ancestors(written)
            .find(|start| path::is_absolute(start) && !start.contains(['$', '*', '?']));
        let root = known_start
            .or(folder.filter(|folder| !folder.contains('$')))
            .unwrap_or(".");
        Self {
            root: TranscriptPath::new(root),
            scope: Scope::Unknown(written.to_owned()),
        }
    }

    /// Whether the file or folder `path` is among those that the selector stands for.
    pub fn covers(&self, path: &TranscriptPath, repositories: &dyn Repositories) -> Coverage {
        match &self.scope {
            Scope::Path => Coverage::yes_if(path.is_within(&self.root)),
            Scope::Glob(glob) => match self.below_root(path) {
                Some(rest) if !rest.is_empty() && glob.covers(rest) => match glob.style {
                    GlobStyle::Shell | GlobStyle::Pathspec => Coverage::Yes,
                    GlobStyle::Listing => Coverage::Maybe,
                },
                _ => Coverage::No,
            },
            Scope::Repository => repositories.share_work_tree(&self.root, path),
            Scope::Names(patterns) => {
                let is_named =
                    |pattern: &String| Glob::new(pattern, GlobStyle::Listing).matches(path.name());
                if patterns.iter().any(is_named) {
                    repositories.share_work_tree(&self.root, path)
                } else {
                    Coverage::No
                }
            }
            Scope::Unknown(written) => {
                let ending = known_ending(written);
                let has_ending = || {
                    Glob::new(&format!("**/{ending}"), GlobStyle::Listing)
                        .covers(path.trim_start_matches('/'))
                };
                let fits = match (path::is_absolute(written), ending.is_empty()) {
                    (true, true) => path.is_within(&self.root),
                    (true, false) => path.is_within(&self.root) && has_ending(),
                    (false, true) => repositories.share_work_tree(&self.root, path).is_possible(),
                    (false, false) => has_ending(),
                };
                Coverage::yes_if(fits).min(Coverage::Maybe)
            }
            Scope::Remote => Coverage::No,
        }
    }

    /// Whether it names this very file, and not a folder above it or a pattern.
    pub fn names(&self, file: &TranscriptPath) -> bool {
        self.scope.is_path() && self.root.is(file)
    }

    /// Whether it may cover paths that do not lie below its root.
    pub fn is_wide(&self) -> bool {
        match &self.scope {
            Scope::Repository | Scope::Names(_) => true,
            Scope::Unknown(written) => !path::is_absolute(written),
            Scope::Path | Scope::Glob(_) | Scope::Remote => false,
        }
    }

    /// True for a path such as `$f`, of which nothing is known, so that it points at no file more than at another.
    pub fn is_blank(&self) -> bool {
        matches!(&self.scope, Scope::Unknown(written) if !self.has_known_name() && !written.ends_with("/$(…)"))
    }

    /// False for a path whose last name is not known.
    pub fn has_known_name(&self) -> bool {
        match &self.scope {
            Scope::Unknown(written) => known_ending(written).contains(char::is_alphanumeric),
            _ => true,
        }
    }

    pub(super) fn below_root<'a>(&self, path: &'a TranscriptPath) -> Option<&'a str> {
        if self.root.as_str() == "." && !path::is_absolute(path) {
            return Some(path);
        }
        path.below(&self.root)
    }

    /// As one path, with its wildcards or variables.
    pub fn text(&self) -> String {
        match &self.scope {
            Scope::Glob(glob) => self.root.join(&glob.pattern).into(),
            Scope::Unknown(written) => written.clone(),
            _ => self.root.to_string(),
        }
    }
}

/// The last names of a path, after the last one that is not known.
fn known_ending(written: &str) -> &str {
    let mut start = written.len();
    for name in written.rsplit('/') {
        if name.is_empty() || name == ".." || name.contains(['$', ':', '%']) {
            break;
        }
        start = start.saturating_sub(name.len() + 1);
    }
    written[start..].trim_start_matches('/')
}

#[cfg(test)]
mod tests {
    use super::Coverage::{Maybe, No, Yes};
    use super::*;

    #[test]
    fn a_selector_covers_a_path_surely_perhaps_or_not_at_all() {
        let shop = || TranscriptPath::new("/home/dev/shop");
        let unknown = |written| Selector::unknown(written, Some("/home/dev/shop"));
        let sources = Selector {
            root: shop(),
            scope: Scope::Names(vec!["*.rs".into()]),
        };
        for (selector, file, expected) in [
            (Selector::path(shop()), "~/shop/a.ts", Yes),
            (Selector::path(shop()), "/home/dev/shopping", No),
            (
                Selector::glob("/home/dev/shop/*", GlobStyle::Shell),
                "~/shop/src/a.ts",
                Yes,
            ),
            (
                Selector::glob("/home/dev/shop/*", GlobStyle::Shell),
                "~/shop/.env",
                No,
            ),
            (
                Selector::glob("/home/dev/shop/*", GlobStyle::Shell),
                "~/shop",
                No,
            ),
            (
                Selector::glob("/home/dev/shop/**/*.ts", GlobStyle::Listing),
                "~/shop/src/a.ts",
                Maybe,
            ),
            (
                Selector::glob("/Users/dev/shop/*.MD", GlobStyle::Shell),
                "/Users/dev/Shop/a.md",
                No,
            ),
            (
                Selector::glob("C:/shop/*.MD", GlobStyle::Shell),
                "C:/Shop/a.md",
                Yes,
            ),
            (sources.clone(), "~/shop/src/a.rs", Yes),
            (sources, "~/shop/src/a.ts", No),
            (unknown("$DIR/conf/a.yml"), "/srv/conf/a.yml", Maybe),
            (unknown("$DIR/conf/a.yml"), "~/shop/a.yml", No),
            (unknown("/srv/$NAME"), "/srv/a", Maybe),
            (unknown("/srv/$NAME"), "~/shop/a", No),
            (unknown("$f"), "~/shop/a", Maybe),
            (unknown("$f"), "/srv/a", No),
        ] {
            assert_eq!(
                selector.covers(&TranscriptPath::new(file), &()),
                expected,
                "{selector:?} and {file}"
            );
        }
    }
}
