//! Which known paths a bare or a mistyped name stands for.

use std::collections::BTreeMap;

use anyhow::Result;

use super::history::History;
use crate::model::{Timestamp, TranscriptPath, path};
use crate::store;

const MAX_SUGGESTIONS: usize = 5;
const MIN_LIKENESS: f64 = 0.6;

impl History<'_> {
    /// The places that `given` may stand for, unless it is a path from `folder` that leads to something known.
    pub fn places_for_name(
        &self,
        given: &str,
        folder: Option<&str>,
    ) -> Result<Vec<TranscriptPath>> {
        let place = TranscriptPath::resolve(folder, given);
        let ending = path::normalize(given);
        let is_path = path::is_absolute(&ending)
            || given.starts_with("./")
            || ending.starts_with("..")
            || ending == ".";
        if is_path || (folder.is_some() && self.is_known(&place)?) {
            return Ok(Vec::new());
        }
        let mut places = self.places_ending(&ending)?;
        if let Some(folder) = folder.map(TranscriptPath::new)
            && places.iter().any(|place| place.is_within(&folder))
        {
            places.retain(|place| place.is_within(&folder));
        }
        Ok(places)
    }

    fn is_known(&self, place: &TranscriptPath) -> Result<bool> {
        let is_in_git = self
            .records
            .places
            .repository(&place.parent())
            .is_some_and(|repository| repository.committed(place, Timestamp::now()).is_some());
        Ok(is_in_git
            || !self.recorded_at(place, 0)?.is_empty()
            || !self.files_at(place)?.is_empty())
    }

    /// The known files and folders whose paths end with `ending`, a name or a few.
    fn places_ending(&self, ending: &str) -> Result<Vec<TranscriptPath>> {
        let ending = format!("/{ending}");
        let mut known = store::paths_holding(self.records.db, &ending)?;
        known.extend(
            self.records
                .snapshots()?
                .paths()
                .filter(|file| file.contains(&ending))
                .cloned(),
        );
        let mut places = self.file_set();
        places.add(
            known
                .iter()
                .filter_map(|file| file.and_ancestors().find(|place| place.ends_with(&ending))),
        );
        let mut places = places.into_sorted();
        // A shell command may have named the same file from `~`.
        let spelled_out: Vec<TranscriptPath> = places
            .iter()
            .filter(|place| !place.starts_with('~'))
            .cloned()
            .collect();
        places.retain(|place| {
            !place.starts_with('~') || !spelled_out.iter().any(|other| other.is(place))
        });
        Ok(places)
    }

    /// The known paths that are most like `place`.
    pub fn nearest(&self, place: &str) -> Result<Vec<String>> {
        let name = path::file_name(place).to_lowercase();
        let mut paths = store::paths_holding(self.records.db, "/")?;
        paths.extend(self.records.snapshots()?.paths().cloned());
        let mut alike: BTreeMap<&str, f64> = BTreeMap::new();
        for known in paths
            .iter()
            .flat_map(|file| [file.as_str(), path::parent(file)])
            .filter(|known| *known != place)
        {
            let own = path::file_name(known);
            if own.len().abs_diff(name.len()) * 2 <= name.len() && !alike.contains_key(known) {
                let likeness = strsim::normalized_damerau_levenshtein(&own.to_lowercase(), &name);
                alike.extend(
                    (likeness >= MIN_LIKENESS)
                        .then(|| (known, likeness + strsim::jaro_winkler(known, place) / 10.0)),
                );
            }
        }
        let mut alike: Vec<_> = alike.into_iter().collect();
        alike.sort_by(|a, b| b.1.total_cmp(&a.1));
        Ok(alike
            .into_iter()
            .take(MAX_SUGGESTIONS)
            .map(|(known, _)| known.to_owned())
            .collect())
    }
}
