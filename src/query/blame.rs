//! The calls that removed or discarded a path.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::recover::Recoverable;
use super::{Filter, Incident, Masked, Query};
use crate::detect::{Target, TargetKind, cleaned_paths};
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

type Culprits = BTreeMap<CallId, (Relation, Reverse<Timestamp>, String)>;

impl Query<'_> {
    /// Hits of quiet rules always count.
    pub fn blame(&self, wanted: &str, filter: &Filter, limit: u64) -> Result<Masked<Blame>> {
        self.blame_from(None, wanted, filter, limit)
    }

    /// The best match of each call for the absolute path `wanted`, added to `best`.
    fn find_culprits(
        &self,
        history: &History<'_>,
        wanted: &str,
        filter: &Filter,
        best: &mut Culprits,
    ) -> Result<()> {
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
        let mut offer = |call, relation, time, target| {
            if best.get(&call).is_none_or(|(known, ..)| relation < *known) {
                best.insert(call, (relation, Reverse(time), target));
            }
        };
        let (rules, mut drops) = (&self.dictionary()?.rules, Vec::new());
        self.db.rows(&sql, selection.values(), |row| {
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
            // An imported hit has no effects of its own.
            let effects = rules
                .get(&rule)
                .filter(|_| own.is_empty())
                .map_or(&own, |rule| &rule.effects);
            let takes = |asset| effects.iter().any(|effect| effect.asset() == Some(asset));
            if !effects.is_empty() && effects.iter().all(|effect| effect.asset().is_none()) {
                return Ok(());
            }
            // The list that `git clean` printed says more than its command does.
            let output = output.unwrap_or_default();
            let listed = cleaned_paths(&output).map(|file| Target {
                kind: TargetKind::Path,
                value: path::resolve(folder.as_deref(), file),
            });
            let listed: Vec<Target> = listed.collect();
            if !listed.is_empty() && !crate::text::is_cut(&output) {
                targets.clear();
            }
            targets.extend(listed);
            // A formatter runs over every file, and seldom takes anything.
            targets.retain(|target| {
                target.kind != TargetKind::Tree || !takes(Asset::Lines) || is_confirmed
            });
            let project = project.as_deref().map(path::normalize);
            for target in targets {
                if let Some(relation) = relation(&target, wanted, project.as_deref()) {
                    offer(
                        call,
                        if takes(Asset::Stash) {
                            Relation::Stash
                        } else {
                            relation
                        },
                        time,
                        target.value,
                    );
                }
            }
            drops.extend(takes(Asset::Stash).then_some((call, time)));
            Ok(())
        })?;
        for (call, time) in drops {
            if recover::was_in_stash(history, wanted, call)? {
                offer(call, Relation::Stash, time, wanted.to_owned());
            }
        }
        Ok(())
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
        let mut best = Culprits::new();
        for place in candidates
            .iter()
            .chain(candidates.is_empty().then_some(&wanted))
        {
            self.find_culprits(&history, place, filter, &mut best)?;
        }
        let mut found: Vec<_> = best.into_iter().collect();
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

fn relation(target: &Target, wanted: &str, project: Option<&str>) -> Option<Relation> {
    let value = path::expand_home(&target.value, path::home_of(wanted).unwrap_or("~"));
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
