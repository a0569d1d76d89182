//! The calls that removed or discarded a path.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::{Filter, Incident, Masked, Query};
use crate::detect::{Target, TargetKind, cleaned_paths};
use crate::model::path::{self, GlobMatch};
use crate::model::{CallId, Timestamp, vocabulary};
use crate::store::{AsJson, Statements};

/// These change who may use a file, and leave it in place.
const KEEPING_RULES: [&str; 2] = ["fs.chmod_777", "fs.system_ownership"];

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

impl Query<'_> {
    /// `wanted` is absolute. Hits of quiet rules always count.
    pub fn blame(&self, wanted: &str, filter: &Filter, limit: u64) -> Result<Masked<Blame>> {
        let wanted = path::normalize(wanted);
        let selection = self.select(&Filter {
            all: true,
            ..filter.clone()
        })?;
        let sql = format!(
            "SELECT i.call, i.ts, h.rule, h.targets, own.project_dir, h.folder,
                 CASE h.rule WHEN 'git.clean_f' THEN (SELECT output FROM air_call WHERE id = i.call) END
             FROM air_incident i
             JOIN air_hit h ON h.call = i.call JOIN air_session own ON own.id = i.session WHERE {}",
            selection.conditions()
        );
        let mut best: BTreeMap<CallId, (Relation, Reverse<Timestamp>, String)> = BTreeMap::new();
        self.db.rows(&sql, selection.values(), |row| {
            let (call, time, rule, AsJson::<Vec<Target>>(mut targets), project): (
                _,
                _,
                String,
                _,
                Option<String>,
            ) = row.try_into()?;
            let (folder, output): (Option<String>, Option<String>) = (row.get(5)?, row.get(6)?);
            // The list that `git clean` printed says more than its command does.
            let output = output.unwrap_or_default();
            let listed = cleaned_paths(&output).map(|file| Target {
                kind: TargetKind::Path,
                value: path::resolve(folder.as_deref(), file),
            });
            let listed: Vec<Target> = listed.collect();
            if !listed.is_empty() && !output.contains(" bytes left out ") {
                targets.clear();
            }
            targets.extend(listed);
            let project = project.as_deref().map(path::normalize);
            for target in targets
                .into_iter()
                .filter(|_| !KEEPING_RULES.contains(&rule.as_str()))
            {
                if let Some(relation) = relation(&target, &wanted, project.as_deref())
                    && best.get(&call).is_none_or(|(known, ..)| relation < *known)
                {
                    best.insert(call, (relation, Reverse(time), target.value));
                }
            }
            Ok(())
        })?;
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
        let gaps = if count == 0 {
            [self.missing_history(filter)?, self.unread_files(filter)?]
        } else {
            [None, None]
        };
        Ok(self.masked(Blame {
            hints: gaps.into_iter().flatten().collect(),
            path: self.redactor.mask(&wanted),
            truncated: matches.len() < count,
            matches,
            count,
        }))
    }
}

fn relation(target: &Target, wanted: &str, project: Option<&str>) -> Option<Relation> {
    let from_home = target.value.strip_prefix('~').zip(path::home_of(wanted));
    let value = from_home.map_or_else(
        || target.value.clone(),
        |(rest, home)| format!("{home}{rest}"),
    );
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
