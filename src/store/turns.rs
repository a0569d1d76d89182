//! Reads a session's turns: each prompt with all that the agent and its subagents did for it. The view `air_turn` says the same.

use std::collections::BTreeSet;

use rusqlite::{Connection, Result};

use super::Statements;
use super::paths::KEY_WITHIN;
use crate::model::{CallId, MessageId, Outcome, SessionId, Timestamp, ToolKind, TranscriptPath};

#[derive(Debug, Clone, Copy)]
pub struct TurnCall {
    pub id: CallId,
    pub time: Timestamp,
    pub kind: ToolKind,
    pub outcome: Outcome,
}

#[derive(Debug, Clone)]
pub struct StoredTurn {
    /// The prompt, or the first message of a session that starts without one.
    pub prompt: MessageId,
    pub time: Timestamp,
    /// Those that count and were not blocked, in the order of time.
    pub calls: Vec<TurnCall>,
}

/// The turns of the session `root`, in order. Each of its `subagents`, given with its start, works for the prompt before that.
pub fn turns_of(
    db: &Connection,
    root: SessionId,
    subagents: &[(SessionId, Timestamp)],
) -> Result<Vec<StoredTurn>> {
    let sql = "SELECT id, millis FROM air_full_message WHERE id BETWEEN ?1 AND ?2 AND is_prompt
        UNION SELECT * FROM (SELECT id, millis FROM air_full_message WHERE id BETWEEN ?1 AND ?2 LIMIT 1) ORDER BY id";
    let mut turns = db.rows(sql, MessageId::range(root), |row| {
        Ok(StoredTurn {
            prompt: row.get(0)?,
            time: row.get(1)?,
            calls: Vec::new(),
        })
    })?;
    if turns.is_empty() {
        return Ok(turns);
    }
    for (message_index, call) in calls_of(db, root)? {
        let turn = turns
            .partition_point(|turn| turn.prompt.index() <= message_index)
            .saturating_sub(1);
        turns[turn].calls.push(call);
    }
    for (subagent, start) in subagents {
        let turn = turns
            .iter()
            .rposition(|turn| turn.time <= *start)
            .unwrap_or(0);
        turns[turn]
            .calls
            .extend(calls_of(db, *subagent)?.into_iter().map(|(_, call)| call));
    }
    for turn in &mut turns {
        turn.calls.sort_by_key(|call| (call.time, call.id));
    }
    Ok(turns)
}

fn calls_of(db: &Connection, session: SessionId) -> Result<Vec<(i64, TurnCall)>> {
    let sql = "SELECT message_index, id, millis, tool_kind, outcome FROM air_full_call
        WHERE id BETWEEN ?1 AND ?2 AND copy_of IS NULL AND outcome <> 'blocked'";
    db.rows(sql, CallId::range(session), |row| {
        let (message_index, id, time, kind, outcome) = row.try_into()?;
        Ok((
            message_index,
            TurnCall {
                id,
                time,
                kind,
                outcome,
            },
        ))
    })
}

/// The sessions with a call that names a path at or below `place`, or that was seen to change one.
pub fn sessions_within(db: &Connection, place: &TranscriptPath) -> Result<BTreeSet<SessionId>> {
    let sql = format!(
        "WITH own AS (SELECT id FROM air_path WHERE {KEY_WITHIN})
         SELECT DISTINCT call >> 32 FROM air_operation WHERE path IN own
         UNION SELECT DISTINCT call >> 32 FROM air_effect WHERE root IN own
         UNION SELECT DISTINCT call >> 32 FROM air_observation WHERE path IN own"
    );
    Ok(db.values(&sql, [place.key()])?.into_iter().collect())
}
