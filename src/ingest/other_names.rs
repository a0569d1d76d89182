//! Follows an `unstored` file through moves and copies.

use crate::dictionary::{Dictionary, PathClass};
use crate::model::TranscriptPath;
use crate::store::Transfer;

/// The paths that `unstored` does not name, but whose bytes were moved or copied to or from one that it does.
#[derive(Default, PartialEq)]
pub struct OtherNames {
    files: Vec<TranscriptPath>,
    /// What was moved may have been a folder.
    moved: Vec<TranscriptPath>,
}

impl OtherNames {
    pub fn has(&self, path: &str) -> bool {
        if self.files.is_empty() && self.moved.is_empty() {
            return false;
        }
        let path = TranscriptPath::new(path);
        self.files.iter().any(|file| path.is(file))
            || self.moved.iter().any(|folder| path.is_within(folder))
    }

    /// Follows the transfers until no further name turns up: after `mv a b; mv b .env`, first `b` does, and then `a`.
    pub fn find(dictionary: &Dictionary, transfers: &[Transfer]) -> Self {
        let paths = &dictionary.paths;
        let mut found = Self::default();
        loop {
            let count = found.files.len() + found.moved.len();
            for Transfer { from, to, moves } in transfers {
                let is_out =
                    |path: &TranscriptPath| !paths.keeps_contents_of(path) || found.has(path);
                match (is_out(from), is_out(to)) {
                    (false, true) if *moves => found.moved.push(from.clone()),
                    (false, true) if !paths.holds(PathClass::Sample, from, None) => {
                        found.files.push(from.clone())
                    }
                    (true, false) => found.files.push(to.clone()),
                    _ => {}
                }
            }
            if found.files.len() + found.moved.len() == count {
                return found;
            }
        }
    }
}
