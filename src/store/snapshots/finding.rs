//! Finds the call before which a snapshot was made.

use std::collections::HashMap;

use chrono::TimeDelta;
use rusqlite::{Connection, Params, Result, params};

use crate::model::{Agent, CallId, Key, Timestamp};
use crate::snapshot::{Occasion, Trigger};
use crate::store::Statements;

/// A call without an id is looked for this far from its snapshot. Some agents note its time only after the user has approved it.
pub const REACH: TimeDelta = TimeDelta::hours(1);

#[derive(Clone, Copy)]
struct Candidate {
    id: CallId,
    time: Timestamp,
    is_time_estimated: bool,
    /// The hash of its command, or else of the first file that it names, or else of its tool.
    input: Option<Key>,
}

/// Some calls, by the agent's own id and by their input.
#[derive(Default)]
struct Calls {
    by_id: HashMap<String, Vec<Candidate>>,
    by_input: HashMap<Key, Vec<Candidate>>,
}

impl Calls {
    /// Those of the sessions `s` for which the condition holds.
    fn load(db: &Connection, condition: &str, values: impl Params) -> Result<Self> {
        let sql = format!(
            "SELECT c.id, c.millis, c.ts_estimated, c.call_id, coalesce(c.command, (
                 SELECT p.path FROM air_operation o JOIN air_path p ON p.id = o.path WHERE o.call = c.id ORDER BY o.position), c.tool)
             FROM air_session s CROSS JOIN air_full_call c ON c.id BETWEEN s.id << 32 AND s.id << 32 | 0xffffffff
             WHERE s.agent = ?1 AND s.imported_from = '' AND NOT c.inherited AND c.tool_kind <> 'read' AND {condition}"
        );
        let mut calls = Self::default();
        db.rows(&sql, values, |row| {
            let (id, time, is_time_estimated, own_id, input): (
                _,
                _,
                _,
                Option<String>,
                Option<String>,
            ) = row.try_into()?;
            let candidate = Candidate {
                id,
                time,
                is_time_estimated,
                input: input.map(|input| Key::of(&[input])),
            };
            if let Some(own_id) = own_id {
                calls.by_id.entry(own_id).or_default().push(candidate);
            }
            if let Some(input) = candidate.input {
                calls.by_input.entry(input).or_default().push(candidate);
            }
            Ok(())
        })?;
        Ok(calls)
    }
}

/// Reads the calls of each session once, however many snapshots it has.
pub struct CallFinder {
    hides_subagent_sessions: fn(Agent) -> bool,
    sessions: HashMap<(Agent, Option<String>), Calls>,
}

impl CallFinder {
    pub fn new(hides_subagent_sessions: fn(Agent) -> bool) -> Self {
        Self {
            hides_subagent_sessions,
            sessions: HashMap::new(),
        }
    }

    /// By its id where the agent gave one, and else the nearest in time with the same input, in the session or its subagents.
    pub fn find(
        &mut self,
        db: &Connection,
        call: &Occasion,
        time: Timestamp,
    ) -> Result<Option<CallId>> {
        if call.trigger != Trigger::Call {
            return Ok(None);
        }
        let session = (call.agent, call.session_id.clone());
        if !self.sessions.contains_key(&session) {
            let calls = Calls::load(
                db,
                "(s.session_id = ?2 OR s.parent_session_id = ?2)",
                params![call.agent, call.session_id],
            )?;
            self.sessions.insert(session.clone(), calls);
        }
        let calls = &self.sessions[&session];
        let distance = |candidate: &Candidate| (candidate.time.utc() - time.utc()).abs();
        let is_same = |candidate: &Candidate| candidate.input == Some(call.input);
        // Some providers give the same id to several calls.
        let best = |candidates: Option<&Vec<Candidate>>,
                    is_allowed: &dyn Fn(&Candidate) -> bool| {
            let allowed = candidates
                .into_iter()
                .flatten()
                .filter(|candidate| is_allowed(candidate));
            allowed
                .min_by_key(|candidate| {
                    (
                        !is_same(candidate),
                        distance(candidate),
                        candidate.is_time_estimated,
                        candidate.id,
                    )
                })
                .map(|candidate| candidate.id)
        };
        let Some(id) = &call.call_id else {
            return Ok(best(calls.by_input.get(&call.input), &|candidate| {
                distance(candidate) <= REACH || candidate.is_time_estimated
            }));
        };
        let found = best(calls.by_id.get(id), &|_| true);
        if found.is_some() || !(self.hides_subagent_sessions)(call.agent) {
            return Ok(found);
        }
        let recent = Calls::load(
            db,
            "s.last_ts >= ?2 AND c.call_id = ?3",
            params![call.agent, time.shifted(-REACH), id],
        )?;
        Ok(best(recent.by_id.get(id), &is_same))
    }
}
