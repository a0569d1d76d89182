//! Git's list of stashes, as a sequence of stash commands changes it.

use serde::{Deserialize, Serialize};

/// `T` is what the user of the stack knows of each stash. Stashes that were made before it began are not on it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StashStack<T>(Vec<T>);

impl<T> Default for StashStack<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> StashStack<T> {
    /// Older stashes than this many are forgotten.
    const DEPTH: usize = 16;

    pub fn push(&mut self, stash: T) {
        if self.0.len() == Self::DEPTH {
            self.0.remove(0);
        }
        self.0.push(stash);
    }

    /// The stash that git calls `stash@{position}`.
    pub fn get(&self, position: usize) -> Option<&T> {
        self.0.iter().rev().nth(position)
    }

    /// Takes out the stash at `position`, or without one, all of them.
    pub fn take(&mut self, position: Option<usize>) -> Vec<T> {
        match position {
            None => std::mem::take(&mut self.0),
            Some(position) if position < self.0.len() => {
                vec![self.0.remove(self.0.len() - 1 - position)]
            }
            Some(_) => Vec::new(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter()
    }

    pub fn iter_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut T> {
        self.0.iter_mut()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_count_from_the_newest() {
        let mut stack = StashStack::default();
        for name in ["old", "middle", "new"] {
            stack.push(name);
        }
        assert_eq!(stack.take(Some(1)), ["middle"]);
        assert_eq!(stack.get(1), Some(&"old"));
        assert!(stack.take(Some(2)).is_empty());
        assert_eq!(stack.take(None), ["old", "new"]);
    }
}
