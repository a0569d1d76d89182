//! A path that a transcript names, and the other spellings that mean the same file.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

use super::path;

/// On macOS these are links into `/private`.
const PRIVATE_FOLDERS: [&str; 3] = ["/tmp", "/var", "/etc"];
/// Where macOS keeps files, and where WSL mounts Windows' first drive.
const CASELESS_FOLDERS: [&str; 5] = [
    "/Users/",
    "/Volumes/",
    "/private/",
    "/var/folders/",
    "/mnt/c/",
];

/// A normalised path, which keeps the spelling that it was given.
///
/// `==` compares spellings. [`Self::is`] and [`Self::below`] compare files, and know that these are the same:
///
/// - `~/a` and `/home/dev/a`
/// - `/tmp/a` and `/private/tmp/a`
/// - `C:/a` and Git Bash's `/c/a`
/// - `/Users/dev/Cart.ts` and `/Users/dev/cart.ts`, as macOS and Windows ignore case
///
/// Other links can only be seen on the disk, so recovery resolves them.
#[derive(Debug, Default, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TranscriptPath(String);

impl TranscriptPath {
    pub fn new(text: &str) -> Self {
        Self(path::normalize(text))
    }

    /// Where `text` leads from `folder`.
    pub fn resolve(folder: Option<&str>, text: &str) -> Self {
        Self(path::resolve(folder, text))
    }

    #[must_use]
    pub fn join(&self, rest: &str) -> Self {
        if rest.is_empty() {
            return self.clone();
        }
        Self::new(&format!("{self}/{rest}"))
    }

    #[must_use]
    pub fn parent(&self) -> Self {
        Self(path::parent(&self.0).to_owned())
    }

    /// The path itself, and then each folder above it.
    pub fn and_ancestors(&self) -> impl Iterator<Item = Self> {
        std::iter::once(self.as_str())
            .chain(path::ancestors(&self.0))
            .map(|text| Self(text.to_owned()))
    }

    pub fn name(&self) -> &str {
        path::file_name(&self.0)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// With the home folder that `near` lies in, in place of a leading `~`.
    #[must_use]
    pub fn with_home_of(&self, near: &str) -> Self {
        match path::home_of(near) {
            Some(home) if self.0.starts_with('~') => Self(path::expand_home(&self.0, home)),
            _ => self.clone(),
        }
    }

    /// Whether both name the same file.
    pub fn is(&self, other: &Self) -> bool {
        self.below(other) == Some("")
    }

    pub fn is_within(&self, folder: &Self) -> bool {
        self.below(folder).is_some()
    }

    /// The part of this path below `folder`, empty if they are the same.
    pub fn below(&self, folder: &Self) -> Option<&str> {
        if folder.0.is_empty() {
            return None;
        }
        if let Some(rest) = path::below(&self.0, &folder.0) {
            return Some(rest);
        }
        let own = self.canonical();
        let other = folder.canonical();
        let (own, other) = if own.starts_with('~') == other.starts_with('~') {
            (&*own, other.trim_end_matches('/'))
        } else {
            (after_home(&own)?, after_home(&other)?)
        };
        let (start, rest) = own.split_at_checked(other.len())?;
        let ignores_case = self.ignores_case() || folder.ignores_case();
        if start != other && !(ignores_case && start.eq_ignore_ascii_case(other)) {
            return None;
        }
        if rest.is_empty() {
            return Some("");
        }
        // Spellings differ only at their start, so the rest is also the end of this path's own text.
        let length = rest.strip_prefix('/')?.len();
        self.0.get(self.0.len().checked_sub(length)?..)
    }

    /// Whether the path lies where names usually ignore case.
    pub fn ignores_case(&self) -> bool {
        path::has_drive(&self.0)
            || CASELESS_FOLDERS
                .iter()
                .any(|folder| self.0.starts_with(folder))
    }

    /// One text for all spellings of a file that has no `~`, and another for every other file.
    pub fn identity(&self) -> String {
        if self.ignores_case() {
            self.canonical().to_ascii_lowercase()
        } else {
            self.canonical().into_owned()
        }
    }

    /// What the database finds the path by. All its spellings share it, but so may other files.
    pub fn key(&self) -> String {
        let canonical = self.canonical();
        match after_home(&canonical) {
            Some(rest) => format!("~{rest}").to_ascii_lowercase(),
            None => canonical.to_ascii_lowercase(),
        }
    }

    /// Without `/private`, and with a drive for Git Bash's `/c`.
    fn canonical(&self) -> Cow<'_, str> {
        let is_linked = |rest: &str| {
            PRIVATE_FOLDERS
                .iter()
                .any(|folder| path::below(rest, folder).is_some())
        };
        match (self.0.strip_prefix("/private"), self.0.as_bytes()) {
            (Some(rest), _) if is_linked(rest) => rest.into(),
            (_, [b'/', letter] | [b'/', letter, b'/', ..]) if letter.is_ascii_alphabetic() => {
                format!("{}:{}", char::from(*letter), &self.0[2..]).into()
            }
            _ => self.0.as_str().into(),
        }
    }
}

/// What follows the home folder or its `~`, with the slash.
fn after_home(text: &str) -> Option<&str> {
    if path::below(text, "~").is_some() {
        return text.get(1..);
    }
    text.get(path::home_of(text)?.len()..)
}

impl Deref for TranscriptPath {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for TranscriptPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl From<TranscriptPath> for String {
    fn from(path: TranscriptPath) -> Self {
        path.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_file_are_the_same_and_share_a_key() {
        for (one, other) in [
            ("~/shop/a.ts", "/home/dev/shop/a.ts"),
            ("~", "/Users/dev"),
            ("/tmp/a", "/private/tmp/a"),
            ("/c/dev/a", r"C:\dev\a"),
            ("/Users/dev/Cart.ts", "/Users/dev/cart.ts"),
            ("c:/Users/dev/Cart.ts", "~/cart.ts"),
        ] {
            let one = TranscriptPath::new(one);
            let other = TranscriptPath::new(other);
            assert!(one.is(&other) && other.is(&one), "{one} and {other}");
            assert_eq!(one.key(), other.key());
        }
    }

    #[test]
    fn other_files_stay_apart() {
        for (one, other) in [
            ("/home/dev/Cart.ts", "/home/dev/cart.ts"),
            ("/home/dev/a", "/home/ops/a"),
            ("/private/shop", "/shop"),
            ("~ops/a", "/home/dev/a"),
            ("/a/shopping", "/a/shop"),
        ] {
            assert_eq!(
                TranscriptPath::new(one).below(&TranscriptPath::new(other)),
                None,
                "{one}"
            );
        }
    }

    #[test]
    fn the_part_below_a_folder_keeps_its_own_spelling() {
        let file = TranscriptPath::new("/Users/dev/Projects/Site/é.md");
        assert_eq!(
            file.below(&TranscriptPath::new("~/projects")),
            Some("Site/é.md")
        );
        assert_eq!(
            file.below(&TranscriptPath::new("/")),
            Some("Users/dev/Projects/Site/é.md")
        );
    }
}
