//! Where a call is made, and which places are worth a look from there.

use std::path::Path;

use crate::checkpoint::Places;
use crate::dictionary::{PathClass, PathClasses};
use crate::model::path;

/// What is the same for all the effects of a call.
pub struct HookContext<'a> {
    pub paths: &'a PathClasses,
    pub cwd: &'a str,
    pub places: &'a Places,
}

impl HookContext<'_> {
    pub fn expand(&self, place: &str) -> String {
        path::expand_home(place, &self.places.home)
    }

    /// Judged from the folder that it shares with the call, so that a project in a temporary folder is still work as a whole.
    pub fn is_regenerable(&self, place: &str) -> bool {
        let shared = Path::new(self.cwd)
            .ancestors()
            .filter_map(Path::to_str)
            .find(|folder| path::below(place, folder).is_some());
        // A branch may be called `build`.
        let is_history = place.contains("/.git/") && !place.ends_with(".lock");
        !is_history
            && self
                .paths
                .holds(PathClass::Routine, place, shared.or(Some(self.cwd)))
    }
}
