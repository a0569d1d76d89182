//! The calls that removed or discarded a path.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::recoverable::Recoverable;
use super::{Filter, Incident, LostRef, Masked, Query};
use crate::detect::Loss;
use crate::effects::Scope;
use crate::model::{Asset, CallId, Timestamp, TranscriptPath, vocabulary};
use crate::recover::{self, History};
use crate::store::{self, Statements};

vocabulary! {
    /// How a call's target bears on the path, from the surest to the least.
    Relation, "relation" {
        Exact = "exact",
        /// The target is a folder above the path.
        Folder = "folder",
        Glob = "glob",
        /// The path is a folder, and the target lies in it.
        Inside = "inside",
        /// All uncommitted work in the path's project was discarded.
        Tree = "tree",
        /// A stash that held changes to the path was dropped.
        Stash = "stash",
        /// The target ends like the path, but the transcript does not show where it was.
        Possible = "possible",
    }
}

#[derive(Debug, Serialize)]
pub struct Blame {
    pub path: String,
    /// By relation, and then the newest first.
    pub matches: Vec<Match>,
    pub count: usize,
    pub truncated: bool,
    /// Null if no transcript or snapshot is known to hold anything of what was destroyed there.
    pub recoverable: Option<Recoverable>,
    /// The branches, tags and commits of that name that calls took.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refs: Vec<LostRef>,
    /// The known paths that a bare name stood for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<String>,
    /// If nothing matched, what the history does not cover.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hints: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Match {
    pub relation: Relation,
    pub target: String,
    #[serde(flatten)]
    pub incident: Incident,
}

type Culprits = BTreeMap<CallId, (Relation, Reverse<Timestamp>, String)>;

impl Query<'_> {
    /// Hits of quiet rules always count.
    pub fn blame(&self, wanted: &str, filter: &Filter, limit: u64) -> Result<Masked<Blame>> {
        self.blame_from(None, wanted, filter, limit)
    }

    /// The best match of each call for any of the absolute paths `wanted`.
    fn culprits(
        &self,
        history: &History<'_>,
        wanted: &[TranscriptPath],
        filter: &Filter,
    ) -> Result<Culprits> {
        let wide = store::wide_losses(&self.db)?;
        let mut suspects = Vec::new();
        for place in wanted.iter().flat_map(|place| history.aliases(place)) {
            for (call, loss) in store::losses_near(&self.db, &place)?.iter().chain(&wide) {
                if let Some(relation) = relation(history, loss, &place) {
                    suspects.push((*call, loss.clone(), relation, place.clone()));
                }
            }
        }
        let selection = self.select(&Filter {
            all: true,
            ..filter.clone()
        })?;
        let calls: Vec<CallId> = suspects.iter().map(|(call, ..)| *call).collect();
        let sql = format!(
            "SELECT i.call, i.ts, i.reaction IS NOT NULL FROM air_incident i WHERE i.call IN (SELECT value FROM json_each('{}')) AND {}",
            serde_json::to_string(&calls)?,
            selection.conditions()
        );
        let selected: BTreeMap<CallId, (Timestamp, bool)> = self
            .db
            .rows(&sql, selection.values(), |row| {
                Ok((row.get(0)?, (row.get(1)?, row.get(2)?)))
            })?
            .into_iter()
            .collect();
        let mut best = Culprits::new();
        for (call, loss, relation, place) in suspects {
            let Some(&(time, has_reaction)) = selected.get(&call) else {
                continue;
            };
            let is_cleared = match (loss.asset, relation) {
                // A formatter runs over every file, and seldom takes anything.
                (Some(Asset::Lines), Relation::Tree) => !has_reaction,
                (Some(Asset::Stash), _) => {
                    loss.is_named && !recover::was_in_stash(history, &place, call)?
                }
                (Some(Asset::Uncommitted), Relation::Tree | Relation::Folder | Relation::Glob) => {
                    history.was_tracked(&place, time)? == Some(false)
                }
                (Some(Asset::Untracked), Relation::Tree | Relation::Glob) => {
                    history.was_tracked(&place, time)? == Some(true)
                }
                _ => false,
            };
            if !is_cleared && best.get(&call).is_none_or(|(known, ..)| relation < *known) {
                let target = if relation == Relation::Stash && loss.is_named {
                    place.into()
                } else {
                    loss.on.text()
                };
                best.insert(call, (relation, Reverse(time), target));
            }
        }
        Ok(best)
    }

    /// `given` is a path from `folder`, or else a bare name.
    pub fn blame_from(
        &self,
        folder: Option<&str>,
        given: &str,
        filter: &Filter,
        limit: u64,
    ) -> Result<Masked<Blame>> {
        let history = History::new(&self.db)?;
        let candidates = history.places_for_name(given, folder)?;
        let wanted = match &candidates[..] {
            [] => TranscriptPath::resolve(folder, given),
            [only] => only.clone(),
            _ => TranscriptPath::new(given),
        };
        let places = if candidates.is_empty() {
            std::slice::from_ref(&wanted)
        } else {
            &candidates
        };
        let mut found = Vec::from_iter(self.culprits(&history, places, filter)?);
        found.sort_by_key(|(call, (relation, time, _))| (*relation, *time, Reverse(*call)));
        let count = found.len();
        let mut newest_first: Vec<_> = found
            .iter()
            .map(|(call, (_, time, _))| (*time, Reverse(*call)))
            .collect();
        newest_first.sort_unstable();
        let calls: Vec<CallId> = newest_first
            .into_iter()
            .map(|(_, Reverse(call))| call)
            .collect();
        found.truncate(
            usize::try_from(limit)
                .ok()
                .filter(|limit| *limit > 0)
                .unwrap_or(count),
        );
        let mut matches = Vec::new();
        for (call, (relation, _, mut target)) in found {
            let loaded = self.load(call, filter.window())?;
            self.redactor
                .mask_pieces(&loaded.raw_command, std::iter::once(&mut target));
            matches.push(Match {
                relation,
                target,
                incident: loaded.incident,
            });
        }
        let refs = self.refs_named(&history, given, folder)?;
        let mut hints = Vec::new();
        if count == 0 && refs.is_empty() {
            hints.extend(
                [self.missing_history(filter)?, self.unread_files(filter)?]
                    .into_iter()
                    .flatten(),
            );
            let disabled = self.sources.disabled_rules()?;
            hints.extend((!disabled.is_empty()).then(|| {
                format!(
                    "Your dictionaries have disabled these rules, whose calls are not listed: {}.",
                    disabled.join(", ")
                )
            }));
        }
        let blame = Blame {
            hints,
            refs,
            recoverable: (candidates.len() < 2)
                .then(|| self.recoverable_at(&wanted, &calls))
                .transpose()?
                .flatten(),
            candidates: candidates.iter().map(|place| self.mask(place)).collect(),
            path: self.redactor.mask(&wanted),
            truncated: matches.len() < count,
            matches,
            count,
        };
        self.masked_for(filter, blame)
    }
}

/// How a loss bears on `place`, if it does.
fn relation(history: &History<'_>, loss: &Loss, place: &TranscriptPath) -> Option<Relation> {
    let on = &loss.on;
    let is_covered = history.may_cover(on, place);
    let holds_root = on.root.is_within(place);
    if loss.asset == Some(Asset::Stash) {
        return (is_covered || (holds_root && !loss.is_named)).then_some(Relation::Stash);
    }
    match &on.scope {
        _ if !loss.is_named || on.is_blank() => None,
        Scope::Path if on.names(place) && !is_whole_tree(loss) => Some(Relation::Exact),
        Scope::Path if is_covered && is_whole_tree(loss) => Some(Relation::Tree),
        Scope::Path if is_covered => Some(Relation::Folder),
        Scope::Glob(_) if is_covered => Some(Relation::Glob),
        Scope::Path | Scope::Glob(_) => holds_root.then_some(Relation::Inside),
        Scope::Repository | Scope::Names(_) => (is_covered || holds_root).then_some(Relation::Tree),
        Scope::Unknown(_) | Scope::Remote => is_covered.then_some(Relation::Possible),
    }
}

/// `git clean` takes the untracked files of a folder, and not the folder.
fn is_whole_tree(loss: &Loss) -> bool {
    loss.asset == Some(Asset::Untracked) && loss.held.is_none()
}
