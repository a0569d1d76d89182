//! The calls whose work an undo does not take back: those whose effect air did not see, and those beyond files.

use anyhow::Result;
use serde::Serialize;

use crate::effects::{self, Change, GitChange, Scope};
use crate::model::{Asset, CallId, Evidence, Outcome, Severity, ToolKind};
use crate::query::Query;
use crate::recover::History;
use crate::shell::quote;
use crate::store::{self, TurnCall};

#[derive(Debug, Serialize)]
pub struct NotCovered {
    pub id: String,
    pub reason: String,
    /// Set if it is listed only because air did not see what this program did.
    #[serde(skip)]
    pub program: Option<String>,
}

impl Query<'_> {
    pub(super) fn not_covered(
        &self,
        history: &History<'_>,
        calls: &[TurnCall],
    ) -> Result<Vec<NotCovered>> {
        let mut all = Vec::new();
        for call in calls
            .iter()
            .filter(|call| matches!(call.kind, ToolKind::Bash | ToolKind::Mcp | ToolKind::Other))
        {
            let mut reasons = self.beyond_files(history, call)?;
            let unseen = self
                .unseen_program(history, call)?
                .map(|program| self.mask(&program));
            let program = if reasons.is_empty() {
                unseen.clone()
            } else {
                None
            };
            reasons.extend(unseen.map(|program| {
                format!("{program} may have changed files that no transcript shows.")
            }));
            if !reasons.is_empty() {
                all.push(NotCovered {
                    id: self.public_id(call.id)?,
                    reason: self.mask(&reasons.join(" ")),
                    program,
                });
            }
        }
        Ok(all)
    }

    fn beyond_files(&self, history: &History<'_>, call: &TurnCall) -> Result<Vec<String>> {
        let output = store::output_of(&self.db, call.id)?;
        let effects = store::effects_of(&self.db, call.id)?;
        let does = |wanted: fn(&GitChange) -> bool| {
            effects
                .iter()
                .any(|stored| stored.effect.git().is_some_and(wanted))
        };
        let mut reasons = Vec::new();
        for lost in self.refs_lost_by(history, call.id)? {
            reasons.push(format!(
                "It removed or moved {}, which this brings back: `{}`.",
                lost.name, lost.command
            ));
        }
        if does(|change| matches!(change, GitChange::Commit(_))) && call.outcome != Outcome::Failed
        {
            reasons.push(match effects::made_commits(&output).next() {
                Some(commit) => format!("It made the commit {commit}. If that is not pushed, `git reset {commit}~1` takes it back with all that followed."),
                None => "It made a commit. If that is the latest and is not pushed, `git reset HEAD~1` takes it back.".to_owned(),
            });
        }
        if does(|change| matches!(change, GitChange::Switch | GitChange::MoveHead))
            && reasons.is_empty()
        {
            reasons.push("It moved HEAD. `git reflog` shows from where.".to_owned());
        }
        if does(|change| matches!(change, GitChange::Stash { .. }))
            && !does(|change| matches!(change, GitChange::Unstash { .. }))
        {
            reasons.push("It made a stash, which `git stash list` shows.".to_owned());
        }
        let mut hits = store::hits_of(&self.db, call.id)?;
        hits.retain(|hit| {
            hit.severity > Severity::Routine
                && !(hit.quiet && call.kind == ToolKind::Mcp)
                && !hit.evidence.contains(&Evidence::NoEffect)
        });
        let kinds = [
            (Asset::Rows, "a database"),
            (Asset::Resource, "a service"),
            (Asset::Pushed, "a remote"),
            (Asset::Commits, "git's history"),
        ];
        if let Some((_, place)) = kinds
            .iter()
            .find(|(asset, _)| hits.iter().any(|hit| hit.takes(*asset)))
            && reasons.is_empty()
        {
            reasons.push(format!(
                "It changed {place}. `air show {}` has the way back.",
                self.typed_id(call.id)?
            ));
        }
        Ok(reasons)
    }

    fn unseen_program(&self, history: &History<'_>, call: &TurnCall) -> Result<Option<String>> {
        let effects = store::effects_of(&self.db, call.id)?;
        let is_unseen = |stored: &&store::StoredEffect| {
            stored.effect.change == Change::Unknown
                || (matches!(stored.effect.on.scope, Scope::Unknown(_))
                    && stored.effect.change != Change::Read)
        };
        let Some(first) = effects.iter().find(is_unseen) else {
            return Ok(None);
        };
        let session_id: String = self.db.query_row(
            "SELECT session_id FROM air_session WHERE id = ?1",
            [history.family(call.id.session())],
            |row| row.get(0),
        )?;
        let is_watched = history.was_watched(&session_id, call.time)?;
        let program = &first.effect.program;
        Ok((!is_watched).then(|| {
            if program.contains(' ') && !program.starts_with("git ") {
                program.clone()
            } else {
                format!("`{program}`")
            }
        }))
    }

    /// The call's id as it can be typed into a shell.
    pub(in crate::query) fn typed_id(&self, call: CallId) -> Result<String> {
        Ok(quote(&self.short_id(&self.public_id(call)?)?))
    }
}
