//! Patterns of paths, in the styles of the programs that expand them. `globset` does the matching.

use std::cell::RefCell;
use std::collections::HashMap;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

use super::path;

/// Compiled patterns that a thread keeps. The same few come up again and again in a session.
const CACHED_PATTERNS: usize = 64;
const MAX_CLASS_BYTES: usize = 64;

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GlobStyle {
    /// A POSIX shell's: `*` stays within one name, and skips names that start with a dot.
    #[default]
    Shell,
    /// As `find` or PowerShell lists files: hidden ones too, and perhaps narrowed by other tests.
    Listing,
    /// Git's: `*` crosses folders.
    Pathspec,
}

/// A pattern for the part of a path below some folder.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Glob {
    pub pattern: String,
    pub style: GlobStyle,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignores_case: bool,
    /// Patterns of the same style for what is left out, with all that lies in it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub except: Vec<String>,
}

impl Glob {
    pub fn new(pattern: &str, style: GlobStyle) -> Self {
        Self {
            pattern: pattern.to_owned(),
            style,
            ignores_case: false,
            except: Vec::new(),
        }
    }

    /// Whether it matches `relative`, or a folder that holds it.
    pub fn covers(&self, relative: &str) -> bool {
        let is_left_out = |pattern: &String| Self::new(pattern, self.style).covers(relative);
        (self.matches(relative) || path::ancestors(relative).any(|folder| self.matches(folder)))
            && !self.except.iter().any(is_left_out)
    }

    pub fn matches(&self, relative: &str) -> bool {
        thread_local! {
            static COMPILED: RefCell<HashMap<Glob, GlobSet>> = RefCell::default();
        }
        if self.style == GlobStyle::Shell && self.skips_as_hidden(relative) {
            return false;
        }
        COMPILED.with_borrow_mut(|compiled| {
            if !compiled.contains_key(self) {
                if compiled.len() == CACHED_PATTERNS {
                    compiled.clear();
                }
                compiled.insert(self.clone(), self.compile());
            }
            compiled[self].is_match(relative)
        })
    }

    fn skips_as_hidden(&self, relative: &str) -> bool {
        let is_hidden = |name: &str| name.starts_with('.');
        if self.pattern.contains("**") {
            return is_hidden(path::file_name(relative))
                && !is_hidden(path::file_name(&self.pattern));
        }
        let mut pairs = self.pattern.split('/').zip(relative.split('/'));
        pairs.any(|(pattern, name)| is_hidden(name) && !is_hidden(pattern))
    }

    fn compile(&self) -> GlobSet {
        // Braces are plain, as the shell parser has expanded those that a shell would.
        let as_written = self.pattern.replace('{', "[{]").replace('}', "[}]");
        let mut readings = vec![as_written];
        // A shell leaves brackets as they are where they match nothing.
        if self.pattern.contains('[') {
            readings.push(escape_all_but_wildcards(&self.pattern));
        }
        let mut set = GlobSetBuilder::new();
        for reading in readings {
            let glob = GlobBuilder::new(&reading)
                .literal_separator(self.style != GlobStyle::Pathspec)
                .case_insensitive(self.ignores_case)
                .backslash_escape(false)
                .build();
            if let Ok(glob) = glob {
                set.add(glob);
            }
        }
        set.build().unwrap_or_default()
    }
}

/// `text` as a pattern in which only `*` and `?` are special.
pub fn escape_all_but_wildcards(text: &str) -> String {
    globset::escape(text)
        .replace("[*]", "*")
        .replace("[?]", "?")
}

/// Whether an unquoted word is meant as a glob.
///
/// Web frameworks name files `[id].tsx`. People write a class's characters in order, or as ranges, which tells most apart.
pub fn is_glob(word: &str) -> bool {
    let is_meant = |class: &[u8]| {
        matches!(class, [b'!' | b'^', _, ..])
            || class.chunks(3).all(|range| matches!(range, [_, b'-', _]))
            || class.is_sorted_by(|one, next| one < next)
    };
    word.contains(['*', '?'])
        || word
            .match_indices('[')
            .any(|(at, _)| class_at(&word.as_bytes()[at..]).is_some_and(is_meant))
}

/// What is between the brackets with which `pattern` starts.
fn class_at(pattern: &[u8]) -> Option<&[u8]> {
    let rest = pattern.strip_prefix(b"[")?;
    let end = rest
        .iter()
        .take(MAX_CLASS_BYTES)
        .position(|byte| *byte == b']')?;
    Some(&rest[..end]).filter(|class| !class.is_empty())
}

/// A whole pattern as the folder before its first wildcard, and the rest. The rest is empty if there is no wildcard.
pub fn split_root(pattern: &str) -> (&str, &str) {
    let mut start = 0;
    for name in pattern.split('/') {
        if is_glob(name) {
            let root = match start {
                0 => ".",
                1 => "/",
                _ => &pattern[..start - 1],
            };
            return (root, &pattern[start..]);
        }
        start += name.len() + 1;
    }
    (pattern, "")
}

#[cfg(test)]
mod tests {
    use super::GlobStyle::{Listing, Pathspec, Shell};
    use super::*;

    #[test]
    fn each_style_matches_as_its_program_does() {
        for (pattern, style, relative, expected) in [
            ("*.py", Shell, "x.py", true),
            ("*.py", Shell, "b/x.py", false),
            ("*.py", Pathspec, "b/x.py", true),
            ("**/*.py", Listing, "b/c/x.py", true),
            ("**/*.py", Listing, "x.py", true),
            ("*", Shell, "b/.env", true),
            ("*", Shell, ".env", false),
            ("*", Listing, ".env", true),
            (".e*", Shell, ".env", true),
            ("*.MD", Shell, "notes.md", false),
            ("[ab].ts", Shell, "a.ts", true),
            ("[ab].ts", Shell, "c.ts", false),
            ("*/[id]/*", Shell, "app/[id]/page.tsx", true),
            ("a[*", Shell, "a[1", true),
            ("{a}*", Shell, "{a}1", true),
        ] {
            assert_eq!(
                Glob::new(pattern, style).covers(relative),
                expected,
                "{pattern} {style:?} {relative}"
            );
        }
    }

    #[test]
    fn brackets_are_a_class_or_a_part_of_the_name() {
        for glob in ["[ab].ts", "v[0-9a-f]", "[!.]x", "[Rr]eadme", "a*"] {
            assert!(is_glob(glob), "{glob}");
        }
        for name in [
            "app/[id]/page.tsx",
            "[...slug].tsx",
            "[[locale]]",
            "[user-id]",
            "[",
            "a[]",
        ] {
            assert!(!is_glob(name), "{name}");
        }
        assert_eq!(split_root("/app/[id]/*.ts"), ("/app/[id]", "*.ts"));
        assert_eq!(split_root("/*"), ("/", "*"));
    }
}
