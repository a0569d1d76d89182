//! The values of a shell's variables. Each has all the values that it could have.

use std::rc::Rc;

use foldhash::HashMap;

use super::step::Arg;

/// Cheap to copy, as each subshell takes a copy.
#[derive(Clone, Default)]
pub struct Variables(Rc<HashMap<String, Rc<[Arg]>>>);

/// A variable's name, and what it held before it was hidden.
pub type Saved = (String, Vec<Arg>);

impl Variables {
    /// Empty if nothing is known of it.
    pub fn get(&self, name: &str) -> &[Arg] {
        self.0.get(name).map_or(&[], |values| values)
    }

    /// Gives the work that it took, as a shared table is copied first.
    pub fn set(&mut self, name: &str, values: Vec<Arg>) -> usize {
        let work = if Rc::strong_count(&self.0) > 1 {
            self.0.len()
        } else {
            0
        };
        Rc::make_mut(&mut self.0).insert(name.to_owned(), values.into());
        work
    }

    /// After a branch, a variable may still hold what it held `before`. Gives the work that it took.
    pub fn merge(&mut self, before: &Self) -> usize {
        if Rc::ptr_eq(&self.0, &before.0) {
            return 0;
        }
        let mut work = 0;
        for (name, values) in Rc::make_mut(&mut self.0) {
            let earlier = before
                .get(name)
                .iter()
                .filter(|value| !values.contains(value));
            *values = values.iter().chain(earlier).cloned().collect();
            work += values.len() + 1;
        }
        work
    }
}
