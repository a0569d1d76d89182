//! The calls that removed or discarded a path.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::recover::Recoverable;
use super::{Filter, Incident, Masked, Query};
use crate::detect::{Target, TargetKind, prefer_cleaned};
use crate::model::path::{self, GlobMatch};
use crate::model::{Asset, CallId, Effect, Timestamp, vocabulary};
use crate::recover::{self, History};
use crate::store::{AsJson, Statements};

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
    /// Null if air holds nothing of what was destroyed there.
    pub recoverable: Option<Recoverable>,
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

/// A hit that can have taken a path.
struct Suspect {
    call: CallId,
    time: Timestamp,
    targets: Vec<Target>,
    drops_stash: bool,
    project: Option<String>,
    folder: Option<String>,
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
        wanted: &[String],
        filter: &Filter,
    ) -> Result<Culprits> {
        let mut best = Culprits::new();
        let mut offer = |suspect: &Suspect, relation, target: &str| {
            if best
                .get(&suspect.call)
                .is_none_or(|(known, ..)| relation < *known)
            {
                best.insert(
                    suspect.call,
                    (relation, Reverse(suspect.time), target.to_owned()),
                );
            }
        };
        let suspects = self.suspects(filter)?;
        for place in wanted {
            let home = path::home_of(place).unwrap_or("~");
            for suspect in &suspects {
                for target in &suspect.targets {
                    match relation(target, place, home, suspect.project.as_deref()) {
                        Some(_) if suspect.drops_stash => {
                            offer(suspect, Relation::Stash, &target.value)
                        }
                        Some(relation) => offer(suspect, relation, &target.value),
                        None => {}
                    }
                }
                if suspect.drops_stash
                    && suspect
                        .folder
                        .as_deref()
                        .is_some_and(|folder| history.tree_covers(folder, place))
                    && recover::was_in_stash(history, place, suspect.call)?
                {
                    offer(suspect, Relation::Stash, place);
                }
            }
        }
        Ok(best)
    }

    fn suspects(&self, filter: &Filter) -> Result<Vec<Suspect>> {
        let selection = self.select(&Filter {
            all: true,
            ..filter.clone()
        })?;
        let sql = format!(
            "SELECT i.call, i.ts, h.effects, h.targets, own.project_dir, h.folder, h.rule, i.reaction IS NOT NULL,
                 iif(instr(h.effects, 'untracked'), (SELECT output FROM air_call WHERE id = i.call), NULL)
             FROM air_incident i
             JOIN air_hit h ON h.call = i.call JOIN air_session own ON own.id = i.session WHERE {}",
            selection.conditions()
        );
        // A hit that was imported, or judged by 0.1, has no effects of its own.
        let needs_rules = self
            .db
            .exists("SELECT 1 FROM air_hit WHERE effects = '[]'", [])?;
        let dictionary = needs_rules.then(|| self.dictionary()).transpose()?;
        let suspects = self.db.rows(&sql, selection.values(), |row| {
            let (
                call,
                time,
                AsJson::<Vec<Effect>>(own),
                AsJson::<Vec<Target>>(mut targets),
                project,
            ): (_, _, _, _, Option<String>) = row.try_into()?;
            let (folder, rule, is_confirmed, output): (
                Option<String>,
                String,
                bool,
                Option<String>,
            ) = (row.get(5)?, row.get(6)?, row.get(7)?, row.get(8)?);
            let effects = dictionary
                .and_then(|dictionary| dictionary.rules.get(&rule))
                .filter(|_| own.is_empty())
                .map_or(&own, |rule| &rule.effects);
            let takes = |asset| effects.iter().any(|effect| effect.asset() == Some(asset));
            if !effects.is_empty() && effects.iter().all(|effect| effect.asset().is_none()) {
                return Ok(None);
            }
            prefer_cleaned(&mut targets, &output.unwrap_or_default(), folder.as_deref());
            // A formatter runs over every file, and seldom takes anything.
            targets.retain(|target| {
                target.kind != TargetKind::Tree || !takes(Asset::Lines) || is_confirmed
            });
            Ok(Some(Suspect {
                call,
                time,
                targets,
                drops_stash: takes(Asset::Stash),
                project: project.as_deref().map(path::normalize),
                folder,
            }))
        })?;
        Ok(suspects.into_iter().flatten().collect())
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
            [] => path::resolve(folder, given),
            [only] => only.clone(),
            _ => path::normalize(given),
        };
        let places = if candidates.is_empty() {
            std::slice::from_ref(&wanted)
        } else {
            &candidates
        };
        let mut found = Vec::from_iter(self.culprits(&history, places, filter)?);
        found.sort_by_key(|(call, (relation, time, _))| (*relation, *time, Reverse(*call)));
        let count = found.len();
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
        let mut hints = Vec::new();
        if count == 0 {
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
            recoverable: (candidates.len() < 2)
                .then(|| self.recoverable_at(&history, &wanted))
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

fn relation(target: &Target, wanted: &str, home: &str, project: Option<&str>) -> Option<Relation> {
    let value = path::expand_home(&target.value, home);
    let is_in = |inner: &str, folder: &str| path::below(inner, folder).is_some();
    match target.kind {
        TargetKind::Name => None,
        TargetKind::Tree => {
            let in_project =
                project.is_some_and(|project| is_in(wanted, project) && is_in(&value, project));
            (is_in(wanted, &value) || is_in(&value, wanted) || in_project).then_some(Relation::Tree)
        }
        TargetKind::Path if path::is_absolute(&value) => match path::below(wanted, &value) {
            Some("") => Some(Relation::Exact),
            Some(_) => Some(Relation::Folder),
            None => is_in(&value, wanted).then_some(Relation::Inside),
        },
        TargetKind::Glob if path::is_absolute(&value) => match path::match_glob(&value, wanted) {
            Some(GlobMatch::Whole | GlobMatch::Above) => Some(Relation::Glob),
            None => is_in(&value, wanted).then_some(Relation::Inside),
        },
        // It stands for any number of names in its folder.
        TargetKind::Unresolved
            if value
                .strip_suffix("/$(…)")
                .is_some_and(|folder| is_in(wanted, folder)) =>
        {
            Some(Relation::Possible)
        }
        _ => {
            let known_end = value
                .rsplit('/')
                .take_while(|part| !part.contains(['$', ':']) && *part != "..");
            let known_end: Vec<&str> = known_end.filter(|part| !part.is_empty()).collect();
            let glob = known_end
                .iter()
                .rfold("/**".to_owned(), |glob, part| format!("{glob}/{part}"));
            let has_name = known_end
                .iter()
                .any(|part| part.contains(char::is_alphanumeric));
            (has_name && path::match_glob(&glob, wanted).is_some()).then_some(Relation::Possible)
        }
    }
}
