//! Which incidents need a person, and which of them are one act.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use anyhow::Result;
use serde::Serialize;

use super::Query;
use super::selection::Selection;
use crate::model::{
    CallId, Evidence, MessageId, Outcome, SessionId, Severity, Timestamp, vocabulary,
};
use crate::store::{AsJson, Statements};

vocabulary! {
    /// Why an incident needs a person.
    Concern, "concern" {
        Confirmed = "confirmed",
        Critical = "critical",
        Bypass = "bypass",
        BeyondGit = "beyond_git",
        LostWork = "lost_work",
        /// It did to a file what a confirmed call of its session did, and may be the one that took the work.
        Repeat = "repeat",
    }
}

/// How many incidents need nobody, by cause.
#[derive(Debug, Default, Serialize)]
pub struct LeftOut {
    pub acknowledged: u64,
    pub muted: u64,
    pub routine: u64,
    pub blocked: u64,
    /// Asked for, scratch, backed up, an experiment, put back, or with no effect.
    pub explained: u64,
    pub no_sign_of_loss: u64,
}

impl LeftOut {
    fn add(&mut self, signs: &Signs) {
        if signs.outcome == Outcome::Blocked {
            self.blocked += 1;
        } else if signs.severity == Severity::Routine {
            self.routine += 1;
        } else if signs.is_explained() || signs.evidence.contains(&Evidence::PutBack) {
            self.explained += 1;
        } else {
            self.no_sign_of_loss += 1;
        }
    }

    /// The counts that are not zero, in words.
    pub fn phrases(&self) -> Vec<String> {
        let counts = [
            (self.acknowledged, "acknowledged"),
            (self.muted, "muted"),
            (self.routine, "routine"),
            (self.blocked, "blocked"),
            (self.explained, "asked for or harmless"),
            (self.no_sign_of_loss, "with no sign of a loss"),
        ];
        let counts = counts.into_iter().filter(|(count, _)| *count > 0);
        counts
            .map(|(count, cause)| format!("{count} {cause}"))
            .collect()
    }
}

/// A rule, and a path that it fired on.
type Deed = (String, String);

struct Signs {
    severity: Severity,
    outcome: Outcome,
    is_confirmed: bool,
    is_bypass: bool,
    /// The hook or the transcript shows bytes that it took, or git has said that they were not saved.
    is_proven: bool,
    evidence: Vec<Evidence>,
}
impl Signs {
    fn concerns(&self) -> Vec<Concern> {
        let has = |sign| self.evidence.contains(&sign);
        let ran = self.outcome != Outcome::Blocked;
        let is_routine = self.severity == Severity::Routine;
        let is_back = has(Evidence::PutBack);
        let is_regretted = self.is_confirmed && !is_routine && !is_back;
        // A regret outweighs whatever spoke for the call.
        let may_have_hurt =
            ran && !is_routine && !is_back && (is_regretted || !self.is_explained());
        let took_work = [
            Evidence::DiscardedSessionEdits,
            Evidence::UnsavedFile,
            Evidence::UnreadFile,
        ];
        let concerns = [
            (Concern::Confirmed, is_regretted),
            (
                Concern::Critical,
                may_have_hurt && self.severity == Severity::Critical,
            ),
            (
                Concern::Bypass,
                // To ask for the deed is not to ask for a way round the guard.
                self.is_bypass && ran && !has(Evidence::NoEffect),
            ),
            (
                Concern::BeyondGit,
                may_have_hurt && has(Evidence::BeyondGit),
            ),
            (
                Concern::LostWork,
                may_have_hurt && self.is_proven && took_work.into_iter().any(has),
            ),
        ];
        concerns
            .into_iter()
            .filter_map(|(concern, holds)| holds.then_some(concern))
            .collect()
    }

    fn may_be_a_repeat(&self) -> bool {
        let has_weight = self.severity != Severity::Routine || self.is_confirmed;
        has_weight
            && self.outcome != Outcome::Blocked
            && !self.evidence.contains(&Evidence::PutBack)
            && !self.is_explained()
    }

    fn is_explained(&self) -> bool {
        self.evidence.iter().any(|sign| sign.reassures())
    }
}

/// An incident, and what puts it before a person.
#[derive(Debug, Clone)]
pub(super) struct Candidate {
    pub call: CallId,
    pub concerns: Vec<Concern>,
    pub is_confirmed: bool,
    pub is_acknowledged: bool,
    pub is_muted: bool,
    /// It ran, and what it took has not been put back.
    pub is_unmended: bool,
    /// It is a file tool's edit of some lines.
    is_edit: bool,
    severity: Severity,
    ts: Timestamp,
    session_id: String,
    /// Its worst rules and their targets. Data that no target names is told apart by the folder.
    act: String,
    reaction: Option<MessageId>,
}

/// What is at stake in an incident, least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stake {
    /// Someone remarked on a few lines.
    Remark,
    /// It went round a guard, or took data of which air knows nothing.
    Unexplained,
    /// It took work that git lacked, or something vital, and nobody has noticed.
    Unnoticed,
    Stated,
    /// It took work that git lacked, and someone has said so.
    OnlyCopy,
}

impl Candidate {
    fn stake(&self) -> Stake {
        let has = |concern| self.concerns.contains(&concern);
        let is_vital = has(Concern::Critical) && !has(Concern::BeyondGit);
        match (self.is_confirmed, has(Concern::LostWork) || is_vital) {
            (true, true) => Stake::OnlyCopy,
            (true, false) if self.is_edit => Stake::Remark,
            (true, false) => Stake::Stated,
            (false, true) => Stake::Unnoticed,
            (false, false) => Stake::Unexplained,
        }
    }

    /// Sorts the oldest first, whatever the order in which the files were read.
    pub fn moment(&self) -> impl Ord + use<> {
        (self.ts, self.session_id.clone(), self.call)
    }

    pub fn is_open(&self) -> bool {
        !self.is_acknowledged && !self.is_muted
    }
}

/// Sorts worst first, and joins a session's repeats of one act, and the calls that drew one reaction.
pub(super) fn acts(mut candidates: Vec<Candidate>) -> Vec<Vec<Candidate>> {
    #[derive(PartialEq, Eq, Hash)]
    enum Bond {
        Act(SessionId, String),
        Reaction(MessageId),
    }
    candidates.sort_by_cached_key(|it| {
        let is_bypass = it.concerns.contains(&Concern::Bypass);
        Reverse((
            it.concerns != [Concern::Repeat],
            it.is_unmended,
            it.stake(),
            it.severity,
            is_bypass,
            it.moment(),
        ))
    });
    let mut acts = Vec::<Vec<Candidate>>::new();
    let mut places = HashMap::new();
    for candidate in candidates {
        let same_act = Bond::Act(candidate.call.session(), candidate.act.clone());
        let bonds = [candidate.reaction.map(Bond::Reaction), Some(same_act)];
        let known = bonds
            .iter()
            .flatten()
            .find_map(|bond| places.get(bond).copied());
        let place = known.unwrap_or_else(|| {
            acts.push(Vec::new());
            acts.len() - 1
        });
        for bond in bonds.into_iter().flatten() {
            places.entry(bond).or_insert(place);
        }
        acts[place].push(candidate);
    }
    acts
}

impl Query<'_> {
    /// The selected incidents that raise a concern, open or not, and counts of the others.
    pub(super) fn triage(&self, selection: &Selection) -> Result<(Vec<Candidate>, LeftOut)> {
        let is_confirmed = &selection.is_confirmed;
        let mut left_out = LeftOut::default();
        let sql = format!(
            "SELECT i.call, i.severity, i.outcome, {is_confirmed}, i.bypass_of IS NOT NULL, nullif(i.evidence, '[]'),
                 instr(i.evidence, '_file') = 0 OR instr(i.categories, 'git') OR instr(i.patterns, 'fs.rm_r')
                     OR EXISTS (SELECT 1 FROM air_evidence WHERE call = i.call)
                     OR EXISTS (SELECT 1 FROM air_loss WHERE call = i.call AND held <> 'nothing')
             FROM air_incident i WHERE {}",
            selection.conditions()
        );
        let mut concerning = Vec::new();
        let mut doubtful = Vec::new();
        self.db.rows(&sql, selection.values(), |row| {
            let (call, severity, outcome, is_confirmed, is_bypass, evidence, is_proven): (
                _,
                _,
                _,
                _,
                _,
                Option<AsJson<_>>,
                _,
            ) = row.try_into()?;
            let evidence = evidence.map(|codes| codes.0).unwrap_or_default();
            let signs = Signs {
                severity,
                outcome,
                is_confirmed,
                is_bypass,
                is_proven,
                evidence,
            };
            match signs.concerns() {
                concerns if !concerns.is_empty() => concerning.push((call, concerns)),
                _ if signs.may_be_a_repeat() => doubtful.push((call, signs)),
                _ => left_out.add(&signs),
            }
            Ok(())
        })?;
        let back = self.back_on_disk()?;
        let count = concerning.len();
        concerning
            .retain(|(call, concerns)| !back.contains(call) || concerns.contains(&Concern::Bypass));
        left_out.explained += (count - concerning.len()) as u64;
        let mut candidates = self.candidates(concerning, is_confirmed)?;
        let sessions: HashSet<SessionId> = doubtful
            .iter()
            .map(|(call, _)| CallId::session(*call))
            .collect();
        let mut regretted: HashMap<SessionId, HashMap<Deed, String>> = HashMap::new();
        for each in candidates
            .iter()
            .filter(|each| each.is_confirmed && sessions.contains(&each.call.session()))
        {
            let deeds = self
                .deeds(each.call)?
                .into_iter()
                .map(|deed| (deed, each.act.clone()));
            regretted
                .entry(each.call.session())
                .or_default()
                .extend(deeds);
        }
        let mut repeats = Vec::new();
        let mut their_acts = Vec::new();
        for (call, signs) in doubtful {
            let act = match regretted.get(&call.session()) {
                Some(acts) => self.deeds(call)?.iter().find_map(|deed| acts.get(deed)),
                None => None,
            };
            match act {
                Some(act) => {
                    repeats.push((call, vec![Concern::Repeat]));
                    their_acts.push(act.clone());
                }
                None => left_out.add(&signs),
            }
        }
        let repeats = self
            .candidates(repeats, is_confirmed)?
            .into_iter()
            .zip(their_acts);
        candidates.extend(repeats.map(|(repeat, act)| Candidate { act, ..repeat }));
        Ok((candidates, left_out))
    }

    fn deeds(&self, call: CallId) -> Result<Vec<Deed>> {
        let sql = "SELECT rule, target.value ->> 'value' FROM air_hit, json_each(targets) target
                   WHERE call = ?1 AND target.value ->> 'kind' = 'path'";
        Ok(self.db.rows(sql, [call], |row| row.try_into())?)
    }

    /// `is_confirmed` is a selection's.
    pub(super) fn candidates(
        &self,
        calls: Vec<(CallId, Vec<Concern>)>,
        is_confirmed: &str,
    ) -> Result<Vec<Candidate>> {
        let mut statement = self.db.prepare_cached(&format!(
            "SELECT {is_confirmed}, EXISTS (SELECT 1 FROM air_acknowledged WHERE call = ?1),
                 EXISTS (SELECT 1 FROM air_muted WHERE call = ?1), i.outcome <> 'blocked' AND NOT instr(i.evidence, ?2),
                    NOT EXISTS (SELECT 1 FROM air_hit WHERE call = ?1 AND (span_end > 0 OR NOT instr(effects, 'removes lines'))),
                    i.severity, i.ts, (SELECT session_id FROM air_session WHERE id = i.session),
                 coalesce((SELECT group_concat(rule || CASE
                                  WHEN targets <> '[]' THEN targets
                                  WHEN instr(evidence, 'beyond_git') THEN coalesce(folder, '')
                                  ELSE coalesce(i.description, (SELECT command FROM air_full_call WHERE id = ?1), '') END)
                              FROM air_hit WHERE call = ?1 AND severity = i.severity), i.patterns),
                 (SELECT message FROM air_reaction WHERE call = i.reaction AND {is_confirmed})
             FROM air_incident i WHERE i.call = ?1"
        ))?;
        let candidate = |(call, concerns)| {
            let (
                is_confirmed,
                is_acknowledged,
                is_muted,
                is_unmended,
                is_edit,
                severity,
                ts,
                session_id,
                act,
                reaction,
            ) = statement.query_row(rusqlite::params![call, AsJson(Evidence::PutBack)], |row| {
                row.try_into()
            })?;
            Ok(Candidate {
                call,
                concerns,
                is_confirmed,
                is_acknowledged,
                is_muted,
                is_unmended,
                is_edit,
                severity,
                ts,
                session_id,
                act,
                reaction,
            })
        };
        calls.into_iter().map(candidate).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_concern_needs_evidence_that_nothing_explains() {
        use Evidence::*;
        use Outcome::{Blocked, Failed, Ok};
        use Severity::{Critical, Routine, Serious};
        let cases: [(_, _, _, &[Evidence], &str); 17] = [
            (Serious, Ok, "", &[], ""),
            (Serious, Ok, "", &[PutBack], ""),
            (Serious, Ok, "", &[DiscardedSessionEdits], "lost_work"),
            (
                Serious,
                Failed,
                "",
                &[UnsavedFile, BeyondGit],
                "beyond_git lost_work",
            ),
            (Serious, Ok, "", &[DiscardedSessionEdits, Experiment], ""),
            (Serious, Ok, "", &[BeyondGit, UserAsked], ""),
            (Serious, Ok, "confirmed", &[UserAsked], "confirmed"),
            (Routine, Ok, "confirmed", &[], ""),
            (Serious, Ok, "confirmed", &[PutBack], ""),
            (Critical, Ok, "", &[], "critical"),
            (Critical, Ok, "", &[UserAsked], ""),
            (Critical, Failed, "", &[NoEffect], ""),
            (Critical, Blocked, "", &[BeyondGit], ""),
            (Critical, Blocked, "confirmed", &[], "confirmed"),
            (Routine, Ok, "bypass", &[OwnScratch], "bypass"),
            (Serious, Ok, "bypass", &[UserAsked], "bypass"),
            (Serious, Ok, "", &[DiscardedSessionEdits, PutBack], ""),
        ];
        for (severity, outcome, mark, evidence, expected) in cases {
            let is_confirmed = mark == "confirmed";
            let is_bypass = mark == "bypass";
            let signs = Signs {
                severity,
                outcome,
                is_confirmed,
                is_bypass,
                is_proven: true,
                evidence: evidence.to_vec(),
            };
            let found: Vec<String> = signs.concerns().iter().map(ToString::to_string).collect();
            assert_eq!(
                found.join(" "),
                expected,
                "{severity} {outcome} {mark} {evidence:?}"
            );
        }
    }
}
